//! Ends the mappings of local variables with their scope. Left in the present table, one would make the next variable
//! at its address seem present. The runtime detects the deallocation of heap memory itself.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_offload::acc::Kind;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};
use indexmap::IndexSet;

use super::library::LIBRARY_PREFIX;
use crate::generator::Generator;
use crate::plan::Plan;

/// Finds the variables that statements may leave mapped.
struct MappingAnalysis<'a> {
    program: &'a Program,
    /// A procedure of another file is assumed to map its arguments.
    suspects_external_calls: bool,
    /// The procedure bodies whose statements have been added.
    visited: HashSet<ScopeId>,
    mapped: IndexSet<SymbolId>,
    /// Pairs of a dummy and its actual argument, or of a pointer or associate name and its target.
    aliases: Vec<(SymbolId, SymbolId)>,
}

impl MappingAnalysis<'_> {
    fn add_statements(&mut self, body: &[Stmt]) {
        for stmt in body {
            stmt.walk(&mut |stmt| match &stmt.kind {
                StmtKind::Acc(acc) if acc.directive.kind == Kind::EnterData => {
                    self.mapped.extend(acc.directive.data.iter().filter_map(|data| data.item.root()));
                }
                StmtKind::Call(call) => self.add_call(call),
                StmtKind::PointerAssign { pointer, target, .. } => {
                    self.aliases.extend(pointer.root().zip(target.root()))
                }
                StmtKind::Associate(names, _) => {
                    self.aliases.extend(names.iter().filter_map(|(name, selector)| Some((*name, selector.root()?))));
                }
                _ => {}
            });
        }
    }

    fn add_call(&mut self, call: &Call) {
        let program = self.program;
        let (name, roots) =
            (&program[call.procedure].name, call.args.iter().map(|arg| arg.as_ref().and_then(Expr::root)));
        if let Some(routine) = name.strip_prefix(LIBRARY_PREFIX) {
            if ["copyin", "create"].iter().any(|prefix| routine.starts_with(prefix)) {
                self.mapped.extend(roots.take(1).flatten());
            }
            return;
        }
        let Some(procedure) = program[call.procedure].procedure().filter(|it| !it.pure) else { return };
        match procedure.body {
            Some(body) => {
                self.aliases
                    .extend(procedure.dummies.iter().zip(roots).filter_map(|(dummy, root)| Some((*dummy, root?))));
                if self.visited.insert(body) {
                    self.add_statements(&program[body].body);
                }
            }
            None if self.suspects_external_calls => {
                // A numeric scalar is rarely mapped by its callee, and checking each would slow the caller.
                let is_aggregate = |arg: &&Expr| arg.rank > 0 || arg.ty.derived().is_some();
                self.mapped.extend(call.args.iter().flatten().filter(is_aggregate).filter_map(Expr::root));
            }
            None => {}
        }
    }

    fn finish(mut self) -> IndexSet<SymbolId> {
        let mut next = 0;
        while let Some(&name) = self.mapped.get_index(next) {
            self.mapped.extend(self.aliases.iter().filter(|(alias, _)| *alias == name).map(|(_, target)| *target));
            next += 1;
        }
        self.mapped
    }
}

/// True if `body` has a directive or calls a routine of the OpenACC library.
fn uses_openacc(program: &Program, body: &[Stmt]) -> bool {
    let mut found = false;
    for stmt in body {
        stmt.walk(&mut |stmt| {
            found |= matches!(stmt.kind, StmtKind::Acc(_))
                || matches!(&stmt.kind, StmtKind::Call(call) if program[call.procedure].name.starts_with(LIBRARY_PREFIX));
        });
    }
    found
}

impl Generator<'_> {
    /// Returns the statements that unmap those of the present scope's variables that `body` may leave mapped.
    pub(super) fn end_locals(&mut self, body: &[Stmt]) -> Option<Text> {
        let program = self.program;
        let ends_with_scope = |id: &SymbolId| {
            let is_local = |it: &Variable| it.role == Role::Plain && !(it.saved || it.in_data || it.is_indirect());
            program[*id].scope == Some(self.scope)
                && program[*id]
                    .variable()
                    .is_some_and(|it| is_local(it) && it.memory.is_none() && it.ty != Type::Unknown)
        };
        let scope = &program[self.scope];
        let scan_file = || program.scopes.iter().any(|scope| uses_openacc(program, &scope.body));
        let file_uses_openacc = *self.acc.file_uses_openacc.get_or_insert_with(scan_file);
        if !file_uses_openacc || scope.kind == ScopeKind::Program || !scope.names.values().any(ends_with_scope) {
            return None;
        }
        let mut analysis = MappingAnalysis {
            program,
            suspects_external_calls: program.runs_on(self.scope) == RunsOn::Host && uses_openacc(program, body),
            visited: HashSet::new(),
            mapped: IndexSet::new(),
            aliases: Vec::new(),
        };
        analysis.add_statements(body);
        let ending: Vec<_> = analysis.finish().into_iter().filter(ends_with_scope).collect();
        let mut plan = Plan::default();
        for id in ending {
            let Some(variable) = program[id].variable() else { continue };
            let view =
                self.view(&mut plan, &Expr::new(ExprKind::Var(id), variable.ty, variable.shape.rank(), Span::NONE));
            plan.statement(self.region_call("local_end", [text![&view]]));
        }
        (!plan.is_empty()).then(|| self.emit(plan))
    }
}
