//! Pointer members whose device copies point at device data.
//!
//! An attachment outlasts the mapping of its parent while its target is mapped, so the two may be mapped in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fortlift_abi::acc::Construct;

use super::item::Pointer;
use super::memory::{Memory, transfer};
use super::sections::{self, view_of_range};
use super::timing::Event;
use super::trace::Work;
use crate::View;
use crate::transfer::Completion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A host address within the target's mapping.
    Mapped(usize),
    /// The target is empty, or in memory that kernels use in place.
    InPlace,
    /// The target's mapping has ended, so the device's pointer dangles.
    Unmapped,
}

struct Attachment {
    count: u64,
    /// What the device copy holds: an address, and perhaps bounds after it.
    value: Box<[u8]>,
    /// The address that the host's pointer held.
    host_address: usize,
    target: Target,
    /// If false, `value` is written when the parent is mapped.
    is_parent_present: bool,
    /// It was written because newly mapped data held `host_address` at the pointer's address. That may be uninitialized
    /// data that has replaced the parent, so transfers preserve the pointer only while it is unchanged.
    is_inferred: bool,
}

#[derive(Default)]
pub struct Attachments {
    /// By the host address of the pointer.
    by_pointer: BTreeMap<usize, Attachment>,
    /// For each [`Target::Mapped`], its address and that of the pointer.
    by_target: BTreeSet<(usize, usize)>,
}

fn read_address(value: &[u8]) -> usize {
    value.first_chunk().map_or(0, |word| usize::from_ne_bytes(*word))
}

fn write_address(value: &mut [u8], address: usize) {
    if let Some(word) = value.first_chunk_mut() {
        *word = address.to_ne_bytes();
    }
}

impl Attachments {
    fn insert(&mut self, pointer: usize, attachment: Attachment) {
        self.remove(pointer);
        if let Target::Mapped(target) = attachment.target {
            self.by_target.insert((target, pointer));
        }
        self.by_pointer.insert(pointer, attachment);
    }

    fn remove(&mut self, pointer: usize) -> Option<Attachment> {
        let attachment = self.by_pointer.remove(&pointer)?;
        if let Target::Mapped(target) = attachment.target {
            self.by_target.remove(&(target, pointer));
        }
        Some(attachment)
    }

    /// Returns the target address and the pointer address of each attachment whose target is in `range`.
    fn list_by_target(&self, range: &Range<usize>) -> Vec<(usize, usize)> {
        self.by_target.range((range.start, 0)..(range.end, 0)).copied().collect()
    }

    fn list_pointers(&self, range: &Range<usize>, is_parent_present: bool) -> impl Iterator<Item = Pointer> + use<'_> {
        let selected =
            self.by_pointer.range(range.clone()).filter(move |(_, it)| it.is_parent_present == is_parent_present);
        selected.map(|(address, attachment)| Pointer { address: *address, bytes: attachment.value.len() })
    }

    pub fn has_attached(&self, range: &Range<usize>) -> bool {
        self.list_pointers(range, true).next().is_some()
    }

    /// Returns the pointers in `range` that a copy to the host must not overwrite. `downloaded` has the device's bytes.
    pub fn list_preserved(&self, range: &Range<usize>, downloaded: &[u8]) -> Vec<Range<usize>> {
        let is_preserved = |(address, it): &(&usize, &Attachment)| {
            it.is_parent_present && (!it.is_inferred || downloaded[**address - range.start..].starts_with(&it.value))
        };
        let selected = self.by_pointer.range(range.clone()).filter(is_preserved);
        selected.map(|(address, attachment)| *address..address + attachment.value.len()).collect()
    }

    /// Returns the address and the device value of the pointers in `range` that a copy to the device must not change.
    pub fn list_device_values(&self, range: &Range<usize>) -> impl Iterator<Item = (usize, &[u8])> + use<'_> {
        let selected = self.by_pointer.range(range.clone());
        let selected = selected.filter(|(_, it)| it.is_parent_present && it.target != Target::Unmapped);
        selected.filter_map(|(&address, attachment)| {
            if !attachment.is_inferred {
                return Some((address, &*attachment.value));
            }
            let word = Pointer { address, bytes: size_of::<usize>() };
            (read_address(&word.value()) == attachment.host_address).then(|| (address, &attachment.value[..word.bytes]))
        })
    }
}

impl Memory {
    fn find_parent_shift(&self, pointer: Pointer) -> Option<usize> {
        self.table.find_present(&view_of_range(&pointer.range())).map(|parent| parent.shift())
    }

    /// Points the device's copy of `pointer` at its target, which is `shift` away, now or when its parent is mapped.
    /// Returns true if the attachment was counted, and so needs a [`Self::detach`].
    pub fn attach(&mut self, work: &Work, pointer: Pointer, target: Target, shift: usize) -> bool {
        let parent_shift = self.find_parent_shift(pointer);
        if parent_shift.is_none() && (work.construct == Construct::Compute || target == Target::InPlace) {
            return false;
        }
        let mut value = pointer.value();
        let host_address = read_address(&value);
        write_address(&mut value, crate::translate_or_stop(host_address, work.origin.site).wrapping_add(shift));
        match self.attachments.by_pointer.get_mut(&pointer.address) {
            Some(known) if known.value == value && known.target != Target::Unmapped => {
                known.count += 1;
                known.is_inferred = false;
            }
            _ => {
                if let Some(parent_shift) = parent_shift {
                    write_pointer(work, pointer.address.wrapping_add(parent_shift), &value, b".attach.");
                }
                let is_parent_present = parent_shift.is_some();
                let attachment =
                    Attachment { count: 1, value, host_address, target, is_parent_present, is_inferred: false };
                self.attachments.insert(pointer.address, attachment);
            }
        }
        true
    }

    pub fn detach(&mut self, work: &Work, pointer: Pointer, finalize: bool) {
        let Some(attachment) = self.attachments.by_pointer.get_mut(&pointer.address) else { return };
        attachment.count -= 1;
        if attachment.count == 0 || finalize {
            self.attachments.remove(pointer.address);
            if let Some(parent_shift) = self.find_parent_shift(pointer) {
                write_pointer(work, pointer.address.wrapping_add(parent_shift), &pointer.value(), b".detach.");
            }
        }
    }

    /// Activates the attachments that were waiting for `parent`, which has just been mapped. Returns their pointers,
    /// for [`Self::write_attachments`]. An upload of `parent` writes them too.
    pub fn activate_attachments(&mut self, parent: &View) -> Vec<Pointer> {
        let mut pointers: Vec<_> = self.attachments.list_pointers(&parent.span(), false).collect();
        pointers.retain(|pointer| {
            if !sections::contains(&sections::normalize(parent), &view_of_range(&pointer.range())) {
                return false;
            }
            let mut value = pointer.value();
            match self.attachments.by_pointer.get_mut(&pointer.address) {
                Some(attachment) if attachment.host_address == read_address(&value) => {
                    // The bounds may have changed.
                    write_address(&mut value, read_address(&attachment.value));
                    (attachment.value, attachment.is_parent_present, attachment.is_inferred) = (value, true, true);
                    true
                }
                // The pointer has another target, or other data has its address.
                _ => {
                    self.attachments.remove(pointer.address);
                    false
                }
            }
        });
        pointers
    }

    pub fn write_attachments(&self, work: &Work, pointers: &[Pointer]) {
        for pointer in pointers {
            if let Some(attachment) = self.attachments.by_pointer.get(&pointer.address)
                && let Some(parent_shift) = self.find_parent_shift(*pointer)
            {
                write_pointer(work, pointer.address.wrapping_add(parent_shift), &attachment.value, b".attach.");
            }
        }
    }

    /// Updates the pointers into `host`, whose device copy has moved by `distance` bytes.
    pub fn relocate_attachments(&mut self, work: &Work, host: &Range<usize>, distance: usize) {
        for (_, address) in self.attachments.list_by_target(host) {
            let Some(attachment) = self.attachments.by_pointer.get_mut(&address) else { continue };
            let device_address = read_address(&attachment.value).wrapping_add(distance);
            write_address(&mut attachment.value, device_address);
            if attachment.is_parent_present {
                let pointer = Pointer { address, bytes: attachment.value.len() };
                self.write_attachments(work, &[pointer]);
            }
        }
    }

    /// Updates the attachments whose parent or target was in `host`, the span of a mapping that has ended.
    pub fn release_attachments(&mut self, host: &Range<usize>) {
        for (target, pointer) in self.attachments.list_by_target(host) {
            if self.table.holding(&(target..target)).is_none()
                && let Some(attachment) = self.attachments.remove(pointer)
                && attachment.is_parent_present
            {
                self.attachments.insert(pointer, Attachment { target: Target::Unmapped, ..attachment });
            }
        }
        let pointers = self.attachments.list_pointers(host, true);
        for pointer in pointers.filter(|it| self.find_parent_shift(*it).is_none()).collect::<Vec<_>>() {
            match self.attachments.by_pointer.get_mut(&pointer.address) {
                Some(Attachment { target: Target::Mapped(_), is_parent_present, .. }) => *is_parent_present = false,
                _ => _ = self.attachments.remove(pointer.address),
            }
        }
    }
}

/// A GPU's driver has read ordinary host memory by the time that it returns, so `value` need not last.
fn write_pointer(work: &Work, device: usize, value: &[u8], name: &'static [u8]) {
    let at = |address| View::contiguous(address, value.len());
    transfer(work, Event::Upload, &at(device), &at(value.as_ptr() as usize), name, Completion::Asynchronous);
}
