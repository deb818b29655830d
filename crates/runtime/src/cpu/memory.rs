//! The CPU device's memory: the host's, in blocks of its own.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fortlift_abi::DEVICE_ADDRESS_TAG;

use super::executor::host_addresses;
use crate::device::{Contents, MemoryInfo, Pitched, PitchedCopy, PitchedFill};
use crate::{Error, Result, check, settings};

/// As CUDA aligns its blocks.
const ALIGNMENT: usize = 256;

/// A zeroed block of this size is mapped, so that only the pages in use take memory.
const MAPPED_BYTES: usize = 1 << 20;

const HUGE_PAGE: usize = 2 << 20;

static IN_USE: AtomicUsize = AtomicUsize::new(0);

pub fn tagged(address: usize) -> usize {
    if settings::strict() { address | DEVICE_ADDRESS_TAG as usize } else { address }
}

pub fn untagged(address: usize) -> usize {
    address & !(DEVICE_ADDRESS_TAG as usize)
}

pub fn info() -> MemoryInfo {
    // SAFETY: it has no preconditions.
    let total = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    MemoryInfo { free: total.saturating_sub(IN_USE.load(Relaxed)), total }
}

/// Zeroed blocks are the runtime's own, and are never released.
pub fn allocate(bytes: usize, contents: Contents) -> Result<usize> {
    if bytes >= MAPPED_BYTES && bytes > info().free {
        return Err(Error::OUT_OF_MEMORY);
    }
    let mut address: *mut c_void = std::ptr::null_mut();
    // SAFETY: only the new block is written to, or advised on.
    unsafe {
        if contents == Contents::Zeros && bytes >= MAPPED_BYTES {
            let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            address = libc::mmap(address, bytes, access, flags | libc::MAP_NORESERVE, -1, 0);
            if address == libc::MAP_FAILED {
                return Err(Error::OUT_OF_MEMORY);
            }
        } else if libc::posix_memalign(&mut address, ALIGNMENT, bytes) != 0 {
            return Err(Error::OUT_OF_MEMORY);
        } else if contents == Contents::Zeros {
            address.write_bytes(0, bytes);
        } else if bytes >= 2 * HUGE_PAGE {
            let start = (address as usize).next_multiple_of(HUGE_PAGE);
            libc::madvise(
                start as *mut c_void,
                (address as usize + bytes - start) / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            );
        }
    }
    IN_USE.fetch_add(bytes, Relaxed);
    check::allocated(address as usize, bytes);
    Ok(address as usize)
}

/// # Safety
/// The block came from [`allocate`], and is no longer in the table that `free` consults.
pub unsafe fn release(address: usize, bytes: usize) {
    IN_USE.fetch_sub(bytes, Relaxed);
    if !check::quarantine(untagged(address), bytes) {
        // SAFETY: the caller's promise.
        unsafe { libc::free(untagged(address) as *mut c_void) };
    }
}

/// Returns the padding on each side of a managed or pinned block of `bytes`. In strict mode it keeps the host's data out
/// of the margin in which pointers count as the block's.
fn compute_padding(bytes: usize) -> usize {
    const MAX_PADDING: usize = 4096;
    if host_addresses::is_enabled() { bytes.min(MAX_PADDING).next_multiple_of(ALIGNMENT) } else { 0 }
}

/// Allocates a block that both the host and kernels may use.
pub fn allocate_untagged(bytes: usize, contents: Contents) -> Result<usize> {
    let padding = compute_padding(bytes);
    let address = allocate(bytes.saturating_add(2 * padding), contents)? + padding;
    host_addresses::register_accessible(address, bytes, bytes.max(padding));
    Ok(address)
}

/// # Safety
/// As for [`release`], of a block from [`allocate_untagged`].
pub unsafe fn release_untagged(address: usize, bytes: usize) {
    let padding = compute_padding(bytes);
    host_addresses::unregister_accessible(address);
    // SAFETY: the caller's promise.
    unsafe { release(address - padding, bytes + 2 * padding) };
}

/// # Safety
/// Both ends are allocated.
pub unsafe fn copy(copy: &PitchedCopy) {
    for layer in 0..copy.layers {
        for row in 0..copy.rows {
            let at = |end: Pitched| (untagged(end.address) + (layer * end.height + row) * end.pitch) as *mut u8;
            // SAFETY: the caller's promise.
            unsafe { std::ptr::copy(at(copy.from), at(copy.to), copy.width) };
        }
    }
    check::copied(copy);
}

/// # Safety
/// The rows are allocated.
pub unsafe fn fill(fill: &PitchedFill) {
    for row in 0..fill.rows {
        let address = untagged(fill.address) + row * fill.pitch;
        // SAFETY: the caller's promise, and each row is aligned to the unit.
        unsafe {
            match fill.unit {
                1 => (address as *mut u8).write_bytes(fill.value as u8, fill.count),
                2 => std::slice::from_raw_parts_mut(address as *mut u16, fill.count).fill(fill.value as u16),
                _ => std::slice::from_raw_parts_mut(address as *mut u32, fill.count).fill(fill.value),
            }
        }
    }
    check::filled(fill);
}
