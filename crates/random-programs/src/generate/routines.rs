//! Builds routines together with their first calls.

use super::references::SectionRequest;
use super::{Context, Generator, KnownRange};
use crate::directives::{Construct, Level};
use crate::model::*;

impl Generator {
    /// Adds a routine with an empty body. Returns a call of it and the context of its body.
    fn declare_routine(&mut self, caller: &Context, is_function: bool) -> (Call, Context) {
        let language = self.case.language;
        let is_pure = caller.requires_pure || self.has_chance(if is_function { 70 } else { 20 });
        let mut routine = Routine { is_pure, has_directive: self.rng.bool(), ..Routine::default() };
        let mut context = Context {
            execution_count: caller.execution_count,
            requires_pure: is_pure && self.is_fortran(),
            ..Context::default()
        };
        let mut arguments = Vec::new();
        let is_in_openacc = caller.construct.is_some_and(Construct::is_openacc) && !caller.is_in_concurrent;
        if is_in_openacc
            && !is_function
            && !is_pure
            && caller.next_level <= Level::Vector as usize
            && self.has_chance(35)
        {
            let is_worker_level = caller.next_level <= Level::Worker as usize && self.has_chance(30);
            let level = if is_worker_level { Level::Worker } else { Level::Vector };
            (routine.level, routine.has_directive) = (Some(level), true);
            (context.is_in_parallel_routine, context.next_level) = (true, level as usize);
        } else if language == Language::Cpp && caller.routine.is_none() && self.has_chance(35) {
            routine.is_lambda = true;
            context.variables.extend(caller.variables.iter().filter(|&&id| {
                let variable = &self.case.variables[id];
                let is_local =
                    variable.scope == Scope::Worker && variable.storage == Storage::Fixed && variable.record.is_none();
                is_local && variable.is_checked && variable.is_array()
            }));
        }

        if self.has_chance(40) {
            context.variables.extend(&self.device_globals);
        }
        if is_function || context.requires_pure {
            context.read_only = context.variables.clone();
        }
        let member = self.choose_variable(caller, |_, variable| variable.record.is_some());
        if let Some(member) = member.filter(|_| {
            language != Language::Cuf && !routine.is_lambda && caller.routine.is_none() && self.has_chance(50)
        }) {
            routine.record = self.case.variables[member].record;
            routine.is_method = language != Language::C && self.rng.bool();
            let members = caller.variables.iter().filter(|&&id| self.case.variables[id].record.is_some());
            context.variables.extend(members.clone());
            context.read_only.extend(members.filter(|_| is_function));
        }

        let alias_count = if caller.routine.is_some() { 0 } else { self.rng.usize(usize::from(!is_function)..=2) };
        for _ in 0..alias_count {
            let is_stored = !is_function && (arguments.is_empty() || self.rng.bool());
            let Some((parameter, target)) = self.make_reference_parameter(caller, is_stored) else { continue };
            context.variables.push(parameter);
            context.read_only.extend((!is_stored).then_some(parameter));
            routine.parameters.push(parameter);
            arguments.push(Expression::Load(target));
        }
        for range in caller.indices.iter().chain(&caller.sizes) {
            if self.has_chance(if range.min < range.max { 60 } else { 15 }) {
                let element_type = self.case.variables[range.variable].element_type;
                let variable = self.add_variable(Variable::new(element_type, Storage::Value, Scope::Nested));
                let ranges = if range.min < range.max { &mut context.indices } else { &mut context.sizes };
                // A parameter that is newer than the index already refers to the iteration's own section.
                let is_parallel = range.is_parallel
                    && routine
                        .parameters
                        .iter()
                        .all(|&id| self.case.variables[id].get_element_count() >= range.max - range.min);
                ranges.push(KnownRange { variable, is_parallel, ..*range });
                routine.parameters.push(variable);
                arguments.push(Expression::load(range.variable));
            }
        }
        if self.has_chance(60) {
            let argument = self.make_leaf(caller, &[]);
            let parameter =
                self.add_variable(Variable::new(self.case.get_type(&argument), Storage::Value, Scope::Nested));
            context.variables.push(parameter);
            context.read_only.push(parameter);
            routine.parameters.push(parameter);
            arguments.push(argument);
        }
        self.case.routines.push(routine);
        context.routine = Some(self.case.routines.len() - 1);
        (Call { routine: self.case.routines.len() - 1, arguments }, context)
    }

    fn make_reference_parameter(&mut self, caller: &Context, is_stored: bool) -> Option<(VariableId, Reference)> {
        let is_cuf = self.case.language == Language::Cuf;
        let id = self.choose_variable(caller, |id, variable| {
            let is_host_data = is_cuf && variable.memory_space == MemorySpace::Host && variable.scope != Scope::Nested;
            variable.storage != Storage::Value && !is_host_data && !(is_stored && caller.read_only.contains(&id))
        })?;
        let fortran = u32::from(self.is_fortran());
        let mut kind = self.choose_weighted(&[
            (4 * fortran, AliasKind::AssumedShape),
            (3, AliasKind::ExplicitShape),
            (fortran, AliasKind::AssumedSize),
            (5 * (1 - fortran), AliasKind::TargetDummy),
        ]);
        let is_contiguous = kind != AliasKind::AssumedShape;
        let shape = if self.has_chance(25) {
            Vec::new()
        } else {
            self.choose_section_shape(id, 2 * self.get_max_element_count(caller), is_contiguous)
        };
        if shape.is_empty() && self.is_fortran() {
            kind = AliasKind::ExplicitShape;
        }
        let request = SectionRequest { shape: &shape, is_stored, is_contiguous };
        let target = self
            .make_section(caller, id, request)
            .or_else(|| self.make_section(caller, id, SectionRequest { is_stored: false, ..request }))?;
        let parameter = Variable { memory_space: MemorySpace::Host, ..self.make_alias(kind, Scope::Nested, &target) };
        Some((self.add_variable(parameter), target))
    }

    /// Returns a call of a new function without side effects.
    pub(super) fn make_function_call(&mut self, caller: &Context) -> Option<Expression> {
        let is_cuf_host_code =
            self.case.language == Language::Cuf && caller.routine.is_none() && caller.loop_depths.is_empty();
        if is_cuf_host_code || self.case.routines.len() >= 4 {
            return None;
        }
        let (call, mut context) = self.declare_routine(caller, true);
        let result_type = self.choose_numeric_type().max(Type::Int32);
        // The type is needed before the result expression exists.
        self.case.routines[call.routine].result = Some((result_type, Expression::Integer(0)));
        let mut result = self.make_value(&context, &[], result_type);
        if self.has_chance(30) {
            let total = self.add_variable(Variable::new(result_type, Storage::Fixed, Scope::Nested));
            self.case.routines[call.routine].locals.push(total);
            self.append(&context, Statement::Assign { target: Reference::whole(total), value: result, mask: None });
            context = self.open_loop(&context, false);
            let value = self.make_value(&context, &[], result_type);
            let update = Update {
                target: Reference::whole(total),
                operator: Operator::Add,
                value,
                form: UpdateForm::Idiomatic,
                is_atomic: false,
            };
            self.append(&context, Statement::Update(update));
            result = Expression::load(total);
        }
        self.case.routines[call.routine].result = Some((result_type, result));
        Some(Expression::Call(call))
    }

    pub(super) fn append_subroutine_call(&mut self, caller: &Context) -> Option<()> {
        let (call, mut context) = self.declare_routine(caller, false);
        self.append_and_validate(caller, Statement::Call(call))?;
        self.fill_block(&mut context, 2)
    }

    /// Appends a loop that stores through a C pointer and increments it.
    pub(super) fn append_pointer_traversal(&mut self, context: &Context) -> Option<()> {
        let pointer = self.choose_variable(context, |id, variable| {
            variable.scope == Scope::Nested
                && variable.is_alias()
                && variable.dimensions.len() == 1
                && !context.read_only.contains(&id)
        })?;
        let Variable { element_type, ref dimensions, .. } = self.case.variables[pointer];
        let dimension = dimensions[0];
        let mut body = self.open_counting_loop(context, Dimension { lower: 0, ..dimension });
        body.variables.retain(|&id| id != pointer);
        let target =
            Reference { variable: pointer, subscripts: vec![Subscript::Index(Expression::Integer(dimension.lower))] };
        let value = self.make_value(&body, &[], element_type);
        self.append(&body, Statement::Assign { target, value, mask: None });
        self.append_and_validate(&body, Statement::Advance(pointer))
    }
}
