//! Address space for stacks and for blocks' variables. Only the pages that are touched take memory.

use std::cell::RefCell;

use super::{Failure, host_addresses};

const GUARD_BYTES: usize = 64 << 10;
/// What a core holds on to between launches.
const KEPT_COUNT: usize = 8;
const KEPT_BYTES: usize = 4 << 30;

thread_local! {
    static SPARE: RefCell<Vec<Mapping>> = const { RefCell::new(Vec::new()) };
}

/// Memory between two guards.
pub struct Mapping {
    pub start: usize,
    pub bytes: usize,
}

impl Mapping {
    /// The smallest of this core's spare ones that is large enough, or else a new one.
    pub fn take(bytes: usize) -> Result<Mapping, Failure> {
        let spare = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            let fitting = spare.iter().enumerate().filter(|(_, mapping)| mapping.bytes >= bytes);
            let index = fitting.min_by_key(|(_, mapping)| mapping.bytes)?.0;
            Some(spare.remove(index))
        });
        spare.ok().flatten().or_else(|| Mapping::new(bytes)).ok_or(Failure::OutOfResources)
    }

    pub fn new(bytes: usize) -> Option<Mapping> {
        let bytes = bytes.max(1).checked_next_multiple_of(GUARD_BYTES)?;
        let (whole, flags) =
            (bytes.checked_add(2 * GUARD_BYTES)?, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
        // SAFETY: this asks for new address space, and changes only that.
        unsafe {
            let address = libc::mmap(std::ptr::null_mut(), whole, libc::PROT_NONE, flags, -1, 0);
            let mapping =
                (address != libc::MAP_FAILED).then(|| Mapping { start: address as usize + GUARD_BYTES, bytes })?;
            host_addresses::register_accessible(mapping.start, bytes, GUARD_BYTES);
            // A huge page for each little stack would fill the machine.
            libc::madvise(address, whole, libc::MADV_NOHUGEPAGE);
            (libc::mprotect(mapping.start as *mut _, bytes, libc::PROT_READ | libc::PROT_WRITE) == 0).then_some(mapping)
        }
    }

    pub fn give_back(self) {
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(self));
    }

    /// Frees the spare ones that were used longest ago.
    pub fn trim_spares() {
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            let excess = spare.len().saturating_sub(KEPT_COUNT);
            spare.drain(..excess);
            spare.retain(|mapping| mapping.bytes <= KEPT_BYTES);
        });
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        host_addresses::unregister_accessible(self.start);
        // SAFETY: `new` mapped exactly this, and nothing runs on it any more.
        unsafe { libc::munmap((self.start - GUARD_BYTES) as *mut _, self.bytes + 2 * GUARD_BYTES) };
    }
}
