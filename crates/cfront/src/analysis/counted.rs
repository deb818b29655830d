//! Recognises loops of the form `for (i = first; i < bound; i += step)`.

use std::collections::HashSet;

use fortlift_backend::ir::{Block, Module, Opcode, Predicate, RealPredicate, Value};

use super::address::{get_min_width, operand_tree, same, unconverted};
use super::normalise::has_effect;

#[derive(Clone, Debug)]
pub struct Counted {
    /// It has only the assignment of the first value, if there is one.
    pub setup: Block,
    pub first: Option<Value>,
    /// The blocks of the condition. The last branches to the body or out of the loop.
    pub tests: Vec<Block>,
    pub compare: Value,
    /// Its two sides.
    pub compared: Value,
    pub bound: Value,
    /// Which operand of `compare` is the bound. A pointer there is replaced when a kernel is made.
    pub bound_operand: usize,
    /// `None` for `!=`.
    pub ascends: Option<bool>,
    pub is_inclusive: bool,
    pub is_unsigned: bool,
    /// It has only the index's load, and the store of its next value.
    pub latch: Block,
    pub load: Value,
    pub store: Value,
}

/// Whether the left side must be the lesser, whether it may be equal, and whether the two are unsigned.
pub fn ordering(compare: Value) -> Option<(Option<bool>, bool, bool)> {
    use {Predicate::*, RealPredicate::*};
    Some(match compare.opcode()? {
        Opcode::LLVMICmp => match compare.predicate() {
            LLVMIntEQ => return None,
            LLVMIntNE => (None, false, false),
            own => (
                Some(matches!(own, LLVMIntSLT | LLVMIntSLE | LLVMIntULT | LLVMIntULE)),
                matches!(own, LLVMIntSLE | LLVMIntSGE | LLVMIntULE | LLVMIntUGE),
                matches!(own, LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE),
            ),
        },
        Opcode::LLVMFCmp => match compare.real_predicate() {
            own @ (LLVMRealOLT | LLVMRealOLE | LLVMRealOGT | LLVMRealOGE) => {
                (Some(matches!(own, LLVMRealOLT | LLVMRealOLE)), matches!(own, LLVMRealOLE | LLVMRealOGE), false)
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// Leaves in its block only a store that ends it, and what that is computed from.
fn isolate(module: &Module, store: Value) {
    let tree = operand_tree(store);
    let mut first = store;
    while let Some(previous) = first.previous().filter(|it| tree.contains(it) && !it.is(Opcode::LLVMPHI)) {
        first = previous;
    }
    module.split_before(first);
}

fn last_store(block: Block) -> Option<Value> {
    block.terminator().previous().filter(|it| it.is(Opcode::LLVMStore))
}

impl Counted {
    /// It splits blocks, but the header, the tests and the latch keep their identity.
    pub fn recognise(module: &Module, header: Block, latch: Block, blocks: &HashSet<Block>) -> Option<Counted> {
        let store = last_store(latch).filter(|_| latch.successors().len() == 1)?;
        let (index, next) = (store.operand(1), unconverted(store.operand(0)));
        let reads_index =
            |value: Value| unconverted(value).is(Opcode::LLVMLoad) && same(unconverted(value).operand(0), index);
        let sides = match next.opcode()? {
            Opcode::LLVMAdd => 0..2,
            Opcode::LLVMSub | Opcode::LLVMGetElementPtr => 0..1,
            _ => return None,
        };
        let load = unconverted(sides.map(|side| next.operand(side)).find(|it| reads_index(*it))?);

        let (mut tests, mut at) = (vec![header], 0);
        let test = loop {
            let (block, successors) = (*tests.get(at)?, tests[at].successors());
            if successors.iter().any(|next| !blocks.contains(next)) {
                break block;
            }
            let fresh: Vec<_> = successors.into_iter().filter(|next| !tests.contains(next)).collect();
            tests.extend(fresh);
            at += 1;
        };
        tests.retain(|block| *block != test);
        let is_closed = tests
            .iter()
            .flat_map(|block| block.successors())
            .all(|next| next != header && (next == test || tests.contains(&next)));
        tests.push(test);
        let compare = test.terminator().condition().filter(|_| is_closed && blocks.contains(&test.successors()[0]))?;
        let (is_less, is_inclusive, is_unsigned) = ordering(compare)?;
        let as_integer = |value: Value| {
            if matches!(value.opcode(), Some(Opcode::LLVMSIToFP | Opcode::LLVMUIToFP)) {
                value.operand(0)
            } else {
                value
            }
        };
        let side = (0..2).find(|side| reads_index(as_integer(compare.operand(*side))))?;
        let (compared, bound) = (as_integer(compare.operand(side)), compare.operand(1 - side));

        let mut control = tests.iter().flat_map(|block| block.instructions());
        let other_reads =
            control.clone().chain(operand_tree(store)).filter(|it| it.is(Opcode::LLVMLoad) && reads_index(*it)).count();
        let stores = control.any(|it| it.is(Opcode::LLVMStore) && !it.operand(1).base().name().contains("tmp"));
        let acts = operand_tree(store)
            .into_iter()
            .any(|it| it.block() != latch || it != store && has_effect(it) && !it.is(Opcode::LLVMCall));
        let [setup] = header.predecessors().into_iter().filter(|block| !blocks.contains(block)).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        // As in `i = (char)(i + 1)` for an `int`.
        let min_width = load.ty().bits().map(|width| width.min(32));
        let is_truncated = [store.operand(0), compared]
            .into_iter()
            .chain(next.operands().into_iter().filter(|it| reads_index(*it)))
            .any(|it| get_min_width(it) < min_width);
        if other_reads != 2 || is_truncated || stores || acts || tests.contains(&latch) || setup.successors().len() != 1
        {
            return None;
        }
        isolate(module, store);
        let first = last_store(setup).filter(|it| {
            same(it.operand(1), index)
                || it.operand(1).name().starts_with("coerce.dive") && it.operand(1).base() == index
        });
        match first {
            Some(first) => isolate(module, first),
            None => _ = module.split_before(setup.terminator()),
        }
        let (first, ascends) = (first.map(|it| it.operand(0)), is_less.map(|is_less| is_less == (side == 0)));
        let counted = Counted {
            setup,
            first,
            tests,
            compare,
            compared,
            bound,
            bound_operand: 1 - side,
            ascends,
            is_inclusive,
            is_unsigned,
            latch,
            load,
            store,
        };
        // Such a loop ends by wrapping round.
        counted.step().zip(ascends).is_none_or(|(step, ascends)| (step > 0) == ascends).then_some(counted)
    }

    pub fn test(&self) -> Block {
        self.tests[self.tests.len() - 1]
    }

    pub fn control(&self) -> impl Iterator<Item = Block> {
        [self.setup].into_iter().chain(self.tests.iter().copied()).chain([self.latch])
    }

    /// Of an integer index, if it is a constant.
    pub fn step(&self) -> Option<i64> {
        let next = unconverted(self.store.operand(0));
        let step = next.operands().into_iter().find_map(Value::as_signed).filter(|step| *step != 0)?;
        match next.opcode()? {
            Opcode::LLVMAdd => Some(step),
            Opcode::LLVMSub => step.checked_neg(),
            _ => None,
        }
    }

    /// The width of an integer index whose increment may wrap around without undefined behavior.
    pub fn wrapping_width(&self) -> Option<u32> {
        let next = self.store.operand(0);
        let has_no_overflow = (next.is(Opcode::LLVMAdd) || next.is(Opcode::LLVMSub)) && next.is_exact_signed();
        self.load.ty().bits().filter(|width| *width < 64 && !has_no_overflow)
    }

    /// As in a ring buffer's `for (unsigned char i = head; i != tail; i++)`.
    pub fn may_wrap_before_limit(&self) -> bool {
        let counts_from_zero = self.first.and_then(Value::as_integer) == Some(0) && self.step() == Some(1);
        let is_unsigned = !self.compared.is(Opcode::LLVMSExt);
        self.ascends.is_none() && self.wrapping_width().is_some() && !(counts_from_zero && is_unsigned)
    }

    /// False if the index may step over its limit, wrap around and go on.
    pub fn has_known_trip_count(&self) -> bool {
        let Some(width) = self.wrapping_width() else { return true };
        match (self.step(), self.ascends) {
            (Some(1 | -1), _) => true,
            (step, None) => step.is_some(),
            _ if width >= 32 => true,
            (step, Some(_)) => step.zip(self.bound.as_signed()).is_some_and(|(step, bound)| {
                let min = if self.compared.is(Opcode::LLVMSExt) { -1 << (width - 1) } else { 0 };
                let last = bound - if self.is_inclusive { 0 } else { step.signum() };
                (min..min + (1 << width)).contains(&last.saturating_add(step))
            }),
        }
    }

    pub fn direction(&self) -> Option<i64> {
        self.ascends.or(self.step().map(|step| step > 0)).map(|ascends| if ascends { 1 } else { -1 })
    }
}
