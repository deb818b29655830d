//! The range of an array's slowest subscript, for an array whose declaration does not give its size.

use super::dependence::{Access, accesses};
use super::*;

/// Limits the combinations of loop limits and guards that are kept for one bound.
const MAX_BOUNDS: usize = 8;

/// `value + sum(factor * (dividend % divisor))`, in terms that the region does not change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptBound {
    pub value: Affine,
    /// Each is `(factor, dividend, divisor)`, for a loop whose step makes its index stop short of its limit.
    pub remainders: Vec<(i64, Affine, i64)>,
}

/// The elements that one reference may access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptRange {
    /// The subscript is at least each of these.
    pub lower: Vec<SubscriptBound>,
    /// The subscript is at most each of these.
    pub upper: Vec<SubscriptBound>,
    /// The reference is never evaluated if one of these is negative.
    pub conditions: Vec<Affine>,
    /// A condition that could not be analysed may keep the subscript within a narrower range.
    pub is_estimate: bool,
}

/// Returns the range for each reference to `array`, or the location of a reference whose range is not known.
pub fn find_last_subscript_ranges<At: Copy>(region: &Region<At>, array: Datum) -> Vec<Result<SubscriptRange, At>> {
    let changing = written(&region.body);
    let all = accesses(region, &region.body);
    let uses = all.iter().filter(|access| access.reference.datum == array);
    uses.map(|access| find_range(region, access, &changing).ok_or(access.reference.at)).collect()
}

fn find_range<At>(region: &Region<At>, access: &Access<At>, changing: &Data) -> Option<SubscriptRange> {
    let Selector::Element(subscripts) = access.path.first()? else { return None };
    let subscript = subscripts.last()?.as_ref()?;
    let is_invariant = |value: &Affine| region.is_steady(value, changing);
    let find_bounds = |is_upper: bool| {
        let mut bounds = vec![SubscriptBound { value: subscript.clone(), remainders: Vec::new() }];
        for counter in access.counters.iter().rev() {
            let each = bounds.iter().flat_map(|bound| eliminate_index(bound, counter, access, is_upper, &is_invariant));
            bounds = each.take(MAX_BOUNDS).collect();
        }
        bounds.retain(|bound| is_invariant(&bound.value));
        (!bounds.is_empty()).then_some(bounds)
    };
    let distances =
        access.counters.iter().map(|counter| counter.extreme(true)?.clone().plus(-1, counter.extreme(false)?));
    let mut is_estimate = !access.guard.is_exact;
    let mut conditions = Vec::new();
    for distance in distances {
        match distance.filter(is_invariant) {
            Some(distance) => conditions.push(distance),
            None => is_estimate = true,
        }
    }
    for constraint in &access.guard.constraints {
        let factors = access.counters.iter().map(|counter| constraint.factor(Atom::Scalar(counter.index)).abs());
        match is_invariant(constraint) {
            true => conditions.push(constraint.clone()),
            false => is_estimate |= factors.sum::<i64>() != 1 || access.counters.iter().any(has_long_step),
        }
    }
    conditions.retain(|condition| condition.as_constant().is_none_or(|value| value < 0));
    Some(SubscriptRange { lower: find_bounds(false)?, upper: find_bounds(true)?, conditions, is_estimate })
}

fn has_long_step(counter: &Counter) -> bool {
    counter.step.is_none_or(|step| step.unsigned_abs() > 1)
}

/// Returns the bounds that follow from `bound` when the index of `counter` is replaced by each limit that it has.
fn eliminate_index<At>(
    bound: &SubscriptBound,
    counter: &Counter,
    access: &Access<At>,
    is_upper: bool,
    is_invariant: &impl Fn(&Affine) -> bool,
) -> Vec<SubscriptBound> {
    let index = Atom::Scalar(counter.index);
    let factor = bound.value.factor(index);
    if factor == 0 {
        return vec![bound.clone()];
    }
    let needs_greatest = (factor > 0) == is_upper;
    let substitute = |limit: &Affine| {
        Some(SubscriptBound { value: bound.value.clone().replace(index, limit)?, remainders: bound.remainders.clone() })
    };
    let mut from_loop = counter.extreme(needs_greatest).and_then(substitute);
    if let (Some(bound), Some(first), Some(last), Some(step)) =
        (&mut from_loop, &counter.first, &counter.last, counter.step)
        && has_long_step(counter)
        && (step > 0) == needs_greatest
    {
        let distance = last.clone().plus(-1, first).filter(is_invariant);
        bound.remainders.extend(distance.map(|distance| (-factor, distance, step)));
    }
    // `limit - index >= 0` bounds the index from above, and `index - limit >= 0` from below.
    let sign = if needs_greatest { -1 } else { 1 };
    let constraints = access.guard.constraints.iter().filter(|constraint| constraint.factor(index) == sign);
    let limits = constraints.filter_map(|constraint| Affine::atom(index).plus(-sign, constraint));
    from_loop.into_iter().chain(limits.filter_map(|limit| substitute(&limit))).collect()
}
