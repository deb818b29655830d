//! OpenACC's executable directives, with the statements that they govern.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::sema::BAD_DIRECTIVE;
use fortlift_diagnostics::codes::syntax::SOURCE_LIMIT;
use fortlift_offload::acc::{AtomicKind, Compute, DataAction, Directive, Kind, Order};
use fortlift_syntax::ast::{self, Clause, Name};

use super::acc_clauses::{Line, acc_line, operator};
use super::judgement::argument_exprs;
use super::{Analyser, Checked, fault};
use crate::*;

const MAX_NESTED_DIRECTIVES: usize = 250;

/// The statements of a block that are still to be analysed.
pub(super) type Rest<'a> = &'a [ast::Stmt];

fn acc_statement(acc: Acc, head: Span, end: Option<Span>) -> Stmt {
    let last = end.or(acc.body.last().map(|last| last.span)).unwrap_or(head);
    let end = end.map(|span| Part { label: None, span });
    Stmt { kind: StmtKind::Acc(Box::new(acc)), label: None, head, span: head.to(last), end }
}

/// Takes the next statement if it ends one of `kinds`.
fn take_end(rest: &mut Rest, kinds: &[Kind]) -> Option<Span> {
    let end =
        acc_line(rest.first()?).filter(|line| line.is_end && line.kind.is_some_and(|kind| kinds.contains(&kind)))?;
    *rest = &rest[1..];
    Some(end.span)
}

impl<'a> Analyser<'a> {
    /// Analyses statements up to the end of the block, or to an `end` directive where one may come.
    pub(super) fn statements_until_end(&mut self, rest: &mut Rest<'a>, may_end: bool) -> Block {
        let mut block = Vec::new();
        while let Some(statement) = rest.first() {
            if may_end && acc_line(statement).is_some_and(|line| line.is_end && line.kind != Some(Kind::Loop)) {
                break;
            }
            block.extend(self.next_statement(rest));
        }
        block
    }

    fn next_statement(&mut self, rest: &mut Rest<'a>) -> Option<Stmt> {
        let statement = rest.split_off_first()?;
        match acc_line(statement) {
            Some(line) if line.is_end => {
                // Old codes close their loops, which needs no directive.
                if !matches!(line.kind, Some(Kind::Loop)) {
                    self.misplaced(
                        line.span,
                        "this `end` directive closes nothing",
                        "put it in the same block as its opening directive",
                    );
                }
                None
            }
            Some(line) if self.open_directives == MAX_NESTED_DIRECTIVES => {
                let title = format!("directives nest more than {MAX_NESTED_DIRECTIVES} deep");
                self.diagnostics.push(*fault(
                    SOURCE_LIMIT,
                    line.span,
                    title,
                    "look for missing `end` directives above",
                ));
                *rest = &[];
                None
            }
            Some(line) => {
                self.open_directives += 1;
                let construct = self.acc_construct(line, rest);
                self.open_directives -= 1;
                construct
            }
            None => self.offloaded_concurrent(statement).or_else(|| self.statement(statement)),
        }
    }

    fn misplaced(&mut self, at: Span, title: impl Into<String>, help: impl Into<String>) {
        self.diagnostics.push(*fault(BAD_DIRECTIVE, at, title, help));
    }

    fn in_region<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was = std::mem::replace(&mut self.in_kernel_loop, true);
        let result = work(self);
        self.in_kernel_loop = was;
        result
    }

    fn acc_construct(&mut self, line: Line, rest: &mut Rest<'a>) -> Option<Stmt> {
        if matches!(line.kind, Some(Kind::Declare | Kind::Routine)) {
            return None;
        }
        let directive = self.acc_directive(line);
        let kind = line.kind?;
        let (directive, looping) = directive.unwrap_or(Directive::new(kind)).split();
        if !matches!(kind, Kind::Loop | Kind::Atomic | Kind::Cache) && self.in_kernel_loop {
            let title = format!("`{}` cannot be inside a compute region", kind.name());
            self.misplaced(line.span, title, "move it out of the region; a loop inside takes `!$acc loop`");
        }
        let mut acc = Acc { directive, body: Vec::new(), views: Vec::new(), implied: false };
        let end = match kind {
            Kind::Combined(compute) => {
                let body = self.in_region(|this| this.governed_loop(line, rest));
                let inner = Acc { directive: looping?, body, views: Vec::new(), implied: false };
                acc.body = vec![acc_statement(inner, line.span, None)];
                take_end(rest, &[kind]).or_else(|| take_end(rest, &[Kind::Compute(compute)]))
            }
            Kind::Loop => {
                acc.body = self.governed_loop(line, rest);
                take_end(rest, &[kind])
            }
            Kind::Atomic => {
                let count = if acc.directive.atomic == AtomicKind::Capture { 2 } else { 1 };
                acc.body = (0..count).filter_map(|_| self.atomic_assignment(line, rest)).collect();
                take_end(rest, &[kind])
            }
            Kind::Compute(_) | Kind::Data | Kind::HostData => {
                acc.body = match kind {
                    Kind::Data => self.statements_until_end(rest, true),
                    Kind::HostData => self.host_data(&mut acc, line.span, rest),
                    _ => self.in_region(|this| this.statements_until_end(rest, true)),
                };
                let end = take_end(rest, &[kind]);
                if end.is_none() {
                    let name = kind.name();
                    self.misplaced(
                        line.span,
                        format!("this `{name}` has no end"),
                        format!("add `!$acc end {name}` in the same block"),
                    );
                }
                end
            }
            _ => None,
        };
        Some(acc_statement(acc, line.span, end))
    }

    fn governed_loop(&mut self, line: Line, rest: &mut Rest<'a>) -> Block {
        let is_hint = |statement: &ast::Stmt| {
            matches!(statement.kind, ast::StmtKind::Directive(_)) && acc_line(statement).is_none()
        };
        *rest = &rest[rest.iter().take_while(|statement| is_hint(statement)).count()..];
        match rest.first() {
            Some(next) if matches!(next.kind, ast::StmtKind::Do(_)) => {
                *rest = &rest[1..];
                return self.statement(next).into_iter().collect();
            }
            // `!$acc parallel loop`, then `!$acc loop vector`, as NVIDIA's compilers accept.
            Some(next) if acc_line(next).is_some_and(|next| next.kind == Some(Kind::Loop) && !next.is_end) => {
                return self.next_statement(rest).into_iter().collect();
            }
            _ => self.misplaced(line.span, "no `do` loop follows this directive", "put it on the line before the loop"),
        }
        Vec::new()
    }

    fn atomic_assignment(&mut self, line: Line, rest: &mut Rest<'a>) -> Option<Stmt> {
        if matches!(rest.first().map(|next| &next.kind), Some(ast::StmtKind::Assign(..))) {
            return self.next_statement(rest);
        }
        self.misplaced(
            line.span,
            "this `atomic` lacks an assignment",
            "follow it with one assignment, or two for `capture`",
        );
        None
    }

    /// In the body, each variable or component of `use_device` is device data, which generics and kernels take.
    fn host_data(&mut self, acc: &mut Acc, span: Span, rest: &mut Rest<'a>) -> Block {
        let scope = self.program.add_scope(Scope::new(ScopeKind::Construct, Some(self.scope), span));
        self.within(scope, |this| {
            for data in &acc.directive.data {
                let named = if let ExprKind::Index { base, .. } = &data.item.kind { base } else { &data.item };
                let Some(id) = named.whole().filter(|_| !this.program.is_device_data(named)) else { continue };
                let Some(original) = this.program[id].variable() else { continue };
                let view = Variable {
                    ty: original.ty,
                    length: original.length.clone(),
                    shape: if named.rank == 0 { Shape::Scalar } else { Shape::Deferred(named.rank) },
                    role: Role::Associate,
                    memory: Some(Memory::Device),
                    allocatable: original.allocatable,
                    pointer: !original.allocatable,
                    target: original.allocatable,
                    contiguous: original.contiguous
                        || matches!(original.shape, Shape::Explicit(_) | Shape::AssumedSize(..)),
                    declared: Some(DataAction::UseDevice),
                    ..Variable::default()
                };
                let text = if named.span.is_none() { this.program[id].name.clone() } else { this.view_key(named.span) };
                acc.views
                    .push((this.declare(&Name { text, span: named.span }, SymbolKind::Variable(Box::new(view))), id));
            }
            this.statements_until_end(rest, true)
        })
    }

    /// The name under which `host_data` declares a variable. For a component it is one that no user can declare.
    fn view_key(&self, span: Span) -> String {
        self.text(span).to_lowercase().split_whitespace().collect()
    }

    /// The device variable that a `host_data` has made of the component written at `span`.
    pub(super) fn member_view(&self, span: Span) -> Option<Expr> {
        let id = self.options.openacc.then(|| self.program.lookup(self.scope, &self.view_key(span)))??;
        let view = self.program[id].variable()?;
        Some(Expr::new(ExprKind::Var(id), view.ty, view.shape.rank(), span))
    }

    /// Under `-stdpar`, an outermost `do concurrent` is a `parallel loop`.
    fn offloaded_concurrent(&mut self, statement: &'a ast::Stmt) -> Option<Stmt> {
        let ast::StmtKind::Do(looped) = &statement.kind else { return None };
        let in_pure = self
            .program
            .enclosing_procedure(self.scope)
            .and_then(|id| self.program[id].procedure())
            .is_some_and(|p| p.pure);
        if !self.options.stdpar
            || !matches!(looped.control, ast::DoControl::Concurrent(..))
            || self.in_device_code()
            || in_pure
        {
            return None;
        }
        let directive =
            Directive { order: Some(Order::Independent), ..Directive::new(Kind::Combined(Compute::Parallel)) };
        let (directive, looping) = directive.split();
        let mut nest = self.in_region(|this| this.statement(statement))?;
        let label = nest.label.take();
        let inner = Acc { directive: looping?, body: vec![nest], views: Vec::new(), implied: true };
        let body = vec![acc_statement(inner, statement.head, None)];
        Some(Stmt {
            label,
            ..acc_statement(Acc { directive, body, views: Vec::new(), implied: true }, statement.head, None)
        })
    }

    /// The `local`, `local_init`, `shared` and `reduce` clauses of a `do concurrent`.
    pub(super) fn locality(&mut self, clauses: &[Clause]) -> Checked<Locality> {
        let mut locality = Locality::default();
        for clause in clauses.iter().filter(|clause| clause.name.text != "default") {
            for written in clause.args.iter().flat_map(argument_exprs) {
                let variable = self.clause_variable(written)?;
                match (
                    clause.name.text.as_str(),
                    clause.modifier.as_ref().and_then(|modifier| operator(&modifier.text)),
                ) {
                    ("local", _) => locality.local.push(variable),
                    ("local_init", _) => locality.local_init.push(variable),
                    ("shared", _) => locality.shared.push(variable),
                    ("reduce", Some(operator)) => locality.reductions.push((operator, variable)),
                    ("reduce", None) => {
                        let help = "write it before a colon, as in `reduce(+: total)`";
                        return Err(fault(BAD_DIRECTIVE, clause.span, "this reduction has no known operator", help));
                    }
                    _ => {}
                }
            }
        }
        Ok(locality)
    }
}
