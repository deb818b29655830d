//! Decides once, for both devices, which products and sums become fused operations.

use std::collections::HashMap;

use inkwell::llvm_sys::{LLVMFastMathAllowContract, LLVMFastMathAllowReassoc};

use crate::float_mode::FloatMode;
use crate::ir::{Error, Machine, Module, Opcode, Position, Value};

/// What comes before [`contract`], so that it sees a product that reaches a sum through a variable.
pub const PROMOTE: &str = "function(sroa,early-cse)";

/// For code whose variables stay in memory: each sum is given the products that it would have after [`PROMOTE`], so
/// that the same pairs are fused.
pub fn expose_products(module: &Module, machine: &Machine) -> Result<(), Error> {
    let copy = Module::parse(module.bitcode())?;
    copy.strip_debug_info();
    let all = |module: &Module| module.definitions().into_iter().flat_map(Value::instructions).collect::<Vec<_>>();
    let (mut products, mut sums) = (HashMap::new(), Vec::new());
    for (original, twin) in all(module).into_iter().zip(all(&copy)).filter(|(it, _)| it.ty().is_real()) {
        if original.is(Opcode::LLVMFMul) {
            products.insert(twin, original);
        } else if original.is(Opcode::LLVMFAdd) || original.is(Opcode::LLVMFSub) {
            // A call that may not return outlasts the passes, and one that touches no memory does not hinder them.
            let arguments = [twin.operand(0), twin.operand(1), copy.int(64).constant(sums.len() as u64)];
            let probe = copy.before(twin).call_named(&format!("probe.{}", twin.ty()), copy.void(), &arguments);
            probe.callee().into_iter().for_each(|callee| callee.add_attribute(Position::Function, "memory"));
            sums.push(original);
        }
    }
    // Describing a variable may leave an unused copy of its address, which would keep it in memory.
    copy.run_passes(&format!("function(dce),{PROMOTE}"), machine)?;
    for probe in ["probe.float", "probe.double"].into_iter().flat_map(|name| copy.calls_of(name)) {
        let Some(sum) = probe.operand(2).as_integer().map(|number| sums[number as usize]) else { continue };
        for side in 0..2 {
            if probe.operand(side).is(Opcode::LLVMFMul) {
                products.get(&probe.operand(side)).into_iter().for_each(|product| sum.set_operand(side, *product));
            } else if sum.operand(side).is(Opcode::LLVMFMul) {
                // The passes work this product out, so it is rounded, and must be hidden.
                let builder = module.before(sum);
                sum.set_operand(side, builder.negate(builder.negate(sum.operand(side))));
            }
        }
    }
    Ok(())
}

pub fn contract(module: &Module) {
    module.definitions().into_iter().for_each(|function| contract_function(module, function));
}

fn contract_function(module: &Module, function: Value) {
    let no_fma = FloatMode::of_function(function).no_fma;
    for instruction in function.instructions() {
        match instruction.opcode() {
            Some(opcode @ (Opcode::LLVMFAdd | Opcode::LLVMFSub | Opcode::LLVMFMul)) if no_fma => {
                forbid_fusing(module, instruction, opcode);
            }
            Some(Opcode::LLVMFAdd | Opcode::LLVMFSub) if instruction.ty().is_real() => fuse(module, instruction),
            // Inlining may yet bring it next to a sum.
            Some(Opcode::LLVMFMul) => instruction.add_fast_math_flags(LLVMFastMathAllowContract),
            _ => {}
        }
    }
}

/// Each target's own rule for a product with several uses differs, and so would the results.
fn fuse(module: &Module, sum: Value) {
    let flags = sum.fast_math_flags().unwrap_or(0);
    // A reduction's sum stays in the form that the vectoriser knows best.
    let fusable = |side: &usize| sum.operand(*side).is(Opcode::LLVMFMul) && flags & LLVMFastMathAllowReassoc == 0;
    let Some(side) = (0..2).find(fusable) else {
        return sum.add_fast_math_flags(LLVMFastMathAllowContract);
    };
    let (product, builder) = (sum.operand(side), module.before(sum));
    let mut operands = [product.operand(0), product.operand(1), sum.operand(1 - side)];
    if sum.is(Opcode::LLVMFSub) {
        let subtracted = if side == 0 { 2 } else { 0 };
        operands[subtracted] = builder.negate(operands[subtracted]);
    }
    let fused = builder.call(module.intrinsic("llvm.fmuladd", &[sum.ty()]), &operands);
    fused.add_fast_math_flags(flags);
    sum.replace(fused);
}

/// LLVM's C interface can add a flag but not take one away.
fn forbid_fusing(module: &Module, operation: Value, opcode: Opcode) {
    let plain = module.before(operation).binary(opcode, operation.operand(0), operation.operand(1));
    if plain.is_instruction() {
        plain.add_fast_math_flags(operation.fast_math_flags().unwrap_or(0) & !LLVMFastMathAllowContract);
    }
    operation.replace(plain);
}
