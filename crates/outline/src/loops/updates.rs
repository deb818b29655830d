//! Recognises the statements that make a reduction.

use fortlift_offload::Operator;
use fortlift_sema::*;

use crate::places::same;

pub struct Update<'a> {
    pub target: &'a Expr,
    pub operator: Operator,
    /// Everything else that the statement evaluates.
    pub operands: Vec<&'a Expr>,
}

/// `x = x op e` in any arrangement, or `if (e > x) x = e`.
pub fn update(stmt: &Stmt) -> Option<Update<'_>> {
    match &stmt.kind {
        StmtKind::Assign(target, value) if target.rank == 0 => accumulation(target, value),
        StmtKind::If(arms) => match &arms[..] {
            [Arm { guard: Some(condition), body, .. }] => match &body[..] {
                [Stmt { kind: StmtKind::Assign(target, value), .. }] => extreme(condition, target, value),
                _ => None,
            },
            _ => None,
        },
        _ => None,
    }
}

fn mentions(expr: &Expr, target: &Expr) -> bool {
    expr.any(&mut |part| same(part, target))
}

/// Follows the one path from `value` down to `target`, along which every operator must be the same.
fn accumulation<'a>(target: &'a Expr, mut value: &'a Expr) -> Option<Update<'a>> {
    let (mut operator, mut operands) = (None, Vec::new());
    let (mut changes_type, mut narrows) = (false, false);
    while !same(value, target) {
        let children = value.children();
        let position = children.iter().position(|child| mentions(child, target))?;
        let here = match &value.kind {
            ExprKind::Paren(_) => None,
            ExprKind::Convert(from) => {
                changes_type |= std::mem::discriminant(&value.ty) != std::mem::discriminant(&from.ty);
                narrows |= is_narrowing(value, from);
                None
            }
            ExprKind::Binary(op, ..) => Some(match op {
                BinaryOp::Add => Operator::Add,
                BinaryOp::Subtract if position == 0 => Operator::Add,
                BinaryOp::Multiply => Operator::Multiply,
                BinaryOp::Divide if position == 0 && !matches!(value.ty, Type::Integer(_)) => Operator::Multiply,
                BinaryOp::And => Operator::And,
                BinaryOp::Or => Operator::Or,
                BinaryOp::Eqv => Operator::Equivalent,
                BinaryOp::Neqv => Operator::NotEquivalent,
                _ => return None,
            }),
            ExprKind::Intrinsic(Intrinsic::Max, _) => Some(Operator::Max),
            ExprKind::Intrinsic(Intrinsic::Min, _) => Some(Operator::Min),
            ExprKind::Intrinsic(Intrinsic::Iand, _) => Some(Operator::BitAnd),
            ExprKind::Intrinsic(Intrinsic::Ior, _) => Some(Operator::BitOr),
            ExprKind::Intrinsic(Intrinsic::Ieor, _) => Some(Operator::BitXor),
            _ => return None,
        };
        if here.is_some() && operator.is_some() && here != operator {
            return None;
        }
        operator = operator.or(here);
        operands.extend(children.iter().enumerate().filter(|(at, _)| *at != position).map(|(_, child)| *child));
        value = children[position];
    }
    // Dropping a fraction or an imaginary part at every step depends on the order, as does comparing a wrapped integer.
    let is_associative = !(changes_type || narrows && matches!(operator, Some(Operator::Max | Operator::Min)));
    is_associative.then_some(Update { target, operator: operator?, operands })
}

fn is_narrowing(converted: &Expr, operand: &Expr) -> bool {
    matches!((converted.ty, operand.ty), (Type::Integer(to), Type::Integer(from)) if to < from)
}

/// Strips parentheses, and the conversions that preserve order.
fn bare(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Convert(inner) if is_narrowing(expr, inner) => expr,
        ExprKind::Paren(inner) => bare(inner),
        ExprKind::Convert(inner) if std::mem::discriminant(&inner.ty) == std::mem::discriminant(&expr.ty) => {
            bare(inner)
        }
        ExprKind::Convert(inner) if matches!((inner.ty, expr.ty), (Type::Integer(_), Type::Real(_))) => bare(inner),
        _ => expr,
    }
}

fn extreme<'a>(condition: &'a Expr, target: &'a Expr, value: &'a Expr) -> Option<Update<'a>> {
    let ExprKind::Binary(op, left, right) = &bare(condition).kind else { return None };
    let (larger, smaller) = match op {
        BinaryOp::Greater | BinaryOp::GreaterEqual => (bare(left), bare(right)),
        BinaryOp::Less | BinaryOp::LessEqual => (bare(right), bare(left)),
        BinaryOp::And => {
            let (test, other) = if mentions(left, target) { (left, right) } else { (right, left) };
            let mut update = extreme(test, target, value)?;
            update.operands.push(other);
            return Some(update);
        }
        _ => return None,
    };
    let is = |a: &Expr, b: &Expr| same(a, bare(value)) && same(b, target);
    let operator = if is(larger, smaller) { Operator::Max } else { is(smaller, larger).then_some(Operator::Min)? };
    Some(Update { target, operator, operands: vec![value] })
}

/// The operator of which assigning this constant is a case: `found = .true.` is `found = found .or. .true.`.
pub fn absorbing(value: &Expr) -> Option<Operator> {
    match bare(value).value()? {
        Value::Logical(true) => Some(Operator::Or),
        Value::Logical(false) => Some(Operator::And),
        _ => None,
    }
}
