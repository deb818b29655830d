//! Decides where each scalar that a loop assigns is kept.

use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::codes::outline::*;
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_offload::{Class, Operator, Step, classify};
use fortlift_sema::*;

use super::accesses::{Access, accesses};
use super::body::walk;
use super::shape::Parallel;
use super::summary::{Summary, summarise};
use super::updates::absorbing;
use crate::acc::tree::counted;
use crate::places::*;
use crate::{Outliner, Refusable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    Private,
    /// Private, and each iteration starts with the host's value.
    Initialised,
    /// Private, and the last iteration stores its value in the device variable.
    LastStored,
    /// The same, but each iteration starts with the device variable's value.
    InitialisedAndLastStored,
    Reduced(Operator),
}

/// One thread runs every iteration, as in the idiom for doing scalar work on the device.
fn is_sequential(directive: &KernelLoop, ranges: &[Range]) -> bool {
    let ones = |sizes: &[Option<Expr>]| {
        !sizes.is_empty() && sizes.iter().all(|size| size.as_ref().and_then(Expr::as_integer) == Some(1))
    };
    ones(&directive.grid) && ones(&directive.block) || ranges.iter().all(|range| same(&range.start, &range.end))
}

impl Outliner<'_> {
    /// Device scalars that are left out stay where they are, shared by all iterations.
    pub(super) fn keep_scalars(
        &mut self,
        directive: &KernelLoop,
        parallel: &Parallel,
        changes: &Changes,
        head: Span,
    ) -> Refusable<Vec<(Expr, Keeping)>> {
        self.check_clauses_and_atomics(directive, parallel, changes)?;
        let summary = summarise(self.program, changes, &parallel.body);
        let mut kept = Vec::new();
        for (index, scalar) in summary.scalars.iter().enumerate() {
            let class = summary.classify(index);
            let mut clauses = directive.reductions.iter().chain(&parallel.locality.reductions);
            let clause = clauses.find(|(_, named)| same(named, scalar));
            let keeping = match (clause, class) {
                (Some((op, named)), Class::Reduction(found)) if *op != found => {
                    let title =
                        format!("the loop combines `{}` by another operator than this clause", self.text(named));
                    let help = "correct the clause's operator, or remove the clause: the reduction is inferred";
                    return Err(Box::new(Diagnostic::error(BAD_REDUCTION, named.span, title, help)));
                }
                (Some((op, _)), _) => Some(Keeping::Reduced(*op)),
                _ if !is_on_device(self.program, scalar) => self.keep_host(&summary, scalar, class, parallel)?,
                _ if is_sequential(directive, &parallel.ranges) => None,
                _ => self.keep_device(&summary, index, class)?,
            };
            if keeping.is_some() {
                self.reject_alias(scalar, parallel)?;
            }
            let is_private = matches!(keeping, Some(Keeping::Private | Keeping::Initialised));
            if is_private && !is_on_device(self.program, scalar) {
                self.warn_if_discarded(scalar, class, parallel, head);
            }
            kept.extend(keeping.map(|keeping| (scalar.clone(), keeping)));
        }
        for range in &parallel.ranges {
            let index = crate::build::variable(self.program, range.variable, Span::NONE);
            if self.host_uses.is_certainly_read_after(head, range.variable) {
                self.warn_of_discarded_store(&index, directive.nest.head);
            }
        }
        Ok(kept)
    }

    /// Rejects a loop that keeps `scalar` in a register, and also uses it under another name.
    fn reject_alias(&self, scalar: &Expr, parallel: &Parallel) -> Refusable<()> {
        let is_equivalenced =
            |it: &Expr| it.root().and_then(|id| self.program[id].variable()).is_some_and(|it| it.equivalenced);
        let mut all = Vec::new();
        walk(&parallel.body, &mut |stmt| all.extend(accesses(self.program, stmt)));
        let is_alias = |other: &Expr| {
            other.root() != scalar.root()
                && other.root().is_some_and(|root| self.program[root].span.start < parallel.innermost.head.start)
                && (self.aliases.may_overlap(scalar, other) || is_equivalenced(scalar) && is_equivalenced(other))
        };
        let Some((_, other)) = all.iter().find(|(_, other)| is_alias(other)) else { return Ok(()) };
        let (name, alias) = (self.text(scalar), self.text(other));
        Err(Box::new(Diagnostic::error(
            UNSUPPORTED,
            if other.span.is_none() { parallel.innermost.head } else { other.span },
            format!("each iteration has its own copy of `{name}`, but `{alias}` may name the original"),
            "use only one of the two names in the loop",
        )))
    }

    fn check_clauses_and_atomics(
        &self,
        directive: &KernelLoop,
        parallel: &Parallel,
        changes: &Changes,
    ) -> Refusable<()> {
        let mut clauses = directive.reductions.iter().chain(&parallel.locality.reductions);
        if let Some((_, array)) = clauses.find(|(_, named)| named.rank > 0) {
            let title = format!("`{}` is an array, and a kernel loop reduces only scalars", self.text(array));
            let help = "reduce into scalars, or update the array's elements with `atomicAdd`";
            return Err(Box::new(Diagnostic::error(BAD_REDUCTION, array.span, title, help)));
        }
        let mut all = Vec::new();
        walk(&parallel.body, &mut |stmt| all.extend(accesses(self.program, stmt)));
        let on_host = |place: &Expr| changes.is_outer(self.program, place) && !is_on_device(self.program, place);
        match all.iter().find(|(access, place)| *access == Access::Atomic && on_host(place)) {
            Some((_, place)) => Err(Box::new(Diagnostic::error(
                ATOMIC_ON_HOST_SCALAR,
                place.span,
                format!("`{}` is in host memory, where an atomic function cannot reach it", self.text(place)),
                "give it the `device` or `managed` attribute, or write the update as a reduction",
            ))),
            None => Ok(()),
        }
    }

    fn keep_device(&self, summary: &Summary, index: usize, class: Class<Span>) -> Refusable<Option<Keeping>> {
        let scalar = &summary.scalars[index];
        let always_assigns = |step: &Step<Span>| matches!(step, Step::Write(at) | Step::Update(at, ..) if *at == index);
        Ok(match class {
            Class::Reduction(operator) => Some(Keeping::Reduced(operator)),
            Class::Private { always: true } if !lends(&summary.steps, index) => Some(Keeping::LastStored),
            _ if !lends(&summary.steps, index)
                && classify(&summary.steps_if_loops_run, index) == (Class::Private { always: true }) =>
            {
                Some(Keeping::InitialisedAndLastStored)
            }
            // Under a condition, it may be only one iteration that assigns it.
            Class::Carried(at) if summary.steps.iter().take_while(|step| !leaves(step)).any(always_assigns) => {
                return Err(self.carried(scalar, at));
            }
            _ => None,
        })
    }

    fn keep_host(
        &mut self,
        summary: &Summary,
        scalar: &Expr,
        class: Class<Span>,
        parallel: &Parallel,
    ) -> Refusable<Option<Keeping>> {
        let name = self.text(scalar);
        let others = || summary.scalars.iter().filter(|other| may_overlap(other, scalar) && !same(other, scalar));
        let is_element = prefixes(scalar).iter().any(|part| matches!(part.kind, ExprKind::Index { .. }));
        let is_ambiguous = others().any(|other| !is_within(other, scalar) && !is_within(scalar, other));
        if is_element && (is_ambiguous || matches!(class, Class::WriteOnly | Class::FirstPrivate)) {
            return Err(Box::new(Diagnostic::error(
                HOST_ARRAY_IN_KERNEL_LOOP,
                scalar.span,
                format!("this kernel loop assigns `{name}`, which is in host memory"),
                "give the array the `device` or `managed` attribute, or use a scalar in the loop",
            )));
        }
        let keeping = match class {
            Class::Carried(at) => return Err(self.carried(scalar, at)),
            Class::Reduction(operator) => return Ok(Some(Keeping::Reduced(operator))),
            Class::WriteOnly => self.keep_unread(scalar, &parallel.body),
            Class::Private { always: true } => Keeping::Private,
            // A condition that guards both a store and a use may change between them.
            Class::Private { always: false } | Class::ReadOnly | Class::FirstPrivate => Keeping::Initialised,
            Class::Doubtful(at) => {
                self.diagnostics.push(
                    Diagnostic::warning(
                        PERHAPS_CARRIED_SCALAR,
                        at,
                        format!("an iteration may use `{name}` without having assigned it"),
                        format!("assign `{name}` at the start of the loop's body"),
                    )
                    .note("it then has its value from before the loop, not that from the previous iteration"),
                );
                Keeping::Initialised
            }
        };
        // A part lives in the copy of its whole.
        Ok(if others().any(|whole| is_within(scalar, whole)) {
            None
        } else {
            Some(if others().next().is_some() { Keeping::Initialised } else { keeping })
        })
    }

    /// Each store to `scalar`, with the operator that its value saturates, if any.
    fn find_stores(&self, scalar: &Expr, body: &[Stmt]) -> Vec<(Option<Operator>, Span)> {
        let mut stores = Vec::new();
        walk(body, &mut |stmt| {
            let operator = if let StmtKind::Assign(_, value) = &stmt.kind { absorbing(value) } else { None };
            for (access, place) in accesses(self.program, stmt) {
                let at = if place.span.is_none() { stmt.head } else { place.span };
                stores.extend((access != Access::Reads && may_overlap(&place, scalar)).then_some((operator, at)));
            }
        });
        stores
    }

    /// A flag that iterations only ever raise is a reduction. Any other such value is lost.
    fn keep_unread(&self, scalar: &Expr, body: &[Stmt]) -> Keeping {
        let stores = self.find_stores(scalar, body);
        let first = stores.first().and_then(|(operator, _)| *operator);
        first
            .filter(|_| stores.iter().all(|(operator, _)| *operator == first))
            .map_or(Keeping::Private, Keeping::Reduced)
    }

    /// Warns if the host reads a private `scalar` after the loop at `head`, or if nothing else could read it.
    fn warn_if_discarded(&mut self, scalar: &Expr, class: Class<Span>, parallel: &Parallel, head: Span) {
        let Some((id, declared)) = scalar.root().and_then(|id| Some((id, self.program[id].variable()?))) else {
            return;
        };
        let is_own = self.program[id].scope.is_some_and(|own| self.program.enclosing(own).any(|it| it == self.scope));
        let may_be_read = !is_own || declared.role != Role::Plain || self.host_uses.is_read_after(head, id);
        let is_read = scalar.base().is_none() && self.host_uses.is_certainly_read_after(head, id);
        let mut is_index = false;
        walk(&parallel.body, &mut |stmt| is_index |= counted(stmt).is_some_and(|range| range.variable == id));
        if let Some((_, at)) = self.find_stores(scalar, &parallel.body).first()
            && (is_read || class == Class::WriteOnly && may_be_read && !is_index)
        {
            self.warn_of_discarded_store(scalar, *at);
        }
    }

    fn warn_of_discarded_store(&mut self, scalar: &Expr, at: Span) {
        let name = self.text(scalar);
        self.diagnostics.push(Diagnostic::warning(
            LOST_ASSIGNMENT,
            at,
            format!("each iteration has its own copy of `{name}`, so the host will not see this value"),
            format!("write a reduction such as `{name} = max({name}, ...)`, or give it the `device` attribute"),
        ));
    }

    fn carried(&self, scalar: &Expr, at: Span) -> Box<Diagnostic> {
        let name = self.text(scalar);
        let error = Diagnostic::error(
            CARRIED_SCALAR,
            at,
            format!("`{name}` carries its value from one iteration to the next, but they all run at once"),
            format!("assign `{name}` in each iteration before it is used, or work it out from the loop's index"),
        );
        Box::new(
            error
                .note(format!("a reduction uses `{name}` only in updates by one operator, as `{name} = {name} + ...`")),
        )
    }

    /// Its name, for a loop index that has no text.
    pub(super) fn text(&self, designator: &Expr) -> String {
        match designator.last_name().filter(|_| designator.span.is_none()) {
            Some(id) => self.program[id].name.clone(),
            None => self.map.text(designator.span).into_owned(),
        }
    }
}

fn any_step(step: &Step<Span>, test: &impl Fn(&Step<Span>) -> bool) -> bool {
    match step {
        Step::Choice { arms, .. } => arms.iter().flat_map(|arm| &arm.steps).any(|step| any_step(step, test)),
        Step::Repeat(steps) => steps.iter().any(|step| any_step(step, test)),
        _ => test(step),
    }
}

fn leaves(step: &Step<Span>) -> bool {
    any_step(step, &|step| matches!(step, Step::Leave))
}

fn lends(steps: &[Step<Span>], scalar: usize) -> bool {
    steps.iter().any(|step| any_step(step, &|step| matches!(step, Step::Lend(at) if *at == scalar)))
}
