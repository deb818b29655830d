//! Array assignments, `where`, `forall` and reduction intrinsics, as loops whose iterations are independent.

use fortlift_diagnostics::Span;
use fortlift_offload::Operator;
use fortlift_offload::acc::{Compute, Directive, Kind, Order};
use fortlift_offload::region::{RegionKind, is_order_free};
use fortlift_sema::*;

use super::host_loops::is_time_loop;
use super::normalise::bodies;
use super::reallocation::get_reallocated_target;
use super::shapes::{find_conforming_operands, get_elemental_operands, last_positions, limit, sum};
use super::{Planner, loop_construct};
use crate::arrays::elements::{shaping_part, with_subscripts};
use crate::arrays::reduction::terms;
use crate::build::*;
use crate::callees::is_read_by_callee;
use crate::loops::body::rename;
use crate::loops::updates::update;
use crate::places::{declaration, may_alias, same};
use crate::reducer::{Method, apply, identity};

/// Within a loop, a statement over fewer elements than this is not worth spreading.
const FEW_ELEMENTS: i64 = 16;

/// The element of an elemental expression at `positions`.
fn element_at(program: &Program, expr: &Expr, positions: &[Expr]) -> Option<Expr> {
    if expr.rank == 0 {
        // It would be evaluated for each element.
        let mut is_costly = |part: &Expr| match &part.kind {
            ExprKind::Intrinsic(which, _) => which.class() == IntrinsicClass::Transformational,
            _ => false,
        };
        return (!expr.any(&mut is_costly)).then(|| expr.clone());
    }
    if usize::from(expr.rank) != positions.len() {
        return None;
    }
    match &expr.kind {
        _ if expr.root().is_some() => return designator_at(program, expr, positions),
        ExprKind::Intrinsic(Intrinsic::Transpose, args) => {
            return element_at(program, args[0].as_ref()?, &[positions[1].clone(), positions[0].clone()]);
        }
        ExprKind::Const(Value::Array { elements, .. }) if elements.iter().all(|one| *one == elements[0]) => {
            return Some(Expr::constant(elements.first()?.clone(), expr.ty, expr.span));
        }
        _ => get_elemental_operands(program, expr)?,
    };
    let mut element = Expr { rank: 0, ..expr.clone() };
    for child in element.children_mut() {
        *child = element_at(program, child, positions)?;
    }
    Some(element)
}

fn designator_at(program: &Program, designator: &Expr, positions: &[Expr]) -> Option<Expr> {
    let (array, subscripts) = shaping_part(program, designator)?;
    let mut remaining = positions.iter();
    let mut chosen = Vec::new();
    for (dimension, subscript) in subscripts.iter().enumerate() {
        chosen.push(Subscript::At(match subscript {
            Subscript::At(at) if at.rank == 0 => element_at(program, at, &[])?,
            Subscript::At(vector) => element_at(program, vector, std::slice::from_ref(remaining.next()?))?,
            Subscript::Range { start, step, .. } => {
                let given = |value: &Expr| Some(convert(element_at(program, value, &[])?, LONG));
                let start = start
                    .as_deref()
                    .map_or_else(|| Some(limit(program, array, dimension, Intrinsic::Lbound)), given)?;
                let position = remaining.next()?;
                sum(
                    start,
                    step.as_deref()
                        .map_or_else(|| Some(position.clone()), |step| Some(times(position, &given(step)?)))?,
                )
            }
        }));
    }
    with_subscripts(program, designator, array, chosen)
}

/// What an assignment or a `where` does for one element.
fn statement_at(program: &Program, stmt: &Stmt, positions: &[Expr]) -> Option<Stmt> {
    let kind = match &stmt.kind {
        StmtKind::Assign(target, value) if target.rank > 0 => {
            StmtKind::Assign(element_at(program, target, positions)?, element_at(program, value, positions)?)
        }
        StmtKind::Where(arms) => {
            let arm = |arm: &Arm<Option<Expr>>| {
                let guard =
                    arm.guard.as_ref().map_or(Some(None), |mask| element_at(program, mask, positions).map(Some))?;
                let body =
                    arm.body.iter().map(|inner| statement_at(program, inner, positions)).collect::<Option<_>>()?;
                Some(Arm { head: arm.head, guard, body })
            };
            StmtKind::If(arms.iter().map(arm).collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some(Stmt::new(kind, stmt.head))
}

/// `ranges` are innermost first.
fn nest(at: At, ranges: Vec<Range>, body: Block, reductions: Vec<(Operator, Expr)>) -> Option<Stmt> {
    let directive = Directive {
        depth: ranges.len() as u32,
        order: Some(Order::Independent),
        reductions,
        ..Directive::new(Kind::Loop)
    };
    let wrap = |body, range| vec![at.repeat(DoControl::Counted(Box::new(range)), body)];
    Some(loop_construct(directive, ranges.into_iter().fold(body, wrap).pop()?, at.0, true))
}

impl Planner<'_> {
    /// Those that cannot be proved safe stay as they are, and run on one thread.
    pub(super) fn loop_over_arrays(&mut self, block: &mut Block, is_outermost: bool, head: Span) {
        for mut stmt in std::mem::take(block) {
            let is_still_outermost = is_outermost
                && match &stmt.kind {
                    StmtKind::Do(looped) => is_time_loop(looped),
                    StmtKind::Acc(acc) => acc.directive.order == Some(Order::Seq),
                    _ => true,
                };
            bodies(&mut stmt).into_iter().for_each(|inner| self.loop_over_arrays(inner, is_still_outermost, head));
            let symbols = self.program.symbols.len();
            let loops = match &stmt.kind {
                StmtKind::Assign(target, value) if target.rank == 0 => {
                    self.reduction_loop(&stmt, target, value, is_outermost)
                }
                StmtKind::Assign(..) | StmtKind::Where(_) => {
                    self.elemental_loop(&stmt, is_outermost).map(|nest| vec![nest])
                }
                StmtKind::Forall(header, body) => self.forall_loops(&stmt, header, body),
                _ => None,
            };
            let is_safe = |made: &Stmt| {
                let kind = RegionKind::Compute(Compute::Kernels);
                let summary = self.summarise(kind, std::slice::from_ref(made), head, &Directive::new(Kind::Loop));
                is_order_free(&summary.region, &summary.region.body)
            };
            match loops.filter(|loops| !loops.is_empty() && loops.iter().all(is_safe)) {
                Some(mut loops) => {
                    loops[0].label = stmt.label;
                    block.append(&mut loops);
                }
                None => {
                    self.program.symbols.truncate(symbols);
                    block.push(stmt);
                }
            }
        }
    }

    /// Wraps each of `lasts` in a run-time comparison with the same dimension of each of `operands`.
    fn add_conformance_checks(&self, lasts: &mut [Expr], operands: &[&Expr], at: At) {
        let mut compared: Vec<Vec<Expr>> = lasts.iter().map(|last| vec![last.clone()]).collect();
        for operand in operands {
            let others = last_positions(self.program, operand).filter(|others| others.len() == lasts.len());
            let text = if operand.span.is_none() { "an operand".into() } else { self.map.text(operand.span) };
            let name = Expr::constant(Value::Character(text.as_bytes().to_vec()), Type::Character(1), at.0);
            for ((last, compared), other) in lasts.iter_mut().zip(&mut compared).zip(others.into_iter().flatten()) {
                let has_call = other.any(&mut |part| matches!(part.kind, ExprKind::Call(_)));
                if !has_call && !compared.iter().any(|known| same(known, &other)) {
                    *last = intrinsic(Intrinsic::Conform, &[last, &other, &name], LONG);
                    compared.push(other);
                }
            }
        }
    }

    /// New indices that run over the elements of `shaped`, and their ranges. `checked` must have the same shape.
    fn indices(
        &mut self,
        shaped: &Expr,
        checked: &[&Expr],
        at: At,
        is_outermost: bool,
    ) -> Option<(Vec<Expr>, Vec<Range>)> {
        let mut has_transpose = |part: &Expr| matches!(part.kind, ExprKind::Intrinsic(Intrinsic::Transpose, _));
        let mut lasts = last_positions(self.program, shaped).filter(|_| !shaped.any(&mut has_transpose))?;
        let size = lasts.iter().try_fold(1i64, |size, last| size.checked_mul(last.as_integer()?.checked_add(1)?));
        (is_outermost || size.is_none_or(|size| size >= FEW_ELEMENTS)).then_some(())?;
        self.add_conformance_checks(&mut lasts, checked, at);
        let index = |end: Expr| {
            let index =
                self.new_variable("position", at.0, Variable { ty: LONG, role: Role::Index, ..Variable::default() });
            Some((index.clone(), Range { variable: index.root()?, start: long(0), end, step: None }))
        };
        lasts.into_iter().map(index).collect()
    }

    fn elemental_loop(&mut self, stmt: &Stmt, is_outermost: bool) -> Option<Stmt> {
        let mut target = None;
        stmt.walk(&mut |inner| {
            target = target.or(if let StmtKind::Assign(target, _) = &inner.kind { Some(target) } else { None })
        });
        let reallocated = get_reallocated_target(self.program, stmt);
        if reallocated.is_some_and(|target| self.is_allocated_on_device(target)) {
            return None;
        }
        // Within a loop, only `-Mbounds` looks for the errors of an invalid program.
        let mut checked = Vec::new();
        if is_outermost || reallocated.is_some() {
            let mut add = |expr| checked.extend(find_conforming_operands(self.program, expr));
            stmt.walk(&mut |inner| inner.exprs().into_iter().for_each(&mut add));
        }
        let (positions, ranges) = self.indices(target?, &checked, At(stmt.head), is_outermost)?;
        nest(At(stmt.head), ranges, vec![statement_at(self.program, stmt, &positions)?], Vec::new())
    }

    /// One nest for each assignment, since each is complete before the next starts.
    fn forall_loops(&mut self, stmt: &Stmt, header: &Concurrent, body: &[Stmt]) -> Option<Block> {
        let at = At(stmt.head);
        let one = |inner: &Stmt| {
            let StmtKind::Assign(target, _) = &inner.kind else { return None };
            let mut meets = |part: &Expr| {
                part.root().is_some() && (part.root() == target.root() || may_alias(self.program, part, target))
                    || self.aliases.resolve(target).root().is_some_and(|id| is_read_by_callee(self.program, part, id))
            };
            (body.len() == 1 || !header.operands().into_iter().any(|operand| operand.any(&mut meets))).then_some(())?;
            let action = header.mask.as_ref().map_or_else(|| inner.clone(), |mask| at.when(mask, vec![inner.clone()]));
            nest(at, header.ranges.clone(), vec![action], Vec::new())
        };
        body.iter().map(one).collect()
    }

    /// `x = f(sum(a))` and the like, with `x` as the accumulator; or `x = x + sum(a)`.
    fn reduction_loop(&mut self, stmt: &Stmt, target: &Expr, value: &Expr, is_outermost: bool) -> Option<Block> {
        let declared = declaration(self.program, target).filter(|_| target.base().is_none() && is_outermost)?;
        (!declared.pointer && !declared.equivalenced && declared.role != Role::Associate).then_some(())?;
        let mut found = None;
        value.walk(&mut |part| {
            if let (None, ExprKind::Intrinsic(which, args), 0) = (&found, &part.kind, part.rank) {
                found = terms(part, *which, args).map(|(method, terms)| (part, *which, args, method, terms));
            }
        });
        let (reference, which, args, method, terms) = found.filter(|(reference, ..)| reference.ty == target.ty)?;
        let operator = match method {
            Method::Operator(operator) => operator,
            Method::Extreme { greatest } => [Operator::Min, Operator::Max][usize::from(greatest)],
            Method::Location { .. } => return None,
        };
        let mut start = identity(operator, target.ty)?;
        let mask = which.argument(args, "mask").filter(|_| which.argument(args, "array").is_some());
        let may_be_absent = mask.and_then(|mask| declaration(self.program, mask)).is_some_and(|mask| mask.optional);
        let mut uses_target =
            |part: &Expr| part.root().is_some() && (same(part, target) || may_alias(self.program, part, target));
        let accumulates = update(stmt).is_some_and(|update| {
            update.operator == operator && matches!(update.operands[..], [only] if std::ptr::eq(only, reference))
        }) && !matches!(value.kind, ExprKind::Binary(BinaryOp::Subtract | BinaryOp::Divide, ..))
            && value.children().into_iter().any(|child| std::ptr::eq(child, reference));
        let operand = if accumulates { reference } else { value };
        // Outside the constructor, the index of an implied do means nothing.
        let mut is_implied_do = |part: &Expr| matches!(&part.kind, ExprKind::Array { items, .. } if items.iter().any(|it| matches!(it, Item::Loop(..))));
        if may_be_absent
            || terms.ty != target.ty
            || operand.any(&mut uses_target)
            || is_read_by_callee(self.program, operand, target.root()?)
            || value.any(&mut is_implied_do)
        {
            return None;
        }

        let at = At(stmt.head);
        let checked =
            [Some(&terms), mask].into_iter().flatten().flat_map(|it| find_conforming_operands(self.program, it));
        let (positions, ranges) = self.indices(&terms, &checked.collect::<Vec<_>>(), at, true)?;
        let term = element_at(self.program, &terms, &positions)?;
        if let Method::Extreme { greatest } = method {
            // The extreme of nothing is the largest finite number.
            let huge = if target.ty == Type::Real(4) { f32::MAX.into() } else { f64::MAX };
            let of_nothing = Expr::constant(Value::Real(if greatest { -huge } else { huge }), target.ty, Span::NONE);
            let is_empty =
                ranges.iter().fold(flag(mask.is_some()), |is_empty, range| or(&is_empty, &less(&range.end, &long(0))));
            start = intrinsic(Intrinsic::Merge, &[&of_nothing, &start, &is_empty], target.ty);
        }
        let mut step = at.assign(target, &apply(operator, target, &term));
        if let Some(mask) = mask {
            step = at.when(&element_at(self.program, mask, &positions)?, vec![step]);
        }
        let mut loops = Vec::from_iter((!accumulates).then(|| at.assign(target, &start)));
        loops.push(nest(at, ranges, vec![step], vec![(operator, target.clone())])?);
        if !accumulates && !std::ptr::eq(value, reference) {
            loops.push(stmt.clone());
            rename(self.program, loops.last_chunk_mut::<1>()?, reference, target);
        }
        Some(loops)
    }
}
