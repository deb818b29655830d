//! Allocation, and telling where an address is.

use crate::blocks::{self, Block, Origin};
use crate::context::{self, Context};
use crate::device::{Contents, PitchedFill};
use crate::report::Bytes;
use crate::{Error, MemoryKind, Result, Site, Stream, check, codes, fatal, settings, statics};

/// A NaN as a real of either size, and a large integer.
pub(crate) const GARBAGE: u32 = 0x7ff7_a5a5;

/// A block on the current device that the program's `free` can release. It has an address even for 0 bytes.
pub fn allocate(kind: MemoryKind, bytes: usize) -> Result<usize> {
    allocate_with_flags(kind, bytes, 0)
}

pub fn allocate_with_flags(kind: MemoryKind, bytes: usize, flags: u32) -> Result<usize> {
    if bytes > isize::MAX as usize {
        return Err(Error::OUT_OF_MEMORY);
    }
    // Blocks are aligned to 256 bytes, and some programs stray into the gap after theirs.
    let is_exact = kind == MemoryKind::Host || settings::strict() || settings::is_sanitized();
    let bytes = bytes.max(1).next_multiple_of(if is_exact { 4 } else { 256 });
    if kind == MemoryKind::Host {
        // SAFETY: it has no preconditions.
        return Some(unsafe { libc::malloc(bytes) } as usize)
            .filter(|&address| address != 0)
            .ok_or(Error::OUT_OF_MEMORY);
    }
    let context = context::current()?;
    let attempt = || context.device.allocate(kind, bytes, flags, Contents::Any);
    let address = match attempt() {
        Err(Error::OUT_OF_MEMORY) if crate::acc::release_spare(context) => attempt()?,
        other => other?,
    };
    blocks::insert(Block { flags, ..Block::new(address, bytes, kind, Origin::Allocated, context.ordinal) });
    if settings::strict() {
        spoil(context, kind, address, bytes)?;
    }
    Ok(address)
}

fn spoil(context: &Context, kind: MemoryKind, address: usize, bytes: usize) -> Result<()> {
    if kind != MemoryKind::Device || context.device.is_cpu() {
        let words = (address & !(fortlift_abi::DEVICE_ADDRESS_TAG as usize)) as *mut u32;
        // SAFETY: the block is new, aligned, and within the host's reach.
        unsafe { std::slice::from_raw_parts_mut(words, bytes / 4) }.fill(GARBAGE);
        return Ok(());
    }
    // A stream of its own disturbs neither a capture nor the order of the program's work.
    let stream = context.device.create_stream(Stream::NON_BLOCKING_FLAG, 0)?;
    let fill = PitchedFill { address, value: GARBAGE, unit: 4, count: bytes / 4, pitch: 0, rows: 1 };
    let filled = context.device.fill(&fill, stream).and_then(|()| context.device.synchronise_stream(stream));
    filled.and(context.device.destroy_stream(stream))
}

pub fn allocate_or_stop(kind: MemoryKind, bytes: usize, site: Site) -> usize {
    let address = allocate(kind, bytes).unwrap_or_else(|error| stop_allocating(error, kind, bytes, site));
    check::name(address, site);
    address
}

pub fn stop_allocating(error: Error, kind: MemoryKind, bytes: usize, site: Site) -> ! {
    if error != Error::OUT_OF_MEMORY {
        context::stop(error, site, "allocate");
    }
    let help =
        "deallocate what is no longer needed, or use smaller arrays; `stat=` lets the program handle this itself";
    fatal(codes::OUT_OF_MEMORY, site, describe_failure(error, kind, bytes, site), help)
}

/// One line on why an allocation failed, fit for `errmsg=`.
pub fn describe_failure(error: Error, kind: MemoryKind, bytes: usize, site: Site) -> String {
    if error != Error::OUT_OF_MEMORY {
        return format!("cannot allocate {}: {error}", site.subject());
    }
    let (memory, on_device) = match kind {
        MemoryKind::Host => ("host", false),
        MemoryKind::Pinned => ("pinned", false),
        MemoryKind::Device => ("device", true),
        MemoryKind::Managed => ("managed", true),
    };
    let text = format!("out of {memory} memory: {} needs {}", site.subject(), Bytes(bytes));
    match on_device.then(context::selected).map(|context| (context.ordinal, context.device.memory_info())) {
        Some((device, Ok(info))) => {
            format!("{text}, and device {device} has {} free of {}", Bytes(info.free), Bytes(info.total))
        }
        _ => text,
    }
}

/// Releases a device, managed or pinned block, ours or another CUDA library's, once the device has finished with it.
pub fn free(address: usize) -> Result<()> {
    if address == 0 {
        return Ok(());
    }
    if let Some(block) = blocks::allocated_at(address) {
        return release(block);
    }
    let device = &context::current()?.device;
    match device.classify(address) {
        kind if kind != MemoryKind::Host && blocks::containing(address).is_none() => {
            device.release(kind, address, None)
        }
        _ => Err(Error::INVALID_VALUE),
    }
}

pub(crate) fn release(block: Block) -> Result<()> {
    blocks::remove(block.address);
    if block.kind == MemoryKind::Pinned {
        crate::acc::deallocation::record_deallocation(block.address..block.address + block.bytes);
    }
    let device = &context::all()[block.device].device;
    // A GPU's reset has already released it.
    if block.origin == Origin::Lost && !device.is_cpu() {
        return Ok(());
    }
    // Every device can use managed and pinned memory, and the owner waits only for its own work.
    if block.kind != MemoryKind::Device && context::all().len() > 1 {
        let selected = context::selected();
        if selected.ordinal != block.device && selected.suspects.has_had_work() {
            selected.device.wait_before_release();
        }
    }
    device.release(block.kind, block.address, Some(block.bytes))
}

/// Where an address is. A key counts as the memory that it stands for. This starts no device.
pub fn classify(address: usize) -> MemoryKind {
    statics::kind_of_key(address).or_else(|| blocks::containing(address).map(|block| block.kind)).unwrap_or_else(|| {
        context::started().first().map_or(MemoryKind::Host, |context| context.device.classify(address))
    })
}
