//! Giving gfortran's allocatables and pointers other memory.

use fortlift_abi::host::Space;
use fortlift_gfortran::layout::{Descriptor, Dimension};

use super::descriptor::{AnyScalar, dimensions};
use super::{View, site};
use crate::{MemoryKind, Site, allocate_or_stop, blocks, error, managed_statics, memory, require, translate_or_stop};

/// In place of a [`Space`], it tells `fortlift_adopt` that the view is of a static managed variable.
const STATIC_MANAGED_SPACE: i64 = -1;

pub(super) fn memory_kind(space: i64) -> MemoryKind {
    let kinds = [
        (Space::Device, MemoryKind::Device),
        (Space::Managed, MemoryKind::Managed),
        (Space::Pinned, MemoryKind::Pinned),
    ];
    kinds.into_iter().find(|(known, _)| *known as i64 == space).map_or(MemoryKind::Host, |(_, kind)| kind)
}

/// Completes a view of which only the bounds are set. After a failure that `stat` takes, it has no address.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_reserve_(
    view: &mut View,
    seed: &View,
    space: i64,
    replicates: i64,
    text: *const u8,
    stat: Option<&AnyScalar>,
    errmsg: *mut u8,
    pinned: Option<&AnyScalar>,
    is_static: Option<&i64>,
    length: usize,
    errmsg_length: usize,
) {
    crate::loaded_versions::check_loaded_libraries();
    // SAFETY: the site is a constant.
    let site = unsafe { site(text, length) }.named(seed.name());
    *view = View { lower: view.lower, upper: view.upper, space, ..*seed }.contiguous_at(0);
    let (kind, bytes) = (memory_kind(space), view.bytes());
    let mut found = match is_static {
        Some(_) => managed_statics::allocate(bytes, site).inspect(|_| view.space = STATIC_MANAGED_SPACE),
        None => memory::allocate(kind, bytes),
    };
    if kind == MemoryKind::Pinned {
        pinned.inspect(|pinned| pinned.set(found.is_ok().into()));
        found = found.or_else(|_| memory::allocate(MemoryKind::Host, bytes));
    }
    match (found, stat) {
        (Ok(base), _) => {
            view.base = base;
            crate::check::name(base, site);
        }
        (Err(failure), None) => memory::stop_allocating(failure, kind, bytes, site),
        (Err(failure), Some(stat)) => {
            stat.set(error::status(Err(failure)));
            if !errmsg.is_null() {
                let message = memory::describe_failure(failure, kind, bytes, site);
                // SAFETY: it is the caller's variable, of this length.
                let errmsg = unsafe { std::slice::from_raw_parts_mut(errmsg, errmsg_length) };
                let padded = message.bytes().chain(std::iter::repeat(b' '));
                errmsg.iter_mut().zip(padded).for_each(|(to, from)| *to = from);
            }
            return;
        }
    }
    if replicates != 0 {
        // SAFETY: the seed is one element in host memory.
        let element = unsafe { std::slice::from_raw_parts(seed.base as *const u8, seed.element_bytes) };
        require(crate::fill(&view.strided(), element), site, "initialise");
    }
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_set_stream_(view: &View, stream: &AnyScalar) {
    blocks::set_stream(view.base, crate::Stream(stream.integer() as usize));
}

/// A copy of a block in memory of that kind, unless it is there already.
pub(super) fn relocated(base: usize, bytes: usize, kind: MemoryKind, site: Site) -> Option<usize> {
    if base == 0 || kind == MemoryKind::Host || blocks::allocated_at(base).is_some_and(|block| block.kind == kind) {
        return None;
    }
    Some(duplicate(base, bytes, kind, site))
}

pub(super) fn duplicate(base: usize, bytes: usize, kind: MemoryKind, site: Site) -> usize {
    let copy = allocate_or_stop(kind, bytes, site);
    let at = |address| crate::View::contiguous(address, bytes);
    require(crate::copy(&at(copy), &at(base)), site, "copy");
    copy
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_relocate_(view: &mut View, space: i64, text: *const u8, length: usize) {
    // SAFETY: the site is a constant.
    let site = unsafe { site(text, length) }.named(view.name());
    if let Some(base) = relocated(view.base, view.bytes(), memory_kind(space), site) {
        (view.base, view.is_copy) = (base, 1);
    }
}

/// `object` is an array's descriptor, or where a scalar's address is kept. Either starts with that address.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_adopt_(object: *mut Descriptor, view: &View) {
    if view.space == STATIC_MANAGED_SPACE {
        managed_statics::set_descriptor(view.base, object as usize);
    }
    // SAFETY: gfortran allocated what the object holds, and the object has the view's rank.
    unsafe {
        libc::free(object.cast::<*mut libc::c_void>().replace(view.base as *mut _));
        if view.rank == 0 {
            return;
        }
        let (mut stride, mut offset) = (1i64, 0i64);
        for (dim, dimension) in dimensions(object, view.rank).iter_mut().enumerate() {
            *dimension = Dimension { stride, lower: view.lower[dim], upper: view.upper[dim] };
            offset = offset.wrapping_sub(dimension.lower.wrapping_mul(stride));
            stride = stride.wrapping_mul(dimension.extent());
        }
        (*object).offset = offset;
    }
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_borrow_(view: &View) {
    crate::interpose::lend(view.base);
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_translate_(base: &mut usize) {
    *base = translate_or_stop(*base, Site::UNKNOWN);
}
