//! `-gpu=fastmath`, `nofma` and `flushz`, as attributes of the functions that they apply to.
//!
//! A function has the options of its own file, and those of the link. Each must be turned into properties of the
//! function's instructions before it is inlined, or else keep it from being inlined into a function with other options.

use inkwell::llvm_sys::LLVMFastMathApproxFunc;

use crate::LinkOptions;
use crate::ir::{self, Builder, Module, Opcode, Position, Predicate, Value};
use crate::unit::DeviceUnit;

const ATTRIBUTES: [&str; 3] = ["fortlift-fastmath", "fortlift-nofma", "fortlift-flushz"];
const SIGN_BIT: u64 = 0x8000_0000;
const EXPONENT_BITS: u64 = 0x7f80_0000;

/// The intrinsics that compute with their operands, as opposed to those that only move bits.
const ARITHMETIC_CALLS: [&str; 8] =
    ["llvm.fma", "llvm.fmuladd", "llvm.sqrt", "llvm.min", "llvm.max", "llvm.floor", "llvm.ceil", "__nv_"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FloatMode {
    pub fast_math: bool,
    pub no_fma: bool,
    pub flush_to_zero: bool,
}

impl FloatMode {
    pub fn of_function(function: Value) -> FloatMode {
        let [fast_math, no_fma, flush_to_zero] = ATTRIBUTES.map(|key| function.has_text_attribute(key));
        FloatMode { fast_math, no_fma, flush_to_zero }
    }

    /// Returns the options that every function of `module` has.
    pub fn find_common(module: &Module) -> FloatMode {
        let intersect = |one: FloatMode, other: FloatMode| FloatMode {
            fast_math: one.fast_math && other.fast_math,
            no_fma: one.no_fma && other.no_fma,
            flush_to_zero: one.flush_to_zero && other.flush_to_zero,
        };
        module.definitions().into_iter().map(FloatMode::of_function).reduce(intersect).unwrap_or_default()
    }

    /// Gives `function` these options, beside those that it has.
    pub fn add_to(self, function: Value) {
        for (key, is_set) in ATTRIBUTES.into_iter().zip([self.fast_math, self.no_fma, self.flush_to_zero]) {
            if is_set {
                function.set_text_attribute(key, "true");
            }
        }
    }
}

/// Returns the unit's bitcode, with the unit's and the link's options on each function.
pub(crate) fn annotate_unit(unit: &DeviceUnit, options: &LinkOptions) -> Result<Vec<u8>, ir::Error> {
    let mode = FloatMode {
        fast_math: options.fast_math || unit.tuning.fast_math,
        no_fma: !options.fma || unit.tuning.no_fma,
        flush_to_zero: options.flush_to_zero || unit.tuning.flush_to_zero,
    };
    if mode == FloatMode::default() {
        return Ok(unit.bitcode.clone());
    }
    let module = Module::parse(&unit.bitcode)?;
    module.definitions().into_iter().for_each(|function| mode.add_to(function));
    Ok(module.bitcode())
}

/// Forced inlining would give a callee its caller's mode. The ordinary inliner runs after `fastmath` has become flags
/// of instructions, and it never joins functions that treat subnormals differently.
pub(crate) fn prevent_forced_inlining_across_modes(module: &Module) {
    let get_pending_options = |function: Value| FloatMode { no_fma: false, ..FloatMode::of_function(function) };
    for callee in module.definitions() {
        let mut calls = callee.users().into_iter().filter(|user| user.is_instruction());
        if calls.any(|call| get_pending_options(call.block().function()) != get_pending_options(callee)) {
            callee.remove_attribute(Position::Function, "alwaysinline");
        }
    }
}

pub fn is_approximate(instruction: Value) -> bool {
    instruction.fast_math_flags().is_some_and(|flags| flags & LLVMFastMathApproxFunc != 0)
}

/// Makes each `flushz` function flush the single-precision operands and results of its arithmetic by integer
/// operations, unless the code generator does so, as `native_mode` says.
pub fn emulate_flushing(module: &Module, native_mode: FloatMode) {
    use Opcode::*;
    let is_flushing = |function: &Value| FloatMode::of_function(*function).flush_to_zero && !native_mode.flush_to_zero;
    for instruction in module.definitions().into_iter().filter(is_flushing).flat_map(Value::instructions) {
        let is_arithmetic = matches!(
            instruction.opcode(),
            Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem | LLVMFCmp | LLVMFPExt | LLVMFPTrunc)
        ) || ARITHMETIC_CALLS.iter().any(|prefix| instruction.calls_one_of(prefix));
        if !is_arithmetic || instruction.calls_one_of("__nv_float_as_") || instruction.calls("__nv_int_as_float") {
            continue;
        }
        for (index, operand) in instruction.operands().into_iter().enumerate().filter(|(_, it)| it.ty().is_single()) {
            let builder = module.before(instruction);
            let bits = builder.cast(LLVMBitCast, operand, module.int(32));
            instruction.set_operand(index, builder.cast(LLVMBitCast, flush_bits(&builder, bits), operand.ty()));
        }
        if instruction.ty().is_single() {
            let builder = module.after(instruction);
            let bits = builder.cast(LLVMBitCast, instruction, module.int(32));
            instruction.replace_uses(builder.cast(LLVMBitCast, flush_bits(&builder, bits), instruction.ty()));
            bits.set_operand(0, instruction);
        }
    }
}

/// Returns the `bits` of a single-precision value, or only their sign if the value is subnormal.
fn flush_bits(builder: &Builder, bits: Value) -> Value {
    let apply_mask = |mask: u64| builder.binary(Opcode::LLVMAnd, bits, bits.ty().constant(mask));
    let is_subnormal = builder.compare(Predicate::LLVMIntEQ, apply_mask(EXPONENT_BITS), bits.ty().zero());
    builder.select(is_subnormal, apply_mask(SIGN_BIT), bits)
}
