//! What fortlift knows of gfortran: data layout, module files and versions.

pub mod intrinsics;
pub mod layout;
pub mod module_file;
pub mod module_text;
