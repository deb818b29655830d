//! The conditions under which the host can evaluate an expression that a kernel may never reach.

use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::Plan;

/// What the conditions rule out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hazards {
    /// Data that is absent, unallocated or disassociated.
    MissingData,
    /// Also a zero divisor, and a subscript that is out of bounds.
    All,
}

/// Returns the divisor of an integer division or remainder, unless it is a constant.
fn get_variable_divisor(expr: &Expr) -> Option<&Expr> {
    let divisor = match &expr.kind {
        ExprKind::Binary(BinaryOp::Divide, _, divisor) => &**divisor,
        ExprKind::Intrinsic(Intrinsic::Mod | Intrinsic::Modulo, args) => args.get(1)?.as_ref()?,
        _ => return None,
    };
    let is_pure = !divisor.any(&mut |part| matches!(part.kind, ExprKind::Call(_)));
    (matches!(expr.ty, Type::Integer(_)) && divisor.rank == 0 && divisor.value().is_none() && is_pure)
        .then_some(divisor)
}

impl Generator<'_> {
    /// What must hold, in order, for `expr` to be evaluated. `needs_data` is false where only its status is asked for.
    pub(crate) fn existence(&mut self, plan: &mut Plan, expr: &Expr, needs_data: bool, conditions: &mut Vec<Text>) {
        self.add_conditions(plan, expr, needs_data, Hazards::MissingData, conditions);
    }

    /// As [`Self::existence`], for an expression that a condition in the kernel may keep from being evaluated.
    pub(crate) fn add_safety_conditions(&mut self, plan: &mut Plan, expr: &Expr, conditions: &mut Vec<Text>) {
        self.add_conditions(plan, expr, true, Hazards::All, conditions);
    }

    /// Adds that no divisor in `expr` is zero, for the divisors that contain no division themselves.
    pub(crate) fn add_divisor_conditions(&mut self, plan: &mut Plan, expr: &Expr, conditions: &mut Vec<Text>) {
        let mut divisors = Vec::new();
        expr.walk(&mut |part| divisors.extend(get_variable_divisor(part)));
        for divisor in divisors.into_iter().filter(|it| !it.any(&mut |part| get_variable_divisor(part).is_some())) {
            conditions.push(text!["((", self.value(plan, divisor), ") /= 0)"]);
        }
    }

    fn add_conditions(
        &mut self,
        plan: &mut Plan,
        expr: &Expr,
        needs_data: bool,
        hazards: Hazards,
        conditions: &mut Vec<Text>,
    ) {
        let asks_status = match expr.kind {
            ExprKind::Intrinsic(Intrinsic::Present, _) | ExprKind::Call(_) => return,
            ExprKind::Intrinsic(which, _) => matches!(which, Intrinsic::Allocated | Intrinsic::Associated),
            _ => false,
        };
        for child in expr.children() {
            self.add_conditions(plan, child, !asks_status, hazards, conditions);
        }
        if hazards == Hazards::All {
            if let Some(divisor) = get_variable_divisor(expr) {
                conditions.push(text!["(", self.value(plan, divisor), ") /= 0"]);
            }
            self.add_bounds_conditions(plan, expr, conditions);
        }
        let Some(variable) = self.variable(expr.whole()) else { return };
        let status = if variable.pointer { "associated" } else { "allocated" };
        for (applies, inquiry) in [(variable.optional, "present"), (variable.is_indirect() && needs_data, status)] {
            if applies {
                conditions.push(text![self.intrinsic(inquiry), "(", self.text_for(plan, expr, Access::Name), ")"]);
            }
        }
    }

    /// Adds that the variable subscripts of an array element are within their bounds.
    fn add_bounds_conditions(&mut self, plan: &mut Plan, element: &Expr, conditions: &mut Vec<Text>) {
        let (ExprKind::Index { base, subscripts }, 0) = (&element.kind, element.rank) else { return };
        let Some(declared) = self.variable(base.whole()) else { return };
        let is_open_ended = match &declared.shape {
            Shape::AssumedSize(..) => true,
            Shape::Explicit(dims) => dims.last().is_some_and(|last| last.constant_extent() == Some(1)),
            _ => false,
        };
        for (dim, subscript) in (1..).zip(subscripts) {
            let Subscript::At(at) = subscript else { continue };
            if at.value().is_some() && declared.shape.constant_size().is_some() {
                continue;
            }
            let (at, array) = (self.value(plan, at), self.text_for(plan, base, Access::Name));
            let has_upper_bound = !is_open_ended || dim < subscripts.len();
            for (inquiry, comparison) in
                [("lbound", ">=")].into_iter().chain(has_upper_bound.then_some(("ubound", "<=")))
            {
                let limit = text![self.intrinsic(inquiry), "(", &array, format!(", {dim}, 8)")];
                conditions.push(text!["(", &at, format!(") {comparison} "), limit]);
            }
        }
    }
}
