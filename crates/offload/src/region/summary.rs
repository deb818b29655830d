//! A region as a front end describes it. `At` is its kind of source position.

use std::collections::BTreeSet;

use super::{Affine, Atom};
use crate::Operator;
use crate::acc::{Compute, DefaultData, Directive, Level, Order};

/// A position in [`Region::data`].
pub type Datum = usize;
pub type Data = BTreeSet<Datum>;

#[derive(Clone, Debug)]
pub struct Region<At> {
    pub kind: RegionKind,
    pub data: Vec<Variable>,
    /// What each [`Atom::Formula`] reads.
    pub formulas: Vec<Data>,
    /// One node for each statement.
    pub body: Vec<Node<At>>,
    pub default: Option<DefaultData>,
    pub reductions: Vec<(Operator, Datum)>,
    pub has_num_gangs: bool,
    pub has_num_workers: bool,
    /// In `parallel`, a loop without a directive runs in order.
    pub keeps_unmarked_loops: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Compute(Compute),
    Routine(Level),
}

/// A variable, or a member whose data lies outside its parent.
#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub name: String,
    /// One number or truth value.
    pub scalar: bool,
    pub home: Home,
    /// It is a scalar that takes an implicit data clause as an array does.
    pub by_address: bool,
    /// A data directive that is not visible here names it.
    pub mapped_elsewhere: bool,
    /// A routine can reach it without being passed it.
    pub global: bool,
    /// Code after the region may read it.
    pub outlives: bool,
    /// The host reads it after the region, with no possible store in between: see [`super::certain_reads_at_marks`].
    pub is_read_by_host: bool,
    /// The region may also access this scalar through another name or in a callee, so no loop can keep a copy of it.
    pub is_aliased: bool,
    /// The language gives each thread its own, since it counts a loop.
    pub counts: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Home {
    /// No clause names it.
    #[default]
    Host,
    /// A data clause of this construct names it.
    Named,
    /// A visible `data` or `declare` directive names it.
    Visible,
    /// Device code can reach it where it is.
    Device,
    /// By a clause of this construct, or as a routine's own variable.
    Private,
    FirstPrivate,
}

#[derive(Clone, Debug)]
pub enum Node<At> {
    Action(Action<At>),
    Loop(Box<Loop<At>>),
    Branch(Branch<At>),
    /// To the end of a loop or of its iteration, or else to a label.
    Jump {
        to_label: bool,
    },
    Label,
    /// A place for [`super::live_at_marks`] to tell of.
    Mark(usize),
}

#[derive(Clone, Debug)]
pub struct Action<At> {
    /// In the order of their use.
    pub references: Vec<Reference<At>>,
    pub calls: Vec<Call<At>>,
    /// Something that must happen in order, such as "input or output".
    pub ordered: Option<(&'static str, At)>,
    /// The value that it gives an integer scalar.
    pub defines: Option<(Datum, Affine)>,
    /// For the test of a [`Branch`]: what is known in each arm, and then where no arm runs. Missing ones are unknown.
    pub guards: Vec<Guard>,
}

/// A condition under which statements run.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// None of these is negative.
    pub constraints: Vec<Affine>,
    /// The statements run whenever the constraints hold.
    pub is_exact: bool,
}

impl<At> Default for Action<At> {
    fn default() -> Self {
        Action { references: Vec::new(), calls: Vec::new(), ordered: None, defines: None, guards: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Call<At> {
    pub at: At,
    pub name: String,
    pub level: Level,
    /// It changes nothing but its arguments.
    pub pure: bool,
}

/// At most one arm runs, and exactly one if it is `complete`.
#[derive(Clone, Debug)]
pub struct Branch<At> {
    pub test: Action<At>,
    pub arms: Vec<Vec<Node<At>>>,
    pub complete: bool,
    /// Variables that exist only within it.
    pub locals: Vec<Datum>,
}

#[derive(Clone, Debug)]
pub struct Loop<At> {
    pub id: usize,
    pub at: At,
    /// What its limits or its condition evaluate.
    pub header: Action<At>,
    pub counter: Option<Counter>,
    pub clauses: Clauses,
    /// A jump out of it.
    pub left_early: Option<At>,
    pub body: Vec<Node<At>>,
}

#[derive(Clone, Debug)]
pub struct Counter {
    pub index: Datum,
    pub first: Option<Affine>,
    pub last: Option<Affine>,
    pub step: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub struct Clauses {
    pub origin: Origin,
    /// Each with its dimension.
    pub levels: Vec<(Level, u8)>,
    pub order: Option<Order>,
    /// How many loops within it are collapsed or tiled with it.
    pub joins: usize,
    pub tiled: bool,
    pub private: Vec<Datum>,
    pub reductions: Vec<(Operator, Datum)>,
    /// Its iterations may run in any order, but each may define a shared variable and then use that value.
    pub is_concurrent: bool,
    /// The arrays and structures that several iterations of a concurrent loop use in that way.
    pub scratch: Vec<Datum>,
    /// The host could run it, and launch kernels for its body. That has one node for each statement, and its only
    /// jumps out of a statement are [`Node::is_conditional_jump`]s to this loop's end, which the host can test.
    pub may_run_on_host: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// It has no directive, though the language may give it clauses.
    #[default]
    Unmarked,
    Directive,
    /// Its directive is the compute construct's.
    Combined,
}

#[derive(Clone, Debug)]
pub struct Reference<At> {
    pub at: At,
    pub datum: Datum,
    /// The members that it goes through, outermost first.
    pub members: Vec<Datum>,
    pub mode: Mode,
    /// It is all of `datum`.
    pub whole: bool,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Only its shape or status is asked.
    Inquire,
    Read,
    Write,
    /// It is assigned the constant that this operator cannot change, as `true` is for `or`.
    Saturate(Operator),
    /// `x = x op e`.
    Update(Operator),
    /// To a routine that may read it, write it or both.
    Lend,
    AtomicRead,
    /// It is an update whose order nothing observes if it `commutes`.
    Atomic {
        commutes: bool,
    },
}

/// Where in memory a reference is.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The variable that `path` starts from.
    pub base: Datum,
    pub path: Vec<Selector>,
    /// How many selectors lead up to the last pointer.
    pub through: usize,
    /// It may be in any memory that is `pointed_at`.
    pub points: bool,
    pub pointed_at: bool,
    /// It may be in any memory that is `overlaid`.
    pub overlaid: bool,
    /// Pointers reach only memory of their own type. `None` matches any.
    pub ty: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Member(usize),
    /// Subscripts, the contiguous one first. `None` is a range, or anything else that is not affine.
    Element(Vec<Option<Affine>>),
}

impl RegionKind {
    /// The user promises that the iterations of a loop with these clauses are independent, and it may be spread.
    pub fn vouches_for(self, clauses: &Clauses) -> bool {
        let can_spread = !matches!(self, RegionKind::Compute(Compute::Serial) | RegionKind::Routine(Level::Seq));
        let order = clauses.order.unwrap_or(self.directives_order());
        can_spread && clauses.origin != Origin::Unmarked && order == Order::Independent
    }

    /// What a `loop` directive without `seq`, `auto` or `independent` means.
    pub(super) fn directives_order(self) -> Order {
        if self == RegionKind::Compute(Compute::Kernels) { Order::Auto } else { Order::Independent }
    }
}

impl Clauses {
    /// All that a directive says but for its variables.
    pub fn of<E>(directive: &Directive<E>, origin: Origin) -> Clauses {
        Clauses {
            origin,
            levels: directive.spread.iter().map(|spread| (spread.level, spread.dimension)).collect(),
            order: directive.order,
            joins: directive.depth as usize - 1,
            tiled: !directive.tile.is_empty(),
            ..Clauses::default()
        }
    }
}

impl Mode {
    pub fn writes(self) -> bool {
        !matches!(self, Mode::Inquire | Mode::Read | Mode::AtomicRead)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Mode::Atomic { .. } | Mode::AtomicRead)
    }
}

impl Place {
    /// They may be one piece of memory under two names.
    pub fn may_alias(&self, other: &Place) -> bool {
        let types_agree = self.ty.zip(other.ty).is_none_or(|(a, b)| a == b);
        self.overlaid && other.overlaid
            || types_agree && (self.points && other.pointed_at || other.points && self.pointed_at)
    }

    /// They start from one variable, and select no different members of it.
    pub fn may_overlap(&self, other: &Place) -> bool {
        let differ = |pair| matches!(pair, (&Selector::Member(one), &Selector::Member(two)) if one != two);
        self.base == other.base && !self.path.iter().zip(&other.path).any(differ)
    }
}

impl<At> Node<At> {
    /// Several as one, after `test`, with variables of their own.
    pub fn group(test: Action<At>, nodes: Vec<Node<At>>, locals: Vec<Datum>) -> Self {
        Node::Branch(Branch { test, arms: vec![nodes], complete: true, locals })
    }

    /// A jump that is made after `test`: always if it is `complete`.
    pub fn jump(test: Action<At>, to_label: bool, complete: bool) -> Self {
        Node::Branch(Branch { test, arms: vec![vec![Node::Jump { to_label }]], complete, locals: Vec::new() })
    }

    pub fn action(&self) -> Option<&Action<At>> {
        match self {
            Node::Action(action) | Node::Branch(Branch { test: action, .. }) => Some(action),
            Node::Loop(looped) => Some(&looped.header),
            _ => None,
        }
    }

    pub fn is_conditional_jump(&self) -> bool {
        matches!(self.blocks(), [arm] if matches!((self, &arm[..]), (Node::Branch(_), [Node::Jump { to_label: false }])))
    }

    pub fn blocks(&self) -> &[Vec<Node<At>>] {
        match self {
            Node::Loop(looped) => std::slice::from_ref(&looped.body),
            Node::Branch(branch) => &branch.arms,
            _ => &[],
        }
    }
}

/// These nodes and all within them, parents first.
pub fn nodes<At>(block: &[Node<At>]) -> Vec<&Node<At>> {
    fn gather<'a, At>(block: &'a [Node<At>], all: &mut Vec<&'a Node<At>>) {
        for node in block {
            all.push(node);
            node.blocks().iter().for_each(|inner| gather(inner, all));
        }
    }
    let mut all = Vec::new();
    gather(block, &mut all);
    all
}

pub fn actions<At>(block: &[Node<At>]) -> impl Iterator<Item = &Action<At>> {
    nodes(block).into_iter().filter_map(Node::action)
}

pub fn references<At>(block: &[Node<At>]) -> impl Iterator<Item = &Reference<At>> {
    actions(block).flat_map(|action| &action.references)
}

pub fn loops<At>(block: &[Node<At>]) -> impl Iterator<Item = &Loop<At>> {
    nodes(block).into_iter().filter_map(|node| if let Node::Loop(looped) = node { Some(&**looped) } else { None })
}

/// What it may assign, loop indices too.
pub fn written<At>(block: &[Node<At>]) -> Data {
    let assigned = references(block).filter(|reference| reference.mode.writes()).map(|reference| reference.datum);
    assigned.chain(loops(block).filter_map(Loop::index)).collect()
}

impl<At> Loop<At> {
    pub fn index(&self) -> Option<Datum> {
        self.counter.as_ref().map(|counter| counter.index)
    }

    pub fn trips(&self) -> Option<i64> {
        let Counter { first, last, step, .. } = self.counter.as_ref()?;
        let distance = last.clone()?.plus(-1, first.as_ref()?)?.as_constant()?;
        Some(distance.checked_add((*step)?)?.checked_div((*step)?)?.max(0))
    }

    /// Its limits are the same whenever they are evaluated, while only `changing` changes.
    pub fn is_steady(&self, changing: &Data) -> bool {
        let varies = |reference: &Reference<At>| reference.mode != Mode::Inquire && changing.contains(&reference.datum);
        self.header.calls.is_empty() && !self.header.references.iter().any(varies)
    }

    /// The counted loop that is its whole body, if that runs alike in each iteration and to its end.
    pub fn tight_inner(&self, outer_indices: &Data) -> Option<&Loop<At>> {
        let [Node::Loop(inner)] = &self.body[..] else { return None };
        let mut changing = written(&self.body);
        changing.extend(outer_indices.iter().copied().chain(self.index()));
        (inner.counter.is_some() && inner.left_early.is_none() && inner.is_steady(&changing)).then_some(inner)
    }
}

impl<At> Region<At> {
    pub fn new(kind: RegionKind) -> Self {
        Region {
            kind,
            data: Vec::new(),
            formulas: Vec::new(),
            body: Vec::new(),
            default: None,
            reductions: Vec::new(),
            has_num_gangs: false,
            has_num_workers: false,
            keeps_unmarked_loops: false,
        }
    }

    /// Takes the sizes that a compute construct's directive gives.
    pub fn size_by<E>(&mut self, directive: &Directive<E>) {
        self.has_num_gangs = !directive.num_gangs.is_empty();
        self.has_num_workers = directive.num_workers.is_some();
    }

    pub fn is_kernels(&self) -> bool {
        self.kind == RegionKind::Compute(Compute::Kernels)
    }

    pub fn varies(&self, atom: Atom, changing: &Data) -> bool {
        match atom {
            Atom::Scalar(datum) => changing.contains(&datum),
            Atom::Formula(formula) => !self.formulas[formula].is_disjoint(changing),
        }
    }

    pub fn is_steady(&self, value: &Affine, changing: &Data) -> bool {
        !value.terms.keys().any(|atom| self.varies(*atom, changing))
    }
}
