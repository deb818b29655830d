//! Host arrays as actual arguments, where gfortran would pass a temporary or the wrong elements.
//!
//! OpenACC finds data by its host address, so a region in the callee would not find a temporary's original. The runtime
//! therefore passes the original storage if the dummy can describe it, and otherwise makes and tracks the temporary.

use fortlift_diagnostics::Span;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::arguments::has_contiguous_subscripts;
use crate::emit::call_with_descriptor;
use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::{Action, Indirect, Plan, View};
use crate::spelling::{deferred, long, splice};
use crate::views::{has_vector_subscript, is_subobject_array, ranked_part};

/// Whether an array that is passed to `dummy` must be contiguous. `dummy` is `None` for an implicit interface.
pub(crate) fn requires_contiguous(callee: &Procedure, dummy: Option<&Variable>) -> bool {
    !callee.elemental
        && dummy.is_none_or(|dummy| dummy.contiguous || !matches!(dummy.shape, Shape::Assumed(_) | Shape::AssumedRank))
}

/// Returns the type of `array` as a dummy that is not polymorphic receives it.
fn get_declared_type(array: &Expr) -> Type {
    if let Type::Class(id) = array.ty { Type::Derived(id) } else { array.ty }
}

impl Generator<'_> {
    /// Whether `call` may execute an OpenACC directive.
    fn may_use_openacc(&self, call: &Call) -> bool {
        let program = self.program;
        let symbol = &program[call.procedure];
        let Some(procedure) = symbol.procedure() else { return false };
        let is_dispatched = matches!(call.via, Via::Binding { dynamic: true, .. } | Via::Component { .. });
        match procedure.body {
            _ if is_dispatched => true,
            _ if procedure.runs_on.has_device_code() || symbol.is_from_library() => false,
            _ if matches!(procedure.form, ProcedureForm::StatementFunction(_)) => false,
            Some(_) => self.openacc_procedures.contains(&call.procedure),
            None => true,
        }
    }

    /// Finds the procedures of this file that may execute an OpenACC directive, directly or in a callee.
    pub(crate) fn find_openacc_procedures(&mut self) {
        let program = self.program;
        let mut callers = Vec::new();
        for scope in program.scopes.iter().filter(|_| self.options.openacc) {
            let ScopeKind::Procedure(id) = scope.kind else { continue };
            let (mut has_directive, mut calls) = (!scope.declares.is_empty(), Vec::new());
            for stmt in &scope.body {
                stmt.walk(&mut |stmt| {
                    has_directive |= matches!(stmt.kind, StmtKind::Acc(_) | StmtKind::Opaque(_));
                    if let StmtKind::Call(call) = &stmt.kind {
                        calls.push(call);
                    }
                    for expr in stmt.exprs() {
                        expr.walk(&mut |part| match &part.kind {
                            ExprKind::Call(call) => calls.push(call),
                            ExprKind::Opaque => has_directive = true,
                            _ => {}
                        });
                    }
                });
            }
            if has_directive {
                self.openacc_procedures.insert(id);
            } else {
                callers.push((id, calls));
            }
        }
        loop {
            let found: Vec<_> =
                callers.extract_if(.., |(_, calls)| calls.iter().any(|call| self.may_use_openacc(call))).collect();
            if found.is_empty() {
                return;
            }
            self.openacc_procedures.extend(found.into_iter().map(|(id, _)| id));
        }
    }

    /// Whether gfortran may pass a temporary for `actual`, the host array at `position` of `call`, to a callee that uses
    /// OpenACC.
    fn may_hide_mapped_data(&self, call: &Call, position: usize, actual: &Expr) -> bool {
        let Some(callee) = self.program[call.procedure].procedure().filter(|_| self.options.openacc) else {
            return false;
        };
        let dummy = self.variable(callee.dummies.get(position).filter(|_| callee.explicit).copied());
        let is_plain_dummy = |dummy: &Variable| {
            !(dummy.value || dummy.is_indirect() || dummy.memory.is_some() || dummy.ignore != Ignore::default())
                && dummy.ty != Type::Assumed
        };
        let is_polymorphic = |ty: Type| matches!(ty, Type::Class(_) | Type::Unlimited);
        let is_copied = match is_polymorphic(actual.ty) {
            true => dummy.is_some_and(|dummy| !is_polymorphic(dummy.ty)),
            false => {
                is_subobject_array(actual)
                    || self.is_part_pointer(actual)
                    || requires_contiguous(callee, dummy) && !self.is_simply_contiguous(actual)
            }
        };
        let has_alternate_return = call.args.iter().flatten().any(|arg| matches!(arg.kind, ExprKind::Opaque));
        !matches!(actual.rank, 0 | ANY_RANK)
            && is_copied
            && !(callee.elemental || has_alternate_return || self.is_device(actual) || has_vector_subscript(actual))
            && dummy.is_none_or(is_plain_dummy)
            && self.may_use_openacc(call)
    }

    /// Whether the runtime is to pass `actual`, the argument at `position` of `call`.
    pub(crate) fn needs_original_storage(&self, plan: &Plan, call: &Call, position: usize, actual: &Expr) -> bool {
        self.may_hide_mapped_data(call, position, actual)
            && self.can_point_at(plan, actual)
            && (self.is_viewable(actual) || self.is_whole_part_pointer(actual))
    }

    /// Handles an argument that the runtime cannot pass, such as one that depends on an implied `do`. A contiguous section
    /// for an `intent(in)` dummy is taken from a pointer to its whole array, and is returned. For any other, the runtime
    /// stops the program if the callee gives OpenACC the temporary of an array that is mapped.
    pub(crate) fn protect_late_argument(
        &mut self,
        plan: &mut Plan,
        call: &Call,
        position: usize,
        actual: &Expr,
    ) -> Option<Text> {
        if !(plan.reaches_afterwards && self.allows_statements && self.may_hide_mapped_data(call, position, actual)) {
            return None;
        }
        let is_whole_array = |part: &&Expr| part.rank > 0 && part.whole().is_some();
        let array = actual.parts().find(is_whole_array).filter(|it| self.is_viewable(it) && !self.varies(plan, it))?;
        let callee = self.program[call.procedure].procedure()?;
        let dummy = self.variable(callee.dummies.get(position).filter(|_| callee.explicit).copied());
        if actual.base().is_some_and(|base| std::ptr::eq(base, array))
            && dummy.is_some_and(|dummy| dummy.intent == Some(Intent::In))
            && has_contiguous_subscripts(actual)
            && self.can_point_at(plan, array)
        {
            let mut changes = vec![(array.span, self.pass_original_storage(plan, callee, dummy, array))];
            self.designator_changes(plan, &mut changes, actual, Some(array));
            return splice(actual.span, changes);
        }
        let view = self.view(plan, array);
        plan.statement(text!["call ", self.runtime("watch_argument"), "(", &view, ", ", self.site(actual.span), ")"]);
        plan.afterwards.push(Action::Statement(text!["call ", self.runtime("unwatch_argument"), "(", &view, ")"]));
        None
    }

    fn is_whole_part_pointer(&self, array: &Expr) -> bool {
        self.is_part_pointer(array) && self.variable(array.whole()).is_some_and(|it| it.pointer && !it.optional)
    }

    /// Whether a pointer to the host array `array` can be declared and set ahead of the statement.
    fn can_point_at(&self, plan: &Plan, array: &Expr) -> bool {
        self.allows_statements
            && !(plan.in_specification || plan.mirrors_all || self.varies(plan, array))
            && !self.is_device(array)
            && (self.get_element_bytes(array).is_some() || self.get_character_variable(array).is_some())
    }

    /// Returns the size of an element of `array` in bytes, if that is a constant above 0.
    fn get_element_bytes(&self, array: &Expr) -> Option<u64> {
        let length = self.variable(array.last_name())?.length.as_ref();
        let layout = self.program.type_layout(get_declared_type(array), length)?;
        (layout.size > 0 && !matches!(array.kind, ExprKind::Substring { .. })).then_some(layout.size)
    }

    /// Returns the variable of which `array` is a section, if it is a character whose length a declaration can inquire.
    fn get_character_variable(&self, array: &Expr) -> Option<SymbolId> {
        let whole = if let ExprKind::Index { base, .. } = &array.kind { base } else { array };
        let (ExprKind::Var(id), Type::Character(_)) = (&whole.kind, whole.ty) else { return None };
        self.variable(Some(*id)).filter(|variable| !variable.optional).map(|_| *id)
    }

    /// Declares a pointer with the type and rank of `array`.
    fn declare_pointer(&mut self, plan: &mut Plan, array: &Expr, is_contiguous: bool) -> Indirect {
        let length = self.variable(array.last_name()).and_then(|variable| variable.length.as_ref()?.constant());
        let mut ty = self.spell_type(get_declared_type(array), &length.unwrap_or(1).to_string(), array.span);
        let mut declared = ty.text.clone();
        if let Some(id) = self.get_character_variable(array).filter(|_| length.is_none()) {
            let length = format!("{}({})", self.intrinsic("len"), self.name_of(id));
            declared = self.spell_type(array.ty, &length, array.span).text;
            ty = self.spell_type(array.ty, "*", array.span);
        }
        let attributes = if is_contiguous { ", pointer, contiguous" } else { ", pointer" };
        let name = self.temporary(plan, format!("{declared}{attributes}"), &deferred(array.rank));
        Indirect { object: name.into(), ty, rank: array.rank, is_pointer: true }
    }

    /// Returns a pointer to pass for `actual`, for which [`Self::needs_original_storage`] holds.
    pub(crate) fn pass_original_storage(
        &mut self,
        plan: &mut Plan,
        callee: &Procedure,
        dummy: Option<&Variable>,
        actual: &Expr,
    ) -> Text {
        let view = if self.is_viewable(actual) { self.view(plan, actual) } else { self.view_pointer(plan, actual) };
        if let (Type::Class(_), Some(bytes)) = (actual.ty, self.get_element_bytes(actual)) {
            plan.push(Action::Narrow { view: view.clone(), offset: long(0), bytes: long(bytes as i64) });
        }
        let is_contiguous = requires_contiguous(callee, dummy);
        let is_input = |variable: &Variable| variable.intent == Some(Intent::In);
        let is_read_only = dummy.is_some_and(is_input)
            || self.variable(actual.root()).is_some_and(is_input)
                && !actual.parts().any(|part| self.variable(part.last_name()).is_some_and(|it| it.pointer));
        let flags = [is_contiguous, !is_read_only].map(|flag| long(flag.into()));
        let arguments = Text::join([text![&view]].into_iter().chain(flags).chain([self.site(actual.span)]), ", ");
        plan.statement(text!["call ", self.runtime("begin_argument"), "(", arguments, ")"]);
        let pointer = self.declare_pointer(plan, actual, is_contiguous);
        let name = pointer.object.clone();
        plan.push(Action::Point { pointer, view: view.clone() });
        let end = text!["call ", self.runtime("end_argument"), "(", &view, ")"];
        plan.afterwards.push(Action::If(text![&view, "%is_copy /= 0"], vec![Action::Statement(end)]));
        name
    }

    /// Returns a view of a pointer to a part of each element, which only a pointer dummy receives without a copy.
    fn view_pointer(&mut self, plan: &mut Plan, pointer: &Expr) -> View {
        let view = self.new_view(plan);
        plan.push(Action::NoView { view: view.clone(), name: self.label(pointer) });
        let text = self.text_for(plan, pointer, Access::Name);
        if let Some(object) = self.indirect(pointer, text) {
            let view_argument = ("type(fl$view), intent(inout) :: fl$more", text![&view]);
            plan.statement(call_with_descriptor(
                "fortlift_describe_pointer",
                &object,
                "in",
                view_argument,
                Some("fl$view"),
            ));
        }
        view
    }

    /// Returns the arguments of `call` for which [`Self::needs_original_storage`] holds, with their positions.
    pub(crate) fn list_passed_arguments<'e>(&self, plan: &Plan, call: &'e Call) -> Vec<(usize, &'e Expr)> {
        let actuals = call.args.iter().enumerate().filter_map(|(position, it)| Some((position, it.as_ref()?)));
        actuals.filter(|(position, actual)| self.needs_original_storage(plan, call, *position, actual)).collect()
    }

    /// Adds `call`, which is all of `span`, to `plan`. `result` is the variable for a function's result.
    pub(crate) fn call_with_original_storage(
        &mut self,
        plan: &mut Plan,
        call: &Call,
        span: Span,
        result: Option<&str>,
    ) {
        let build_plan = |this: &mut Self, uses_runtime: bool| {
            let mut own = Plan { reaches_afterwards: uses_runtime, ..Plan::default() };
            let changes = this.call_changes(&mut own, call, uses_runtime);
            let text = this.spell_call(call, span, result.is_none(), changes).unwrap_or(span.into());
            own.statement(text![result.map(|result| format!("{result} = ")).unwrap_or_default(), text]);
            Action::Block(Box::new(own))
        };
        let general = build_plan(self, true);
        // The runtime's work would slow a loop of short calls.
        let Some(condition) = self.spell_contiguity_test(plan, call) else { return plan.push(general) };
        let direct = build_plan(self, false);
        plan.push(Action::If(condition, vec![direct, Action::Statement("else".into()), general]));
    }

    /// Returns a condition under which gfortran itself passes the original storage of every argument of `call`, which it
    /// does for a contiguous array and a dummy without a descriptor.
    fn spell_contiguity_test(&mut self, plan: &Plan, call: &Call) -> Option<Text> {
        let callee = self.program[call.procedure].procedure()?;
        let passed = self.list_passed_arguments(plan, call);
        let is_testable = |(position, actual): &(usize, &Expr)| {
            let dummy = self.variable(callee.dummies.get(*position).filter(|_| callee.explicit).copied());
            dummy.is_none_or(|dummy| {
                matches!(dummy.shape, Shape::Explicit(_) | Shape::AssumedSize(..)) && !dummy.optional
            }) && self.variable(actual.root()).is_some_and(|root| !root.optional && root.role != Role::Associate)
                && !(is_subobject_array(actual) || self.is_part_pointer(actual) || matches!(actual.ty, Type::Class(_)))
                && has_contiguous_subscripts(actual)
        };
        let mut needs_rewriting = |part: &Expr| self.is_device(part) || matches!(part.kind, ExprKind::Call(_));
        if !passed.iter().all(is_testable) || call.args.iter().flatten().any(|actual| actual.any(&mut needs_rewriting))
        {
            return None;
        }
        let is_contiguous = self.intrinsic("is_contiguous");
        Some(Text::join(passed.iter().map(|(_, actual)| text![&is_contiguous, "(", actual.span, ")"]), " .and. "))
    }

    /// Evaluates a function reference ahead of its statement if an argument needs its original storage, since a
    /// temporary must be copied back before the statement goes on. Returns the name that holds the result.
    pub(crate) fn evaluate_function_early(&mut self, plan: &mut Plan, call: &Call, reference: &Expr) -> Option<Text> {
        if self.list_passed_arguments(plan, call).is_empty() || self.varies(plan, reference) {
            return None;
        }
        let result = self.variable(self.program[call.procedure].procedure()?.result);
        if result.is_some_and(|result| result.pointer || result.memory.is_some()) {
            return None;
        }
        let holder = match reference.ty {
            Type::Character(kind) => {
                self.temporary(plan, format!("character(len=:, kind={kind}), allocatable"), &deferred(reference.rank))
            }
            Type::Class(_) | Type::Unlimited => self.declare_allocatable(plan, reference),
            _ => self.holder(plan, reference, reference.rank),
        };
        self.call_with_original_storage(plan, call, reference.span, Some(&holder));
        Some(holder.into())
    }

    /// Whether `target` takes a part of each element of a host array, at distances that are multiples of its size.
    pub(crate) fn is_evenly_strided_part(&self, target: &Expr) -> bool {
        if !is_subobject_array(target)
            || self.is_device(target)
            || !self.is_viewable(target)
            || matches!(target.ty, Type::Class(_))
        {
            return false;
        }
        let parent = self.program.type_layout(ranked_part(target).ty, None);
        parent.zip(self.get_element_bytes(target)).is_some_and(|(parent, bytes)| parent.size % bytes == 0)
    }

    /// Returns an ordinary strided pointer to `target`, if it is an evenly strided part. gfortran's own descriptor for it
    /// has a `span`, which non-pointer dummies ignore: they get a temporary, or the wrong elements.
    pub(crate) fn point_at_part(&mut self, plan: &mut Plan, target: &Expr) -> Option<Text> {
        if !self.is_evenly_strided_part(target) || !self.can_point_at(plan, target) {
            return None;
        }
        let (view, pointer) = (self.view(plan, target), self.declare_pointer(plan, target, false));
        let name = pointer.object.clone();
        plan.push(Action::Point { pointer, view });
        Some(name)
    }

    pub(crate) fn is_contiguous_selector(&self, selector: &Expr) -> bool {
        match selector.last_name().map(|name| self.selectors.get(&name)) {
            None => !matches!(&selector.kind, ExprKind::Call(call) if self.returns_pointer(call)),
            _ if is_subobject_array(selector) => false,
            Some(Some(outer)) => has_contiguous_subscripts(selector) && self.is_contiguous_selector(outer),
            Some(None) => self.is_simply_contiguous(selector),
        }
    }

    /// Returns `actual` with a variable stride of 1, if it is part of an associate name that may be non-contiguous.
    /// gfortran 12 takes every associate name to be contiguous, and would not pack it.
    pub(crate) fn force_packing(&mut self, plan: &mut Plan, actual: &Expr) -> Option<Text> {
        let selector = self.selectors.get(&ranked_part(actual).last_name()?)?;
        if matches!(actual.rank, 0 | ANY_RANK)
            || selector.rank == ANY_RANK
            || self.is_contiguous_selector(selector)
            || is_subobject_array(actual)
            || !has_contiguous_subscripts(actual)
            || plan.in_specification
            || !self.allows_statements
            || actual.any(&mut |part| self.is_device(part))
        {
            return None;
        }
        let mut ranges = Vec::new();
        if let ExprKind::Index { subscripts, .. } = &actual.kind {
            for subscript in subscripts {
                ranges.push(match subscript {
                    Subscript::At(index) => (Text::from(index.span), false),
                    Subscript::Range { start, end, .. } => {
                        let [start, end] = [start, end].map(|limit| limit.as_ref().map(|it| Text::from(it.span)));
                        (text![start.unwrap_or_default(), ":", end.unwrap_or_default()], true)
                    }
                });
            }
        } else {
            ranges.resize(actual.rank.into(), (":".into(), true));
        }
        let one = self.temporary(plan, "integer", "");
        plan.statement(format!("{one} = 1"));
        ranges.iter_mut().find(|(_, is_range)| *is_range)?.0.push(format!(":{one}"));
        let name_end = actual.parts().last()?.span.end;
        let subscripts = text!["(", Text::join(ranges.into_iter().map(|(text, _)| text), ", "), ")"];
        splice(actual.span, vec![(Span { start: name_end, end: actual.span.end }, subscripts)])
    }
}
