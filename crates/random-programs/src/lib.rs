//! Tests a compiler with random, valid and deterministic offloading programs. See docs/testing.md.
//!
//! `generate` grows a `model::Case` under the control of `interpret`, which also computes the expected results. `print`
//! turns cases into a self-checking program, `toolchain` builds and runs it, and `reduce` shrinks a case that fails.

mod batch;
mod directives;
mod generate;
mod interpret;
mod model;
mod print;
mod reduce;
mod toolchain;
mod walk;

pub use batch::{Options, Summary, run_batch};
