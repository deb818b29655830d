//! The offloading model: regions, loop schedules and data movement. It records what directives mean, and the printers
//! choose their spelling.

use crate::model::{Block, Expression, Operator, Reference, VariableId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Construct {
    Kernels,
    /// Code outside the independent loops runs redundantly, and no barrier separates those loops.
    Parallel,
    /// `parallel num_gangs(1)`
    SingleGang,
    Serial,
    /// A `do concurrent` loop in host code.
    Concurrent,
    CufLoop,
    /// An array assignment or a reduction intrinsic over CUDA Fortran's device arrays.
    CufArrayStatement,
}

impl Construct {
    pub fn is_openacc(self) -> bool {
        self == Construct::Kernels || self.has_firstprivate_scalars()
    }

    pub fn has_firstprivate_scalars(self) -> bool {
        matches!(self, Construct::Parallel | Construct::SingleGang | Construct::Serial)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub construct: Construct,
    /// Whether the body is one loop, whose directive is merged with that of the region.
    pub is_combined: bool,
    pub privates: Vec<Private>,
    /// `None` until data clauses are chosen. The region then uses each element on the device if it is present there.
    pub clauses: Option<Vec<DataClause>>,
    pub launch: LaunchOptions,
    /// The region runs on the host if this is false.
    pub condition: Option<Expression>,
    pub body: Block,
}

/// Options that do not affect the result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchOptions {
    pub gang_count: Option<i64>,
    pub worker_count: Option<i64>,
    pub vector_length: Option<i64>,
    /// The queue of an asynchronous region, for which the host waits immediately.
    pub queue: Option<i64>,
    pub is_default_present: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LoopMode {
    /// The loop has no directive.
    #[default]
    Unannotated,
    Sequential,
    Auto,
    Independent,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Gang,
    Worker,
    Vector,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    pub mode: LoopMode,
    pub levels: Vec<Level>,
    /// Whether the directive also covers the loop that is the only statement of the body.
    pub is_collapsed: bool,
    /// The tile size, if a collapsed nest is tiled.
    pub tile_size: Option<i64>,
    pub privates: Vec<Private>,
    pub reductions: Vec<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PrivateForm {
    /// `private` or `local`
    Clause,
    /// `firstprivate` or `local_init`
    InitializedClause,
    /// No clause: the compiler must privatize the variable.
    Implicit,
    /// Declared in the body of the loop.
    Declared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Private {
    pub variable: VariableId,
    pub form: PrivateForm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduction {
    pub variable: VariableId,
    pub operator: Operator,
    pub has_clause: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClauseKind {
    Copy,
    CopyIn,
    CopyOut,
    Create,
    Present,
}

impl ClauseKind {
    pub fn copies_in(self) -> bool {
        matches!(self, ClauseKind::Copy | ClauseKind::CopyIn)
    }

    pub fn copies_out(self) -> bool {
        matches!(self, ClauseKind::Copy | ClauseKind::CopyOut)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DataClause {
    pub kind: ClauseKind,
    pub section: Reference,
}

impl DataClause {
    pub fn copy(variable: VariableId) -> Self {
        DataClause { kind: ClauseKind::Copy, section: Reference::whole(variable) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DataConstruct {
    /// Whether it is a `data` construct, and not a pair of `enter data` and `exit data` directives.
    pub is_structured: bool,
    pub clauses: Vec<DataClause>,
    pub body: Block,
}

/// An `update` directive.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub is_to_device: bool,
    pub section: Reference,
}

/// How the driver keeps a variable on the device while the worker runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Residence {
    Declare,
    Structured,
    Unstructured,
}
