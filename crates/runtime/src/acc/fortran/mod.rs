//! The routines that generated Fortran calls, as `modules/fortlift_regions.f90` declares them.
//!
//! They follow gfortran's conventions, and their one safety condition is that the compiler wrote the call.

mod bounds;
mod library;

use fortlift_abi::acc::{Action, Construct, Target, flag};
use fortlift_gfortran::layout::{Descriptor, Dimension};

use super::clauses::stop_absent;
use super::item::{Item, Pointer};
use super::library::{CALLER, caller};
use super::{Origin, Region, declared, devices, memory, queues};
use crate::entry::{View, constant, dimensions, site};
use crate::{Stream, codes, fatal, register_descriptor};

/// `type(fortlift_region)`.
#[repr(C)]
pub struct Handle {
    stream: Stream,
    /// Null if the directive does nothing, or its region runs on the host.
    state: Option<Box<Region>>,
    /// 1 if some array may be only partly present.
    has_parts: u64,
}

impl Handle {
    /// Generated code asks only where the region is on a device.
    pub fn region(&self) -> &Region {
        self.state.as_deref().expect("the region is open")
    }
}

/// # Safety
/// Both are constants of the program.
unsafe fn origin(text: *const u8, length: usize, function: *const u8, function_length: usize) -> Origin {
    // SAFETY: the caller's promise.
    unsafe { Origin { site: site(text, length), function: constant(function, function_length) } }
}

/// The name with the bounds that `section` has in `array`.
fn label(section: &View, array: &View) -> String {
    let name = String::from_utf8_lossy(array.name());
    let strides = &array.stride[..array.rank];
    if array.rank == 0 || array.base == 0 || strides.iter().any(|stride| *stride <= 0) || !strides.is_sorted() {
        return String::from_utf8_lossy(section.name()).into();
    }
    let range = section.extent();
    if range.is_empty() {
        return String::from_utf8_lossy(section.name()).into();
    }
    let mut offsets = [range.start, range.end - 1].map(|address| address.wrapping_sub(array.base) as i64);
    let mut bounds: Vec<_> = (0..array.rank)
        .rev()
        .map(|dim| {
            let [first, last] = offsets.map(|offset| array.lower[dim] + offset.div_euclid(strides[dim]));
            offsets = offsets.map(|offset| offset.rem_euclid(strides[dim]));
            format!("{first}:{last}")
        })
        .collect();
    bounds.reverse();
    format!("{name}({})", bounds.join(","))
}

fn item_of(view: &View, flags: i64) -> Item {
    Item { name: view.name(), ..Item::plain(view.strided(), flags) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_region_open_(
    handle: *mut Handle,
    construct: Construct,
    queue: i64,
    text: *const u8,
    function: *const u8,
    length: usize,
    function_length: usize,
) {
    // SAFETY: both texts are constants, and the handle is the caller's variable.
    unsafe {
        let region = Region::open(construct, origin(text, length, function, function_length), queue);
        handle.write(Handle {
            stream: region.as_ref().map_or(Stream::NULL, Region::stream),
            state: region.map(Box::new),
            has_parts: 0,
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_region_wait_(handle: &Handle, queue: i64, is_for_all: i64, device: i64) {
    handle.region().wait_for((is_for_all == 0).then_some(queue), device);
}

/// `pointers` has a count, and then the offset and the size of each pointer within an element.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_region_item_(
    handle: &mut Handle,
    action: Action,
    flags: i64,
    view: &View,
    array: &View,
    pointer: usize,
    pointer_bytes: usize,
    pointers: *const usize,
) {
    // SAFETY: the list is as long as it says.
    let (pairs, _) = unsafe { std::slice::from_raw_parts(pointers.add(1), 2 * *pointers) }.as_chunks();
    let item = Item {
        array: array.base,
        pointer: (pointer != 0).then_some(Pointer { address: pointer, bytes: pointer_bytes }),
        inner_pointers: pairs.iter().map(|&[offset, bytes]| offset..offset + bytes).collect(),
        ..item_of(view, flags)
    };
    if let Some(region) = &mut handle.state {
        let apply = if item.has(flag::ESTIMATE) { Region::apply_estimate } else { Region::apply };
        apply(region, action, item, &|| label(view, array));
        handle.has_parts |= u64::from(region.holds_part_of(array.base, array.extent()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_region_tie_(handle: &mut Handle, action: Action, view: &View) {
    if let Some(region) = &mut handle.state {
        region.tie(action, item_of(view, 0), &|| label(view, view));
    }
}

/// Gives `array` its device address. `section` is the part that the clause names.
#[unsafe(no_mangle)]
extern "C" fn fortlift_region_use_(handle: &Handle, flags: i64, section: &View, array: &mut View) {
    let (region, item) = (handle.region(), item_of(section, flags));
    if array.base == 0 {
        return;
    }
    match region.find(&item.view) {
        Some(address) => array.base = array.base.wrapping_add(address.wrapping_sub(section.base)),
        None if item.has(flag::IF_PRESENT) || item.view.bytes() == 0 && !item.has(flag::UNSIZED) => {}
        None => stop_absent(&region.work, &memory::ready(region.context()).table, &item, &label(section, array)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_region_settle_(handle: &Handle) {
    handle.region().settle();
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_region_close_(handle: &mut Handle) {
    if let Some(region) = handle.state.take() {
        region.close();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_region_needs_device_(text: *const u8, length: usize) {
    // SAFETY: the site is a constant.
    let site = unsafe { site(text, length) };
    let help =
        "run it on the device: make its `if` true and its `self` false, and choose a device type other than `host`";
    fatal(codes::NEEDS_DEVICE, site, "this region uses device data or device code, so it cannot run on the host", help)
}

/// Makes an allocatable or a pointer, which holds one element, stand for the data of `view`.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_region_point_(object: *mut Descriptor, view: &View) {
    // SAFETY: gfortran allocated what the object holds, and the object has the view's rank.
    unsafe {
        libc::free(object.cast::<*mut libc::c_void>().replace(view.base as *mut _));
        if view.rank == 0 {
            return;
        }
        let (unit, mut offset) = ((view.element_bytes as i64).max(1), 0i64);
        for (dim, dimension) in dimensions(object, view.rank).iter_mut().enumerate() {
            *dimension = Dimension { stride: view.stride[dim] / unit, lower: view.lower[dim], upper: view.upper[dim] };
            offset = offset.wrapping_sub(dimension.lower.wrapping_mul(dimension.stride));
        }
        (*object).offset = offset;
    }
}

/// Keeps gfortran from freeing what an allocatable only stands for.
#[unsafe(no_mangle)]
extern "C" fn fortlift_region_unpoint_(base: &mut usize) {
    *base = 0;
}

/// The link name is empty if device code cannot name the variable.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_declare_static_(
    action: Action,
    view: &View,
    link_name: *const u8,
    text: *const u8,
    function: *const u8,
    name_length: usize,
    length: usize,
    function_length: usize,
) {
    // SAFETY: all three are constants.
    let (link_name, origin) =
        unsafe { (constant(link_name, name_length), origin(text, length, function, function_length)) };
    if !link_name.is_empty() {
        register_descriptor(link_name, view.base, origin.site.named(view.name()));
    }
    declared::add_static(action, item_of(view, 0), label(view, view), origin);
}

/// The link name ends in a blank.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_declare_descriptor_(object: usize, link_name: *const u8) {
    declared::name(object, 0);
    // SAFETY: the name is as that routine takes it.
    unsafe { crate::entry::fortlift_register_descriptor_(object, link_name) };
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_local_end_(view: &View) {
    memory::end_variable(&view.strided());
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_target_(target: Target) {
    devices::set_target(target);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_calling_(text: *const u8, function: *const u8, length: usize, function_length: usize) {
    // SAFETY: both are constants.
    CALLER.set(unsafe { origin(text, length, function, function_length) });
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_device_init_(kind: i64, number: i64) {
    devices::init(kind, number, caller());
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_device_set_(kind: i64, number: i64) {
    devices::set(kind, number, caller());
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_device_shutdown_(kind: i64, number: i64) {
    devices::shut_down(kind, number, caller());
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_default_queue_(queue: i64) {
    queues::set_default_queue(queue, caller());
}

/// The data that a slot's descriptor, or a scalar's address, stands for.
fn described(value: &[u8]) -> crate::View {
    let words: Vec<i64> = value.as_chunks().0.iter().map(|word| i64::from_ne_bytes(*word)).collect();
    match words[..] {
        [base, _, bytes, _, span, ref dims @ ..] if base != 0 => {
            let axis = |&[stride, lower, upper]: &[i64; 3]| crate::Axis {
                extent: Dimension { stride, lower, upper }.extent() as usize,
                stride: (stride * span.max(bytes)) as isize,
            };
            crate::View::new(base as usize, bytes as usize, dims.as_chunks().0.iter().map(axis))
        }
        _ => crate::View::contiguous(words.first().map_or(0, |base| *base as usize), 1),
    }
}

/// Gives a copy of a declared variable's descriptor its device address.
pub(crate) fn translate_descriptor(context: &'static crate::context::Context, value: &mut [u8]) {
    let address = declared::device_address(context, &described(value));
    value.iter_mut().zip(address.to_ne_bytes()).for_each(|(to, from)| *to = from);
}
