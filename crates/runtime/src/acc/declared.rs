//! Variables that a `declare` directive keeps on the device: static ones, and allocations until they are freed.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fortlift_abi::acc::{Action, Construct};

use super::devices::{self, DeviceType};
use super::item::{Item, extent};
use super::memory::{self, Initialization, Memory};
use super::table::Lifetime;
use super::trace::Work;
use super::{Origin, Region};
use crate::context::Context;
use crate::{Stream, View, lock};

#[derive(Clone)]
struct Static {
    item: Item,
    label: String,
    origin: Origin,
    copies_in: bool,
}

static STATICS: Mutex<Vec<Static>> = Mutex::new(Vec::new());
static STATIC_COUNT: AtomicUsize = AtomicUsize::new(0);
/// The size of each variable that device routines may name, or 0 for a descriptor, by its address.
static NAMED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// True the first time.
pub(super) fn name(address: usize, bytes: usize) -> bool {
    lock(&NAMED).insert(address, bytes).is_none()
}

pub fn size_of_named(address: usize) -> Option<usize> {
    lock(&NAMED).get(&address).copied()
}

/// Starts no device, and may be repeated. Each device maps the variable when it is first used.
pub(super) fn add_static(action: Action, item: Item, label: String, origin: Origin) {
    let mut statics = lock(&STATICS);
    if name(item.view.address, item.view.bytes()) && action != Action::Link && item.view.bytes() > 0 {
        statics.push(Static { item, label, origin, copies_in: action == Action::CopyIn });
        STATIC_COUNT.store(statics.len(), Relaxed);
    }
}

pub(super) fn map_statics(memory: &mut Memory, context: &'static Context) {
    if memory.declared == STATIC_COUNT.load(Relaxed) {
        return;
    }
    let fresh = lock(&STATICS)[memory.declared..].to_vec();
    memory.declared += fresh.len();
    for Static { item, label, origin, copies_in } in fresh {
        if memory.mark_declared(&item.view) {
            continue;
        }
        let construct = Construct::EnterData;
        let work = Work { context, stream: Stream::NULL, queue: None, origin, construct, has_issued: false.into() };
        let Some(id) = memory.map(&work, &item, label) else { continue };
        memory.mark_declared(&item.view);
        let initialization = if copies_in { Initialization::HostValues } else { Initialization::Zeros };
        memory.initialize(&work, &item, initialization, &[id.serial]);
        if let Some(buffer) = memory.table.get_buffer_mut(id.address).filter(|it| !copies_in && !it.is_merged) {
            crate::check::mapped_as_zeros(buffer.device);
        }
        _ = context.wait_for(Stream::NULL);
    }
}

/// What a device routine's slot holds for declared data at this address: null while it is absent.
pub fn device_address(context: &'static Context, view: &View) -> usize {
    let address = view.address;
    if address == 0 || devices::current_type() == DeviceType::Multicore {
        return address;
    }
    match memory::ready(context).table.piece_of(&extent(view)) {
        Some(piece) => address.wrapping_add(piece.acquire_shift()),
        None if view.bytes() == 0 || super::clauses::is_shared(address) => address,
        None => 0,
    }
}

impl Memory {
    /// Makes the mapping that contains `view` last as long as its variable. Returns false if there is none.
    fn mark_declared(&mut self, view: &View) -> bool {
        let Some(buffer) = self.table.get_buffer_mut(extent(view).start) else { return false };
        let Some(index) = buffer.find_containing(view, |_| true) else { return false };
        let mapping = &mut buffer.mappings[index];
        if mapping.lifetime == Lifetime::Counted {
            mapping.lifetime = Lifetime::Declared;
        }
        true
    }
}

impl Region {
    /// Maps an allocation, unless it has been already, until the host frees it.
    pub(super) fn tie(&mut self, action: Action, item: Item, label: super::clauses::Label) {
        let view = item.view;
        if self.is_shared || view.address == 0 || self.find(&view).is_some() {
            return;
        }
        self.apply(action, item, label);
        memory::of(self.context()).mark_declared(&view);
    }
}
