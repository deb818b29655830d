//! Host expressions that name device data: which of their parts need new text.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::host::HOST_TOUCHES_DEVICE;
use fortlift_outline::Outcome;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::generator::Generator;
use crate::plan::{Action, Indirect, Plan, Space};
use crate::spelling::{deferred, splice};

/// What a statement does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// It may be read, and may be defined.
    Update,
    /// Only its address, bounds or status matter.
    Name,
}

/// New text for parts of an expression or statement.
pub(crate) type Changes = Vec<(Span, Text)>;

impl Generator<'_> {
    /// Text that gives the value on the host.
    pub(crate) fn value(&mut self, plan: &mut Plan, expr: &Expr) -> Text {
        self.text_for(plan, expr, Access::Read)
    }

    pub(crate) fn text_for(&mut self, plan: &mut Plan, expr: &Expr, access: Access) -> Text {
        if expr.span.is_none() {
            return self.unwritten(plan, expr);
        }
        self.changed(plan, expr, access).unwrap_or_else(|| expr.span.into())
    }

    pub(crate) fn note_change(&mut self, plan: &mut Plan, changes: &mut Changes, expr: &Expr, access: Access) {
        if !expr.span.is_none() {
            changes.extend(self.changed(plan, expr, access).map(|text| (expr.span, text)));
        }
    }

    /// `None` if the user's text will do.
    pub(crate) fn changed(&mut self, plan: &mut Plan, expr: &Expr, access: Access) -> Option<Text> {
        if let Some(name) = self.held_subscripts.get(&expr.span) {
            return Some(name.as_str().into());
        }
        if let Some(text) = self.offloaded(plan, expr) {
            return Some(text);
        }
        if access != Access::Name && self.is_device(expr) {
            return Some(self.on_host(plan, expr, access));
        }
        if let Some(text) = self.evaluate_recursive_expression(plan, expr) {
            return Some(text);
        }
        let mut changes = Changes::new();
        match &expr.kind {
            ExprKind::Var(_) => return self.view_name(expr),
            ExprKind::Const(_) | ExprKind::Procedure(_) | ExprKind::Opaque => {}
            ExprKind::Intrinsic(Intrinsic::Present, _) => {}
            ExprKind::Index { .. }
            | ExprKind::Component { .. }
            | ExprKind::ComplexPart { .. }
            | ExprKind::Substring { .. } => self.designator_changes(plan, &mut changes, expr, None),
            ExprKind::Call(call) => {
                return self
                    .evaluate_function_early(plan, call, expr)
                    .or_else(|| self.call(plan, call, expr.span, false));
            }
            ExprKind::Intrinsic(intrinsic, args) => return self.intrinsic_reference(plan, *intrinsic, args, expr),
            ExprKind::Convert(operand)
                if self.converts_complex_explicitly
                    && matches!((operand.ty, expr.ty), (Type::Complex(_), Type::Complex(_))) =>
            {
                let text = self.value(plan, operand);
                return Some(self.convert_explicitly(text, expr.ty));
            }
            ExprKind::Convert(operand) => {
                let text = self.changed(plan, operand, Access::Read)?;
                let is_extension = self.program.extensions.contains(&(expr.span, Extension::IntegerAsLogical));
                self.mended_conditions.extend(is_extension.then_some(expr.span));
                return Some(if is_extension { self.convert_to_logical(text) } else { text });
            }
            ExprKind::Array { items, length } => {
                self.forbid_copy_of_components(expr);
                self.item_changes(plan, &mut changes, items, Access::Read);
                length.iter().for_each(|length| self.note_change(plan, &mut changes, length, Access::Read));
            }
            ExprKind::Structure(values) => self.structure_changes(plan, &mut changes, expr, values),
            // It may have been written as `==`, which binds more tightly.
            ExprKind::Binary(BinaryOp::Eqv | BinaryOp::Neqv, left, right) => {
                [left, right].into_iter().for_each(|side| self.note_operand_change(plan, &mut changes, side));
                return splice(expr.span, changes).map(|text| text!["(", text, ")"]);
            }
            ExprKind::Negate(_) | ExprKind::Not(_) | ExprKind::Binary(..) | ExprKind::Paren(_) => {
                self.forbid_copy_of_components(expr);
                expr.children().into_iter().for_each(|child| self.note_operand_change(plan, &mut changes, child));
            }
        }
        splice(expr.span, changes)
    }

    fn offloaded(&mut self, plan: &mut Plan, expr: &Expr) -> Option<Text> {
        let offload = self.offloads.expression(expr)?;
        let Outcome::Value { ty, length, .. } = offload.outcome else { return None };
        if plan.mirrors_all || plan.in_specification || self.varies(plan, expr) {
            return None;
        }
        let ty = self.type_text(ty, expr.span);
        let result = self.temporary(plan, ty, &length.map(|length| format!("({length})")).unwrap_or_default());
        self.offload_expression(plan, offload, &result);
        Some(result.into())
    }

    /// Calls each function in the subscripts ahead of the statement, if the plan may name the designator twice.
    pub(crate) fn hold_subscripts(&mut self, plan: &mut Plan, designator: &Expr) {
        let is_indirect = self.variable(designator.whole()).is_some_and(Variable::is_indirect);
        let is_named_twice = is_indirect && self.space(designator) != Space::Host
            || self.needs_table(designator.ty, Space::Host)
            || self.contains_recursive_type(designator.ty);
        if !is_named_twice {
            return;
        }
        let parts = designator.parts().filter(|part| part.base().is_some());
        for subscript in parts.flat_map(|part| part.children().into_iter().skip(1)) {
            if subscript.rank == 0 && matches!(subscript.ty, Type::Integer(_)) && self.calls_impure_function(subscript)
            {
                self.held_subscripts.remove(&subscript.span);
                let (value, name) = (self.value(plan, subscript), self.temporary(plan, "integer(8)", ""));
                plan.statement(text![&name, " = ", value]);
                self.held_subscripts.insert(subscript.span, name);
            }
        }
    }

    pub(crate) fn calls_impure_function(&self, expr: &Expr) -> bool {
        let is_impure = |call: &Call| self.program[call.procedure].procedure().is_some_and(|it| !it.pure);
        expr.any(&mut |part| matches!(&part.kind, ExprKind::Call(call) if is_impure(call)))
    }

    pub(crate) fn varies(&self, plan: &Plan, expr: &Expr) -> bool {
        expr.any(&mut |part| matches!(part.kind, ExprKind::Var(id) if plan.varying.contains(&id)))
    }

    /// The changes to a designator's subscripts. Those of `skipped`, one of its bases, are left out.
    pub(crate) fn designator_changes(
        &mut self,
        plan: &mut Plan,
        changes: &mut Changes,
        designator: &Expr,
        skipped: Option<&Expr>,
    ) {
        for part in designator.parts() {
            if skipped.is_some_and(|skipped| std::ptr::eq(part, skipped)) {
                return;
            }
            let Some(base) = part.base() else { return self.note_change(plan, changes, part, Access::Name) };
            if let ExprKind::Component { component, .. } = part.kind
                && self.is_device(base)
                && self.variable(Some(component)).is_none_or(Variable::is_indirect)
            {
                let (name, parent) = (&self.program[component].name, self.shown(base.span));
                let title = format!("host code cannot reach `{name}`, since `{parent}` is in device memory");
                let help = format!("declare `{parent}` as `managed`, or keep it on the host with `device` components");
                self.refuse(HOST_TOUCHES_DEVICE, part.span, title, help);
            }
            for subscript in part.children().into_iter().skip(1) {
                self.note_change(plan, changes, subscript, Access::Read);
            }
        }
    }

    pub(crate) fn item_changes(&mut self, plan: &mut Plan, changes: &mut Changes, items: &[Item], access: Access) {
        for item in items {
            match item {
                Item::Expr(expr) => {
                    self.note_change(plan, changes, expr, access);
                    if access == Access::Update {
                        plan.varying.extend(expr.root());
                    }
                }
                Item::Loop(range, inner) => {
                    range.operands().into_iter().for_each(|bound| self.note_change(plan, changes, bound, Access::Read));
                    plan.varying.push(range.variable);
                    self.item_changes(plan, changes, inner, access);
                }
            }
        }
    }

    fn structure_changes(&mut self, plan: &mut Plan, changes: &mut Changes, whole: &Expr, values: &[Option<Expr>]) {
        let program = self.program;
        let definition = whole.ty.derived().and_then(|id| program[id].derived_type());
        for (component, value) in definition.into_iter().flat_map(|definition| &definition.components).zip(values) {
            let Some(value) = value else { continue };
            let variable = program[*component].variable();
            let is_null = matches!(value.kind, ExprKind::Intrinsic(Intrinsic::Null, _) | ExprKind::Const(Value::Null));
            if variable.is_some_and(|it| it.allocatable && crate::storage::is_device_variable(it)) && !is_null {
                let name = &program[*component].name;
                let what = format!("a value for the device component `{name}` in a structure constructor");
                self.unsupported(value.span, what, format!("assign `{name}` in a statement of its own"));
            } else if variable.is_some_and(|variable| !variable.pointer) && !is_null {
                if !matches!(value.kind, ExprKind::Structure(_)) {
                    self.forbid_copy_of_components(value);
                }
                if variable.is_some_and(|it| it.allocatable) && self.needs_packed_component(value) {
                    changes.push((value.span, text!["(", self.value(plan, value), ")"]));
                } else {
                    self.note_change(plan, changes, value, Access::Read);
                }
            } else if let Some(pointer) = variable.filter(|_| self.is_device(value) && self.may_be_key(value))
                && !plan.in_specification
                && !self.varies(plan, value)
            {
                changes.push((value.span, self.translated_target(plan, pointer, value).into()));
            } else {
                self.note_change(plan, changes, value, Access::Name);
            }
        }
    }

    /// A pointer like `component` to the device memory of `target`. Nothing translates a key within a parent's bytes.
    fn translated_target(&mut self, plan: &mut Plan, component: &Variable, target: &Expr) -> String {
        let ty = self.dummy_type(component, target.span);
        let pointer = self.temporary(plan, format!("{}, pointer", ty.text), &deferred(target.rank));
        let text = self.text_for(plan, target, Access::Name);
        plan.statement(text![&pointer, " => ", text]);
        let object = pointer.as_str().into();
        plan.push(Action::Translate(Indirect { object, ty, rank: target.rank, is_pointer: true }));
        pointer
    }

    /// Refuses an expression whose value gfortran would build by copying device components.
    pub(crate) fn forbid_copy_of_components(&mut self, expr: &Expr) {
        if self.may_own_device_data(expr.ty) {
            let what = format!("copying the device components of `{}` within an expression", self.shown(expr.span));
            self.unsupported(expr.span, what, "copy each such value by an assignment of its own");
        }
    }

    /// Text for a place where no statement can come first.
    pub(crate) fn in_specification(&mut self, expr: &Expr, access: Access) -> Text {
        self.changed_in_specification(expr, access).unwrap_or_else(|| expr.span.into())
    }

    pub(crate) fn changed_in_specification(&mut self, expr: &Expr, access: Access) -> Option<Text> {
        let mut plan = Plan { in_specification: true, ..Plan::default() };
        let text = self.changed(&mut plan, expr, access);
        if !plan.is_empty() {
            let title =
                format!("`{}` needs a transfer from the device, which cannot happen here", self.shown(expr.span));
            self.refuse(
                HOST_TOUCHES_DEVICE,
                expr.span,
                title,
                "compute it into a host variable in an earlier statement",
            );
        }
        text
    }
}
