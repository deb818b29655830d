//! The storage of fixed-size `managed` variables of modules and main programs, and of saved ones.
//!
//! Most are allocated before the program can select a GPU, and managed memory needs a context. So where there are
//! several GPUs they start in host memory, and move when they are first used. Generated code calls
//! `fortlift_prepare_managed` before a procedure's first reference to one, so that no address of theirs is in use then.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::context::{self, Context};
use crate::{MemoryKind, Result, Site, blocks, lock, memory, statics};

struct Variable {
    /// The address of gfortran's descriptor, which starts with the address of the data. 0 until it is known.
    descriptor: usize,
    address: usize,
    bytes: usize,
    is_on_host: bool,
    site: Site,
}

static VARIABLES: Mutex<Vec<Variable>> = Mutex::new(Vec::new());
static ANY_ON_HOST: AtomicBool = AtomicBool::new(false);

/// Allocates a variable's storage. [`set_descriptor`] must follow.
pub fn allocate(bytes: usize, site: Site) -> Result<usize> {
    let is_on_host = !crate::selection::resolve(context::all()).1;
    let address = memory::allocate(if is_on_host { MemoryKind::Host } else { MemoryKind::Managed }, bytes)?;
    if is_on_host {
        // SAFETY: the block is new, and has this size. The driver's new blocks hold zeros too.
        unsafe { (address as *mut u8).write_bytes(0, bytes) };
    }
    lock(&VARIABLES).push(Variable { descriptor: 0, address, bytes, is_on_host, site });
    Ok(address)
}

/// Records the `descriptor` of the variable whose data is at `address`.
pub fn set_descriptor(address: usize, descriptor: usize) {
    if let Some(variable) = lock(&VARIABLES).iter_mut().rfind(|variable| variable.address == address) {
        variable.descriptor = descriptor;
        ANY_ON_HOST.fetch_or(variable.is_on_host, Ordering::Release);
    }
}

/// Moves the variables that are in host memory to managed memory of the calling thread's device.
#[unsafe(export_name = "fortlift_prepare_managed_")]
pub extern "C" fn prepare() {
    if !ANY_ON_HOST.load(Ordering::Acquire) {
        return;
    }
    let mut variables = lock(&VARIABLES);
    for variable in variables.iter_mut().filter(|variable| variable.is_on_host && variable.descriptor != 0) {
        if let Err(error) = variable.move_to(MemoryKind::Managed) {
            let (bytes, site) = (variable.bytes, variable.site);
            drop(variables);
            memory::stop_allocating(error, MemoryKind::Managed, bytes, site);
        }
    }
    ANY_ON_HOST.store(false, Ordering::Release);
}

/// Runs `reset`, which frees all the memory of `context`, and keeps the variables and their values.
pub fn preserve_across_reset(context: &Context, reset: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut variables = lock(&VARIABLES);
    let is_in_context = |variable: &&mut Variable| {
        variable.descriptor != 0
            && blocks::allocated_at(variable.address).is_some_and(|it| it.device == context.ordinal)
    };
    let mut affected: Vec<_> = variables.iter_mut().filter(is_in_context).collect();
    affected.iter_mut().try_for_each(|variable| variable.move_to(MemoryKind::Host))?;
    let result = reset();
    // If the device cannot start again, host code still has the values.
    affected.iter_mut().for_each(|variable| _ = variable.move_to(MemoryKind::Managed));
    if !affected.is_empty() {
        drop(variables);
        context::all().iter().for_each(Context::forget_slots);
    }
    result
}

impl Variable {
    fn move_to(&mut self, kind: MemoryKind) -> Result<()> {
        let address = memory::allocate(kind, self.bytes)?;
        crate::check::name(address, self.site);
        // SAFETY: the host can reach both blocks, which have this size. The descriptor lasts as long as the program,
        // and the program's `free` knows every kind of block.
        unsafe {
            (address as *mut u8).copy_from_nonoverlapping(self.address as *const u8, self.bytes);
            (self.descriptor as *mut usize).write(address);
            libc::free(self.address as *mut _);
        }
        statics::move_source(self.address, address);
        (self.address, self.is_on_host) = (address, kind == MemoryKind::Host);
        Ok(())
    }
}
