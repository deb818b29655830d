//! Intrinsic functions and subroutines whose arguments name device data.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::host::HOST_TOUCHES_DEVICE;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::{Access, Changes};
use crate::generator::{Generator, Import};
use crate::miscompiled_intrinsics::may_reverse_columns;
use crate::plan::{Plan, Space};
use crate::spelling::splice;
use crate::storage::{Storage, storage};

impl Generator<'_> {
    pub(crate) fn intrinsic_reference(
        &mut self,
        plan: &mut Plan,
        intrinsic: Intrinsic,
        args: &[Option<Expr>],
        whole: &Expr,
    ) -> Option<Text> {
        let is_extremum =
            matches!(intrinsic, Intrinsic::Maxval | Intrinsic::Minval | Intrinsic::Maxloc | Intrinsic::Minloc);
        let outer = self.converts_complex_explicitly;
        self.converts_complex_explicitly |= is_extremum;
        let text = self
            .rewrite_location_intrinsic(plan, intrinsic, args, whole)
            .or_else(|| self.normalise_transferred_logical(plan, intrinsic, args, whole))
            .or_else(|| self.rewrite_intrinsic_arguments(plan, intrinsic, args, whole));
        self.converts_complex_explicitly = outer;
        text
    }

    fn rewrite_intrinsic_arguments(
        &mut self,
        plan: &mut Plan,
        intrinsic: Intrinsic,
        args: &[Option<Expr>],
        whole: &Expr,
    ) -> Option<Text> {
        let first = args.first().and_then(Option::as_ref);
        if let Some(first) = first {
            let address = match intrinsic {
                Intrinsic::CDevloc => Some("device_pointer"),
                Intrinsic::CLoc if self.is_device(first) || self.lacks_target(first) => Some("c_pointer"),
                Intrinsic::Loc if self.is_device(first) => Some("address"),
                _ => None,
            };
            if let Some(function) = address {
                return Some(text![self.runtime(function), "(", self.start_of(plan, first), ")"]);
            }
            // gfortran 12 gives these no type if they come only through another module.
            if matches!(intrinsic, Intrinsic::CLoc | Intrinsic::CFunloc) && !self.uses_c_binding_for(intrinsic.name()) {
                let (module, name) = ("iso_c_binding".into(), intrinsic.name());
                self.imports.insert(Import { module, local: format!("fl${name}"), name: name.into() });
            }
            // One of the two may hold a key, and the other its translation.
            if let (Intrinsic::Associated, Some(Some(target))) = (intrinsic, args.get(1))
                && self.is_device(target)
                && self.may_be_key(target)
            {
                let [pointer, target] = [first, target].map(|operand| self.text_for(plan, operand, Access::Name));
                return Some(text![self.runtime("is_same"), "(", pointer, ", ", target, ")"]);
            }
            // A pointer to such a part has the strides that `point_at_part` gives it.
            if let (Intrinsic::Associated, Some(Some(target))) = (intrinsic, args.get(1))
                && let Some(strided) = self.point_at_part(plan, target)
            {
                let pointer = self.text_for(plan, first, Access::Name);
                return splice(whole.span, vec![(first.span, pointer), (target.span, strided)]);
            }
            if intrinsic == Intrinsic::IsContiguous
                && let Some(section) = self.force_packing(plan, first)
            {
                return splice(whole.span, vec![(first.span, section)]);
            }
            if plan.in_specification
                && intrinsic.class() == IntrinsicClass::Inquiry
                && let Some(text) = self.early_inquiry(plan, intrinsic, args, whole)
            {
                return Some(text);
            }
        }
        if intrinsic.class() != IntrinsicClass::Inquiry {
            self.forbid_copy_of_components(whole);
        }
        let mut changes = Changes::new();
        for (position, arg) in args.iter().enumerate() {
            let Some(arg) = arg else { continue };
            let parameter = intrinsic.parameters().nth(position);
            let is_named = match intrinsic.class() {
                IntrinsicClass::Inquiry => position == 0 || parameter.is_some_and(|it| it.takes == "*"),
                _ => intrinsic == Intrinsic::Transfer && position == 1,
            };
            // libgfortran's `matmul` crashes if the columns of its first matrix run backwards, so it gets a copy.
            if intrinsic == Intrinsic::Matmul && position == 0 && may_reverse_columns(arg) {
                changes.push((arg.span, text!["(", self.value(plan, arg), ")"]));
                continue;
            }
            if intrinsic == Intrinsic::Transfer && position == 0 {
                changes.extend(self.rewrite_transfer_source(plan, arg).map(|text| (arg.span, text)));
                continue;
            }
            self.note_change(plan, &mut changes, arg, if is_named { Access::Name } else { Access::Read });
        }
        splice(whole.span, changes)
    }

    /// Returns replacement text for the first argument of `transfer`, if it needs any.
    pub(crate) fn rewrite_transfer_source(&mut self, plan: &mut Plan, source: &Expr) -> Option<Text> {
        match &source.kind {
            _ if source.span.is_none() => None,
            // A round trip through a logical must keep every bit.
            ExprKind::Intrinsic(Intrinsic::Transfer, args) if matches!(source.ty, Type::Logical(_)) => {
                self.rewrite_intrinsic_arguments(plan, Intrinsic::Transfer, args, source)
            }
            _ if self.needs_packed_source(source) => Some(text!["(", self.value(plan, source), ")"]),
            _ => self.changed(plan, source, Access::Read),
        }
    }

    /// An inquiry in a declaration, about a variable that is not allocated until the declarations end.
    fn early_inquiry(
        &mut self,
        plan: &mut Plan,
        intrinsic: Intrinsic,
        args: &[Option<Expr>],
        whole: &Expr,
    ) -> Option<Text> {
        let array = args.first()?.as_ref()?;
        let id = array.root().filter(|id| self.program[*id].scope == Some(self.scope))?;
        let Shape::Explicit(dims) = &self.variable(Some(id))?.shape else { return None };
        if !matches!(storage(self.program, id), Storage::OnEntry { .. }) || intrinsic == Intrinsic::Len {
            return None;
        }
        let dims = match intrinsic.argument(args, "dim").map(Expr::as_integer) {
            None if intrinsic == Intrinsic::Size => Some(&dims[..]),
            Some(Some(dim @ 1..)) => dims.get(dim as usize - 1..dim as usize),
            _ => None,
        };
        let (Some(dims), ExprKind::Var(_)) = (dims, &array.kind) else {
            let what = format!("`{}` in a declaration", self.shown(whole.span));
            self.unsupported(whole.span, what, format!("repeat the bounds of `{}` here", self.program[id].name));
            return None;
        };
        let (int, max, merge) = (self.intrinsic("int"), self.intrinsic("max"), self.intrinsic("merge"));
        let factors = dims.iter().map(|dim| {
            let [lower, upper] =
                [&dim.lower, &dim.upper].map(|bound| text![&int, "(", self.value(plan, bound), ", 8)"]);
            let is_empty = text![&upper, " < ", &lower];
            match intrinsic {
                Intrinsic::Lbound => text![&merge, "(1_8, ", lower, ", ", is_empty, ")"],
                Intrinsic::Ubound => text![&merge, "(0_8, ", upper, ", ", is_empty, ")"],
                _ => text![&max, "(", upper, " - ", lower, " + 1, 0_8)"],
            }
        });
        Some(text![&int, "(", Text::join(factors.collect::<Vec<_>>(), "*"), format!(", {})", whole.ty.kind()?)])
    }

    pub(crate) fn intrinsic_call(
        &mut self,
        plan: &mut Plan,
        intrinsic: Intrinsic,
        args: &[Option<Expr>],
        head: Span,
    ) -> Option<Text> {
        let mut changes = Changes::new();
        for (parameter, arg) in intrinsic.parameters().zip(args) {
            let Some(arg) = arg else { continue };
            let is_device_pointer = arg.ty.derived().is_some_and(|id| self.program[id].name == "c_devptr");
            match (intrinsic, parameter.name) {
                (Intrinsic::CFPointer, "cptr") if is_device_pointer => {
                    changes.push((arg.span, text![self.runtime("as_c_pointer"), "(", self.value(plan, arg), ")"]));
                }
                (Intrinsic::CFPointer, "fptr")
                    if self.space(arg) != Space::Host
                        && self.variable(arg.whole()).is_some_and(|it| it.allocatable) =>
                {
                    changes.push((arg.span, self.borrowing_pointer(plan, arg).into()));
                }
                (Intrinsic::Mvbits, "to") | (_, "stat" | "errmsg") => {
                    self.note_change(plan, &mut changes, arg, Access::Update)
                }
                (Intrinsic::MoveAlloc, _) | (_, "fptr") => self.note_change(plan, &mut changes, arg, Access::Name),
                _ => self.note_change(plan, &mut changes, arg, Access::Read),
            }
        }
        if let (Intrinsic::MoveAlloc, [Some(from), Some(to), ..]) = (intrinsic, args)
            && self.space(from) != self.space(to)
        {
            if self.is_device(from) || self.is_device(to) {
                let title =
                    format!("only one of `{}` and `{}` is on the device", self.shown(from.span), self.shown(to.span));
                self.refuse(HOST_TOUCHES_DEVICE, head, title, "assign it, and then deallocate the source");
            }
            self.relocate_afterwards(plan, to);
        }
        splice(head, changes)
    }
}
