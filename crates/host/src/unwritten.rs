//! Text for expressions that the user's source does not have.

use fortlift_diagnostics::Span;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::Plan;

impl Generator<'_> {
    /// An expression that the compiler made up.
    pub(crate) fn unwritten(&mut self, plan: &mut Plan, expr: &Expr) -> Text {
        match &expr.kind {
            ExprKind::Const(value) => self.literal(expr.ty, value).unwrap_or_default(),
            ExprKind::Var(id) => self.view_name(expr).unwrap_or_else(|| self.name_of(*id).into()),
            ExprKind::Convert(operand) => self.value(plan, operand),
            ExprKind::Intrinsic(intrinsic @ (Intrinsic::Lbound | Intrinsic::Ubound | Intrinsic::Size), args) => {
                let mut arguments: Vec<_> =
                    args.iter().take(2).flatten().map(|arg| self.text_for(plan, arg, Access::Name)).collect();
                arguments.push("kind=8".into());
                text![self.intrinsic(intrinsic.name()), "(", Text::join(arguments, ", "), ")"]
            }
            ExprKind::Intrinsic(Intrinsic::Conform, args) => self.check_conformance(plan, args),
            _ => self.spelt_from_parts(plan, expr),
        }
    }

    /// An expression in which outlining replaced a name, so that the user's text no longer gives it.
    fn spelt_from_parts(&mut self, plan: &mut Plan, expr: &Expr) -> Text {
        match &expr.kind {
            ExprKind::Component { base, component } => {
                // An inherited component needs no parent's name, which may be private.
                let base = base.parts().find(|part| !self.program.is_parent_component(part));
                text![
                    base.map(|base| self.text_for(plan, base, Access::Name)).unwrap_or_default(),
                    "%",
                    self.name_of(*component)
                ]
            }
            ExprKind::Index { base, subscripts } => {
                let base = self.text_for(plan, base, Access::Name);
                let mut given = |part: Option<&Expr>| part.map(|part| self.value(plan, part)).unwrap_or_default();
                let subscripts = subscripts.iter().map(|subscript| match subscript {
                    Subscript::At(at) => given(Some(at)),
                    Subscript::Range { start, end, step } => {
                        let colon = if step.is_some() { ":" } else { "" };
                        text![given(start.as_deref()), ":", given(end.as_deref()), colon, given(step.as_deref())]
                    }
                });
                text![base, "(", Text::join(subscripts.collect::<Vec<_>>(), ", "), ")"]
            }
            ExprKind::Binary(op, left, right) => {
                text!["((", self.value(plan, left), ") ", op.spelling(), " (", self.value(plan, right), "))"]
            }
            ExprKind::Negate(operand) => text!["(-(", self.value(plan, operand), "))"],
            ExprKind::Not(operand) => text!["(.not. (", self.value(plan, operand), "))"],
            ExprKind::Paren(operand) => text!["(", self.value(plan, operand), ")"],
            ExprKind::Intrinsic(which, args) => {
                let keywords = which.parameters().map(|parameter| format!("{}=", parameter.name));
                let is_positional = |position| position == 0 || matches!(which, Intrinsic::Max | Intrinsic::Min);
                let mut arguments = Vec::new();
                for (position, (arg, keyword)) in
                    args.iter().zip(keywords.chain(std::iter::repeat(String::new()))).enumerate()
                {
                    let is_named = position == 0 && which.class() == IntrinsicClass::Inquiry;
                    let access = if is_named { Access::Name } else { Access::Read };
                    let keyword = if is_positional(position) { String::new() } else { keyword };
                    arguments.extend(arg.as_ref().map(|arg| text![keyword, self.text_for(plan, arg, access)]));
                }
                text![self.intrinsic(which.name()), "(", Text::join(arguments, ", "), ")"]
            }
            _ => {
                let at = expr.children().into_iter().map(|child| child.span).fold(expr.span, Span::to);
                self.unsupported(
                    at,
                    "this use of an associate name or a statement function in a kernel loop",
                    "write it out",
                );
                Text::new()
            }
        }
    }
}
