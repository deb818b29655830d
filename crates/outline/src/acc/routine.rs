//! The device version of a procedure that has directives, or that a team of threads calls as one.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::Level;
use fortlift_sema::*;

use super::calls::{Hoister, is_redirected, redirect};
use super::effects::Survey;
use super::privates::{Listed, Privatiser};
use super::sharing::Sharing;
use super::storage::Stores;
use super::team::{Code, Pending, Writer};
use super::tree::*;
use super::{Team, unsupported};
use crate::build::variable;
use crate::kernel::Kernel;
use crate::loops::body::expand;
use crate::{Outliner, Refusable};

impl Outliner<'_> {
    pub(super) fn device_version(&mut self) -> Refusable<()> {
        let (program, scope) = (&mut *self.program, self.scope);
        let ScopeKind::Procedure(id) = program[scope].kind else { return Ok(()) };
        let Some(procedure) = program[id].procedure().cloned() else { return Ok(()) };
        let team = match procedure.routine.as_ref().map_or(Level::Seq, |routine| routine.level) {
            _ if procedure.form == ProcedureForm::Internal
                && program[scope].parent.is_some_and(|host| program.runs_on(host).has_device_code()) =>
            {
                Team::Thread
            }
            level => Team::of_routine(level),
        };
        let has_directives = any_statement(&program[scope].body, |stmt| matches!(stmt.kind, StmtKind::Acc(_)));
        let mut redirects = false;
        for_calls(&program[scope].body, &mut |call| redirects |= is_redirected(program, call));
        if team == Team::Thread && !has_directives && !redirects {
            return Ok(());
        }
        let (mut body, span) = (program[scope].body.clone(), program[scope].span);
        redirect(program, &mut body, self.target);
        expand(program, &mut body, &[]);
        let survey = Survey::default();
        let changed: Vec<SymbolId> = survey.of_block(program, &body).changes().filter_map(|it| it.holder).collect();
        let is_fixed = |_: &Program, id| !changed.contains(&id);
        let mut privatiser = Privatiser::new(program, self.map, &is_fixed);
        let mut body = match team {
            Team::Thread => {
                privatiser.sequential = true;
                privatiser.block(body, team)?
            }
            _ => with_own_variables(&mut privatiser, scope, &procedure, body, team, &changed)?,
        };
        Hoister { program, survey: &survey }.block(&mut body, team)?;

        let sharing = Sharing::of(program, survey, &body, team, procedure.result.filter(|_| team != Team::Thread))?;
        let mut kernel = Kernel::within_routine(program, self.map, span);
        let stores = Stores::choose(&kernel, &sharing, &body, false)?;
        let mut writer = Writer::new(&mut kernel, sharing, stores, &body, team);
        // Its caller may update the same variable under a lock.
        writer.only_sums_complex = false;
        let mut code = Code::new(team, Pending::default());
        writer.block(body, &mut code)?;
        if writer.stores.uses_heap() {
            code.push(writer.barrier(team));
        }
        let own = kernel.scope;
        self.program[scope].device_body = Some(vec![made(StmtKind::Block(own, code.statements))]);
        Ok(())
    }
}

/// Moves a routine's variables into blocks, where they can be placed, and gives it one way out.
fn with_own_variables(
    privatiser: &mut Privatiser,
    scope: ScopeId,
    procedure: &Procedure,
    mut body: Block,
    team: Team,
    changed: &[SymbolId],
) -> Refusable<Block> {
    let program = &mut *privatiser.program;
    let is_internal = |it: &&Scope| it.parent == Some(scope) && matches!(it.kind, ScopeKind::Procedure(_));
    if let Some(internal) = program.scopes.iter().find(is_internal) {
        let what = "an internal procedure in a `gang`, `worker` or `vector` routine";
        return Err(unsupported(internal.span, what, "make it a module procedure"));
    }
    let (whole, end_label) = (program[scope].span, program[scope].end_label);
    change_statements(&mut body, &mut |stmt| {
        if matches!(stmt.kind, StmtKind::Return) || matches!(stmt.kind, StmtKind::Goto(to) if Some(to) == end_label) {
            stmt.kind = StmtKind::Exit(whole);
        }
    });
    let (locals, inner) = (new_scope(program), new_scope(program));
    privatiser.copy_locals(locals, scope, procedure.result);
    let mut code = Vec::new();
    for dummy in procedure.dummies.iter().filter(|dummy| changed.contains(dummy)) {
        let is_value = privatiser.program[*dummy].variable().is_some_and(|it| it.value);
        let listed: Option<Listed> = match is_value {
            true => privatiser.listed(&variable(privatiser.program, *dummy, Span::NONE), &body, whole)?,
            false => None,
        };
        code.extend(listed.map(|listed| privatiser.copy_with_value(locals, &listed, &body)));
    }
    code.push(Stmt::new(StmtKind::Block(inner, privatiser.block(body, team)?), whole));
    if let Some(result) = procedure.result.map(|id| variable(privatiser.program, id, Span::NONE)) {
        code.push(made(StmtKind::Assign(result.clone(), privatiser.renamed(&result))));
    }
    Ok(vec![made(StmtKind::Block(locals, code))])
}
