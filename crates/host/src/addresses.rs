//! `c_loc` of a variable that is no `target`, which PGI's compilers accept.

use std::collections::HashSet;

use fortlift_sema::*;

use crate::generator::Generator;

impl Generator<'_> {
    /// gfortran would refuse to take its address.
    pub(crate) fn lacks_target(&self, designator: &Expr) -> bool {
        let mut parts = designator.parts();
        let is_own = |root: &Variable| matches!(root.role, Role::Plain | Role::Dummy | Role::Result | Role::Common(..));
        designator.ty != Type::Assumed
            && self.variable(designator.root()).is_some_and(is_own)
            && !parts.any(|part| self.variable(part.last_name()).is_some_and(|it| it.target || it.pointer))
    }

    /// Returns the variable without `target` whose address `expr` takes, if `expr` is such a reference to `c_loc`.
    fn get_addressed_variable(&self, expr: &Expr) -> Option<SymbolId> {
        let ExprKind::Intrinsic(Intrinsic::CLoc, args) = &expr.kind else { return None };
        args.first()?.as_ref().filter(|data| self.lacks_target(data))?.root()
    }

    /// Finds the variables whose addresses are taken, and those of them that can become targets, so that gfortran expects
    /// pointers to them.
    pub(crate) fn find_implied_targets(&mut self) {
        let program = self.program;
        let (mut addressed, mut stored, mut procedure_values) = (HashSet::new(), HashSet::new(), HashSet::new());
        let on_host = program.scope_ids().filter(|scope| program.runs_on(*scope).has_host_code());
        for stmt in on_host.flat_map(|scope| &program[scope].body) {
            stmt.walk(&mut |stmt| {
                let stores =
                    matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::IntrinsicCall(Intrinsic::CFPointer, _));
                for expr in stmt.exprs() {
                    stored.extend(self.get_addressed_variable(expr).filter(|_| stores));
                    expr.walk(&mut |part| match part.kind {
                        ExprKind::Procedure(id) => _ = procedure_values.insert(id),
                        _ => addressed.extend(self.get_addressed_variable(part)),
                    });
                }
            });
        }
        let can_become_target = |id: &SymbolId| match self.variable(Some(*id)) {
            // Without `target`, a caller assumes that the address does not outlast the call.
            Some(dummy) if dummy.role == Role::Dummy => {
                stored.contains(id)
                    && program
                        .owner(*id)
                        .is_some_and(|owner| !procedure_values.contains(&owner) && self.has_unshared_interface(owner))
            }
            variable => variable.is_some_and(|variable| !variable.equivalenced),
        };
        self.implied_targets = addressed.iter().copied().filter(can_become_target).collect();
        self.addressed_variables = addressed;
    }

    /// Whether no binding, procedure declaration or interface body of this file must agree with the dummies of `id`.
    fn has_unshared_interface(&self, id: SymbolId) -> bool {
        let program = self.program;
        let Some(procedure) = program[id].procedure() else { return false };
        let shares_interface = |(index, symbol): (usize, &Symbol)| match &symbol.kind {
            SymbolKind::Procedure(other) => {
                index != id.0 as usize && (other.dummies == procedure.dummies || symbol.name == program[id].name)
            }
            SymbolKind::Type(definition) => definition
                .bindings
                .values()
                .any(|it| matches!(it, Binding::Specific { procedure, .. } if *procedure == id)),
            _ => false,
        };
        let is_in_submodule = procedure.body.is_none_or(|body| {
            program.enclosing(body).any(|scope| matches!(program[scope].kind, ScopeKind::Submodule { .. }))
        });
        let is_declared_twice = program.scopes.iter().any(|scope| scope.kind == ScopeKind::InterfaceBody(id));
        matches!(procedure.form, ProcedureForm::Module | ProcedureForm::Internal)
            && !(is_in_submodule || is_declared_twice)
            && !program.symbols.iter().enumerate().any(shares_interface)
    }
}
