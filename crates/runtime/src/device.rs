//! What the runtime needs of a device. Numbers for attributes, limits and flags are CUDA's.

use std::ffi::c_void;

use crate::Result;
use crate::images::{Image, Kernel};

/// The release of CUDA whose behaviour the runtime follows.
pub const CUDA_VERSION: i32 = 13000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Ordinary memory, which a GPU cannot reach.
    Host,
    Device,
    Managed,
    Pinned,
}

/// A `CUstream`, as the program holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Stream(pub usize);

impl Stream {
    /// Stream 0, which waits for all blocking streams, and they for it.
    pub const NULL: Stream = Stream(0);
    pub const LEGACY: Stream = Stream(1);
    pub const PER_THREAD: Stream = Stream(2);
    pub const NON_BLOCKING_FLAG: u32 = 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Event(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Graph(pub usize);

/// A graph that is ready to launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct GraphExec(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Geometry {
    pub fn block_threads(self) -> u64 {
        self.block.iter().fold(1, |threads, &extent| threads.saturating_mul(extent.into()))
    }

    pub fn blocks(self) -> u64 {
        self.grid.iter().fold(1, |blocks, &extent| blocks.saturating_mul(extent.into()))
    }
}

/// One end of a [`PitchedCopy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    pub address: usize,
    pub kind: MemoryKind,
    /// Bytes from one row to the next: at least the width, and at most [`MAX_PITCH`]. Unused for a single row.
    pub pitch: usize,
    /// Rows from one layer to the next. Unused for a single layer.
    pub height: usize,
}

pub const MAX_PITCH: usize = i32::MAX as usize;

/// `layers` times `rows` runs of `width` bytes, between places that do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PitchedCopy {
    pub to: Pitched,
    pub from: Pitched,
    pub width: usize,
    pub rows: usize,
    pub layers: usize,
}

/// `rows` runs of `count` units of 1, 2 or 4 bytes. The address and the pitch are multiples of the unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PitchedFill {
    pub address: usize,
    pub value: u32,
    pub unit: usize,
    pub count: usize,
    pub pitch: usize,
    pub rows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Any,
    Zeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryInfo {
    pub free: usize,
    pub total: usize,
}

/// A number that a program may read and set for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Limit(u32),
    Flags,
    CacheConfig,
    SharedMemoryConfig,
}

pub type HostFunction = unsafe extern "C" fn(*mut c_void);

/// The attributes of a device that the runtime itself reads.
pub mod attribute {
    pub const MULTIPROCESSORS: i32 = 16;
    pub const THREADS_PER_MULTIPROCESSOR: i32 = 39;
    pub const MAJOR: i32 = 75;
    pub const MINOR: i32 = 76;
    pub const CONCURRENT_MANAGED_ACCESS: i32 = 89;
}

pub mod kernel_attribute {
    pub const MAX_THREADS: i32 = 0;
    pub const MAX_DYNAMIC_SHARED: i32 = 8;
    pub const CARVEOUT: i32 = 9;
}

/// Addresses and handles come from the Fortran program, which answers for them as it would to CUDA: a wrong one is an
/// error where a device can tell, and otherwise undefined.
pub trait Device: Send + Sync {
    fn is_cpu(&self) -> bool;
    fn name(&self) -> Result<String>;
    fn uuid(&self) -> Result<[u8; 16]>;
    fn driver_version(&self) -> Result<i32>;
    fn total_memory(&self) -> Result<usize>;
    fn attribute(&self, attribute: i32) -> Result<i32>;
    fn setting(&self, setting: Setting) -> Result<usize>;
    fn set(&self, setting: Setting, value: usize) -> Result<()>;

    /// Makes it the calling thread's device, for other CUDA libraries too.
    fn select(&self) -> Result<()>;
    /// The device that the calling thread has selected, through us or another library.
    fn selected(&self) -> Option<usize>;
    fn synchronise(&self) -> Result<()>;
    fn reset(&self) -> Result<()>;
    /// Whether another library has reset it since the runtime began to use it.
    fn was_reset_externally(&self) -> bool {
        false
    }
    /// What is known of the fault behind a sticky error.
    fn fault_detail(&self) -> Option<String>;
    fn set_profiling(&self, enabled: bool) -> Result<()>;

    fn can_access_peer(&self, peer: usize) -> Result<bool>;
    fn peer_attribute(&self, attribute: i32, peer: usize) -> Result<i32>;
    fn set_peer_access(&self, peer: usize, enabled: bool) -> Result<()>;

    fn memory_info(&self) -> Result<MemoryInfo>;
    /// `bytes` is not 0. `flags` are those of `cudaHostAlloc` or `cudaMallocManaged`.
    fn allocate(&self, kind: MemoryKind, bytes: usize, flags: u32, contents: Contents) -> Result<usize>;
    /// `bytes` is unknown for a block that another library allocated.
    fn release(&self, kind: MemoryKind, address: usize, bytes: Option<usize>) -> Result<()>;
    /// Waits for the work that may use a block of another device, which is about to be released.
    fn wait_before_release(&self) {}
    /// Pins host memory, and gives the address at which kernels reach it.
    fn register(&self, address: usize, bytes: usize, flags: u32) -> Result<usize>;
    fn unregister(&self, address: usize) -> Result<()>;
    fn mapped_address(&self, pinned: usize) -> Result<usize>;
    /// Of memory that the runtime did not allocate.
    fn classify(&self, address: usize) -> MemoryKind;
    /// Returns the ordinal of the device that has such memory, where there may be several.
    fn find_owner(&self, _address: usize) -> Option<usize> {
        None
    }
    /// A `target` below 0 is the host.
    fn prefetch(&self, address: usize, bytes: usize, target: i32, stream: Stream) -> Result<()>;
    fn advise(&self, address: usize, bytes: usize, advice: i32, target: i32) -> Result<()>;
    fn attach(&self, stream: Stream, address: usize, bytes: usize, flags: u32) -> Result<()>;

    fn copy(&self, copy: &PitchedCopy, stream: Stream) -> Result<()>;
    fn fill(&self, fill: &PitchedFill, stream: Stream) -> Result<()>;
    /// Copies at once, apart from every stream and capture of the program's.
    fn write_now(&self, to: usize, from: usize, bytes: usize) -> Result<()>;

    /// Those of all its copies. There is one at least, and no more for data or a descriptor.
    fn slot_addresses(&self, image: &'static Image, slot: usize) -> Result<Vec<usize>>;
    /// The geometry is within CUDA's limits, and `parameters` are packed as the kernel's table says.
    fn launch(
        &self,
        kernel: &'static Kernel,
        geometry: Geometry,
        shared_bytes: u32,
        parameters: &[u8],
        stream: Stream,
    ) -> Result<()>;
    fn kernel_attribute(&self, kernel: &'static Kernel, attribute: i32) -> Result<i32>;
    fn set_kernel_attribute(&self, kernel: &'static Kernel, attribute: i32, value: i32) -> Result<()>;
    fn set_kernel_cache_config(&self, kernel: &'static Kernel, config: i32) -> Result<()>;
    /// How many blocks fit on one multiprocessor.
    fn occupancy(&self, kernel: &'static Kernel, block_threads: i32, shared_bytes: usize, flags: u32) -> Result<i32>;

    fn create_stream(&self, flags: u32, priority: i32) -> Result<Stream>;
    /// Another handle for the stream, which fits in a default integer.
    fn short_name(&self, stream: Stream) -> Stream;
    fn destroy_stream(&self, stream: Stream) -> Result<()>;
    fn stream_flags_and_priority(&self, stream: Stream) -> Result<(u32, i32)>;
    /// The least priority, and the greatest.
    fn priority_range(&self) -> Result<(i32, i32)>;
    fn query_stream(&self, stream: Stream) -> Result<()>;
    fn synchronise_stream(&self, stream: Stream) -> Result<()>;
    fn wait_for_event(&self, stream: Stream, event: Event, flags: u32) -> Result<()>;
    fn call_host(&self, stream: Stream, function: HostFunction, data: usize) -> Result<()>;

    fn create_event(&self, flags: u32) -> Result<Event>;
    fn destroy_event(&self, event: Event) -> Result<()>;
    fn record_event(&self, event: Event, stream: Stream) -> Result<()>;
    fn query_event(&self, event: Event) -> Result<()>;
    fn synchronise_event(&self, event: Event) -> Result<()>;
    fn elapsed_milliseconds(&self, start: Event, end: Event) -> Result<f32>;

    fn begin_capture(&self, stream: Stream) -> Result<()>;
    fn end_capture(&self, stream: Stream) -> Result<Graph>;
    /// 0 for none, 1 for active and 2 for invalidated.
    fn capture_status(&self, stream: Stream) -> Result<i32>;
    fn create_graph(&self) -> Result<Graph>;
    fn destroy_graph(&self, graph: Graph) -> Result<()>;
    fn graph_nodes(&self, graph: Graph) -> Result<Vec<usize>>;
    fn instantiate(&self, graph: Graph, flags: u64) -> Result<GraphExec>;
    fn launch_graph(&self, graph: GraphExec, stream: Stream) -> Result<()>;
    fn destroy_graph_exec(&self, graph: GraphExec) -> Result<()>;
}
