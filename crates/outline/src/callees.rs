//! Mod/ref analysis of the device routines in this file. A procedure without a known body may access all it can reach.

use std::collections::HashMap;

use fortlift_sema::*;

use crate::acc::tree::for_calls;
use crate::loops::body::{changes_in, walk, walk_exprs};

/// Fills in [`Program::effects`], by iterating from no effects to a fixed point.
pub fn analyse_callees(program: &mut Program) {
    let mut routines = Vec::new();
    for scope in program.scope_ids() {
        let ScopeKind::Procedure(id) = program[scope].kind else { continue };
        let Some(procedure) = program[id].procedure() else { continue };
        let is_bound = procedure.routine.as_ref().is_some_and(|routine| routine.bind.is_some());
        if matches!(procedure.runs_on, RunsOn::Device | RunsOn::HostAndDevice) && !is_bound {
            routines.push((id, scope));
        }
    }
    program.effects = routines.iter().map(|(id, _)| (*id, ProcedureEffects::default())).collect();
    let mut callers: HashMap<SymbolId, Vec<(SymbolId, ScopeId)>> = HashMap::new();
    for &(id, scope) in &routines {
        for_calls(&get_body(program, scope), &mut |call| callers.entry(call.procedure).or_default().push((id, scope)));
    }
    while let Some((id, scope)) = routines.pop() {
        let effects = find_effects(program, id, &get_body(program, scope));
        if program.effects.insert(id, effects.clone()) != Some(effects) {
            for caller in callers.get(&id).into_iter().flatten() {
                routines.extend((!routines.contains(caller)).then_some(*caller));
            }
        }
    }
}

/// Returns a routine's statements with its statement functions inlined, and one more that evaluates its
/// specification expressions.
fn get_body(program: &Program, scope: ScopeId) -> Block {
    let mut body = program[scope].body.clone();
    crate::loops::body::inline_all_statement_functions(program, &mut body);
    let declared = program[scope].declared.iter().filter_map(|id| program[*id].variable());
    let specifications = declared.flat_map(Variable::specification).map(|expr| Some(expr.clone())).collect();
    body.push(Stmt::new(StmtKind::IntrinsicCall(Intrinsic::Max, specifications), program[scope].span));
    body
}

fn find_effects(program: &Program, id: SymbolId, body: &[Stmt]) -> ProcedureEffects {
    let mut effects = ProcedureEffects::default();
    effects.written.extend(changes_in(program, body, &[]).written.iter().filter_map(Expr::root));
    walk_exprs(body, &mut |expr| effects.read.extend(expr.root()));
    walk(body, &mut |stmt| {
        effects.reassociated.extend(find_reassociated(program, stmt).iter().flat_map(|it| it.root()))
    });
    for_calls(body, &mut |call| {
        for (position, arg) in call.args.iter().enumerate() {
            let root = arg.as_ref().and_then(Expr::root);
            effects.written.extend(root.filter(|_| may_write_argument(program, call, position)));
        }
        let Some(callee) = program.effects.get(&call.procedure) else {
            effects.reads_unknown |= !is_builtin(program, call);
            effects.writes_unknown |= !is_builtin(program, call) && !is_pure(program, call);
            return;
        };
        let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
        effects.read.extend(callee.read.iter().filter(|id| !dummies.contains(id)));
        effects.written.extend(callee.written.iter().filter(|id| !dummies.contains(id)));
        effects.reads_unknown |= callee.reads_unknown;
        effects.writes_unknown |= callee.writes_unknown;
    });
    let is_visible_to_caller = |variable: &SymbolId| {
        let is_own = program[*variable].scope.is_some_and(|scope| program.enclosing_procedure(scope) == Some(id));
        !is_own || program[*variable].variable().is_some_and(|it| matches!(it.role, Role::Dummy | Role::Common(..)))
    };
    for variables in [&mut effects.read, &mut effects.written, &mut effects.reassociated] {
        variables.retain(is_visible_to_caller);
    }
    effects
}

/// Returns the objects whose allocation or association `stmt` explicitly changes, itself or in a known callee.
pub fn find_reassociated<'a>(program: &Program, stmt: &'a Stmt) -> Vec<&'a Expr> {
    let mut found: Vec<&Expr> = match &stmt.kind {
        StmtKind::PointerAssign { pointer, .. } => vec![pointer],
        StmtKind::Allocate(allocate) => allocate.objects.iter().map(|allocation| &allocation.object).collect(),
        StmtKind::Deallocate { objects, .. } | StmtKind::Nullify(objects) => objects.iter().collect(),
        StmtKind::IntrinsicCall(Intrinsic::MoveAlloc, args) => args.iter().take(2).flatten().collect(),
        StmtKind::IntrinsicCall(Intrinsic::CFPointer, args) => args.iter().skip(1).take(1).flatten().collect(),
        _ => Vec::new(),
    };
    let mut add_arguments = |call: &'a Call| {
        let Some((effects, callee)) = program.effects.get(&call.procedure).zip(program[call.procedure].procedure())
        else {
            return;
        };
        let arguments = callee.dummies.iter().zip(&call.args).filter(|(dummy, _)| effects.reassociated.contains(dummy));
        found.extend(arguments.flat_map(|(_, arg)| arg));
    };
    if let StmtKind::Call(call) = &stmt.kind {
        add_arguments(call);
    }
    for expr in stmt.exprs() {
        expr.walk(&mut |part| {
            if let ExprKind::Call(call) = &part.kind {
                add_arguments(call);
            }
        });
    }
    found
}

fn is_pure(program: &Program, call: &Call) -> bool {
    let callee = program[call.procedure].procedure();
    callee.is_some_and(|callee| callee.pure || matches!(callee.form, ProcedureForm::StatementFunction(_)))
}

/// The callee belongs to one of fortlift's own modules, so it knows no variable of the user's.
fn is_builtin(program: &Program, call: &Call) -> bool {
    let module = program[call.procedure].module.as_deref().unwrap_or_default();
    module.starts_with("fortlift_") || matches!(module, "cudadevice" | "libm" | "openacc" | "ieee_arithmetic")
}

/// The call may store to its argument at `position`, or to anything that the argument's pointers reach.
pub fn may_write_argument(program: &Program, call: &Call, position: usize) -> bool {
    let Some(callee) = program[call.procedure].procedure() else { return true };
    let Some((id, dummy)) = callee.dummies.get(position).and_then(|id| Some((id, program[*id].variable()?))) else {
        return true;
    };
    let has_targets = dummy.pointer || program.any_component(dummy.ty, &|component| component.pointer);
    let is_read_only = dummy.value || dummy.intent == Some(Intent::In);
    if is_pure(program, call) && (callee.result.is_some() || is_read_only) || is_read_only && !has_targets {
        return false;
    }
    dummy.intent == Some(Intent::Out) || program.effects.get(&call.procedure).is_none_or(|it| it.written.contains(id))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalAccess {
    Read,
    ReadWrite,
}

/// Returns how the call may access `variable` without being passed it.
pub fn get_global_access(program: &Program, call: &Call, variable: SymbolId) -> Option<GlobalAccess> {
    let declared = program[variable].variable().filter(|it| it.role != Role::Constant)?;
    let common_block = |it: &Variable| if let Role::Common(name, _) = &it.role { Some(name.clone()) } else { None };
    let is_on_device = declared.declared.is_some() || declared.memory.is_some_and(|memory| memory != Memory::Pinned);
    let is_global = program[variable].module.is_some() && is_on_device || common_block(declared).is_some();
    let is_target = (declared.target || declared.pointer) && declared.ty.derived().is_none();
    let reaches = |id: &SymbolId| {
        let Some(other) = program[*id].variable().filter(|other| other.role != Role::Dummy || *id == variable) else {
            return false;
        };
        *id == variable && declared.role != Role::Dummy
            || common_block(other).is_some() && common_block(other) == common_block(declared)
            || is_target && (other.pointer || program.any_component(other.ty, &|component| component.pointer))
    };
    let is_reachable = (is_global || is_target) && !is_builtin(program, call);
    let (reads, writes) = match program.effects.get(&call.procedure) {
        Some(effects) => (
            effects.reads_unknown && is_reachable || effects.read.iter().any(reaches),
            effects.writes_unknown && is_reachable || effects.written.iter().any(reaches),
        ),
        None => (is_reachable, is_reachable && !is_pure(program, call)),
    };
    let is_definable =
        declared.pointer || declared.intent != Some(Intent::In) && declared.memory != Some(Memory::Constant);
    match (reads, writes && is_definable) {
        (_, true) => Some(GlobalAccess::ReadWrite),
        (true, false) => Some(GlobalAccess::Read),
        (false, false) => None,
    }
}

/// A function that `expr` references may read `variable` without being passed it.
pub fn is_read_by_callee(program: &Program, expr: &Expr, variable: SymbolId) -> bool {
    expr.any(
        &mut |part| matches!(&part.kind, ExprKind::Call(call) if get_global_access(program, call, variable).is_some()),
    )
}
