//! Builds elements and sections whose subscripts are within bounds for the known ranges of the indices.

use super::{Context, Generator, KnownRange};
use crate::directives::Construct;
use crate::model::*;

#[derive(Clone, Copy)]
pub struct SectionRequest<'a> {
    /// Empty for an element.
    pub shape: &'a [i64],
    /// Whether different parallel iterations should get disjoint sections.
    pub is_stored: bool,
    pub is_contiguous: bool,
}

impl Generator {
    /// Returns `value` as a literal, or in terms of a size variable.
    pub(super) fn express_constant(&mut self, context: &Context, value: i64, variable_percent: u32) -> Expression {
        let size = context.sizes.iter().find(|size| size.min != 0 && (size.min - value).abs() <= 2);
        match size.or(context.sizes.iter().find(|size| size.min == 0 && value == 0)) {
            Some(size) if self.has_chance(variable_percent) => {
                Expression::load(size.variable).add_constant(value - size.min)
            }
            _ => Expression::Integer(value),
        }
    }

    /// Returns a data-dependent value in `0..bound`.
    pub(super) fn make_bounded_value(&mut self, context: &Context, bound: i64) -> Expression {
        let value = self.make_leaf(context, &[]);
        let value = Expression::Abs(Box::new(self.convert_to_integer(value)));
        value.combine(Operator::Remainder, Expression::Integer(bound))
    }

    /// Returns a subscript within `range` whose values differ by at least `spacing` for different values of `indices`.
    fn make_injective_subscript(
        &mut self,
        context: &Context,
        indices: &[KnownRange],
        range: Dimension,
        spacing: i64,
    ) -> Option<Expression> {
        let mut scale = spacing;
        if let [index] = indices {
            let span = index.max - index.min;
            if 2 * scale * span < range.extent && self.has_chance(25) {
                scale *= 2;
            } else if spacing == 1 && span < range.extent && index.min >= 0 && self.has_chance(6) {
                // A permutation that no affine analysis can prove injective.
                let factor = [3, 5, 7, 11].into_iter().find(|factor| range.extent % factor != 0)?;
                let product = Expression::Integer(factor).combine(Operator::Multiply, Expression::load(index.variable));
                return Some(
                    product.combine(Operator::Remainder, Expression::Integer(range.extent)).add_constant(range.lower),
                );
            }
        }
        let (mut sum, mut min, mut max) = (None::<Expression>, 0, 0);
        for index in indices {
            let mut term = Expression::load(index.variable);
            if scale != 1 {
                term = self.express_constant(context, scale, 40).combine(Operator::Multiply, term);
            }
            sum = Some(sum.map_or(term.clone(), |sum| sum.combine(Operator::Add, term)));
            (min, max) = (min + scale * index.min, max + scale * index.max);
            scale *= index.max - index.min + 1;
        }
        let (sum, min_offset, max_offset) = (sum?, range.lower - min, range.get_upper() - max);
        if min_offset > max_offset {
            return None;
        }
        if self.has_chance(8) {
            let origin = self.rng.i64(range.lower + max..=range.get_upper() + min);
            return Some(self.express_constant(context, origin, 70).combine(Operator::Subtract, sum));
        }
        let size = self.choose(&context.sizes).filter(|size| (min_offset..=max_offset).contains(&size.min));
        if let Some(size) = size.filter(|_| self.has_chance(15)) {
            return Some(sum.combine(Operator::Add, Expression::load(size.variable)));
        }
        let offset = self.choose_weighted(&[(12, 0), (3, 1), (3, -1), (1, 2), (1, -2), (1, max_offset)]);
        Some(sum.add_constant(offset.clamp(min_offset, max_offset)))
    }

    fn make_free_subscript(&mut self, context: &Context, range: Dimension) -> Expression {
        let zero = context.sizes.iter().find(|size| size.min == 0).map(|size| Expression::load(size.variable));
        if let Some(zero) = zero.filter(|_| context.is_dead && self.has_chance(25)) {
            let quotient = Expression::Integer(4).combine(Operator::Divide, zero.clone());
            return if self.rng.bool() { quotient } else { zero.add_constant(100_000_000) };
        }
        if self.has_chance(85) {
            for _ in 0..3 {
                let index = self.choose(&context.indices);
                if let Some(subscript) =
                    index.and_then(|index| self.make_injective_subscript(context, &[index], range, 1))
                {
                    return subscript;
                }
            }
        }
        if !context.variables.is_empty() && self.has_chance(30) {
            return self.make_bounded_value(context, range.extent).add_constant(range.lower);
        }
        let random_value = self.rng.i64(range.lower..=range.get_upper());
        let value = self.choose_weighted(&[(2, range.lower), (1, range.get_upper()), (2, random_value)]);
        self.express_constant(context, value, 50)
    }

    /// Whether the elements of `id` are known to be adjacent in memory.
    pub(super) fn is_contiguous(&self, id: VariableId) -> bool {
        let variable = &self.case.variables[id];
        let Some(target) = &variable.target else {
            let may_have_stride = matches!(variable.storage, Storage::Alias(AliasKind::Name | AliasKind::AssumedShape));
            return !variable.is_component && !(may_have_stride && self.is_fortran());
        };
        let mut is_complete = true;
        let mut is_contiguous = self.is_contiguous(target.variable);
        for (subscript, dimension) in target.subscripts.iter().zip(&self.case.variables[target.variable].dimensions) {
            match subscript {
                Subscript::Index(_) => is_complete = false,
                Subscript::Range { count, stride, .. } => {
                    is_contiguous &= is_complete && *stride == 1;
                    is_complete = *count == dimension.extent;
                }
            }
        }
        is_contiguous
    }

    /// Returns the shape of a random section of `id` with at most `max_count` elements; none if `id` is a scalar.
    pub(super) fn choose_section_shape(&mut self, id: VariableId, max_count: i64, is_contiguous: bool) -> Vec<i64> {
        let mut extents: Vec<_> = self.case.variables[id].dimensions.iter().map(|dimension| dimension.extent).collect();
        while extents.len() > 1 && (self.has_chance(35) || extents.iter().product::<i64>() > max_count) {
            extents.remove(if is_contiguous { extents.len() - 1 } else { self.rng.usize(..extents.len()) });
        }
        let first_partial_axis = if is_contiguous { extents.len().saturating_sub(1) } else { 0 };
        for extent in &mut extents[first_partial_axis..] {
            let options = [
                (8, *extent),
                (2, *extent - 1),
                (2, *extent - 2),
                (2, *extent / 2),
                (2, self.sizes[0]),
                (1, self.sizes[1]),
            ];
            *extent = self.choose_weighted(&options).min(max_count).clamp(1, *extent);
        }
        extents
    }

    pub(super) fn make_section(
        &mut self,
        context: &Context,
        id: VariableId,
        request: SectionRequest,
    ) -> Option<Reference> {
        let dimensions = self.case.variables[id].dimensions.clone();
        let shape = request.shape;
        if shape.len() > dimensions.len() || (request.is_contiguous && !shape.is_empty() && !self.is_contiguous(id)) {
            return None;
        }
        if shape.len() > 1 && self.case.variables[id].storage == Storage::RowPointers {
            return None;
        }
        let mut range_axes: Vec<_> = (0..dimensions.len()).collect();
        while range_axes.len() > shape.len() {
            range_axes.remove(if request.is_contiguous {
                range_axes.len() - 1
            } else {
                self.rng.usize(..range_axes.len())
            });
        }

        // An index is relevant if it is newer than the variable, which is otherwise private to its loop.
        let mut axis_indices = vec![Vec::new(); dimensions.len()];
        let prefers_independence = request.is_stored && !dimensions.is_empty() && self.has_chance(85);
        for index in context.indices.iter().rev().filter(|index| index.variable > id && index.min < index.max) {
            let is_required = index.is_parallel && request.is_stored && !dimensions.is_empty();
            if is_required || (prefers_independence && context.construct == Some(Construct::Kernels)) {
                let axes = (0..dimensions.len()).filter(|&axis| dimensions[axis].extent > index.max - index.min);
                let mut axes: Vec<_> = axes.collect();
                self.rng.shuffle(&mut axes);
                match axes
                    .into_iter()
                    .min_by_key(|axis| axis_indices[*axis].len() + usize::from(range_axes.contains(axis)))
                {
                    Some(axis) => axis_indices[axis].push(*index),
                    None if is_required => return None,
                    None => {}
                }
            }
        }

        let mut subscripts = Vec::new();
        for (axis, dimension) in dimensions.iter().enumerate() {
            let position = range_axes.iter().position(|&range_axis| range_axis == axis);
            let count = position.map_or(1, |position| shape[position]);
            let must_be_complete = request.is_contiguous && axis + 1 < shape.len();
            if count > dimension.extent || (must_be_complete && count != dimension.extent) {
                return None;
            }
            let strided = u32::from(!request.is_contiguous && count > 1);
            let stride = self.choose_weighted(&[
                (12, 1),
                (strided, -1),
                (5 * strided * u32::from(2 * count - 1 <= dimension.extent), 2),
            ]);
            let span = (count - 1).max(0) * stride;
            let range = Dimension { lower: dimension.lower - span.min(0), extent: dimension.extent - span.abs() };
            let start = if !axis_indices[axis].is_empty() {
                self.make_injective_subscript(context, &axis_indices[axis], range, span.abs() + 1)?
            } else if position.is_some() && (range.extent == 1 || self.has_chance(75)) {
                Expression::Integer(range.lower + self.rng.i64(..).rem_euclid(range.extent.min(3)))
            } else {
                self.make_free_subscript(context, range)
            };
            subscripts.push(if position.is_some() {
                Subscript::Range { start, count, stride }
            } else {
                Subscript::Index(start)
            });
        }
        Some(Reference { variable: id, subscripts })
    }

    /// Returns an element or a section of `id` for use in an expression or as the target of an assignment.
    pub(super) fn make_reference(
        &mut self,
        context: &Context,
        id: VariableId,
        shape: &[i64],
        is_stored: bool,
    ) -> Option<Reference> {
        let stored = context.stored_elements.iter().rfind(|element| element.variable == id);
        if let Some(element) = stored.filter(|_| shape.is_empty() && self.has_chance(70)) {
            return Some(element.clone());
        }
        let whole = Reference::whole(id);
        if self.case.get_shape(&whole) == shape
            && !self.case.variables[id].is_unbounded(self.case.language)
            && self.has_chance(60)
        {
            return Some(whole);
        }
        self.make_section(context, id, SectionRequest { shape, is_stored, is_contiguous: false })
    }
}
