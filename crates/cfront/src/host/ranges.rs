//! Interval analysis of a region's subscripts, as code that the host runs before the launch.

use std::collections::HashMap;
use std::rc::Rc;

use fortlift_backend::ir::{Block, Dominators, Opcode, Predicate, Value};

use super::launch::Launcher;
use crate::analysis::address::{Move, same};
use crate::analysis::counted::{Counted, ordering};
use crate::analysis::shape::{Scope, Shape};

/// How an interval relates to the bits of the integer that it bounds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Signed,
    Unsigned,
    /// They are congruent modulo 2 to the power of the integer's width.
    Modular,
}

/// Inclusive bounds, as 64-bit integers of the host.
#[derive(Clone)]
pub struct Interval {
    pub low: Value,
    pub high: Value,
    /// A boolean: some iteration attains each bound.
    pub is_exact: Value,
    /// The loops on whose indices it depends.
    loops: Vec<usize>,
    encoding: Encoding,
}

/// The iterations in which a block runs.
#[derive(Clone)]
pub struct Domain {
    /// A boolean that is false if the block never runs.
    pub is_reachable: Value,
    /// A boolean: if the block is reachable, it runs for every combination of the bounds in `indices`.
    pub is_exact: Value,
    /// By loop, outermost first.
    indices: Vec<(usize, Interval)>,
}

/// Dominance in a region whose blocks have not yet been moved to kernels.
pub struct ControlFlow {
    dominators: Dominators<Block>,
    /// `None` is the region's exit.
    post_dominators: Dominators<Option<Block>>,
}

impl ControlFlow {
    pub fn new(shape: &Shape) -> ControlFlow {
        let is_inside = |block: &Block| shape.scope_of(*block).is_some();
        let get_predecessors = |block: Option<Block>| {
            let exits = || shape.blocks.iter().copied().filter(|it| !it.successors().iter().all(is_inside)).collect();
            block.map_or_else(exits, Block::predecessors).into_iter().filter(is_inside).map(Some).collect()
        };
        ControlFlow {
            dominators: Dominators::new(shape.blocks[0], |it| it.successors().into_iter().filter(is_inside).collect()),
            post_dominators: Dominators::new(None, get_predecessors),
        }
    }
}

/// Its results are valid only at the point of the host's code where they were computed.
pub struct RangeAnalysis<'l, 'a> {
    launcher: &'l Launcher<'a>,
    /// Without it, conditions are ignored.
    flow: Option<&'l ControlFlow>,
    domains: HashMap<Block, Rc<Domain>>,
}

impl Drop for RangeAnalysis<'_, '_> {
    fn drop(&mut self) {
        self.launcher.cached_loads.take();
    }
}

/// Host arithmetic, which folds the constant operands that are common here.
impl Launcher<'_> {
    pub(super) fn create_boolean(&self, value: bool) -> Value {
        self.host.int(1).constant(value.into())
    }

    pub(super) fn build_and(&self, left: Value, right: Value) -> Value {
        match (left.as_integer(), right.as_integer()) {
            (Some(0), _) | (_, Some(1)) => left,
            (_, Some(0)) | (Some(1), _) => right,
            _ => self.builder().binary(Opcode::LLVMAnd, left, right),
        }
    }

    pub(super) fn build_not(&self, value: Value) -> Value {
        self.builder().binary(Opcode::LLVMXor, value, self.create_boolean(true))
    }

    pub(super) fn build_select(&self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match condition.as_integer() {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.builder().select(condition, if_true, if_false),
        }
    }

    pub(super) fn build_add(&self, left: Value, right: Value) -> Value {
        match (left.as_integer(), right.as_integer()) {
            (_, Some(0)) => left,
            (Some(0), _) => right,
            _ => self.builder().binary(Opcode::LLVMAdd, left, right),
        }
    }

    pub(super) fn build_sub(&self, left: Value, right: Value) -> Value {
        self.builder().binary(Opcode::LLVMSub, left, right)
    }

    pub(super) fn build_less_equal(&self, left: Value, right: Value) -> Value {
        self.builder().compare(Predicate::LLVMIntSLE, left, right)
    }

    fn build_equal(&self, left: Value, right: Value) -> Value {
        if left == right {
            self.create_boolean(true)
        } else {
            self.builder().compare(Predicate::LLVMIntEQ, left, right)
        }
    }

    pub(super) fn build_min(&self, left: Value, right: Value) -> Value {
        if left == right { left } else { self.build_select(self.build_less_equal(left, right), left, right) }
    }

    pub(super) fn build_max(&self, left: Value, right: Value) -> Value {
        if left == right { left } else { self.build_select(self.build_less_equal(left, right), right, left) }
    }
}

fn get_encoding(is_unsigned: bool) -> Encoding {
    if is_unsigned { Encoding::Unsigned } else { Encoding::Signed }
}

impl<'l, 'a> RangeAnalysis<'l, 'a> {
    pub fn new(launcher: &'l Launcher<'a>, flow: Option<&'l ControlFlow>) -> Self {
        launcher.cached_loads.replace(Some(HashMap::new()));
        RangeAnalysis { launcher, flow, domains: HashMap::new() }
    }

    fn create_point(&self, value: Value) -> Interval {
        let is_exact = self.launcher.create_boolean(true);
        Interval { low: value, high: value, is_exact, loops: Vec::new(), encoding: Encoding::Signed }
    }

    fn get_counted(&self, id: usize) -> Option<&'a Counted> {
        let planned = self.launcher.planned;
        planned.shape.loops[id].counted.as_ref().filter(|_| planned.summary.indices.contains_key(&id))
    }

    pub fn get_domain(&mut self, block: Block) -> Rc<Domain> {
        let (shape, always) = (&self.launcher.planned.shape, self.launcher.create_boolean(true));
        let mut domain = Rc::new(Domain { is_reachable: always, is_exact: always, indices: Vec::new() });
        let Some(flow) = self.flow else {
            let mut loops: Vec<_> = shape.loops_around(block).collect();
            loops.retain(|id| shape.scope_of(block) != Some(Scope::Whole(*id)));
            return loops.into_iter().rev().fold(domain, |outer, id| Rc::new(self.enter_loop(&outer, id)));
        };
        let dominators = std::iter::successors(Some(block), |it| flow.dominators.parent(*it));
        let pending: Vec<_> = dominators.take_while(|it| !self.domains.contains_key(it)).collect();
        for block in pending.into_iter().rev() {
            if let Some(parent) = flow.dominators.parent(block) {
                domain = self.domains[&parent].clone();
                if !flow.post_dominators.dominates(Some(block), Some(parent)) {
                    domain = Rc::new(self.follow_branch(&domain, parent, block));
                }
                // After a `break`, the index is a variable like any other.
                if domain.indices.iter().any(|(id, _)| !shape.is_in(*id, block)) {
                    Rc::make_mut(&mut domain).indices.retain(|(id, _)| shape.is_in(*id, block));
                }
            }
            self.domains.insert(block, domain.clone());
        }
        self.domains[&block].clone()
    }

    /// The domain of `block`, which its immediate dominator `parent` may bypass.
    fn follow_branch(&self, outer: &Domain, parent: Block, block: Block) -> Domain {
        let (launcher, shape) = (self.launcher, &self.launcher.planned.shape);
        let inexact = || Domain { is_exact: launcher.create_boolean(false), ..outer.clone() };
        let Some(condition) = parent.terminator().condition().filter(|_| block.predecessors() == [parent]) else {
            return inexact();
        };
        let outcome = parent.successors()[0] == block;
        if let Some(Scope::Whole(id)) = shape.scope_of(parent)
            && self.get_counted(id).is_some_and(|counted| counted.test() == parent)
        {
            return if outcome { self.enter_loop(outer, id) } else { inexact() };
        }
        if let Some(known) = launcher.value(condition) {
            let holds = if outcome { known } else { launcher.build_not(known) };
            return Domain { is_reachable: launcher.build_and(outer.is_reachable, holds), ..outer.clone() };
        }
        let sides = (0..2).filter(|_| condition.is(Opcode::LLVMICmp));
        sides.into_iter().find_map(|side| self.apply_guard(outer, condition, side, outcome)).unwrap_or_else(inexact)
    }

    fn enter_loop(&self, outer: &Domain, id: usize) -> Domain {
        let (launcher, mut domain) = (self.launcher, outer.clone());
        let index = self.get_index_range(id, outer);
        let runs_to_limit = launcher.planned.shape.loops[id].left_early.is_none();
        let is_exact = index.as_ref().filter(|it| it.loops.is_empty() && runs_to_limit).map(|it| it.is_exact);
        domain.is_exact = launcher.build_and(outer.is_exact, is_exact.unwrap_or(launcher.create_boolean(false)));
        if let Some(index) = index {
            domain.is_reachable =
                launcher.build_and(outer.is_reachable, launcher.build_less_equal(index.low, index.high));
            domain.indices.push((id, Interval { loops: vec![id], is_exact: launcher.create_boolean(true), ..index }));
        }
        domain
    }

    /// The values of loop `id`'s index within `outer`. `low` exceeds `high` if the loop has no iteration.
    pub fn get_index_range(&self, id: usize, outer: &Domain) -> Option<Interval> {
        let (launcher, counted) = (self.launcher, self.get_counted(id)?);
        let (direction, width, step) = (counted.direction()?, counted.load.ty().bits()?, counted.step());
        let is_unsigned = counted.is_unsigned || counted.ascends.is_none() && counted.wrapping_width().is_some();
        let is_extended = counted.compared != counted.load;
        let encoding = get_encoding(if is_extended { counted.compared.is(Opcode::LLVMZExt) } else { is_unsigned });
        let first = self.get_range_as(counted.first?, encoding, outer)?;
        let bound =
            self.get_range_as(counted.bound, get_encoding(counted.is_unsigned || is_unsigned && !is_extended), outer)?;
        let orient = |it: &Interval| if direction > 0 { (it.low, it.high) } else { (it.high, it.low) };
        let ((start, latest_start), (earliest_limit, limit)) = (orient(&first), orient(&bound));
        let mut last = launcher.build_add(limit, launcher.long(if counted.is_inclusive { 0 } else { -direction }));
        let mut is_exact = launcher.create_boolean(step.is_some());
        if counted.is_unsigned && encoding == Encoding::Signed {
            is_exact = launcher.build_and(is_exact, launcher.build_less_equal(launcher.long(0), first.low));
        }
        let precedes = |one, other| {
            if direction > 0 { launcher.build_less_equal(one, other) } else { launcher.build_less_equal(other, one) }
        };
        let get_remainder = |end, step| {
            launcher.builder().binary(Opcode::LLVMSRem, launcher.build_sub(end, start), launcher.long(step))
        };
        let large_step = step.filter(|step| step.unsigned_abs() > 1 && first.loops.is_empty());
        if let Some(step) = large_step {
            last =
                launcher.build_select(precedes(start, last), launcher.build_sub(last, get_remainder(last, step)), last);
        }
        let (low, high) = if direction > 0 { (start, last) } else { (last, start) };
        let range = Interval { low, high, is_exact, loops: [first.loops, bound.loops].concat(), encoding };
        if !counted.may_wrap_before_limit() {
            return Some(range);
        }
        let mut reaches_limit =
            if width < 32 { precedes(latest_start, earliest_limit) } else { precedes(start, limit) };
        if let Some(step) = large_step {
            reaches_limit =
                launcher.build_and(reaches_limit, launcher.build_equal(get_remainder(limit, step), launcher.long(0)));
        }
        Some(self.widen_unless(reaches_limit, range, width))
    }

    /// `range` if `condition` holds, and otherwise every value of an integer of `width` bits.
    fn widen_unless(&self, condition: Value, range: Interval, width: u32) -> Interval {
        let (launcher, min) = (self.launcher, if range.encoding == Encoding::Signed { -1 << (width - 1) } else { 0 });
        Interval {
            low: launcher.build_select(condition, range.low, launcher.long(min)),
            high: launcher.build_select(condition, range.high, launcher.long(min + ((1 << width) - 1))),
            is_exact: launcher.build_and(range.is_exact, condition),
            ..range
        }
    }

    /// The position in `domain.indices` of the index that `load` reads.
    fn find_index(&self, load: Value, domain: &Domain) -> Option<usize> {
        let is_index =
            |counted: &Counted| load.ty() == counted.load.ty() && same(load.operand(0), counted.store.operand(1));
        domain.indices.iter().rposition(|(id, _)| self.get_counted(*id).is_some_and(is_index))
    }

    /// Reads `value` as an index plus an invariant offset, ignoring wraparound.
    fn split_offset(&self, value: Value, domain: &Domain) -> Option<(usize, Value)> {
        let launcher = self.launcher;
        match value.opcode().filter(|_| launcher.planned.shape.holds(value))? {
            Opcode::LLVMSExt | Opcode::LLVMZExt => self.split_offset(value.operand(0), domain),
            Opcode::LLVMLoad => match launcher.definition(value.operand(0)) {
                Some(defined) => self.split_offset(defined, domain),
                None => Some((self.find_index(value, domain)?, launcher.long(0))),
            },
            opcode @ (Opcode::LLVMAdd | Opcode::LLVMSub) => {
                let (position, offset) = self.split_offset(value.operand(0), domain)?;
                let term = launcher.builder().resize(launcher.value(value.operand(1))?, offset.ty(), true);
                Some((position, launcher.builder().binary(opcode, offset, term)))
            }
            _ => None,
        }
    }

    /// Narrows the index on this `side` of `compare` to the values for which the comparison has this `outcome`.
    fn apply_guard(&self, outer: &Domain, compare: Value, side: usize, outcome: bool) -> Option<Domain> {
        let launcher = self.launcher;
        let (position, offset) = self.split_offset(compare.operand(side), outer)?;
        let (is_less, is_inclusive, is_unsigned) = ordering(compare).unwrap_or((None, true, false));
        let own = self.get_range_as(compare.operand(side), get_encoding(is_unsigned), outer)?;
        let other = self.get_range_as(compare.operand(1 - side), get_encoding(is_unsigned), outer)?;
        let (id, index) = &outer.indices[position];
        // The guard says nothing about the index if either side wraps around.
        let is_unwrapped = [(own.low, index.low), (own.high, index.high)]
            .map(|(own, index)| launcher.build_equal(own, launcher.build_add(index, offset)));
        let mut is_valid = launcher.build_and(is_unwrapped[0], is_unwrapped[1]);
        if is_unsigned {
            is_valid = launcher.build_and(
                is_valid,
                launcher.build_less_equal(launcher.long(0), launcher.build_min(own.low, other.low)),
            );
        }
        let [min, max] = [other.low, other.high].map(|bound| launcher.build_sub(bound, offset));
        let add = |value, amount: i64| launcher.build_add(value, launcher.long(amount));
        let gap = i64::from(is_inclusive != outcome);
        let (low, high) = match is_less.map(|is_less| (is_less == (side == 0)) == outcome) {
            Some(true) => (index.low, launcher.build_min(index.high, add(max, -gap))),
            Some(false) => (launcher.build_max(index.low, add(min, gap)), index.high),
            None if gap == 0 => (launcher.build_max(index.low, min), launcher.build_min(index.high, max)),
            None if other.loops.is_empty() => {
                let skip = |end, amount| launcher.build_select(launcher.build_equal(end, min), add(end, amount), end);
                (skip(index.low, 1), skip(index.high, -1))
            }
            None => return None,
        };
        let (low, high) =
            (launcher.build_select(is_valid, low, index.low), launcher.build_select(is_valid, high, index.high));
        let is_dense = other.loops.is_empty() && self.get_counted(*id)?.step().is_some_and(|step| step.abs() == 1);
        let mut domain = outer.clone();
        domain.is_exact =
            launcher.build_and(outer.is_exact, launcher.build_and(is_valid, launcher.create_boolean(is_dense)));
        domain.is_reachable = launcher.build_and(outer.is_reachable, launcher.build_less_equal(low, high));
        domain.indices[position].1 = Interval { low, high, ..index.clone() };
        Some(domain)
    }

    /// The range of `value` when its bits are read with this `encoding`. A 64-bit integer is always read as signed.
    fn get_range_as(&self, value: Value, encoding: Encoding, domain: &Domain) -> Option<Interval> {
        let (launcher, width) = (self.launcher, value.ty().bits()?);
        let Some(range) = self.get_range(value, domain) else {
            // A byte's type bounds it closely enough.
            let unknown = Interval { encoding, ..self.create_point(launcher.long(0)) };
            return (width == 8).then(|| self.widen_unless(launcher.create_boolean(false), unknown, width));
        };
        if range.encoding == encoding || width >= 64 {
            return Some(Interval { encoding, ..range });
        }
        let (min, size) = (if encoding == Encoding::Signed { -1 << (width - 1) } else { 0 }, 1 << width);
        let shift = launcher.builder().binary(
            Opcode::LLVMAnd,
            launcher.build_add(range.low, launcher.long(-min)),
            launcher.long(-size),
        );
        let low = launcher.build_sub(range.low, shift);
        if range.low == range.high {
            return Some(Interval { low, high: low, encoding, ..range });
        }
        let high = launcher.build_sub(range.high, shift);
        let fits = launcher.build_less_equal(high, launcher.long(min + size - 1));
        Some(self.widen_unless(fits, Interval { low, high, encoding, ..range }, width))
    }

    /// Applies `opcode`, which is a sum, a difference or a product, without wraparound.
    fn combine(&self, opcode: Opcode, left: &Interval, right: &Interval) -> Interval {
        let launcher = self.launcher;
        let multiply = |left, right| launcher.builder().binary(Opcode::LLVMMul, left, right);
        let (low, high) = match opcode {
            Opcode::LLVMAdd => (launcher.build_add(left.low, right.low), launcher.build_add(left.high, right.high)),
            Opcode::LLVMSub => (launcher.build_sub(left.low, right.high), launcher.build_sub(left.high, right.low)),
            _ if right.low == right.high && right.low.as_signed() >= Some(0) => {
                (multiply(left.low, right.low), multiply(left.high, right.low))
            }
            _ => {
                let get_ends = |it: &Interval| if it.low == it.high { vec![it.low] } else { vec![it.low, it.high] };
                let pairs = get_ends(left)
                    .into_iter()
                    .flat_map(|one| get_ends(right).into_iter().map(move |other| (one, other)));
                let products: Vec<_> = pairs.map(|(one, other)| multiply(one, other)).collect();
                products[1..].iter().fold((products[0], products[0]), |(low, high), it| {
                    (launcher.build_min(low, *it), launcher.build_max(high, *it))
                })
            }
        };
        let is_independent = launcher.create_boolean(!left.loops.iter().any(|id| right.loops.contains(id)));
        let is_exact = launcher.build_and(launcher.build_and(left.is_exact, right.is_exact), is_independent);
        Interval { low, high, is_exact, loops: [&left.loops[..], &right.loops].concat(), encoding: Encoding::Modular }
    }

    fn get_range(&self, value: Value, domain: &Domain) -> Option<Interval> {
        use Opcode::*;
        let (launcher, width) = (self.launcher, value.ty().bits().filter(|width| *width <= 64)?);
        if let Some(known) = launcher.value(value) {
            return Some(self.create_point(launcher.builder().resize(known, launcher.host.int(64), true)));
        }
        let get_operand = |index: usize, encoding| self.get_range_as(value.operand(index), encoding, domain);
        match value.opcode()? {
            LLVMSExt => get_operand(0, Encoding::Signed),
            LLVMZExt => Some(Interval { encoding: Encoding::Signed, ..get_operand(0, Encoding::Unsigned)? }),
            LLVMTrunc => Some(Interval { encoding: Encoding::Modular, ..self.get_range(value.operand(0), domain)? }),
            opcode @ (LLVMAdd | LLVMSub | LLVMMul) if value.is_exact_signed() => {
                let result =
                    self.combine(opcode, &get_operand(0, Encoding::Signed)?, &get_operand(1, Encoding::Signed)?);
                Some(Interval { encoding: Encoding::Signed, ..result })
            }
            opcode @ (LLVMAdd | LLVMSub | LLVMMul) => Some(self.combine(
                opcode,
                &self.get_range(value.operand(0), domain)?,
                &self.get_range(value.operand(1), domain)?,
            )),
            opcode @ (LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) => {
                let divisor = launcher.long(value.operand(1).as_signed().filter(|divisor| *divisor > 0)?);
                let is_unsigned = matches!(opcode, LLVMUDiv | LLVMURem);
                let (dividend, zero) = (get_operand(0, get_encoding(is_unsigned))?, launcher.long(0));
                // A negative bound of a 64-bit unsigned dividend stands for a huge value.
                let is_valid = if is_unsigned && width == 64 {
                    launcher.build_less_equal(zero, dividend.low)
                } else {
                    launcher.create_boolean(true)
                };
                if let LLVMSDiv | LLVMUDiv = opcode {
                    let [low, high] =
                        [dividend.low, dividend.high].map(|end| launcher.builder().binary(LLVMSDiv, end, divisor));
                    return Some(Interval {
                        low,
                        high,
                        is_exact: launcher.build_and(dividend.is_exact, is_valid),
                        ..dividend
                    });
                }
                let max = launcher.build_sub(divisor, launcher.long(1));
                let low = launcher.build_max(launcher.build_min(dividend.low, zero), launcher.build_sub(zero, max));
                let high = launcher.build_min(launcher.build_max(dividend.high, zero), max);
                let (low, high) = (if is_unsigned { zero } else { low }, launcher.build_select(is_valid, high, max));
                Some(Interval { low, high, is_exact: launcher.create_boolean(false), ..dividend })
            }
            LLVMLoad => match launcher.definition(value.operand(0)) {
                Some(defined) => self.get_range(defined, domain),
                None => Some(domain.indices[self.find_index(value, domain)?].1.clone()),
            },
            _ => None,
        }
    }

    /// A 32-bit unsigned subscript that wraps below zero is taken to be guarded, rather than to index 4G elements.
    fn get_subscript_range(&self, subscript: Value, domain: &Domain) -> Option<Interval> {
        let launcher = self.launcher;
        let range = self.get_range_as(subscript, Encoding::Signed, domain)?;
        if !subscript.is(Opcode::LLVMZExt) || subscript.operand(0).ty().bits() != Some(32) || range.loops.is_empty() {
            return Some(range);
        }
        let unwrapped = self.get_range(subscript.operand(0), domain)?;
        let crosses_zero = launcher.build_and(
            launcher.build_less_equal(unwrapped.low, launcher.long(-1)),
            launcher.build_less_equal(launcher.long(0), unwrapped.high),
        );
        Some(Interval {
            high: launcher.build_select(crosses_zero, launcher.build_min(unwrapped.high, range.high), range.high),
            ..range
        })
    }

    /// The byte offsets that `all` can add up to.
    pub fn get_offsets(&self, all: Vec<Move>, domain: &Domain) -> Option<Interval> {
        let create_constant = |value| self.create_point(self.launcher.long(value));
        all.into_iter().try_fold(create_constant(0), |sum, one| {
            let term = match one {
                Move::Index { index, bytes, .. } => {
                    self.combine(Opcode::LLVMMul, &self.get_subscript_range(index, domain)?, &create_constant(bytes))
                }
                Move::Member { offset, .. } => create_constant(offset),
            };
            Some(self.combine(Opcode::LLVMAdd, &sum, &term))
        })
    }
}
