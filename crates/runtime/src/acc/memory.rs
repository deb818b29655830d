//! One device's mappings, and the transfers between their two sides.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::attachments::Attachments;
use super::item::{Item, Pointer, element_addresses, extent, shifted};
use super::pool::{self, Pool};
use super::sections::{self, view_of_range};
use super::table::{Buffer, Lifetime, Mapping, MappingId, Removed, Table};
use super::timing::Event;
use super::trace::Work;
use super::{deallocation, declared, queues};
use crate::context::{self, Context};
use crate::transfer::{Completion, copy_on, fill_on};
use crate::{Stream, View, check, lock, require, segments};

#[derive(Default)]
pub struct Memory {
    pub table: Table,
    pub attachments: Attachments,
    pub pool: Pool,
    /// How many of the static variables of `declare` directives it has seen.
    pub declared: usize,
    /// The host addresses of `acc_map_data` mappings that a deallocation ended. `acc_unmap_data` still accepts them.
    pub freed_external: BTreeSet<usize>,
}

/// What the bytes of a mapping that were absent are initialized with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Initialization {
    Undefined,
    Zeros,
    HostValues,
}

static MEMORIES: OnceLock<Vec<Mutex<Memory>>> = OnceLock::new();

/// Transfers are issued under this lock, so a thread that finds data present finds it filled too.
pub fn of(context: &Context) -> MutexGuard<'static, Memory> {
    let memories = MEMORIES.get_or_init(|| context::all().iter().map(|_| Mutex::default()).collect());
    let mut memory = lock(&memories[context.ordinal]);
    if deallocation::has_freed_mappings() {
        memory.remove_freed_mappings(context);
    }
    memory
}

/// As [`of`], for the calling thread's device, with every static variable of a `declare` in place.
pub fn ready(context: &'static Context) -> MutexGuard<'static, Memory> {
    let mut memory = of(context);
    declared::map_statics(&mut memory, context);
    memory
}

/// Ends every mapping and queue of a device that is idle.
pub fn forget(context: &Context) {
    queues::forget(context);
    if MEMORIES.get().is_some() {
        let mut memory = std::mem::take(&mut *of(context));
        memory.pool.empty();
        memory.table.mappings().for_each(|mapping| deallocation::unwatch_mapping(mapping.id()));
        memory.table.buffers().filter(|it| !it.is_external).for_each(|it| pool::release(it.device));
    }
}

/// Unmaps, on every device, a local variable whose scope is ending. If the host compiler made it static, the
/// program may rely on an implicit `save`, so its mappings only expire.
pub fn end_variable(view: &View) {
    let range = extent(view);
    if range.start == 0 || range.is_empty() || !deallocation::is_watching() {
        return;
    }
    for context in context::started() {
        let mut memory = of(context);
        let mappings = memory.table.overlapping(&range).flat_map(|buffer| &buffer.mappings);
        let is_ending =
            |it: &&Mapping| range.contains(&it.host.start) && it.lifetime == Lifetime::Counted && it.structured == 0;
        let ids: Vec<_> = mappings.filter(is_ending).map(Mapping::id).collect();
        let is_static = !ids.is_empty() && segments::identify_object(range.start).is_some();
        for id in ids {
            match memory.table.get_mapping(id) {
                Some((mapping, _)) if is_static => mapping.is_expired = true,
                _ => _ = memory.discard_mapping(context, id),
            }
        }
    }
}

/// True if the device has more free memory now. A caller that holds the lock has emptied the pool itself.
pub fn release_spare(context: &Context) -> bool {
    let Some(Ok(mut memory)) = MEMORIES.get().map(|all| all[context.ordinal].try_lock()) else { return false };
    memory.remove_freed_mappings(context) | memory.pool.empty()
}

fn create_mapping(work: &Work, item: &Item, label: String) -> Mapping {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    Mapping::new(&item.view, SERIAL.fetch_add(1, Relaxed), label, work.origin.site.named(item.name))
}

impl Memory {
    /// Adds a mapping of `item` that has no references. Returns `None` if that needs a pinned buffer to move.
    pub fn map(&mut self, work: &Work, item: &Item, label: String) -> Option<MappingId> {
        let mapping = create_mapping(work, item, label);
        let id = mapping.id();
        self.reserve_buffer(work, item)?.mappings.push(mapping);
        Some(id)
    }

    /// Maps `item`, whose span overlaps no buffer, to the program's own memory at `device`.
    pub fn map_external(&mut self, work: &Work, item: &Item, device: usize, label: String) {
        let mapping = Mapping { lifetime: Lifetime::Mapped, is_watched: true, ..create_mapping(work, item, label) };
        deallocation::watch_mapping(mapping.id(), work.context.ordinal);
        self.freed_external.remove(&mapping.host.start);
        let mut buffer = Buffer::new(mapping.host.clone(), mapping.host.clone(), device, work.stream);
        buffer.is_external = true;
        buffer.mappings.push(mapping);
        self.table.insert_buffer(buffer);
        let pointers = self.activate_attachments(&item.view);
        self.write_attachments(work, &pointers);
    }

    /// Initializes the bytes of `item` that are in no mapping but those with the serials `created`, and attaches
    /// the members that were mapped before it.
    pub fn initialize(&mut self, work: &Work, item: &Item, initialization: Initialization, created: &[u64]) {
        let (pointers, span) = (self.activate_attachments(&item.view), extent(&item.view));
        let Some(buffer) = self.table.holding(&span) else { return };
        let fill = |view: &View| match initialization {
            Initialization::Undefined => {}
            Initialization::Zeros => zero(work, &shifted(view, buffer.shift()), item.name),
            Initialization::HostValues => self.upload(work, view, buffer.shift(), item.name),
        };
        if !buffer.is_merged {
            // With the gaps of a section, since one copy is the fastest.
            fill(&view_of_range(&span));
        } else if initialization != Initialization::Undefined {
            let earlier = buffer.find_intersecting(&item.view).filter(|mapping| !created.contains(&mapping.serial));
            sections::subtract(&item.view, earlier.map(Mapping::to_view)).iter().for_each(fill);
        }
        if initialization != Initialization::HostValues {
            self.write_attachments(work, &pointers);
        }
    }

    /// The returned buffer is the runtime's, and must be released.
    fn remove_mapping(&mut self, id: MappingId) -> Option<Removed> {
        let Removed { mapping, buffer } = self.table.remove_mapping(id)?;
        if mapping.is_watched {
            deallocation::unwatch_mapping(id);
        }
        self.release_attachments(&mapping.host);
        Some(Removed { buffer: buffer.filter(|buffer| !buffer.is_external), mapping })
    }

    pub fn unmap(&mut self, work: &Work, id: MappingId, name: &[u8]) {
        if let Some(buffer) = self.remove_mapping(id).and_then(|removed| removed.buffer) {
            work.note_memory("delete", name, buffer.host.len());
            check::unmapping(buffer.device, work.origin.site);
            self.release_buffer(work.context, buffer, work.stream);
        }
    }

    /// Ends a mapping outside any directive, whatever still refers to it. Returns its lifetime, if it existed.
    pub fn discard_mapping(&mut self, context: &Context, id: MappingId) -> Option<Lifetime> {
        let Removed { mapping, buffer } = self.remove_mapping(id)?;
        if let Some(buffer) = buffer {
            // The null stream's later work follows that of every queue.
            self.release_buffer(context, buffer, Stream::NULL);
        }
        Some(mapping.lifetime)
    }

    /// Returns true if the host memory of any mapping had been freed.
    #[cold]
    fn remove_freed_mappings(&mut self, context: &Context) -> bool {
        let ids = deallocation::take_freed_mappings(context.ordinal);
        for id in &ids {
            if self.discard_mapping(context, *id) == Some(Lifetime::Mapped) {
                self.freed_external.insert(id.address);
            }
        }
        !ids.is_empty()
    }

    /// Attached pointers keep their device values.
    pub fn upload(&self, work: &Work, view: &View, shift: usize, name: &'static [u8]) {
        let (range, to) = (extent(view), shifted(view, shift));
        if self.attachments.list_device_values(&range).next().is_none() {
            return transfer(work, Event::Upload, &to, view, name, Completion::Asynchronous);
        }
        let mut buffer = Pointer { address: range.start, bytes: range.len() }.value();
        for (address, value) in self.attachments.list_device_values(&range) {
            buffer[address - range.start..].iter_mut().zip(value).for_each(|(to, from)| *to = *from);
        }
        let from = shifted(view, (buffer.as_ptr() as usize).wrapping_sub(range.start));
        // A GPU's driver has read a contiguous range of ordinary host memory by the time that it returns.
        let completion = if view.is_contiguous() { Completion::Asynchronous } else { Completion::Wait };
        transfer(work, Event::Upload, &to, &from, name, completion);
    }

    /// Copies back the bytes of `item` that are in no mapping with references.
    pub fn download_unreferenced(&self, work: &Work, item: &Item) {
        let Some(buffer) = self.table.overlapping(&extent(&item.view)).next() else { return };
        if !buffer.is_merged {
            return self.download(work, item, &[item.view], buffer.shift());
        }
        let remaining = buffer.find_intersecting(&item.view).filter(|mapping| !mapping.is_unused());
        self.download(work, item, &sections::subtract(&item.view, remaining.map(Mapping::to_view)), buffer.shift());
    }

    /// Copies back `parts`, which are views within `item`. The host's pointers keep their values.
    pub fn download(&self, work: &Work, item: &Item, parts: &[View], shift: usize) {
        let range = extent(&item.view);
        if item.inner_pointers.is_empty() && !self.attachments.has_attached(&range) {
            for part in parts {
                transfer(work, Event::Download, part, &shifted(part, shift), item.name, Completion::Asynchronous);
            }
            return;
        }
        let mut buffer = vec![0u8; range.len()];
        let staging = buffer.as_mut_ptr();
        let staging_shift = (staging as usize).wrapping_sub(range.start);
        for part in parts {
            let (to, from) = (shifted(part, staging_shift), shifted(part, shift));
            transfer(work, Event::Download, &to, &from, item.name, Completion::Wait);
        }
        let inner = element_addresses(&item.view)
            .take(if item.inner_pointers.is_empty() { 0 } else { usize::MAX })
            .flat_map(|element| item.inner_pointers.iter().map(move |at| element + at.start..element + at.end));
        let attached = self.attachments.list_preserved(&range, &buffer);
        for kept in attached.into_iter().chain(inner).filter(|kept| kept.end <= range.end) {
            // SAFETY: both the host's data and the buffer hold these bytes.
            unsafe { staging.add(kept.start - range.start).copy_from(kept.start as *const u8, kept.len()) };
        }
        for part in parts {
            require(crate::copy(part, &shifted(part, staging_shift)), work.origin.site.named(item.name), "copy");
        }
    }
}

fn zero(work: &Work, device: &View, name: &'static [u8]) {
    work.has_issued.set(true);
    let run = crate::Axis { extent: device.element_bytes, stride: 1 };
    let bytes = View::new(device.address, 1, [run].into_iter().chain(device.axes().iter().copied()));
    let filled = fill_on(&bytes, &[0], Some(work.stream), Completion::Asynchronous);
    require(filled, work.origin.site.named(name), "zero");
}

pub fn transfer(work: &Work, event: Event, to: &View, from: &View, name: &'static [u8], completion: Completion) {
    work.has_issued.set(true);
    work.note_transfer(event, name, to.bytes());
    let copied = work.timed(event, work.origin.site, || copy_on(to, from, Some(work.stream), completion));
    require(copied, work.origin.site.named(name), "copy");
}
