//! Builds the statements of host code, regions and routines.

use super::references::SectionRequest;
use super::{Context, Generator};
use crate::directives::*;
use crate::model::*;

const MAX_NESTING_DEPTH: usize = 5;
const MAX_ATTEMPT_COUNT: usize = 6;

#[derive(Clone, Copy)]
enum StatementKind {
    Assignment,
    ArrayStatement,
    Update,
    Reduction,
    Atomic,
    Temporary,
    Conditional,
    Select,
    Loop,
    Jump,
    Call,
    Bind,
    PointerTraversal,
    ElementLoop,
    WrappingLoop,
}

impl Generator {
    pub(super) fn append_host_statement(&mut self, context: &mut Context) -> Option<()> {
        // CUDA Fortran's host code uses only host data.
        let mut host = context.clone();
        host.variables.retain(|&id| self.case.variables[id].memory_space == MemorySpace::Host);
        let may_nest = context.path.len() < 2;
        self.max_statement_count = self.count_statements() + self.choose_weighted(&[(10, 4), (8, 6), (3, 9), (1, 14)]);
        self.run_transaction(|generator| {
            let mut body = match generator.rng.u32(..100) {
                0..10 if may_nest => generator.open_loop(&host, false),
                10..14 if may_nest => generator.open_conditional(&host).0,
                14..28 => {
                    generator.max_statement_count = generator.count_statements() + 1;
                    return generator.append_statement(&mut host);
                }
                _ => return generator.append_region(&host, &context.variables),
            };
            generator.validate()?;
            body.variables = context.variables.clone();
            let appended = (0..2).filter_map(|_| generator.append_host_statement(&mut body));
            (appended.count() > 0).then_some(())
        })
    }

    /// Appends between one and `max_count` statements. Returns `None` if the block stays empty.
    pub(super) fn fill_block(&mut self, context: &mut Context, max_count: usize) -> Option<()> {
        let statement_count = self.rng.usize(1..=max_count);
        let mut appended_count = 0;
        let mut variable_count = context.variables.len();
        for _ in 0..MAX_ATTEMPT_COUNT * statement_count {
            // The definition of a temporary does not count, so that later statements can use it.
            if self.append_statement(context).is_some() && context.variables.len() == variable_count {
                appended_count += 1;
            }
            variable_count = context.variables.len();
            if appended_count == statement_count || (appended_count > 0 && self.is_full()) {
                break;
            }
        }
        (appended_count > 0).then_some(())
    }

    fn append_statement(&mut self, context: &mut Context) -> Option<()> {
        use StatementKind::*;
        let is_in_region = context.construct.is_some();
        let is_host_code = !is_in_region && context.routine.is_none();
        let is_outside_loops = is_in_region && context.loop_depths.is_empty();
        let is_redundant = context.construct == Some(Construct::Parallel) && context.independent_loop_count == 0;
        let may_nest =
            u32::from(context.path.len() - context.region_depth < MAX_NESTING_DEPTH - if is_in_region { 0 } else { 3 });
        let has_room = u32::from(!self.is_full());
        let may_nest = may_nest
            * has_room.max((is_redundant || (context.is_in_parallel_routine && context.path.is_empty())).into());
        let may_store = u32::from(!is_redundant);
        let is_parallel = u32::from(context.independent_loop_count > 0);
        let is_cuf = self.case.language == Language::Cuf;
        let c_weight = u32::from(!self.is_fortran() && !is_host_code);
        let needs_loop =
            is_outside_loops || is_redundant || (context.is_in_parallel_routine && context.path.is_empty());
        let loop_weight = if needs_loop { 130 } else { 16 / context.loop_depths.len().max(1) as u32 };
        let kind = self.choose_weighted(&[
            (44 * may_store, Assignment),
            (u32::from(self.is_fortran()) * may_store * if is_outside_loops { 50 } else { 7 }, ArrayStatement),
            (14, Update),
            (
                14 * u32::from(is_in_region && !is_outside_loops)
                    + 14 * is_parallel * u32::from(context.is_in_parallel_routine),
                Reduction,
            ),
            (4 * is_parallel * u32::from(!context.is_in_concurrent && !is_cuf), Atomic),
            (14 * has_room * u32::from(!is_host_code), Temporary),
            (14 * may_nest, Conditional),
            (2 * may_nest, Select),
            (loop_weight * may_nest, Loop),
            (loop_weight / 8 * may_nest * c_weight, ElementLoop),
            (loop_weight.div_ceil(24) * may_nest * c_weight, WrappingLoop),
            (3 * has_room * u32::from(!context.allowed_jumps.is_empty()), Jump),
            (
                12 * has_room
                    * may_store
                    * u32::from(context.routine.is_none() && !(is_cuf && is_host_code) && self.case.routines.len() < 4),
                Call,
            ),
            (5 * may_nest * u32::from(!is_host_code), Bind),
            (
                20 * u32::from(!self.is_fortran() && context.routine.is_some() && context.path.is_empty()),
                PointerTraversal,
            ),
        ]);
        self.run_transaction(|generator| match kind {
            Assignment => generator.append_assignment(context),
            ArrayStatement => generator.append_array_statement(context),
            Update => {
                let target = generator.make_target(context, 50, true)?;
                let update = generator.make_update(context, target, false)?;
                generator.append_and_validate(context, Statement::Update(update))
            }
            Reduction => generator.append_reduction(context),
            Atomic => generator.append_atomic_update(context),
            Temporary => generator.append_temporary(context),
            Conditional => {
                let (mut taken, mut other) = generator.open_conditional(context);
                generator.validate()?;
                generator.fill_block(&mut taken, 2)?;
                if generator.has_chance(30) && !generator.is_full() {
                    generator.fill_block(&mut other, 1);
                }
                Some(())
            }
            Select => generator.append_select(context),
            Loop => {
                let mut body = generator.open_loop(context, false);
                generator.validate()?;
                generator.fill_block(&mut body, if is_outside_loops { 3 } else { 2 })
            }
            Jump => {
                let jump = generator.choose(&context.allowed_jumps)?;
                let condition = generator.make_condition(context, &[], 0);
                generator.append_and_validate(context, Statement::Jump { jump, condition })
            }
            ElementLoop => {
                let mut body = generator.open_element_loop(context)?;
                generator.fill_block(&mut body, 2)
            }
            WrappingLoop => {
                let mut body = generator.open_wrapping_loop(context);
                generator.fill_block(&mut body, 2)
            }
            Call => generator.append_subroutine_call(context),
            Bind => generator.append_bind(context),
            PointerTraversal => generator.append_pointer_traversal(context),
        })
    }

    /// Returns a scalar with a probability of `scalar_percent`, and otherwise an element.
    fn make_target(&mut self, context: &Context, scalar_percent: u32, is_disjoint: bool) -> Option<Reference> {
        let is_array = !self.has_chance(scalar_percent);
        let id = self.choose_variable(context, |id, variable| {
            variable.is_array() == is_array && !context.read_only.contains(&id)
        })?;
        self.make_reference(context, id, &[], is_disjoint)
    }

    fn append_assignment(&mut self, context: &mut Context) -> Option<()> {
        let has_single_iteration = context.indices.iter().all(|index| index.min == index.max);
        let target = self.make_target(context, if has_single_iteration { 55 } else { 18 }, true)?;
        let mut value_context = context.clone();
        value_context.stored_elements.push(target.clone());
        let is_parallel = context.independent_loop_count > 0;
        let element_type = self.case.variables[target.variable].element_type;
        let value = self.make_value(if is_parallel { &value_context } else { context }, &[], element_type);
        self.append_and_validate(context, Statement::Assign { target, value, mask: None })?;
        *context = value_context;
        Some(())
    }

    pub(super) fn append_array_statement(&mut self, context: &Context) -> Option<()> {
        if self.has_chance(25) {
            let target = self.make_target(context, 100, true)?;
            let is_logical = self.case.variables[target.variable].element_type == Type::Logical;
            let value = self.make_reduction_intrinsic(context, is_logical)?;
            return self.append_and_validate(context, Statement::Assign { target, value, mask: None });
        }
        let id =
            self.choose_variable(context, |id, variable| variable.is_array() && !context.read_only.contains(&id))?;
        let mut shape = self.choose_section_shape(id, self.get_max_element_count(context), false);
        if self.has_chance(4) {
            shape[0] = 0;
        }
        let target = self.make_reference(context, id, &shape, true)?;
        let mut context = context.clone();
        context.execution_count *= shape.iter().product::<i64>().max(1);
        let value = self.make_value(&context, &shape, self.case.variables[id].element_type);
        let mask = if self.has_chance(20) { self.make_mask(&context, &shape) } else { None };
        self.append_and_validate(&context, Statement::Assign { target, value, mask })
    }

    /// Returns an update of `target`. If `is_unordered`, it has the form that a reduction or an atomic update needs.
    fn make_update(&mut self, context: &Context, target: Reference, is_unordered: bool) -> Option<Update> {
        use Operator::*;
        let target_type = self.case.variables[target.variable].element_type;
        let bitwise = u32::from(!target_type.is_real());
        let operator = match target_type {
            Type::Logical => self.choose(&[And, Or])?,
            _ => self.choose_weighted(&[
                (14, Add),
                (2, Subtract),
                (1, Multiply),
                (5, Max),
                (4, Min),
                (bitwise, BitAnd),
                (bitwise, BitOr),
                (bitwise, BitXor),
            ]),
        };
        let mut context = context.clone();
        if is_unordered {
            context.variables.retain(|&id| id != target.variable);
        }
        let mut value = match operator {
            And | Or => self.make_condition(&context, &[], 1),
            Multiply => {
                let condition = self.make_condition(&context, &[], 0);
                Expression::Conditional(Box::new([condition, Expression::Integer(-1), Expression::Integer(1)]))
            }
            _ => self.make_value(&context, &[], target_type),
        };
        let value_type = self.case.get_type(&value);
        let is_bitwise = matches!(operator, BitAnd | BitOr | BitXor);
        if (value_type > target_type && is_unordered) || (is_bitwise && value_type.is_real()) {
            value = Expression::Convert(target_type, Box::new(value));
        }
        let commuted = u32::from(operator != Subtract);
        let form = self.choose_weighted(&[
            (4, UpdateForm::Plain),
            (commuted, UpdateForm::Commuted),
            (4, UpdateForm::Idiomatic),
        ]);
        Some(Update { target, operator, value, form, is_atomic: false })
    }

    fn append_atomic_update(&mut self, context: &Context) -> Option<()> {
        let target = self.make_target(context, 35, false)?;
        let update = self.make_update(context, target, true)?;
        let is_c_operator = !matches!(update.operator, Operator::Max | Operator::Min | Operator::And | Operator::Or);
        let form =
            if self.is_fortran() && update.form == UpdateForm::Idiomatic { UpdateForm::Plain } else { update.form };
        (self.is_fortran() || is_c_operator).then_some(())?;
        self.append_and_validate(context, Statement::Update(Update { is_atomic: true, form, ..update }))
    }

    /// Appends an update, and declares its target a reduction variable of the enclosing loops that share it.
    fn append_reduction(&mut self, context: &Context) -> Option<()> {
        let language = self.case.language;
        let is_array =
            context.construct.is_some_and(Construct::is_openacc) && !context.is_in_concurrent && self.has_chance(10);
        let id = self.choose_variable(context, |id, variable| {
            let is_small_array = variable.storage == Storage::Fixed
                && variable.record.is_none()
                && !variable.is_component
                && (2..=100).contains(&variable.get_element_count());
            let is_scalar = variable.is_plain_scalar(language) && variable.storage != Storage::Alias(AliasKind::Name);
            // A parallel routine reduces only into its local variables.
            let is_allowed = context.routine.is_none() || (variable.scope == Scope::Nested && !variable.is_alias());
            is_allowed && !context.read_only.contains(&id) && if is_array { is_small_array } else { is_scalar }
        })?;
        let target = self.make_reference(context, id, &[], false)?;
        let update = self.make_update(context, target, true)?;
        let operator = update.operator.get_combiner();
        let mut depths = Vec::new();
        for &depth in &context.loop_depths {
            let schedule = &self.get_open_loop(context, depth).schedule;
            if schedule.privates.iter().any(|private| private.variable == id) {
                depths.clear();
            } else if !depths.is_empty() || matches!(schedule.mode, LoopMode::Auto | LoopMode::Independent) {
                depths.push(depth);
            }
        }
        let mut has_clause = is_array || self.has_chance(if language == Language::Cuf { 25 } else { 70 });
        for depth in depths {
            let reductions = &mut self.get_open_loop(context, depth).schedule.reductions;
            match reductions.iter().find(|reduction| reduction.variable == id) {
                Some(reduction) => has_clause = reduction.has_clause,
                None => reductions.push(Reduction { variable: id, operator, has_clause }),
            }
        }
        self.append_and_validate(context, Statement::Update(update))
    }

    /// Makes `id` private to an enclosing loop, region or routine if that is necessary, and at random otherwise.
    fn privatize_variable(&mut self, context: &Context, id: VariableId) {
        use PrivateForm::*;
        let is_scalar = u32::from(self.case.variables[id].is_plain_scalar(self.case.language));
        let Some(construct) = context.construct else {
            self.case.variables[id].scope = Scope::Nested;
            match context.loop_depths.last().filter(|_| context.independent_loop_count > 0) {
                Some(&depth) => {
                    self.get_open_loop(context, depth).schedule.privates.push(Private { variable: id, form: Declared })
                }
                None => self.case.routines[context.routine.expect("host code has no temporaries")].locals.push(id),
            }
            return;
        };
        if construct.has_firstprivate_scalars() && context.independent_loop_count == 0 {
            let form = self.choose_weighted(&[(2, Clause), (1, InitializedClause), (3 * is_scalar, Implicit)]);
            if let Statement::Region(region) = self.get_open_statement(context, context.region_depth) {
                region.privates.push(Private { variable: id, form });
            }
            return;
        }
        if let Some(&depth) = context
            .loop_depths
            .last()
            .filter(|_| self.has_chance(if construct == Construct::CufLoop && is_scalar == 0 { 100 } else { 30 }))
        {
            self.case.variables[id].scope = Scope::Nested;
            self.get_open_loop(context, depth).schedule.privates.push(Private { variable: id, form: Declared });
            return;
        }
        let mut depths = context.loop_depths.iter().rev().copied();
        let Some(depth) = depths.find(|&depth| {
            matches!(self.get_open_loop(context, depth).schedule.mode, LoopMode::Auto | LoopMode::Independent)
        }) else {
            self.case.variables[id].is_checked = self.rng.bool();
            return;
        };
        let is_concurrent = u32::from(self.get_open_loop(context, depth).form != LoopForm::Counted);
        let has_clauses = is_concurrent.max((construct != Construct::CufLoop).into());
        let is_scratch_allowed = u32::from(construct == Construct::Concurrent && context.loop_depths[0] == depth);
        let form = self.choose_weighted(&[
            (4 * has_clauses, Clause),
            (is_concurrent, InitializedClause),
            (4 * is_scalar + is_scratch_allowed, Implicit),
        ]);
        self.get_open_loop(context, depth).schedule.privates.push(Private { variable: id, form });
    }

    /// Declares and defines a scalar or a small array, which the rest of the block may use.
    fn append_temporary(&mut self, context: &mut Context) -> Option<()> {
        let element_type = if self.has_chance(8) { Type::Logical } else { self.choose_numeric_type() };
        let mut variable = self.make_scalar(element_type, Scope::Worker);
        if self.has_chance(20) {
            variable.initial_value = self.rng.i64(1..1000);
            variable.dimensions = vec![Dimension { lower: self.choose_lower_bound(), extent: self.sizes[1] }];
        }
        variable.is_component = self.has_chance(if self.case.language == Language::Cpp { 30 } else { 10 });
        let dimension = variable.dimensions.first().copied();
        let id = self.add_variable(variable);
        self.privatize_variable(context, id);
        let (body, target) = match dimension {
            Some(dimension) => {
                let body = self.open_counting_loop(context, dimension);
                let subscripts = vec![Subscript::Index(Expression::load(body.indices.last()?.variable))];
                (body, Reference { variable: id, subscripts })
            }
            // The assignment may be conditional, or in a loop without iterations.
            None if self.has_chance(8) => (self.open_conditional(context).0, Reference::whole(id)),
            None if self.has_chance(8) => (self.open_loop(context, false), Reference::whole(id)),
            None => (context.clone(), Reference::whole(id)),
        };
        let value = self.make_value(&body, &[], element_type);
        self.append_and_validate(&body, Statement::Assign { target, value, mask: None })?;
        context.variables.push(id);
        Some(())
    }

    /// Appends an `if` statement, and returns the contexts of its branches. A test of an index narrows its range.
    fn open_conditional(&mut self, context: &Context) -> (Context, Context) {
        let mut taken = context.enter_block(0);
        let position = self.rng.choice(0..context.indices.len());
        let zero = context.sizes.iter().find(|size| size.min == 0);
        let condition = match self.rng.u32(..100) {
            0..45 if let Some(position) = position => {
                let index = &mut taken.indices[position];
                let margin = self.rng.i64(1..=2).min(index.max - index.min);
                let (operator, bound) = match self.rng.u32(..3) {
                    0 => {
                        index.min += margin;
                        (Operator::GreaterEqual, index.min)
                    }
                    1 => {
                        index.max -= margin;
                        (Operator::LessEqual, index.max)
                    }
                    _ => {
                        index.min = self.rng.i64(index.min..=index.max);
                        index.max = index.min;
                        (Operator::Equal, index.min)
                    }
                };
                Expression::load(index.variable).combine(operator, self.express_constant(context, bound, 60))
            }
            45..55 if let Some(zero) = zero => {
                taken.is_dead = true;
                Expression::load(zero.variable).combine(Operator::NotEqual, Expression::Integer(0))
            }
            _ => self.make_condition(context, &[], 1),
        };
        self.append(context, Statement::If { condition, branches: [Vec::new(), Vec::new()] });
        (taken, context.enter_block(1))
    }

    fn append_select(&mut self, context: &Context) -> Option<()> {
        let branch_count = self.rng.usize(2..=3);
        let selector = self.make_bounded_value(context, branch_count as i64 + 1);
        self.append_and_validate(context, Statement::Select { selector, branches: vec![Vec::new(); branch_count] })?;
        for branch_index in 0..branch_count {
            let mut branch = context.enter_block(branch_index);
            // In C, `break` would leave only the `switch`.
            branch.allowed_jumps.retain(|&jump| jump != Jump::Exit);
            self.fill_block(&mut branch, 1)?;
        }
        Some(())
    }

    fn append_bind(&mut self, context: &Context) -> Option<()> {
        let id = self.choose_variable(context, |_, variable| variable.storage != Storage::Value)?;
        let is_contiguous = !self.is_fortran();
        let shape =
            if self.has_chance(35) { Vec::new() } else { self.choose_section_shape(id, i64::MAX, is_contiguous) };
        let request = SectionRequest { shape: &shape, is_stored: self.has_chance(70), is_contiguous };
        let target = self.make_section(context, id, request)?;
        let mut body = self.open_bind(context, target)?;
        self.fill_block(&mut body, 2)
    }

    /// Appends a `Bind` statement for `target`, and returns the context of its body.
    pub(super) fn open_bind(&mut self, context: &Context, target: Reference) -> Option<Context> {
        let id = target.variable;
        let kind = if self.is_fortran() || self.rng.bool() { AliasKind::Name } else { AliasKind::Pointer };
        let alias = self.make_alias(kind, Scope::Nested, &target);
        let alias = self.add_variable(alias);
        self.append_and_validate(context, Statement::Bind { alias, target, body: Vec::new() })?;
        let mut body = context.enter_block(0);
        body.variables.push(alias);
        body.read_only.extend(context.read_only.contains(&id).then_some(alias));
        Some(body)
    }
}
