//! Objects from nvcc, and other code that calls CUDA's C runtime.

use std::ffi::OsString;

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::driver::MISSING_LIBRARY;

use crate::nvidia;

/// Where nvcc leaves the kernels of an object.
pub const KERNELS_SECTION: &str = ".nvFatBinSegment";

/// Each `<<<...>>>` in CUDA C++ calls it first, with six integer arguments.
pub const LAUNCH_ROUTINE: &str = "__cudaPushCallConfiguration";

const ARCHIVE: &str = "libcudart_static.a";

/// Fortran's own names have no capitals.
pub fn defines(symbol: &str) -> bool {
    let rest = symbol.trim_start_matches('_').strip_prefix("cuda");
    rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// The archive is preferred, so that the program still needs only the driver.
pub fn arguments() -> Result<Vec<OsString>, Box<Diagnostic>> {
    let Some(folder) = nvidia::folder_with(ARCHIVE).or_else(|| nvidia::folder_with("libcudart.so")) else {
        let title = "the program calls CUDA's C runtime, as objects from nvcc do, and `libcudart` was not found";
        let help = "set CUDA_HOME to the toolkit that has nvcc, or put that nvcc on the PATH";
        return Err(Box::new(Diagnostic::unlocated(MISSING_LIBRARY, title, help)));
    };
    let mut arguments = vec!["-L".into(), folder.clone().into()];
    match folder.join(ARCHIVE) {
        archive if archive.exists() => arguments.push(archive.into()),
        _ => arguments.push("-lcudart".into()),
    }
    arguments.extend(["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder.into()]);
    arguments.extend(["-Wl,--push-state,--as-needed", "-lstdc++", "-lrt", "-Wl,--pop-state"].map(OsString::from));
    Ok(arguments)
}

#[test]
fn only_the_c_runtimes_names_ask_for_it() {
    assert_eq!(["__cudaRegisterFatBinary", "cudaMalloc", "cudamalloc_"].map(defines), [true, true, false]);
}
