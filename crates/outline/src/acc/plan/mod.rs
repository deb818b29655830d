//! Rewrites OpenACC's regions and routines so that their directives leave nothing unsaid.
//!
//! `fortlift_offload::region` makes every decision. This module describes Fortran to it, and applies its plan.

mod apply;
mod array_statements;
mod assumed_size;
mod concurrent;
mod data;
mod host_loops;
mod host_uses;
mod locations;
mod normalise;
mod problems;
mod reallocation;
mod remarks;
mod shapes;
mod summary;

use std::collections::HashMap;

use fortlift_abi::acc::Target;
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_diagnostics::{Diagnostic, SourceMap, Span};
use fortlift_offload::acc::{DataAction, DataItem, Directive, Kind};
use fortlift_offload::region::{self, Home, RegionKind};
use fortlift_offload::remarks::{Remark, for_multicore};
use fortlift_sema::*;

pub use self::host_uses::HostUses;
pub use self::remarks::Remarks;
use self::summary::{Summary, Surroundings};
use crate::aliases::Aliases;
use crate::build::variable;
use crate::loops::body::{expand, walk};
use crate::{Offloads, Options};

/// Each compute construct becomes an outer one, with all its data clauses, around one inner construct for each kernel.
pub fn make_explicit(
    program: &mut Program,
    map: &SourceMap,
    options: Options,
    aliases: &Aliases,
    diagnostics: &mut Vec<Diagnostic>,
) -> Offloads {
    let mut all = Offloads::default();
    let mapped = host_uses::named_in_data_clauses(program);
    for scope in program.scope_ids() {
        let (mut has_directives, mut has_regions) = (false, false);
        walk(&program[scope].body, &mut |stmt| {
            if let StmtKind::Acc(acc) = &stmt.kind {
                has_directives = true;
                has_regions |= matches!(acc.directive.kind, Kind::Compute(_));
            }
        });
        let routine = match program[scope].kind {
            ScopeKind::Procedure(id) => program[id].procedure().and_then(|procedure| procedure.routine.clone()),
            _ => None,
        };
        if !has_directives && routine.is_none() {
            continue;
        }
        progress::at(Stage::Outlining, map, program[scope].span);
        // The original stays in place meanwhile, for a routine that calls itself.
        let mut body = program[scope].body.clone();
        let uses = if has_regions { HostUses::of(program, map, scope, aliases) } else { HostUses::default() };
        let declares = program.enclosing(scope).flat_map(|scope| &program[scope].declares);
        let visible = declares.flat_map(|(_, directive)| directive.data.clone()).collect();
        let mut planner = Planner {
            program,
            map,
            options,
            scope,
            uses,
            aliases,
            mapped: &mapped,
            visible,
            meanings: Vec::new(),
            scratch: HashMap::new(),
            allocated_on_device: Vec::new(),
            diagnostics,
            remarks: Vec::new(),
            offloads: &mut all,
        };
        match routine.filter(|_| !has_regions) {
            Some(routine) => planner.routine(&mut body, &routine, has_directives),
            None => planner.host_statements(&mut body),
        }
        let mut made = planner.remarks;
        if options.target == Target::Multicore {
            for_multicore(&mut made);
        }
        program[scope].body = body;
        all.remarks.extend(scope, made);
    }
    all
}

struct Planner<'a> {
    program: &'a mut Program,
    map: &'a SourceMap,
    options: Options,
    /// The main program or procedure being planned.
    scope: ScopeId,
    uses: HostUses,
    aliases: &'a Aliases,
    /// The variables that any data directive of this file names.
    mapped: &'a [SymbolId],
    /// The clauses of `declare` directives, and of the `data` constructs around the present statement.
    visible: Vec<DataItem<Expr>>,
    /// The associate names around it.
    meanings: Vec<(SymbolId, Expr)>,
    /// As in [`Surroundings`].
    scratch: HashMap<Span, Vec<Expr>>,
    /// The private variables of the present region that are allocated on the device heap, or whose components are.
    allocated_on_device: Vec<Expr>,
    diagnostics: &'a mut Vec<Diagnostic>,
    remarks: Vec<Remark>,
    offloads: &'a mut Offloads,
}

impl Planner<'_> {
    fn host_statements(&mut self, block: &mut [Stmt]) {
        for stmt in block {
            progress::at(Stage::Outlining, self.map, stmt.head);
            let (visible, meanings) = (self.visible.len(), self.meanings.len());
            match &mut stmt.kind {
                StmtKind::Acc(acc) => {
                    self.remark_on_clauses(stmt.head, &acc.directive);
                    acc.directive.queue.take_if(|_| self.options.ignores_async);
                    match acc.directive.kind {
                        Kind::Compute(_) => {
                            self.compute(stmt.head, acc);
                            continue;
                        }
                        Kind::Data => self.visible.extend(acc.directive.data.iter().cloned()),
                        _ => {}
                    }
                }
                StmtKind::Associate(names, _) => self.meanings.extend(names.iter().cloned()),
                StmtKind::SelectDynamic(selector, arms) => {
                    self.meanings.extend(arms.iter().filter_map(|arm| Some((arm.guard?, selector.clone()))));
                }
                _ => {}
            }
            stmt.blocks_mut().into_iter().for_each(|inner| self.host_statements(inner));
            self.visible.truncate(visible);
            self.meanings.truncate(meanings);
        }
    }

    fn compute(&mut self, head: Span, acc: &mut Acc) {
        let Kind::Compute(compute) = acc.directive.kind else { return };
        if acc.implied && self.try_host_execution(&acc.body, head) {
            return;
        }
        let mut body = std::mem::take(&mut acc.body);
        self.warn_of_lost_associations(&body, head);
        expand(self.program, &mut body, &[]);
        if acc.implied {
            acc.directive.firstprivate = self.fetch_concurrent_limits(&mut body, head);
        }
        self.normalise_region(&mut body, &acc.directive, head);
        let mut summary = self.summarise(RegionKind::Compute(compute), &body, head, &acc.directive);
        self.describe_data(&mut summary, head, &acc.directive, acc.implied);
        summary.region.keeps_unmarked_loops = self.options.keeps_unmarked_loops;
        self.offloads.reaches.insert(head, data::reaches(&summary));
        let plan = region::plan(&summary.region);
        self.report(&plan.problems, &summary, head);
        let written = std::mem::replace(&mut acc.directive, Directive::new(Kind::Compute(compute)));
        let data = self.data_clauses(&summary, &plan, &written, &body, head);
        acc.body = self.kernels(body, &summary, &plan, &written, head);
        self.remark_on_kernels(&summary, &plan, &acc.body);
        let Directive { condition, on_host, queue, wait, kind, .. } = written;
        acc.directive = Directive { data, condition, on_host, queue, wait, ..Directive::new(kind) };
    }

    fn routine(&mut self, body: &mut Block, routine: &Routine, has_directives: bool) {
        let head = self.program[self.scope].span;
        self.remark_on_routine(routine, head);
        if !has_directives {
            return;
        }
        // No directive gave it a level, so its loops are for the host.
        self.normalise(body, routine.implied, head);
        let mut summary =
            self.summarise(RegionKind::Routine(routine.level), body, head, &Directive::new(Kind::Routine));
        for (datum, designator) in summary.region.data.iter_mut().zip(&summary.designators) {
            let id = designator.root().filter(|id| self.is_own(*id));
            let own = id.and_then(|id| self.program[id].variable());
            let is_local =
                own.is_some_and(|own| own.value || !own.saved && matches!(own.role, Role::Plain | Role::Index));
            datum.home = if is_local { Home::Private } else { Home::Device };
        }
        let plan = region::plan(&summary.region);
        self.report(&plan.problems, &summary, head);
        self.loops(body, &summary, &plan);
        self.remarks.extend(region::loop_remarks(&summary.region, &plan, &[head], None, &remarks::Fortran(self.map)));
    }

    fn summarise(&self, kind: RegionKind, body: &[Stmt], head: Span, directive: &Directive<Expr>) -> Summary {
        let (program, map, aliases) = (&*self.program, self.map, self.aliases);
        let surroundings = Surroundings { program, map, aliases, meanings: &self.meanings, scratch: &self.scratch };
        summary::summarise(surroundings, kind, body, head, directive)
    }

    /// Code after the construct at `head` may read the variable.
    fn outlives(&self, id: SymbolId, head: Span) -> bool {
        let Some(declared) = self.program[id].variable() else { return true };
        let is_static = (declared.saved || declared.in_data) && self.program[self.scope].kind != ScopeKind::Program;
        let is_plain = self.is_own(id) && matches!(declared.role, Role::Plain | Role::Index) || declared.value;
        !is_plain || is_static || declared.target || declared.equivalenced || self.uses.is_read_after(head, id)
    }

    /// It is declared in the procedure being planned, or in a construct there.
    fn is_own(&self, id: SymbolId) -> bool {
        self.program[id].scope.is_some_and(|scope| self.program.enclosing(scope).any(|scope| scope == self.scope))
    }

    /// A variable that only device code has.
    fn new_variable(&mut self, name: &str, span: Span, declared: Variable) -> Expr {
        let kind = SymbolKind::Variable(Box::new(declared));
        let id =
            self.program.add_symbol(Symbol { name: name.into(), span, module: None, scope: Some(self.scope), kind });
        variable(self.program, id, Span::NONE)
    }

    /// The last visible clause that names `designator`, or a section of it.
    fn visible_clause(&self, designator: &Expr) -> Option<&DataItem<Expr>> {
        self.visible.iter().rev().find(|data| data.action != DataAction::Attach && data::names(&data.item, designator))
    }
}

fn loop_construct(directive: Directive<Expr>, mut nest: Stmt, head: Span, implied: bool) -> Stmt {
    let (label, span) = (nest.label.take(), head.to(nest.span));
    let acc = Acc { directive, body: vec![nest], views: Vec::new(), implied };
    Stmt { kind: StmtKind::Acc(Box::new(acc)), label, head, span, end: None }
}
