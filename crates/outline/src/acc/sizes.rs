//! What the host can know about a kernel's loops and arrays before it starts.

use fortlift_diagnostics::Span;
use fortlift_sema::*;

use crate::Trips;
use crate::kernel::Kernel;

/// An integer expression of the kernel's, as the host would evaluate it. If the kernel is not `certain` to evaluate
/// it too, it must be one that cannot fail.
fn on_host(kernel: &Kernel, expr: &Expr, certain: bool) -> Option<Expr> {
    use Intrinsic::*;
    let is_safe_divisor = |divisor: &Expr| certain || divisor.as_integer().is_some_and(|value| value > 0);
    let mut own = Expr { span: Span::NONE, ..expr.clone() };
    let skipped = match &mut own.kind {
        _ if !matches!(expr.ty, Type::Integer(_)) || expr.rank > 0 => return None,
        ExprKind::Const(_) => return Some(own),
        ExprKind::Intrinsic(Conform, args) => {
            let last = on_host(kernel, args[0].as_ref()?, certain)?;
            if !certain {
                return Some(last);
            }
            args[1] = Some(on_host(kernel, args[1].as_ref()?, certain)?);
            args[0] = Some(last);
            return Some(own);
        }
        ExprKind::Var(id) => {
            return kernel.argument_for(*id).filter(|(_, it)| matches!(it, Passing::Value(_))).map(|it| it.0.clone());
        }
        ExprKind::Intrinsic(Size | Lbound | Ubound, args) => {
            let array = args.first_mut()?.as_mut()?;
            let ExprKind::Var(id) = array.kind else { return None };
            *array = kernel.argument_for(id)?.0.clone();
            1
        }
        ExprKind::Binary(BinaryOp::Divide, _, divisor) if !is_safe_divisor(divisor) => return None,
        // The host's text leaves conversions out, so these could get arguments of two kinds.
        ExprKind::Intrinsic(Max | Min, args)
            if args.iter().flatten().all(|it| !matches!(it.kind, ExprKind::Convert(_))) =>
        {
            0
        }
        ExprKind::Binary(..) | ExprKind::Negate(_) | ExprKind::Paren(_) | ExprKind::Convert(_) => 0,
        ExprKind::Intrinsic(Int, _) => 0,
        _ => return None,
    };
    for child in own.children_mut().into_iter().skip(skipped) {
        *child = on_host(kernel, child, certain)?;
    }
    Some(own)
}

pub fn trips_on_host(kernel: &Kernel, ranges: &[Range], certain: bool) -> Option<Vec<Trips>> {
    let trips = |range: &Range| {
        let step = match &range.step {
            Some(step) => Some(on_host(kernel, step, certain)?),
            None => None,
        };
        Some(Trips { start: on_host(kernel, &range.start, certain)?, end: on_host(kernel, &range.end, certain)?, step })
    };
    ranges.iter().map(trips).collect()
}

pub fn shape_on_host(kernel: &Kernel, declared: &Variable) -> Option<Vec<Trips>> {
    let trips = |dim: &Bounds| {
        Some(Trips { start: on_host(kernel, &dim.lower, false)?, end: on_host(kernel, &dim.upper, false)?, step: None })
    };
    match &declared.shape {
        Shape::Scalar => Some(Vec::new()),
        Shape::Explicit(dims) => dims.iter().map(trips).collect(),
        _ => None,
    }
}
