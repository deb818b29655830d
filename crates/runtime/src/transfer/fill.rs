//! Gives every element of a view one value.

use super::plan::{Step, each_position};
use super::view::List;
use super::{Axis, Completion, Placed, Queue, View, copy_on_host};
use crate::device::{MAX_PITCH, PitchedFill};
use crate::{Error, MemoryKind, Result, Stream, context};

/// Elements up to this size are written a word at a time, which needs no wait and can be captured in a graph.
const SMALL_ELEMENT: usize = 32;

/// How many elements are written that way before copies take over.
const SEED_ELEMENTS: usize = 16 << 10;

/// An assignment of a scalar, whose bytes are `element`, on the default stream.
pub fn fill(to: &View, element: &[u8]) -> Result<()> {
    fill_on(to, element, None, Completion::Wait)
}

pub fn fill_on(to: &View, element: &[u8], stream: Option<Stream>, completion: Completion) -> Result<()> {
    if element.len() != to.element_bytes {
        return Err(Error::INVALID_VALUE);
    }
    if to.bytes() == 0 {
        return Ok(());
    }
    let to = Placed::new(to)?;
    let to = to.with(to.view.ascending());
    if to.kind == MemoryKind::Host {
        let repeated = to.view.axes().iter().map(|axis| Axis { stride: 0, ..*axis });
        return copy_on_host(&to.view, &View::new(element.as_ptr() as usize, element.len(), repeated));
    }
    let stream = stream.or(to.stream).unwrap_or_else(context::default_stream);
    let queue = Queue { context: context::current()?, stream };
    let involves_peer = completion == Completion::Wait && queue.wait_for_peers(&[&to])?;
    let aligned = |unit: &usize| {
        to.view.address.is_multiple_of(*unit)
            && element.len().is_multiple_of(*unit)
            && to.view.axes().iter().all(|axis| axis.stride.unsigned_abs().is_multiple_of(*unit))
    };
    let unit = [4, 2].into_iter().find(aligned).unwrap_or(1);
    let is_uniform = element.chunks(unit).all(|word| *word == element[..unit]);
    // The driver sets two dimensions in a call. Each further one, and any longer pattern, grows by doubling.
    let mut done = View { axes: to.view.axes().iter().map(|axis| Axis { extent: 1, ..*axis }).collect(), ..to.view };
    if is_uniform {
        let at_once =
            if to.view.axes().first().is_some_and(|axis| axis.stride as usize == element.len()) { 2 } else { 1 };
        done.axes.iter_mut().zip(to.view.axes()).take(at_once).for_each(|(done, all)| *done = *all);
        queue.set(&done, &element[..unit])?;
    } else if element.len() <= SMALL_ELEMENT {
        if let Some(first) = done.axes.first_mut() {
            first.extent = to.view.axes[0].extent.min(SEED_ELEMENTS);
        }
        for (index, word) in element.chunks(unit).enumerate() {
            queue.set(&View { address: done.address + index * unit, element_bytes: unit, ..done }, word)?;
        }
    } else {
        let (to, from) =
            (View::contiguous(done.address, element.len()), View::contiguous(element.as_ptr() as usize, element.len()));
        super::copy_on(&to, &from, Some(stream), Completion::Wait)?;
    }
    for (index, all) in to.view.axes().iter().enumerate() {
        while done.axes[index].extent < all.extent {
            let filled = done.axes[index].extent;
            let mut part = done;
            part.axes[index].extent = filled.min(all.extent - filled);
            queue.copy(
                &to.with(View { address: done.address + filled * all.stride as usize, ..part }),
                &to.with(part),
            )?;
            done.axes[index].extent += part.axes[index].extent;
        }
    }
    if completion == Completion::Wait && to.kind != MemoryKind::Device || involves_peer { queue.wait() } else { Ok(()) }
}

impl Queue {
    /// Repeats a word of 1, 2 or 4 bytes over an ascending view.
    fn set(&self, to: &View, word: &[u8]) -> Result<()> {
        let mut value = [0; 4];
        value[..word.len()].copy_from_slice(word);
        let mut axes = to.byte_axes();
        let width = if axes.first().is_some_and(|axis| axis.stride == 1) { axes.remove(0).extent } else { 1 };
        let has_rows = axes.first().is_some_and(|axis| axis.stride as usize <= MAX_PITCH);
        let rows = if has_rows { axes.remove(0) } else { Axis { extent: 1, stride: 0 } };
        let outer: List<_> = axes.iter().map(|axis| Step { extent: axis.extent, to: axis.stride, from: 0 }).collect();
        let (value, unit, pitch) = (u32::from_le_bytes(value), word.len(), rows.stride as usize);
        each_position(&outer, to.address, 0, &mut |address, _| {
            let fill = PitchedFill { address, value, unit, count: width / unit, pitch, rows: rows.extent };
            self.context.device.fill(&fill, self.stream)
        })
    }
}
