//! `1/sqrt(x)` in single precision, with one test for unusual operands where NVIDIA's assembler would make two.
//!
//! The steps are those that the assembler takes for `sqrt.rn` and `rcp.rn`, so both results are rounded exactly. The
//! root of a usual operand is always usual for the reciprocal.

use crate::float_mode::{self, FloatMode};
use crate::ir::{self, Module, Opcode, Value};

const NAME: &str = "fortlift.inverse_root";

/// Usual operands are finite, and at least 2^-101.
const DEFINITION: &str = r#"
    define {float, float} @fortlift.inverse_root(float %x) alwaysinline nounwind {
      %rough = call float @llvm.nvvm.rsqrt.approx.ftz.f(float %x)
      %near = fmul float %x, %rough
      %half = fmul float %rough, 0.5
      %minus.near = fneg float %near
      %rest = call float @llvm.fma.f32(float %minus.near, float %near, float %x)
      %root = call float @llvm.fma.f32(float %rest, float %half, float %near)
      %guess = call float @llvm.nvvm.rcp.approx.ftz.f(float %root)
      %minus.root = fneg float %root
      %error = call float @llvm.fma.f32(float %minus.root, float %guess, float 1.0)
      %inverse = call float @llvm.fma.f32(float %guess, float %error, float %guess)
      %bits = bitcast float %x to i32
      %above = sub i32 %bits, u0x0d000000
      %is.usual = icmp ule i32 %above, u0x727fffff
      br i1 %is.usual, label %done, label %unusual, !prof !{!"branch_weights", i32 2000, i32 1}
    unusual:
      %other.root = call float @llvm.sqrt.f32(float %x)
      %other.inverse = fdiv float 1.0, %other.root
      br label %done
    done:
      %first = phi float [%root, %0], [%other.root, %unusual]
      %second = phi float [%inverse, %0], [%other.inverse, %unusual]
      %one = insertvalue {float, float} poison, float %first, 0
      %both = insertvalue {float, float} %one, float %second, 1
      ret {float, float} %both
    }
"#;

/// The optimiser must have finished. Operations that are approximate or flush subnormals are left alone.
pub fn pair(module: &Module) -> Result<(), ir::Error> {
    let single = module.real(4);
    let is_exact = |operation: &Value| {
        !float_mode::is_approximate(*operation) && !FloatMode::of_function(operation.block().function()).flush_to_zero
    };
    let inverts = |user: &Value, root: Value| {
        user.is(Opcode::LLVMFDiv)
            && user.operand(0) == single.real(1.0)
            && user.block() == root.block()
            && is_exact(user)
    };
    for root in module.calls_of("llvm.sqrt.f32").into_iter().filter(is_exact) {
        if let Some(inverse) = root.users().into_iter().find(|user| inverts(user, root)) {
            let builder = module.before(root);
            let both = builder.call_named(NAME, module.structure(&[single, single]), &[root.operand(0)]);
            inverse.replace(builder.extract(both, 1));
            root.replace(builder.extract(both, 0));
        }
    }
    if module.function(NAME).is_none() {
        return Ok(());
    }
    module.link(DEFINITION)?;
    module.function(NAME).into_iter().for_each(|function| function.set_internal(true));
    module.run_passes("always-inline,function(instsimplify,adce),globaldce", &super::machine()?)
}
