//! The subscripts of data clauses' items: bounds checks, and the sections that elements stand for.

use fortlift_diagnostics::Span;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::offload::words;
use crate::plan::{Plan, View};
use crate::spelling::long;

/// Returns the section `a(:n)` for the array element `a(n)`, as `-gpu=implicitsections` asks.
pub(super) fn extend_element(item: &Expr) -> Option<Expr> {
    let ExprKind::Index { base, subscripts } = &item.kind else { return None };
    let extend = |subscript: &Subscript| match subscript {
        Subscript::At(index) => Some(Subscript::Range { start: None, end: Some(index.clone().into()), step: None }),
        Subscript::Range { .. } => None,
    };
    let subscripts: Vec<_> = subscripts.iter().map(extend).collect::<Option<_>>().filter(|_| item.rank == 0)?;
    let rank = subscripts.len() as u8;
    Some(Expr::new(ExprKind::Index { base: base.clone(), subscripts }, item.ty, rank, Span::NONE))
}

impl Generator<'_> {
    /// True if `array` is a dummy or a Cray pointee whose last dimension is declared `(1)`, which Fortran 66 programs
    /// write for `(*)`.
    fn has_placeholder_extent(&self, array: &Expr) -> bool {
        self.variable(array.whole()).is_some_and(|variable| {
            matches!(variable.role, Role::Dummy | Role::Pointee(_))
                && matches!(&variable.shape, Shape::Explicit(dims) if dims.last().and_then(Bounds::constant_extent) == Some(1))
        })
    }

    /// Returns a view like `view`, which is of the whole `array`, whose last extent is unknown if it is a placeholder.
    pub(super) fn open_last_extent(&mut self, plan: &mut Plan, array: &Expr, view: View) -> View {
        if !self.has_placeholder_extent(array) {
            return view;
        }
        let (opened, rank) = (self.new_view(plan), array.rank);
        plan.statement(text![&opened, " = ", &view]);
        plan.statement(text![&opened, format!("%upper({rank}) = "), &opened, format!("%lower({rank}) - 1")]);
        opened
    }

    /// True if the host has every element of `item`. An explicit-shape dummy may be longer than its actual argument.
    pub(super) fn has_exact_bounds(&self, item: &Expr) -> bool {
        self.variable(item.whole()).is_some_and(|variable| {
            !matches!(variable.role, Role::Dummy | Role::Pointee(_))
                || matches!(variable.shape, Shape::Assumed(_) | Shape::Deferred(_))
        })
    }

    /// Emits a run-time check of each subscript list in `item`, from its root outwards. `label` is the user's text.
    /// Without a `region`, `item` is an argument of a library routine.
    pub(super) fn check_bounds(&mut self, plan: &mut Plan, region: Option<&str>, item: &Expr, label: &Text) {
        let program = self.program;
        let mut has_side_effects = |part: &Expr| matches!(&part.kind, ExprKind::Call(call) if program[call.procedure].procedure().is_none_or(|it| !it.pure));
        // The check evaluates each subscript a second time.
        if item.any(&mut has_side_effects) {
            return;
        }
        for part in item.parts().collect::<Vec<_>>().into_iter().rev() {
            let ExprKind::Index { base, subscripts } = &part.kind else { continue };
            if base.whole().is_none() || base.base().is_some_and(|parent| parent.rank > 0) {
                continue;
            }
            let mut values = Vec::new();
            for (index, subscript) in subscripts.iter().enumerate() {
                values.extend(self.describe_subscript(plan, base, index + 1, subscript));
            }
            let [rank, values, name] = [long(subscripts.len() as i64), words(values), self.label(base)];
            let call = match region {
                Some(region) => {
                    self.region_call("region_check_bounds", [rank, values, name, label.clone(), text![region]])
                }
                None => self.region_call("region_check_bounds", [rank, values, name, label.clone()]),
            };
            plan.statement(call);
        }
    }

    /// Returns the bounds of `array` in `dimension`, then the start, the end and the step of `subscript`.
    fn describe_subscript(
        &mut self,
        plan: &mut Plan,
        array: &Expr,
        dimension: usize,
        subscript: &Subscript,
    ) -> [Text; 5] {
        let name = self.text_for(plan, array, Access::Name);
        let is_last = dimension == usize::from(array.rank);
        let lower = text![self.intrinsic("lbound"), "(", &name, format!(", {dimension}, 8)")];
        let upper = match is_last && self.is_assumed_size(array) {
            true => lower.clone(),
            false => text![self.intrinsic("ubound"), "(", &name, format!(", {dimension}, 8)")],
        };
        let (start, end, step) = match subscript {
            Subscript::At(index) => (Some(index), Some(index), None),
            Subscript::Range { start, end, step } => (start.as_deref(), end.as_deref(), step.as_deref()),
        };
        let [start, end, step] = [(start, lower.clone()), (end, upper.clone()), (step, long(1))]
            .map(|(given, default)| given.map_or(default, |given| self.value(plan, given)));
        match is_last && (self.is_assumed_size(array) || self.has_placeholder_extent(array)) {
            true => [long(-i64::MAX), long(i64::MAX), start, end, step],
            false => [lower, upper, start, end, step],
        }
    }
}
