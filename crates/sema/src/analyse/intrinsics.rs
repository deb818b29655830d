//! The arguments, type and rank of a reference to an intrinsic.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::sema::{ARGUMENT_MISMATCH, SHAPE_MISMATCH};
use fortlift_syntax::ast::Name;

use super::arguments::{Actual, pair};
use super::expressions::common_type;
use super::intrinsic_names::pgi_intrinsic;
use super::{Analyser, Checked, fault};
use crate::modules::BuiltinType;
use crate::*;

fn takes(parameter: &IntrinsicParameter, ty: Type) -> bool {
    let letter = match ty {
        Type::Integer(_) if parameter.takes == "k" => 'k',
        Type::Integer(_) => 'i',
        Type::Real(_) => 'r',
        Type::Complex(_) => 'z',
        Type::Logical(_) => 'l',
        Type::Character(_) => 'c',
        Type::Boz => 'b',
        _ => '*',
    };
    // A value that is converted to the first argument's type may be any number.
    parameter.takes.contains([letter, '*']) || parameter.takes.ends_with('<') && ty.is_numeric()
}

fn describe(parameter: &IntrinsicParameter) -> String {
    let words = [
        ('i', "an integer"),
        ('k', "an integer"),
        ('r', "a real"),
        ('z', "a complex"),
        ('l', "a logical"),
        ('c', "a character"),
    ];
    let taken = words.iter().filter(|(letter, _)| parameter.takes.contains(*letter)).map(|(_, word)| *word);
    taken.collect::<Vec<_>>().join(" or ")
}

impl Analyser<'_> {
    pub(super) fn intrinsic_of(&mut self, which: Intrinsic, argument: Expr, span: Span) -> Checked<Expr> {
        self.intrinsic_function(
            which,
            &Name { text: which.name().into(), span },
            vec![Actual::positional(argument)],
            span,
        )
    }

    pub(super) fn intrinsic_function(
        &mut self,
        which: Intrinsic,
        name: &Name,
        actuals: Vec<Actual>,
        span: Span,
    ) -> Checked<Expr> {
        if let (Intrinsic::Not, [Actual { keyword: None, expr, .. }]) = (which, &actuals[..])
            && let Type::Logical(_) = expr.ty
        {
            self.program.extensions.push((name.span, Extension::LogicalNot));
            return Ok(Expr::new(ExprKind::Not(Box::new(expr.clone())), expr.ty, expr.rank, span));
        }
        let which = match (which, actuals.len()) {
            (Intrinsic::Atan, 2) => Intrinsic::Atan2,
            (Intrinsic::BesselJn, 3) => Intrinsic::BesselJnRange,
            (Intrinsic::BesselYn, 3) => Intrinsic::BesselYnRange,
            _ => which,
        };
        let mut args = self.intrinsic_arguments(which, actuals, name.span)?;
        let rank = self.intrinsic_rank(which, &args, span)?;
        let mut ty = self.intrinsic_type(which, &args)?;
        if matches!(which, Intrinsic::Real | Intrinsic::Cmplx) && which.argument(&args, "kind").is_none() {
            ty = self.promote_intrinsic(&name.text, name.span, span, ty);
        }
        let DefaultKinds { integer, real } = self.program.defaults;
        let named_type = match name.text.as_str() {
            "amax0" | "amin0" | "sngl" => Some(Type::Real(real)),
            "max1" | "min1" => Some(Type::Integer(integer)),
            "dreal" => Some(Type::Real(8)),
            "int8" => Some(Type::Integer(8)),
            _ => None,
        };
        let spelling = pgi_intrinsic(&name.text).filter(|(known, _)| *known == which);
        let named_type = named_type.or(spelling.and_then(|(_, kind)| Some(ty.with_kind(kind?))));
        if let Some((_, kind)) = spelling {
            let last = Span { start: span.end - 1, end: span.end };
            self.program.extensions.push((name.span, Extension::OtherName(which)));
            self.program.extensions.extend(kind.map(|kind| (last, Extension::ImpliedKind(kind))));
        } else if which == Intrinsic::OnDevice {
            self.program.extensions.push((span, Extension::Constant(ty, Value::Logical(false))));
        }
        if let (Some(named), Intrinsic::Real | Intrinsic::Int | Intrinsic::Nint) = (named_type, which) {
            ty = named;
        }
        let inquired = args
            .first()
            .and_then(|first| first.as_ref()?.last_name())
            .filter(|_| which.class() == IntrinsicClass::Inquiry);
        if which.class() == IntrinsicClass::Inquiry {
            // Only the first argument keeps its declared bounds.
            args.iter_mut().skip(1).for_each(|arg| *arg = arg.take().map(|arg| self.constant_value(arg)));
        }
        let result = self.folded(ExprKind::Intrinsic(which, args), ty, rank, span);
        if let Some(value) = result.value().cloned() {
            if let Some(variable) =
                inquired.filter(|id| self.program[*id].variable().is_some_and(|v| v.memory.is_some()))
            {
                self.program.folded_inquiries.push(FoldedInquiry { span, variable, ty, value });
            } else if which == Intrinsic::IntPtrKind {
                self.program.extensions.push((span, Extension::Constant(ty, value)));
            }
        }
        Ok(self.converted(result, named_type.unwrap_or(ty)))
    }

    pub(super) fn intrinsic_arguments(
        &self,
        which: Intrinsic,
        mut actuals: Vec<Actual>,
        callee: Span,
    ) -> Checked<Vec<Option<Expr>>> {
        let mut parameters: Vec<_> = which.parameters().collect();
        if matches!(which, Intrinsic::Max | Intrinsic::Min) {
            parameters.resize(actuals.len().max(2), parameters[1]);
            actuals.iter_mut().for_each(|actual| actual.keyword = None);
        }
        // In `sum(a, a > 0)` the logical is the mask, though it stands where `dim` would.
        if let Some(dim) = parameters.iter().position(|parameter| parameter.name == "dim")
            && parameters.get(dim + 1).is_some_and(|next| next.name == "mask")
            && actuals
                .get(dim)
                .is_some_and(|actual| actual.keyword.is_none() && matches!(actual.expr.ty, Type::Logical(_)))
        {
            for (actual, parameter) in actuals[dim..].iter_mut().zip(&parameters[dim + 1..]) {
                actual.keyword.get_or_insert(parameter.name.into());
            }
        }
        if which == Intrinsic::Allocated {
            actuals.iter_mut().for_each(|actual| actual.keyword = None);
        }
        let names: Vec<_> = parameters.iter().map(|parameter| (parameter.name, parameter.optional)).collect();
        let paired = pair(&names, &actuals, None).map_err(|why| self.unpaired(why, &names, &actuals, callee))?;
        let mut actuals: Vec<_> = actuals.into_iter().map(|actual| Some(actual.expr)).collect();
        let keeps_names = which.class() == IntrinsicClass::Inquiry;
        let arg = |index: Option<usize>| {
            actuals[index?].take().map(|arg| if keeps_names { arg } else { self.constant_value(arg) })
        };
        let mut args: Vec<_> = paired.into_iter().map(arg).collect();

        let mut common = None;
        for (parameter, arg) in parameters.iter().zip(&args) {
            let Some(arg) = arg else { continue };
            if !takes(parameter, arg.ty) {
                return Err(self.wrong_type(arg, &describe(parameter)));
            }
            if parameter.takes.ends_with('=') {
                let so_far = common.unwrap_or(arg.ty);
                let unlike = || self.wrong_type(arg, &self.program.type_name(so_far));
                let polymorphic = so_far.derived().is_some() && so_far.derived() == arg.ty.derived();
                common = Some(common_type(so_far, arg.ty).or(polymorphic.then_some(so_far)).ok_or_else(unlike)?);
            }
        }
        let first = args.first().and_then(|first| first.as_ref()).map(|first| first.ty);
        for (parameter, arg) in parameters.iter().zip(&mut args) {
            let wanted = match parameter.takes.chars().last() {
                // `sign` has the kind of its first argument alone.
                Some('=') if which == Intrinsic::Sign => first,
                Some('=') => common,
                Some('<') => first,
                _ => None,
            };
            if let Some(ty) = wanted {
                *arg = arg.take().map(|arg| self.converted(arg, ty));
            }
        }
        self.check_variables(which, &parameters, &args)?;
        Ok(args)
    }

    /// Some intrinsics act on a variable, not on a value.
    fn check_variables(
        &self,
        which: Intrinsic,
        parameters: &[IntrinsicParameter],
        args: &[Option<Expr>],
    ) -> Checked<()> {
        let Some(Some(first)) = args.first() else { return Ok(()) };
        let whole = first.whole().and_then(|id| self.program[id].variable());
        let wanted = match which {
            Intrinsic::Allocated if !whole.is_some_and(|whole| whole.allocatable) => "an allocatable",
            Intrinsic::Present if self.program.is_use_device(first) => return Ok(()),
            Intrinsic::Present
                if whole.is_some_and(|whole| !whole.optional) || first.root().is_none() && first.ty != Type::None =>
            {
                "an optional dummy"
            }
            _ if parameters[0].name == "mem" && (first.root().is_none() || first.rank > 0) => {
                "a scalar variable or an array element"
            }
            _ => return Ok(()),
        };
        let title = format!("`{}` needs {wanted}, which `{}` is not", which.name(), self.text(first.span));
        Err(fault(ARGUMENT_MISMATCH, first.span, title, format!("pass {wanted}")))
    }

    fn intrinsic_type(&mut self, which: Intrinsic, args: &[Option<Expr>]) -> Checked<Type> {
        let DefaultKinds { integer, real } = self.program.defaults;
        let nth = |position: usize| args.get(position).and_then(Option::as_ref).map_or(Type::None, |arg| arg.ty);
        let mut builtin = |ty| Type::Derived(self.loader.builtin_type(&mut self.program, ty));
        let ty = match (which.result_type(), nth(0)) {
            _ if matches!(which, Intrinsic::BesselJnRange | Intrinsic::BesselYnRange) => nth(2),
            (ResultType::Magnitude | ResultType::Real, Type::Complex(kind)) => Type::Real(kind),
            (ResultType::First | ResultType::Magnitude, first) => first,
            (ResultType::Second, _) => nth(1),
            (ResultType::Integer, _) => Type::Integer(integer),
            (ResultType::Int32, _) => Type::Integer(4),
            (ResultType::Address, _) => Type::Integer(8),
            (ResultType::Real, _) => Type::Real(real),
            (ResultType::Double, _) => Type::Real(8),
            (ResultType::Complex, _) => Type::Complex(real),
            (ResultType::DoubleComplex, _) => Type::Complex(8),
            (ResultType::Logical, _) => Type::Logical(integer),
            (ResultType::Character, _) => Type::Character(1),
            (ResultType::Dim3, _) => builtin(BuiltinType::Dim3),
            (ResultType::CPointer, _) => builtin(BuiltinType::CPtr),
            (ResultType::CFunctionPointer, _) => builtin(BuiltinType::CFunPtr),
            (ResultType::CDevicePointer, _) => builtin(BuiltinType::CDevPtr),
            (ResultType::Nothing, _) => Type::None,
        };
        let Some(kind) = which.argument(args, "kind") else { return Ok(ty) };
        let value = self.constant_value(kind.clone()).as_integer().ok_or_else(|| self.not_constant(kind.span))?;
        self.with_valid_kind(ty, value, kind.span)
    }

    fn intrinsic_rank(&self, which: Intrinsic, args: &[Option<Expr>], span: Span) -> Checked<u8> {
        use Intrinsic::*;
        let rank = |position: usize| args.get(position).and_then(Option::as_ref).map_or(0, |arg| arg.rank);
        let require = |holds: bool, wanted: &str| {
            let title = format!("`{}` needs {wanted}", which.name());
            if holds { Ok(()) } else { Err(fault(SHAPE_MISMATCH, span, title, "check the ranks of its arguments")) }
        };
        let dim = which.argument(args, "dim").filter(|_| which != Dim);
        if let Some(value) = dim.and_then(|dim| self.constant_value(dim.clone()).as_integer()) {
            let most = i64::from(rank(0)) + i64::from(which == Spread);
            require((1..=most).contains(&value), &format!("a `dim` from 1 to {most}"))?;
        }
        if let (Some(Some(array)), Some(mask), false) = (args.first(), which.argument(args, "mask"), which == Unpack) {
            self.conforming_rank(&[array, mask])?;
        }
        let reduced = rank(0).saturating_sub(1);
        if matches!(which, All | Any | Parity | Count | Sum | Product | Maxval | Minval | Iall | Iany | Iparity | Norm2)
            || matches!(which, Maxloc | Minloc | Findloc | Size | Lbound | Ubound | Pack | Cshift | Eoshift | Reshape)
        {
            require(rank(0) > 0, "an array")?;
        }
        Ok(match which {
            _ if matches!(which.class(), IntrinsicClass::Elemental | IntrinsicClass::Host) => {
                self.conforming_rank(&args.iter().flatten().collect::<Vec<_>>())?
            }
            All | Any | Parity | Count | Sum | Product | Maxval | Minval | Iall | Iany | Iparity | Norm2 => {
                dim.map_or(0, |_| reduced)
            }
            Maxloc | Minloc | Findloc => dim.map_or(1, |_| reduced),
            Lbound | Ubound => u8::from(dim.is_none()),
            Shape | Pack | BesselJnRange | BesselYnRange => 1,
            Null | Cshift | Eoshift => rank(0),
            Unpack => rank(1),
            Spread => rank(0).saturating_add(1),
            Transfer => u8::from(rank(1) > 0 || which.argument(args, "size").is_some()),
            Transpose => require(rank(0) == 2, "a matrix").map(|()| 2)?,
            DotProduct => {
                require(rank(0) == 1 && rank(1) == 1, "two vectors")?;
                self.conforming_rank(&args.iter().flatten().collect::<Vec<_>>()).map(|_| 0)?
            }
            Matmul => {
                require(matches!((rank(0), rank(1)), (2, 1 | 2) | (1, 2)), "two matrices, or a matrix and a vector")?;
                let extents = |position: usize| fold::constant_extents(&self.program, args[position].as_ref()?);
                let agree = extents(0).zip(extents(1)).is_none_or(|(left, right)| left.last() == right.first());
                require(agree, "as many columns on the left as rows on the right")?;
                rank(0) + rank(1) - 2
            }
            Reshape => {
                let extents =
                    which.argument(args, "shape").and_then(|shape| fold::constant_extents(&self.program, shape));
                let rank = extents.and_then(|extents| extents.first().copied()).filter(|rank| (1..=15).contains(rank));
                require(rank.is_some(), "a `shape` of constant size")?;
                rank.unwrap_or(1) as u8
            }
            _ if which.class() == IntrinsicClass::Device => {
                require(args.iter().flatten().all(|arg| arg.rank == 0), "scalars").map(|()| 0)?
            }
            _ => 0,
        })
    }
}
