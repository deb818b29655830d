//! Rejects a device routine whose saved variables would exist twice: once in this link, and once in a shared library.

use std::collections::HashSet;

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::UNSUPPORTED;

use crate::ir::{Module, Opcode, UseGraph, Value};
use crate::unit::{DeviceUnit, RoutineKind};
use crate::validate::Tables;

/// Returns the symbols of the device routines that the kernels of `units` reach.
pub fn list_routines_in_use(units: &[DeviceUnit]) -> Vec<String> {
    let tables = Tables::new(units);
    tables.list_reached().filter(|it| it.kind == RoutineKind::Device).map(|it| it.symbol.clone()).collect()
}

/// `library_routines` are the routines that the kernels of shared libraries reach, and have their own copies of.
pub(crate) fn check_copies(
    module: &Module,
    graph: &UseGraph,
    tables: &Tables,
    library_routines: &[String],
) -> Vec<Diagnostic> {
    let is_saved =
        |global: &Value| global.is_variable_in(0) && global.is_internal() && is_written(*global, &mut HashSet::new());
    let check_routine = |symbol: &String| {
        graph.named_by(module.function(symbol)?).iter().copied().find(is_saved)?;
        let routine = tables.routine(symbol)?;
        let title = format!(
            "`{}` changes a saved variable, and the kernels of this link and of a shared library would each have their own",
            routine.name
        );
        let help = "move the variable to a module, with the `device` attribute or in `!$acc declare create`";
        Some(Diagnostic::error(UNSUPPORTED, routine.place.clone(), title, help))
    };
    library_routines.iter().filter_map(check_routine).collect()
}

/// Whether an instruction stores through `address`, or passes it to a procedure that may.
fn is_written(address: Value, visited: &mut HashSet<Value>) -> bool {
    if !visited.insert(address) {
        return false;
    }
    address.users().into_iter().any(|user| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast) => is_written(user, visited),
        Some(Opcode::LLVMStore) => user.operand(1) == address,
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
        Some(Opcode::LLVMCall) if user.calls_one_of("llvm.mem") => user.operand(0) == address,
        Some(Opcode::LLVMCall) => user.callee().is_some_and(|callee| {
            let mut pairs = user.arguments().into_iter().zip(callee.parameters());
            pairs.any(|(argument, parameter)| argument == address && is_written(parameter, visited))
        }),
        _ => false,
    })
}
