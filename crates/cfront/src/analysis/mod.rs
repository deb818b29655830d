//! Reads a region's meaning from clang's unoptimised IR, in which each variable and each use of it is still there.

pub mod address;
mod aliases;
pub mod atomics;
pub mod counted;
pub mod data;
pub mod effects;
mod homes;
pub mod host_loops;
mod liveness;
pub mod normalise;
pub mod objects;
mod references;
pub mod shape;
pub mod standard;
mod subscripts;
pub mod summary;
mod survey;
pub mod types;
pub mod updates;
pub mod variables;
