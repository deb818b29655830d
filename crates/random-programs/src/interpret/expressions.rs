//! Evaluates expressions and references with the conversion rules of each language.

use super::memory::{AccessKind, Location, Side};
use super::{Binding, Interpreter, MAX_RANK, Validated, require};
use crate::model::*;

pub type Value = (i64, Type);

pub fn convert_value(language: Language, (value, source_type): Value, result_type: Type) -> Validated<i64> {
    if result_type.can_represent(value) {
        return Ok(value);
    }
    require(!language.is_fortran() && !source_type.is_real(), "a conversion overflows")?;
    match result_type {
        Type::Int8 => Ok((value as i8).into()),
        Type::UInt8 => Ok((value as u8).into()),
        Type::Int16 => Ok((value as i16).into()),
        Type::UInt16 => Ok((value as u16).into()),
        Type::Int32 if value as i32 != i32::MIN => Ok((value as i32).into()),
        Type::UInt32 => Ok((value as u32).into()),
        _ => Err("a conversion overflows"),
    }
}

pub fn apply_operator(language: Language, operator: Operator, left: Value, right: Value) -> Validated<Value> {
    let common_type = language.get_common_type(left.1, right.1);
    let left = convert_value(language, left, common_type)?;
    let right = convert_value(language, right, common_type)?;
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left.checked_mul(right).ok_or("a product overflows")?,
        Operator::Divide => left.checked_div(right).ok_or("division by zero")?,
        Operator::Remainder => left.checked_rem(right).ok_or("division by zero")?,
        Operator::Max => left.max(right),
        Operator::Min => left.min(right),
        Operator::BitAnd | Operator::And => left & right,
        Operator::BitOr | Operator::Or => left | right,
        Operator::BitXor => left ^ right,
        Operator::Less => (left < right).into(),
        Operator::LessEqual => (left <= right).into(),
        Operator::Greater => (left > right).into(),
        Operator::GreaterEqual => (left >= right).into(),
        Operator::Equal => (left == right).into(),
        Operator::NotEqual => (left != right).into(),
    };
    if operator.is_comparison() {
        return Ok((result, Type::Logical));
    }
    require(common_type == Type::UInt32 || common_type.can_represent(result), "an operation overflows")?;
    Ok((convert_value(language, (result, Type::Int64), common_type)?, common_type))
}

impl Interpreter<'_> {
    /// Calls `visit` with `position` set to each element of `shape`, in array element order.
    pub(super) fn visit_positions(
        &mut self,
        shape: &[i64],
        mut visit: impl FnMut(&mut Self) -> Validated,
    ) -> Validated {
        let outer_position = self.position;
        for mut ordinal in 0..shape.iter().product() {
            self.count_step()?;
            for (axis, extent) in shape.iter().enumerate() {
                self.position[axis] = ordinal % extent;
                ordinal /= extent;
            }
            visit(self)?;
        }
        self.position = outer_position;
        Ok(())
    }

    /// Returns a binding whose address is the first element of `reference`, with a stride for each of its ranges.
    pub(super) fn resolve_section(&mut self, reference: &Reference) -> Validated<Binding> {
        let base = self.bindings[reference.variable].ok_or("a variable is out of scope")?;
        if reference.subscripts.is_empty() {
            return Ok(base);
        }
        let mut section = Binding { strides: [0; MAX_RANK], displacement: 0, ..base };
        let mut rank = 0;
        let dimensions = &self.case.variables[reference.variable].dimensions;
        for ((subscript, dimension), base_stride) in reference.subscripts.iter().zip(dimensions).zip(base.strides) {
            let (start, count, stride) = match subscript {
                Subscript::Index(index) => (index, 1, 1),
                Subscript::Range { start, count, stride } => {
                    section.strides[rank] = base_stride * stride;
                    rank += 1;
                    (start, *count, *stride)
                }
            };
            let offset = self.evaluate(start)?.0 - dimension.lower + base.displacement;
            let is_in_bounds =
                [offset, offset + (count - 1) * stride].iter().all(|end| (0..dimension.extent).contains(end));
            require(count == 0 || is_in_bounds, "a subscript is out of bounds")?;
            section.address += offset * base_stride;
        }
        Ok(section)
    }

    /// Returns the element of `reference` at the current position.
    pub(super) fn locate_element(&mut self, reference: &Reference) -> Validated<Location> {
        let section = self.resolve_section(reference)?;
        let offset: i64 = section.strides.iter().zip(self.position).map(|(stride, index)| stride * index).sum();
        Ok(Location {
            address: (section.address + offset) as usize,
            element_type: self.case.variables[reference.variable].element_type,
            side: if section.is_firstprivate { Side::Host } else { self.side },
            alias_classes: section.alias_classes,
        })
    }

    pub(super) fn evaluate(&mut self, expression: &Expression) -> Validated<Value> {
        let case = self.case;
        let language = case.language;
        let value = match expression {
            Expression::Integer(value) => return Ok((*value, Type::Int32)),
            Expression::Logical(value) => i64::from(*value),
            Expression::Load(reference) if case.variables[reference.variable].storage == Storage::Value => {
                self.values[reference.variable].ok_or("an index is out of scope")?
            }
            Expression::Load(reference) => {
                let location = self.locate_element(reference)?;
                self.memory.access(location, AccessKind::Read)?.value
            }
            Expression::Binary(operator, left, right) => {
                let left = self.evaluate(left)?;
                // Fortran does not guarantee short-circuit evaluation.
                if !language.is_fortran() && matches!((operator, left.0), (Operator::And, 0) | (Operator::Or, 1)) {
                    return Ok(left);
                }
                return apply_operator(language, *operator, left, self.evaluate(right)?);
            }
            Expression::Not(operand) => 1 - self.evaluate(operand)?.0,
            Expression::Abs(operand) => self.evaluate(operand)?.0.abs(),
            Expression::Convert(result_type, operand) => {
                convert_value(language, self.evaluate(operand)?, *result_type)?
            }
            Expression::Conditional(operands) => {
                let selected = if self.evaluate(&operands[0])?.0 != 0 { 1 } else { 2 };
                let result_type = case.get_type(expression);
                if language.is_fortran() {
                    convert_value(language, self.evaluate(&operands[3 - selected])?, result_type)?;
                }
                return Ok((convert_value(language, self.evaluate(&operands[selected])?, result_type)?, result_type));
            }
            Expression::Call(call) => self.execute_call(call)?,
            Expression::ConstructedMember(_) => CONSTRUCTED_VALUE,
            Expression::Extent(variable, axis) => case.variables[*variable].dimensions[*axis].extent,
            Expression::Reduce(operator, shape, operand) => {
                self.evaluate_reduction(*operator, shape, operand, case.get_type(expression))?
            }
        };
        Ok((value, case.get_type(expression)))
    }

    fn evaluate_reduction(
        &mut self,
        operator: Operator,
        shape: &[i64],
        operand: &Expression,
        result_type: Type,
    ) -> Validated<i64> {
        let mut terms = Vec::new();
        self.visit_positions(shape, |interpreter| interpreter.evaluate(operand).map(|term| terms.push(term.0)))?;
        let terms = terms.into_iter();
        match operator {
            Operator::Add => {
                require(result_type.can_represent(terms.clone().map(i64::abs).sum()), "a partial sum may overflow")?;
                Ok(terms.sum())
            }
            Operator::Max => terms.max().ok_or("maxval has an empty argument"),
            Operator::Min => terms.min().ok_or("minval has an empty argument"),
            Operator::And => Ok(terms.min().unwrap_or(1)),
            Operator::Or => Ok(terms.max().unwrap_or(0)),
            _ => unreachable!("no intrinsic reduces with {operator:?}"),
        }
    }
}
