//! Spells the offloading model as OpenACC directives, without the sentinel of a language.

use super::{Dialect, Unit, WORKER};
use crate::directives::*;
use crate::model::*;

/// The parts of a directive that depend on the language.
pub trait DirectiveSyntax {
    fn get_unit(&self) -> &Unit<'_>;
    fn format_clause_item(&self, section: &Reference) -> String;
    fn format_reduction_operator(&self, operator: Operator) -> &'static str;
    fn format_condition(&self, condition: &Expression) -> String;
}

/// Returns `counted` and the loop that is collapsed with it, if any.
pub fn get_collapsed_loops(counted: &Loop) -> Vec<&Loop> {
    match &counted.body[..] {
        [Statement::Loop(inner)] if counted.schedule.is_collapsed => vec![counted, inner],
        _ => vec![counted],
    }
}

/// Formats the clauses of `privates` that `body` uses. `keywords` name the uninitialized and the initialized form.
pub fn format_private_clauses(
    syntax: &impl DirectiveSyntax,
    privates: &[Private],
    body: &[Statement],
    keywords: [&str; 2],
) -> String {
    let named_variables = syntax.get_unit().case.get_named_variables(body);
    let mut text = String::new();
    for private in privates.iter().filter(|private| named_variables.contains(&private.variable)) {
        let keyword = match private.form {
            PrivateForm::Clause => keywords[0],
            PrivateForm::InitializedClause => keywords[1],
            PrivateForm::Implicit | PrivateForm::Declared => continue,
        };
        text += &format!(" {keyword}({})", syntax.format_clause_item(&Reference::whole(private.variable)));
    }
    text
}

pub fn format_reduction_clauses(syntax: &impl DirectiveSyntax, counted: &Loop, keyword: &str) -> String {
    let named_variables = syntax.get_unit().case.get_named_variables(&counted.body);
    let reductions = counted
        .schedule
        .reductions
        .iter()
        .filter(|reduction| reduction.has_clause && named_variables.contains(&reduction.variable));
    let format_clause = |reduction: &Reduction| {
        let variable = syntax.format_clause_item(&Reference::whole(reduction.variable));
        format!(" {keyword}({}:{variable})", syntax.format_reduction_operator(reduction.operator))
    };
    reductions.map(format_clause).collect()
}

/// Returns the `loop` directive of `counted`, if it has one.
pub fn format_loop(syntax: &impl DirectiveSyntax, counted: &Loop, construct: Option<Construct>) -> Option<String> {
    let schedule = &counted.schedule;
    if counted.form != LoopForm::Counted || !construct?.is_openacc() {
        return None;
    }
    let mut text = String::from(match schedule.mode {
        LoopMode::Unannotated => return None,
        LoopMode::Sequential => "loop seq",
        LoopMode::Auto if construct == Some(Construct::Kernels) => "loop",
        LoopMode::Auto => "loop auto",
        LoopMode::Independent if construct == Some(Construct::Kernels) => "loop independent",
        LoopMode::Independent => "loop",
    });
    for level in &schedule.levels {
        text += &format!(" {level:?}").to_lowercase();
    }
    if schedule.is_collapsed {
        text += &schedule.tile_size.map_or(" collapse(2)".into(), |size| format!(" tile({size}, *)"));
    }
    for member in get_collapsed_loops(counted) {
        text += &format_private_clauses(syntax, &member.schedule.privates, &member.body, ["private", "firstprivate"]);
    }
    Some(text + &format_reduction_clauses(syntax, counted, "reduction"))
}

fn format_data_clauses(
    syntax: &impl DirectiveSyntax,
    clauses: &[DataClause],
    get_keyword: impl Fn(ClauseKind) -> String,
) -> String {
    clauses
        .iter()
        .map(|clause| format!(" {}({})", get_keyword(clause.kind), syntax.format_clause_item(&clause.section)))
        .collect()
}

fn format_clause_kind(kind: ClauseKind) -> String {
    format!("{kind:?}").to_lowercase()
}

pub fn get_construct_name(construct: Construct) -> &'static str {
    match construct {
        Construct::Kernels => "kernels",
        Construct::Serial => "serial",
        _ => "parallel",
    }
}

pub fn format_region(syntax: &impl DirectiveSyntax, region: &Region) -> String {
    let mut text = get_construct_name(region.construct).to_string();
    if let [Statement::Loop(counted)] = &region.body[..]
        && region.is_combined
    {
        text = format!("{text} {}", format_loop(syntax, counted, Some(region.construct)).unwrap_or_default());
    }
    let launch = &region.launch;
    let gang_count = if region.construct == Construct::SingleGang { Some(1) } else { launch.gang_count };
    for (keyword, value) in [
        ("num_gangs", gang_count),
        ("num_workers", launch.worker_count),
        ("vector_length", launch.vector_length),
        ("async", launch.queue),
    ] {
        text.extend(value.map(|value| format!(" {keyword}({value})")));
    }
    text.extend(launch.is_default_present.then_some(" default(present)"));
    text.extend(region.condition.as_ref().map(|condition| format!(" if({})", syntax.format_condition(condition))));
    text += &format_private_clauses(syntax, &region.privates, &region.body, ["private", "firstprivate"]);
    text + &format_data_clauses(syntax, region.clauses.as_deref().unwrap_or_default(), format_clause_kind)
}

/// Returns the directive that starts a data region, and the `exit data` directive if the region is unstructured.
pub fn format_data_region(
    syntax: &impl DirectiveSyntax,
    clauses: &[DataClause],
    is_structured: bool,
) -> (String, Option<String>) {
    if is_structured {
        return (format!("data{}", format_data_clauses(syntax, clauses, format_clause_kind)), None);
    }
    let entry = format_data_clauses(syntax, clauses, |kind| if kind.copies_in() { "copyin" } else { "create" }.into());
    let reversed: Vec<_> = clauses.iter().rev().cloned().collect();
    let exit =
        format_data_clauses(syntax, &reversed, |kind| if kind.copies_out() { "copyout" } else { "delete" }.into());
    (format!("enter data{entry}"), Some(format!("exit data{exit}")))
}

pub fn format_routine(routine: &Routine) -> String {
    routine.level.map_or("routine seq".into(), |level| format!("routine {level:?}").to_lowercase())
}

pub fn format_transfer(syntax: &impl DirectiveSyntax, transfer: &Transfer) -> String {
    let keyword = if transfer.is_to_device { "device" } else { "self" };
    format!("update {keyword}({})", syntax.format_clause_item(&transfer.section))
}

impl Unit<'_> {
    pub(super) fn get_residents(&self, residence: Residence) -> Vec<VariableId> {
        let is_resident =
            |&id: &VariableId| self.dialect == Dialect::Offloaded && self.case.get_residence(id) == Some(residence);
        self.used_variables.iter().copied().filter(is_resident).collect()
    }

    /// Returns the call of the worker within the data regions and updates that keep the resident variables on the device.
    pub(super) fn wrap_in_residence(&self) -> Block {
        let mut block = vec![Statement::Call(Call { routine: WORKER, arguments: Vec::new() })];
        for residence in [Residence::Structured, Residence::Unstructured] {
            let clauses: Vec<_> = self.get_residents(residence).into_iter().map(DataClause::copy).collect();
            if !clauses.is_empty() {
                let is_structured = residence == Residence::Structured;
                block = vec![Statement::Data(DataConstruct { is_structured, clauses, body: block })];
            }
        }
        for id in self.get_residents(Residence::Declare) {
            block.insert(0, Statement::Transfer(Transfer { is_to_device: true, section: Reference::whole(id) }));
            block.push(Statement::Transfer(Transfer { is_to_device: false, section: Reference::whole(id) }));
        }
        block
    }
}
