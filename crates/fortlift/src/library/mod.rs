//! The runtime and the Fortran modules that travel inside this executable, unpacked and compiled on first use.

mod on_demand;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::OUR_BUG;
use fortlift_diagnostics::codes::driver::{FILE_ACCESS, MISSING_TOOL, TOOL_FAILED};
use fortlift_syntax::Suffix;

use crate::compile::Compiler;
use crate::options::{Input, Options};
use crate::report::{self, Outcome, Reporter};
use crate::tools::{Tool, Tools, setting};
use crate::{crash, files, nvidia};

static RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o"));
/// Each file's name and text.
static SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

pub struct Library {
    cache: PathBuf,
    folder: PathBuf,
}

impl Library {
    /// Without a cache that it can write, it builds in `scratch`.
    pub fn prepare(tools: &Tools, scratch: &Path) -> Outcome<Library> {
        let chosen = setting("FORTLIFT_CACHE").map(PathBuf::from);
        let cache = chosen.or_else(|| nvidia::user_folder("XDG_CACHE_HOME", ".cache"));
        let (installation, build) = identity(tools);
        let in_cache = |cache: &Path| {
            let cache = files::absolute(cache);
            Library { folder: cache.join("library").join(&installation).join(&build), cache }
        };
        let library = in_cache(cache.as_deref().unwrap_or(scratch));
        if library.is_ready() {
            return Ok(library);
        }
        let Ok(_lock) = library.lock() else {
            let library = in_cache(scratch);
            return library.build(tools).map(|()| library);
        };
        if !library.is_ready() {
            library.remove_earlier_builds();
            library.build(tools)?;
        }
        Ok(library)
    }

    pub fn module_dir(&self) -> PathBuf {
        self.folder.join("modules")
    }

    pub fn module_archive(&self) -> PathBuf {
        self.folder.join("libfortlift_modules.a")
    }

    pub fn runtime_archive(&self) -> PathBuf {
        self.folder.join("libfortlift_runtime.a")
    }

    /// Links to the archives of gfortran's own libraries. A linker that looks here first does not take the shared ones.
    pub fn static_library_dir(&self) -> PathBuf {
        self.folder.join("static")
    }

    pub fn kernel_cache(&self) -> PathBuf {
        self.folder.join("kernels")
    }

    /// Whether `path` is one of the files that fortlift itself adds to a link.
    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.folder)
    }

    pub fn source_dir(&self) -> PathBuf {
        self.folder.join("sources")
    }

    fn is_ready(&self) -> bool {
        self.folder.join("ready").exists()
    }

    fn lock(&self) -> std::io::Result<File> {
        let installation = self.folder.parent().unwrap_or(&self.cache);
        fs::create_dir_all(installation)?;
        let file = File::create(installation.join("lock"))?;
        file.lock().map(|()| file)
    }

    /// Those of executables that this one has replaced, and any that was interrupted.
    fn remove_earlier_builds(&self) {
        let entries = self.folder.parent().and_then(|installation| fs::read_dir(installation).ok());
        for entry in entries.into_iter().flatten().flatten().filter(|entry| entry.path().is_dir()) {
            // What cannot be removed only wastes space.
            let _ = fs::remove_dir_all(entry.path());
        }
    }

    fn build(&self, tools: &Tools) -> Outcome {
        let tools = &quiet(tools);
        let reporter = tools.reporter;
        let (sources, work) = (self.source_dir(), self.folder.join("work"));
        for folder in [&sources, &work, &self.module_dir(), &self.static_library_dir(), &self.on_demand_dir()] {
            files::make_folder(folder, reporter)?;
        }
        for (name, text) in SOURCES.iter().chain(on_demand::WRITTEN) {
            files::write(&sources.join(name), text, reporter)?;
            // Users' programs include these.
            if name.ends_with(".h") {
                files::write(&self.module_dir().join(name), text, reporter)?;
            }
        }

        self.link_to_gfortrans_files(tools)?;
        let objects = in_use_order(SOURCES).into_iter().map(|name| self.compile(tools, name, &work));
        let objects = objects.collect::<Outcome<Vec<_>>>()?;
        let runtime = work.join("fortlift_runtime.o");
        files::write(&runtime, RUNTIME, reporter)?;
        for (archive, members) in [(self.module_archive(), objects), (self.runtime_archive(), vec![runtime])] {
            pack(tools, &members, &work, &archive)?;
        }
        fs::remove_dir_all(&work).map_err(reporter.cannot("remove", &work))?;
        files::write(&self.folder.join("ready"), "", reporter)
    }

    /// Compiles one of our sources, and gives its object.
    fn compile(&self, tools: &Tools, name: &str, work: &Path) -> Outcome<PathBuf> {
        let options = &Options { module_dir: Some(self.module_dir()), ..own_options() };
        let reporter = tools.reporter;
        let compiler = Compiler { options, tools, library: self, library_dir: &self.module_dir(), reporter };
        let (source, object) = (Input::Fortran(self.source_dir().join(name)), work.join(format!("{name}.o")));
        compiler.compile_alone(&source, &work.join(name), &object).map_err(|failed| {
            if report::first_error().is_some_and(|code| [FILE_ACCESS, MISSING_TOOL, TOOL_FAILED].contains(&code)) {
                return failed;
            }
            let title = format!("internal error: fortlift cannot compile its own module `{name}`");
            reporter.fail(Diagnostic::unlocated(OUR_BUG, title, crash::PLEASE_REPORT).note(&tools.gfortran_version))
        })?;
        Ok(object)
    }

    fn link_to_gfortrans_files(&self, tools: &Tools) -> Outcome {
        let archives = ["libgfortran.a", "libquadmath.a", "libgomp.a"].map(|name| (name, self.static_library_dir()));
        // Not all of that folder: its `openacc` belongs to another runtime.
        let openmp = ["finclude/omp_lib.mod", "finclude/omp_lib_kinds.mod", "finclude/omp_lib.h"];
        for (name, folder) in archives.into_iter().chain(openmp.map(|name| (name, self.module_dir()))) {
            let mut ask = Tool::Gfortran.command();
            let answer = tools.run_or_fail(Tool::Gfortran, ask.arg(format!("-print-file-name={name}")))?.stdout;
            let path = PathBuf::from(String::from_utf8_lossy(&answer).trim_end());
            let link = folder.join(path.file_name().unwrap_or_default());
            if path.is_absolute() && name == "libgomp.a" {
                // It holds GCC's own OpenACC routines, which must yield to our runtime's.
                let mut copy = Tool::Objcopy.command();
                tools.run_or_fail(
                    Tool::Objcopy,
                    copy.args(["--wildcard", "--weaken-symbol=acc_*"]).args([path, link]),
                )?;
            } else if path.is_absolute() {
                std::os::unix::fs::symlink(path, &link).map_err(tools.reporter.cannot("write", &link))?;
            }
        }
        Ok(())
    }
}

/// The archive appears whole, and an archiver that outlives an interrupted build cannot touch that of the next.
fn pack(tools: &Tools, members: &[PathBuf], work: &Path, archive: &Path) -> Outcome {
    tools.run_or_fail(
        Tool::Archiver,
        Tool::Archiver.command().current_dir(work).args(["rcs", "staged.a"]).args(members),
    )?;
    fs::rename(work.join("staged.a"), archive).map_err(tools.reporter.cannot("write", archive))
}

fn own_options() -> Options {
    Options {
        level: Some(2),
        code_flags: vec!["-fPIC".into()],
        // Any OpenMP thread may call them.
        fortran_flags: vec!["-frecursive".into()],
        backslash_escapes: Some(false),
        quiet: true,
        openacc: true,
        ..Options::default()
    }
}

fn quiet(tools: &Tools) -> Tools {
    Tools { verbose: false, reporter: Reporter::new(&own_options()), ..tools.clone() }
}

/// Names for this pair of installed compilers, and for this build of ours.
fn identity(tools: &Tools) -> (String, String) {
    let name = |text: String| blake3::hash(text.as_bytes()).to_hex()[..16].to_owned();
    let executable = std::env::current_exe().unwrap_or_default();
    let stamp = fs::metadata(&executable).map(|file| (file.len(), file.mtime(), file.mtime_nsec())).ok();
    let gfortran = Tool::Gfortran.command();
    let installation = (&executable, gfortran.get_program(), &tools.gfortran_version);
    let mut content = blake3::Hasher::new();
    for (_, text) in SOURCES {
        content.update(text.as_bytes());
    }
    let build = (env!("CARGO_PKG_VERSION"), stamp, content.finalize(), RUNTIME.len());
    (name(format!("{installation:?}")), name(format!("{build:?}")))
}

/// The Fortran files, each after those whose modules it uses. A file is named for its module.
fn in_use_order<'a>(sources: &[(&'a str, &str)]) -> Vec<&'a str> {
    fn visit<'a>(index: usize, sources: &[(&'a str, &str)], seen: &mut [bool], order: &mut Vec<&'a str>) {
        if std::mem::replace(&mut seen[index], true) {
            return;
        }
        let (name, text) = sources[index];
        for needed in needs(text) {
            let is_needed = |(other, _): &(&str, &str)| other.split('.').next() == Some(&needed) || *other == needed;
            if let Some(other) = sources.iter().position(is_needed) {
                visit(other, sources, seen, order);
            }
        }
        if Suffix::of(Path::new(name)).is_some() {
            order.push(name);
        }
    }
    let (mut seen, mut order) = (vec![false; sources.len()], Vec::new());
    // Device code uses `cudadevice` without saying so.
    let implicit = sources.iter().position(|(name, _)| name.starts_with("cudadevice."));
    for index in implicit.into_iter().chain(0..sources.len()) {
        visit(index, sources, &mut seen, &mut order);
    }
    order
}

/// The modules and included files that one of our own plainly written sources names.
fn needs(text: &str) -> impl Iterator<Item = String> {
    text.lines().filter_map(|line| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && !"_.!".contains(c)).filter(|w| !w.is_empty());
        let keyword = words.next()?;
        ["use", "submodule", "include"].contains(&keyword).then(|| words.next().map(str::to_lowercase))?
    })
}

#[test]
fn modules_come_before_their_users() {
    let sources = [
        ("a.cuf", "module a\n#include \"more.inc\"\n! use z\nend"),
        ("b.f90", "module b\n  use c, only: x\n  use iso_c_binding\nend"),
        ("c.f90", "module c\nend"),
        ("more.inc", "use b"),
        ("z.f90", "submodule (a) z\nend"),
    ];
    assert_eq!(in_use_order(&sources), ["c.f90", "b.f90", "a.cuf", "z.f90"]);
}
