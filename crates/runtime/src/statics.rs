//! Static device variables. The host's copy of one is only a key, for storage that each device gets on first use.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fortlift_abi::image::SlotKind;

use crate::blocks::{self, Block, Origin};
use crate::context::{self, Context};
use crate::device::Contents;
use crate::{Error, MemoryKind, Result, Site, host_fault, images, lock, memory, segments, settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StaticKind {
    Device,
    Constant,
    /// Host code uses the variable where it is, and a GPU maps it.
    Managed,
}

#[derive(Clone, Copy, Debug)]
pub struct Static<'a> {
    /// The symbol through which device code reaches it, if any does.
    pub slot: Option<&'a [u8]>,
    pub address: usize,
    pub bytes: usize,
    /// Its storage starts as a copy of the host's bytes, and not as zeros.
    pub initialised: bool,
    pub kind: StaticKind,
    /// Its declaration and name.
    pub site: Site,
}

struct Key {
    range: Range<usize>,
    initialised: bool,
    kind: StaticKind,
    site: Site,
    /// For each device that has used it.
    storage: Vec<(usize, usize)>,
}

/// What a slot stands for on the host.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub address: usize,
    pub site: Site,
}

static KEYS: Mutex<BTreeMap<usize, Key>> = Mutex::new(BTreeMap::new());
/// By slot name. Separately loaded libraries may each define one, so each is listed with the object that registered it.
static SOURCES: Mutex<BTreeMap<Box<[u8]>, Registrations>> = Mutex::new(BTreeMap::new());

/// The sources of one link name.
type Registrations = Vec<(Option<usize>, Source)>;

// All keys lie between these, so other addresses need no lock.
static LOWEST: AtomicUsize = AtomicUsize::new(usize::MAX);
static END: AtomicUsize = AtomicUsize::new(0);

fn may_be_key(address: usize) -> bool {
    (LOWEST.load(Relaxed)..END.load(Relaxed)).contains(&address)
}

fn find(keys: &mut BTreeMap<usize, Key>, address: usize) -> Option<&mut Key> {
    keys.range_mut(..=address).next_back().map(|(_, key)| key).filter(|key| key.range.contains(&address))
}

/// Starts no device, and may be repeated. Views of one common block that overlap become one key.
pub fn register_static(variable: Static<'_>) {
    let Static { slot, address, bytes, initialised, kind, site } = variable;
    if let Some(slot) = slot {
        register_descriptor(slot, address, site);
    }
    let mut keys = lock(&KEYS);
    if bytes == 0 {
        return;
    }
    if let Some(known) = find(&mut keys, address).filter(|key| address + bytes <= key.range.end) {
        known.initialised |= initialised;
        return;
    }
    let mut key = Key { range: address..address + bytes, initialised, kind, site, storage: Vec::new() };
    while let Some((&start, other)) = keys.range(..key.range.end).next_back()
        && other.range.end > key.range.start
    {
        if !other.storage.is_empty() {
            drop(keys);
            let title = format!("{} overlaps device data of another size that is already in use", site.subject());
            crate::fatal(crate::codes::SIZE_MISMATCH, site, title, "declare the common block alike everywhere");
        }
        key.range = start.min(key.range.start)..other.range.end.max(key.range.end);
        key.initialised |= other.initialised;
        keys.remove(&start);
    }
    LOWEST.fetch_min(key.range.start, Relaxed);
    END.fetch_max(key.range.end, Relaxed);
    key.protect(libc::PROT_NONE);
    keys.insert(key.range.start, key);
}

/// Tells where the host keeps the descriptor of a module's allocatable or pointer, or a scalar one's address.
pub fn register_descriptor(slot: &[u8], address: usize, site: Site) {
    let (object, mut sources) = (segments::identify_object(slot.as_ptr().addr()), lock(&SOURCES));
    let known = sources.entry(slot.into()).or_default();
    if known.iter().all(|(other, _)| *other != object) {
        known.push((object, Source { address, site }));
    }
}

/// Updates the slots of the variable whose data has moved from `old_address` to `new_address`.
pub(crate) fn move_source(old_address: usize, new_address: usize) {
    for (_, source) in lock(&SOURCES).values_mut().flatten().filter(|(_, source)| source.address == old_address) {
        source.address = new_address;
    }
}

/// Prefers the variable of the executable or library that contains the name `slot`.
pub(crate) fn source_of(slot: &[u8]) -> Option<Source> {
    let (object, sources) = (segments::identify_object(slot.as_ptr().addr()), lock(&SOURCES));
    let known = sources.get(slot)?;
    known.iter().find(|(other, _)| *other == object).or(known.first()).map(|(_, source)| *source)
}

pub(crate) fn kind_of_key(address: usize) -> Option<MemoryKind> {
    may_be_key(address).then(|| find(&mut lock(&KEYS), address).map(|key| key.memory_kind()))?
}

/// For a signal handler, which must not wait.
pub(crate) fn site_of_key(address: usize) -> Option<Site> {
    find(&mut *KEYS.try_lock().ok()?, address).map(|key| key.site)
}

/// The current device's address for one inside a key. Any other is returned as it is.
#[inline]
pub fn translate(address: usize) -> Result<usize> {
    if may_be_key(address) { translate_on(context::selected, address) } else { Ok(address) }
}

pub fn translate_or_stop(address: usize, site: Site) -> usize {
    translate(address).unwrap_or_else(|error| context::require(Err(error), site, "reach").unwrap_or(0))
}

pub fn translate_on(context: impl FnOnce() -> &'static Context, address: usize) -> Result<usize> {
    let mut keys = lock(&KEYS);
    let Some(key) = find(&mut keys, address) else { return Ok(address) };
    let context = context();
    let storage = match key.storage.iter().find(|(device, _)| *device == context.ordinal) {
        Some(&(_, storage)) => storage,
        None => match key.create_storage(context) {
            // No statement could go on without the variable, and only its key knows its name.
            Err(Error::OUT_OF_MEMORY) => {
                let (kind, bytes, site) = (key.memory_kind(), key.range.len(), key.site);
                drop(keys);
                memory::stop_allocating(Error::OUT_OF_MEMORY, kind, bytes, site)
            }
            other => other?,
        },
    };
    Ok(storage + (address - key.range.start))
}

pub(crate) fn forget_storage(context: &Context) {
    lock(&KEYS).values_mut().for_each(|key| key.storage.retain(|(device, _)| *device != context.ordinal));
}

impl Key {
    fn memory_kind(&self) -> MemoryKind {
        if self.kind == StaticKind::Managed { MemoryKind::Managed } else { MemoryKind::Device }
    }

    fn create_storage(&mut self, context: &Context) -> Result<usize> {
        let (device, host, bytes) = (&context.device, self.range.start, self.range.len());
        let storage = if self.kind == StaticKind::Managed {
            match device.register(host, bytes, 0) {
                Err(Error::ALREADY_REGISTERED) => device.mapped_address(host)?,
                other => other?,
            }
        } else {
            let (storage, filled) = match self.constant_slot() {
                Some((image, slot)) => (device.slot_addresses(image, slot)?[0], false),
                None if self.initialised => (device.allocate(MemoryKind::Device, bytes, 0, Contents::Any)?, false),
                None => (device.allocate(MemoryKind::Device, bytes, 0, Contents::Zeros)?, true),
            };
            if !filled {
                self.protect(libc::PROT_READ);
                // Through a buffer: a GPU's driver may want to pin, for writing, the pages that it is given.
                // SAFETY: the key is the program's own variable, and now readable.
                let value = unsafe { std::slice::from_raw_parts(host as *const u8, bytes) }.to_vec();
                self.protect(libc::PROT_NONE);
                device.write_now(storage, value.as_ptr() as usize, bytes)?;
            }
            storage
        };
        crate::check::add_static(storage, bytes, self.initialised || self.kind == StaticKind::Managed, self.site);
        blocks::insert(Block::new(storage, bytes, self.memory_kind(), Origin::Static, context.ordinal));
        self.storage.push((context.ordinal, storage));
        Ok(storage)
    }

    /// The slot in constant memory that can be the whole key's storage.
    fn constant_slot(&self) -> Option<(&'static images::Image, usize)> {
        let is_this = |slot: &'static fortlift_abi::image::Slot| {
            slot.kind == SlotKind::Data
                && slot.size as usize >= self.range.len()
                && source_of(images::slot_symbol(slot).to_bytes())
                    .is_some_and(|source| source.address == self.range.start)
        };
        let images = if self.kind == StaticKind::Constant { images::all() } else { Vec::new() };
        images.into_iter().find_map(|image| Some((image, image.slots().iter().position(is_this)?)))
    }

    /// In strict mode, sets the host's access to the pages that hold nothing else.
    fn protect(&self, access: i32) {
        const PAGE: usize = 4096;
        let (start, end) = (self.range.start.next_multiple_of(PAGE), self.range.end / PAGE * PAGE);
        if start < end && self.kind != StaticKind::Managed && settings::strict() {
            host_fault::install();
            // SAFETY: the pages belong to a key, whose contents no correct host code uses.
            unsafe { libc::mprotect(start as *mut libc::c_void, end - start, access) };
        }
    }
}
