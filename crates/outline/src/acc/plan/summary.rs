//! Describes statements to the planner.

use std::collections::{HashMap, HashSet};

use fortlift_diagnostics::{SourceMap, Span};
use fortlift_offload::acc::{AtomicKind, Directive, Kind};
use fortlift_offload::region::{
    self, Action, Branch, Clauses, Counter, Data, Datum, Mode, Node, Origin, Region, RegionKind,
};
use fortlift_sema::*;
use indexmap::IndexSet;

use super::host_loops::host_can_run;
use crate::acc::tree::counted;
use crate::aliases::Aliases;
use crate::build::variable;
use crate::loops::body::{changes_in, walk, walk_exprs};
use crate::loops::updates::{absorbing, update};
use crate::places::{Changes, is_legacy_assumed_size, same, selectors};

/// Loops are numbered in the order of their `do` statements.
pub struct Summary {
    pub region: Region<Span>,
    /// For each of the region's data.
    pub designators: Vec<Expr>,
    pub formulas: Vec<Expr>,
    /// As `reduction` clauses have them, with their sections.
    pub reduced: HashMap<Datum, Vec<Expr>>,
    /// The variables that a callee may access without being passed them.
    pub accessed_by_callees: Data,
}

/// What is known around the statements.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub program: &'a Program,
    pub map: &'a SourceMap,
    pub aliases: &'a Aliases,
    /// The associate names around them.
    pub meanings: &'a [(SymbolId, Expr)],
    /// The variables that each `do concurrent`, by its head, uses as scratch.
    pub scratch: &'a HashMap<Span, Vec<Expr>>,
}

impl Summary {
    pub fn symbols(&self, data: &Data) -> impl Iterator<Item = SymbolId> {
        data.iter().filter_map(|datum| self.designators[*datum].root())
    }
}

pub(super) struct Summariser<'a> {
    pub program: &'a Program,
    pub surroundings: Surroundings<'a>,
    pub summary: Summary,
    pub meanings: Vec<(SymbolId, Expr)>,
    /// The members that clauses make private or reduce, which count as variables of their own.
    pub separate: Vec<Expr>,
    pub variables: HashMap<SymbolId, Datum>,
    pub types: Vec<Type>,
    pub changing: HashSet<SymbolId>,
    /// The indices of implied loops and `forall`s around the present expression.
    pub bound: Vec<SymbolId>,
    /// The head of the compute construct.
    pub head: Span,
    /// The outer variables that a callee may reach by itself. It is empty within a loop that a directive calls
    /// independent, where no iteration may depend on such an access.
    pub globals: Vec<SymbolId>,
    /// An array of unknown size needs the conditions around its references.
    needs_guards: bool,
    block_depth: usize,
    targets: HashSet<u32>,
    exited: HashSet<Span>,
    open: Vec<OpenLoop>,
    loops: usize,
}

struct OpenLoop {
    head: Span,
    labels: HashSet<u32>,
    left_early: Option<Span>,
}

pub fn summarise(
    surroundings: Surroundings,
    kind: RegionKind,
    body: &[Stmt],
    head: Span,
    directive: &Directive<Expr>,
) -> Summary {
    let program = surroundings.program;
    let mut region = Region { default: directive.default, ..Region::new(kind) };
    region.size_by(directive);
    let changes = changes_in(program, body, &[]);
    let named = if head.is_none() { IndexSet::new() } else { find_named_variables(program, body) };
    let (designators, formulas, reduced, accessed_by_callees) = Default::default();
    let mut this = Summariser {
        program,
        surroundings,
        summary: Summary { region, designators, formulas, reduced, accessed_by_callees },
        globals: find_globals(program, &named, body, directive, &changes),
        needs_guards: named.iter().filter_map(|id| program[*id].variable()).any(|declared| {
            matches!(declared.shape, Shape::AssumedSize(..)) || is_legacy_assumed_size(surroundings.map, declared)
        }),
        block_depth: 0,
        meanings: surroundings.meanings.to_vec(),
        separate: Vec::new(),
        variables: HashMap::new(),
        types: Vec::new(),
        changing: changes.written.iter().filter_map(Expr::root).chain(changes.locals).collect(),
        bound: Vec::new(),
        head,
        targets: HashSet::new(),
        exited: HashSet::new(),
        open: Vec::new(),
        loops: 0,
    };
    this.note_members(directive);
    walk(body, &mut |stmt| {
        this.targets.extend(stmt.jump_targets());
        match &stmt.kind {
            StmtKind::Exit(construct) => drop(this.exited.insert(*construct)),
            StmtKind::Acc(acc) if !head.is_none() => this.note_members(&acc.directive),
            StmtKind::Associate(names, _) => this.meanings.extend(names.iter().cloned()),
            _ => {}
        }
    });
    this.summary.region.reductions = this.reductions(directive);
    this.summary.region.body = this.one_node_each(body);
    this.summary
}

fn find_named_variables(program: &Program, body: &[Stmt]) -> IndexSet<SymbolId> {
    let mut named = IndexSet::new();
    walk_exprs(body, &mut |expr| named.extend(expr.root().filter(|id| program[*id].variable().is_some())));
    named
}

/// Returns those of `named` that a callee could reach, except any of which the region makes its own copies.
fn find_globals(
    program: &Program,
    named: &IndexSet<SymbolId>,
    body: &[Stmt],
    directive: &Directive<Expr>,
    changes: &Changes,
) -> Vec<SymbolId> {
    let mut copied = changes.locals.clone();
    let mut add_clauses = |directive: &Directive<Expr>| {
        let reduced = directive.reductions.iter().map(|(_, item)| item);
        copied.extend(directive.private.iter().chain(&directive.firstprivate).chain(reduced).filter_map(Expr::root));
    };
    add_clauses(directive);
    walk(body, &mut |stmt| {
        if let StmtKind::Acc(acc) = &stmt.kind {
            add_clauses(&acc.directive);
        }
    });
    walk(body, &mut |stmt| copied.extend(counted(stmt).map(|range| range.variable)));
    let has_size =
        |id: &SymbolId| program[*id].variable().is_some_and(|it| !matches!(it.shape, Shape::AssumedSize(..)));
    named.iter().copied().filter(|id| !copied.contains(id) && has_size(id)).collect()
}

/// The array of a section or an element, or else the item itself.
pub fn unsubscripted(item: &Expr) -> &Expr {
    if let ExprKind::Index { base, .. } = &item.kind { base } else { item }
}

/// The statement has an `err=`, `end=` or `eor=` label, or an argument that may be an alternate return.
fn may_branch(stmt: &Stmt) -> bool {
    if let StmtKind::Io(io) = &stmt.kind {
        return io.controls.iter().any(|(keyword, _)| matches!(keyword.as_str(), "err" | "end" | "eor"));
    }
    matches!(&stmt.kind, StmtKind::Call(call) if call.args.iter().any(|arg| arg.as_ref().is_none_or(|arg| arg.kind == ExprKind::Opaque)))
}

impl Summariser<'_> {
    fn note_members(&mut self, directive: &Directive<Expr>) {
        let reduced = directive.reductions.iter().map(|(_, item)| item);
        let items = directive.private.iter().chain(&directive.firstprivate).chain(reduced).map(unsubscripted);
        self.separate.extend(items.filter(|item| item.base().is_some()).cloned());
    }

    fn reductions(&mut self, directive: &Directive<Expr>) -> Vec<(fortlift_offload::Operator, Datum)> {
        let mut all = Vec::new();
        for (operator, item) in &directive.reductions {
            let datum = self.datum(unsubscripted(item));
            let known = self.summary.reduced.entry(datum).or_default();
            if !known.iter().any(|known| same(known, item)) {
                known.push(item.clone());
            }
            all.push((*operator, datum));
        }
        all
    }

    fn one_node_each(&mut self, block: &[Stmt]) -> Vec<Node<Span>> {
        let node = |stmt| match <[_; 1]>::try_from(self.block(std::slice::from_ref(stmt))) {
            Ok([node]) => node,
            Err(nodes) => Node::group(Action::default(), nodes, Vec::new()),
        };
        block.iter().map(node).collect()
    }

    fn block(&mut self, block: &[Stmt]) -> Vec<Node<Span>> {
        let mut nodes = Vec::new();
        for stmt in block {
            // The host's input and output may jump to labels too.
            let is_host = self.head.is_none();
            let is_target =
                |label: Option<Label>| label.is_some_and(|label| is_host || self.targets.contains(&label.value));
            let is_left = is_target(stmt.end.and_then(|end| end.label)) || self.exited.contains(&stmt.head);
            nodes.extend(is_target(stmt.label).then_some(Node::Label));
            self.statement(stmt, &mut nodes);
            nodes.extend((is_left && !matches!(stmt.kind, StmtKind::Do(_))).then_some(Node::Label));
        }
        nodes
    }

    fn evaluate<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Action<Span> {
        let mut action = Action::default();
        exprs.into_iter().for_each(|expr| self.use_expr(expr, Mode::Read, &mut action));
        action
    }

    fn statement(&mut self, stmt: &Stmt, nodes: &mut Vec<Node<Span>>) {
        if let Some(update) = update(stmt).filter(|update| self.is_whole_scalar(update.target)) {
            let mut action = self.evaluate(update.operands);
            self.use_expr(update.target, Mode::Update(update.operator), &mut action);
            return nodes.push(Node::Action(action));
        }
        let node = match &stmt.kind {
            StmtKind::Do(looped) => self.looped(stmt, looped, Clauses::default()),
            StmtKind::Acc(acc) => return self.directive(stmt, acc, nodes),
            StmtKind::If(arms) => self.branch(stmt, arms.iter().any(|arm| arm.guard.is_none())),
            StmtKind::SelectCase(_, arms) => self.branch(stmt, arms.iter().any(|arm| arm.guard.is_empty())),
            StmtKind::SelectDynamic(..) => self.branch(stmt, false),
            StmtKind::KernelLoop(_) => {
                nodes.push(self.branch(stmt, false));
                Node::Mark(stmt.head.start as usize)
            }
            StmtKind::Opaque(_) => {
                nodes.push(self.branch(stmt, false));
                Node::Jump { to_label: true }
            }
            StmtKind::Block(scope, body) => {
                let own = |id: &SymbolId| {
                    self.program[*id].variable().filter(|own| own.role == Role::Plain).map(|own| (*id, own))
                };
                let (names, declared): (Vec<_>, Vec<_>) = self.program[*scope].declared.iter().filter_map(own).unzip();
                let test = self.evaluate(declared.into_iter().flat_map(Variable::specification));
                self.scoped(test, &names, body)
            }
            StmtKind::Associate(names, body) => {
                let changes = changes_in(self.program, body, &[]);
                let mut test = Action::default();
                for (name, selector) in names {
                    let is_assigned = changes.calls || changes.written.iter().any(|place| place.root() == Some(*name));
                    self.use_expr(selector, if is_assigned { Mode::Lend } else { Mode::Read }, &mut test);
                }
                self.scoped(test, &names.iter().map(|(name, _)| *name).collect::<Vec<_>>(), body)
            }
            StmtKind::Cycle(head) | StmtKind::Exit(head) => {
                let target = self.open.iter().rposition(|open| open.head == *head);
                let is_left = |open: &OpenLoop| head.start < open.head.start;
                let stays = target.map(|target| target + usize::from(matches!(stmt.kind, StmtKind::Cycle(_))));
                let left = stays.or_else(|| self.open.iter().position(is_left)).unwrap_or(self.open.len());
                self.open[left..].iter_mut().for_each(|open| open.left_early = open.left_early.or(Some(stmt.head)));
                Node::Jump { to_label: target.is_none() }
            }
            StmtKind::Goto(_) | StmtKind::ComputedGoto(..) | StmtKind::ArithmeticIf(..) | StmtKind::Return => {
                let stays = |open: &OpenLoop| stmt.jump_targets().iter().all(|label| open.labels.contains(label));
                for open in self.open.iter_mut().filter(|open| matches!(stmt.kind, StmtKind::Return) || !stays(open)) {
                    open.left_early.get_or_insert(stmt.head);
                }
                Node::jump(self.evaluate(stmt.exprs()), true, !matches!(stmt.kind, StmtKind::ComputedGoto(..)))
            }
            StmtKind::Continue => return,
            StmtKind::Assign(..)
            | StmtKind::PointerAssign { .. }
            | StmtKind::Call(_)
            | StmtKind::Launch(..)
            | StmtKind::IntrinsicCall(..)
            | StmtKind::Where(_)
            | StmtKind::Forall(..)
            | StmtKind::Allocate(_)
            | StmtKind::Deallocate { .. }
            | StmtKind::Nullify(_)
            | StmtKind::Io(_)
            | StmtKind::Stop { .. } => {
                let mut action = Action::default();
                self.simple(stmt, &mut action);
                nodes.extend((self.head.is_none() && may_branch(stmt)).then_some(Node::Jump { to_label: true }));
                Node::Action(action)
            }
        };
        nodes.push(node);
    }

    fn branch(&mut self, stmt: &Stmt, complete: bool) -> Node<Span> {
        let mut test = Action::default();
        if let StmtKind::Acc(acc) = &stmt.kind {
            let is_private = |expr: &Expr| acc.directive.private.iter().any(|item| std::ptr::eq(item, expr));
            for expr in stmt.exprs().into_iter().filter(|expr| !is_private(expr) || expr.base().is_some()) {
                self.use_expr(expr, Mode::Lend, &mut test);
            }
        } else {
            test = self.evaluate(stmt.exprs());
        }
        if let (StmtKind::If(arms), true) = (&stmt.kind, self.needs_guards) {
            test.guards = self.describe_guards(arms);
        }
        // Later conditions may not be evaluated.
        test.references.iter_mut().filter(|one| one.mode.writes()).for_each(|one| one.mode = Mode::Lend);
        let arms = stmt.blocks().into_iter().map(|block| self.block(block)).collect();
        Node::Branch(Branch { test, arms, complete, locals: Vec::new() })
    }

    fn scoped(&mut self, test: Action<Span>, names: &[SymbolId], body: &[Stmt]) -> Node<Span> {
        let names: Vec<_> = names.iter().map(|name| variable(self.program, *name, self.program[*name].span)).collect();
        let mut start = Action::default();
        names.iter().for_each(|name| self.use_expr(name, Mode::Write, &mut start));
        start
            .references
            .iter_mut()
            .for_each(|reference| reference.place = region::Place { base: reference.datum, ..Default::default() });
        self.block_depth += 1;
        let nodes = [Node::Action(start)].into_iter().chain(self.block(body)).collect();
        self.block_depth -= 1;
        Node::group(test, nodes, names.iter().map(|name| self.datum(name)).collect())
    }

    /// A statement with no control flow of its own.
    fn simple(&mut self, stmt: &Stmt, action: &mut Action<Span>) {
        match &stmt.kind {
            StmtKind::Assign(target, value) => {
                self.use_expr(value, Mode::Read, action);
                self.use_expr(target, absorbing(value).map_or(Mode::Write, Mode::Saturate), action);
                if self.is_whole_scalar(target) && self.is_plain(target) {
                    action.defines = self.affine(value).map(|value| (self.datum(target), value));
                }
            }
            StmtKind::Call(call) => self.call(call, stmt.head, action),
            StmtKind::IntrinsicCall(which, args) => self.intrinsic(*which, args, stmt.head, action),
            StmtKind::Where(_) | StmtKind::Forall(..) => {
                let bound = self.bound.len();
                if let StmtKind::Forall(header, _) = &stmt.kind {
                    self.bound.extend(header.ranges.iter().map(|range| range.variable));
                }
                stmt.exprs().into_iter().for_each(|expr| self.use_expr(expr, Mode::Read, action));
                stmt.blocks().into_iter().flatten().for_each(|inner| self.simple(inner, action));
                action.references.iter_mut().for_each(|reference| reference.whole = false);
                action.defines = None;
                self.bound.truncate(bound);
            }
            StmtKind::Io(io) => {
                // Only the host has statements that define their operands.
                let is_output = matches!(io.verb, IoVerb::Print | IoVerb::Write);
                for (keyword, value) in &io.controls {
                    let is_read = matches!(keyword.as_str(), "unit" | "fmt" | "file" | "rec");
                    let mode = if is_read || !self.head.is_none() { Mode::Read } else { Mode::Lend };
                    value.iter().for_each(|value| self.use_expr(value, mode, action));
                }
                self.items(&io.items, if is_output { Mode::Read } else { Mode::Lend }, action);
                action.ordered = Some(("input or output", stmt.head));
            }
            StmtKind::Stop { code, .. } => {
                code.iter().for_each(|code| self.use_expr(code, Mode::Read, action));
                action.ordered = Some(("a stop", stmt.head));
            }
            StmtKind::Launch(call, _) => {
                stmt.exprs().into_iter().for_each(|expr| self.use_expr(expr, Mode::Read, action));
                self.call(call, stmt.head, action);
            }
            // Of these, only the allocations and pointer statements can occur. Any other gets the worst case too.
            _ => {
                for expr in stmt.exprs() {
                    let is_object = expr
                        .last_name()
                        .and_then(|id| self.program[id].variable())
                        .is_some_and(|one| one.is_indirect() || one.target);
                    self.use_expr(expr, if is_object { Mode::Lend } else { Mode::Read }, action);
                }
                let status = match &stmt.kind {
                    StmtKind::Allocate(allocate) => allocate.stat.as_ref(),
                    StmtKind::Deallocate { stat, .. } => stat.as_deref(),
                    _ => None,
                };
                status.into_iter().for_each(|status| self.use_expr(status, Mode::Write, action));
                action.ordered = Some(("an allocation or a pointer assignment", stmt.head));
            }
        }
    }

    fn directive(&mut self, stmt: &Stmt, acc: &Acc, nodes: &mut Vec<Node<Span>>) {
        let directive = &acc.directive;
        match (directive.kind, &acc.body[..]) {
            (Kind::Loop, [nest @ Stmt { kind: StmtKind::Do(looped), .. }]) if !self.head.is_none() => {
                let origin = match acc.implied {
                    _ if stmt.head == self.head && self.block_depth == 0 => Origin::Combined,
                    true => Origin::Unmarked,
                    false => Origin::Directive,
                };
                let scratch = self.surroundings.scratch.get(&nest.head);
                let clauses = Clauses {
                    private: directive.private.iter().map(|item| self.datum(unsubscripted(item))).collect(),
                    reductions: self.reductions(directive),
                    is_concurrent: acc.implied,
                    scratch: scratch.into_iter().flatten().map(|variable| self.datum(variable)).collect(),
                    ..Clauses::of(directive, origin)
                };
                // The sizes of its private arrays.
                let sizes = self.evaluate(directive.private.iter().flat_map(selectors));
                let is_independent = !acc.implied && self.summary.region.kind.vouches_for(&clauses);
                let outer_globals = is_independent.then(|| std::mem::take(&mut self.globals));
                let mut node = self.looped(nest, looped, clauses);
                self.globals.extend(outer_globals.into_iter().flatten());
                if let Node::Loop(looped) = &mut node {
                    looped.header.references.extend(sizes.references);
                }
                nodes.push(node);
            }
            (Kind::Loop, body) => nodes.extend(self.block(body)),
            (Kind::Atomic, body) => nodes.push(Node::Action(self.atomic(directive.atomic, body))),
            (Kind::Compute(_), _) => nodes.extend([self.branch(stmt, false), Node::Mark(stmt.head.start as usize)]),
            _ => nodes.push(self.branch(stmt, false)),
        }
    }

    fn atomic(&mut self, kind: AtomicKind, body: &[Stmt]) -> Action<Span> {
        let sides = |stmt: &Stmt| {
            if let StmtKind::Assign(target, value) = &stmt.kind { Some((target.clone(), value.clone())) } else { None }
        };
        let bare =
            |value: &Expr| if let ExprKind::Convert(inner) = &value.kind { (**inner).clone() } else { value.clone() };
        let sides: Vec<_> = body.iter().filter_map(sides).collect();
        let location = match &sides[..] {
            [(_, value)] if kind == AtomicKind::Read => Some(bare(value)),
            [(first, _), (_, value)] if same(first, &bare(value)) => Some(first.clone()),
            sides => sides.last().map(|(target, _)| target.clone()),
        };
        let mut action = Action::default();
        body.iter().for_each(|stmt| self.simple(stmt, &mut action));
        let mut spans = Vec::new();
        for side in sides.iter().flat_map(|(target, value)| [target, value]) {
            side.walk(&mut |part| {
                spans.extend(location.as_ref().filter(|location| same(part, location)).map(|_| part.span))
            });
        }
        let commutes = kind == AtomicKind::Update && body.iter().all(|stmt| update(stmt).is_some());
        let mode = if kind == AtomicKind::Read { Mode::AtomicRead } else { Mode::Atomic { commutes } };
        action.references.iter_mut().filter(|one| spans.contains(&one.at)).for_each(|one| one.mode = mode);
        Action { defines: None, ..action }
    }

    fn looped(&mut self, stmt: &Stmt, looped: &Do, mut clauses: Clauses) -> Node<Span> {
        let id = self.loops;
        self.loops += 1;
        let header = self.evaluate(stmt.exprs());
        let counter = match &looped.control {
            DoControl::Counted(range) => {
                let index = variable(self.program, range.variable, Span::NONE);
                let datum = self.datum(&index);
                self.summary.region.data[datum].counts = true;
                let step = range.step.as_ref().map_or(Some(1), Expr::as_integer).filter(|step| *step != 0);
                let (first, last) = (self.affine(&range.start), self.affine(&range.end));
                Some(Counter { index: datum, first, last, step })
            }
            _ => None,
        };
        let end = stmt.end.and_then(|end| end.label).map(|label| label.value);
        let mut labels = if self.targets.is_empty() { HashSet::new() } else { labels_in(&looped.body) };
        labels.extend(end);
        self.open.push(OpenLoop { head: stmt.head, labels, left_early: None });
        clauses.may_run_on_host = self.summary.region.is_kernels() && host_can_run(self.program, stmt, looped);
        let mut body =
            if clauses.may_run_on_host { self.one_node_each(&looped.body) } else { self.block(&looped.body) };
        body.extend(end.filter(|label| self.targets.contains(label)).map(|_| Node::Label));
        let left_early = self.open.pop().and_then(|open| open.left_early);
        Node::Loop(Box::new(region::Loop { id, at: stmt.head, header, counter, clauses, left_early, body }))
    }
}
