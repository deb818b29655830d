//! Whether two iterations of a loop may touch the same memory.
//!
//! Two subscripts are equal when their difference is zero. That is disproved by divisibility (the GCD test), or by
//! bounding the difference away from zero, given that one iteration is the later. The bounds are symbolic, so this covers
//! the ZIV and SIV tests and triangular nests.

use std::collections::BTreeMap;

use super::*;

/// A reference, with scalars in its subscripts replaced by the values that they are known to have.
pub(super) struct Access<'a, At> {
    pub reference: &'a Reference<At>,
    pub path: Vec<Selector>,
    /// The counted loops around it, outermost first.
    pub counters: Vec<Counter>,
    /// The conditions around it, and those of the jumps that would skip it.
    pub guard: Guard,
}

/// The accesses in `block`, but for those to variables that are private to something within it.
pub(super) fn accesses<'a, At>(region: &Region<At>, block: &'a [Node<At>]) -> Vec<Access<'a, At>> {
    let mut collector = Collector { region, found: Vec::new(), counters: Vec::new(), hidden: Vec::new() };
    collector.block(block, &mut BTreeMap::new(), Guard { constraints: Vec::new(), is_exact: true });
    collector.found
}

type Known = BTreeMap<Datum, Affine>;

struct Collector<'r, 'a, At> {
    region: &'r Region<At>,
    found: Vec<Access<'a, At>>,
    counters: Vec<Counter>,
    hidden: Vec<Datum>,
}

fn contains_jump<At>(node: &Node<At>) -> bool {
    matches!(node, Node::Jump { .. }) || node.blocks().iter().flatten().any(contains_jump)
}

fn resolved(value: Option<&Affine>, known: &Known) -> Option<Affine> {
    value?.map(|atom| match atom {
        Atom::Scalar(datum) if known.contains_key(&datum) => known.get(&datum).cloned(),
        _ => Some(Affine::atom(atom)),
    })
}

impl<'a, At> Collector<'_, 'a, At> {
    fn forget(&self, changing: &Data, known: &mut Known) {
        known.retain(|datum, value| !changing.contains(datum) && self.region.is_steady(value, changing));
    }

    /// `outer`, narrowed by entry `index` of a test's guards. A constraint on anything in `changing` is dropped.
    fn narrow_guard(&self, outer: &Guard, test: &Action<At>, index: usize, known: &Known, changing: &Data) -> Guard {
        let own = test.guards.get(index).cloned().unwrap_or_default();
        let mut guard = Guard { constraints: outer.constraints.clone(), is_exact: outer.is_exact && own.is_exact };
        for constraint in &own.constraints {
            match resolved(Some(constraint), known).filter(|value| self.region.is_steady(value, changing)) {
                Some(constraint) => guard.constraints.push(constraint),
                None => guard.is_exact = false,
            }
        }
        guard
    }

    fn block(&mut self, block: &'a [Node<At>], known: &mut Known, mut guard: Guard) {
        for (position, node) in block.iter().enumerate() {
            let changing = written(std::slice::from_ref(node));
            if matches!(node, Node::Loop(looped) if looped.counter.is_none()) {
                self.forget(&changing, known);
            }
            node.action().into_iter().for_each(|action| self.action(action, known, &guard));
            let before = known.clone();
            self.forget(&changing, known);
            let (hidden, counters) = (self.hidden.len(), self.counters.len());
            match node {
                Node::Action(Action { defines: Some((datum, value)), .. }) => {
                    let value = resolved(Some(value), &before).filter(|value| self.region.is_steady(value, &changing));
                    known.extend(value.map(|value| (*datum, value)));
                }
                Node::Label => {
                    known.clear();
                    guard = Guard::default();
                }
                Node::Branch(branch) => self.hidden.extend(&branch.locals),
                Node::Loop(looped) => {
                    self.hidden.extend(&looped.clauses.private);
                    let limit = |limit: &Option<Affine>| {
                        resolved(limit.as_ref(), &before).filter(|limit| self.region.is_steady(limit, &changing))
                    };
                    let counter = looped.counter.as_ref();
                    let counter =
                        counter.map(|own| Counter { first: limit(&own.first), last: limit(&own.last), ..*own });
                    self.counters.extend(counter);
                }
                Node::Action(_) | Node::Jump { .. } | Node::Mark(_) => {}
            }
            for (index, inner) in node.blocks().iter().enumerate() {
                let inner_guard = match node {
                    Node::Branch(branch) if branch.arms.len() > 1 || !branch.complete => {
                        self.narrow_guard(&guard, &branch.test, index, &before, &changing)
                    }
                    Node::Loop(looped) if looped.counter.is_none() || looped.left_early.is_some() => {
                        Guard { is_exact: false, ..guard.clone() }
                    }
                    _ => guard.clone(),
                };
                self.block(inner, &mut known.clone(), inner_guard);
            }
            match node {
                Node::Branch(branch) if node.is_conditional_jump() => {
                    guard = self.narrow_guard(&guard, &branch.test, 1, &before, &written(&block[position..]));
                }
                _ => guard.is_exact &= !contains_jump(node),
            }
            self.hidden.truncate(hidden);
            self.counters.truncate(counters);
        }
    }

    fn action(&mut self, action: &'a Action<At>, known: &Known, guard: &Guard) {
        for reference in action.references.iter().filter(|reference| reference.mode != Mode::Inquire) {
            if self.hidden.contains(&reference.datum) && !reference.place.points {
                continue;
            }
            let resolve = |selector: &Selector| match selector {
                Selector::Element(all) => {
                    Selector::Element(all.iter().map(|at| resolved(at.as_ref(), known)).collect())
                }
                member => member.clone(),
            };
            let path = reference.place.path.iter().map(resolve).collect();
            self.found.push(Access { reference, path, counters: self.counters.clone(), guard: guard.clone() });
        }
    }
}

/// A quantity in the equation of two accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Unknown {
    /// The same in both iterations.
    Steady(Atom),
    /// A loop's index at the first access, or at the second.
    Index(Datum, bool),
}

pub(super) struct Tester<'a, At> {
    region: &'a Region<At>,
    counter: Counter,
    /// What differs among the loop's iterations, or within one.
    changing: Data,
}

impl Counter {
    /// The greatest or the least value of its index.
    pub(super) fn extreme(&self, greatest: bool) -> Option<&Affine> {
        if (self.step? > 0) == greatest { self.last.as_ref() } else { self.first.as_ref() }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl<'a, At> Tester<'a, At> {
    pub fn new(region: &'a Region<At>, counter: &Counter, body: &[Node<At>]) -> Self {
        let mut changing = written(body);
        changing.insert(counter.index);
        let stores: Vec<_> = references(body).filter(|one| one.mode.writes() && one.place.may_be_shared()).collect();
        let is_reached = |one: &&Reference<At>| {
            stores.iter().any(|store| store.place.base == one.place.base || store.place.may_alias(&one.place))
        };
        changing.extend(references(body).filter(is_reached).map(|one| one.datum));
        let limit = |limit: &Option<Affine>| limit.clone().filter(|limit| region.is_steady(limit, &changing));
        let counter = Counter { first: limit(&counter.first), last: limit(&counter.last), ..*counter };
        Tester { region, counter, changing }
    }

    /// Why different iterations may reach one location through `a` and `b`.
    pub fn conflict(&self, a: &Access<At>, b: &Access<At>) -> Option<DependenceKind> {
        let (first, second) = (&a.reference.place, &b.reference.place);
        let is_fixed = |selector: &Selector| match selector {
            Selector::Member(_) => true,
            Selector::Element(all) => {
                all.iter().all(|at| at.as_ref().is_some_and(|at| self.region.is_steady(at, &self.changing)))
            }
        };
        let (lead, other_lead) = (&a.path[..first.through], &b.path[..second.through]);
        let same_object = first.base == second.base && lead == other_lead && lead.iter().all(is_fixed);
        if !same_object && first.may_alias(second) && (first.base != second.base || first.through + second.through > 0)
        {
            return Some(DependenceKind::Alias(b.reference.datum));
        }
        if first.base != second.base {
            return None;
        }
        let (mut equations, mut is_affine) = (Vec::new(), true);
        for pair in a.path.iter().zip(&b.path) {
            match pair {
                (Selector::Member(one), Selector::Member(other)) if one != other => return None,
                (Selector::Member(_), Selector::Member(_)) => {}
                (Selector::Element(ones), Selector::Element(others)) => {
                    for (one, other) in ones.iter().zip(others) {
                        let sides = self.unknowns(one.as_ref(), a, false).zip(self.unknowns(other.as_ref(), b, true));
                        let difference = sides.and_then(|(one, other)| one.plus(-1, &other));
                        is_affine &= difference.is_some();
                        equations.extend(difference);
                    }
                }
                _ => break,
            }
        }
        let never_zero = |difference: &Affine<Unknown>, later: bool| {
            [1, -1].into_iter().any(|sign| {
                let least = difference.times(sign).and_then(|signed| self.least(signed, [a, b], later));
                least.is_some_and(|least| least > 0)
            })
        };
        let apart = equations.iter().any(|difference| self.is_indivisible(difference, [a, b]))
            || [false, true].into_iter().all(|later| equations.iter().any(|difference| never_zero(difference, later)));
        match apart {
            true => None,
            false if self.is_scratch(a) && self.is_scratch(b) => Some(DependenceKind::Scratch),
            false if is_affine => Some(DependenceKind::Subscripts),
            false => Some(DependenceKind::Unknown),
        }
    }

    /// It reaches the same elements in every iteration.
    pub fn is_scratch(&self, access: &Access<At>) -> bool {
        let index = Unknown::Index(self.counter.index, false);
        let ignores_index =
            |at: Option<&Affine>| self.unknowns(at, access, false).is_some_and(|at| at.factor(index) == 0);
        let follows_limits = |at: &Affine| {
            let mut used = access.counters.iter().filter(|inner| at.factor(Atom::Scalar(inner.index)) != 0);
            used.all(|inner| ignores_index(inner.first.as_ref()))
        };
        access.path.iter().all(|selector| match selector {
            Selector::Member(_) => true,
            Selector::Element(all) => all.iter().all(|at| ignores_index(at.as_ref()) && at.iter().all(follows_limits)),
        })
    }

    fn unknowns(&self, value: Option<&Affine>, access: &Access<At>, side: bool) -> Option<Affine<Unknown>> {
        let counts = |datum| self.counter.index == datum || access.counters.iter().any(|inner| inner.index == datum);
        value?.map(|atom| match atom {
            Atom::Scalar(datum) if counts(datum) => Some(Affine::atom(Unknown::Index(datum, side))),
            _ => (!self.region.varies(atom, &self.changing)).then(|| Affine::atom(Unknown::Steady(atom))),
        })
    }

    /// No integers make it zero, once each index is counted in steps from its start.
    fn is_indivisible(&self, difference: &Affine<Unknown>, sides: [&Access<At>; 2]) -> bool {
        let mut counted = difference.clone();
        for (side, access) in [false, true].into_iter().zip(sides) {
            for counter in access.counters.iter().rev().chain([&self.counter]) {
                let index = Unknown::Index(counter.index, side);
                let start = self.unknowns(counter.first.as_ref(), access, side).zip(counter.step);
                let value = start.and_then(|(start, step)| start.plus(step, &Affine::atom(index)));
                counted = value.and_then(|value| counted.clone().replace(index, &value)).unwrap_or(counted);
            }
        }
        match counted.terms.values().fold(0, |divisor, factor| gcd(divisor, factor.unsigned_abs())) {
            0 => counted.constant != 0,
            divisor => !counted.constant.unsigned_abs().is_multiple_of(divisor),
        }
    }

    /// A constant that `value` is not below, when side `later` has the greater index.
    fn least(&self, mut value: Affine<Unknown>, sides: [&Access<At>; 2], later: bool) -> Option<i64> {
        let at_extreme = |value: Affine<Unknown>, counter: &Counter, side: bool| {
            let index = Unknown::Index(counter.index, side);
            match value.factor(index) {
                0 => Some(value),
                factor => {
                    let extreme = self.unknowns(counter.extreme(factor < 0), sides[usize::from(side)], side)?;
                    value.replace(index, &extreme)
                }
            }
        };
        for (side, access) in [false, true].into_iter().zip(sides) {
            value = access.counters.iter().rev().try_fold(value, |value, inner| at_extreme(value, inner, side))?;
        }
        let [greater, lesser] = [later, !later].map(|side| Unknown::Index(self.counter.index, side));
        let gap = self.counter.step.map_or(Some(1), i64::checked_abs)?;
        let finish = |value: Affine<Unknown>| {
            let short_of_last = value.factor(lesser).min(0).checked_mul(gap)?;
            at_extreme(value, &self.counter, !later)?.as_constant()?.checked_sub(short_of_last)
        };
        let by_limits = at_extreme(value.clone(), &self.counter, later).and_then(finish);
        let next = Affine { constant: gap, ..Affine::atom(lesser) };
        let by_order =
            Some(value).filter(|value| value.factor(greater) > 0).and_then(|value| value.replace(greater, &next));
        by_limits.max(by_order.and_then(finish))
    }
}

impl Place {
    /// Another name may reach it.
    fn may_be_shared(&self) -> bool {
        self.points || self.pointed_at || self.overlaid || !self.path.is_empty()
    }
}

/// How many references in `block` to arrays of several dimensions move to the next element as `index` does.
pub(super) fn unit_strides<At>(region: &Region<At>, block: &[Node<At>], index: Datum) -> usize {
    let (atom, alone) = (Atom::Scalar(index), Data::from([index]));
    let walks = |access: &Access<At>| {
        let elements =
            access.path.iter().rev().find_map(|one| if let Selector::Element(all) = one { Some(all) } else { None });
        let Some((Some(first), rest)) = elements.and_then(|all| all.split_first()) else {
            return false;
        };
        // A vector stands for a matrix when its subscript has other terms.
        let is_flattened =
            first.terms.iter().any(|(other, factor)| matches!(other, Atom::Formula(_)) || factor.abs() > 1);
        first.factor(atom).abs() == 1
            && (!rest.is_empty() || is_flattened)
            && rest.iter().flatten().all(|other| region.is_steady(other, &alone))
    };
    accesses(region, block).iter().filter(|access| walks(access)).count()
}

/// Every iteration of the loop updates one place atomically, so that lanes which ran them together would take turns.
pub(super) fn contends<At>(region: &Region<At>, looped: &Loop<At>) -> bool {
    let mut changing = written(&looped.body);
    changing.extend(looped.index());
    let is_steady = |selector: &Selector| match selector {
        Selector::Member(_) => true,
        Selector::Element(all) => all.iter().all(|one| one.as_ref().is_some_and(|it| region.is_steady(it, &changing))),
    };
    let is_contended =
        |access: &Access<At>| matches!(access.reference.mode, Mode::Atomic { .. }) && access.path.iter().all(is_steady);
    accesses(region, &looped.body).iter().any(is_contended)
}
