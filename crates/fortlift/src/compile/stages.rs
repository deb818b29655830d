//! Our own stages, from a source file to its two halves.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use fortlift_backend::unit::DeviceUnit;
use fortlift_diagnostics::codes::driver::PASSED_THROUGH;
use fortlift_diagnostics::{Diagnostic, Severity, SourceMap, has_errors};
use fortlift_outline::Offloads;
use fortlift_sema::{DefaultKinds, Program};
use fortlift_syntax::{Form, Parsed};

use super::{Compiler, routine_seq};
use crate::options::Options;
use crate::report::Outcome;

pub struct Halves {
    pub map: SourceMap,
    pub form: Form,
    pub host_text: Vec<u8>,
    /// What gfortran needs for that text.
    pub host_flags: Vec<String>,
    /// The user's files and lines whose statements were rewritten. Sorted.
    pub generated_lines: Vec<(String, u32)>,
    pub externals: fortlift_host::Externals,
    pub recursive_types: HashMap<u32, Vec<i64>>,
    /// The errors to report if gfortran crashes without a location.
    pub crash_causes: Vec<Diagnostic>,
    pub device: Option<DeviceUnit>,
    pub modules: Vec<ModuleData>,
}

pub struct ModuleData {
    /// As gfortran names its `.mod` and `.smod` files.
    pub file_stem: String,
    pub data: Vec<u8>,
}

pub fn split(compiler: &Compiler, source: &Path, module_dirs: &[PathBuf]) -> Outcome<Halves> {
    let Compiler { options, reporter, .. } = *compiler;
    let parsed = parse(compiler, source).map_err(reporter.cannot("read", source))?;
    let map = &parsed.map;
    reporter.show(&parsed.diagnostics, map)?;
    crate::crash::learn_procedures(&parsed);

    let analysis = analysis_options(compiler, source, module_dirs);
    let (mut program, diagnostics) = analyse(compiler, &parsed, &analysis)?;
    reporter.show(&diagnostics, map)?;
    if options.verbose {
        reporter.show(&passed_through(&program), map)?;
    }
    let modules =
        fortlift_sema::modules::exports(&program).map(|(file_stem, data)| ModuleData { file_stem, data }).collect();
    let (offloads, diagnostics) = outline(options, &mut program, map);
    reporter.show(&diagnostics, map)?;
    if options.remarks || options.negative_remarks {
        reporter.say(&offloads.remarks.render(&program, !options.remarks));
    }

    // Both run before either fails, so that one compile shows every refusal.
    let host = reporter.check(fortlift_host::generate(&parsed, &program, &offloads, &host_options(options)), map);
    let lowering = get_lowering_options(options);
    let device = reporter.check(fortlift_lower::lower(&program, map, &lowering), map);
    let (host, device) = (host?, device?);

    let device = DeviceUnit { initialisers: host.initialisers, tuning: options.device.tuning.clone(), ..device };
    let is_empty = !device.has_device_part() && device.overrides.is_empty() && device.signatures.is_empty();
    Ok(Halves {
        form: parsed.form,
        map: parsed.map,
        host_text: host.text,
        host_flags: host.flags.into_iter().map(String::from).collect(),
        generated_lines: host.generated_lines,
        externals: host.externals,
        recursive_types: host.recursive_types,
        crash_causes: host.crash_causes,
        device: (!is_empty).then_some(device),
        modules,
    })
}

pub fn analysis_options(compiler: &Compiler, source: &Path, module_dirs: &[PathBuf]) -> fortlift_sema::Options {
    let options = compiler.options;
    let kind = |wide| if wide { 8 } else { 4 };
    fortlift_sema::Options {
        cuda: options.is_cuda(source),
        defaults: DefaultKinds { integer: kind(options.integer8), real: kind(options.real8) },
        promotions: options.promotions,
        nonzero_is_true: options.nonzero_is_true,
        assumes_routine_seq: options.routine_seq && options.reads_openacc(),
        openacc: options.reads_openacc(),
        stdpar: options.stdpar,
        implicit_none: options.implicit_none,
        save_locals: options.save_locals,
        managed: options.is_managed(),
        module_dirs: module_dirs.to_vec(),
        library_dirs: vec![compiler.library_dir.into()],
        ..Default::default()
    }
}

pub fn outline(options: &Options, program: &mut Program, map: &SourceMap) -> (Offloads, Vec<Diagnostic>) {
    program.checked = options.device.tuning.check;
    let keeps_rounding = options.acc.keeps_rounding || options.device.tuning.no_fma;
    let outlining = fortlift_outline::Options { target: options.acc_target(), keeps_rounding, ..options.acc };
    fortlift_outline::outline(program, map, outlining)
}

pub fn host_options(options: &Options) -> fortlift_host::Options {
    fortlift_host::Options {
        managed: options.is_managed(),
        openacc: options.reads_openacc(),
        acc_target: options.acc_target(),
        checks_pointers: options.check_pointers,
        implicit_sections: options.device.implicit_sections,
    }
}

pub fn get_lowering_options(options: &Options) -> fortlift_lower::Options {
    fortlift_lower::Options {
        check_bounds: options.check_bounds,
        check_pointers: options.check_pointers,
        lines: options.gives_kernels_lines(),
        debuggable: options.debugs_kernels(),
    }
}

pub fn analyse(
    compiler: &Compiler,
    parsed: &Parsed,
    options: &fortlift_sema::Options,
) -> Outcome<(Program, Vec<Diagnostic>)> {
    if !options.assumes_routine_seq {
        return analyse_once(compiler, parsed, options);
    }
    let optional_routines = routine_seq::select_routines(compiler, parsed, options)?;
    analyse_once(compiler, parsed, &fortlift_sema::Options { optional_routines, ..options.clone() })
}

/// Also builds the modules of NVIDIA's libraries that the source turns out to need.
pub(super) fn analyse_once(
    compiler: &Compiler,
    parsed: &Parsed,
    options: &fortlift_sema::Options,
) -> Outcome<(Program, Vec<Diagnostic>)> {
    let attempt = || fortlift_sema::analyse(&parsed.file, &parsed.map, options);
    let provide = |is_wanted: &dyn Fn(&str) -> bool| compiler.library.provide(compiler.tools, is_wanted);
    let mut analysed = attempt();
    if provide(&|name| analysed.0.missing_modules.iter().any(|missing| missing == name))? {
        analysed = attempt();
    }
    // The host's text names the module that declares a routine, even if the source reaches it through another.
    let imported = analysed.0.symbols.iter().filter(|symbol| symbol.span.is_none() && symbol.is_from_library());
    let homes: HashSet<_> = imported.filter_map(|symbol| symbol.module.as_deref()).collect();
    provide(&|name| homes.contains(name))?;
    Ok(analysed)
}

fn parse(compiler: &Compiler, source: &Path) -> std::io::Result<Parsed> {
    let mut reading = syntax_options(compiler.options, source, compiler.library_dir);
    let mut parsed = fortlift_syntax::parse_file(source, &reading)?;
    if has_errors(&parsed.diagnostics) && std::mem::take(&mut reading.backslash_escapes) {
        let escapes_are_to_blame = !has_errors(&fortlift_syntax::parse_file(source, &reading)?.diagnostics);
        for diagnostic in parsed.diagnostics.iter_mut().filter(|_| escapes_are_to_blame) {
            diagnostic.notes.push("a backslash in quotes starts an escape here, as it does for nvfortran".into());
            diagnostic.help = "add `-Mbackslash` to make it an ordinary character, or double it".into();
        }
    }
    Ok(parsed)
}

pub fn syntax_options(options: &Options, source: &Path, library_dir: &Path) -> fortlift_syntax::Options {
    fortlift_syntax::Options {
        form: options.form,
        preprocess: options.preprocess,
        cuda: options.is_cuda(source),
        openacc: options.reads_openacc(),
        acc_conditionals: options.openacc,
        openmp: options.openmp,
        defines: options.macros_for(source).iter().map(|(name, value)| format!("{name}={value}")).collect(),
        include_dirs: options.include_dirs.iter().cloned().chain([library_dir.into()]).collect(),
        fixed_line_length: if options.extend_lines { 132 } else { 72 },
        backslash_escapes: options.reads_escapes(source),
        d_lines: options.debug_lines,
        ..Default::default()
    }
}

fn passed_through(program: &Program) -> Vec<Diagnostic> {
    let note = |(span, reason): &(_, String)| {
        let title = format!("this statement is left to gfortran: {reason}");
        Diagnostic::error(PASSED_THROUGH, *span, title, "").with_severity(Severity::Note)
    };
    program.passed_through.iter().map(note).collect()
}
