//! What must be known of a whole region before its statements are described.

use std::collections::{HashMap, HashSet};

use fortlift_backend::ir::{Opcode, Value};
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::c::BAD_ATOMIC;
use fortlift_offload::Operator;
use fortlift_offload::acc::{Compute, Kind};
use fortlift_offload::region::{Datum, Mode, RegionKind};

use super::address::{Address, Moving, Object, operand_tree, same};
use super::atomics::{Atomic, atomics};
use super::shape::Scope;
use super::subscripts::is_stable;
use super::summary::{Summariser, Use};
use super::updates::{NanRule, Update, find_update};
use super::variables::{is_marker, stores_to};
use crate::text::{Operand, marker};
use crate::{Refusable, unsupported};

/// Each variable of a chain may double it. A larger one stays a variable.
const MAX_DEFINITION_SIZE: usize = 2_000;

impl Summariser<'_> {
    pub(super) fn find_moving_pointers(&mut self) {
        let mut moving = Moving::new();
        for instruction in self.shape.instructions() {
            let mut changes = |pointer: Value, is_exact: bool| {
                moving.extend(
                    self.locate(pointer).map(|address| (address.object.clone(), address.offset().filter(|_| is_exact))),
                );
            };
            match instruction.opcode() {
                Some(Opcode::LLVMStore) if instruction.operand(0).is_parameter() => {}
                Some(Opcode::LLVMStore) if instruction.operand(0).ty().is_pointer() => {
                    changes(instruction.operand(1), true)
                }
                Some(Opcode::LLVMCall) => {
                    let effect = self.unit.effect(instruction);
                    for (position, argument) in instruction.arguments().into_iter().enumerate() {
                        // The host still attaches the members of a mapped object that goes to another file.
                        let is_untyped_pointer = !effect.is_opaque || argument.base().is(Opcode::LLVMAlloca);
                        let mut writes = effect.argument_accesses(position).filter(|access| access.is_write);
                        if writes.any(|access| access.ty.map_or(is_untyped_pointer, |ty| ty.is_pointer())) {
                            changes(argument, false);
                        }
                    }
                }
                _ => {}
            }
            let roots = instruction.operands().into_iter().filter(|it| it.is(Opcode::LLVMAlloca));
            let is_parameter = |root: Value| stores_to(root).iter().any(|store| store.operand(0).is_parameter());
            let own = roots.filter(|root| {
                !self.table.is_data(&Object { root: *root, hops: Vec::new() })
                    || self.table.declared_in(*root).is_some() && !is_parameter(*root)
            });
            moving.extend(own.map(|root| (Object { root, hops: Vec::new() }, None)));
        }
        self.moving = moving;
    }

    pub(super) fn read_markers(&mut self, directive: Option<usize>) -> Refusable<()> {
        for marker in self.shape.instructions().into_iter().filter(|it| is_marker(*it)) {
            self.ignored.extend(operand_tree(marker));
        }
        for id in directive.into_iter().chain(self.shape.loops.iter().filter_map(|looped| looped.directive)) {
            let written = &self.unit.directives.all[id];
            let reduced = written.directive.reductions.iter().map(|(_, variable)| variable);
            for operand in written.directive.private.iter().chain(&written.directive.firstprivate).chain(reduced) {
                let Some(marker) = self.variables.operand(operand) else { continue };
                let ty = self.variables.type_named_by(marker);
                let has_rows = operand.rank() > 1 && ty.is_some_and(|ty| ty.element().is_pointer());
                let is_reduced = written.directive.reductions.iter().any(|(_, own)| own.key == operand.key);
                let is_usable = |it: &Address| {
                    it.offset().is_some() || is_reduced && operand.rank() == 0 && self.is_sole_element(it, id, marker)
                };
                let Some(address) = self.locate(marker.operand(1)).filter(|it| is_usable(it) && !has_rows) else {
                    let help = "work on a local variable, and copy it there after the loop";
                    return Err(unsupported(
                        written.place.clone(),
                        format!("a private copy of `{}`", operand.shown),
                        help,
                    ));
                };
                if address.offset().is_none() {
                    let datum = self.table.whole(&address.object);
                    self.listed.push((datum, id, marker));
                    self.elements.insert(marker, address);
                    continue;
                }
                if self.table.is_data(&address.object) {
                    let whole = self.table.whole(&address.object);
                    let bytes = if address.steps.is_empty()
                        && self.table.entries[whole].is_variable
                        && ty.is_some_and(|ty| ty.bytes().is_none())
                    {
                        None
                    } else {
                        ty.and_then(|ty| ty.bytes()).filter(|_| operand.rank() == 0)
                    };
                    self.listed.push((self.table.named(&address, &operand.name, ty, bytes), id, marker));
                }
            }
        }
        Ok(())
    }

    /// What the directive governs uses no other element of the same array.
    fn is_sole_element(&self, element: &Address, directive: usize, marker: Value) -> bool {
        let own = self.shape.loops.iter().position(|looped| looped.directive == Some(directive));
        let is_governed = |it: &Value| own.is_none_or(|id| self.shape.is_in(id, it.block()));
        let users =
            self.shape.instructions().into_iter().filter(|it| is_governed(it) && !it.is(Opcode::LLVMGetElementPtr));
        let mut pointers = users.flat_map(Value::operands).filter(|it| it.ty().is_pointer());
        pointers
            .all(|it| self.locate(it).is_none_or(|other| other.object != element.object) || same(it, marker.operand(1)))
    }

    pub(super) fn listed(&self, operand: &Operand) -> Option<Datum> {
        let marker = self.variables.operand(operand)?;
        self.listed.iter().find(|(.., own)| *own == marker).map(|(datum, ..)| *datum)
    }

    pub(super) fn find_atomics(&mut self) -> Refusable<Vec<Atomic>> {
        let mut all = Vec::new();
        for (id, start) in self.variables.markers(marker::START).into_iter().filter(|(_, it)| self.shape.holds(*it)) {
            let written = &self.unit.directives.all[id];
            if written.directive.kind == Kind::Atomic {
                let end = self.variables.marker(marker::END, id);
                all.extend(end.and_then(|end| atomics(self.unit, self.shape, self.variables, written.directive.atomic, start, end)).ok_or_else(|| {
                    let help = "write `x += e`, `x = x op e`, `v = x`, `x = e`, `v = x++` or `{ v = x; x op= e; }`, \
                        for an integer, a real or a pointer, with the clause that fits";
                    Diagnostic::error(BAD_ATOMIC, written.place.clone(), "the statement after this directive cannot be made atomic", help)
                })?);
            }
        }
        for Atomic { store, before, after, commutes, .. } in &all {
            self.modes
                .extend(before.iter().chain(after).map(|load| (*load, store.is_none().then_some(Mode::AtomicRead))));
            self.modes.extend(store.map(|store| (store, Some(Mode::Atomic { commutes: *commutes }))));
        }
        Ok(all)
    }

    pub(super) fn find_updates(&mut self) -> HashMap<Value, Update> {
        let mut updates = HashMap::new();
        for store in self.shape.instructions().into_iter().filter(|it| it.is(Opcode::LLVMStore)) {
            let is_latch = matches!(self.shape.scope_of(store.block()), Some(Scope::Whole(_)));
            if let Some(update) =
                find_update(self.unit, store).filter(|_| !is_latch && !self.modes.contains_key(&store))
                && (update.nan_rule != NanRule::Selected || self.may_ignore_nans(store))
            {
                updates.insert(store, update);
            }
        }
        // Two maxima of one variable are one reduction only if they have the same order.
        let unsigned: Vec<_> = updates.iter().filter(|(_, it)| it.is_unsigned).map(|(it, _)| it.operand(1)).collect();
        updates.retain(|store, update| {
            let is_signed_extreme = matches!(update.operator, Operator::Max | Operator::Min) && !update.is_unsigned;
            !is_signed_extreme || !unsigned.iter().any(|variable| same(*variable, store.operand(1)))
        });
        for (store, update) in &updates {
            self.modes.extend(update.loads.iter().map(|load| (*load, None)));
            self.modes.insert(*store, Some(Mode::Update(update.operator)));
        }
        updates
    }

    /// The user allows `store`'s maximum or minimum to be reordered, whatever that does to NaNs.
    fn may_ignore_nans(&self, store: Value) -> bool {
        let variable = self.locate(store.operand(1)).and_then(|address| self.table.find(&address.object));
        self.unit.options.tuning.fast_math
            || self.kind != RegionKind::Compute(Compute::Kernels)
            || self.is_in_independent_loop(store.block())
            || self.listed.iter().any(|(listed, ..)| Some(*listed) == variable)
    }

    pub(super) fn find_definitions(&mut self) {
        let instructions = self.shape.instructions();
        let within: HashSet<_> = instructions.iter().copied().collect();
        for store in
            instructions.into_iter().filter(|it| it.is(Opcode::LLVMStore) && it.operand(0).ty().bits().is_some())
        {
            let variable = store.operand(1);
            let is_initialiser = self
                .variables
                .declaration(variable)
                .is_some_and(|it| it.at.is_instruction() && it.at.block() == store.block());
            let is_fixed = |load: Value| {
                let address = self.locate(load.operand(0));
                let datum = address.and_then(|address| self.table.find(&address.object));
                let counts =
                    |datum| self.shape.loops_around(store.block()).any(|id| self.indices.get(&id) == Some(&datum));
                self.definition(load).is_some()
                    || datum.is_some_and(|it| {
                        let is_modified = self.written.contains(&it) || self.clobbered.contains(&it);
                        counts(it) || !is_modified && self.table.entries[it].is_variable
                    })
            };
            let mut room = MAX_DEFINITION_SIZE;
            if is_initialiser
                && variable.users().iter().all(|user| *user == store || user.is(Opcode::LLVMLoad))
                && is_stable(store.operand(0), &is_fixed, &within)
                && self.has_room_for(store.operand(0), &mut room)
            {
                self.definitions.insert(variable, store.operand(0));
            }
        }
    }

    /// Takes one from `room` for each operation of `value`, with the definitions that it uses written out.
    fn has_room_for(&self, value: Value, room: &mut usize) -> bool {
        let parts = match self.definition(value) {
            Some(defined) => vec![defined],
            None if value.is_instruction() && self.shape.holds(value) => value.operands(),
            None => return true,
        };
        room.checked_sub(1).map(|left| *room = left).is_some()
            && parts.into_iter().all(|part| self.has_room_for(part, room))
    }

    pub(super) fn uses(&mut self) -> Vec<Use> {
        let mut uses = Vec::new();
        let is_user =
            |it: &Value| !it.is(Opcode::LLVMGetElementPtr) && (!is_marker(*it) || self.elements.contains_key(it));
        for user in self.shape.instructions().into_iter().filter(is_user).collect::<Vec<_>>() {
            for (operand, pointer) in user
                .operands()
                .into_iter()
                .enumerate()
                .filter(|(at, it)| it.ty().is_pointer() && (*at == 1 || !is_marker(user)))
            {
                let found = self.datum_at(pointer, user.address_operand() == Some(operand));
                uses.extend(found.map(|(datum, address)| Use { user, block: user.block(), operand, datum, address }));
            }
        }
        uses
    }
}
