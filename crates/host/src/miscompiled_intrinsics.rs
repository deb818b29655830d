//! References to intrinsics that gfortran or its library evaluates wrongly, and equivalent ones that they do not.

use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::Plan;
use crate::views::is_subobject_array;

/// Whether `matrix` is a section of rank 2 with a stride that may be negative.
pub(crate) fn may_reverse_columns(matrix: &Expr) -> bool {
    let ExprKind::Index { subscripts, .. } = &matrix.kind else { return false };
    let may_be_negative = |subscript: &Subscript| matches!(subscript, Subscript::Range { step: Some(step), .. } if step.as_integer().is_none_or(|step| step < 0));
    matrix.rank == 2 && subscripts.iter().any(may_be_negative)
}

impl Generator<'_> {
    /// Returns replacement text for a `maxloc`, `minloc` or `findloc` that has one of these faults:
    /// - gfortran 12 passes `kind` as `back`;
    /// - libgfortran ignores `back` if there is a `mask` and no `dim`;
    /// - libgfortran's `findloc` reads the wrong `mask` elements if there is a `dim` and the rank exceeds 2.
    pub(crate) fn rewrite_location_intrinsic(
        &mut self,
        plan: &mut Plan,
        intrinsic: Intrinsic,
        args: &[Option<Expr>],
        whole: &Expr,
    ) -> Option<Text> {
        if !matches!(intrinsic, Intrinsic::Maxloc | Intrinsic::Minloc | Intrinsic::Findloc) {
            return None;
        }
        let [array, value, dim, mask, kind, back] =
            ["array", "value", "dim", "mask", "kind", "back"].map(|name| intrinsic.argument(args, name));
        let (array, result_kind) = (array?, whole.ty.kind()?);
        let has_array_mask = mask.is_some_and(|mask| mask.rank > 0);
        let is_character = matches!(array.ty, Type::Character(_));
        // gfortran generates a correct inline loop for such an array if there is a `dim`.
        let is_vector = array.rank == 1 && !is_character;
        let ignores_back = has_array_mask && back.is_some() && dim.is_none() && !is_character;
        let is_miscompiled = match intrinsic {
            Intrinsic::Findloc => has_array_mask && dim.is_some() && array.rank > 2,
            _ => (kind.is_some() || ignores_back) && !(is_vector && dim.is_some()),
        };
        if !is_miscompiled {
            return None;
        }
        let mut options = Text::new();
        for (keyword, given) in [(", dim=", dim), (", back=", back)] {
            options
                .push(given.map(|given| text![keyword, self.text_for(plan, given, Access::Read)]).unwrap_or_default());
        }
        let array_text = self.value(plan, array);
        let mask_text = mask.map(|mask| self.value(plan, mask));
        let mask_option = mask_text.as_ref().map(|mask| text![", mask=", mask]).unwrap_or_default();
        let kind_option = format!(", kind={result_kind})");
        let searched = match value {
            Some(value) => self.value(plan, value),
            None if is_vector => {
                let name = self.intrinsic(intrinsic.name());
                return Some(text!["[", name, "(", array_text, ", dim=1", mask_option, options, kind_option, "]"]);
            }
            None if ignores_back => {
                self.reject_repeated_calls(whole, [Some(array), mask]);
                let extremum = self.intrinsic(if intrinsic == Intrinsic::Maxloc { "maxval" } else { "minval" });
                text![extremum, "(", &array_text, &mask_option, ")"]
            }
            None => {
                let (int, name) = (self.intrinsic("int"), self.intrinsic(intrinsic.name()));
                return Some(text![int, "(", name, "(", array_text, mask_option, options, ")", kind_option]);
            }
        };
        let equals = if matches!(array.ty, Type::Logical(_)) { ") .eqv. (" } else { ") == (" };
        let matches = text!["((", array_text, equals, searched, ")) .and. (", mask_text?, ")"];
        Some(text![self.intrinsic("findloc"), "(", matches, ", .true.", options, kind_option])
    }

    /// Whether `source` is an array variable that may be non-contiguous. `transfer` reads it as if it were contiguous,
    /// if it is an associate name or a part of each element.
    pub(crate) fn needs_packed_source(&self, source: &Expr) -> bool {
        self.is_packable(source) && (self.is_part_pointer(source) || !self.is_contiguous_selector(source))
    }

    /// Whether `value` is a part of each element of an array. A structure constructor ignores the distance between those
    /// parts when it copies them to an allocatable component.
    pub(crate) fn needs_packed_component(&self, value: &Expr) -> bool {
        self.is_packable(value) && (self.is_part_pointer(value) || is_subobject_array(value))
    }

    /// Whether parentheses around `array` make gfortran copy it to a contiguous temporary.
    fn is_packable(&self, array: &Expr) -> bool {
        !(matches!(array.rank, 0 | ANY_RANK) || array.span.is_none())
            && array.root().is_some()
            && !matches!(array.ty, Type::Class(_) | Type::Unlimited)
            && !self.has_allocatable_components(array.ty)
    }

    /// Reports an impure function in `operands`, which the replacement for `whole` evaluates twice.
    fn reject_repeated_calls(&mut self, whole: &Expr, operands: [Option<&Expr>; 2]) {
        if operands.into_iter().flatten().any(|operand| self.calls_impure_function(operand)) {
            let what = format!("an impure function in `{}`, with both `mask` and `back`,", self.shown(whole.span));
            self.unsupported(whole.span, what, "assign the function's result to a variable first");
        }
    }

    /// Returns `operand` converted to the numeric or logical type `ty` by an intrinsic function.
    pub(crate) fn convert_explicitly(&mut self, operand: Text, ty: Type) -> Text {
        let (name, kind) = match ty {
            Type::Integer(kind) => ("int", kind),
            Type::Real(kind) => ("real", kind),
            Type::Complex(kind) => ("cmplx", kind),
            Type::Logical(kind) => ("logical", kind),
            _ => return operand,
        };
        text![self.intrinsic(name), "(", operand, format!(", kind={kind})")]
    }
}
