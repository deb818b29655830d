//! Stops the program if the loader has bound a library of an earlier ABI to this runtime.
//!
//! The link rejects such a library, but it does not see one that is loaded with `dlopen` or replaced afterwards.

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fortlift_abi::OPENACC_NOTICE;
use fortlift_abi::image::REGISTER_IMAGE;

use crate::{Site, codes, fatal};

/// The loader's count of the objects that it has added, at the last check.
static CHECKED_LOAD_COUNT: AtomicU64 = AtomicU64::new(0);

/// Costs one call of the loader, unless a library has been loaded since the last check.
pub fn check_loaded_libraries() {
    unsafe extern "C" fn read_load_count(info: *mut libc::dl_phdr_info, _size: usize, count: *mut c_void) -> c_int {
        // SAFETY: `count` is the variable below, and the loader describes an object.
        unsafe { count.cast::<u64>().write((*info).dlpi_adds) };
        1
    }
    let mut load_count = 0u64;
    // SAFETY: the callback writes only `load_count`.
    unsafe { libc::dl_iterate_phdr(Some(read_load_count), (&raw mut load_count).cast()) };
    if CHECKED_LOAD_COUNT.load(Relaxed) == load_count {
        return;
    }
    if let Some(path) = list_loaded_libraries().iter().find_map(|name| find_earlier_runtime(name)) {
        let title = format!("`{path}` was compiled by an older version of fortlift");
        let help = "compile the library's sources again with the program's version, and link the library again";
        fatal(codes::MISSING_DEVICE_CODE, Site::UNKNOWN, title, help);
    }
    CHECKED_LOAD_COUNT.store(load_count, Relaxed);
}

fn list_loaded_libraries() -> Vec<CString> {
    unsafe extern "C" fn add_name(info: *mut libc::dl_phdr_info, _size: usize, names: *mut c_void) -> c_int {
        // SAFETY: `names` is the variable below, and each object's name ends in a NUL.
        unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).into()) };
        0
    }
    let mut names = Vec::<CString>::new();
    // SAFETY: the callback changes only `names`.
    unsafe { libc::dl_iterate_phdr(Some(add_name), (&raw mut names).cast()) };
    // The executable has no name.
    names.retain(|name| !name.is_empty());
    names
}

/// Returns the path of `library`, or of one that it depends on, if that holds a runtime from before ABI 4. Every
/// runtime has `REGISTER_IMAGE`, and only later ones have `OPENACC_NOTICE`.
fn find_earlier_runtime(library: &CStr) -> Option<String> {
    // SAFETY: this loads nothing, the names end in a NUL, and `info` is read only once `dladdr` has filled it.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            return None;
        }
        let find_symbol = |name: &str| libc::dlsym(handle, CString::new(name).unwrap_or_default().as_ptr());
        let (register_image, mut info) = (find_symbol(REGISTER_IMAGE), std::mem::zeroed::<libc::Dl_info>());
        let is_earlier = !register_image.is_null() && find_symbol(OPENACC_NOTICE).is_null();
        let is_named = is_earlier && libc::dladdr(register_image, &mut info) != 0;
        let path = is_named.then(|| CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned());
        libc::dlclose(handle);
        // The program's next `dlerror` must not report these look-ups.
        libc::dlerror();
        path
    }
}
