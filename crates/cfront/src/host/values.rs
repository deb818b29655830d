//! What the host can work out about a region before it launches it.

use fortlift_backend::ir::{Opcode, Predicate, Value};

use super::launch::{Accuracy, Launcher};
use crate::analysis::address::{Address, Move, Object, locate, moves};
use crate::analysis::data::Entry;

impl Launcher<'_> {
    /// Where an object is on the host. A member that is not on the device leads to null.
    pub fn address(&self, object: &Object) -> Value {
        let Some((holder, offset)) = object.holder() else { return self.planned.unit.twins.of(object.root) };
        let (pointer, builder) = (self.pointer_to(&holder, offset), self.builder());
        match self.planned.summary.entries.iter().any(|it| it.object == holder && it.is_variable) {
            true => builder.load(pointer.ty(), pointer),
            false => builder.call_named("fortlift_c_follow", pointer.ty(), &[self.handle, pointer]),
        }
    }

    pub fn pointer_to(&self, object: &Object, offset: i64) -> Value {
        let start = self.address(object);
        self.builder().displace(start, self.long(offset))
    }

    /// Within a host's loop, the statement that defines a variable may be part of a kernel already.
    pub(super) fn definition(&self, variable: Value) -> Option<Value> {
        let summary = &self.planned.summary;
        let is_intact = self.known_indices.is_empty() || !summary.host_loops.variables.contains(&variable);
        summary.definitions.get(&variable).copied().filter(|_| is_intact)
    }

    fn steady_load(&self, load: Value) -> Option<Value> {
        let summary = &self.planned.summary;
        if let Some(defined) = self.definition(load.operand(0)) {
            return self.value(defined);
        }
        let address = locate(self.planned.unit.module, load.operand(0), &summary.moving)?;
        let mut entries = (0..).zip(&summary.entries).filter(|(_, entry)| entry.object == address.object);
        let is_steady = entries.all(|(datum, entry)| {
            let is_changed = (summary.written.contains(&datum) || summary.clobbered.contains(&datum))
                && !self.known_indices.contains(&datum);
            entry.is_variable && entry.declared_in.is_none() && !is_changed
        });
        let is_known = summary.entries.iter().any(|it| it.object == address.object)
            || address.object.hops.is_empty() && address.object.root.is_variable();
        let key = (address.object.clone(), address.offset().filter(|_| is_steady && is_known)?, load.ty());
        if let Some(cached) = self.cached_loads.borrow().as_ref().and_then(|loads| loads.get(&key)) {
            return Some(*cached);
        }
        let pointer = self.pointer_to(&address.object, key.1);
        let is_fetched = |entry: &Entry| match self.accuracy.get() {
            Accuracy::Guess => false,
            Accuracy::Scalars => entry.is_scalar,
            Accuracy::Exact => true,
        };
        let fetched = summary.entries.iter().position(|it| it.object == address.object && is_fetched(it));
        let current = fetched.map_or(pointer, |datum| self.current(datum, pointer, self.host.size_of(load.ty())));
        let is_mapped = |(datum, entry): (usize, &Entry)| entry.object == address.object && self.may_be_mapped(datum);
        if fetched.is_none() && summary.entries.iter().enumerate().any(is_mapped) {
            self.has_stale_loads.set(true);
        }
        let value = self.builder().load(load.ty(), current);
        self.cached_loads.borrow_mut().as_mut().map(|loads| loads.insert(key, value));
        Some(value)
    }

    /// The host's own copy of a value that is the same throughout the region.
    pub fn value(&self, value: Value) -> Option<Value> {
        use Opcode::*;
        if !self.planned.shape.holds(value) {
            return Some(self.planned.unit.twins.of(value));
        }
        let opcode = value.opcode()?;
        match opcode {
            LLVMLoad => return self.steady_load(value),
            LLVMCall | LLVMPHI | LLVMAlloca | LLVMAtomicRMW | LLVMAtomicCmpXchg => return None,
            _ => {}
        }
        let mut operands = value.operands().into_iter().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?;
        let builder = self.builder();
        if let LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem = opcode {
            // The region itself may never divide.
            let is_zero = builder.compare(Predicate::LLVMIntEQ, operands[1], value.ty().zero());
            operands[1] = builder.select(is_zero, value.ty().constant(1), operands[1]);
        }
        Some(builder.copy(value, &operands))
    }

    /// Within its object, if that is the same throughout the region.
    pub fn offset(&self, address: &Address) -> Option<Value> {
        let mut all = address.steps.iter().flat_map(|step| moves(self.planned.unit.module, *step));
        all.try_fold(self.long(0), |sum, one| {
            let term = match one {
                Move::Index { index, bytes, .. } => {
                    let index = self.value(index)?;
                    self.builder().binary(
                        Opcode::LLVMMul,
                        self.builder().resize(index, sum.ty(), true),
                        self.long(bytes),
                    )
                }
                Move::Member { offset, .. } => self.long(offset),
            };
            Some(self.build_add(sum, term))
        })
    }
}
