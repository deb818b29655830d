//! NVIDIA's GPUs, through the driver alone. Each uses its primary context, as CUDA's own runtime does, so other
//! libraries share our addresses and streams.

/// Calls the driver with the GPU's context current.
macro_rules! call {
    ($gpu:expr, $routine:ident($($argument:expr),*)) => {
        // SAFETY: the arguments are our own variables, or addresses and handles that the program answers for.
        $gpu.enter().and_then(|_entered| unsafe { $gpu.driver.$routine($($argument),*) })
    };
}

/// As `call!`, for a routine that gives its result through its first argument.
macro_rules! fetch {
    ($gpu:expr, $routine:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        call!($gpu, $routine(&raw mut result $(, $argument)*)).map(|()| result)
    }};
}

/// As `fetch!`, for a routine that needs no context: making one takes time and device memory.
macro_rules! ask {
    ($driver:expr, $routine:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        // SAFETY: the result has the type that the routine writes, and the other arguments are numbers.
        unsafe { $driver.$routine(&raw mut result $(, $argument)*) }.map(|()| result)
    }};
}

mod copies;
mod device;
mod driver;
mod kernels;
mod pool;
mod staging;

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

pub(crate) use device::handle as stream_handle;
use driver::Driver;

use crate::device::Device;
use crate::{Error, Result, lock};

struct Gpu {
    driver: &'static Driver,
    /// The `CUdevice` of every GPU, by ordinal.
    all: &'static [i32],
    handle: i32,
    /// 0 until it is first needed.
    context: AtomicUsize,
    /// The driver's id for that context, when the runtime retained it.
    context_id: AtomicU64,
    /// A stream for the runtime's own writes, or 0.
    private_stream: Mutex<usize>,
    code: Mutex<kernels::Code>,
    pool: Mutex<pool::Pool>,
    staging: Mutex<Vec<[staging::Buffer; 2]>>,
    open_captures: AtomicUsize,
}

/// Every GPU, or a clause that says why there is none.
pub fn open() -> std::result::Result<Vec<Box<dyn Device>>, String> {
    let driver = driver::load().ok_or("there is no NVIDIA driver (libcuda.so.1)")?;
    let handles = || {
        // SAFETY: it takes only flags, which must be 0.
        unsafe { driver.cuInit(0) }?;
        let count: i32 = ask!(driver, cuDeviceGetCount())?;
        let handles = (0..count).map(|ordinal| ask!(driver, cuDeviceGet(ordinal))).collect::<Result<Vec<i32>>>()?;
        if handles.is_empty() { Err(Error::NO_DEVICE) } else { Ok(handles) }
    };
    let all = &*handles().map_err(|error| format!("the NVIDIA driver reports: {error}"))?.leak();
    let gpu = |&handle| {
        let (context, context_id, private_stream, code, pool, staging, open_captures) = Default::default();
        Box::new(Gpu { driver, all, handle, context, context_id, private_stream, code, pool, staging, open_captures })
            as Box<dyn Device>
    };
    Ok(all.iter().map(gpu).collect())
}

pub fn error_text(error: Error) -> Option<&'static str> {
    let mut text = std::ptr::null();
    // SAFETY: on success the driver gives a constant that ends in a NUL.
    unsafe {
        driver::loaded()?.cuGetErrorString(error.0, &raw mut text).ok()?;
        CStr::from_ptr(text).to_str().ok()
    }
}

/// Gives the thread back the context that it had.
struct Entered(Option<(&'static Driver, usize)>);

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some((driver, previous)) = self.0 {
            // SAFETY: the driver gave us this context, or null.
            _ = unsafe { driver.cuCtxSetCurrent(previous) };
        }
    }
}

impl Gpu {
    fn primary_context(&self) -> Result<usize> {
        if self.context.load(Ordering::Acquire) == 0 {
            // Threads that race here are all given the same context.
            let context = ask!(self.driver, cuDevicePrimaryCtxRetain(self.handle))?;
            self.context_id.store(self.get_context_id(context).unwrap_or(0), Ordering::Release);
            self.context.store(context, Ordering::Release);
        }
        Ok(self.context.load(Ordering::Acquire))
    }

    /// It fails with a driver before CUDA 12.
    fn get_context_id(&self, context: usize) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the context is retained, and the result is our own variable.
        unsafe { self.driver.cuCtxGetId(context, &mut id) }.map(|()| id)
    }

    /// A thread without a context keeps that of the only GPU, which is its device anyway.
    fn enter(&self) -> Result<Entered> {
        let context = self.primary_context()?;
        let previous: usize = ask!(self.driver, cuCtxGetCurrent())?;
        if previous == context {
            return Ok(Entered(None));
        }
        // SAFETY: the context is retained.
        unsafe { self.driver.cuCtxSetCurrent(context) }?;
        Ok(Entered((previous != 0 || self.all.len() > 1).then_some((self.driver, previous))))
    }

    fn handle_of(&self, ordinal: usize) -> Result<i32> {
        self.all.get(ordinal).copied().ok_or(Error::INVALID_DEVICE)
    }

    /// Runs work on a stream that no other waits for, and waits for it.
    fn privately(&self, work: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        let mut stream = lock(&self.private_stream);
        if *stream == 0 {
            *stream = fetch!(self, cuStreamCreateWithPriority(crate::Stream::NON_BLOCKING_FLAG, 0))?;
        }
        work(*stream)?;
        call!(self, cuStreamSynchronize(*stream))
    }
}
