//! Reduces a failing case by edits of its model that keep it valid and keep its symptom.
//!
//! Starting the compiler costs more than compiling a case, so all the candidates of one kind of edit form one program.

use std::io;

use crate::directives::*;
use crate::interpret::interpret_case;
use crate::model::*;
use crate::toolchain::{Failure, Toolchain};

const MAX_ROUND_COUNT: usize = 4;

/// An edit applies to the node with a given preorder index, and does not change the indices of earlier nodes.
#[derive(Clone, Copy)]
enum Edit {
    RemoveStatement,
    /// Replaces a statement by its nested block with this index.
    InlineBlock(usize),
    RemoveClause,
    ResetOptions,
    ResetStyle,
    ReplaceByConstant,
    /// Replaces an expression by its operand with this index.
    ReplaceByOperand(usize),
    SimplifyStorage,
    RemoveCheck,
    RemoveResident,
}

const EDITS: [Edit; 12] = [
    Edit::RemoveStatement,
    Edit::InlineBlock(0),
    Edit::ReplaceByConstant,
    Edit::RemoveClause,
    Edit::RemoveResident,
    Edit::ResetOptions,
    Edit::ResetStyle,
    Edit::InlineBlock(1),
    Edit::ReplaceByOperand(0),
    Edit::ReplaceByOperand(1),
    Edit::SimplifyStorage,
    Edit::RemoveCheck,
];

/// Calls `visit` with each block and position in preorder, until it returns true.
fn find_statement(block: &mut Block, visit: &mut impl FnMut(&mut Block, usize) -> bool) -> bool {
    (0..block.len()).any(|position| {
        visit(block, position)
            || block[position].get_blocks_mut().iter_mut().any(|nested| find_statement(nested, visit))
    })
}

fn find_case_statement(case: &mut Case, mut visit: impl FnMut(&mut Block, usize) -> bool) -> bool {
    find_statement(&mut case.body, &mut visit)
        || case.routines.iter_mut().any(|routine| find_statement(&mut routine.body, &mut visit))
}

fn find_expression(expression: &mut Expression, visit: &mut impl FnMut(&mut Expression) -> bool) -> bool {
    visit(expression) || expression.get_operands_mut().into_iter().any(|operand| find_expression(operand, visit))
}

fn simplify_expression(case: &Case, edit: Edit, expression: &mut Expression) {
    let old_type = case.get_type(expression);
    let replacement = match (edit, &*expression) {
        (_, Expression::Integer(_) | Expression::Logical(_)) => return,
        (Edit::ReplaceByOperand(index), _) => match expression.get_operands().get(index) {
            Some(&operand) => operand.clone(),
            None => return,
        },
        (_, Expression::Load(reference)) if case.variables[reference.variable].is_size => {
            Expression::Integer(case.variables[reference.variable].initial_value.max(1))
        }
        _ if old_type == Type::Logical => Expression::Logical(true),
        _ => Expression::Integer(1),
    };
    let new_type = case.get_type(&replacement);
    let is_compatible =
        (new_type == Type::Logical) == (old_type == Type::Logical) && (old_type.is_real() || !new_type.is_real());
    if is_compatible && case.is_array_valued(&replacement) == case.is_array_valued(expression) {
        *expression = replacement;
    }
}

fn edit_statement(edit: Edit, block: &mut Block, position: usize) {
    match (edit, &mut block[position]) {
        (Edit::RemoveStatement, _) => _ = block.remove(position),
        (Edit::InlineBlock(_), Statement::Region(_)) => {}
        (Edit::InlineBlock(index), statement) => {
            if let Some(nested) = statement.get_blocks().get(index).cloned() {
                block.splice(position..=position, nested);
            }
        }
        (_, Statement::Region(region)) => (region.launch, region.condition) = (LaunchOptions::default(), None),
        (_, Statement::Loop(counted)) => {
            (counted.mask, counted.schedule.tile_size) = (None, None);
            counted.schedule.levels.clear();
        }
        (_, Statement::Assign { mask, .. }) => *mask = None,
        _ => {}
    }
}

fn simplify_variable(case: &mut Case, edit: Edit, id: VariableId) {
    let is_aliased = case.is_aliased(id);
    let is_resident = case.get_residence(id).is_some();
    let variable = &mut case.variables[id];
    match (edit, variable.storage) {
        (_, Storage::Record | Storage::Alias(_)) => {}
        (Edit::RemoveCheck, _) => variable.is_checked = false,
        _ if variable.scope == Scope::Nested || variable.memory_space == MemorySpace::Managed => {}
        _ => {
            variable.is_component = false;
            if !is_aliased && !is_resident {
                let simplest = Variable {
                    storage: Storage::Fixed,
                    scope: Scope::Worker,
                    record: None,
                    is_linearized: false,
                    ..variable.clone()
                };
                *variable = simplest;
            }
        }
    }
}

/// Returns `case` with `edit` applied to the node at `node_index`, or `None` if there is no such node.
fn apply_edit(case: &Case, edit: Edit, node_index: usize) -> Option<Case> {
    let mut edited = case.clone();
    let mut indices = 0..;
    let mut is_selected = || indices.next() == Some(node_index);
    let is_found = match edit {
        Edit::RemoveStatement | Edit::InlineBlock(_) | Edit::ResetOptions => {
            find_case_statement(&mut edited, |block, position| {
                is_selected().then(|| edit_statement(edit, block, position)).is_some()
            })
        }
        Edit::RemoveClause => find_case_statement(&mut edited, |block, position| {
            let Some(clauses) = block[position].get_data_clauses_mut() else { return false };
            (0..clauses.len()).find(|_| is_selected()).map(|index| clauses.remove(index)).is_some()
        }),
        Edit::ReplaceByConstant | Edit::ReplaceByOperand(_) => {
            let mut visit = |expression: &mut Expression| {
                is_selected().then(|| simplify_expression(case, edit, expression)).is_some()
            };
            let is_in_statement = find_case_statement(&mut edited, |block, position| {
                block[position].get_operands_mut().into_iter().any(|operand| find_expression(operand, &mut visit))
            });
            let mut results = edited.routines.iter_mut().filter_map(|routine| routine.result.as_mut());
            is_in_statement || results.any(|result| find_expression(&mut result.1, &mut visit))
        }
        Edit::SimplifyStorage | Edit::RemoveCheck => {
            let id = case.get_used_variables().into_iter().nth(node_index)?;
            simplify_variable(&mut edited, edit, id);
            true
        }
        Edit::ResetStyle => {
            edited.style = Style::default();
            node_index == 0
        }
        Edit::RemoveResident => {
            (node_index < case.residents.len()).then(|| edited.residents.remove(node_index)).is_some()
        }
    };
    // Edits of routines that are no longer called have no effect.
    let called_routines = edited.get_called_routines(&edited.body);
    for id in (0..case.routines.len()).filter(|id| !called_routines.contains(id)) {
        edited.routines[id] = case.routines[id].clone();
    }
    is_found.then_some(edited)
}

/// Returns the candidates that have the symptom of `failure`, each with its key and its own failure.
fn select_failing<Key>(
    toolchain: &Toolchain,
    candidates: Vec<(Key, Case)>,
    failure: &Failure,
) -> io::Result<Vec<(Key, Case, Failure)>> {
    let results = toolchain.test_cases(&candidates.iter().map(|candidate| &candidate.1).collect::<Vec<_>>())?;
    let select = |((key, case), result): (_, Option<Failure>)| {
        Some((key, case, result.filter(|other| other.has_same_symptom(failure))?))
    };
    Ok(candidates.into_iter().zip(results).filter_map(select).collect())
}

/// Applies `edit` to as many nodes of `case` as possible. Returns `None` if it applies to none.
fn run_pass(toolchain: &Toolchain, case: &Case, failure: &Failure, edit: Edit) -> io::Result<Option<(Case, Failure)>> {
    let is_candidate = |edited: &Case, original: &Case| edited != original && interpret_case(edited).is_ok();
    let single_edits = (0..).map_while(|node_index| Some((node_index, apply_edit(case, edit, node_index)?)));
    let mut failing =
        select_failing(toolchain, single_edits.filter(|single| is_candidate(&single.1, case)).collect(), failure)?;
    let Some((_, last, last_failure)) = failing.pop() else { return Ok(None) };

    let mut cumulative_edits = Vec::new();
    let mut current = last.clone();
    for (node_index, ..) in failing.iter().rev() {
        if let Some(edited) = apply_edit(&current, edit, *node_index).filter(|edited| is_candidate(edited, &current)) {
            current = edited;
            cumulative_edits.push(((), current.clone()));
        }
    }
    let best = select_failing(toolchain, cumulative_edits, failure)?.pop();
    Ok(Some(best.map_or((last, last_failure), |(_, case, failure)| (case, failure))))
}

/// Returns a smaller valid case with the symptom of `failure`, and its failure.
pub fn reduce_case(toolchain: &Toolchain, mut case: Case, mut failure: Failure) -> io::Result<(Case, Failure)> {
    let mut pending_edits = EDITS.to_vec();
    for _ in 0..MAX_ROUND_COUNT {
        let mut productive_edits = Vec::new();
        for &edit in &pending_edits {
            if let Some(reduced) = run_pass(toolchain, &case, &failure, edit)? {
                (case, failure) = reduced;
                productive_edits.push(edit);
            }
        }
        pending_edits = productive_edits;
    }
    Ok((case, failure))
}
