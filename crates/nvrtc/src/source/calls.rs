//! Calls: of routines, of LLVM's intrinsic functions, and of PTX that the builtins spell out.

use fortlift_abi::SHARED_ADDRESS_SPACE;
use fortlift_backend::ir::{Assembly, Type, Value};

use super::function::Body;
use super::text::{Term, literal};
use super::types::{scalar_name, signed, unsigned};
use super::{Writer, Written};

/// They only tell an optimiser or the cache something.
const HINTS: [&str; 8] =
    ["lifetime", "assume", "invariant", "prefetch", "experimental.noalias", "var.annotation", "donothing", "dbg"];

/// In these forms, `$0` is the first argument, and `$s0` and `$u0` are its value with and without a sign. `$B` is that
/// argument's width in bits, `$f` is `f` if it has single precision, and `$R` is the result's type.
#[rustfmt::skip]
const PURE: &[(&str, &str)] = &[
    ("sqrt", "sqrt$f($0)"), ("fabs", "fabs$f($0)"), ("copysign", "copysign$f($0, $1)"),
    ("floor", "floor$f($0)"), ("ceil", "ceil$f($0)"), ("trunc", "trunc$f($0)"), ("round", "round$f($0)"),
    ("rint", "rint$f($0)"), ("nearbyint", "rint$f($0)"), ("roundeven", "rint$f($0)"),
    ("nvvm.div.approx.f", "__fdividef($0, $1)"), ("nvvm.sqrt.approx.f", "approximate_sqrt($0)"),
    ("fma", "fma$f($0, $1, $2)"), ("fmuladd", "fma$f($0, $1, $2)"),
    ("minnum", "fmin$f($0, $1)"), ("minimumnum", "fmin$f($0, $1)"), ("minimum", "minimum($0, $1)"),
    ("maxnum", "fmax$f($0, $1)"), ("maximumnum", "fmax$f($0, $1)"), ("maximum", "maximum($0, $1)"),
    ("canonicalize", "canonicalize($0)"), ("is.fpclass", "is_fpclass($0, $1)"),
    ("abs", "wrap<$B>($s0 < 0 ? -$u0 : $u0)"),
    ("smin", "($s0 < $s1 ? $0 : $1)"), ("smax", "($s0 > $s1 ? $0 : $1)"),
    ("umin", "($u0 < $u1 ? $0 : $1)"), ("umax", "($u0 > $u1 ? $0 : $1)"),
    ("scmp", "($R)(($s0 > $s1) - ($s0 < $s1))"), ("ucmp", "($R)(($u0 > $u1) - ($u0 < $u1))"),
    ("ctpop", "ctpop<$B>($0)"), ("ctlz", "ctlz<$B>($0)"), ("cttz", "cttz<$B>($0)"),
    ("bswap", "bswap<$B>($0)"), ("bitreverse", "bitreverse<$B>($0)"),
    ("fshl", "fshl<$B>($0, $1, $2)"), ("fshr", "fshr<$B>($0, $1, $2)"),
    ("sadd.with.overflow", "sadd_overflow<$B, $R>($0, $1)"), ("uadd.with.overflow", "uadd_overflow<$B, $R>($0, $1)"),
    ("ssub.with.overflow", "ssub_overflow<$B, $R>($0, $1)"), ("usub.with.overflow", "usub_overflow<$B, $R>($0, $1)"),
    ("smul.with.overflow", "smul_overflow<$B, $R>($0, $1)"), ("umul.with.overflow", "umul_overflow<$B, $R>($0, $1)"),
    ("sadd.sat", "sadd_sat<$B>($0, $1)"), ("uadd.sat", "uadd_sat<$B>($0, $1)"),
    ("ssub.sat", "ssub_sat<$B>($0, $1)"), ("usub.sat", "usub_sat<$B>($0, $1)"),
    ("ptrmask", "(ptr)($u0 & $u1)"), ("is.constant", "false"), ("objectsize", "($R)($1 ? 0 : -1)"),
    ("expect", "$0"), ("annotation", "$0"), ("ptr.annotation", "$0"),
    ("launder.invariant.group", "$0"), ("strip.invariant.group", "$0"), ("invariant.start", "(ptr)0"),
    ("nvvm.isspacep.global", "(bool)__isGlobal($0)"), ("nvvm.isspacep.shared", "(bool)__isShared($0)"),
    ("nvvm.isspacep.local", "(bool)__isLocal($0)"), ("nvvm.isspacep.const", "(bool)__isConstant($0)"),
];

/// Likewise, but each is done where it stands. CUDA's own functions tell NVRTC which of them threads must do together.
#[rustfmt::skip]
const ACTING: &[(&str, &str)] = &[
    ("trap", "__trap()"), ("stacksave", "stack_save()"), ("stackrestore", "stack_restore($0)"),
    ("nvvm.barrier.cta.sync.aligned.all", "__syncthreads()"),
    ("nvvm.barrier.cta.red.popc.aligned.all", "__syncthreads_count($1)"),
    ("nvvm.barrier.cta.red.and.aligned.all", "__syncthreads_and($1)"),
    ("nvvm.barrier.cta.red.or.aligned.all", "__syncthreads_or($1)"),
    ("nvvm.membar.cta", "fence<Block>()"), ("nvvm.membar.gl", "fence<Device>()"), ("nvvm.membar.sys", "fence<System>()"),
    ("nvvm.activemask", "__activemask()"), ("nvvm.bar.warp.sync", "__syncwarp($0)"),
    ("nvvm.shfl.sync.idx.i32", "shuffle_idx($0, $1, $2, $3)"), ("nvvm.shfl.sync.bfly.i32", "shuffle_bfly($0, $1, $2, $3)"),
    ("nvvm.shfl.sync.up.i32", "shuffle_up($0, $1, $2, $3)"), ("nvvm.shfl.sync.down.i32", "shuffle_down($0, $1, $2, $3)"),
    ("nvvm.vote.ballot.sync", "__ballot_sync($0, $1)"), ("nvvm.match.any.sync", "__match_any_sync($0, $u1)"),
    ("nvvm.vote.all.sync", "__all_sync($0, $1)"), ("nvvm.vote.any.sync", "__any_sync($0, $1)"),
    ("nvvm.nanosleep", "__nanosleep($0)"),
];

const MOVES: [(&str, &str); 5] = [
    ("memcpy", "copy"),
    ("memcpy.inline", "copy"),
    ("memmove", "copy_overlapping"),
    ("memset", "fill"),
    ("memset.inline", "fill"),
];
const INDICES: [(&str, &str); 4] =
    [("tid", "threadIdx"), ("ctaid", "blockIdx"), ("ntid", "blockDim"), ("nctaid", "gridDim")];

/// Whether an intrinsic's name is this one, with the types that it is made for.
fn is_named(name: &str, stem: &str) -> bool {
    let is_type = |word: &str| word.ends_with(|letter: char| letter.is_ascii_digit());
    name.strip_prefix(stem)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.') && rest[1..].split('.').all(is_type))
}

fn find<'t>(table: &[(&str, &'t str)], name: &str) -> Option<&'t str> {
    table.iter().find(|(stem, _)| is_named(name, stem)).map(|(_, form)| *form)
}

pub fn is_only_a_hint(call: Value) -> bool {
    HINTS.iter().any(|hint| call.calls_one_of(&format!("llvm.{hint}")))
}

fn fill_in(form: &str, writer: &mut Writer, arguments: &[Term], result: Type) -> Written<String> {
    let mut pieces = form.split('$');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let argument = |digit: &u8| &arguments[usize::from(digit - b'0')];
        let (value, length) = match piece.as_bytes() {
            [b'B', ..] => (arguments[0].ty.bits().unwrap_or(64).to_string(), 1),
            [b'f', ..] => (if arguments[0].ty.is_single() { "f" } else { "" }.into(), 1),
            [b's', digit, ..] => (signed(argument(digit)), 2),
            [b'u', digit, ..] => (unsigned(argument(digit)), 2),
            [digit @ b'0'..=b'9', ..] => (argument(digit).to_string(), 1),
            _ => (writer.type_name(result)?, 1),
        };
        text += &(value + &piece[length..]);
    }
    Ok(text)
}

impl Body<'_, '_> {
    pub fn call(&mut self, call: Value) -> Written<()> {
        let called = call.called().unwrap_or(call);
        let arguments = self.terms(call.arguments())?;
        if let Some(assembly) = called.as_assembly() {
            return self.assembly(call, &assembly, &arguments);
        } else if let Some(name) = called.name().strip_prefix("llvm.").filter(|_| called.is_function()) {
            return self.intrinsic(call, name, &arguments);
        } else if call.call_type().is_variadic() {
            return Err("a function with a variable number of arguments".into());
        }
        let function = if called.is_function() && called.value_type() == call.call_type() {
            self.writer.name_of(called)?
        } else {
            let types = arguments.iter().map(|it| self.writer.type_name(it.ty)).collect::<Written<Vec<_>>>()?;
            format!("(({} (*)({})){})", self.writer.type_name(call.ty())?, types.join(", "), self.term(called)?)
        };
        let arguments: Vec<_> = arguments.into_iter().map(|argument| argument.text).collect();
        self.perform(call, &format!("{function}({})", arguments.join(", ")))
    }

    fn intrinsic(&mut self, call: Value, name: &str, arguments: &[Term]) -> Written<()> {
        let unknown = || format!("LLVM's function `{name}`");
        let is_other_barrier = name.starts_with("nvvm.barrier.cta") && !call.operand(0).is_blank();
        if let Some(form) = find(PURE, &name.replace(".with.probability", "")) {
            let is_pair = call.ty().is_structure();
            if is_pair && arguments[0].ty.is_vector() {
                return Err(unknown());
            }
            self.compute(call, arguments, |writer, lanes, ty| Ok(Term::tight(fill_in(form, writer, lanes, ty)?, ty)))
        } else if let Some(form) = find(ACTING, name).filter(|_| !is_other_barrier) {
            let expression = fill_in(form, self.writer, arguments, call.ty())?;
            self.perform(call, &expression)
        } else if let (Some(function), [to, from, length, _]) = (find(&MOVES, name), arguments) {
            self.move_bytes(call, function, [to, from, length]);
            Ok(())
        } else {
            self.special_register(call, name.strip_prefix("nvvm.read.ptx.sreg.").ok_or_else(unknown)?)
        }
    }

    fn special_register(&mut self, call: Value, register: &str) -> Written<()> {
        let index = register.split_once('.').and_then(|(name, axis)| Some((find(&INDICES, name)?, axis)));
        if let Some((variable, axis)) = index {
            return self.perform(call, &format!("{variable}.{axis}"));
        }
        let (bits, constraint) = if call.ty().bits() == Some(64) { (64, "=l") } else { (32, "=r") };
        let text = format!("mov.u{bits} $0, %{};", register.replacen("lanemask.", "lanemask_", 1));
        self.assembly(call, &Assembly { text, constraints: constraint.into() }, &[])
    }

    fn assembly(&mut self, call: Value, assembly: &Assembly, arguments: &[Term]) -> Written<()> {
        let (mut outputs, mut inputs, mut arguments) = (Vec::new(), Vec::new(), arguments.iter());
        let unusual = || "assembly with unusual operands".to_owned();
        for constraint in assembly.constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with('~')) {
            if !matches!(constraint.trim_start_matches('='), "h" | "r" | "l" | "f" | "d") {
                return Err(unusual());
            } else if constraint.starts_with('=') {
                scalar_name(call.ty()).map_err(|_| unusual())?;
                outputs.push(format!("\"{constraint}\"({})", self.result(call)?));
                continue;
            }
            let argument = arguments.next().ok_or_else(unusual)?;
            let conversion = match argument.ty.address_space() {
                None | Some(0) => format!("({})", scalar_name(argument.ty)?),
                Some(1) => "__cvta_generic_to_global".into(),
                Some(space) if space == u32::from(SHARED_ADDRESS_SPACE) => "__cvta_generic_to_shared".into(),
                Some(_) => return Err(unusual()),
            };
            inputs.push(format!("\"{constraint}\"({conversion}({}))", argument.text));
        }
        let pieces: Vec<_> = assembly.text.split("$$").map(|it| it.replace('%', "%%").replace('$', "%")).collect();
        let (text, outputs, inputs) = (literal(pieces.join("$").as_bytes()), outputs.join(", "), inputs.join(", "));
        let clobbers = if assembly.constraints.contains("~{memory}") { " : \"memory\"" } else { "" };
        self.say(format!("asm volatile({text} : {outputs} : {inputs}{clobbers});"));
        Ok(())
    }
}
