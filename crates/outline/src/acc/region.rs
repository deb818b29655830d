//! One inner construct as a kernel, and a second to finish its reductions.

use std::collections::HashSet;

use fortlift_abi::acc::Target;
use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Compute, Kind, Level};
use fortlift_offload::{AXES, BLOCK_THREADS, Operator, Outlook, Scratch, Work};
use fortlift_sema::*;

use super::calls::{Hoister, redirect};
use super::effects::Survey;
use super::privates::{Listed, Privatiser, start};
use super::sharing::Sharing;
use super::sizes::{shape_on_host, trips_on_host};
use super::storage::{Stores, copy_in_buffer, overlay, placed};
use super::team::{Code, Pending, Writer};
use super::totals::for_elements;
use super::tree::*;
use super::{MADE, Team, unsupported};
use crate::batch::mentions_any;
use crate::build::*;
use crate::capture::respelled;
use crate::kernel::Kernel;
use crate::loops::body::{changes_in, expand, walk, walk_exprs, work_in};
use crate::places::{Changes, declaration, is_on_device, is_within, may_be_unmanaged, may_overlap};
use crate::reducer::{self, Method, Reducer, apply, identity, size_of};
use crate::*;

/// As many as the runtime's `Nest` has room for.
const MOST_FLAT_LOOPS: usize = 15;

/// A reduction over the gangs, in the host's terms.
struct Total {
    operator: Operator,
    listed: Listed,
    /// One gang's part.
    accumulator: Expr,
}

/// Where the gangs leave their parts.
enum Partials {
    Scalars(Reducer),
    Arrays(usize),
}

fn unsectioned(item: &Expr) -> &Expr {
    if let ExprKind::Index { base, .. } = &item.kind { base } else { item }
}

impl Outliner<'_> {
    pub(super) fn region_kernel(&mut self, stmt: &Stmt, outer: &Acc) -> Refusable<RegionKernel> {
        let head = stmt.head;
        let inner = match &stmt.kind {
            StmtKind::Acc(inner) if matches!(inner.directive.kind, Kind::Compute(_)) => inner,
            _ => return Err(unsupported(head, "this statement of a compute construct", "move it out of the region")),
        };
        let (directive, mut body) = (&inner.directive, inner.body.clone());
        redirect(self.program, &mut body, self.target);
        expand(self.program, &mut body, &[]);
        let is_serial = directive.kind == Kind::Compute(Compute::Serial);
        let (mut gangs, mut outlook) = (asked_sizes(self.program, inner), Outlook::default());
        if !is_serial {
            outlook = outlook_of(self.program, &body);
        }
        let team = if outlook.has_threads { Team::Block } else { Team::Thread };
        let only_loop = match &body[..] {
            [only] if !is_serial && gangs.num_gangs.iter().all(Option::is_none) => spread_loop(only),
            _ => None,
        };
        let tile = only_loop.map(|acc| acc.directive.tile.clone()).unwrap_or_default();
        let may_be_flat = only_loop.is_some_and(|acc| {
            let takes_all = outlook.has_threads && inner_team(self.program, acc, team) == Team::Thread;
            gang_axis(acc) == Some(0) && takes_all && acc.directive.depth as usize <= MOST_FLAT_LOOPS
        });
        let is_certain = only_loop.is_some();
        let keeps_in_step = only_loop
            .is_some_and(|acc| Governed::of(acc, head).is_ok_and(|nest| waits_alike(self.program, &nest.body)));

        let survey = Survey::default();
        let values = self.values(inner, outer, &body);
        let (mut body, totals) = self.with_privates(inner, outer, head, body, team, &values)?;
        let changes = self.changes_of(&survey, &body, values);
        let work = Work { reduces: !totals.is_empty(), ..Work::default() };
        let name = self.kernel_name(head);
        let mut kernel = Kernel::new(self.program, self.map, name.clone(), head, work);
        kernel.captures.changes = changes;
        kernel.rewrite_block(&mut body)?;
        kernel.describe_aliasing();
        if self.target != Target::Multicore {
            // The host cannot use the device heap. Only code written for the device may leave data there.
            kernel.forbid_component_allocation(|program, data| outer.implied || !is_on_device(program, data));
        }
        Hoister { program: kernel.program, survey: &survey }.block(&mut body, team)?;

        let sharing = Sharing::of(kernel.program, survey, &body, team, None)?;
        let mut stores = Stores::choose(&kernel, &sharing, &body, true)?;
        let mut partials = Vec::new();
        for total in &totals {
            let (kept, store) = store_partial(&mut kernel, &mut stores, total)?;
            partials.push(kept);
            innermost_block(&mut body).push(store);
        }
        let mut loops = Vec::new();
        find_loops(&kernel, &body, team, is_certain, &mut loops)?;
        outlook.is_flat = may_be_flat && stores.shapes.is_empty() && loops[0].0.trips.is_some();
        kernel.work.heavy = loops.iter().any(|(found, heavy)| found.axis.is_some() && *heavy) || outlook.calls_gangs;
        gangs.loops = loops.into_iter().map(|(found, _)| found).collect();

        let is_unsized = gangs.num_gangs.iter().chain([&gangs.num_workers, &gangs.vector_length]).all(Option::is_none);
        let is_gang_loop = |it: &SpreadLoop| it.axis == Some(0) && it.team == Team::Block;
        outlook.packs_gangs = outlook.has_threads
            && is_unsized
            && !outlook.has_rows
            && called_level(kernel.program, &body) == Level::Seq
            && gangs.loops.iter().any(is_gang_loop)
            && gangs.loops.iter().all(|it| it.axis.is_none() || is_gang_loop(it))
            && stores.buffers.is_empty()
            && !sharing.shares_any();
        outlook.shares_warps = outlook.packs_gangs && keeps_in_step;
        outlook.needs_few_lanes = outlook.packs_gangs && needs_few_lanes(&kernel, &body);

        let mut writer = Writer::new(&mut kernel, sharing, stores, &body, team);
        (writer.is_flat, writer.packs_gangs) = (outlook.is_flat, outlook.packs_gangs);
        let mut code = Code::new(team, Pending::default());
        writer.block(body, &mut code)?;
        if writer.stores.uses_heap() {
            code.push(writer.barrier(team));
        }
        let (mut stores, changes) = (writer.stores, kernel.captures.changes.clone());
        let mut main = kernel.finish(code.statements);
        self.locate_arguments(&mut main, &changes, &mut stores);

        let (mut results, mut finish) = (Vec::new(), None);
        if work.reduces {
            let mut kernel = Kernel::new(self.program, self.map, format!("{name}_FINISH"), head, work);
            let is_mapped =
                |total: &&Total| is_named_by(outer, &total.listed.variable) || !total.listed.bounds.is_empty();
            let written: Vec<Expr> = totals.iter().filter(is_mapped).map(|it| it.listed.variable.clone()).collect();
            let mut values = changes.values.unwrap_or_default();
            values.extend(totals.iter().filter(|total| !is_mapped(total)).map(|it| it.listed.variable.clone()));
            let mut changes = Changes { written, values: Some(values), ..Changes::default() };
            let on_device = totals.iter().map(|it| &it.listed.variable).filter(|it| is_on_device(kernel.program, it));
            changes.written.extend(on_device.cloned());
            kernel.captures.changes = changes.clone();
            let code = finishing_body(&mut kernel, &totals, &partials, &mut stores.buffers, &mut results)?;
            let mut stage = kernel.finish(code);
            self.locate_arguments(&mut stage, &changes, &mut stores);
            finish = Some(stage);
        }
        let mut offload = Offload {
            span: head,
            loops: Vec::new(),
            conforming: Vec::new(),
            configuration: Configuration::default(),
            buffers: stores.buffers,
            main,
            finish,
            outcome: Outcome::Loop(results),
            waits: false,
            keeps_bounds: false,
            gangs: None,
        };
        if outlook.is_flat {
            offload.loops = gangs.loops.drain(..).next().and_then(|only| only.trips).unwrap_or_default();
            if !offload.main.work.has_own_shape() {
                offload.configuration.block = block_for_tile(&tile);
            }
        }
        if is_serial {
            gangs = Gangs::default();
        }
        Ok(RegionKernel { offload, outlook, gangs, shapes: stores.shapes })
    }

    /// The host data that the kernel takes by value: `firstprivate` data, and scalars that no clause names.
    fn values(&self, inner: &Acc, outer: &Acc, body: &[Stmt]) -> Vec<Expr> {
        let mut values: Vec<Expr> = inner.directive.firstprivate.iter().map(|item| unsectioned(item).clone()).collect();
        let mut note = |expr: &Expr| {
            let ExprKind::Var(id) = expr.kind else { return };
            let is_plain =
                self.program[id].variable().is_some_and(|it| it.declared.is_none() && it.role != Role::Constant);
            let is_unmapped = !is_on_device(self.program, expr) && !is_named_by(outer, expr);
            let is_new = !values.iter().any(|known| is_within(expr, known));
            if is_plain && expr.rank == 0 && expr.ty.kind().is_some() && is_unmapped && is_new {
                values.push(expr.clone());
            }
        };
        walk_exprs(body, &mut note);
        inner.directive.exprs().into_iter().for_each(|expr| expr.walk(&mut note));
        values
    }

    /// The body within two blocks: one for the copies that start with a value, and one for those that they may size.
    fn with_privates(
        &mut self,
        inner: &Acc,
        outer: &Acc,
        head: Span,
        body: Block,
        team: Team,
        values: &[Expr],
    ) -> Refusable<(Block, Vec<Total>)> {
        let (directive, program) = (&inner.directive, &mut *self.program);
        let changed: Vec<Expr> =
            Survey::default().of_block(program, &body).changes().map(|it| it.place.clone()).collect();
        let is_changed = |value: &Expr| changed.iter().any(|place| may_overlap(place, value));
        let is_fixed = |_: &Program, id| values.iter().any(|value| value.root() == Some(id) && !is_changed(value));
        let (started, others) = (new_scope(program), new_scope(program));
        let mut resident = HashSet::new();
        walk(&body, &mut |stmt| {
            let index = counted(stmt).map(|range| variable(program, range.variable, Span::NONE));
            resident.extend(
                index.filter(|it| is_named_by(outer, it) || is_on_device(program, it)).and_then(|it| it.root()),
            );
        });
        let mut privatiser = Privatiser::new(program, self.map, &is_fixed);
        privatiser.sequential = directive.kind == Kind::Compute(Compute::Serial);
        let has_value = |index| directive.firstprivate.iter().any(|item| item.root() == Some(index));
        privatiser.copy_indices(others, &body, |index| resident.contains(&index) || has_value(index));
        privatiser.resident = resident;

        let reduced = privatiser.reduced(&directive.reductions, &body, head)?;
        let mut starts = Vec::new();
        for item in directive.firstprivate.iter().filter(|item| is_changed(unsectioned(item))) {
            let Some(listed) = privatiser.listed(item, &body, head)? else { continue };
            starts.push(privatiser.copy_with_value(started, &listed, &body));
        }
        let (mut code, mut totals) = (privatiser.copy_all(others, &directive.private, &body, head)?, Vec::new());
        for (operator, listed) in reduced {
            let accumulator = privatiser.copy(others, &listed, &[]);
            code.push(start(operator, &accumulator));
            totals.push(Total { operator, listed, accumulator });
        }
        code.extend(privatiser.block(body, team)?);
        starts.push(made(StmtKind::Block(others, code)));
        Ok((vec![made(StmtKind::Block(started, starts))], totals))
    }

    fn changes_of(&self, survey: &Survey, body: &[Stmt], values: Vec<Expr>) -> Changes {
        let mut changes = Changes { values: Some(values), ..changes_in(self.program, body, &[]) };
        let mut written = std::mem::take(&mut changes.written);
        written.extend(survey.of_block(self.program, body).changes().map(|touch| touch.place.clone()));
        // What is taken by value has a copy wherever it may change.
        written.retain(|place| changes.is_resident(self.program, place));
        Changes { written, ..changes }
    }

    /// Says how the host finds each piece of its own data for the kernel.
    fn locate_arguments(&self, stage: &mut Stage, changes: &Changes, stores: &mut Stores) {
        for argument in &mut stage.arguments {
            let Argument::Host(data, passing @ (Passing::Address | Passing::Array(_))) = argument else { continue };
            if is_on_device(self.program, data) && !may_be_unmanaged(self.program, data) {
                continue;
            }
            *argument = if changes.is_resident(self.program, data) {
                Argument::Present(data.clone(), *passing)
            } else {
                let length = declaration(self.program, data).and_then(|declared| declared.length.as_ref());
                let bytes = self.program.type_layout(data.ty, length).map_or(0, |layout| layout.size);
                let limit = |which, dimension| bound(which, data, dimension);
                let trips =
                    |at| Trips { start: limit(Intrinsic::Lbound, at), end: limit(Intrinsic::Ubound, at), step: None };
                let shape = (0..usize::from(data.rank)).map(trips).collect();
                Argument::Snapshot(data.clone(), *passing, stores.add_buffer(Scratch::Once(bytes), shape))
            };
        }
    }
}

fn is_named_by(outer: &Acc, variable: &Expr) -> bool {
    outer.directive.data.iter().any(|data| may_overlap(&data.item, variable))
}

/// The statements of the inner of the two blocks around the body.
fn innermost_block(body: &mut Block) -> &mut Block {
    (0..2).fold(body, |block, _| match block.last_mut().map(|stmt| &mut stmt.kind) {
        Some(StmtKind::Block(_, inner)) => inner,
        _ => unreachable!("the body is within two blocks"),
    })
}

/// The construct's own sizes, or else those of its loops' clauses.
fn asked_sizes(program: &Program, inner: &Acc) -> Gangs {
    let directive = &inner.directive;
    let mut gangs = Gangs {
        num_gangs: std::array::from_fn(|axis| directive.num_gangs.get(axis).cloned()),
        num_workers: directive.num_workers.clone(),
        vector_length: directive.vector_length.clone(),
        loops: Vec::new(),
    };
    let changes = changes_in(program, &inner.body, &[]);
    walk(&inner.body, &mut |stmt| {
        let Some(acc) = spread_loop(stmt) else { return };
        for spread in &acc.directive.spread {
            let size = match spread.level {
                Level::Gang => &mut gangs.num_gangs[gang_axis(acc).unwrap_or(0)],
                Level::Worker => &mut gangs.num_workers,
                Level::Vector | Level::Seq => &mut gangs.vector_length,
            };
            *size = size.take().or(spread.size.clone().filter(|size| changes.is_invariant(program, size)));
        }
    });
    gangs
}

fn outlook_of(program: &Program, body: &[Stmt]) -> Outlook {
    let mut inner = Vec::new();
    walk(body, &mut |stmt| inner.extend(spread_loop(stmt).map(|acc| inner_team(program, acc, Team::Block))));
    Outlook::of(called_level(program, body), inner)
}

/// Every iteration with this body meets the same barriers and reductions.
fn waits_alike(program: &Program, body: &[Stmt]) -> bool {
    body.iter().all(|stmt| match (&stmt.kind, spread_loop(stmt)) {
        _ if jumps_out(stmt) => false,
        (_, Some(acc)) => acc.directive.reductions.iter().all(|(_, target)| target.rank == 0),
        (StmtKind::Block(_, inner) | StmtKind::Associate(_, inner), _) => waits_alike(program, inner),
        _ => !is_parallel(program, std::slice::from_ref(stmt)),
    })
}

/// The loops within gangs walk only vectors, as in a sparse row or a sum over all bodies, and no row of a dense matrix.
pub fn needs_few_lanes(kernel: &Kernel, body: &[Stmt]) -> bool {
    let (mut walks_vector, mut walks_matrix) = (false, false);
    walk(body, &mut |stmt| {
        let Some(acc) = spread_loop(stmt).filter(|acc| gang_axis(acc).is_none()) else { return };
        let Some(index) = acc.body.iter().find_map(counted).map(|range| range.variable) else { return };
        walk_exprs(&acc.body, &mut |expr| {
            if matches!(expr.kind, ExprKind::Index { .. }) && mentions_any(expr, &[index]) {
                let is_other = |id| id != index && kernel.is_local(id);
                let has_other = expr.any(&mut |part| matches!(part.kind, ExprKind::Var(id) if is_other(id)));
                *if has_other { &mut walks_matrix } else { &mut walks_vector } = true;
            }
        });
    });
    walks_vector && !walks_matrix
}

/// Each spread loop, and whether its iterations are heavy.
pub fn find_loops(
    kernel: &Kernel,
    block: &[Stmt],
    team: Team,
    certain: bool,
    found: &mut Vec<(SpreadLoop, bool)>,
) -> Refusable<()> {
    for stmt in block {
        let Some(acc) = spread_loop(stmt) else {
            stmt.blocks().into_iter().try_for_each(|block| find_loops(kernel, block, team, certain, found))?;
            continue;
        };
        let (inner, nest) = (inner_team(kernel.program, acc, team), Governed::of(acc, stmt.head)?);
        let heavy = work_in(kernel.program, &nest.body, &changes_in(kernel.program, &nest.body, &[])).heavy;
        let trips = trips_on_host(kernel, &nest.ranges, certain);
        found.push((SpreadLoop { axis: gang_axis(acc), team: inner, trips }, heavy));
        find_loops(kernel, &nest.body, inner, false, found)?;
    }
    Ok(())
}

/// A tile is a block, as far as a block has threads for it.
fn block_for_tile(tile: &[Option<u32>]) -> Vec<Option<Expr>> {
    let mut room = BLOCK_THREADS;
    let sizes = tile.iter().take(AXES).enumerate().map(|(axis, size)| {
        let size = u64::from((*size)?).clamp(1, if axis + 1 == AXES { room.min(64) } else { room });
        room /= size;
        Some(long(size as i64))
    });
    sizes.collect()
}

/// The statement by which a gang leaves its part of a reduction.
fn store_partial(kernel: &mut Kernel, stores: &mut Stores, total: &Total) -> Refusable<(Partials, Stmt)> {
    let own = kernel.captured(&total.accumulator)?;
    let gang = kernel.linear_index(Intrinsic::BlockIdx, Intrinsic::GridDim);
    if own.rank == 0 {
        let reducer = Reducer::new(Method::Operator(total.operator), own.ty, &mut stores.buffers);
        let reducer = reducer.expect("the clause was checked");
        let store = MADE.assign(&reducer.partials(kernel, &gang)[0], &own);
        return Ok((Partials::Scalars(reducer), store));
    }
    let declared = declaration(kernel.program, &own).cloned().unwrap_or_default();
    let Some(shape) = shape_on_host(kernel, &declared) else {
        let what = "reducing an array whose size the host does not know";
        return Err(unsupported(kernel.at.0, what, "give its bounds as constants or `firstprivate` scalars"));
    };
    let buffer = stores.add_buffer(Scratch::PerBlock(size_of(own.ty)), shape);
    let (at, part) = (copy_in_buffer(kernel, buffer, &declared, &gang), overlay(kernel.program, declared));
    Ok((Partials::Arrays(buffer), made(placed(&part, &at, vec![MADE.assign(&part, &own)]))))
}

/// Combines the gangs' parts, in order, with each variable's value from before.
fn finishing_body(
    kernel: &mut Kernel,
    totals: &[Total],
    partials: &[Partials],
    buffers: &mut Vec<Scratch>,
    results: &mut Vec<(Expr, usize)>,
) -> Refusable<Block> {
    let (mut code, mut scalars) = (Vec::new(), Vec::new());
    for (total, partials) in totals.iter().zip(partials) {
        match partials {
            Partials::Scalars(reducer) => scalars.push((total, reducer)),
            Partials::Arrays(buffer) => code.extend(finish_array(kernel, total, *buffer)?),
        }
    }
    let reducers: Vec<&Reducer> = scalars.iter().map(|(_, reducer)| *reducer).collect();
    code.extend(reducer::finish(kernel, &reducers, |kernel, sums| -> Refusable<Block> {
        let mut code = Vec::new();
        for ((Total { operator, listed: Listed { variable, .. }, .. }, _), sum) in scalars.iter().zip(sums) {
            let before = kernel.captured(variable)?;
            let mut target = before.clone();
            if !kernel.captures.changes.is_resident(kernel.program, variable) {
                target = element(&kernel.buffer(buffers.len(), variable.ty), &long(0));
                results.push((respelled(variable), buffers.len()));
                buffers.push(Scratch::Result(size_of(variable.ty)));
            }
            code.push(MADE.assign(&target, &apply(*operator, &before, &sum[0])));
        }
        Ok(code)
    })?);
    Ok(code)
}

fn finish_array(kernel: &mut Kernel, total: &Total, buffer: usize) -> Refusable<Block> {
    let mut captured = |dims: &[Bounds]| -> Refusable<Vec<Bounds>> {
        dims.iter()
            .map(|dim| Ok(Bounds { lower: kernel.captured(&dim.lower)?, upper: kernel.captured(&dim.upper)? }))
            .collect()
    };
    let bounds = captured(&total.listed.bounds)?;
    let mut declared = declaration(kernel.program, &total.accumulator).cloned().unwrap_or_default();
    if let Shape::Explicit(dims) = &mut declared.shape {
        for limit in dims.iter_mut().flat_map(|dim| [&mut dim.lower, &mut dim.upper]) {
            *limit = kernel.captured(limit)?;
        }
    }
    let (operator, ty) = (total.operator, declared.ty);
    let indices: Vec<Expr> = bounds.iter().map(|_| kernel.local("element", LONG)).collect();
    let target = at_indices(&kernel.captured(&total.listed.variable)?, &indices);
    let (gang, sum) = (kernel.local("gang", LONG), kernel.local("sum", ty));
    let gangs = [Bounds { lower: long(0), upper: minus(&kernel.figure("gangs", Argument::Blocks), &long(1)) }];
    let (at, part) = (copy_in_buffer(kernel, buffer, &declared, &gang), overlay(kernel.program, declared));
    let add = made(placed(&part, &at, vec![MADE.assign(&sum, &apply(operator, &sum, &at_indices(&part, &indices)))]));
    let mut each = vec![MADE.assign(&sum, &identity(operator, ty).expect("the clause was checked"))];
    each.extend(for_elements(&[gang], &gangs, (long(0), long(1)), vec![add]));
    each.push(MADE.assign(&target, &apply(operator, &target, &sum)));
    let share = (kernel.index(Intrinsic::ThreadIdx, 0), kernel.size(Intrinsic::BlockDim, 0));
    Ok(for_elements(&indices, &bounds, share, each))
}
