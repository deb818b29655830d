//! Tells `-gpu=check` which iterations must be independent, and which variables are private.

use fortlift_diagnostics::Span;
use fortlift_offload::{AXES, Team};
use fortlift_sema::*;

use crate::build::intrinsic;
use crate::kernel::Kernel;

fn mark(which: Intrinsic, args: Vec<Expr>, at: Span) -> Stmt {
    Stmt::new(StmtKind::IntrinsicCall(which, args.into_iter().map(Some).collect()), at)
}

fn number(team: Team) -> Expr {
    Expr::integer(team as i64, 4)
}

/// Returns the value that initialises an iteration's copy of `shared`. Another iteration may store to `shared`, or none
/// may have defined it, while the user's code never reads that value.
pub fn build_initial_value(program: &Program, shared: &Expr) -> Expr {
    let is_number = shared.rank == 0 && (shared.ty.is_numeric() || matches!(shared.ty, Type::Logical(_)));
    if program.checked && is_number {
        intrinsic(Intrinsic::UncheckedRead, &[shared], shared.ty)
    } else {
        shared.clone()
    }
}

impl Kernel<'_> {
    /// Iterations that can tell their thread may take turns with its part of an array.
    fn has_marks(&self) -> bool {
        self.program.checked && !self.work.sees_threads
    }

    /// The code that walks a parallel loop, whose iterations are each run by a `team`. `head` is its directive, if any.
    pub fn marked_loop(&self, walk: Stmt, team: Team, head: Option<Span>) -> Block {
        let Some(head) = head.filter(|_| self.has_marks()) else { return vec![walk] };
        vec![mark(Intrinsic::BeginLoop, vec![number(team)], head), walk, mark(Intrinsic::EndLoop, vec![], head)]
    }

    pub fn marked_iteration(&self, mut body: Block, head: Option<Span>) -> Block {
        if head.is_some() && self.has_marks() {
            body.insert(0, mark(Intrinsic::Iteration, vec![], Span::NONE));
        }
        body
    }

    /// For a variable that starts at `first`, and of which each `owner` has a copy.
    pub fn mark_private(&self, first: &Expr, bytes: Expr, owner: Team) -> Option<Stmt> {
        self.has_marks().then(|| mark(Intrinsic::Private, vec![number(owner), first.clone(), bytes], Span::NONE))
    }
}

/// All but those to which the directive gives one block of one thread, so that their loops run in order.
pub fn parallel_axes(directive: &KernelLoop, head: Span) -> [Option<Span>; AXES] {
    let is_one = |sizes: &[Option<Expr>], axis: usize| match (sizes, sizes.get(axis)) {
        ([Some(Expr { kind: ExprKind::Structure(parts), .. })], _) => is_unit(parts.get(axis)),
        ([Some(dim3)], _) if dim3.ty.derived().is_some() => false,
        (_, None) => sizes.iter().any(Option::is_some),
        (_, size) => is_unit(size),
    };
    std::array::from_fn(|axis| (!is_one(&directive.grid, axis) || !is_one(&directive.block, axis)).then_some(head))
}

fn is_unit(size: Option<&Option<Expr>>) -> bool {
    size.and_then(|size| size.as_ref()?.as_integer()) == Some(1)
}
