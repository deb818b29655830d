//! The command line, which is that of PGI's and NVIDIA's compilers.

mod help;
mod identity;
mod negation;
mod parse;
mod parts;
pub(crate) mod response;
mod table;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fortlift_backend::unit::Tuning;
use fortlift_diagnostics::Diagnostic;
use fortlift_host::AccTarget;
use fortlift_sema::Promotions;
use fortlift_syntax::Form;
pub use help::{full_help_text, help_text, manual_page};
pub use identity::{ALIASES, Language};
pub use parse::{asks_for_json, parse, parse_leniently};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    #[default]
    Link,
    Compile,
    CheckSyntax,
    Preprocess,
    LanguageServer,
    InstallAliases,
    Doctor,
    Explain,
    VersionNumber,
    Version,
    Help,
    FullHelp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Fortran(PathBuf),
    /// C, C++ or assembler, for the system's compiler.
    C(PathBuf),
    /// An object or a library.
    Linked(PathBuf),
    /// An option whose place among the files matters, such as `-lm`.
    LinkerFlag(OsString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Macro {
    Define(String, String),
    Undefine(String),
}

#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    pub wanted: bool,
    /// In place of the preprocessed text.
    pub only: bool,
    pub phony: bool,
    pub file: Option<PathBuf>,
    pub target: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    pub managed: bool,
    /// Managed memory has been turned off, so `-stdpar` does not imply it.
    pub separate: bool,
    /// Unified memory was asked for, and managed memory is the nearest.
    pub unified: bool,
    pub keep: bool,
    pub tuning: Tuning,
    pub cpu_threads: bool,
    pub implicit_sections: bool,
    /// Without these, `-g` decides.
    pub debug: Option<bool>,
    pub lines: Option<bool>,
    pub ptx_info: bool,
    pub check_ptx: bool,
}

/// Those that `-acc`, `-ta` and `-stdpar` have named.
#[derive(Clone, Copy, Debug, Default)]
pub struct AccTargets {
    pub gpu: bool,
    pub multicore: bool,
    pub host: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The name that the command was called by.
    pub command_name: String,
    pub goal: Goal,
    pub inputs: Vec<Input>,
    /// That of the latest `-x`.
    pub named_language: Option<Language>,
    /// The sources that `-x` has named as C or C++.
    pub named_sources: Vec<(PathBuf, Language)>,
    pub output: Option<PathBuf>,
    /// Compiling stops at assembly.
    pub assembly: bool,
    pub no_line_markers: bool,
    pub module_dir: Option<PathBuf>,
    pub include_dirs: Vec<PathBuf>,
    pub macros: Vec<Macro>,
    pub dependencies: Dependencies,
    pub verbose: bool,
    pub shows_version: bool,
    pub remarks: bool,
    pub negative_remarks: bool,
    pub quiet: bool,
    pub warnings_are_errors: bool,
    pub json: bool,
    /// The code after `--explain`.
    pub explained: String,

    pub form: Option<Form>,
    pub preprocess: Option<bool>,
    pub extend_lines: bool,
    pub debug_lines: bool,
    pub backslash_escapes: Option<bool>,
    pub implicit_none: bool,
    pub save_locals: bool,
    pub real8: bool,
    pub integer8: bool,
    pub promotions: Promotions,
    /// `-Munixlogical`.
    pub nonzero_is_true: bool,
    /// `-acc=routineseq`.
    pub routine_seq: bool,
    pub cuda: bool,
    pub openacc: bool,
    pub stdpar: bool,
    pub acc_targets: AccTargets,
    /// Its target is left to [`Options::acc_target`].
    pub acc: fortlift_outline::Options,
    pub openmp: bool,
    pub openmp_on_gpu: bool,

    pub level: Option<u8>,
    pub debug: bool,
    pub check_bounds: bool,
    pub check_pointers: bool,
    pub host_flushes_to_zero: bool,
    pub device: DeviceOptions,
    /// For gfortran and the C compiler alike.
    pub code_flags: Vec<String>,
    pub fortran_flags: Vec<String>,
    pub c_flags: Vec<String>,
    pub forced_includes: Vec<PathBuf>,
    /// No two pointers of C or C++ lead to the same memory.
    pub safe_pointers: bool,

    pub shared: bool,
    /// Link gfortran's own libraries as shared ones.
    pub shared_fortran_libraries: bool,
    pub cuda_libraries: Vec<String>,
    /// Options that had no effect, as the user wrote them.
    pub obsolete: Vec<String>,
    pub tolerates_unknown: bool,
    /// About the command line itself.
    pub warnings: Vec<Diagnostic>,
}

pub fn for_make(name: &str) -> String {
    name.replace('$', "$$").replace(' ', r"\ ").replace('#', r"\#")
}

impl Options {
    pub fn is_cuda(&self, source: &Path) -> bool {
        self.cuda || source.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("cuf"))
    }

    /// NVIDIA's compiler reads escapes unless told not to, and the standard does not. Code that can only have been
    /// written for that compiler gets its default.
    pub fn reads_escapes(&self, source: &Path) -> bool {
        self.backslash_escapes.unwrap_or(self.has_nvidia_name() || self.is_cuda(source))
    }

    pub fn acc_target(&self) -> AccTarget {
        match self.acc_targets {
            _ if !self.openacc && !self.stdpar => AccTarget::Gpu,
            AccTargets { gpu: true, multicore: true, .. } => AccTarget::GpuOrMulticore,
            AccTargets { multicore: true, .. } => AccTarget::Multicore,
            AccTargets { gpu: false, host: true, .. } => AccTarget::Host,
            _ => AccTarget::Gpu,
        }
    }

    /// For the host, OpenACC's directives are comments.
    pub fn reads_openacc(&self) -> bool {
        self.openacc && self.acc_target() != AccTarget::Host
    }

    pub fn is_managed(&self) -> bool {
        let is_for_gpu = matches!(self.acc_target(), AccTarget::Gpu | AccTarget::GpuOrMulticore);
        self.device.managed || self.stdpar && is_for_gpu && !self.device.separate
    }

    pub fn host_level(&self) -> u8 {
        self.level.unwrap_or(if self.debug { 0 } else { 1 })
    }

    /// Kernels get a second version, for debuggers.
    pub fn debugs_kernels(&self) -> bool {
        self.device.debug.unwrap_or(self.debug) && !self.device.tuning.check
    }

    pub fn gives_kernels_lines(&self) -> bool {
        self.device.lines.unwrap_or(self.debugs_kernels())
    }

    /// Kernels are fully optimised unless `-O0` says otherwise.
    pub fn device_level(&self) -> u8 {
        if self.level == Some(0) { 0 } else { 3 }
    }

    pub fn openacc_macros(&self) -> Vec<(&'static str, u32)> {
        let target = self.acc_target();
        let on_gpu = matches!(target, AccTarget::Gpu | AccTarget::GpuOrMulticore);
        let on_cores = matches!(target, AccTarget::Multicore | AccTarget::GpuOrMulticore);
        let by_target = [
            (self.openacc && on_gpu, "__NVCOMPILER_OPENACC_GPU"),
            (self.openacc && on_cores, "__NVCOMPILER_OPENACC_MULTICORE"),
            (self.openacc && self.acc_targets.host, "__NVCOMPILER_OPENACC_HOST"),
            (self.stdpar && on_gpu, "__NVCOMPILER_STDPAR_GPU"),
            (self.stdpar && on_cores, "__NVCOMPILER_STDPAR_MULTICORE"),
        ];
        let flags = by_target.into_iter().filter(|(applies, _)| *applies).map(|(_, name)| (name, 1));
        self.openacc.then_some(("_OPENACC", 202211)).into_iter().chain(flags).collect()
    }

    /// The predefined macros, after `-D` and `-U`.
    pub fn macros_for(&self, source: &Path) -> Vec<(String, String)> {
        let mut predefined = vec![("__FORTLIFT__", 1), ("__linux__", 1), ("__unix__", 1), ("__x86_64__", 1)];
        // Codes work around gfortran's faults under this name, and gfortran does compile the host half.
        predefined.push(("__GFORTRAN__", 1));
        if self.is_cuda(source) {
            predefined.extend([("_CUDA", 1), ("__CUDA_VERSION", 13000), ("__CUDA_API_VERSION", 13000)]);
        }
        predefined.extend(self.openacc_macros());
        if self.openmp {
            predefined.push(("_OPENMP", 201511));
        }
        predefined.extend(self.identity_macros());
        let mut macros: Vec<_> = predefined.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        for change in &self.macros {
            let (Macro::Define(name, _) | Macro::Undefine(name)) = change;
            macros.retain(|(defined, _)| defined != name);
            if let Macro::Define(name, value) = change {
                macros.push((name.clone(), value.clone()));
            }
        }
        macros
    }
}
