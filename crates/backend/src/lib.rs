//! Device link, validation, optimisation and PTX.

mod arithmetic;
pub mod cache;
pub mod float_mode;
pub mod gpu;
pub mod ir;
mod limits;
pub mod link;
mod options;
mod pieces;
pub mod record;
mod saved_variables;
pub mod unit;
mod validate;

pub use limits::check_limits_of;
pub use options::LinkOptions;
pub use saved_variables::list_routines_in_use;
pub use validate::title_of;
