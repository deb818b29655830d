//! The loops by which gangs, workers and lanes cover their iterations.

use fortlift_abi::builtin::Builtin;
use fortlift_backend::ir::{Block, Opcode, Value};
use fortlift_offload::Team;
use fortlift_offload::acc::Level;
use fortlift_offload::region::{Nest, Stored};

use super::Writer;
use super::bindings::Copies;
use super::emit::{At, Emit};
use crate::Refusable;
use crate::analysis::counted::Counted;
use crate::analysis::shape::Scope;

/// One loop of a nest, with its limits evaluated.
struct Axis {
    index: Value,
    first: Value,
    step: Value,
    count: Value,
    /// The index cannot wrap round.
    is_exact: bool,
}

impl Axis {
    /// From the values of the loop's own test and increment, each run once. The loop has at least one iteration.
    fn new(at: &At, counted: &Counted, index: Value) -> Axis {
        let (builder, long) = (&at.builder, at.module.int(64));
        let wide = |value: Value, is_signed: bool| match value.ty().is_pointer() {
            true => builder.cast(Opcode::LLVMPtrToInt, value, long),
            false => builder.resize(value, long, is_signed),
        };
        let (first, next) = (counted.load, counted.store.operand(0));
        let difference = if first.ty().is_pointer() {
            at.minus(wide(next, true), wide(first, true))
        } else {
            match counted.ascends.filter(|_| first.ty().bits() < Some(32)) {
                Some(true) => wide(at.minus(next, first), false),
                Some(false) => at.minus(at.long(0), wide(at.minus(first, next), false)),
                None => wide(at.minus(next, first), true),
            }
        };
        let step = counted.step().map_or(difference, |step| at.long(step));
        let bound = match counted.bound.ty().is_real() {
            true => {
                let name = if counted.ascends == Some(counted.is_inclusive) { "llvm.floor" } else { "llvm.ceil" };
                builder.cast(
                    Opcode::LLVMFPToSI,
                    builder.call(at.module.intrinsic(name, &[counted.bound.ty()]), &[counted.bound]),
                    long,
                )
            }
            false => wide(counted.compare.operand(counted.bound_operand), !counted.is_unsigned),
        };
        let falls = at.is_less(step, at.long(0));
        let magnitude = |value: Value| builder.select(falls, at.minus(at.long(0), value), value);
        let distance = magnitude(at.minus(bound, wide(counted.compared, !counted.is_unsigned)));
        let count = match counted.wrapping_width().filter(|_| counted.ascends.is_none()) {
            Some(width) => count_until_equal(at, distance, magnitude(step), width),
            None => {
                let before_last = at.minus(distance, at.long((!counted.is_inclusive).into()));
                at.plus(at.over(before_last, magnitude(step)), at.long(1))
            }
        };
        let is_exact = (next.is(Opcode::LLVMAdd) || next.is(Opcode::LLVMSub)) && next.is_exact_signed();
        Axis { index, first, step, count, is_exact }
    }

    fn moved(&self, at: &At, value: Value, distance: Value) -> Value {
        match value.ty().is_pointer() {
            true => at.builder.displace(value, distance),
            false => at.plus(value, at.builder.resize(distance, value.ty(), true)),
        }
    }

    fn value_at(&self, at: &At, position: Value) -> Value {
        self.moved(at, self.first, at.times(position, self.step))
    }

    /// So many iterations in order. Each is told how many came before it.
    fn run<'m>(
        &self,
        emit: &mut Emit<'m>,
        from: Value,
        length: Value,
        iteration: &mut dyn FnMut(&mut Emit<'m>, Value),
    ) {
        let first = [emit.at().long(0), self.value_at(&emit.at(), from)];
        emit.repeat(
            &first,
            |at, values| at.is_less(values[0], length),
            |emit, values| {
                emit.builder().store(values[1], self.index);
                iteration(emit, values[0]);
                let at = emit.at();
                let next = self.moved(&at, values[1], self.step);
                if self.is_exact {
                    next.set_exact_signed();
                }
                vec![at.plus(values[0], at.long(1)), next]
            },
        );
    }
}

/// The least `count` for which `count * step` equals `distance` modulo 2 to the power `width`. Unless `step` is a
/// constant, the index is taken to wrap at most once.
fn count_until_equal(at: &At, distance: Value, step: Value, width: u32) -> Value {
    let truncate = |value, width: u32| at.builder.binary(Opcode::LLVMAnd, value, at.long((1 << width) - 1));
    let Some(step) = step.as_signed().filter(|step| step.trailing_zeros() < width) else {
        return at.over(truncate(distance, width), step);
    };
    let (shift, odd) = (step.trailing_zeros(), step >> step.trailing_zeros());
    // Each step of Newton's iteration doubles the number of correct bits in the modular inverse.
    let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(inverse))));
    truncate(at.times(at.over(distance, at.long(1 << shift)), at.long(inverse)), width - shift)
}

fn in_order<'m>(emit: &mut Emit<'m>, axes: &[Axis], body: &mut dyn FnMut(&mut Emit<'m>)) {
    match axes.split_first() {
        Some((axis, rest)) => axis.run(emit, emit.at().long(0), axis.count, &mut |emit, _| in_order(emit, rest, body)),
        None => body(emit),
    }
}

/// Walks this thread's share in runs along the last axis. On a GPU neighbouring threads take neighbouring iterations,
/// so each run has one. On the CPU a gang has one contiguous share, and its runs vectorise.
fn in_runs<'m>(
    emit: &mut Emit<'m>,
    axes: &[Axis],
    gangs: Option<usize>,
    (part, parts): (Value, Value),
    iteration: &mut dyn FnMut(&mut Emit<'m>, Value),
) {
    let (at, (fastest, slower)) = (emit.at(), axes.split_last().expect("a nest has a loop"));
    let total = slower.iter().fold(fastest.count, |all, axis| at.times(all, axis.count));
    let (gang, gangs) = gangs.map_or((at.long(0), at.long(1)), |axis| {
        (at.along(Builtin::BlockIndex, axis), at.along(Builtin::GridSize, axis))
    });
    let share = at.over(at.plus(total, at.minus(gangs, at.long(1))), gangs);
    let start = at.by_device(at.times(gang, share), at.plus(at.times(gang, parts), part));
    let (limit, stride) = (at.by_device(at.least(at.plus(start, share), total), total), at.times(gangs, parts));
    emit.repeat(
        &[start],
        |at, values| at.is_less(values[0], limit),
        |emit, values| {
            let (at, next) = (emit.at(), values[0]);
            let (mut rest, mut positions) = (next, Vec::new());
            for axis in axes[1..].iter().rev() {
                let quotient = at.over(rest, axis.count);
                positions.push(at.minus(rest, at.times(quotient, axis.count)));
                rest = quotient;
            }
            positions.push(rest);
            for (axis, position) in slower.iter().rev().zip(&positions[1..]) {
                at.builder.store(axis.value_at(&at, *position), axis.index);
            }
            let length =
                at.by_device(at.least(at.minus(fastest.count, positions[0]), at.minus(limit, next)), at.long(1));
            let before_last = at.minus(at.minus(total, at.long(1)), next);
            fastest.run(emit, positions[0], length, &mut |emit, done| {
                iteration(emit, emit.at().is_equal(done, before_last))
            });
            let at = emit.at();
            vec![at.plus(next, at.by_device(length, stride))]
        },
    );
}

impl<'a> Writer<'_, 'a> {
    /// The loops' own tests and increments run once, to give their limits, and new loops take their place.
    pub(super) fn spread(&mut self, nest: &Nest, inner: Team, copies: Copies) -> Refusable<()> {
        let (planned, module, mut ids) = (self.planned, self.module, nest.order.clone());
        ids.sort_unstable();
        let counted = |id: &usize| planned.shape.loops[*id].counted.as_ref().expect("only counted loops are spread");
        let (outermost, innermost) = (counted(&ids[0]), counted(&ids[ids.len() - 1]));
        let (team, outside) =
            (self.teams.of(planned, Scope::Whole(ids[0])), planned.shape.around(Scope::Whole(ids[0])));
        let (body, exit) = (innermost.test().successors()[0], outermost.test().successors()[1]);

        let mut before = Emit::new(module, self.function, team);
        outermost.setup.redirect_branches(before.block);
        let outer: Vec<_> =
            copies.scalars.iter().map(|(copy, _)| self.address_of(copy.datum, outside, &before.builder())).collect();
        let targets: Vec<_> = copies
            .accumulators
            .iter()
            .map(|it| it.element.unwrap_or_else(|| self.address_of(it.datum, outside, &before.builder())))
            .collect();
        for id in ids.iter().filter(|id| counted(id).first.is_none()) {
            let (index, builder) = (planned.summary.indices[id], before.builder());
            let first = self.address_of(index, outside, &builder);
            builder.store(builder.load(counted(id).load.ty(), first), copies.indices[id]);
        }
        let parting = before.block;
        before.switch_to(inner);
        copies.accumulators.iter().for_each(|accumulator| accumulator.start(&mut before));
        copies.objects.iter().for_each(|object| object.construct(&mut before));
        self.close(before, outermost.setup);
        if inner != team {
            self.partings.insert(parting.terminator());
            self.runners.extend(ids.iter().flat_map(|id| counted(id).control()).map(|block| (block, Team::Thread)));
        }
        let mut after = Emit::new(module, self.function, team);
        let join = after.block;
        if !copies.objects.is_empty() {
            after.switch_to(inner);
            copies.objects.iter().rev().for_each(|object| object.destroy(&mut after));
            after.switch_to(team);
        }
        for (accumulator, target) in copies.accumulators.iter().zip(targets) {
            self.reduce(&mut after, accumulator, target, inner);
        }
        self.close(after, exit);

        let mut emit = Emit::new(module, self.function, Team::Thread);
        let end_of_body = self.function.append_block("");
        innermost.latch.redirect_branches(end_of_body);
        let mut previous: Block = innermost.test();
        for looped in ids.iter().rev().map(counted) {
            looped.test().terminator().set_successor(1, join);
            previous.terminator().set_successor(0, looped.latch);
            previous = looped.latch;
        }
        previous.terminator().set_successor(0, emit.block);
        let axes: Vec<_> = nest.order.iter().map(|id| Axis::new(&emit.at(), counted(id), copies.indices[id])).collect();
        let (spread, sunk) = axes.split_at(nest.depth);
        let gangs = nest
            .levels
            .iter()
            .find(|(level, _)| *level == Level::Gang)
            .map(|(_, dimension)| usize::from(dimension - 1));
        let bytes = |datum: usize| planned.summary.entries[datum].bytes.unwrap_or_default();
        let scalars =
            || copies.scalars.iter().zip(&outer).map(|((copy, own), outer)| (copy, *own, *outer, bytes(copy.datum)));
        for (_, own, outer, bytes) in scalars().filter(|(copy, ..)| copy.stored == Stored::WhenAssigned) {
            let users = own
                .users()
                .into_iter()
                .flat_map(|it| if it.is(Opcode::LLVMGetElementPtr) { it.users() } else { vec![it] });
            let is_write =
                |it: &Value| it.is(Opcode::LLVMStore) || it.is(Opcode::LLVMCall) && planned.unit.effect(*it).writes();
            users.filter(is_write).for_each(|write| self.copy_scalar(&module.after(write), outer, own, bytes));
        }
        let part = emit.at().position(team, inner);
        planned.unit.mark_loop(&emit.builder(), inner, outermost.compare);
        in_runs(&mut emit, spread, gangs, part, &mut |emit, is_last| {
            planned.unit.mark_iteration(&emit.builder());
            emit.switch_to(inner);
            scalars()
                .filter(|(copy, ..)| copy.initialised)
                .for_each(|(_, own, outer, bytes)| self.copy_scalar(&emit.builder(), own, outer, bytes));
            emit.switch_to(Team::Thread);
            in_order(emit, sunk, &mut |emit| {
                emit.builder().jump(body);
                emit.block = end_of_body;
            });
            emit.switch_to(inner);
            for (_, own, outer, bytes) in scalars().filter(|(copy, ..)| copy.stored == Stored::ByLastIteration) {
                emit.when(is_last, |emit| self.copy_scalar(&emit.builder(), outer, own, bytes));
            }
            emit.switch_to(Team::Thread);
        });
        planned.unit.mark_end_of_loop(&emit.builder());
        self.close(emit, join);
        Ok(())
    }
}
