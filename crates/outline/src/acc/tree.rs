//! Finding things in a body that is in the explicit form.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Kind, Level};
use fortlift_sema::*;

use super::{Team, unsupported};
use crate::Refusable;
use crate::build::*;
use crate::loops::body::{change_exprs, walk, walk_exprs};
use crate::places::same;

/// A loop that is spread over gangs, workers or lanes.
pub fn spread_loop(stmt: &Stmt) -> Option<&Acc> {
    match &stmt.kind {
        StmtKind::Acc(acc) if acc.directive.kind == Kind::Loop && !acc.directive.spread.is_empty() => Some(acc),
        _ => None,
    }
}

pub fn is_atomic(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Acc(acc) if acc.directive.kind == Kind::Atomic)
}

pub fn has_level(acc: &Acc, level: Level) -> bool {
    acc.directive.spread.iter().any(|spread| spread.level == level)
}

/// The axis of the grid over which a loop is spread.
pub fn gang_axis(acc: &Acc) -> Option<usize> {
    let gang = acc.directive.spread.iter().find(|spread| spread.level == Level::Gang)?;
    Some(usize::from(gang.dimension.clamp(1, 3)) - 1)
}

pub fn level_of(program: &Program, call: &Call) -> Level {
    let routine = program[call.procedure].procedure().and_then(|callee| callee.routine.as_ref());
    routine.map_or(Level::Seq, |routine| routine.level)
}

pub fn for_calls<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Call)) {
    walk(block, &mut |stmt| {
        if let StmtKind::Call(call) = &stmt.kind {
            visit(call);
        }
    });
    walk_exprs(block, &mut |expr| {
        if let ExprKind::Call(call) = &expr.kind {
            visit(call);
        }
    });
}

/// The highest level of the routines that it calls.
pub fn called_level(program: &Program, block: &[Stmt]) -> Level {
    let mut level = Level::Seq;
    for_calls(block, &mut |call| level = level.max(level_of(program, call)));
    level
}

pub fn any_statement(block: &[Stmt], mut test: impl FnMut(&Stmt) -> bool) -> bool {
    let mut found = false;
    walk(block, &mut |stmt| found |= test(stmt));
    found
}

/// It shares out work, itself or in a routine.
pub fn is_parallel(program: &Program, block: &[Stmt]) -> bool {
    any_statement(block, |stmt| spread_loop(stmt).is_some()) || called_level(program, block) > Level::Seq
}

/// Who runs one iteration of a loop that `team` meets.
pub fn inner_team(program: &Program, acc: &Acc, team: Team) -> Team {
    team.within_loop(has_level(acc, Level::Worker), has_level(acc, Level::Vector), is_parallel(program, &acc.body))
}

/// Only loops whose iterations each have one thread name the variable.
pub fn is_named_only_by_threads(program: &Program, root: Option<SymbolId>, block: &[Stmt]) -> bool {
    block.iter().all(|stmt| {
        let names = |expr: &Expr| expr.any(&mut |part| part.root() == root);
        spread_loop(stmt).is_some_and(|acc| inner_team(program, acc, Team::Block) == Team::Thread)
            || (matches!(stmt.kind, StmtKind::Acc(_)) || !stmt.exprs().into_iter().any(names))
                && stmt.blocks().into_iter().all(|block| is_named_only_by_threads(program, root, block))
    })
}

pub fn mentions(block: &[Stmt], designator: &Expr) -> bool {
    let mut found = false;
    walk(block, &mut |stmt| {
        let own = stmt.exprs().into_iter().filter(|_| !matches!(stmt.kind, StmtKind::Acc(_)));
        found |= own.into_iter().any(|expr| expr.any(&mut |part| same(part, designator)));
    });
    found
}

pub fn counted(stmt: &Stmt) -> Option<&Range> {
    let StmtKind::Do(looped) = &stmt.kind else { return None };
    if let DoControl::Counted(range) = &looped.control { Some(range) } else { None }
}

/// The loops that a directive governs, taken apart.
pub struct Governed {
    /// The directive, or else the loop.
    pub head: Span,
    /// The innermost first.
    pub ranges: Vec<Range>,
    /// The innermost loop, without its body.
    pub innermost: Stmt,
    pub body: Block,
}

impl Governed {
    pub fn of(acc: &Acc, head: Span) -> Refusable<Governed> {
        let (mut ranges, mut block, mut innermost) = (Vec::new(), &acc.body[..], None);
        for _ in 0..acc.directive.depth.max(1) {
            let mut acting = block.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Continue));
            let only = acting.next().filter(|_| acting.next().is_none());
            let found = only.and_then(|stmt| Some((stmt, counted(stmt)?)));
            let Some((stmt, range)) = found.filter(|(_, range)| matches!(range.start.ty, Type::Integer(_))) else {
                let help = "follow the directive with tightly nested loops that count with integers";
                return Err(unsupported(head, "a parallel loop of this form", help));
            };
            ranges.insert(0, range.clone());
            (block, innermost) = (stmt.blocks()[0], Some(stmt));
        }
        let mut innermost = Stmt { label: None, ..innermost.expect("there is at least one loop").clone() };
        let body =
            if let StmtKind::Do(looped) = &mut innermost.kind { std::mem::take(&mut looped.body) } else { vec![] };
        Ok(Governed { head: if head.is_none() { innermost.head } else { head }, ranges, innermost, body })
    }

    /// The innermost loop with another range and body, so that `cycle` and labels keep their meaning.
    pub fn innermost_with(&self, range: Range, body: Block) -> Stmt {
        let mut stmt = self.innermost.clone();
        if let StmtKind::Do(looped) = &mut stmt.kind {
            (looped.control, looped.body) = (DoControl::Counted(Box::new(range)), body);
        }
        stmt
    }

    pub fn into_block(mut self) -> Block {
        let body = std::mem::take(&mut self.body);
        let nest = self.innermost_with(self.ranges[0].clone(), body);
        let around =
            |inner, range: &Range| super::MADE.repeat(DoControl::Counted(Box::new(range.clone())), vec![inner]);
        vec![self.ranges[1..].iter().fold(nest, around)]
    }
}

/// Some jump in it goes to a place outside it.
pub fn jumps_out(stmt: &Stmt) -> bool {
    let block = std::slice::from_ref(stmt);
    let (mut heads, mut labels) = (Vec::new(), Vec::new());
    stmt.walk(&mut |inner| {
        heads.extend((!inner.blocks().is_empty() && !is_action_if(inner)).then_some(inner.head));
        labels.extend(inner.label.filter(|_| !std::ptr::eq(inner, stmt)).map(|label| label.value));
        labels.extend(inner.end.as_ref().and_then(|end| end.label).map(|label| label.value));
    });
    any_statement(block, |inner| match &inner.kind {
        StmtKind::Cycle(head) | StmtKind::Exit(head) => !heads.contains(head),
        StmtKind::Return => true,
        _ => inner.jump_targets().iter().any(|label| !labels.contains(label)),
    })
}

pub fn is_left_by_exit(construct: &Stmt) -> bool {
    let mut is_left = false;
    construct.walk(&mut |stmt| is_left |= matches!(stmt.kind, StmtKind::Exit(head) if head == construct.head));
    is_left
}

fn is_action_if(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::If(_)) && stmt.end.is_none()
}

/// The sequences of statements directly within it, to replace.
pub fn bodies_mut(stmt: &mut Stmt) -> Vec<&mut Block> {
    match &mut stmt.kind {
        StmtKind::If(arms) | StmtKind::Where(arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
        StmtKind::SelectCase(_, arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
        StmtKind::Do(looped) => vec![&mut looped.body],
        StmtKind::Associate(_, body) | StmtKind::Block(_, body) | StmtKind::Forall(_, body) => vec![body],
        StmtKind::Acc(acc) => vec![&mut acc.body],
        _ => Vec::new(),
    }
}

/// Visits every statement, parents first.
pub fn change_statements(block: &mut [Stmt], change: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        change(stmt);
        stmt.blocks_mut().into_iter().for_each(|block| change_statements(block, change));
    }
}

pub fn replace(expr: &mut Expr, old: &Expr, new: &Expr) {
    if same(expr, old) {
        *expr = Expr { span: expr.span, ..new.clone() };
    } else {
        expr.children_mut().into_iter().for_each(|child| replace(child, old, new));
    }
}

/// Makes a counted loop count with `own`. The statement that it gives must follow the loop.
pub fn count_with(program: &Program, stmt: &mut Stmt, own: &Expr) -> Option<Stmt> {
    let StmtKind::Do(looped) = &mut stmt.kind else { return None };
    let DoControl::Counted(range) = &mut looped.control else { return None };
    let index = variable(program, std::mem::replace(&mut range.variable, own.root()?), Span::NONE);
    change_exprs(&mut looped.body, &mut |expr| replace(expr, &index, own));
    let store = super::MADE.assign(&index, own);
    if jumps_out(stmt) {
        bodies_mut(stmt).into_iter().for_each(|body| body.insert(0, store.clone()));
    }
    Some(store)
}

pub fn new_scope(program: &mut Program) -> ScopeId {
    program.add_scope(Scope::new(ScopeKind::Construct, None, Span::NONE))
}

pub fn declare(program: &mut Program, scope: ScopeId, name: &str, span: Span, declared: Variable) -> Expr {
    let kind = SymbolKind::Variable(Box::new(declared));
    let id = program.add_symbol(Symbol { name: name.into(), span, module: None, scope: Some(scope), kind });
    program[scope].declared.push(id);
    variable(program, id, Span::NONE)
}

pub fn made(kind: StmtKind) -> Stmt {
    Stmt::new(kind, Span::NONE)
}

/// A whole array with these subscripts.
pub fn subscripted(array: &Expr, subscripts: Vec<Subscript>) -> Expr {
    let rank = subscripts.iter().filter(|it| matches!(it, Subscript::Range { .. })).count() as u8;
    match subscripts.is_empty() {
        true => array.clone(),
        false => Expr::new(ExprKind::Index { base: Box::new(array.clone()), subscripts }, array.ty, rank, Span::NONE),
    }
}

pub fn at_indices(array: &Expr, indices: &[Expr]) -> Expr {
    subscripted(array, indices.iter().cloned().map(Subscript::At).collect())
}

pub fn section(array: &Expr, bounds: &[Bounds]) -> Expr {
    let boxed = |bound: &Expr| Some(Box::new(bound.clone()));
    let range = |dim: &Bounds| Subscript::Range { start: boxed(&dim.lower), end: boxed(&dim.upper), step: None };
    subscripted(array, bounds.iter().map(range).collect())
}

/// Undoes [`section`].
pub fn section_parts(item: &Expr) -> (&Expr, Vec<Bounds>) {
    let ExprKind::Index { base, subscripts } = &item.kind else { return (item, Vec::new()) };
    let bounds = subscripts.iter().filter_map(|subscript| match subscript {
        Subscript::Range { start: Some(lower), end: Some(upper), .. } => {
            Some(Bounds { lower: (**lower).clone(), upper: (**upper).clone() })
        }
        _ => None,
    });
    if item.rank == 0 { (item, Vec::new()) } else { (base, bounds.collect()) }
}
