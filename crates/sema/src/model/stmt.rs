//! Typed executable statements.

use fortlift_diagnostics::Span;
use fortlift_offload::Operator;
use fortlift_offload::acc::Directive;

use super::{Call, Expr, Intrinsic, IoVerb, Item, Label, Part, Range, ScopeId, SymbolId, Type, Value};

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub label: Option<Label>,
    /// The statement, or a construct's opening statement, without its label. It identifies a construct.
    pub head: Span,
    /// From `head` to the construct's end.
    pub span: Span,
    /// A construct's `end` statement, whose label a `goto` inside may name.
    pub end: Option<Part>,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// An intrinsic assignment. A number or logical has been converted to the target's type.
    Assign(Expr, Expr),
    /// `target` may be `null()`.
    PointerAssign {
        pointer: Expr,
        bounds: Vec<NewBounds>,
        target: Expr,
    },
    /// Also a defined assignment.
    Call(Call),
    Launch(Call, Box<Launch>),
    IntrinsicCall(Intrinsic, Vec<Option<Expr>>),
    /// The last arm may have no condition. `if (c) action` has one arm and no `end`.
    If(Vec<Arm<Option<Expr>>>),
    Do(Box<Do>),
    /// The default arm has no cases.
    SelectCase(Expr, Vec<Arm<Vec<Case>>>),
    /// `select type` and `select rank`. Each arm has its own associate name.
    SelectDynamic(Expr, Vec<Arm<Option<SymbolId>>>),
    Associate(Vec<(SymbolId, Expr)>, Block),
    Block(ScopeId, Block),
    /// Bodies hold assignments, defined assignments and `Where`. The statement form has no `end`.
    Where(Vec<Arm<Option<Expr>>>),
    /// The statement form has no `end`.
    Forall(Concurrent, Block),
    Allocate(Box<Allocate>),
    Deallocate {
        objects: Vec<Expr>,
        stat: Option<Box<Expr>>,
        errmsg: Option<Box<Expr>>,
    },
    Nullify(Vec<Expr>),
    Io(Box<Io>),
    Continue,
    /// With the `head` of the construct.
    Cycle(Span),
    Exit(Span),
    Goto(u32),
    ComputedGoto(Vec<u32>, Expr),
    ArithmeticIf(Expr, [u32; 3]),
    Return,
    Stop {
        error: bool,
        code: Option<Expr>,
    },
    /// `head` is the directive.
    KernelLoop(Box<KernelLoop>),
    /// An OpenACC directive, which is the `head`. `end` is its `end` directive.
    Acc(Box<Acc>),
    /// Host code for gfortran to judge. It names nothing on the device, except within the blocks that it holds.
    Opaque(Vec<Block>),
}

#[derive(Clone, Debug)]
pub struct Arm<Guard> {
    pub head: Part,
    pub guard: Guard,
    pub body: Block,
}

/// One value is a range from itself to itself.
#[derive(Clone, Debug)]
pub struct Case {
    pub low: Option<Value>,
    pub high: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct Do {
    pub control: DoControl,
    pub body: Block,
    /// The label in `do 10 i = ...`. Without an `end`, the body's last statement has it, or an inner loop's does.
    pub terminator: Option<Label>,
}

#[derive(Clone, Debug)]
pub enum DoControl {
    Forever,
    Counted(Box<Range>),
    While(Expr),
    Concurrent(Concurrent),
}

#[derive(Clone, Debug)]
pub struct Concurrent {
    pub ranges: Vec<Range>,
    pub mask: Option<Expr>,
    pub locality: Locality,
}

/// The clauses of a `do concurrent`. Its body names the outer variables, of which these make copies.
#[derive(Clone, Debug, Default)]
pub struct Locality {
    pub local: Vec<Expr>,
    pub local_init: Vec<Expr>,
    pub shared: Vec<Expr>,
    pub reductions: Vec<(Operator, Expr)>,
}

impl Locality {
    pub fn has_locals(&self) -> bool {
        !self.local.is_empty() || !self.local_init.is_empty()
    }
}

/// Never a combined directive: that is a compute construct whose body is a `loop` with the same `head`.
#[derive(Clone, Debug)]
pub struct Acc {
    pub directive: Directive<Expr>,
    /// A `loop`'s is a `Do` or another `loop`; an `atomic`'s, its assignments. A compute construct's is device code,
    /// which names the host's variables.
    pub body: Block,
    /// In `host_data`: each device variable that the body names, and the host variable that it stands for.
    pub views: Vec<(SymbolId, SymbolId)>,
    /// It was not written: `-stdpar` made it for a `do concurrent`, whose `head` it has.
    pub implied: bool,
}

/// Bounds in `allocate` and in a pointer assignment.
#[derive(Clone, Debug)]
pub struct NewBounds {
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

#[derive(Clone, Debug, Default)]
pub struct Allocate {
    pub objects: Vec<Allocation>,
    /// The type before `::`, and its text.
    pub type_spec: Option<(Type, Span)>,
    /// The length in a character `type_spec`.
    pub length: Option<Expr>,
    pub source: Option<Expr>,
    pub mold: Option<Expr>,
    pub stat: Option<Expr>,
    pub errmsg: Option<Expr>,
    /// CUDA Fortran's logical that tells whether the memory is page-locked.
    pub pinned: Option<Expr>,
    /// CUDA Fortran's stream for a stream-ordered allocation.
    pub stream: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Allocation {
    /// Without its bounds.
    pub object: Expr,
    pub bounds: Vec<NewBounds>,
    /// With its bounds.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Io {
    pub verb: IoVerb,
    /// Each has its keyword, `unit` and `fmt` too where they were left out, and `None` for `*`.
    pub controls: Vec<(String, Option<Expr>)>,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// Each an integer or a `dim3`.
    pub grid: Expr,
    pub block: Expr,
    pub shared_bytes: Option<Expr>,
    pub stream: Option<Expr>,
    /// From `<<<` to `>>>`.
    pub chevrons: Span,
}

impl Launch {
    /// The `grid` for `<<<*, ...>>>`: as many blocks of a `grid_global` kernel as run at once.
    pub const FULL_GRID: i64 = -1;
}

/// `!$cuf kernel do`. Its body is device code, but for the host scalars and the subscripts of host data that it names.
#[derive(Clone, Debug)]
pub struct KernelLoop {
    pub depth: u32,
    /// One entry a dimension, innermost loop first, and `None` for `*`. A single entry may be a `dim3`.
    pub grid: Vec<Option<Expr>>,
    pub block: Vec<Option<Expr>>,
    pub shared_bytes: Option<Expr>,
    pub stream: Option<Expr>,
    /// Each variable of a `reduce` clause, with its operator.
    pub reductions: Vec<(Operator, Expr)>,
    /// A `Do`.
    pub nest: Stmt,
}

impl Stmt {
    /// A statement with no label, blamed on `span`.
    pub fn new(kind: StmtKind, span: Span) -> Stmt {
        Stmt { kind, label: None, head: span, span, end: None }
    }
}
