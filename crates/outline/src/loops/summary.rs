//! Summarises a loop's body for the planner, which knows no Fortran.

use fortlift_diagnostics::Span;
use fortlift_offload::{Arm as Branch, Class, Step, classify};
use fortlift_sema::*;

use super::accesses::{Access, accesses, accesses_of};
use super::body::walk;
use super::updates::update;
use crate::acc::tree::is_left_by_exit;
use crate::places::*;

pub struct Summary {
    /// The outer scalars that the body assigns, and the parts and wholes of those that it names.
    pub scalars: Vec<Expr>,
    pub steps: Vec<Step<Span>>,
    /// The same, on the assumption that every inner loop has an iteration.
    pub steps_if_loops_run: Vec<Step<Span>>,
}

pub fn summarise(program: &Program, changes: &Changes, body: &[Stmt]) -> Summary {
    let (scalars, conditions, indices) = Default::default();
    let mut summariser = Summariser { program, changes, scalars, conditions, indices, may_skip_loops: true };
    walk(body, &mut |stmt| accesses(program, stmt).iter().for_each(|(_, place)| summariser.consider(place)));
    let steps = summariser.block(body);
    summariser.may_skip_loops = false;
    let steps_if_loops_run = summariser.block(body);
    Summary { scalars: summariser.scalars, steps, steps_if_loops_run }
}

impl Summary {
    /// Returns the class of a scalar. One that is carried only past an inner loop without iterations is doubtful.
    pub fn classify(&self, scalar: usize) -> Class<Span> {
        match (classify(&self.steps, scalar), classify(&self.steps_if_loops_run, scalar)) {
            (_, carried @ Class::Carried(_)) => carried,
            (Class::Carried(at), _) => Class::Doubtful(at),
            (class, _) => class,
        }
    }
}

fn has_iterations(control: &DoControl) -> bool {
    let is_nonempty = |range: &Range| {
        let step = range.step.as_ref().map_or(Some(1), Expr::as_integer)?;
        Some(range.end.as_integer()?.checked_sub(range.start.as_integer()?)?.signum() * step.signum() >= 0)
    };
    match control {
        DoControl::Forever => true,
        DoControl::Counted(range) => is_nonempty(range) == Some(true),
        DoControl::While(_) | DoControl::Concurrent(_) => false,
    }
}

struct Summariser<'a> {
    program: &'a Program,
    changes: &'a Changes,
    scalars: Vec<Expr>,
    /// The tests that lead to each arm, to number them by.
    conditions: Vec<Vec<Expr>>,
    /// Of the inner loops around the present statement.
    indices: Vec<SymbolId>,
    may_skip_loops: bool,
}

impl Summariser<'_> {
    fn consider(&mut self, place: &Expr) {
        let Self { program, changes, .. } = *self;
        if !changes.is_outer(program, place) {
            return;
        }
        let scalar = if is_on_device(program, place) { place } else { changes.capture_point(program, place) };
        let is_changed = |written: &Expr| {
            if is_on_device(program, place) {
                same(written, scalar) && selectors(scalar).into_iter().all(|at| changes.is_invariant(program, at))
            } else {
                !is_on_device(program, written) && may_overlap(written, scalar)
            }
        };
        let is_new = || !self.scalars.iter().any(|known| same(known, scalar));
        if scalar.rank == 0 && changes.written.iter().any(is_changed) && is_new() {
            self.scalars.push(scalar.clone());
        }
    }

    fn access(&self, access: Access, place: &Expr, steps: &mut Vec<Step<Span>>) {
        let on_device = is_on_device(self.program, place);
        let point = if on_device { place } else { self.changes.capture_point(self.program, place) };
        for (index, scalar) in self.scalars.iter().enumerate().filter(|(_, scalar)| may_overlap(scalar, place)) {
            steps.push(match access {
                // What else may reach device data keeps it where it is.
                _ if on_device && !same(scalar, place) => Step::Lend(index),
                Access::Reads if is_within(point, scalar) && !same(point, scalar) => continue,
                Access::Reads => Step::Read(index, place.span),
                Access::Writes | Access::Counts if is_within(scalar, place) => Step::Write(index),
                _ => Step::Lend(index),
            });
        }
    }

    fn evaluate(&self, expr: &Expr, steps: &mut Vec<Step<Span>>) {
        accesses_of(self.program, expr).iter().for_each(|(access, place)| self.access(*access, place, steps));
    }

    fn block(&mut self, block: &[Stmt]) -> Vec<Step<Span>> {
        let mut steps = Vec::new();
        for stmt in block {
            steps.extend(stmt.label.map(|_| Step::Label));
            self.statement(stmt, &mut steps);
            let has_end_label = stmt.end.is_some_and(|end| end.label.is_some());
            let is_exited = !matches!(stmt.kind, StmtKind::Do(_)) && stmt.end.is_some() && is_left_by_exit(stmt);
            steps.extend((has_end_label || is_exited).then_some(Step::Label));
        }
        steps
    }

    fn statement(&mut self, stmt: &Stmt, steps: &mut Vec<Step<Span>>) {
        if let Some(update) = update(stmt)
            && let Some(index) = self.scalars.iter().position(|scalar| same(scalar, update.target))
        {
            update.operands.iter().for_each(|operand| self.evaluate(operand, steps));
            steps.push(Step::Update(index, update.operator, update.target.span));
            let others =
                self.scalars.iter().enumerate().filter(|(at, other)| *at != index && may_overlap(other, update.target));
            steps.extend(others.map(|(other, _)| Step::Lend(other)));
            return;
        }
        if let StmtKind::If(arms) = &stmt.kind {
            let mut tests = Vec::new();
            let mut branches = Vec::new();
            for arm in arms {
                let mut first = Vec::new();
                if let Some(guard) = &arm.guard {
                    self.evaluate(guard, if tests.is_empty() { &mut *steps } else { &mut first });
                }
                // An `else` differs from the arm before it by this placeholder.
                tests.push(arm.guard.clone().unwrap_or_else(|| crate::build::flag(true)));
                branches.push(self.branch(&tests, first, &arm.body));
            }
            steps.push(Step::Choice { arms: branches, complete: arms.iter().any(|arm| arm.guard.is_none()) });
            return;
        }
        accesses(self.program, stmt).iter().for_each(|(access, place)| self.access(*access, place, steps));
        match &stmt.kind {
            StmtKind::SelectCase(selector, arms) => {
                let mut branches = Vec::new();
                for arm in arms {
                    let values = arm.guard.iter().flat_map(|case| case.low.iter().chain(&case.high));
                    let cases = values.map(|value| Expr::constant(value.clone(), selector.ty, Span::NONE));
                    let tests: Vec<Expr> = std::iter::once(selector.clone()).chain(cases).collect();
                    branches.push(self.branch(&tests, Vec::new(), &arm.body));
                }
                steps.push(Step::Choice { arms: branches, complete: arms.iter().any(|arm| arm.guard.is_empty()) });
            }
            StmtKind::Do(looped) => {
                let outer = self.indices.len();
                if let DoControl::Counted(range) = &looped.control {
                    self.indices.push(range.variable);
                }
                let repeat = Step::Repeat(self.block(&looped.body));
                self.indices.truncate(outer);
                if !self.may_skip_loops || has_iterations(&looped.control) {
                    return steps.push(repeat);
                }
                let limits: Vec<Expr> = stmt.exprs().into_iter().cloned().collect();
                let arm = Branch { counts_passes: false, ..self.branch(&limits, vec![repeat], &[]) };
                steps.push(Step::Choice { arms: vec![arm], complete: false });
            }
            StmtKind::ComputedGoto(_, selector) => {
                let arm = self.branch(std::slice::from_ref(selector), vec![Step::Leave], &[]);
                steps.push(Step::Choice { arms: vec![arm], complete: false });
            }
            StmtKind::Cycle(_)
            | StmtKind::Exit(_)
            | StmtKind::Goto(_)
            | StmtKind::ArithmeticIf(..)
            | StmtKind::Return => {
                steps.push(Step::Leave);
            }
            StmtKind::Stop { .. } => steps.push(Step::Choice { arms: Vec::new(), complete: true }),
            StmtKind::Assign(..)
            | StmtKind::PointerAssign { .. }
            | StmtKind::Call(_)
            | StmtKind::Launch(..)
            | StmtKind::IntrinsicCall(..)
            | StmtKind::If(_)
            | StmtKind::SelectDynamic(..)
            | StmtKind::Associate(..)
            | StmtKind::Block(..)
            | StmtKind::Where(_)
            | StmtKind::Forall(..)
            | StmtKind::Allocate(_)
            | StmtKind::Deallocate { .. }
            | StmtKind::Nullify(_)
            | StmtKind::Io(_)
            | StmtKind::Continue
            | StmtKind::KernelLoop(_)
            | StmtKind::Acc(_)
            | StmtKind::Opaque(_) => {
                stmt.blocks().into_iter().for_each(|block| steps.extend(self.block(block)));
            }
        }
    }

    fn branch(&mut self, tests: &[Expr], mut steps: Vec<Step<Span>>, body: &[Stmt]) -> Branch<Span> {
        let is_same =
            |known: &Vec<Expr>| known.len() == tests.len() && known.iter().zip(tests).all(|(a, b)| same(a, b));
        let condition = self.conditions.iter().position(is_same).unwrap_or_else(|| {
            self.conditions.push(tests.to_vec());
            self.conditions.len() - 1
        });
        let mut varies = |expr: &Expr| match expr.root() {
            Some(root) => {
                self.changes.locals.contains(&root) || self.changes.written.iter().any(|place| may_overlap(place, expr))
            }
            None => matches!(expr.kind, ExprKind::Intrinsic(which, _) if which.class() == IntrinsicClass::Device),
        };
        let uniform = !tests.iter().any(|test| test.any(&mut varies));
        let is_index = |expr: &Expr| self.indices.iter().any(|index| expr.kind == ExprKind::Var(*index));
        let mut is_data = |expr: &Expr| match expr.kind {
            ExprKind::Index { .. } | ExprKind::Call(_) => expr.any(&mut varies),
            ExprKind::Var(_) => varies(expr) && !is_index(expr),
            _ => false,
        };
        let counts_passes = !uniform && !tests.iter().any(|test| test.any(&mut is_data));
        steps.extend(self.block(body));
        Branch { condition, uniform, counts_passes, steps }
    }
}
