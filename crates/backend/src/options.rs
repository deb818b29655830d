//! What the command line may ask of the device link.

use std::path::PathBuf;

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::link::CANNOT_KEEP;

use crate::unit::Generator;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkOptions {
    /// 0 to 3.
    pub optimisation: u8,
    /// Contract a product and a sum into one operation. This and the next two are the link's: see [`crate::float_mode`].
    pub fma: bool,
    /// Treat denormal `real(4)` values as zero.
    pub flush_to_zero: bool,
    /// Approximate `real(4)` division, roots and elementary functions on a GPU.
    pub fast_math: bool,
    /// Give loops and regions a GPU's blocks and threads on the CPU device too.
    pub cpu_threads: bool,
    /// Make no image for debuggers, though some files were compiled for them.
    pub omits_debuggable: bool,
    /// This is the making of that image, so statements and variables must stay as they are.
    pub debuggable: bool,
    /// Instrument the CPU's kernels for the checker, and make none for a GPU.
    pub check: bool,
    pub max_registers: Option<u32>,
    /// Such as 90. Each gets a cubin if there is a `ptxas` that knows it. The PTX serves the others.
    pub capabilities: Vec<u32>,
    /// Have `ptxas` assemble the PTX even if no cubin is wanted.
    pub check_ptx: bool,
    /// Report each kernel's registers and memory as notes, if there is a `ptxas`.
    pub ptx_info: bool,
    pub generator: Generator,
    /// NVIDIA's `libnvrtc.so`, for that generator.
    pub nvrtc: Option<PathBuf>,
    pub ptxas: Option<PathBuf>,
    /// NVIDIA's `libdevice.10.bc`. It is read only if a kernel needs it.
    pub libdevice: Option<PathBuf>,
    /// A path to which suffixes such as `.ptx` are appended, to keep the intermediate files.
    pub keep: Option<PathBuf>,
    /// A folder for results, which are named by their inputs. It is made if need be.
    pub cache: Option<PathBuf>,
    /// The symbols of the device routines that the kernels of the link's shared libraries reach.
    pub library_routines: Vec<String>,
}

impl Default for LinkOptions {
    fn default() -> Self {
        LinkOptions {
            optimisation: 3,
            fma: true,
            flush_to_zero: false,
            fast_math: false,
            cpu_threads: false,
            omits_debuggable: false,
            debuggable: false,
            check: false,
            max_registers: None,
            capabilities: Vec::new(),
            check_ptx: false,
            ptx_info: false,
            generator: Generator::Llvm,
            nvrtc: None,
            ptxas: None,
            libdevice: None,
            keep: None,
            cache: None,
            library_routines: Vec::new(),
        }
    }
}

impl LinkOptions {
    /// LLVM's pipeline for the level. Level 0 is given the first, without which kernels outgrow a GPU's registers.
    pub fn pipeline(&self) -> String {
        format!("default<O{}>", self.optimisation.clamp(1, 3))
    }

    /// Within what a GPU allows.
    pub fn register_limit(&self) -> Option<u32> {
        self.max_registers.map(|count| count.clamp(24, 255))
    }

    /// Writes an intermediate file, if they are to be kept.
    pub fn keep_file(&self, suffix: &str, text: impl FnOnce() -> String) -> Result<(), Vec<Diagnostic>> {
        let Some(mut path) = self.keep.clone() else { return Ok(()) };
        path.as_mut_os_string().push(suffix);
        std::fs::write(&path, text()).map_err(|error| {
            let title = format!("cannot write `{}`: {error}", path.display());
            vec![Diagnostic::unlocated(CANNOT_KEEP, title, "link in a folder that can be written, or without `keep`")]
        })
    }
}
