//! Checks the subscripts in a data clause against their array's bounds.

use super::Handle;
use crate::acc::devices;
use crate::acc::library::CALLER;
use crate::entry::constant;
use crate::{Site, codes, fatal};

/// One dimension of a reference, as generated code lists it. A scalar subscript is a range of one element.
#[repr(C)]
struct Subscript {
    lower_bound: i64,
    upper_bound: i64,
    start: i64,
    end: i64,
    step: i64,
}

impl Subscript {
    fn is_empty(&self) -> bool {
        if self.step < 0 { self.start < self.end } else { self.start > self.end }
    }

    /// Returns the first or the last selected index, if that is out of bounds. `step` is not 0.
    fn find_invalid_index(&self) -> Option<i64> {
        let last = self.end.wrapping_sub(self.end.wrapping_sub(self.start).wrapping_rem(self.step));
        [self.start, last].into_iter().find(|index| !(self.lower_bound..=self.upper_bound).contains(index))
    }
}

/// `name` is the user's text for the array, and `item` that for the section. `handle` is absent for an argument of the
/// library routine that is about to be called.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_region_check_bounds_(
    rank: usize,
    subscripts: *const Subscript,
    name: *const u8,
    item: *const u8,
    handle: Option<&Handle>,
    name_length: usize,
    item_length: usize,
) {
    // Under multicore, and on the host, nothing is transferred.
    let site = match handle {
        Some(handle) => handle.state.as_deref().filter(|region| !region.is_shared).map(|region| region.site()),
        None => devices::current().filter(|device| !device.is_shared).map(|_| CALLER.get().site),
    };
    if let Some(site) = site {
        // SAFETY: the compiler lists `rank` subscripts, and both texts are constants of the program.
        unsafe {
            let subscripts = std::slice::from_raw_parts(subscripts, rank);
            check_subscripts(subscripts, constant(name, name_length), constant(item, item_length), site);
        }
    }
}

fn check_subscripts(subscripts: &[Subscript], name: &[u8], item: &[u8], site: Site) {
    if subscripts.iter().any(|subscript| subscript.step != 0 && subscript.is_empty()) {
        return;
    }
    for (subscript, dimension) in subscripts.iter().zip(1..) {
        if subscript.step == 0 {
            let title = format!("`{}` has a stride of 0 in dimension {dimension}", String::from_utf8_lossy(item));
            fatal(codes::SECTION_OUT_OF_BOUNDS, site, title, "use a stride other than 0");
        }
        if let Some(index) = subscript.find_invalid_index() {
            let (name, item) = (String::from_utf8_lossy(name), String::from_utf8_lossy(item));
            let Subscript { lower_bound, upper_bound, .. } = subscript;
            let title = format!(
                "`{item}` is outside the bounds of `{name}`\n\
                it selects index {index} of dimension {dimension}, whose bounds are {lower_bound}:{upper_bound}"
            );
            let help = format!("keep the section within the bounds, or name `{name}` without subscripts for all of it");
            fatal(codes::SECTION_OUT_OF_BOUNDS, site, title, help);
        }
    }
}
