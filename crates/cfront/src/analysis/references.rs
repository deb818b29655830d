//! Instructions as the planner's references and calls.

use fortlift_backend::ir::{Block, Opcode, Type, Value};
use fortlift_offload::acc::Level;
use fortlift_offload::region::{self, Action, Mode, Place, Reference, Selector};

use super::address::same;
use super::effects::{Effect, Root, get_accessed_type};
use super::summary::Summariser;
use crate::names;

/// One of the two adjacent stores that assign both parts of a complex number.
fn is_complex_store(store: Value) -> bool {
    let is_other_part = |other: Value| {
        let (one, two) = (store.operand(1), other.operand(1));
        !same(one, two) && same(one.base(), two.base()) && store.operand(0).ty().is_real()
    };
    let get_adjacent_store = |step: fn(Value) -> Option<Value>| {
        std::iter::successors(step(store), |it| step(*it)).find(|it| !it.is(Opcode::LLVMGetElementPtr))
    };
    let adjacent = [Value::next, Value::previous].into_iter().filter_map(get_adjacent_store);
    adjacent.filter(|it| it.is(Opcode::LLVMStore)).any(is_other_part)
}

impl Summariser<'_> {
    /// One for each store, and one for the rest.
    pub(super) fn actions(&mut self, block: Block) -> Vec<Action<Value>> {
        let mut actions = vec![Action::default()];
        for instruction in block.instructions() {
            if !self.ignored.contains(&instruction) {
                let mut action = actions.pop().unwrap_or_default();
                self.instruction(instruction, &mut action);
                actions.push(action);
                actions.extend(instruction.is(Opcode::LLVMStore).then(Action::default));
            }
        }
        actions.retain(|it| !(it.references.is_empty() && it.calls.is_empty() && it.ordered.is_none()));
        actions
    }

    fn instruction(&mut self, at: Value, action: &mut Action<Value>) {
        match at.opcode() {
            Some(Opcode::LLVMGetElementPtr | Opcode::LLVMICmp) => {}
            Some(Opcode::LLVMCall) => self.call(at, action),
            _ => {
                for (operand, pointer) in at.operands().into_iter().enumerate().filter(|(_, it)| it.ty().is_pointer()) {
                    if at.address_operand() != Some(operand) {
                        action.references.extend(self.handed_on(at, pointer, Mode::Read, true));
                    }
                }
                at.address_operand().into_iter().for_each(|operand| self.access(at, at.operand(operand), action));
            }
        }
    }

    fn access(&mut self, at: Value, pointer: Value, action: &mut Action<Value>) {
        let ty = get_accessed_type(at);
        let plain = match at.opcode() {
            Some(Opcode::LLVMLoad) => Mode::Read,
            Some(Opcode::LLVMStore) => Mode::Write,
            _ => Mode::Atomic { commutes: false },
        };
        let Some(mode) = self.modes.get(&at).copied().unwrap_or(Some(plain)) else { return };
        let Some(mut reference) = self.reference(at, pointer, mode, true) else { return };
        if ty.bits() != Some(8) && self.unit.options.has_strict_aliasing && self.has_own_type(pointer, ty) {
            let known = self.types.iter().position(|known| *known == ty);
            self.types.extend(known.is_none().then_some(ty));
            reference.place.ty = Some(known.unwrap_or(self.types.len() - 1));
        }
        let is_partial = self.table.entries[reference.datum].bytes != Some(self.unit.module.size_of(ty));
        if reference.whole && is_partial && matches!(mode, Mode::Write | Mode::Update(_)) && !is_complex_store(at) {
            reference.mode = Mode::Lend;
        } else if mode == Mode::Write
            && reference.whole
            && !reference.place.pointed_at
            && !self.aliased_scalars.contains_key(&reference.datum)
        {
            action.defines = self.affine_stored(at.operand(0), reference.datum).map(|value| (reference.datum, value));
        }
        if at.is_volatile() {
            action.ordered = Some(("a volatile access", at));
        }
        action.references.push(reference);
    }

    /// For a pointer that goes to a call, or that `escapes` to another variable.
    fn handed_on(&mut self, at: Value, pointer: Value, mode: Mode, escapes: bool) -> Option<Reference<Value>> {
        let mut reference = self.reference(at, pointer, mode, false)?;
        let entry = &self.table.entries[reference.datum];
        if escapes && reference.datum != self.unknown {
            self.escaped.insert(reference.datum);
            reference.mode = if entry.is_scalar { Mode::Lend } else { mode };
        }
        Some(reference)
    }

    /// clang moves a small structure as if it were an integer.
    fn has_own_type(&mut self, pointer: Value, ty: Type) -> bool {
        if pointer.is(Opcode::LLVMGetElementPtr) {
            let indices = pointer.operands().into_iter().skip(2);
            return indices
                .fold(pointer.element_type(), |outer, index| outer.part(index.as_integer().unwrap_or(0) as u32))
                == ty;
        }
        let entry = self.datum_at(pointer, true).map(|(datum, _)| &self.table.entries[datum]);
        entry.is_some_and(|it| it.is_scalar || it.ty.is_some_and(|ty| ty.number().is_some()))
    }

    fn reference(&mut self, at: Value, pointer: Value, mode: Mode, is_accessed: bool) -> Option<Reference<Value>> {
        let Some((datum, address)) = self.datum_at(pointer, is_accessed) else {
            let is_unknown = self.locate(pointer).is_none() && !pointer.is_constant();
            return is_unknown.then(|| self.create_unknown_reference(at, mode));
        };
        let base = self.table.whole(&address.object);
        let entry = &self.table.entries[datum];
        let (whole, may_alias) =
            (entry.is_scalar, !entry.is_scalar || self.is_aliased_in(datum, at.block(), mode.writes()));
        let may_alias = may_alias && !entry.is_restrict && !self.unit.options.has_safe_pointers;
        let (points, is_exposed) = (may_alias && !address.object.hops.is_empty(), may_alias && entry.is_exposed);
        let path = if is_accessed && !self.table.entries[base].is_scalar {
            self.path(base, &address, at.block())
        } else {
            Vec::new()
        };
        let place = Place {
            base,
            path,
            points,
            pointed_at: points || is_exposed || self.escaped.contains(&datum),
            ..Place::default()
        };
        Some(Reference { at, datum, members: Vec::new(), mode, whole, place })
    }

    fn call(&mut self, at: Value, action: &mut Action<Value>) {
        let (effect, is_copy) = (self.unit.effect(at), at.calls_one_of("llvm.mem"));
        self.add_indirect_references(at, &effect, action);
        for (position, pointer) in at.arguments().into_iter().enumerate().rev().filter(|(_, it)| it.ty().is_pointer()) {
            let mode = if effect.writes_argument(position) { Mode::Lend } else { Mode::Read };
            let moves_element = is_copy && self.is_element(pointer, at.operand(2));
            let escapes = effect.stores_argument(position)
                || effect.returns_argument(position) && !self.is_result_only_loaded(pointer, at);
            let reference = if moves_element {
                self.reference(at, pointer, mode, true)
            } else {
                self.handed_on(at, pointer, mode, escapes)
            };
            action.references.extend(reference);
        }
        let level = at.callee().map_or(Level::Seq, |callee| self.unit.level_of(callee));
        if ["printf", "puts", "putchar"].iter().any(|name| at.calls(name)) {
            action.ordered = Some(("output", at));
        } else if effect.reads_other() || effect.writes_other() || level > Level::Seq {
            let name = at.callee().map_or("a function pointer".into(), names::shown);
            action.calls.push(region::Call { at, name, level, pure: !effect.writes_other() });
        }
    }

    /// A reference to whatever a pointer that the region computes may point to.
    fn create_unknown_reference(&self, at: Value, mode: Mode) -> Reference<Value> {
        let path = vec![Selector::Element(vec![None])];
        let place = Place { base: self.unknown, path, through: 1, points: true, pointed_at: true, ..Place::default() };
        Reference { at, datum: self.unknown, members: Vec::new(), mode, whole: false, place }
    }

    /// Adds the callee's stores through pointers that it loads, and its accesses to the region's global variables.
    fn add_indirect_references(&mut self, call: Value, effect: &Effect, action: &mut Action<Value>) {
        if self.get_indirect_accesses(call, effect).iter().any(|access| access.is_write) {
            action.references.push(self.create_unknown_reference(call, Mode::Lend));
        }
        let mut globals = Vec::new();
        for access in effect.accesses.iter().filter(|access| !access.pointee.is_indirect) {
            if let Root::Global(variable) = access.pointee.root
                && let Some(datum) = self.locate(variable).and_then(|address| self.table.find(&address.object))
                && !self.listed.iter().any(|(listed, ..)| *listed == datum)
            {
                globals.push((datum, access.is_write));
            }
        }
        globals.sort_unstable();
        globals.dedup();
        for (datum, is_write) in globals {
            let (variable, mode) =
                (self.table.entries[datum].object.root, if is_write { Mode::Lend } else { Mode::Read });
            action.references.extend(self.reference(call, variable, mode, false));
        }
    }

    /// The call returns a reference to a scalar, as `std::max` does, and the region only reads through it.
    fn is_result_only_loaded(&mut self, pointer: Value, call: Value) -> bool {
        let is_scalar = self.datum_at(pointer, false).is_some_and(|(datum, _)| self.table.entries[datum].is_scalar);
        is_scalar && call.users().iter().all(|user| user.is(Opcode::LLVMLoad))
    }

    /// The copy is of one structure in an array.
    fn is_element(&self, pointer: Value, bytes: Value) -> bool {
        let last = pointer
            .is(Opcode::LLVMGetElementPtr)
            .then(|| super::address::moves(self.unit.module, pointer).pop())
            .flatten();
        matches!(last, Some(super::address::Move::Index { bytes: own, .. }) if bytes.as_signed() == Some(own))
    }
}
