//! Untyped handles over LLVM's C interface, for passes that treat all instructions alike.
//!
//! As with inkwell's values, a handle must not be used once its module is dropped or the thing itself is erased.
//! For an instruction that [`Value::erase`] erased, that is asserted.
//! Passes erase things, so take handles afresh after [`Module::run_passes`] and after linking.
#![allow(unused_unsafe)]

/// Calls a function of LLVM's C interface.
macro_rules! llvm {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the arguments are live handles (the rule above) of the kind that the calling method names, and
        // buffers that outlive the call.
        unsafe { $crate::ir::ffi::$function($($argument),*) }
    };
}

mod builder;
mod debug;
mod describe;
mod details;
mod dominators;
mod erased;
pub mod flow;
mod graph;
mod job;
mod module;
mod rewrite;
mod sites;
mod value;

pub use builder::Builder;
pub use debug::{Described, SourceLine};
pub use describe::{Describer, Location};
pub use details::{Assembly, Ordering, Scope};
pub use dominators::Dominators;
pub use graph::UseGraph;
pub use inkwell::llvm_sys::{
    LLVMAtomicRMWBinOp as Update, LLVMIntPredicate as Predicate, LLVMOpcode as Opcode,
    LLVMRealPredicate as RealPredicate,
};
pub use job::Job;
pub use module::{Machine, Module, Output};
pub use sites::site_text;
pub use value::{Block, Position, Type, Value};

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::OUR_BUG;
use fortlift_diagnostics::progress::{self, Thread};

/// Inlines what must be, and drops what only the other device runs, but moves no code from its line.
pub const TIDY: &str = "always-inline,function(sccp,simplifycfg<no-speculate-blocks;no-simplify-cond-branch;no-switch-range-to-icmp>),globaldce";

mod ffi {
    pub use inkwell::llvm_sys::analysis::*;
    pub use inkwell::llvm_sys::bit_reader::*;
    pub use inkwell::llvm_sys::bit_writer::*;
    pub use inkwell::llvm_sys::comdat::*;
    pub use inkwell::llvm_sys::core::*;
    pub use inkwell::llvm_sys::debuginfo::*;
    pub use inkwell::llvm_sys::error::*;
    pub use inkwell::llvm_sys::error_handling::*;
    pub use inkwell::llvm_sys::ir_reader::*;
    pub use inkwell::llvm_sys::linker::*;
    pub use inkwell::llvm_sys::prelude::*;
    pub use inkwell::llvm_sys::support::*;
    pub use inkwell::llvm_sys::target::*;
    pub use inkwell::llvm_sys::target_machine::*;
    pub use inkwell::llvm_sys::transforms::pass_builder::*;
    pub use inkwell::llvm_sys::*;
}

/// LLVM refused something. All that users can get wrong is checked before, so this is a fault of ours.
#[derive(Debug)]
pub struct Error(pub String);

impl From<Error> for Vec<Diagnostic> {
    fn from(error: Error) -> Self {
        let title = "fortlift could not generate code for this program's kernels";
        let help = "this is a fault in fortlift, not in the program: please report it, with the source files";
        let detail: Vec<_> = error.0.lines().take(4).collect();
        let bug = progress::locate(Diagnostic::unlocated(OUR_BUG, title, help), Thread::current());
        vec![bug.note(format!("for the report: {}", detail.join("\n")))]
    }
}

/// Bytes as a quoted string of IR text.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let plain = |byte: u8| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
    let escape = |&byte: &u8| if plain(byte) { char::from(byte).to_string() } else { format!("\\{byte:02X}") };
    format!("\"{}\"", bytes.as_ref().iter().map(escape).collect::<String>())
}

fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Copies bytes that LLVM owns.
fn copy(start: *const std::ffi::c_char, length: usize) -> Vec<u8> {
    // SAFETY: callers pass a pointer and length that LLVM has just returned.
    if start.is_null() { Vec::new() } else { unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec() }
}

/// Copies and frees a text that LLVM made for us.
fn take_message(message: *mut std::ffi::c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: LLVM's messages end in a NUL.
    let text = unsafe { std::ffi::CStr::from_ptr(message) }.to_string_lossy().into_owned();
    llvm!(LLVMDisposeMessage(message));
    text
}
