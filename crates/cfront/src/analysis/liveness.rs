//! What the host does with a scalar after a region. The values here are those of the host's module.

use std::collections::HashSet;

use fortlift_backend::ir::{Opcode, Value};
use fortlift_offload::acc::Kind;

use super::homes::is_exposed;
use super::variables::{is_marker, number_of};
use crate::Unit;
use crate::text::marker;

/// Whether some path from the instruction `start` reaches one of `reads` before any of `barriers`.
fn reaches_read(start: Value, reads: &HashSet<Value>, barriers: &HashSet<Value>) -> bool {
    let relevant_blocks: HashSet<_> = reads.iter().chain(barriers).map(|it| it.block()).collect();
    let (mut pending, mut seen) = (vec![start], HashSet::new());
    while let Some(first) = pending.pop() {
        let block = first.block();
        let mut rest = std::iter::successors(relevant_blocks.contains(&block).then_some(first), |it| it.next());
        match rest.find(|it| reads.contains(it) || barriers.contains(it)) {
            Some(found) if reads.contains(&found) => return true,
            Some(_) => {}
            None => pending.extend(block.successors().into_iter().filter(|it| seen.insert(*it)).map(|it| it.first())),
        }
    }
    false
}

/// Whether some path from `start` may use the local scalar `variable`, whose address is not taken, before it assigns it.
pub fn is_live_after(start: Value, variable: Value) -> bool {
    let is_assignment = |user: &Value| user.is(Opcode::LLVMStore) && user.operand(0).ty() == variable.allocated_type();
    let (assignments, reads) = variable.users().into_iter().filter(|user| !is_marker(*user)).partition(is_assignment);
    reaches_read(start, &reads, &assignments)
}

/// Whether host code loads `variable` after `start`, with no possible store in between. It is for warnings, and so
/// misses reads rather than invent them.
pub fn is_read_by_host(unit: &Unit, start: Value, variable: Value) -> bool {
    let is_reachable_by_calls = variable.is_variable() || is_exposed(variable);
    let (mut reads, mut barriers, mut launch) = (HashSet::new(), HashSet::new(), None);
    for instruction in start.block().function().instructions() {
        if instruction.calls(marker::LAUNCH) {
            launch = Some(instruction);
        } else if instruction.calls(marker::END) {
            launch = launch.filter(|_| unit.directives.all[number_of(instruction)].directive.kind == Kind::Atomic);
        }
        if is_marker(instruction) {
            continue;
        }
        let is_user = instruction.operands().contains(&variable);
        let is_call = instruction.is(Opcode::LLVMCall) || instruction.is(Opcode::LLVMInvoke);
        if is_user && instruction.is(Opcode::LLVMLoad) {
            reads.extend(launch.is_none().then_some(instruction));
        } else if is_user || is_reachable_by_calls && is_call && !instruction.calls_one_of("fortlift_c_") {
            // A store in the host's version of a later region stands for one in its kernels.
            barriers.extend(launch.into_iter().chain([instruction]));
        }
    }
    reaches_read(start, &reads, &barriers)
}
