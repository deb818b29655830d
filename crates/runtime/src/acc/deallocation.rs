//! Detects the deallocation of mapped host memory.
//!
//! `free` may be called under any lock, and by the driver's own threads, so it only queues the affected mappings. Each
//! present table removes them when it is next locked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::table::MappingId;
use crate::{blocks, lock};

struct Registry {
    /// The device ordinal of each mapping that may outlast its host memory.
    watched: BTreeMap<MappingId, usize>,
    /// Those whose host memory has been freed.
    freed: Vec<(MappingId, usize)>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { watched: BTreeMap::new(), freed: Vec::new() });
static WATCHED_COUNT: AtomicUsize = AtomicUsize::new(0);
static FREED_COUNT: AtomicUsize = AtomicUsize::new(0);

const FILTER_SIZE: usize = 1 << 14;
/// A filter is skipped for a block that spans more of its granules than this.
const MAX_PROBES: usize = 16;
/// The base 2 logarithm of each filter's granule: a page, then a cache line.
const GRANULE_BITS: [u32; 2] = [12, 6];

/// Counting filters of the watched mappings' start addresses, which keep nearly every `free` away from the lock.
static FILTERS: [[AtomicU32; FILTER_SIZE]; GRANULE_BITS.len()] =
    [const { [const { AtomicU32::new(0) }; FILTER_SIZE] }; GRANULE_BITS.len()];

/// The caller holds the registry's lock.
fn update_filters(address: usize, increment: i32) {
    for (filter, bits) in FILTERS.iter().zip(GRANULE_BITS) {
        let counter = &filter[(address >> bits) % FILTER_SIZE];
        counter.store(counter.load(Relaxed).wrapping_add_signed(increment), Relaxed);
    }
}

/// False if filter `index` shows that no watched mapping starts in `block`.
#[inline(always)]
fn probe_filter(index: usize, block: &Range<usize>) -> bool {
    let (first, last) = (block.start >> GRANULE_BITS[index], block.end >> GRANULE_BITS[index]);
    let is_occupied = |granule: usize| FILTERS[index][granule % FILTER_SIZE].load(Relaxed) != 0;
    is_occupied(first) || first != last && (last - first >= MAX_PROBES || (first + 1..last + 1).any(is_occupied))
}

fn with_registry<T>(action: impl FnOnce(&mut Registry) -> T) -> T {
    blocks::suspend_lookups(|| {
        let registry = &mut *lock(&REGISTRY);
        let result = action(registry);
        WATCHED_COUNT.store(registry.watched.len(), Relaxed);
        FREED_COUNT.store(registry.freed.len(), Relaxed);
        result
    })
}

pub fn watch_mapping(id: MappingId, ordinal: usize) {
    with_registry(|registry| {
        if registry.watched.insert(id, ordinal).is_none() {
            update_filters(id.address, 1);
        }
    });
}

pub fn unwatch_mapping(id: MappingId) {
    with_registry(|registry| {
        if registry.watched.remove(&id).is_some() {
            update_filters(id.address, -1);
        }
    });
}

#[inline]
pub fn is_watching() -> bool {
    WATCHED_COUNT.load(Relaxed) != 0
}

/// Queues the removal of the mappings that start in `block`, which is about to be freed.
#[inline(always)]
pub fn record_deallocation(block: Range<usize>) {
    if probe_filter(0, &block) {
        queue_mappings(block);
    }
}

#[cold]
fn queue_mappings(block: Range<usize>) {
    if !probe_filter(1, &block) || blocks::are_lookups_suspended() {
        return;
    }
    // SAFETY: each thread has its own `errno`, which `free` must preserve.
    let errno = unsafe { *libc::__errno_location() };
    let [first, end] = [block.start, block.end].map(|address| MappingId { address, serial: 0 });
    with_registry(|Registry { watched, freed }| {
        freed.extend(watched.extract_if(first..end, |_, _| true).inspect(|(id, _)| update_filters(id.address, -1)));
    });
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

#[inline]
pub fn has_freed_mappings() -> bool {
    FREED_COUNT.load(Relaxed) != 0
}

/// Dequeues the mappings of device `ordinal` whose host memory has been freed.
pub fn take_freed_mappings(ordinal: usize) -> Vec<MappingId> {
    with_registry(|registry| {
        registry.freed.extract_if(.., |(_, device)| *device == ordinal).map(|(id, _)| id).collect()
    })
}
