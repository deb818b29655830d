//! Finds the arrays and structures of which several iterations define the same elements, and then use them.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_sema::*;

use super::super::Planner;
use super::{get_subscripts, is_offset_of};
use crate::acc::tree::{counted, for_calls};
use crate::build::variable;
use crate::callees::get_global_access;
use crate::loops::accesses::{Access, accesses};
use crate::loops::body::walk;
use crate::places::Changes;

/// One access in the loop's body.
struct Use {
    access: Access,
    designator: Expr,
    /// The conditions of the `if` arms around it.
    conditions: Vec<Expr>,
    /// The first number of the uses in the outermost inner loop around it, or else its own.
    earliest: usize,
}

fn collect_uses(
    program: &Program,
    block: &[Stmt],
    outer: (&[Expr], Option<usize>),
    shared: &[SymbolId],
    uses: &mut Vec<Use>,
) {
    let (conditions, loop_start) = outer;
    for stmt in block {
        let mut found = Vec::new();
        if stmt.blocks().is_empty() {
            for_calls(std::slice::from_ref(stmt), &mut |call| {
                let read = shared
                    .iter()
                    .filter(|id| program[**id].module.is_some() && get_global_access(program, call, **id).is_some());
                found.extend(read.map(|id| (Access::Reads, variable(program, *id, Span::NONE))));
            });
        }
        if !matches!(stmt.kind, StmtKind::Associate(..)) {
            found.extend(accesses(program, stmt));
        }
        for (access, designator) in found {
            let earliest = loop_start.unwrap_or(uses.len());
            uses.push(Use { access, designator, conditions: conditions.to_vec(), earliest });
        }
        let loop_start = loop_start.or(matches!(stmt.kind, StmtKind::Do(_)).then_some(uses.len()));
        for (index, inner) in stmt.blocks().into_iter().enumerate() {
            let mut conditions = conditions.to_vec();
            if let StmtKind::If(arms) = &stmt.kind {
                conditions.extend(arms[index].guard.clone());
            }
            collect_uses(program, inner, (&conditions, loop_start), shared, uses);
        }
    }
}

/// Tells which accesses move to other elements as one index of the loop changes.
struct IndexDependence<'a> {
    index: &'a Range,
    /// The index, and the variables whose values derive from it.
    dependents: HashSet<SymbolId>,
    /// Each inner loop's index, with its first value.
    inner_loops: Vec<(SymbolId, &'a Expr)>,
}

impl<'a> IndexDependence<'a> {
    fn new(program: &Program, index: &'a Range, body: &'a [Stmt]) -> Self {
        let mut this = IndexDependence { index, dependents: HashSet::from([index.variable]), inner_loops: Vec::new() };
        walk(body, &mut |stmt| this.inner_loops.extend(counted(stmt).map(|range| (range.variable, &range.start))));
        loop {
            let known = this.dependents.len();
            this.add_dependents(program, body, false);
            if this.dependents.len() == known {
                return this;
            }
        }
    }

    /// `is_controlled`: whether `block` runs depends on the index.
    fn add_dependents(&mut self, program: &Program, block: &[Stmt], is_controlled: bool) {
        for stmt in block {
            let has_dependent_operand = stmt.exprs().into_iter().any(|expr| self.is_dependent(expr));
            if let Some(range) = counted(stmt) {
                // Loops that differ only in where they end, or that start one apart, cover common values.
                let is_moved = self.is_dependent(&range.start) && !self.is_unit_shift(&range.start);
                self.dependents.extend(is_moved.then_some(range.variable));
            } else if let StmtKind::Associate(names, _) = &stmt.kind {
                let names: Vec<_> = names.iter().filter(|(_, selector)| self.is_dependent(selector)).collect();
                self.dependents.extend(names.into_iter().map(|(name, _)| *name));
            } else if has_dependent_operand || is_controlled {
                let stores = accesses(program, stmt).into_iter().filter(|(access, _)| *access != Access::Reads);
                self.dependents.extend(stores.filter_map(|(_, designator)| designator.root()));
            }
            let is_branch = matches!(stmt.kind, StmtKind::If(_) | StmtKind::SelectCase(..));
            for inner in stmt.blocks() {
                self.add_dependents(program, inner, is_controlled || is_branch && has_dependent_operand);
            }
        }
    }

    fn is_dependent(&self, expr: &Expr) -> bool {
        expr.any(&mut |part| matches!(part.kind, ExprKind::Var(id) if self.dependents.contains(&id)))
    }

    /// `start` advances by one from each iteration to the next, so ranges that begin there overlap.
    fn is_unit_shift(&self, start: &Expr) -> bool {
        self.index.step.is_none() && is_offset_of(start, self.index.variable)
    }

    fn moves(&self, designator: &Expr) -> bool {
        get_subscripts(designator).into_iter().any(|subscript| match subscript {
            Subscript::At(at) => {
                let is_window =
                    self.is_unit_shift(at) && self.inner_loops.iter().any(|(inner, _)| is_offset_of(at, *inner));
                self.is_dependent(at) && !is_window
            }
            Subscript::Range { start, end, .. } => start.as_deref().is_some_and(|start| {
                let is_single = end.as_deref().is_some_and(|end| crate::places::same(start, end));
                self.is_dependent(start) && (is_single || !self.is_unit_shift(start))
            }),
        })
    }

    /// `condition` holds for only one value of the index.
    fn selects_one_iteration(&self, condition: &Expr) -> bool {
        match &condition.kind {
            ExprKind::Paren(inner) => self.selects_one_iteration(inner),
            ExprKind::Binary(BinaryOp::And, left, right) => {
                [left, right].iter().any(|it| self.selects_one_iteration(it))
            }
            ExprKind::Binary(BinaryOp::Equal, left, right) => [(left, right), (right, left)]
                .iter()
                .any(|(own, other)| is_offset_of(own, self.index.variable) && !self.is_dependent(other)),
            _ => false,
        }
    }
}

impl Planner<'_> {
    /// Returns the shared variables that keep the loop from running in parallel. The planner classifies numeric scalars.
    pub(super) fn find_scratch(&self, header: &Concurrent, body: &[Stmt], changes: &Changes) -> Vec<Expr> {
        let program = &*self.program;
        let Locality { shared, reductions, .. } = &header.locality;
        let mut exempt: HashSet<_> =
            shared.iter().chain(reductions.iter().map(|(_, it)| it)).filter_map(Expr::root).collect();
        walk(body, &mut |stmt| {
            if let StmtKind::Acc(acc) = &stmt.kind {
                let atomics = acc.body.iter().filter(|_| crate::acc::tree::is_atomic(stmt)).flat_map(Stmt::exprs);
                exempt.extend(acc.directive.private.iter().chain(atomics).filter_map(Expr::root));
            }
            if let StmtKind::Do(looped) = &stmt.kind
                && let DoControl::Concurrent(inner) = &looped.control
            {
                exempt.extend(inner.locality.local.iter().chain(&inner.locality.local_init).filter_map(Expr::root));
            }
        });
        let is_candidate = |id: &SymbolId| {
            let is_number = |it: &Variable| it.ty.is_numeric() || matches!(it.ty, Type::Logical(_));
            !exempt.contains(id)
                && program[*id].variable().is_some_and(|it| it.shape.rank() > 0 || it.pointer || !is_number(it))
        };
        let candidates: indexmap::IndexSet<_> =
            changes.written.iter().filter_map(Expr::root).filter(is_candidate).collect();
        let mut uses = Vec::new();
        collect_uses(program, body, (&[], None), &Vec::from_iter(candidates.iter().copied()), &mut uses);
        for one in uses.iter_mut().filter(|one| one.designator.root().is_some_and(|id| changes.locals.contains(&id))) {
            one.designator = self.aliases.resolve(&one.designator);
        }
        let dependences: Vec<_> =
            header.ranges.iter().map(|range| IndexDependence::new(program, range, body)).collect();
        let is_reused = |(number, store): (usize, &Use)| {
            dependences.iter().any(|dependence| {
                let is_repeated = !dependence.moves(&store.designator)
                    && !store.conditions.iter().chain(&header.mask).any(|it| dependence.selects_one_iteration(it));
                // A store under a condition may be that of a single iteration, to an element that only it reads.
                let is_read = |read: &Use| {
                    matches!(read.access, Access::Reads | Access::Lends)
                        && (store.conditions.is_empty() || !dependence.moves(&read.designator))
                        && self.aliases.may_overlap(&read.designator, &store.designator)
                };
                // A callee that is also given the index may select its own part of an argument, as of a result array.
                let may_select_part =
                    store.access == Access::Lends && !self.is_never_defined_by_host(&store.designator);
                let mut later = uses.iter().enumerate().skip(store.earliest).filter(|(other, _)| *other != number);
                is_repeated && !may_select_part && later.any(|(_, read)| is_read(read))
            })
        };
        let is_scratch = |id: &SymbolId| {
            let is_store =
                |one: &Use| matches!(one.access, Access::Writes | Access::Lends) && one.designator.root() == Some(*id);
            uses.iter().enumerate().filter(|(_, one)| is_store(one)).any(is_reused)
        };
        candidates.into_iter().filter(is_scratch).map(|id| variable(program, id, Span::NONE)).collect()
    }
}
