//! OpenACC in C and C++.
//!
//! clang is the front end. [`Source`] turns directives into calls in the preprocessed text, clang makes unoptimised IR
//! of that, and [`split`] cuts the IR in two. `fortlift_offload` decides what each directive means.

mod analysis;
mod device;
mod host;
mod kernel;
mod managed;
mod names;
mod regions;
mod remarks;
mod routines;
mod sites;
mod text;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fortlift_abi::acc::Target;
use fortlift_backend::ir::{Module, SourceLine, Value};
use fortlift_backend::record;
use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::{Diagnostic, Place, has_errors};
use fortlift_offload::acc::Level;

use self::analysis::effects::{Effect, Effects};
pub use self::device::library::SOURCE as LIBRARY_SOURCE;
use self::host::Twins;
pub use self::remarks::Remarks;
pub use self::text::{Directives, Lines, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// As the user named it.
    pub source: String,
    pub language: Language,
    pub target: Target,
    pub reads_directives: bool,
    pub keeps_unmarked_loops: bool,
    pub ignores_async: bool,
    /// `-acc=routineseq`: each function is a `seq` routine, unless the device cannot run it.
    pub assumes_routine_seq: bool,
    /// `-gpu=implicitsections`.
    pub implicit_sections: bool,
    pub is_managed: bool,
    pub has_strict_aliasing: bool,
    /// No two pointers lead to the same memory.
    pub has_safe_pointers: bool,
    /// Of the host's code.
    pub keeps_debug_info: bool,
    pub gives_kernels_lines: bool,
    /// Kernels get a second version, for debuggers.
    pub debugs_kernels: bool,
    pub tuning: fortlift_backend::unit::Tuning,
}

/// What clang must be told, for IR that [`split`] can read.
pub const CLANG_FLAGS: &[&str] = &[
    "-emit-llvm",
    "-g",
    "-fstandalone-debug",
    "-gno-key-instructions",
    "-fno-discard-value-names",
    "-ffp-contract=fast",
    "-Xclang",
    "-disable-llvm-passes",
    "-Xclang",
    "-disable-lifetime-markers",
];

pub struct Split {
    /// The host's bitcode, which carries the device's as a record. Empty if there is an error.
    pub bitcode: Vec<u8>,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: Remarks,
}

/// Boxed, since it is far larger than most results.
type Refusable<T> = Result<T, Box<Diagnostic>>;

fn unsupported(at: Place, what: impl std::fmt::Display, help: &str) -> Box<Diagnostic> {
    Box::new(Diagnostic::error(UNSUPPORTED, at, format!("{what} is not supported"), help))
}

/// One source file.
struct Unit<'a> {
    /// It becomes the device's. It starts as a twin of the host's.
    module: &'a Module,
    twins: Twins<'a>,
    directives: &'a Directives,
    options: &'a Options,
    /// The position of each function's `routine` directive.
    routines: HashMap<Value, usize>,
    /// The global variables that device routines may name, each with its place.
    declared: HashMap<Value, Place>,
    /// Keeps this file's own symbols apart from other files'.
    tag: String,
    effects: Effects,
    warnings: RefCell<Vec<Diagnostic>>,
    remarks: RefCell<Remarks>,
}

impl Unit<'_> {
    fn effect(&self, call: Value) -> Rc<Effect> {
        self.effects.get_call_effect(self.module, call)
    }

    fn level_of(&self, function: Value) -> Level {
        self.routines.get(&function).map_or(Level::Seq, |id| self.directives.all[*id].directive.level())
    }

    /// An instruction without a line takes that of the next, or of its function.
    fn line_of(&self, at: Value) -> SourceLine {
        let following = std::iter::successors(Some(at), |it| it.is_instruction().then(|| it.next()).flatten());
        let mut near = following.chain(at.is_instruction().then(|| at.block().function()));
        near.find_map(Value::source_line).unwrap_or(SourceLine {
            file: self.options.source.clone(),
            line: 1,
            column: 0,
        })
    }

    fn place(&self, at: Value) -> Place {
        self.directives.lines.place(&self.line_of(at))
    }
}

/// `library` compiles [`LIBRARY_SOURCE`], if it is needed, and reports its own failure.
pub fn split(
    bitcode: &[u8],
    directives: &Directives,
    options: &Options,
    library: &dyn Fn() -> Option<Vec<u8>>,
) -> Result<Split, Vec<Diagnostic>> {
    let mut host_only = Vec::new();
    loop {
        if let Some(split) = try_split(bitcode, directives, options, library, &mut host_only)? {
            return Ok(split);
        }
    }
}

/// Returns `None` if it has extended `host_only`, the functions that `-acc=routineseq` cannot make routines of.
fn try_split(
    bitcode: &[u8],
    directives: &Directives,
    options: &Options,
    library: &dyn Fn() -> Option<Vec<u8>>,
    host_only: &mut Vec<String>,
) -> Result<Option<Split>, Vec<Diagnostic>> {
    let host = Module::parse(bitcode)?;
    let module = host.twin();
    let mut unit = Unit {
        module: &module,
        twins: Twins::new(&host, &module),
        directives,
        options,
        routines: HashMap::new(),
        declared: HashMap::new(),
        tag: blake3::hash(bitcode).to_hex()[..10].into(),
        effects: Effects::default(),
        warnings: RefCell::default(),
        remarks: RefCell::default(),
    };
    unit.describe_accesses();
    unit.routines = routines::find(&unit);
    unit.declared = host::register_globals(&unit);
    let mut errors = Vec::new();
    let kernels = regions::outline(&unit, &mut errors);
    let Some(reached) = device::gather(&unit, &kernels, host_only, &mut errors) else { return Ok(None) };
    let mut diagnostics = unit.warnings.take();
    for error in errors {
        diagnostics.extend((!diagnostics.contains(&error)).then_some(error));
    }
    let remarks = unit.remarks.take();
    if has_errors(&diagnostics) {
        return Ok(Some(Split { bitcode: Vec::new(), diagnostics, remarks }));
    }
    let device = device::finish(&unit, reached, library)?;
    host::finish(&unit, &host);
    if device.has_device_part() {
        host.append_assembly(&record::assembly(&device));
    }
    host.verify()?;
    Ok(Some(Split { bitcode: host.bitcode(), diagnostics, remarks }))
}
