//! The routines of `libcuda.so.1`, as `cuda.h` declares them. Handles and device addresses are `usize`.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;

use crate::device::HostFunction;
use crate::{Error, Result};

macro_rules! driver {
    ($($symbol:ident($($name:ident: $type:ty),*);)*) => {
        /// A routine that an old driver lacks fails only when it is called.
        #[allow(non_snake_case)]
        pub struct Driver {
            _library: Library,
            $($symbol: Option<unsafe extern "C" fn($($type),*) -> i32>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            fn bind(library: Library) -> Driver {
                Driver {
                    // SAFETY: each symbol has the type that its field has, and the library stays loaded.
                    $($symbol: unsafe { library.get(stringify!($symbol).as_bytes()) }.ok().map(|symbol| *symbol),)*
                    _library: library,
                }
            }

            $(pub unsafe fn $symbol(&self, $($name: $type),*) -> Result<()> {
                // SAFETY: the caller's promise.
                match unsafe { self.$symbol.ok_or(Error::NEEDS_NEWER_DRIVER)?($($name),*) } {
                    0 => Ok(()),
                    number => Err(Error(number)),
                }
            })*
        }
    };
}

driver! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuGetErrorString(error: i32, text: *mut *const c_char);

    cuProfilerStart();
    cuProfilerStop();

    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetName(name: *mut c_char, length: i32, device: i32);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
    cuDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32);
    cuDeviceGetP2PAttribute(value: *mut i32, attribute: i32, device: i32, peer: i32);
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuDevicePrimaryCtxReset_v2(device: i32);
    cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32);
    cuDevicePrimaryCtxGetState(device: i32, flags: *mut u32, active: *mut i32);

    cuCtxSetCurrent(context: usize);
    cuCtxGetCurrent(context: *mut usize);
    cuCtxGetDevice(device: *mut i32);
    cuCtxGetId(context: usize, id: *mut u64);
    cuCtxSynchronize();
    cuCtxSetLimit(limit: u32, value: usize);
    cuCtxGetLimit(value: *mut usize, limit: u32);
    cuCtxSetCacheConfig(config: u32);
    cuCtxGetCacheConfig(config: *mut u32);
    cuCtxSetSharedMemConfig(config: u32);
    cuCtxGetSharedMemConfig(config: *mut u32);
    cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
    cuCtxEnablePeerAccess(peer: usize, flags: u32);
    cuCtxDisablePeerAccess(peer: usize);

    cuModuleLoadDataEx(module: *mut usize, image: *const u8, count: u32, options: *mut i32, values: *mut usize);
    cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut usize, bytes: *mut usize, module: usize, name: *const c_char);
    cuFuncGetAttribute(value: *mut i32, attribute: i32, function: usize);
    cuFuncSetAttribute(function: usize, attribute: i32, value: i32);
    cuFuncSetCacheConfig(function: usize, config: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: *mut i32, function: usize, threads: i32, shared: usize, flags: u32
    );
    cuLaunchKernel(
        function: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: usize, parameters: *mut *const u8, extra: *mut *mut c_void
    );
    cuLaunchCooperativeKernel(
        function: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: usize, parameters: *mut *const u8
    );
    cuLaunchHostFunc(stream: usize, function: HostFunction, data: usize);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut usize, bytes: usize);
    cuMemAllocManaged(address: *mut usize, bytes: usize, flags: u32);
    cuMemHostAlloc(address: *mut usize, bytes: usize, flags: u32);
    cuMemFree_v2(address: usize);
    cuMemFreeHost(address: usize);
    cuMemHostRegister_v2(address: usize, bytes: usize, flags: u32);
    cuMemHostUnregister(address: usize);
    cuMemHostGetDevicePointer_v2(mapped: *mut usize, address: usize, flags: u32);
    cuPointerGetAttributes(count: u32, attributes: *mut i32, values: *mut *mut u64, address: usize);
    // These two name a device by its number. Their `_v2` forms, which take a location, need a newer driver.
    cuMemPrefetchAsync(address: usize, bytes: usize, device: i32, stream: usize);
    cuMemAdvise(address: usize, bytes: usize, advice: i32, device: i32);
    cuStreamAttachMemAsync(stream: usize, address: usize, bytes: usize, flags: u32);

    cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: usize);
    cuMemcpy2DAsync_v2(copy: *const Memcpy2D, stream: usize);
    cuMemcpy2DUnaligned_v2(copy: *const Memcpy2D);
    cuMemcpy3DAsync_v2(copy: *const Memcpy3D, stream: usize);
    cuMemsetD8Async(address: usize, value: u8, count: usize, stream: usize);
    cuMemsetD16Async(address: usize, value: u16, count: usize, stream: usize);
    cuMemsetD32Async(address: usize, value: u32, count: usize, stream: usize);
    cuMemsetD2D8Async(address: usize, pitch: usize, value: u8, count: usize, rows: usize, stream: usize);
    cuMemsetD2D16Async(address: usize, pitch: usize, value: u16, count: usize, rows: usize, stream: usize);
    cuMemsetD2D32Async(address: usize, pitch: usize, value: u32, count: usize, rows: usize, stream: usize);

    cuStreamCreateWithPriority(stream: *mut usize, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: usize);
    cuStreamGetFlags(stream: usize, flags: *mut u32);
    cuStreamGetPriority(stream: usize, priority: *mut i32);
    cuStreamQuery(stream: usize);
    cuStreamSynchronize(stream: usize);
    cuStreamWaitEvent(stream: usize, event: usize, flags: u32);

    cuEventCreate(event: *mut usize, flags: u32);
    cuEventDestroy_v2(event: usize);
    cuEventRecord(event: usize, stream: usize);
    cuEventQuery(event: usize);
    cuEventSynchronize(event: usize);
    cuEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize);

    cuStreamBeginCapture_v2(stream: usize, mode: i32);
    cuStreamEndCapture(stream: usize, graph: *mut usize);
    cuStreamIsCapturing(stream: usize, status: *mut i32);
    cuGraphCreate(graph: *mut usize, flags: u32);
    cuGraphDestroy(graph: usize);
    cuGraphGetNodes(graph: usize, nodes: *mut usize, count: *mut usize);
    cuGraphInstantiateWithFlags(ready: *mut usize, graph: usize, flags: u64);
    cuGraphLaunch(ready: usize, stream: usize);
    cuGraphExecDestroy(ready: usize);
}

pub const MEMORY_TYPE_HOST: u32 = 1;
pub const MEMORY_TYPE_DEVICE: u32 = 2;
pub const MEMORY_TYPE_UNIFIED: u32 = 4;
pub const POINTER_MEMORY_TYPE: i32 = 2;
pub const POINTER_IS_MANAGED: i32 = 8;
pub const POINTER_DEVICE_ORDINAL: i32 = 9;
pub const HOST_PORTABLE_AND_MAPPED: u32 = 3;
pub const ATTACH_GLOBAL: u32 = 1;
pub const CAPTURE_RELAXED: i32 = 2;
pub const DEVICE_CPU: i32 = -1;
pub const JIT_ERROR_LOG: i32 = 5;
pub const JIT_ERROR_LOG_BYTES: i32 = 6;
pub const MOST_THREADS: i32 = 0;
pub const PARAMETERS: usize = 1;
pub const PARAMETER_BYTES: usize = 2;
pub const LIMIT_STACK: u32 = 0;
pub const LIMIT_OUTPUT: u32 = 1;
pub const LIMIT_HEAP: u32 = 2;

/// The source or the destination half of `CUDA_MEMCPY2D`.
#[derive(Default)]
#[repr(C)]
pub struct End2D {
    pub x_y: [usize; 2],
    pub memory_type: u32,
    pub host: usize,
    pub device: usize,
    pub array: usize,
    pub pitch: usize,
}

#[repr(C)]
pub struct Memcpy2D {
    pub from: End2D,
    pub to: End2D,
    pub width: usize,
    pub rows: usize,
}

/// The source or the destination half of `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub struct End3D {
    pub x_y_z_level: [usize; 4],
    pub memory_type: u32,
    pub host: usize,
    pub device: usize,
    pub array: usize,
    pub reserved: usize,
    pub pitch: usize,
    pub height: usize,
}

#[repr(C)]
pub struct Memcpy3D {
    pub from: End3D,
    pub to: End3D,
    pub width: usize,
    pub rows: usize,
    pub layers: usize,
}

const _: () = assert!(size_of::<Memcpy2D>() == 128 && size_of::<Memcpy3D>() == 200);

static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();

pub fn load() -> Option<&'static Driver> {
    // SAFETY: NVIDIA's driver is made to be loaded this way.
    DRIVER.get_or_init(|| unsafe { Library::new("libcuda.so.1") }.ok().map(Driver::bind)).as_ref()
}

pub fn loaded() -> Option<&'static Driver> {
    DRIVER.get()?.as_ref()
}
