//! Cuts a region into kernels.

use std::collections::BTreeMap;
use std::ops::Range;

use super::discarded_stores::find_discarded_stores;
use super::flow::Liveness;
use super::levels::{Context, Scheduler, yield_to_routines};
use super::sharing::{share, shared_data};
use super::*;
use crate::acc::{Compute, Level};

/// One gang does this many in less time than a launch takes.
const FEW_ITERATIONS: i64 = 1024;

pub fn plan<At: Copy>(region: &Region<At>) -> Plan<At> {
    let (mut region, mut yielded) = (region.clone(), Vec::new());
    // In `kernels`, all levels are only advice.
    if !region.is_kernels() {
        yield_to_routines(&mut region.body, &mut yielded);
    }
    let mut plan = plan_as_written(&region);
    plan.problems.extend(yielded);
    plan
}

fn plan_as_written<At: Copy>(region: &Region<At>) -> Plan<At> {
    let shared = shared_data(region);
    let is_needed = |datum: &Datum| region.data[*datum].outlives || region.data[*datum].home != Home::Host;
    let mut at_end: Data = shared.iter().copied().filter(is_needed).collect();
    at_end.extend(region.reductions.iter().map(|(_, datum)| *datum));
    let liveness = Liveness::of(&region.body, at_end);
    let plan = Plan {
        kernels: Vec::new(),
        nests: BTreeMap::new(),
        obstacles: BTreeMap::new(),
        proved: Vec::new(),
        implicit: Vec::new(),
        problems: Vec::new(),
    };
    let mut scheduler = Scheduler { region, liveness: &liveness, shared: &shared, plan };
    if let RegionKind::Routine(_) = region.kind {
        scheduler.kernel(&region.body, &Context::outermost(region, false));
        return scheduler.plan;
    }
    let mut cutter = Cutter { scheduler, needed_later: Vec::new() };
    cutter.cut(&region.body, &liveness.between, &[]);
    let mut plan = cutter.scheduler.plan;
    share(region, &cutter.needed_later, &shared, &mut plan);
    plan.problems.extend(find_discarded_stores(region, &shared));
    plan
}

struct Cutter<'a, At> {
    scheduler: Scheduler<'a, At>,
    /// What is live after each kernel.
    needed_later: Vec<Data>,
}

impl<At: Copy> Cutter<'_, At> {
    /// False if a jump that the host must make would fall within a kernel.
    fn cut(&mut self, body: &[Node<At>], between: &[Data], within: &[usize]) -> bool {
        let Scheduler { region, liveness, shared, .. } = self.scheduler;
        for statements in pieces(region, body, between, shared) {
            let block = &body[statements.clone()];
            if !within.is_empty() && block.iter().any(Node::is_conditional_jump) {
                if block.len() > 1 {
                    return false;
                }
                continue;
            }
            let candidate = match block {
                [Node::Loop(looped)] if looped.clauses.may_run_on_host => Some((looped, self.scheduler.plan.clone())),
                _ => None,
            };
            self.scheduler.kernel(block, &Context::outermost(region, has_lone_loop(block, liveness, shared, region)));
            let width = width(region, block, &self.scheduler.plan);
            if let Some((looped, before)) = candidate.filter(|_| width == Width::OneGang)
                && self.move_to_host(looped, before, &[within, &[statements.start]].concat())
            {
                continue;
            }
            let kernels = &mut self.scheduler.plan.kernels;
            let follows = |last: &Kernel| last.within == within && last.statements.end == statements.start;
            let end = statements.end;
            match kernels.last_mut() {
                Some(last) if last.width == Width::OneThread && width == last.width && follows(last) => {
                    last.statements.end = end;
                    self.needed_later.pop();
                }
                _ => kernels.push(Kernel { within: within.to_vec(), statements, width, ..Kernel::default() }),
            }
            self.needed_later.push(between[end].clone());
        }
        true
    }

    /// Plans a sequential loop again, as one that launches kernels, and keeps that if it puts many gangs to work.
    fn move_to_host(&mut self, looped: &Loop<At>, before: Plan<At>, within: &[usize]) -> bool {
        let Scheduler { region, liveness, shared, .. } = self.scheduler;
        let between = liveness.between_in(looped);
        let is_hosts = |index: Datum| region.data[index].home == Home::Host && !region.data[index].mapped_elsewhere;
        let passes_own_values = !(&written(&looped.body) - shared).is_disjoint(&between[looped.body.len()]);
        if self.scheduler.plan.nests.contains_key(&looped.id)
            || !region.reductions.is_empty()
            || !looped.clauses.private.is_empty()
            || !looped.clauses.reductions.is_empty()
            || !looped.index().is_none_or(is_hosts)
            || passes_own_values
        {
            return false;
        }
        let on_one_gang = std::mem::replace(&mut self.scheduler.plan, before);
        let first = on_one_gang.kernels.len();
        let is_wide =
            |kernel: &Kernel| kernel.width == Width::Gangs && most_iterations(kernel.block(region)) > FEW_ITERATIONS;
        if self.cut(&looped.body, &between, within) && self.scheduler.plan.kernels[first..].iter().any(is_wide) {
            self.scheduler
                .plan
                .obstacles
                .extend(on_one_gang.obstacles.get(&looped.id).map(|it| (looped.id, it.clone())));
            return true;
        }
        self.scheduler.plan = on_one_gang;
        self.needed_later.truncate(first);
        false
    }
}

fn most_iterations<At>(block: &[Node<At>]) -> i64 {
    let iterations = |node: &Node<At>| {
        let trips = if let Node::Loop(looped) = node { looped.trips().unwrap_or(i64::MAX) } else { 1 };
        trips.saturating_mul(node.blocks().iter().map(|inner| most_iterations(inner)).max().unwrap_or(1))
    };
    block.iter().map(iterations).max().unwrap_or(1)
}

/// `body`, cut wherever no gang has a value of its own to carry over. The cuts are barriers among the gangs, which
/// `kernels` needs and `parallel` allows.
fn pieces<At>(region: &Region<At>, body: &[Node<At>], between: &[Data], shared: &Data) -> Vec<Range<usize>> {
    let is_whole = match region.kind {
        RegionKind::Compute(Compute::Kernels) => false,
        RegionKind::Compute(Compute::Parallel) => region.has_num_gangs,
        _ => true,
    };
    let mut pieces: Vec<Range<usize>> = Vec::new();
    let mut own = Data::new();
    for at in 0..body.len() {
        match pieces.last_mut() {
            Some(last) if is_whole || !own.is_disjoint(&between[at]) => last.end = at + 1,
            _ => {
                pieces.push(at..at + 1);
                own.clear();
            }
        }
        let is_own = |datum: &Datum| !shared.contains(datum) || region.reductions.iter().any(|(_, one)| one == datum);
        own.extend(written(&body[at..=at]).into_iter().filter(is_own));
    }
    pieces
}

/// It is one loop, and code that does no harm when every gang runs it, early or late.
fn has_lone_loop<At>(block: &[Node<At>], liveness: &Liveness, shared: &Data, region: &Region<At>) -> bool {
    fn gather<'a, At>(block: &'a [Node<At>], outside: &mut Vec<&'a Node<At>>) {
        for node in block {
            outside.push(node);
            if let Node::Branch(branch) = node {
                branch.arms.iter().for_each(|arm| gather(arm, outside));
            }
        }
    }
    let mut outside = Vec::new();
    gather(block, &mut outside);
    let mut nests = outside.iter().filter_map(|node| if let Node::Loop(looped) = node { Some(looped) } else { None });
    let (Some(looped), None) = (nests.next(), nests.next()) else { return false };
    let stores: Vec<_> = references(&looped.body).filter(|reference| reference.mode.writes()).collect();
    let is_reduced = |datum: Datum| region.reductions.iter().any(|(_, reduced)| *reduced == datum);
    let is_common = |datum: Datum| shared.contains(&datum) || is_reduced(datum);
    let meets = |store: &Reference<At>, other: &Reference<At>| {
        let (one, two) = (&store.place, &other.place);
        one.may_alias(two) && store.datum != other.datum || is_common(store.datum) && one.may_overlap(two)
    };
    let is_harmless = |reference: &Reference<At>| match reference.mode {
        Mode::Inquire => true,
        mode if mode.writes() => !is_common(reference.datum) && !reference.place.points,
        _ => !stores.iter().any(|store| meets(store, reference)),
    };
    let live = &liveness.after_loops[&looped.id];
    let is_needed_by_each = |store: &&Reference<At>| !is_common(store.datum) && live.contains(&store.datum);
    !stores.iter().any(is_needed_by_each)
        && outside.iter().all(|node| {
            node.action().is_some_and(|action| {
                action.ordered.is_none() && action.calls.is_empty() && action.references.iter().all(is_harmless)
            })
        })
}

fn width<At>(region: &Region<At>, block: &[Node<At>], plan: &Plan<At>) -> Width {
    let spread = loops(block).filter_map(|looped| plan.nests.get(&looped.id)).map(|nest| nest.levels[0].0).max();
    let called = actions(block).flat_map(|action| &action.calls).map(|call| call.level).max();
    match (region.kind, spread.max(called).unwrap_or(Level::Seq)) {
        (RegionKind::Compute(Compute::Serial), _) => Width::OneThread,
        (RegionKind::Compute(Compute::Parallel), _) if region.has_num_gangs => Width::Gangs,
        (RegionKind::Compute(Compute::Parallel), Level::Gang) => Width::Gangs,
        _ if spread == Some(Level::Gang) => Width::Gangs,
        (_, Level::Seq) => Width::OneThread,
        _ => Width::OneGang,
    }
}
