//! `value` dummies with allocatable components, which gfortran leaves shared with the actual argument.

use fortlift_diagnostics::Span;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::emit::table;
use crate::generator::Generator;
use crate::plan::{Plan, Space};

impl Generator<'_> {
    /// Gives each `value` dummy that the current procedure may define its own copies of its components, on `entry`.
    /// Returns the declarations of the variables that free them. `end` is the statement that ends the executable part.
    pub(crate) fn copy_value_dummies(&mut self, entry: &mut Plan, end: Span) -> Vec<Text> {
        let (program, mut declarations) = (self.program, Vec::new());
        for id in program[self.scope]
            .declared
            .iter()
            .filter(|_| program.runs_on(self.scope) == RunsOn::Host)
            .collect::<Vec<_>>()
        {
            let Some(dummy) = program[*id].variable().filter(|it| it.value && it.intent != Some(Intent::In)) else {
                continue;
            };
            let Type::Derived(ty) = dummy.ty else { continue };
            let is_on_host =
                self.options.managed && !self.owns_device_data(dummy.ty) || !self.needs_table(dummy.ty, Space::Host);
            if dummy.optional
                || !(is_on_host && self.has_allocatable_components(dummy.ty) && self.may_define_allocations(*id))
            {
                continue;
            }
            let Some(words) = self.build_allocation_table(ty) else { continue };
            let whole = Expr::new(ExprKind::Var(*id), dummy.ty, 0, program[*id].span);
            let view = self.view(entry, &whole);
            entry.statement(text![
                "call ",
                self.runtime("gather"),
                "(",
                &view,
                ", [",
                &view,
                "%base], ",
                table(&words),
                ")"
            ]);
            self.relocate_components_as(entry, &whole, dummy.ty);
            // A finaliser could release what the actual argument still points at.
            if !self.has_finaliser(dummy.ty) {
                declarations.push(self.free_components_on_exit(&whole, end));
            }
        }
        declarations
    }

    /// Moves the components of `dummy` to a local variable before each return, so that gfortran frees them. Returns that
    /// variable's declaration.
    fn free_components_on_exit(&mut self, dummy: &Expr, end: Span) -> Text {
        let (program, owner) = (self.program, self.fresh_name());
        let transfer = text!["call ", self.runtime("copy_bytes"), "(", &owner, ", ", dummy.span, ")"];
        for stmt in &program[self.scope].body {
            stmt.walk(&mut |stmt| {
                if matches!(stmt.kind, StmtKind::Return) {
                    self.rewriter.insert_before(stmt.head, &transfer);
                }
            });
        }
        self.rewriter.insert_before(end, transfer);
        text![self.type_text(dummy.ty, dummy.span), " :: ", owner]
    }

    /// Whether the current procedure, or one within it, may define or free an allocatable component of `id`.
    fn may_define_allocations(&self, id: SymbolId) -> bool {
        let program = self.program;
        let is_exposed = |expr: &Expr| {
            let mut names = expr.parts().filter_map(|part| self.variable(part.last_name()));
            expr.root() == Some(id) && (self.has_allocatable_components(expr.ty) || names.any(|it| it.allocatable))
        };
        let may_define = |call: &Call| {
            let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
            let is_input =
                |index| self.variable(dummies.get(index).copied()).is_some_and(|it| it.intent == Some(Intent::In));
            call.args
                .iter()
                .enumerate()
                .any(|(index, actual)| actual.as_ref().is_some_and(is_exposed) && !is_input(index))
        };
        let mut is_defined = false;
        let scopes = program.scope_ids().filter(|scope| program.enclosing(*scope).any(|outer| outer == self.scope));
        for stmt in scopes.flat_map(|scope| &program[scope].body) {
            stmt.walk(&mut |stmt| {
                is_defined |= match &stmt.kind {
                    StmtKind::Assign(target, _) => is_exposed(target),
                    StmtKind::Call(call) => may_define(call),
                    StmtKind::Io(io) if io.verb == IoVerb::Write => false,
                    StmtKind::Opaque(_) => true,
                    _ => stmt.exprs().into_iter().any(is_exposed),
                };
                let mut is_defining_call = |part: &Expr| matches!(&part.kind, ExprKind::Call(call) if may_define(call));
                is_defined |= stmt.exprs().into_iter().any(|expr| expr.any(&mut is_defining_call));
            });
        }
        is_defined
    }
}
