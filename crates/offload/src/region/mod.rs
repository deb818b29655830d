//! What an OpenACC compute region or routine means.
//!
//! A front end describes one as a [`Region`]. [`plan`] cuts it into kernels, spreads its loops over gangs, workers and
//! vector lanes, and says where each variable lives.

mod affine;
mod dependence;
mod discarded_stores;
mod flow;
mod kernels;
mod levels;
mod outcome;
#[cfg(feature = "messages")]
mod problems;
mod reach;
mod remarks;
mod sharing;
mod subscript_ranges;
mod summary;
#[cfg(test)]
mod tests;
mod verdict;

pub use affine::{Affine, Atom};
pub use flow::{certain_reads_at_marks, live_at_marks};
pub use kernels::plan;
pub use outcome::*;
#[cfg(feature = "messages")]
pub use problems::problem_diagnostic;
pub use reach::{Reach, furthest_elements};
pub use remarks::{Spelling, loop_remarks};
pub use subscript_ranges::{SubscriptBound, SubscriptRange, find_last_subscript_ranges};
pub use summary::*;
pub use verdict::is_order_free;
