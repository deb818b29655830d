//! Builds loops, their schedules and the regions around them.

use super::{Context, Generator, KnownRange};
use crate::directives::*;
use crate::model::*;

const LEVELS: [Level; 3] = [Level::Gang, Level::Worker, Level::Vector];

/// The first and last values of an index in ascending order, with bounds on them.
struct IterationSpace {
    low: Expression,
    high: Expression,
    min: i64,
    max: i64,
}

impl Generator {
    fn choose_iteration_space(&mut self, context: &Context, is_rectangular: bool) -> IterationSpace {
        let max_count = self.get_max_element_count(context);
        let is_outermost = u32::from(context.indices.iter().all(|index| index.max - index.min < 3));
        let array = self.choose_variable(context, |_, variable| variable.is_array());
        let array = array.map(|id| (id, self.rng.usize(..self.case.variables[id].dimensions.len())));
        let dimension = array.map(|(id, axis)| self.case.variables[id].dimensions[axis]);
        let is_host_loop = context.construct.is_none() && context.routine.is_none();
        let options = [
            (2 + 14 * is_outermost, self.sizes[0]),
            (8 - 5 * is_outermost, self.sizes[1]),
            (if context.routine.is_some() { 40 } else { 4 }, dimension.map_or(3, |dimension| dimension.extent)),
            (if is_host_loop { 60 } else { 2 }, self.rng.i64(1..=3)),
            (1, 0),
        ];
        let count = self.choose_weighted(&options);
        let count = if count > max_count { self.sizes[1].min(max_count) } else { count };
        let origin = i64::from(self.is_fortran());
        let min = origin + self.choose_weighted(&[(16, 0), (4, 1), (1, -1)]);
        let max = origin + count - 1 - i64::from(count > 2 && self.has_chance(15));
        let mut space = IterationSpace {
            low: self.express_constant(context, min, 15),
            high: self.express_constant(context, max, 75),
            min,
            max,
        };
        if let Some((id, axis)) = array
            && self.is_fortran()
            && dimension.is_some_and(|dimension| dimension.extent == max)
            && !self.case.variables[id].is_unbounded(self.case.language)
            && self.rng.bool()
        {
            space.high = Expression::Extent(id, axis);
        }
        let outer = self.choose(&context.indices).filter(|outer| outer.min >= min - 1 && outer.max <= max);
        match self.rng.u32(..100) {
            _ if is_rectangular => {}
            0..12 if let Some(outer) = outer => space.high = Expression::load(outer.variable),
            12..20 if let Some(outer) = outer => space.low = Expression::load(outer.variable).add_constant(1),
            20..32 if max >= min => space.high = self.make_bounded_value(context, max - min + 2).add_constant(min - 1),
            _ => {}
        }
        space
    }

    fn choose_index_type(&mut self, space: &IterationSpace) -> Type {
        let unsigned = u32::from(!self.is_fortran() && space.min >= 0 && space.max >= 0);
        let is_short = u32::from(space.max < 100);
        self.choose_weighted(&[
            (24, Type::Int32),
            (4, Type::Int64),
            (1, Type::Int16),
            (is_short, Type::Int8),
            (2 * unsigned, Type::UInt32),
            (3 * unsigned, Type::UInt64),
            (unsigned * is_short, Type::UInt8),
        ])
    }

    /// Appends a loop over `space`, and returns the context of its body.
    fn append_loop(
        &mut self,
        context: &Context,
        space: IterationSpace,
        index_type: Type,
        step: i64,
        form: LoopForm,
        schedule: Schedule,
    ) -> Context {
        let index = self.add_variable(Variable::new(index_type, Storage::Value, Scope::Nested));
        let is_never_reversed =
            matches!(space.low, Expression::Integer(low) if low <= space.max + 1) && step.abs() == 1;
        let (first, last) = if step > 0 { (space.low, space.high) } else { (space.high, space.low) };
        let (inclusive, exclusive) =
            if step > 0 { (Operator::LessEqual, Operator::Less) } else { (Operator::GreaterEqual, Operator::Greater) };
        let c_weight = u32::from(!self.is_fortran());
        let comparison = self.choose_weighted(&[
            (2, inclusive),
            (8 * c_weight, exclusive),
            (c_weight * u32::from(is_never_reversed), Operator::NotEqual),
        ]);
        let limit = match last {
            _ if comparison == inclusive => last,
            Expression::Binary(Operator::Subtract, size, one) if step > 0 && *one == Expression::Integer(1) => *size,
            _ => last.add_constant(step.signum()),
        };

        let is_parallel = schedule.mode == LoopMode::Independent;
        let mut body = context.enter_block(0);
        body.indices.push(KnownRange { variable: index, min: space.min, max: space.max.max(space.min), is_parallel });
        body.execution_count *= (space.max - space.min + 1).max(1);
        body.independent_loop_count += usize::from(is_parallel);
        body.next_level =
            schedule.levels.last().map_or(context.next_level.max(is_parallel.into()), |&level| level as usize + 1);
        body.is_in_concurrent |= matches!(form, LoopForm::Concurrent { .. });
        body.requires_pure |= body.is_in_concurrent;
        body.allowed_jumps.clear();
        if context.construct.is_some() || context.routine.is_some() {
            body.loop_depths.push(context.path.len());
            body.allowed_jumps.extend((form != LoopForm::While).then_some(Jump::Cycle));
            body.allowed_jumps.extend((schedule.mode == LoopMode::Unannotated).then_some(Jump::Exit));
        }
        let counted = Loop {
            form,
            index,
            first,
            comparison,
            limit,
            step,
            mask: None,
            iterates_by_pointer: false,
            schedule,
            body: Vec::new(),
        };
        self.append(context, Statement::Loop(Box::new(counted)));
        body
    }

    /// Appends a sequential loop over every subscript of `dimension`, and returns the context of its body.
    pub(super) fn open_counting_loop(&mut self, context: &Context, dimension: Dimension) -> Context {
        let (min, max) = (dimension.lower, dimension.get_upper());
        let space =
            IterationSpace { low: Expression::Integer(min), high: self.express_constant(context, max, 50), min, max };
        self.append_loop(context, space, Type::Int32, 1, LoopForm::Counted, Schedule::default())
    }

    fn choose_schedule(&mut self, context: &Context, is_required_parallel: bool) -> (LoopForm, Schedule) {
        use LoopMode::*;
        let concurrent = LoopForm::Concurrent { has_type_spec: self.has_chance(15) };
        let is_nested = context.independent_loop_count > 0;
        let has_directives = context.is_in_parallel_routine
            || (context.construct.is_some_and(Construct::is_openacc) && !context.is_in_concurrent);
        let mode = match context.construct {
            _ if is_required_parallel => Independent,
            _ if context.independent_loop_count >= 3 => Unannotated,
            _ if context.is_in_concurrent => self.choose_weighted(&[(3, Unannotated), (1, Independent)]),
            Some(Construct::Kernels) => {
                self.choose_weighted(&[(12, Unannotated), (1, Sequential), (3, Auto), (4, Independent)])
            }
            Some(Construct::Parallel) if !is_nested => {
                self.choose_weighted(&[(1, Unannotated), (1, Sequential), (12, Independent)])
            }
            _ if has_directives => {
                self.choose_weighted(&[(6, Unannotated), (2, Sequential), (1, Auto), (8, Independent)])
            }
            _ => Unannotated,
        };
        let is_concurrent = mode == Independent
            && self.is_fortran()
            && !context.is_in_parallel_routine
            && (context.is_in_concurrent || context.construct == Some(Construct::Concurrent) || self.has_chance(8));
        let form = match mode {
            _ if is_concurrent => concurrent,
            Unannotated if self.has_chance(12) => LoopForm::While,
            _ => LoopForm::Counted,
        };
        let mut schedule = Schedule { mode, ..Schedule::default() };
        let may_have_levels = mode == Independent || (mode == Auto && context.construct == Some(Construct::Kernels));
        if has_directives && !is_concurrent && may_have_levels && self.rng.bool() {
            for &level in &LEVELS[context.next_level..] {
                let is_required = level == Level::Gang && context.construct == Some(Construct::Parallel);
                if is_required || self.has_chance(if level == Level::Worker { 25 } else { 55 }) {
                    schedule.levels.push(level);
                }
            }
        }
        (form, schedule)
    }

    /// Appends a C loop that binds an alias to consecutive elements of an array. Returns the context of the alias.
    pub(super) fn open_element_loop(&mut self, context: &Context) -> Option<Context> {
        let array =
            self.choose_variable(context, |_, variable| variable.dimensions.len() == 1 && !variable.is_component)?;
        let dimension = self.case.variables[array].dimensions[0];
        (dimension.extent <= self.get_max_element_count(context)).then_some(())?;
        let (min, max) =
            (dimension.lower + i64::from(self.has_chance(25)), dimension.get_upper() - i64::from(self.has_chance(25)));
        let space =
            IterationSpace { low: Expression::Integer(min), high: Expression::Integer(max.max(min - 1)), min, max };
        let (form, schedule) = self.choose_schedule(context, false);
        let body = self.append_loop(context, space, Type::Int32, 1, form, schedule);
        self.get_open_loop(context, context.path.len()).iterates_by_pointer = true;
        let index = Expression::load(body.indices.last()?.variable);
        let mut body =
            self.open_bind(&body, Reference { variable: array, subscripts: vec![Subscript::Index(index)] })?;
        body.indices.pop();
        Some(body)
    }

    /// Appends a sequential C loop whose 8-bit unsigned index wraps around, and returns the context of its body.
    pub(super) fn open_wrapping_loop(&mut self, context: &Context) -> Context {
        let space = IterationSpace {
            low: Expression::Integer(self.rng.i64(250..=255)),
            high: Expression::Integer(0),
            min: 0,
            max: 10,
        };
        let mut body = self.append_loop(context, space, Type::UInt8, 1, LoopForm::Counted, Schedule::default());
        let limit = self.express_constant(context, self.sizes[1], 70);
        let counted = self.get_open_loop(context, context.path.len());
        (counted.comparison, counted.limit) = (Operator::NotEqual, limit);
        if let Some(index) = body.indices.last_mut() {
            index.max = u8::MAX.into();
        }
        body
    }

    /// Appends a loop or a collapsed nest, and returns the context of its body.
    pub(super) fn open_loop(&mut self, context: &Context, is_required_parallel: bool) -> Context {
        let (form, schedule) = self.choose_schedule(context, is_required_parallel);
        let is_collapsed =
            schedule.mode == LoopMode::Independent && context.independent_loop_count < 2 && self.has_chance(25);
        // The host evaluates the limits of a kernel loop, so they cannot use device data.
        let is_kernel_loop = is_required_parallel && context.construct == Some(Construct::CufLoop);
        let space = self.choose_iteration_space(context, is_collapsed || is_kernel_loop);
        let index_type = self.choose_index_type(&space);
        let steps = [(30, 1), (4, -1), (3, 2), (1, 3), (1, -2)];
        let step = self.choose_weighted(&steps);
        let tile_size = (is_collapsed && self.has_chance(15)).then(|| self.rng.i64(1..=8));
        let inner_schedule = Schedule { mode: schedule.mode, ..Schedule::default() };
        let mut body =
            self.append_loop(context, space, index_type, step, form, Schedule { is_collapsed, tile_size, ..schedule });
        if is_collapsed {
            let (space, step) = (self.choose_iteration_space(&body, true), self.choose_weighted(&steps));
            body = self.append_loop(&body, space, index_type, step, form, inner_schedule);
        }
        if matches!(form, LoopForm::Concurrent { .. }) && self.has_chance(25) {
            let mask = self.make_condition(&body, &[], 0);
            self.get_open_loop(&body, body.path.len() - 1).mask = Some(mask);
        }
        body
    }

    fn choose_launch_options(&mut self, construct: Construct) -> LaunchOptions {
        let mut launch = LaunchOptions::default();
        if matches!(construct, Construct::Parallel | Construct::Kernels | Construct::CufLoop) && self.has_chance(20) {
            launch.gang_count = self.choose(&[1, 2, 3, 7, 64]);
        }
        if matches!(construct, Construct::Parallel | Construct::SingleGang | Construct::Kernels | Construct::CufLoop) {
            launch.worker_count = self.choose(&[1, 2, 4]).filter(|_| self.has_chance(10));
            launch.vector_length = self.choose(&[1, 32, 64, 128]).filter(|_| self.has_chance(20));
        }
        launch.queue = self.choose(&[1, 2]).filter(|_| construct.is_openacc() && self.has_chance(10));
        launch
    }

    pub(super) fn append_region(&mut self, host: &Context, variables: &[VariableId]) -> Option<()> {
        use Construct::*;
        let construct = match self.case.language {
            Language::Cuf => self.choose_weighted(&[(5, CufLoop), (1, CufArrayStatement)]),
            Language::Concurrent => self.choose_weighted(&[(12, Concurrent), (1, Kernels), (1, Parallel)]),
            _ => self.choose_weighted(&[(9, Kernels), (9, Parallel), (1, SingleGang), (1, Serial)]),
        };
        let is_combined = construct.is_openacc() && self.has_chance(if construct == Kernels { 25 } else { 60 });
        let size = self.choose(&host.sizes).filter(|_| construct.is_openacc() && self.has_chance(5));
        let condition =
            size.map(|size| Expression::load(size.variable).combine(Operator::Greater, Expression::Integer(0)));
        let launch = self.choose_launch_options(construct);
        let region = Region {
            construct,
            is_combined: false,
            privates: Vec::new(),
            clauses: None,
            launch,
            condition,
            body: Vec::new(),
        };
        let reallocated = self.choose_variable(host, |_, variable| {
            let is_local = variable.scope == Scope::Worker && variable.record.is_none() && !variable.is_component;
            is_local
                && variable.storage == Storage::Allocatable
                && matches!(variable.dimensions[..], [Dimension { lower: 1, .. }])
        });
        let reallocated = reallocated.filter(|&array| {
            self.is_fortran() && construct == Kernels && !self.case.is_aliased(array) && self.rng.bool()
        });
        if let Some(array) = reallocated {
            let length = self.choose(&[None, Some(1), Some(self.case.variables[array].get_element_count() + 3)])?;
            self.append(host, Statement::Reallocate { array, length });
        }
        self.append(host, Statement::Region(Box::new(region)));
        let mut context = Context {
            construct: Some(construct),
            region_depth: host.path.len(),
            variables: variables.to_vec(),
            ..host.enter_block(0)
        };
        context.stored_elements.clear();

        if let Some(array) = reallocated {
            let target = Reference::whole(array);
            let (shape, element_type) = (self.case.get_shape(&target), self.case.variables[array].element_type);
            (0..8).find_map(|_| {
                self.run_transaction(|generator| {
                    let value = generator.make_value(&context, &shape, element_type);
                    generator
                        .append_and_validate(&context, Statement::Assign { target: target.clone(), value, mask: None })
                })
            })?;
            return self.fill_block(&mut context, 2);
        }
        if construct == CufArrayStatement {
            return (0..6).find_map(|_| self.run_transaction(|generator| generator.append_array_statement(&context)));
        }
        if construct.is_openacc() && !is_combined {
            return self.fill_block(&mut context, 3);
        }
        let is_required_parallel = construct != Kernels || self.rng.bool();
        let mut body = self.open_loop(&context, is_required_parallel);
        self.validate()?;
        self.fill_block(&mut body, 4)?;
        let counted = self.get_open_loop(&context, context.path.len());
        let has_directive = counted.form == LoopForm::Counted && counted.schedule.mode != LoopMode::Unannotated;
        if let Statement::Region(region) = self.get_open_statement(host, host.path.len()) {
            region.is_combined = is_combined && has_directive;
        }
        Some(())
    }
}
