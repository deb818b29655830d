//! One source file to an object and its module files.

pub mod assembly;
pub mod c;
mod clang_limits;
mod clang_messages;
mod gfortran;
mod messages;
mod routine_seq;
mod rules;
pub mod stages;

use std::path::{Path, PathBuf};

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::OUR_BUG;
use fortlift_gfortran::module_file;

use self::stages::Halves;
use crate::files::{self, Outputs};
use crate::library::Library;
use crate::options::{Goal, Input, Options, for_make};
use crate::report::{Outcome, Reporter};
use crate::tools::{Tool, Tools};
use crate::{crash, object_name};

pub struct Compiler<'a> {
    pub options: &'a Options,
    pub tools: &'a Tools,
    pub library: &'a Library,
    /// Holds the modules that we ship.
    pub library_dir: &'a Path,
    pub reporter: Reporter,
}

impl Compiler<'_> {
    /// `folder` is made, for intermediate files.
    pub fn compile(&self, input: &Input, folder: &Path, object: &Path) -> Outcome {
        self.compile_with(input, &self.module_dirs(input.path().unwrap_or(Path::new(""))), folder, object)
    }

    /// Where the modules that a source uses are looked for, in order.
    pub fn module_dirs(&self, source: &Path) -> Vec<PathBuf> {
        let source_dir = source.parent().unwrap_or(Path::new(""));
        let options = self.options;
        let named = options.module_dir.iter().chain(&options.include_dirs).map(PathBuf::as_path);
        let searched = named.chain([Path::new("."), source_dir]).filter(|folder| *folder != Path::new(""));
        searched.map(PathBuf::from).collect()
    }

    /// Compiles, blind to the modules of the current folder.
    pub fn compile_alone(&self, input: &Input, folder: &Path, object: &Path) -> Outcome {
        self.compile_with(input, &[], folder, object)
    }

    pub fn compile_with(&self, input: &Input, module_dirs: &[PathBuf], folder: &Path, object: &Path) -> Outcome {
        files::make_folder(folder, self.reporter)?;
        let mut outputs = Outputs::new(self.reporter);
        match input {
            Input::Fortran(source) => self.fortran(source, module_dirs, folder, object, &mut outputs)?,
            Input::C(source) => self.c(source, folder, object, &mut outputs)?,
            Input::Linked(_) | Input::LinkerFlag(_) => {}
        }
        outputs.commit()
    }

    fn fortran(&self, source: &Path, dirs: &[PathBuf], folder: &Path, object: &Path, outputs: &mut Outputs) -> Outcome {
        crash::now(format!("compiling `{}`", source.display()));
        let halves = stages::split(self, source, dirs)?;
        if self.options.device.keep {
            let kept = self.beside(source, object, &format!("host.{}", gfortran::suffix(halves.form)));
            files::write(&kept, &halves.host_text, self.reporter)?;
        }
        let built = gfortran::compile(self, source, &halves, dirs, folder)?;
        self.stage_modules(&halves, folder, outputs)?;
        if self.options.dependencies.wanted {
            let (file, target) = self.rule_names(source, object);
            outputs.add(&file, rules::rule(self.options, &target, &halves.map).as_bytes())?;
        }
        // Last, so that no object is newer than a module that is still to come.
        built.map_or(Ok(()), |built| outputs.add(object, &files::read(&built, self.reporter)?))
    }

    fn stage_modules(&self, halves: &Halves, folder: &Path, outputs: &mut Outputs) -> Outcome {
        let module_dir = self.options.module_dir.as_deref().unwrap_or(Path::new(""));
        for entry in std::fs::read_dir(folder).map_err(self.reporter.cannot("read", folder))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some(stem) = name.strip_suffix(".mod").or_else(|| name.strip_suffix(".smod")) else { continue };
            let mut bytes = files::read(&entry.path(), self.reporter)?;
            if let Some(module) = halves.modules.iter().find(|module| module.file_stem == stem) {
                bytes = module_file::embed(&bytes, &module.data).map_err(|error| {
                    let title = format!("internal error: cannot add to gfortran's `{name}`: {error}");
                    self.reporter.fail(Diagnostic::unlocated(OUR_BUG, title, crash::PLEASE_REPORT))
                })?;
            }
            if self.options.module_dir.is_some() {
                files::make_folder(module_dir, self.reporter)?;
            }
            outputs.add_if_changed(&module_dir.join(&name), &bytes)?;
            if stem.contains('@') && self.options.has_nvidia_name() {
                // The name that NVIDIA's compiler gives a submodule's file, which CMake and makefiles wait for.
                outputs.add_if_changed(&module_dir.join(stem.replace('@', "-") + ".mod"), &bytes)?;
            }
        }
        Ok(())
    }

    /// A file that goes with the object, or in the current folder if the object is not kept.
    fn beside(&self, source: &Path, object: &Path, suffix: &str) -> PathBuf {
        let object = if self.options.goal == Goal::Compile { object.into() } else { object_name(source) };
        object.with_extension(suffix)
    }

    /// The file and the target of the rule for `-MD`.
    fn rule_names(&self, source: &Path, object: &Path) -> (PathBuf, String) {
        let chosen = self.options.dependencies.clone();
        let target = chosen.target.unwrap_or_else(|| for_make(&self.beside(source, object, "o").to_string_lossy()));
        (chosen.file.unwrap_or_else(|| self.beside(source, object, "d")), target)
    }
}

/// `-E` and `-M`.
pub fn preprocess(options: &Options, library_dir: &Path, reporter: Reporter) -> Outcome {
    let mut text = Vec::new();
    for input in &options.inputs {
        let reading = |source| stages::syntax_options(options, source, library_dir);
        match input {
            Input::Fortran(source) if options.dependencies.only => {
                text.extend(rules::without_compiling(options, source, &reading(source), reporter)?.into_bytes());
            }
            Input::Fortran(source) => {
                crash::now(format!("preprocessing `{}`", source.display()));
                let result = fortlift_syntax::preprocess_file(source, &reading(source));
                let result = result.map_err(reporter.cannot("read", source))?;
                reporter.show(&result.diagnostics, &result.map)?;
                let is_shown = |line: &&[u8]| !(options.no_line_markers && line.starts_with(b"# "));
                text.extend(result.text.split_inclusive(|byte| *byte == b'\n').filter(is_shown).flatten());
            }
            Input::C(source) => {
                let tools = Tools { verbose: options.verbose, reporter, ..Tools::default() };
                let mut command = c::command(Tool::C, options, source, library_dir);
                text.extend(c::run(&tools, Tool::C, command.args(rules::c_preprocessing_flags(options)))?);
            }
            Input::Linked(_) | Input::LinkerFlag(_) => {}
        }
    }
    let rule_file = options.dependencies.file.as_ref().filter(|_| options.dependencies.only);
    let Some(output) = rule_file.or(options.output.as_ref()) else { return reporter.print(&text) };
    let mut outputs = Outputs::new(reporter);
    outputs.add(output, &text)?;
    outputs.commit()
}
