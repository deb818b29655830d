//! Tells the runtime the size of each array of which a clause names a subarray.

use fortlift_backend::ir::{Builder, Module, Opcode, Value};

use super::launch::Launcher;
use crate::analysis::address::{Move, Moving, locate, moves};
use crate::analysis::variables::number_of;

/// Positions among the arguments of `fortlift_c_subarray`.
const ARRAY_ARGUMENT: usize = 5;
const SIZE_ARGUMENT: usize = 6;

/// The size of the innermost structure member that `pointer` is the start of, if that member is an array.
fn get_member_bytes(host: &Module, pointer: Value) -> Option<u64> {
    let steps = std::iter::successors(Some(pointer), |it| it.operands().first().copied());
    let steps = steps.take_while(|it| it.is(Opcode::LLVMGetElementPtr) && it.is_instruction());
    for one in steps.flat_map(|step| moves(host, step).into_iter().rev()) {
        match one {
            Move::Index { index, .. } if index.as_integer() == Some(0) => {}
            Move::Index { .. } => return None,
            Move::Member { structure, index, .. } => {
                let member = structure.part(index);
                // A member of at most one element may stand for a flexible array.
                return member.get_array_length().filter(|length| *length > 1).map(|_| host.size_of(member));
            }
        }
    }
    None
}

/// How many bytes the array has from `pointer`, if its declaration tells.
fn get_array_bytes(host: &Module, builder: &Builder, pointer: Value) -> Option<Value> {
    let long = host.int(64);
    if let Some(bytes) = get_member_bytes(host, pointer) {
        return Some(long.constant(bytes));
    }
    let address = locate(host, pointer, &Moving::new()).filter(|address| address.object.hops.is_empty())?;
    let (root, offset) = (address.object.root, address.offset()?);
    let (ty, count) = match root.is(Opcode::LLVMAlloca) {
        true => (root.allocated_type(), builder.resize(root.operand(0), long, false)),
        false => (root.is_variable().then(|| root.value_type())?, long.constant(1)),
    };
    // Another file may define an `extern` array with more elements than its declaration here.
    let is_complete =
        ty.is_sized() && !(root.is_variable() && root.is_declaration() && ty.get_array_length() <= Some(1));
    let element_bytes = is_complete.then(|| long.constant(host.size_of(ty)))?;
    Some(builder.binary(Opcode::LLVMSub, builder.binary(Opcode::LLVMMul, count, element_bytes), long.signed(offset)))
}

impl Launcher<'_> {
    /// Checks each subarray in a `firstprivate` or `reduction` clause against the size of its array, if that is known.
    pub(super) fn check_copied_subarrays(&self) {
        let (planned, summary) = (self.planned, &self.planned.summary);
        for &(datum, id, marker) in &summary.listed {
            let (entry, directive) = (&summary.entries[datum], &planned.unit.directives.all[id].directive);
            let mut copied = directive.firstprivate.iter().chain(directive.reductions.iter().map(|(_, it)| it));
            let is_array = entry.part.is_none() && entry.ty.is_some_and(|ty| ty.is_array()) && entry.is_variable;
            // A loop's clause may never be reached.
            let is_certain = planned.directive == Some(id);
            if let Some(operand) =
                copied.find(|it| it.key == number_of(marker) && it.rank() > 0 && is_array && is_certain)
                && let Some(array_bytes) = self.bytes_of(datum)
                && let Some((offset, bytes)) = self.value(marker.operand(3)).zip(self.value(marker.operand(4)))
            {
                let name = self.host.text_constant(operand.shown.as_bytes());
                self.call("fortlift_c_check_subarray", &[self.handle, name, offset, bytes, array_bytes]);
            }
        }
    }
}

pub fn insert_array_sizes(host: &Module) {
    for call in host.calls_of("fortlift_c_subarray") {
        if let Some(bytes) = get_array_bytes(host, &host.before(call), call.operand(ARRAY_ARGUMENT)) {
            call.set_operand(SIZE_ARGUMENT, bytes);
        }
    }
}
