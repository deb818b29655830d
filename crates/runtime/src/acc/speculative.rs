//! Maps ranges that the compiler estimated from subscripts under a condition.
//!
//! Such a range may extend beyond its array, into other allocations and the allocator's own data. So it is mapped only
//! where it is readable, and only the bytes that a kernel changed are copied back.

use std::cell::OnceCell;
use std::ops::Range;

use fortlift_abi::acc::{Action, flag};

use super::clauses::{Label, is_shared};
use super::item::{Item, extent};
use super::sections::{self, view_of_range};
use super::table::Mapping;
use super::{Region, memory};
use crate::View;

const PAGE_BYTES: usize = 4096;
/// `IOV_MAX`.
const MAX_PROBED_PAGES: usize = 1024;

/// Mapped bytes that may not be the program's, and that the region may write.
pub struct Snapshot {
    view: View,
    /// The device's bytes before the first kernel.
    bytes: OnceCell<Vec<u8>>,
}

/// Returns how many of the page numbers `pages` are readable before the first that is not.
fn count_readable_pages(mut pages: impl Iterator<Item = usize>) -> usize {
    let (mut count, mut buffer) = (0, [0u8; MAX_PROBED_PAGES]);
    loop {
        let create_probe = |page: usize| libc::iovec { iov_base: (page * PAGE_BYTES) as *mut _, iov_len: 1 };
        let probes: Vec<_> = pages.by_ref().take(MAX_PROBED_PAGES).map(create_probe).collect();
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: probes.len() };
        // SAFETY: the kernel checks each address, and writes only `buffer`.
        let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, probes.as_ptr(), probes.len() as _, 0) };
        if read < 0 && std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) {
            // A sandbox forbids the call.
            return count + probes.len() + pages.count();
        }
        count += read.max(0) as usize;
        if read < MAX_PROBED_PAGES as isize {
            return count;
        }
    }
}

pub fn is_readable(address: usize) -> bool {
    count_readable_pages([address / PAGE_BYTES].into_iter()) == 1
}

/// Returns the readable part of `range` around `known`, which is readable and not empty.
pub fn clip_to_readable(range: &Range<usize>, known: &Range<usize>) -> Range<usize> {
    let (first, end) = (known.start / PAGE_BYTES, known.end.div_ceil(PAGE_BYTES));
    let below = count_readable_pages((range.start / PAGE_BYTES..first).rev());
    let above = count_readable_pages(end..range.end.div_ceil(PAGE_BYTES));
    range.start.max((first - below) * PAGE_BYTES)..range.end.min((end + above) * PAGE_BYTES)
}

impl Region {
    /// As [`Self::apply`], for a contiguous `item` that starts in its array and may end beyond it.
    pub(super) fn apply_estimate(&mut self, action: Action, item: Item, label: Label) {
        let range = extent(&item.view);
        if self.is_shared || range.start == 0 || range.is_empty() {
            return self.apply(action, item, label);
        }
        super::temporaries::map_before_use(&item.view);
        let memory = memory::ready(self.context());
        let is_earlier = |mapping: &&Mapping| !self.created.contains(&mapping.serial);
        let holder = memory.table.holding(&(range.start..range.start));
        if let Some(end) = holder.filter(|it| it.mappings.iter().any(|it| is_earlier(&it))).map(|it| it.host.end) {
            drop(memory);
            return self.apply(action, Item { view: view_of_range(&(range.start..range.end.min(end))), ..item }, label);
        }
        if is_shared(range.start) || !matches!(action, Action::Copy | Action::CopyIn) {
            drop(memory);
            return self.apply(action, item, label);
        }
        let readable_pages = count_readable_pages(range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES));
        let end = range.end.min((range.start / PAGE_BYTES + readable_pages) * PAGE_BYTES).max(range.start);
        // Present data within the range may be a section of this array or a neighbour. Extending it suits both.
        let view = view_of_range(&(range.start..end));
        let absent =
            sections::subtract(&view, memory.table.find_intersecting(&view).filter(is_earlier).map(Mapping::to_view));
        drop(memory);
        self.apply(Action::CopyIn, Item { view, flags: item.flags & !flag::IMPLICIT, ..item }, label);
        if action == Action::Copy && view.bytes() > 0 {
            absent.into_iter().for_each(|view| self.copy_out_if_changed(view));
        }
    }

    /// Makes the end of the region copy back those bytes of the mapped `view` that its kernels change.
    pub(super) fn copy_out_if_changed(&mut self, view: View) {
        self.snapshots.push(Snapshot { view, bytes: OnceCell::new() });
    }

    fn read_device_bytes(&self, view: &View) -> Vec<u8> {
        let mut bytes = vec![0; view.bytes()];
        self.fetch(&View::contiguous(bytes.as_mut_ptr() as usize, bytes.len()), view);
        bytes
    }

    /// Before each launch. Only the first takes them.
    pub(super) fn take_snapshots(&self) {
        for snapshot in &self.snapshots {
            snapshot.bytes.get_or_init(|| self.read_device_bytes(&snapshot.view));
        }
    }

    pub(super) fn copy_out_changes(&self) {
        for Snapshot { view, bytes } in &self.snapshots {
            let Some(before) = bytes.get() else { continue };
            let after = self.read_device_bytes(view);
            let runs = before.chunks(view.element_bytes).zip(after.chunks(view.element_bytes));
            for (start, (before, after)) in super::item::element_addresses(view).zip(runs) {
                for (address, (_, new)) in (start..).zip(before.iter().zip(after)).filter(|(_, (old, new))| old != new)
                {
                    // SAFETY: a kernel stored this byte, so it is the program's.
                    unsafe { *(address as *mut u8) = *new };
                }
            }
        }
    }
}
