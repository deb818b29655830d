//! The present table: which of the host's bytes have a copy on one device.
//!
//! A [`Mapping`] is a section with its reference counts. Mappings whose spans overlap share one [`Buffer`], so that
//! each host byte has one device address. A byte is present while some mapping contains it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::sections::{self, view_of_range};
use crate::{Site, Stream, View};

/// What ends a mapping, apart from the deallocation of its host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Its last reference.
    Counted,
    /// The end of its variable, which a `declare` names.
    Declared,
    /// `acc_unmap_data`. The device memory is the program's.
    Mapped,
}

/// Identifies a mapping for as long as it lasts, even if its buffer is reallocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MappingId {
    /// The mapping's lowest host address.
    pub address: usize,
    /// Distinguishes it from other mappings at `address`.
    pub serial: u64,
}

#[derive(Debug)]
pub struct Mapping {
    /// From its lowest byte to its highest.
    pub host: Range<usize>,
    /// Its normalized bytes, if `host` includes gaps.
    pub section: Option<Box<View>>,
    /// The element size of the item that created it.
    pub element_bytes: usize,
    pub structured: u64,
    pub dynamic: u64,
    pub lifetime: Lifetime,
    pub serial: u64,
    /// It is registered with [`super::deallocation`].
    pub is_watched: bool,
    /// Its variable's scope has ended, but the storage is static. The next `enter data` starts it afresh.
    pub is_expired: bool,
    /// The variable with its bounds, and where it was mapped.
    pub label: String,
    pub site: Site,
}

impl Mapping {
    /// Returns a mapping of `view` that has no references.
    pub fn new(view: &View, serial: u64, label: String, site: Site) -> Mapping {
        let section = Some(sections::normalize(view)).filter(|section| !section.axes().is_empty());
        Mapping {
            host: view.span(),
            section: section.map(Box::new),
            element_bytes: view.element_bytes,
            structured: 0,
            dynamic: 0,
            lifetime: Lifetime::Counted,
            serial,
            is_watched: false,
            is_expired: false,
            label,
            site,
        }
    }

    pub fn id(&self) -> MappingId {
        MappingId { address: self.host.start, serial: self.serial }
    }

    /// Returns its bytes as a normalized view.
    pub fn to_view(&self) -> View {
        self.section.as_deref().map_or_else(|| view_of_range(&self.host), |section| *section)
    }

    pub fn count_bytes(&self) -> usize {
        self.section.as_deref().map_or(self.host.len(), View::bytes)
    }

    fn spans(&self, range: &Range<usize>) -> bool {
        self.host.contains(&range.start) && range.end <= self.host.end
    }

    /// True if it contains every byte of `view`, whose span is `span`. An empty view need only start in `self.host`.
    fn contains(&self, view: &View, span: &Range<usize>) -> bool {
        self.spans(span) && self.section.as_ref().is_none_or(|own| span.is_empty() || sections::contains(own, view))
    }

    /// True if it shares a byte with `view`, whose span is `span`.
    fn intersects(&self, view: &View, span: &Range<usize>) -> bool {
        view.bytes() == span.len() && span.contains(&self.host.start)
            || sections::intersects(&self.to_view(), &sections::normalize(view))
    }

    /// True if `view` contains every byte of it.
    pub fn is_within(&self, view: &View) -> bool {
        let span = view.span();
        span.start <= self.host.start
            && self.host.end <= span.end
            && (view.bytes() == span.len() || sections::contains(&sections::normalize(view), &self.to_view()))
    }

    pub fn is_unused(&self) -> bool {
        self.structured == 0 && self.dynamic == 0 && self.lifetime == Lifetime::Counted
    }
}

/// One device allocation, and the mappings that it holds.
#[derive(Debug)]
pub struct Buffer {
    /// The host range that the allocation has room for. It contains `host`.
    pub capacity: Range<usize>,
    /// From the lowest byte of `mappings` to the highest.
    pub host: Range<usize>,
    /// The device address of `capacity.start`.
    pub device: usize,
    pub mappings: Vec<Mapping>,
    /// The stream of the transfer that first filled it, gaps included.
    pub stream: Stream,
    /// It has held several mappings, whose work may be in different streams.
    pub is_merged: bool,
    /// The device memory is the program's, from `acc_map_data`.
    pub is_external: bool,
    /// The program or another thread may hold a device address in it, so it cannot be reallocated.
    is_pinned: Cell<bool>,
    thread: libc::pthread_t,
}

fn get_current_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

impl Buffer {
    /// Returns a buffer that has no mappings yet.
    pub fn new(capacity: Range<usize>, host: Range<usize>, device: usize, stream: Stream) -> Buffer {
        let (mappings, thread) = (Vec::with_capacity(1), get_current_thread());
        Buffer {
            capacity,
            host,
            device,
            mappings,
            stream,
            is_merged: false,
            is_external: false,
            is_pinned: Cell::new(false),
            thread,
        }
    }

    /// What turns a host address into the device's.
    pub fn shift(&self) -> usize {
        self.device.wrapping_sub(self.capacity.start)
    }

    pub fn pin(&self) {
        self.is_pinned.set(true);
    }

    /// Returns the shift for use after the table is unlocked, which pins the buffer if another thread allocated it.
    pub fn acquire_shift(&self) -> usize {
        if self.thread != get_current_thread() {
            self.pin();
        }
        self.shift()
    }

    pub fn is_movable(&self) -> bool {
        !self.is_pinned.get() && !self.is_external && self.thread == get_current_thread()
    }

    /// Returns the mappings that share a byte with `view`.
    pub fn find_intersecting(&self, view: &View) -> impl Iterator<Item = &Mapping> {
        let span = view.span();
        self.mappings.iter().filter(move |mapping| mapping.intersects(view, &span))
    }

    /// Returns the index of the smallest mapping that contains `view` and satisfies `accept`.
    pub fn find_containing(&self, view: &View, accept: impl Fn(&Mapping) -> bool) -> Option<usize> {
        let span = view.span();
        let candidates = self.mappings.iter().enumerate().filter(|(_, it)| accept(it) && it.contains(view, &span));
        candidates
            .reduce(|best, next| if next.1.count_bytes() < best.1.count_bytes() { next } else { best })
            .map(|it| it.0)
    }
}

/// A mapping that has left the table.
pub struct Removed {
    pub mapping: Mapping,
    /// Its buffer, if that has no other mapping.
    pub buffer: Option<Buffer>,
}

const CACHE_BITS: u32 = 8;

pub struct Table {
    /// Indexed by slot. No two `host` ranges overlap.
    buffers: Vec<Option<Buffer>>,
    free_slots: Vec<usize>,
    /// The slot of each buffer, by `host.start`.
    by_host: BTreeMap<usize, usize>,
    /// The slot of each buffer, by its device address.
    by_device: BTreeMap<usize, usize>,
    /// The slot in which each hash of a host address was last found. An entry is validated on use.
    cache: [Cell<usize>; 1 << CACHE_BITS],
}

impl Default for Table {
    fn default() -> Table {
        Table {
            buffers: Vec::new(),
            free_slots: Vec::new(),
            by_host: BTreeMap::new(),
            by_device: BTreeMap::new(),
            cache: [const { Cell::new(0) }; 1 << CACHE_BITS],
        }
    }
}

impl Table {
    fn get_slot(&self, slot: usize) -> Option<&Buffer> {
        self.buffers.get(slot)?.as_ref()
    }

    /// Returns the slot of the buffer whose `host` range contains `address`.
    #[inline]
    fn find_slot(&self, address: usize) -> Option<usize> {
        let contains_address = |slot: &usize| self.get_slot(*slot).is_some_and(|it| it.host.contains(&address));
        let cached = &self.cache[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - CACHE_BITS)];
        if !contains_address(&cached.get()) {
            cached.set(self.by_host.range(..=address).next_back().map(|(_, slot)| *slot).filter(contains_address)?);
        }
        Some(cached.get())
    }

    pub fn get_buffer(&self, address: usize) -> Option<&Buffer> {
        self.get_slot(self.find_slot(address)?)
    }

    pub fn get_buffer_mut(&mut self, address: usize) -> Option<&mut Buffer> {
        let slot = self.find_slot(address)?;
        self.buffers[slot].as_mut()
    }

    /// Returns the buffer with a mapping whose span holds all of `range`, or the start of an empty `range`.
    pub fn holding(&self, range: &Range<usize>) -> Option<&Buffer> {
        self.get_buffer(range.start).filter(|buffer| buffer.mappings.iter().any(|mapping| mapping.spans(range)))
    }

    /// Returns the buffer in which every byte of `view` is present.
    pub fn find_present(&self, view: &View) -> Option<&Buffer> {
        let span = view.span();
        let buffer = self.get_buffer(span.start).filter(|buffer| span.end <= buffer.host.end)?;
        let is_in_one_mapping = buffer.mappings.iter().any(|mapping| mapping.contains(view, &span));
        (is_in_one_mapping || self.is_covered_by_several(view)).then_some(buffer)
    }

    /// True if `view` is not empty, and several mappings together contain it. They may be in different buffers.
    pub fn is_covered_by_several(&self, view: &View) -> bool {
        let span = view.span();
        let nearby = || self.overlapping(&span).flat_map(|buffer| &buffer.mappings);
        !span.is_empty()
            && nearby().nth(1).is_some()
            && nearby().map(Mapping::count_bytes).sum::<usize>() >= view.bytes()
            && sections::subtract(view, self.find_intersecting(view).map(Mapping::to_view)).is_empty()
    }

    /// From the highest to the lowest.
    pub fn overlapping(&self, range: &Range<usize>) -> impl Iterator<Item = &Buffer> + use<'_> {
        let (start, end) = (range.start, range.end.max(range.start + 1));
        self.by_host
            .range(..end)
            .rev()
            .filter_map(|(_, slot)| self.get_slot(*slot))
            .take_while(move |it| it.host.end > start)
    }

    /// Returns the mappings that share a byte with `view`.
    pub fn find_intersecting(&self, view: &View) -> impl Iterator<Item = &Mapping> {
        self.overlapping(&view.span()).flat_map(|buffer| buffer.find_intersecting(view))
    }

    /// The buffer that stands for an array which may be only partly mapped: the only one, or else the only one that an
    /// open region holds.
    pub fn piece_of(&self, range: &Range<usize>) -> Option<&Buffer> {
        let is_held = |buffer: &&Buffer| buffer.mappings.iter().any(|mapping| mapping.structured > 0);
        let whole = self.get_buffer(range.start).filter(|buffer| range.end <= buffer.host.end);
        whole.or_else(|| only(self.overlapping(range))).or_else(|| only(self.overlapping(range).filter(is_held)))
    }

    /// Returns the mapping, and its buffer's shift.
    pub fn get_mapping(&mut self, id: MappingId) -> Option<(&mut Mapping, usize)> {
        let buffer = self.get_buffer_mut(id.address)?;
        let shift = buffer.shift();
        buffer.mappings.iter_mut().find(|mapping| mapping.serial == id.serial).map(|mapping| (mapping, shift))
    }

    /// `buffer.host` overlaps that of no other buffer.
    pub fn insert_buffer(&mut self, buffer: Buffer) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.buffers.push(None);
            self.buffers.len() - 1
        });
        self.by_host.insert(buffer.host.start, slot);
        self.by_device.insert(buffer.device, slot);
        self.buffers[slot] = Some(buffer);
    }

    /// `key` is the buffer's `host.start`.
    pub fn remove_buffer(&mut self, key: usize) -> Option<Buffer> {
        let slot = self.by_host.remove(&key)?;
        self.free_slots.push(slot);
        self.buffers[slot].take().inspect(|buffer| _ = self.by_device.remove(&buffer.device))
    }

    pub fn remove_mapping(&mut self, id: MappingId) -> Option<Removed> {
        let buffer = self.get_buffer(id.address)?;
        let index = buffer.mappings.iter().position(|mapping| mapping.serial == id.serial)?;
        let mut buffer = self.remove_buffer(buffer.host.start)?;
        let mapping = buffer.mappings.remove(index);
        let Some(host) = buffer.mappings.iter().map(|it| it.host.clone()).reduce(join_ranges) else {
            return Some(Removed { mapping, buffer: Some(buffer) });
        };
        self.insert_buffer(Buffer { host, ..buffer });
        Some(Removed { mapping, buffer: None })
    }

    pub fn host_address(&self, device: usize) -> Option<usize> {
        let buffer = self.get_slot(*self.by_device.range(..=device).next_back()?.1)?;
        Some(device.wrapping_sub(buffer.shift())).filter(|host| buffer.host.contains(host))
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.by_host.values().filter_map(|slot| self.get_slot(*slot))
    }

    pub fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.buffers().flat_map(|buffer| &buffer.mappings)
    }
}

/// Returns the smallest range that contains `left` and `right`.
pub fn join_ranges(left: Range<usize>, right: Range<usize>) -> Range<usize> {
    left.start.min(right.start)..left.end.max(right.end)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[test]
fn lookups_tell_whole_from_part() {
    let mut table = Table::default();
    for (host, device, structured) in [(100..200, 5000, 0), (200..240, 1000, 1), (300..310, 2000, 0)] {
        let mut buffer = Buffer::new(host.clone(), host.clone(), device, Stream::NULL);
        buffer
            .mappings
            .push(Mapping { structured, ..Mapping::new(&view_of_range(&host), 0, String::new(), Site::UNKNOWN) });
        table.insert_buffer(buffer);
    }
    let holding = |range| table.holding(&range).map(|buffer| buffer.device);
    assert_eq!(
        [100..200, 199..199, 200..200, 150..201, 240..240].map(holding),
        [Some(5000), Some(5000), Some(1000), None, None]
    );
    let piece = |range| table.piece_of(&range).map(|buffer| buffer.device);
    assert_eq!([0..101, 0..400, 240..300, 240..301].map(piece), [Some(5000), Some(1000), None, Some(2000)]);
    assert_eq!([150..240, 150..241].map(|range| table.is_covered_by_several(&view_of_range(&range))), [true, false]);
    assert_eq!([1039, 1040, 999].map(|device| table.host_address(device)), [Some(239), None, None]);
    assert!(
        table.remove_mapping(MappingId { address: 200, serial: 0 }).is_some() && table.host_address(1000).is_none()
    );
}
