//! C and C++ sources. clang compiles those that use OpenACC, and the system's compiler the rest.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use fortlift_cfront::{CLANG_FLAGS, LIBRARY_SOURCE, Lines, Source};
use fortlift_diagnostics::codes::driver::MISSING_TOOL;
use fortlift_diagnostics::{Diagnostic, SourceMap, progress};

use super::{Compiler, clang_limits, clang_messages};
use crate::crash;
use crate::files::{self, Outputs};
use crate::options::{Language, Macro, Options};
use crate::report::{self, Failed, Outcome};
use crate::tools::{Tool, Tools};

/// What PGI's compilers accept, and clang only when told to.
const DIALECT: &[&str] = &[
    "-Wno-everything",
    "-fcommon",
    "-fno-color-diagnostics",
    "-fno-caret-diagnostics",
    "-fno-diagnostics-show-option",
    "-fno-crash-diagnostics",
];

/// Stamps an object with the ABI's version. It is among the shipped headers.
const ABI_HEADER: &str = "fortlift_abi.h";

/// Up to the source's name.
pub fn command(tool: Tool, options: &Options, source: &Path, library_dir: &Path) -> Command {
    let mut command = tool.command();
    command.args(language_flags(options, source)).args(options.quiet.then_some("-w"));
    for folder in &options.include_dirs {
        command.arg("-I").arg(folder);
    }
    for file in &options.forced_includes {
        command.arg("-include").arg(file);
    }
    // gcc has an `openacc.h` of its own, for another runtime.
    command.arg("-isystem").arg(library_dir);
    let predefined = options.openacc_macros().into_iter().chain(options.identity_macros()).chain([("__FORTLIFT__", 1)]);
    command.args(predefined.map(|(name, value)| format!("-D{name}={value}")));
    command.args(options.macros.iter().map(|change| match change {
        Macro::Define(name, value) => format!("-D{name}={value}"),
        Macro::Undefine(name) => format!("-U{name}"),
    }));
    command.args(language(options, source).map(|language| if language == Language::C { "-xc" } else { "-xc++" }));
    command.arg(source);
    command
}

/// `None` for assembler.
pub fn language(options: &Options, source: &Path) -> Option<Language> {
    options.language_of(source).or(match source.extension().and_then(|suffix| suffix.to_str()) {
        Some("c") => Some(Language::C),
        Some("s" | "S" | "i" | "ii") => None,
        _ => Some(Language::Cxx),
    })
}

/// One command line may hold sources in both languages, and a standard for one.
fn language_flags(options: &Options, source: &Path) -> Vec<String> {
    let is_cxx = language(options, source) == Some(Language::Cxx);
    let applies = |flag: &&String| !flag.starts_with("-std=") || flag.contains("++") == is_cxx;
    let own = options.c_flags.iter().filter(applies).chain(&options.code_flags).cloned();
    own.chain([format!("-O{}", options.host_level())]).chain(options.openmp.then(|| "-fopenmp".into())).collect()
}

/// The compiler's messages are already about the user's own file.
pub fn run(tools: &Tools, tool: Tool, command: &mut Command) -> Outcome<Vec<u8>> {
    let output = tools.run(tool, command)?;
    let said = String::from_utf8_lossy(&output.stderr);
    if report::is_json() {
        tools.reporter.show(&clang_messages::translate_with_warnings(&said), &SourceMap::default())?;
        return if output.status.success() { Ok(output.stdout) } else { Err(tools.failure(command, &output)) };
    }
    tools.reporter.say(&said);
    if output.status.success() { Ok(output.stdout) } else { Err(Failed) }
}

/// The linker's arguments for LLVM's OpenMP library.
pub fn openmp_library(tools: &Tools) -> Outcome<Vec<OsString>> {
    let said = tools.run_or_fail(Tool::Clang, Tool::Clang.command().arg("-print-resource-dir"))?.stdout;
    let resources = PathBuf::from(String::from_utf8_lossy(&said).trim_end());
    let folder = resources.ancestors().find(|folder| folder.join("libomp.so").exists()).ok_or_else(|| {
        let title = "OpenMP beside OpenACC in C or C++ needs LLVM's OpenMP library";
        tools.reporter.fail(Diagnostic::unlocated(
            MISSING_TOOL,
            title,
            "install it (on Debian, `apt install libomp-22-dev`)",
        ))
    })?;
    Ok(vec![folder.join("libomp.so").into(), "-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder.into()])
}

impl Compiler<'_> {
    pub(super) fn c(&self, source: &Path, folder: &Path, object: &Path, outputs: &mut Outputs) -> Outcome {
        crash::now(format!("compiling `{}`", source.display()));
        let (options, built) = (self.options, folder.join("object.o"));
        let (rule_file, target) = self.rule_names(source, object);
        let rule = folder.join("rule.d");
        let start = |tool| {
            let mut command = command(tool, options, source, self.library_dir);
            if language(options, source).is_some() {
                command.args(["-include", ABI_HEADER]);
            }
            if options.dependencies.wanted {
                command.args(["-MMD", "-MT", &target, "-MF"]).arg(&rule);
            }
            command
        };
        let (tool, mut command) = match self.with_openacc(source, &start)? {
            Some(text) => {
                let mut command = self.clang(source);
                command.arg(self.split(source, text, folder)?);
                (Tool::Clang, command)
            }
            None => (Tool::C, start(Tool::C)),
        };
        command
            .args(options.device.tuning.check.then_some("-g1"))
            .args(options.debug.then_some("-g"))
            .arg(if options.assembly { "-S" } else { "-c" })
            .arg("-o")
            .arg(&built);
        run(self.tools, tool, &mut command)?;
        // Plain assembler has none.
        if rule.exists() {
            outputs.add(&rule_file, &files::read(&rule, self.reporter)?)?;
        }
        outputs.add(object, &files::read(&built, self.reporter)?)
    }

    /// Only judges and plans its directives, if it has any.
    pub fn check_c(&self, source: &Path, folder: &Path) -> Outcome {
        let text = self.with_openacc(source, &|tool| command(tool, self.options, source, self.library_dir))?;
        text.filter(Source::has_directives).map_or(Ok(()), |text| self.split(source, text, folder).map(drop))
    }

    /// The preprocessed source, unless the system's compiler can do all that it needs.
    fn with_openacc(&self, source: &Path, start: &dyn Fn(Tool) -> Command) -> Outcome<Option<Source>> {
        let options = self.options;
        if !(options.openacc || options.is_managed()) || language(options, source).is_none() {
            return Ok(None);
        }
        let needs_clang = |text: &Source| {
            (text.has_directives() || options.routine_seq) && options.reads_openacc()
                || options.is_managed() && options.openacc
        };
        if !Tool::Clang.is_installed()
            && !needs_clang(&Source::new(run(self.tools, Tool::C, start(Tool::C).arg("-E"))?))
        {
            return Ok(None);
        }
        let text = Source::new(self.preprocess(start(Tool::Clang).args(DIALECT).arg("-dD"), source)?);
        Ok((needs_clang(&text) || text.includes_library()).then_some(text))
    }

    fn clang(&self, source: &Path) -> Command {
        let mut command = Tool::Clang.command();
        // It costs nothing for small data, and no one file knows whether the program's data passes 2 GiB.
        command.args(language_flags(self.options, source)).args(DIALECT).arg("-mcmodel=medium");
        command
    }

    fn preprocess(&self, command: &mut Command, source: &Path) -> Outcome<Vec<u8>> {
        let output = clang_limits::preprocess(self.tools, command.arg("-E"), source)?;
        self.result_of_clang(command, output, &Lines::default())
    }

    fn run_clang(&self, command: &mut Command, source: &Path, lines: &Lines) -> Outcome<Vec<u8>> {
        let output = clang_limits::compile(self.tools, command, source)?;
        self.result_of_clang(command, output, lines)
    }

    fn result_of_clang(&self, command: &Command, output: Output, lines: &Lines) -> Outcome<Vec<u8>> {
        let errors = clang_messages::translate(&String::from_utf8_lossy(&output.stderr), lines);
        self.reporter.show(&errors, &SourceMap::default())?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.tools.failure(command, &output)) }
    }

    /// Gives the file with the host's bitcode.
    fn split(&self, source: &Path, text: Source, folder: &Path) -> Outcome<PathBuf> {
        let Compiler { options, reporter, .. } = *self;
        text.files().filter(|file| !file.starts_with("/usr/")).for_each(|file| progress::has_read(file.as_ref()));
        let (map, is_cxx) = (SourceMap::default(), language(options, source) == Some(Language::Cxx));
        let reading = fortlift_cfront::Options {
            source: source.to_string_lossy().into(),
            language: if is_cxx { fortlift_cfront::Language::Cxx } else { fortlift_cfront::Language::C },
            target: options.acc_target(),
            reads_directives: options.reads_openacc(),
            keeps_unmarked_loops: options.acc.keeps_unmarked_loops,
            ignores_async: options.acc.ignores_async,
            assumes_routine_seq: options.routine_seq && options.reads_openacc(),
            implicit_sections: options.device.implicit_sections,
            is_managed: options.is_managed(),
            has_strict_aliasing: !options.code_flags.iter().any(|flag| flag == "-fno-strict-aliasing"),
            has_safe_pointers: options.safe_pointers,
            keeps_debug_info: options.debug || options.device.tuning.check,
            gives_kernels_lines: options.gives_kernels_lines(),
            debugs_kernels: options.debugs_kernels(),
            tuning: options.device.tuning.clone(),
        };
        let written =
            |name: &str, text: &[u8]| files::write(&folder.join(name), text, reporter).map(|()| folder.join(name));
        let expand = |question: Vec<u8>| {
            let (mut command, file) = (Tool::Clang.command(), written("directives.c", &question)?);
            command.args(["-P", "-undef", "-w"]).arg(if is_cxx { "-xc++" } else { "-xc" }).arg(file);
            self.preprocess(&mut command, source)
        };
        let answer = text.macro_question().map(expand).transpose()?;
        let (text, directives) = reporter.check(text.rewrite(answer.as_deref(), &reading), &map)?;
        let suffix = if is_cxx { "ii" } else { "i" };
        if options.device.keep {
            files::write(&crate::object_name(source).with_extension(format!("host.{suffix}")), &text, reporter)?;
        }
        let mut command = self.clang(source);
        command
            .args(CLANG_FLAGS)
            // At `-O0`, which `-g` alone gives the host, clang leaves out some bodies that a region may call.
            .args(options.level.is_none().then_some("-O1"))
            .args(options.device.tuning.no_fma.then_some("-ffp-contract=off"))
            .args(["-c", "-o", "-"]);
        let bitcode =
            self.run_clang(command.arg(written(&format!("source.{suffix}"), &text)?), source, &directives.lines)?;
        let library = || {
            let (mut command, file) = (Tool::Clang.command(), written("library.c", LIBRARY_SOURCE.as_bytes()).ok()?);
            command.args([
                "-emit-llvm",
                "-c",
                "-O1",
                "-Xclang",
                "-disable-llvm-passes",
                "-fno-builtin",
                "-fno-math-errno",
            ]);
            self.run_clang(command.args(["-ffp-contract=off", "-w", "-o", "-"]).arg(file), source, &Lines::default())
                .ok()
        };
        let split = reporter.check(fortlift_cfront::split(&bitcode, &directives, &reading, &library), &map)?;
        if options.remarks || options.negative_remarks {
            reporter.say(&split.remarks.render(!options.remarks));
        }
        reporter.keep_remarks(split.remarks.in_source());
        reporter.show(&split.diagnostics, &map)?;
        written("host.bc", &split.bitcode)
    }
}
