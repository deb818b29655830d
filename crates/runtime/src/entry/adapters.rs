//! Serves the adapters that the link generates for calls that pass a descriptor where the callee takes an address.

use std::ffi::c_char;

use fortlift_abi::host::AdaptedArgument;
use fortlift_gfortran::layout::Descriptor;

use super::View;
use super::arguments::{Temporary, read_descriptor};
use crate::{MemoryKind, Site, classify};

/// Replaces the descriptor in each of the `row_count` slots that `rows` lists by the address of contiguous data. Returns
/// the temporaries that this took, or null if there are none.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_adapt_arguments(
    slots: *mut usize,
    rows: *const AdaptedArgument,
    row_count: usize,
    site: *const c_char,
) -> *mut Vec<Temporary> {
    let mut temporaries = Vec::new();
    // SAFETY: the adapter passes its own table and site, and each listed slot is null or points at a descriptor.
    unsafe {
        for row in std::slice::from_raw_parts(rows, row_count) {
            let slot = &mut *slots.add(row.slot);
            let descriptor = *slot as *mut Descriptor;
            // Either is null for an absent argument.
            if descriptor.is_null() || (*descriptor).base.is_null() {
                *slot = 0;
                continue;
            }
            let mut view = View::nothing(b"");
            read_descriptor(&mut view, descriptor, (*descriptor).element_bytes as i64);
            *slot = view.base;
            if !view.is_contiguous() && view.bytes() > 0 {
                let kind = Some(classify(view.base)).filter(|kind| *kind != MemoryKind::Pinned);
                let (kind, site) = (kind.unwrap_or(MemoryKind::Host), Site::from_c(site));
                let temporary = Temporary::pack(view.strided(), kind, row.copies_back != 0, site);
                *slot = temporary.address();
                temporaries.push(temporary);
            }
        }
    }
    if temporaries.is_empty() { std::ptr::null_mut() } else { Box::into_raw(Box::new(temporaries)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_finish_arguments(temporaries: *mut Vec<Temporary>) {
    // SAFETY: `fortlift_adapt_arguments` returned it, and the adapter passes it once.
    unsafe { Box::from_raw(temporaries) }.iter().for_each(Temporary::unpack);
}
