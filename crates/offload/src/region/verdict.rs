//! Whether one loop can run in parallel, and how its iterations then keep their scalars.

use super::dependence::{Tester, accesses};
use super::flow::{Steps, always_assigns, exposed, stores_unconditionally};
use super::*;
use crate::{Class, Operator, classify};

/// A loop, or several collapsed, and what is known around it.
pub(super) struct Candidate<'a, At> {
    pub region: &'a Region<At>,
    /// The innermost one.
    pub looped: &'a Loop<At>,
    pub indices: Data,
    pub private: Vec<Datum>,
    /// Named by its own clauses.
    pub reductions: Vec<(Operator, Datum)>,
    /// Named around it.
    pub spanning: &'a [(Operator, Datum)],
    pub live_after: &'a Data,
    /// The variables of which all gangs see one copy.
    pub shared: &'a Data,
    /// The user vouches that its iterations are independent.
    pub vouched: bool,
    /// As in [`Clauses`], for any of the loops.
    pub is_concurrent: bool,
}

pub(super) struct Verdict<At> {
    pub scalars: Scalars,
    /// A use that sees an earlier iteration's value, in a loop that is vouched for.
    pub carried: Vec<(Datum, At)>,
}

enum Keeping<At> {
    Private,
    Copy { initialised: bool, stored: Stored },
    Reduced(Reduction),
    InPlace,
    Carried(At),
}

/// The loops of a tight nest may run in any order, with no private copies and only the reductions that they name.
pub fn is_order_free<At: Copy>(region: &Region<At>, nest: &[Node<At>]) -> bool {
    let reduced = loops(nest).flat_map(|looped| &looped.clauses.reductions).map(|(_, datum)| *datum);
    let counted: Data = loops(nest).filter_map(Loop::index).chain(reduced).collect();
    let changing = written(nest);
    loops(nest)
        .all(|looped| looped.is_steady(&(&changing - &counted)) && check_memory(region, looped, &counted).is_ok())
}

/// The first of a concurrent loop's [`Clauses::scratch`] variables, as the reason that it runs sequentially.
pub(super) fn find_scratch_obstacle<At: Copy>(looped: &Loop<At>) -> Option<Obstacle<At>> {
    let datum = *looped.clauses.scratch.first()?;
    let find_use = |writes: bool| {
        let mut uses = references(&looped.body).filter(|one| one.datum == datum && one.mode != Mode::Inquire);
        uses.find(|one| one.mode.writes() == writes).map_or(looped.at, |one| one.at)
    };
    Some(Obstacle::Dependence { datum, write: find_use(true), other: find_use(false), kind: DependenceKind::Scratch })
}

/// Checks all but the variables that are `settled`.
fn check_memory<At: Copy>(region: &Region<At>, looped: &Loop<At>, settled: &Data) -> Result<(), Obstacle<At>> {
    let counter = looped.counter.as_ref().ok_or(Obstacle::NotCounted)?;
    let mut all = accesses(region, &looped.body);
    let is_visible = |reference: &Reference<At>| region.data[reference.datum].global || reference.place.pointed_at;
    let changes_globals = all.iter().any(|access| access.reference.mode.writes() && is_visible(access.reference));
    for action in actions(&looped.body) {
        if let Some((what, at)) = action.ordered {
            return Err(Obstacle::Ordered(what, at));
        }
        if let Some(call) = action.calls.iter().find(|call| !call.pure || changes_globals) {
            return Err(Obstacle::Call(call.name.clone(), call.at));
        }
    }
    all.retain(|access| !settled.contains(&access.reference.datum) || access.reference.place.pointed_at);
    let tester = Tester::new(region, counter, &looped.body);
    for write in all.iter().filter(|access| access.reference.mode.writes()) {
        // A read explains more than the write's conflict with itself.
        let (reads, writes): (Vec<_>, Vec<_>) = all.iter().partition(|access| !access.reference.mode.writes());
        for other in reads.into_iter().chain(writes) {
            let (one, two) = (write.reference, other.reference);
            let commute = one.mode == two.mode && one.mode == Mode::Atomic { commutes: true };
            if commute || one.datum == two.datum && settled.contains(&one.datum) && !one.place.points {
                continue;
            }
            if let Some(mut kind) = tester.conflict(write, other) {
                // An array that is read first is a running total, which no private copy would mend.
                let first = all.iter().find(|access| access.reference.datum == one.datum);
                if kind == DependenceKind::Scratch && first.is_some_and(|first| first.reference.mode != Mode::Write) {
                    kind = DependenceKind::Subscripts;
                }
                return Err(Obstacle::Dependence { datum: one.datum, write: one.at, other: two.at, kind });
            }
        }
    }
    Ok(())
}

impl<At: Copy> Candidate<'_, At> {
    pub fn judge(&self) -> Result<Verdict<At>, Obstacle<At>> {
        let Candidate { region, looped, .. } = *self;
        let counter = looped.counter.as_ref().ok_or(Obstacle::NotCounted)?;
        if let Some(at) = looped.left_early {
            return Err(Obstacle::LeftEarly(at));
        }
        if !self.vouched && self.live_after.contains(&counter.index) {
            return Err(Obstacle::LastValue(counter.index, looped.at));
        }
        let mut verdict = Verdict { scalars: Scalars::default(), carried: Vec::new() };
        let Scalars { private, copies, reductions } = &mut verdict.scalars;
        private.extend(self.private.iter().filter(|datum| !self.indices.contains(datum)));
        reductions.extend(self.reductions.iter().map(|&(operator, datum)| Reduction {
            operator,
            datum,
            implicit: false,
        }));
        let mut settled: Data = self.reductions.iter().map(|(_, datum)| *datum).collect();
        settled.extend(self.private.iter().chain(&self.indices));
        for node in nodes(&looped.body) {
            settled.extend(if let Node::Branch(branch) = node { &branch.locals[..] } else { &[] });
        }
        let exposed = exposed(&looped.body);
        for datum in &written(&looped.body) - &settled {
            match self.keeping(datum, exposed.contains(&datum))? {
                Keeping::InPlace => continue,
                Keeping::Private => private.push(datum),
                Keeping::Copy { initialised, stored } => copies.push(OwnCopy { datum, initialised, stored }),
                Keeping::Reduced(reduction) => reductions.push(reduction),
                Keeping::Carried(at) => verdict.carried.push((datum, at)),
            }
            settled.insert(datum);
        }
        if !self.vouched {
            check_memory(region, looped, &settled)?;
        }
        Ok(verdict)
    }

    /// `is_exposed`: an iteration may read `datum` before it assigns it, as when an inner loop has no iterations.
    fn keeping(&self, datum: Datum, is_exposed: bool) -> Result<Keeping<At>, Obstacle<At>> {
        let (variable, body) = (&self.region.data[datum], &self.looped.body[..]);
        let uses: Vec<_> = references(body).filter(|reference| reference.datum == datum).collect();
        let write = uses.iter().find(|reference| reference.mode.writes()).map_or(self.looped.at, |first| first.at);
        let carried = |other| Obstacle::Dependence { datum, write, other, kind: DependenceKind::Scalar };
        let class = classify(&Steps::of(body, datum, !self.vouched), datum);
        let spanning = self.spanning.iter().rev().find(|(_, reduced)| *reduced == datum).map(|(operator, _)| *operator);
        let reduced = |operator| Keeping::Reduced(Reduction { operator, datum, implicit: spanning != Some(operator) });
        Ok(match (class, spanning) {
            (Class::ReadOnly, _) => Keeping::InPlace,
            _ if uses.iter().any(|reference| reference.mode.is_atomic()) => Keeping::InPlace,
            (Class::Reduction(operator), _) if self.vouched || !variable.is_aliased => reduced(operator),
            _ if variable.is_aliased && (self.is_concurrent || !self.vouched) => return Err(carried(write)),
            (_, Some(operator)) if self.vouched && !matches!(class, Class::Private { .. }) => reduced(operator),
            (_, Some(_)) if !variable.scalar => return Err(carried(write)),
            _ if !variable.scalar || variable.is_aliased => Keeping::InPlace,
            (Class::Private { .. } | Class::WriteOnly, _) if !self.live_after.contains(&datum) => match is_exposed {
                true => Keeping::Copy { initialised: true, stored: Stored::Never },
                false => Keeping::Private,
            },
            (Class::Private { .. } | Class::WriteOnly, _) => {
                match (self.last_value(datum, is_exposed), uses.first().map(|one| one.mode)) {
                    _ if variable.counts && self.vouched => Keeping::Private,
                    (Some(last), _) => last,
                    (_, Some(mode @ Mode::Saturate(operator))) if uses.iter().all(|one| one.mode == mode) => {
                        reduced(operator)
                    }
                    _ if !self.vouched => return Err(Obstacle::LastValue(datum, write)),
                    _ if matches!(class, Class::WriteOnly) => Keeping::InPlace,
                    _ => Keeping::Copy { initialised: is_exposed, stored: Stored::WhenAssigned },
                }
            }
            (Class::Carried(at) | Class::Doubtful(at), _) if !self.vouched => return Err(carried(at)),
            (Class::FirstPrivate, _) if !self.vouched => {
                let call = actions(body).flat_map(|action| &action.calls).next();
                return Err(call.map_or(carried(write), |call| Obstacle::Call(call.name.clone(), call.at)));
            }
            _ if self.shared.contains(&datum) && variable.home != Home::Host && !self.is_concurrent => Keeping::InPlace,
            // A single iteration of a concurrent loop may read the outer value and replace it.
            (Class::Carried(at), _) if !self.is_concurrent || stores_unconditionally(body, datum) => {
                Keeping::Carried(at)
            }
            _ if self.live_after.contains(&datum) => Keeping::Copy { initialised: true, stored: Stored::WhenAssigned },
            _ => Keeping::Copy { initialised: true, stored: Stored::Never },
        })
    }

    /// The last iteration can store the value that running in order would leave.
    fn last_value(&self, datum: Datum, is_exposed: bool) -> Option<Keeping<At>> {
        let mut innermost = self.looped;
        let mut indices = self.indices.clone();
        while let Some(inner) = innermost.tight_inner(&indices) {
            indices.extend(innermost.index());
            innermost = inner;
        }
        let jumps = nodes(&self.looped.body).iter().any(|node| matches!(node, Node::Jump { .. }));
        let is_sure =
            !jumps && self.looped.is_steady(&written(&self.looped.body)) && always_assigns(&innermost.body, datum);
        // An inner loop of no iterations leaves the first value.
        let initialised = is_exposed || innermost.id != self.looped.id;
        is_sure.then_some(Keeping::Copy { initialised, stored: Stored::ByLastIteration })
    }
}
