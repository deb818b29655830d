//! The routines that generated host code calls, as `modules/fortlift_runtime.f90` declares them.
//!
//! They follow gfortran's conventions: a name ends in an underscore, and each string's length comes after all other
//! arguments. Their one safety condition is that the compiler wrote the call.

mod adapters;
mod allocation;
mod arguments;
mod components;
mod descriptor;
mod launch;
mod recursive_copy;
mod registration;
mod stack;
mod transfer;
mod view;

pub(crate) use descriptor::{AnyScalar, dimensions};
pub use launch::{Pending, begin_launch, finish_launch, pass_bytes, take_launch};
pub(crate) use registration::fortlift_register_descriptor_;
pub use view::View;

use crate::Site;
pub use crate::report::codes;

/// # Safety
/// They are the address and the length of a character constant in the program.
pub(crate) unsafe fn constant(text: *const u8, length: usize) -> &'static [u8] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text, length) } }
}

/// # Safety
/// As for [`constant`].
pub(crate) unsafe fn site(text: *const u8, length: usize) -> Site {
    // SAFETY: the caller's promise.
    Site::new(unsafe { constant(text, length) })
}
