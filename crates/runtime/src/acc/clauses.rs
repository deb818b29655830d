//! What each data clause does.

use std::fmt::Write as _;
use std::ops::Range;

use fortlift_abi::acc::{Action, Construct, flag};

use super::attachments::Target;
use super::deallocation;
use super::item::{Item, extent};
use super::memory::{self, Initialization, Memory};
use super::region::Region;
use super::table::{Mapping, MappingId, Table};
use super::trace::Work;
use crate::report::Bytes;
use crate::{MemoryKind, classify, codes, fatal};

/// A structured reference.
pub struct Held {
    pub item: Item,
    /// That of its mapping. It is empty if there is only a pointer to detach.
    pub host: Range<usize>,
    pub shift: usize,
    serial: u64,
    copies_out: bool,
    is_attached: bool,
}

impl Held {
    pub fn mapping_id(&self) -> MappingId {
        MappingId { address: self.host.start, serial: self.serial }
    }
}

/// The variable with its bounds. It is spelt only for a new mapping or a message.
pub type Label<'a> = &'a dyn Fn() -> String;

/// Kernels can use it where it is.
pub fn is_shared(address: usize) -> bool {
    matches!(classify(address), MemoryKind::Device | MemoryKind::Managed)
}

/// How much of an item is on the device.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    /// This mapping contains all of it.
    Mapped(MappingId),
    /// Several mappings together contain it.
    Scattered,
    /// Some of its bytes are present.
    Partial,
    Shared,
    /// It has no address or no elements.
    Empty,
    Absent,
}

fn look_up(table: &Table, item: &Item) -> Presence {
    let range = extent(&item.view);
    if range.start == 0 || range.is_empty() && !item.has(flag::UNSIZED) {
        return Presence::Empty;
    }
    if let Some(buffer) = table.get_buffer(range.start)
        && let Some(index) = buffer.find_containing(&item.view, |_| true)
    {
        return Presence::Mapped(buffer.mappings[index].id());
    }
    if !range.is_empty() && table.find_intersecting(&item.view).next().is_some() {
        return if table.is_covered_by_several(&item.view) { Presence::Scattered } else { Presence::Partial };
    }
    if is_shared(range.start) { Presence::Shared } else { Presence::Absent }
}

fn allocates(action: Action) -> bool {
    matches!(action, Action::Copy | Action::CopyIn | Action::CopyOut | Action::Create)
}

impl Region {
    #[inline]
    pub fn apply(&mut self, action: Action, item: Item, label: Label) {
        if self.is_shared {
            return;
        }
        super::temporaries::map_before_use(&item.view);
        let memory = &mut *memory::ready(self.context());
        match (self.work.construct, action) {
            (_, Action::Attach) => self.attach(memory, item),
            (_, Action::UpdateHost | Action::UpdateDevice) => self.update(memory, action, &item, label),
            (Construct::ExitData, _) => self.exit(memory, action, &item, label),
            _ => self.enter(memory, action, item, label),
        }
    }

    /// For an implicit `item` that is partly present: returns the mapping that the region must keep within, or `None` if
    /// the rest of `item` is to be mapped too.
    fn select_piece(&self, memory: &Memory, action: Action, item: &Item) -> Option<MappingId> {
        let range = extent(&item.view);
        let candidates = memory.table.piece_of(&range)?.find_intersecting(&item.view);
        let piece =
            candidates.max_by_key(|mapping| (self.created.contains(&mapping.serial), mapping.structured > 0))?;
        // Only a section of the same array, which an earlier directive mapped, limits what the region may use.
        let is_other_variable = self.created.contains(&piece.serial)
            || item.has(flag::STRUCTURE) && piece.element_bytes != item.view.element_bytes
            || item.has(flag::EXACT_BOUNDS) && !piece.is_within(&item.view);
        (!(is_other_variable && allocates(action) && memory.can_reserve_buffer(&range))).then(|| piece.id())
    }

    /// True if `item`, which is partly present, may be mapped in full. The estimated extent of an implicit item may
    /// reach into other variables, and is joined only with the mappings of this directive.
    fn can_extend(&self, table: &Table, item: &Item) -> bool {
        !item.has(flag::IMPLICIT)
            || item.has(flag::EXACT_BOUNDS | flag::STRUCTURE)
            || table.find_intersecting(&item.view).any(|mapping| self.created.contains(&mapping.serial))
    }

    fn create_mapping(&mut self, memory: &mut Memory, item: &Item, label: Label) -> MappingId {
        let Some(id) = memory.map(&self.work, item, label()) else {
            stop_pinned(&self.work, &memory.table, item, &label())
        };
        self.created.push(id.serial);
        // The buffers of this directive's earlier items may have been merged into the new mapping's.
        if let Some(buffer) = memory.table.get_buffer_mut(id.address).filter(|buffer| buffer.is_merged) {
            for held in self.held.iter_mut().filter(|held| buffer.host.contains(&held.host.start)) {
                held.shift = buffer.shift();
            }
        }
        id
    }

    #[inline]
    fn enter(&mut self, memory: &mut Memory, action: Action, item: Item, label: Label) {
        let (range, presence) = (extent(&item.view), look_up(&memory.table, &item));
        let is_piece_enough = item.has(flag::IMPLICIT)
            && (presence == Presence::Partial || presence == Presence::Scattered && !memory.can_reserve_buffer(&range));
        let piece = if is_piece_enough { self.select_piece(memory, action, &item) } else { None };
        let id = match piece.map_or(presence, Presence::Mapped) {
            Presence::Mapped(id) => id,
            Presence::Shared | Presence::Empty => return self.attach(memory, item),
            Presence::Absent if action == Action::NoCreate => {
                return self.skipped.extend([item.array, item.view.address]);
            }
            Presence::Absent | Presence::Partial if !allocates(action) || range.is_empty() => {
                stop_absent(&self.work, &memory.table, &item, &label())
            }
            Presence::Partial if !self.can_extend(&memory.table, &item) => {
                stop_absent(&self.work, &memory.table, &item, &label())
            }
            Presence::Absent | Presence::Partial | Presence::Scattered => self.create_mapping(memory, &item, label),
        };
        let work = &self.work;
        let Some(buffer) = memory.table.get_buffer_mut(id.address) else { return };
        let shift = buffer.acquire_shift();
        let Some(mapping) = buffer.mappings.iter_mut().find(|mapping| mapping.serial == id.serial) else { return };
        let is_structured = work.construct != Construct::EnterData;
        if !is_structured && std::mem::take(&mut mapping.is_expired) {
            mapping.dynamic = 0;
            self.created.push(id.serial);
        }
        *(if is_structured { &mut mapping.structured } else { &mut mapping.dynamic }) += 1;
        // No host code runs within a compute construct.
        if work.construct != Construct::Compute && !std::mem::replace(&mut mapping.is_watched, true) {
            deallocation::watch_mapping(id, work.context.ordinal);
        }
        let host = mapping.host.clone();
        if piece.is_none() && !range.is_empty() && self.created.contains(&id.serial) {
            let initialization = match action {
                Action::Copy | Action::CopyIn => Initialization::HostValues,
                _ if item.has(flag::ZERO) => Initialization::Zeros,
                _ => Initialization::Undefined,
            };
            memory.initialize(work, &item, initialization, &self.created);
        }
        let target = Target::Mapped(range.start.max(host.start));
        let is_attached = item.pointer.is_some_and(|pointer| memory.attach(work, pointer, target, shift));
        if is_structured {
            let copies_out = piece.is_none() && matches!(action, Action::Copy | Action::CopyOut);
            self.held.push(Held { item, host, shift, serial: id.serial, copies_out, is_attached });
        }
    }

    /// A target without elements needs no copy: device code may still ask for its size.
    fn attach(&mut self, memory: &mut Memory, item: Item) {
        let (Some(pointer), range) = (item.pointer, extent(&item.view)) else { return };
        let (target, shift) = match memory.table.piece_of(&range).filter(|_| range.start != 0) {
            Some(piece) => (Target::Mapped(range.start.max(piece.host.start)), piece.shift()),
            None if range.is_empty() || is_shared(range.start) => (Target::InPlace, 0),
            None => return,
        };
        if memory.attach(&self.work, pointer, target, shift) && self.work.construct != Construct::EnterData {
            let item = Item { array: 0, ..item };
            self.held.push(Held { item, host: 0..0, shift, serial: u64::MAX, copies_out: false, is_attached: true });
        }
    }

    /// Moves the mappings that together contain `item` into one buffer. Returns its shift.
    fn merge_buffers(&self, memory: &mut Memory, item: &Item, label: Label) -> usize {
        let shift = memory.reserve_buffer(&self.work, item).map(|buffer| buffer.shift());
        shift.unwrap_or_else(|| stop_pinned(&self.work, &memory.table, item, &label()))
    }

    /// Returns the mappings whose dynamic counts an `exit data` of `item` lowers, or `None` if `item` is not mapped.
    fn find_dynamic_references(&self, memory: &mut Memory, item: &Item, label: Label) -> Option<Vec<MappingId>> {
        let has_reference = |mapping: &Mapping| mapping.dynamic > 0;
        match look_up(&memory.table, item) {
            Presence::Mapped(id) => {
                let buffer = memory.table.get_buffer_mut(id.address)?;
                let index = buffer.find_containing(&item.view, has_reference);
                Some(index.map(|index| buffer.mappings[index].id()).into_iter().collect())
            }
            Presence::Scattered => Some(
                memory.table.find_intersecting(&item.view).filter(|it| has_reference(it)).map(Mapping::id).collect(),
            ),
            Presence::Partial => stop_absent(&self.work, &memory.table, item, &label()),
            Presence::Shared | Presence::Empty | Presence::Absent => None,
        }
    }

    fn exit(&mut self, memory: &mut Memory, action: Action, item: &Item, label: Label) {
        let (work, finalize) = (&self.work, item.has(flag::FINALIZE));
        let references =
            if action == Action::Detach { None } else { self.find_dynamic_references(memory, item, label) };
        if references.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let mut ended = references.unwrap_or_default();
        ended.retain(|id| {
            memory.table.get_mapping(*id).is_some_and(|(mapping, _)| {
                mapping.dynamic = if finalize { 0 } else { mapping.dynamic - 1 };
                mapping.is_unused()
            })
        });
        item.pointer.into_iter().for_each(|pointer| memory.detach(work, pointer, finalize));
        if action == Action::CopyOut && !ended.is_empty() {
            if memory.table.overlapping(&extent(&item.view)).nth(1).is_some() {
                self.merge_buffers(memory, item, label);
            }
            memory.download_unreferenced(work, item);
        }
        ended.into_iter().for_each(|id| memory.unmap(work, id, item.name));
    }

    fn update(&mut self, memory: &mut Memory, action: Action, item: &Item, label: Label) {
        let shift = match memory.table.find_present(&item.view).filter(|_| item.view.bytes() > 0) {
            Some(buffer) => buffer.shift(),
            None => match look_up(&memory.table, item) {
                Presence::Scattered => self.merge_buffers(memory, item, label),
                Presence::Shared | Presence::Empty => return,
                Presence::Absent if item.has(flag::IF_PRESENT) => return,
                Presence::Mapped(_) | Presence::Partial | Presence::Absent => {
                    stop_absent(&self.work, &memory.table, item, &label())
                }
            },
        };
        match action {
            Action::UpdateHost => memory.download(&self.work, item, std::slice::from_ref(&item.view), shift),
            _ => memory.upload(&self.work, &item.view, shift, item.name),
        }
    }

    /// Every count falls before any copy, so that `copyin(a) copyout(a)` means `copy(a)`, as it must for two names of
    /// one array.
    pub(super) fn release_all(&mut self) {
        if self.held.is_empty() {
            return;
        }
        let (work, memory) = (&self.work, &mut *memory::of(self.work.context));
        let mut ends_any = false;
        for held in self.held.iter().rev() {
            if let Some((mapping, _)) = memory.table.get_mapping(held.mapping_id()) {
                mapping.structured -= 1;
                ends_any |= mapping.is_unused();
            }
            held.item.pointer.filter(|_| held.is_attached).into_iter().for_each(|it| memory.detach(work, it, false));
        }
        self.held.retain(|held| {
            ends_any && memory.table.get_mapping(held.mapping_id()).is_some_and(|(mapping, _)| mapping.is_unused())
        });
        for held in self.held.iter().filter(|held| held.copies_out) {
            memory.download_unreferenced(work, &held.item);
        }
        self.held.drain(..).for_each(|held| memory.unmap(work, held.mapping_id(), held.item.name));
    }
}

/// Its name, its size and where it was made.
pub fn described(piece: &Mapping) -> String {
    let name = if piece.label.is_empty() { "data".into() } else { format!("`{}`", piece.label) };
    let place = piece.site.place();
    let origin = if place.is_empty() { String::new() } else { format!(", which was mapped at {place}") };
    format!("{name}, of {}{origin}", Bytes(piece.count_bytes()))
}

fn format_subject(label: &str) -> String {
    if label.is_empty() { "the data".into() } else { format!("`{label}`") }
}

/// Returns a note for each of the first few `mappings`, by address.
fn format_overlap_notes<'a>(mappings: impl Iterator<Item = &'a Mapping>) -> String {
    const MAX_NOTES: usize = 4;
    let mut mappings: Vec<_> = mappings.collect();
    mappings.sort_by_key(|mapping| mapping.id());
    mappings.iter().take(MAX_NOTES).map(|mapping| format!("\nit overlaps {}", described(mapping))).collect()
}

/// Stops the run for data that is not wholly present.
pub fn stop_absent(work: &Work, table: &Table, item: &Item, label: &str) -> ! {
    let (subject, site, device) = (format_subject(label), work.origin.site, work.context.ordinal);
    if extent(&item.view).is_empty() {
        let title = format!("{subject} is needed on device {device}, and its size is not known");
        fatal(codes::NOT_PRESENT, site, title, "name a section with its last bound, such as `a(1:n)`, in the clause");
    }
    let mut notes = String::new();
    if item.name.contains(&b'(') && item.name != label.as_bytes() {
        _ = write!(notes, "\nit is written `{}`", String::from_utf8_lossy(item.name));
    }
    let overlaps = format_overlap_notes(table.find_intersecting(&item.view));
    if overlaps.is_empty() {
        let help = "put it on the device first, with `enter data`, or a `copy`, `copyin` or `create` clause";
        fatal(codes::NOT_PRESENT, site, format!("{subject} is not present on device {device}{notes}"), help);
    }
    let title = format!("{subject} is only partly present on device {device}{notes}{overlaps}");
    fatal(codes::PARTLY_PRESENT, site, title, "map all of it there, or name only that part here")
}

/// Stops the run for data that must share a buffer with mappings that cannot move.
fn stop_pinned(work: &Work, table: &Table, item: &Item, label: &str) -> ! {
    let pinned = table.overlapping(&extent(&item.view)).filter(|buffer| !buffer.is_movable());
    let title = format!(
        "{} needs a larger copy on device {}, and the existing copy cannot be reallocated{}\n\
        `host_data`, a library routine or another thread has that device address",
        format_subject(label),
        work.context.ordinal,
        format_overlap_notes(pinned.flat_map(|buffer| &buffer.mappings)),
    );
    fatal(codes::PARTLY_PRESENT, work.origin.site, title, "first map one section that contains both")
}
