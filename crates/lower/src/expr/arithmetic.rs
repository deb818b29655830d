//! The intrinsic operations, on scalars.

use fortlift_sema::{BinaryOp, Expr, ExprKind, Type, Value};
use inkwell::values::InstructionOpcode as Op;

use super::{Complex, Scalar};
use crate::data::Element;
use crate::ir::{Compare, Ir, Val, known};
use crate::lowerer::{Lowered, Lowerer};

/// Arithmetic on any number: an integer, a real or a complex.
impl<'c> Ir<'c> {
    pub fn sum(self, left: Val<'c>, right: Val<'c>) -> Val<'c> {
        if left.is_struct_value() {
            (Complex::of(self, left) + Complex::of(self, right)).value()
        } else {
            self.add(left, right)
        }
    }

    pub fn times(self, left: Val<'c>, right: Val<'c>) -> Val<'c> {
        if left.is_struct_value() {
            (Complex::of(self, left) * Complex::of(self, right)).value()
        } else {
            self.mul(left, right)
        }
    }

    fn quotient(self, left: Val<'c>, right: Val<'c>) -> Val<'c> {
        if left.is_struct_value() {
            (Complex::of(self, left) / Complex::of(self, right)).value()
        } else {
            self.div(left, right)
        }
    }

    pub fn negated(self, value: Val<'c>) -> Val<'c> {
        if value.is_struct_value() { (-Complex::of(self, value)).value() } else { self.neg(value) }
    }

    /// A small whole number, in any numeric type.
    pub fn number(self, ty: Type, value: i64) -> Val<'c> {
        self.change_type(self.long(value), Type::Integer(8), ty)
    }

    /// Among numbers and logicals.
    pub fn change_type(self, value: Val<'c>, from: Type, to: Type) -> Val<'c> {
        match (from, to) {
            (Type::Logical(_), Type::Logical(_)) => value,
            (Type::Logical(_), _) => self.change_type(self.resize(value, self.int_type(4)), Type::Integer(4), to),
            (Type::Complex(_), Type::Complex(kind)) => {
                let (real, imaginary) = self.parts(value);
                self.pair(self.convert(real, self.real_type(kind)), self.convert(imaginary, self.real_type(kind)))
            }
            (Type::Complex(kind), _) => self.change_type(self.parts(value).0, Type::Real(kind), to),
            (Type::Boz, Type::Real(kind)) => {
                self.cast(Op::BitCast, self.resize(value, self.int_type(kind)), self.real_type(kind))
            }
            (_, Type::Complex(kind)) => {
                let real = self.change_type(value, from, Type::Real(kind));
                self.pair(real, self.like(real, 0))
            }
            (_, Type::Real(kind)) => self.convert(value, self.real_type(kind)),
            (_, Type::Integer(kind)) => self.convert(value, self.int_type(kind)),
            (_, Type::Logical(_)) => self.is_nonzero(self.and(self.to_long(value), self.long(1))),
            _ => value,
        }
    }

    /// By squaring, for `exponent > 0`.
    fn constant_power(self, base: Val<'c>, exponent: u64) -> Val<'c> {
        if exponent == 1 {
            return base;
        }
        let root = self.constant_power(base, exponent / 2);
        let square = self.times(root, root);
        if exponent % 2 == 1 { self.times(square, base) } else { square }
    }
}

fn comparison(op: BinaryOp) -> Option<Compare> {
    Some(match op {
        BinaryOp::Equal | BinaryOp::Eqv => Compare::Equal,
        BinaryOp::NotEqual | BinaryOp::Neqv => Compare::NotEqual,
        BinaryOp::Less => Compare::Less,
        BinaryOp::LessEqual => Compare::AtMost,
        BinaryOp::Greater => Compare::Greater,
        BinaryOp::GreaterEqual => Compare::AtLeast,
        _ => return None,
    })
}

/// It is a real converted to a complex, so its imaginary part need not be multiplied.
fn is_widened_real(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Convert(inner) => matches!(expr.ty, Type::Complex(_)) && !matches!(inner.ty, Type::Complex(_)),
        ExprKind::Const(Value::Complex(_, imaginary)) => *imaginary == 0.0,
        _ => false,
    }
}

impl<'c> Lowerer<'c> {
    pub fn operation(&mut self, expr: &'c Expr, element: Element<'c>, values: &[Scalar<'c>]) -> Lowered<Scalar<'c>> {
        let (ir, a) = (self.ir, values[0].value);
        let (op, left, right) = match &expr.kind {
            ExprKind::Negate(_) => return Ok(ir.negated(a).into()),
            ExprKind::Not(_) => return Ok(ir.not(a).into()),
            ExprKind::Convert(inner) if self.program.is_nonzero_test(inner.ty, expr.ty) => {
                return Ok(ir.is_nonzero(a).into());
            }
            ExprKind::Convert(inner) if !element.stays_in_memory() => {
                return Ok(ir.change_type(a, inner.ty, expr.ty).into());
            }
            ExprKind::Binary(op, left, right) => (*op, left, right),
            _ if element.stays_in_memory() => {
                return self.temporary_with(element, values[0]).map(|copy| self.load(&copy));
            }
            _ => return Ok(values[0]),
        };
        if let Some(how) = comparison(op) {
            return Ok(self.compare(how, values[0], values[1])?.into());
        }
        let (b, complex) = (values[1].value, |value| Complex::of(ir, value));
        Ok(match op {
            BinaryOp::Concat => return self.concatenate(values[0], values[1]),
            BinaryOp::Add => ir.sum(a, b),
            BinaryOp::Subtract if a.is_struct_value() => (complex(a) - complex(b)).value(),
            BinaryOp::Subtract => ir.sub(a, b),
            BinaryOp::Multiply if is_widened_real(left) => complex(b).map(|part| ir.mul(complex(a).re, part)).value(),
            BinaryOp::Multiply if is_widened_real(right) => complex(a).map(|part| ir.mul(part, complex(b).re)).value(),
            BinaryOp::Multiply => ir.times(a, b),
            BinaryOp::Divide if is_widened_real(right) => complex(a).map(|part| ir.div(part, complex(b).re)).value(),
            BinaryOp::Divide => ir.quotient(a, b),
            BinaryOp::Power => self.power(expr.ty, a, b, right)?,
            BinaryOp::And => ir.and(a, b),
            _ => ir.or(a, b),
        }
        .into())
    }

    /// Of two values of one intrinsic type.
    pub fn compare(&mut self, how: Compare, left: Scalar<'c>, right: Scalar<'c>) -> Lowered<Val<'c>> {
        let ir = self.ir;
        if left.length.is_some() {
            return Ok(ir.compare(how, self.order_of_texts(left, right)?, ir.word(0)));
        }
        if !left.value.is_struct_value() {
            return Ok(ir.compare(how, left.value, right.value));
        }
        let (a, b) = (Complex::of(ir, left.value), Complex::of(ir, right.value));
        let equal = ir.and(ir.equal(a.re, b.re), ir.equal(a.im, b.im));
        Ok(if how == Compare::Equal { equal } else { ir.not(equal) })
    }

    fn power(&mut self, ty: Type, base: Val<'c>, exponent: Val<'c>, written: &Expr) -> Lowered<Val<'c>> {
        let ir = self.ir;
        match written.value() {
            // Only for these does multiplying round just once, as `pow` does.
            Some(Value::Real(whole)) if [-1.0, 0.0, 1.0, 2.0].contains(whole) => {
                self.integer_power(ty, base, ir.long(*whole as i64))
            }
            _ if exponent.is_int_value() => self.integer_power(ty, base, exponent),
            _ if base.is_float_value() => Ok(ir.libdevice("pow", &[base, exponent])),
            _ => Ok(Complex::of(ir, base).pow(Complex::of(ir, exponent)).value()),
        }
    }

    fn integer_power(&mut self, ty: Type, base: Val<'c>, exponent: Val<'c>) -> Lowered<Val<'c>> {
        let (ir, one) = (self.ir, self.ir.number(ty, 1));
        let magnitude = match known(exponent) {
            Some(0) => return Ok(one),
            Some(exponent) if exponent > 0 => return Ok(ir.constant_power(base, exponent as u64)),
            Some(exponent) if !base.is_int_value() => ir.constant_power(base, exponent.unsigned_abs()),
            _ => {
                let (result, square, left) = (ir.cell(one), ir.cell(base), ir.cell(ir.abs(exponent)));
                // The last square is not used, and may overflow.
                let times = |a: Val<'c>, b| if a.is_int_value() { ir.binary(Op::Mul, a, b) } else { ir.times(a, b) };
                self.repeat_while(
                    |_| Ok(ir.is_nonzero(ir.get(left))),
                    |_| {
                        let (bits, factor, so_far) = (ir.get(left), ir.get(square), ir.get(result));
                        let odd = ir.is_nonzero(ir.and(bits, ir.like(bits, 1)));
                        ir.set(result, ir.select(odd, times(so_far, factor), so_far));
                        ir.set(square, times(factor, factor));
                        ir.set(left, ir.binary(Op::LShr, bits, ir.like(bits, 1)));
                        Ok(())
                    },
                )?;
                ir.get(result)
            }
        };
        let reciprocal = |_: &mut Self| {
            let whole = || ir.select(ir.equal(ir.abs(base), one), magnitude, ir.like(base, 0));
            Ok(if base.is_int_value() { whole() } else { ir.quotient(one, magnitude) })
        };
        self.choose_value(ir.is_negative(exponent), reciprocal, magnitude)
    }
}
