//! The shapes of array expressions, as expressions that need no element's value.

use fortlift_sema::*;

use crate::arrays::elements::shaping_part;
use crate::build::*;
use crate::places::declaration;

pub fn sum(left: Expr, right: Expr) -> Expr {
    match (left.as_integer(), right.as_integer()) {
        (Some(left), Some(right)) => long(left.wrapping_add(right)),
        (Some(0), _) => right,
        (_, Some(0)) => left,
        _ => plus(&left, &right),
    }
}

pub fn difference(left: Expr, right: Expr) -> Expr {
    match right.as_integer() {
        Some(right) => sum(left, long(right.wrapping_neg())),
        None => minus(&left, &right),
    }
}

/// The declared bound where that is a constant, and else an inquiry.
pub fn limit(program: &Program, array: &Expr, dimension: usize, which: Intrinsic) -> Expr {
    let is_lower = which == Intrinsic::Lbound;
    let declared = declaration(program, array).and_then(|declared| match &declared.shape {
        Shape::AssumedSize(dims, last) if dimension == dims.len() => Some(&**last),
        Shape::Explicit(dims) | Shape::AssumedSize(dims, _) => {
            dims.get(dimension).map(|own| if is_lower { &own.lower } else { &own.upper })
        }
        Shape::Assumed(lowers) if is_lower => lowers.get(dimension),
        _ => None,
    });
    declared.and_then(Expr::as_integer).map_or_else(|| bound(which, array, dimension), long)
}

/// The operands of an elemental operation. `None` for any other expression.
pub fn get_elemental_operands<'e>(program: &Program, expr: &'e Expr) -> Option<Vec<&'e Expr>> {
    let is_elemental = match &expr.kind {
        ExprKind::Negate(_) | ExprKind::Not(_) | ExprKind::Binary(..) | ExprKind::Convert(_) | ExprKind::Paren(_) => {
            true
        }
        ExprKind::Intrinsic(which, _) => which.class() == IntrinsicClass::Elemental,
        ExprKind::Call(call) => program[call.procedure].procedure()?.elemental,
        _ => false,
    };
    is_elemental.then(|| expr.children())
}

/// The arrays that `expr` is an elemental function of, and that must therefore have its shape.
pub fn find_conforming_operands<'e>(program: &Program, expr: &'e Expr) -> Vec<&'e Expr> {
    let is_optional = expr.root().and_then(|root| program[root].variable()).is_some_and(|root| root.optional);
    match &expr.kind {
        _ if expr.rank == 0 || is_optional => Vec::new(),
        // Only the chosen operand is evaluated.
        ExprKind::Intrinsic(Intrinsic::Merge, args) if args[2].as_ref().is_some_and(|mask| mask.rank == 0) => {
            Vec::new()
        }
        _ => match get_elemental_operands(program, expr) {
            Some(operands) => operands.into_iter().flat_map(|it| find_conforming_operands(program, it)).collect(),
            None => vec![expr],
        },
    }
}

/// As [`last_positions`], for the result of a transformational intrinsic.
fn get_result_positions(program: &Program, which: Intrinsic, args: &[Option<Expr>]) -> Option<Vec<Expr>> {
    use Intrinsic::*;
    let of_argument = |position: usize| match args.get(position)?.as_ref()? {
        scalar if scalar.rank == 0 => Some(Vec::new()),
        array => last_positions(program, array),
    };
    let dimension = || usize::try_from(which.argument(args, "dim")?.as_integer()? - 1).ok();
    let mut lasts = of_argument(0)?;
    match which {
        Cshift | Eoshift => {}
        Transpose => lasts.reverse(),
        Matmul => {
            lasts.pop();
            lasts.extend(of_argument(1)?.into_iter().skip(1));
        }
        Sum | Product | Maxval | Minval | Count | Any | All | Norm2 | Iall | Iany | Iparity | Parity => {
            lasts.remove(dimension().filter(|dimension| *dimension < lasts.len())?);
        }
        Spread => {
            let copies = convert(which.argument(args, "ncopies")?.clone(), LONG);
            lasts.insert(dimension().filter(|dimension| *dimension <= lasts.len())?, difference(copies, long(1)));
        }
        _ => return None,
    }
    Some(lasts)
}

/// For each dimension of an array expression, its last position, counting from 0. `None` if that needs its value.
pub fn last_positions(program: &Program, expr: &Expr) -> Option<Vec<Expr>> {
    if let Some(operands) = get_elemental_operands(program, expr) {
        return operands.into_iter().filter(|it| it.rank > 0).find_map(|operand| last_positions(program, operand));
    }
    match &expr.kind {
        ExprKind::Const(Value::Array { extents, .. }) => return Some(extents.iter().map(|it| long(it - 1)).collect()),
        ExprKind::Array { items, .. } if items.iter().all(|it| matches!(it, Item::Expr(value) if value.rank == 0)) => {
            return Some(vec![long(items.len() as i64 - 1)]);
        }
        ExprKind::Intrinsic(which, args) => return get_result_positions(program, *which, args),
        _ => expr.root()?,
    };
    let (array, subscripts) = shaping_part(program, expr)?;
    let mut all = Vec::new();
    for (dimension, subscript) in subscripts.iter().enumerate() {
        match subscript {
            Subscript::At(at) if at.rank == 0 => {}
            Subscript::At(vector) => all.extend(last_positions(program, vector)?),
            Subscript::Range { start, end, step } => {
                let given = |value: &Option<Box<Expr>>, which| match value {
                    Some(value) => convert((**value).clone(), LONG),
                    None => limit(program, array, dimension, which),
                };
                let distance = difference(given(end, Intrinsic::Ubound), given(start, Intrinsic::Lbound));
                all.push(match step.as_deref().filter(|step| step.as_integer() != Some(1)) {
                    Some(step) => {
                        let step = convert(step.clone(), LONG);
                        difference(over(&sum(distance, step.clone()), &step), long(1))
                    }
                    None => distance,
                });
            }
        }
    }
    Some(all)
}

/// Keeps an array statement's shape checks from failing when another loop of its nest has no iterations, since a
/// collapsed or interchanged nest evaluates all its limits.
pub fn skip_checks_in_empty_nest(controls: &mut [DoControl]) {
    let (mut checks, mut is_entered) = (Vec::new(), None);
    for control in controls {
        let DoControl::Counted(range) = control else { continue };
        if matches!(range.end.kind, ExprKind::Intrinsic(Intrinsic::Conform, _)) {
            checks.push(&mut range.end);
            continue;
        }
        let [start, end] = [&range.start, &range.end].map(|limit| convert(limit.clone(), LONG));
        let step = range.step.clone().map_or(long(1), |step| convert(step, LONG));
        let trips = over(&plus(&minus(&end, &start), &step), &step);
        let trips = intrinsic(Intrinsic::Max, &[&trips, &long(0)], LONG);
        is_entered = Some(intrinsic(Intrinsic::Min, &[&is_entered.unwrap_or(long(1)), &trips], LONG));
    }
    let Some(is_entered) = is_entered else { return };
    for mut check in checks {
        while let ExprKind::Intrinsic(Intrinsic::Conform, args) = &mut check.kind
            && let [Some(last), Some(other), _] = &mut args[..]
        {
            let mut unchecked = &*last;
            while let ExprKind::Intrinsic(Intrinsic::Conform, args) = &unchecked.kind
                && let Some(inner) = &args[0]
            {
                unchecked = inner;
            }
            *other = plus(unchecked, &times(&is_entered, &minus(other, unchecked)));
            check = last;
        }
    }
}
