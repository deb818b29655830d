//! In strict mode, makes kernels fault on host memory that a GPU could not reach.
//!
//! Device memory has a tag. Kernels pass every other pointer to [`fortlift_cpu_guard_address`], which poisons it unless
//! it is near a registered range. Only a dereference of the poisoned pointer faults.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use crate::acc::devices::{DeviceType, current_type};
use crate::{check, segments, settings};

/// These bits move a user address into the operating system's half of the address space, where an access faults and
/// the signal reports the address.
const POISON: usize = 0xffff_8000_0000_0000;
/// Lower addresses are offsets from a null pointer.
const MIN_ADDRESS: usize = 1 << 16;
const PAGE_BYTES: usize = 4096;
const CACHE_SIZE: usize = 8;

/// The flag that [`fortlift_abi::cpu::service::GUARDS_ADDRESSES`] names.
#[unsafe(no_mangle)]
static fortlift_cpu_guards_addresses: AtomicBool = AtomicBool::new(false);

/// By the start of each untagged block that kernels may use: the addresses that count as pointers into it.
static ACCESSIBLE: RwLock<BTreeMap<usize, Range<usize>>> = RwLock::new(BTreeMap::new());

thread_local! {
    /// Whether the launch that this core is running is guarded.
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    /// The accessible ranges that this core found last, the latest first.
    static CACHE: RefCell<[Range<usize>; CACHE_SIZE]> = const { RefCell::new([const { 0..0 }; CACHE_SIZE]) };
}

/// `-gpu=check` has a test of its own for each access.
pub fn is_enabled() -> bool {
    settings::strict() && !check::is_on()
}

/// Returns true if a launch by this thread is guarded. Under multicore, kernels use the host's memory.
pub(super) fn prepare_launch() -> bool {
    let is_guarded = is_enabled() && current_type() != DeviceType::Multicore;
    if is_guarded {
        fortlift_cpu_guards_addresses.store(true, Relaxed);
    }
    is_guarded
}

pub(super) fn enter_launch(is_guarded: bool) {
    IS_GUARDED.set(is_guarded);
    if is_guarded {
        CACHE.with_borrow_mut(|cache| cache.fill(0..0));
    }
}

/// Lets kernels use `bytes` at `address`, through pointers up to `margin` bytes outside them, such as `array - 1`.
pub fn register_accessible(address: usize, bytes: usize, margin: usize) {
    if is_enabled() {
        let range = address.saturating_sub(margin)..address + bytes + margin + 1;
        ACCESSIBLE.write().unwrap_or_else(PoisonError::into_inner).insert(address, range);
    }
}

pub fn unregister_accessible(address: usize) {
    if is_enabled() {
        ACCESSIBLE.write().unwrap_or_else(PoisonError::into_inner).remove(&address);
    }
}

fn find_accessible(address: usize) -> Option<Range<usize>> {
    let registered = {
        let ranges = ACCESSIBLE.read().unwrap_or_else(PoisonError::into_inner);
        let mut neighbours = ranges.range(..=address).next_back().into_iter().chain(ranges.range(address..).next());
        neighbours.find(|(_, range)| range.contains(&address)).map(|(_, range)| range.clone())
    };
    // The constants of device code are beside the host's.
    registered.or_else(|| segments::find_read_only(address))
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_cpu_guard_address(address: usize) -> usize {
    if !IS_GUARDED.get() || address < MIN_ADDRESS || address & POISON != 0 {
        return address;
    }
    CACHE.with_borrow_mut(|cache| {
        if !cache.iter().any(|range| range.contains(&address)) {
            let Some(range) = find_accessible(address) else { return address | POISON };
            cache.rotate_right(1);
            cache[0] = range;
        }
        address
    })
}

/// Returns the host address that a fault at `address` stands for, if it came from a poisoned pointer to live memory.
pub fn decode_fault(address: usize) -> Option<usize> {
    let host = address & !POISON;
    // SAFETY: with this flag `msync` changes nothing, and fails if the page is not mapped.
    let is_mapped = || unsafe { libc::msync((host / PAGE_BYTES * PAGE_BYTES) as *mut _, 1, libc::MS_ASYNC) } == 0;
    (is_enabled() && address & POISON == POISON && is_mapped()).then_some(host)
}
