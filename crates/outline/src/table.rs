//! What the host must do to run each outlined kernel.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::Directive;
use fortlift_offload::{AXES, Outlook, Scratch, Team};
use fortlift_sema::{Bounds, Expr, Passing, SymbolId, Type};
use indexmap::IndexMap;

/// The host statements and expressions that run as kernels.
#[derive(Clone, Debug, Default)]
pub struct Offloads {
    /// Dummy arrays without an attribute, each with a kernel loop that takes it to be managed.
    pub presumed_managed: Vec<(SymbolId, Span)>,
    pub remarks: crate::Remarks,
    pub(crate) statements: IndexMap<Span, Offload>,
    pub(crate) expressions: IndexMap<Span, Offload>,
    pub(crate) regions: IndexMap<Span, Vec<RegionKernel>>,
    pub(crate) reaches: IndexMap<Span, Vec<Reach>>,
    pub(crate) prologues: IndexMap<Span, Vec<Preparation>>,
    pub(crate) host_executions: IndexMap<Span, HostExecution>,
}

/// A step that the host takes before it maps the data of a compute construct.
#[derive(Clone, Debug)]
pub enum Preparation {
    /// The construct's `variable` stands for the scalar `value`: that of its device copy, if it has one.
    Fetch { variable: Expr, value: Expr },
    /// The construct's `variable` stands for the integer `value`, or for 0 if that cannot be evaluated.
    Evaluate { variable: Expr, value: Expr },
    /// The assignment `at` gives the allocatable `target` the extents of `bounds`, if each of the `guards` holds.
    Reallocate { at: Span, target: Expr, bounds: Vec<Bounds>, guards: Vec<Expr> },
}

/// The `update` directives around a `do concurrent` loop that has to run on the host.
#[derive(Clone, Debug)]
pub struct HostExecution {
    pub before: Directive<Expr>,
    pub after: Directive<Expr>,
}

impl Offloads {
    /// The kernels of an OpenACC compute construct, in order, by its `head`.
    pub fn region(&self, head: Span) -> &[RegionKernel] {
        self.regions.get(&head).map_or(&[], Vec::as_slice)
    }

    /// For an OpenACC compute construct, by its `head`. Those of one array come together.
    pub fn reaches(&self, head: Span) -> &[Reach] {
        self.reaches.get(&head).map_or(&[], Vec::as_slice)
    }

    /// For an OpenACC compute construct, by its `head`.
    pub fn prologue(&self, head: Span) -> &[Preparation] {
        self.prologues.get(&head).map_or(&[], Vec::as_slice)
    }

    /// For the construct that `-stdpar` made for a `do concurrent`, by its `head`.
    pub fn host_execution(&self, head: Span) -> Option<&HostExecution> {
        self.host_executions.get(&head)
    }

    /// For a kernel loop or an array assignment, by its `head`.
    pub fn statement(&self, head: Span) -> Option<&Offload> {
        self.statements.get(&head)
    }

    /// For a reference to a reduction intrinsic, such as `sum(a_d)`.
    pub fn expression(&self, expr: &Expr) -> Option<&Offload> {
        // A conversion has its operand's span.
        let is_reference = matches!(expr.kind, fortlift_sema::ExprKind::Intrinsic(..));
        self.expressions.get(&expr.span).filter(|_| is_reference)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Offload> {
        self.statements
            .values()
            .chain(self.expressions.values())
            .chain(self.regions.values().flatten().map(|it| &it.offload))
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

/// Its expressions are the host's to evaluate. Those with `Span::NONE` have no text of the user's, and must be
/// spelled from their parts.
#[derive(Clone, Debug)]
pub struct Offload {
    pub span: Span,
    /// The parallel loops, that of the x axis first.
    pub loops: Vec<Trips>,
    /// The other array operands, whose extents must equal the loops' trip counts.
    pub conforming: Vec<(Span, Vec<Trips>)>,
    pub configuration: Configuration,
    /// Scratch memory, which lasts until the last stage has ended.
    pub buffers: Vec<Scratch>,
    pub main: Stage,
    /// It combines the blocks' partial results in one block, or else copies a temporary array to its target.
    pub finish: Option<Stage>,
    pub outcome: Outcome,
    /// It touches managed data that the next host statement may use.
    pub waits: bool,
    /// A target that is allocated anew takes the loops' own bounds, rather than starting from 1.
    pub keeps_bounds: bool,
    /// For a `!$cuf` loop whose iterations each have several lanes.
    pub gangs: Option<(Outlook, Gangs)>,
}

/// One kernel of a compute construct. Its `offload` has `loops` only if it is flat.
#[derive(Clone, Debug)]
pub struct RegionKernel {
    pub offload: Offload,
    pub outlook: Outlook,
    pub gangs: Gangs,
    /// The buffers whose items are arrays, with their shapes. Their [`Scratch`] has the size of an element.
    pub shapes: Vec<(usize, Vec<Trips>)>,
}

/// An element that a region is sure to use, unless one of the `provisos` is negative.
#[derive(Clone, Debug)]
pub struct Reach {
    pub at: Span,
    pub array: Expr,
    pub subscripts: Vec<Expr>,
    pub provisos: Vec<Expr>,
}

/// What the runtime chooses a kernel's gangs, workers and lanes from.
#[derive(Clone, Debug, Default)]
pub struct Gangs {
    pub num_gangs: [Option<Expr>; AXES],
    pub num_workers: Option<Expr>,
    pub vector_length: Option<Expr>,
    pub loops: Vec<SpreadLoop>,
}

#[derive(Clone, Debug)]
pub struct SpreadLoop {
    /// That of its gangs, if it is spread over them.
    pub axis: Option<usize>,
    /// Who runs one iteration.
    pub team: Team,
    /// `None` if only the device knows.
    pub trips: Option<Vec<Trips>>,
}

#[derive(Clone, Debug)]
pub struct Trips {
    pub start: Expr,
    pub end: Expr,
    pub step: Option<Expr>,
}

/// What the user wrote between the chevrons. See [`fortlift_sema::KernelLoop`].
#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub grid: Vec<Option<Expr>>,
    pub block: Vec<Option<Expr>>,
    pub shared_bytes: Option<Expr>,
    pub stream: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub kernel: SymbolId,
    pub work: fortlift_offload::Work,
    /// One for each of the kernel's dummies.
    pub arguments: Vec<Argument>,
    /// The user's code has conditions, so it may never evaluate an argument that the host does.
    pub has_guards: bool,
}

#[derive(Clone, Debug)]
pub enum Argument {
    Host(Expr, Passing),
    /// Host data whose device copy is in the present table.
    Present(Expr, Passing),
    /// A host array, which is copied to this buffer for the launch.
    Snapshot(Expr, Passing, usize),
    /// An 8-byte integer about one of [`Offload::loops`].
    Start(usize),
    Step(usize),
    Count(usize),
    /// How many blocks the main stage has, as an 8-byte integer.
    Blocks,
    /// The address of one of [`Offload::buffers`].
    Buffer(usize),
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// A kernel loop, with each host variable that it reduces into and the buffer that holds its new value.
    Loop(Vec<(Expr, usize)>),
    /// The last stage assigns this device or managed array, which first takes the loops' shape if it `reallocates`.
    Assigned { target: Expr, reallocates: bool },
    /// The buffer holds the elements for this host array.
    Fetched { target: Expr, buffer: usize },
    /// The buffer holds the expression's value: a scalar, or a vector of this length.
    Value { ty: Type, length: Option<usize>, buffer: usize },
}
