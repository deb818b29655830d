//! The CPU's cores as a device, with memory of its own.

mod device;
pub mod executor;
mod memory;
mod properties;
mod queues;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use executor::{Failure, Grid, host_addresses};
pub(crate) use memory::untagged;

use crate::device::{HostFunction, PitchedCopy, PitchedFill, Setting, kernel_attribute};
use crate::{Error, Kernel, Result, Site, Stream, codes, context, fatal, lock};

#[derive(Default)]
pub struct Cpu {
    queues: Mutex<queues::Queues>,
    settings: Mutex<HashMap<Setting, usize>>,
    /// By a kernel's id and the attribute's number.
    kernel_attributes: Mutex<HashMap<(usize, i32), i32>>,
    /// The error of the first kernel to fail. As on a GPU, the program learns of it when it next waits.
    failure: AtomicI32,
    failure_detail: Mutex<Option<String>>,
}

thread_local! {
    /// The host address on which this thread's last kernel faulted, in strict mode.
    static HOST_ACCESS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Stops the program at `site` if `kernel`, which this thread has just launched, dereferenced a host address.
pub(crate) fn stop_if_host_accessed(kernel: &Kernel, site: Site) {
    let Some(address) = HOST_ACCESS.take() else { return };
    let subject = if kernel.is_outlined() { "a kernel".into() } else { format!("the kernel `{}`", kernel.name()) };
    let title = format!("{subject} reads or writes host memory, which a GPU cannot reach\nthe address is {address:#x}");
    let help = "give the kernel `device` or `managed` data; in OpenACC, name the data in a data clause, also if it is a \
        pointer or allocatable member; `-gpu=check` names the variable";
    fatal(codes::KERNEL_USES_HOST_MEMORY, site, title, help);
}

/// A node of a graph.
#[derive(Clone)]
enum Work {
    Copy(PitchedCopy),
    Fill(PitchedFill),
    /// The parameters are in units that keep their alignment.
    Launch {
        kernel: &'static Kernel,
        grid: Grid,
        parameters: Vec<u128>,
        bytes: usize,
    },
    Host(HostFunction, usize),
    Graph(Arc<[Work]>),
}

impl Work {
    fn launch(kernel: &'static Kernel, grid: Grid, packed: &[u8]) -> Work {
        let unit = |chunk: &[u8]| chunk.iter().rev().fold(0, |unit, &byte| unit << 8 | u128::from(byte));
        Work::Launch { kernel, grid, parameters: packed.chunks(16).map(unit).collect(), bytes: packed.len() }
    }
}

impl Cpu {
    fn health(&self) -> Result<()> {
        match self.failure.load(Relaxed) {
            0 => Ok(()),
            number => Err(Error(number)),
        }
    }

    fn issue(&self, work: Work, stream: Stream) -> Result<()> {
        let captured = lock(&self.queues).capture(stream, || work.clone())?;
        if captured { Ok(()) } else { self.run(&work) }
    }

    fn run(&self, work: &Work) -> Result<()> {
        // SAFETY: the program answers for the addresses and the function that it gave, as it would on a GPU. A
        // launch's buffer holds at least `bytes` bytes.
        unsafe {
            match work {
                _ if self.health().is_err() => {}
                Work::Copy(copy) => memory::copy(copy),
                Work::Fill(fill) => memory::fill(fill),
                Work::Launch { kernel, grid, parameters, bytes } => {
                    self.run_kernel(kernel, grid, std::slice::from_raw_parts(parameters.as_ptr().cast(), *bytes))?;
                }
                Work::Host(function, data) => function(*data as *mut _),
                Work::Graph(nodes) => nodes.iter().try_for_each(|node| self.run(node))?,
            }
        }
        Ok(())
    }

    fn run_kernel(&self, kernel: &'static Kernel, grid: &Grid, parameters: &[u8]) -> Result<()> {
        if self.health().is_err() {
            return Ok(());
        }
        // SAFETY: the kernel is from a registered image, and `launch` has packed its parameters and set its slots.
        let run = || unsafe { executor::run(kernel.table, grid, parameters) };
        let Err(failure) = crate::check::launching(kernel, grid, run) else { return Ok(()) };
        let index = context::index_text;
        let (error, block, detail) = match failure {
            Failure::Fault(record) => context::stop_for_kernel(&record),
            Failure::OutOfResources => return Err(Error::OUT_OF_RESOURCES),
            Failure::IllegalAddress { address: 0, block } => {
                (Error::ILLEGAL_ADDRESS, block, "used an invalid address".into())
            }
            Failure::IllegalAddress { address, block } if let Some(host) = host_addresses::decode_fault(address) => {
                HOST_ACCESS.set(Some(host));
                (Error::ILLEGAL_ADDRESS, block, format!("used the host address {host:#x}"))
            }
            Failure::IllegalAddress { address, block } => {
                (Error::ILLEGAL_ADDRESS, block, format!("used the address {address:#x}"))
            }
            Failure::StackOverflow { block } => (Error::ILLEGAL_ADDRESS, block, "overflowed its stack".into()),
            Failure::Arithmetic { block } => (Error::LAUNCH_FAILURE, block, "divided an integer by zero".into()),
            Failure::Deadlock { block, thread, waits } => {
                (Error::LAUNCH_FAILURE, block, format!("can never finish: thread {} waits {waits}", index(thread)))
            }
        };
        lock(&self.failure_detail).get_or_insert(format!("block {} of `{}` {detail}", index(block), kernel.name()));
        self.failure.store(error.0, Relaxed);
        Ok(())
    }

    fn max_dynamic_shared(&self, kernel: &Kernel) -> i32 {
        let asked = lock(&self.kernel_attributes).get(&(kernel.id, kernel_attribute::MAX_DYNAMIC_SHARED)).copied();
        asked.unwrap_or((properties::SHARED_BYTES - kernel.table.static_shared_bytes as i32).max(0))
    }
}
