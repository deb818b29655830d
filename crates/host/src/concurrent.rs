//! What older gfortran lacks of `do concurrent` and `forall`: locality clauses, and a type in the header.

use fortlift_diagnostics::Span;
use fortlift_syntax::ast::{self, ArgValue, DoControl, ExprKind};
use fortlift_syntax::{Text, text};

use crate::generator::Generator;

impl Generator<'_> {
    /// Declares the indices of a header that gives their type in a `block` around the statement.
    pub(crate) fn declare_indices(&mut self, stmt: &ast::Stmt, header: &ast::ConcurrentHeader) {
        let (Some(type_spec), Some(first)) = (&header.type_spec, header.controls.first()) else { return };
        if !self.has_host_text(stmt) {
            return;
        }
        let names: Vec<_> = header.controls.iter().map(|control| Text::from(control.variable.span)).collect();
        let declaration = text![self.map.text(type_spec.span).into_owned(), " :: ", Text::join(names, ", ")];
        self.rewriter.replace(Span { start: type_spec.span.start, end: first.variable.span.start }, " ");
        self.rewriter.replace(stmt.head, Text::lines(["block".into(), declaration, stmt.head.into()]));
        self.rewriter.insert_after(stmt.span, "end block");
    }

    /// Device code leaves no statements in the host text.
    fn has_host_text(&self, stmt: &ast::Stmt) -> bool {
        self.scope_at(stmt.head).is_none_or(|scope| self.program.runs_on(scope).has_host_code())
    }

    /// On the host the iterations run in order, so they can share a local variable whose value is put back.
    pub(crate) fn drop_locality(&mut self, stmt: &ast::Stmt, control: &DoControl) {
        let DoControl::Concurrent(_, clauses) = control else { return };
        let Some(first) = clauses.first() else { return };
        if !self.has_host_text(stmt) {
            return;
        }
        let (mut copies, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for clause in clauses.iter().filter(|clause| matches!(clause.name.text.as_str(), "local" | "local_init")) {
            for arg in &clause.args {
                let ArgValue::Expr(ast::Expr { kind: ExprKind::Name(name), span }) = &arg.value else { continue };
                if self.is_pointer_at(&name.text, *span) {
                    self.unsupported(
                        *span,
                        format!("the pointer `{}` in this clause", name.text),
                        "declare it in a `block` within the loop",
                    );
                }
                let copy = self.fresh_name();
                copies.push(text![&copy, " => (", *span, ")"]);
                ends.push(text![*span, " = ", &copy]);
                starts.extend(ends.last().filter(|_| clause.name.text == "local_init").cloned());
            }
        }
        let head = Text::from(Span { start: stmt.head.start, end: first.span.start });
        if copies.is_empty() {
            return self.rewriter.replace(stmt.head, head);
        }
        let opening = text!["associate (", Text::join(copies, ", "), ")"];
        self.rewriter.replace(stmt.head, Text::lines([opening, head].into_iter().chain(starts)));
        self.rewriter.insert_after(stmt.span, Text::lines(ends.into_iter().chain(["end associate".into()])));
    }

    fn scope_at(&self, at: Span) -> Option<fortlift_sema::ScopeId> {
        // A kernel made from a region has the span of text that stays on the host.
        let is_outlined = |scope| {
            let procedure = self.program.enclosing_procedure(scope).and_then(|id| self.program[id].procedure());
            procedure.is_some_and(|procedure| procedure.form == fortlift_sema::ProcedureForm::Outlined)
        };
        let around =
            self.scopes.iter().filter(|(span, scope)| !span.is_none() && span.contains(at) && !is_outlined(**scope));
        around.min_by_key(|(span, _)| span.end - span.start).map(|(_, scope)| *scope)
    }

    fn is_pointer_at(&self, name: &str, at: Span) -> bool {
        self.variable(self.scope_at(at).and_then(|scope| self.program.lookup(scope, name))).is_some_and(|it| it.pointer)
    }
}
