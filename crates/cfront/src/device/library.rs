//! The functions of the C library that a device has.

use fortlift_abi::acc::{Target, device_kind};
use fortlift_abi::builtin::Builtin;
use fortlift_abi::check::mark;
use fortlift_backend::ir::{Opcode, Predicate, Value};
use fortlift_diagnostics::codes::c::DEVICE_ASSERTION;
use fortlift_diagnostics::{Colour, Diagnostic, SourceMap, render};

use crate::Unit;
use crate::analysis::effects::{Effect, Pointee, Root};
use crate::kernel::builtin;

pub const SOURCE: &str = include_str!("library.c");

/// Each also has a form for `float`, which ends in `f`.
const NVIDIAS: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 fdim fmod hypot \
    ilogb j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb nextafter pow remainder scalbn sin sinh tan tanh \
    tgamma y0 y1 yn ceil copysign fabs floor fma nearbyint rint round sqrt trunc fmax fmin nan";
const NVIDIAS_WITH_RESULTS: &str = "frexp modf remquo sincos";
const OURS_FOR_REALS: &str = "cabs carg cexp clog csqrt cpow csinh ccosh ctanh csin ccos ctan cproj";
const OURS: &str = "__muldc3 __divdc3 __mulsc3 __divsc3 strlen strcmp memcmp";
/// A GPU has no instruction for these of LLVM's own functions.
const NOT_NATIVE: &str =
    "acos asin atan atan2 cos cosh exp exp10 exp2 ldexp log log10 log2 pow powi sin sinh tan tanh llrint llround";
/// Both devices have these.
const NATIVE: &str = "abs annotation assume bitreverse bswap canonicalize ceil copysign ctlz ctpop cttz expect fabs floor fma fmuladd \
    fshl fshr invariant is launder lifetime maximum maximumnum maxnum memcpy memmove memset minimum minimumnum minnum nearbyint \
    objectsize prefetch ptr ptrmask rint round roundeven sadd smax smin smul sqrt ssub stackrestore stacksave strip trunc uadd \
    umax umin umul usub var";
/// The size of `FaultRecord::text`.
const LONGEST_MESSAGE: usize = 2048;

#[derive(Clone, PartialEq, Eq)]
pub enum Provision {
    /// Both back ends know it as it is.
    Native,
    Renamed(String),
    /// LLVM gives a pair of results, and this function leaves the second, or both, in memory.
    Paired(String),
    /// It is in [`SOURCE`].
    Compiled,
    Print,
    Stop,
    Allocate,
    Free,
    OnDevice,
}

fn has(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

fn has_in_either_form(list: &str, name: &str) -> bool {
    has(list, name) || name.strip_suffix('f').is_some_and(|name| has(list, name))
}

pub fn provision(function: Value) -> Option<Provision> {
    let symbol = function.name();
    let name = symbol.strip_prefix("llvm.").and_then(|it| it.split('.').next()).unwrap_or(&symbol);
    // A `long` is a `long long` here.
    let name = if has_in_either_form("lrint lround", name) { format!("l{name}") } else { name.into() };
    if symbol.starts_with("llvm.") && name != "trap" {
        let is_single = function.parameters().first().is_some_and(|it| it.ty().is_single());
        let nvidias = format!("__nv_{name}{}", if is_single { "f" } else { "" });
        let ways = [
            (NATIVE, Provision::Native),
            (NOT_NATIVE, Provision::Renamed(nvidias.clone())),
            (NVIDIAS_WITH_RESULTS, Provision::Paired(nvidias)),
        ];
        return ways.into_iter().find(|(list, _)| has(list, &name)).map(|(_, way)| way);
    }
    Some(match name.as_str() {
        "trap" | "abort" | "exit" | "_exit" | "__assert_fail" => Provision::Stop,
        _ if Builtin::from_symbol(&symbol).is_some() || symbol.starts_with(mark::PREFIX) => Provision::Native,
        _ if name.contains("__glibcxx_assert_fail") => Provision::Stop,
        "printf" | "puts" | "putchar" | "__printf_chk" => Provision::Print,
        "malloc" | "_Znwm" | "_Znam" => Provision::Allocate,
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => Provision::Free,
        "acc_on_device" => Provision::OnDevice,
        "abs" | "llabs" | "labs" => Provision::Renamed(if name == "abs" { "__nv_abs" } else { "__nv_llabs" }.into()),
        _ if has_in_either_form(NVIDIAS, &name) || has_in_either_form(NVIDIAS_WITH_RESULTS, &name) => {
            Provision::Renamed(format!("__nv_{name}"))
        }
        _ if has_in_either_form(OURS_FOR_REALS, &name) || has(OURS, &name) => Provision::Compiled,
        _ => return None,
    })
}

/// `None` for a function that is not one of these.
pub fn effect(call: Value) -> Option<Effect> {
    let callee = call.callee()?;
    let parameter = |position| Pointee::direct(Root::Parameter(position));
    let provision = provision(callee)?;
    let is_memory_intrinsic = callee.name().starts_with("llvm.mem");
    let mut effect = Effect::on_arguments(call, |position| {
        is_memory_intrinsic && position == 0 || matches!(provision, Provision::Renamed(_))
    });
    effect.has_side_effects = matches!(provision, Provision::Print | Provision::Allocate | Provision::Free);
    if is_memory_intrinsic && call.operand(1).ty().is_pointer() {
        effect.stored_pointers.insert((parameter(0), Pointee { is_indirect: true, ..parameter(1) }));
    } else if provision == Provision::Allocate || callee.name().starts_with("llvm.stacksave") {
        effect.returned.insert(Pointee::direct(Root::Heap));
    } else if call.ty().is_pointer() {
        effect.returned.insert(parameter(0));
    }
    if callee.name().starts_with("llvm.stackrestore") {
        effect.accesses.clear();
    }
    Some(effect)
}

fn text_at(pointer: Value) -> Option<String> {
    let bytes = pointer.is_variable().then(|| pointer.initialiser())??.as_bytes()?;
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
}

fn pair(unit: &Unit, call: Value, name: &str) -> Value {
    let (module, builder, ty) = (unit.module, unit.module.before(call), call.ty());
    let results = module.at_entry(call.block().function()).alloca(ty);
    let second = builder.field(ty, results, 1);
    match name.contains("sincos") {
        true => _ = builder.call_named(name, module.void(), &[call.operand(0), results, second]),
        false => builder.store(builder.call_named(name, ty.part(0), &[call.operand(0), second]), results),
    }
    builder.load(ty, results)
}

fn print(unit: &Unit, call: Value) -> Value {
    let (module, builder, mut arguments) = (unit.module, unit.module.before(call), call.arguments());
    let format = match call.callee().map(Value::name).as_deref() {
        Some("puts") => module.text_constant(b"%s\n"),
        Some("putchar") => module.text_constant(b"%c"),
        name => arguments.drain(..if name == Some("printf") { 1 } else { 2 }).next_back().unwrap_or(call),
    };
    let layout = module.structure(&arguments.iter().map(|it| it.ty()).chain([module.int(64)]).collect::<Vec<_>>());
    let buffer = module.at_entry(call.block().function()).alloca(layout);
    for (position, argument) in arguments.into_iter().enumerate() {
        builder.store(argument, builder.field(layout, buffer, position));
    }
    builtin(module, &builder, Builtin::Print, &[format, buffer])
}

fn stop(unit: &Unit, call: Value) -> Value {
    let (module, name) = (unit.module, call.callee().map(crate::names::shown).unwrap_or_default());
    let title = match call.arguments().first().and_then(|it| text_at(*it)).filter(|_| name == "__assert_fail") {
        Some(condition) => format!("the assertion `{condition}` failed in device code"),
        None => format!("device code called `{name}`"),
    };
    let error = Diagnostic::error(
        DEVICE_ASSERTION,
        unit.place(call),
        title,
        "find why the program came here; `printf` works on the device",
    );
    let text = render(&error, &SourceMap::default(), Colour::Off);
    let text = &text.as_bytes()[..text.len().min(LONGEST_MESSAGE)];
    let (length, zero) = (module.int(32).constant(text.len() as u64), module.int(64).zero());
    builtin(module, &module.before(call), Builtin::Fault, &[module.text_constant(text), length, zero, zero, zero, zero])
}

fn on_device(unit: &Unit, call: Value) -> Value {
    let (builder, asked) = (unit.module.before(call), call.operand(0));
    let is = |value: Value, other: i64| builder.compare(Predicate::LLVMIntEQ, value, value.ty().signed(other));
    let on_host = match unit.options.target {
        Target::GpuOrMulticore => builtin(unit.module, &builder, Builtin::OnCpu, &[]),
        target => call.ty().constant((target != Target::Gpu).into()),
    };
    let is_gpu = builder.binary(Opcode::LLVMOr, is(asked, device_kind::NOT_HOST), is(asked, device_kind::NVIDIA));
    builder.resize(builder.select(is(on_host, 0), is_gpu, is(asked, device_kind::HOST)), call.ty(), false)
}

/// Makes the call one of the device's own function.
pub fn provide(unit: &Unit, call: Value, provision: &Provision) {
    let (module, builder) = (unit.module, unit.module.before(call));
    let own = match provision {
        Provision::Native | Provision::Compiled => return,
        Provision::Renamed(name) => builder.call_named(name, call.ty(), &call.arguments()),
        Provision::Paired(name) => pair(unit, call, name),
        Provision::Print => print(unit, call),
        Provision::Stop => stop(unit, call),
        Provision::Allocate => {
            builtin(module, &builder, Builtin::Allocate, &[builder.resize(call.operand(0), module.int(64), false)])
        }
        Provision::Free => builtin(module, &builder, Builtin::Free, &[call.operand(0)]),
        Provision::OnDevice => on_device(unit, call),
    };
    if call.is_used() {
        call.replace_uses(if own.ty() == call.ty() { own } else { call.ty().zero() });
    }
    call.erase();
}
