//! `do concurrent` as Fortran 2023 defines it, in terms of counted loops under a directive.
//!
//! Its limits and its mask are evaluated before any iteration. A variable without a locality clause may be defined by
//! one iteration for use after the loop, or by several if each defines it before using it.

mod forwarding;
mod host_execution;
mod scratch;

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Directive, Kind, Order};
use fortlift_sema::*;

use super::host_loops::host_can_evaluate;
use super::normalise::bodies;
use super::reallocation::get_reallocated_target;
use super::{Planner, loop_construct};
use crate::Preparation;
use crate::acc::tree::{at_indices, count_with, counted, declare};
use crate::build::*;
use crate::callees::{find_reassociated, is_read_by_callee};
use crate::loops::accesses::accesses_of;
use crate::loops::body::{changes_in, rename, walk};
use crate::places::{Changes, declaration, prefixes, same};

fn get_concurrent_mut(stmt: &mut Stmt) -> Option<(&mut Concurrent, &mut Block)> {
    let StmtKind::Do(looped) = &mut stmt.kind else { return None };
    let Do { control: DoControl::Concurrent(header), body, .. } = &mut **looped else { return None };
    Some((header, body))
}

/// `subscript` is `index`, or differs from it by terms that do not involve it.
fn is_offset_of(subscript: &Expr, index: SymbolId) -> bool {
    let mentions = |expr: &Expr| expr.any(&mut |part| part.kind == ExprKind::Var(index));
    match &subscript.kind {
        ExprKind::Var(id) => *id == index,
        ExprKind::Paren(inner) | ExprKind::Convert(inner) => is_offset_of(inner, index),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, left, right) => {
            is_offset_of(left, index) && !mentions(right) || is_offset_of(right, index) && !mentions(left)
        }
        _ => false,
    }
}

fn get_subscripts(designator: &Expr) -> Vec<&Subscript> {
    let lists = prefixes(designator).into_iter().map(|part| match &part.kind {
        ExprKind::Index { subscripts, .. } => &subscripts[..],
        _ => &[],
    });
    lists.flatten().collect()
}

/// The `designators`, of one variable, can have an element in common only within one iteration.
fn is_confined_to_iteration(designators: &[&Expr], ranges: &[Range]) -> bool {
    let all: Vec<_> = designators.iter().map(|designator| get_subscripts(designator)).collect();
    let Some(first) = all.first() else { return true };
    ranges.iter().all(|range| {
        first.iter().enumerate().any(|(position, subscript)| {
            let Subscript::At(own) = subscript else { return false };
            let agrees =
                |other: &Vec<&Subscript>| matches!(other.get(position), Some(Subscript::At(it)) if same(it, own));
            is_offset_of(own, range.variable) && all.iter().all(agrees)
        })
    })
}

/// Wraps `body` in one counted loop for each range, the first outermost.
fn build_nest(template: &Stmt, ranges: &[Range], mut body: Block) -> Stmt {
    let mut end = template.end;
    for range in ranges.iter().rev() {
        let control = DoControl::Counted(Box::new(range.clone()));
        body = vec![Stmt { end: end.take(), span: template.span, ..At(template.head).repeat(control, body) }];
    }
    body.swap_remove(0)
}

/// A `block` construct to put around a loop.
struct Wrapper {
    scope: ScopeId,
    /// What precedes the loop.
    statements: Block,
}

impl Planner<'_> {
    /// `head` is that of the construct or the routine around `block`.
    pub(super) fn lower_concurrent_loops(&mut self, block: &mut Block, head: Span) {
        for stmt in block {
            let mut directive = Directive::new(Kind::Loop);
            let wrappers = match &mut stmt.kind {
                StmtKind::Acc(acc) if acc.body.len() == 1 => {
                    self.lower_concurrent(&mut acc.body[0], &mut acc.directive, acc.implied, head)
                }
                _ => self.lower_concurrent(stmt, &mut directive, true, head).inspect(|_| {
                    *stmt = loop_construct(directive, stmt.clone(), stmt.head, true);
                }),
            };
            bodies(stmt).into_iter().for_each(|inner| self.lower_concurrent_loops(inner, head));
            for Wrapper { scope, mut statements } in wrappers.into_iter().flatten().rev() {
                let (label, head, span) = (stmt.label.take(), stmt.head, stmt.span);
                statements.push(std::mem::replace(stmt, Stmt::new(StmtKind::Continue, head)));
                *stmt = Stmt { label, span, ..Stmt::new(StmtKind::Block(scope, statements), head) };
            }
        }
    }

    /// Makes a `do concurrent` into a nest of counted loops, and adds what it promises to `directive`. Returns the
    /// blocks to put around that, outermost first, or `None` for any other statement. A directive that is not
    /// `is_implied` is the user's, and its promise of independence replaces the language's rules.
    fn lower_concurrent(
        &mut self,
        stmt: &mut Stmt,
        directive: &mut Directive<Expr>,
        is_implied: bool,
        region: Span,
    ) -> Option<Vec<Wrapper>> {
        let at = At(stmt.head);
        let (header, body) = get_concurrent_mut(stmt)?;
        let (mut header, mut body) = (header.clone(), std::mem::take(body));
        let mut wrappers = Vec::new();
        let iteration_locals = self.find_iteration_locals(&header, &body, region);
        header.locality.local.extend(iteration_locals);
        if is_implied {
            let changes = self.find_shared_changes(&header, &body);
            wrappers.extend(self.hoist_limits(&mut header, &changes, at));
            wrappers.extend(self.hoist_mask(&mut header, &changes, stmt));
            let scratch = self.find_scratch(&header, &body, &changes);
            self.forward_stores(&mut header, &mut body, &changes, &scratch, at);
            self.scratch.insert(stmt.head, scratch);
            self.store_inner_indices(&mut header, &mut body, region);
        }
        let Concurrent { ranges, mask, locality } = header;
        for outer in &locality.local_init {
            let own = self.variable_like(outer);
            rename(self.program, &mut body, outer, &own);
            body.insert(0, at.assign(&own, outer));
            directive.private.push(own);
        }
        if let Some(mask) = mask {
            body = vec![at.when(&mask, body)];
        }
        directive.private.extend(locality.local);
        directive.reductions.extend(locality.reductions);
        directive.order = directive.order.or(Some(Order::Independent));
        directive.depth = directive.depth.max(ranges.len() as u32);
        *stmt = Stmt { label: stmt.label, ..build_nest(stmt, &ranges, body) };
        Some(wrappers)
    }

    /// What the loop changes, but for its `local` and `local_init` variables.
    fn find_shared_changes(&self, header: &Concurrent, body: &[Stmt]) -> Changes {
        let mut changes = changes_in(self.program, body, &header.ranges);
        changes.locals.extend(header.locality.local.iter().chain(&header.locality.local_init).filter_map(Expr::root));
        let mut written = std::mem::take(&mut changes.written);
        written.retain(|designator| changes.is_outer(self.program, designator));
        Changes { written, ..changes }
    }

    /// Returns the pointers and allocatables that each iteration associates or allocates for its own use.
    fn find_iteration_locals(&self, header: &Concurrent, body: &[Stmt], region: Span) -> Vec<Expr> {
        let program = &*self.program;
        let (mut statements, mut found) = (Vec::new(), Vec::<Expr>::new());
        walk(body, &mut |stmt| statements.push(stmt));
        let mut changes = None;
        for stmt in &statements {
            let objects = find_reassociated(program, stmt).into_iter().chain(get_reallocated_target(program, stmt));
            for object in objects.filter(|object| object.base().is_none()) {
                let changes = changes.get_or_insert_with(|| self.find_shared_changes(header, body));
                let mentions = |expr: &&Expr| expr.any(&mut |part| same(part, object));
                let first = statements.iter().find(|stmt| stmt.exprs().iter().any(mentions));
                let is_defined_first = first.is_some_and(|first| {
                    let is_object = matches!(
                        first.kind,
                        StmtKind::Assign(..) | StmtKind::Allocate(_) | StmtKind::PointerAssign { .. }
                    );
                    let mut uses = first.exprs().into_iter().filter(mentions);
                    is_object && uses.next().is_some_and(|it| same(it, object)) && uses.next().is_none()
                });
                let is_unread_afterwards = object.root().is_some_and(|id| !self.outlives(id, region));
                let is_dead_afterwards = match declaration(program, object).is_some_and(|it| it.allocatable) {
                    true if matches!(stmt.kind, StmtKind::Deallocate { .. }) => true,
                    true => is_unread_afterwards && self.is_never_defined_by_host(object),
                    false => is_unread_afterwards,
                };
                let is_new = changes.is_outer(program, object) && !found.iter().any(|known| same(known, object));
                found.extend((is_new && is_defined_first && is_dead_afterwards).then(|| object.clone()));
            }
        }
        found
    }

    fn may_change(&self, expr: &Expr, changes: &Changes) -> bool {
        let program = &*self.program;
        let operands = accesses_of(program, expr);
        changes.written.iter().any(|stored| {
            operands.iter().any(|(_, operand)| self.aliases.may_share_storage(program, operand, stored))
                || self.aliases.resolve(stored).root().is_some_and(|id| is_read_by_callee(program, expr, id))
        })
    }

    /// For the loop that `-stdpar` offloads, has the host evaluate each limit that an iteration may change. Returns the
    /// variables that then stand in the limits.
    pub(super) fn fetch_concurrent_limits(&mut self, construct: &mut [Stmt], head: Span) -> Vec<Expr> {
        let [Stmt { kind: StmtKind::Acc(inner), .. }] = construct else { return Vec::new() };
        let Some((header, body)) = inner.body.first_mut().and_then(get_concurrent_mut) else { return Vec::new() };
        let (changes, mut steps) = (self.find_shared_changes(header, body), Vec::new());
        for limit in header.ranges.iter_mut().flat_map(Range::operands_mut) {
            if self.may_change(limit, &changes) && host_can_evaluate(self.program, limit, true) {
                steps.extend(self.build_fetches(limit, head));
            }
        }
        let get_variable = |step: &Preparation| match step {
            Preparation::Fetch { variable, .. } | Preparation::Evaluate { variable, .. } => Some(variable.clone()),
            Preparation::Reallocate { .. } => None,
        };
        let variables = steps.iter().filter_map(get_variable).collect();
        self.offloads.prologues.entry(head).or_default().extend(steps);
        variables
    }

    fn add_block_scope(&mut self) -> ScopeId {
        self.program.add_scope(Scope::new(ScopeKind::Construct, Some(self.scope), Span::NONE))
    }

    /// Evaluates the limits that an iteration may change ahead of the loop.
    fn hoist_limits(&mut self, header: &mut Concurrent, changes: &Changes, at: At) -> Option<Wrapper> {
        let mut wrapper = None;
        for limit in header.ranges.iter_mut().flat_map(Range::operands_mut) {
            if self.may_change(limit, changes) {
                let Wrapper { scope, statements } =
                    wrapper.get_or_insert_with(|| Wrapper { scope: self.add_block_scope(), statements: Vec::new() });
                let own = declare(
                    self.program,
                    *scope,
                    "limit",
                    Span::NONE,
                    Variable { ty: limit.ty, ..Variable::default() },
                );
                statements.push(at.assign(&own, limit));
                *limit = own;
            }
        }
        wrapper
    }

    /// Evaluates the mask for all iterations ahead of the loop, if one iteration may change that of another.
    fn hoist_mask(&mut self, header: &mut Concurrent, changes: &Changes, stmt: &Stmt) -> Option<Wrapper> {
        let (program, mask) = (&*self.program, header.mask.as_ref()?);
        let operands = accesses_of(program, mask);
        let changes_mask = |stored: &Expr| {
            let crosses_iterations = |operand: &Expr| {
                let is_own_element = operand.root() == stored.root()
                    && (is_confined_to_iteration(&[operand, stored], &header.ranges)
                        || same(operand, stored) && !get_subscripts(stored).is_empty());
                self.aliases.may_overlap(operand, stored) && !is_own_element
            };
            operands.iter().any(|(_, operand)| crosses_iterations(operand))
                || stored.root().is_some_and(|id| program[id].module.is_some() && is_read_by_callee(program, mask, id))
        };
        changes.written.iter().any(changes_mask).then_some(())?;
        let get_bounds = |range: &Range| {
            let [lower, upper] = [Intrinsic::Min, Intrinsic::Max]
                .map(|which| intrinsic(which, &[&range.start, &range.end], range.start.ty));
            Bounds { lower, upper }
        };
        let shape = Shape::Explicit(header.ranges.iter().map(get_bounds).collect());
        let scope = self.add_block_scope();
        let flags = Variable { ty: Type::Logical(1), shape, ..Variable::default() };
        let flags = declare(self.program, scope, "mask", Span::NONE, flags);
        let indices: Vec<_> = header.ranges.iter().map(|it| variable(self.program, it.variable, Span::NONE)).collect();
        let flag = at_indices(&flags, &indices);
        let store = At(stmt.head).assign(&flag, &header.mask.replace(flag.clone())?);
        let template = Stmt::new(StmtKind::Continue, stmt.head);
        Some(Wrapper { scope, statements: vec![build_nest(&template, &header.ranges, vec![store])] })
    }

    /// Makes the index of an inner loop an ordinary scalar if the host reads it, since OpenACC's would be private.
    fn store_inner_indices(&mut self, header: &mut Concurrent, block: &mut Block, region: Span) {
        for mut stmt in std::mem::take(block) {
            bodies(&mut stmt).into_iter().for_each(|inner| self.store_inner_indices(header, inner, region));
            let is_shared = |id: &SymbolId| !header.locality.local.iter().any(|local| local.root() == Some(*id));
            let index = counted(&stmt).map(|range| range.variable).filter(is_shared);
            let mut store = None;
            if let Some(index) = index.filter(|index| self.uses.is_certainly_read_after(region, *index)) {
                let own = self.variable_like(&variable(self.program, index, Span::NONE));
                store = count_with(self.program, &mut stmt, &own).map(|store| Stmt { head: stmt.head, ..store });
                header.locality.local.push(own);
            }
            block.extend([stmt].into_iter().chain(store));
        }
    }
}
