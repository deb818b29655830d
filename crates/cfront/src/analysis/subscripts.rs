//! Addresses as the planner's subscripts.

use std::collections::HashSet;

use fortlift_backend::ir::{Block, Opcode, Type, Value};
use fortlift_offload::region::{Affine, Atom, Data, Datum, Selector};

use super::address::{Address, Move, moves, operand_tree, same};
use super::summary::Summariser;
use super::types::{CType, Number};

const MAX_COEFFICIENT: u64 = 1 << 30;

/// A step towards an element. Subscripts can be compared only between addresses whose steps agree.
#[derive(Clone, Debug, PartialEq)]
enum Step {
    /// Elements of this many bytes, times each factor. A subscript of 0 may have no size yet.
    Dimension(Option<(i64, Vec<Affine>)>, Option<Affine>),
    Member(Type, u32),
}

/// How far the addresses within one object can be taken apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Regularity {
    /// `a[i * n + j]` counts as `a[i][j]`.
    #[default]
    Matrix,
    AsWritten,
    None,
}

/// An object within an outermost loop, beyond which no subscripts are compared.
pub type Within = (Datum, Option<usize>);

/// The different ways into one object that have been seen.
#[derive(Default)]
pub struct Layouts(Vec<Vec<Step>>);

fn agree(one: &[Step], other: &[Step]) -> bool {
    for pair in one.iter().zip(other) {
        match pair {
            (Step::Dimension(Some(one), _), Step::Dimension(Some(other), _)) if one != other => return false,
            (Step::Dimension(..), Step::Dimension(..)) => {}
            (Step::Member(one, first), Step::Member(other, second)) if one == other && first != second => return true,
            (one, other) if one == other => {}
            _ => return false,
        }
    }
    // A shorter way reaches the start of an element or a member, but not of a row.
    let longer = if one.len() > other.len() { one } else { other };
    !matches!(longer.get(one.len().min(other.len())), Some(Step::Dimension(..)))
}

impl Summariser<'_> {
    /// The value of a variable that the region assigns only where it declares it, from what stays as it is meanwhile.
    pub(super) fn definition(&self, load: Value) -> Option<Value> {
        load.is(Opcode::LLVMLoad).then(|| self.definitions.get(&load.operand(0)).copied())?
    }

    fn reads(&mut self, value: Value) -> Option<Data> {
        let mut data = Data::new();
        for part in operand_tree(value).into_iter().filter(|it| self.shape.holds(*it)) {
            match part.opcode()? {
                Opcode::LLVMLoad => _ = data.insert(self.datum_at(part.operand(0), true)?.0),
                Opcode::LLVMCall | Opcode::LLVMPHI => return None,
                _ => {}
            }
        }
        Some(data)
    }

    pub(super) fn affine(&mut self, value: Value) -> Option<Affine> {
        if let Some(constant) = value.as_signed() {
            return Some(Affine::constant(constant));
        }
        if let Some(defined) = self.definition(value) {
            return self.affine(defined);
        }
        let (opcode, width) = (value.opcode().filter(|_| self.shape.holds(value)), value.ty().bits()?);
        let is_extension = matches!(opcode, Some(Opcode::LLVMSExt | Opcode::LLVMZExt));
        let preserves_value = is_extension && self.is_value_preserving(value);
        let mut side = |at: usize| self.affine(value.operand(at));
        let exact = match opcode {
            _ if preserves_value => side(0),
            // Narrower numbers wrap round in ordinary use.
            Some(Opcode::LLVMTrunc) if width >= 32 => side(0),
            Some(Opcode::LLVMAdd) => side(0).zip(side(1)).and_then(|(left, right)| left.plus(1, &right)),
            Some(Opcode::LLVMSub) => side(0).zip(side(1)).and_then(|(left, right)| left.plus(-1, &right)),
            Some(Opcode::LLVMMul) => side(0).zip(side(1)).and_then(|(left, right)| {
                left.as_constant().map_or_else(|| left.times(right.as_constant()?), |factor| right.times(factor))
            }),
            Some(Opcode::LLVMLoad) => {
                let scalar =
                    self.datum_at(value.operand(0), true).filter(|(datum, _)| self.table.entries[*datum].is_scalar);
                scalar.map(|(datum, _)| Affine::atom(Atom::Scalar(datum)))
            }
            _ => None,
        };
        // With such a coefficient, a few iterations make 32-bit arithmetic wrap.
        let may_wrap = width == 32 && (opcode == Some(Opcode::LLVMTrunc) || opcode == Some(Opcode::LLVMMul));
        let is_small = |it: &Affine| it.terms.values().all(|factor| factor.unsigned_abs() < MAX_COEFFICIENT);
        exact.filter(|it| !may_wrap || is_small(it)).or_else(|| {
            let (reads, known) = (self.reads(value)?, self.formulas.iter().position(|(known, _)| same(*known, value)));
            self.formulas.extend(known.is_none().then_some((value, reads)));
            Some(Affine::atom(Atom::Formula(known.unwrap_or(self.formulas.len() - 1))))
        })
    }

    /// Whether an extension has the value that [`Self::affine`] gives its operand.
    fn is_value_preserving(&mut self, extension: Value) -> bool {
        let operand = extension.operand(0);
        if operand.ty().bits() >= Some(32) {
            return true;
        }
        let is_variable = operand.is(Opcode::LLVMLoad) && self.definition(operand).is_none();
        let datum = is_variable.then(|| self.datum_at(operand.operand(0), true)).flatten();
        datum.is_some_and(|(datum, _)| self.is_unsigned(datum) == extension.is(Opcode::LLVMZExt))
    }

    fn is_unsigned(&self, datum: Datum) -> bool {
        matches!(self.table.entries[datum].ty.and_then(CType::number), Some(Number::Unsigned(_) | Number::Boolean))
    }

    /// The value of the scalar `datum` after `value` is stored in it.
    pub(super) fn affine_stored(&mut self, value: Value, datum: Datum) -> Option<Affine> {
        let width = value.ty().bits()?;
        match value.as_integer() {
            Some(constant) if width < 64 && self.is_unsigned(datum) => Some(Affine::constant(constant as i64)),
            None if width < 32 => None,
            _ => self.affine(value),
        }
    }

    fn terms(&self, value: Value, sign: i64, all: &mut Vec<(Value, i64)>) {
        match (self.definition(value), value.opcode().filter(|_| self.shape.holds(value))) {
            (Some(defined), _) => self.terms(defined, sign, all),
            (_, Some(Opcode::LLVMSExt | Opcode::LLVMZExt)) if value.operand(0).ty().bits() >= Some(32) => {
                self.terms(value.operand(0), sign, all)
            }
            (_, Some(opcode @ (Opcode::LLVMAdd | Opcode::LLVMSub))) => {
                self.terms(value.operand(0), sign, all);
                self.terms(value.operand(1), if opcode == Opcode::LLVMSub { -sign } else { sign }, all);
            }
            _ => all.push((value, sign)),
        }
    }

    /// The least or the greatest that a subscript can be in the loops around it.
    fn extreme(&self, value: &Affine, greatest: bool) -> Option<Affine> {
        self.counters.iter().rev().try_fold(value.clone(), |value, counter| {
            match value.factor(Atom::Scalar(counter.index)) {
                0 => Some(value),
                factor => {
                    let is_last = ((factor > 0) == greatest) == (counter.step? > 0);
                    value.replace(
                        Atom::Scalar(counter.index),
                        if is_last { &counter.last } else { &counter.first }.as_ref()?,
                    )
                }
            }
        })
    }

    /// `row * width + column` as its row, its width and its column, if the column stays within the width.
    fn as_matrix(&mut self, index: Value) -> Option<(Value, i64, Affine, Affine)> {
        let mut terms = Vec::new();
        self.terms(index, 1, &mut terms);
        let is_product = |(term, sign): &(Value, i64)| {
            *sign == 1 && term.is(Opcode::LLVMMul) && !term.operands().iter().any(|it| it.is_constant())
        };
        let (product, _) = terms.remove(terms.iter().position(is_product)?);
        let mut is_steady = |side: &usize| {
            self.reads(product.operand(*side))
                .is_some_and(|reads| reads.is_disjoint(&self.written) && reads.is_disjoint(&self.clobbered))
        };
        let side = [1, 0].into_iter().find(&mut is_steady)?;
        let width = self.affine(product.operand(side))?;
        let column =
            terms.into_iter().try_fold(Affine::constant(0), |sum, (term, sign)| sum.plus(sign, &self.affine(term)?))?;
        let rows = width.terms.first_key_value().map_or(0, |(atom, factor)| column.factor(*atom) / factor);
        let column = column.plus(-rows, &width)?;
        let room = width.clone().plus(-1, &self.extreme(&column, true)?)?.as_constant()?;
        (room > 0 && self.extreme(&column, false)?.as_constant()? >= 0).then_some((
            product.operand(1 - side),
            rows,
            width,
            column,
        ))
    }

    /// The outermost first.
    fn dimensions(&mut self, index: Value, bytes: i64, factors: Vec<Affine>, regularity: Regularity) -> Vec<Step> {
        let matrix = (regularity == Regularity::Matrix).then(|| self.as_matrix(index)).flatten();
        let Some((row, rows, width, column)) = matrix else {
            return vec![Step::Dimension(Some((bytes, factors)), self.affine(index))];
        };
        let mut steps = self.dimensions(
            row,
            bytes,
            [&factors[..], &[width]].concat(),
            if rows == 0 { regularity } else { Regularity::AsWritten },
        );
        if let Some(Step::Dimension(_, subscript)) = steps.last_mut() {
            *subscript = subscript.take().and_then(|it| it.plus(1, &Affine::constant(rows)));
        }
        steps.push(Step::Dimension(Some((bytes, factors)), Some(column)));
        steps
    }

    /// `None` if it moves by bytes or by elements of another size.
    fn steps(&mut self, address: &Address, regularity: Regularity) -> Option<Vec<Step>> {
        let fresh = Step::Dimension(None, Some(Affine::constant(0)));
        let mut steps = vec![fresh.clone()];
        for one in address.steps.iter().flat_map(|step| moves(self.unit.module, *step)).collect::<Vec<_>>() {
            match one {
                Move::Member { structure, index, .. } => steps.push(Step::Member(structure, index)),
                Move::Index { index, descends: false, .. } if index.as_integer() == Some(0) => {}
                // The rows of an array of variable length have a size from outside the region.
                Move::Index { index, bytes, descends: false }
                    if index.is(Opcode::LLVMMul)
                        && index.operand(1).is_instruction()
                        && self.is_array_size(index.operand(1)) =>
                {
                    steps.pop().filter(|last| *last == fresh)?;
                    let size = Some((bytes, vec![self.affine(index.operand(1))?]));
                    steps.extend([Step::Dimension(size, self.affine(index.operand(0))), fresh.clone()]);
                }
                Move::Index { index, bytes, descends } => {
                    let last = if descends { fresh.clone() } else { steps.pop()? };
                    let added = self.dimensions(index, bytes, Vec::new(), regularity);
                    match (last, &added[..]) {
                        (Step::Dimension(_, Some(so_far)), _) if so_far.as_constant() == Some(0) => steps.extend(added),
                        (Step::Dimension(size, so_far), [Step::Dimension(own, more)]) if size == *own => {
                            steps.push(Step::Dimension(
                                size,
                                so_far.zip(more.as_ref()).and_then(|(one, other)| one.plus(1, other)),
                            ));
                        }
                        _ => return None,
                    }
                }
            }
        }
        Some(steps)
    }

    fn is_array_size(&self, value: Value) -> bool {
        let is_product = value.is(Opcode::LLVMMul)
            && value.operands().iter().any(|it| it.is_instruction() && self.is_array_size(*it));
        is_product || !self.shape.holds(value)
    }

    /// Lowers the object's regularity if this address does not suit it.
    pub(super) fn path(&mut self, whole: Datum, address: &Address, block: Block) -> Vec<Selector> {
        let key = (whole, self.shape.loops_around(block).last());
        let regularity = self.regularities.get(&key).copied().unwrap_or_default();
        let steps = (regularity != Regularity::None).then(|| self.steps(address, regularity)).flatten();
        let layouts = &mut self.layouts.entry(key).or_default().0;
        let Some(steps) = steps.filter(|steps| layouts.iter().all(|known| agree(known, steps))) else {
            let lower = if regularity == Regularity::Matrix { Regularity::AsWritten } else { Regularity::None };
            self.lowered.insert(key, lower);
            return Vec::new();
        };
        let layout: Vec<_> =
            steps
                .iter()
                .map(|step| {
                    if let Step::Dimension(size, _) = step { Step::Dimension(size.clone(), None) } else { step.clone() }
                })
                .collect();
        if !layouts.contains(&layout) {
            layouts.push(layout);
        }
        let is_single = self.table.entries[whole].bytes.is_some() && matches!(steps[0], Step::Dimension(None, _));
        let mut path = Vec::new();
        for step in steps.into_iter().skip(usize::from(is_single)) {
            match (step, path.last_mut()) {
                (Step::Dimension(_, subscript), Some(Selector::Element(slower))) => slower.insert(0, subscript),
                (Step::Dimension(_, subscript), _) => path.push(Selector::Element(vec![subscript])),
                (Step::Member(_, index), _) => path.push(Selector::Member(index as usize)),
            }
        }
        path
    }
}

/// The loads of these variables can be replaced by the values stored.
pub fn is_stable(value: Value, is_fixed: &dyn Fn(Value) -> bool, within: &HashSet<Value>) -> bool {
    operand_tree(value).into_iter().filter(|it| within.contains(it)).all(|part| match part.opcode() {
        Some(Opcode::LLVMLoad) => is_fixed(part),
        Some(Opcode::LLVMCall | Opcode::LLVMPHI) => false,
        _ => true,
    })
}
