//! Which of several devices the calling thread uses.
//!
//! The driver's current context decides, so that CUDA libraries agree with the runtime. A thread that has selected no
//! device uses device 0, as in CUDA. In a program that uses OpenACC it follows the main thread instead, whose own
//! default is `ACC_DEVICE_NUM`. Asking for the device creates no context on it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::context::Context;
use crate::{Result, settings};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Binding {
    /// The runtime has made no context current on this thread.
    Unbound,
    /// The runtime made this device current because it was the default.
    Default(usize),
    /// The program selected this device.
    Selected(usize),
}

const NO_ORDINAL: usize = usize::MAX;

static USES_OPENACC: AtomicBool = AtomicBool::new(false);
/// The device that the main thread last selected, or else the one that the environment names once that has been read.
static MAIN_ORDINAL: AtomicUsize = AtomicUsize::new(NO_ORDINAL);

thread_local! {
    static BINDING: Cell<Binding> = const { Cell::new(Binding::Unbound) };
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_expect_openacc() {
    USES_OPENACC.store(true, Relaxed);
}

pub fn is_main_thread() -> bool {
    // SAFETY: neither has preconditions.
    unsafe { libc::gettid() == libc::getpid() }
}

/// Returns the ordinal that `ACC_DEVICE_NUM` names, modulo `device_count`.
pub fn get_environment_ordinal(device_count: usize) -> usize {
    settings::number("DEVICE_NUM").unwrap_or(0) % device_count
}

fn get_default_ordinal(device_count: usize) -> usize {
    if !USES_OPENACC.load(Relaxed) {
        return 0;
    }
    if MAIN_ORDINAL.load(Relaxed) == NO_ORDINAL {
        _ = MAIN_ORDINAL.compare_exchange(NO_ORDINAL, get_environment_ordinal(device_count), Relaxed, Relaxed);
    }
    MAIN_ORDINAL.load(Relaxed)
}

/// Returns the thread's device among `all`, and whether its context is current in the driver.
pub fn resolve(all: &'static [Context]) -> (&'static Context, bool) {
    let [first, _, ..] = all else { return (&all[0], true) };
    let current = first.device.selected();
    let ordinal = match (BINDING.get(), current) {
        (Binding::Default(bound), Some(current)) if bound == current => get_default_ordinal(all.len()),
        // Another library may have selected it.
        (_, Some(current)) => current,
        // A reset leaves the thread without a context.
        (Binding::Selected(selected), None) => selected,
        (Binding::Unbound | Binding::Default(_), None) => get_default_ordinal(all.len()),
    };
    (&all[ordinal], current == Some(ordinal))
}

/// As [`resolve`], and makes the device's context current if it is not.
pub fn bind(all: &'static [Context]) -> Result<&'static Context> {
    let (context, is_current) = resolve(all);
    if !is_current {
        context.device.select()?;
        if BINDING.get() != Binding::Selected(context.ordinal) {
            BINDING.set(Binding::Default(context.ordinal));
        }
    }
    Ok(context)
}

/// Makes `context` the thread's device, at the program's request.
pub fn select(context: &Context) -> Result<()> {
    context.device.select()?;
    BINDING.set(Binding::Selected(context.ordinal));
    if is_main_thread() {
        MAIN_ORDINAL.store(context.ordinal, Relaxed);
    }
    Ok(())
}
