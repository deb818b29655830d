//! Compiles and runs programs, and attributes each failure to one case.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::model::{Case, Language};
use crate::print::{Dialect, Source, print_program};

const COMPILE_TIMEOUT_SECONDS: u32 = 900;
const RUN_TIMEOUT_SECONDS: u32 = 60;
const TIMEOUT_EXIT_CODE: i32 = 124;
const EXECUTABLE_NAME: &str = "case";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureKind {
    Mismatch,
    /// The program stopped with a run-time error, a signal or a timeout.
    Crash,
    InternalError,
    Rejection,
    /// The sequential build does not confirm the interpreter, so the generator or the system's compiler is wrong.
    OracleDisagreement,
}

impl FailureKind {
    pub fn get_name(self) -> &'static str {
        match self {
            FailureKind::Mismatch => "mismatch",
            FailureKind::Crash => "crash",
            FailureKind::InternalError => "internal-error",
            FailureKind::Rejection => "rejection",
            FailureKind::OracleDisagreement => "oracle-disagreement",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The first error message without names and numbers. Failures with one cause usually have one signature.
    pub signature: String,
    pub output: String,
}

impl Failure {
    fn new(kind: FailureKind, output: &str) -> Self {
        let lines: Vec<_> = output.lines().collect();
        let start = lines.iter().position(|line| is_error_line(line)).unwrap_or(lines.len().saturating_sub(10));
        let message =
            lines.iter().find(|line| is_error_line(line)).or(lines.last()).filter(|_| kind != FailureKind::Mismatch);
        let unquoted: Vec<_> = message.unwrap_or(&"").split(['`', '\'', '‘', '’']).step_by(2).collect();
        let signature = unquoted.join("_").chars().filter(|character| !character.is_ascii_digit()).take(160).collect();
        Failure { kind, signature, output: lines[start..].iter().take(30).copied().collect::<Vec<_>>().join("\n") }
    }

    pub fn has_same_symptom(&self, other: &Failure) -> bool {
        (self.kind, &self.signature) == (other.kind, &other.signature)
    }
}

/// The result of each case of a program; `None` if it passed.
pub type Results = Vec<Option<Failure>>;

fn is_error_line(line: &str) -> bool {
    ["error[", "error:", "Error:", "received signal"].iter().any(|marker| line.contains(marker))
}

pub struct Toolchain {
    /// `None` for the system's compilers, which build the sequential dialect.
    pub compiler: Option<PathBuf>,
    pub flags: Vec<String>,
    /// The compiler's cache, which would otherwise fill the user's with kernels that never recur.
    pub cache_directory: Option<TempDir>,
}

/// Runs `arguments` in `directory`. Returns whether it succeeded, and its standard output followed by its errors.
fn run_command(directory: &Path, timeout_seconds: u32, arguments: &[String]) -> io::Result<(bool, String)> {
    let mut command = Command::new("timeout");
    command.arg(timeout_seconds.to_string()).args(arguments).current_dir(directory).stdin(Stdio::null());
    command.env("FORTLIFT_STRICT", "1").env("NO_COLOR", "1").env_remove("RUST_BACKTRACE");
    // An internal error leaves a report in the temporary directory.
    command.env("TMPDIR", directory);
    command.env("FORTLIFT_DEVICE", std::env::var_os("FORTLIFT_DEVICE").unwrap_or("cpu".into()));
    let output = command.output()?;
    let mut text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.code() == Some(TIMEOUT_EXIT_CODE) {
        text += "error: timeout\n";
    } else if !output.status.success() {
        text += &format!("{}\n", output.status);
    }
    Ok((output.status.success(), text))
}

/// Returns the positions of the cases of `source` that the errors in `output` refer to.
fn find_diagnosed_cases(source: &Source, file_name: &str, output: &str) -> Vec<usize> {
    let mut positions = Vec::new();
    let mut is_in_error = false;
    for line in output.lines() {
        is_in_error = is_error_line(line) || (is_in_error && !line.starts_with("warning"));
        let location = line.split_once(file_name).filter(|_| is_in_error).and_then(|parts| parts.1.split(':').nth(1));
        if let Some(line_number) = location.and_then(|number| number.parse().ok()) {
            positions
                .extend(source.case_lines.windows(2).position(|lines| (lines[0]..lines[1]).contains(&line_number)));
        }
    }
    positions
}

impl Toolchain {
    pub const SEQUENTIAL: Toolchain = Toolchain { compiler: None, flags: Vec::new(), cache_directory: None };

    /// Returns the options with which the compiler under test builds a program in `language`.
    pub fn get_flags(&self, language: Language) -> Vec<String> {
        [language.get_offload_flag().into()].into_iter().chain(self.flags.iter().cloned()).collect()
    }

    fn get_compile_command(&self, language: Language, file_name: &str) -> Vec<String> {
        let sequential_command = match language {
            Language::C => "gcc",
            Language::Cpp => "g++",
            _ => "gfortran -x f95 -ffree-form -ffree-line-length-none",
        };
        let mut arguments = match &self.compiler {
            Some(compiler) => [vec![compiler.to_string_lossy().into_owned()], self.get_flags(language)].concat(),
            None => sequential_command.split(' ').map(String::from).collect(),
        };
        if let Some(directory) = &self.cache_directory {
            arguments.splice(..0, ["env".into(), format!("FORTLIFT_CACHE={}", directory.path().display())]);
        }
        arguments.extend(["-w", file_name, "-o", EXECUTABLE_NAME, "-lm"].map(String::from));
        arguments
    }

    /// Builds `cases` into as few executables as their compile errors allow. `use_executable` gets each executable
    /// with its cases, and returns their results.
    pub fn build_cases(
        &self,
        cases: &[&Case],
        use_executable: &impl Fn(&Path, &[&Case]) -> io::Result<Results>,
    ) -> io::Result<Results> {
        let Some(first) = cases.first() else { return Ok(Vec::new()) };
        let directory = tempfile::tempdir()?;
        let file_name = format!("program.{}", first.language.get_suffix());
        let source =
            print_program(cases, if self.compiler.is_some() { Dialect::Offloaded } else { Dialect::Sequential });
        std::fs::write(directory.path().join(&file_name), &source.text)?;
        let (is_built, output) = run_command(
            directory.path(),
            COMPILE_TIMEOUT_SECONDS,
            &self.get_compile_command(first.language, &file_name),
        )?;
        if is_built {
            return use_executable(&directory.path().join(EXECUTABLE_NAME), cases);
        }
        if cases.len() == 1 {
            let is_rejection = output.contains("error[F") && !output.contains("error[F000");
            return Ok(vec![Some(Failure::new(
                if is_rejection { FailureKind::Rejection } else { FailureKind::InternalError },
                &output,
            ))]);
        }

        let diagnosed = find_diagnosed_cases(&source, &file_name, &output);
        let (suspects, others): (Vec<_>, Vec<_>) = (0..cases.len()).partition(|position| diagnosed.contains(position));
        let group_size = if suspects.is_empty() { cases.len().div_ceil(2) } else { cases.len() };
        let mut results = vec![None; cases.len()];
        for group in suspects.chunks(1).chain(others.chunks(group_size)) {
            let group_cases: Vec<_> = group.iter().map(|&position| cases[position]).collect();
            for (&position, result) in group.iter().zip(self.build_cases(&group_cases, use_executable)?) {
                results[position] = result;
            }
        }
        // An error that needs several cases must not disappear when they are separated.
        if results.iter().all(Option::is_none) {
            results[suspects.first().copied().unwrap_or(0)] = Some(Failure::new(FailureKind::InternalError, &output));
        }
        Ok(results)
    }

    pub fn test_cases(&self, cases: &[&Case]) -> io::Result<Results> {
        self.build_cases(cases, &|executable, cases| run_executable(executable, cases.len()))
    }
}

/// Runs the `case_count` cases of `executable`, and restarts it after each case that crashes.
fn run_executable(executable: &Path, case_count: usize) -> io::Result<Results> {
    let directory = executable.parent().expect("the executable is in a directory");
    let mut results = Vec::new();
    while results.len() < case_count {
        let arguments = [format!("./{EXECUTABLE_NAME}"), results.len().to_string()];
        let (has_succeeded, output) = run_command(directory, RUN_TIMEOUT_SECONDS, &arguments)?;
        let mut case_outputs: Vec<String> = Vec::new();
        for line in output.lines() {
            if line == format!("case {}", results.len() + case_outputs.len()) {
                case_outputs.push(String::new());
            } else if let Some(case_output) = case_outputs.last_mut() {
                *case_output += &format!("{line}\n");
            }
        }
        let is_complete =
            has_succeeded && output.lines().any(|line| line == "PASS" || line == "FAIL") && !case_outputs.is_empty();
        let crash_output = (!is_complete).then(|| case_outputs.pop().unwrap_or(output));
        let find_mismatch =
            |text: &String| text.contains("mismatch in").then(|| Failure::new(FailureKind::Mismatch, text));
        results.extend(case_outputs.iter().map(find_mismatch));
        results.extend(crash_output.map(|text| Some(Failure::new(FailureKind::Crash, &text))));
    }
    Ok(results)
}
