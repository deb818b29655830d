//! `do` loops of every kind.

use fortlift_diagnostics::Span;
use fortlift_sema::{Concurrent, Do, DoControl, ExprKind, Range, Stmt, StmtKind, Type};
use inkwell::values::InstructionOpcode as Op;

use crate::data::{Binding, View};
use crate::ir::{Compare, Val, known};
use crate::lowerer::{Lowered, Lowerer};

pub type LoopBody<'a, 'c> = dyn FnMut(&mut Lowerer<'c>) -> Lowered + 'a;

/// A range whose bounds have been evaluated.
#[derive(Clone, Copy)]
pub struct Limits<'c> {
    range: &'c Range,
    start: Val<'c>,
    end: Val<'c>,
    step: Val<'c>,
}

impl<'c> Lowerer<'c> {
    pub(super) fn do_construct(&mut self, stmt: &'c Stmt, looped: &'c Do) -> Lowered {
        let (ir, body) = (self.ir, &mut |l: &mut Self| l.iteration(stmt, looped));
        match &looped.control {
            DoControl::Forever => self.repeat_while(|_| Ok(ir.truth(true)), body),
            DoControl::While(condition) => self.repeat_while(|l| l.value(condition), body),
            DoControl::Counted(range) => self.counted_loop(range, body),
            DoControl::Concurrent(header) => {
                self.iterate_concurrent(header, &looped.body, &mut |l| l.with_locals(header, body))
            }
        }
    }

    /// Gives one iteration its own copies of the variables in `local` and `local_init` clauses.
    fn with_locals(&mut self, header: &'c Concurrent, body: &mut LoopBody<'_, 'c>) -> Lowered {
        let (ir, locality) = (self.ir, &header.locality);
        let mut own: Vec<_> = header.ranges.iter().map(|range| range.variable).collect();
        let locals = locality.local.iter().map(|local| (local, false));
        self.with_own_bindings(|l| {
            for (local, starts_as_outer) in locals.chain(locality.local_init.iter().map(|local| (local, true))) {
                let (ExprKind::Var(id), Binding::Data(outer)) = (&local.kind, l.whole(local)?) else {
                    return l.unsupported(local.span, "a pointer in a locality clause", "declare it in a `block`");
                };
                let bounds = outer.dims.iter().map(|dim| (dim.lower, dim.extent));
                let copy = l.provide(View::packed(ir, ir.null(), outer.element, bounds))?;
                if starts_as_outer { l.fill(&copy, &outer.into()) } else { l.initialise(&copy) }?;
                l.bind(*id, copy);
                own.push(*id);
            }
            l.in_scope_of(own, body)
        })
    }

    fn iteration(&mut self, stmt: &'c Stmt, looped: &'c Do) -> Lowered {
        let next = self.ir.block();
        let outer = self.frame.cycles.insert(stmt.head, next);
        let label_of = |looped: &Do| looped.terminator.map(|label| label.value);
        match (label_of(looped), looped.body.split_last()) {
            // Two loops share their last statement. From the outer one, going to it means `cycle`.
            (Some(label), Some((last @ Stmt { kind: StmtKind::Do(inner), .. }, rest)))
                if label_of(inner) == Some(label) =>
            {
                self.frame.labels.insert(label, next);
                self.block(rest);
                self.frame.labels.remove(&label);
                self.block(std::slice::from_ref(last));
            }
            _ => {
                self.block(&looped.body);
                self.place_end_label(stmt);
            }
        }
        self.frame.cycles.extend(outer.map(|outer| (stmt.head, outer)));
        self.ir.flow_into(next);
        self.set_line(stmt.head);
        Ok(())
    }

    fn limits(&mut self, range: &'c Range) -> Lowered<Limits<'c>> {
        if !matches!(range.start.ty, Type::Integer(_)) {
            return self.unsupported(Span::NONE, "a real loop variable", "count with an integer");
        }
        let (start, end) = (self.value(&range.start)?, self.value(&range.end)?);
        let step = range.step.as_ref().map_or(Ok(self.ir.like(start, 1)), |step| self.value(step))?;
        Ok(Limits { range, start, end, step })
    }

    pub(super) fn limits_of(&mut self, header: &'c Concurrent) -> Lowered<Vec<Limits<'c>>> {
        header.ranges.iter().map(|range| self.limits(range)).collect()
    }

    /// How many iterations a nest has.
    pub(super) fn trips(&self, limits: &[Limits<'c>]) -> Val<'c> {
        let ir = self.ir;
        let trips = |limits: &Limits<'c>| {
            let [start, end, step] = [limits.start, limits.end, limits.step].map(|value| ir.to_long(value));
            ir.max(ir.div(ir.add(ir.sub(end, start), step), step), ir.long(0))
        };
        ir.product(&limits.iter().map(trips).collect::<Vec<_>>())
    }

    /// The first range is the innermost.
    pub(super) fn loop_nest(&mut self, limits: &[Limits<'c>], body: &mut LoopBody<'_, 'c>) -> Lowered {
        let Some((outermost, inner)) = limits.split_last() else { return body(self) };
        self.loop_over(*outermost, &mut |l| l.loop_nest(inner, body))
    }

    pub fn counted_loop(&mut self, range: &'c Range, body: &mut LoopBody<'_, 'c>) -> Lowered {
        let limits = self.limits(range)?;
        self.loop_over(limits, body)
    }

    fn loop_over(&mut self, limits: Limits<'c>, body: &mut LoopBody<'_, 'c>) -> Lowered {
        let (ir, Limits { range, start, end, step }) = (self.ir, limits);
        let variable = self.binding(range.variable, Span::NONE)?.view(ir);
        // A counter of its own stays in a register even if the variable's address escapes.
        let counter = ir.cell(start);
        self.store(&variable, start.into())?;
        let mut iterate = |l: &mut Self| {
            l.scoped(&mut *body)?;
            ir.set(counter, ir.add(ir.get(counter), step));
            l.store(&variable, ir.get(counter).into())
        };
        if let Some(unit @ (1 | -1)) = known(step) {
            let how = if unit == 1 { Compare::AtMost } else { Compare::AtLeast };
            return self.repeat_while(|_| Ok(ir.compare(how, ir.get(counter), end)), iterate);
        }
        // Counting the distance that is left needs no division, and cannot overflow near the largest integer.
        let descends = ir.is_negative(step);
        let (low, high) = (ir.select(descends, end, start), ir.select(descends, start, end));
        self.when(ir.compare(Compare::AtMost, low, high), |l| {
            let (mut distance, mut stride) = (ir.binary(Op::Sub, high, low), ir.abs(step));
            if known(step).is_some() {
                (distance, stride) = (ir.binary(Op::UDiv, distance, stride), ir.like(step, 1));
            }
            let (left, top, after) = (ir.cell(distance), ir.block(), ir.block());
            ir.flow_into(top);
            iterate(l)?;
            let before = ir.get(left);
            ir.set(left, ir.binary(Op::Sub, before, stride));
            ir.branch(ir.below(before, stride), after, top);
            ir.enter(after);
            Ok(())
        })
    }
}
