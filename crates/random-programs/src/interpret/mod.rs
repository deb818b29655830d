//! A sequential interpreter that decides whether a case is valid, and computes its expected results.
//!
//! The generator and the reducer propose changes freely and keep those that it accepts. It rejects races, overflow,
//! inexact arithmetic, undefined or stale values, subscripts out of bounds and forbidden aliasing.

mod expressions;
mod mapping;
mod memory;
mod rules;

use std::collections::BTreeSet;
use std::ops::Range;

use self::expressions::{apply_operator, convert_value};
use self::memory::{AccessKind, Cell, Memory, Sharing, Side};
pub use self::rules::has_affine_subscripts;
use crate::directives::{LoopMode, Private, PrivateForm, Reduction, Region};
use crate::model::*;
use crate::walk::VariableSet;

pub const CHECKSUM_MODULUS: i64 = 1_000_000_007;
const MAX_STEP_COUNT: u32 = 20_000;
const MAX_RANK: usize = 3;

/// The error is the reason why the case is invalid.
pub type Validated<T = ()> = Result<T, &'static str>;

fn require(condition: bool, reason: &'static str) -> Validated {
    if condition { Ok(()) } else { Err(reason) }
}

/// The final value of a scalar, or the checksum of an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExpectedValue {
    pub variable: VariableId,
    pub value: i64,
}

/// Returns the initial value of the element at zero-based `position`. The printed `fill` routines compute the same.
fn get_initial_element(variable: &Variable, position: i64) -> i64 {
    let value = (7 * position * position + (position + 1) * variable.initial_value) % 1009 % 41;
    match variable.element_type {
        Type::Logical => i64::from(value % 3 == 0),
        element_type if element_type.is_unsigned() => value,
        _ => value - 20,
    }
}

/// The cells that a name refers to.
#[derive(Clone, Copy, Default)]
struct Binding {
    address: i64,
    strides: [i64; MAX_RANK],
    /// How far `Advance` statements have moved a pointer.
    displacement: i64,
    alias_classes: [u16; 2],
    /// Whether a region uses a copy of the host's value.
    is_firstprivate: bool,
}

struct Interpreter<'a> {
    case: &'a Case,
    memory: Memory,
    bindings: Vec<Option<Binding>>,
    /// The values of the variables with `Storage::Value`.
    values: Vec<Option<i64>>,
    /// The cells of each variable that owns storage.
    allocations: Vec<Range<usize>>,
    /// The zero-based position of the current element of an array expression.
    position: [i64; MAX_RANK],
    side: Side,
    /// The variables in the data clauses of lexically enclosing constructs.
    visible_variables: Vec<VariableId>,
    offloaded_regions: BTreeSet<*const Region>,
    mapping_count: u32,
    step_count: u32,
}

/// Runs `case`, and returns the expected value of each checked variable that is defined at its end.
pub fn interpret_case(case: &Case) -> Validated<Vec<ExpectedValue>> {
    let interpreter = run_case(case)?;
    Ok((0..case.variables.len()).filter_map(|variable| interpreter.get_expected_value(variable)).collect())
}

/// Returns how many regions of `case` run on the device at least once.
pub fn count_offloaded_regions(case: &Case) -> usize {
    run_case(case).map_or(0, |interpreter| interpreter.offloaded_regions.len())
}

fn run_case(case: &Case) -> Validated<Interpreter<'_>> {
    rules::check_static_rules(case)?;
    let variable_count = case.variables.len();
    let mut interpreter = Interpreter {
        case,
        memory: Memory::default(),
        bindings: vec![None; variable_count],
        values: vec![None; variable_count],
        allocations: vec![0..0; variable_count],
        position: [0; MAX_RANK],
        side: Side::Host,
        visible_variables: Vec::new(),
        offloaded_regions: BTreeSet::new(),
        mapping_count: 0,
        step_count: 0,
    };
    let used_variables = case.get_used_variables();
    interpreter.allocate_variables(&used_variables)?;
    interpreter.execute_worker(&used_variables)?;
    Ok(interpreter)
}

impl Interpreter<'_> {
    fn allocate_variables(&mut self, used_variables: &VariableSet) -> Validated {
        let variables = &self.case.variables;
        for &id in used_variables {
            let variable = &variables[id];
            match variable.storage {
                Storage::Value => {}
                Storage::Alias(_) => {
                    if let Some(target) = &variable.target {
                        self.bind_alias(id, target)?;
                        self.reserve_dummy(id)?;
                    }
                }
                Storage::Record => {
                    let start = self.memory.cells.len();
                    self.allocate_variable(id);
                    for &member in used_variables {
                        if variables[member].record == Some(id) && !variables[member].is_dynamic() {
                            self.allocate_variable(member);
                        }
                    }
                    self.allocations[id] = start..self.memory.cells.len();
                }
                _ if self.bindings[id].is_none() => self.allocate_variable(id),
                _ => {}
            }
        }
        Ok(())
    }

    fn allocate_variable(&mut self, id: VariableId) {
        let variable = &self.case.variables[id];
        let start = self.memory.cells.len();
        for position in 0..variable.get_element_count() {
            let mut cell = Cell::default();
            cell.value =
                if variable.is_array() { get_initial_element(variable, position) } else { variable.initial_value };
            cell.magnitude = cell.value.abs();
            cell.is_valid_on_host = variable.scope != Scope::Nested;
            self.memory.cells.push(cell);
        }
        let mut binding = Binding { address: start as i64, ..Binding::default() };
        let mut stride = 1;
        for (axis, dimension) in variable.dimensions.iter().enumerate() {
            binding.strides[axis] = stride;
            stride *= dimension.extent;
        }
        // A structure of the driver is a dummy of the worker.
        if let Some(record) = variable.record.filter(|_| variable.scope == Scope::Driver) {
            binding.alias_classes[0] = record as u16 + 1;
        }
        self.bindings[id] = Some(binding);
        self.allocations[id] = start..self.memory.cells.len();
    }

    fn get_expected_value(&self, id: VariableId) -> Option<ExpectedValue> {
        let variable = &self.case.variables[id];
        let cells = &self.memory.cells[self.allocations[id].clone()];
        if !variable.is_checked || cells.is_empty() || !cells.iter().all(|cell| cell.is_valid_on_host) {
            return None;
        }
        let checksum = cells.iter().fold(0, |checksum, cell| (checksum * 31 + cell.value).rem_euclid(CHECKSUM_MODULUS));
        Some(ExpectedValue { variable: id, value: if variable.is_array() { checksum } else { cells[0].value } })
    }

    fn bind_alias(&mut self, alias: VariableId, target: &Reference) -> Validated {
        let mut binding = self.resolve_section(target)?;
        let variable = &self.case.variables[alias];
        if matches!(variable.storage, Storage::Alias(kind) if kind.is_exclusive()) {
            binding.alias_classes[usize::from(variable.scope == Scope::Nested)] = alias as u16 + 1;
        }
        self.bindings[alias] = Some(binding);
        Ok(())
    }

    /// Applies Fortran's aliasing rule to all of the exclusive dummy `id`, including the elements that it never uses.
    fn reserve_dummy(&mut self, id: VariableId) -> Validated {
        if !self.case.language.is_fortran()
            || !matches!(self.case.variables[id].storage, Storage::Alias(kind) if kind.is_exclusive())
        {
            return Ok(());
        }
        let dummy = Reference::whole(id);
        self.visit_positions(&self.case.get_shape(&dummy), |interpreter| {
            let location = interpreter.locate_element(&dummy)?;
            interpreter.memory.check_aliasing(location, false)
        })
    }

    fn count_step(&mut self) -> Validated {
        self.step_count += 1;
        require(self.step_count <= MAX_STEP_COUNT, "too many steps")
    }

    fn execute_block(&mut self, block: &[Statement]) -> Validated<Option<Jump>> {
        for statement in block {
            if let Some(jump) = self.execute_statement(statement)? {
                return Ok(Some(jump));
            }
        }
        Ok(None)
    }

    fn execute_statement(&mut self, statement: &Statement) -> Validated<Option<Jump>> {
        self.count_step()?;
        match statement {
            Statement::Assign { target, value, mask } => self.execute_assignment(target, value, mask.as_ref())?,
            Statement::Update(update) => self.execute_update(update)?,
            Statement::If { condition, branches } => {
                let is_false = self.evaluate(condition)?.0 == 0;
                return self.execute_block(&branches[usize::from(is_false)]);
            }
            Statement::Select { selector, branches } => {
                let branch_index = (self.evaluate(selector)?.0 as usize).min(branches.len() - 1);
                return self.execute_block(&branches[branch_index]);
            }
            Statement::Loop(counted) => self.execute_loop(counted)?,
            Statement::Jump { jump, condition } => return Ok((self.evaluate(condition)?.0 != 0).then_some(*jump)),
            Statement::Call(call) => _ = self.execute_call(call)?,
            Statement::Bind { alias, target, body } => {
                self.bind_alias(*alias, target)?;
                let jump = self.execute_block(body)?;
                self.bindings[*alias] = None;
                return Ok(jump);
            }
            Statement::Advance(pointer) => {
                let binding = self.bindings[*pointer].as_mut().ok_or("a pointer is out of scope")?;
                binding.displacement += 1;
                let extent = self.case.variables[*pointer].get_element_count();
                require(binding.displacement <= extent, "a pointer leaves its array")?;
            }
            Statement::Reallocate { .. } => {}
            Statement::Region(region) => self.execute_region(region)?,
            Statement::Data(data) => self.execute_data_construct(data)?,
            Statement::Transfer(transfer) => self.execute_transfer(transfer)?,
        }
        Ok(None)
    }

    fn execute_assignment(&mut self, target: &Reference, value: &Expression, mask: Option<&Expression>) -> Validated {
        let mut stores = Vec::new();
        self.visit_positions(&self.case.get_shape(target), |interpreter| {
            let location = interpreter.locate_element(target)?;
            if let Some(mask) = mask
                && interpreter.evaluate(mask)?.0 == 0
            {
                return Ok(());
            }
            let value = interpreter.evaluate(value)?;
            stores.push((location, convert_value(interpreter.case.language, value, location.element_type)?));
            Ok(())
        })?;
        for (location, value) in stores {
            let cell = self.memory.access(location, AccessKind::Write)?;
            (cell.value, cell.magnitude) = (value, value.abs());
        }
        Ok(())
    }

    fn execute_update(&mut self, update: &Update) -> Validated {
        let language = self.case.language;
        let operand = self.evaluate(&update.value)?;
        let location = self.locate_element(&update.target)?;
        let element_type = location.element_type;
        let is_unordered = self.memory.frames.iter().any(|frame| {
            frame
                .attributes
                .iter()
                .any(|entry| matches!(entry.1, Sharing::Reduction(_)) && entry.0.contains(&location.address))
        });
        let kind = AccessKind::Update { operator: update.operator.get_combiner(), is_atomic: update.is_atomic };
        let cell = self.memory.access(location, kind)?;
        let result = apply_operator(language, update.operator, (cell.value, element_type), operand)?;
        if is_unordered || update.is_atomic {
            let is_exact = element_type.can_represent(operand.0)
                && result.1.can_represent(operand.0)
                && result.1.can_represent(cell.value);
            require(is_exact, "a conversion makes an update depend on the order")?;
        }
        cell.value = convert_value(language, result, element_type)?;
        cell.magnitude = match update.operator {
            Operator::Add | Operator::Subtract => cell.magnitude + operand.0.abs(),
            Operator::Multiply => cell.magnitude.max(1).saturating_mul(operand.0.abs().max(1)),
            _ => cell.magnitude.max(cell.value.abs()),
        };
        let max_magnitude = element_type.get_max_value().min(result.1.get_max_value());
        require(cell.magnitude <= max_magnitude, "a partial result may overflow")
    }

    fn get_private_attributes(&self, privates: &[Private]) -> Vec<(Range<usize>, Sharing)> {
        let get_attribute = |private: &Private| {
            let sharing = match private.form {
                PrivateForm::Clause | PrivateForm::Declared => Sharing::Private,
                PrivateForm::InitializedClause | PrivateForm::Implicit => Sharing::Privatizable,
            };
            (self.allocations[private.variable].clone(), sharing)
        };
        privates.iter().map(get_attribute).collect()
    }

    /// Records that `reduction` updates all of its variable, including the elements that no iteration updates.
    fn combine_partial_results(&mut self, reduction: &Reduction) -> Validated {
        if self.bindings[reduction.variable].is_none() {
            return Ok(());
        }
        let variable = Reference::whole(reduction.variable);
        self.visit_positions(&self.case.get_shape(&variable), |interpreter| {
            let location = interpreter.locate_element(&variable)?;
            interpreter
                .memory
                .access(location, AccessKind::Update { operator: reduction.operator, is_atomic: false })
                .map(drop)
        })
    }

    fn execute_loop(&mut self, counted: &Loop) -> Validated {
        let language = self.case.language;
        let schedule = &counted.schedule;
        let index_type = self.case.variables[counted.index].element_type;
        let is_parallel = schedule.mode == LoopMode::Independent;
        let is_concurrent = matches!(counted.form, LoopForm::Concurrent { .. });
        let has_directive = schedule.mode != LoopMode::Unannotated && !is_concurrent;
        let reevaluates_limit = !language.is_fortran() || counted.form == LoopForm::While;
        // No barrier separates the outermost parallel loops of a region with several gangs.
        let gang_frame = self.memory.gang_frame.filter(|_| is_parallel && self.memory.count_parallel_frames() == 1);
        if let Some(gang_frame) = gang_frame {
            self.memory.start_iteration(gang_frame);
        }

        let first = self.evaluate(&counted.first)?;
        let mut limit = self.evaluate(&counted.limit)?;
        let mut index = convert_value(language, first, index_type)?;
        require(!language.is_fortran() || index_type.can_represent(limit.0), "a limit overflows the index")?;
        let mut attributes = self.get_private_attributes(&schedule.privates);
        for reduction in &schedule.reductions {
            if let Some(binding) = self.bindings[reduction.variable] {
                let element_count = self.case.variables[reduction.variable].get_element_count();
                let addresses = binding.address as usize..(binding.address + element_count) as usize;
                attributes.push((addresses, Sharing::Reduction(reduction.operator)));
            }
        }
        let frame_index = self.memory.frames.len();
        self.memory.push_frame(is_parallel, attributes)?;
        schedule.reductions.iter().try_for_each(|reduction| self.combine_partial_results(reduction))?;
        loop {
            self.count_step()?;
            self.memory.start_iteration(frame_index);
            if has_directive {
                // Each thread may evaluate the limits at any time.
                let limits = (self.evaluate(&counted.first)?, self.evaluate(&counted.limit)?);
                require(limits == (first, limit), "the limits of an annotated loop change")?;
            } else if reevaluates_limit {
                limit = self.evaluate(&counted.limit)?;
            }
            if apply_operator(language, counted.comparison, (index, index_type), limit)?.0 == 0 {
                break;
            }
            self.values[counted.index] = Some(index);
            let is_active =
                counted.mask.as_ref().map_or(Ok(true), |mask| self.evaluate(mask).map(|value| value.0 != 0))?;
            if is_active && self.execute_block(&counted.body)? == Some(Jump::Exit) {
                break;
            }
            index += counted.step;
            if !index_type.can_represent(index) {
                require(index_type.is_unsigned() && !has_directive, "a loop index overflows")?;
                index = convert_value(language, (index, Type::Int64), index_type)?;
            }
        }
        self.values[counted.index] = None;
        self.memory.pop_frame();
        if let Some(gang_frame) = gang_frame {
            self.memory.start_iteration(gang_frame);
        }
        Ok(())
    }

    /// Runs `call`, and returns the result of a function, or 0.
    fn execute_call(&mut self, call: &Call) -> Validated<i64> {
        let case = self.case;
        let routine = &case.routines[call.routine];
        let mut values = Vec::new();
        for (&parameter, argument) in routine.parameters.iter().zip(&call.arguments) {
            let variable = &case.variables[parameter];
            match argument {
                Expression::Load(target) if variable.is_alias() => self.bind_alias(parameter, target)?,
                _ => {
                    require(!variable.is_alias(), "an argument is not a variable")?;
                    let value = self.evaluate(argument)?;
                    values.push((parameter, convert_value(case.language, value, variable.element_type)?));
                }
            }
        }
        for (parameter, value) in values {
            self.values[parameter] = Some(value);
        }
        let caller_epoch = self.memory.call_epoch;
        if caller_epoch == 0 {
            self.memory.call_epoch = self.memory.advance_time();
        }
        for &parameter in &routine.parameters {
            self.reserve_dummy(parameter)?;
        }
        let locals = routine.locals.iter().map(|&local| (self.allocations[local].clone(), Sharing::Private));
        self.memory.push_frame(false, locals.collect())?;
        self.execute_block(&routine.body)?;
        let result = match &routine.result {
            Some((result_type, value)) => convert_value(case.language, self.evaluate(value)?, *result_type)?,
            None => 0,
        };
        self.memory.pop_frame();
        self.memory.call_epoch = caller_epoch;
        Ok(result)
    }
}
