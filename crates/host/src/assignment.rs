//! Assignments that are transfers.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::sema::{NOT_ASSIGNABLE, SHAPE_MISMATCH};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::{Access, Changes};
use crate::generator::Generator;
use crate::plan::{Action, Plan, Space, View};
use crate::spelling::{deferred, splice};
use crate::statements::Rewrite;
use crate::storage::{Storage, storage};

impl Generator<'_> {
    pub(crate) fn assignment(&mut self, plan: &mut Plan, target: &Expr, value: &Expr, head: Span) -> Rewrite {
        if !plan.mirrors_all && self.is_transfer(target, value) {
            self.transfer(plan, target, value, head);
            return Rewrite::Planned;
        }
        self.copy_overlapping_subscripts(target);
        let mut changes = Changes::new();
        let source = self
            .copied_source(plan, value, Some(target))
            .or_else(|| self.copy_recursive_value(plan, &[target], value, true))
            .or_else(|| self.evaluate_overlapping_value(plan, target, value));
        match source {
            Some(shadow) => changes.push((value.span, shadow)),
            None => self.note_change(plan, &mut changes, value, Access::Read),
        }
        let on_entry = target.whole().is_some_and(|id| matches!(storage(self.program, id), Storage::OnEntry { .. }));
        if on_entry && target.rank > 0 && !self.is_device(target) {
            // It is allocatable only in the host text, and must keep its memory.
            changes.push((target.span, text![target.span, deferred(target.rank)]));
        } else {
            self.note_change(plan, &mut changes, target, Access::Update);
        }
        if !self.is_device(target) && plan.varying.is_empty() {
            let is_allocatable = self.variable(target.whole()).is_some_and(|variable| variable.allocatable);
            if is_allocatable && !plan.mirrors_all && (value.rank > 0 || target.rank == 0) {
                self.relocate_afterwards(plan, target);
            }
            let ty = if matches!(target.ty, Type::Derived(_)) { target.ty } else { value.ty };
            self.relocate_components_as(plan, target, ty);
        }
        splice(head, changes).into()
    }

    fn is_transfer(&self, target: &Expr, value: &Expr) -> bool {
        if !self.is_viewable(target) || value.ty == Type::Unknown {
            return false;
        }
        let is_plain = target.ty == value.ty && !matches!(target.ty, Type::Character(_)) && self.is_viewable(value);
        let is_bytes =
            !self.has_allocatable_components(target.ty) && !matches!(target.ty, Type::Class(_) | Type::Unlimited);
        // As with NVIDIA's compiler, a copy or a fill of a managed array waits for the kernels before it.
        let is_managed = |expr: &Expr| expr.rank > 0 && self.program.is_managed_data(expr) && !self.options.managed;
        let is_fill = value.rank == 0 && (target.ty.is_numeric() || matches!(target.ty, Type::Logical(_)));
        self.is_device(target)
            || is_bytes && is_plain && (self.is_device(value) && target.rank > 0 || is_managed(value))
            || is_bytes && is_managed(target) && (is_plain || is_fill)
    }

    fn transfer(&mut self, plan: &mut Plan, target: &Expr, value: &Expr, head: Span) {
        self.check_ends(target, value);
        self.check_shallow_copy(target, value);
        let first = plan.actions.len();
        let is_fitted = self.variable(target.whole()).is_some_and(|it| it.allocatable) && value.rank == target.rank;
        let may_overlap = value.last_name() == target.last_name()
            || self.variable(value.last_name()).is_some_and(|it| it.pointer || it.role == Role::Associate)
                && self.variable(target.root()).is_some_and(|it| it.target || it.pointer);
        let from = if is_fitted && may_overlap && value.whole().is_none() && self.space(value) == self.space(target) {
            // A new allocation would free the source.
            let (text, holder) = (self.value(plan, value), self.holder(plan, target, value.rank));
            plan.statement(text![&holder, " = (", text, ")"]);
            self.view_of_text(plan, holder.into(), Space::Host, self.label(value))
        } else {
            self.view_of_value(plan, value, target)
        };
        if is_fitted {
            self.fit(plan, target, &from, head);
        }
        let to = self.view(plan, target);
        plan.push(Action::Copy { to, from, site: head });
        // PGI's programs update the device copies of arrays that a run has no use for.
        if is_fitted && [target, value].iter().all(|side| self.can_ask_if_allocated(side)) {
            let sides = [target, value]
                .map(|side| text![self.intrinsic("allocated"), "(", self.text_for(plan, side, Access::Name), ")"]);
            plan.guard_from(first, Text::join(sides, " .or. "));
        }
    }

    fn can_ask_if_allocated(&self, expr: &Expr) -> bool {
        let mut needs_work =
            |part: &Expr| part.rank == 0 && self.is_device(part) || matches!(part.kind, ExprKind::Call(_));
        self.variable(expr.whole()).is_some_and(|it| it.allocatable)
            && self.variable(expr.root()).is_some_and(|root| !root.optional)
            && !expr.any(&mut needs_work)
    }

    /// What gfortran would check, if it saw the assignment.
    fn check_ends(&mut self, target: &Expr, value: &Expr) {
        if let Some(array) = [target, value].into_iter().find(|it| self.is_assumed_size(it)) {
            let title = format!("`{}` is assumed-size, so its shape is not known", self.shown(array.span));
            self.refuse(SHAPE_MISMATCH, array.span, title, "give a section, with an upper bound in the last dimension");
        }
        let mut parts = target.parts();
        if !self.is_device(target)
            && self.variable(target.root()).is_some_and(|root| root.intent == Some(Intent::In))
            && !parts.any(|part| self.variable(part.last_name()).is_some_and(|it| it.pointer))
        {
            let title = format!("`{}` is `intent(in)`", self.shown(target.span));
            self.refuse(NOT_ASSIGNABLE, target.span, title, "declare it `intent(inout)`, or change a copy");
        }
    }

    /// A transfer copies descriptors, not what they describe. That suits a device copy of an object whose allocatable
    /// components are on the device already.
    fn check_shallow_copy(&mut self, target: &Expr, value: &Expr) {
        let is_on_host =
            |component: &Variable| component.allocatable && matches!(component.memory, None | Some(Memory::Pinned));
        let is_deferred = self.variable(target.whole()).is_some_and(|it| it.length == Some(Length::Deferred));
        let problem = if matches!(target.ty, Type::Class(_) | Type::Unlimited) || is_deferred {
            "a type or length that is not fixed"
        } else if self.program.any_component(target.ty, &is_on_host) && self.space(value) != Space::Managed {
            "allocatable components in host memory"
        } else if self.has_allocatable_components(target.ty) && !self.is_viewable(value) {
            "allocatable components that last only for this statement"
        } else {
            return;
        };
        let what = format!("assigning `{}` on the device, with {problem},", self.shown(target.span));
        self.unsupported(target.span, what, "declare it `managed`");
    }

    /// Allocates a whole allocatable anew, unless it has the shape of `shape` already. Other targets stay as they are.
    pub(crate) fn fit(&mut self, plan: &mut Plan, target: &Expr, shape: &View, site: Span) {
        if !self.variable(target.whole()).is_some_and(|variable| variable.allocatable) {
            return;
        }
        let object = self.text_for(plan, target, Access::Name);
        let is_allocated = text![self.intrinsic("allocated"), "(", &object, ")"];
        if target.rank > 0 {
            let differs = text![self.runtime("differs"), "(", &object, ", ", shape, ")"];
            let release = Action::Statement(text!["if (", differs, ") deallocate(", &object, ")"]);
            plan.push(Action::If(is_allocated.clone(), vec![release]));
        }
        let first = plan.actions.len();
        if self.space(target) == Space::Host {
            plan.statement(text!["allocate(", &object, shape.bounds(target.rank), ")"]);
        } else {
            let bounds = self.new_view(plan);
            plan.statement(text![&bounds, " = ", shape]);
            plan.statement(text!["allocate(", &object, crate::allocation::seed_bounds(target.rank), ")"]);
            self.grow(plan, target, object, bounds, Vec::new(), site);
        }
        plan.guard_from(first, text![".not. ", is_allocated]);
    }

    pub(crate) fn pointer_assignment(
        &mut self,
        plan: &mut Plan,
        stmt: &Stmt,
        pointer: &Expr,
        target: &Expr,
    ) -> Option<Text> {
        let mut changes = Changes::new();
        for (position, operand) in stmt.exprs().into_iter().enumerate() {
            match (position == 1).then(|| self.point_at_part(plan, operand)).flatten() {
                Some(strided) => changes.push((operand.span, strided)),
                None => self.note_change(
                    plan,
                    &mut changes,
                    operand,
                    if position < 2 { Access::Name } else { Access::Read },
                ),
            }
        }
        // Device code may be handed the parent's bytes, where nothing translates a key.
        let may_be_component = matches!(pointer.kind, ExprKind::Component { .. })
            || self.variable(pointer.whole()).is_some_and(|variable| variable.role == Role::Dummy);
        if may_be_component && self.is_device(target) && self.may_be_key(target) && plan.varying.is_empty() {
            let text = self.text_for(plan, pointer, Access::Name);
            plan.afterwards.extend(self.indirect(pointer, text).map(Action::Translate));
        }
        splice(stmt.head, changes)
    }
}
