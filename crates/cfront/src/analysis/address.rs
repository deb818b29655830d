//! Which memory a pointer leads to.

use std::collections::HashSet;

use fortlift_backend::ir::{Module, Opcode, Type, Value};

/// A variable's own storage, or what is reached from it through pointers that stay as they are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub root: Value,
    /// The offset of each pointer within the object before it.
    pub hops: Vec<i64>,
}

impl Object {
    /// The object that holds the pointer to it, and that pointer's offset.
    pub fn holder(&self) -> Option<(Object, i64)> {
        self.hops.split_last().map(|(offset, hops)| (Object { root: self.root, hops: hops.to_vec() }, *offset))
    }

    pub fn target(&self, offset: i64) -> Object {
        Object { root: self.root, hops: [&self.hops[..], &[offset]].concat() }
    }
}

#[derive(Clone, Debug)]
pub struct Address {
    pub object: Object,
    /// The `getelementptr`s from its start.
    pub steps: Vec<Value>,
    /// How many of the first of them are constant, and where those lead.
    pub fixed_steps: usize,
    pub fixed_offset: i64,
}

impl Address {
    pub fn offset(&self) -> Option<i64> {
        (self.fixed_steps == self.steps.len()).then_some(self.fixed_offset)
    }
}

/// One index of a `getelementptr`.
pub enum Move {
    /// By so many elements of this size. It `descends` into an array, or else moves along the one that it is in.
    Index {
        index: Value,
        bytes: i64,
        descends: bool,
    },
    Member {
        structure: Type,
        index: u32,
        offset: i64,
    },
}

pub fn moves(module: &Module, step: Value) -> Vec<Move> {
    let mut ty = step.element_type();
    let next = |(position, index): (usize, Value)| {
        if position > 0 && ty.is_structure() {
            let (structure, index) = (ty, index.as_integer().unwrap_or_default() as u32);
            ty = ty.part(index);
            return Move::Member { structure, index, offset: module.offset_of(structure, index) as i64 };
        }
        ty = if position > 0 { ty.part(0) } else { ty };
        Move::Index { index, bytes: module.size_of(ty) as i64, descends: position > 0 }
    };
    step.operands().into_iter().skip(1).enumerate().map(next).collect()
}

fn constant_offset(module: &Module, step: Value) -> Option<i64> {
    moves(module, step).into_iter().try_fold(0i64, |sum, one| match one {
        Move::Index { index, bytes, .. } => sum.checked_add(index.as_signed()?.checked_mul(bytes)?),
        Move::Member { offset, .. } => sum.checked_add(offset),
    })
}

/// The pointers that a region changes: at an offset, or anywhere in an object.
pub type Moving = HashSet<(Object, Option<i64>)>;

/// `None` if only the running program knows.
pub fn locate(module: &Module, pointer: Value, moving: &Moving) -> Option<Address> {
    let start = |object| Some(Address { object, steps: Vec::new(), fixed_steps: 0, fixed_offset: 0 });
    match pointer.opcode() {
        Some(Opcode::LLVMGetElementPtr) => {
            let mut address = locate(module, pointer.operand(0), moving)?;
            if let Some(offset) =
                address.offset().and_then(|so_far| so_far.checked_add(constant_offset(module, pointer)?))
            {
                (address.fixed_steps, address.fixed_offset) = (address.fixed_steps + 1, offset);
            }
            address.steps.push(pointer);
            Some(address)
        }
        Some(Opcode::LLVMLoad) => {
            let holder = locate(module, pointer.operand(0), moving)?;
            let moves = |offset| moving.contains(&(holder.object.clone(), offset));
            start(holder.object.target(holder.offset().filter(|offset| !moves(Some(*offset)) && !moves(None))?))
        }
        Some(Opcode::LLVMAlloca) => start(Object { root: pointer, hops: Vec::new() }),
        _ if pointer.is_variable() || pointer.is_parameter() => start(Object { root: pointer, hops: Vec::new() }),
        _ => None,
    }
}

/// They are spelt alike, so they are equal unless memory changes between them.
pub fn same(one: Value, other: Value) -> bool {
    let (ones, others) = (one.operands(), other.operands());
    one == other
        || one.opcode().is_some_and(|opcode| {
            !matches!(opcode, Opcode::LLVMAlloca | Opcode::LLVMPHI | Opcode::LLVMICmp | Opcode::LLVMFCmp)
        }) && (one.opcode(), one.ty(), ones.len()) == (other.opcode(), other.ty(), others.len())
            && (!one.is(Opcode::LLVMGetElementPtr) || one.element_type() == other.element_type())
            && ones.into_iter().zip(others).all(|(one, other)| same(one, other))
}

/// Without the conversions that only change its width.
pub fn unconverted(value: Value) -> Value {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMSExt | LLVMZExt | LLVMTrunc | LLVMFPExt | LLVMFPTrunc) => unconverted(value.operand(0)),
        _ => value,
    }
}

/// `value`, and each operand down to [`unconverted`]'s result.
pub fn get_conversions(value: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(value), |it| (unconverted(*it) != *it).then(|| it.operand(0)))
}

/// The narrowest of the integer types in [`get_conversions`].
pub fn get_min_width(value: Value) -> Option<u32> {
    get_conversions(value).filter_map(|it| it.ty().bits()).min()
}

/// The instructions that a value is computed from, itself included. Variables end the search.
pub fn operand_tree(value: Value) -> HashSet<Value> {
    let (mut tree, mut pending) = (HashSet::new(), vec![value]);
    while let Some(next) = pending.pop() {
        if next.is_instruction() && !next.is(Opcode::LLVMAlloca) && tree.insert(next) {
            pending.extend(next.operands());
        }
    }
    tree
}
