//! Logicals that hold a value other than 0 or 1, which `-Munixlogical` makes true.
//!
//! gfortran's operators work on single bits: its `.not.` of a logical that holds 2 is 3, which is true too.

use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::{Access, Changes};
use crate::generator::Generator;
use crate::plan::Plan;
use crate::spelling::splice;

impl Generator<'_> {
    /// Under `-Munixlogical`, returns a `transfer` to a logical as a transfer to an integer that is compared with zero.
    pub(crate) fn normalise_transferred_logical(
        &mut self,
        plan: &mut Plan,
        intrinsic: Intrinsic,
        args: &[Option<Expr>],
        whole: &Expr,
    ) -> Option<Text> {
        let (Intrinsic::Transfer, Type::Logical(kind), [Some(source), Some(mold), size]) = (intrinsic, whole.ty, args)
        else {
            return None;
        };
        if !self.program.nonzero_is_true || mold.span.is_none() {
            return None;
        }
        let integer_mold = if mold.rank > 0 { format!("[0_{kind}]") } else { format!("0_{kind}") };
        let mut changes = Changes::new();
        changes.extend(self.rewrite_transfer_source(plan, source).map(|text| (source.span, text)));
        changes.push((mold.span, integer_mold.into()));
        size.iter().for_each(|size| self.note_change(plan, &mut changes, size, Access::Read));
        Some(self.compare_with_zero(splice(whole.span, changes)?, kind))
    }

    /// Adds any replacement text for `operand`, which an intrinsic operator reads, to `changes`.
    pub(crate) fn note_operand_change(&mut self, plan: &mut Plan, changes: &mut Changes, operand: &Expr) {
        let unconverted = match &operand.kind {
            ExprKind::Convert(inner) if matches!((inner.ty, operand.ty), (Type::Logical(_), Type::Logical(_))) => inner,
            _ => operand,
        };
        let (Type::Logical(kind), true) = (unconverted.ty, self.needs_normalising(plan, unconverted)) else {
            return self.note_change(plan, changes, operand, Access::Read);
        };
        let (transfer, value) = (self.intrinsic("transfer"), self.value(plan, unconverted));
        let bits = if unconverted.rank == 0 {
            text![transfer, "(", value, format!(", 0_{kind})")]
        } else {
            let elements = text![transfer, "(", &value, format!(", [0_{kind}])")];
            text![self.intrinsic("reshape"), "(", elements, ", ", self.intrinsic("shape"), "(", value, "))"]
        };
        changes.push((unconverted.span, self.compare_with_zero(bits, kind)));
    }

    /// Whether other code may have stored an integer in `operand`. An array is copied to normalise it, so only an
    /// `equivalence` justifies that.
    fn needs_normalising(&self, plan: &Plan, operand: &Expr) -> bool {
        if !self.program.nonzero_is_true || plan.in_specification || !self.allows_statements || operand.span.is_none() {
            return false;
        }
        match self.variable(operand.root()) {
            Some(variable) if operand.rank == 0 => variable.role != Role::Constant,
            Some(variable) => variable.equivalenced && !self.calls_impure_function(operand),
            None => operand.rank == 0 && matches!(operand.kind, ExprKind::Call(_)),
        }
    }

    fn compare_with_zero(&mut self, integer: Text, kind: u8) -> Text {
        let comparison = self.convert_to_logical(integer);
        self.convert_explicitly(comparison, Type::Logical(kind))
    }
}
