//! Links a program.
//!
//! A first link lets the linker choose the archive members and join their device records. If it finds any, they become
//! an image, and a second link adds that.

mod adapters;
mod cuda_c;
mod damage;
mod glue;
mod inputs;
mod libraries;
mod messages;
mod trace;
mod versions;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use fortlift_backend::unit::{self, DeviceUnit, Generator};
use fortlift_backend::{LinkOptions, record};
use fortlift_diagnostics::codes::driver::MISSING_TOOL;
use fortlift_diagnostics::codes::link::NOT_CHECKED;
use fortlift_diagnostics::{Diagnostic, Severity, SourceMap};
use object::{Object, ObjectSection, ReadCache};

use self::glue::Glue;
use self::inputs::LinkedFile;
use self::trace::Found;
use crate::compile::assembly::EXTERNALS_SECTION;
use crate::compile::c;
use crate::files::{self, Outputs};
use crate::library::Library;
use crate::options::{Input, Language, Options};
use crate::report::Outcome;
use crate::tools::{Tool, Tools};
use crate::{crash, nvidia};

/// Parts of the C library, which must all be shared for the program to load the GPU's driver.
const SYSTEM_LIBRARIES: [&str; 6] = ["-lc", "-lm", "-ldl", "-lpthread", "-lrt", "-lcuda"];

/// Makes libraries that an executable loads with `dlopen` use its runtime, and not their own.
const EXPORT_RUNTIME: &str = "-Wl,--export-dynamic-symbol=fortlift_*,--export-dynamic-symbol=acc_*,\
    --export-dynamic-symbol=c_devloc_,--export-dynamic-symbol=__wrap_free,--export-dynamic-symbol=__wrap_realloc";

struct Linker<'a> {
    options: &'a Options,
    inputs: &'a [Input],
    tools: &'a Tools,
    library: &'a Library,
    /// Where each link leaves its result.
    result: PathBuf,
    static_fortran_libraries: bool,
    openmp: bool,
    /// Some object is of C++.
    needs_cxx: bool,
    /// A shared library needs another that the linker does not see, as when conda's compiler links a site's MPI.
    leaves_libraries_to_loader: bool,
    /// For objects that clang compiled with OpenMP. It serves gfortran's too, so the program has one team of threads.
    llvm_openmp: Vec<OsString>,
    /// What objects from nvcc need.
    cuda_runtime: Vec<OsString>,
}

pub fn link(options: &Options, inputs: &[Input], tools: &Tools, library: &Library, scratch: &Path) -> Outcome {
    let output = options.output.as_deref().unwrap_or(Path::new("a.out"));
    crash::now(format!("linking `{}`", output.display()));
    let reporter = tools.reporter;
    let static_fortran_libraries = !options.shared && !options.shared_fortran_libraries;
    let result = scratch.join("linked");
    let mut linker = Linker {
        options,
        inputs,
        tools,
        library,
        result,
        static_fortran_libraries,
        openmp: options.openmp,
        needs_cxx: false,
        leaves_libraries_to_loader: false,
        llvm_openmp: Vec::new(),
        cuda_runtime: Vec::new(),
    };

    if options.verbose {
        linker.show_implicit_libraries()?;
    }
    let mut said = linker.run_first()?;
    let linked_files = linker.check_versions(&said)?;
    let found = Found::in_trace(&said.stdout);
    // Two copies of libgfortran would each have their own I/O units, and two of libgomp their own threads.
    let must_share = static_fortran_libraries && found.shared_fortran_libraries;
    linker.static_fortran_libraries &= !must_share;
    let section = section(&linker.result, record::SECTION).unwrap_or_default();
    let read = |section: &[u8]| {
        let blame = |error: record::RecordError| {
            linker.refuse_damage(&said).err().unwrap_or_else(|| reporter.fail(error.diagnostic()))
        };
        record::read(section).map_err(blame)
    };
    let mut units = read(&section)?;
    let externals = self::section(&linker.result, EXTERNALS_SECTION);
    let adapters = adapters::generate_adapters(externals.iter().chain(&found.shared_externals).map(Vec::as_slice));
    let adapters = reporter.check(adapters, &SourceMap::default())?;
    let mut added: Vec<OsString> = Vec::new();
    if units.iter().any(DeviceUnit::has_device_part) {
        let libraries = found.shared_records.iter().map(|records| read(records)).collect::<Outcome<Vec<_>>>()?;
        let library_routines = fortlift_backend::list_routines_in_use(&libraries.concat());
        libraries.into_iter().for_each(|library| unit::borrow_from_library(&mut units, library));
        for (number, object) in linker.image(&units, library_routines, output)?.into_iter().enumerate() {
            let file = scratch.join(format!("image{number}.o"));
            files::write(&file, object, reporter)?;
            added.push(file.into());
        }
    }
    let has_runtime = found.runtime || !added.is_empty() || !adapters.is_empty();
    let glue = Glue {
        check: has_runtime && options.device.tuning.joined(&units).check,
        mpi: has_runtime && found.mpi,
        openacc: has_runtime && linked_files.iter().any(LinkedFile::uses_openacc),
        cuda_c_kernels: has_runtime && self::section(&linker.result, cuda_c::KERNELS_SECTION).is_some(),
        cxx_delete: has_runtime && options.shared && linker.cxx_library().is_some(),
        flush_to_zero: options.host_flushes_to_zero && !options.shared,
        adapters,
    };
    if let Some(assembly) = glue.assembly() {
        let file = scratch.join("glue.s");
        files::write(&file, assembly, reporter)?;
        added.push(file.into());
    }
    if glue.mpi && !options.shared {
        // The linker may have dropped the libraries that call them, as not needed directly.
        added.push("-Wl,--export-dynamic-symbol=MPI_*,--export-dynamic-symbol=PMPI_*".into());
    }
    if has_runtime && options.shared {
        // Loaded late, it cannot replace the process's `free`. Its threads and exit handlers outlast a `dlclose`.
        added.push("-Wl,--wrap=free,--wrap=realloc,-z,nodelete".into());
    }
    added.extend(glue.list_wrapped_symbols().map(|name| format!("-Wl,--wrap={name}").into()));
    if must_share || !added.is_empty() {
        said = linker.check(linker.command(&added))?;
    }
    if !options.quiet {
        reporter.say(&messages::warnings(&String::from_utf8_lossy(&said.stderr)));
    }
    let mut outputs = Outputs::new(reporter);
    outputs.add_executable(output, &files::read(&linker.result, reporter)?)?;
    outputs.commit()
}

impl Linker<'_> {
    fn run_first(&mut self) -> Outcome<Output> {
        let (command, output) = self.run_with_libraries()?;
        let undefined = if output.status.success() && self.options.shared {
            trace::undefined_symbols(&self.result, &output.stdout)
        } else {
            messages::undefined_symbols(&String::from_utf8_lossy(&output.stderr))
        };
        // NVIDIA's compiler links these two unasked.
        let lacks_openmp = undefined.iter().any(|name| name.starts_with("GOMP_") || name.starts_with("omp_"));
        let lacks_cuda = undefined.iter().any(|name| cuda_c::defines(name));
        self.openmp |= lacks_openmp;
        let of_cxx = ["std::", "operator ", "__cxa_", "__gxx_", "vtable for __cxxabi", "_ZSt", "_ZNSt", "_Zn"];
        self.needs_cxx = undefined
            .iter()
            .any(|name| of_cxx.iter().any(|start| name.starts_with(start)) && !name.starts_with("__cxa_f"));
        if undefined.iter().any(|name| name.starts_with("__kmpc_")) {
            self.llvm_openmp = c::openmp_library(self.tools)?;
        }
        if lacks_cuda || trace::has(&output.stderr, b"cannot find -lcudart") {
            self.cuda_runtime = cuda_c::arguments().map_err(|error| self.tools.reporter.fail(*error))?;
        }
        // Only a library that was linked against a symbol's definition knows its version.
        self.leaves_libraries_to_loader = !output.status.success() && undefined.iter().any(|name| name.contains('@'));
        let adds_libraries = self.needs_cxx || !self.llvm_openmp.is_empty() || !self.cuda_runtime.is_empty();
        if lacks_openmp || adds_libraries || self.leaves_libraries_to_loader {
            return self.check(self.command(&[]));
        }
        self.judge(&command, output)
    }

    /// The cache may not yet have our part of NVIDIA's libraries, which only the undefined symbols ask for.
    fn run_with_libraries(&self) -> Outcome<(Command, Output)> {
        libraries::provide(self.options, b"", self.tools, self.library)?;
        loop {
            let archives = self.library.on_demand_archives();
            let mut command = self.command(&[]);
            let output = self.tools.run(Tool::Gfortran, &mut command)?;
            if !output.status.success() {
                libraries::provide(self.options, &output.stderr, self.tools, self.library)?;
            } else if self.options.shared {
                let symbols = section(&self.result, ".dynstr").unwrap_or_default();
                libraries::provide(self.options, &symbols, self.tools, self.library)?;
            }
            if archives == self.library.on_demand_archives() {
                return Ok((command, output));
            }
        }
    }

    /// `added` is what a second link has and the first had not.
    fn command(&self, added: &[OsString]) -> Command {
        let options = self.options;
        let mut command = Tool::Gfortran.command();
        // Relaxation assumes that all data is within 2 GiB of the code.
        command.arg("-o").arg(&self.result).arg("-Wl,--trace,--trace,--no-relax");
        // OpenMP's `target` regions run on the host, even where GCC's offloading compilers are installed.
        command.arg("-foffload=disable");
        command.args(options.shared.then_some("-shared")).args(self.openmp.then_some("-fopenmp"));
        command.args((!options.shared).then_some(EXPORT_RUNTIME));
        command.args(self.leaves_libraries_to_loader.then_some("-Wl,--allow-shlib-undefined"));
        if self.static_fortran_libraries {
            command.arg("-static-libgcc").arg("-L").arg(self.library.static_library_dir());
        }
        command.args(self.user_arguments()).args(libraries::arguments(options, self.library)).args(&self.cuda_runtime);
        command.args(self.cxx_library()).args(&self.llvm_openmp);
        // With the C library ahead of it, the runtime is not taken merely for its `free`.
        command.args(added).arg(self.library.module_archive()).arg("-lc").arg(self.library.runtime_archive());
        command.args(["-Wl,--push-state,--as-needed", "-lpthread", "-ldl", "-Wl,--pop-state"]);
        command
    }

    fn check(&self, mut command: Command) -> Outcome<Output> {
        let output = self.tools.run(Tool::Gfortran, &mut command)?;
        self.judge(&command, output)
    }

    fn judge(&self, command: &Command, output: Output) -> Outcome<Output> {
        if output.status.success() {
            return Ok(output);
        }
        self.check_versions(&output)?;
        self.refuse_damage(&output)?;
        let errors = messages::translate(&String::from_utf8_lossy(&output.stderr));
        self.tools.reporter.show(&errors, &SourceMap::default())?;
        Err(self.tools.failure(command, &output))
    }

    /// Rejects the files that were compiled for another ABI, among those that the linker read. Returns all of them.
    fn check_versions(&self, linker_output: &Output) -> Outcome<Vec<LinkedFile>> {
        let files = inputs::read_traced_files(&linker_output.stdout, self.library);
        let errors: Vec<_> = files.iter().filter_map(versions::check_version).collect();
        self.tools.reporter.show(&errors, &SourceMap::default()).map(|()| files)
    }

    fn refuse_damage(&self, said: &Output) -> Outcome {
        let errors = damage::examine(self.inputs, &said.stdout, &String::from_utf8_lossy(&said.stderr));
        self.tools.reporter.show(&errors, &SourceMap::default())
    }

    /// CMake reads the linker's command from `-v`, to learn where the system's libraries are and which ones Fortran needs.
    fn show_implicit_libraries(&self) -> Outcome {
        let mut command = Tool::Gfortran.command();
        command.args(["-###", "-lm"]).args(self.openmp.then_some("-fopenmp")).args(self.cxx_library());
        let said = self.tools.run(Tool::Gfortran, &mut command)?.stderr;
        for line in String::from_utf8_lossy(&said).lines().filter(|line| line.contains(" -lgfortran")) {
            self.tools.reporter.say(&format!("{}\n", line.replace('"', "")));
        }
        Ok(())
    }

    fn cxx_library(&self) -> Option<&'static str> {
        let is_cxx = |input: &Input| matches!(input, Input::C(source) if c::language(self.options, source) == Some(Language::Cxx));
        (self.needs_cxx || self.options.personality() == Some(Language::Cxx) || self.options.inputs.iter().any(is_cxx))
            .then_some("-lstdc++")
    }

    fn user_arguments(&self) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = Vec::new();
        let mut archives_only = false;
        for input in self.inputs {
            match input {
                Input::LinkerFlag(flag) if libraries::replaces(flag) => {}
                Input::LinkerFlag(flag) if archives_only && SYSTEM_LIBRARIES.iter().any(|name| flag == name) => {
                    arguments.extend(["-Wl,-Bdynamic".into(), flag.clone(), "-Wl,-Bstatic".into()]);
                }
                Input::LinkerFlag(flag) => {
                    archives_only = (archives_only || flag == "-Wl,-Bstatic") && flag != "-Wl,-Bdynamic";
                    arguments.push(flag.clone());
                }
                Input::Fortran(path) | Input::C(path) | Input::Linked(path) => arguments.push(path.into()),
            }
        }
        arguments.extend(archives_only.then(|| "-Wl,-Bdynamic".into()));
        arguments
    }

    fn image(&self, units: &[DeviceUnit], library_routines: Vec<String>, output: &Path) -> Outcome<Vec<Vec<u8>>> {
        let (device, reporter) = (&self.options.device, self.tools.reporter);
        let tuning = device.tuning.joined(units);
        let generator = tuning.generator.unwrap_or_default();
        let link_options = LinkOptions {
            optimisation: self.options.device_level(),
            fma: !tuning.no_fma,
            flush_to_zero: tuning.flush_to_zero,
            cpu_threads: device.cpu_threads,
            omits_debuggable: device.debug == Some(false) || tuning.check,
            debuggable: false,
            check: tuning.check,
            fast_math: tuning.fast_math,
            max_registers: tuning.max_registers,
            capabilities: tuning.capabilities,
            check_ptx: device.check_ptx,
            ptx_info: device.ptx_info,
            generator,
            nvrtc: (generator == Generator::Nvrtc).then(nvidia::nvrtc).flatten(),
            ptxas: nvidia::ptxas(),
            libdevice: nvidia::libdevice(),
            keep: device.keep.then(|| output.into()),
            cache: Some(self.library.kernel_cache()),
            library_routines,
        };
        if device.check_ptx && link_options.ptxas.is_none() {
            let help = "install it with `pip install nvidia-cuda-nvcc`, or set FORTLIFT_PTXAS to its path";
            return Err(reporter.fail(Diagnostic::unlocated(MISSING_TOOL, "`-gpu=checkptx` needs ptxas", help)));
        }
        let map = SourceMap::default();
        reporter.show(unchecked(units).filter(|_| tuning.check).as_slice(), &map)?;
        let image = reporter.check(fortlift_cpu::link_image(units, &link_options), &map)?;
        reporter.show(&image.diagnostics, &map)?;
        if self.options.verbose {
            reporter.say(&format!("kernels compiled, as they were not in the cache: {}\n", image.compiled));
            if !link_options.capabilities.is_empty() {
                reporter.say(&format!("kernels assembled: {}\n", image.assembled));
            }
        }
        Ok(image.objects)
    }
}

/// The files whose kernels the checker would see too little of.
fn unchecked(units: &[DeviceUnit]) -> Option<Diagnostic> {
    let plain: Vec<_> = units.iter().filter(|unit| unit.has_kernel() && !unit.tuning.check).collect();
    let others = if plain.len() > 1 { format!(" and {} more files", plain.len() - 1) } else { String::new() };
    let title = format!("`-gpu=check` cannot find races or unwritten data in `{}`{others}", plain.first()?.source);
    let help = "give every file that has device code `-gpu=check` when it is compiled, or none";
    Some(Diagnostic::unlocated(NOT_CHECKED, title, help).with_severity(Severity::Warning))
}

fn section(path: &Path, name: &str) -> Option<Vec<u8>> {
    let file = ReadCache::new(File::open(path).ok()?);
    Some(object::File::parse(&file).ok()?.section_by_name(name)?.data().ok()?.to_vec())
}
