//! Runs a batch of programs on several threads, and records the failures.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, fs, io};

use crate::generate::generate_case;
use crate::interpret::count_offloaded_regions;
use crate::model::{Case, Language};
use crate::print::{Dialect, print_program};
use crate::reduce::reduce_case;
use crate::toolchain::{Failure, FailureKind, Results, Toolchain};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OracleUse {
    /// Every case.
    All,
    /// Only the cases that fail.
    Failures,
}

/// Tests a compiler with random, valid and deterministic offloading programs.
#[derive(clap::Parser)]
#[command(name = "random-programs")]
pub struct Options {
    /// The fortlift executable to test.
    compiler: PathBuf,
    /// The seed of the first case. A language and a seed determine a case, which has about two regions.
    #[arg(long, default_value_t = 1)]
    first_seed: u64,
    /// The minimum number of regions to test. Only those that run on the device count.
    #[arg(long = "regions", default_value_t = 1000)]
    region_count: usize,
    /// The number of regions in each program.
    #[arg(long, default_value = "200")]
    regions_per_program: NonZeroUsize,
    /// The languages of consecutive programs, in rotation.
    #[arg(long, value_delimiter = ',', default_value = "fortran,c,concurrent,cpp,cuf")]
    languages: Vec<Language>,
    /// Extra compiler options, separated by spaces.
    #[arg(long, allow_hyphen_values = true, default_value = "")]
    flags: String,
    /// The number of programs to test at the same time.
    #[arg(long = "jobs", default_value = "1")]
    job_count: NonZeroUsize,
    /// The cases whose expected results a sequential build by gfortran, gcc or g++ confirms.
    #[arg(long, value_enum, default_value = "all")]
    oracle: OracleUse,
    /// The directory for the source of each failing case.
    #[arg(long = "output", default_value = "target/random-programs")]
    output_directory: PathBuf,
    /// How many failures to reduce for each language and symptom. The others are written unreduced.
    #[arg(long, default_value_t = 3)]
    max_reductions: usize,
    /// Do not run the programs: put them in this directory, in the layout of scripts/run-packed-tests.
    #[arg(long = "pack")]
    pack_directory: Option<PathBuf>,
}

#[derive(Default)]
pub struct Summary {
    case_count: usize,
    /// The number of regions in the cases that were built, and run unless they were packed.
    pub region_count: usize,
    failure_counts: BTreeMap<(FailureKind, String, String), usize>,
}

impl Summary {
    fn count_failures(&self, kind: FailureKind) -> usize {
        self.failure_counts.iter().filter(|entry| entry.0.0 == kind).map(|entry| entry.1).sum()
    }

    pub fn has_failures(&self) -> bool {
        self.failure_counts.keys().any(|key| key.0 != FailureKind::OracleDisagreement)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        use FailureKind::*;
        for ((kind, language, signature), count) in &self.failure_counts {
            writeln!(formatter, "{count:6} {language} {} {signature}", kind.get_name())?;
        }
        let [mismatches, crashes, internal_errors, rejections, disagreements] =
            [Mismatch, Crash, InternalError, Rejection, OracleDisagreement].map(|kind| self.count_failures(kind));
        write!(
            formatter,
            "{} regions in {} cases: {mismatches} mismatches, {crashes} crashes, {internal_errors} internal errors, \
             {rejections} rejections, {disagreements} oracle disagreements",
            self.region_count, self.case_count
        )
    }
}

struct Batch<'a> {
    options: &'a Options,
    toolchain: Toolchain,
    summary: Mutex<Summary>,
}

/// Returns the cases of each program. They depend only on `options`, and not on the timing of the jobs.
fn generate_programs(options: &Options) -> impl Iterator<Item = Vec<Case>> + Send {
    let mut seeds = options.first_seed..;
    let mut remaining_count = options.region_count;
    options.languages.iter().cycle().map_while(move |&language| {
        let mut cases = Vec::new();
        let mut region_count = 0;
        while region_count < options.regions_per_program.get().min(remaining_count) {
            let case = generate_case(language, seeds.next()?);
            region_count += count_offloaded_regions(&case);
            cases.push(case);
        }
        remaining_count = remaining_count.saturating_sub(region_count);
        (!cases.is_empty()).then_some(cases)
    })
}

pub fn run_batch(options: &Options) -> io::Result<Summary> {
    let compiler = fs::canonicalize(&options.compiler).map_err(|error| {
        io::Error::other(format!("cannot find the compiler {}: {error}", options.compiler.display()))
    })?;
    let toolchain = Toolchain {
        compiler: Some(compiler),
        flags: options.flags.split_whitespace().map(String::from).collect(),
        cache_directory: Some(tempfile::tempdir()?),
    };
    let batch = Batch { options, toolchain, summary: Mutex::default() };
    let programs = Mutex::new(generate_programs(options));
    let take_program = || programs.lock().expect("no job has panicked").next();
    let run_job = || std::iter::from_fn(take_program).try_for_each(|cases| batch.test_program(&cases));
    std::thread::scope(|scope| {
        let jobs: Vec<_> = (0..options.job_count.get()).map(|_| scope.spawn(run_job)).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("no job has panicked"))
    })?;
    Ok(batch.summary.into_inner().expect("no job has panicked"))
}

fn pack_executable(pack_directory: &Path, executable: &Path, cases: &[&Case]) -> io::Result<Results> {
    let directory = pack_directory.join(format!("random--{}-{}", cases[0].language.get_name(), cases[0].seed));
    fs::create_dir_all(&directory)?;
    fs::copy(executable, directory.join("case"))?;
    fs::write(directory.join("expected"), "line PASS\n")?;
    Ok(vec![None; cases.len()])
}

impl Batch<'_> {
    fn test_program(&self, cases: &[Case]) -> io::Result<()> {
        let cases: Vec<_> = cases.iter().collect();
        let mut results = match &self.options.pack_directory {
            Some(directory) => self
                .toolchain
                .build_cases(&cases, &|executable, cases| pack_executable(directory, executable, cases))?,
            None => self.toolchain.test_cases(&cases)?,
        };
        let positions: Vec<_> = (0..cases.len())
            .filter(|&position| self.options.oracle == OracleUse::All || results[position].is_some())
            .collect();
        let oracle_results =
            Toolchain::SEQUENTIAL.test_cases(&positions.iter().map(|&position| cases[position]).collect::<Vec<_>>())?;
        for (position, failure) in positions.into_iter().zip(oracle_results) {
            if let Some(failure) = failure {
                results[position] = Some(Failure { kind: FailureKind::OracleDisagreement, ..failure });
            }
        }
        for (case, result) in cases.into_iter().zip(results) {
            let occurrence_count = self.record_result(case, result.as_ref());
            if let Some(failure) = result {
                let is_reducible = failure.kind != FailureKind::OracleDisagreement;
                self.write_failure(case, failure, is_reducible && occurrence_count <= self.options.max_reductions)?;
            }
        }
        Ok(())
    }

    /// Adds `case` to the summary. Returns how many cases have had the symptom of `failure`.
    fn record_result(&self, case: &Case, failure: Option<&Failure>) -> usize {
        let mut summary = self.summary.lock().expect("no job has panicked");
        summary.case_count += 1;
        if failure.is_none_or(|failure| matches!(failure.kind, FailureKind::Mismatch | FailureKind::Crash)) {
            summary.region_count += count_offloaded_regions(case);
        }
        let Some(failure) = failure else { return 0 };
        let count = summary
            .failure_counts
            .entry((failure.kind, case.language.get_name(), failure.signature.clone()))
            .or_default();
        *count += 1;
        *count
    }

    fn write_failure(&self, case: &Case, mut failure: Failure, should_reduce: bool) -> io::Result<()> {
        let mut case = case.clone();
        let mut status = "unreduced";
        if should_reduce {
            let (reduced, reduced_failure) = reduce_case(&self.toolchain, case.clone(), failure.clone())?;
            if reduced != case && Toolchain::SEQUENTIAL.test_cases(&[&reduced])?[0].is_none() {
                (case, failure, status) = (reduced, reduced_failure, "reduced");
            }
        }
        let (language, seed) = (case.language, case.seed);
        let comment = if language.is_fortran() { "!" } else { "//" };
        let header = format!(
            "flags: {}\nexpect: pass\nGenerated by --languages {} --first-seed {seed} --regions 1, and {status}. Its output was:\n{}",
            self.toolchain.get_flags(language).join(" "),
            language.get_name(),
            failure.output
        );
        let header: String = header.lines().map(|line| format!("{comment} {line}\n")).collect();
        let file_name = format!("{}-{}-{seed}.{}", failure.kind.get_name(), language.get_name(), language.get_suffix());
        let path = self.options.output_directory.join(file_name);
        fs::create_dir_all(&self.options.output_directory)?;
        fs::write(&path, header + &print_program(&[&case], Dialect::Offloaded).text)?;
        eprintln!("{} ({status}) {}", path.display(), failure.signature);
        Ok(())
    }
}
