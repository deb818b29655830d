//! The functions of [`fortlift_abi::cpu::service`] that kernel code calls.

use std::ffi::{c_char, c_void};

use fortlift_abi::cpu::{Context, WarpOperation};
use fortlift_abi::image::FaultRecord;

use super::fiber::{Core, Wait};
use super::{Failure, host_addresses, print, warp};

pub(super) fn core<'a>() -> &'a Core {
    Core::current().expect("only the executor runs kernel code")
}

pub(super) fn fail(failure: Failure) -> ! {
    core().suspend(Err(failure));
    unreachable!("a thread that has failed is not resumed")
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_context() -> *mut Context {
    core().context_address()
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_barrier(vote: u32) -> u64 {
    core().suspend(Ok(Wait::Barrier { vote: vote != 0 }))
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_grid_barrier() {
    core().suspend(Ok(Wait::GridBarrier));
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_warp(operation: WarpOperation, mask: u32, value: u64, lane: u32, width: u32) -> u32 {
    core().suspend(Ok(Wait::Warp(warp::Request { operation, mask, value, lane, width }))) as u32
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_pause() {
    core().suspend(Ok(Wait::Pause));
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_stack_overflow() -> ! {
    fail(Failure::StackOverflow { block: core().context().block })
}

#[unsafe(no_mangle)]
pub extern "C" fn fortlift_cpu_allocate(bytes: usize) -> *mut c_void {
    // SAFETY: `malloc` takes any size.
    let block = unsafe { libc::malloc(bytes) };
    if !block.is_null() {
        host_addresses::register_accessible(block.addr(), bytes, 0);
    }
    block
}

/// # Safety
/// `block` must be null, or come from [`fortlift_cpu_allocate`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fortlift_cpu_free(block: *mut c_void) {
    host_addresses::unregister_accessible(block.addr());
    // SAFETY: it came from `malloc`.
    unsafe { libc::free(block) }
}

/// # Safety
/// As for [`print::format`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fortlift_cpu_print(format: *const c_char, arguments: *const u64) {
    // SAFETY: the caller's promise. A bad address ends the thread here, before the output is borrowed.
    let text = unsafe { print::format(format, arguments) };
    core().output.borrow_mut().extend(text);
}

/// # Safety
/// `text` must point at `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fortlift_cpu_fault(text: *const u8, length: u32, a: i64, b: i64, c: i64, d: i64) -> ! {
    let Context { thread, block, .. } = core().context();
    let mut record = Box::new(FaultRecord { state: 2, length, thread, block, values: [a, b, c, d], text: [0; 2048] });
    record.length = length.min(record.text.len() as u32);
    // SAFETY: the source has at least so many bytes, and so has the new record.
    unsafe { text.copy_to_nonoverlapping(record.text.as_mut_ptr(), record.length as usize) };
    fail(Failure::Fault(record))
}
