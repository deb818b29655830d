//! Assignments that allocate their target. The host allocates shared data before it maps that, and the device
//! allocates private data. Any other such assignment checks its shapes when it runs.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Directive, Kind};
use fortlift_sema::*;

use super::Planner;
use super::host_loops::host_can_evaluate;
use super::normalise::bodies;
use super::shapes::{find_conforming_operands, last_positions, limit, sum};
use crate::Preparation;
use crate::acc::privates::is_reassociated;
use crate::acc::tree::{counted, jumps_out};
use crate::build::*;
use crate::capture::respelled;
use crate::loops::accesses::accesses_of;
use crate::loops::body::{changes_in, walk};
use crate::places::{Changes, declaration, is_within, may_overlap, same};

/// Returns the target of an assignment that allocates it anew unless it has the value's shape.
pub fn get_reallocated_target<'s>(program: &Program, stmt: &'s Stmt) -> Option<&'s Expr> {
    let StmtKind::Assign(target, value) = &stmt.kind else { return None };
    let is_allocatable = target.whole().and_then(|id| program[id].variable()).is_some_and(|it| it.allocatable);
    let keeps_shape = find_conforming_operands(program, value).iter().any(|operand| same(operand, target));
    (is_allocatable && value.rank == target.rank && !keeps_shape).then_some(target)
}

fn find_private_items(body: &[Stmt], directive: &Directive<Expr>) -> Vec<Expr> {
    let mut items: Vec<Expr> = directive.private.iter().chain(&directive.firstprivate).cloned().collect();
    walk(body, &mut |stmt| {
        if let StmtKind::Acc(acc) = &stmt.kind {
            items.extend(acc.directive.private.iter().cloned());
        }
    });
    items
}

/// Puts a `deallocate` before each assignment that gives `variable` a shape which does not depend on its own.
fn deallocate_before_assignments(program: &Program, block: &mut Block, variable: &Expr) {
    for mut stmt in std::mem::take(block) {
        bodies(&mut stmt).into_iter().for_each(|inner| deallocate_before_assignments(program, inner, variable));
        if get_reallocated_target(program, &stmt).is_some_and(|target| same(target, variable))
            && !stmt.exprs()[1].any(&mut |part| same(part, variable))
        {
            let objects = vec![variable.clone()];
            let deallocate = Stmt::new(StmtKind::Deallocate { objects, stat: None, errmsg: None }, stmt.head);
            let check = At(stmt.head).when(&intrinsic(Intrinsic::Allocated, &[variable], FLAG), vec![deallocate]);
            block.push(Stmt { label: stmt.label.take(), ..check });
        }
        block.push(stmt);
    }
}

/// Finds the assignments whose targets the host can allocate before the region starts.
struct Finder<'p, 'a> {
    planner: &'p Planner<'a>,
    directive: &'p Directive<Expr>,
    changes: Changes,
    private: HashSet<SymbolId>,
    /// What the statements so far have named, which must see the old allocation.
    named: Vec<Expr>,
    found: Vec<Preparation>,
}

impl Finder<'_, '_> {
    /// The host's value of `expr` before the region is the one that the device would compute.
    fn is_known_to_host(&self, expr: &Expr) -> bool {
        let program = &*self.planner.program;
        let may_differ_on_device = |id: SymbolId| {
            self.planner.mapped.contains(&id)
                || self.private.contains(&id) && !self.directive.firstprivate.iter().any(|it| it.root() == Some(id))
                || self.directive.data.iter().any(|data| data.item.root() == Some(id))
                || program[id].variable().is_some_and(|it| it.declared.is_some())
        };
        host_can_evaluate(program, expr, false)
            && self.changes.is_invariant(program, expr)
            && !accesses_of(program, expr).iter().any(|(_, operand)| operand.root().is_some_and(may_differ_on_device))
    }

    fn note_names(&mut self, stmt: &Stmt) {
        for expr in stmt.exprs() {
            let mut pending = vec![expr];
            while let Some(part) = pending.pop() {
                match part.root() {
                    Some(_) => {
                        pending.extend(crate::places::selectors(part));
                        self.named.push(part.clone());
                    }
                    None => pending.extend(part.children()),
                }
            }
        }
    }

    /// `guards` are the conditions under which `block` runs, or `None` if the host cannot evaluate them.
    fn visit_block(&mut self, block: &[Stmt], mut guards: Option<Vec<Expr>>) {
        for stmt in block {
            self.found.extend(guards.as_ref().and_then(|guards| self.plan_assignment(stmt, guards)));
            if !matches!(stmt.kind, StmtKind::Acc(_)) {
                self.note_names(stmt);
            }
            for (index, inner) in stmt.blocks().into_iter().enumerate() {
                let own = self.get_conditions(stmt, index).filter(|own| own.iter().all(|it| self.is_known_to_host(it)));
                self.visit_block(inner, guards.clone().zip(own).map(|(outer, own)| [outer, own].concat()));
            }
            guards.take_if(|_| jumps_out(stmt));
        }
    }

    /// Returns the conditions under which block `index` of `stmt` runs at least once.
    fn get_conditions(&self, stmt: &Stmt, index: usize) -> Option<Vec<Expr>> {
        match (&stmt.kind, counted(stmt)) {
            (StmtKind::If(arms), _) => {
                let earlier = arms[..index].iter().flat_map(|arm| &arm.guard).map(not);
                Some(earlier.chain(arms[index].guard.clone()).collect())
            }
            (_, Some(range)) => {
                let step = range.step.as_ref().map_or(Some(1), Expr::as_integer)?;
                let op = if step > 0 { BinaryOp::LessEqual } else { BinaryOp::GreaterEqual };
                Some(vec![binary(op, &range.start, &range.end)])
            }
            (StmtKind::Acc(acc), _) if acc.directive.kind == Kind::Loop => Some(Vec::new()),
            (StmtKind::Block(..) | StmtKind::Associate(..), _) => Some(Vec::new()),
            _ => None,
        }
    }

    fn plan_assignment(&self, stmt: &Stmt, guards: &[Expr]) -> Option<Preparation> {
        let program = &*self.planner.program;
        let (target, value) = (get_reallocated_target(program, stmt)?, stmt.exprs()[1]);
        let root = target.root().filter(|root| !self.private.contains(root))?;
        let is_plain = target.ty.kind().is_some() && declaration(program, target)?.length != Some(Length::Deferred)
            || matches!(target.ty, Type::Derived(_));
        let mut names_target = |part: &Expr| is_within(part, target);
        if !is_plain
            || program[root].variable()?.declared.is_some()
            || !self.changes.host_describes(program, target)
            || self.named.iter().any(|earlier| may_overlap(earlier, target))
            || value.any(&mut names_target)
        {
            return None;
        }
        let lasts = if value.rank == 0 { Vec::new() } else { last_positions(program, value)? };
        let whole_source = if let ExprKind::Convert(source) = &value.kind { source } else { value };
        let mut bounds = Vec::new();
        for (dimension, last) in lasts.into_iter().enumerate() {
            let lower =
                whole_source.whole().map_or(long(1), |_| limit(program, whole_source, dimension, Intrinsic::Lbound));
            let upper = sum(lower.clone(), last);
            (self.is_known_to_host(&lower) && self.is_known_to_host(&upper)).then_some(())?;
            bounds.push(Bounds { lower: respelled(&lower), upper: respelled(&upper) });
        }
        let guards = guards.iter().map(respelled).collect();
        Some(Preparation::Reallocate { at: stmt.head, target: respelled(target), bounds, guards })
    }
}

impl Planner<'_> {
    /// Decides who allocates the target of each assignment in the body of the construct at `head`.
    pub(super) fn plan_reallocations(&mut self, body: &mut Block, directive: &Directive<Expr>, head: Span) {
        self.allocated_on_device.clear();
        let mut may_reallocate = false;
        walk(body, &mut |stmt| may_reallocate |= get_reallocated_target(self.program, stmt).is_some());
        if !may_reallocate {
            return;
        }
        let (changes, private) = (changes_in(self.program, body, &[]), find_private_items(body, directive));
        self.allocated_on_device.extend(changes.locals.iter().map(|id| variable(self.program, *id, Span::NONE)));
        for item in private.iter().filter(|item| item.whole().is_some()) {
            if self.is_never_defined_by_host(item) && item.rank > 0 {
                deallocate_before_assignments(self.program, body, item);
            }
            if item.ty.derived().is_some() && item.rank == 0 || is_reassociated(self.program, item, body) {
                self.allocated_on_device.push(item.clone());
            }
        }
        let private = private.iter().filter_map(Expr::root).collect();
        let mut finder = Finder { planner: self, directive, changes, private, named: Vec::new(), found: Vec::new() };
        finder.visit_block(body, Some(Vec::new()));
        let found = finder.found;
        self.offloads.prologues.entry(head).or_default().extend(found);
    }

    /// `target` is part of a private variable that the device allocates.
    pub(super) fn is_allocated_on_device(&self, target: &Expr) -> bool {
        self.allocated_on_device.iter().any(|private| is_within(target, private))
    }

    /// `designator` is part of a local variable that only compute constructs define.
    pub(super) fn is_never_defined_by_host(&self, designator: &Expr) -> bool {
        designator.root().is_some_and(|id| {
            let is_local = self.program[id].variable().is_some_and(|it| it.role == Role::Plain);
            is_local && self.is_own(id) && !self.uses.may_define(id)
        })
    }
}
