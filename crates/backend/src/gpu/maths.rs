//! NVIDIA's device maths library, and the options that change arithmetic on a GPU.

use std::collections::{BTreeMap, HashSet};

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::link::{NO_LIBDEVICE, UNKNOWN_FUNCTION};
use inkwell::llvm_sys::{LLVMFastMathAllowReciprocal, LLVMFastMathApproxFunc};

use crate::LinkOptions;
use crate::float_mode::FloatMode;
use crate::ir::{Module, Opcode, Value};
use crate::link::Linked;

/// Those of libdevice's `real(4)` functions that have a fast form.
const HAVE_FAST_FORM: [&str; 10] =
    ["sinf", "cosf", "tanf", "sincosf", "expf", "exp10f", "logf", "log2f", "log10f", "powf"];

const HOW_TO_GET: &str = "install a CUDA toolkit, or just `libdevice.10.bc` from NVIDIA's Python package `nvidia-nvvm` \
                          or conda's `cuda-nvvm-tools`; if it is elsewhere, set FORTLIFT_LIBDEVICE to its path";

/// Makes calls of libdevice where an instruction will not do, and takes the fast forms in `fastmath` functions.
pub fn choose_functions(module: &Module) {
    module.definitions().into_iter().for_each(|function| choose_functions_in(module, function));
}

fn choose_functions_in(module: &Module, function: Value) {
    let fast_math = FloatMode::of_function(function).fast_math;
    for instruction in function.instructions() {
        // A GPU's own remainder loses the low bits when the quotient is large.
        if instruction.is(Opcode::LLVMFRem) && instruction.ty().is_real() {
            let name = if instruction.ty().is_single() { "__nv_fmodf" } else { "__nv_fmod" };
            instruction.replace(module.before(instruction).call_named(name, instruction.ty(), &instruction.operands()));
        } else if fast_math {
            approximate(module, instruction);
        }
    }
}

pub fn link_libdevice(module: &Module, linked: &Linked, options: &LinkOptions) -> Result<(), Vec<Diagnostic>> {
    let wanted = |function: &Value| function.name().starts_with("__nv_") && function.is_used();
    let needed: Vec<_> = module.functions().into_iter().filter(wanted).map(Value::name).collect();
    let Some(first) = needed.first() else { return Ok(()) };
    let refuse = |why: String| {
        let call = linked.library_calls.iter().find(|call| needed.contains(&call.symbol));
        let name = call.map_or(first, |call| &call.symbol).trim_start_matches("__nv_");
        let title = format!("a GPU needs NVIDIA's device maths library for `{name}`, and {why}");
        vec![match call {
            Some(call) => call.error(NO_LIBDEVICE, title, HOW_TO_GET),
            None => Diagnostic::unlocated(NO_LIBDEVICE, title, HOW_TO_GET),
        }]
    };
    let path = options.libdevice.as_ref().ok_or_else(|| refuse("`libdevice.10.bc` was not found".into()))?;
    let library =
        std::fs::read(path).map_err(|error| refuse(format!("`{}` cannot be read: {error}", path.display())))?;

    // libdevice's code depends on the floating-point mode, so the callers of each mode get their own copy.
    let groups = split_declarations_by_mode(module, &needed);
    let group_count = groups.len();
    for (index, (mode, declarations)) in groups.into_iter().enumerate() {
        declarations.into_iter().for_each(|(declaration, name)| declaration.set_name(name));
        let previous: HashSet<_> = module.definitions().into_iter().map(Value::name).collect();
        module
            .link_library(&library)
            .map_err(|_| refuse(format!("`{}` is damaged or not that library", path.display())))?;
        check_library_calls(module, linked)?;
        answer_questions(module, mode);
        for function in module.definitions().into_iter().filter(|function| !previous.contains(&function.name())) {
            mode.add_to(function);
            if index + 1 < group_count {
                function.set_name(&format!("{}_mode{index}", function.name()));
            }
        }
    }
    Ok(())
}

/// Gives the callers of each mode their own declarations of the functions `names`. Returns those declarations, which
/// have temporary names, each with the name that it stands for.
fn split_declarations_by_mode<'n>(module: &Module, names: &'n [String]) -> BTreeMap<FloatMode, Vec<(Value, &'n str)>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        let Some(original) = module.function(name) else { continue };
        let mut calls_by_mode = BTreeMap::<_, Vec<_>>::new();
        for call in module.calls_of(name) {
            let mode = FloatMode { no_fma: false, ..FloatMode::of_function(call.block().function()) };
            calls_by_mode.entry(mode).or_default().push(call);
        }
        // The original serves the first mode, and every use that is not a call.
        let first_mode = calls_by_mode.pop_first().map(|(mode, _)| mode).unwrap_or_default();
        original.set_name(&format!("pending.{name}"));
        groups.entry(first_mode).or_default().push((original, name.as_str()));
        for (mode, calls) in calls_by_mode {
            let parameters: Vec<_> = original.parameters().into_iter().map(Value::ty).collect();
            let declaration = module.declare(&format!("{mode:?}.{name}"), original.value_type().result(), &parameters);
            calls.into_iter().for_each(|call| call.set_operand(call.operands().len() - 1, declaration));
            groups.entry(mode).or_default().push((declaration, name.as_str()));
        }
    }
    groups
}

fn check_library_calls(module: &Module, linked: &Linked) -> Result<(), Vec<Diagnostic>> {
    let mut errors = Vec::new();
    for call in &linked.library_calls {
        let Some(function) = module.function(&call.symbol).filter(|function| function.is_used()) else { continue };
        let fits = module.calls_of(&call.symbol).iter().all(|call| call.call_type() == function.value_type());
        if function.is_declaration() || !fits {
            let title = format!("NVIDIA's device maths library has no `{}` with these arguments", call.symbol);
            errors.push(call.error(UNKNOWN_FUNCTION, title, "check the interface against the libdevice User's Guide"));
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn approximate(module: &Module, instruction: Value) {
    if instruction.ty().is_single() && (instruction.is(Opcode::LLVMFDiv) || instruction.calls_one_of("llvm.sqrt")) {
        instruction.add_fast_math_flags(LLVMFastMathApproxFunc | LLVMFastMathAllowReciprocal);
    } else if let Some(name) = HAVE_FAST_FORM.iter().find(|name| instruction.calls(&format!("__nv_{name}"))) {
        let builder = module.before(instruction);
        instruction.replace(builder.call_named(
            &format!("__nv_fast_{name}"),
            instruction.ty(),
            &instruction.arguments(),
        ));
    }
}

/// libdevice asks how it is being compiled. LLVM's own answers would make square roots inexact.
fn answer_questions(module: &Module, mode: FloatMode) {
    for call in ["__nvvm_reflect", "llvm.nvvm.reflect"].into_iter().flat_map(|name| module.calls_of(name)) {
        let question = call.operand(0).base().initialiser().and_then(Value::as_bytes).unwrap_or_default();
        let answer = match question.as_slice() {
            b"__CUDA_ARCH\0" => u64::from(super::MIN_CAPABILITY) * 10,
            b"__CUDA_FTZ\0" => mode.flush_to_zero.into(),
            b"__CUDA_PREC_SQRT\0" | b"__CUDA_PREC_DIV\0" => (!mode.fast_math).into(),
            _ => 0,
        };
        call.replace(call.ty().constant(answer));
    }
}
