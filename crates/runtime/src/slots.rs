//! Brings up to date the globals through which kernels reach module variables.

use std::borrow::Cow;

use fortlift_abi::image::{Slot, SlotKind};

use crate::acc::{self, declared};
use crate::context::Context;
use crate::device::{Contents, Pitched, PitchedCopy};
use crate::images::{self, Image};
use crate::statics::{self, Source};
use crate::{Kernel, MemoryKind, Result, Site, Stream, codes, fatal, lock};

/// One device's slots.
#[derive(Default)]
pub struct Table {
    /// By image, then by slot.
    states: Vec<Vec<State>>,
    open_captures: usize,
    /// Tells one period of capturing from the next.
    capture_period: u64,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Unset,
    Final,
    /// It holds this address for good.
    Address(usize),
    /// Constant data whose storage is elsewhere: in another image, or with the rest of its common block.
    CopyOf {
        slot: usize,
        storage: usize,
        bytes: usize,
    },
    Mirror(Mirror),
}

#[derive(Clone)]
struct Mirror {
    copies: Vec<usize>,
    source: Source,
    mirrors: Mirrored,
    /// What it mirrors, as that was when last sent.
    sent: Box<[u8]>,
    /// The device address in that.
    base: usize,
    captured_in: Option<u64>,
}

#[derive(Clone, Copy)]
enum Mirrored {
    Descriptor,
    /// That of a variable in OpenACC's `declare`, with the address of its device copy.
    DeclaredDescriptor,
    /// The address of the device copy of such a variable, which has this size.
    DeclaredAddress(usize),
}

/// Costs a comparison for each allocatable or pointer that the kernel uses, unless one has changed.
pub fn refresh(context: &'static Context, kernel: &'static Kernel, stream: Stream, site: Site) -> Result<()> {
    let indices = images::items(&kernel.table.slots);
    if indices.is_empty() {
        return Ok(());
    }
    let image = kernel.image;
    let table = &mut *lock(&context.slots);
    if table.states.len() <= image.id {
        table.states.resize(image.id + 1, Vec::new());
    }
    let states = &mut table.states[image.id];
    states.resize(image.slots().len(), State::Unset);
    let capturing = table.open_captures > 0;
    let capture = (capturing && context.device.capture_status(stream)? != 0).then_some(table.capture_period);
    for &index in indices {
        let state = &mut states[index as usize];
        if matches!(state, State::Unset) {
            *state = set_up(context, image, index as usize, site)?;
        }
        match state {
            State::Unset | State::Final | State::Address(_) => {}
            &mut State::CopyOf { slot, storage, bytes } => {
                let end = |address| Pitched { address, kind: MemoryKind::Device, pitch: 0, height: 0 };
                let copy = PitchedCopy { to: end(slot), from: end(storage), width: bytes, rows: 1, layers: 1 };
                context.device.copy(&copy, stream)?;
            }
            State::Mirror(mirror) => {
                if capturing && mirror.is_stale(context) && mirror.captured_in == Some(table.capture_period) {
                    let title = format!(
                        "{} has changed since a kernel that uses it was captured",
                        mirror.source.site.subject()
                    );
                    let help =
                        "a graph sees one allocation or target of a module variable: pass it as an argument instead";
                    fatal(codes::CHANGED_DURING_CAPTURE, site, title, help);
                }
                mirror.update(context, capturing)?;
                mirror.captured_in = capture.or(mirror.captured_in);
            }
        }
    }
    Ok(())
}

/// Whether the data of a module variable that the kernel uses is at such an address, as of the last [`refresh`].
pub fn any_variable_at(context: &'static Context, kernel: &'static Kernel, test: impl Fn(usize) -> bool) -> bool {
    let address = |state: &State| match state {
        State::Address(address) => Some(*address),
        State::Mirror(mirror) => Some(mirror.base),
        _ => None,
    };
    let table = lock(&context.slots);
    let states = images::items(&kernel.table.slots).iter().map(|at| &table.states[kernel.image.id][*at as usize]);
    states.filter_map(address).any(test)
}

/// Before a graph runs: its kernels see the module's variables as they are then.
pub fn refresh_captured(context: &'static Context) -> Result<()> {
    let table = &mut *lock(&context.slots);
    let capturing = table.open_captures > 0;
    table.states.iter_mut().flatten().try_for_each(|state| match state {
        State::Mirror(mirror) if mirror.captured_in.is_some() => mirror.update(context, capturing),
        _ => Ok(()),
    })
}

impl Table {
    pub fn capture_began(&mut self) {
        self.capture_period += u64::from(self.open_captures == 0);
        self.open_captures += 1;
    }

    pub fn capture_ended(&mut self) {
        self.open_captures = self.open_captures.saturating_sub(1);
    }
}

fn set_up(context: &'static Context, image: &'static Image, index: usize, site: Site) -> Result<State> {
    crate::managed_statics::prepare();
    let entry = &image.slots()[index];
    let copies = context.device.slot_addresses(image, index)?;
    let (slot, bytes) = (copies[0], entry.size as usize);
    let storage = || statics::translate_on(|| context, source(entry, site).address);
    let declared_size = || declared::size_of_named(source(entry, site).address);
    let mirror = |mirrors| {
        let (source, copies) = (source(entry, site), copies.clone());
        let mut mirror = Mirror { copies, source, mirrors, sent: vec![0; bytes].into(), base: 0, captured_in: None };
        mirror.send(context).map(|()| State::Mirror(mirror))
    };
    let address = match entry.kind {
        SlotKind::Address => match declared_size() {
            Some(size) => return mirror(Mirrored::DeclaredAddress(size)),
            None => storage()?,
        },
        SlotKind::Fault => context.fault_record()?,
        SlotKind::GridBarrier => context.device.allocate(MemoryKind::Device, 8, 0, Contents::Zeros)?,
        SlotKind::Data if bytes == 0 || storage()? == slot => return Ok(State::Final),
        SlotKind::Data => return Ok(State::CopyOf { slot, storage: storage()?, bytes }),
        SlotKind::Descriptor if declared_size().is_some() => return mirror(Mirrored::DeclaredDescriptor),
        SlotKind::Descriptor => return mirror(Mirrored::Descriptor),
    };
    for copy in copies {
        context.device.write_now(copy, &raw const address as usize, size_of::<usize>())?;
    }
    Ok(State::Address(address))
}

fn source(slot: &'static Slot, site: Site) -> Source {
    let symbol = images::slot_symbol(slot);
    statics::source_of(symbol.to_bytes()).unwrap_or_else(|| {
        let title = format!("the kernel uses `{}`, which no host code declares", symbol.to_string_lossy());
        fatal(codes::MISSING_DEVICE_CODE, site, title, "compile the module that declares it again, and link its object")
    })
}

impl Mirror {
    fn current(&self, context: &'static Context) -> Cow<'static, [u8]> {
        if let Mirrored::DeclaredAddress(size) = self.mirrors {
            let variable = crate::View::contiguous(self.source.address, size);
            return declared::device_address(context, &variable).to_ne_bytes().to_vec().into();
        }
        // SAFETY: the source is a static descriptor of the program's, and the slot has its size.
        let mut value =
            Cow::from(unsafe { std::slice::from_raw_parts(self.source.address as *const u8, self.sent.len()) });
        if let Mirrored::DeclaredDescriptor = self.mirrors {
            acc::translate_descriptor(context, value.to_mut());
        }
        value
    }

    fn is_stale(&self, context: &'static Context) -> bool {
        *self.sent != *self.current(context)
    }

    fn update(&mut self, context: &'static Context, capturing: bool) -> Result<()> {
        if !self.is_stale(context) {
            return Ok(());
        }
        // Kernels in any stream may still be reading the old value. A wait would spoil a capture.
        if !capturing {
            context.wait()?;
        }
        self.send(context)
    }

    fn send(&mut self, context: &'static Context) -> Result<()> {
        let current = self.current(context);
        let mut value = current.to_vec();
        // A pointer's target may be a key.
        if let Some(base) = value.first_chunk_mut() {
            self.base = statics::translate_on(|| context, usize::from_ne_bytes(*base))?;
            *base = self.base.to_ne_bytes();
        }
        for copy in &self.copies {
            context.device.write_now(*copy, value.as_ptr() as usize, value.len())?;
        }
        self.sent = current.into();
        Ok(())
    }
}
