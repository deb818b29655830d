//! Traversals of the model, and the variable sets computed from them.

use std::collections::BTreeSet;

use crate::directives::{DataClause, Region};
use crate::model::{Block, Call, Case, Expression, Reference, RoutineId, Scope, Statement, Subscript, VariableId};

pub type VariableSet = BTreeSet<VariableId>;

/// Defines the accessors of child nodes once for shared and once for mutable references.
macro_rules! define_accessors {
    ($get_blocks:ident, $get_operands:ident, $iter:ident $(, $mutable:tt)?) => {
        impl Reference {
            pub fn $get_operands(&$($mutable)? self) -> Vec<&$($mutable)? Expression> {
                let subscripts = self.subscripts.$iter();
                subscripts.map(|(Subscript::Index(start) | Subscript::Range { start, .. })| start).collect()
            }
        }

        impl Expression {
            pub fn $get_operands(&$($mutable)? self) -> Vec<&$($mutable)? Expression> {
                match self {
                    Expression::Integer(_) | Expression::Logical(_) => Vec::new(),
                    Expression::Extent(..) | Expression::ConstructedMember(_) => Vec::new(),
                    Expression::Load(reference) => reference.$get_operands(),
                    Expression::Binary(_, left, right) => vec![left, right],
                    Expression::Not(operand)
                    | Expression::Abs(operand)
                    | Expression::Convert(_, operand)
                    | Expression::Reduce(_, _, operand) => vec![operand],
                    Expression::Conditional(operands) => operands.$iter().collect(),
                    Expression::Call(call) => call.arguments.$iter().collect(),
                }
            }
        }

        impl Statement {
            pub fn $get_blocks(&$($mutable)? self) -> &$($mutable)? [Block] {
                let body = match self {
                    Statement::If { branches, .. } => return branches,
                    Statement::Select { branches, .. } => return branches,
                    Statement::Loop(counted) => &$($mutable)? counted.body,
                    Statement::Bind { body, .. } => body,
                    Statement::Region(region) => &$($mutable)? region.body,
                    Statement::Data(data) => &$($mutable)? data.body,
                    Statement::Assign { .. }
                    | Statement::Update(_)
                    | Statement::Jump { .. }
                    | Statement::Call(_)
                    | Statement::Advance(_)
                    | Statement::Reallocate { .. }
                    | Statement::Transfer(_) => return &$($mutable)? [],
                };
                define_accessors!(@slice body $($mutable)?)
            }

            /// Returns the expressions of this statement, without those of nested statements or data clauses.
            pub fn $get_operands(&$($mutable)? self) -> Vec<&$($mutable)? Expression> {
                match self {
                    Statement::Assign { target, value, mask } => {
                        target.$get_operands().into_iter().chain([value]).chain(mask).collect()
                    }
                    Statement::Update(update) => {
                        update.target.$get_operands().into_iter().chain([&$($mutable)? update.value]).collect()
                    }
                    Statement::If { condition, .. } | Statement::Jump { condition, .. } => vec![condition],
                    Statement::Select { selector, .. } => vec![selector],
                    Statement::Loop(counted) => {
                        let limits = [&$($mutable)? counted.first, &$($mutable)? counted.limit];
                        limits.into_iter().chain(&$($mutable)? counted.mask).collect()
                    }
                    Statement::Call(call) => call.arguments.$iter().collect(),
                    Statement::Bind { target, .. } => target.$get_operands(),
                    Statement::Region(region) => region.condition.$iter().collect(),
                    Statement::Advance(_) | Statement::Reallocate { .. } => Vec::new(),
                    Statement::Data(_) | Statement::Transfer(_) => Vec::new(),
                }
            }
        }
    };
    (@slice $body:ident) => { std::slice::from_ref($body) };
    (@slice $body:ident mut) => { std::slice::from_mut($body) };
}

define_accessors!(get_blocks, get_operands, iter);
define_accessors!(get_blocks_mut, get_operands_mut, iter_mut, mut);

impl Statement {
    pub fn get_data_clauses(&self) -> &[DataClause] {
        match self {
            Statement::Region(region) => region.clauses.as_deref().unwrap_or_default(),
            Statement::Data(data) => &data.clauses,
            _ => &[],
        }
    }

    pub fn get_data_clauses_mut(&mut self) -> Option<&mut Vec<DataClause>> {
        match self {
            Statement::Region(region) => region.clauses.as_mut(),
            Statement::Data(data) => Some(&mut data.clauses),
            _ => None,
        }
    }
}

impl Region {
    /// Returns the variables that are private to the region or to a loop in it.
    pub fn get_private_variables(&self) -> VariableSet {
        let mut variables: VariableSet = self.privates.iter().map(|private| private.variable).collect();
        visit_statements(&self.body, &mut |statement| {
            if let Statement::Loop(counted) = statement {
                variables.extend(counted.schedule.privates.iter().map(|private| private.variable));
            }
        });
        variables
    }
}

pub fn visit_statements<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        for nested in statement.get_blocks() {
            visit_statements(nested, visit);
        }
    }
}

/// Visits `block` and its nested blocks, innermost first.
pub fn visit_blocks_mut(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    for nested in block.iter_mut().flat_map(Statement::get_blocks_mut) {
        visit_blocks_mut(nested, visit);
    }
    visit(block);
}

pub fn visit_subexpressions<'a>(expression: &'a Expression, visit: &mut impl FnMut(&'a Expression)) {
    visit(expression);
    for operand in expression.get_operands() {
        visit_subexpressions(operand, visit);
    }
}

pub fn visit_expressions<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Expression)) {
    visit_statements(block, &mut |statement| {
        for operand in statement.get_operands() {
            visit_subexpressions(operand, visit);
        }
    });
}

pub fn visit_calls<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Call)) {
    visit_statements(block, &mut |statement| {
        if let Statement::Call(call) = statement {
            visit(call);
        }
    });
    visit_expressions(block, &mut |expression| {
        if let Expression::Call(call) = expression {
            visit(call);
        }
    });
}

/// Visits the references of `block`, without those in data clauses.
pub fn visit_references<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Reference)) {
    visit_statements(block, &mut |statement| match statement {
        Statement::Assign { target, .. } | Statement::Bind { target, .. } => visit(target),
        Statement::Update(update) => visit(&update.target),
        _ => {}
    });
    visit_expressions(block, &mut |expression| {
        if let Expression::Load(reference) = expression {
            visit(reference);
        }
    });
}

impl Case {
    /// Returns the variables that `block` names or its lambdas capture, without those that only its callees or data clauses name.
    pub fn get_named_variables(&self, block: &[Statement]) -> VariableSet {
        let mut variables = VariableSet::new();
        visit_references(block, &mut |reference| _ = variables.insert(reference.variable));
        visit_calls(block, &mut |call| {
            variables.extend(self.routines[call.routine].record);
            if self.routines[call.routine].is_lambda {
                let named_variables = self.get_named_variables(&self.get_routine_statements(call.routine));
                variables.extend(named_variables.into_iter().filter(|&id| self.variables[id].scope == Scope::Worker));
            }
        });
        visit_expressions(block, &mut |expression| {
            if let Expression::Extent(variable, _) | Expression::ConstructedMember(variable) = expression {
                variables.insert(*variable);
            }
        });
        variables
    }

    /// Returns the body of `routine`, followed by a statement that evaluates its result.
    pub fn get_routine_statements(&self, routine: RoutineId) -> Block {
        let routine = &self.routines[routine];
        let result =
            routine.result.iter().map(|(_, value)| Statement::Select { selector: value.clone(), branches: vec![] });
        routine.body.iter().cloned().chain(result).collect()
    }

    /// Returns the routines that `block` calls, directly or indirectly.
    pub fn get_called_routines(&self, block: &[Statement]) -> BTreeSet<RoutineId> {
        let mut routines = BTreeSet::new();
        visit_calls(block, &mut |call| {
            if routines.insert(call.routine) {
                routines.extend(self.get_called_routines(&self.get_routine_statements(call.routine)));
            }
        });
        routines
    }

    /// Returns the variables that the routines called from `block` name.
    pub fn get_callee_variables(&self, block: &[Statement]) -> VariableSet {
        let routines = self.get_called_routines(block).into_iter();
        routines.flat_map(|routine| self.get_named_variables(&self.get_routine_statements(routine))).collect()
    }

    /// Returns the variables that `block` may modify, including through its `Bind` statements and callees.
    pub fn get_modified_variables(&self, block: &[Statement]) -> VariableSet {
        let mut variables = VariableSet::new();
        for statement in block {
            for nested in statement.get_blocks() {
                variables.extend(self.get_modified_variables(nested));
            }
            match statement {
                Statement::Assign { target, .. } => _ = variables.insert(target.variable),
                Statement::Update(update) => _ = variables.insert(update.target.variable),
                Statement::Bind { alias, target, .. } if variables.contains(alias) => {
                    variables.insert(target.variable);
                }
                Statement::Call(call) => {
                    let routine = &self.routines[call.routine];
                    variables.extend(self.get_modified_variables(&routine.body));
                    for (parameter, argument) in routine.parameters.iter().zip(&call.arguments) {
                        if let Expression::Load(reference) = argument
                            && variables.contains(parameter)
                        {
                            variables.insert(reference.variable);
                        }
                    }
                }
                _ => {}
            }
        }
        variables
    }

    /// Returns the variables that the printed case declares.
    pub fn get_used_variables(&self) -> VariableSet {
        let mut variables = self.get_named_variables(&self.body);
        variables.extend(self.get_callee_variables(&self.body));
        visit_statements(&self.body, &mut |statement| match statement {
            Statement::Transfer(transfer) => _ = variables.insert(transfer.section.variable),
            _ => variables.extend(statement.get_data_clauses().iter().map(|clause| clause.section.variable)),
        });
        // Targets and structures precede their aliases and members.
        for (id, variable) in self.variables.iter().enumerate().rev() {
            if variables.contains(&id) {
                variables.extend(variable.target.as_ref().map(|target| target.variable));
                variables.extend(variable.record);
            }
        }
        variables
    }

    pub fn count_regions(&self) -> usize {
        let mut region_count = 0;
        visit_statements(&self.body, &mut |statement| {
            region_count += usize::from(matches!(statement, Statement::Region(_)));
        });
        region_count
    }
}
