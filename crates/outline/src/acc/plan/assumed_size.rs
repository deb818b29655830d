//! The section of a `(*)` or `(1)` dummy that a region's subscripts can reach.

use std::collections::BTreeMap;

use fortlift_diagnostics::codes::outline::UNKNOWN_EXTENT;
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_offload::acc::{DataAction, DataItem};
use fortlift_offload::region::{Affine, Atom, Datum, Home, SubscriptBound, SubscriptRange, find_last_subscript_ranges};
use fortlift_sema::*;

use super::Planner;
use super::data::{build_sum, get_term};
use super::host_loops::host_can_evaluate;
use super::summary::Summary;
use crate::Preparation;
use crate::build::*;
use crate::capture::respelled;
use crate::loops::body::{walk, walk_exprs};
use crate::places::{declaration, is_legacy_assumed_size, same};

/// Stands for the bounds of a reference that is never evaluated. Address arithmetic on it cannot overflow.
const FAR_SUBSCRIPT: i64 = 1 << 40;

/// Returns the locations at which `body` may subscript the last dimension of `array` with anything but 1.
fn find_variable_subscripts(array: &Expr, body: &[Stmt]) -> Vec<Span> {
    let mut found = Vec::new();
    walk_exprs(body, &mut |expr| {
        let ExprKind::Index { base, subscripts } = &expr.kind else { return };
        let last = match subscripts.last() {
            Some(Subscript::At(at)) => Some(at),
            Some(Subscript::Range { end, .. }) => end.as_deref(),
            None => None,
        };
        found.extend((same(base, array) && last.is_some_and(|it| it.as_integer() != Some(1))).then_some(expr.span));
    });
    found
}

/// `array` is in an operand or a condition that may not be evaluated, which the planner's guards do not describe.
fn is_in_conditional_operand(array: &Expr, body: &[Stmt]) -> bool {
    let mentions = |expr: &Expr| expr.any(&mut |part| same(part, array));
    let mut found = false;
    walk(body, &mut |stmt| {
        found |= matches!(stmt.kind, StmtKind::If(_)) && stmt.exprs().into_iter().skip(1).any(mentions);
    });
    walk_exprs(body, &mut |expr| {
        use {BinaryOp::*, ExprKind::Binary};
        found |= matches!(expr.kind, ExprKind::Intrinsic(Intrinsic::Merge, _) | Binary(And | Or, ..)) && mentions(expr);
    });
    found
}

fn combine(which: Intrinsic, values: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    values.into_iter().reduce(|all, one| intrinsic(which, &[&all, &one], LONG))
}

/// The variable that holds the value of each term.
type Terms = BTreeMap<Atom, Expr>;

fn build_value(terms: &Terms, value: &Affine) -> Expr {
    build_sum(value, |atom| &terms[&atom])
}

fn build_bound(terms: &Terms, bound: &SubscriptBound) -> Expr {
    bound.remainders.iter().fold(build_value(terms, &bound.value), |sum, (factor, dividend, divisor)| {
        let remainder = intrinsic(Intrinsic::Mod, &[&build_value(terms, dividend), &long(*divisor)], LONG);
        plus(&sum, &times(&long(*factor), &remainder))
    })
}

/// Returns the least and the greatest subscript of one reference, or an empty range that no other lies outside.
fn build_range(terms: &Terms, range: &SubscriptRange) -> Option<[Expr; 2]> {
    let lower = combine(Intrinsic::Max, range.lower.iter().map(|bound| build_bound(terms, bound)))?;
    let upper = combine(Intrinsic::Min, range.upper.iter().map(|bound| build_bound(terms, bound)))?;
    let is_skipped = range.conditions.iter().map(|condition| less(&build_value(terms, condition), &long(0)));
    let is_skipped = is_skipped.fold(less(&upper, &lower), |any, one| or(&any, &one));
    let unless_skipped =
        |(value, otherwise)| intrinsic(Intrinsic::Merge, &[&long(otherwise), value, &is_skipped], LONG);
    Some([(&lower, FAR_SUBSCRIPT), (&upper, -FAR_SUBSCRIPT)].map(unless_skipped))
}

impl Planner<'_> {
    /// The declaration of `array` does not give the size that `body` uses.
    pub(super) fn has_unknown_size(&self, array: &Expr, body: &[Stmt]) -> bool {
        declaration(self.program, array).is_some_and(|declared| {
            matches!(declared.shape, Shape::AssumedSize(..))
                || is_legacy_assumed_size(self.map, declared) && !find_variable_subscripts(array, body).is_empty()
        })
    }

    /// Narrows `data`, whose item is the whole array `datum`, to the part that `body` can reach.
    pub(super) fn find_used_section(
        &mut self,
        summary: &Summary,
        datum: Datum,
        data: DataItem<Expr>,
        body: &[Stmt],
        head: Span,
    ) -> Option<DataItem<Expr>> {
        let (array, last) = (&data.item, usize::from(data.item.rank) - 1);
        let is_legacy = declaration(self.program, array).is_some_and(|it| is_legacy_assumed_size(self.map, it));
        let (first, variable_subscripts) =
            (bound(Intrinsic::Lbound, array, last), find_variable_subscripts(array, body));
        let mut ranges = Vec::new();
        for range in find_last_subscript_ranges(&summary.region, datum) {
            match range {
                Ok(range) => ranges.extend((!ranges.contains(&range)).then_some(range)),
                // The declared size may be the true one.
                Err(at) if is_legacy && !variable_subscripts.iter().any(|it| at.contains(*it)) => {}
                Err(_) if is_legacy && last > 0 => return Some(data),
                Err(_) if is_legacy => return Some(DataItem { action: DataAction::Present, ..data }),
                Err(at) => {
                    self.report_unknown_extent(&summary.region.data[datum].name, last, at);
                    return None;
                }
            }
        }
        let is_estimate = ranges.iter().any(|range| range.is_estimate) || is_in_conditional_operand(array, body);
        let terms = self.evaluate_terms(summary, &ranges, head);
        let mut limits: Vec<_> = ranges.iter().filter_map(|range| build_range(&terms, range)).collect();
        limits.extend(is_legacy.then(|| [first.clone(), first.clone()]));
        let lowest = combine(Intrinsic::Min, limits.iter().map(|[lower, _]| lower.clone()))?;
        let highest = combine(Intrinsic::Max, limits.iter().map(|[_, upper]| upper.clone()))?;
        let before_first = minus(&first, &long(1));
        let end = intrinsic(Intrinsic::Max, &[&highest, &before_first], LONG);
        let start =
            combine(Intrinsic::Min, [intrinsic(Intrinsic::Max, &[&lowest, &first], LONG), plus(&end, &long(1))])?;
        let mut subscripts = vec![Subscript::Range { start: None, end: None, step: None }; last];
        subscripts.push(Subscript::Range { start: Some(start.into()), end: Some(end.into()), step: None });
        let section = ExprKind::Index { base: Box::new(array.clone()), subscripts };
        Some(DataItem { item: Expr::new(section, array.ty, array.rank, Span::NONE), is_estimate, ..data })
    }

    /// Has the host evaluate each term of `ranges` before the construct at `head`, with the values that it will use.
    fn evaluate_terms(&mut self, summary: &Summary, ranges: &[SubscriptRange], head: Span) -> Terms {
        let region = &summary.region;
        let may_be_on_device = |datum: &Datum| match region.data[*datum].home {
            Home::Named | Home::Visible => true,
            Home::Host => region.is_kernels() || !region.data[*datum].scalar,
            Home::Device | Home::Private | Home::FirstPrivate => false,
        };
        let bounds = ranges.iter().flat_map(|range| range.lower.iter().chain(&range.upper));
        let values =
            bounds.flat_map(|bound| bound.remainders.iter().map(|(_, dividend, _)| dividend).chain([&bound.value]));
        let values = values.chain(ranges.iter().flat_map(|range| &range.conditions));
        let (mut terms, mut steps) = (Terms::new(), Vec::new());
        for &atom in values.flat_map(|value| value.terms.keys()) {
            if terms.contains_key(&atom) {
                continue;
            }
            let mut value = respelled(get_term(summary, atom));
            let needs_fetch = match atom {
                Atom::Scalar(datum) => may_be_on_device(&datum),
                Atom::Formula(formula) => region.formulas[formula].iter().any(may_be_on_device),
            };
            if needs_fetch && host_can_evaluate(self.program, &value, true) {
                steps.extend(self.build_fetches(&mut value, head));
            }
            let variable = self.new_variable("term", Span::NONE, Variable { ty: LONG, ..Variable::default() });
            steps.push(Preparation::Evaluate { variable: variable.clone(), value });
            terms.insert(atom, variable);
        }
        self.offloads.prologues.entry(head).or_default().extend(steps);
        terms
    }

    fn report_unknown_extent(&mut self, name: &str, leading_dimensions: usize, at: Span) {
        let section = format!("{name}({}1:n)", ":, ".repeat(leading_dimensions));
        let title = format!("the size of `{name}` is not declared, and this use does not tell how much of it to copy");
        let help =
            format!("add `copy({section})` with its true extent, or `present({name})` if it is on the device already");
        self.diagnostics.push(Diagnostic::error(UNKNOWN_EXTENT, at, title, help));
    }
}
