//! Statements that change the allocation or association of data which the host uses afterwards. The host can use
//! neither the device's heap nor its addresses, so a `do concurrent` with such a statement runs on the host.

use fortlift_abi::acc::Target;
use fortlift_diagnostics::codes::outline::{LOOP_ON_HOST, LOST_ASSIGNMENT};
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_offload::acc::{DataAction, DataItem, Directive, Kind};
use fortlift_sema::*;

use super::super::Planner;
use super::super::locations::name_of;
use super::super::reallocation::get_reallocated_target;
use crate::HostExecution;
use crate::acc::storage::owns_memory;
use crate::acc::tree::any_statement;
use crate::callees::find_reassociated;
use crate::loops::body::{changes_in, walk, walk_exprs};
use crate::places::{Changes, declaration, is_on_device, may_overlap, same, selectors};

impl Planner<'_> {
    /// Leaves the loop that `-stdpar` made `construct` for to the host if it needs that, and tells whether it does.
    pub(in crate::acc::plan) fn try_host_execution(&mut self, construct: &[Stmt], head: Span) -> bool {
        let [Stmt { kind: StmtKind::Acc(inner), .. }] = construct else { return false };
        let [Stmt { kind: StmtKind::Do(looped), .. }] = &inner.body[..] else { return false };
        let DoControl::Concurrent(header) = &looped.control else { return false };
        let mut changes = self.find_shared_changes(header, &looped.body);
        changes.locals.extend(self.find_iteration_locals(header, &looped.body, head).iter().filter_map(Expr::root));
        let Some((at, object)) = self.find_host_only_statement(&looped.body, &changes) else { return false };
        let name = name_of(self.program, object);
        self.diagnostics.push(Diagnostic::warning(
            LOOP_ON_HOST,
            at,
            format!("this changes the allocation or association of `{name}`, so its `do concurrent` runs on the host"),
            format!("to run it on the device, allocate or associate `{name}` before the loop, and assign only to its elements"),
        ));
        let updates = self.build_updates(&inner.body, &changes);
        self.offloads.host_executions.insert(head, updates);
        true
    }

    fn find_host_only_statement<'s>(&self, body: &'s [Stmt], changes: &Changes) -> Option<(Span, &'s Expr)> {
        let (program, mut found) = (&*self.program, None);
        walk(body, &mut |stmt| {
            let mut objects = find_reassociated(program, stmt);
            objects.extend(self.get_allocating_target(stmt, changes));
            // Under `multicore` the descriptors in a structure are the host's own.
            let is_host_only = |object: &&Expr| {
                changes.is_outer(program, &self.aliases.resolve(object))
                    && !program.is_device_data(object)
                    && (self.options.target != Target::Multicore || changes.host_describes(program, object))
            };
            found = found.or(objects.into_iter().find(is_host_only).map(|object| (stmt.head, object)));
        });
        found
    }

    /// Returns the target of an assignment that evidently allocates a component. Any other checks its shapes.
    fn get_allocating_target<'s>(&self, stmt: &'s Stmt, changes: &Changes) -> Option<&'s Expr> {
        let program = &*self.program;
        let StmtKind::Assign(target, value) = &stmt.kind else { return None };
        if owns_memory(program, target.ty) {
            return (value.root().is_none() || self.is_never_defined_by_host(target)).then_some(target);
        }
        let component =
            get_reallocated_target(program, stmt).filter(|it| !changes.host_describes(program, it))?.whole()?;
        let allocates = |stmt: &Stmt| find_reassociated(program, stmt).iter().any(|it| it.whole() == Some(component));
        let is_allocated_explicitly = program.scopes.iter().any(|scope| any_statement(&scope.body, allocates));
        let is_from_this_file = !program[component].span.is_none();
        let is_local = target
            .root()
            .is_some_and(|id| self.is_own(id) && program[id].variable().is_some_and(|it| it.role == Role::Plain));
        (!is_allocated_explicitly && (is_from_this_file || is_local)).then_some(target)
    }

    /// Updates the host's copy of all that the loop names, and afterwards the device's of what it changes.
    fn build_updates(&self, nest: &[Stmt], changes: &Changes) -> HostExecution {
        let (program, mut items) = (&*self.program, Vec::<Expr>::new());
        walk_exprs(nest, &mut |expr| {
            let Some(declared) = declaration(program, expr).filter(|_| expr.whole().is_some()) else { return };
            let is_separate = expr.base().is_none() || declared.is_indirect();
            let is_mappable = !matches!(declared.shape, Shape::AssumedSize(..)) && declared.role != Role::Index;
            let is_fixed = selectors(expr).into_iter().all(|subscript| changes.is_invariant(program, subscript));
            if is_separate && is_mappable && is_fixed && changes.is_outer(program, expr) && !is_on_device(program, expr)
            {
                items.extend((!items.iter().any(|known| same(known, expr))).then(|| expr.clone()));
            }
        });
        let build_update = |action, items: &[Expr]| {
            let build_item =
                |item: &Expr| DataItem { action, item: item.clone(), zero: false, implicit: false, is_estimate: false };
            Directive { data: items.iter().map(build_item).collect(), if_present: true, ..Directive::new(Kind::Update) }
        };
        let before = build_update(DataAction::UpdateHost, &items);
        items.retain(|item| changes.written.iter().any(|stored| may_overlap(stored, item)));
        HostExecution { before, after: build_update(DataAction::UpdateDevice, &items) }
    }

    /// Warns where a region points or allocates a component in the device's copy of a structure that the host reads.
    pub(in crate::acc::plan) fn warn_of_lost_associations(&mut self, body: &[Stmt], head: Span) {
        let (program, mut changes) = (&*self.program, None);
        walk(body, &mut |stmt| {
            for object in find_reassociated(program, stmt) {
                let changes = changes.get_or_insert_with(|| changes_in(program, body, &[]));
                let is_lost = self.options.target != Target::Multicore
                    && !is_on_device(program, object)
                    && changes.is_outer(program, object)
                    && !changes.host_describes(program, object)
                    && object
                        .root()
                        .is_some_and(|id| !self.mapped.contains(&id) && self.uses.is_certainly_read_after(head, id));
                let name = name_of(program, object);
                self.diagnostics.extend(is_lost.then(|| {
                    let title = format!("the host will not see the new allocation or association of `{name}`");
                    Diagnostic::warning(LOST_ASSIGNMENT, stmt.head, title, "move the statement out of the region")
                }));
            }
        });
    }
}
