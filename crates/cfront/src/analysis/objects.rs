//! Finds the constructor and the destructor of each C++ object in a `private` or `firstprivate` clause.

use std::collections::HashMap;

use fortlift_backend::ir::{Location, Opcode, Value};
use fortlift_offload::region::Datum;

use super::effects::Root;
use super::summary::{Summariser, Use};
use super::variables::number_of;
use crate::text::marker;
use crate::{Refusable, unsupported};

/// Each function takes the address of one element, and that of the element to copy or null.
#[derive(Clone, Copy)]
pub struct Lifecycle {
    pub constructor: Option<Value>,
    pub destructor: Option<Value>,
    pub element_bytes: u64,
    /// The directive's.
    pub location: Option<Location>,
}

/// Whether a function of the prelude is instantiated for a class of the standard library.
fn is_for_standard_class(function: Value) -> bool {
    crate::names::shown(function).split_once('<').is_some_and(|(_, argument)| argument.starts_with("std::"))
}

fn is_only_read_through(pointer: Value) -> bool {
    pointer
        .users()
        .into_iter()
        .all(|user| user.is(Opcode::LLVMLoad) || user.is(Opcode::LLVMGetElementPtr) && is_only_read_through(user))
}

impl Summariser<'_> {
    /// Whether the region may modify the object `datum`, or memory that it owns.
    fn may_modify_deeply(&self, datum: Datum, uses: &[Use]) -> bool {
        let object = &self.table.entries[datum].object;
        let is_owned = |other: &Datum| {
            let other = &self.table.entries[*other].object;
            other.root == object.root && other.hops.starts_with(&object.hops)
        };
        let is_modified_by_call = |one: &Use| {
            let (effect, root) = (self.unit.effect(one.user), Root::Parameter(one.operand));
            effect.accesses.iter().any(|access| access.pointee.root == root && access.is_write)
                || effect.returned.iter().any(|it| it.root == root) && !is_only_read_through(one.user)
                || effect.stored_pointers.iter().any(|(_, it)| it.root == root) && self.written.contains(&self.unknown)
        };
        self.written.iter().any(is_owned)
            || self.escaped.iter().any(|it| *it != datum && is_owned(it)) && self.written.contains(&self.unknown)
            || uses.iter().filter(|it| it.datum == datum && it.user.is(Opcode::LLVMCall)).any(is_modified_by_call)
    }

    /// By variable and directive.
    pub(super) fn find_lifecycles(&self, uses: &[Use]) -> Refusable<HashMap<(Datum, usize), Lifecycle>> {
        let mut lifecycles = HashMap::new();
        for &(datum, id, variable) in &self.listed {
            let key = number_of(variable);
            let Some(call) = self.variables.marker(marker::OBJECT, key) else { continue };
            let [constructor, destructor] = [1, 2].map(|index| Some(call.operand(index)).filter(|it| it.is_function()));
            if constructor.or(destructor).is_none() {
                continue;
            }
            let (written, entry) = (&self.unit.directives.all[id], &self.table.entries[datum]);
            let is_copied = written.directive.firstprivate.iter().any(|operand| operand.key == key);
            let manages_memory = entry.ty.is_some_and(|ty| ty.element().manages_memory());
            let mut functions = constructor.into_iter().chain(destructor);
            let has_side_effects = |it| self.unit.effects.get_function_effect(self.unit.module, it).has_side_effects;
            // Gangs that only read an object share its memory, rather than each allocate a copy.
            if is_copied
                && manages_memory
                && !self.may_modify_deeply(datum, uses)
                && functions.clone().any(has_side_effects)
            {
                continue;
            }
            if manages_memory && functions.any(is_for_standard_class) {
                let what = format!("a private copy of `{}`, whose constructor needs the host's allocator,", entry.name);
                return Err(unsupported(written.place.clone(), what, "use an array, and name that in the clause"));
            }
            let element_bytes = call.operand(3).as_integer().unwrap_or(1);
            lifecycles
                .insert((datum, id), Lifecycle { constructor, destructor, element_bytes, location: call.location() });
        }
        Ok(lifecycles)
    }
}
