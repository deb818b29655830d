//! Launching a compute construct's kernels: the routines that `modules/fortlift_kernels.f90` declares.
//!
//! They have the conventions of [`crate::entry`], and add to those of [`crate::loops`].

use fortlift_offload::{Demand, WORD_BYTES};

use super::Handle;
use crate::entry::{View, constant, site, take_launch};
use crate::loops::{self, Nest, trip_count};
use crate::transfer::{Completion, copy_on};
use crate::{Site, require};

/// The product of the trip counts. The kernel may never reach a loop whose step is 0.
///
/// # Safety
/// There are this many ranges.
unsafe fn iterations(count: usize, ranges: *const [i64; 3]) -> u64 {
    // SAFETY: the caller's promise.
    let ranges = (0..count).map(|at| unsafe { *ranges.add(at) });
    let trips = ranges.map(|range| if range[2] == 0 { 0 } else { trip_count(range, Site::UNKNOWN) });
    trips.fold(1, u64::saturating_mul).min(i64::MAX as u64 - WORD_BYTES)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_trips_(most: &mut u64, count: usize, ranges: *const [i64; 3]) {
    // SAFETY: the caller counted them.
    *most = (*most).max(unsafe { iterations(count, ranges) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_nonconforming_(
    last: i64,
    other: i64,
    operand: *const u8,
    text: *const u8,
    operand_length: usize,
    length: usize,
) {
    // SAFETY: both are constants.
    let (operand, site) = unsafe { (String::from_utf8_lossy(constant(operand, operand_length)), site(text, length)) };
    let [expected, actual] = [last, other].map(|last| last.saturating_add(1).max(0));
    let title = format!("`{operand}` has an extent of {actual}, but another array of this statement has {expected}");
    let help = "allocate the target before the region, and take sections of one shape";
    crate::fatal(crate::codes::SHAPES_DIFFER, site, title, help)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_size_(bytes: &mut u64, count: usize, ranges: *const [i64; 3]) {
    // SAFETY: the caller counted them.
    let all = bytes.saturating_mul(unsafe { iterations(count, ranges) });
    *bytes = all.min(i64::MAX as u64 - WORD_BYTES).next_multiple_of(WORD_BYTES);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_plan_(
    nest: &mut Nest,
    demand: &Demand,
    work: u64,
    table: *const u64,
    addresses: *mut usize,
    link_name: *const u8,
    length: usize,
) {
    // SAFETY: the name is a constant, and the rest is as for any loop.
    unsafe { loops::plan(nest, work, Some(demand), table, addresses, constant(link_name, length)) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_find_(region: &Handle, view: &mut View, name: *const u8, length: usize) {
    // SAFETY: the name is a constant.
    let (region, name) = (region.region(), unsafe { constant(name, length) });
    let found = region.find_within(view.base, view.extent());
    view.base = found.unwrap_or_else(|| region.device_address(&view.strided(), name));
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_kernel_fetch_(region: &Handle, to: usize, from: usize, bytes: usize) {
    region.region().fetch(&crate::View::contiguous(to, bytes), &crate::View::contiguous(from, bytes));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_reach_(
    region: &Handle,
    array: &View,
    subscripts: *const i64,
    text: *const u8,
    length: usize,
) {
    // SAFETY: there is a subscript for each dimension, and the site is a constant.
    let (subscripts, site) = unsafe { (std::slice::from_raw_parts(subscripts, array.rank), site(text, length)) };
    let mut address = array.base;
    for (dim, subscript) in subscripts.iter().enumerate() {
        let is_unsized = dim + 1 == array.rank && array.upper[dim] < array.lower[dim];
        // What is outside the array itself is no fault of a data clause.
        if *subscript < array.lower[dim] || *subscript > array.upper[dim] && !is_unsized {
            return;
        }
        address = address.wrapping_add_signed((subscript - array.lower[dim]).wrapping_mul(array.stride[dim]) as isize);
    }
    let label = || {
        let subscripts: Vec<_> = subscripts.iter().map(i64::to_string).collect();
        format!("{}({})", String::from_utf8_lossy(array.name()), subscripts.join(","))
    };
    region.region().require_element(array.base, address, &label, site);
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_kernel_snapshot_(nest: &Nest, view: &mut View, address: usize) {
    let copy = view.contiguous_at(address);
    if view.base != 0 {
        // The host may change its array as soon as this returns.
        let copied = copy_on(&copy.strided(), &view.strided(), Some(nest.stream()), Completion::Wait);
        require(copied, nest.site.named(view.name()), "copy");
    }
    *view = copy;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_kernel_launch_(nest: &Nest, region: &Handle, link_name: *const u8, length: usize) {
    // SAFETY: the name is a constant.
    let (pending, arguments) = take_launch(unsafe { constant(link_name, length) });
    require(region.region().launch(arguments, &pending.configuration, nest.site), nest.subject(), "compute");
}
