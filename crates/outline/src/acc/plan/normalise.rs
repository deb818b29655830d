//! Leaves counted `do` loops, each under at most one directive, as the only things that can run in parallel.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Compute, Directive, Kind};
use fortlift_offload::region::{self, Mode, Node, RegionKind};
use fortlift_sema::*;

use super::Planner;
use crate::acc::tree::is_left_by_exit;
use crate::build::*;
use crate::loops::body::walk;
use crate::places::declaration;

/// The blocks that may hold loops.
pub fn bodies(stmt: &mut Stmt) -> Vec<&mut Block> {
    match &mut stmt.kind {
        StmtKind::If(arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
        StmtKind::SelectCase(_, arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
        StmtKind::Do(looped) => vec![&mut looped.body],
        StmtKind::Associate(_, body) | StmtKind::Block(_, body) => vec![body],
        StmtKind::Acc(acc) if acc.directive.kind == Kind::Loop => vec![&mut acc.body],
        _ => Vec::new(),
    }
}

fn all_targets(block: &[Stmt]) -> HashSet<u32> {
    let mut targets = HashSet::new();
    walk(block, &mut |stmt| targets.extend(stmt.jump_targets()));
    targets
}

/// Joins directives that govern one loop, and drops what does nothing.
fn tidy(block: &mut Block, targets: &HashSet<u32>, drops_loop_directives: bool) {
    for mut stmt in std::mem::take(block) {
        bodies(&mut stmt).into_iter().for_each(|inner| tidy(inner, targets, drops_loop_directives));
        let is_target = stmt.label.is_some_and(|label| targets.contains(&label.value));
        match &mut stmt.kind {
            StmtKind::Continue if !is_target => continue,
            StmtKind::Acc(acc) if acc.directive.kind == Kind::Cache => continue,
            StmtKind::Acc(acc) if acc.directive.kind == Kind::Loop && drops_loop_directives => {
                block.append(&mut acc.body);
                continue;
            }
            StmtKind::Acc(acc) if acc.directive.kind == Kind::Loop => {
                if let [Stmt { kind: StmtKind::Acc(inner), .. }] = &mut acc.body[..] {
                    let (outer, own) = (&mut acc.directive, &mut inner.directive);
                    outer.private.append(&mut own.private);
                    outer.reductions.append(&mut own.reductions);
                    outer.spread.append(&mut own.spread);
                    outer.tile.append(&mut own.tile);
                    (outer.order, outer.depth) = (own.order.or(outer.order), outer.depth.max(own.depth));
                    acc.body = std::mem::take(&mut inner.body);
                }
                stmt.label = stmt.label.or(acc.body.first_mut().and_then(|nest| nest.label.take()));
            }
            _ => {}
        }
        block.push(stmt);
    }
}

impl Planner<'_> {
    pub(super) fn normalise(&mut self, body: &mut Block, drops_loop_directives: bool, head: Span) {
        tidy(body, &all_targets(body), drops_loop_directives);
        self.lower_concurrent_loops(body, head);
    }

    pub(super) fn normalise_region(&mut self, body: &mut Block, directive: &Directive<Expr>, head: Span) {
        self.normalise(body, false, head);
        self.plan_reallocations(body, directive, head);
        let is_closed = |stmt: &Stmt| {
            let own = std::slice::from_ref(stmt);
            all_targets(own).is_subset(&labels_in(own))
        };
        let is_divisible = body.iter().all(is_closed);
        if directive.kind != Kind::Compute(Compute::Serial) {
            self.loop_over_arrays(body, true, head);
        }
        match is_divisible {
            true => *body = std::mem::take(body).into_iter().flat_map(|stmt| self.separate(stmt, head)).collect(),
            false => *body = vec![At(head).when(&flag(true), std::mem::take(body))],
        }
    }

    /// Takes a construct apart where that changes nothing, so that each loop nest in it can be a kernel.
    fn separate(&self, stmt: Stmt, head: Span) -> Block {
        let own = std::slice::from_ref(&stmt);
        if !matches!(stmt.kind, StmtKind::If(_) | StmtKind::Associate(..))
            || !all_targets(own).is_empty()
            || is_left_by_exit(&stmt)
        {
            return vec![stmt];
        }
        let summary = self.summarise(RegionKind::Compute(Compute::Serial), own, head, &Directive::new(Kind::Loop));
        let [Node::Branch(branch)] = &summary.region.body[..] else { return vec![stmt] };
        let stores: Vec<_> = region::references(&summary.region.body).filter(|one| one.mode.writes()).collect();
        let changing = region::written(&summary.region.body);
        let is_steady = |read: &region::Reference<Span>| {
            let reaches = |store: &&region::Reference<Span>| {
                store.place.may_alias(&read.place) || store.place.base == read.place.base
            };
            read.mode == Mode::Inquire || !changing.contains(&read.datum) && !stores.iter().any(reaches)
        };
        let has_calls = region::actions(&summary.region.body).any(|action| action.calls.iter().any(|call| !call.pure));
        if has_calls
            || region::loops(&summary.region.body).next().is_none()
            || !branch.test.references.iter().all(is_steady)
        {
            return vec![stmt];
        }
        match stmt.kind {
            StmtKind::Associate(names, body) if names.is_empty() => {
                body.into_iter().flat_map(|inner| self.separate(inner, head)).collect()
            }
            StmtKind::If(mut arms) => {
                let mut parts = Vec::new();
                for chosen in 0..arms.len() {
                    for inner in
                        std::mem::take(&mut arms[chosen].body).into_iter().flat_map(|inner| self.separate(inner, head))
                    {
                        let (mut leading, span) = (arms[..=chosen].to_vec(), inner.head);
                        leading[chosen].body.push(inner);
                        parts.push(Stmt::new(StmtKind::If(leading), span));
                    }
                }
                parts
            }
            _ => vec![stmt],
        }
    }

    /// A new variable with the type and the bounds of `outer`.
    pub(super) fn variable_like(&mut self, outer: &Expr) -> Expr {
        let declared = declaration(self.program, outer).cloned().unwrap_or_default();
        let bounds = |dimension| Bounds {
            lower: bound(Intrinsic::Lbound, outer, dimension),
            upper: bound(Intrinsic::Ubound, outer, dimension),
        };
        let shape = match declared.shape.constant_size() {
            _ if outer.rank == 0 => Shape::Scalar,
            Some(_) => declared.shape,
            None => Shape::Explicit((0..outer.rank.into()).map(bounds).collect()),
        };
        let name = outer.last_name().map(|id| self.program[id].name.clone()).unwrap_or_default();
        self.new_variable(
            &name,
            outer.span,
            Variable { ty: outer.ty, length: declared.length, shape, ..Variable::default() },
        )
    }
}
