//! Finds the statements that only update a variable, as `s += x` and `if (x > m) m = x` do.

use fortlift_backend::ir::{Block, Opcode, Type, Value};
use fortlift_offload::Operator;

use super::address::{get_conversions, operand_tree, same, unconverted};
use super::counted::ordering;
use crate::Unit;

/// What a floating-point maximum or minimum does with a NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NanRule {
    /// As `fmax`: it takes the other operand. This also stands for every update that is no comparison of reals.
    Dropped,
    /// As `if (x > m) m = x`: it keeps the variable, even one that is a NaN.
    Kept,
    /// As `m = m > x ? m : x`: it takes the new value, so the result depends on the order of the iterations.
    Selected,
}

pub struct Update {
    pub operator: Operator,
    /// Those of the variable that are part of it.
    pub loads: Vec<Value>,
    /// It compares as unsigned numbers do.
    pub is_unsigned: bool,
    pub nan_rule: NanRule,
}

fn operator_of(value: Value) -> Option<Operator> {
    use Opcode::*;
    let calls = |[intrinsic, name]: [&str; 2]| {
        value.calls_one_of(intrinsic)
            || (value.calls(name) || value.calls(&format!("{name}f")))
                && value.callee().is_some_and(Value::is_declaration)
    };
    Some(match value.opcode()? {
        LLVMAdd | LLVMFAdd | LLVMSub | LLVMFSub => Operator::Add,
        LLVMMul | LLVMFMul => Operator::Multiply,
        LLVMAnd => Operator::BitAnd,
        LLVMOr => Operator::BitOr,
        LLVMXor => Operator::BitXor,
        _ if calls(["llvm.maxnum.", "fmax"]) => Operator::Max,
        _ if calls(["llvm.minnum.", "fmin"]) => Operator::Min,
        _ => return None,
    })
}

fn is_used_once(value: Value) -> bool {
    value.users().len() == 1 && value.users()[0].operands().iter().filter(|it| **it == value).count() == 1
}

/// Whether a conversion from `ty` to `to` loses range or precision.
fn is_narrowing(ty: Type, to: Type) -> bool {
    to.bits() < ty.bits() || to.is_single() && !ty.is_single()
}

/// The load of `store`'s variable within a chain of one operator, whose steps nothing else sees.
fn find_term(value: Value, store: Value, operator: Operator) -> Option<Value> {
    if is_narrowing(store.operand(0).ty(), value.ty()) {
        return None;
    }
    match value.opcode().filter(|_| is_used_once(value))? {
        Opcode::LLVMLoad => is_load_of(value, store).then_some(value),
        _ if unconverted(value) != value => find_term(value.operand(0), store, operator),
        _ if operator_of(value) != Some(operator) => None,
        Opcode::LLVMSub | Opcode::LLVMFSub => find_term(value.operand(0), store, operator),
        _ => (0..2).find_map(|side| find_term(value.operand(side), store, operator)),
    }
}

fn is_load_of(value: Value, store: Value) -> bool {
    value.is(Opcode::LLVMLoad) && value.ty() == store.operand(0).ty() && same(value.operand(0), store.operand(1))
}

/// The condition under which a block runs, and whether it is then true.
fn guard(block: Block) -> Option<(Value, bool)> {
    let [from] = block.predecessors()[..] else { return None };
    Some((from.terminator().condition()?, from.successors()[0] == block))
}

/// Evaluates the integer conversions between `value` and [`unconverted`]'s result, for the operand `bits`.
fn convert_bits(value: Value, bits: u128) -> u128 {
    let get_mask = |value: Value| u128::MAX >> (128 - value.ty().bits().unwrap_or(128).min(128));
    if unconverted(value) == value {
        return bits & get_mask(value);
    }
    let (operand, operand_mask) = (convert_bits(value.operand(0), bits), get_mask(value.operand(0)));
    let is_negative = value.is(Opcode::LLVMSExt) && operand > operand_mask >> 1;
    (if is_negative { operand | !operand_mask } else { operand }) & get_mask(value)
}

/// Whether `predicate` holds for each power of two. A conversion only moves and copies bits, so two chains of them that
/// agree on those agree on every value.
fn holds_for_each_bit(predicate: impl Fn(u128) -> bool) -> bool {
    (0..128).all(|bit| predicate(1 << bit))
}

/// `new` replaces the variable when `compare` has this `outcome`. `store` then converts it further if `is_choice`.
fn find_extreme(compare: Value, outcome: bool, new: Value, store: Value, is_choice: bool) -> Option<Update> {
    let (Some(left_is_less), _, is_unsigned) = ordering(compare).filter(|_| is_used_once(compare))? else {
        return None;
    };
    let own = (0..2).find(|side| is_load_of(unconverted(compare.operand(*side)), store))?;
    let (variable, candidate, ty) = (compare.operand(own), compare.operand(1 - own), store.operand(0).ty());
    let operator = if (left_is_less == (own == 0)) == outcome { Operator::Max } else { Operator::Min };
    if !same(unconverted(candidate), unconverted(new)) || get_conversions(variable).any(|it| is_narrowing(ty, it.ty()))
    {
        return None;
    }
    let mut update = Update { operator, loads: vec![unconverted(variable)], is_unsigned, nan_rule: NanRule::Dropped };
    if ty.is_real() {
        // Rounding is monotonic, so the comparison may have more precision than the variable, but not less.
        let mut conversions = [candidate, new, store.operand(0)].into_iter().flat_map(get_conversions);
        let is_integer = matches!(unconverted(new).opcode(), Some(Opcode::LLVMSIToFP | Opcode::LLVMUIToFP));
        update.nan_rule = if outcome || is_integer { NanRule::Kept } else { NanRule::Selected };
        return (!conversions.any(|it| it.is(Opcode::LLVMFPTrunc) && is_narrowing(ty, it.ty()))).then_some(update);
    }
    // The next comparison must see the stored value as this one saw the candidate.
    let get_stored = |bits| {
        if is_choice { convert_bits(store.operand(0), convert_bits(new, bits)) } else { convert_bits(new, bits) }
    };
    let is_exact = holds_for_each_bit(|bits| convert_bits(variable, get_stored(bits)) == convert_bits(candidate, bits));
    let sign_bit = 1 << (ty.bits().filter(|width| *width <= 64)? - 1);
    update.is_unsigned |= convert_bits(variable, sign_bit) >> (variable.ty().bits()? - 1) == 0;
    is_exact.then_some(update)
}

/// Whether skipping or repeating `instruction` could be observed.
fn has_side_effect(unit: &Unit, instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMCall) => unit.effect(instruction).writes(),
        // clang's temporaries.
        Some(Opcode::LLVMStore) => !instruction.operand(1).base().name().contains(".tmp"),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
        _ => instruction.is_volatile(),
    }
}

/// Whether memory is unchanged from the first load of `compare`'s operands to the end of the `arms` that it selects.
fn is_pure_choice(unit: &Unit, compare: Value, arms: &[Block], store: Value) -> bool {
    let operands = operand_tree(compare);
    let test = compare.block().instructions().into_iter().skip_while(|it| !operands.contains(it));
    let mut instructions = test.chain(arms.iter().flat_map(|arm| arm.instructions()));
    !instructions.any(|it| it != store && has_side_effect(unit, it))
}

pub fn find_update(unit: &Unit, store: Value) -> Option<Update> {
    let (value, ty) = (unconverted(store.operand(0)), store.operand(0).ty());
    if ty.bits() > Some(64) {
        return None;
    }
    if let Some(operator) = operator_of(value)
        && let Some(load) = find_term(store.operand(0), store, operator)
    {
        return Some(Update { operator, loads: vec![load], is_unsigned: false, nan_rule: NanRule::Dropped });
    }
    if !get_conversions(store.operand(0)).all(|it| !it.is_instruction() || is_used_once(it)) {
        return None;
    }
    let (choices, arms) = match value.opcode() {
        Some(Opcode::LLVMSelect) => {
            ([1, 2].map(|at| Some((value.operand(at), (value.operand(0), at == 1)))), Vec::new())
        }
        Some(Opcode::LLVMPHI) if value.operands().len() == 2 => (
            [0, 1].map(|at| Some((value.operand(at), guard(value.incoming_block(at))?))),
            vec![value.incoming_block(0), value.incoming_block(1)],
        ),
        _ => ([None, None], Vec::new()),
    };
    if let [Some(one), Some(other)] = choices {
        return [(one, other), (other, one)].into_iter().find_map(
            |((kept, (own_compare, _)), (new, (compare, outcome)))| {
                let is_unchanged =
                    [kept, store.operand(0)].into_iter().flat_map(get_conversions).all(|it| !is_narrowing(ty, it.ty()));
                let is_valid = is_load_of(unconverted(kept), store)
                    && is_unchanged
                    && own_compare == compare
                    && compare.is_instruction()
                    && (arms.is_empty() || is_pure_choice(unit, compare, &arms, store));
                let mut update = is_valid.then(|| find_extreme(compare, outcome, new, store, true))??;
                update.loads.push(unconverted(kept));
                Some(update)
            },
        );
    }
    let (block, (compare, outcome)) = (store.block(), guard(store.block())?);
    let others = block.predecessors()[0].successors();
    let update = find_extreme(compare, outcome, store.operand(0), store, false)?;
    (block.successors().iter().all(|join| others.contains(join)) && is_pure_choice(unit, compare, &[block], store))
        .then_some(update)
}
