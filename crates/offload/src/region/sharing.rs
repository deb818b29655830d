//! Where each variable of a region lives: in each gang, or on the device under a data clause.

use std::collections::BTreeMap;

use super::flow::{Steps, exposed};
use super::*;
use crate::acc::{Compute, DataAction, DefaultData, Level, Order};
use crate::{Class, Operator, classify};

/// The variables of which all gangs see one copy.
pub(super) fn shared_data<At: Copy>(region: &Region<At>) -> Data {
    let atomic: Data = references(&region.body).filter(|one| one.mode.is_atomic()).map(|one| one.datum).collect();
    let assigned = written(&region.body);
    let is_shared = |datum: &Datum| {
        let variable = &region.data[*datum];
        match variable.home {
            _ if variable.counts => false,
            Home::Private | Home::FirstPrivate => false,
            Home::Named | Home::Visible | Home::Device => true,
            Home::Host => {
                !variable.scalar
                    || variable.by_address
                    || region.is_kernels()
                    || atomic.contains(datum)
                    || region.reductions.iter().any(|(_, reduced)| reduced == datum)
                    || assigned.contains(datum) && is_reduced_for_host(region, &region.body, *datum)
            }
        }
    };
    (0..region.data.len()).filter(is_shared).collect()
}

/// An outermost loop reduces the scalar, so that the total can only be meant for the host.
fn is_reduced_for_host<At: Copy>(region: &Region<At>, block: &[Node<At>], datum: Datum) -> bool {
    let is_reduction = |block| matches!(classify(&Steps::of(block, datum, false), datum), Class::Reduction(_));
    block.iter().any(|node| {
        if let Node::Loop(looped) = node {
            let Clauses { origin, levels, order, private, reductions, .. } = &looped.clauses;
            let is_named = reductions.iter().any(|(_, reduced)| *reduced == datum);
            let is_parallel = region.kind == RegionKind::Compute(Compute::Parallel) && *order != Some(Order::Seq);
            let spans_gangs = is_parallel
                && *origin != Origin::Unmarked
                && (levels.is_empty() || levels.iter().any(|(level, _)| *level == Level::Gang));
            if private.contains(&datum) {
                return false;
            }
            if is_named && (*origin == Origin::Combined || spans_gangs)
                || (is_named || is_parallel) && is_reduction(&region.body)
            {
                return true;
            }
            if spans_gangs {
                return is_reduction(&looped.body);
            }
        }
        node.blocks().iter().any(|inner| is_reduced_for_host(region, inner, datum))
    })
}

/// What a kernel uses that is not private to a loop or a block within it.
struct Uses<'a, At> {
    plan: &'a Plan<At>,
    hidden: Vec<Datum>,
    /// The first use of each, and its strongest: an inquiry, a read or a write.
    found: BTreeMap<Datum, (At, Mode)>,
    /// What is used other than as the way to a member.
    direct: Data,
    reductions: Vec<(Operator, Datum, Level)>,
}

impl<At: Copy> Uses<'_, At> {
    fn note(&mut self, datum: Datum, at: At, mode: Mode) {
        if !self.hidden.contains(&datum) {
            let (_, strongest) = self.found.entry(datum).or_insert((at, mode));
            if mode.writes() || *strongest == Mode::Inquire {
                *strongest = mode;
            }
        }
    }

    fn block(&mut self, block: &[Node<At>]) {
        for node in block {
            for reference in node.action().into_iter().flat_map(|action| &action.references) {
                if !self.hidden.contains(&reference.datum) {
                    let last = reference.members.last().copied().unwrap_or(reference.datum);
                    for datum in [reference.datum].iter().chain(&reference.members) {
                        self.note(*datum, reference.at, if *datum == last { reference.mode } else { Mode::Read });
                    }
                    self.direct.insert(last);
                }
            }
            let hidden = self.hidden.len();
            match node {
                Node::Branch(branch) => self.hidden.extend(&branch.locals),
                Node::Loop(looped) => self.enter(looped),
                _ => {}
            }
            node.blocks().iter().for_each(|inner| self.block(inner));
            self.hidden.truncate(hidden);
        }
    }

    fn enter(&mut self, looped: &Loop<At>) {
        self.hidden.extend(&looped.clauses.private);
        let Some(nest) = self.plan.nests.get(&looped.id) else {
            return looped.index().into_iter().for_each(|index| self.note(index, looped.at, Mode::Write));
        };
        let Scalars { private, copies, reductions } = &nest.scalars;
        for Reduction { operator, datum, .. } in reductions {
            self.note(*datum, looped.at, Mode::Write);
            if !self.hidden.contains(datum) {
                self.reductions.push((*operator, *datum, nest.levels[0].0));
            }
        }
        for copy in copies {
            self.note(copy.datum, looped.at, if copy.stored == Stored::Never { Mode::Read } else { Mode::Write });
        }
        self.hidden.extend(private.iter().copied().chain(copies.iter().map(|copy| copy.datum)));
        let members = loops(&looped.body).chain([looped]).filter(|inner| nest.order.contains(&inner.id));
        self.hidden.extend(members.filter_map(Loop::index));
    }
}

/// Completes each kernel's lists, and finds the implicit data clauses.
pub(super) fn share<At: Copy>(region: &Region<At>, needed_later: &[Data], shared: &Data, plan: &mut Plan<At>) {
    let mut kernels = std::mem::take(&mut plan.kernels);
    let mut resident =
        Uses { plan, hidden: Vec::new(), found: BTreeMap::new(), direct: Data::new(), reductions: Vec::new() };
    let mut unnamed = BTreeMap::new();
    for (kernel, needed_later) in kernels.iter_mut().zip(needed_later) {
        let block = kernel.block(region);
        let rewritten = kernel.host_loops(region).next().map(|looped| written(&looped.body)).unwrap_or_default();
        let mut uses =
            Uses { plan, hidden: Vec::new(), found: BTreeMap::new(), direct: Data::new(), reductions: Vec::new() };
        uses.block(block);
        let needed_first = exposed(block);
        for (&datum, &(at, mode)) in &uses.found {
            let variable = &region.data[datum];
            let named = region.reductions.iter().find(|(_, reduced)| *reduced == datum).map(|(operator, _)| *operator);
            let spread = uses.reductions.iter().find(|(_, reduced, _)| *reduced == datum);
            let is_plain = variable.home == Home::Host && variable.scalar && !variable.by_address && named.is_none();
            // `kernels` copies a scalar in and out, unless nothing could tell.
            let needs_no_copy = is_plain
                && region.is_kernels()
                && !variable.mapped_elsewhere
                && match mode.writes() {
                    true => !needed_first.contains(&datum) && !needed_later.contains(&datum),
                    false => {
                        !rewritten.contains(&datum)
                            && resident.found.get(&datum).is_none_or(|(_, earlier)| !earlier.writes())
                    }
                };
            if variable.home == Home::Host && !variable.counts && named.is_none() && spread.is_none() {
                unnamed.entry(datum).or_insert(at);
            }
            if !shared.contains(&datum) || needs_no_copy {
                let starts_set = variable.home != Home::Private && (needed_first.contains(&datum) || !variable.scalar);
                if starts_set { &mut kernel.firstprivate } else { &mut kernel.private }.push(datum);
                continue;
            }
            resident.note(datum, at, if named.is_some() { Mode::Write } else { mode });
            let only_reduces = || matches!(classify(&Steps::of(block, datum, false), datum), Class::Reduction(_));
            match (named, spread) {
                (Some(operator), _) => kernel.reductions.push((operator, datum)),
                (_, Some(_)) if kernel.width == Width::OneGang && variable.scalar && !only_reduces() => {
                    kernel.staged.push(datum)
                }
                (_, Some((operator, ..))) => kernel.reductions.push((*operator, datum)),
                _ => {}
            }
        }
        resident.direct.extend(uses.direct);
    }
    let Uses { found, direct, .. } = resident;
    plan.kernels = kernels;
    plan.implicit = implicit_clauses(region, &found, &direct);
    if region.default == Some(DefaultData::None) {
        let mut parts = Data::new();
        for reference in references(&region.body).filter(|reference| !reference.members.is_empty()) {
            let chain = || [&reference.datum].into_iter().chain(&reference.members);
            let is_covered = chain().any(|datum| region.data[*datum].home != Home::Host);
            parts.extend(chain().skip(usize::from(!is_covered)));
        }
        unnamed.retain(|datum, _| {
            !parts.contains(datum) && found.get(datum).is_none_or(|(_, mode)| *mode != Mode::Inquire)
        });
        plan.problems.extend(unnamed.into_iter().map(|(datum, at)| Problem::NoClause(datum, at)));
    }
}

fn implicit_clauses<At: Copy>(
    region: &Region<At>,
    found: &BTreeMap<Datum, (At, Mode)>,
    direct: &Data,
) -> Vec<Implicit<At>> {
    let stores: Vec<_> = references(&region.body).filter(|reference| reference.mode.writes()).collect();
    // Only the last clause to let go of a piece of memory copies it back.
    let is_changed_by_alias = |datum: Datum| {
        let mut own = references(&region.body).filter(|one| *one.members.last().unwrap_or(&one.datum) == datum);
        own.any(|one| {
            let is_other_name = |store: &Reference<At>| store.datum != one.datum && store.place.base == one.place.base;
            // A store to a structure, or through an element that varies, may reach the member.
            let is_to_parent =
                |store: &Reference<At>| store.members.len() <= one.members.len() && store.place.may_overlap(&one.place);
            stores.iter().any(|store| store.place.may_alias(&one.place) || is_other_name(store) || is_to_parent(store))
        })
    };
    let is_parent = |datum: Datum| references(&region.body).any(|one| one.datum == datum && !one.members.is_empty());
    let clause = |(&datum, &(at, mode)): (&Datum, &(At, Mode))| {
        let variable = &region.data[datum];
        let must_be_present =
            region.default == Some(DefaultData::Present) && variable.home == Home::Host && !variable.scalar;
        let action = match variable.home {
            Home::Host | Home::Visible if mode == Mode::Inquire => DataAction::NoCreate,
            _ if must_be_present && direct.contains(&datum) && (mode.writes() || !is_parent(datum)) => {
                DataAction::Present
            }
            Home::Host | Home::Visible if mode.writes() || is_changed_by_alias(datum) => DataAction::Copy,
            Home::Host | Home::Visible => DataAction::CopyIn,
            _ => return None,
        };
        Some(Implicit { datum, action, at })
    };
    found.iter().filter_map(clause).collect()
}
