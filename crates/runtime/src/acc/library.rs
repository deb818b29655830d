//! What the routines of OpenACC's library do, in any language.

use std::cell::Cell;

use fortlift_abi::acc::{ANY_DEVICE, Action, Construct, device_kind as kind, queue};

use super::clauses::is_shared;
use super::devices::{self, DeviceType};
use super::item::{Item, extent};
use super::table::Lifetime;
use super::timing::Event;
use super::{Origin, Region, memory, queues};
use crate::context::{self, Context};
use crate::transfer::Completion;
use crate::{MemoryKind, Site, Stream, View, blocks, codes, fatal, require, translate_or_stop};

// The values of `acc_device_property_kind`.
pub const MEMORY: i64 = 1;
pub const FREE_MEMORY: i64 = 2;
const SHARED_MEMORY_SUPPORT: i64 = 3;
const NAME: i64 = 0x10001;
const VENDOR: i64 = 0x10002;
const DRIVER: i64 = 0x10003;

thread_local! {
    /// The last call of the library that the compiler could see.
    pub static CALLER: Cell<Origin> = Cell::default();
}

pub fn caller() -> Site {
    CALLER.take().site
}

fn open(construct: Construct, queue: Option<i64>) -> Option<Region> {
    Region::open(construct, CALLER.take(), queue.unwrap_or(queue::SYNCHRONOUS))
}

pub fn misuse(site: Site, title: &str, help: &str) -> ! {
    fatal(codes::BAD_OPENACC_ARGUMENT, site, title, help)
}

pub fn data_routine(construct: Construct, action: Action, item: Item, queue: Option<i64>) {
    if let Some(mut region) = open(construct, queue) {
        // The compiler names a call's site after its first argument.
        let name = region.site().name();
        region.apply(action, Item { name, ..item }, &|| String::from_utf8_lossy(name).into());
        region.close();
    }
}

/// The current device, if it has memory of its own.
fn separate_device() -> Option<&'static Context> {
    devices::current().filter(|device| !device.is_shared).map(|device| device.context)
}

/// The program may keep the returned address, so its buffer is pinned.
fn device_address(context: &'static Context, view: &View) -> Option<usize> {
    let shift = memory::ready(context).table.find_present(view).inspect(|it| it.pin()).map(|it| it.shift());
    let mapped = shift.map(|shift| view.address.wrapping_add(shift));
    mapped.or_else(|| is_shared(view.address).then(|| translate_or_stop(view.address, Site::UNKNOWN)))
}

pub fn is_present(view: &View) -> bool {
    separate_device().is_none_or(|context| {
        let table = &memory::ready(context).table;
        table.find_present(view).is_some() || table.is_covered_by_several(view) || is_shared(view.address)
    })
}

pub fn device_pointer(address: usize) -> usize {
    separate_device().map_or(address, |context| device_address(context, &View::contiguous(address, 0)).unwrap_or(0))
}

pub fn host_pointer(address: usize) -> usize {
    let managed = || (crate::classify(address) == MemoryKind::Managed).then_some(address);
    separate_device()
        .map_or(address, |context| memory::ready(context).table.host_address(address).or_else(managed).unwrap_or(0))
}

pub fn allocate(bytes: usize) -> usize {
    let kind = if separate_device().is_some() { MemoryKind::Device } else { MemoryKind::Host };
    if bytes == 0 { 0 } else { crate::allocate(kind, bytes).unwrap_or(0) }
}

pub fn free(address: usize) {
    let site = caller();
    if blocks::allocated_at(address).is_none() && separate_device().is_none() {
        // SAFETY: the program says that `acc_malloc` gave it, which was from the C library.
        return unsafe { libc::free(address as *mut _) };
    }
    if separate_device().is_some_and(|context| memory::of(context).table.host_address(address).is_some()) {
        let help = "end the mapping first, with `acc_unmap_data` or `exit data`";
        misuse(site, "this device memory is still mapped", help);
    }
    match crate::free(address) {
        Err(error) if !error.is_sticky() => {
            misuse(site, "`acc_malloc` did not give this address", "free each block once")
        }
        other => _ = require(other, site, "free"),
    }
}

pub fn map_data(host: Item, device: usize) {
    let Some(region) = open(Construct::EnterData, None).filter(|region| !region.is_shared) else { return };
    let item = Item { name: region.site().name(), ..host };
    let (range, device) = (extent(&item.view), translate_or_stop(device, region.site()));
    if !is_shared(device) || range.is_empty() {
        let help = "give it a size above 0, and memory from `acc_malloc` or a `device` array";
        misuse(region.site(), "`acc_map_data` has no device memory to map", help);
    }
    let mut memory = memory::ready(region.context());
    if let Some(other) = memory.table.overlapping(&range).flat_map(|buffer| &buffer.mappings).next() {
        let title = format!("{} is already present\nit was mapped at {}", region.site().subject(), other.site.place());
        misuse(region.site(), &title, "end that mapping first");
    }
    memory.map_external(&region.work, &item, device, String::from_utf8_lossy(item.name).into());
    drop(memory);
    region.close();
}

pub fn unmap_data(address: usize) {
    let site = caller();
    let Some(context) = separate_device() else { return };
    let memory = &mut *memory::of(context);
    let mappings = memory.table.holding(&(address..address)).into_iter().flat_map(|buffer| &buffer.mappings);
    let mut external = mappings.filter(|mapping| mapping.lifetime == Lifetime::Mapped && mapping.host.start == address);
    match external.next().map(|mapping| (mapping.id(), mapping.structured)) {
        Some((id, 0)) => _ = memory.discard_mapping(context, id),
        None if memory.freed_external.remove(&address) => {}
        Some(_) => misuse(site, &format!("a region still uses {}", site.subject()), "unmap it after the region"),
        None => misuse(site, &format!("`acc_map_data` did not map {}", site.subject()), "use `exit data` for it"),
    }
}

pub fn copy(event: Event, to: usize, from: usize, bytes: usize, queue: Option<i64>) {
    let (to, from) = (View::contiguous(to, bytes), View::contiguous(from, bytes));
    let Some(region) = open(Construct::Update, queue) else {
        require(crate::copy(&to, &from), Site::UNKNOWN, "copy");
        return;
    };
    memory::transfer(&region.work, event, &to, &from, region.site().name(), Completion::Asynchronous);
    region.close();
}

/// Each end is a host address and a device's number.
pub fn copy_between_devices(to: (usize, i64), from: (usize, i64), bytes: usize, queue: Option<i64>) {
    if separate_device().is_none() {
        return copy(Event::Upload, to.0, from.0, bytes, queue);
    }
    let (before, source, site) = (context::selected(), devices::numbered(from.1), CALLER.get().site);
    if queue.is_none_or(queue::is_synchronous) {
        // The copy is in a stream of the source, which does not wait for the destination's kernels.
        require(devices::numbered(to.1).wait(), site, "copy");
    }
    let [to, from] = [to, from].map(|(address, device)| {
        let context = devices::numbered(device);
        require(context.device.select(), site, "reach");
        device_address(context, &View::contiguous(address, bytes)).unwrap_or_else(|| {
            let title = format!("an argument of `acc_memcpy_d2d` is not present on device {}", context.ordinal);
            fatal(codes::NOT_PRESENT, site, title, "put it on that device first, with `enter data`")
        })
    });
    require(source.device.select(), site, "reach");
    copy(Event::Upload, to, from, bytes, queue);
    require(before.device.select(), site, "reach");
}

/// For all queues, unless one is `awaited`.
pub fn wait(awaited: Option<i64>, queue: Option<i64>, device: Option<i64>) {
    if let Some(region) = open(Construct::Wait, queue) {
        region.wait_for(awaited, device.unwrap_or(ANY_DEVICE));
    }
}

pub fn is_idle(queue: Option<i64>, device: Option<i64>) -> bool {
    devices::current()
        .is_none_or(|current| queues::is_idle(device.map_or(current.context, devices::numbered), queue, Site::UNKNOWN))
}

/// The position, from 0, of a queue that is idle. `None` if all are the synchronous one.
pub fn wait_any(values: impl Iterator<Item = i64>, device: Option<i64>) -> Option<i32> {
    let queued: Vec<_> = (0..).zip(values).filter(|(_, value)| !queue::is_synchronous(*value)).collect();
    while !queued.is_empty() {
        if let Some((position, _)) = queued.iter().find(|(_, value)| is_idle(Some(*value), device)) {
            return Some(*position);
        }
        std::thread::yield_now();
    }
    None
}

pub fn stream_of(queue: i64) -> Stream {
    let queue = queues::named(queue, Site::UNKNOWN);
    devices::current().map_or(Stream::NULL, |device| queues::stream(device.context, queue, Site::UNKNOWN))
}

pub fn set_stream(queue: i64, stream: Stream) {
    let queue = queues::named(queue, caller());
    if let Some(device) = devices::current() {
        queues::set_stream(device.context, queue, stream);
    }
}

pub fn device_type() -> i32 {
    (if devices::current_type() == DeviceType::Nvidia { kind::NVIDIA } else { kind::HOST }) as i32
}

fn memory_property(context: &Context, property: i64) -> usize {
    match property {
        MEMORY => context.device.total_memory().unwrap_or(0),
        FREE_MEMORY => {
            let pooled_bytes = memory::of(context).pool.bytes;
            context.device.memory_info().map_or(0, |info| info.free + pooled_bytes)
        }
        _ => 0,
    }
}

pub fn property(number: i64, kind: i64, which: i64) -> usize {
    match devices::resolve(kind) {
        Some(DeviceType::Nvidia) => memory_property(devices::get_queried_device(kind, number), which),
        other => (other.is_some() && which == SHARED_MEMORY_SUPPORT).into(),
    }
}

pub fn current_property(which: i64) -> usize {
    separate_device().map_or(0, |context| memory_property(context, which))
}

/// Empty if there is no such property.
pub fn text_property(number: i64, kind: i64, which: i64) -> String {
    let resolved = devices::resolve(kind);
    let device = (resolved == Some(DeviceType::Nvidia)).then(|| &devices::get_queried_device(kind, number).device);
    match (device, which) {
        (Some(device), NAME) => device.name().unwrap_or_default(),
        (Some(device), VENDOR) => if device.is_cpu() { "fortlift" } else { "NVIDIA" }.into(),
        (Some(device), DRIVER) => device.driver_version().unwrap_or(0).to_string(),
        (None, NAME) if resolved.is_some() => "host".into(),
        _ => String::new(),
    }
}

pub fn empty_pool() {
    separate_device().into_iter().for_each(|context| _ = memory::of(context).pool.empty());
}

pub fn print_table() {
    let Some(context) = separate_device() else { return };
    let mut text = format!("Present table of device {}\n", context.ordinal);
    let memory = memory::ready(context);
    for (buffer, it) in memory.table.buffers().flat_map(|buffer| buffer.mappings.iter().map(move |it| (buffer, it))) {
        let (host, device, size) = (it.host.start, it.host.start.wrapping_add(buffer.shift()), it.host.len());
        text += &format!("host:{host:#x} device:{device:#x} size:{size} presentcount:{}+{}", it.structured, it.dynamic);
        text += &format!(" name:{} at:{}\n", it.label, it.site.place());
    }
    crate::report::say(&text);
}

/// Defines routines that programs call, each as one expression.
macro_rules! exports {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)? = $body:expr;)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $ty),*) $(-> $result)? {
            $body
        }
    )*};
}
pub(super) use exports;
