//! Actual arguments, in a form that gfortran takes for their dummies and passes without touching device memory.

use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::allocation::relocate;
use crate::expressions::Access;
use crate::generator::Generator;
use crate::host_arguments::requires_contiguous;
use crate::plan::{Action, Indirect, Plan, Space};
use crate::spelling::{deferred, dimensions};
use crate::storage::is_device_variable;
use crate::views::{has_vector_subscript, is_subobject_array};

impl Generator<'_> {
    pub(crate) fn argument(
        &mut self,
        plan: &mut Plan,
        callee: &Procedure,
        dummy: Option<&Variable>,
        actual: &Expr,
    ) -> Option<Text> {
        let is_kernel = callee.runs_on.is_kernel();
        if let Some(text) =
            dummy.filter(|dummy| dummy.value).and_then(|dummy| self.mismatched_value(plan, dummy, actual))
        {
            return Some(text);
        }
        if dummy.is_some_and(|dummy| dummy.value) || matches!(callee.form, ProcedureForm::StatementFunction(_)) {
            if !is_kernel && actual.root().is_some() {
                self.forbid_copy_of_components(actual);
            }
            return self.changed(plan, actual, Access::Read);
        }
        if dummy.is_some_and(Variable::is_indirect) {
            return self.changed(plan, actual, Access::Name);
        }
        if dummy.is_some_and(|dummy| dummy.takes_managed_temporary(actual)) && !self.is_device(actual) {
            return Some(self.managed_temporary(plan, actual).into());
        }
        let is_device = self.is_device(actual);
        let takes_device = self.program.is_use_device(actual)
            || dummy.is_none_or(|dummy| {
                is_kernel || is_device_variable(dummy) || dummy.ignore.device || dummy.ty == Type::Assumed
            });
        let is_read_only = dummy.is_some_and(|dummy| dummy.intent == Some(Intent::In));
        // The host's copy of a procedure for both sides reads its dummies on the host.
        // A device version that the user did not ask for must not change what the host passes.
        let is_for_both =
            callee.runs_on == RunsOn::HostAndDevice && callee.routine.as_ref().is_none_or(|it| !it.implied);
        let reads_on_host = callee.elemental || is_for_both && !dummy.is_some_and(is_device_variable);
        if is_device && (!takes_device || reads_on_host && !dummy.is_some_and(is_device_variable)) {
            return self.changed(plan, actual, if is_read_only { Access::Read } else { Access::Update });
        }
        let wants_contiguous = requires_contiguous(callee, dummy);
        // gfortran's own temporary would be in host memory.
        let is_for_kernels = |dummy: &Variable| {
            is_device_variable(dummy) || dummy.memory == Some(Memory::Managed) && !has_vector_subscript(actual)
        };
        let is_for_device =
            is_device || self.program.is_managed_data(actual) && (is_kernel || dummy.is_some_and(is_for_kernels));
        if is_for_device && (has_vector_subscript(actual) || self.is_part_pointer(actual)) {
            let what = format!("passing `{}`, whose elements are scattered,", self.shown(actual.span));
            self.unsupported(actual.span, what, "assign it to a device array first, and pass that");
            return None;
        }
        let is_packed = is_for_device
            && actual.rank > 0
            && (is_subobject_array(actual) || wants_contiguous && !self.is_simply_contiguous(actual));
        let is_ours = is_kernel
            || matches!(callee.form, ProcedureForm::Module | ProcedureForm::Internal)
                && callee.bind_name.is_none()
                && dummy.is_some_and(is_device_variable);
        let is_translated = is_device && !is_ours && self.may_be_key(actual);
        let disguise = dummy.and_then(|dummy| self.disguise(dummy, actual));
        if let (Some((Type::Unlimited | Type::Derived(_), 0)), Type::Unlimited | Type::Class(_)) = (disguise, actual.ty)
            && actual.whole().is_some()
            && !matches!(actual.rank, 0 | ANY_RANK)
        {
            // A pointer would lose the dynamic type, which the first element keeps.
            let (array, lbound) =
                (self.changed(plan, actual, Access::Name).unwrap_or(actual.span.into()), self.intrinsic("lbound"));
            let first = (1..=actual.rank).map(|dimension| text![&lbound, "(", &array, format!(", {dimension})")]);
            return Some(text![&array, "(", Text::join(first, ", "), ")"]);
        }
        let is_describable =
            actual.rank != ANY_RANK && !matches!(actual.ty, Type::Class(_) | Type::Unlimited | Type::Assumed);
        let loses_type = dummy.is_some_and(|dummy| dummy.ty == Type::Unlimited) && self.is_function_name(actual);
        if disguise.is_none()
            && !(is_describable && (is_packed || is_translated || loses_type || self.is_refused_element(dummy, actual)))
        {
            let section = wants_contiguous.then(|| self.force_packing(plan, actual)).flatten();
            return section.or_else(|| self.changed(plan, actual, Access::Name));
        }
        // An element stands for the rest of its array.
        let is_sequence = dummy.is_some_and(|dummy| matches!(dummy.shape, Shape::Explicit(_) | Shape::AssumedSize(..)));
        let own_rank =
            if is_sequence { actual.rank.max(dummy.map_or(0, |dummy| dummy.shape.rank()).min(1)) } else { actual.rank };
        let (ty, rank) = disguise.unwrap_or((actual.ty, own_rank));
        let pointer = self.through_pointer(plan, actual, ty, rank, is_read_only);
        // Libraries take a null array for none. gfortran would refuse our pointer by its name, but not a section of it.
        let is_section = self.options.checks_pointers && rank > 0 && !dummy.is_some_and(|dummy| dummy.optional);
        Some(text![pointer, if is_section { deferred(rank) } else { String::new() }])
    }

    fn require_steady(&mut self, plan: &Plan, actual: &Expr) {
        if self.varies(plan, actual) {
            let what = format!("passing `{}`, which changes within the statement,", self.shown(actual.span));
            self.unsupported(actual.span, what, "make the call in a `do` loop");
        }
    }

    fn managed_temporary(&mut self, plan: &mut Plan, value: &Expr) -> String {
        self.require_steady(plan, value);
        let (text, holder) = (self.value(plan, value), self.holder(plan, value, value.rank));
        plan.statement(text![&holder, " = ", text]);
        let view = self.view_of_text(plan, holder.as_str().into(), Space::Managed, self.label(value));
        let ty = self.spell_type(value.ty, "1", value.span);
        let object = Indirect { object: holder.as_str().into(), ty, rank: value.rank, is_pointer: false };
        relocate(plan, object, &view, Space::Managed, value.span);
        holder
    }

    /// PGI lets an element of a pointer or an assumed-shape array stand for the rest of it, and gfortran does not.
    fn is_refused_element(&self, dummy: Option<&Variable>, actual: &Expr) -> bool {
        let is_sequence = |dummy: &Variable| {
            matches!(dummy.shape, Shape::Explicit(_) | Shape::AssumedSize(..)) && dummy.ty != Type::Assumed
        };
        let is_strided = |array: &Variable| array.pointer || matches!(array.shape, Shape::Assumed(_));
        let is_element = actual.rank == 0 && matches!(actual.kind, ExprKind::Index { .. });
        is_element
            && !matches!(actual.ty, Type::Character(_))
            && dummy.is_some_and(is_sequence)
            && self.variable(actual.last_name()).is_some_and(is_strided)
    }

    /// What a `value` dummy gets, if `actual` matches it only by `ignore_tkr`.
    fn mismatched_value(&mut self, plan: &mut Plan, dummy: &Variable, actual: &Expr) -> Option<Text> {
        if !(dummy.ignore.ty || dummy.ignore.kind) || dummy.ty == actual.ty {
            return None;
        }
        match (dummy.ty, actual.ty, dummy.ty.derived().map(|id| self.program[id].name.as_str())) {
            (Type::Integer(kind), Type::Integer(_), _) => {
                Some(text![self.intrinsic("int"), "(", self.value(plan, actual), format!(", {kind})")])
            }
            (_, _, Some("c_funptr")) if matches!(actual.kind, ExprKind::Procedure(_)) => {
                Some(text![self.import("iso_c_binding", "c_funloc"), "(", actual.span, ")"])
            }
            (_, _, Some("c_ptr"))
                if self.is_viewable(actual) && (actual.rank == 0 || self.is_simply_contiguous(actual)) =>
            {
                let is_address = actual.ty.derived().is_some_and(|id| self.program[id].name == "c_devptr");
                let function = self.runtime(if is_address { "as_c_pointer" } else { "c_pointer" });
                Some(text![function, "(", self.start_of(plan, actual), ")"])
            }
            _ => None,
        }
    }

    /// The type and rank in which `actual` must appear, if it matches its dummy only by `ignore_tkr`.
    fn disguise(&self, dummy: &Variable, actual: &Expr) -> Option<(Type, u8)> {
        let Ignore { ty, kind, rank, .. } = dummy.ignore;
        if !(ty || kind || rank) || matches!(actual.ty, Type::Unknown | Type::None | Type::Boz) {
            return None;
        }
        let fits_type = match (dummy.ty, actual.ty.derived()) {
            (Type::Assumed | Type::Unlimited, _) => true,
            (Type::Class(ancestor), Some(id)) => self.program.extends(id, ancestor),
            (wanted, _) => wanted == actual.ty,
        };
        let fits_rank = match dummy.shape {
            Shape::AssumedRank => true,
            Shape::AssumedSize(..) if dummy.ty == Type::Assumed => true,
            _ => actual.rank == dummy.shape.rank(),
        };
        let ty = match dummy.ty {
            _ if fits_type => actual.ty,
            Type::Class(id) => Type::Derived(id),
            wanted => wanted,
        };
        let rank = if dummy.shape == Shape::AssumedRank || fits_rank && actual.rank > 0 {
            actual.rank
        } else {
            dummy.shape.rank()
        };
        (!fits_type || !fits_rank).then_some((ty, rank))
    }

    /// A contiguous pointer to `actual`, or to a copy of it in the same kind of memory.
    fn through_pointer(&mut self, plan: &mut Plan, actual: &Expr, ty: Type, rank: u8, is_read_only: bool) -> String {
        self.require_steady(plan, actual);
        let view = match (&actual.kind, actual.ty) {
            (ExprKind::Const(Value::Character(_)), _)
            | (ExprKind::Binary(..) | ExprKind::Call(_) | ExprKind::Intrinsic(..), Type::Character(_))
                if actual.rank == 0 =>
            {
                let text = self.value(plan, actual);
                let holder = self.temporary(plan, "character(len=:), allocatable", "");
                plan.statement(text![&holder, " = ", text]);
                self.view_of_text(plan, holder.into(), Space::Host, self.label(actual))
            }
            _ => self.view_of_value(plan, actual, actual),
        };
        let packed = self.new_view(plan);
        plan.push(Action::Pack { packed: packed.clone(), view: view.clone(), rank, site: actual.span });
        let length = self.variable(actual.last_name()).and_then(|variable| variable.length.as_ref()?.constant());
        let ty = self.spell_type(ty, &length.filter(|_| ty == actual.ty).unwrap_or(1).to_string(), actual.span);
        let attributes = if rank > 0 { ", pointer, contiguous" } else { ", pointer" };
        let pointer = self.temporary(plan, format!("{}{attributes}", ty.text), &deferred(rank));
        plan.statement(format!("allocate({pointer}{})", dimensions(rank, |_| "1".into())));
        let object = Indirect { object: pointer.as_str().into(), ty, rank, is_pointer: true };
        plan.push(Action::Adopt { object, view: packed.clone() });
        if actual.rank > 0
            && self.is_viewable(actual)
            && (is_subobject_array(actual) || !self.is_simply_contiguous(actual))
        {
            plan.afterwards.push(Action::Unpack { packed, view, copies_back: !is_read_only, site: actual.span });
        }
        pointer
    }

    /// gfortran can tell that it is contiguous, so it passes the address without a look at the data.
    pub(crate) fn is_simply_contiguous(&self, designator: &Expr) -> bool {
        let is_contiguous = self.variable(designator.last_name()).is_some_and(|variable| {
            variable.contiguous
                || variable.allocatable && variable.role != Role::Associate
                || matches!(variable.shape, Shape::Explicit(_) | Shape::AssumedSize(..))
                    && variable.role != Role::Associate
        });
        is_contiguous && has_contiguous_subscripts(designator)
    }
}

/// Whether `designator` is contiguous if the array of which it is a section is.
pub(crate) fn has_contiguous_subscripts(designator: &Expr) -> bool {
    let ExprKind::Index { subscripts, .. } = &designator.kind else { return true };
    let is_unit = |step: &Option<Box<Expr>>| step.as_ref().is_none_or(|step| step.as_integer() == Some(1));
    let is_whole =
        |subscript: &&Subscript| matches!(subscript, Subscript::Range { start: None, end: None, step: None });
    let mut rest = subscripts.iter().skip_while(is_whole).peekable();
    rest.next_if(|subscript| matches!(subscript, Subscript::Range { step, .. } if is_unit(step)));
    rest.all(|subscript| matches!(subscript, Subscript::At(at) if at.rank == 0))
}
