//! Static rules, which also apply to statements that are never executed.

use super::{Validated, require};
use crate::directives::{Construct, LoopMode, Region};
use crate::model::*;
use crate::walk::{VariableSet, visit_calls, visit_references, visit_statements, visit_subexpressions};

pub fn check_static_rules(case: &Case) -> Validated {
    let mut blocks = case.routines.iter().map(|routine| &routine.body).chain([&case.body]);
    blocks.try_for_each(|block| check_block(case, block))
}

fn check_block(case: &Case, block: &[Statement]) -> Validated {
    for (position, statement) in block.iter().enumerate() {
        statement.get_blocks().iter().try_for_each(|nested| check_block(case, nested))?;
        match statement {
            Statement::Reallocate { array, .. } => check_reallocation(case, *array, block.get(position + 1)),
            Statement::Loop(counted) => check_loop(case, counted),
            Statement::Region(region) => check_region(case, region),
            Statement::Data(data) => require(!data.clauses.is_empty(), "a data construct has no clause"),
            _ => Ok(()),
        }?;
    }
    Ok(())
}

fn check_reallocation(case: &Case, array: VariableId, next: Option<&Statement>) -> Validated {
    let Some(Statement::Region(region)) = next else { return Err("no region follows a reallocation") };
    let [first @ Statement::Assign { target, value: value @ Expression::Binary(..), mask: None }, ..] =
        &region.body[..]
    else {
        return Err("no assignment follows a reallocation");
    };
    let mut use_count = 0;
    visit_references(std::slice::from_ref(first), &mut |reference| use_count += i32::from(reference.variable == array));
    let mut is_mapped = region.launch.is_default_present;
    visit_statements(&case.body, &mut |statement| {
        is_mapped |= statement.get_data_clauses().iter().any(|clause| clause.section.variable == array);
    });
    let restores_shape = *target == Reference::whole(array) && case.is_array_valued(value) && use_count == 1;
    require(
        restores_shape && !is_mapped && case.variables[array].storage == Storage::Allocatable,
        "an assignment cannot reallocate its target",
    )
}

fn check_region(case: &Case, region: &Region) -> Validated {
    if region.is_combined {
        let is_annotated_loop =
            matches!(&region.body[..], [Statement::Loop(counted)] if counted.schedule.mode != LoopMode::Unannotated);
        require(is_annotated_loop, "a combined construct needs one loop")?;
    }
    if matches!(region.construct, Construct::CufLoop | Construct::Concurrent) {
        let is_parallel_loop =
            matches!(&region.body[..], [Statement::Loop(counted)] if counted.schedule.mode == LoopMode::Independent);
        require(is_parallel_loop, "the region needs one parallel loop")?;
    }
    if region.construct == Construct::CufLoop {
        let mut local_variables = region.get_private_variables();
        if let [Statement::Loop(counted)] = &region.body[..] {
            local_variables.extend(counted.schedule.reductions.iter().map(|reduction| reduction.variable));
        }
        for id in case.get_modified_variables(&region.body) {
            let variable = &case.variables[id];
            let is_host_data = variable.memory_space == MemorySpace::Host && variable.scope != Scope::Nested;
            require(!is_host_data || local_variables.contains(&id), "a kernel loop assigns a host variable")?;
        }
    }
    Ok(())
}

fn check_loop(case: &Case, counted: &Loop) -> Validated {
    if counted.schedule.is_collapsed {
        let [Statement::Loop(inner)] = &counted.body[..] else { return Err("a collapsed nest is not tight") };
        require(inner.schedule.mode == counted.schedule.mode, "collapsed loops differ")?;
    }
    for reduction in &counted.schedule.reductions {
        let mut other_use_count = 0;
        visit_references(&counted.body, &mut |reference| {
            other_use_count += i32::from(case.get_root(reference.variable) == case.get_root(reduction.variable));
        });
        visit_statements(&counted.body, &mut |statement| {
            if let Statement::Update(update) = statement {
                let is_term = update.target.variable == reduction.variable
                    && update.operator.get_combiner() == reduction.operator;
                other_use_count -= i32::from(is_term && !update.is_atomic);
            }
        });
        for operand in [&counted.first, &counted.limit].into_iter().chain(&counted.mask) {
            visit_subexpressions(operand, &mut |expression| {
                other_use_count += i32::from(
                    matches!(expression, Expression::Load(reference) if reference.variable == reduction.variable),
                );
            });
        }
        let is_used_by_callee = case.get_callee_variables(&counted.body).contains(&reduction.variable);
        require(other_use_count == 0 && !is_used_by_callee, "a reduction variable has another use")?;
    }
    Ok(())
}

fn is_affine(case: &Case, expression: &Expression, indices: &VariableSet) -> bool {
    match expression {
        Expression::Integer(_) => true,
        Expression::Load(reference) => {
            {
                // In C, a store through any pointer may change a global variable.
                let variable = &case.variables[reference.variable];
                let is_invariant = variable.is_size && (case.language.is_fortran() || variable.scope != Scope::Module);
                is_invariant || indices.contains(&reference.variable)
            }
        }
        Expression::Binary(Operator::Add | Operator::Subtract, left, right) => {
            is_affine(case, left, indices) && is_affine(case, right, indices)
        }
        Expression::Binary(Operator::Multiply, left, right) => {
            matches!(**left, Expression::Integer(_)) && is_affine(case, right, indices)
        }
        _ => false,
    }
}

/// Whether `block` uses `variable` only in elements whose subscripts are affine in the indices of rectangular loops.
pub fn has_affine_subscripts(case: &Case, block: &[Statement], variable: VariableId) -> bool {
    let mut indices = VariableSet::new();
    let mut is_valid = !matches!(case.variables[variable].storage, Storage::Vector | Storage::RowPointers);
    visit_statements(block, &mut |statement| match statement {
        Statement::Loop(counted) => {
            let has_fixed_limits =
                [&counted.first, &counted.limit].iter().all(|limit| is_affine(case, limit, &VariableSet::new()));
            let index_type = case.variables[counted.index].element_type;
            if has_fixed_limits && counted.form != LoopForm::While && matches!(index_type, Type::Int32 | Type::Int64) {
                indices.insert(counted.index);
            }
        }
        Statement::Bind { target, .. } => is_valid &= target.variable != variable,
        _ => {}
    });
    visit_calls(block, &mut |call| {
        is_valid &= !call
            .arguments
            .iter()
            .any(|argument| matches!(argument, Expression::Load(reference) if reference.variable == variable));
    });
    is_valid &= !case.get_callee_variables(block).contains(&variable);
    visit_references(block, &mut |reference| {
        let is_affine_index =
            |subscript: &Subscript| matches!(subscript, Subscript::Index(index) if is_affine(case, index, &indices));
        is_valid &= reference.variable != variable || reference.subscripts.iter().all(is_affine_index);
    });
    is_valid
}
