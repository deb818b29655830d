//! OpenACC's data environment, queues and devices. Only [`fortran`] and [`c`] know a source language.

mod attachments;
mod buffers;
mod c;
mod clauses;
pub(crate) mod deallocation;
pub(crate) mod declared;
pub(crate) mod devices;
mod fortran;
mod item;
mod launch;
mod library;
mod memory;
mod pool;
mod queues;
mod region;
mod sections;
mod speculative;
mod table;
pub(crate) mod temporaries;
mod timing;
mod trace;

pub use fortran::Handle;
pub(crate) use fortran::translate_descriptor;
pub(crate) use memory::{forget, release_spare};
pub use region::Region;

use crate::Site;

/// A directive, or a call of the library.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub site: Site,
    /// The procedure that holds it.
    pub function: &'static [u8],
}
