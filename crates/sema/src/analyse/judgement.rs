//! Whether a fault is ours to report, or gfortran's.

use fortlift_diagnostics::Span;
use fortlift_syntax::ast::{self, ArgValue, ExprKind as Ast};

use super::{Analyser, Checked, Fault};
use crate::*;

/// How much of a host statement's meaning is ours.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Concern {
    /// It reads or writes data.
    Access,
    /// It may also allocate or copy deeply, so managed data and device components matter too.
    Allocation,
}

impl Analyser<'_> {
    /// Reports the fault if it is in device code or `names_device`. Else notes that `span` is left to gfortran.
    pub(super) fn judge(&mut self, fault: Fault, span: Span, names_device: bool) {
        if names_device || self.in_device_code() {
            self.diagnostics.push(*fault);
        } else {
            self.note_slip(&fault);
            self.promote_unanalysed_intrinsics(span);
            self.program.passed_through.push((span, fault.title));
        }
    }

    /// What `analyse` makes of `expr`, or else `Opaque`.
    pub(super) fn or_opaque(&mut self, expr: &ast::Expr, analyse: impl FnOnce(&mut Self) -> Checked<Expr>) -> Expr {
        analyse(self).unwrap_or_else(|fault| {
            self.judge(fault, expr.span, self.names_device(expr, Concern::Access));
            Expr::opaque(expr.span)
        })
    }

    pub(super) fn lenient(&mut self, expr: &ast::Expr) -> Expr {
        self.or_opaque(expr, |this| this.expr(expr))
    }

    pub(super) fn names_device(&self, expr: &ast::Expr, concern: Concern) -> bool {
        let names = |expr: &ast::Expr| self.names_device(expr, concern);
        match &expr.kind {
            Ast::Name(name) => self.program.lookup(self.scope, &name.text).is_some_and(|id| self.is_ours(id, concern)),
            Ast::Member { base, name } => {
                let is_that_component = |(index, symbol): (usize, &Symbol)| {
                    symbol.name == name.text
                        && symbol.variable().is_some_and(|variable| variable.role == Role::Component)
                        && self.is_ours(SymbolId(index as u32), concern)
                };
                self.names_device(base, Concern::Access)
                    || self.program.symbols.iter().enumerate().any(is_that_component)
            }
            Ast::Apply { base, args } | Ast::Coindex { base, args } => {
                names(base) || args.iter().flat_map(argument_exprs).any(|arg| self.names_device(arg, Concern::Access))
            }
            Ast::Unary(_, operand) | Ast::DefinedUnary(_, operand) | Ast::Paren(operand) => names(operand),
            Ast::Binary(_, left, right) | Ast::DefinedBinary(_, left, right) | Ast::Complex(left, right) => {
                names(left) || names(right)
            }
            Ast::Array { items, .. } => items.iter().any(names),
            Ast::ImpliedDo { items, control } => {
                items.iter().chain([&control.start, &control.end]).chain(&control.step).any(names)
            }
            Ast::Integer { .. }
            | Ast::Real { .. }
            | Ast::Logical { .. }
            | Ast::Character { .. }
            | Ast::Hollerith(_)
            | Ast::Boz(_) => false,
        }
    }

    fn is_ours(&self, id: SymbolId, concern: Concern) -> bool {
        match &self.program[id].kind {
            SymbolKind::Variable(variable) => match variable.memory {
                Some(Memory::Device | Memory::Constant | Memory::Shared | Memory::Texture) => true,
                _ if concern == Concern::Access => false,
                Some(_) => !self.options.managed,
                None => variable.ty.derived().is_some_and(|ty| self.has_device_components(ty, &mut Vec::new())),
            },
            SymbolKind::Procedure(procedure) => !procedure.runs_on.has_host_code(),
            SymbolKind::Namelist(members) => members.iter().any(|member| self.is_ours(*member, Concern::Access)),
            _ => false,
        }
    }

    fn has_device_components(&self, ty: SymbolId, seen: &mut Vec<SymbolId>) -> bool {
        let Some(definition) = self.program[ty].derived_type().filter(|_| !seen.contains(&ty)) else { return false };
        seen.push(ty);
        let owned = definition.components.iter().filter_map(|id| self.program[*id].variable()).filter(|c| !c.pointer);
        owned.into_iter().any(|component| {
            component.memory == Some(Memory::Device)
                || component.ty.derived().is_some_and(|inner| self.has_device_components(inner, seen))
        })
    }
}

pub(super) fn argument_exprs(arg: &ast::Arg) -> Vec<&ast::Expr> {
    match &arg.value {
        ArgValue::Expr(expr) | ArgValue::Builtin(_, expr) => vec![expr],
        ArgValue::Range { start, end, step } => [start, end, step].into_iter().filter_map(Option::as_deref).collect(),
        ArgValue::Star | ArgValue::Label(_) => Vec::new(),
    }
}
