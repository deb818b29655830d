//! Builds numeric and logical expressions. A nonempty `shape` permits array operands of that shape.

use super::{Context, Generator};
use crate::model::*;

const COMPARISONS: [Operator; 6] = [
    Operator::Less,
    Operator::LessEqual,
    Operator::Greater,
    Operator::GreaterEqual,
    Operator::Equal,
    Operator::NotEqual,
];

impl Generator {
    pub(super) fn convert_to_integer(&mut self, value: Expression) -> Expression {
        if self.case.get_type(&value).is_real() { Expression::Convert(Type::Int32, Box::new(value)) } else { value }
    }

    /// Returns a numeric section of `shape`, or an element if `shape` is empty.
    fn make_array_load(&mut self, context: &Context, shape: &[i64]) -> Option<Expression> {
        (0..3).find_map(|_| {
            let id = self.choose_variable(context, |_, variable| {
                variable.is_array() && variable.element_type != Type::Logical
            })?;
            self.make_reference(context, id, shape, false).map(Expression::Load)
        })
    }

    pub(super) fn make_leaf(&mut self, context: &Context, shape: &[i64]) -> Expression {
        let leaf = match self.rng.u32(..100) {
            0..55 => self.make_array_load(context, shape),
            55..76 => {
                let is_numeric_scalar =
                    |_, variable: &Variable| !variable.is_array() && variable.element_type != Type::Logical;
                self.choose_variable(context, is_numeric_scalar).map(Expression::load)
            }
            76..82 if self.case.language == Language::Cpp => self
                .choose_variable(context, |_, variable| {
                    variable.is_component && variable.storage == Storage::Fixed && !variable.is_array()
                })
                .map(Expression::ConstructedMember),
            76..88 => None,
            88..93 => self.choose(&context.sizes).map(|size| Expression::load(size.variable)),
            _ => Some(Expression::Integer(self.rng.i64(-3..10))),
        };
        let leaf = leaf.or_else(|| self.choose(&context.indices).map(|index| Expression::load(index.variable)));
        leaf.unwrap_or_else(|| Expression::Integer(self.rng.i64(1..10)))
    }

    pub(super) fn make_numeric(&mut self, context: &Context, shape: &[i64], depth: u32) -> Expression {
        use Operator::*;
        if depth == 0 || self.has_chance(15) {
            return self.make_leaf(context, shape);
        }
        let left = self.make_numeric(context, shape, depth - 1);
        let constant = Expression::Integer(self.rng.i64(2..10));
        let operator = self.choose_weighted(&[
            (30, Add),
            (14, Subtract),
            (12, Multiply),
            (4, Divide),
            (5, Remainder),
            (4, Max),
            (4, Min),
            (1, BitAnd),
            (1, BitOr),
            (2, BitXor),
        ]);
        match self.rng.u32(..100) {
            0..3 => Expression::Abs(Box::new(left)),
            3..7 => {
                let result_type = self.choose_numeric_type().max(Type::Int32);
                Expression::Convert(result_type, Box::new(left))
            }
            7..12 => {
                let condition = self.make_condition(context, shape, 0);
                Expression::Conditional(Box::new([condition, left, self.make_leaf(context, shape)]))
            }
            12..21 if let Some(call) = self.make_function_call(context) => call.combine(Add, left),
            21..25 if let Some(reduction) = self.make_reduction_intrinsic(context, false) => {
                reduction.combine(Add, left)
            }
            _ => match operator {
                Divide | Remainder => self.convert_to_integer(left).combine(operator, constant),
                Multiply if self.rng.bool() => constant.combine(Multiply, left),
                BitAnd | BitOr | BitXor => {
                    let right = self.make_leaf(context, shape);
                    self.convert_to_integer(left).combine(operator, self.convert_to_integer(right))
                }
                _ => left.combine(operator, self.make_numeric(context, shape, depth - 1)),
            },
        }
    }

    /// Returns a comparison that has the given shape.
    pub(super) fn make_mask(&mut self, context: &Context, shape: &[i64]) -> Option<Expression> {
        let operator = self.choose(&COMPARISONS)?;
        Some(self.make_array_load(context, shape)?.combine(operator, self.make_leaf(context, shape)))
    }

    pub(super) fn make_condition(&mut self, context: &Context, shape: &[i64], depth: u32) -> Expression {
        if depth > 0 && self.has_chance(25) {
            let left = self.make_condition(context, shape, depth - 1);
            return match self.choose_weighted(&[(1, None), (2, Some(Operator::And)), (2, Some(Operator::Or))]) {
                Some(operator) => left.combine(operator, self.make_condition(context, shape, depth - 1)),
                None => Expression::Not(Box::new(left)),
            };
        }
        if self.has_chance(25)
            && let Some(id) = self.choose_variable(context, |_, variable| variable.element_type == Type::Logical)
            && let Some(reference) = self.make_reference(context, id, &[], false)
        {
            return Expression::Load(reference);
        }
        if self.has_chance(6)
            && let Some(reduction) = self.make_reduction_intrinsic(context, true)
        {
            return reduction;
        }
        let operator = COMPARISONS[self.rng.usize(..COMPARISONS.len())];
        let right =
            if self.rng.bool() { Expression::Integer(self.rng.i64(-3..10)) } else { self.make_leaf(context, shape) };
        self.make_numeric(context, shape, depth.min(1)).combine(operator, right)
    }

    /// Returns the largest array expression that keeps the interpretation of `context` short.
    pub(super) fn get_max_element_count(&self, context: &Context) -> i64 {
        (1500 / context.execution_count.max(1)).max(2)
    }

    pub(super) fn make_reduction_intrinsic(&mut self, context: &Context, is_logical: bool) -> Option<Expression> {
        if !self.is_fortran() {
            return None;
        }
        let id =
            self.choose_variable(context, |_, variable| variable.is_array() && variable.element_type != Type::Logical)?;
        let shape = self.choose_section_shape(id, self.get_max_element_count(context), false);
        let mut context = context.clone();
        context.execution_count *= shape.iter().product::<i64>();
        let (operator, operand) = if is_logical {
            (self.choose(&[Operator::And, Operator::Or])?, self.make_mask(&context, &shape)?)
        } else if self.has_chance(15) {
            (Operator::Add, self.make_mask(&context, &shape)?)
        } else {
            let mut operand = Expression::Load(self.make_reference(&context, id, &shape, false)?);
            if self.rng.bool() {
                let operator = self.choose(&[Operator::Add, Operator::Multiply])?;
                operand = operand.combine(operator, self.make_numeric(&context, &shape, 1));
            }
            (self.choose_weighted(&[(3, Operator::Add), (1, Operator::Max), (1, Operator::Min)]), operand)
        };
        Some(Expression::Reduce(operator, shape, Box::new(operand)))
    }

    /// Returns a value that a variable of `target_type` can probably represent.
    pub(super) fn make_value(&mut self, context: &Context, shape: &[i64], target_type: Type) -> Expression {
        if target_type == Type::Logical {
            return if self.has_chance(30) {
                Expression::Logical(self.rng.bool())
            } else {
                self.make_condition(context, shape, 1)
            };
        }
        let depth = self.choose_weighted(&[(3, 0), (6, 1), (2, 2)]);
        let mut value = self.make_numeric(context, shape, depth);
        if target_type.is_unsigned() {
            value = self.convert_to_integer(value);
        }
        if target_type < Type::Int32 && (self.is_fortran() || self.rng.bool()) {
            value = self.convert_to_integer(value).combine(Operator::Remainder, Expression::Integer(23));
        }
        value
    }
}
