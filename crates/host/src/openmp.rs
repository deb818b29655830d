//! Generated code under the user's OpenMP directives, which restrict what may follow them.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::host::HOST_TOUCHES_DEVICE;
use fortlift_sema::{Call, Expr, ExprKind, Stmt, StmtKind};
use fortlift_syntax::{Text, ast, text};

use crate::allocation::relocate;
use crate::generator::Generator;
use crate::plan::{Indirect, Plan, Space};
use crate::storage::{is_device_variable, space_of};
use crate::units::inner_blocks;

/// What the directive before a statement makes of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Governed {
    /// It opens the region of this directive. gfortran would take a `block` there for the whole region.
    First(Span),
    /// Threads share out its iterations, so nothing may come before it.
    Loop,
    /// It must stay one statement, for the directive of this name.
    Single(&'static str),
}

/// Clauses whose arguments the host evaluates.
const VALUE_CLAUSES: [&str; 7] = ["if", "final", "num_threads", "schedule", "grainsize", "num_tasks", "priority"];

impl Generator<'_> {
    /// Checks a directive, and notes what it governs of the statements that follow it.
    pub(crate) fn note_openmp(&mut self, directive: Span, following: &[ast::Stmt]) {
        let words = self.openmp_words(directive);
        let copies = self.check_clauses(directive, &words);
        let mut rest = words.as_str();
        for outer in ["target", "teams", "parallel", "masked", "master"] {
            rest = rest.strip_prefix(outer).unwrap_or(rest);
        }
        let is_any = |names: &[&str]| names.iter().any(|name| rest.starts_with(name));
        let (governed, count) = if is_any(&["end", "threadprivate", "declare", "requires"]) {
            return;
        } else if is_any(&["do", "simd", "loop", "taskloop", "distribute"]) {
            (Governed::Loop, 1)
        } else if is_any(&["atomic"]) {
            (Governed::Single("atomic"), 1 + usize::from(rest.contains("capture")))
        } else if is_any(&["workshare"]) {
            let is_inside = |stmt: &&ast::Stmt| !matches!(stmt.kind, ast::StmtKind::Directive(_));
            (Governed::Single("workshare"), following.iter().take_while(is_inside).count())
        } else {
            (Governed::First(directive), 1)
        };
        if !copies.is_empty() {
            let has_one_start = !is_any(&["sections", "workshare"]);
            let start = following.first().and_then(|first| start_of_region(directive, &words, governed, first));
            self.relocate_copies(directive, start.filter(|_| has_one_start), &copies);
        }
        self.governed.extend(following.iter().take(count).map(|stmt| (stmt.head, governed)));
    }

    /// Moves each thread's copies of these allocatables to their own kind of memory, after the statement `start`.
    fn relocate_copies(&mut self, directive: Span, start: Option<Span>, names: &[String]) {
        let Some(start) = start else {
            let what = format!("a copy of `{}` for each thread of this OpenMP construct", names[0]);
            return self.unsupported(directive, what, "name it in the clause of a plain `parallel` region around it");
        };
        let mut plan = Plan::default();
        for name in names {
            let Some(variable) = self.variable(self.program.lookup(self.scope, name)) else { continue };
            let (ty, object) = (self.dummy_type(variable, directive), Text::from(self.spelt(name)));
            let (first, is_allocated) = (plan.actions.len(), text![self.intrinsic("allocated"), "(", &object, ")"]);
            let view = self.view_of_text(&mut plan, object.clone(), Space::Host, Text::quoted(name.as_bytes()));
            let object = Indirect { object, ty, rank: variable.shape.rank(), is_pointer: false };
            relocate(&mut plan, object, &view, space_of(variable.memory), directive);
            plan.guard_from(first, is_allocated);
        }
        let moves = self.emit(plan);
        self.rewriter.insert_after(start, text!["continue\n", moves]);
    }

    /// Whether `block` contains the statement `head`, outside every OpenMP construct and `do concurrent` that may run
    /// it more than once at a time. A region without an `end` directive is taken to last until the end of `block`.
    pub(crate) fn is_run_serially(&self, block: &[ast::Stmt], head: Span) -> bool {
        let is_loop = |stmt: &ast::Stmt| self.governed.get(&stmt.head) == Some(&Governed::Loop);
        let mut region_depth = 0_usize;
        for (index, stmt) in block.iter().enumerate() {
            match &stmt.kind {
                ast::StmtKind::Directive(directive) if directive.family == ast::DirectiveFamily::OpenMp => {
                    let words = self.openmp_words(stmt.head);
                    let name = words.strip_prefix("end").unwrap_or(&words);
                    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
                    let is_region = starts_with_any(&["parallel", "task", "teams", "target"])
                        && !starts_with_any(&["taskwait", "taskyield"]);
                    if is_region && name.len() == words.len() {
                        region_depth += usize::from(!block.get(index + 1).is_some_and(is_loop));
                    } else if is_region && !["do", "loop", "simd", "distribute"].iter().any(|it| name.contains(it)) {
                        region_depth = region_depth.saturating_sub(1);
                    }
                }
                ast::StmtKind::Do(looped) if matches!(looped.control, ast::DoControl::Concurrent(..)) => {}
                _ if region_depth > 0 || is_loop(stmt) => {}
                _ if stmt.head == head => return true,
                _ if inner_blocks(stmt).into_iter().any(|inner| self.is_run_serially(inner, head)) => return true,
                _ => {}
            }
        }
        false
    }

    /// In lower case, without the sentinel and blanks.
    fn openmp_words(&self, directive: Span) -> String {
        let text = self.map.text(directive).to_ascii_lowercase();
        text.get("!$omp".len()..).unwrap_or_default().split_whitespace().collect()
    }

    /// For a statement in which something became several statements.
    pub(crate) fn suit_openmp(&mut self, stmt: &Stmt) {
        match (self.governed.get(&stmt.head), &stmt.kind) {
            (Some(Governed::First(_)), StmtKind::Block(..)) => {}
            (Some(&Governed::First(directive)), _) => self.rewriter.insert_after(directive, "continue"),
            (Some(Governed::Single(name)), _) => {
                let what = format!("a transfer or a kernel under OpenMP's `{name}`");
                self.unsupported(stmt.head, what, "use `critical` or `single` for this statement");
            }
            (Some(Governed::Loop), StmtKind::KernelLoop(_)) => {
                self.unsupported(stmt.head, "a kernel loop that is also an OpenMP loop", "keep one of the directives");
            }
            _ => {}
        }
    }

    /// For a construct that needs statements ahead of it.
    pub(crate) fn forbid_openmp_loop(&mut self, stmt: &Stmt) {
        if self.governed.get(&stmt.head) == Some(&Governed::Loop) {
            let what = "a device array in the limits of an OpenMP loop";
            self.unsupported(stmt.head, what, "compute the limits into host variables before the directive");
        }
    }

    /// Whether the current program unit gives the variable `name` to device code. Under `-gpu=managed`, the private copies
    /// of other allocatables stay in host memory, which is much faster to allocate.
    fn is_used_by_kernels(&self, name: &str) -> bool {
        let program = self.program;
        let id = program.lookup(self.scope, name);
        let names_variable = |expr: &Expr| expr.any(&mut |part| part.root() == id);
        let passes_as_managed = |call: &Call| {
            let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
            let mut pairs =
                dummies.iter().zip(&call.args).filter_map(|(dummy, actual)| Some((*dummy, actual.as_ref()?)));
            pairs.any(|(dummy, actual)| {
                actual.root() == id
                    && self.variable(Some(dummy)).is_none_or(|it| it.memory.is_some() || it.ignore.device)
            })
        };
        let mut is_used = false;
        for stmt in program.enclosing(self.scope).flat_map(|scope| &program[scope].body) {
            stmt.walk(&mut |stmt| {
                let is_offloaded =
                    matches!(stmt.kind, StmtKind::Launch(..) | StmtKind::KernelLoop(_) | StmtKind::Acc(_))
                        || self.offloads.statement(stmt.head).is_some();
                if is_offloaded {
                    stmt.walk(&mut |inner| is_used |= inner.exprs().into_iter().any(names_variable));
                }
                is_used |= matches!(&stmt.kind, StmtKind::Call(call) if passes_as_managed(call));
                for expr in stmt.exprs() {
                    is_used |= expr.any(&mut |part| {
                        matches!(&part.kind, ExprKind::Call(call) if passes_as_managed(call))
                            || self.offloads.expression(part).is_some() && names_variable(part)
                    });
                }
            });
        }
        is_used
    }

    /// OpenMP reads variables, and makes each thread's copy of them, in host memory. Gives the allocatables whose
    /// copies belong elsewhere.
    fn check_clauses(&mut self, directive: Span, words: &str) -> Vec<String> {
        let mut misplaced = Vec::new();
        for (clause, list) in words.split(')').filter_map(|clause| clause.split_once('(')) {
            let is_any = |names: &[&str]| names.iter().any(|name| clause.ends_with(name));
            let copies = is_any(&["firstprivate", "lastprivate", "copyprivate", "reduction", "copyin"]);
            let is_inquiry = |name: &&str| ["size", "allocated", "associated", "present"].contains(name);
            let names = list.split(|c: char| !(c.is_alphanumeric() || "_$%".contains(c)));
            for name in names.take_while(|name| !is_inquiry(name)) {
                let variable = self.variable(self.program.lookup(self.scope, name));
                let Some(variable) = variable else { continue };
                let is_device = is_device_variable(variable);
                let is_fixed = !variable.is_indirect() && (is_device || space_of(variable.memory) == Space::Managed);
                if is_device && is_any(&VALUE_CLAUSES) {
                    let title = format!("OpenMP reads `{name}` on the host, but it is on the device");
                    self.refuse(HOST_TOUCHES_DEVICE, directive, title, "copy it to a host variable first");
                } else if is_device && !variable.pointer && copies || is_fixed && is_any(&["private"]) {
                    let memory = if is_device { "device" } else { "managed" };
                    let what = format!("a copy of the {memory} variable `{name}` for each OpenMP thread");
                    self.unsupported(
                        directive,
                        what,
                        "declare it in a `block` within the region, or allocate it there",
                    );
                } else if copies && !variable.pointer && self.contains_recursive_type(variable.ty) {
                    let what = format!("OpenMP's copy of `{name}`, which contains a recursive type,");
                    self.unsupported(
                        directive,
                        what,
                        "make another variable `private`, and assign it within the region",
                    );
                } else if variable.allocatable
                    && is_any(&["private", "reduction"])
                    && !is_any(&["copyprivate"])
                    && variable.memory.is_some()
                    && (is_device || !self.options.managed || self.is_used_by_kernels(name))
                {
                    misplaced.push(name.into());
                }
            }
        }
        misplaced
    }
}

/// The directive or `do` statement after which a thread starts its work. `first` follows the directive.
fn start_of_region(directive: Span, words: &str, governed: Governed, first: &ast::Stmt) -> Option<Span> {
    if governed != Governed::Loop {
        return (!matches!(first.kind, ast::StmtKind::Block(..))).then_some(directive);
    }
    let depth = |clause| words.split_once(clause).map_or(Some(1), |(_, rest)| rest.split(')').next()?.parse().ok());
    let depth: usize = depth("collapse(")?.max(depth("ordered(")?);
    let nest = std::iter::successors(Some(first), |outer| inner_blocks(outer).first()?.first());
    let mut loops = nest.take_while(|stmt| matches!(stmt.kind, ast::StmtKind::Do(_)));
    loops.nth(depth.checked_sub(1)?).map(|innermost| innermost.head)
}
