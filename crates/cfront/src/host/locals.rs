//! Ends the mappings of a function's local variables with their lifetimes, since other variables will take their addresses.

use fortlift_abi::acc::Construct;
use fortlift_backend::ir::{Builder, Module, Opcode, Predicate, Value};

use crate::analysis::address::operand_tree;
use crate::analysis::variables::stores_to;

/// The routines that can leave data mapped, each with the position of the data's address among its arguments.
const CLAUSE_ROUTINES: [(&str, usize); 2] = [("fortlift_c_variable", 4), ("fortlift_c_subarray", 5)];
const LIBRARY_PREFIXES: [&str; 6] =
    ["acc_copyin", "acc_create", "acc_pcopyin", "acc_pcreate", "acc_present_or_copyin", "acc_present_or_create"];

/// Whether the clause that `call` carries out belongs to an `enter data` directive.
fn is_in_enter_data(call: Value) -> bool {
    let handles = stores_to(call.operand(0).operand(0)).into_iter().flat_map(|store| operand_tree(store.operand(0)));
    let mut opened = handles.filter(|it| it.calls("fortlift_c_open"));
    opened.any(|open| open.operand(0).as_integer() == Some(Construct::EnterData as u64))
}

pub fn end_local_mappings(host: &Module) {
    let mut addresses = Vec::new();
    for (name, position) in CLAUSE_ROUTINES {
        addresses
            .extend(host.calls_of(name).into_iter().filter(|it| is_in_enter_data(*it)).map(|it| it.operand(position)));
    }
    for routine in
        host.functions().into_iter().filter(|it| LIBRARY_PREFIXES.iter().any(|name| it.name().starts_with(name)))
    {
        let calls = routine.users().into_iter().filter(|it| it.is(Opcode::LLVMCall) || it.is(Opcode::LLVMInvoke));
        addresses.extend(calls.map(|call| call.operand(0)));
    }
    let mut variables = Vec::new();
    for variable in addresses.into_iter().map(Value::base).filter(|it| it.is(Opcode::LLVMAlloca)) {
        if !variables.contains(&variable) {
            variables.push(variable);
        }
    }
    for variable in variables {
        match host.fixed_size(variable) {
            Some(bytes) => end_fixed_size_mapping(host, variable, bytes),
            None => end_variable_length_mapping(host, variable),
        }
    }
}

fn list_exits(function: Value) -> Vec<Value> {
    let terminators = function.blocks().into_iter().map(|block| block.terminator());
    terminators.filter(|it| it.is(Opcode::LLVMRet) || it.is(Opcode::LLVMResume)).collect()
}

fn call_end_variable(host: &Module, builder: &Builder, address: Value, bytes: Value) {
    builder.call_named("fortlift_c_end_variable", host.void(), &[address, bytes]);
}

/// Ends the mapping at each return, and at a declaration that may run again, which reuses the storage for a new variable.
fn end_fixed_size_mapping(host: &Module, variable: Value, bytes: u64) {
    let function = variable.block().function();
    let declarations = host.declarations(function).into_iter();
    let repeated = declarations.filter(|(storage, _, at)| *storage == variable && at.block() != function.entry());
    for instruction in repeated.map(|(.., at)| at).chain(list_exits(function)) {
        call_end_variable(host, &host.before(instruction), variable, host.int(64).constant(bytes));
    }
}

/// Ends the mapping where the stack is restored to above `array`, and at each return. `array` need not dominate those, so
/// its address and size are kept in locals. The size is 0 while it is not allocated.
fn end_variable_length_mapping(host: &Module, array: Value) {
    let (function, long) = (array.block().function(), host.int(64));
    let entry = host.at_entry(function);
    let (address_slot, size_slot) = (entry.alloca(array.ty()), entry.alloca(long));
    entry.store(array.ty().zero(), address_slot);
    entry.store(long.zero(), size_slot);

    let builder = host.after(array);
    let element_count = builder.resize(array.operand(0), long, false);
    let element_bytes = long.constant(host.size_of(array.allocated_type()));
    builder.store(array, address_slot);
    builder.store(builder.binary(Opcode::LLVMMul, element_count, element_bytes), size_slot);

    for restore in function.instructions().into_iter().filter(|it| it.calls_one_of("llvm.stackrestore")) {
        let builder = host.before(restore);
        let (address, bytes) = (builder.load(array.ty(), address_slot), builder.load(long, size_slot));
        let is_released = builder.compare(Predicate::LLVMIntULT, address, restore.operand(0));
        call_end_variable(host, &builder, address, builder.select(is_released, bytes, long.zero()));
        builder.store(builder.select(is_released, long.zero(), bytes), size_slot);
    }
    for exit in list_exits(function) {
        let builder = host.before(exit);
        call_end_variable(host, &builder, builder.load(array.ty(), address_slot), builder.load(long, size_slot));
    }
}
