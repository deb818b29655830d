//! Passes arrays in their own storage where the dummy can describe it, and otherwise in a tracked temporary.

use std::ffi::c_void;

use fortlift_gfortran::layout::{Descriptor, Dimension};

use super::descriptor::dimensions;
use super::{View, site};
use crate::acc::temporaries;
use crate::{Axis, MemoryKind, Site, allocate_or_stop, require};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Pack,
    Unpack,
}

/// Copies between the elements at `strided`, along `axes`, and consecutive elements at `packed`. Returns the address after
/// those. Unlike a transfer it makes no plan, which would take longer than the copy of a short section.
///
/// # Safety
/// Both sides are in host memory, and do not overlap.
unsafe fn copy_on_host(
    strided: usize,
    axes: &[Axis],
    element_bytes: usize,
    mut packed: usize,
    direction: Direction,
) -> usize {
    let (axis, inner_axes) = axes.split_last().unwrap_or((&Axis { extent: 1, stride: 0 }, &[]));
    for index in 0..axis.extent {
        let element = strided.wrapping_add_signed(index as isize * axis.stride);
        if !inner_axes.is_empty() {
            // SAFETY: they are part of the caller's elements.
            packed = unsafe { copy_on_host(element, inner_axes, element_bytes, packed, direction) };
            continue;
        }
        let (to, from) = if direction == Direction::Pack { (packed, element) } else { (element, packed) };
        // SAFETY: each address is that of one element. A constant size makes the copy a single instruction.
        let copy = |bytes| unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        match element_bytes {
            4 => copy(4),
            8 => copy(8),
            bytes => copy(bytes),
        }
        packed += element_bytes;
    }
    packed
}

/// A contiguous copy of an actual argument, for the duration of one call.
pub(super) struct Temporary {
    original: crate::View,
    packed: crate::View,
    kind: MemoryKind,
    copies_back: bool,
    site: Site,
}

impl Temporary {
    /// Copies `original`, which is in memory of `kind`, to new memory of that kind.
    pub(super) fn pack(original: crate::View, kind: MemoryKind, copies_back: bool, site: Site) -> Temporary {
        let address = allocate_or_stop(kind, original.bytes(), site);
        let packed = crate::View::vector(address, original.element_bytes, original.elements());
        let temporary = Temporary { original, packed, kind, copies_back, site };
        temporary.copy_elements(Direction::Pack);
        if kind == MemoryKind::Host {
            temporaries::register(&temporary.packed, &original, site);
        }
        temporary
    }

    pub(super) fn address(&self) -> usize {
        self.packed.address
    }

    fn copy_elements(&self, direction: Direction) {
        let Temporary { original, packed, .. } = self;
        if self.kind == MemoryKind::Host {
            // SAFETY: both views are in host memory, and `packed` has room for every element of `original`.
            unsafe {
                copy_on_host(original.address, original.axes(), original.element_bytes, packed.address, direction)
            };
            return;
        }
        let (to, from) = if direction == Direction::Pack { (packed, original) } else { (original, packed) };
        // The callee may use the temporary in any stream.
        let copied = crate::synchronise().and_then(|()| crate::copy(to, from)).and_then(|()| crate::synchronise());
        require(copied, self.site, "copy");
    }

    /// Copies the elements back if the callee may have defined them, and frees the temporary.
    pub(super) fn unpack(&self) {
        if self.kind == MemoryKind::Host {
            temporaries::unregister(&self.packed, self.copies_back, self.site);
        }
        if self.copies_back {
            self.copy_elements(Direction::Unpack);
        }
        // SAFETY: `pack` allocated it, and the program's `free` knows every kind of block.
        unsafe { libc::free(self.packed.address as *mut c_void) };
    }
}

impl View {
    /// Whether the elements follow each other in array element order.
    pub(super) fn is_contiguous(&self) -> bool {
        let mut expected = self.element_bytes as i64;
        self.extents().zip(self.stride).all(|(extent, stride)| {
            let is_adjacent = extent == 1 || stride == expected;
            expected = expected.wrapping_mul(extent);
            is_adjacent
        })
    }

    /// Whether a descriptor can give the strides as numbers of elements.
    fn has_element_strides(&self) -> bool {
        self.stride[..self.rank].iter().all(|stride| stride.checked_rem(self.element_bytes as i64) == Some(0))
    }
}

/// Makes `view` describe what the callee receives. If that is a temporary, `is_copy` holds its [`Temporary`].
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_begin_argument_(
    view: &mut View,
    needs_contiguous: i64,
    copies_back: i64,
    text: *const u8,
    length: usize,
) {
    if view.base == 0 || needs_contiguous == 0 && view.has_element_strides() {
        return;
    }
    if !view.is_contiguous() && view.bytes() > 0 {
        // SAFETY: the site is a constant.
        let site = unsafe { site(text, length) };
        let temporary = Box::new(Temporary::pack(view.strided(), MemoryKind::Host, copies_back != 0, site));
        view.base = temporary.address();
        view.is_copy = Box::into_raw(temporary) as i64;
    }
    let mut stride = view.element_bytes as i64;
    for dim in 0..view.rank {
        view.stride[dim] = stride;
        stride *= (view.upper[dim] - view.lower[dim] + 1).max(0);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_end_argument_(view: &mut View) {
    // SAFETY: `fortlift_begin_argument` stored it, and generated code calls this once if it did.
    unsafe { Box::from_raw(view.is_copy as *mut Temporary) }.unpack();
}

/// Until `fortlift_unwatch_argument`, gfortran may pass temporary copies of parts of the array `view`.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_watch_argument_(view: &View, text: *const u8, length: usize) {
    // SAFETY: the site is a constant.
    temporaries::watch(&view.strided(), unsafe { site(text, length) });
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_unwatch_argument_(view: &View) {
    temporaries::unwatch(view.base);
}

/// Associates a pointer, whose type fields gfortran has set, with the elements of `view`.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_point_(pointer: *mut Descriptor, view: &View) {
    let element_bytes = view.element_bytes as i64;
    // An array pointer can have any strides, as multiples of its span.
    let span = if view.base == 0 || view.has_element_strides() { element_bytes.max(1) } else { 1 };
    // SAFETY: the pointer has the rank of `view`, or `view` describes nothing and has rank 0.
    unsafe {
        let mut offset = 0;
        for (dim, (dimension, extent)) in dimensions(pointer, view.rank).iter_mut().zip(view.extents()).enumerate() {
            let lower = view.lower[dim];
            *dimension = Dimension { stride: view.stride[dim] / span, lower, upper: lower + extent - 1 };
            offset -= dimension.stride * lower;
        }
        ((*pointer).base, (*pointer).offset, (*pointer).span) = (view.base as *mut u8, offset, span);
    }
}

/// Makes `view` describe the array that `descriptor` does, whose strides are multiples of `unit_bytes`.
///
/// # Safety
/// `descriptor` is that of an array with data.
pub(super) unsafe fn read_descriptor(view: &mut View, descriptor: *mut Descriptor, unit_bytes: i64) {
    // SAFETY: the descriptor has `rank` dimensions.
    unsafe {
        let Descriptor { base, element_bytes, rank, .. } = *descriptor;
        (view.base, view.element_bytes, view.rank) = (base as usize, element_bytes as usize, rank as usize);
        for (dim, dimension) in dimensions(descriptor, view.rank).iter().enumerate() {
            (view.lower[dim], view.upper[dim]) = (dimension.lower, dimension.upper);
            view.stride[dim] = dimension.stride.wrapping_mul(unit_bytes);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_describe_pointer_(pointer: *mut Descriptor, view: &mut View) {
    // SAFETY: it is an array pointer's descriptor, of which only `base` is defined if that is null.
    unsafe {
        if !(*pointer).base.is_null() {
            read_descriptor(view, pointer, (*pointer).span);
        }
    }
}
