//! What generated code and the runtime agree on.
//!
//! # Device IR
//!
//! A front end emits one LLVM module a source file, with NVPTX's data layout, that knows no target: the GPU and CPU
//! back ends both start from it.
//!
//! - A kernel has the `ptx_kernel` calling convention. Its parameters are integers, reals, pointers, or arrays of
//!   integers for other values; the runtime packs them as [`image::Kernel::parameters`] says.
//! - Pointers are generic (address space 0). Static shared variables are globals in address space 3.
//! - A module variable is reached through its [`image::Slot`], an external global in address space 4.
//! - Whatever differs between targets is a call to a function of [`builtin`], or of NVIDIA's libdevice (`__nv_*`).
//! - Atomics are LLVM's `atomicrmw` and `cmpxchg`, `monotonic`.

pub mod acc;
pub mod builtin;
pub mod c;
pub mod check;
pub mod cpu;
pub mod host;
pub mod image;
pub mod messages;
pub mod mpi;

/// The version of this whole agreement. Objects carry it, and so does each linked image.
pub const VERSION: u32 = 4;

/// With [`VERSION`] after it, this is a string in the `.comment` section of every object that fortlift compiles, of
/// every object that includes `openacc.h`, and of the runtime.
pub const STAMP_PREFIX: &str = "fortlift ABI ";

/// A program that uses OpenACC or `-stdpar` calls this before any of its constructors run.
pub const OPENACC_NOTICE: &str = "fortlift_expect_openacc";

/// Set in the CPU device's addresses in strict mode, so that host code faults on them. CPU kernels mask it off.
pub const DEVICE_ADDRESS_TAG: u64 = 1 << 54;

/// Device code hands out its heap's blocks this far past a multiple of 16. No host allocation starts there, so each side
/// can tell by an address whether it may free it.
pub const DEVICE_HEAP_OFFSET: u64 = 8;

/// A program that has kernels from nvcc, which only a GPU can run, calls this as it starts.
pub const CUDA_C_NOTICE: &str = "fortlift_expect_cuda_c";

/// It also calls this before each launch of one.
pub const CUDA_C_LAUNCH_CHECK: &str = "fortlift_check_cuda_c_launch";

/// `fn(address, bytes, operator_delete)`: a shared library calls this before C++'s `operator delete`.
pub const RECORD_DELETE: &str = "fortlift_record_delete";

pub const WARP_SIZE: u32 = 32;
pub const MAX_BLOCK_THREADS: u32 = 1024;

pub const SHARED_ADDRESS_SPACE: u16 = 3;
pub const CONSTANT_ADDRESS_SPACE: u16 = 4;
