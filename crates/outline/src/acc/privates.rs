//! Gives each private variable a symbol of its own, which a `Block` declares.
//!
//! Afterwards a spread loop's `reductions` name what to reduce into, and its `private` the accumulator for each.

use std::collections::HashSet;

use fortlift_diagnostics::codes::outline::BAD_REDUCTION;
use fortlift_diagnostics::{Diagnostic, SourceMap, Span};
use fortlift_offload::Operator;
use fortlift_offload::acc::Kind;
use fortlift_sema::*;

use super::tree::*;
use super::{MADE, Team, unsupported};
use crate::Refusable;
use crate::build::*;
use crate::callees::find_reassociated;
use crate::loops::body::walk;
use crate::places::{declaration, same};
use crate::reducer::identity;

/// An array this small is copied whole, rather than by a section whose size is not a constant.
const SMALL_BYTES: u64 = 4096;

/// What a clause names: a scalar, or an array with the bounds of its section.
#[derive(Clone)]
pub struct Listed {
    pub variable: Expr,
    pub bounds: Vec<Bounds>,
}

pub struct Privatiser<'a> {
    pub program: &'a mut Program,
    map: &'a SourceMap,
    /// Each variable with its copy, the innermost last.
    copies: Vec<(Expr, Expr)>,
    /// Variables that bounds may name if a copy is to have them: those with one value throughout.
    is_fixed: &'a dyn Fn(&Program, SymbolId) -> bool,
    /// Loop indices that stay in memory.
    pub resident: HashSet<SymbolId>,
    /// There is only one thread, whatever the loops ask for.
    pub sequential: bool,
    /// Accumulators of which each thread has its own, so that inner loops need none.
    per_thread: HashSet<SymbolId>,
    /// The last symbol from before.
    last_known: SymbolId,
}

impl<'a> Privatiser<'a> {
    pub fn new(program: &'a mut Program, map: &'a SourceMap, is_fixed: &'a dyn Fn(&Program, SymbolId) -> bool) -> Self {
        let last_known = SymbolId(program.symbols.len().saturating_sub(1) as u32);
        let (copies, resident, per_thread) = Default::default();
        Privatiser { program, map, copies, is_fixed, resident, sequential: false, per_thread, last_known }
    }

    pub fn renamed(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        self.rename(&mut expr);
        expr
    }

    fn rename(&self, expr: &mut Expr) {
        if let Some((_, copy)) = self.copies.iter().rev().find(|(original, _)| same(original, expr)) {
            *expr = Expr { span: expr.span, ..copy.clone() };
            return;
        }
        if let ExprKind::Array { items, .. } = &mut expr.kind {
            self.rename_in_items(items);
        }
        expr.children_mut().into_iter().for_each(|child| self.rename(child));
    }

    fn rename_index(&self, range: &mut Range) {
        let index = self.renamed(&variable(self.program, range.variable, Span::NONE));
        range.variable = index.root().unwrap_or(range.variable);
    }

    fn rename_in_items(&self, items: &mut [Item]) {
        for item in items {
            if let Item::Loop(range, inner) = item {
                self.rename_index(range);
                self.rename_in_items(inner);
            }
        }
    }

    /// The variable that a clause's `item` stands for in `body`. `None` if the body has no use for it.
    pub fn listed(&self, item: &Expr, body: &[Stmt], head: Span) -> Refusable<Option<Listed>> {
        let (array, subscripts) = match &item.kind {
            ExprKind::Index { base, subscripts } if item.rank > 0 || !mentions(body, item) => {
                (&**base, &subscripts[..])
            }
            _ => (item, &[][..]),
        };
        let at = if item.span.is_none() { head } else { item.span };
        if array.rank > 0 && array.whole().is_none() {
            let what = format!("a private copy of `{}`, a part of each element,", self.map.text(at));
            return Err(unsupported(at, what, "name the whole array"));
        }
        if !mentions(body, array) {
            return Ok(None);
        }
        let whole = self.whole_bounds(&self.renamed(array));
        let mut bounds = Vec::new();
        for (dimension, Bounds { lower, upper }) in whole.into_iter().enumerate() {
            let (start, end) = match subscripts.get(dimension) {
                Some(Subscript::At(at)) if at.rank == 0 => (Some(at), Some(at)),
                Some(Subscript::Range { start, end, .. }) => (start.as_deref(), end.as_deref()),
                _ => (None, None),
            };
            if end.is_none() && dimension + 1 == usize::from(array.rank) && self.is_assumed_size(&self.renamed(array)) {
                let what = format!("a private copy of `{}`, whose size is not known,", self.map.text(at));
                return Err(unsupported(at, what, "give its bounds in the clause"));
            }
            let given = |bound: Option<&Expr>| bound.map(|bound| convert(self.renamed(bound), LONG));
            bounds.push(Bounds { lower: given(start).unwrap_or(lower), upper: given(end).unwrap_or(upper) });
        }
        Ok(Some(Listed { variable: array.clone(), bounds }))
    }

    fn is_assumed_size(&self, array: &Expr) -> bool {
        declaration(self.program, array).is_some_and(|it| matches!(it.shape, Shape::AssumedSize(..)))
    }

    fn whole_bounds(&self, array: &Expr) -> Vec<Bounds> {
        let dimensions = 0..usize::from(array.rank);
        match declaration(self.program, array).map(|declared| &declared.shape) {
            Some(shape @ Shape::Explicit(dims))
                if shape.constant_size().is_some() || self.is_copy(array) && self.are_fixed(dims) =>
            {
                dims.clone()
            }
            _ => dimensions
                .map(|at| Bounds {
                    lower: bound(Intrinsic::Lbound, array, at),
                    upper: bound(Intrinsic::Ubound, array, at),
                })
                .collect(),
        }
    }

    fn is_copy(&self, expr: &Expr) -> bool {
        expr.root().is_some_and(|root| root > self.last_known)
    }

    fn are_fixed(&self, dims: &[Bounds]) -> bool {
        fn is_fixed(this: &Privatiser, expr: &Expr) -> bool {
            let is_own = |expr: &Expr| !this.is_copy(expr);
            match &expr.kind {
                ExprKind::Var(id) => is_own(expr) && (this.is_fixed)(this.program, *id),
                ExprKind::Intrinsic(which, args) if which.class() == IntrinsicClass::Inquiry => {
                    args.iter().flatten().all(is_own)
                }
                ExprKind::Call(_) => false,
                _ => expr.children().into_iter().all(|child| is_fixed(this, child)),
            }
        }
        dims.iter().all(|dim| is_fixed(self, &dim.lower) && is_fixed(self, &dim.upper))
    }

    /// Declares a copy in `scope`, which the name means from now on.
    pub fn copy(&mut self, scope: ScopeId, listed: &Listed, body: &[Stmt]) -> Expr {
        let current = self.renamed(&listed.variable);
        let declared = declaration(self.program, &current).cloned().unwrap_or_default();
        let mut copy = Variable { ty: current.ty, target: declared.target, ..Variable::default() };
        copy.length = match &declared.length {
            Some(length) if length.constant().is_none() => {
                let length = intrinsic(Intrinsic::Len, &[&current], Type::Integer(4));
                Some(Length::Expr(Box::new(length)))
            }
            other => other.clone(),
        };
        if declared.is_indirect() && is_reassociated(self.program, &listed.variable, body) {
            (copy.allocatable, copy.pointer, copy.shape) = (declared.allocatable, declared.pointer, declared.shape);
        } else if current.rank > 0 {
            copy.keeps_allocation = declared.allocatable || declared.keeps_allocation;
            let is_small = !declared.is_indirect()
                && self.program.storage_layout(&declared).is_some_and(|layout| layout.size <= SMALL_BYTES);
            let part = Shape::Explicit(listed.bounds.clone());
            let suffices = part.constant_size().is_some() || !is_small && self.are_fixed(&listed.bounds);
            let takes_part = suffices || self.is_assumed_size(&current);
            copy.shape = if takes_part { part } else { Shape::Explicit(self.whole_bounds(&current)) };
        }
        let name = current.last_name().map(|id| (self.program[id].name.clone(), self.program[id].span));
        let (name, span) = name.unwrap_or((String::new(), Span::NONE));
        let copy = declare(self.program, scope, &name, span, copy);
        self.copies.push((listed.variable.clone(), copy.clone()));
        copy
    }

    /// Declares a copy of each item, and returns the statements that allocate those whose originals are allocated.
    pub fn copy_all(&mut self, scope: ScopeId, items: &[Expr], body: &[Stmt], head: Span) -> Refusable<Block> {
        let mut allocations = Vec::new();
        for item in items {
            let Some(listed) = self.listed(item, body, head)? else { continue };
            let original = self.renamed(&listed.variable);
            let copy = self.copy(scope, &listed, body);
            let allocates_itself = any_statement(
                body,
                |stmt| matches!(&stmt.kind, StmtKind::Allocate(it) if it.objects.iter().any(|it| same(&it.object, &listed.variable))),
            );
            if declaration(self.program, &copy).is_some_and(|it| it.allocatable) && !allocates_itself {
                let new_bounds = |Bounds { lower, upper }| NewBounds { lower: Some(lower), upper: Some(upper) };
                let bounds = self.whole_bounds(&original).into_iter().map(new_bounds).collect();
                let objects = vec![Allocation { object: copy, bounds, span: Span::NONE }];
                let allocate = made(StmtKind::Allocate(Box::new(Allocate { objects, ..Allocate::default() })));
                allocations.push(MADE.when(&intrinsic(Intrinsic::Allocated, &[&original], FLAG), vec![allocate]));
            }
        }
        Ok(allocations)
    }

    /// A copy that starts with the original's value, and the statement that gives it that.
    pub fn copy_with_value(&mut self, scope: ScopeId, listed: &Listed, body: &[Stmt]) -> Stmt {
        let original = self.renamed(&listed.variable);
        let copy = self.copy(scope, listed, body);
        match declaration(self.program, &copy) {
            Some(Variable { allocatable: true, .. }) => {
                let assign = made(StmtKind::Assign(copy, original.clone()));
                MADE.when(&intrinsic(Intrinsic::Allocated, &[&original], FLAG), vec![assign])
            }
            Some(Variable { pointer: true, .. }) => {
                let is_associated = intrinsic(Intrinsic::Associated, &[&original], FLAG);
                let point =
                    made(StmtKind::PointerAssign { pointer: copy.clone(), bounds: Vec::new(), target: original });
                MADE.either(&is_associated, vec![point], vec![made(StmtKind::Nullify(vec![copy]))])
            }
            _ => made(StmtKind::Assign(section(&copy, &listed.bounds), section(&original, &listed.bounds))),
        }
    }

    pub fn copy_indices(&mut self, scope: ScopeId, body: &[Stmt], keeps: impl Fn(SymbolId) -> bool) {
        let mut indices = Vec::new();
        walk(body, &mut |stmt| indices.extend(counted(stmt).map(|range| range.variable)));
        let mut seen = HashSet::new();
        for index in indices.into_iter().filter(|index| seen.insert(*index) && !keeps(*index)) {
            self.copy(scope, &Listed { variable: variable(self.program, index, Span::NONE), bounds: vec![] }, &[]);
        }
    }

    /// Declares in `scope` a copy of each variable of `from` that exists only while that runs.
    pub fn copy_locals(&mut self, scope: ScopeId, from: ScopeId, also: Option<SymbolId>) {
        let mut locals = self.program[from].declared.clone();
        locals.retain(|id| Some(*id) != also);
        let is_automatic = |it: &Variable| {
            it.role == Role::Plain
                && !it.saved
                && !it.in_data
                && it.initial.is_none()
                && it.memory != Some(Memory::Shared)
        };
        let mut made = Vec::new();
        for id in locals.into_iter().chain(also) {
            let symbol = self.program[id].clone();
            let Some(declared) = symbol.variable() else { continue };
            // What outlasts a `block` is still the block's to declare.
            let in_block = matches!(self.program[from].kind, ScopeKind::Block | ScopeKind::Construct);
            if is_automatic(declared) || Some(id) == also || in_block && declared.role == Role::Plain {
                let copy = declare(
                    self.program,
                    scope,
                    &symbol.name,
                    symbol.span,
                    Variable { role: Role::Plain, ..declared.clone() },
                );
                self.copies.push((variable(self.program, id, Span::NONE), copy.clone()));
                made.extend(copy.root());
            }
        }
        for id in made {
            let Some(mut declared) = self.program[id].variable().cloned() else { continue };
            declared.specification_mut().into_iter().for_each(|expr| self.rename(expr));
            self.program[id].kind = SymbolKind::Variable(Box::new(declared));
        }
    }

    /// The scalars and arrays that a clause reduces. A structure stands for its components.
    pub fn reduced(
        &self,
        clauses: &[(Operator, Expr)],
        body: &[Stmt],
        head: Span,
    ) -> Refusable<Vec<(Operator, Listed)>> {
        let mut all = Vec::new();
        for (operator, item) in clauses {
            let at = if item.span.is_none() { head } else { item.span };
            if let Some(definition) = item.ty.derived().and_then(|id| self.program[id].derived_type())
                && item.rank == 0
                && !is_used_whole(body, item)
            {
                let part = |component: &SymbolId| {
                    let like = variable(self.program, *component, Span::NONE);
                    let kind = ExprKind::Component { base: Box::new(item.clone()), component: *component };
                    (*operator, Expr { kind, ..like })
                };
                all.extend(self.reduced(&definition.components.iter().map(part).collect::<Vec<_>>(), body, at)?);
            } else if identity(*operator, item.ty).is_none() {
                let (name, ty) = (self.map.text(at), self.program.type_name(item.ty));
                let title = format!("`{name}`, of {ty}, cannot be reduced by this operator");
                let help =
                    "reduce integers, logicals, or reals or complexes of kind 4 or 8, by an operator of their type";
                return Err(Box::new(Diagnostic::error(BAD_REDUCTION, at, title, help)));
            } else if let Some(listed) = self.listed(item, body, head)? {
                match all.iter().find(|(_, known): &&(_, Listed)| same(&known.variable, &listed.variable)) {
                    None => all.push((*operator, listed)),
                    Some((known, _)) if known == operator && listed.bounds.is_empty() => {}
                    Some(_) => return Err(unsupported(at, "a second reduction of one variable", "name it once")),
                }
            }
        }
        Ok(all)
    }

    pub fn block(&mut self, block: Block, team: Team) -> Refusable<Block> {
        let mut code = Vec::new();
        for mut stmt in block {
            let outer = self.copies.len();
            if let StmtKind::Acc(acc) = &stmt.kind
                && acc.directive.kind != Kind::Atomic
            {
                code.push(Stmt { label: stmt.label, ..self.directive(acc, stmt.head, team)? });
                self.copies.truncate(outer);
                continue;
            }
            let index = counted(&stmt).map(|range| variable(self.program, range.variable, Span::NONE));
            if let Some(index) =
                index.filter(|index| self.renamed(index).root().is_some_and(|id| self.resident.contains(&id)))
            {
                let scope = new_scope(self.program);
                let own =
                    declare(self.program, scope, "index", Span::NONE, Variable { ty: index.ty, ..Variable::default() });
                let (store, label) = (count_with(self.program, &mut stmt, &own), stmt.label.take());
                let body = self.block([stmt].into_iter().chain(store).collect(), team)?;
                code.push(Stmt { label, ..made(StmtKind::Block(scope, body)) });
                continue;
            }
            stmt.exprs_mut().into_iter().for_each(|expr| self.rename(expr));
            let head = stmt.head;
            match &mut stmt.kind {
                StmtKind::Block(scope, _) => {
                    let own = new_scope(self.program);
                    self.copy_locals(own, std::mem::replace(scope, own), None);
                }
                StmtKind::Do(looped) => {
                    if let DoControl::Counted(range) = &mut looped.control {
                        self.rename_index(range);
                    }
                    part_shared_terminator(looped.terminator, &mut looped.body, head);
                }
                StmtKind::Io(io) => self.rename_in_items(&mut io.items),
                _ => {}
            }
            for body in bodies_mut(&mut stmt) {
                *body = self.block(std::mem::take(body), team)?;
            }
            self.copies.truncate(outer);
            code.push(stmt);
        }
        Ok(code)
    }

    fn directive(&mut self, acc: &Acc, head: Span, team: Team) -> Refusable<Stmt> {
        let (directive, scope) = (&acc.directive, new_scope(self.program));
        let mut code = Vec::new();
        match directive.kind {
            Kind::Loop if !directive.spread.is_empty() && !self.sequential => {
                code.push(self.spread(acc, head, team, scope)?);
            }
            // In a routine's device version, the data is where it is and the caller has the threads.
            Kind::Loop | Kind::Data | Kind::Cache | Kind::Compute(_) => {
                for item in &directive.firstprivate {
                    let listed = self.listed(item, &acc.body, head)?;
                    code.extend(listed.map(|listed| self.copy_with_value(scope, &listed, &acc.body)));
                }
                code.extend(self.copy_all(scope, &directive.private, &acc.body, head)?);
                let sequential = self.sequential || matches!(directive.kind, Kind::Compute(_));
                let was = std::mem::replace(&mut self.sequential, sequential);
                code.extend(self.block(acc.body.clone(), team)?);
                self.sequential = was;
            }
            other => {
                let what = format!("`{}` in device code", other.name());
                return Err(unsupported(head, what, "move the directive to a procedure that only the host runs"));
            }
        }
        Ok(made(StmtKind::Block(scope, code)))
    }

    fn spread(&mut self, acc: &Acc, head: Span, team: Team, scope: ScopeId) -> Refusable<Stmt> {
        let (inner, mut nest) = (inner_team(self.program, acc, team), Governed::of(acc, head)?);
        if let StmtKind::Do(looped) = &nest.innermost.kind {
            part_shared_terminator(looped.terminator, &mut nest.body, nest.innermost.head);
        }
        nest.ranges.iter_mut().flat_map(Range::operands_mut).for_each(|limit| self.rename(limit));
        let mut own = acc.clone();
        (own.directive.private, own.directive.reductions) = (Vec::new(), Vec::new());
        own.directive.spread.iter_mut().for_each(|spread| spread.size = None);
        for (operator, listed) in self.reduced(&acc.directive.reductions, &nest.body, head)? {
            let target = self.renamed(&listed.variable);
            if gang_axis(acc).is_some() && !self.is_copy(&target) {
                let what = format!("reducing `{}` over gangs, here,", self.map.text(listed.variable.span));
                return Err(unsupported(head, what, "put the `reduction` clause on the compute construct too"));
            }
            let by_threads = is_named_only_by_threads(self.program, listed.variable.root(), &nest.body);
            let is_own = team == Team::Thread || target.root().is_some_and(|root| self.per_thread.contains(&root));
            if is_own || inner == team && !by_threads {
                continue;
            }
            let accumulator = self.copy(scope, &listed, &[]);
            self.per_thread.extend(accumulator.root().filter(|_| by_threads));
            own.directive.reductions.push((operator, section(&target, &listed.bounds)));
            own.directive.private.push(accumulator);
        }
        let iteration = new_scope(self.program);
        let indices: Vec<SymbolId> = nest.ranges.iter().map(|range| range.variable).collect();
        self.copy_indices(iteration, &nest.body, |index| indices.contains(&index));
        let mut body = self.copy_all(iteration, &acc.directive.private, &nest.body, head)?;
        for range in &mut nest.ranges {
            let index = Listed { variable: variable(self.program, range.variable, Span::NONE), bounds: Vec::new() };
            self.copy(scope, &index, &[]);
            self.rename_index(range);
        }
        body.extend(self.block(std::mem::take(&mut nest.body), inner)?);
        nest.body = vec![made(StmtKind::Block(iteration, body))];
        own.body = nest.into_block();
        Ok(Stmt::new(StmtKind::Acc(Box::new(own)), head))
    }
}

/// `body` may change the allocation or the association of `variable`, other than by assigning to it.
pub fn is_reassociated(program: &Program, variable: &Expr, body: &[Stmt]) -> bool {
    let mut found = any_statement(body, |stmt| find_reassociated(program, stmt).iter().any(|it| same(it, variable)));
    for_calls(body, &mut |call| {
        let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
        found |= dummies.iter().zip(&call.args).any(|(dummy, arg)| {
            program[*dummy].variable().is_some_and(Variable::is_indirect)
                && arg.as_ref().is_some_and(|arg| same(arg, variable))
        });
    });
    found
}

fn is_used_whole(body: &[Stmt], structure: &Expr) -> bool {
    fn within(expr: &Expr, structure: &Expr) -> bool {
        let selects = matches!(&expr.kind, ExprKind::Component { base, .. } if same(base, structure));
        !selects && (same(expr, structure) || expr.children().into_iter().any(|child| within(child, structure)))
    }
    any_statement(body, |stmt| {
        !matches!(stmt.kind, StmtKind::Acc(_)) && stmt.exprs().into_iter().any(|expr| within(expr, structure))
    })
}

/// Where two loops end at one label, going to it from the outer one means `cycle`.
fn part_shared_terminator(terminator: Option<Label>, body: &mut [Stmt], head: Span) {
    let Some(label) = terminator.map(|label| label.value) else { return };
    let Some((last, rest)) = body.split_last_mut() else { return };
    let ends_there =
        |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Do(it) if it.terminator.is_some_and(|it| it.value == label));
    if any_statement(std::slice::from_ref(last), ends_there) {
        change_statements(rest, &mut |stmt| {
            if matches!(stmt.kind, StmtKind::Goto(target) if target == label) {
                stmt.kind = StmtKind::Cycle(head);
            }
        });
    }
}

/// Starts an accumulator.
pub fn start(operator: Operator, accumulator: &Expr) -> Stmt {
    MADE.assign(accumulator, &identity(operator, accumulator.ty).expect("the clause was checked"))
}
