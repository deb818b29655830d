//! Has gfortran compile the host half, and adds the device half to its object.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fortlift_backend::record;
use fortlift_syntax::Form;

use super::assembly::edit_assembly;
use super::stages::Halves;
use super::{Compiler, messages};
use crate::files;
use crate::options::{Goal, Options};
use crate::report::Outcome;
use crate::tools::Tool;

/// What PGI's compiler accepts without a word.
const DIALECT: &[&str] = &[
    "-w",
    "-std=legacy",
    "-ffree-line-length-none",
    "-ffixed-line-length-none",
    "-fdollar-ok",
    "-fcray-pointer",
    "-fallow-argument-mismatch",
    "-fallow-invalid-boz",
    "-fno-range-check",
    "-fdec-blank-format-item",
    "-fdec-char-conversions",
    "-fdec-intrinsic-ints",
    "-fdec-static",
    "-fmax-array-constructor=16777216",
];

pub fn suffix(form: Form) -> &'static str {
    if form == Form::Free { "f90" } else { "f" }
}

/// Leaves the module files in `folder`, and gives the object, unless only a check was asked for.
///
/// gfortran runs in `folder` because it looks there first: a module of this file must win over an older copy of it.
pub fn compile(
    compiler: &Compiler,
    source: &Path,
    halves: &Halves,
    module_dirs: &[PathBuf],
    folder: &Path,
) -> Outcome<Option<PathBuf>> {
    let Compiler { options, tools, reporter, .. } = *compiler;
    // Module files record the input's name, so it is the same every time.
    let input = Path::new(".").join(source.file_name().unwrap_or_default()).with_extension(suffix(halves.form));
    files::write(&folder.join(&input), &halves.host_text, reporter)?;

    let mut command = Tool::Gfortran.command();
    command.current_dir(folder).env("PWD", folder).arg(&input).arg("-fdiagnostics-plain-output");
    // It then takes the file's name from the first line marker, for its run-time messages.
    command.arg("-fpreprocessed");
    command.args(DIALECT).args(flags(options, source)).args(&halves.host_flags);
    command.args([shown_to_debuggers(folder, &files::absolute(Path::new(""))), shown_to_debuggers(&input, source)]);
    for searched in module_dirs.iter().map(PathBuf::as_path).chain([compiler.library_dir]) {
        command.arg("-I").arg(files::absolute(searched));
    }
    let only_check = options.goal == Goal::CheckSyntax;
    command.args(if only_check { &["-fsyntax-only"][..] } else { &["-S", "-o", "object.s"] });
    let mut output = tools.run(Tool::Gfortran, &mut command)?;
    if !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("width required") {
        // Only where a format needs it, since it also makes `read` accept malformed numbers.
        output = tools.run(Tool::Gfortran, command.arg("-fdec-format-defaults"))?;
    }
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        reporter.show(&messages::translate(&stderr, halves), &halves.map)?;
        if stderr.contains("internal compiler error") {
            reporter.show(&halves.crash_causes, &halves.map)?;
        }
        return Err(tools.failure(&command, &output));
    }
    if only_check {
        return Ok(None);
    }
    let assembly = folder.join("object.s");
    let text = edit_assembly(&files::read(&assembly, reporter)?, halves);
    let stamp = format!("\t.ident \"{}{}\"\n", fortlift_abi::STAMP_PREFIX, fortlift_abi::VERSION);
    let record = halves.device.as_ref().map(record::assembly).unwrap_or_default();
    files::write(&assembly, [text, stamp.into(), record.into()].concat(), reporter)?;
    if options.assembly {
        return Ok(Some(assembly));
    }
    let mut assemble = Tool::Gfortran.command();
    tools.run_or_fail(Tool::Gfortran, assemble.current_dir(folder).args(["-c", "object.s", "-o", "object.o"]))?;
    Ok(Some(folder.join("object.o")))
}

fn shown_to_debuggers(ours: &Path, users: &Path) -> OsString {
    OsString::from_iter(["-fdebug-prefix-map=".as_ref(), ours.as_os_str(), "=".as_ref(), users.as_os_str()])
}

fn flags(options: &Options, source: &Path) -> Vec<String> {
    let chosen = [
        // Line tables are always there, so that the linker's messages and backtraces name the user's line.
        (true, if options.debug { "-g" } else { "-g1" }),
        // It costs nothing for small data, and no one file knows whether the program's data passes 2 GiB.
        (true, "-mcmodel=medium"),
        (options.real8, "-fdefault-real-8"),
        (options.real8, "-fdefault-double-8"),
        (options.integer8, "-fdefault-integer-8"),
        (options.implicit_none, "-fimplicit-none"),
        (options.openmp, "-fopenmp"),
        // `-g` lowers the default level, which alone would change how `matmul` rounds and what `.and.` evaluates.
        (options.debug && options.level.is_none(), "-ffrontend-optimize"),
        (options.check_bounds, "-fcheck=bounds"),
        (options.check_pointers, "-fcheck=pointer"),
        (options.reads_escapes(source), "-fbackslash"),
    ];
    let mut flags = vec![format!("-O{}", options.host_level())];
    flags.extend(chosen.into_iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag.into()));
    flags.extend(options.code_flags.iter().chain(&options.fortran_flags).cloned());
    flags
}
