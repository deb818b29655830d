//! Finds the variables that a region may access both by name and through a pointer.

use std::collections::HashSet;

use fortlift_backend::ir::{Block, Opcode, Type, Value};
use fortlift_offload::acc::Compute;
use fortlift_offload::region::{Datum, RegionKind};

use super::address::{Address, Moving, locate};
use super::data::Entry;
use super::effects::{Effect, MemoryAccess, Pointee, Root, Selection, get_accessed_type};
use super::summary::Summariser;
use super::types::Number;
use super::variables::{is_marker, stores_to};

/// How many local pointers are followed back to the address that they were given.
const MAX_COPY_DEPTH: usize = 4;

/// An access through a pointer whose pointee is not a named variable of the region.
struct PointerAccess {
    instruction: Value,
    is_write: bool,
    selection: Selection,
    ty: Option<Type>,
    /// Set if the pointer comes from before the region, so that the host knows its value.
    address: Option<Address>,
}

impl Summariser<'_> {
    /// The accesses of `call` through pointers that the callee loads or computes.
    pub(super) fn get_indirect_accesses(&mut self, call: Value, effect: &Effect) -> Vec<MemoryAccess> {
        let arguments = call.arguments();
        let mut is_possible = |pointee: Pointee| match pointee.root {
            Root::Parameter(position) if pointee.is_indirect => {
                let datum = arguments.get(position).and_then(|it| self.datum_at(*it, false));
                datum.is_none_or(|(datum, _)| self.table.entries[datum].ty.is_none_or(|ty| ty.numbers().is_none()))
            }
            Root::Parameter(_) | Root::Global(_) | Root::Local(_) | Root::Heap => pointee.is_indirect,
            Root::Unknown => true,
        };
        effect.accesses.iter().copied().filter(|access| is_possible(access.pointee)).collect()
    }

    /// The least selection with which `pointer` can be derived from the start of a variable.
    fn get_selection(&self, pointer: Value, depth: usize) -> Selection {
        let least = match pointer.opcode() {
            Some(Opcode::LLVMGetElementPtr) => {
                Some(Selection::of_step(pointer).max(self.get_selection(pointer.operand(0), depth)))
            }
            Some(Opcode::LLVMCall) => self.unit.effect(pointer).returned.iter().map(|it| it.selection).min(),
            Some(Opcode::LLVMLoad) if depth > 0 && pointer.operand(0).is(Opcode::LLVMAlloca) => {
                let (variable, stores) = (pointer.operand(0), stores_to(pointer.operand(0)));
                let is_plain = variable.users().iter().all(|it| it.is(Opcode::LLVMLoad) || stores.contains(it));
                stores.iter().filter(|_| is_plain).map(|store| self.get_selection(store.operand(0), depth - 1)).min()
            }
            _ => None,
        };
        least.unwrap_or(Selection::Whole)
    }

    fn get_pointer_access(
        &mut self,
        instruction: Value,
        pointer: Value,
        access: MemoryAccess,
    ) -> Option<PointerAccess> {
        let (datum, address) = self.datum_at(pointer, true).unzip();
        let is_anonymous = match datum.map(|datum| &self.table.entries[datum]) {
            Some(entry) => !entry.object.hops.is_empty() && !entry.is_restrict && !self.unit.options.has_safe_pointers,
            None => self.locate(pointer).is_none() && !pointer.is_constant(),
        };
        let selection = access.pointee.selection.max(self.get_selection(pointer, MAX_COPY_DEPTH));
        is_anonymous.then_some(PointerAccess {
            instruction,
            is_write: access.is_write,
            selection,
            ty: access.ty,
            address,
        })
    }

    fn get_pointer_accesses(&mut self) -> Vec<PointerAccess> {
        let mut accesses = Vec::new();
        for instruction in self.shape.instructions() {
            if self.ignored.contains(&instruction) {
                continue;
            }
            if let Some(operand) = instruction.address_operand() {
                let ty = Some(get_accessed_type(instruction)).filter(|ty| ty.is_scalar() && ty.bits() != Some(8));
                let access = MemoryAccess {
                    pointee: Pointee::direct(Root::Unknown),
                    is_write: !instruction.is(Opcode::LLVMLoad),
                    ty,
                };
                accesses.extend(self.get_pointer_access(instruction, instruction.operand(operand), access));
            } else if instruction.is(Opcode::LLVMCall) {
                let effect = self.unit.effect(instruction);
                for (position, argument) in instruction.arguments().into_iter().enumerate() {
                    for access in effect.argument_accesses(position) {
                        accesses.extend(self.get_pointer_access(instruction, argument, *access));
                    }
                }
                for MemoryAccess { pointee, is_write, ty } in self.get_indirect_accesses(instruction, &effect) {
                    accesses.push(PointerAccess {
                        instruction,
                        is_write,
                        selection: pointee.selection,
                        ty,
                        address: None,
                    });
                }
            }
        }
        // A pointer with a subscript in a loop points into an array. With any other, it may point to a scalar.
        let is_in_array = |it: &&PointerAccess| {
            it.selection == Selection::Element && self.shape.loops_around(it.instruction.block()).next().is_some()
        };
        let arrays: HashSet<_> =
            accesses.iter().filter(is_in_array).filter_map(|it| Some(it.address.as_ref()?.object.clone())).collect();
        for access in &mut accesses {
            match &access.address {
                Some(address) if arrays.contains(&address.object) => access.selection = Selection::Element,
                Some(address) if address.offset().is_none() && address.steps.len() == 1 => {
                    access.selection = Selection::Whole
                }
                Some(_) | None => {}
            }
        }
        accesses
    }

    /// Whether the loops around `block` must take an access to the scalar `datum` to conflict with pointers.
    pub(super) fn is_aliased_in(&self, datum: Datum, block: Block, is_write: bool) -> bool {
        let Some(aliases) = self.aliased_scalars.get(&datum) else { return false };
        let mut loops = self.shape.loops_around(block);
        let scope = if is_write { loops.last() } else { loops.next() };
        !self.table.entries[datum].object.hops.is_empty()
            || scope.is_none_or(|id| aliases.iter().any(|alias| self.shape.is_in(id, *alias)))
    }

    /// Whether `datum` is a scalar that a `kernels` region modifies, and that a pointer may treat as an array of one
    /// element. That needs its address to be stored or, for a global, passed to a function of this file. Other uses of the
    /// address, such as `MPI_Allreduce(&sum, ...)` or `std::max(error, x)`, leave its reductions parallel.
    fn may_be_subscripted(&self, datum: Datum) -> bool {
        let entry = &self.table.entries[datum];
        let root = entry.object.root;
        let is_stored_by = |address: Value, user: Value| {
            user.is(Opcode::LLVMStore) && user.operand(0) == address && {
                let holder = user.operand(1).base();
                let is_binding = self.variables.is_temporary(holder)
                    || self
                        .variables
                        .name_and_type(holder)
                        .1
                        .is_some_and(|ty| ty.is_reference() || ty.is_unnamed_class());
                root.is_variable() || !is_binding
            }
        };
        let is_user_function = |it: Value| !it.is_declaration() && !crate::names::shown(it).contains("std::");
        let retains_address = |user: Value| match user.opcode() {
            _ if is_marker(user) || user.calls_one_of("fortlift_c_") => false,
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke)
                if root.is_variable() && user.callee().is_none_or(is_user_function) =>
            {
                true
            }
            Some(
                Opcode::LLVMCall
                | Opcode::LLVMInvoke
                | Opcode::LLVMGetElementPtr
                | Opcode::LLVMPHI
                | Opcode::LLVMSelect,
            ) => user.ty().is_pointer() && user.users().into_iter().any(|next| is_stored_by(user, next)),
            Some(_) => is_stored_by(root, user),
            // The initialiser of another global.
            None => true,
        };
        self.kind == RegionKind::Compute(Compute::Kernels)
            && entry.is_scalar
            && !entry.is_pointer
            && entry.object.hops.is_empty()
            && self.written.contains(&datum)
            && root.users().into_iter().any(retains_address)
    }

    /// Whether `access` may be to the variable `datum`.
    fn may_access(&self, access: &PointerAccess, datum: Datum) -> bool {
        let (module, entry) = (self.unit.module, &self.table.entries[datum]);
        let is_own = access.instruction.address_operand().is_some_and(|operand| {
            self.locate(access.instruction.operand(operand)).is_some_and(|address| address.object == entry.object)
        });
        let has_escaped = access.address.is_none() && self.escaped.contains(&datum);
        let is_reachable = entry.is_exposed || !entry.object.hops.is_empty() || has_escaped;
        let has_type = |ty: Type| match entry.ty.and_then(|ty| ty.number()) {
            Some(Number::Real(bytes) | Number::Complex(bytes)) => ty == module.real(bytes),
            Some(Number::Signed(bytes) | Number::Unsigned(bytes)) => ty == module.int(8 * bytes as u32),
            Some(Number::Boolean) => false,
            None => !entry.is_pointer || ty.is_pointer(),
        };
        let max_selection = if entry.is_scalar { Selection::Whole } else { Selection::Member };
        let is_subscriptable = || access.selection == Selection::Element && self.may_be_subscripted(datum);
        entry.is_variable
            && is_reachable
            && !is_own
            && (access.selection <= max_selection || has_escaped || is_subscriptable())
            && (!self.unit.options.has_strict_aliasing || access.ty.is_none_or(has_type))
    }

    /// Whether a data clause that the construct at `directive` can see names `entry`.
    fn has_data_clause(&self, entry: &Entry, directive: Option<usize>) -> bool {
        let all = &self.unit.directives.all;
        let visible = directive.into_iter().flat_map(|id| all[id].around.iter().copied().chain([id]));
        let markers = visible.flat_map(|id| &all[id].directive.data).filter_map(|it| self.variables.operand(&it.item));
        let mut addresses = markers.filter_map(|marker| locate(self.unit.module, marker.operand(1), &Moving::new()));
        self.unit.declared.contains_key(&entry.object.root) || addresses.any(|it| it.object == entry.object)
    }

    /// Sets `aliased_scalars`, `clobbered`, `possible_aliases` and `unmodified_objects`. `written` and `escaped` must be complete.
    pub(super) fn find_aliases(&mut self, directive: Option<usize>) {
        let accesses = self.get_pointer_accesses();
        for (datum, entry) in self.table.entries.iter().enumerate() {
            let is_same_object = |other: &Datum| self.table.entries[*other].object == entry.object;
            if self.written.iter().any(|other| *other != datum && is_same_object(other)) {
                self.clobbered.insert(datum);
            }
            // An object that goes to a callee would otherwise be copied back for each store through its pointers.
            if let Some(ty) = entry.ty.filter(|ty| ty.is_class() && entry.is_variable)
                && !self.written.contains(&datum)
                && !self.escaped.contains(&datum)
                && !self.clobbered.contains(&datum)
            {
                let may_be_within = |it: &PointerAccess| it.selection != Selection::Element || ty.contains_array();
                if ty.is_unnamed_class() || !accesses.iter().any(|it| it.is_write && may_be_within(it)) {
                    self.unmodified_objects.insert(datum);
                }
            }
            let is_private =
                self.listed.iter().any(|(own, ..)| *own == datum) || self.indices.values().any(|index| *index == datum);
            // Outside `kernels`, a scalar without a clause is firstprivate, and only the region can take its address.
            let is_shared = self.kind == RegionKind::Compute(Compute::Kernels)
                || !entry.is_scalar
                || self.escaped.contains(&datum)
                || self.has_data_clause(entry, directive);
            if datum == self.unknown || is_private && !self.escaped.contains(&datum) || !is_shared {
                continue;
            }
            let aliases: Vec<_> = accesses.iter().filter(|access| self.may_access(access, datum)).collect();
            // In an independent loop, a store to a variable that other iterations read would be a race.
            let is_clobbering =
                |it: &&PointerAccess| it.is_write && !self.is_in_independent_loop(it.instruction.block());
            for access in aliases.iter().copied().filter(is_clobbering).collect::<Vec<_>>() {
                match access.address.as_ref().map(|it| (it.object.clone(), it.fixed_offset)) {
                    Some((object, offset)) => self.possible_aliases.push((datum, object, offset)),
                    None => _ = self.clobbered.insert(datum),
                }
            }
            let is_modified = self.written.contains(&datum) || aliases.iter().any(|access| access.is_write);
            let is_plain = entry.is_scalar && !entry.is_pointer && entry.declared_in.is_none() && !is_private;
            // A reference may be bound to an element of an array that the region names.
            let is_reference = !entry.object.hops.is_empty();
            if is_plain && is_reference {
                let is_alias = |it: &&Entry| it.is_scalar && it.is_exposed && it.bytes == entry.bytes;
                let named = self.written.iter().map(|other| &self.table.entries[*other]).filter(is_alias);
                self.possible_aliases.extend(named.map(|it| (datum, it.object.clone(), it.start())));
            }
            if is_plain
                && self.kind == RegionKind::Compute(Compute::Kernels)
                && (is_reference || is_modified && !aliases.is_empty())
            {
                self.aliased_scalars.insert(datum, aliases.iter().map(|it| it.instruction.block()).collect());
            }
        }
    }
}
