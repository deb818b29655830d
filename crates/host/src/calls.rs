//! Calls and launches.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::host::HOST_TOUCHES_DEVICE;
use fortlift_diagnostics::codes::sema::HOST_DATA_FOR_DEVICE_DUMMY;
use fortlift_libraries::Passing as LibraryPassing;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::AccTarget;
use crate::expressions::{Access, Changes};
use crate::generator::Generator;
use crate::plan::{Action, Plan};
use crate::spelling::splice;
use crate::storage::is_device_variable;

impl Generator<'_> {
    /// New text for a call or a defined operation, which is all of `span`.
    pub(crate) fn call(&mut self, plan: &mut Plan, call: &Call, span: Span, is_statement: bool) -> Option<Text> {
        let changes = self.call_changes(plan, call, false);
        self.spell_call(call, span, is_statement, changes)
    }

    /// Returns the text of `call`, which is all of `span`, with `changes` applied.
    pub(crate) fn spell_call(&mut self, call: &Call, span: Span, is_statement: bool, changes: Changes) -> Option<Text> {
        if !call.callee.is_none() {
            return splice(span, changes);
        }
        let Some(alias) = self.alias(call) else { return splice(span, changes) };
        let text_of = |operand: &Expr| {
            let changed = changes.iter().find(|(part, _)| *part == operand.span);
            changed.map_or(operand.span.into(), |(_, text)| text.clone())
        };
        let mut operands: Vec<Text> = call.args.iter().flatten().map(text_of).collect();
        let callee = match &call.via {
            Via::Binding { object, passed: Some(passed), .. } => {
                if object.root().is_none() {
                    let what = "a type-bound operation on device data whose object is an expression";
                    self.unsupported(object.span, what, "assign the object to a variable first");
                }
                text![operands.remove(*passed as usize), "%", alias]
            }
            _ => alias.into(),
        };
        Some(text![if is_statement { "call " } else { "" }, callee, "(", Text::join(operands, ", "), ")"])
    }

    pub(crate) fn launch(&mut self, plan: &mut Plan, call: &Call, launch: &Launch, head: Span) -> Option<Text> {
        let mut changes = self.call_changes(plan, call, false);
        changes.push((launch.chevrons, Text::new()));
        let mut value = |given: &Expr| match self.is_function_name(given) {
            true => text!["(", self.value(plan, given), ")"],
            false => self.value(plan, given),
        };
        let (grid, block) = (value(&launch.grid), value(&launch.block));
        let [shared_bytes, stream] = [&launch.shared_bytes, &launch.stream].map(|given| given.as_ref().map(&mut value));
        plan.push(Action::Configure { grid, block, shared_bytes, stream, site: head });
        splice(head, changes)
    }

    /// `ends_plan` tells that the plan's `afterwards` directly follow the call.
    pub(crate) fn call_changes(&mut self, plan: &mut Plan, call: &Call, ends_plan: bool) -> Changes {
        let program = self.program;
        let mut changes = Changes::new();
        let Some(procedure) = program[call.procedure].procedure() else { return changes };
        let object = match &call.via {
            Via::Binding { object, .. } | Via::Component { object, .. } => Some(&**object),
            Via::Name | Via::Generic { .. } => None,
        };
        if !call.callee.is_none() {
            if let Some(object) = object {
                self.check_object(call, object);
                self.note_change(plan, &mut changes, object, Access::Name);
            }
            if let Some(alias) = self.call_through_stub(plan, call).or_else(|| self.alias(call)) {
                let start = object.map_or(call.callee.start, |object| object.span.end);
                let separator = if object.is_some() { "%" } else { "" };
                changes.push((Span { start, end: call.callee.end }, text![separator, alias]));
            }
        }
        for (position, actual) in call.args.iter().enumerate() {
            let Some(actual) = actual.as_ref().filter(|actual| !actual.span.is_none()) else { continue };
            if call.callee.contains(actual.span) {
                continue;
            }
            let dummy = procedure.dummies.get(position).filter(|_| procedure.explicit).copied();
            let text = if ends_plan && self.needs_original_storage(plan, call, position, actual) {
                Some(self.pass_original_storage(plan, procedure, self.variable(dummy), actual))
            } else if let Some(section) = self.protect_late_argument(plan, call, position, actual) {
                Some(section)
            } else {
                self.argument(plan, procedure, self.variable(dummy), actual)
            };
            changes.extend(text.map(|text| (actual.span, text)));
        }
        self.locate_library_call(plan, call, procedure);
        self.check_untyped_library_arrays(call, procedure);
        let pointer = self.unchecked_callee(plan, call, !changes.is_empty());
        changes.extend(pointer.map(|pointer| (call.callee, pointer.into())));
        changes
    }

    /// Tells the runtime where one of NVIDIA's libraries is called, whether through our module or the program's own.
    fn locate_library_call(&mut self, plan: &mut Plan, call: &Call, procedure: &Procedure) {
        let name = procedure.bind_name.as_ref().unwrap_or(&self.program[call.procedure].name);
        let is_c_name = procedure.bind_name.is_some() || name.starts_with("fortlift_");
        let library = fortlift_libraries::library_of(name.trim_start_matches("fortlift_")).filter(|_| is_c_name);
        // NVTX never fails.
        if library.is_some_and(|library| library.name != "nvtx") && !plan.in_specification && !call.callee.is_none() {
            plan.statement(text!["call ", self.runtime("library_site"), "(", self.site(call.callee), ")"]);
        }
    }

    /// Reports a host array for a library's dummy of any type, which analysis accepts because it may be a `c_devptr`.
    fn check_untyped_library_arrays(&mut self, call: &Call, procedure: &Procedure) {
        let program = self.program;
        let callee = &program[call.procedure];
        let Some(name) = callee.name.strip_prefix("fortlift_").filter(|_| callee.is_from_library()) else { return };
        let mut routines = fortlift_libraries::library_of(name).into_iter().flat_map(|it| &it.table().routines);
        let Some(routine) = routines.find(|routine| routine.name.eq_ignore_ascii_case(name)) else { return };
        for (dummy, actual) in procedure.dummies.iter().zip(&call.args) {
            let dummy = &program[*dummy].name;
            let parameter = routine.parameters.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(dummy));
            if let Some(actual) = actual
                && parameter
                    .is_some_and(|it| matches!(it.passing, LibraryPassing::DeviceArray | LibraryPassing::LooseArray))
                && self.is_certainly_host_array(actual)
            {
                let (text, callee) = (self.shown(actual.span), self.shown(call.callee));
                let title = format!("`{text}` is on the host, but the argument `{dummy}` of `{callee}` is device data");
                let help = format!("declare `{text}` `device` or `managed`, or name it in OpenACC's `host_data`");
                self.refuse(HOST_DATA_FOR_DEVICE_DUMMY, actual.span, title, help);
            }
        }
    }

    /// Whether `actual` is part of a host array. A dummy or a pointer may hold a device address without the attribute.
    fn is_certainly_host_array(&self, actual: &Expr) -> bool {
        let is_local = |root: &Variable| matches!(root.role, Role::Plain | Role::Common(..)) && root.declared.is_none();
        let variables = || actual.parts().filter_map(|part| self.variable(part.last_name()));
        actual.ty.kind().is_some()
            && self.options.acc_target == AccTarget::Gpu
            && self.program.memory_of(actual).is_none()
            && self.variable(actual.root()).is_some_and(is_local)
            && variables().any(|variable| variable.shape != Shape::Scalar)
            && !variables().any(|variable| variable.pointer)
    }

    pub(crate) fn returns_pointer(&self, call: &Call) -> bool {
        let result = self.program[call.procedure].procedure().and_then(|procedure| self.variable(procedure.result));
        result.is_some_and(|result| result.pointer)
    }

    /// The object before `%` is passed as it is.
    fn check_object(&mut self, call: &Call, object: &Expr) {
        let (Via::Binding { passed: Some(passed), .. } | Via::Component { passed: Some(passed), .. }) = call.via else {
            return;
        };
        let procedure = self.program[call.procedure].procedure();
        let dummy = self.variable(procedure.and_then(|procedure| procedure.dummies.get(passed as usize).copied()));
        if self.is_device(object) && !dummy.is_some_and(|dummy| is_device_variable(dummy) || dummy.ignore.device) {
            let title = format!("`{}` is on the device, but its procedure runs on the host", self.shown(object.span));
            self.refuse(HOST_TOUCHES_DEVICE, object.span, title, "copy it to a host variable first");
        }
    }
}
