//! Choosing a device, waiting for it, and what follows when one of its kernels has failed.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use fortlift_abi::image::FaultRecord;

use crate::device::{Contents, Device};
use crate::report::{self, codes, warn};
use crate::settings::{self, DeviceChoice};
use crate::suspects::Suspects;
use crate::{
    Error, MemoryKind, Result, Site, Stream, cpu, cuda, fatal, lock, managed_statics, output, selection, slots,
};

/// A device, and what the runtime remembers of it.
pub struct Context {
    pub ordinal: usize,
    pub device: Box<dyn Device>,
    pub(crate) slots: Mutex<slots::Table>,
    pub(crate) suspects: Suspects,
    fault_record: AtomicUsize,
    /// A handle of the device is valid only as long as this stays the same.
    pub(crate) reset_count: AtomicUsize,
    sticky: AtomicI32,
    /// The program has been given the sticky error, so it is for the program to stop.
    handed_over: AtomicBool,
    warned: AtomicBool,
}

static CONTEXTS: OnceLock<Vec<Context>> = OnceLock::new();
static HAS_CUDA_C: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

/// Devices beyond this many share default streams with others.
const MAX_DEVICES: usize = 32;

thread_local! {
    /// By device, as a stream belongs to one.
    static DEFAULT_STREAMS: [Cell<Stream>; MAX_DEVICES] = const { [const { Cell::new(Stream::NULL) }; MAX_DEVICES] };
    static HAS_DEFAULT_STREAM: Cell<bool> = const { Cell::new(false) };
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_expect_cuda_c() {
    HAS_CUDA_C.store(true, Ordering::Relaxed);
}

/// Stops the program if its device data is on the CPU device. The backtrace then names the user's line.
#[unsafe(no_mangle)]
extern "C" fn fortlift_check_cuda_c_launch() {
    // Under `-acc=multicore` no data is on a device, and nvcc's kernels may have a GPU to themselves.
    if all()[0].device.is_cpu() && !crate::acc::devices::needs_cpu() {
        output::flush_host();
        let title = "a kernel from nvcc cannot run on the CPU device";
        report::error(codes::NO_GPU, Site::UNKNOWN, title, "run the program on a GPU, or write the kernel in Fortran");
        std::process::abort()
    }
}

/// Every device: the GPUs, or else the CPU alone.
pub fn all() -> &'static [Context] {
    CONTEXTS.get_or_init(|| {
        crate::loaded_versions::check_loaded_libraries();
        let devices = choose_devices();
        if devices[0].is_cpu() && HAS_CUDA_C.load(Ordering::Relaxed) {
            let title = "this program has kernels from nvcc, and they cannot run on the CPU device";
            warn(codes::NO_GPU, Site::UNKNOWN, title, "run it on a GPU if it launches them");
        }
        crate::host_fault::install();
        // SAFETY: the handler lives as long as the program. It comes after the driver's own, so it runs before them.
        unsafe { libc::atexit(finish) };
        devices.into_iter().enumerate().map(|(ordinal, device)| Context::new(ordinal, device)).collect()
    })
}

/// Every device, or none while the program has not needed one.
pub fn started() -> &'static [Context] {
    CONTEXTS.get().map_or(&[], Vec::as_slice)
}

fn choose_devices() -> Vec<Box<dyn Device>> {
    let the_cpu = || vec![Box::new(cpu::Cpu::default()) as Box<dyn Device>];
    let choice = settings::device_choice();
    if crate::check::is_on() && choice != Some(DeviceChoice::Cpu) && settings::local_rank() == 0 {
        report::say("fortlift: running on the CPU, as the program was built with -gpu=check\n");
    }
    if choice == Some(DeviceChoice::Cpu) || crate::check::is_on() || crate::acc::devices::needs_cpu() {
        return the_cpu();
    }
    match (cuda::open(), choice) {
        (Ok(gpus), Some(_)) => gpus,
        (Ok(gpus), None) => {
            let name = gpus[0].name().unwrap_or_default();
            announce(format!("the GPU ({name})"));
            gpus
        }
        (Err(reason), None) => {
            announce(format!("the CPU, as {reason}"));
            the_cpu()
        }
        (Err(reason), Some(_)) => fatal(
            codes::NO_GPU,
            Site::UNKNOWN,
            format!("FORTLIFT_DEVICE is `gpu`, but {reason}"),
            "check that `nvidia-smi` lists a GPU and that CUDA_VISIBLE_DEVICES allows it, or set FORTLIFT_DEVICE=cpu",
        ),
    }
}

/// Once for each machine of an MPI job.
fn announce(device: String) {
    if settings::local_rank() == 0 {
        report::say(&format!("fortlift: running on {device}; set FORTLIFT_DEVICE=gpu or cpu to choose\n"));
    }
}

pub fn numbered(ordinal: i32) -> Result<&'static Context> {
    usize::try_from(ordinal).ok().and_then(|ordinal| all().get(ordinal)).ok_or(Error::INVALID_DEVICE)
}

/// The calling thread's device, even if it has failed. This creates no context on it.
pub fn selected() -> &'static Context {
    selection::resolve(all()).0
}

/// As [`selected`], and the device is then current for other CUDA libraries too.
pub fn bind() -> Result<&'static Context> {
    selection::bind(all())
}

/// The calling thread's device, ready for work.
pub fn current() -> Result<&'static Context> {
    let context = bind()?;
    context.sticky_error().map_or(Ok(context), Err)
}

/// The stream of assignments, and of launches that name none: `cudaforSetDefaultStream`'s for this thread and device.
pub fn default_stream() -> Stream {
    if !HAS_DEFAULT_STREAM.get() {
        return Stream::NULL;
    }
    DEFAULT_STREAMS.with(|streams| streams[selected().ordinal % MAX_DEVICES].get())
}

pub fn set_default_stream(stream: Stream) {
    HAS_DEFAULT_STREAM.set(true);
    DEFAULT_STREAMS.with(|streams| streams[selected().ordinal % MAX_DEVICES].set(stream));
}

/// Restores stream 0 wherever the destroyed `stream` was this thread's default.
pub fn forget_default_stream(stream: Stream) {
    DEFAULT_STREAMS.with(|streams| streams.iter().filter(|it| it.get() == stream).for_each(|it| it.set(Stream::NULL)));
}

pub fn synchronise() -> Result<()> {
    current()?.wait()
}

pub fn synchronise_stream(stream: Stream) -> Result<()> {
    current()?.wait_for(stream)
}

/// Stops the program if something that it cannot check has failed. `doing` completes "cannot ... `name`", as "copy"
/// does. Only after a kernel's fault that the program has been told of does this warn instead, and give `None`.
pub fn require<T>(result: Result<T>, site: Site, doing: &str) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let context = selected();
    let error = context.sticky_error().unwrap_or(error);
    if !error.is_sticky() || !context.handed_over.load(Ordering::Relaxed) {
        stop(error, site, doing);
    }
    if !context.warned.swap(true, Ordering::Relaxed) {
        let title = format!("cannot {doing} {}: {}", site.subject(), context.describe_fault(error).0);
        let help = "the program was given this error and went on; the device does nothing more, so results are wrong";
        warn(codes::KERNEL_FAULT, site, title, help);
    }
    None
}

/// As [`require`], where there is no way to go on.
pub fn stop(error: Error, site: Site, doing: &str) -> ! {
    let context = selected();
    context.stop_if_kernel_did();
    context.stop_if_reset_externally(site);
    let failed = format!("cannot {doing} {}", site.subject());
    if error.is_sticky() {
        let (fault, help) = context.describe_fault(error);
        fatal(codes::KERNEL_FAULT, site, format!("{failed}: {fault}"), help);
    }
    let help =
        error.advice().unwrap_or("check that the data is allocated, and that the subscripts are within its bounds");
    fatal(codes::DEVICE_ERROR, site, format!("{failed}: {error}"), help)
}

pub(crate) fn hand_over(error: Error) {
    let context = selected();
    context.stop_if_kernel_did();
    context.sticky.store(error.0, Ordering::Relaxed);
    context.warn_of_fault(error);
}

/// From here on, blocks are left to the system: the driver may already be gone.
pub(crate) fn begin_exit() -> bool {
    EXITING.swap(true, Ordering::Relaxed)
}

pub(crate) fn exiting() -> bool {
    EXITING.load(Ordering::Relaxed)
}

/// Waits for outstanding kernels, so that their output and their faults appear.
extern "C" fn finish() {
    if begin_exit() {
        return;
    }
    for context in started().iter().filter(|context| context.suspects.has_had_work()) {
        match context.wait() {
            Err(error) if error.is_sticky() && !context.handed_over.load(Ordering::Relaxed) => {
                let (fault, help) = context.describe_fault(error);
                fatal(codes::KERNEL_FAULT, context.suspects.site(), fault, help)
            }
            _ => {}
        }
    }
    crate::launch::warn_of_unchecked_refusals();
    crate::check::finish();
}

impl Context {
    fn new(ordinal: usize, device: Box<dyn Device>) -> Context {
        Context {
            ordinal,
            device,
            slots: Mutex::default(),
            suspects: Suspects::default(),
            fault_record: AtomicUsize::new(0),
            reset_count: AtomicUsize::new(0),
            sticky: AtomicI32::new(0),
            handed_over: AtomicBool::new(false),
            warned: AtomicBool::new(false),
        }
    }

    pub fn sticky_error(&self) -> Option<Error> {
        Some(self.sticky.load(Ordering::Relaxed)).filter(|&number| number != 0).map(Error)
    }

    /// Waits for all of the device's work.
    pub fn wait(&self) -> Result<()> {
        self.waited(self.suspects.acquit(None, || self.device.synchronise()))
    }

    pub fn wait_for(&self, stream: Stream) -> Result<()> {
        self.waited(self.suspects.acquit(Some(stream), || self.device.synchronise_stream(stream)))
    }

    /// Passes on the result of a wait, after showing what the kernels had to say.
    pub fn waited(&self, result: Result<()>) -> Result<()> {
        output::flush_device();
        self.stop_if_kernel_did();
        if let Err(error) = result
            && error.is_sticky()
        {
            self.sticky.store(error.0, Ordering::Relaxed);
        }
        result
    }

    /// Makes it the calling thread's device, at the program's request.
    pub fn select(&self) -> Result<()> {
        selection::select(self)
    }

    /// Forgets all that lived on the device, but for static managed variables.
    pub fn reset(&self) -> Result<()> {
        self.wait().err().into_iter().filter(|error| error.is_sticky()).for_each(|error| self.warn_of_fault(error));
        managed_statics::preserve_across_reset(self, || self.reset_device())
    }

    pub(crate) fn forget_slots(&self) {
        *lock(&self.slots) = slots::Table::default();
    }

    fn reset_device(&self) -> Result<()> {
        self.fault_record.store(0, Ordering::Release);
        self.forget_slots();
        DEFAULT_STREAMS.with(|streams| streams[self.ordinal % MAX_DEVICES].set(Stream::NULL));
        self.suspects.forget();
        crate::statics::forget_storage(self);
        crate::loops::release_scratch(self);
        crate::acc::forget(self);
        self.reset_count.fetch_add(1, Ordering::Relaxed);
        crate::blocks::mark_lost(self.ordinal);
        self.sticky.store(0, Ordering::Relaxed);
        self.handed_over.store(false, Ordering::Relaxed);
        self.warned.store(false, Ordering::Relaxed);
        self.device.reset()
    }

    /// The caller holds the lock on the slots.
    pub(crate) fn fault_record(&self) -> Result<usize> {
        if self.fault_record.load(Ordering::Acquire) == 0 {
            let record = self.device.allocate(MemoryKind::Pinned, size_of::<FaultRecord>(), 0, Contents::Zeros)?;
            self.fault_record.store(record, Ordering::Release);
        }
        Ok(self.fault_record.load(Ordering::Acquire))
    }

    /// For a failed operation at `site`: stops the program if another library has destroyed the device's context.
    pub(crate) fn stop_if_reset_externally(&self, site: Site) {
        if self.device.was_reset_externally() {
            let title =
                format!("C code or a library has reset device {}, and its data and kernels are gone", self.ordinal);
            fatal(codes::DEVICE_ERROR, site, title, "call `cudaDeviceReset` only through the module `cudafor`");
        }
    }

    fn stop_if_kernel_did(&self) {
        let record = self.fault_record.load(Ordering::Acquire) as *mut FaultRecord;
        // SAFETY: a record is pinned memory that lasts until a reset. The device writes its state last.
        if record.is_null() || unsafe { AtomicU32::from_ptr(&raw mut (*record).state) }.load(Ordering::Acquire) != 2 {
            return;
        }
        // Output of the kernel's other threads comes first.
        _ = self.device.synchronise();
        // SAFETY: as above, and a filled record no longer changes.
        stop_for_kernel(&unsafe { record.read_volatile() });
    }

    /// Once, as the program takes charge. The number that it is given names no kernel, and is often ignored.
    fn warn_of_fault(&self, error: Error) {
        if !self.handed_over.swap(true, Ordering::Relaxed) {
            let (fault, help) = self.describe_fault(error);
            warn(codes::KERNEL_FAULT, self.suspects.site(), fault, help);
        }
    }

    /// With the advice.
    fn describe_fault(&self, error: Error) -> (String, &'static str) {
        let (suspects, help) = self.suspects.describe();
        let detail = self.device.fault_detail().map(|detail| format!("\n{detail}")).unwrap_or_default();
        (format!("a kernel has failed: {error}\n{suspects}{detail}"), error.advice().unwrap_or(help))
    }
}

/// A thread's or a block's index, as Fortran counts.
pub(crate) fn index_text([x, y, z]: [u32; 3]) -> String {
    format!("({}, {}, {})", x + 1, y + 1, z + 1)
}

pub(crate) fn stop_for_kernel(record: &FaultRecord) -> ! {
    let mut text = String::new();
    for character in String::from_utf8_lossy(&record.text[..record.text.len().min(record.length as usize)]).chars() {
        match character {
            '\x01'..='\x04' => text += &record.values[character as usize - 1].to_string(),
            _ => text.push(character),
        }
    }
    let margin = text.lines().find_map(|line| line.find("--> ")).unwrap_or(1);
    let (thread, block) = (index_text(record.thread), index_text(record.block));
    report::stop_with(&format!("{}\n{:margin$} = note: in thread {thread} of block {block}\n", text.trim_end(), ""))
}
