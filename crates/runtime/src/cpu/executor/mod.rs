//! Runs a kernel's grid on the CPU's cores.
//!
//! Kernel code always runs on a stack of ours, as a coroutine: one for each core if the kernel loops over its threads
//! itself, and one for each thread if it does not. A thread that fails is simply never resumed.

mod block;
mod fiber;
pub(super) mod host_addresses;
mod job;
mod mapping;
mod maths;
mod pool;
mod print;
pub(crate) mod running;
mod services;
mod signals;
#[cfg(test)]
mod tests;
mod warp;
mod worker;

use std::sync::{Arc, OnceLock};

use fortlift_abi::image::{FaultRecord, Kernel};

use job::Job;

/// The most threads that a cooperative grid may have.
pub const MAX_RESIDENT_THREADS: u64 = 1 << 17;

/// A configuration that the caller has checked against the device's limits.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_shared_bytes: usize,
}

/// Why a kernel did not finish. Indices count from 0.
#[derive(Debug)]
pub enum Failure {
    /// The kernel stopped itself. On this device the record comes back here, not through its slot.
    Fault(Box<FaultRecord>),
    /// `address` is 0 where the processor does not tell it.
    IllegalAddress {
        address: usize,
        block: [u32; 3],
    },
    /// An integer division by zero, or one that overflows.
    Arithmetic {
        block: [u32; 3],
    },
    StackOverflow {
        block: [u32; 3],
    },
    /// `thread` waits for others that can never come. The text completes "the thread waits ...".
    Deadlock {
        block: [u32; 3],
        thread: [u32; 3],
        waits: &'static str,
    },
    /// There was no memory for the threads' stacks or variables.
    OutOfResources,
}

/// How many cores run kernels.
pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| {
        crate::settings::number("NUM_CORES").filter(|cores| *cores > 0).unwrap_or_else(crate::settings::share_of_cores)
    })
}

/// Runs the kernel to its end. Any host thread may call this at any time. What it prints is flushed on return.
///
/// # Safety
/// `kernel` must come from a linked image, with its slots up to date, and `parameters` must be packed as it says.
pub unsafe fn run(kernel: &Kernel, grid: &Grid, parameters: &[u8]) -> Result<(), Failure> {
    signals::install();
    // SAFETY: the caller's promises are the job's, and this function outlasts all work on it.
    let job = Arc::new(unsafe { Job::new(&*kernel.cpu.cast(), grid, parameters) });
    // On one core, a debugger meets the blocks in order, and no other's breakpoint interrupts a step.
    if job.blocks > 1 && !crate::debugger::is_debugging() {
        pool::offer(&job);
    }
    worker::work_on(&job);
    job.finish()
}
