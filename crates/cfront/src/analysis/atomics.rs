//! Finds the variable of an `atomic` statement.

use fortlift_backend::ir::{Block, Opcode, Value};
use fortlift_offload::Operator;
use fortlift_offload::acc::AtomicKind;

use super::address::{operand_tree, same};
use super::shape::Shape;
use super::updates::{NanRule, find_update};
use super::variables::Variables;
use crate::Unit;

/// The accesses to one location that must be as one.
pub struct Atomic {
    pub block: Block,
    /// A `read` has none.
    pub store: Option<Value>,
    /// The loads of the old value, and of the new.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
    /// What is computed from the old value ahead of the store, in order.
    pub dependents: Vec<Value>,
    /// Nothing observes the order of such updates.
    pub commutes: bool,
}

/// Of the statement between two markers. A complex sum gives one for each part. `None` if it has no atomic form.
pub fn atomics(
    unit: &Unit,
    shape: &Shape,
    variables: &Variables,
    kind: AtomicKind,
    start: Value,
    end: Value,
) -> Option<Vec<Atomic>> {
    let from_start = shape.instructions().into_iter().skip_while(|it| *it != start);
    let statement: Vec<_> = from_start.take_while(|it| *it != end).collect();
    let is_store = |it: &Value| it.is(Opcode::LLVMStore) && !variables.is_temporary(it.operand(1).base());
    let stores: Vec<_> = statement.iter().copied().filter(is_store).collect();
    let loads_of = |store: Value| {
        let is_own = move |it: &Value| it.is(Opcode::LLVMLoad) && same(it.operand(0), store.operand(1));
        statement.iter().copied().filter(is_own)
    };
    let is_sum = |store: &Value| find_update(unit, *store).is_some_and(|update| update.operator == Operator::Add);
    let own = match (kind, &stores[..]) {
        (AtomicKind::Read, [store]) => {
            let chain = std::iter::successors(Some(store.operand(0)), |it| it.operands().first().copied());
            let load = chain.take_while(|it| it.is_instruction()).find(|it| it.is(Opcode::LLVMLoad))?;
            return Some(vec![Atomic {
                block: load.block(),
                store: None,
                before: vec![load],
                after: Vec::new(),
                dependents: Vec::new(),
                commutes: false,
            }]);
        }
        (AtomicKind::Write | AtomicKind::Update, [_]) => stores,
        (AtomicKind::Update, [_, _]) if stores.iter().all(is_sum) => stores,
        (AtomicKind::Capture, [_, _]) => vec![*stores.iter().find(|store| loads_of(**store).next().is_some())?],
        _ => return None,
    };
    let atomic = |store: Value| {
        let earlier: Vec<_> = statement.iter().copied().take_while(|it| *it != store).collect();
        let (before, after): (Vec<_>, Vec<_>) = loads_of(store).partition(|load| earlier.contains(load));
        let depends = |it: &Value| !before.contains(it) && before.iter().any(|load| operand_tree(*it).contains(load));
        let dependents: Vec<_> = earlier.iter().copied().filter(depends).collect();
        let is_straight = dependents.iter().all(|it| !it.is(Opcode::LLVMPHI) && *it != it.block().terminator());
        let commutes =
            kind == AtomicKind::Update && find_update(unit, store).is_some_and(|it| it.nan_rule != NanRule::Selected);
        (is_straight && store.operand(0).ty().is_scalar()).then_some(Atomic {
            block: store.block(),
            store: Some(store),
            before,
            after,
            dependents,
            commutes,
        })
    };
    own.into_iter().map(atomic).collect()
}
