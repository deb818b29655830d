//! `!$cuf kernel do`.

pub mod accesses;
pub mod body;
mod scalars;
mod shape;
pub mod summary;
pub mod updates;

use fortlift_diagnostics::codes::outline::BAD_REDUCTION;
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_offload::{BLOCK_THREADS, Operator, Scratch, Work, axis_order};
use fortlift_sema::*;

use self::scalars::Keeping;
use self::shape::Parallel;
use crate::acc::inner_sums::{InnerSums, Outer, share_inner_sums};
use crate::build::*;
use crate::kernel::Kernel;
use crate::marks::build_initial_value;
use crate::nest::{ALL_PRIVATE, Nest};
use crate::places::{Changes, is_on_device};
use crate::reducer::{self, Method, Reducer};
use crate::*;

struct Reduction {
    variable: Expr,
    operator: Operator,
    reducer: Reducer,
}

impl Outliner<'_> {
    pub(crate) fn kernel_loop(&mut self, stmt: &Stmt, directive: &KernelLoop) -> Refusable<Offload> {
        let depth = directive.depth as usize;
        let mut parallel = shape::parallel_loops(self.program, &directive.nest, depth, &mut self.diagnostics)?;
        body::expand(self.program, &mut parallel.body, &parallel.ranges);
        body::localise(self.program, self.scope, &mut parallel.body, &parallel.locality)?;
        let mut heads = Vec::new();
        directive.nest.walk(&mut |inner| {
            let count = match &inner.kind {
                StmtKind::Do(looped) => {
                    if let DoControl::Concurrent(header) = &looped.control {
                        header.ranges.len()
                    } else {
                        1
                    }
                }
                _ => 0,
            };
            heads.extend(std::iter::repeat_n(inner.head, count));
        });
        heads.truncate(parallel.ranges.len());
        // Sizes that the user gives are for the loops in their own order.
        let is_unsized = directive.grid.iter().chain(&directive.block).all(Option::is_none);
        if is_unsized {
            let order = axis_order(&body::unit_strides(&parallel.body, &parallel.ranges));
            heads = order.iter().rev().map(|index| heads[heads.len() - 1 - index]).collect();
            parallel.ranges = order.into_iter().map(|index| parallel.ranges[index].clone()).collect();
        }
        parallel.ranges.iter().flat_map(Range::operands).for_each(|limit| self.expression(limit));
        let changes = body::changes_in(self.program, &parallel.body, &parallel.ranges);
        let scalars = self.keep_scalars(directive, &parallel, &changes, stmt.head)?;
        let mut buffers = Vec::new();
        let reductions = self.reductions(&scalars, &mut buffers)?;
        let is_named = |variable| directive.reductions.iter().any(|(_, named)| places::same(named, variable));
        let shown = reductions.iter().map(|one| (one.operator, self.text(&one.variable), !is_named(&one.variable)));
        let shown: Vec<_> = shown.collect();
        let work = Work { reduces: !reductions.is_empty(), ..body::work_in(self.program, &parallel.body, &changes) };

        let name = self.kernel_name(stmt.head);
        let mut kernel = Kernel::new(self.program, self.map, name.clone(), stmt.head, work);
        kernel.captures.changes = changes;
        kernel.parallel_axes = crate::marks::parallel_axes(directive, stmt.head);
        let freedom =
            Freedom { may_rearrange: leaves_geometry(directive), is_unsized, keeps_rounding: self.keeps_rounding };
        let (code, sums) = main_body(&mut kernel, &parallel, &scalars, &reductions, freedom)?;
        let main = kernel.finish(code);
        let shared = sums.as_ref().map_or(&[][..], |sums| &sums.heads);
        self.offloads.remarks.kernel_loop(self.scope, self.map, (&heads, shared), &shown);

        let mut results = Vec::new();
        let mut finish = None;
        if work.reduces {
            let mut kernel = Kernel::new(self.program, self.map, format!("{name}_FINISH"), stmt.head, work);
            let code = finishing_body(&mut kernel, &reductions, &mut buffers, &mut results)?;
            finish = Some(kernel.finish(code));
        }
        let KernelLoop { grid, block, shared_bytes, stream, .. } = directive;
        let trips = |Range { start, end, step, .. }| Trips { start, end, step };
        Ok(Offload {
            span: stmt.head,
            loops: parallel.ranges.into_iter().map(trips).collect(),
            conforming: Vec::new(),
            configuration: Configuration {
                grid: grid.clone(),
                block: block.clone(),
                shared_bytes: shared_bytes.clone(),
                stream: stream.clone(),
            },
            buffers,
            main,
            finish,
            outcome: Outcome::Loop(results),
            keeps_bounds: false,
            gangs: sums.map(|sums| (sums.outlook, sums.gangs)),
            waits: reductions.iter().any(|reduction| self.program.is_managed_data(&reduction.variable)),
        })
    }

    fn reductions(&self, scalars: &[(Expr, Keeping)], buffers: &mut Vec<Scratch>) -> Refusable<Vec<Reduction>> {
        let mut reductions = Vec::new();
        for (variable, keeping) in scalars {
            let Keeping::Reduced(operator) = *keeping else { continue };
            let reducer = Reducer::new(Method::Operator(operator), variable.ty, buffers).ok_or_else(|| {
                let (name, ty) = (self.text(variable), self.program.type_name(variable.ty));
                let title = format!("a kernel loop cannot reduce `{name}`, of {ty}, by this operator");
                let help =
                    "reduce an integer, a logical, or a real or complex of kind 4 or 8, by an operator of its type";
                Diagnostic::error(BAD_REDUCTION, variable.span, title, help)
            })?;
            reductions.push(Reduction { variable: variable.clone(), operator, reducer });
        }
        Ok(reductions)
    }
}

/// The grid is ours to choose, and no block is so large that the registers of a batch could keep it from starting.
fn leaves_geometry(directive: &KernelLoop) -> bool {
    let mut sizes = directive.block.iter().flatten().map(Expr::as_integer);
    let threads = sizes.try_fold(1i64, |all, size| Some(all.saturating_mul(size?)));
    directive.grid.iter().all(Option::is_none) && threads.is_some_and(|threads| threads <= BLOCK_THREADS as i64)
}

/// What the user leaves to us.
#[derive(Clone, Copy)]
struct Freedom {
    may_rearrange: bool,
    is_unsized: bool,
    keeps_rounding: bool,
}

fn main_body(
    kernel: &mut Kernel,
    parallel: &Parallel,
    scalars: &[(Expr, Keeping)],
    reductions: &[Reduction],
    Freedom { may_rearrange, is_unsized, keeps_rounding }: Freedom,
) -> Refusable<(Block, Option<InnerSums>)> {
    let at = kernel.at;
    let mut nest = Nest::new(kernel, parallel.ranges.len());
    let (mut before, mut iteration, mut stores) = (Vec::new(), Vec::new(), Vec::new());
    for (axis, range) in parallel.ranges.iter().enumerate() {
        let index = variable(kernel.program, range.variable, Span::NONE);
        let own = kernel.local_like(&index)?;
        kernel.bind(&index, &own);
        let start = range.start.as_integer().map_or_else(|| kernel.figure("start", Argument::Start(axis)), long);
        let step = range.step.as_ref().map_or(Some(1), Expr::as_integer);
        let step = step.map_or_else(|| kernel.figure("step", Argument::Step(axis)), long);
        nest.follow(own, start, step);
    }
    for (scalar, keeping) in scalars.iter().filter(|(_, keeping)| !matches!(keeping, Keeping::Reduced(_))) {
        let own = kernel.local_like(scalar)?;
        match keeping {
            Keeping::Initialised => iteration.push(at.assign(&own, &kernel.host_value(scalar)?)),
            Keeping::LastStored => stores.push(at.assign(&kernel.captured(scalar)?, &own)),
            Keeping::InitialisedAndLastStored => {
                let shared = kernel.captured(scalar)?;
                iteration.push(at.assign(&own, &build_initial_value(kernel.program, &shared)));
                stores.push(at.assign(&shared, &own));
            }
            Keeping::Private | Keeping::Reduced(_) => {}
        }
        kernel.bind(scalar, &own);
    }
    if !stores.is_empty() {
        let ran_last = kernel.local("ran_last", FLAG);
        before.push(at.assign(&ran_last, &flag(false)));
        iteration.push(at.assign(&ran_last, &nest.is_last_iteration()));
        stores = vec![at.when(&ran_last, stores)];
    }
    let mut accumulators = Vec::new();
    for reduction in reductions {
        let parts = reduction.reducer.accumulator(kernel, &mut before);
        kernel.bind(&reduction.variable, &parts[0]);
        accumulators.push((&reduction.reducer, parts));
    }
    let mut body = parallel.body.clone();
    kernel.rewrite_block(&mut body)?;
    iteration.append(&mut body);
    let leaves_only_arrays = stores.is_empty() && reductions.is_empty();
    if is_unsized && leaves_only_arrays && !kernel.work.sees_threads && !kernel.program.checked {
        let outer = Outer { ranges: &parallel.ranges, iteration: &iteration, keeps_rounding };
        if let Some((code, sums)) = share_inner_sums(kernel, &outer)? {
            return Ok((code, Some(sums)));
        }
    }
    nest.has_own_block = is_unsized;
    let is_private = (may_rearrange && stores.is_empty()).then_some(ALL_PRIVATE);
    before.extend(nest.around(kernel, iteration, Some(parallel.innermost), is_private));
    before.append(&mut stores);
    if !accumulators.is_empty() {
        before.extend(reducer::store_partials(kernel, &accumulators));
    }
    Ok((before, None))
}

/// Combines each total with its variable's value from before the loop.
fn finishing_body(
    kernel: &mut Kernel,
    reductions: &[Reduction],
    buffers: &mut Vec<Scratch>,
    results: &mut Vec<(Expr, usize)>,
) -> Refusable<Block> {
    let written = reductions.iter().map(|reduction| reduction.variable.clone());
    let written = written.filter(|variable| is_on_device(kernel.program, variable)).collect();
    kernel.captures.changes = Changes { written, ..Changes::default() };
    let reducers: Vec<&Reducer> = reductions.iter().map(|reduction| &reduction.reducer).collect();
    reducer::finish(kernel, &reducers, |kernel, totals| {
        let mut code = Vec::new();
        for (Reduction { variable, operator, .. }, total) in reductions.iter().zip(totals) {
            let start = kernel.captured(variable)?;
            let mut target = start.clone();
            if !is_on_device(kernel.program, variable) {
                target = element(&kernel.buffer(buffers.len(), variable.ty), &long(0));
                results.push((capture::respelled(variable), buffers.len()));
                buffers.push(Scratch::Result(reducer::size_of(variable.ty)));
            }
            code.push(kernel.at.assign(&target, &reducer::apply(*operator, &start, &total[0])));
        }
        Ok(code)
    })
}
