//! Names, types, constants and generics of analysed Fortran.

mod analyse;
pub mod fold;
mod model;
pub mod modules;

pub use analyse::{Options, Promotions, analyse};
pub use model::*;
