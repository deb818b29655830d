//! Simplifies a loop's body, and surveys it.

use std::collections::HashSet;

use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_offload::Work;
use fortlift_sema::*;

use super::accesses::{Access, accesses};
use crate::Refusable;
use crate::acc::tree::replace;
use crate::build::{At, convert, variable};
use crate::places::{Changes, selectors};

pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    block.iter().for_each(|stmt| stmt.walk(visit));
}

pub fn walk_exprs<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Expr)) {
    walk(block, &mut |stmt| stmt.exprs().into_iter().for_each(|expr| expr.walk(visit)));
}

pub fn change_exprs(block: &mut [Stmt], change: &mut impl FnMut(&mut Expr)) {
    for stmt in block {
        stmt.exprs_mut().into_iter().for_each(&mut *change);
        stmt.blocks_mut().into_iter().for_each(|block| change_exprs(block, change));
    }
}

pub fn substitute(expr: &mut Expr, meanings: &[(SymbolId, Expr)]) {
    match meanings.iter().find(|(name, _)| expr.kind == ExprKind::Var(*name)) {
        Some((_, meaning)) => *expr = meaning.clone(),
        None => expr.children_mut().into_iter().for_each(|child| substitute(child, meanings)),
    }
}

/// Writes out statement functions, and associate names that are mere abbreviations, so that all the outer data that
/// the body uses can be seen in it.
pub fn expand(program: &Program, body: &mut [Stmt], indices: &[Range]) {
    inline_all_statement_functions(program, body);
    let changes = changes_in(program, body, indices);
    resolve_associates(program, body, &changes);
}

/// Puts the body in a `block` that declares a variable of its own for each in a `local` or `local_init` clause.
pub fn localise(program: &mut Program, host: ScopeId, body: &mut Block, locality: &Locality) -> Refusable<()> {
    let Some(first) = body.first().filter(|_| locality.has_locals()) else { return Ok(()) };
    let (at, scope) = (At(first.head), program.add_scope(Scope::new(ScopeKind::Block, Some(host), Span::NONE)));
    let (mut meanings, mut starts) = (Vec::new(), Vec::new());
    for outer in locality.local.iter().chain(&locality.local_init) {
        let declared = outer.root().and_then(|id| Some((id, program[id].variable()?)));
        let fixed = declared.filter(|(_, it)| !it.is_indirect() && program.storage_layout(it).is_some());
        let Some((id, Variable { ty, length, shape, .. })) = fixed.map(|(id, it)| (id, it.clone())) else {
            let title = "in a kernel loop, a variable in this clause needs a fixed size";
            return Err(Box::new(Diagnostic::error(
                UNSUPPORTED,
                outer.span,
                title,
                "declare it in a `block` in the loop",
            )));
        };
        let kind = SymbolKind::Variable(Box::new(Variable { ty, length, shape, ..Variable::default() }));
        let own = program.add_symbol(Symbol { module: None, scope: Some(scope), kind, ..program[id].clone() });
        program[scope].declared.push(own);
        let own = variable(program, own, outer.span);
        starts.extend(locality.local_init.contains(outer).then(|| at.assign(&own, outer)));
        meanings.push((id, own));
    }
    for (outer, own) in &meanings {
        rename(program, body, &variable(program, *outer, Span::NONE), own);
    }
    starts.append(body);
    body.push(Stmt::new(StmtKind::Block(scope, starts), at.0));
    Ok(())
}

/// Makes `block` use `new` in place of `old`: in its expressions, as a loop index, and in its declarations.
pub fn rename(program: &mut Program, block: &mut [Stmt], old: &Expr, new: &Expr) {
    for stmt in block {
        stmt.exprs_mut().into_iter().for_each(|expr| replace(expr, old, new));
        if let StmtKind::Do(looped) = &mut stmt.kind {
            match &mut looped.control {
                DoControl::Counted(range) if old.kind == ExprKind::Var(range.variable) => {
                    range.variable = new.root().unwrap_or(range.variable);
                }
                DoControl::Concurrent(Concurrent { locality, .. }) => {
                    let reduced = locality.reductions.iter_mut().map(|(_, variable)| variable);
                    let listed = locality.local.iter_mut().chain(&mut locality.local_init).chain(reduced);
                    listed.for_each(|variable| replace(variable, old, new));
                }
                DoControl::Counted(_) | DoControl::Forever | DoControl::While(_) => {}
            }
        }
        if let StmtKind::Block(scope, _) = &stmt.kind {
            for id in program[*scope].declared.clone() {
                let specifications = program[id].variable_mut().into_iter().flat_map(Variable::specification_mut);
                specifications.for_each(|expr| replace(expr, old, new));
            }
        }
        stmt.blocks_mut().into_iter().for_each(|inner| rename(program, inner, old, new));
    }
}

pub fn inline_all_statement_functions(program: &Program, body: &mut [Stmt]) {
    change_exprs(body, &mut |expr| inline_statement_functions(program, expr));
}

fn inline_statement_functions(program: &Program, expr: &mut Expr) {
    expr.children_mut().into_iter().for_each(|child| inline_statement_functions(program, child));
    if let ExprKind::Call(call) = &expr.kind
        && let Some(function) = program[call.procedure].procedure()
        && let ProcedureForm::StatementFunction(definition) = &function.form
    {
        let meanings: Vec<(SymbolId, Expr)> = (function.dummies.iter().zip(call.args.iter().flatten()))
            .map(|(dummy, arg)| (*dummy, convert(arg.clone(), variable(program, *dummy, Span::NONE).ty)))
            .collect();
        let mut value = (**definition).clone();
        inline_statement_functions(program, &mut value);
        substitute(&mut value, &meanings);
        let span = value.span;
        *expr = Expr::new(ExprKind::Paren(Box::new(value)), expr.ty, 0, span);
    }
}

/// A declaration in a `block` construct within `body` names `variable`.
fn is_in_specification(program: &Program, body: &[Stmt], variable: SymbolId) -> bool {
    let mut found = false;
    walk(body, &mut |stmt| {
        let StmtKind::Block(scope, _) = &stmt.kind else { return };
        let declared = program[*scope].declared.iter().filter_map(|id| program[*id].variable());
        let mut specifications = declared.flat_map(Variable::specification);
        found |= specifications.any(|expr| expr.any(&mut |part| part.root() == Some(variable)));
    });
    found
}

fn resolve_associates(program: &Program, block: &mut [Stmt], changes: &Changes) {
    for stmt in block {
        if let StmtKind::Associate(names, body) = &mut stmt.kind {
            let abbreviates = |(name, selector): &(SymbolId, Expr)| {
                changes.is_outer(program, selector)
                    && (selector.rank == 0 || selector.whole().is_some())
                    && selectors(selector).into_iter().all(|subscript| changes.is_invariant(program, subscript))
                    && !is_in_specification(program, body, *name)
            };
            let (meanings, kept): (Vec<_>, Vec<_>) = names.drain(..).partition(abbreviates);
            *names = kept;
            change_exprs(body, &mut |expr| substitute(expr, &meanings));
        }
        stmt.blocks_mut().into_iter().for_each(|block| resolve_associates(program, block, changes));
    }
}

pub fn changes_in(program: &Program, body: &[Stmt], indices: &[Range]) -> Changes {
    let mut changes = Changes { locals: indices.iter().map(|range| range.variable).collect(), ..Changes::default() };
    let role = |id: SymbolId| program[id].variable().map(|found| &found.role);
    let mut associations = Vec::new();
    walk(body, &mut |stmt| {
        match &stmt.kind {
            StmtKind::Block(scope, _) => {
                changes.locals.extend(program[*scope].declared.iter().filter(|id| role(**id) == Some(&Role::Plain)));
            }
            StmtKind::Associate(names, _) => associations.extend(names),
            StmtKind::Call(_) => changes.calls = true,
            _ => {}
        }
        for (access, place) in accesses(program, stmt) {
            match place.root() {
                Some(index) if access == Access::Counts && role(index) == Some(&Role::Index) => {
                    changes.locals.insert(index);
                }
                _ if access != Access::Reads => changes.written.push(place),
                _ => {}
            }
        }
    });
    walk_exprs(body, &mut |expr| changes.calls |= matches!(expr.kind, ExprKind::Call(_)));
    for (name, selector) in associations.into_iter().rev() {
        changes.locals.insert(*name);
        if selector.root().is_some() && changes.written.iter().any(|place| place.root() == Some(*name)) {
            changes.written.push(selector.clone());
        }
    }
    changes
}

/// All but whether it reduces.
pub fn work_in(program: &Program, body: &[Stmt], changes: &Changes) -> Work {
    let mut heavy = changes.calls;
    walk(body, &mut |stmt| {
        heavy |= matches!(stmt.kind, StmtKind::Do(_) | StmtKind::Forall(..) | StmtKind::Goto(_));
        heavy |= matches!(&stmt.kind, StmtKind::Assign(target, _) if target.rank > 0);
    });
    Work { heavy, sees_threads: sees_threads(program, body, &mut HashSet::new()), ..Work::default() }
}

fn sees_threads(program: &Program, body: &[Stmt], visited: &mut HashSet<SymbolId>) -> bool {
    use Intrinsic::*;
    let (mut intrinsics, mut callees) = (Vec::new(), Vec::new());
    walk(body, &mut |stmt| match &stmt.kind {
        StmtKind::IntrinsicCall(which, _) => intrinsics.push(*which),
        StmtKind::Call(call) => callees.push(call.procedure),
        _ => {}
    });
    walk_exprs(body, &mut |expr| match &expr.kind {
        ExprKind::Intrinsic(which, _) => intrinsics.push(*which),
        ExprKind::Call(call) => callees.push(call.procedure),
        _ => {}
    });
    let tells_threads_apart = |which: &Intrinsic| {
        matches!(which, ThreadIdx | BlockIdx | BlockDim | GridDim | Syncthreads | Syncwarp | Activemask)
            || matches!(which, SyncthreadsAnd | SyncthreadsOr | SyncthreadsCount | Ballot | Allthreads | Anythread)
            || matches!(which, BallotSync | AllSync | AnySync | MatchAnySync | MatchAllSync)
            || matches!(which, Shfl | ShflUp | ShflDown | ShflXor)
    };
    intrinsics.iter().any(tells_threads_apart)
        || callees.into_iter().any(|callee| {
            let scope = program[callee].procedure().and_then(|callee| callee.body);
            visited.insert(callee) && scope.is_some_and(|scope| sees_threads(program, &program[scope].body, visited))
        })
}

/// For each loop, how many array references have its index in their first subscript and no later one.
pub fn unit_strides(body: &[Stmt], ranges: &[Range]) -> Vec<usize> {
    let mut counts = vec![0; ranges.len()];
    walk_exprs(body, &mut |expr| {
        // The subscript of a vector may mix the indices in any way.
        if let ExprKind::Index { subscripts, .. } = &expr.kind
            && let [Subscript::At(first), _, ..] = &subscripts[..]
        {
            for (count, range) in counts.iter_mut().zip(ranges) {
                let mentions = |expr: &Expr| expr.any(&mut |part| part.kind == ExprKind::Var(range.variable));
                *count += usize::from(mentions(first) && !expr.children().into_iter().skip(2).any(mentions));
            }
        }
    });
    counts
}
