//! Assignments, and what may be assigned to.

use fortlift_diagnostics::codes::sema::{NOT_ASSIGNABLE, SHAPE_MISMATCH};
use fortlift_syntax::ast;

use super::calls::Purpose;
use super::judgement::Concern;
use super::{Analyser, Checked, fault};
use crate::*;

impl Analyser<'_> {
    pub(super) fn assignment(&mut self, target: &ast::Expr, value: &ast::Expr) -> Checked<StmtKind> {
        let target = self.operand(target)?;
        let value = match self.expr(value) {
            // gfortran can still evaluate a host expression into a copy of a device variable.
            Err(fault) if self.takes_any_host_value(&target) && !self.names_device(value, Concern::Access) => {
                self.judge(fault, value.span, false);
                return Ok(StmtKind::Assign(target, Expr::opaque(value.span)));
            }
            value => value?,
        };
        let plain = target.ty.derived().is_none()
            && self.is_assignable(value.ty, target.ty)
            && matches!(value.ty, Type::Logical(_)) == matches!(target.ty, Type::Logical(_))
            && (value.rank == 0 || value.rank == target.rank);
        let operands = [target, value];
        if !plain && let Some(call) = self.defined_call("assignment(=)", &operands, Purpose::Subroutine) {
            // A host procedure cannot assign on the device, where the assignment is a transfer.
            let transfers = !self.in_device_code()
                && operands.iter().any(|operand| self.program.is_device_data(operand))
                && operands[0].ty == operands[1].ty
                && !self.takes_device_data(&call);
            if !transfers {
                return Ok(StmtKind::Call(call));
            }
        }
        let [target, value] = operands;
        self.check_changeable(&target)?;
        let value = if target.rank == 0 { self.scalar(value)? } else { value };
        self.conforming_rank(&[&target, &value])?;
        if let (Type::Logical(_), Type::Integer(_)) = (target.ty, value.ty) {
            // gfortran's own conversion is always a comparison with zero.
            self.program.extensions.push((value.span, Extension::IntegerAsLogical));
        }
        let value = self.assignable(value, target.ty)?;
        Ok(StmtKind::Assign(target, value))
    }

    fn takes_any_host_value(&self, target: &Expr) -> bool {
        let reallocates =
            target.whole().and_then(|id| self.program[id].variable()).is_some_and(|whole| whole.allocatable);
        !self.in_device_code() && self.program.is_device_data(target) && target.ty.kind().is_some() && !reallocates
    }

    fn takes_device_data(&self, call: &Call) -> bool {
        let dummies = self.program[call.procedure].procedure().into_iter().flat_map(|procedure| &procedure.dummies);
        dummies.filter_map(|id| self.program[*id].variable()).any(|dummy| dummy.memory.is_some() || dummy.ignore.device)
    }

    pub(super) fn check_changeable(&self, target: &Expr) -> Checked<()> {
        let mut parts = target.parts();
        let through_pointer = parts
            .any(|part| part.last_name().and_then(|id| self.program[id].variable()).is_some_and(|part| part.pointer));
        let (why, help) = match (target.root().and_then(|id| self.program[id].variable()), &target.kind) {
            (None, ExprKind::Call(call)) if self.returns_pointer(call) => return Ok(()),
            (None, _) => ("is not a variable", "assign to a variable"),
            (Some(root), _) if root.role == Role::Constant => {
                ("is a named constant", "copy it to a variable, and change that")
            }
            _ if through_pointer || !self.in_device_code() => return Ok(()),
            (Some(root), _) if root.intent == Some(Intent::In) => {
                ("is `intent(in)`", "declare it `intent(inout)`, or change a copy")
            }
            (Some(root), _) if root.memory == Some(Memory::Constant) && !root.is_indirect() => (
                "is in constant memory, which device code only reads",
                "declare it `device`, or assign it from host code",
            ),
            _ => return Ok(()),
        };
        Err(fault(NOT_ASSIGNABLE, target.span, format!("`{}` {why}", self.text(target.span)), help))
    }

    fn returns_pointer(&self, call: &Call) -> bool {
        let result = self.program[call.procedure].procedure().and_then(|procedure| procedure.result);
        result.and_then(|result| self.program[result].variable()).is_some_and(|result| result.pointer)
    }

    pub(super) fn pointer_assignment(&mut self, pointer: &ast::Expr, target: &ast::Expr) -> Checked<StmtKind> {
        let (pointer, bounds) = self.with_new_bounds(pointer)?;
        let target = self.operand(target)?;
        if let Some(declared) = pointer.last_name().and_then(|id| self.program[id].variable()) {
            if !declared.pointer {
                let title = format!("`{}` is not a pointer", self.text(pointer.span));
                return Err(fault(
                    NOT_ASSIGNABLE,
                    pointer.span,
                    title,
                    "give it the `pointer` attribute, or assign with `=`",
                ));
            }
            let fits =
                target.ty == pointer.ty || pointer.ty.kind().is_none() && self.is_assignable(target.ty, pointer.ty);
            if target.ty != Type::None && !fits {
                return Err(self.wrong_type(&target, &self.program.type_name(pointer.ty)));
            }
            if target.ty != Type::None
                && target.rank != pointer.rank
                && bounds.iter().all(|bound| bound.upper.is_none())
            {
                let title = format!(
                    "`{}` has rank {}, but its target has rank {}",
                    self.text(pointer.span),
                    pointer.rank,
                    target.rank
                );
                return Err(fault(
                    SHAPE_MISMATCH,
                    target.span,
                    title,
                    "give the pointer new bounds, as in `p(1:n, 1:m) => a`",
                ));
            }
        }
        Ok(StmtKind::PointerAssign { pointer, bounds, target })
    }
}
