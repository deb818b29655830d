//! Memory, streams and launches, on a GPU or the CPU.
//!
//! Addresses are `usize`, since the host may not follow most of them. Nothing starts, and nothing is said, until a
//! program first needs a device. A fallible routine returns one of CUDA's error numbers: `cudafor` hands it to the
//! program, and code that the compiler generated passes it to [`require`], which stops at the user's line.

pub mod acc;
pub mod blocks;
mod check;
pub mod context;
pub mod cpu;
mod cuda;
mod cudafor;
mod debugger;
pub mod device;
pub mod entry;
pub mod error;
mod host_fault;
pub mod images;
mod interpose;
pub mod launch;
mod libraries;
mod loaded_versions;
mod loops;
mod managed_statics;
pub mod memory;
mod mpi;
mod output;
pub mod report;
mod segments;
mod selection;
pub mod settings;
mod slots;
pub mod statics;
mod suspects;
pub mod transfer;

pub use context::{default_stream, require, synchronise, synchronise_stream};
pub use device::{Geometry, MemoryKind, Stream};
pub use error::{Error, Result};
pub use images::{Kernel, find_kernel, register_stub};
pub use launch::{Arguments, Configuration, launch, launch_for_program};
pub use memory::{allocate, allocate_or_stop, classify, free};
pub use report::{Site, codes, fatal};
pub use statics::{Static, StaticKind, register_descriptor, register_static, translate, translate_or_stop};
pub use transfer::{Axis, View, copy, fill};

/// A panic ends the program, so a poisoned lock is never a reason to stop.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

// Every shared library that holds the runtime then has the version: see `fortlift_abi::STAMP_PREFIX`.
std::arch::global_asm!(".ident \"fortlift ABI {}\"", const fortlift_abi::VERSION);
