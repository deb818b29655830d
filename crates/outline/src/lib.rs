//! Turns host loops and array expressions into kernels.
//!
//! Each kernel is added to the program as an ordinary device procedure. The host's statements are left as they are, and
//! [`Offloads`] tells what must run in their place.

mod acc;
mod aliases;
mod arrays;
mod batch;
mod bins;
mod build;
mod callees;
mod capture;
mod kernel;
mod lanes;
mod loops;
mod managed;
mod marks;
mod nest;
mod places;
mod reducer;
mod table;
mod tiles;

use std::collections::HashSet;

use fortlift_abi::acc::Target;
use fortlift_diagnostics::progress;
use fortlift_diagnostics::{Diagnostic, SourceMap, Span};
use fortlift_sema::*;

pub use acc::plan::Remarks;
pub use table::*;

use crate::acc::plan::HostUses;
use crate::acc::tree::any_statement;
use crate::aliases::Aliases;

/// How to compile OpenACC.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub target: Target,
    /// `-acc=noautopar`.
    pub keeps_unmarked_loops: bool,
    /// `-acc=sync`.
    pub ignores_async: bool,
    /// `-Kieee`: the inner loops of a `!$cuf` loop add and multiply reals in the order written.
    pub keeps_rounding: bool,
}

/// Adds a kernel to `program` for each piece of host code that runs on the device.
pub fn outline(program: &mut Program, map: &SourceMap, options: Options) -> (Offloads, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    let mut aliases = Aliases::default();
    if program.scopes.iter().any(|scope| any_statement(&scope.body, is_directive)) {
        callees::analyse_callees(program);
        aliases = Aliases::collect(program);
    }
    let offloads = acc::plan::make_explicit(program, map, options, &aliases, &mut diagnostics);
    if fortlift_diagnostics::has_errors(&diagnostics) {
        return (Offloads::default(), diagnostics);
    }
    let mut outliner = Outliner {
        program,
        map,
        scope: ScopeId(0),
        aliases,
        host_uses: HostUses::default(),
        names: HashSet::new(),
        offloads,
        diagnostics,
        target: options.target,
        keeps_rounding: options.keeps_rounding,
    };
    outliner.outline_regions();
    for scope in outliner.program.scope_ids() {
        if outliner.program.runs_on(scope) == RunsOn::Host {
            if any_statement(&outliner.program[scope].body, |stmt| matches!(stmt.kind, StmtKind::KernelLoop(_))) {
                outliner.host_uses = HostUses::of(outliner.program, map, scope, &outliner.aliases);
            }
            let body = std::mem::take(&mut outliner.program[scope].body);
            outliner.scope = scope;
            outliner.statements(&body);
            outliner.program[scope].body = body;
        }
    }
    (outliner.offloads, outliner.diagnostics)
}

/// Boxed, since it is far larger than most results.
type Refusable<T> = Result<T, Box<Diagnostic>>;

struct Outliner<'a> {
    program: &'a mut Program,
    map: &'a SourceMap,
    /// The main program or procedure being outlined.
    scope: ScopeId,
    aliases: Aliases,
    /// What it reads after each kernel loop.
    host_uses: HostUses,
    names: HashSet<String>,
    offloads: Offloads,
    diagnostics: Vec<Diagnostic>,
    /// Where OpenACC's regions run.
    target: Target,
    keeps_rounding: bool,
}

impl Outliner<'_> {
    fn statements(&mut self, block: &[Stmt]) {
        for stmt in block {
            progress::at(progress::Stage::Outlining, self.map, stmt.head);
            // These hold statements that run under a mask, or in no order.
            if matches!(stmt.kind, StmtKind::Where(_) | StmtKind::Forall(..)) {
                continue;
            }
            stmt.exprs().into_iter().for_each(|expr| self.expression(expr));
            let offload = match &stmt.kind {
                StmtKind::KernelLoop(kernel_loop) => self.loop_taking_dummies(stmt, kernel_loop),
                StmtKind::Assign(target, value) => self.attempt(|outliner| outliner.assignment(stmt, target, value)),
                _ => {
                    stmt.blocks().into_iter().for_each(|block| self.statements(block));
                    None
                }
            };
            self.offloads.statements.extend(offload.map(|offload| (stmt.head, offload)));
        }
    }

    fn expression(&mut self, expr: &Expr) {
        expr.children().into_iter().for_each(|child| self.expression(child));
        if let ExprKind::Intrinsic(intrinsic, args) = &expr.kind
            && !expr.span.is_none()
            && let Some(offload) = self.attempt(|outliner| outliner.reduction(expr, *intrinsic, args))
        {
            self.offloads.expressions.insert(expr.span, offload);
        }
    }

    /// Leaves nothing of a kernel that could not be finished.
    fn attempt(&mut self, make: impl FnOnce(&mut Self) -> Option<Offload>) -> Option<Offload> {
        let (symbols, scopes) = (self.program.symbols.len(), self.program.scopes.len());
        let offload = make(self);
        if offload.is_none() {
            self.program.symbols.truncate(symbols);
            self.program.scopes.truncate(scopes);
        }
        offload
    }

    /// The capital keeps it apart from the user's names, and the host's link name from other files' kernels.
    fn kernel_name(&mut self, span: Span) -> String {
        let host = self.program.enclosing_procedure(self.scope).map_or("MAIN".into(), |id| self.program.link_name(id));
        let line = self.map.place(span).map_or(0, |place| place.line);
        let mut name = format!("{host}_L{line}");
        let mut count = 1;
        while !self.names.insert(name.clone()) {
            count += 1;
            name = format!("{host}_L{line}_{count}");
        }
        name
    }
}

fn is_directive(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Acc(_) | StmtKind::KernelLoop(_))
}
