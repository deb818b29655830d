//! Executable statements: which need a plan, and how it goes around them.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::OUR_BUG;
use fortlift_diagnostics::codes::host::HOST_TOUCHES_DEVICE;
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::{Access, Changes};
use crate::generator::Generator;
use crate::openmp::Governed;
use crate::plan::{Action, Plan};
use crate::spelling::splice;

/// What becomes of a statement's own text.
pub(crate) enum Rewrite {
    Kept,
    Changed(Text),
    /// The plan does all of it.
    Planned,
}

impl From<Option<Text>> for Rewrite {
    fn from(text: Option<Text>) -> Rewrite {
        text.map_or(Rewrite::Kept, Rewrite::Changed)
    }
}

impl Generator<'_> {
    pub(crate) fn statements(&mut self, block: &[Stmt]) {
        for stmt in block {
            progress::at(Stage::Host, self.map, stmt.head);
            let expansions = self.expansions;
            self.leave_regions(stmt);
            let is_restricted = matches!(self.governed.get(&stmt.head), Some(Governed::Loop | Governed::Single(_)));
            let outer = std::mem::replace(&mut self.allows_statements, !is_restricted);
            let copy_count = self.copied_operands.len();
            self.statement(stmt);
            self.allows_statements = outer;
            // Each thread would make its own copy, while the others assign.
            if self.copied_operands.len() > copy_count
                && self.governed.get(&stmt.head) == Some(&Governed::Single("workshare"))
            {
                self.rewriter.insert_before(stmt.head, "!$omp critical (fl$overlap)");
                self.rewriter.insert_after(stmt.span, "!$omp end critical (fl$overlap)");
            }
            self.map_allocations(stmt);
            if self.expansions > expansions {
                self.suit_openmp(stmt);
            }
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        if let Some(offload) = self.offloads.statement(stmt.head) {
            let mut plan = Plan::default();
            self.offload_statement(&mut plan, offload);
            // The `do` statement goes, but a branch may still name its label.
            let label = if let StmtKind::KernelLoop(kernel) = &stmt.kind { kernel.nest.label } else { None };
            let target = label.map(|label| format!("{} continue", label.value).into());
            let text = Text::lines(target.into_iter().chain([self.emit(plan)]));
            return self.rewriter.replace(stmt.span, text);
        }
        match &stmt.kind {
            StmtKind::KernelLoop(_) => {
                self.refuse(OUR_BUG, stmt.head, "this loop has no kernel", "please report this, with the loop");
            }
            StmtKind::Acc(acc) => self.acc_statement(stmt, acc),
            StmtKind::Call(_) if self.library_call(stmt) => {}
            StmtKind::If(arms) => self.conditional(stmt, arms),
            StmtKind::Do(looped) => self.do_construct(stmt, looped),
            StmtKind::Where(_) | StmtKind::Forall(..) => self.masked(stmt),
            StmtKind::Block(scope, body) => self.block_construct(stmt, *scope, body),
            StmtKind::Opaque(blocks) => blocks.iter().for_each(|block| self.statements(block)),
            StmtKind::SelectCase(..) | StmtKind::SelectDynamic(..) | StmtKind::Associate(..) => self.selection(stmt),
            _ => {
                let usual = self.simple_statement(stmt);
                let text = self.copy_of_unknown_type(stmt, usual.as_ref()).or(usual);
                text.into_iter().for_each(|text| self.rewriter.replace(stmt.head, text));
            }
        }
    }

    /// What must stand for a statement that is no construct, unless it can stay.
    pub(crate) fn simple_statement(&mut self, stmt: &Stmt) -> Option<Text> {
        let reaches_afterwards = match &stmt.kind {
            StmtKind::Io(io) => {
                !io.controls.iter().any(|(keyword, _)| matches!(keyword.as_str(), "err" | "end" | "eor"))
            }
            kind => matches!(kind, StmtKind::Assign(..) | StmtKind::Call(_) | StmtKind::Allocate(_)),
        };
        let mut plan = Plan { reaches_afterwards, ..Plan::default() };
        if matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::Allocate(_) | StmtKind::PointerAssign { .. }) {
            stmt.exprs().into_iter().for_each(|operand| self.hold_subscripts(&mut plan, operand));
        }
        let rewrite = self.action_statement(&mut plan, stmt);
        self.held_subscripts.clear();
        match rewrite {
            Rewrite::Kept if plan.is_empty() => return None,
            Rewrite::Changed(text) if plan.is_empty() => return Some(text),
            Rewrite::Kept => plan.statement(stmt.head),
            Rewrite::Changed(text) => plan.statement(text),
            Rewrite::Planned => {}
        }
        Some(self.emit(plan))
    }

    fn action_statement(&mut self, plan: &mut Plan, stmt: &Stmt) -> Rewrite {
        let mut changes = Changes::new();
        match &stmt.kind {
            StmtKind::Assign(target, value) => return self.assignment(plan, target, value, stmt.head),
            StmtKind::Allocate(allocate) => return self.allocate(plan, allocate, stmt.head),
            StmtKind::PointerAssign { pointer, target, .. } => {
                return self.pointer_assignment(plan, stmt, pointer, target).into();
            }
            StmtKind::Call(call) => {
                self.protect_elemental_call(call);
                if self.list_passed_arguments(plan, call).is_empty() {
                    return self.call(plan, call, stmt.head, true).into();
                }
                self.call_with_original_storage(plan, call, stmt.head, None);
                return Rewrite::Planned;
            }
            StmtKind::Launch(call, launch) => return self.launch(plan, call, launch, stmt.head).into(),
            StmtKind::IntrinsicCall(intrinsic, args) => {
                if let (Intrinsic::Mvbits, [Some(from), _, _, Some(to), ..]) = (intrinsic, &args[..]) {
                    self.copy_hazards_in_place(to, from);
                }
                return self.intrinsic_call(plan, *intrinsic, args, stmt.head).into();
            }
            StmtKind::Io(io) => self.io_changes(plan, &mut changes, io),
            StmtKind::Deallocate { objects, stat, errmsg } => {
                objects.iter().for_each(|object| self.note_change(plan, &mut changes, object, Access::Name));
                stat.iter().chain(errmsg).for_each(|it| self.note_change(plan, &mut changes, it, Access::Update));
            }
            StmtKind::Nullify(pointers) => {
                pointers.iter().for_each(|pointer| self.note_change(plan, &mut changes, pointer, Access::Name));
            }
            _ => stmt.exprs().into_iter().for_each(|expr| self.note_change(plan, &mut changes, expr, Access::Read)),
        }
        splice(stmt.head, changes).into()
    }

    fn io_changes(&mut self, plan: &mut Plan, changes: &mut Changes, io: &Io) {
        for (keyword, value) in &io.controls {
            let Some(value) = value else { continue };
            let is_defined = match keyword.as_str() {
                "unit" => io.verb == IoVerb::Write && matches!(value.ty, Type::Character(_)),
                "iostat" | "iomsg" | "size" | "newunit" => true,
                "id" => io.verb != IoVerb::Wait,
                "file" => false,
                _ => io.verb == IoVerb::Inquire,
            };
            self.note_change(plan, changes, value, if is_defined { Access::Update } else { Access::Read });
        }
        let access = match io.verb {
            IoVerb::Read => Access::Update,
            IoVerb::Inquire => Access::Name,
            _ => Access::Read,
        };
        plan.mirrors_all |= access == Access::Update && self.reuses_device_item(&io.items);
        self.item_changes(plan, changes, &io.items, access);
    }

    /// As in `n, a(1:n)`, which must see the new `n` before the device has it.
    fn reuses_device_item(&self, items: &[Item]) -> bool {
        let operands: Vec<_> = items.iter().flat_map(Item::operands).collect();
        operands.iter().enumerate().filter(|(_, item)| self.is_device(item)).any(|(position, item)| {
            let mut is_item = |part: &Expr| part.root().is_some() && part.root() == item.root();
            operands[position + 1..].iter().any(|later| later.any(&mut is_item))
        })
    }

    /// Puts a construct inside the block of `plan`, and gives it a new opening statement.
    fn enclose(&mut self, stmt: &Stmt, mut plan: Plan, head: Option<Text>) {
        if plan.is_empty() {
            return head.into_iter().for_each(|head| self.rewriter.replace(stmt.head, head));
        }
        self.forbid_openmp_loop(stmt);
        if !plan.afterwards.is_empty() {
            let what = "defining device data in the opening statement of a construct";
            self.unsupported(stmt.head, what, "make the call in a statement of its own");
        }
        plan.statement(head.unwrap_or(stmt.head.into()));
        let opening = self.emit_opening(plan);
        self.rewriter.replace(stmt.head, opening);
        self.rewriter.insert_after(stmt.span, "end block");
    }

    /// What must run before a condition, and its new text.
    fn condition(&mut self, condition: &Expr) -> (Plan, Option<Text>) {
        let mut plan = Plan { reaches_afterwards: true, ..Plan::default() };
        let text = self.changed(&mut plan, condition, Access::Read);
        (plan, text)
    }

    fn conditional(&mut self, stmt: &Stmt, arms: &[Arm<Option<Expr>>]) {
        arms.iter().for_each(|arm| self.statements(&arm.body));
        let guarded = arms.iter().filter_map(|arm| Some((arm, arm.guard.as_ref()?)));
        let conditions: Vec<_> = guarded.map(|(arm, guard)| (arm, guard, self.condition(guard))).collect();
        if conditions.iter().all(|(_, _, (plan, _))| plan.is_empty()) {
            for (_, guard, (_, text)) in conditions {
                text.into_iter().for_each(|text| self.rewriter.replace(guard.span, text));
            }
            return;
        }
        // No statement can go before an `else if`, so the arm is chosen ahead of the construct.
        let mut outer = Plan::default();
        let chosen = self.temporary(&mut outer, "integer", "");
        outer.statement(format!("{chosen} = 0"));
        let mut head = None;
        for (number, (arm, guard, (mut plan, text))) in (1..).zip(conditions) {
            plan.statement(text!["if (", text.unwrap_or(guard.span.into()), format!(") {chosen} = {number}")]);
            outer.push(Action::If(format!("{chosen} == 0").into(), vec![Action::Block(Box::new(plan))]));
            let test = Text::from(format!("{chosen} == {number}"));
            if stmt.end.is_none() {
                outer.push(Action::If(
                    test,
                    arm.body.iter().map(|action| Action::Statement(action.span.into())).collect(),
                ));
                let text = self.emit(outer);
                return self.rewriter.replace(stmt.span, text);
            } else if number == 1 {
                head = splice(stmt.head, vec![(guard.span, test)]);
            } else {
                self.rewriter
                    .replace(arm.head.span, splice(arm.head.span, vec![(guard.span, test)]).unwrap_or_default());
            }
        }
        self.enclose(stmt, outer, head);
    }

    fn do_construct(&mut self, stmt: &Stmt, looped: &Do) {
        let expansions = self.expansions;
        self.statements(&looped.body);
        let (mut plan, mut changes, mut test) = (Plan::default(), Changes::new(), None);
        match &looped.control {
            DoControl::Forever => {}
            DoControl::While(condition) => match self.condition(condition) {
                (inner, text) if inner.is_empty() => changes.extend(text.map(|text| (condition.span, text))),
                (mut inner, text) => {
                    let holds = self.temporary(&mut inner, "logical", "");
                    inner.statement(text![&holds, " = ", text.unwrap_or(condition.span.into())]);
                    inner.afterwards.push(Action::Statement(format!("if (.not. {holds}) exit").into()));
                    changes.push((condition.span, ".true.".into()));
                    test = Some(self.emit(inner));
                }
            },
            DoControl::Counted(range) => {
                self.check_index(range.variable, stmt.head);
                range.operands().into_iter().for_each(|it| self.note_change(&mut plan, &mut changes, it, Access::Read));
            }
            DoControl::Concurrent(header) => self.concurrent_changes(&mut plan, &mut changes, header),
        }
        // A statement that became several cannot end a labelled loop.
        if let Some(label) = looped.terminator.filter(|_| stmt.end.is_none())
            && (self.expansions > expansions || !plan.is_empty())
        {
            changes.push((label.span, " ".into()));
            self.rewriter.insert_after(stmt.span, "end do");
        }
        let head = splice(stmt.head, changes).map(|head| Text::lines([head].into_iter().chain(test)));
        self.enclose(stmt, plan, head);
    }

    fn check_index(&mut self, index: SymbolId, at: Span) {
        if self.variable(Some(index)).is_some_and(crate::storage::is_device_variable) {
            let title = format!("`{}` is on the device, so it cannot count a host loop", self.program[index].name);
            self.refuse(HOST_TOUCHES_DEVICE, at, title, "count with a host variable");
        }
    }

    fn concurrent_changes(&mut self, plan: &mut Plan, changes: &mut Changes, header: &Concurrent) {
        for bound in header.ranges.iter().flat_map(Range::operands) {
            self.note_change(plan, changes, bound, Access::Read);
        }
        plan.varying.extend(header.ranges.iter().map(|range| range.variable));
        header.mask.iter().for_each(|mask| self.note_change(plan, changes, mask, Access::Read));
    }

    fn selection(&mut self, stmt: &Stmt) {
        let (mut plan, mut changes) = (Plan::default(), Changes::new());
        let access = if matches!(stmt.kind, StmtKind::SelectCase(..)) { Access::Read } else { Access::Name };
        for selector in stmt.exprs() {
            let needs_strides = self.options.openacc && matches!(stmt.kind, StmtKind::Associate(..));
            match needs_strides.then(|| self.point_at_part(&mut plan, selector)).flatten() {
                Some(pointer) => changes.push((selector.span, pointer)),
                None => self.note_change(&mut plan, &mut changes, selector, access),
            }
        }
        stmt.blocks().into_iter().for_each(|block| self.statements(block));
        self.enclose(stmt, plan, splice(stmt.head, changes));
    }

    /// `where` and `forall` hold nothing but assignments, so all transfers go around the outermost.
    fn masked(&mut self, stmt: &Stmt) {
        let mut plan = Plan { mirrors_all: true, reaches_afterwards: true, ..Plan::default() };
        self.check_recursive_copies_in_where(stmt);
        self.protect_masked_statement(&mut plan, stmt, &[], &[]);
        let head = self.masked_part(&mut plan, stmt);
        if plan.is_empty() {
            return head.into_iter().for_each(|head| self.rewriter.replace(stmt.head, head));
        }
        let rest = Span { start: stmt.head.end, end: stmt.span.end };
        let ending = Plan { actions: std::mem::take(&mut plan.afterwards), ..Plan::default() };
        let ending =
            Text::lines((!ending.is_empty()).then(|| self.emit(ending)).into_iter().chain(["end block".into()]));
        plan.statement(head.unwrap_or(stmt.head.into()));
        let opening = self.emit_opening(plan);
        if rest.start >= rest.end {
            self.rewriter.replace(stmt.head, Text::lines([opening, ending]));
        } else {
            self.rewriter.replace(stmt.head, opening);
            self.rewriter.insert_after(stmt.span, ending);
        }
    }

    /// Rewrites all but the opening statement, and gives the new text of that.
    fn masked_part(&mut self, plan: &mut Plan, stmt: &Stmt) -> Option<Text> {
        let mut changes = Changes::new();
        let mut bodies = Vec::new();
        match &stmt.kind {
            StmtKind::Forall(header, body) => {
                self.concurrent_changes(plan, &mut changes, header);
                bodies.push(body);
            }
            StmtKind::Where(arms) => {
                for (position, arm) in arms.iter().enumerate() {
                    let mut own = Changes::new();
                    let changes = if position == 0 { &mut changes } else { &mut own };
                    arm.guard.iter().for_each(|mask| self.note_change(plan, changes, mask, Access::Read));
                    splice(arm.head.span, own).into_iter().for_each(|text| self.rewriter.replace(arm.head.span, text));
                    bodies.push(&arm.body);
                }
            }
            _ => {
                let Rewrite::Changed(text) = self.action_statement(plan, stmt) else { return None };
                return Some(text);
            }
        }
        for inner in bodies.into_iter().flatten() {
            match self.masked_part(plan, inner) {
                Some(text) if stmt.end.is_none() => changes.push((inner.head, text)),
                Some(text) => self.rewriter.replace(inner.head, text),
                None => {}
            }
        }
        splice(if stmt.end.is_none() { stmt.span } else { stmt.head }, changes)
    }
}
