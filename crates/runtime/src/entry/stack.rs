//! Reports a host procedure whose frame does not fit on its thread's stack.

use std::cell::Cell;
use std::ffi::c_char;
use std::mem::MaybeUninit;

use crate::report::Bytes;
use crate::{Site, codes, fatal};

/// What the procedure's callees are assumed to need.
const RESERVED_BYTES: usize = 4 << 10;

/// The constant that the compiler emits for each large frame.
#[repr(C)]
struct Frame {
    bytes: usize,
    /// The first character of the procedure's location.
    site: [c_char; 0],
}

/// Takes the address of a [`Frame`] on the stack, and pops it. It is called within a procedure's prologue, so it
/// preserves every register but the flags.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_check_stack() {
    std::arch::naked_asm!(
        "push rbp; mov rbp, rsp",
        "push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
        "sub rsp, 512; and rsp, -16; fxsave [rsp]",
        "mov rdi, [rbp + 16]; mov rsi, rbp",
        "call {check_frame}",
        "fxrstor [rsp]; lea rsp, [rbp - 72]",
        "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax",
        "pop rbp; ret 8",
        check_frame = sym check_frame,
    )
}

/// Returns the lowest address and the size of the current thread's stack, or zeros if they are not known.
fn query_stack() -> (usize, usize) {
    let (mut attributes, mut lowest, mut bytes) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the first call initialises `attributes` if it succeeds.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    (lowest as usize, bytes)
}

unsafe extern "C" fn check_frame(frame: *const Frame, stack_pointer: usize) {
    thread_local! {
        static LOWEST_ADDRESS: Cell<usize> = const { Cell::new(usize::MAX) };
    }
    // SAFETY: the compiler emitted the frame's record.
    let needed = unsafe { (*frame).bytes };
    if stack_pointer.saturating_sub(LOWEST_ADDRESS.get()) >= needed + RESERVED_BYTES {
        return;
    }
    // The program may have raised its limit since the last query.
    let (lowest, bytes) = query_stack();
    LOWEST_ADDRESS.set(lowest);
    // Outside that range, the program has switched to a stack of its own.
    let Some(available) = stack_pointer.checked_sub(lowest).filter(|available| *available < bytes) else { return };
    if available < needed + RESERVED_BYTES {
        let (needed, available) = (Bytes(needed), Bytes(available));
        let title =
            format!("stack overflow: the local variables here need {needed}, and this thread has {available} left");
        let help = "make the large arrays allocatable, or raise the limit with `ulimit -s unlimited`, and for OpenMP's \
            threads with OMP_STACKSIZE";
        // SAFETY: the site follows the size, and ends in a NUL.
        fatal(codes::STACK_OVERFLOW, unsafe { Site::from_c((&raw const (*frame).site).cast()) }, title, help);
    }
}
