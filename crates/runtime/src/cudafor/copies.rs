//! `cudaMemcpy`, `cudaMemset` and their forms. An address says where it is, so a direction is only checked.

use super::arguments::{Data, Integer, Start, present, stream_or_null};
use crate::transfer::Completion::{self, Asynchronous, Wait};
use crate::transfer::{copy_on, fill_on};
use crate::{Axis, Error, MemoryKind, Result, Stream, View, classify, context};

/// `cudaExtent` or `cudaPos`, whose first member is in bytes.
pub type Extent = [usize; 3];

/// `cudaPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PitchedPointer {
    pub address: usize,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

#[repr(C)]
struct End3D {
    array: usize,
    position: Extent,
    pointer: PitchedPointer,
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
struct Copy3D {
    from: End3D,
    to: End3D,
    extent: Extent,
    direction: i32,
}

/// When a transfer happens.
#[derive(Clone, Copy)]
struct Order(Stream, Completion);

const AT_ONCE: Order = Order(Stream::NULL, Wait);

fn check_direction(direction: Option<i64>) -> Result<()> {
    if direction.is_none_or(|direction| (0..=4).contains(&direction)) { Ok(()) } else { Err(Error::INVALID_DIRECTION) }
}

impl Order {
    fn at_once(direction: Option<&Integer>) -> Result<Order> {
        check_direction(present(direction).map(Integer::get)).map(|()| AT_ONCE)
    }

    /// A stream may stand in the direction's place. Its value tells it apart, and for the built-in ones, its kind.
    fn queued(direction: Option<&Integer>, stream: Option<&Integer>) -> Result<Order> {
        match (present(direction), present(stream)) {
            (Some(stream), None) if stream.get() > 4 || (stream.bytes() == 8 && stream.get() <= 2) => {
                Ok(Order::on(Some(stream)))
            }
            _ => Order::at_once(direction).map(|_| Order::on(stream)),
        }
    }

    fn on(stream: Option<&Integer>) -> Order {
        Order(stream_or_null(stream), Asynchronous)
    }

    fn copy(self, to: &View, from: &View) -> Result<()> {
        copy_on(to, from, Some(self.0), self.1)
    }
}

/// Counts are in the destination's elements, or in bytes where either end is a C pointer.
fn starts(to: &Data, from: &Data) -> Result<(Start, Start)> {
    // Pointers that are copied to or from an array of them in device memory are data.
    if to.is_pointer() != from.is_pointer() && to.has_type_of(from) {
        return Ok((to.start_as_data()?, from.start_as_data()?));
    }
    let unit = if from.is_pointer() { 1 } else { to.start()?.unit };
    Ok((Start { unit, ..to.start()? }, Start { unit, ..from.start()? }))
}

fn copy_1d(to: &Data, from: &Data, count: &Integer, order: Order) -> Result<()> {
    let Ok((to, from)) = starts(to, from) else {
        // A section with gaps, taken whole.
        let bytes = Start { address: 0, unit: to.element_bytes() }.bytes(count)?;
        let view =
            |data: &Data| data.start().map_or_else(|_| data.view(), |start| View::contiguous(start.address, bytes));
        return if view(to).bytes() == bytes { order.copy(&view(to), &view(from)) } else { Err(Error::INVALID_VALUE) };
    };
    let bytes = to.bytes(count)?;
    order.copy(&View::contiguous(to.address, bytes), &View::contiguous(from.address, bytes))
}

fn rows(start: Start, pitch: &Integer, width: &Integer, height: &Integer) -> Result<View> {
    let (pitch, width) = (start.bytes(pitch)?, start.bytes(width)?);
    let rows = Axis { extent: height.to()?, stride: pitch as isize };
    if width > pitch && rows.extent > 1 {
        Err(Error::INVALID_PITCH)
    } else {
        Ok(View::new(start.address, width, [rows]))
    }
}

type Rows<'a> = (&'a Data, &'a Integer);

fn copy_2d(to: Rows<'_>, from: Rows<'_>, width: &Integer, height: &Integer, order: Order) -> Result<()> {
    let (to_start, from_start) = starts(to.0, from.0)?;
    order.copy(&rows(to_start, to.1, width, height)?, &rows(from_start, from.1, width, height)?)
}

fn layers(pointer: PitchedPointer, [x, y, z]: Extent, [width, height, depth]: Extent) -> Result<View> {
    if x.saturating_add(width) > pointer.pitch {
        return Err(Error::INVALID_PITCH);
    }
    if depth > 1 && y.saturating_add(height) > pointer.height {
        return Err(Error::INVALID_VALUE);
    }
    let layer = pointer.pitch * pointer.height;
    let axes =
        [Axis { extent: height, stride: pointer.pitch as isize }, Axis { extent: depth, stride: layer as isize }];
    Ok(View::new(pointer.address + x + y * pointer.pitch + z * layer, width, axes))
}

fn copy_3d(copy: &Copy3D, order: Order) -> Result<()> {
    check_direction(Some(copy.direction.into()))?;
    if copy.to.array != 0 || copy.from.array != 0 {
        return Err(Error::NOT_SUPPORTED);
    }
    let view = |end: &End3D| layers(end.pointer, end.position, copy.extent);
    order.copy(&view(&copy.to)?, &view(&copy.from)?)
}

/// The views of a device variable, from `offset` elements on, and of the other end.
fn symbol_and_other(symbol: &Data, other: &Data, count: &Integer, offset: Option<&Integer>) -> Result<(View, View)> {
    if !matches!(classify(symbol.address()), MemoryKind::Device | MemoryKind::Managed) {
        return Err(Error::INVALID_SYMBOL);
    }
    let (symbol, other) = starts(symbol, other)?;
    let (skipped, bytes) = (present(offset).map_or(Ok(0), |offset| symbol.bytes(offset))?, symbol.bytes(count)?);
    Ok((View::contiguous(crate::translate(symbol.address)? + skipped, bytes), View::contiguous(other.address, bytes)))
}

fn other_and_symbol(other: &Data, symbol: &Data, count: &Integer, offset: Option<&Integer>) -> Result<(View, View)> {
    symbol_and_other(symbol, other, count, offset).map(|(symbol, other)| (other, symbol))
}

/// The bytes for each element. Through a C pointer, as in C, that is the value's lowest byte.
fn pattern(to: &Data, value: &Data) -> Result<Vec<u8>> {
    let mut bytes = vec![0; value.element_bytes()];
    crate::copy(
        &View::contiguous(bytes.as_mut_ptr() as usize, bytes.len()),
        &View::contiguous(value.address(), bytes.len()),
    )?;
    // A zero of one type is a zero of every other.
    if !to.is_pointer() && !to.has_type_of(value) && bytes.iter().any(|&byte| byte != 0) {
        return Err(Error::INVALID_VALUE);
    }
    bytes.resize(to.start()?.unit, 0);
    Ok(bytes)
}

fn set(
    to: &Data,
    value: &Data,
    width: &Integer,
    pitch_and_height: Option<(&Integer, &Integer)>,
    order: Order,
) -> Result<()> {
    let start = to.start()?;
    let mut axes = vec![Axis { extent: start.bytes(width)? / start.unit.max(1), stride: start.unit as isize }];
    if let Some((pitch, height)) = pitch_and_height {
        axes.extend(rows(start, pitch, width, height)?.axes());
    }
    fill_on(&View::new(start.address, start.unit, axes), &pattern(to, value)?, Some(order.0), order.1)
}

fn set_3d(to: PitchedPointer, value: &Integer, extent: Extent, order: Order) -> Result<()> {
    let runs = layers(to, [0; 3], extent)?;
    let bytes = [Axis { extent: runs.element_bytes, stride: 1 }].into_iter().chain(runs.axes().iter().copied());
    fill_on(&View::new(runs.address, 1, bytes), &[value.get() as u8], Some(order.0), order.1)
}

fn check_devices(ordinals: [&Integer; 2]) -> Result<[&'static context::Context; 2]> {
    Ok([context::numbered(ordinals[0].to()?)?, context::numbered(ordinals[1].to()?)?])
}

routines! {
    fn memcpy(to: &Data, from: &Data, count: &Integer, direction: Option<&Integer>) {
        copy_1d(to, from, count, Order::at_once(direction)?)
    }

    fn memcpy_async(to: &Data, from: &Data, count: &Integer, direction: Option<&Integer>, stream: Option<&Integer>) {
        copy_1d(to, from, count, Order::queued(direction, stream)?)
    }

    fn memcpy_2d(
        to: &Data,
        to_pitch: &Integer,
        from: &Data,
        from_pitch: &Integer,
        width: &Integer,
        height: &Integer,
        direction: Option<&Integer>,
    ) {
        copy_2d((to, to_pitch), (from, from_pitch), width, height, Order::at_once(direction)?)
    }

    fn memcpy_2d_async(
        to: &Data,
        to_pitch: &Integer,
        from: &Data,
        from_pitch: &Integer,
        width: &Integer,
        height: &Integer,
        direction: Option<&Integer>,
        stream: Option<&Integer>,
    ) {
        copy_2d((to, to_pitch), (from, from_pitch), width, height, Order::queued(direction, stream)?)
    }

    fn memcpy_3d(copy: &Copy3D) {
        copy_3d(copy, AT_ONCE)
    }
    fn memcpy_3d_async(copy: &Copy3D, stream: Option<&Integer>) {
        copy_3d(copy, Order::on(stream))
    }

    // It comes after earlier work on both devices, and before later work on either.
    fn memcpy_peer(to: &Data, to_device: &Integer, from: &Data, from_device: &Integer, count: &Integer) {
        check_devices([to_device, from_device])?.into_iter().try_for_each(context::Context::wait)?;
        copy_1d(to, from, count, AT_ONCE).and_then(|()| context::synchronise_stream(Stream::NULL))
    }

    fn memcpy_peer_async(
        to: &Data,
        to_device: &Integer,
        from: &Data,
        from_device: &Integer,
        count: &Integer,
        stream: Option<&Integer>,
    ) {
        check_devices([to_device, from_device]).and_then(|_| copy_1d(to, from, count, Order::on(stream)))
    }

    fn memset(to: &Data, value: &Data, count: &Integer) {
        set(to, value, count, None, AT_ONCE)
    }

    fn memset_async(to: &Data, value: &Data, count: &Integer, stream: Option<&Integer>) {
        set(to, value, count, None, Order::on(stream))
    }

    fn memset_2d(to: &Data, pitch: &Integer, value: &Data, width: &Integer, height: &Integer) {
        set(to, value, width, Some((pitch, height)), AT_ONCE)
    }

    fn memset_2d_async(
        to: &Data,
        pitch: &Integer,
        value: &Data,
        width: &Integer,
        height: &Integer,
        stream: Option<&Integer>,
    ) {
        set(to, value, width, Some((pitch, height)), Order::on(stream))
    }

    fn memset_3d(to: &PitchedPointer, value: &Integer, extent: &Extent) {
        set_3d(*to, value, *extent, AT_ONCE)
    }

    fn memset_3d_async(to: &PitchedPointer, value: &Integer, extent: &Extent, stream: Option<&Integer>) {
        set_3d(*to, value, *extent, Order::on(stream))
    }
}

/// A copy between a device variable and other data, at once and queued. The ends are in the order of a copy.
macro_rules! symbol_copies {
    ($($at_once:ident $queued:ident $ends:ident;)*) => {$(routines! {
        fn $at_once(to: &Data, from: &Data, count: &Integer, offset: Option<&Integer>, direction: Option<&Integer>) {
            let (to, from) = $ends(to, from, count, offset)?;
            Order::at_once(direction)?.copy(&to, &from)
        }

        fn $queued(
            to: &Data,
            from: &Data,
            count: &Integer,
            offset: Option<&Integer>,
            direction: Option<&Integer>,
            stream: Option<&Integer>,
        ) {
            let (to, from) = $ends(to, from, count, offset)?;
            Order::queued(direction, stream)?.copy(&to, &from)
        }
    })*};
}

symbol_copies! {
    memcpy_to_symbol memcpy_to_symbol_async symbol_and_other;
    memcpy_from_symbol memcpy_from_symbol_async other_and_symbol;
}
