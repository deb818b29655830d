//! Chooses which loops are collapsed, and which levels each is spread over.

use super::dependence::{contends, unit_strides};
use super::flow::{Liveness, Steps};
use super::verdict::{Candidate, Verdict, find_scratch_obstacle};
use super::*;
use crate::acc::{Compute, Level, Order};
use crate::{Class, Operator, axis_order, classify};

/// A loop with fewer iterations than this would leave most lanes idle.
const FEW_TRIPS: i64 = 16;

type Rank = (Level, u8);
const SEQ: Rank = (Level::Seq, 1);
const VECTOR: Rank = (Level::Vector, 1);
const WORKER: Rank = (Level::Worker, 1);
const GANG: Rank = (Level::Gang, 1);

fn below(rank: Rank) -> Rank {
    match rank {
        (Level::Gang, dimension @ 2..) => (Level::Gang, dimension - 1),
        (Level::Gang, _) => WORKER,
        (Level::Worker, _) => VECTOR,
        _ => SEQ,
    }
}

/// What surrounds a loop.
#[derive(Clone)]
pub(super) struct Context<At> {
    /// The highest level that is not in use.
    free: Rank,
    /// The loop that uses the level above it.
    taken_by: Option<At>,
    /// Nothing else in its kernel depends on which gang runs which iteration, or on how many gangs there are.
    alone: bool,
    /// In `kernels`, level clauses are advice. Those of this nest cannot be followed.
    ignores_levels: bool,
    spanning: Vec<(Operator, Datum)>,
}

impl<At> Context<At> {
    pub fn outermost(region: &Region<At>, alone: bool) -> Self {
        let free = match region.kind {
            RegionKind::Compute(Compute::Kernels) if !alone => WORKER,
            RegionKind::Compute(_) | RegionKind::Routine(Level::Gang) => (Level::Gang, 3),
            RegionKind::Routine(level) => (level, 1),
        };
        Context { free, taken_by: None, alone, ignores_levels: false, spanning: region.reductions.clone() }
    }
}

pub(super) struct Scheduler<'a, At> {
    pub region: &'a Region<At>,
    pub liveness: &'a Liveness,
    pub shared: &'a Data,
    pub plan: Plan<At>,
}

/// The first level clause or call in `block` that needs more than is `free`.
fn misfit<At: Copy>(block: &[Node<At>], free: Rank, taken_by: Option<At>) -> Option<Problem<At>> {
    block.iter().find_map(|node| {
        let mut calls = node.action().into_iter().flat_map(|action| &action.calls);
        if let Some(call) = calls.find(|call| (call.level, 1) > free) {
            return Some(Problem::LevelTaken {
                at: call.at,
                level: call.level,
                routine: Some(call.name.clone()),
                taken_by,
            });
        }
        if let Node::Loop(looped) = node
            && let Some((highest, lowest)) = looped.clauses.levels.iter().max().zip(looped.clauses.levels.iter().min())
        {
            return match *highest > free {
                true => Some(Problem::LevelTaken { at: looped.at, level: highest.0, routine: None, taken_by }),
                false => misfit(&looped.body, below(*lowest), Some(looped.at)),
            };
        }
        node.blocks().iter().find_map(|inner| misfit(inner, free, taken_by))
    })
}

/// Takes from each loop the levels that a routine called within it needs. Its iterations then run fewer at a time.
pub(super) fn yield_to_routines<At: Copy>(block: &mut [Node<At>], problems: &mut Vec<Problem<At>>) {
    for node in block {
        match node {
            Node::Branch(branch) => branch.arms.iter_mut().for_each(|arm| yield_to_routines(arm, problems)),
            Node::Loop(looped) => {
                let widest = actions(&looped.body).flat_map(|action| &action.calls).max_by_key(|call| call.level);
                let clauses = &mut looped.clauses;
                if let Some(call) = widest.filter(|call| clauses.levels.iter().any(|own| *own <= (call.level, 1))) {
                    clauses.levels.retain(|own| *own > (call.level, 1));
                    clauses.order = if clauses.levels.is_empty() { Some(Order::Seq) } else { clauses.order };
                    problems.push(Problem::LevelYielded {
                        at: call.at,
                        level: call.level,
                        routine: call.name.clone(),
                        by: looped.at,
                    });
                }
                yield_to_routines(&mut looped.body, problems);
            }
            _ => {}
        }
    }
}

/// How many loops deep the first nest in `block` goes.
fn depth_of<At>(block: &[Node<At>]) -> usize {
    let depth = |node: &Node<At>| {
        let inner = node.blocks().iter().map(|inner| depth_of(inner)).max().unwrap_or(0);
        inner + usize::from(matches!(node, Node::Loop(_)))
    };
    block.iter().map(depth).max().unwrap_or(0)
}

fn is_short<At>(looped: &Loop<At>) -> bool {
    looped.trips().is_some_and(|trips| trips < FEW_TRIPS)
}

impl<At: Copy> Scheduler<'_, At> {
    pub fn kernel(&mut self, block: &[Node<At>], context: &Context<At>) {
        for looped in loops(block).filter(|looped| looped.clauses.joins > depth_of(&looped.body)) {
            let (wanted, found) = (looped.clauses.joins + 1, depth_of(&looped.body) + 1);
            self.plan.problems.push(Problem::TooFewLoops { at: looped.at, wanted, found });
        }
        let mut context = context.clone();
        if self.region.is_kernels() {
            let has_inner_gang = loops(block).skip(1).any(|inner| inner.clauses.levels.iter().any(|own| *own >= GANG));
            context.ignores_levels = has_inner_gang || misfit(block, context.free, None).is_some();
        } else if let Some(problem) = misfit(block, context.free, context.taken_by) {
            return self.plan.problems.push(problem);
        }
        if self.region.kind != RegionKind::Compute(Compute::Serial) {
            self.block(block, &context);
        }
    }

    fn block(&mut self, block: &[Node<At>], context: &Context<At>) {
        for node in block {
            match node {
                Node::Loop(looped) => self.nest(looped, context),
                _ => node.blocks().iter().for_each(|inner| self.block(inner, context)),
            }
        }
    }

    fn order_of(&self, looped: &Loop<At>) -> Order {
        looped.clauses.order.unwrap_or(match (self.region.kind, looped.clauses.origin) {
            (RegionKind::Compute(Compute::Kernels), Origin::Unmarked) => Order::Auto,
            (RegionKind::Compute(_), Origin::Unmarked) if !self.region.keeps_unmarked_loops => Order::Auto,
            (_, Origin::Unmarked) => Order::Seq,
            (kind, _) => kind.directives_order(),
        })
    }

    fn levels_of<'l>(&self, looped: &'l Loop<At>, context: &Context<At>) -> &'l [Rank] {
        if context.ignores_levels { &[] } else { &looped.clauses.levels }
    }

    /// The last loop of `group`, under the clauses of them all.
    fn candidate<'c>(&'c self, group: &[&'c Loop<At>], context: &'c Context<At>, vouched: bool) -> Candidate<'c, At> {
        let mut private: Vec<_> = group.iter().flat_map(|looped| looped.clauses.private.clone()).collect();
        let mut reductions: Vec<_> = group.iter().flat_map(|looped| looped.clauses.reductions.clone()).collect();
        private.sort_unstable();
        private.dedup();
        reductions.sort_by_key(|(_, datum)| *datum);
        reductions.dedup();
        Candidate {
            region: self.region,
            looped: group[group.len() - 1],
            indices: group.iter().filter_map(|looped| looped.index()).collect(),
            private,
            reductions,
            spanning: &context.spanning,
            live_after: &self.liveness.after_loops[&group[0].id],
            shared: self.shared,
            vouched,
            is_concurrent: group.iter().any(|looped| looped.clauses.is_concurrent),
        }
    }

    /// The error is `None` for a loop that is told to run in order.
    fn judge(
        &self,
        group: &[&Loop<At>],
        order: Order,
        context: &Context<At>,
    ) -> Result<Verdict<At>, Option<Obstacle<At>>> {
        let candidate = self.candidate(group, context, order == Order::Independent);
        if order == Order::Seq {
            return Err(None);
        }
        match group.iter().find_map(|looped| find_scratch_obstacle(looped)) {
            Some(obstacle) => Err(Some(obstacle)),
            None => candidate.judge().map_err(Some),
        }
    }

    fn nest(&mut self, looped: &Loop<At>, context: &Context<At>) {
        let order = self.order_of(looped);
        match self.judge(&[looped], order, context) {
            Ok(verdict) => {
                let group = self.collapse(looped, &verdict, context);
                self.spread(&group, &[], context);
            }
            Err(Some(Obstacle::LeftEarly(at))) if order == Order::Independent => {
                self.plan.problems.push(Problem::LeavesParallelLoop(at));
            }
            Err(obstacle) => {
                self.plan.obstacles.extend(obstacle.map(|obstacle| (looped.id, obstacle)));
                if !self.interchange(looped, context) {
                    self.in_order(&[looped], context);
                }
            }
        }
    }

    fn within(&self, group: &[&Loop<At>], context: &Context<At>) -> Context<At> {
        let mut inner = Context { alone: false, ..context.clone() };
        for clauses in group.iter().map(|looped| &looped.clauses) {
            inner.spanning.retain(|(_, datum)| !clauses.private.contains(datum));
            inner.spanning.extend(&clauses.reductions);
        }
        if self.region.is_kernels() {
            inner.free = inner.free.min(WORKER);
        }
        inner
    }

    fn in_order(&mut self, group: &[&Loop<At>], context: &Context<At>) {
        self.block(&group[group.len() - 1].body, &self.within(group, context));
    }

    /// `outer`, and the loops that run as one with it.
    fn collapse<'l>(&self, outer: &'l Loop<At>, verdict: &Verdict<At>, context: &Context<At>) -> Vec<&'l Loop<At>> {
        let mut group = vec![outer];
        let (mut promised, mut promise) = (outer.clauses.joins, self.order_of(outer));
        let levels = self.levels_of(outer, context);
        while let Some(inner) =
            group[group.len() - 1].tight_inner(&group.iter().filter_map(|one| one.index()).collect())
        {
            let is_marked = inner.clauses.origin != Origin::Unmarked;
            let is_welcome = !outer.clauses.tiled
                && !inner.clauses.tiled
                && verdict.carried.is_empty()
                && !self.writes_gang_array(outer)
                && (levels.is_empty() || levels.contains(&VECTOR) && is_marked)
                && (is_marked && !contends(self.region, inner)
                    || !is_short(inner)
                    || group.iter().all(|looped| is_short(looped)));
            if promised == 0 && !is_welcome || !self.levels_of(inner, context).is_empty() {
                break;
            }
            let joined = [&group[..], &[inner]].concat();
            let order = if promised > 0 && promise == Order::Independent { promise } else { self.order_of(inner) };
            let Ok(own) = self.judge(if promised > 0 { &joined } else { &joined[group.len()..] }, order, context)
            else {
                break;
            };
            let is_outer_too =
                |reduction: &Reduction| verdict.scalars.reductions.iter().any(|outer| outer.datum == reduction.datum);
            if !own.scalars.reductions.iter().all(is_outer_too) {
                break;
            }
            group = joined;
            promised = promised.saturating_sub(1);
            if inner.clauses.joins > promised {
                (promised, promise) = (inner.clauses.joins, order);
            }
        }
        group
    }

    /// Moves the parallel loops of a tight nest outside `outer`, which runs in order.
    fn interchange(&mut self, outer: &Loop<At>, context: &Context<At>) -> bool {
        let is_plain = |looped: &Loop<At>| {
            let Clauses { private, reductions, tiled, .. } = &looped.clauses;
            let is_dead = looped.index().is_some_and(|index| !self.liveness.after_loops[&outer.id].contains(&index));
            private.is_empty()
                && reductions.is_empty()
                && !tiled
                && is_dead
                && self.levels_of(looped, context).is_empty()
        };
        let changing = written(&outer.body);
        if !context.alone || !is_plain(outer) || outer.left_early.is_some() || !outer.is_steady(&changing) {
            return false;
        }
        let mut chain = vec![outer];
        while let Some(inner) =
            chain[chain.len() - 1].tight_inner(&chain.iter().filter_map(|one| one.index()).collect())
            && is_plain(inner)
        {
            chain.push(inner);
        }
        let can_lead = |leader: &&Loop<At>| {
            let mut body = chain[chain.len() - 1].body.clone();
            for other in chain.iter().rev().filter(|other| other.id != leader.id) {
                body = vec![Node::Loop(Box::new(with_body(other, body)))];
            }
            let moved = Loop { id: outer.id, ..with_body(leader, body) };
            let verdict = self.judge(&[&moved], Order::Auto, context);
            self.order_of(leader) != Order::Seq && verdict.is_ok_and(|verdict| verdict.scalars.copies.is_empty())
        };
        let (leaders, rest): (Vec<_>, Vec<_>) = chain.iter().copied().partition(can_lead);
        if leaders.iter().all(|leader| is_short(leader)) || self.region.has_num_gangs && !self.region.is_kernels() {
            return false;
        }
        let mut body = chain[chain.len() - 1].body.clone();
        for other in rest.iter().rev() {
            let clauses = Clauses { order: Some(Order::Seq), ..Clauses::default() };
            body = vec![Node::Loop(Box::new(Loop { clauses, ..with_body(other, body) }))];
        }
        let moved: Vec<_> = leaders.iter().map(|leader| with_body(leader, body.clone())).collect();
        self.spread(&moved.iter().collect::<Vec<_>>(), &rest, context)
    }

    /// It assigns an array of which each gang has one copy, so that only one of a gang's iterations can run at a time.
    fn writes_gang_array(&self, looped: &Loop<At>) -> bool {
        let is_rebound = |datum: &Datum| {
            let mut clauses = loops(&looped.body).chain([looped]).map(|inner| &inner.clauses);
            clauses.any(|own| own.private.contains(datum) || own.reductions.iter().any(|(_, named)| named == datum))
        };
        matches!(self.region.kind, RegionKind::Compute(_))
            && written(&looped.body).iter().any(|datum| {
                let variable = &self.region.data[*datum];
                !variable.scalar && matches!(variable.home, Home::Private | Home::FirstPrivate) && !is_rebound(datum)
            })
    }

    /// A loop within `body` makes better use of the vector lanes than the one that `index` counts.
    fn prefers_inner(&self, body: &[Node<At>], index: Option<Datum>, insists: bool, context: &Context<At>) -> bool {
        loops(body).any(|inner| {
            let strides = |index: Option<Datum>| index.map_or(0, |index| unit_strides(self.region, &inner.body, index));
            let is_better = match inner.clauses.origin {
                Origin::Unmarked => !is_short(inner) && (insists || strides(inner.index()) > strides(index)),
                _ => insists || !is_short(inner) && strides(inner.index()) >= strides(index),
            };
            is_better && self.judge(&[inner], self.order_of(inner), context).is_ok()
        })
    }

    /// Gives levels to the parallel loops of `group`, which have `sunk` moved within them. It tells whether any was left.
    fn spread(&mut self, group: &[&Loop<At>], sunk: &[&Loop<At>], context: &Context<At>) -> bool {
        let (outer, body) = (group[0], &group[group.len() - 1].body);
        let key = sunk.first().unwrap_or(&outer).id;
        let candidate =
            Candidate { live_after: &self.liveness.after_loops[&key], ..self.candidate(group, context, true) };
        let Ok(mut verdict) = candidate.judge() else { return false };
        let tiled = outer.clauses.tiled && group.len() == outer.clauses.joins + 1;
        let mut ordered = group.to_vec();
        if !tiled {
            let strides = |looped: &&Loop<At>| looped.index().map_or(0, |index| unit_strides(self.region, body, index));
            let strides: Vec<_> = group.iter().rev().map(strides).collect();
            ordered = axis_order(&strides)
                .into_iter()
                .rev()
                .map(|from_inside| group[group.len() - 1 - from_inside])
                .collect();
        }
        let mut inner = self.within(group, context);
        inner.spanning.retain(|(_, datum)| !verdict.scalars.private.contains(datum));
        let levels = self.choose_levels(&ordered, group, &verdict, context, &inner);
        let proved = group.iter().filter(|looped| self.order_of(looped) == Order::Auto).map(|looped| looped.id);
        let proved: Vec<_> = proved.collect();
        self.plan.proved.extend(proved);
        let Some(lowest) = levels.last().copied() else {
            if sunk.is_empty() {
                self.in_order(group, context);
            }
            return false;
        };
        let data = &self.region.data;
        if lowest >= GANG {
            // A gang runs its iterations in turn, so its own scalar keeps the value from its last one.
            let keeps_own_copy = |copy: &OwnCopy| copy.stored != Stored::Never || self.region.has_num_gangs;
            verdict.scalars.copies.retain(|copy| self.shared.contains(&copy.datum) || !keeps_own_copy(copy));
            // Each gang adds to its own copy.
            verdict
                .scalars
                .reductions
                .retain(|one| !one.implicit || self.shared.contains(&one.datum) || data[one.datum].home == Home::Host);
        }
        let doubts = verdict.carried.iter().filter(|(datum, _)| data[*datum].home == Home::Host);
        self.plan.problems.extend(doubts.map(|(datum, at)| Problem::CarriedScalar(*datum, *at)));
        let order = ordered.iter().chain(sunk).map(|looped| looped.id).collect();
        self.plan.nests.insert(key, Nest { order, depth: group.len(), levels, tiled, scalars: verdict.scalars });
        self.block(body, &Context { free: below(lowest), taken_by: Some(outer.at), ..inner });
        true
    }

    fn choose_levels(
        &self,
        ordered: &[&Loop<At>],
        group: &[&Loop<At>],
        verdict: &Verdict<At>,
        context: &Context<At>,
        inner: &Context<At>,
    ) -> Vec<Rank> {
        let (region, outer, body) = (self.region, group[0], &group[group.len() - 1].body);
        let calls = actions(body).flat_map(|action| &action.calls).map(|call| (call.level, 1));
        let needed =
            loops(body).flat_map(|inner| self.levels_of(inner, context)).copied().chain(calls).max().unwrap_or(SEQ);
        let has_room = |rank: Rank| needed < rank && rank <= context.free;
        let mut levels = self.levels_of(outer, context).to_vec();
        let is_marked = outer.clauses.origin != Origin::Unmarked;
        let keeps_state = !verdict.carried.is_empty() || self.writes_gang_array(outer);
        let may_add_gangs = context.alone && (region.is_kernels() || !region.has_num_gangs) && has_room(GANG);
        let index = ordered[ordered.len() - 1].index();
        if levels.is_empty() {
            let is_shared_out = is_marked && self.order_of(outer) == Order::Independent && !region.is_kernels();
            let gang = may_add_gangs || is_shared_out && has_room(GANG);
            let vector = has_room(VECTOR)
                && !(gang && keeps_state)
                && (gang || is_marked || !group.iter().all(|looped| is_short(looped)))
                && (outer.clauses.tiled || !self.prefers_inner(body, index, false, inner));
            let has_workers = region.has_num_workers || region.kind == RegionKind::Routine(Level::Worker);
            let worker = has_workers && has_room(WORKER) && gang == vector && (vector || is_marked);
            levels.extend(
                [(gang, GANG), (worker, WORKER), (vector, VECTOR)].into_iter().filter(|one| one.0).map(|one| one.1),
            );
        } else if levels.iter().all(|rank| *rank < GANG) {
            levels.extend((may_add_gangs && !keeps_state).then_some(GANG));
        } else if levels == [GANG] && context.alone && has_room(VECTOR) && !keeps_state {
            let has_arrays = verdict.scalars.private.iter().any(|datum| !region.data[*datum].scalar);
            // A reduced variable that is plainly assigned would count the lanes.
            let is_own = |one: &Reduction| {
                let class = classify(&Steps::of(body, one.datum, false), one.datum);
                !self.shared.contains(&one.datum) || matches!(class, Class::WriteOnly | Class::Private { .. })
            };
            let is_light = !has_arrays && !verdict.scalars.reductions.iter().any(is_own);
            levels.extend((is_light && !self.prefers_inner(body, index, true, inner)).then_some(VECTOR));
        }
        levels.sort_unstable_by(|a, b| b.cmp(a));
        levels.dedup();
        levels
    }
}

fn with_body<At: Copy>(looped: &Loop<At>, body: Vec<Node<At>>) -> Loop<At> {
    let Loop { id, at, header, counter, clauses, left_early, .. } = looped;
    Loop {
        id: *id,
        at: *at,
        header: header.clone(),
        counter: counter.clone(),
        clauses: clauses.clone(),
        left_early: *left_early,
        body,
    }
}
