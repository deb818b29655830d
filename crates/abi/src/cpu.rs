//! What native kernels and the CPU device's executor agree on.

/// What [`crate::image::Kernel::cpu`] points at.
#[derive(Debug)]
#[repr(C)]
pub struct NativeKernel {
    /// For any x86-64.
    pub baseline: Entry,
    /// For processors with all of [`FAST_FEATURES`].
    pub fast: Entry,
    /// Bits of [`native_flag`].
    pub flags: u64,
    /// The room that a block's static shared variables take.
    pub shared_bytes: u64,
    /// The room for what a block's threads keep across barriers.
    pub frame_bytes: u64,
    /// At least the size of the local variables along any chain of calls without recursion.
    pub stack_bytes: u64,
}

/// Takes the packed parameters. It runs the whole block, or with [`native_flag::FIBERS`] the one thread.
pub type Entry = unsafe extern "C" fn(parameters: *const u8, context: *mut Context);

pub const FAST_FEATURES: &str = "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt";

pub mod native_flag {
    /// Each thread needs a stack of its own, since it calls the executor to wait.
    pub const FIBERS: u64 = 1;
    /// It recurses or has automatic arrays, and compares its stack pointer with [`super::Context::stack_limit`].
    pub const GROWS_STACK: u64 = 2;
}

/// The thread that a core is running. Its three memories are aligned to [`MEMORY_ALIGNMENT`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Context {
    /// A kernel without fibers fills this itself, before the calls that need it.
    pub thread: [u32; 3],
    pub block: [u32; 3],
    pub block_size: [u32; 3],
    pub grid_size: [u32; 3],
    pub static_shared: *mut u8,
    pub dynamic_shared: *mut u8,
    pub frames: *mut u8,
    pub stack_limit: usize,
}

pub const MEMORY_ALIGNMENT: u64 = 64;

/// The executor's C functions.
pub mod service {
    /// `fn() -> *mut Context`.
    pub const CONTEXT: &str = "fortlift_cpu_context";
    /// `fn(vote: u32) -> u64`: the threads that voted other than 0, and in the high half those that voted 0.
    pub const BARRIER: &str = "fortlift_cpu_barrier";
    /// `fn()`.
    pub const GRID_BARRIER: &str = "fortlift_cpu_grid_barrier";
    /// `fn(WarpOperation, mask: u32, value: u64, lane: u32, width: u32) -> u32`.
    pub const WARP: &str = "fortlift_cpu_warp";
    /// `fn()`, in a loop that may be waiting for another thread.
    pub const PAUSE: &str = "fortlift_cpu_pause";
    /// `fn() -> !`.
    pub const STACK_OVERFLOW: &str = "fortlift_cpu_stack_overflow";
    /// `fn(ptr) -> ptr`: returns a pointer without a tag unchanged if kernels may use it, or else one that faults.
    pub const GUARD_ADDRESS: &str = "fortlift_cpu_guard_address";
    /// A byte that is 0 while kernels need not call [`GUARD_ADDRESS`].
    pub const GUARDS_ADDRESSES: &str = "fortlift_cpu_guards_addresses";
    /// These have the signatures of the builtins of the same names. So does `fortlift_cpu_print`.
    pub const ALLOCATE: &str = "fortlift_cpu_allocate";
    pub const FREE: &str = "fortlift_cpu_free";
    pub const FAULT: &str = "fortlift_cpu_fault";
    /// Comes before each name of [`MATHS`].
    pub const MATHS_PREFIX: &str = "fortlift_cpu_";
    /// The double precision functions of libdevice that the C library lacks, with libdevice's signatures.
    pub const MATHS: &[&str] = &[
        "sinpi",
        "cospi",
        "rcbrt",
        "rhypot",
        "norm3d",
        "rnorm3d",
        "norm4d",
        "rnorm4d",
        "erfcx",
        "erfinv",
        "erfcinv",
        "normcdf",
        "normcdfinv",
        "cyl_bessel_i0",
        "cyl_bessel_i1",
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum WarpOperation {
    /// Gathers the lanes that reach one place, and gives their mask. The value numbers the place, in program order.
    Converge,
    Barrier,
    ShuffleIndex,
    ShuffleUp,
    ShuffleDown,
    ShuffleXor,
    Ballot,
    VoteAll,
    VoteAny,
    MatchAny,
}
