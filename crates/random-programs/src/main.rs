use std::process::ExitCode;

use clap::Parser;
use fortlift_random_programs::{Options, run_batch};

fn main() -> ExitCode {
    match run_batch(&Options::parse()) {
        Ok(summary) => {
            println!("{summary}");
            if summary.has_failures() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
