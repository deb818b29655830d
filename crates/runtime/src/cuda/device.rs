//! A GPU as a [`Device`].

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use super::Gpu;
use super::driver::*;
use crate::device::*;
use crate::images::Image;
use crate::{Error, Kernel, Result, lock};

/// No stream of the driver's has so low an address.
const SHORT_NAMES: Range<usize> = 16..1 << 22;
static SHORT_NAMED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// The driver's handle.
pub fn handle(Stream(name): Stream) -> usize {
    let named = SHORT_NAMES.contains(&name).then(|| lock(&SHORT_NAMED).get(name - SHORT_NAMES.start).copied());
    named.flatten().unwrap_or(name)
}

impl Gpu {
    fn location(&self, target: i32) -> Result<i32> {
        usize::try_from(target).map_or(Ok(DEVICE_CPU), |ordinal| self.handle_of(ordinal))
    }
}

impl Device for Gpu {
    fn is_cpu(&self) -> bool {
        false
    }

    fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the buffer is longer than the length given.
        unsafe { self.driver.cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.handle) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    fn uuid(&self) -> Result<[u8; 16]> {
        ask!(self.driver, cuDeviceGetUuid_v2(self.handle))
    }

    fn driver_version(&self) -> Result<i32> {
        ask!(self.driver, cuDriverGetVersion())
    }

    fn total_memory(&self) -> Result<usize> {
        ask!(self.driver, cuDeviceTotalMem_v2(self.handle))
    }

    fn attribute(&self, attribute: i32) -> Result<i32> {
        ask!(self.driver, cuDeviceGetAttribute(attribute, self.handle))
    }

    fn setting(&self, setting: Setting) -> Result<usize> {
        let widen = |value: u32| value as usize;
        match setting {
            Setting::Limit(limit) => fetch!(self, cuCtxGetLimit(limit)),
            Setting::CacheConfig => fetch!(self, cuCtxGetCacheConfig()).map(widen),
            Setting::SharedMemoryConfig => fetch!(self, cuCtxGetSharedMemConfig()).map(widen),
            Setting::Flags => {
                let (mut flags, mut active) = (0, 0);
                // SAFETY: both results are our own variables.
                unsafe { self.driver.cuDevicePrimaryCtxGetState(self.handle, &mut flags, &mut active) }?;
                Ok(widen(flags))
            }
        }
    }

    fn set(&self, setting: Setting, value: usize) -> Result<()> {
        /// Host memory is always mapped, and the driver refuses to be told so.
        const MAP_HOST: u32 = 8;
        match setting {
            Setting::Limit(limit) => {
                lock(&self.code).settled_limits.push(limit);
                call!(self, cuCtxSetLimit(limit, value))
            }
            Setting::CacheConfig => call!(self, cuCtxSetCacheConfig(value as u32)),
            Setting::SharedMemoryConfig => call!(self, cuCtxSetSharedMemConfig(value as u32)),
            // SAFETY: it takes only numbers.
            Setting::Flags => unsafe {
                self.driver.cuDevicePrimaryCtxSetFlags_v2(self.handle, value as u32 & !MAP_HOST)
            },
        }
    }

    fn select(&self) -> Result<()> {
        let context = self.primary_context()?;
        // SAFETY: the context is retained.
        unsafe { self.driver.cuCtxSetCurrent(context) }
    }

    fn selected(&self) -> Option<usize> {
        let handle: i32 = if self.all.len() == 1 { self.handle } else { ask!(self.driver, cuCtxGetDevice()).ok()? };
        self.all.iter().position(|&other| other == handle)
    }

    fn synchronise(&self) -> Result<()> {
        call!(self, cuCtxSynchronize())
    }

    fn reset(&self) -> Result<()> {
        *lock(&self.code) = Default::default();
        *lock(&self.private_stream) = 0;
        *lock(&self.pool) = Default::default();
        lock(&self.staging).clear();
        self.open_captures.store(0, Ordering::Relaxed);
        // SAFETY: they take only the device. The next use retains the context again, which starts it anew.
        unsafe {
            if self.context.swap(0, Ordering::AcqRel) != 0 {
                // The new context may get the old one's handle, and must still be made current.
                _ = self.driver.cuCtxSetCurrent(0);
                _ = self.driver.cuDevicePrimaryCtxRelease_v2(self.handle);
            }
            self.driver.cuDevicePrimaryCtxReset_v2(self.handle)?;
        }
        // Other CUDA libraries know only from a live context that the thread's device is not the first.
        if self.handle == self.all[0] { Ok(()) } else { self.select() }
    }

    fn was_reset_externally(&self) -> bool {
        let (context, first_id) = (self.context.load(Ordering::Acquire), self.context_id.load(Ordering::Acquire));
        // A reset keeps the handle, and gives the context a new id. A kernel's fault fails every call.
        let is_changed =
            |id: Result<u64>| id.map_or_else(|error| error == Error::CONTEXT_DESTROYED, |id| id != first_id);
        context != 0 && is_changed(self.get_context_id(context))
    }

    fn fault_detail(&self) -> Option<String> {
        None
    }

    fn set_profiling(&self, enabled: bool) -> Result<()> {
        if enabled { call!(self, cuProfilerStart()) } else { call!(self, cuProfilerStop()) }
    }

    fn can_access_peer(&self, peer: usize) -> Result<bool> {
        let peer = self.handle_of(peer)?;
        Ok(peer != self.handle
            && ask!(self.driver, cuDeviceCanAccessPeer(self.handle, peer)).map(|can: i32| can != 0)?)
    }

    fn peer_attribute(&self, attribute: i32, peer: usize) -> Result<i32> {
        let peer = self.handle_of(peer)?;
        ask!(self.driver, cuDeviceGetP2PAttribute(attribute, self.handle, peer))
    }

    fn set_peer_access(&self, peer: usize, enabled: bool) -> Result<()> {
        let peer = self.handle_of(peer)?;
        let peer = ask!(self.driver, cuDevicePrimaryCtxRetain(peer))?;
        if enabled { call!(self, cuCtxEnablePeerAccess(peer, 0)) } else { call!(self, cuCtxDisablePeerAccess(peer)) }
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        let (spare, mut free, mut total) = (self.trim_pool(), 0, 0);
        call!(self, cuMemGetInfo_v2(&mut free, &mut total)).map(|()| MemoryInfo { free: free + spare, total })
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize, flags: u32, contents: Contents) -> Result<usize> {
        self.load_all();
        let address = match kind {
            MemoryKind::Device => self.allocate_on_device(bytes),
            MemoryKind::Managed => {
                // As under WSL: the host may not touch even a new block while any kernel runs.
                if self.attribute(attribute::CONCURRENT_MANAGED_ACCESS)? == 0 {
                    self.settle();
                }
                fetch!(self, cuMemAllocManaged(bytes, flags.max(ATTACH_GLOBAL)))
            }
            MemoryKind::Pinned | MemoryKind::Host => {
                fetch!(self, cuMemHostAlloc(bytes, flags | HOST_PORTABLE_AND_MAPPED))
            }
        }?;
        match (contents, kind) {
            (Contents::Any, _) => {}
            (Contents::Zeros, MemoryKind::Device) => {
                self.privately(|stream| call!(self, cuMemsetD8Async(address, 0, bytes, stream)))?
            }
            // SAFETY: the block is new, and within the host's reach.
            (Contents::Zeros, _) => unsafe { (address as *mut u8).write_bytes(0, bytes) },
        }
        Ok(address)
    }

    fn release(&self, kind: MemoryKind, address: usize, bytes: Option<usize>) -> Result<()> {
        if let (MemoryKind::Device, Some(bytes)) = (kind, bytes) {
            return self.free_on_device(address, bytes);
        }
        self.settle();
        if kind == MemoryKind::Pinned {
            call!(self, cuMemFreeHost(address))
        } else {
            call!(self, cuMemFree_v2(address))
        }
    }

    fn wait_before_release(&self) {
        self.settle();
    }

    fn register(&self, address: usize, bytes: usize, flags: u32) -> Result<usize> {
        call!(self, cuMemHostRegister_v2(address, bytes, flags | HOST_PORTABLE_AND_MAPPED))?;
        self.mapped_address(address)
    }

    fn unregister(&self, address: usize) -> Result<()> {
        call!(self, cuMemHostUnregister(address))
    }

    fn mapped_address(&self, pinned: usize) -> Result<usize> {
        fetch!(self, cuMemHostGetDevicePointer_v2(pinned, 0))
    }

    fn classify(&self, address: usize) -> MemoryKind {
        let (mut memory_type, mut managed) = (0u64, 0u64);
        let (mut attributes, mut values) =
            ([POINTER_MEMORY_TYPE, POINTER_IS_MANAGED], [&raw mut memory_type, &raw mut managed]);
        // SAFETY: each value has room for its attribute. An address that the driver does not know leaves both 0.
        _ = unsafe { self.driver.cuPointerGetAttributes(2, attributes.as_mut_ptr(), values.as_mut_ptr(), address) };
        match memory_type as u32 {
            _ if managed != 0 => MemoryKind::Managed,
            MEMORY_TYPE_DEVICE if !self.is_spare(address) => MemoryKind::Device,
            MEMORY_TYPE_HOST => MemoryKind::Pinned,
            _ => MemoryKind::Host,
        }
    }

    fn find_owner(&self, address: usize) -> Option<usize> {
        // The driver writes the low half, and leaves it alone for an address that it does not know.
        let mut ordinal = u64::MAX;
        let (mut attribute, mut value) = (POINTER_DEVICE_ORDINAL, &raw mut ordinal);
        // SAFETY: the value has room for the attribute.
        unsafe { self.driver.cuPointerGetAttributes(1, &mut attribute, &mut value, address) }.ok()?;
        Some(ordinal as u32 as usize).filter(|ordinal| *ordinal < self.all.len())
    }

    fn prefetch(&self, address: usize, bytes: usize, target: i32, stream: Stream) -> Result<()> {
        let target = self.location(target)?;
        call!(self, cuMemPrefetchAsync(address, bytes, target, handle(stream)))
    }

    fn advise(&self, address: usize, bytes: usize, advice: i32, target: i32) -> Result<()> {
        let target = self.location(target)?;
        call!(self, cuMemAdvise(address, bytes, advice, target))
    }

    fn attach(&self, stream: Stream, address: usize, bytes: usize, flags: u32) -> Result<()> {
        call!(self, cuStreamAttachMemAsync(handle(stream), address, bytes, flags))
    }

    fn copy(&self, copy: &PitchedCopy, stream: Stream) -> Result<()> {
        self.copy_pitched(copy, handle(stream))
    }

    fn fill(&self, fill: &PitchedFill, stream: Stream) -> Result<()> {
        self.fill_pitched(fill, handle(stream))
    }

    fn write_now(&self, to: usize, from: usize, bytes: usize) -> Result<()> {
        self.privately(|stream| call!(self, cuMemcpyAsync(to, from, bytes, stream)))
    }

    fn slot_addresses(&self, image: &'static Image, slot: usize) -> Result<Vec<usize>> {
        self.globals(image, slot)
    }

    fn launch(
        &self,
        kernel: &'static Kernel,
        geometry: Geometry,
        shared_bytes: u32,
        parameters: &[u8],
        stream: Stream,
    ) -> Result<()> {
        self.start(kernel, geometry, shared_bytes, parameters, handle(stream))
    }

    fn kernel_attribute(&self, kernel: &'static Kernel, attribute: i32) -> Result<i32> {
        let function = self.function(kernel)?;
        fetch!(self, cuFuncGetAttribute(attribute, function))
    }

    fn set_kernel_attribute(&self, kernel: &'static Kernel, attribute: i32, value: i32) -> Result<()> {
        let function = self.function(kernel)?;
        call!(self, cuFuncSetAttribute(function, attribute, value))
    }

    fn set_kernel_cache_config(&self, kernel: &'static Kernel, config: i32) -> Result<()> {
        let function = self.function(kernel)?;
        call!(self, cuFuncSetCacheConfig(function, config))
    }

    fn occupancy(&self, kernel: &'static Kernel, block_threads: i32, shared_bytes: usize, flags: u32) -> Result<i32> {
        let function = self.function(kernel)?;
        fetch!(self, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(function, block_threads, shared_bytes, flags))
    }

    fn create_stream(&self, flags: u32, priority: i32) -> Result<Stream> {
        fetch!(self, cuStreamCreateWithPriority(flags, priority)).map(Stream)
    }

    fn short_name(&self, stream: Stream) -> Stream {
        let mut named = lock(&SHORT_NAMED);
        // The driver hands out the handles of destroyed streams again, so the list stays short.
        let at = named.iter().position(|known| *known == stream.0).unwrap_or_else(|| {
            named.push(stream.0);
            named.len() - 1
        });
        Stream(SHORT_NAMES.start + at)
    }

    fn destroy_stream(&self, stream: Stream) -> Result<()> {
        call!(self, cuStreamDestroy_v2(handle(stream)))
    }

    fn stream_flags_and_priority(&self, stream: Stream) -> Result<(u32, i32)> {
        let (mut flags, mut priority) = (0, 0);
        call!(self, cuStreamGetFlags(handle(stream), &mut flags))?;
        call!(self, cuStreamGetPriority(handle(stream), &mut priority)).map(|()| (flags, priority))
    }

    fn priority_range(&self) -> Result<(i32, i32)> {
        let mut range = (0, 0);
        call!(self, cuCtxGetStreamPriorityRange(&mut range.0, &mut range.1)).map(|()| range)
    }

    fn query_stream(&self, stream: Stream) -> Result<()> {
        call!(self, cuStreamQuery(handle(stream)))
    }

    fn synchronise_stream(&self, stream: Stream) -> Result<()> {
        call!(self, cuStreamSynchronize(handle(stream)))
    }

    fn wait_for_event(&self, stream: Stream, event: Event, flags: u32) -> Result<()> {
        call!(self, cuStreamWaitEvent(handle(stream), event.0, flags))
    }

    fn call_host(&self, stream: Stream, function: HostFunction, data: usize) -> Result<()> {
        call!(self, cuLaunchHostFunc(handle(stream), function, data))
    }

    fn create_event(&self, flags: u32) -> Result<Event> {
        self.load_all();
        fetch!(self, cuEventCreate(flags)).map(Event)
    }

    fn destroy_event(&self, event: Event) -> Result<()> {
        call!(self, cuEventDestroy_v2(event.0))
    }

    fn record_event(&self, event: Event, stream: Stream) -> Result<()> {
        call!(self, cuEventRecord(event.0, handle(stream)))
    }

    fn query_event(&self, event: Event) -> Result<()> {
        call!(self, cuEventQuery(event.0))
    }

    fn synchronise_event(&self, event: Event) -> Result<()> {
        call!(self, cuEventSynchronize(event.0))
    }

    fn elapsed_milliseconds(&self, start: Event, end: Event) -> Result<f32> {
        fetch!(self, cuEventElapsedTime(start.0, end.0))
    }

    /// Always relaxed, since the first launch of a kernel may have to load it and allocate its module's variables.
    fn begin_capture(&self, stream: Stream) -> Result<()> {
        call!(self, cuStreamBeginCapture_v2(handle(stream), CAPTURE_RELAXED))?;
        self.open_captures.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn end_capture(&self, stream: Stream) -> Result<Graph> {
        let is_capturing = || self.capture_status(stream).is_ok_and(|status| status != 0);
        let (was_capturing, mut graph) = (is_capturing(), 0);
        let ended = call!(self, cuStreamEndCapture(handle(stream), &mut graph));
        // A stream that only joined the capture cannot end it.
        if was_capturing && !is_capturing() {
            _ = self.open_captures.try_update(Ordering::Relaxed, Ordering::Relaxed, |open| open.checked_sub(1));
        }
        ended.map(|()| Graph(graph))
    }

    fn capture_status(&self, stream: Stream) -> Result<i32> {
        let mut status = 0;
        call!(self, cuStreamIsCapturing(handle(stream), &mut status)).map(|()| status)
    }

    fn create_graph(&self) -> Result<Graph> {
        fetch!(self, cuGraphCreate(0)).map(Graph)
    }

    fn destroy_graph(&self, graph: Graph) -> Result<()> {
        call!(self, cuGraphDestroy(graph.0))
    }

    fn graph_nodes(&self, graph: Graph) -> Result<Vec<usize>> {
        let mut count = 0;
        call!(self, cuGraphGetNodes(graph.0, null_mut(), &mut count))?;
        let mut nodes = vec![0; count];
        if count > 0 {
            call!(self, cuGraphGetNodes(graph.0, nodes.as_mut_ptr(), &mut count))?;
        }
        Ok(nodes)
    }

    fn instantiate(&self, graph: Graph, flags: u64) -> Result<GraphExec> {
        fetch!(self, cuGraphInstantiateWithFlags(graph.0, flags)).map(GraphExec)
    }

    fn launch_graph(&self, graph: GraphExec, stream: Stream) -> Result<()> {
        call!(self, cuGraphLaunch(graph.0, handle(stream)))
    }

    fn destroy_graph_exec(&self, graph: GraphExec) -> Result<()> {
        call!(self, cuGraphExecDestroy(graph.0))
    }
}
