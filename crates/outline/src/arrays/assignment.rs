//! An assignment of an elemental expression over device arrays.

use fortlift_offload::{Scratch, Work};
use fortlift_sema::*;

use super::elements::{operands, shapes};
use crate::build::element;
use crate::kernel::Kernel;
use crate::nest::{ALL_PRIVATE, Nest};
use crate::places::*;
use crate::reducer::size_of;
use crate::*;

/// Wherever the two have an element in common, it is at the same position in both.
fn in_step(a: &Expr, b: &Expr) -> bool {
    let same_limit = |a: &Option<Box<Expr>>, b: &Option<Box<Expr>>| match (a, b) {
        (Some(a), Some(b)) => same(a, b),
        _ => a.is_none() && b.is_none(),
    };
    let agree = |pair: (&Subscript, &Subscript)| match pair {
        (Subscript::At(a), Subscript::At(b)) => a.rank == 0 && b.rank == 0 || same(a, b),
        (Subscript::Range { start, step, .. }, Subscript::Range { start: other_start, step: other_step, .. }) => {
            same_limit(start, other_start) && same_limit(step, other_step)
        }
        _ => false,
    };
    let is_all = |subscript: &Subscript| matches!(subscript, Subscript::Range { start: None, end: None, step: None });
    fn names_and_subscripts(designator: &Expr) -> Vec<(Option<SymbolId>, &[Subscript])> {
        let mut all: Vec<(Option<SymbolId>, &[Subscript])> = Vec::new();
        for part in prefixes(designator) {
            match (&part.kind, all.last_mut()) {
                (ExprKind::Index { subscripts, .. }, Some(last)) => last.1 = subscripts,
                (ExprKind::ComplexPart { .. }, _) => {}
                _ => all.push((part.last_name(), &[])),
            }
        }
        all
    }
    let (a, b) = (names_and_subscripts(a), names_and_subscripts(b));
    a.len() == b.len()
        && a.iter().zip(&b).all(|((name, a), (other, b))| {
            let alike = if a.len() == b.len() { a.iter().zip(*b).all(agree) } else { a.iter().chain(*b).all(is_all) };
            name == other && alike
        })
}

/// Storing one element of `target` may change an element of `operand` that is yet to be read.
fn disturbs(program: &Program, target: &Expr, operand: &Expr) -> bool {
    // Through a pointer component, equal names with different subscripts may still be one array.
    let same_array =
        same(Changes::default().capture_point(program, target), Changes::default().capture_point(program, operand));
    if may_alias(program, target, operand) && !same_array {
        return true;
    }
    may_overlap(target, operand) && !in_step(target, operand)
}

impl Outliner<'_> {
    pub(crate) fn assignment(&mut self, stmt: &Stmt, target: &Expr, value: &Expr) -> Option<Offload> {
        let program = &*self.program;
        let element_size =
            Some(size_of(target.ty)).filter(|size| *size > 0 && target.rank > 0 && value.ty == target.ty)?;
        let sources = operands(program, value)?;
        let to_device = is_on_device(program, target);
        let targets = if to_device { operands(program, target)? } else { Vec::new() };
        if !to_device && selectors(target).iter().any(|subscript| subscript.rank > 0) {
            return None;
        }
        let arrays = [&sources[..], &targets[..]].concat();
        let is_copy_or_fill = (value.rank == 0 || value.root().is_some()) && sources.len() <= 1 && targets.len() <= 1;
        // With one operand, the host loses nothing by fetching that and not the result.
        if is_copy_or_fill
            || !to_device && sources.len() < 2
            || !arrays.iter().any(|array| program.is_device_data(array))
        {
            return None;
        }
        let reallocates = value.rank > 0 && target.whole().is_some() && declaration(program, target)?.allocatable;
        let mut conforming = shapes(program, &if reallocates { sources.clone() } else { arrays.clone() })?.into_iter();
        let (_, loops) = conforming.next().filter(|(_, loops)| loops.len() == usize::from(target.rank))?;
        let is_whole_target = |source: &&Expr| same(source, target);
        let reshapes_source = |source: &&Expr| may_overlap(target, source) || may_alias(program, target, source);
        let needs_temporary = !to_device
            || sources.iter().any(|source| disturbs(program, target, source))
            || reallocates && !sources.iter().any(is_whole_target) && sources.iter().any(reshapes_source);
        if targets.iter().skip(1).any(|vector| may_overlap(target, vector) || may_alias(program, target, vector)) {
            return None;
        }
        // The host would evaluate a scalar that depends on the target after reallocating it.
        if reallocates && !needs_temporary && !sources.iter().any(is_whole_target) {
            (!value.any(&mut |part| part.root().is_some() && may_overlap(part, target))).then_some(())?;
        }
        let waits = arrays.iter().any(|array| program.is_managed_data(array));
        let calls = value.any(&mut |part| part.rank > 0 && matches!(part.kind, ExprKind::Call(_)));
        let work = Work::default();

        let name = self.kernel_name(stmt.head);
        let mut stage = |name: String, target: Option<&Expr>, value: Option<&Expr>, ty: Type| {
            let mut kernel = Kernel::new(self.program, self.map, name, stmt.head, work);
            kernel.captures.changes =
                Changes { written: target.into_iter().cloned().collect(), calls, ..Changes::default() };
            let nest = Nest::new(&mut kernel, loops.len());
            let mut side = |expr: Option<&Expr>| match expr {
                Some(expr) => kernel.element_of(expr, &nest.positions),
                None => Some(element(&kernel.buffer(0, ty), &nest.linear_position())),
            };
            let (target, value) = (side(target)?, side(value)?);
            let store = kernel.at.assign(&target, &value);
            let code = nest.around(&mut kernel, vec![store], None, Some(ALL_PRIVATE));
            Some(kernel.finish(code))
        };
        let main = stage(name.clone(), (!needs_temporary).then_some(target), Some(value), target.ty)?;
        let finish = match needs_temporary && to_device {
            true => Some(stage(format!("{name}_FINISH"), Some(target), None, target.ty)?),
            false => None,
        };
        Some(Offload {
            gangs: None,
            span: stmt.head,
            loops,
            conforming: conforming.collect(),
            configuration: Configuration::default(),
            buffers: needs_temporary.then_some(Scratch::PerIteration(element_size)).into_iter().collect(),
            main,
            finish,
            outcome: match to_device {
                true => Outcome::Assigned { target: target.clone(), reallocates },
                false => Outcome::Fetched { target: target.clone(), buffer: 0 },
            },
            waits,
            keeps_bounds: matches!(&value.kind, ExprKind::Convert(array) if array.whole().is_some()),
        })
    }
}
