//! Static `managed` variables, which the runtime may keep in host memory until the program first uses one.

use fortlift_sema::{Expr, ExprKind, Stmt, StmtKind, SymbolId};
use fortlift_syntax::ast::{self, DirectiveFamily};

use crate::generator::Generator;
use crate::storage::{Storage, storage};

impl Generator<'_> {
    /// Has the runtime give those variables their final addresses before `unit` first refers to one. The call comes
    /// as late as it can, so that it follows the statements that select a device.
    pub(crate) fn prepare_managed_statics(&mut self, unit: &ast::Unit, body: &[Stmt]) {
        let Some(index) = body.iter().position(|stmt| self.may_use_managed_static(stmt)) else { return };
        // A branch could skip the call, and no call may come between an OpenMP directive and its statement.
        let has_branch_target = body[index + 1..].iter().any(|stmt| stmt.label.is_some());
        let statement = body[if has_branch_target { 0 } else { index }].head;
        let first_executable = self.first_executable(&unit.body, body).unwrap_or(statement);
        let is_earlier_openmp = |stmt: &&ast::Stmt| {
            matches!(&stmt.kind, ast::StmtKind::Directive(directive) if directive.family == DirectiveFamily::OpenMp)
                && (first_executable.start..statement.start).contains(&stmt.head.start)
        };
        let position = unit.body.iter().find(is_earlier_openmp).map_or(statement, |directive| directive.head);
        let call = format!("call {}()", self.runtime("prepare_managed"));
        self.rewriter.insert_before(position, call);
    }

    fn is_managed_static(&self, id: SymbolId) -> bool {
        storage(self.program, id) == Storage::OnEntry { is_static: true }
    }

    fn may_use_managed_static(&self, stmt: &Stmt) -> bool {
        let (mut is_used, mut is_opaque) = (false, false);
        stmt.walk(&mut |stmt| {
            is_opaque |= matches!(stmt.kind, StmtKind::Opaque(_));
            for expr in stmt.exprs() {
                expr.walk(&mut |expr: &Expr| {
                    is_opaque |= matches!(expr.kind, ExprKind::Opaque);
                    is_used |= matches!(expr.kind, ExprKind::Var(id) if self.is_managed_static(id));
                });
            }
        });
        is_used || is_opaque && self.names_managed_static(stmt)
    }

    /// For a statement that was not analysed in full.
    fn names_managed_static(&self, stmt: &Stmt) -> bool {
        let text = self.map.text(stmt.span).to_ascii_lowercase();
        let mut names = text.split(|letter: char| !(letter.is_ascii_alphanumeric() || "_$".contains(letter)));
        names.any(|name| self.program.lookup(self.scope, name).is_some_and(|id| self.is_managed_static(id)))
    }
}
