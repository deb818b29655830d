//! Fortran data as generated code describes it.

use std::mem::MaybeUninit;
use std::ops::Range;

use fortlift_abi::host::Space;
use fortlift_gfortran::layout::MAX_RANK;

use super::descriptor::{AnyArray, TypeTable};
use super::{codes, constant};
use crate::{Axis, Site, fatal, translate_or_stop};

/// `type(fortlift_view)`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct View {
    /// The first element, never a key. 0 if the data is absent or not allocated.
    pub base: usize,
    pub element_bytes: usize,
    pub rank: usize,
    /// A [`Space`].
    pub space: i64,
    /// Not 0 if the runtime allocated it to stand in for other data.
    pub is_copy: i64,
    pub(super) type_table: Option<&'static TypeTable>,
    pub(super) name: *const u8,
    pub(super) name_length: usize,
    pub lower: [i64; MAX_RANK],
    pub upper: [i64; MAX_RANK],
    /// In bytes.
    pub stride: [i64; MAX_RANK],
}

impl View {
    pub fn nothing(name: &'static [u8]) -> View {
        View {
            base: 0,
            element_bytes: 0,
            rank: 0,
            space: Space::Host as i64,
            is_copy: 0,
            type_table: None,
            name: name.as_ptr(),
            name_length: name.len(),
            lower: [1; MAX_RANK],
            upper: [0; MAX_RANK],
            stride: [0; MAX_RANK],
        }
    }

    /// Contiguous device memory, with lower bounds of 1.
    pub fn of_buffer(base: usize, element_bytes: usize, extents: &[i64], name: &'static [u8]) -> View {
        let mut view = View { element_bytes, rank: extents.len(), space: Space::Device as i64, ..View::nothing(name) };
        view.upper[..extents.len()].copy_from_slice(extents);
        view.contiguous_at(base)
    }

    pub(super) fn of(data: &AnyArray, has_span: bool, name: &'static [u8]) -> View {
        let mut view = View::nothing(name);
        view.describe(data, has_span);
        view
    }

    /// Fills a view of nothing where it is, since a view is large to move.
    #[inline]
    fn describe(&mut self, data: &AnyArray, has_span: bool) {
        (self.element_bytes, self.type_table) = (data.element_bytes(), Some(data.table));
        self.base = data.descriptor.base as usize;
        let unit = (self.element_bytes as i64).max(if has_span { data.descriptor.span } else { 0 });
        for (dim, dimension) in data.dimensions().enumerate() {
            self.rank = dim + 1;
            if self.base != 0 {
                (self.lower[dim], self.upper[dim]) = (dimension.lower, dimension.upper);
                self.stride[dim] = dimension.stride.wrapping_mul(unit);
            }
        }
    }

    /// The user's text for the data.
    pub fn name(&self) -> &'static [u8] {
        // SAFETY: the name is a constant of the program.
        unsafe { constant(self.name, self.name_length) }
    }

    pub(super) fn subject(&self) -> String {
        Site::UNKNOWN.named(self.name()).subject()
    }

    pub fn extents(&self) -> impl Iterator<Item = i64> + '_ {
        (0..self.rank).map(|dim| self.upper[dim].saturating_sub(self.lower[dim]).saturating_add(1).max(0))
    }

    /// More than any memory holds if it overflows.
    pub fn bytes(&self) -> usize {
        self.extents().fold(self.element_bytes, |bytes, extent| bytes.saturating_mul(extent as usize))
    }

    /// The same bounds, for elements that follow each other from `base`.
    pub fn contiguous_at(&self, base: usize) -> View {
        let mut view = View { base, ..*self };
        let mut stride = self.element_bytes as i64;
        for (dim, extent) in self.extents().enumerate() {
            view.stride[dim] = stride;
            stride = stride.saturating_mul(extent);
        }
        view
    }

    /// As transfers take it.
    pub fn strided(&self) -> crate::View {
        crate::View::new(self.base, self.element_bytes, self.axes())
    }

    fn axes(&self) -> impl Iterator<Item = Axis> + '_ {
        let axis = |(extent, stride): (i64, &i64)| Axis { extent: extent as usize, stride: *stride as isize };
        self.extents().zip(&self.stride).map(axis)
    }

    /// From the lowest byte to the highest, gaps included.
    pub fn extent(&self) -> Range<usize> {
        crate::transfer::extent_of(self.base, self.element_bytes, self.axes())
    }

    /// The address of each element, in array element order.
    pub(super) fn addresses(&self) -> impl Iterator<Item = usize> + '_ {
        let count = if self.base == 0 { 0 } else { self.extents().product() };
        (0..count).map(|mut position| {
            self.extents().zip(self.stride).fold(self.base, |address, (extent, stride)| {
                let index = position % extent;
                position /= extent;
                address.wrapping_add_signed((index * stride) as isize)
            })
        })
    }

    pub(super) fn require_data(&self, site: Site) {
        require_address(self.base, self.bytes(), site.named(self.name()));
    }
}

pub(super) fn require_address(address: usize, bytes: usize, site: Site) {
    // A part of an array without an address is near 0, where nothing is mapped.
    const LOWEST: isize = 1 << 20;
    if address == 0 || (address as isize) < LOWEST && bytes > 0 {
        let title = format!("{} is not allocated, associated or present", site.subject());
        fatal(codes::NOT_ALLOCATED, site, title, "allocate it before this statement");
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_describe_(
    view: &mut MaybeUninit<View>,
    name: *const u8,
    data: &AnyArray,
    space: i64,
    has_span: i64,
    length: usize,
) {
    // SAFETY: the name is a constant.
    let name = unsafe { constant(name, length) };
    let view = view.write(View { space, ..View::nothing(name) });
    view.describe(data, has_span != 0);
    if space == Space::Device as i64 {
        view.base = translate_or_stop(view.base, Site::UNKNOWN.named(name));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_describe_nothing_(view: *mut View, name: *const u8, length: usize) {
    // SAFETY: the name is a constant, and the view the caller's variable.
    unsafe { view.write(View::nothing(constant(name, length))) };
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_narrow_(view: &mut View, offset: isize, bytes: isize) {
    view.base = view.base.wrapping_add_signed(offset);
    view.element_bytes = bytes.max(0) as usize;
    for dim in 0..view.rank {
        (view.lower[dim], view.upper[dim]) = (1, view.upper[dim] - view.lower[dim] + 1);
    }
}

/// Whether an assignment must allocate `data` anew. Without a source it must not, and the copy says why.
#[unsafe(no_mangle)]
extern "C" fn fortlift_differs_(data: &AnyArray, view: &View) -> i32 {
    (view.base != 0 && !data.dimensions().map(|dimension| dimension.extent()).eq(view.extents())).into()
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_address_(data: &AnyArray) -> usize {
    translate_or_stop(data.descriptor.base as usize, Site::UNKNOWN)
}

/// `associated`, where either may be a key.
#[unsafe(no_mangle)]
extern "C" fn fortlift_is_same_(one: &AnyArray, other: &AnyArray) -> i32 {
    let shape = |data: &AnyArray| -> Vec<_> {
        data.dimensions().map(|it| (it.extent(), if it.extent() > 1 { it.stride } else { 0 })).collect()
    };
    let address = fortlift_address_(one);
    let has_data = address != 0 && one.dimensions().all(|dimension| dimension.extent() > 0);
    (has_data && address == fortlift_address_(other) && shape(one) == shape(other)).into()
}
