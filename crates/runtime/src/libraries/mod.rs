//! Calls of NVIDIA's libraries. On a GPU they go to the library itself, which is opened on first use.

mod call;
mod cpu;
mod gpu;
mod legacy;
mod nvtx;
mod shared_library;

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use fortlift_libraries::entries::{Convention, Entry, Frame};
use fortlift_libraries::{Form, Library, Routine};

use self::call::Call;
use crate::{Site, context};

thread_local! {
    static SITE: Cell<Site> = const { Cell::new(Site::UNKNOWN) };
}

/// A routine, and where it was found.
struct Bound {
    library: &'static Library,
    routine: &'static Routine,
    /// In the library that serves the program's device, or 0 before its first call.
    address: AtomicUsize,
}

impl Bound {
    fn named(name: &str) -> Bound {
        let found = fortlift_libraries::library_of(name).zip(fortlift_libraries::routine(name));
        let (library, routine) = found.expect("entry points are made from the tables");
        Bound { library, routine, address: AtomicUsize::new(0) }
    }

    fn address(&self, find: impl FnOnce() -> usize) -> usize {
        if self.address.load(Ordering::Acquire) == 0 {
            self.address.store(find(), Ordering::Release);
        }
        self.address.load(Ordering::Acquire)
    }
}

/// The routine with this C name, for the runtime's own calls.
macro_rules! bound {
    ($name:literal) => {{
        static BOUND: std::sync::LazyLock<$crate::libraries::Bound> =
            std::sync::LazyLock::new(|| $crate::libraries::Bound::named($name));
        &*BOUND
    }};
}
use bound;

/// Host code calls this before a statement that calls a library.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_library_site_(text: *const u8, length: usize) {
    // SAFETY: the site is a constant.
    SITE.set(unsafe { crate::entry::site(text, length) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_library_call(entry: &Entry, frame: &mut Frame) {
    let mut memo = entry.memo.load(Ordering::Acquire);
    if memo.is_null() {
        // SAFETY: an entry's name ends in a NUL.
        let name = unsafe { CStr::from_ptr(entry.name) }.to_string_lossy();
        memo = Box::into_raw(Box::new(Bound::named(&name))).cast();
        entry.memo.store(memo, Ordering::Release);
    }
    // SAFETY: the memo was set above, and is never freed.
    let bound = unsafe { &*memo.cast::<Bound>() };
    // C code gives no site, and must not be shown at another call's.
    let from_module = matches!(entry.convention, Convention::Module | Convention::LegacyModule);
    let site = if from_module { SITE.get() } else { SITE.take() };
    match entry.convention {
        Convention::LegacyC | Convention::LegacyModule => legacy::call(bound, site, from_module, frame),
        _ => frame.integers[0] = run(&Call::read(bound, site, from_module, frame)),
    }
}

/// Gives the call's status, or the handle that it returns.
fn run(call: &Call) -> u64 {
    if call.bound.library.name == "nvtx" {
        nvtx::run(call)
    } else if call.bound.routine.form == Form::Own {
        legacy::run_own(call)
    } else if context::bind().unwrap_or_else(|_| context::selected()).device.is_cpu() {
        cpu::run(call) as u64
    } else {
        gpu::run(call) as u64
    }
}
