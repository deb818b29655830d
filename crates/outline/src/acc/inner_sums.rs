//! Shares the reductions within each iteration of a `!$cuf` loop among several lanes, as a `gang` loop would those of
//! a `vector` loop. A thread that summed a matrix's column or a sparse row alone would read memory with a stride.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Directive, Kind, Level, Spread};
use fortlift_offload::{Class, Operator, Outlook};
use fortlift_sema::*;

use super::Team;
use super::effects::{How, Survey};
use super::region::{find_loops, needs_few_lanes};
use super::sharing::Sharing;
use super::sizes::trips_on_host;
use super::storage::Stores;
use super::team::{Code, Pending, Writer};
use super::tree::*;
use crate::batch::mentions_any;
use crate::build::*;
use crate::kernel::Kernel;
use crate::loops::body::{changes_in, walk, walk_exprs};
use crate::loops::summary::summarise;
use crate::reducer::identity;
use crate::{Gangs, Refusable};

/// A loop that is known to have fewer iterations would leave most lanes idle.
const FEW_TRIPS: i64 = 16;
/// In nodes of expressions: the rest of an iteration, which every lane repeats.
const MOST_REPEATED: usize = 200;

type Sum = (Operator, Expr);

pub struct InnerSums {
    pub outlook: Outlook,
    pub gangs: Gangs,
    /// Those of the loops that are shared.
    pub heads: Vec<Span>,
}

/// The parallel loops of a `!$cuf` nest, which must leave no result but in arrays.
pub struct Outer<'a> {
    /// In the host's terms, the innermost first.
    pub ranges: &'a [Range],
    /// In the kernel's terms.
    pub iteration: &'a [Stmt],
    /// No sum or product of reals may change its order.
    pub keeps_rounding: bool,
}

/// With the code of the whole nest. `None` unless that is both right and faster.
pub fn share_inner_sums(kernel: &mut Kernel, outer: &Outer) -> Refusable<Option<(Block, InnerSums)>> {
    let index_of = |range: &Range| kernel.bound(&variable(kernel.program, range.variable, Span::NONE))?.root();
    let indices: Vec<SymbolId> = outer.ranges.iter().filter_map(index_of).collect();
    let mut limits = outer.ranges.iter().flat_map(Range::operands);
    if !is_plain(outer.iteration) || !limits.all(|limit| kernel.captures.changes.is_invariant(kernel.program, limit)) {
        return Ok(None);
    }
    let mut planner =
        Planner { kernel, outer, indices: &indices, heads: Vec::new(), counters: Vec::new(), repeated: 0 };
    let Some(body) = planner.block(outer.iteration) else { return Ok(None) };
    let Planner { heads, counters, repeated, .. } = planner;
    if heads.is_empty() || repeated > MOST_REPEATED {
        return Ok(None);
    }

    let (survey, locals) = (Survey::default(), new_scope(kernel.program));
    let is_read = |id| {
        survey.of_block(kernel.program, &body).touches.iter().any(|it| it.how == How::Reads && it.holder == Some(id))
    };
    if counters.into_iter().any(is_read) {
        return Ok(None);
    }
    let declared = kernel.program[kernel.scope].declared.iter().copied().filter(|id| kernel.is_local(*id));
    kernel.program[locals].declared = declared.collect();
    let sharing =
        Sharing::of(kernel.program, survey, &[made(StmtKind::Block(locals, body.clone()))], Team::Block, None)?;
    kernel.program[locals].declared.clear();
    if sharing.shares_any() {
        return Ok(None);
    }

    let mut nest = body;
    for (range, variable) in outer.ranges.iter().zip(&indices) {
        let mut range = Range { variable: *variable, ..range.clone() };
        for limit in range.operands_mut() {
            *limit = kernel.captured(limit)?;
        }
        if trips_on_host(kernel, std::slice::from_ref(&range), true).is_none() {
            return Ok(None);
        }
        nest = vec![super::MADE.repeat(DoControl::Counted(Box::new(range)), nest)];
    }
    let directive = Directive { depth: indices.len() as u32, ..over(Level::Gang) };
    let nest = vec![directed(directive, nest, kernel.at.0)];
    kernel.describe_aliasing();
    let mut loops = Vec::new();
    find_loops(kernel, &nest, Team::Block, true, &mut loops)?;
    let gangs = Gangs { loops: loops.into_iter().map(|(found, _)| found).collect(), ..Gangs::default() };
    let needs_few_lanes = needs_few_lanes(kernel, &nest);
    let outlook =
        Outlook { has_threads: true, packs_gangs: true, shares_warps: true, needs_few_lanes, ..Outlook::default() };

    let mut writer = Writer::new(kernel, sharing, Stores::default(), &nest, Team::Block);
    writer.packs_gangs = true;
    let mut code = Code::new(Team::Block, Pending::default());
    writer.block(nest, &mut code)?;
    Ok(Some((code.statements, InnerSums { outlook, gangs, heads })))
}

fn over(level: Level) -> Directive<Expr> {
    Directive { spread: vec![Spread { level, size: None, dimension: 1 }], depth: 1, ..Directive::new(Kind::Loop) }
}

fn directed(directive: Directive<Expr>, body: Block, head: Span) -> Stmt {
    Stmt::new(StmtKind::Acc(Box::new(Acc { directive, body, views: Vec::new(), implied: true })), head)
}

/// It only computes and assigns scalars, and no jump in it does more than end a pass of one of its own loops.
fn is_plain(body: &[Stmt]) -> bool {
    let mut is_plain = !body.iter().any(jumps_out);
    walk(body, &mut |stmt| {
        is_plain &= match &stmt.kind {
            StmtKind::Assign(target, _) => target.rank == 0,
            StmtKind::Do(_) => counted(stmt).is_some_and(|range| matches!(range.start.ty, Type::Integer(4 | 8))),
            StmtKind::If(_) | StmtKind::SelectCase(..) | StmtKind::Block(..) => true,
            kind => matches!(kind, StmtKind::Continue | StmtKind::Cycle(_)),
        }
    });
    walk_exprs(body, &mut |expr| {
        is_plain &= match expr.kind {
            ExprKind::Intrinsic(which, _) => which.class() != IntrinsicClass::Device,
            _ => !matches!(expr.kind, ExprKind::Call(_)),
        }
    });
    is_plain
}

fn is_short(range: &Range) -> bool {
    let step = range.step.as_ref().map_or(Some(1), Expr::as_integer);
    let passes = || range.end.as_integer()?.checked_sub(range.start.as_integer()?)?.checked_div(step?);
    passes().is_some_and(|passes| passes < FEW_TRIPS - 1)
}

struct Planner<'p, 'a> {
    kernel: &'p mut Kernel<'a>,
    outer: &'p Outer<'p>,
    indices: &'p [SymbolId],
    heads: Vec<Span>,
    /// The indices of the loops that are shared.
    counters: Vec<SymbolId>,
    repeated: usize,
}

impl Planner<'_, '_> {
    /// The block with a directive on each of its long loops, if they can all take one.
    fn block(&mut self, block: &[Stmt]) -> Option<Block> {
        let mut code = Vec::new();
        for stmt in block {
            let whole = std::slice::from_ref(stmt);
            match (&stmt.kind, counted(stmt).filter(|range| !is_short(range))) {
                (StmtKind::Block(scope, body), _) => {
                    code.push(Stmt { kind: StmtKind::Block(*scope, self.block(body)?), ..stmt.clone() });
                }
                (_, Some(range)) => code.push(self.shared(stmt, range)?),
                _ if any_statement(whole, |it| counted(it).is_some_and(|range| !is_short(range))) => return None,
                _ => {
                    walk_exprs(whole, &mut |_| self.repeated += 1);
                    code.push(stmt.clone());
                }
            }
        }
        Some(code)
    }

    fn shared(&mut self, stmt: &Stmt, range: &Range) -> Option<Stmt> {
        let mut looped = Stmt { label: None, ..stmt.clone() };
        let (sums, temporaries) = self.scalars_of(stmt.blocks()[0], range)?;
        if sums.is_empty() || !self.gains(stmt.blocks()[0], &[temporaries, vec![range.variable]].concat()) {
            return None;
        }
        let mut directive = over(Level::Vector);
        for (operator, sum) in sums {
            let part = self.kernel.local("partial", sum.ty);
            change_statements(bodies_mut(&mut looped).remove(0), &mut |inner| {
                inner.exprs_mut().into_iter().for_each(|expr| replace(expr, &sum, &part));
            });
            directive.reductions.push((operator, sum));
            directive.private.push(part);
        }
        self.heads.push(stmt.head);
        self.counters.push(range.variable);
        Some(directed(directive, vec![looped], stmt.head))
    }

    /// What a loop's body reduces, and the variables that each pass sets before it uses them, if it changes no more.
    fn scalars_of(&self, body: &[Stmt], range: &Range) -> Option<(Vec<Sum>, Vec<SymbolId>)> {
        let program = &*self.kernel.program;
        let changes = changes_in(program, body, std::slice::from_ref(range));
        let is_local = |place: &Expr| matches!(place.kind, ExprKind::Var(id) if self.kernel.is_local(id));
        changes.written.iter().all(is_local).then_some(())?;
        let summary = summarise(program, &changes, body);
        let (mut sums, mut temporaries) = (Vec::new(), changes.locals.iter().copied().collect::<Vec<_>>());
        for (number, scalar) in summary.scalars.iter().enumerate() {
            match summary.classify(number) {
                Class::Reduction(operator) => {
                    let rounds = matches!(operator, Operator::Add | Operator::Multiply)
                        && !matches!(scalar.ty, Type::Integer(_));
                    identity(operator, scalar.ty).filter(|_| !(rounds && self.outer.keeps_rounding))?;
                    sums.push((operator, scalar.clone()));
                }
                Class::Private { always: true } => temporaries.extend(scalar.root()),
                _ => return None,
            }
        }
        Some((sums, temporaries))
    }

    /// The body walks arrays by the `stepping` variables, and threads that each took a whole loop would not read
    /// neighbouring elements, nor share them as in a matrix product.
    fn gains(&self, body: &[Stmt], stepping: &[SymbolId]) -> bool {
        let is_outer = |id: SymbolId| self.kernel.is_local(id) && !stepping.contains(&id);
        let follows_outer = |expr: &Expr| expr.any(&mut |part| matches!(part.kind, ExprKind::Var(id) if is_outer(id)));
        let (mut walks, mut suits_threads) = (false, false);
        walk_exprs(body, &mut |expr| {
            if !matches!(expr.kind, ExprKind::Index { .. }) || !mentions_any(expr, stepping) {
                return;
            }
            let mut subscripts = expr.children().into_iter().skip(1);
            let leading = subscripts.find(|it| mentions_any(it, stepping) || follows_outer(it));
            let is_gathered = |it: &Expr| it.any(&mut |part| matches!(part.kind, ExprKind::Index { .. }));
            let followed = self.indices.iter().filter(|index| mentions_any(expr, &[**index])).count();
            suits_threads |= leading.is_some_and(|it| follows_outer(it) && !is_gathered(it))
                || (1..self.indices.len()).contains(&followed);
            walks = true;
        });
        walks && !suits_threads
    }
}
