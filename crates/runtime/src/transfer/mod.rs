//! Copies and fills of strided data, wherever it is.

mod fill;
mod plan;
#[cfg(test)]
mod tests;
mod view;

pub use fill::{fill, fill_on};
use plan::Plan;
pub use view::{Axis, View, extent_of};

use crate::context::{self, Context};
use crate::{Error, MemoryKind, Result, Stream, blocks, memory, statics};

/// Whether the host may go on while a transfer that involves its memory is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Wait,
    Asynchronous,
}

/// A view at its device address.
#[derive(Clone, Copy)]
struct Placed {
    view: View,
    kind: MemoryKind,
    /// The variable's own default stream.
    stream: Option<Stream>,
}

impl Placed {
    fn new(view: &View) -> Result<Placed> {
        let view = View { address: statics::translate(view.address)?, ..*view };
        let Some(block) = blocks::containing(view.address) else {
            let kind = memory::classify(view.address);
            return if view.address == 0 { Err(Error::INVALID_VALUE) } else { Ok(Placed { view, kind, stream: None }) };
        };
        // A GPU's driver makes the same check.
        let span = view.span();
        if block.origin != blocks::Origin::Registered
            && (span.start < block.address || span.end > block.address + block.bytes)
        {
            return Err(Error::INVALID_VALUE);
        }
        Ok(Placed { view, kind: block.kind, stream: block.stream })
    }

    fn on_host(view: View) -> Placed {
        Placed { view, kind: MemoryKind::Host, stream: None }
    }

    fn is_on_device(&self) -> bool {
        matches!(self.kind, MemoryKind::Device | MemoryKind::Managed)
    }

    fn with(&self, view: View) -> Placed {
        Placed { view, ..*self }
    }
}

/// An assignment: on the default stream, and complete on return as far as the host can tell. The views have the same
/// number of bytes, and may differ in shape or overlap.
pub fn copy(to: &View, from: &View) -> Result<()> {
    copy_on(to, from, None, Completion::Wait)
}

/// Without a stream, it takes the default stream of either variable, or else the thread's.
pub fn copy_on(to: &View, from: &View, stream: Option<Stream>, completion: Completion) -> Result<()> {
    if to.bytes() != from.bytes() {
        return Err(Error::INVALID_VALUE);
    }
    if to.bytes() == 0 {
        return Ok(());
    }
    let (to, from) = (Placed::new(to)?, Placed::new(from)?);
    if to.kind == MemoryKind::Host && from.kind == MemoryKind::Host && completion == Completion::Wait {
        return copy_on_host(&to.view, &from.view);
    }
    let stream = stream.or(to.stream).or(from.stream).unwrap_or_else(context::default_stream);
    let queue = Queue { context: context::current()?, stream };
    let involves_peer = completion == Completion::Wait && queue.wait_for_peers(&[&to, &from])?;
    let (to_span, from_span) = (to.view.span(), from.view.span());
    let overlap = to_span.start < from_span.end && from_span.start < to_span.end;
    match Plan::new(&to.view, &from.view) {
        Some(plan) if plan.is_identity() => {}
        Some(plan) if !overlap && is_direct(&plan, &to, &from, completion) => queue.run(&plan, &to, &from)?,
        _ => queue.stage(&to, &from)?,
    }
    let host_can_tell = to.kind != MemoryKind::Device || from.kind != MemoryKind::Device;
    if completion == Completion::Wait && host_can_tell || involves_peer { queue.wait() } else { Ok(()) }
}

// Rough costs, in the bytes that cross the bus in the same time.
const CALL_COST: usize = 64 << 10;
const ROW_COST: usize = 256;

/// What it costs to issue a plan, beyond moving its bytes.
fn overhead(plan: &Plan, crosses_bus: bool) -> usize {
    let calls = plan.pitched(MemoryKind::Device, MemoryKind::Device).calls();
    calls.saturating_mul(CALL_COST).saturating_add(if crosses_bus { plan.runs().saturating_mul(ROW_COST) } else { 0 })
}

/// Packs a view by rising address.
fn packing(view: &View, buffer: usize) -> (View, View) {
    let ascending = view.ascending();
    (ascending, View::contiguous(buffer, ascending.bytes()))
}

/// Compares a plan with staging in host memory, which copies every byte a few more times but needs fewer pieces.
fn is_direct(plan: &Plan, to: &Placed, from: &Placed, completion: Completion) -> bool {
    let direct = overhead(plan, to.is_on_device() != from.is_on_device());
    if plan.runs() == 1 || (completion == Completion::Asynchronous && plan.pitched(to.kind, from.kind).calls() == 1) {
        return true;
    }
    let upload = if to.is_on_device() { packing_overhead(&to.view) } else { 0 };
    let download = if from.is_on_device() { packing_overhead(&from.view).min(gaps_overhead(&from.view)) } else { 0 };
    direct <= upload + download + 4 * to.view.bytes()
}

fn packing_overhead(view: &View) -> usize {
    let (ascending, packed) = packing(view, 0);
    overhead(&plan_with_packed(&packed, &ascending), true)
}

/// The cost of reading a view together with its gaps, in one piece.
fn gaps_overhead(view: &View) -> usize {
    CALL_COST + view.span().len().saturating_sub(view.bytes())
}

fn plan_with_packed(to: &View, from: &View) -> Plan {
    Plan::new(to, from).expect("a contiguous view takes any shape")
}

fn host_buffer(bytes: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(bytes).map_err(|_| Error::OUT_OF_MEMORY)?;
    Ok(buffer)
}

fn copy_on_host(to: &View, from: &View) -> Result<()> {
    let (to_span, from_span) = (to.span(), from.span());
    let plan = Plan::new(to, from).filter(|_| to_span.end <= from_span.start || from_span.end <= to_span.start);
    let mut buffer = host_buffer(if plan.is_some() { 0 } else { to.bytes() })?;
    let packed = View::contiguous(buffer.as_mut_ptr() as usize, to.bytes());
    // SAFETY: both views are the host's memory, and each plan's two ends are apart.
    unsafe {
        match plan {
            Some(plan) => plan.run_on_host(),
            None => {
                plan_with_packed(&packed, from).run_on_host();
                plan_with_packed(to, &packed).run_on_host();
            }
        }
    }
    Ok(())
}

struct Queue {
    context: &'static Context,
    stream: Stream,
}

impl Queue {
    fn run(&self, plan: &Plan, to: &Placed, from: &Placed) -> Result<()> {
        plan.pitched(to.kind, from.kind).run(|copy| self.context.device.copy(copy, self.stream))
    }

    /// For two views of which one is contiguous, or that have one shape.
    fn copy(&self, to: &Placed, from: &Placed) -> Result<()> {
        self.run(&plan_with_packed(&to.view, &from.view), to, from)
    }

    fn wait(&self) -> Result<()> {
        self.context.wait_for(self.stream)
    }

    /// Waits for the work of each other device that owns one of `ends`, since the stream is ordered only with its own
    /// device's. Returns whether there is one. The caller must then wait for the transfer, for that device's later work.
    fn wait_for_peers(&self, ends: &[&Placed]) -> Result<bool> {
        let all @ [_, _, ..] = context::all() else { return Ok(false) };
        let find_owner = |end: &&Placed| match blocks::containing(end.view.address) {
            Some(block) => Some(block.device),
            None => self.context.device.find_owner(end.view.address),
        };
        let mut has_peer = false;
        for owner in ends.iter().filter(|end| end.is_on_device()).filter_map(find_owner) {
            if owner != self.context.ordinal {
                all[owner].wait()?;
                has_peer = true;
            }
        }
        Ok(has_peer)
    }

    /// Copies through a buffer, and waits.
    fn stage(&self, to: &Placed, from: &Placed) -> Result<()> {
        // Buffers do not outlive this call, so a graph cannot hold on to them.
        if self.context.device.capture_status(self.stream)? != 0 {
            return Err(Error::CAPTURE_UNSUPPORTED);
        }
        if to.is_on_device() && from.is_on_device() && self.stage_on_device(to, from)? {
            return Ok(());
        }
        let (_downloaded, source) = if from.is_on_device() { self.download(from)? } else { (Vec::new(), from.view) };
        self.wait()?;
        if !to.is_on_device() {
            return copy_on_host(&to.view, &source);
        }
        let mut buffer = host_buffer(to.view.bytes())?;
        let address = buffer.as_mut_ptr() as usize;
        copy_on_host(&to.view.packed_at(address), &source)?;
        let (ascending, packed) = packing(&to.view, address);
        self.copy(&to.with(ascending), &Placed::on_host(packed)).and(self.wait())
    }

    /// False when the host would do better, or the device has no room.
    fn stage_on_device(&self, to: &Placed, from: &Placed) -> Result<bool> {
        let bytes = to.view.bytes();
        let packed = View::contiguous(0, bytes);
        let cost = |view| overhead(&plan_with_packed(&packed, view), false);
        if bytes < 16 * CALL_COST || cost(&to.view).saturating_add(cost(&from.view)) > bytes {
            return Ok(false);
        }
        let Ok(address) = memory::allocate(MemoryKind::Device, bytes) else { return Ok(false) };
        let buffer = Placed { view: View { address, ..packed }, kind: MemoryKind::Device, stream: None };
        let copied = self.copy(&buffer, from).and_then(|()| self.copy(to, &buffer));
        copied.and(self.wait()).and(memory::free(address)).map(|()| true)
    }

    /// A buffer that holds the view's elements after the next wait, and where they are in it.
    fn download(&self, from: &Placed) -> Result<(Vec<u8>, View)> {
        if gaps_overhead(&from.view) < packing_overhead(&from.view) {
            let span = from.view.span();
            let mut buffer = host_buffer(span.len())?;
            let address = buffer.as_mut_ptr() as usize;
            let whole = |address| View::contiguous(address, span.len());
            self.copy(&Placed::on_host(whole(address)), &from.with(whole(span.start)))?;
            return Ok((buffer, View { address: address + (from.view.address - span.start), ..from.view }));
        }
        let mut buffer = host_buffer(from.view.ascending().bytes())?;
        let address = buffer.as_mut_ptr() as usize;
        let (ascending, packed) = packing(&from.view, address);
        self.copy(&Placed::on_host(packed), &from.with(ascending))?;
        Ok((buffer, from.view.packed_at(address)))
    }
}
