//! The program's `free` and `realloc`. gfortran deallocates with them, so they must know our blocks.
//!
//! A shared library that is loaded late cannot replace the process's, so its link sends its own calls to the `__wrap_` pair.

use std::ffi::{CStr, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use fortlift_abi::DEVICE_HEAP_OFFSET;

use crate::acc::deallocation;
use crate::blocks::{self, Block};
use crate::{Site, View, context, lock, memory, require};

/// The routine that gets what is not ours: the C library's, or that of an allocator or a sanitiser loaded before it.
struct Next {
    name: &'static CStr,
    /// The process's own, which may be ours, and not the one that ours hides.
    is_first: bool,
    address: AtomicUsize,
    searching: AtomicBool,
}

impl Next {
    const fn new(name: &'static CStr, is_first: bool) -> Next {
        Next { name, is_first, address: AtomicUsize::new(0), searching: AtomicBool::new(false) }
    }

    /// 0 during the search, since `dlsym` may itself free memory.
    #[inline]
    fn address(&self) -> usize {
        if self.address.load(Relaxed) == 0 && !self.searching.swap(true, Relaxed) {
            let scope = if self.is_first { libc::RTLD_DEFAULT } else { libc::RTLD_NEXT };
            // SAFETY: the name ends in a NUL.
            self.address.store(unsafe { libc::dlsym(scope, self.name.as_ptr()) } as usize, Relaxed);
        }
        self.address.load(Relaxed)
    }
}

static NEXT_FREE: Next = Next::new(c"free", false);
static NEXT_REALLOC: Next = Next::new(c"realloc", false);
static FIRST_FREE: Next = Next::new(c"free", true);
static FIRST_REALLOC: Next = Next::new(c"realloc", true);

static HAS_DEVICE_HEAP: AtomicBool = AtomicBool::new(false);

/// From now on, an object's component may be one that a kernel allocated.
pub(crate) fn expect_device_heap() {
    HAS_DEVICE_HEAP.store(true, Relaxed);
}

/// Searches before the program has threads, or a `dlerror` text that `dlsym` would free.
#[used]
#[unsafe(link_section = ".init_array")]
static SEARCH_EARLY: extern "C" fn() = {
    extern "C" fn search() {
        for routine in [&NEXT_FREE, &NEXT_REALLOC, &FIRST_FREE, &FIRST_REALLOC] {
            routine.address();
        }
    }
    search
};

/// An entry for each allocatable that holds memory that is not its own.
static LOANS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static HAS_LOANS: AtomicBool = AtomicBool::new(false);

/// Makes one `free` of the address do nothing. Which holder's it is does not matter: the last frees the memory.
pub(crate) fn lend(address: usize) {
    if address == 0 {
        return;
    }
    // Growing in place could call `free` with the lock held.
    let mut loans = lock(&LOANS);
    let longer = loans.iter().copied().chain([address]).collect();
    let shorter = std::mem::replace(&mut *loans, longer);
    HAS_LOANS.store(true, Relaxed);
    drop(loans);
    drop(shorter);
}

#[cold]
fn ends_loan(address: usize) -> bool {
    let mut loans = lock(&LOANS);
    let ended = loans.iter().position(|lent| *lent == address).map(|at| loans.swap_remove(at));
    HAS_LOANS.store(!loans.is_empty(), Relaxed);
    ended.is_some()
}

macro_rules! entry_points {
    ($free:ident, $realloc:ident, $other_free:ident, $other_realloc:ident) => {
        /// # Safety
        /// As for the C library's.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $free(address: *mut c_void) {
            // SAFETY: the caller's promise.
            unsafe { free_or(&$other_free, address) }
        }

        /// # Safety
        /// As for the C library's.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $realloc(address: *mut c_void, bytes: usize) -> *mut c_void {
            // SAFETY: the caller's promise.
            unsafe { realloc_or(&$other_realloc, address, bytes) }
        }
    };
}

entry_points!(free, realloc, NEXT_FREE, NEXT_REALLOC);
entry_points!(__wrap_free, __wrap_realloc, FIRST_FREE, FIRST_REALLOC);

/// # Safety
/// As for `free`.
#[inline]
unsafe fn free_or(other: &Next, address: *mut c_void) {
    if HAS_LOANS.load(Relaxed) && ends_loan(address as usize) {
        return;
    }
    if let Some(block) = blocks::allocated_at(address as usize) {
        return release(block);
    }
    // Only device code can give back a block of its heap.
    if address as u64 % 16 == DEVICE_HEAP_OFFSET && HAS_DEVICE_HEAP.load(Relaxed) {
        return;
    }
    // SAFETY: the symbol has this type, and the block is not ours.
    unsafe {
        end_mappings(address);
        if let Some(next) = std::mem::transmute::<usize, Option<unsafe extern "C" fn(*mut c_void)>>(other.address()) {
            next(address);
        }
    }
}

/// # Safety
/// As for `realloc`.
#[inline]
unsafe fn realloc_or(other: &Next, address: *mut c_void, bytes: usize) -> *mut c_void {
    type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;
    if let Some(block) = blocks::allocated_at(address as usize) {
        return resize(block, bytes) as *mut c_void;
    }
    // SAFETY: the symbol has this type, and the block is not ours.
    unsafe {
        end_mappings(address);
        std::mem::transmute::<usize, Option<Realloc>>(other.address())
            .map_or(std::ptr::null_mut(), |next| next(address, bytes))
    }
}

/// Ends the OpenACC mappings of a block that is about to be freed or reallocated.
///
/// # Safety
/// `address` is null, or a live block from `malloc`.
#[inline]
unsafe fn end_mappings(address: *mut c_void) {
    if deallocation::is_watching() && !address.is_null() {
        // SAFETY: the caller's promise.
        let bytes = unsafe { libc::malloc_usable_size(address) };
        deallocation::record_deallocation(address as usize..address as usize + bytes);
    }
}

/// For the C++ `delete` of a shared library, which may not call the `free` above. `bytes` is the object's size, or 0 if
/// that is not known. `operator_delete` is the address of the library's `operator delete(void *)`.
///
/// # Safety
/// `address` is null, or from the matching `operator new`.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_record_delete(address: *mut c_void, bytes: usize, operator_delete: usize) {
    if !deallocation::is_watching() {
        return;
    }
    if bytes == 0 && is_standard_delete(operator_delete) {
        // SAFETY: the standard library's `operator new` calls `malloc`.
        return unsafe { end_mappings(address) };
    }
    deallocation::record_deallocation(address as usize..(address as usize).saturating_add(bytes.max(1)));
}

/// True if the function at `address` is the C++ library's, and so not a replacement with an allocator of its own.
fn is_standard_delete(address: usize) -> bool {
    /// The last address that was examined, shifted left, with the answer in the lowest bit.
    static CACHE: AtomicUsize = AtomicUsize::new(0);
    let mut cached = CACHE.load(Relaxed);
    if cached >> 1 != address {
        // SAFETY: `Dl_info` is plain data, and a successful `dladdr` gives a file name that ends in a NUL.
        let is_standard = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address as *const c_void, &mut info) != 0
                && CStr::from_ptr(info.dli_fname).to_string_lossy().contains("libstdc++.so")
        };
        cached = address << 1 | usize::from(is_standard);
        CACHE.store(cached, Relaxed);
    }
    cached & 1 != 0
}

/// An error here is sticky, so the next use of the device reports it, with a place.
#[cold]
fn release(block: Block) {
    if context::exiting() {
        return;
    }
    // SAFETY: each thread has its own `errno`, which `free` must leave as it was.
    unsafe {
        let errno = *libc::__errno_location();
        _ = memory::release(block);
        *libc::__errno_location() = errno;
    }
}

/// Host code that assigns to a managed or pinned allocatable of another size.
#[cold]
fn resize(block: Block, bytes: usize) -> usize {
    let address = memory::allocate_or_stop(block.kind, bytes, Site::UNKNOWN);
    let kept = |address| View::contiguous(address, bytes.min(block.bytes));
    require(crate::copy(&kept(address), &kept(block.address)), Site::UNKNOWN, "reallocate");
    release(block);
    address
}
