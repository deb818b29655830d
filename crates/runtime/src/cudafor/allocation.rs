//! Allocating, pinning and placing memory.

use fortlift_gfortran::layout::{Descriptor, Dimension};

use super::arguments::{Data, Integer, Start, flags_or_none, present, stream_or_null};
use super::copies::{Extent, PitchedPointer};
use super::device;
use crate::blocks::{self, Block, Origin};
use crate::error::status;
use crate::memory::{allocate, allocate_with_flags, free};
use crate::{Error, MemoryKind, Result, Site, classify, context, translate, translate_or_stop};

/// Rows start at multiples of this, as CUDA's do.
const PITCH_ALIGNMENT: usize = 512;

const ATTACH_SINGLE: u32 = 4;

/// `cudaPointerAttributes`.
#[repr(C)]
struct PointerAttributes {
    kind: i32,
    device: i32,
    device_address: usize,
    host_address: usize,
}

fn pitch_of(width_bytes: usize) -> Result<usize> {
    width_bytes.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OUT_OF_MEMORY)
}

fn block_of_kind(address: usize, kinds: &[MemoryKind]) -> Result<usize> {
    if address == 0 || kinds.contains(&classify(address)) { Ok(address) } else { Err(Error::INVALID_VALUE) }
}

fn free_on_device(address: usize) -> Result<()> {
    free(block_of_kind(address, &[MemoryKind::Device, MemoryKind::Managed])?)
}

/// Stream-ordered allocation is kept by the simplest order: allocate at once, and free after a wait.
fn free_after(stream: &Integer, address: usize) -> Result<()> {
    context::synchronise_stream(stream.stream()).and_then(|()| free_on_device(address))
}

fn outside_capture(stream: &Integer) -> Result<()> {
    if device()?.capture_status(stream.stream())? == 0 { Ok(()) } else { Err(Error::CAPTURE_UNSUPPORTED) }
}

routines! {
    fn malloc(pointer: &mut usize, bytes: &Integer) {
        allocate(MemoryKind::Device, bytes.to()?).map(|new| *pointer = new)
    }

    fn malloc_async(pointer: &mut usize, bytes: &Integer, stream: &Integer) {
        outside_capture(stream)?;
        allocate(MemoryKind::Device, bytes.to()?).map(|new| *pointer = new)
    }

    fn malloc_managed(pointer: &mut usize, bytes: &Integer, flags: Option<&Integer>) {
        allocate_with_flags(MemoryKind::Managed, bytes.to()?, flags_or_none(flags)?).map(|new| *pointer = new)
    }

    fn malloc_pitch(pointer: &mut usize, pitch: &Integer, width: &Integer, height: &Integer) {
        let row = pitch_of(width.to()?)?;
        pitch.set(row)?;
        allocate(MemoryKind::Device, row.saturating_mul(height.to()?)).map(|new| *pointer = new)
    }

    fn malloc_3d(pointer: &mut PitchedPointer, extent: &Extent) {
        let &[width, height, depth] = extent;
        let pitch = pitch_of(width)?;
        let address = allocate(MemoryKind::Device, pitch.saturating_mul(height).saturating_mul(depth))?;
        *pointer = PitchedPointer { address, pitch, width, height };
        Ok(())
    }

    fn free_pointer(pointer: &usize) {
        free_on_device(*pointer)
    }
    fn free_pointer_async(pointer: &usize, stream: &Integer) {
        free_after(stream, *pointer)
    }
    fn malloc_host(pointer: &mut usize, bytes: &Integer) {
        allocate(MemoryKind::Pinned, bytes.to()?).map(|new| *pointer = new)
    }

    fn host_alloc(pointer: &mut usize, bytes: &Integer, flags: &Integer) {
        allocate_with_flags(MemoryKind::Pinned, bytes.to()?, flags.to()?).map(|new| *pointer = new)
    }

    fn free_host(pointer: &usize) {
        free(block_of_kind(*pointer, &[MemoryKind::Pinned])?)
    }

    fn host_register(data: &Data, count: &Integer, flags: Option<&Integer>) {
        let (context, start, flags) = (context::current()?, data.start()?, flags_or_none(flags)?);
        let (address, bytes) = (start.address, start.bytes(count)?);
        if address == 0 || bytes == 0 || classify(address) == MemoryKind::Device {
            return Err(Error::INVALID_VALUE);
        }
        if blocks::overlaps(address, bytes) {
            return Err(Error::ALREADY_REGISTERED);
        }
        context.device.register(address, bytes, flags)?;
        blocks::insert(Block {
            flags,
            ..Block::new(address, bytes, MemoryKind::Pinned, Origin::Registered, context.ordinal)
        });
        Ok(())
    }

    fn host_unregister(data: &Data) {
        let address = data.start()?.address;
        let is_it = |block: &Block| block.address == address && block.origin == Origin::Registered;
        blocks::containing(address).filter(is_it).ok_or(Error::NOT_REGISTERED)?;
        blocks::remove(address);
        device()?.unregister(address)
    }

    fn host_get_device_pointer(pointer: &mut usize, host: &Data, flags: Option<&Integer>) {
        if flags_or_none::<u32>(flags)? != 0 {
            return Err(Error::INVALID_VALUE);
        }
        device()?.mapped_address(host.start()?.address).map(|mapped| *pointer = mapped)
    }

    fn host_get_flags(flags: &Integer, host: &Data) {
        let block = blocks::containing(host.start()?.address).filter(|block| block.kind == MemoryKind::Pinned);
        flags.set(block.ok_or(Error::INVALID_VALUE)?.flags)
    }

    fn get_symbol_address(pointer: &mut usize, symbol: &Data) {
        let address = block_of_kind(symbol.address(), &[MemoryKind::Device, MemoryKind::Managed]);
        translate(address.map_err(|_| Error::INVALID_SYMBOL)?).map(|address| *pointer = address)
    }

    fn get_symbol_size(bytes: &Integer, symbol: &Data) {
        block_of_kind(symbol.address(), &[MemoryKind::Device, MemoryKind::Managed])
            .map_err(|_| Error::INVALID_SYMBOL)?;
        bytes.set(symbol.view().bytes())
    }

    fn mem_get_info(free: &Integer, total: &Integer) {
        let info = device()?.memory_info()?;
        free.set(info.free).and(total.set(info.total))
    }

    fn pointer_get_attributes(attributes: &mut PointerAttributes, data: &Data) {
        let (context, given) = (context::current()?, data.start()?.address);
        let address = translate(given)?;
        let owner = blocks::containing(address).map(|block| block.device);
        let device = owner.or_else(|| context.device.find_owner(address)).unwrap_or(context.ordinal) as i32;
        let (kind, device, device_address, host_address) = match classify(address) {
            MemoryKind::Host => (0, -2, 0, given),
            MemoryKind::Pinned => (1, device, address, given),
            MemoryKind::Device => (2, device, address, 0),
            MemoryKind::Managed => (3, device, address, given),
        };
        *attributes = PointerAttributes { kind, device, device_address, host_address };
        Ok(())
    }

    fn mem_prefetch_async(data: &Data, count: &Integer, target: &Integer, stream: Option<&Integer>) {
        let target = target.to()?;
        place(data, count, |address, bytes| device()?.prefetch(address, bytes, target, stream_or_null(stream)))
    }

    fn mem_advise(data: &Data, count: &Integer, advice: &Integer, target: &Integer) {
        place(data, count, |address, bytes| device()?.advise(address, bytes, advice.to()?, target.to()?))
    }

    fn stream_attach_mem_async(stream: &Integer, data: &Data, count: &Integer, flags: Option<&Integer>) {
        let flags = present(flags).map_or(Ok(ATTACH_SINGLE), Integer::to)?;
        place(data, count, |address, bytes| device()?.attach(stream.stream(), address, bytes, flags))
    }
}

/// Gives a hint on managed memory. A static managed variable stays where it is, so it takes none.
fn place(data: &Data, count: &Integer, hint: impl FnOnce(usize, usize) -> Result<()>) -> Result<()> {
    let (address, bytes) = data.range(count)?;
    let is_static = blocks::containing(address)
        .is_some_and(|block| block.origin == Origin::Static && block.kind == MemoryKind::Managed);
    if is_static { Ok(()) } else { hint(address, bytes) }
}

/// `c_devloc`, which is not generic, and so has its own name.
#[unsafe(export_name = "c_devloc_")]
extern "C" fn device_location(data: &Data) -> usize {
    translate_or_stop(data.address(), Site::UNKNOWN)
}

/// An allocatable array's own descriptor.
#[repr(C)]
struct Allocatable<const RANK: usize> {
    descriptor: Descriptor,
    dimensions: [Dimension; RANK],
}

/// The size of an intrinsic type, and gfortran's code for it.
type Element = (usize, i8);

impl<const RANK: usize> Allocatable<RANK> {
    fn allocate(
        &mut self,
        (bytes, type_code): Element,
        extents: [usize; RANK],
        kind: MemoryKind,
        flags: u32,
    ) -> Result<()> {
        if !self.descriptor.base.is_null() {
            return Err(Error::INVALID_VALUE);
        }
        let base =
            allocate_with_flags(kind, extents.iter().fold(bytes, |size, &extent| size.saturating_mul(extent)), flags)?
                as *mut u8;
        let (mut stride, mut offset) = (1, 0);
        for (dimension, extent) in self.dimensions.iter_mut().zip(extents) {
            *dimension = Dimension { stride, lower: 1, upper: extent as i64 };
            offset -= stride;
            stride *= extent as i64;
        }
        let (element_bytes, span, rank) = (bytes as u64, bytes as i64, RANK as i8);
        self.descriptor = Descriptor { base, offset, element_bytes, version: 0, rank, type_code, attribute: 0, span };
        Ok(())
    }
}

fn allocate_rows(
    array: &mut Allocatable<2>,
    element: Element,
    pitch: &Integer,
    width: &Integer,
    height: &Integer,
) -> Result<()> {
    let row = pitch_of(Start { address: 0, unit: element.0 }.bytes(width)?)? / element.0;
    pitch.set(row)?;
    array.allocate(element, [row, height.to()?], MemoryKind::Device, 0)
}

/// Fortran cannot take an allocatable of any type, so these exist for each, as `cudafor_typed.inc` declares them.
macro_rules! typed_routines {
    ($($suffix:literal $element:expr;)*) => {$(const _: () = {
        #[unsafe(export_name = concat!("fortlift_cuda_malloc_", $suffix, "_"))]
        extern "C" fn malloc(array: &mut Allocatable<1>, count: &Integer) -> i32 {
            status(count.to().and_then(|count| array.allocate($element, [count], MemoryKind::Device, 0)))
        }

        #[unsafe(export_name = concat!("fortlift_cuda_malloc_async_", $suffix, "_"))]
        extern "C" fn malloc_async(array: &mut Allocatable<1>, count: &Integer, stream: &Integer) -> i32 {
            outside_capture(stream).map_or_else(|error| status(Err(error)), |()| malloc(array, count))
        }

        #[unsafe(export_name = concat!("fortlift_cuda_malloc_managed_", $suffix, "_"))]
        extern "C" fn malloc_managed(array: &mut Allocatable<1>, count: &Integer, flags: Option<&Integer>) -> i32 {
            let allocate = |count| array.allocate($element, [count], MemoryKind::Managed, flags_or_none(flags)?);
            status(count.to().and_then(allocate))
        }

        #[unsafe(export_name = concat!("fortlift_cuda_malloc_pitch_", $suffix, "_"))]
        extern "C" fn malloc_pitch(
            array: &mut Allocatable<2>, pitch: &Integer, width: &Integer, height: &Integer
        ) -> i32 {
            status(allocate_rows(array, $element, pitch, width, height))
        }

        #[unsafe(export_name = concat!("fortlift_cuda_free_", $suffix, "_"))]
        extern "C" fn free(base: &mut usize) -> i32 {
            status(free_on_device(*base).map(|()| *base = 0))
        }

        #[unsafe(export_name = concat!("fortlift_cuda_free_async_", $suffix, "_"))]
        extern "C" fn free_async(base: &mut usize, stream: &Integer) -> i32 {
            status(free_after(stream, *base).map(|()| *base = 0))
        }
    };)*};
}

typed_routines! {
    "i1" (1, 1); "i2" (2, 1); "i4" (4, 1); "i8" (8, 1);
    "l1" (1, 2); "l2" (2, 2); "l4" (4, 2); "l8" (8, 2);
    "r4" (4, 3); "r8" (8, 3); "c4" (8, 4); "c8" (16, 4);
}
