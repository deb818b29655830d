//! The sequential loops of `kernels` that the host runs, launching a kernel for each nest within them.
//!
//! Beside the inner constructs, the explicit form of such a region has `do` loops that are counted or endless,
//! `if (...) exit` and `if (...) cycle`. Their expressions name only variables that an assignment just before gives
//! the latest value of some scalar, which may be the device's.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_sema::*;

use super::Planner;
use crate::Preparation;
use crate::build::*;
use crate::capture::respelled;
use crate::places::{declaration, is_on_device, selectors};

pub fn host_can_run(program: &Program, nest: &Stmt, looped: &Do) -> bool {
    let is_own_jump = |stmt: &Stmt| {
        let StmtKind::If(arms) = &stmt.kind else { return false };
        let [Arm { guard: Some(condition), body, .. }] = &arms[..] else { return false };
        matches!(body[..], [Stmt { kind: StmtKind::Exit(head) | StmtKind::Cycle(head), .. }] if head == nest.head)
            && host_can_evaluate(program, condition, false)
    };
    nest.exprs().into_iter().all(|expr| host_can_evaluate(program, expr, false))
        && looped.body.iter().all(|stmt| is_own_jump(stmt) || is_closed(stmt))
}

/// No jump leaves it.
fn is_closed(outer: &Stmt) -> bool {
    let (labels, mut heads, mut closed) = (labels_in(std::slice::from_ref(outer)), HashSet::new(), true);
    outer.walk(&mut |stmt| {
        heads.insert(stmt.head);
        closed &= match &stmt.kind {
            StmtKind::Exit(head) | StmtKind::Cycle(head) => heads.contains(head),
            _ => stmt.jump_targets().iter().all(|label| labels.contains(label)),
        };
    });
    closed
}

/// The array whose shape an inquiry asks for is not read.
fn operands_to_skip(expr: &Expr) -> usize {
    use Intrinsic::*;
    usize::from(matches!(expr.kind, ExprKind::Intrinsic(Size | Lbound | Ubound, _)))
}

pub fn host_can_evaluate(program: &Program, expr: &Expr, allows_managed: bool) -> bool {
    let all = |operands: &[&Expr]| operands.iter().all(|operand| host_can_evaluate(program, operand, allows_managed));
    let operands = expr.children();
    match &expr.kind {
        _ if expr.rank > 0 || !(expr.ty.is_numeric() || matches!(expr.ty, Type::Logical(_))) => false,
        _ if expr.root().is_some() => {
            declaration(program, expr).is_some_and(|declared| declared.role != Role::Constant)
                && (!is_on_device(program, expr) || allows_managed && program.is_managed_data(expr))
                && all(&selectors(expr))
        }
        _ if operands_to_skip(expr) == 1 => {
            operands[0].whole().is_some() && selectors(operands[0]).is_empty() && all(&operands[1..])
        }
        ExprKind::Intrinsic(which, _) => which.class() == IntrinsicClass::Elemental && all(&operands),
        ExprKind::Const(_) | ExprKind::Negate(_) | ExprKind::Not(_) | ExprKind::Binary(..) => all(&operands),
        ExprKind::Paren(_) | ExprKind::Convert(_) => all(&operands),
        _ => false,
    }
}

/// A loop whose index chooses no element repeats whole steps, so its body is like that of the region.
pub fn is_time_loop(looped: &Do) -> bool {
    let DoControl::Counted(range) = &looped.control else { return true };
    let mut chooses = false;
    crate::loops::body::walk_exprs(&looped.body, &mut |expr| {
        let mut is_index = |part: &Expr| part.root() == Some(range.variable);
        chooses |= expr.root().is_some() && selectors(expr).into_iter().any(|selector| selector.any(&mut is_index));
    });
    !chooses
}

impl Planner<'_> {
    /// A loop or a conditional jump, after the assignments that fetch its operands.
    pub(super) fn host_step(&mut self, mut stmt: Stmt) -> Block {
        let at = At(stmt.head);
        if let StmtKind::Do(looped) = &mut stmt.kind
            && let DoControl::While(condition) = &looped.control
        {
            let leave = at.when(&not(condition), vec![Stmt::new(StmtKind::Exit(at.0), at.0)]);
            looped.body.splice(0..0, self.host_step(leave));
            looped.control = DoControl::Forever;
        }
        let mut steps = Vec::new();
        for expr in stmt.exprs_mut() {
            *expr = respelled(expr);
            self.fetch_operands(expr, at, &mut steps);
        }
        steps.push(stmt);
        steps
    }

    /// Replaces the scalar operands of `expr` by new variables, and returns the steps that fetch them.
    pub(super) fn build_fetches(&mut self, expr: &mut Expr, head: Span) -> Vec<Preparation> {
        let mut steps = Vec::new();
        *expr = respelled(expr);
        self.fetch_operands(expr, At(head), &mut steps);
        let to_fetch = |step: Stmt| match step.kind {
            StmtKind::Assign(variable, value) => Some(Preparation::Fetch { variable, value }),
            _ => None,
        };
        steps.into_iter().filter_map(to_fetch).collect()
    }

    fn fetch_operands(&mut self, expr: &mut Expr, at: At, steps: &mut Block) {
        if expr.root().is_none() {
            let skipped = operands_to_skip(expr);
            return expr.children_mut().into_iter().skip(skipped).for_each(|it| self.fetch_operands(it, at, steps));
        }
        let mut part = &mut *expr;
        while part.base().is_some() {
            let mut children = part.children_mut().into_iter();
            part = children.next().expect("a longer designator has a base");
            children.for_each(|selector| self.fetch_operands(selector, at, steps));
        }
        let own = self.variable_like(expr);
        steps.push(at.assign(&own, expr));
        *expr = Expr { span: expr.span, ..own };
    }
}
