//! Runs a short batch of random whole programs in each language.

use clap::Parser;
use fortlift_random_programs::{Options, run_batch};

fn test_language(language: &str) {
    let compiler = std::env::var("FORTLIFT_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_fortlift").into());
    let flags = std::env::var("FORTLIFT_TEST_FLAGS").unwrap_or_default();
    let output_directory = concat!(env!("CARGO_TARGET_TMPDIR"), "/random-programs");
    let options = Options::parse_from([
        "random-programs",
        &compiler,
        &format!("--languages={language}"),
        &format!("--flags={flags}"),
        &format!("--output={output_directory}"),
        "--regions=30",
        "--max-reductions=0",
    ]);
    let summary = run_batch(&options).unwrap();
    assert!(!summary.has_failures(), "{summary}\nThe failing cases are in {output_directory}.");
    assert!(summary.region_count >= 20, "{summary}\nThe sequential build confirmed too few cases.");
}

#[test]
fn fortran_openacc_matches_sequential_run() {
    test_language("fortran");
}

#[test]
fn do_concurrent_matches_sequential_run() {
    test_language("concurrent");
}

#[test]
fn cuf_loops_match_sequential_run() {
    test_language("cuf");
}

#[test]
fn c_openacc_matches_sequential_run() {
    test_language("c");
}

#[test]
fn cpp_openacc_matches_sequential_run() {
    test_language("cpp");
}
