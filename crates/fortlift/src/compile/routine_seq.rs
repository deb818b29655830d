//! `-acc=routineseq`: selects the Fortran procedures that get a device version without a `routine` directive.
//!
//! Most files also have procedures that only the host can run, such as those that read files. Each stays a host
//! procedure, so a region that calls it gets the usual error.

use fortlift_diagnostics::{Diagnostic, Location, Severity, Span};
use fortlift_offload::acc::Kind;
use fortlift_sema::{ProcedureForm, Program, RunsOn, Scope, ScopeKind, StmtKind};
use fortlift_syntax::Parsed;

use super::{Compiler, stages};
use crate::report::Outcome;

/// Returns the spans of the procedures whose device versions compile without an error.
pub fn select_routines(compiler: &Compiler, parsed: &Parsed, options: &fortlift_sema::Options) -> Outcome<Vec<Span>> {
    let (program, _) = stages::analyse_once(compiler, parsed, options)?;
    let candidates = program.scopes.iter().filter(|scope| is_candidate(&program, scope));
    let mut options = options.clone();
    options.optional_routines = candidates.map(|scope| scope.span).collect();
    while !options.optional_routines.is_empty() {
        let errors = find_errors(compiler, parsed, &options)?;
        let previous_count = options.optional_routines.len();
        options.optional_routines.retain(|routine| !errors.iter().any(|error| is_within(error, *routine, parsed)));
        if options.optional_routines.len() == previous_count {
            break;
        }
    }
    Ok(options.optional_routines)
}

/// Whether `scope` is a module or external procedure of the host that neither starts device work nor moves data.
fn is_candidate(program: &Program, scope: &Scope) -> bool {
    let ScopeKind::Procedure(id) = scope.kind else { return false };
    let is_host_procedure = program[id].procedure().is_some_and(|procedure| {
        procedure.runs_on == RunsOn::Host && matches!(procedure.form, ProcedureForm::Module | ProcedureForm::External)
    });
    let inner_scopes = || program.scopes.iter().filter(|inner| scope.span.contains(inner.span));
    // This includes what `-gpu=managed` makes managed, which it does only in host procedures.
    let mut variables = inner_scopes().flat_map(|inner| &inner.declared).filter_map(|id| program[*id].variable());
    let mut uses_device = variables.any(|variable| variable.memory.is_some());
    for statement in inner_scopes().flat_map(|inner| &inner.body) {
        statement.walk(&mut |statement| {
            uses_device |= match &statement.kind {
                StmtKind::Acc(acc) => !matches!(acc.directive.kind, Kind::Loop | Kind::Atomic | Kind::Cache),
                StmtKind::KernelLoop(_) | StmtKind::Launch(..) => true,
                _ => false,
            };
            for expr in statement.exprs() {
                expr.walk(&mut |expr| uses_device |= program.is_device_data(expr));
            }
        });
    }
    // A procedure with a device version would lose the effect of `-Msave` on the host.
    is_host_procedure && !uses_device && !scope.saved_by_option && !scope.span.is_none()
}

/// Returns the errors of the first stage that has any.
fn find_errors(compiler: &Compiler, parsed: &Parsed, options: &fortlift_sema::Options) -> Outcome<Vec<Diagnostic>> {
    let (mut program, mut errors) = stages::analyse_once(compiler, parsed, options)?;
    errors.retain(|diagnostic| diagnostic.severity == Severity::Error);
    if errors.is_empty() {
        errors = stages::outline(compiler.options, &mut program, &parsed.map).1;
        errors.retain(|diagnostic| diagnostic.severity == Severity::Error);
    }
    if errors.is_empty() {
        let lowered = fortlift_lower::lower(&program, &parsed.map, &stages::get_lowering_options(compiler.options));
        errors = lowered.err().unwrap_or_default();
    }
    Ok(errors)
}

fn is_within(error: &Diagnostic, routine: Span, parsed: &Parsed) -> bool {
    error.labels.first().is_some_and(|label| match &label.location {
        Location::Span(span) => routine.contains(*span),
        Location::Place(place) => {
            let [first, last] = [routine.start, routine.end - 1].map(|start| Span { start, end: start + 1 });
            let Some((first, last)) = parsed.map.place(first).zip(parsed.map.place(last)) else { return false };
            place.file == first.file && (first.line..=last.line).contains(&place.line)
        }
    })
}
