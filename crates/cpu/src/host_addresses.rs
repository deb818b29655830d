//! Makes a kernel fault on a host address in strict mode, as it would on a GPU.
//!
//! Each pointer that [`crate::untag`] masked, and that had no tag, goes through [`service::GUARD_ADDRESS`]. The guards
//! are inserted after optimisation, so they affect neither vectorisation nor alias analysis. Outside strict mode each
//! costs one test of a flag, mostly outside the loops.

use std::fmt::Write;

use fortlift_abi::DEVICE_ADDRESS_TAG;
use fortlift_abi::cpu::service;
use fortlift_backend::ir::{self, Machine, Module, Opcode, Predicate, Value};

const MASK_PREFIX: &str = "llvm.ptrmask.";
/// `fn(ptr) -> ptr`: as [`service::GUARD_ADDRESS`], but it also accepts the module's own variables, and removes a tag.
const RESOLVE: &str = "fortlift.resolve_address";

pub fn insert_guards(module: &Module, machine: &Machine) -> Result<(), ir::Error> {
    let mut guards = Vec::new();
    for intrinsic in module.functions().into_iter().map(Value::name).filter(|name| name.starts_with(MASK_PREFIX)) {
        let guard = format!("fortlift.guard.{}", &intrinsic[MASK_PREFIX.len()..]);
        let clears_tag = |call: &Value| call.operand(1).as_integer().is_none_or(|mask| mask & DEVICE_ADDRESS_TAG == 0);
        let calls: Vec<_> = module.calls_of(&intrinsic).into_iter().filter(clears_tag).collect();
        let Some(call) = calls.first().copied() else { continue };
        let text = format_guard(&guard, &intrinsic, call);
        for call in calls {
            let guarded = module.before(call).call_named(&guard, call.ty(), &call.arguments());
            call.replace(guarded);
        }
        guards.push((guard, text));
    }
    if guards.is_empty() {
        return Ok(());
    }
    let definitions: String = guards.iter().map(|(_, text)| text.as_str()).collect();
    let flag = service::GUARDS_ADDRESSES;
    module.link(format!("@{flag} = external global i8\ndeclare ptr @{RESOLVE}(ptr) cold nounwind\n{definitions}"))?;
    define_resolver(module);
    for function in guards.iter().filter_map(|(name, _)| module.function(name)) {
        function.set_internal(true);
    }
    module.run_passes("always-inline,globaldce", machine)
}

/// Returns the IR of the function `name` that replaces `call`, a call of `intrinsic` on a pointer or a vector of them.
fn format_guard(name: &str, intrinsic: &str, call: Value) -> String {
    let (ty, mask_type, flag) = (call.ty(), call.operand(1).ty(), service::GUARDS_ADDRESSES);
    let mut resolution = String::new();
    match ty.part_count().filter(|_| ty.is_vector()) {
        None => resolution = format!("%resolved = call ptr @{RESOLVE}(ptr %pointer)"),
        Some(lane_count) => {
            let mut vector = "poison".to_owned();
            for lane in 0..lane_count {
                let next = if lane + 1 == lane_count { "%resolved".into() } else { format!("%partial.{lane}") };
                _ = writeln!(
                    resolution,
                    "%lane.{lane} = extractelement {ty} %pointer, i64 {lane}
                     %result.{lane} = call ptr @{RESOLVE}(ptr %lane.{lane})
                     {next} = insertelement {ty} {vector}, ptr %result.{lane}, i64 {lane}"
                );
                vector = next;
            }
        }
    }
    format!(
        "declare {ty} @{intrinsic}({ty}, {mask_type})
         define {ty} @{name}({ty} %pointer, {mask_type} %mask) alwaysinline nounwind {{
         entry:
           %masked = call {ty} @{intrinsic}({ty} %pointer, {mask_type} %mask)
           %flag = load i8, ptr @{flag}
           %is.strict = icmp ne i8 %flag, 0
           br i1 %is.strict, label %strict, label %done, !prof !{{!\"branch_weights\", i32 1, i32 2000}}
         strict:
           {resolution}
           br label %done
         done:
           %chosen = phi {ty} [%masked, %entry], [%resolved, %strict]
           ret {ty} %chosen
         }}\n"
    )
}

/// The runtime recognises read-only data by its segment, but cannot tell writable device variables from the host's.
fn define_resolver(module: &Module) {
    let (pointer_type, word) = (module.pointer(0), module.int(64));
    let function = module.declare(RESOLVE, pointer_type, &[pointer_type]);
    let [entry, accept, ask_runtime] = ["entry", "accept", "ask_runtime"].map(|name| function.append_block(name));
    let (pointer, builder) = (function.parameters()[0], module.at_end(entry));
    let address = builder.cast(Opcode::LLVMPtrToInt, pointer, word);
    let tag = builder.binary(Opcode::LLVMAnd, address, word.constant(DEVICE_ADDRESS_TAG));
    let mut is_accepted = builder.compare(Predicate::LLVMIntNE, tag, word.zero());
    for variable in module.variables().into_iter().filter(|it| it.is_variable_in(0)) {
        // A slot is declared constant, and defined writable.
        let is_writable = !variable.is_constant_variable() || variable.is_declaration();
        if is_writable && !variable.name().starts_with("llvm.") && variable.value_type().is_sized() {
            let offset = builder.binary(Opcode::LLVMSub, address, builder.cast(Opcode::LLVMPtrToInt, variable, word));
            let size = word.constant(module.size_of(variable.value_type()));
            is_accepted =
                builder.binary(Opcode::LLVMOr, is_accepted, builder.compare(Predicate::LLVMIntULE, offset, size));
        }
    }
    builder.branch(is_accepted, accept, ask_runtime);
    let builder = module.at_end(accept);
    let untagged = builder.binary(Opcode::LLVMXor, address, tag);
    builder.give(builder.cast(Opcode::LLVMIntToPtr, untagged, pointer_type));
    let builder = module.at_end(ask_runtime);
    builder.give(builder.call_named(service::GUARD_ADDRESS, pointer_type, &[pointer]));
    function.set_internal(true);
}
