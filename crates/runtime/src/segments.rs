//! The segments of the executable and its shared libraries.

use std::ffi::{c_int, c_void};
use std::ops::Range;

struct Search {
    address: usize,
    accept: fn(&libc::Elf64_Phdr) -> bool,
    /// The segment's range, and the address of its object's program headers.
    found: Option<(Range<usize>, usize)>,
}

/// Returns the first segment that satisfies `accept` and contains `address`, with an identifier of its object.
fn find_segment(address: usize, accept: fn(&libc::Elf64_Phdr) -> bool) -> Option<(Range<usize>, usize)> {
    unsafe extern "C" fn visit_object(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the C library describes a loaded object, and passes on the pointer from `find_segment`.
        let (info, search) = unsafe { (&*info, &mut *search.cast::<Search>()) };
        // SAFETY: the object has this many program headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        for header in headers.iter().filter(|header| (search.accept)(header)) {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            let range = start..start + header.p_memsz as usize;
            if range.contains(&search.address) {
                search.found = Some((range, info.dlpi_phdr.addr()));
                return 1;
            }
        }
        0
    }
    let mut search = Search { address, accept, found: None };
    // SAFETY: `visit_object` takes a `Search`, which outlasts the call.
    unsafe { libc::dl_iterate_phdr(Some(visit_object), (&raw mut search).cast()) };
    search.found
}

/// Returns the segment that contains `address`, if it is read-only after relocation.
pub fn find_read_only(address: usize) -> Option<Range<usize>> {
    let is_read_only = |header: &libc::Elf64_Phdr| {
        header.p_type == libc::PT_GNU_RELRO || header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0
    };
    find_segment(address, is_read_only).map(|(range, _)| range)
}

/// Identifies the executable or shared library whose code or static data contains `address`. Libraries that are loaded
/// separately share the runtime, and may define the same names.
pub fn identify_object(address: usize) -> Option<usize> {
    find_segment(address, |header| header.p_type == libc::PT_LOAD).map(|(_, object)| object)
}
