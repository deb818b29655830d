//! Launching a kernel.

use std::cell::Cell;
use std::sync::Mutex;
use std::thread::ThreadId;

use fortlift_abi::MAX_BLOCK_THREADS;
use fortlift_abi::image::{Assumed, kernel_flag};

use crate::device::attribute;
use crate::report::warn;
use crate::suspects::Work;
use crate::{
    Error, Geometry, Kernel, Result, Site, Stream, blocks, codes, context, error, fatal, interpose, lock, output, slots,
};

pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// What stands between the chevrons, as the program gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Configuration {
    pub grid: [i64; 3],
    pub block: [i64; 3],
    pub shared_bytes: i64,
    /// `None` for the thread's default stream.
    pub stream: Option<Stream>,
}

impl Configuration {
    fn geometry(&self) -> Option<Geometry> {
        let within = |extents: [i64; 3], limits: [u32; 3]| {
            let fits = extents.iter().zip(limits).all(|(extent, limit)| (1..=i64::from(limit)).contains(extent));
            fits.then(|| extents.map(|extent| extent as u32))
        };
        let geometry = Geometry { grid: within(self.grid, MAX_GRID)?, block: within(self.block, MAX_BLOCK)? };
        (geometry.block_threads() <= u64::from(MAX_BLOCK_THREADS)).then_some(geometry)
    }
}

/// A kernel's parameters, packed as they are given. Addresses in them must already be translated.
pub struct Arguments {
    kernel: &'static Kernel,
    /// In units that give every parameter its alignment.
    buffer: Vec<u128>,
    bytes: usize,
    given: usize,
    /// The first parameter that was given with the wrong size.
    misfit: Option<usize>,
}

thread_local! {
    /// The last launch's buffer, so that the next allocates nothing.
    static SPARE: Cell<Vec<u128>> = const { Cell::new(Vec::new()) };
}

impl Arguments {
    pub fn new(kernel: &'static Kernel) -> Arguments {
        let bytes = kernel.parameter_bytes;
        let mut buffer = SPARE.try_with(Cell::take).unwrap_or_default();
        buffer.clear();
        buffer.resize(bytes.div_ceil(size_of::<u128>()), 0);
        Arguments { kernel, buffer, bytes, given: 0, misfit: None }
    }

    pub fn kernel(&self) -> &'static Kernel {
        self.kernel
    }

    /// Adds the next parameter. It may be short of its place by padding, of less than 8 bytes, if it is no scalar.
    pub fn push(&mut self, value: &[u8]) {
        if let Some(place) = self.kernel.parameters().get(self.given) {
            let (offset, size) = (place.offset as usize, place.size as usize);
            let is_scalar = value.len().is_power_of_two() && size <= 8;
            if value.len() == size || (!is_scalar && value.len() < size && size - value.len() < 8) {
                self.packed()[offset..offset + value.len()].copy_from_slice(value);
            } else {
                self.misfit.get_or_insert(self.given);
            }
        }
        self.given += 1;
    }

    /// Adds all the parameters, each of which lies in `bytes` from its start to the next one's.
    pub fn push_all(&mut self, bytes: &[u8], starts: &[usize]) {
        let places = self.kernel.parameters();
        let value = |at: usize| &bytes[starts[at]..starts.get(at + 1).copied().unwrap_or(bytes.len())];
        let (packed, mut given) = (self.packed(), 0);
        // Nearly all are words and half words, whose copies need no call.
        for (place, at) in places.iter().zip(0..starts.len()) {
            let offset = place.offset as usize;
            match (place.size, value(at)) {
                (8, word @ [_, _, _, _, _, _, _, _]) => packed[offset..offset + 8].copy_from_slice(word),
                (4, half @ [_, _, _, _]) => packed[offset..offset + 4].copy_from_slice(half),
                _ => break,
            }
            given += 1;
        }
        self.given = given;
        (given..starts.len()).for_each(|at| self.push(value(at)));
    }

    pub fn push_address(&mut self, address: usize) {
        self.push(&address.to_ne_bytes());
    }

    fn packed(&mut self) -> &mut [u8] {
        // SAFETY: the buffer holds at least this many initialised bytes.
        unsafe { std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().cast(), self.bytes) }
    }

    /// The kernel, or its general version if these arguments are not as it assumes.
    fn fitting_version(&self, context: &'static context::Context) -> &'static Kernel {
        let Some(general) = self.kernel.general else { return self.kernel };
        let words = |wanted| {
            let places = self.kernel.parameters().iter().filter(move |place| place.assumed == wanted);
            places.map(|place| {
                let offset = place.offset as usize;
                ((self.buffer[offset / 16] >> (offset % 16 * 8)) as usize, place.value as usize)
            })
        };
        let addresses = |wanted| words(wanted).map(|(address, _)| address).filter(|address| *address != 0);
        // Whole allocations are compared, since a kernel may go beyond the size that it declares.
        let is_also_read = |written| match blocks::containing(written) {
            Some(block) => addresses(Assumed::Unchanging).any(|read| read.wrapping_sub(block.address) < block.bytes),
            None => addresses(Assumed::Unchanging).any(|read| blocks::containing(read).is_none()),
        };
        let is_also_named = |read| {
            let (start, bytes) = blocks::containing(read).map_or((read, 1), |block| (block.address, block.bytes));
            slots::any_variable_at(context, self.kernel, |variable| variable.wrapping_sub(start) < bytes)
        };
        let uses_variables = !crate::images::items(&self.kernel.table.slots).is_empty();
        let fits = words(Assumed::Equal).all(|(given, assumed)| given == assumed)
            && !addresses(Assumed::Written).any(is_also_read)
            && !(uses_variables && addresses(Assumed::Unchanging).any(is_also_named));
        if fits { self.kernel } else { general }
    }

    fn check(&self, site: Site) {
        let expected = self.kernel.parameters().len();
        let detail = match self.misfit {
            _ if self.given != expected => format!("it takes {expected} parameters, and was given {}", self.given),
            Some(index) => format!("its parameter {} has another size", index + 1),
            None => return,
        };
        let title = format!("the arguments do not match the kernel `{}`\n{detail}", self.kernel.name());
        fatal(
            codes::ARGUMENT_MISMATCH,
            site,
            title,
            "make its interface agree with its definition, and compile both again",
        );
    }
}

impl Drop for Arguments {
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.buffer)));
    }
}

pub fn launch(mut arguments: Arguments, configuration: &Configuration, site: Site) -> Result<()> {
    arguments.check(site);
    let kernel = arguments.kernel;
    let context = context::current()?;
    let geometry = configuration.geometry().ok_or(Error::INVALID_CONFIGURATION)?;
    let shared_bytes = u32::try_from(configuration.shared_bytes).map_err(|_| Error::INVALID_VALUE)?;
    if kernel.table.max_threads != 0 && geometry.block_threads() > kernel.table.max_threads {
        return Err(Error::INVALID_VALUE);
    }
    let stream = configuration.stream.unwrap_or_else(context::default_stream);
    slots::refresh(context, kernel, stream, site)?;
    let kernel = arguments.fitting_version(context);
    if kernel.has_flag(kernel_flag::PRINTS) {
        output::before_printing_kernel();
    }
    if kernel.has_flag(kernel_flag::USES_HEAP) {
        interpose::expect_device_heap();
    }
    let mut start = |version| context.device.launch(version, geometry, shared_bytes, arguments.packed(), stream);
    let launched = match (start(kernel), kernel.general) {
        // The general version is unrolled less, and may have the registers for this block.
        (Err(Error::OUT_OF_RESOURCES), Some(general)) => start(general),
        (launched, _) => launched,
    };
    crate::cpu::stop_if_host_accessed(arguments.kernel, site);
    context.suspects.add(&*context.device, Work::Kernel(arguments.kernel), site, Some(stream), launched);
    launched
}

struct Refusal {
    kernel: &'static Kernel,
    configuration: Configuration,
    error: Error,
    site: Site,
    thread: ThreadId,
}

/// Each statement's first refused launch since its thread last asked for the last error, which is its own.
static UNCHECKED: Mutex<Vec<Refusal>> = Mutex::new(Vec::new());

/// A launch that the program wrote: as in CUDA, a failure only sets the last error. True if it began.
pub fn launch_for_program(arguments: Arguments, configuration: &Configuration, site: Site) -> bool {
    let kernel = arguments.kernel;
    if let Err(error) = launch(arguments, configuration, site) {
        context::selected().stop_if_reset_externally(site);
        error::set_last(error);
        // An empty grid had nothing to do.
        if !error.is_sticky() && !configuration.grid.contains(&0) {
            let (mut unchecked, thread) = (lock(&UNCHECKED), std::thread::current().id());
            if !unchecked.iter().any(|known| known.site.is(site) && known.thread == thread) {
                unchecked.push(Refusal { kernel, configuration: *configuration, error, site, thread });
            }
        }
        return false;
    }
    true
}

pub(crate) fn refusal_was_checked() {
    lock(&UNCHECKED).retain(|refusal| refusal.thread != std::thread::current().id());
}

pub(crate) fn warn_of_unchecked_refusals() {
    let unchecked = std::mem::take(&mut *lock(&UNCHECKED));
    for (at, refusal) in unchecked.iter().enumerate() {
        if !unchecked[..at].iter().any(|earlier| earlier.site.is(refusal.site)) {
            warn_of(refusal);
        }
    }
}

fn warn_of(&Refusal { kernel, configuration, error, site, .. }: &Refusal) {
    let Configuration { grid, block, shared_bytes, .. } = configuration;
    let title = format!(
        "the kernel `{}` did not run: {error}\nthe grid was {grid:?} and the block {block:?}, \
        with {shared_bytes} bytes of dynamic shared memory",
        kernel.name()
    );
    let help = match error {
        Error::INVALID_CONFIGURATION => {
            "a block has at most 1024 threads, and 64 along z; a grid at most 65535 blocks along y and z"
        }
        Error::INVALID_VALUE => {
            "keep the block within launch_bounds, and shared memory within 48 KiB or cudaFuncSetAttribute's limit"
        }
        Error::OUT_OF_RESOURCES => "use smaller blocks, or give the kernel launch_bounds",
        Error::COOPERATIVE_TOO_LARGE => "write `*` for the grid, to get as many blocks as can run at once",
        _ => "call cudaGetLastError after a launch to learn whether it began",
    };
    warn(codes::LAUNCH_REFUSED, site, title, help);
}

/// How many blocks of this size the current device runs at once: the grid that `*` means for a cooperative kernel.
pub fn resident_blocks(kernel: &'static Kernel, block_threads: i64, shared_bytes: i64) -> Result<i64> {
    let device = &context::current()?.device;
    let threads = i32::try_from(block_threads).map_err(|_| Error::INVALID_CONFIGURATION)?;
    let each =
        device.occupancy(kernel, threads, usize::try_from(shared_bytes).map_err(|_| Error::INVALID_VALUE)?, 0)?;
    Ok(i64::from(each) * i64::from(device.attribute(attribute::MULTIPROCESSORS)?))
}
