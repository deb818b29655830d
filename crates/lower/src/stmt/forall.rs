//! `forall`: each assignment reads all its values before it stores any.

use fortlift_diagnostics::Span;
use fortlift_sema::{Concurrent, Expr, Intent, Program, Stmt, StmtKind, SymbolId, Type};

use super::loops::{Limits, LoopBody};
use crate::data::{Element, View};
use crate::expr::constant_trips;
use crate::ir::{Access, Val};
use crate::lowerer::{Lowered, Lowerer};

/// The headers around a statement.
#[derive(Clone)]
struct Nest<'c> {
    outermost: &'c Concurrent,
    limits: Vec<Limits<'c>>,
    /// The outermost mask, for each iteration in turn, if the body may change what it reads.
    saved_mask: Option<View<'c>>,
    inner: Vec<&'c Concurrent>,
}

/// The variables that these statements assign, and the expressions that they evaluate.
fn accesses<'s>(program: &Program, body: &'s [Stmt]) -> (Vec<&'s Expr>, Vec<&'s Expr>) {
    let (mut targets, mut exprs) = (Vec::new(), Vec::new());
    for outer in body {
        outer.walk(&mut |stmt| {
            let own = stmt.exprs();
            match &stmt.kind {
                StmtKind::Assign(target, _) | StmtKind::PointerAssign { pointer: target, .. } => targets.push(target),
                StmtKind::Call(call) => {
                    let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
                    let is_input = |id: SymbolId| {
                        program[id].variable().is_some_and(|it| it.value || it.intent == Some(Intent::In))
                    };
                    let outputs = dummies.iter().zip(&call.args).filter(|(dummy, _)| !is_input(**dummy));
                    targets.extend(outputs.flat_map(|(_, arg)| arg).filter(|arg| arg.root().is_some()));
                }
                _ => {}
            }
            exprs.extend(own);
        });
    }
    (targets, exprs)
}

impl<'c> Lowerer<'c> {
    fn any_crosses(&self, targets: &[&Expr], exprs: &[&Expr]) -> bool {
        targets.iter().any(|target| exprs.iter().any(|expr| self.crosses_iterations(target, expr)))
    }

    fn any_reads(&self, targets: &[&Expr], exprs: &[&Expr]) -> bool {
        targets.iter().any(|target| exprs.iter().any(|expr| self.reads(expr, target, &|_| false)))
    }

    pub(super) fn forall(&mut self, header: &'c Concurrent, body: &'c [Stmt]) -> Lowered {
        let (targets, exprs) = accesses(self.program, body);
        let mask: Vec<_> = header.mask.iter().collect();
        let independent = !self.any_crosses(&targets, &exprs);
        let saves_mask = self.any_crosses(&targets, &mask) || (!independent && self.any_reads(&targets, &mask));
        let nest = self.evaluate_header(header, saves_mask)?;
        if independent { self.in_each_iteration(&nest, body) } else { self.one_at_a_time(&nest, body) }
    }

    /// Runs `iteration` for each active combination of a `do concurrent` whose statements are `body`.
    pub(super) fn iterate_concurrent(
        &mut self,
        header: &'c Concurrent,
        body: &'c [Stmt],
        iteration: &mut LoopBody<'_, 'c>,
    ) -> Lowered {
        let saves_mask = self.any_crosses(&accesses(self.program, body).0, &Vec::from_iter(&header.mask));
        let nest = self.evaluate_header(header, saves_mask)?;
        self.iterate(&nest, iteration)
    }

    /// Evaluates the limits, and with `saves_mask` the mask for every iteration.
    fn evaluate_header(&mut self, header: &'c Concurrent, saves_mask: bool) -> Lowered<Nest<'c>> {
        let ir = self.ir;
        let mut nest = Nest { outermost: header, limits: self.limits_of(header)?, saved_mask: None, inner: Vec::new() };
        if let Some(mask) = header.mask.as_ref().filter(|_| saves_mask) {
            let saved = self.temporary(Element::whole_number(ir, Type::Logical(1)), &[self.trips(&nest.limits)])?;
            let next = ir.cell(ir.long(0));
            self.loop_nest(&nest.limits, &mut |l| {
                let (chosen, flag) = (l.scalar(mask)?, l.element_at(&saved, &[ir.advance(next)])?);
                l.store(&flag, chosen)
            })?;
            nest.saved_mask = Some(saved);
        }
        Ok(nest)
    }

    fn iterate(&mut self, nest: &Nest<'c>, body: &mut LoopBody<'_, 'c>) -> Lowered {
        let (ir, next) = (self.ir, self.ir.cell(self.ir.long(0)));
        self.loop_nest(&nest.limits, &mut |l| {
            let chosen = match (&nest.saved_mask, &nest.outermost.mask) {
                (Some(saved), _) => l.at(&saved.clone().into(), &[ir.advance(next)])?.value,
                (None, Some(mask)) => l.value(mask)?,
                (None, None) => ir.truth(true),
            };
            l.when(chosen, |l| l.iterate_inner(&nest.inner, body))
        })
    }

    fn iterate_inner(&mut self, headers: &[&'c Concurrent], body: &mut LoopBody<'_, 'c>) -> Lowered {
        let Some((header, rest)) = headers.split_first() else { return body(self) };
        let limits = self.limits_of(header)?;
        self.loop_nest(&limits, &mut |l| {
            let chosen = header.mask.as_ref().map_or(Ok(l.ir.truth(true)), |mask| l.value(mask))?;
            l.when(chosen, |l| l.iterate_inner(rest, body))
        })
    }

    fn in_each_iteration(&mut self, nest: &Nest<'c>, body: &'c [Stmt]) -> Lowered {
        self.iterate(nest, &mut |l| {
            l.block(body);
            Ok(())
        })
    }

    /// Finishes each statement, for all iterations, before it starts the next.
    fn one_at_a_time(&mut self, nest: &Nest<'c>, body: &'c [Stmt]) -> Lowered {
        for stmt in body {
            let alone = std::slice::from_ref(stmt);
            let (targets, mut exprs) = accesses(self.program, alone);
            exprs.extend(nest.inner.iter().flat_map(|header| header.operands()));
            self.frame.span = self.blame(stmt.head);
            match &stmt.kind {
                _ if !self.any_crosses(&targets, &exprs) => self.in_each_iteration(nest, alone)?,
                StmtKind::Assign(target, value) => self.scoped(|l| l.assign_afterwards(nest, target, value))?,
                StmtKind::Forall(header, body)
                    if targets.len() == 1 || !self.any_reads(&targets, &header.operands()) =>
                {
                    self.one_at_a_time(&Nest { inner: [&nest.inner[..], &[header]].concat(), ..nest.clone() }, body)?;
                }
                _ => {
                    let what = "this statement, in a `forall` whose iterations read what others store,";
                    return self.unsupported(stmt.head, what, "read from a copy of the array");
                }
            }
        }
        Ok(())
    }

    /// Lists each address with its new value, and then stores them all.
    fn assign_afterwards(&mut self, nest: &Nest<'c>, target: &'c Expr, value: &'c Expr) -> Lowered {
        let (ir, mut element) = (self.ir, self.element(target.ty, target.span)?);
        if element.length().is_some() {
            let Some(length) = fortlift_sema::fold::constant_length(self.program, target) else {
                return self.unsupported(
                    Span::NONE,
                    "an overlapping `forall` on text of variable length",
                    "read from a copy",
                );
            };
            element = Element::text(ir.long(length as i64));
        }
        let capacity = self.most_assigned(nest, target)?;
        let (values, addresses) =
            (self.temporary(element, &[capacity])?, self.scratch(ir.mul(capacity, ir.long(8)), 8)?);
        let count = ir.cell(ir.long(0));
        self.iterate(nest, &mut |l| {
            let (operand, view) = (l.operand(value)?, l.designate(target)?);
            l.for_each(&view.extents(), &mut |l, index| {
                let at = ir.advance(count);
                ir.store(ir.step(addresses, at, ir.long(8)), l.element_at(&view, index)?.address, 8, Access::Any);
                let (value, saved) = (l.at(&operand, index)?, l.element_at(&values, &[at])?);
                l.store(&saved, value)
            })
        })?;
        self.repeat(ir.get(count), |l, at| {
            let address = ir.load(ir.pointer_type(), ir.step(addresses, at, ir.long(8)), 8, Access::Any);
            let value = l.at(&values.into(), &[at])?;
            l.store(&View::scalar(address, element), value)
        })
    }

    /// No fewer than the elements that the nest assigns.
    fn most_assigned(&mut self, nest: &Nest<'c>, target: &'c Expr) -> Lowered<Val<'c>> {
        let ir = self.ir;
        let inner = nest.inner.iter().flat_map(|header| &header.ranges).map(constant_trips);
        let extents = if target.rank == 0 {
            Some(Vec::new())
        } else {
            fortlift_sema::fold::constant_extents(self.program, target)
        };
        if let (Some(inner), Some(extents)) = (inner.collect::<Option<Vec<_>>>(), extents) {
            let factors: Vec<_> = inner.into_iter().chain(extents).map(|factor| ir.long(factor)).collect();
            return Ok(ir.mul(self.trips(&nest.limits), ir.product(&factors)));
        }
        let count = ir.cell(ir.long(0));
        self.iterate(nest, &mut |l| {
            ir.set(count, ir.add(ir.get(count), l.designate(target)?.size(ir)));
            Ok(())
        })?;
        Ok(ir.get(count))
    }
}
