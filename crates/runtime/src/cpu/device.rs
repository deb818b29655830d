//! The CPU as a [`Device`].

use std::sync::atomic::Ordering::Relaxed;

use fortlift_abi::MAX_BLOCK_THREADS;
use fortlift_abi::image::{SlotKind, kernel_flag};

use super::executor::{self, Grid, host_addresses};
use super::{Cpu, Work, memory, properties, queues};
use crate::device::*;
use crate::images::Image;
use crate::{Error, Kernel, Result, blocks, check, lock};

fn is_managed(address: usize) -> Result<()> {
    blocks::containing(address).filter(|block| block.kind == MemoryKind::Managed).map(drop).ok_or(Error::INVALID_VALUE)
}

fn is_location(target: i32) -> Result<()> {
    if target > 0 { Err(Error::INVALID_DEVICE) } else { Ok(()) }
}

impl Device for Cpu {
    fn is_cpu(&self) -> bool {
        true
    }

    fn name(&self) -> Result<String> {
        Ok(properties::name())
    }

    fn uuid(&self) -> Result<[u8; 16]> {
        Ok([0; 16])
    }

    fn driver_version(&self) -> Result<i32> {
        Ok(CUDA_VERSION)
    }

    fn total_memory(&self) -> Result<usize> {
        Ok(memory::info().total)
    }

    fn attribute(&self, attribute: i32) -> Result<i32> {
        properties::attribute(attribute)
    }

    fn setting(&self, setting: Setting) -> Result<usize> {
        lock(&self.settings).get(&setting).map_or_else(|| properties::initial(setting), |&value| Ok(value))
    }

    fn set(&self, setting: Setting, value: usize) -> Result<()> {
        properties::initial(setting).map(|_| _ = lock(&self.settings).insert(setting, value))
    }

    fn select(&self) -> Result<()> {
        Ok(())
    }

    fn selected(&self) -> Option<usize> {
        Some(0)
    }

    fn synchronise(&self) -> Result<()> {
        self.health().and(lock(&self.queues).wait(None))
    }

    fn reset(&self) -> Result<()> {
        *lock(&self.queues) = Default::default();
        lock(&self.settings).clear();
        lock(&self.kernel_attributes).clear();
        *lock(&self.failure_detail) = None;
        self.failure.store(0, Relaxed);
        Ok(())
    }

    fn fault_detail(&self) -> Option<String> {
        lock(&self.failure_detail).clone()
    }

    fn set_profiling(&self, _enabled: bool) -> Result<()> {
        Ok(())
    }

    fn can_access_peer(&self, peer: usize) -> Result<bool> {
        if peer == 0 { Ok(false) } else { Err(Error::INVALID_DEVICE) }
    }

    fn peer_attribute(&self, _attribute: i32, _peer: usize) -> Result<i32> {
        Err(Error::INVALID_DEVICE)
    }

    fn set_peer_access(&self, _peer: usize, _enabled: bool) -> Result<()> {
        Err(Error::INVALID_DEVICE)
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        Ok(memory::info())
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize, _flags: u32, contents: Contents) -> Result<usize> {
        match kind {
            MemoryKind::Device => memory::allocate(bytes, contents).map(memory::tagged),
            _ => memory::allocate_untagged(bytes, contents),
        }
    }

    fn release(&self, kind: MemoryKind, address: usize, bytes: Option<usize>) -> Result<()> {
        let release = if kind == MemoryKind::Device { memory::release } else { memory::release_untagged };
        // SAFETY: the size is known only for our own blocks, which leave the table first.
        bytes.map(|bytes| unsafe { release(address, bytes) }).ok_or(Error::INVALID_VALUE)
    }

    fn register(&self, address: usize, bytes: usize, _flags: u32) -> Result<usize> {
        check::registered(address, bytes);
        host_addresses::register_accessible(address, bytes, bytes);
        Ok(address)
    }

    fn unregister(&self, address: usize) -> Result<()> {
        check::unregistered(address);
        host_addresses::unregister_accessible(address);
        Ok(())
    }

    fn mapped_address(&self, pinned: usize) -> Result<usize> {
        blocks::containing(pinned)
            .filter(|block| block.kind != MemoryKind::Device)
            .map(|_| pinned)
            .ok_or(Error::INVALID_VALUE)
    }

    fn classify(&self, address: usize) -> MemoryKind {
        if memory::untagged(address) == address { MemoryKind::Host } else { MemoryKind::Device }
    }

    fn prefetch(&self, address: usize, _bytes: usize, target: i32, stream: Stream) -> Result<()> {
        is_location(target).and(is_managed(address)).and(self.capture_status(stream).map(drop))
    }

    fn advise(&self, address: usize, _bytes: usize, advice: i32, target: i32) -> Result<()> {
        if (1..=6).contains(&advice) { is_location(target).and(is_managed(address)) } else { Err(Error::INVALID_VALUE) }
    }

    fn attach(&self, stream: Stream, address: usize, _bytes: usize, _flags: u32) -> Result<()> {
        is_managed(address).and(self.capture_status(stream).map(drop))
    }

    fn copy(&self, copy: &PitchedCopy, stream: Stream) -> Result<()> {
        self.issue(Work::Copy(*copy), stream)
    }

    fn fill(&self, fill: &PitchedFill, stream: Stream) -> Result<()> {
        self.issue(Work::Fill(*fill), stream)
    }

    fn write_now(&self, to: usize, from: usize, bytes: usize) -> Result<()> {
        // SAFETY: the runtime writes only its own buffers, to slots and storage that are as large.
        unsafe { std::ptr::copy(from as *const u8, memory::untagged(to) as *mut u8, bytes) };
        check::written(to, bytes);
        Ok(())
    }

    fn slot_addresses(&self, image: &'static Image, slot: usize) -> Result<Vec<usize>> {
        Ok(vec![memory::tagged(image.slots()[slot].cpu as usize)])
    }

    fn launch(
        &self,
        kernel: &'static Kernel,
        geometry: Geometry,
        shared_bytes: u32,
        parameters: &[u8],
        stream: Stream,
    ) -> Result<()> {
        if shared_bytes > 0 && shared_bytes > self.max_dynamic_shared(kernel) as u32 {
            return Err(Error::INVALID_VALUE);
        }
        let threads = geometry.blocks().saturating_mul(geometry.block_threads());
        if kernel.has_flag(kernel_flag::COOPERATIVE) && threads > executor::MAX_RESIDENT_THREADS {
            return Err(Error::COOPERATIVE_TOO_LARGE);
        }
        let grid = Grid { blocks: geometry.grid, threads: geometry.block, dynamic_shared_bytes: shared_bytes as usize };
        let captured = lock(&self.queues).capture(stream, || Work::launch(kernel, grid, parameters))?;
        if captured { Ok(()) } else { self.run_kernel(kernel, &grid, parameters) }
    }

    /// By the numbers of `CUfunction_attribute`.
    fn kernel_attribute(&self, kernel: &'static Kernel, attribute: i32) -> Result<i32> {
        Ok(match attribute {
            kernel_attribute::MAX_THREADS if kernel.table.max_threads > 0 => kernel.table.max_threads as i32,
            kernel_attribute::MAX_THREADS => MAX_BLOCK_THREADS as i32,
            1 => kernel.table.static_shared_bytes as i32,
            2 => kernel
                .image
                .slots()
                .iter()
                .filter(|slot| slot.kind == SlotKind::Data)
                .map(|slot| slot.size as i32)
                .sum(),
            // Local memory, and the cache mode.
            3 | 7 => 0,
            4 => properties::REGISTERS_PER_THREAD,
            5 | 6 => properties::CAPABILITY,
            kernel_attribute::MAX_DYNAMIC_SHARED => self.max_dynamic_shared(kernel),
            kernel_attribute::CARVEOUT => {
                lock(&self.kernel_attributes).get(&(kernel.id, attribute)).copied().unwrap_or(-1)
            }
            _ => return Err(Error::INVALID_VALUE),
        })
    }

    fn set_kernel_attribute(&self, kernel: &'static Kernel, attribute: i32, value: i32) -> Result<()> {
        let most_shared = properties::SHARED_BYTES_ON_REQUEST - kernel.table.static_shared_bytes as i32;
        match attribute {
            kernel_attribute::MAX_DYNAMIC_SHARED if (0..=most_shared).contains(&value) => {}
            kernel_attribute::CARVEOUT if (-1..=100).contains(&value) => {}
            _ => return Err(Error::INVALID_VALUE),
        }
        lock(&self.kernel_attributes).insert((kernel.id, attribute), value);
        Ok(())
    }

    fn set_kernel_cache_config(&self, _kernel: &'static Kernel, config: i32) -> Result<()> {
        if (0..=3).contains(&config) { Ok(()) } else { Err(Error::INVALID_VALUE) }
    }

    fn occupancy(&self, kernel: &'static Kernel, block_threads: i32, shared_bytes: usize, _flags: u32) -> Result<i32> {
        let blocks = properties::occupancy(
            block_threads,
            shared_bytes.saturating_add(kernel.table.static_shared_bytes as usize),
        )?;
        // A cooperative grid of this many blocks for each core must be able to run.
        let resident = executor::MAX_RESIDENT_THREADS / (executor::cores() as u64 * block_threads as u64);
        Ok(if shared_bytes > self.max_dynamic_shared(kernel) as usize { 0 } else { blocks.min(resident.max(1) as i32) })
    }

    fn create_stream(&self, flags: u32, priority: i32) -> Result<Stream> {
        lock(&self.queues).create_stream(flags, priority)
    }

    fn short_name(&self, stream: Stream) -> Stream {
        stream
    }

    fn destroy_stream(&self, stream: Stream) -> Result<()> {
        lock(&self.queues).destroy_stream(stream)
    }

    fn stream_flags_and_priority(&self, stream: Stream) -> Result<(u32, i32)> {
        lock(&self.queues).flags_and_priority(stream)
    }

    fn priority_range(&self) -> Result<(i32, i32)> {
        Ok(queues::PRIORITIES)
    }

    fn query_stream(&self, stream: Stream) -> Result<()> {
        self.synchronise_stream(stream)
    }

    fn synchronise_stream(&self, stream: Stream) -> Result<()> {
        self.health().and(lock(&self.queues).wait(Some(stream)))
    }

    fn wait_for_event(&self, stream: Stream, event: Event, _flags: u32) -> Result<()> {
        lock(&self.queues).wait_for_event(stream, event)
    }

    fn call_host(&self, stream: Stream, function: HostFunction, data: usize) -> Result<()> {
        self.issue(Work::Host(function, data), stream)
    }

    fn create_event(&self, flags: u32) -> Result<Event> {
        lock(&self.queues).create_event(flags)
    }

    fn destroy_event(&self, event: Event) -> Result<()> {
        lock(&self.queues).destroy_event(event)
    }

    fn record_event(&self, event: Event, stream: Stream) -> Result<()> {
        lock(&self.queues).record(event, stream)
    }

    fn query_event(&self, event: Event) -> Result<()> {
        self.health().and(lock(&self.queues).query(event))
    }

    fn synchronise_event(&self, event: Event) -> Result<()> {
        self.query_event(event)
    }

    fn elapsed_milliseconds(&self, start: Event, end: Event) -> Result<f32> {
        lock(&self.queues).elapsed_milliseconds(start, end)
    }

    fn begin_capture(&self, stream: Stream) -> Result<()> {
        lock(&self.queues).begin_capture(stream)
    }

    fn end_capture(&self, stream: Stream) -> Result<Graph> {
        lock(&self.queues).end_capture(stream)
    }

    fn capture_status(&self, stream: Stream) -> Result<i32> {
        lock(&self.queues).capture_status(stream)
    }

    fn create_graph(&self) -> Result<Graph> {
        Ok(lock(&self.queues).create_graph(Vec::new()))
    }

    fn destroy_graph(&self, graph: Graph) -> Result<()> {
        lock(&self.queues).destroy_graph(graph)
    }

    fn graph_nodes(&self, graph: Graph) -> Result<Vec<usize>> {
        Ok(lock(&self.queues).graph(graph)?.iter().map(|node| std::ptr::from_ref(node) as usize).collect())
    }

    fn instantiate(&self, graph: Graph, _flags: u64) -> Result<GraphExec> {
        lock(&self.queues).instantiate(graph)
    }

    fn launch_graph(&self, graph: GraphExec, stream: Stream) -> Result<()> {
        let nodes = lock(&self.queues).ready_graph(graph)?;
        self.issue(Work::Graph(nodes), stream)
    }

    fn destroy_graph_exec(&self, graph: GraphExec) -> Result<()> {
        lock(&self.queues).destroy_ready_graph(graph)
    }
}
