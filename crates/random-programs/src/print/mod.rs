//! Prints cases as one self-checking program.
//!
//! The program takes the index of the first case to run as an optional argument. It prints `case INDEX` before each
//! case, a line that starts with `mismatch` for each wrong value, and finally `PASS` or `FAIL`.

mod c;
mod c_statements;
mod fortran;
mod fortran_statements;
mod openacc;

use std::collections::{BTreeMap, BTreeSet};

use crate::directives::PrivateForm;
use crate::interpret::{ExpectedValue, interpret_case};
use crate::model::*;
use crate::walk::{VariableSet, visit_statements};

/// The callee of the driver's call of the worker.
const WORKER: RoutineId = RoutineId::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Offloaded,
    /// Without directives, CUDA attributes and locality specifiers, for plain gfortran, gcc and g++.
    Sequential,
}

pub struct Source {
    pub text: String,
    /// The one-based first line of each case, followed by the first line after the last case.
    pub case_lines: Vec<usize>,
}

#[derive(Default)]
struct Writer {
    text: String,
    line_count: usize,
    depth: usize,
}

impl Writer {
    fn write_line(&mut self, lines: impl AsRef<str>) {
        for line in lines.as_ref().split('\n') {
            let indentation = if line.is_empty() { 0 } else { 2 * self.depth };
            self.text.extend(std::iter::repeat_n(' ', indentation).chain(line.chars()).chain(['\n']));
            self.line_count += 1;
        }
    }

    fn open_block(&mut self, line: impl AsRef<str>) {
        self.write_line(line);
        self.depth += 1;
    }

    fn close_block(&mut self, line: impl AsRef<str>) {
        self.depth -= 1;
        self.write_line(line);
    }

    /// Writes a line such as `else`, which ends one block and starts another.
    fn reopen_block(&mut self, line: impl AsRef<str>) {
        self.close_block(line);
        self.depth += 1;
    }
}

/// A case, with what both printers derive from it.
struct Unit<'a> {
    case: &'a Case,
    index: usize,
    dialect: Dialect,
    used_variables: VariableSet,
    routines: BTreeSet<RoutineId>,
    expected_values: Vec<ExpectedValue>,
    /// The name of each loop index that shares a variable with others.
    shared_index_names: BTreeMap<VariableId, String>,
}

impl Unit<'_> {
    /// Returns the used variables of `scope`, including the members of its structure.
    fn get_variables(&self, scope: Scope) -> Vec<VariableId> {
        self.used_variables.iter().copied().filter(|&id| self.case.variables[id].scope == scope).collect()
    }

    fn get_members(&self, record: VariableId) -> Vec<VariableId> {
        self.used_variables.iter().copied().filter(|&id| self.case.variables[id].record == Some(record)).collect()
    }

    /// Returns the parameters of the worker: the driver's structure and the dummies.
    fn get_worker_parameters(&self) -> Vec<VariableId> {
        let is_parameter = |variable: &Variable| match variable.scope {
            Scope::Driver => variable.storage == Storage::Record,
            Scope::Worker => variable.is_dummy(),
            Scope::Module | Scope::Nested => false,
        };
        self.used_variables.iter().copied().filter(|&id| is_parameter(&self.case.variables[id])).collect()
    }

    /// Returns the used variables that the body of `counted` declares.
    fn get_declared_privates(&self, counted: &Loop) -> Vec<VariableId> {
        let privates = counted.schedule.privates.iter().filter(|private| private.form == PrivateForm::Declared);
        privates.map(|private| private.variable).filter(|id| self.used_variables.contains(id)).collect()
    }

    /// Whether anything must happen outside the worker.
    fn has_driver(&self) -> bool {
        !self.get_variables(Scope::Driver).is_empty() || !self.get_variables(Scope::Module).is_empty()
    }

    /// Returns one index for each name that the loops of `body` selected by `predicate` use.
    fn get_distinct_indices(&self, body: &[Statement], predicate: impl Fn(&Loop) -> bool) -> Vec<VariableId> {
        let mut indices = BTreeMap::new();
        visit_statements(body, &mut |statement| {
            if let Statement::Loop(counted) = statement
                && predicate(counted)
            {
                indices.insert(self.get_base_name(counted.index), counted.index);
            }
        });
        indices.into_values().collect()
    }

    fn get_base_name(&self, id: VariableId) -> String {
        if let Some(name) = self.shared_index_names.get(&id) {
            return name.clone();
        }
        let variable = &self.case.variables[id];
        let prefix = match variable.storage {
            Storage::Record => "r",
            Storage::Value => "i",
            Storage::Alias(kind) if kind.is_dummy() => "d",
            Storage::Alias(_) => "p",
            _ if variable.is_size => "n",
            _ if variable.is_array() => "a",
            _ => "s",
        };
        format!("{prefix}{id}")
    }
}

/// Names the index of each counted loop in `block` after its type and its depth, starting from `depth`.
fn name_shared_indices(case: &Case, block: &[Statement], depth: usize, names: &mut BTreeMap<VariableId, String>) {
    for statement in block {
        let mut nested_depth = depth;
        if let Statement::Loop(counted) = statement
            && counted.form != LoopForm::While
        {
            let index_type = case.variables[counted.index].element_type;
            let suffix = if index_type == Type::Int32 { String::new() } else { format!("_{}", index_type.get_name()) };
            names.insert(counted.index, format!("k{depth}{suffix}"));
            nested_depth += 1;
        }
        statement.get_blocks().iter().for_each(|nested| name_shared_indices(case, nested, nested_depth, names));
    }
}

/// Returns the label at the end of the body of `counted`, if its `cycle` statements are printed as `goto`.
fn get_cycle_label(case: &Case, counted: &Loop) -> Option<usize> {
    let mut has_cycle = false;
    visit_statements(&counted.body, &mut |statement| {
        has_cycle |= matches!(statement, Statement::Jump { jump: Jump::Cycle, .. })
    });
    (case.style.uses_goto && has_cycle).then_some(counted.index)
}

/// Returns the reference to the first element of `reference`.
fn get_first_element(case: &Case, reference: &Reference) -> Reference {
    let starts: Vec<_> = if reference.subscripts.is_empty() {
        case.variables[reference.variable]
            .dimensions
            .iter()
            .map(|dimension| Expression::Integer(dimension.lower))
            .collect()
    } else {
        reference.get_operands().into_iter().cloned().collect()
    };
    Reference { variable: reference.variable, subscripts: starts.into_iter().map(Subscript::Index).collect() }
}

/// Returns `reference` with a range for each dimension if it is a whole array.
fn make_ranges_explicit(case: &Case, reference: &Reference) -> Reference {
    if !reference.subscripts.is_empty() {
        return reference.clone();
    }
    let make_range = |dimension: &Dimension| Subscript::Range {
        start: Expression::Integer(dimension.lower),
        count: dimension.extent,
        stride: 1,
    };
    Reference {
        variable: reference.variable,
        subscripts: case.variables[reference.variable].dimensions.iter().map(make_range).collect(),
    }
}

/// Whether `operand` of the infix operator `parent` is printed in parentheses.
fn needs_parentheses(parent: Operator, operand: &Expression, is_left: bool) -> bool {
    let get_precedence = |operator: Operator| match operator {
        Operator::Multiply | Operator::Divide | Operator::Remainder => 4,
        Operator::Add | Operator::Subtract => 3,
        _ if operator.is_comparison() => 2,
        Operator::And | Operator::Or => 1,
        _ => 0,
    };
    match operand {
        Expression::Integer(value) => *value < 0,
        Expression::Binary(Operator::Max | Operator::Min, ..) => false,
        Expression::Binary(operator, ..) => {
            let (inner, outer) = (get_precedence(*operator), get_precedence(parent));
            outer == 0 || inner < outer || (inner == outer && !(is_left && outer >= 3))
        }
        _ => false,
    }
}

/// Rewrites `update` as an assignment, which for some idioms has a condition. Returns the condition and the value.
fn expand_update(update: &Update) -> (Option<Expression>, Expression) {
    let (target, value) = (Expression::Load(update.target.clone()), update.value.clone());
    match (update.form, update.operator) {
        (UpdateForm::Idiomatic, Operator::Max) => (Some(value.clone().combine(Operator::Greater, target)), value),
        (UpdateForm::Idiomatic, Operator::Min) => (Some(target.combine(Operator::Greater, value.clone())), value),
        (UpdateForm::Idiomatic, Operator::Or) => (Some(value), Expression::Logical(true)),
        (UpdateForm::Idiomatic, Operator::And) => (Some(Expression::Not(Box::new(value))), Expression::Logical(false)),
        (UpdateForm::Commuted, operator) => (None, value.combine(operator, target)),
        (_, operator) => (None, target.combine(operator, value)),
    }
}

/// Prints `cases`, which must be valid and have one language.
pub fn print_program(cases: &[&Case], dialect: Dialect) -> Source {
    let mut units = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let expected_values = interpret_case(case).expect("the case is valid");
        let (used_variables, routines) = (case.get_used_variables(), case.get_called_routines(&case.body));
        let mut shared_index_names = BTreeMap::new();
        if case.style.shares_indices {
            name_shared_indices(case, &case.body, 0, &mut shared_index_names);
        }
        units.push(Unit { case, index, dialect, used_variables, routines, expected_values, shared_index_names });
    }
    let variables = units.iter().flat_map(|unit| unit.used_variables.iter().map(|&id| &unit.case.variables[id]));
    let array_types = variables.filter(|variable| variable.is_array()).map(|variable| variable.element_type).collect();

    let language = cases[0].language;
    let mut writer = Writer::default();
    if language.is_fortran() {
        fortran::write_support(&mut writer, &array_types);
    } else {
        c::write_support(&mut writer, language, &array_types);
    }
    let mut case_lines = Vec::new();
    for unit in &units {
        case_lines.push(writer.line_count + 1);
        if language.is_fortran() { fortran::write_case(&mut writer, unit) } else { c::write_case(&mut writer, unit) }
    }
    case_lines.push(writer.line_count + 1);
    if language.is_fortran() {
        fortran::write_main(&mut writer, units.len())
    } else {
        c::write_main(&mut writer, units.len())
    }
    Source { text: writer.text, case_lines }
}
