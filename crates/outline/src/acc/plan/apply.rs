//! Rewrites statements as a plan says.

use fortlift_diagnostics::Span;
use fortlift_offload::Operator;
use fortlift_offload::acc::{Compute, Directive, Kind, Level, Order, Spread};
use fortlift_offload::region::{self, Datum, Kernel, Nest, Plan, Stored, Width};
use fortlift_sema::*;

use super::data::names;
use super::normalise::bodies;
use super::shapes::skip_checks_in_empty_nest;
use super::summary::Summary;
use super::{Planner, loop_construct};
use crate::acc::tree::is_atomic;
use crate::build::*;
use crate::loops::accesses::{Access, accesses};
use crate::loops::body::{rename, walk};
use crate::marks::build_initial_value;
use crate::places::declaration;

/// For each loop in order, its directive and the head of that.
type Written = Vec<Option<(Directive<Expr>, Span)>>;

/// What all the kernels of a region are made from.
struct Planned<'a> {
    summary: &'a Summary,
    plan: &'a Plan<Span>,
    written: &'a Directive<Expr>,
    changing: Vec<SymbolId>,
    /// The construct's, if its only kernel takes that.
    head: Option<Span>,
}

fn take_directives(block: &mut [Stmt], written: &mut Written) {
    for stmt in block {
        let mut own = None;
        if let StmtKind::Acc(acc) = &mut stmt.kind
            && acc.directive.kind == Kind::Loop
            && let Some(nest) = acc.body.pop()
        {
            own = Some((acc.directive.clone(), stmt.head));
            *stmt = Stmt { label: stmt.label, ..nest };
        }
        written.extend(matches!(stmt.kind, StmtKind::Do(_)).then_some(own));
        stmt.blocks_mut().into_iter().for_each(|inner| take_directives(inner, written));
    }
}

/// The loop that is `depth` loops within `nest`.
fn loop_at(nest: &mut Stmt, depth: usize) -> Option<&mut Do> {
    let StmtKind::Do(looped) = &mut nest.kind else { return None };
    if depth == 0 {
        Some(looped)
    } else {
        loop_at(looped.body.iter_mut().find(|inner| matches!(inner.kind, StmtKind::Do(_)))?, depth - 1)
    }
}

/// The items of `written` that name these data, and the whole of any that it does not.
fn items(program: &Program, summary: &Summary, data: &[Datum], written: &[Expr]) -> Vec<Expr> {
    let mut all: Vec<Expr> = Vec::new();
    for designator in data.iter().map(|datum| &summary.designators[*datum]) {
        // Such an index exists only within its loop.
        if declaration(program, designator).is_none_or(|declared| declared.role != Role::Index) {
            all.push(written.iter().find(|item| names(item, designator)).unwrap_or(designator).clone());
        }
    }
    all
}

fn reduced(summary: &Summary, operator: Operator, datum: Datum) -> Vec<(Operator, Expr)> {
    let items = summary.reduced.get(&datum).map_or(std::slice::from_ref(&summary.designators[datum]), Vec::as_slice);
    let whole = items.iter().find(|item| !matches!(item.kind, ExprKind::Index { .. }));
    whole.map_or(items, std::slice::from_ref).iter().map(|item| (operator, item.clone())).collect()
}

impl Planner<'_> {
    /// The inner constructs of a region, within any loops that the host runs.
    pub(super) fn kernels(
        &mut self,
        mut body: Block,
        summary: &Summary,
        plan: &Plan<Span>,
        written: &Directive<Expr>,
        head: Span,
    ) -> Block {
        self.loops(&mut body, summary, plan);
        let changing = summary.symbols(&region::written(&summary.region.body)).collect();
        let head = (plan.kernels.len() == 1 && !summary.region.is_kernels()).then_some(head);
        self.steps(body, &[], &Planned { summary, plan, written, changing, head })
    }

    fn steps(&mut self, body: Block, within: &[usize], planned: &Planned) -> Block {
        let (mut statements, mut steps) = (body.into_iter().enumerate(), Vec::new());
        while let Some((at, mut stmt)) = statements.next() {
            let mut kernels = planned.plan.kernels.iter();
            if let Some(kernel) = kernels.find(|kernel| kernel.within == within && kernel.statements.start == at) {
                let rest = statements.by_ref().take(kernel.statements.len() - 1).map(|(_, stmt)| stmt);
                steps.push(self.kernel([stmt].into_iter().chain(rest).collect(), kernel, planned));
                continue;
            }
            if let StmtKind::Do(looped) = &mut stmt.kind {
                looped.body = self.steps(std::mem::take(&mut looped.body), &[within, &[at]].concat(), planned);
            }
            steps.extend(self.host_step(stmt));
        }
        steps
    }

    fn kernel(&mut self, mut body: Block, kernel: &Kernel, planned: &Planned) -> Stmt {
        let Planned { summary, written, changing, .. } = planned;
        let head = planned.head.unwrap_or(body[0].head);
        let compute = if kernel.width == Width::OneThread { Compute::Serial } else { Compute::Parallel };
        let mut directive = Directive {
            private: items(self.program, summary, &kernel.private, &written.private),
            firstprivate: items(self.program, summary, &kernel.firstprivate, &written.firstprivate),
            reductions: kernel
                .reductions
                .iter()
                .flat_map(|(operator, datum)| reduced(summary, *operator, *datum))
                .collect(),
            ..Directive::new(Kind::Compute(compute))
        };
        if compute == Compute::Parallel {
            directive.num_gangs =
                if kernel.width == Width::OneGang { vec![Expr::integer(1, 4)] } else { written.num_gangs.clone() };
            (directive.num_workers, directive.vector_length) =
                (written.num_workers.clone(), written.vector_length.clone());
            take_sizes(&mut body, &mut directive, changing);
        }
        for outer in kernel.staged.iter().map(|datum| &summary.designators[*datum]) {
            let own = self.variable_like(outer);
            rename(self.program, &mut body, outer, &own);
            body.insert(0, At(head).assign(&own, outer));
            body.push(At(head).assign(outer, &own));
            directive.private.push(own);
        }
        let span = body.iter().fold(head, |span, stmt| span.to(stmt.span));
        let acc = Acc { directive, body, views: Vec::new(), implied: true };
        Stmt { span, ..Stmt::new(StmtKind::Acc(Box::new(acc)), head) }
    }

    /// Gives the loops their final directives.
    pub(super) fn loops(&mut self, body: &mut Block, summary: &Summary, plan: &Plan<Span>) {
        let mut written = Vec::new();
        take_directives(body, &mut written);
        self.direct(body, &mut 0, summary, plan, &written);
    }

    fn direct(
        &mut self,
        block: &mut [Stmt],
        next: &mut usize,
        summary: &Summary,
        plan: &Plan<Span>,
        written: &Written,
    ) {
        for stmt in block {
            let (id, is_loop) = (*next, matches!(stmt.kind, StmtKind::Do(_)));
            *next += usize::from(is_loop);
            stmt.blocks_mut().into_iter().for_each(|inner| self.direct(inner, next, summary, plan, written));
            if !is_loop {
                continue;
            }
            let directive = match (plan.nests.get(&id), &written[id]) {
                (Some(nest), _) => self.spread(stmt, id, nest, summary, written),
                _ if plan.nests.values().any(|nest| nest.order.contains(&id)) => None,
                (None, Some((own, _))) if !own.private.is_empty() => Some(Directive {
                    private: own.private.clone(),
                    order: Some(Order::Seq),
                    ..Directive::new(Kind::Loop)
                }),
                _ => None,
            };
            if let Some(directive) = directive {
                let head = written[id].as_ref().map_or(stmt.head, |(_, head)| *head);
                *stmt = loop_construct(
                    directive,
                    std::mem::replace(stmt, Stmt::new(StmtKind::Continue, head)),
                    head,
                    false,
                );
            }
        }
    }

    /// The loops of a tight nest have consecutive numbers, from `id`.
    fn spread(
        &mut self,
        stmt: &mut Stmt,
        id: usize,
        nest: &Nest,
        summary: &Summary,
        written: &Written,
    ) -> Option<Directive<Expr>> {
        // Only the ranges move, so that a `cycle` still names the innermost loop.
        let mut controls =
            nest.order.iter().map(|own| Some(loop_at(stmt, own - id)?.control.clone())).collect::<Option<Vec<_>>>()?;
        skip_checks_in_empty_nest(&mut controls);
        for (depth, control) in controls.iter().enumerate() {
            loop_at(stmt, depth)?.control = control.clone();
        }
        let own = || nest.order.iter().filter_map(|own| written[*own].as_ref()).map(|(directive, _)| directive);
        let size = |level| own().flat_map(|own| &own.spread).find(|spread| spread.level == level)?.size.clone();
        let private: Vec<_> = own().flat_map(|own| own.private.clone()).collect();
        let mut directive = Directive {
            spread: nest
                .levels
                .iter()
                .map(|&(level, dimension)| Spread { level, dimension, size: size(level) })
                .collect(),
            order: Some(Order::Independent),
            depth: nest.depth as u32,
            tile: own().next().filter(|_| nest.tiled).map(|own| own.tile.clone()).unwrap_or_default(),
            private: items(self.program, summary, &nest.scalars.private, &private),
            reductions: nest
                .scalars
                .reductions
                .iter()
                .flat_map(|one| reduced(summary, one.operator, one.datum))
                .collect(),
            ..Directive::new(Kind::Loop)
        };
        let at = At(stmt.head);
        let body = &mut loop_at(stmt, nest.depth - 1)?.body;
        for copy in &nest.scalars.copies {
            let outer = &summary.designators[copy.datum];
            let own = self.variable_like(outer);
            rename(self.program, body, outer, &own);
            match copy.stored {
                Stored::Never => {}
                Stored::WhenAssigned => {
                    let mut previous = None;
                    self.store_when_assigned(body, &own, outer, &mut previous);
                    directive.private.extend(previous);
                }
                Stored::ByLastIteration => {
                    let is_last = controls[..nest.depth].iter().filter_map(|control| self.is_last_iteration(control));
                    body.push(at.when(&is_last.reduce(|all, one| and(&all, &one))?, vec![at.assign(outer, &own)]));
                }
            }
            if copy.initialised {
                let initial = match copy.stored {
                    Stored::Never => outer.clone(),
                    Stored::WhenAssigned | Stored::ByLastIteration => build_initial_value(self.program, outer),
                };
                body.insert(0, at.assign(&own, &initial));
            }
            directive.private.push(own);
        }
        Some(directive)
    }

    /// Follows each statement that assigns `own` with a store to `outer`. `previous` holds the value before a call that
    /// may leave it unchanged, since a store of that would overwrite another iteration's.
    fn store_when_assigned(&mut self, block: &mut Block, own: &Expr, outer: &Expr, previous: &mut Option<Expr>) {
        for mut stmt in std::mem::take(block) {
            let at = At(stmt.head);
            let mut found = accesses(self.program, &stmt);
            if let StmtKind::Acc(acc) = &stmt.kind {
                found = acc.directive.reductions.iter().map(|(_, reduced)| (Access::Writes, reduced.clone())).collect();
                found.extend(acc.body.iter().filter(|_| is_atomic(&stmt)).flat_map(|it| accesses(self.program, it)));
            }
            found.retain(|(access, designator)| *access != Access::Reads && designator.root() == own.root());
            bodies(&mut stmt).into_iter().for_each(|inner| self.store_when_assigned(inner, own, outer, previous));
            let mut store = at.assign(outer, own);
            if !found.is_empty() && found.iter().all(|(access, _)| *access == Access::Lends) {
                let previous = previous.get_or_insert_with(|| self.variable_like(own));
                block.push(Stmt { label: stmt.label.take(), ..at.assign(previous, own) });
                let differs = if matches!(own.ty, Type::Logical(_)) { BinaryOp::Neqv } else { BinaryOp::NotEqual };
                store = at.when(&binary(differs, own, previous), vec![store]);
            }
            block.extend([stmt].into_iter().chain((!found.is_empty()).then_some(store)));
        }
    }

    fn is_last_iteration(&self, control: &DoControl) -> Option<Expr> {
        let DoControl::Counted(range) = control else { return None };
        let index = variable(self.program, range.variable, Span::NONE);
        Some(match &range.step {
            Some(step) => equal(&convert(over(&minus(&range.end, &index), step), LONG), &long(0)),
            None => equal(&index, &range.end),
        })
    }
}

/// Moves the sizes in clauses such as `vector(64)` to the kernel, where the host can evaluate them.
fn take_sizes(body: &mut [Stmt], kernel: &mut Directive<Expr>, changing: &[SymbolId]) {
    let mut is_fixed = true;
    walk(body, &mut |stmt| {
        let StmtKind::Acc(acc) = &stmt.kind else { return };
        is_fixed &= acc.directive.spread.iter().all(|spread| spread.dimension == 1);
    });
    for stmt in body {
        if let StmtKind::Acc(acc) = &mut stmt.kind {
            for spread in &mut acc.directive.spread {
                let mut varies = |part: &Expr| part.root().is_some_and(|root| changing.contains(&root));
                let Some(size) = spread.size.take().filter(|size| !size.any(&mut varies)) else { continue };
                match spread.level {
                    Level::Gang if kernel.num_gangs.is_empty() && is_fixed => kernel.num_gangs.push(size),
                    Level::Worker => drop(kernel.num_workers.get_or_insert(size)),
                    Level::Vector => drop(kernel.vector_length.get_or_insert(size)),
                    _ => {}
                }
            }
        }
        stmt.blocks_mut().into_iter().for_each(|inner| take_sizes(inner, kernel, changing));
    }
}
