//! Describes a region to the planner.

use std::collections::{HashMap, HashSet};

use fortlift_backend::ir::{Block, Opcode, Type, Value};
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::outline::NOT_A_PARALLEL_LOOP;
use fortlift_offload::acc::{Compute, Order};
use fortlift_offload::region::*;

use super::address::{Address, Moving, Object, locate};
use super::atomics::Atomic;
use super::counted::Counted;
use super::data::{Entry, Table};
use super::host_loops::HostLoops;
use super::objects::Lifecycle;
use super::shape::{Scope, Shape, Tree};
use super::subscripts::{Layouts, Regularity, Within};
use super::updates::Update;
use super::variables::Variables;
use crate::text::marker;
use crate::{Refusable, Unit};

/// An operand that points into a variable, and is not just a step towards another such.
#[derive(Clone, Debug)]
pub struct Use {
    pub user: Value,
    /// The user's, which can be asked for after that is gone.
    pub block: Block,
    pub operand: usize,
    pub datum: Datum,
    pub address: Address,
}

pub struct Summary {
    pub region: Region<Value>,
    pub entries: Vec<Entry>,
    /// The blocks of each statement of the region's body, and of each loop that the host may run. The first is where it starts.
    pub statements: HashMap<Option<usize>, Vec<Vec<Block>>>,
    pub host_loops: HostLoops,
    pub uses: Vec<Use>,
    pub atomics: Vec<Atomic>,
    /// The index of each counted loop.
    pub indices: HashMap<usize, Datum>,
    /// The marker of each variable in a `private`, `firstprivate` or `reduction` clause, with its directive.
    pub listed: Vec<(Datum, usize, Value)>,
    /// The markers of reductions into an element whose subscripts are not constants, as in `sums[k]`.
    pub elements: HashMap<Value, Address>,
    /// Variables that stand for one value, by their storage.
    pub definitions: HashMap<Value, Value>,
    pub updates: HashMap<Value, Update>,
    pub written: Data,
    /// Variables that the region may modify through a pointer or under another name.
    pub clobbered: Data,
    /// Each variable with an object and an offset in it that the region writes. The host can test whether they overlap.
    pub possible_aliases: Vec<(Datum, Object, i64)>,
    /// Structures in which no store of the region can be, whatever its pointers point to.
    pub unmodified_objects: Data,
    /// By variable and directive.
    pub lifecycles: HashMap<(Datum, usize), Lifecycle>,
    /// Their addresses are kept in pointers.
    pub escaped: Data,
    pub moving: Moving,
    /// The clauses that leave absent data alone.
    pub optional: Data,
}

pub struct Summariser<'a> {
    pub(super) unit: &'a Unit<'a>,
    pub(super) variables: &'a Variables,
    pub(super) shape: &'a Shape,
    pub(super) table: Table<'a>,
    pub(super) kind: RegionKind,
    pub(super) moving: Moving,
    statements: HashMap<Option<usize>, Vec<Vec<Block>>>,
    /// They only feed markers.
    pub(super) ignored: HashSet<Value>,
    pub(super) modes: HashMap<Value, Option<Mode>>,
    pub(super) listed: Vec<(Datum, usize, Value)>,
    pub(super) elements: HashMap<Value, Address>,
    pub(super) indices: HashMap<usize, Datum>,
    pub(super) definitions: HashMap<Value, Value>,
    pub(super) formulas: Vec<(Value, Data)>,
    /// Of the loops around the present statement.
    pub(super) counters: Vec<Counter>,
    pub(super) types: Vec<Type>,
    /// Stands for whatever a pointer that the region computes leads to.
    pub(super) unknown: Datum,
    // Each pass over the region starts from what the last one found.
    pub(super) written: Data,
    pub(super) escaped: Data,
    pub(super) clobbered: Data,
    pub(super) unmodified_objects: Data,
    pub(super) possible_aliases: Vec<(Datum, Object, i64)>,
    /// Scalars that must stay in memory, since the region may also access them through a pointer or a reference.
    /// Each has the blocks of those accesses.
    pub(super) aliased_scalars: HashMap<Datum, Vec<Block>>,
    pub(super) regularities: HashMap<Within, Regularity>,
    pub(super) lowered: HashMap<Within, Regularity>,
    pub(super) layouts: HashMap<Within, Layouts>,
}

/// `directive` is the position of a compute construct's.
pub fn summarise(
    unit: &Unit,
    variables: &Variables,
    shape: &Shape,
    kind: RegionKind,
    directive: Option<usize>,
    host_loops: &HostLoops,
) -> Refusable<Summary> {
    let mut table = Table::new(unit.module, variables, shape, host_loops);
    let unknown = table.whole(&Object { root: unit.module.pointer(0).zero(), hops: Vec::new() });
    table.entries[unknown].name = "what a pointer leads to".into();
    let mut summariser = Summariser {
        unit,
        variables,
        shape,
        table,
        kind,
        moving: Moving::new(),
        statements: HashMap::new(),
        ignored: HashSet::new(),
        modes: HashMap::new(),
        listed: Vec::new(),
        elements: HashMap::new(),
        indices: HashMap::new(),
        definitions: HashMap::new(),
        formulas: Vec::new(),
        counters: Vec::new(),
        types: Vec::new(),
        unknown,
        written: Data::new(),
        escaped: Data::new(),
        clobbered: Data::new(),
        unmodified_objects: Data::new(),
        possible_aliases: Vec::new(),
        aliased_scalars: HashMap::new(),
        regularities: HashMap::new(),
        lowered: HashMap::new(),
        layouts: HashMap::new(),
    };
    summariser.find_moving_pointers();
    summariser.read_markers(directive)?;
    let (atomics, updates) = (summariser.find_atomics()?, summariser.find_updates());
    let tree = shape.tree(None);
    // The first pass finds the variables, and the second also the accesses to them in called functions.
    summariser.statements(None, &tree)?;
    let mut body = summariser.statements(None, &tree)?;
    summariser.written = written(&body);
    summariser.find_aliases(directive);
    summariser.find_definitions();
    loop {
        summariser.layouts.clear();
        summariser.lowered.clear();
        body = summariser.statements(None, &tree)?;
        let before = summariser.regularities.clone();
        summariser.regularities.extend(summariser.lowered.clone());
        if summariser.regularities == before {
            break;
        }
    }
    let (mut region, uses) = (Region::new(kind), summariser.uses());
    (region.body, region.keeps_unmarked_loops) = (body, unit.options.keeps_unmarked_loops);
    region.formulas = summariser.formulas.iter().map(|(_, reads)| reads.clone()).collect();
    let optional = summariser.describe_data(&mut region, directive)?;
    region.data[unknown].home = Home::Device;
    let lifecycles = summariser.find_lifecycles(&uses)?;
    let Summariser {
        table,
        statements,
        listed,
        elements,
        indices,
        definitions,
        written,
        clobbered,
        possible_aliases,
        unmodified_objects,
        escaped,
        moving,
        ..
    } = summariser;
    Ok(Summary {
        region,
        entries: table.entries,
        statements,
        host_loops: host_loops.clone(),
        uses,
        atomics,
        indices,
        listed,
        elements,
        definitions,
        updates,
        written,
        clobbered,
        possible_aliases,
        unmodified_objects,
        lifecycles,
        escaped,
        moving,
        optional,
    })
}

fn as_one(mut nodes: Vec<Node<Value>>, locals: Vec<Datum>) -> Node<Value> {
    if nodes.len() == 1 && locals.is_empty() {
        return nodes.remove(0);
    }
    Node::group(Action::default(), nodes, locals)
}

impl Summariser<'_> {
    pub(super) fn locate(&self, pointer: Value) -> Option<Address> {
        locate(self.unit.module, pointer, &self.moving)
    }

    pub(super) fn datum_at(&mut self, pointer: Value, is_accessed: bool) -> Option<(Datum, Address)> {
        let address = self.locate(pointer).filter(|address| self.table.is_data(&address.object))?;
        Some((self.table.at(&address, is_accessed), address))
    }

    /// Of a loop's body or the region's, noting the blocks of each. No value is computed in one and used in another.
    fn statements(&mut self, within: Option<usize>, trees: &[Tree]) -> Refusable<Vec<Node<Value>>> {
        let mut groups: Vec<(Vec<Node<Value>>, Vec<Block>)> = Vec::new();
        let mut awaits_loop = false;
        for tree in trees {
            let (nodes, blocks) = (self.nodes(std::slice::from_ref(tree))?, tree.blocks(self.shape));
            let operands = blocks.iter().flat_map(|block| block.instructions()).flat_map(Value::operands);
            let needed: HashSet<_> = operands.filter(|it| self.shape.holds(*it)).map(Value::block).collect();
            // The markers of a loop's clauses must be in the loop's own kernel, which erases them.
            let starts_clauses = matches!(tree, Tree::Block(block) if block.first().calls(marker::CLAUSES));
            let is_joined = awaits_loop
                || !starts_clauses && nodes.is_empty()
                || matches!(tree, Tree::Choice { .. })
                || blocks[0].first().is(Opcode::LLVMPHI);
            awaits_loop = starts_clauses || awaits_loop && !matches!(tree, Tree::Loop(..));
            let holding = groups.iter().position(|(_, own)| own.iter().any(|block| needed.contains(block)));
            let last = groups.len().checked_sub(1).filter(|last| is_joined || groups[*last].0.is_empty());
            let joined =
                groups.split_off(holding.or(last).unwrap_or(groups.len())).into_iter().chain([(nodes, blocks)]);
            let (nodes, blocks): (Vec<_>, Vec<_>) = joined.unzip();
            groups.push((nodes.into_iter().flatten().collect(), blocks.concat()));
        }
        groups.retain(|(nodes, _)| !nodes.is_empty() || matches!(self.kind, RegionKind::Routine(_)));
        let (nodes, blocks) = groups.into_iter().map(|(nodes, blocks)| (as_one(nodes, Vec::new()), blocks)).unzip();
        self.statements.insert(within, blocks);
        Ok(nodes)
    }

    fn nodes(&mut self, trees: &[Tree]) -> Refusable<Vec<Node<Value>>> {
        let mut nodes = Vec::new();
        for tree in trees {
            match tree {
                Tree::Block(block) => nodes.extend(self.actions(*block).into_iter().map(Node::Action)),
                Tree::Loop(id, body) => nodes.push(Node::Loop(Box::new(self.looped(*id, body)?))),
                Tree::Leave => nodes.push(Node::Jump { to_label: false }),
                Tree::Choice { arms, complete } => {
                    let arms = arms.iter().map(|arm| self.nodes(arm)).collect::<Refusable<Vec<_>>>()?;
                    if arms.iter().any(|arm| !arm.is_empty()) {
                        nodes.push(Node::Branch(Branch {
                            test: Action::default(),
                            arms,
                            complete: *complete,
                            locals: Vec::new(),
                        }));
                    }
                }
            }
        }
        Ok(nodes)
    }

    fn counter(&mut self, counted: &Counted) -> Option<Counter> {
        let (index, _) =
            self.datum_at(counted.store.operand(1), true).filter(|(it, _)| self.table.entries[*it].is_scalar)?;
        let beyond = Affine::constant(if counted.is_inclusive { 0 } else { counted.direction().unwrap_or(1) });
        if counted.may_wrap_before_limit() {
            return Some(Counter {
                index,
                first: None,
                last: None,
                step: counted.step().filter(|step| step.abs() == 1),
            });
        }
        let is_large_unsigned = counted.is_unsigned && counted.bound.as_signed().is_some_and(|bound| bound < 0);
        let direction = counted.direction().filter(|_| !is_large_unsigned);
        let last = direction.and_then(|_| self.affine(counted.bound)?.plus(-1, &beyond));
        let first = counted.first.and_then(|first| self.affine_stored(first, index));
        Some(Counter { index, first, last, step: counted.step() })
    }

    fn clauses(&self, id: usize) -> Clauses {
        let written = &self.unit.directives.all[id];
        let directive = &written.directive;
        let depth = written.depth.as_ref().and_then(|depth| self.variables.operand(depth)?.operand(1).as_integer());
        Clauses {
            joins: depth.unwrap_or(0).max(directive.depth.into()) as usize - 1,
            private: directive.private.iter().filter_map(|it| self.listed(it)).collect(),
            reductions: directive
                .reductions
                .iter()
                .filter_map(|(operator, it)| Some((*operator, self.listed(it)?)))
                .collect(),
            ..Clauses::of(directive, if written.is_combined { Origin::Combined } else { Origin::Directive })
        }
    }

    fn looped(&mut self, id: usize, body: &[Tree]) -> Refusable<Loop<Value>> {
        let looped = &self.shape.loops[id];
        let mut clauses = looped.directive.map(|directive| self.clauses(directive)).unwrap_or_default();
        let is_for_host = self.table.host_loops.loops.contains(&id);
        let mut counter = looped.counted.as_ref().and_then(|counted| self.counter(counted));
        let outer = self.counters.len();
        self.counters.extend(counter.clone());
        self.indices.extend(counter.as_ref().map(|counter| (id, counter.index)));
        let mut body = if is_for_host { self.statements(Some(id), body)? } else { self.nodes(body)? };
        self.counters.truncate(outer);

        let mut control: Vec<_> =
            looped.counted.iter().flat_map(Counted::control).map(|block| self.actions(block)).collect();
        let mut header = Action::default();
        for (at, action) in
            control.iter().enumerate().flat_map(|(at, actions)| actions.iter().map(move |action| (at, action)))
        {
            let is_index = |it: &Reference<Value>| counter.as_ref().is_some_and(|own| own.index == it.datum);
            let has_first = looped.counted.as_ref().is_some_and(|counted| counted.first.is_some());
            let is_own = |it: &&Reference<Value>| is_index(it) && (it.mode.writes() || at > 0 && has_first);
            header.references.extend(action.references.iter().filter(|it| !is_own(it)).cloned());
            header.calls.extend(action.calls.clone());
        }
        let is_vouched = self.kind.vouches_for(&clauses);
        let (changed, stores) = (written(&body), references(&body).filter(|it| it.mode.writes()).collect::<Vec<_>>());
        let is_index = |it: &Reference<Value>| counter.as_ref().is_some_and(|own| own.index == it.datum);
        let mut repeated = control.iter().skip(1).flatten().flat_map(|action| &action.references);
        let limit_varies = repeated.any(|it| it.mode.writes() && !is_index(it) && !self.escaped.contains(&it.datum))
            || looped.counted.as_ref().is_some_and(|counted| !counted.has_known_trip_count())
            || header.calls.iter().any(|call| !call.pure || !stores.is_empty())
            || header
                .references
                .iter()
                .any(|it| changed.contains(&it.datum) || stores.iter().any(|store| store.place.may_alias(&it.place)));
        if counter.as_ref().is_some_and(|counter| {
            // A lambda or a reference may only look at the index.
            let is_stored = stores.iter().any(|it| it.datum == counter.index && it.mode != Mode::Lend)
                || loops(&body).any(|it| it.index() == Some(counter.index));
            changed.contains(&counter.index) && (is_stored || !is_vouched && !self.is_collapsed(id))
                || limit_varies && !is_vouched && !self.is_collapsed(id)
        }) {
            counter = None;
        }
        if counter.is_none() {
            self.indices.remove(&id);
            if let Some(directive) = looped.directive.filter(|_| is_vouched) {
                let help = "write it as `for (i = first; i < limit; i += step)`, with an integer or a pointer that the body \
                    leaves alone; or mark it `seq`";
                let place = self.unit.directives.all[directive].place.clone();
                return Err(Diagnostic::error(
                    NOT_A_PARALLEL_LOOP,
                    place,
                    "the iterations of this loop cannot be counted beforehand",
                    help,
                )
                .into());
            }
            // Its limits are then statements like any other.
            let latch = control.pop().unwrap_or_default();
            header = Action::default();
            let mut before = control.into_iter();
            header.references = before.next().into_iter().flatten().flat_map(|action| action.references).collect();
            body = before
                .flatten()
                .map(Node::Action)
                .chain(looped.counted.iter().map(|_| Node::jump(Action::default(), false, false)))
                .chain(body)
                .chain(latch.into_iter().map(Node::Action))
                .collect();
        }
        let counts = |datum: &Datum| self.indices.values().any(|index| index == datum);
        let declared =
            (0..self.table.entries.len()).filter(|it| self.table.entries[*it].declared_in == Some(Scope::Body(id)));
        let used: Data = references(&body).map(|it| it.datum).collect();
        let locals: Vec<_> = declared.filter(|it| !counts(it) && used.contains(it)).collect();
        // A function of another file may change any variable of a `declare` directive.
        let is_declared =
            |it: &Reference<Value>| self.unit.declared.contains_key(&self.table.entries[it.datum].object.root);
        let may_change_limit = || {
            header.references.iter().any(is_declared)
                && actions(&body).flat_map(|it| &it.calls).any(|call| self.unit.effect(call.at).is_opaque)
        };
        clauses.may_run_on_host = is_for_host && counter.is_some() && locals.is_empty() && !may_change_limit();
        if !locals.is_empty() {
            body = vec![as_one(body, locals)];
        }
        let at = looped.counted.as_ref().map_or(looped.header, |counted| counted.setup).terminator();
        Ok(Loop { id, at, header, counter, clauses, left_early: looped.left_early, body })
    }

    /// The user promises that the iterations of a loop around `block` are independent.
    pub(super) fn is_in_independent_loop(&self, block: Block) -> bool {
        let mut directives = self.shape.loops_around(block).filter_map(|id| self.shape.loops[id].directive);
        directives.any(|directive| self.kind.vouches_for(&self.clauses(directive)))
    }

    /// A `collapse` or `tile` clause around it governs it.
    fn is_collapsed(&self, id: usize) -> bool {
        let around = std::iter::successors(self.shape.loops[id].parent, |it| self.shape.loops[*it].parent);
        around.zip(1..).any(|(outer, depth)| {
            let clauses = self.shape.loops[outer].directive.map(|directive| self.clauses(directive));
            clauses.is_some_and(|it| {
                it.joins >= depth
                    && (self.kind != RegionKind::Compute(Compute::Kernels) || it.order == Some(Order::Independent))
            })
        })
    }
}
