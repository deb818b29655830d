//! The intrinsic procedures, with gfortran's results.

mod bits;
mod character;
mod cuda;
mod inquiry;
mod numeric;
mod rearrange;
mod reduce;

use fortlift_diagnostics::Span;
use fortlift_sema::{Expr, Intrinsic, IntrinsicClass, Type, Value};

use crate::data::Element;
use crate::expr::{Operand, Scalar};
use crate::fault::VALUE;
use crate::lowerer::{Lowered, Lowerer};

/// A call's arguments, found by their keywords.
#[derive(Clone, Copy)]
struct Arguments<'c> {
    intrinsic: Intrinsic,
    all: &'c [Option<Expr>],
}

impl<'c> Arguments<'c> {
    fn get(self, keyword: &str) -> Option<&'c Expr> {
        self.intrinsic.argument(self.all, keyword)
    }
}

impl<'c> Lowerer<'c> {
    /// The argument at this position, which is not optional.
    fn required(&mut self, args: Arguments<'c>, position: usize) -> Lowered<&'c Expr> {
        self.expect(args.all.get(position).and_then(Option::as_ref), "an intrinsic's argument")
    }

    fn required_operand(&mut self, args: Arguments<'c>, position: usize) -> Lowered<Operand<'c>> {
        self.required(args, position).and_then(|expr| self.operand(expr))
    }

    fn optional_operand(&mut self, expr: Option<&'c Expr>, default: Operand<'c>) -> Lowered<Operand<'c>> {
        match expr {
            Some(expr) => self.operand_or(expr, default),
            None => Ok(default),
        }
    }

    fn flag(&self, value: bool) -> Operand<'c> {
        Operand::value(Element::whole_number(self.ir, Type::Logical(4)), self.ir.truth(value).into())
    }

    fn count(&self, value: i64) -> Operand<'c> {
        Operand::value(Element::whole_number(self.ir, Type::Integer(8)), self.ir.long(value).into())
    }

    fn unavailable<T>(&mut self, intrinsic: Intrinsic, span: Span) -> Lowered<T> {
        self.unsupported(
            span,
            &format!("this use of `{}`", intrinsic.name()),
            "call it in host code, and pass the result",
        )
    }

    /// What an elemental intrinsic uses in place of an absent optional dummy.
    pub fn absent_argument(
        &self,
        intrinsic: Intrinsic,
        position: usize,
        earlier: &[Option<Operand<'c>>],
    ) -> Option<Operand<'c>> {
        let first = earlier.first()?.as_ref()?;
        match (intrinsic, position) {
            (Intrinsic::Max | Intrinsic::Min, 2..) => Some(first.clone()),
            (Intrinsic::Ishftc, 2) => Some(self.count(8 * i64::from(first.element.ty.kind()?))),
            (Intrinsic::Index | Intrinsic::Scan | Intrinsic::Verify, 2) => Some(self.flag(false)),
            _ => None,
        }
    }

    pub fn elemental_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        args: &'c [Option<Expr>],
        result: Element<'c>,
        values: &[Option<Scalar<'c>>],
    ) -> Lowered<Scalar<'c>> {
        let (ir, given) = (self.ir, values.iter().flatten().copied().collect::<Vec<_>>());
        if intrinsic == Intrinsic::Merge {
            return self.choose(given[2].value, |_| Ok(given[0]), |_| Ok(given[1]));
        }
        if result.length().is_some() || given[0].length.is_some() {
            return self.character_intrinsic(intrinsic, result, values);
        }
        let (types, numbers): (Vec<_>, Vec<_>) =
            args.iter().flatten().zip(given).map(|(arg, given)| (arg.ty, given.value)).unzip();
        let has_second = args.get(1).is_some_and(Option::is_some);
        let value = numeric::convert(ir, intrinsic, result.ty, &types, &numbers, has_second)
            .or_else(|| numeric::compute(ir, intrinsic, result.ty, &numbers))
            .or_else(|| bits::compute(ir, intrinsic, result.ty, &numbers));
        value.map_or_else(|| self.unavailable(intrinsic, Span::NONE), |value| Ok(value.into()))
    }

    /// Returns the first argument of [`Intrinsic::Conform`], after comparing the extents.
    fn check_conformance(&mut self, args: Arguments<'c>, result: Element<'c>) -> Lowered<Operand<'c>> {
        let (last, other, operand) = (self.required(args, 0)?, self.required(args, 1)?, self.required(args, 2)?);
        let (last, other, [expected, actual, ..]) = (self.value(last)?, self.value(other)?, VALUE);
        let name = if let Some(Value::Character(name)) = operand.value() { &name[..] } else { &[] };
        let name = String::from_utf8_lossy(name);
        let title = format!("`{name}` has an extent of {actual}, but another array of this statement has {expected}");
        self.check_extents([last, other].map(|last| self.ir.extent(self.ir.long(0), last)), title)?;
        Ok(Operand::value(result, last.into()))
    }

    /// Any function that is not elemental.
    pub fn intrinsic_function(
        &mut self,
        intrinsic: Intrinsic,
        all: &'c [Option<Expr>],
        expr: &'c Expr,
        result: Element<'c>,
    ) -> Lowered<Operand<'c>> {
        use Intrinsic::*;
        let args = Arguments { intrinsic, all };
        match intrinsic {
            All | Any | Parity | Count | Sum | Product | Iall | Iany | Iparity | Norm2 | Maxval | Minval => {
                self.reduction(args, result)
            }
            Maxloc | Minloc | Findloc => self.location(args, result),
            DotProduct | Matmul => self.matrix_product(args, result),
            BesselJnRange => self.bessel_range(BesselJn, args, result),
            BesselYnRange => self.bessel_range(BesselYn, args, result),
            OnDevice => Ok(Operand::value(result, self.ir.truth(true).into())),
            Conform => self.check_conformance(args, result),
            UncheckedRead => {
                let source = self.required(args, 0)?;
                Ok(Operand::value(result, self.read_unchecked(source)?.into()))
            }
            Transpose => self.transpose(args),
            Reshape => self.reshape(args, expr.rank.into()),
            Spread => self.spread(args),
            Pack => self.pack(args),
            Unpack => self.unpack(args),
            Cshift | Eoshift => self.shift(args),
            Transfer => self.transfer(args, expr.rank > 0),
            Trim | Repeat => self.resized_text(args).map(|text| Operand::value(result, text)),
            _ if intrinsic.class() == IntrinsicClass::Device => {
                Ok(Operand::value(result, self.device_function(args, result)?.into()))
            }
            _ => self.inquiry(args, expr, result),
        }
    }

    fn bessel_range(&mut self, of: Intrinsic, args: Arguments<'c>, result: Element<'c>) -> Lowered<Operand<'c>> {
        let (ir, first) = (self.ir, self.required(args, 0).and_then(|order| self.long(order))?);
        let (last, x) = (self.required(args, 1).and_then(|order| self.long(order))?, self.required_operand(args, 2)?);
        let x = self.at(&x, &[])?.value;
        Ok(Operand::computed(result, vec![ir.max(ir.plus(ir.sub(last, first), 1), ir.long(0))], move |l, index| {
            let value = numeric::compute(ir, of, result.ty, &[ir.add(first, index[0]), x]);
            l.expect(value.map(Scalar::from), "a Bessel function")
        }))
    }

    pub fn intrinsic_subroutine(&mut self, intrinsic: Intrinsic, all: &'c [Option<Expr>]) -> Lowered {
        let args = Arguments { intrinsic, all };
        match intrinsic {
            Intrinsic::Mvbits => self.move_bits(args),
            Intrinsic::MoveAlloc => self.move_allocation(args),
            Intrinsic::CFPointer => self.pointer_from_address(args),
            Intrinsic::BeginLoop | Intrinsic::Iteration | Intrinsic::EndLoop | Intrinsic::Private => {
                self.mark(intrinsic, all)
            }
            _ => self.device_subroutine(args),
        }
    }
}
