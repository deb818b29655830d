//! Finds the accesses, barriers, fences and marks that the checker must know of.

use std::collections::{HashMap, HashSet};

use fortlift_abi::SHARED_ADDRESS_SPACE;
use fortlift_abi::builtin::{Builtin, CacheHint, Effect};
use fortlift_abi::check::{ATOMIC, CALLERS_SITE, Kind, SITE_MASK, TICK, UNCHECKED_SITE, mark, service};
use fortlift_backend::ir::{self, Builder, Module, Opcode, Value};

use super::hooks;

/// Takes the address, the bytes, the tag, the kind and the value of [`service::ACCESS`], and the alignment.
const PROBE: &str = "fortlift.check.probe";
/// In a probe's tag: the site is the clock's `caller`.
const INHERITED: u64 = TICK;

#[derive(Default)]
pub struct Sites(HashMap<String, u64>);

impl Sites {
    fn tag(&mut self, text: Option<String>) -> u64 {
        let next = self.0.len() as u64 + 1;
        match text {
            Some(text) if text == CALLERS_SITE => INHERITED,
            Some(text) if next <= SITE_MASK || self.0.contains_key(&text) => *self.0.entry(text).or_insert(next),
            _ => 0,
        }
    }

    /// By number, from 0.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = vec![""; self.0.len() + 1];
        self.0.iter().for_each(|(text, number)| texts[*number as usize] = text);
        texts
    }
}

struct Prober<'m> {
    module: &'m Module,
    sites: Sites,
    /// Plain accesses that programs use as they would atomic ones.
    handshakes: HashSet<Value>,
    /// The user's variables that a gang or a worker has for itself. Our own code may give them their first values.
    privates: HashSet<Value>,
}

pub fn insert(module: &Module) -> Result<Sites, ir::Error> {
    // A declaration that nothing calls would not be linked in.
    module.link(format!(
        "declare void @{PROBE}(ptr readnone captures(none), i64, i64, i32, i64, i64)
           nounwind willreturn memory(inaccessiblemem: readwrite)
         define void @{PROBE}.user() {{
           call void @{PROBE}(ptr null, i64 0, i64 0, i32 0, i64 0, i64 0)
           ret void
         }}"
    ))?;
    module.function(&format!("{PROBE}.user")).into_iter().for_each(Value::erase);
    let privates = module.calls_of(mark::PRIVATE).iter().map(|mark| mark.operand(1).base()).collect();
    let mut prober = Prober { module, sites: Sites::default(), handshakes: HashSet::new(), privates };
    for function in module.definitions() {
        let instructions = function.instructions();
        prober.handshakes = instructions.iter().flat_map(|it| handshakes_of(*it)).collect();
        instructions.into_iter().for_each(|instruction| prober.visit(instruction));
    }
    Ok(prober.sites)
}

/// No other thread can reach it, or none can change it.
fn is_private(address: Value) -> bool {
    let base = address.base();
    base.is(Opcode::LLVMAlloca) || base.is_constant_variable() && !base.is_declaration()
}

fn is_fence(instruction: Value) -> bool {
    matches!(instruction.builtin(), Some(Builtin::FenceBlock | Builtin::FenceDevice | Builtin::FenceSystem))
}

/// The first stores after a fence, which open a lock or raise a flag, and the first guess of a compare-and-swap loop.
fn handshakes_of(instruction: Value) -> Vec<Value> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = match () {
        () if instruction.is(Opcode::LLVMAtomicCmpXchg) => vec![instruction.operand(1)],
        () if is_fence(instruction) => instruction.next().into_iter().collect(),
        () => return found,
    };
    let follows_fence = is_fence(instruction);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let is_access = value.address_operand().is_some_and(|at| !is_private(value.operand(at)));
        match value.opcode() {
            Some(Opcode::LLVMStore) if is_access => found.push(value),
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {}
            _ if follows_fence => match value.next() {
                Some(next) => pending.push(next),
                None => pending.extend(value.block().successors().into_iter().map(|block| block.first())),
            },
            Some(Opcode::LLVMLoad) if is_access => found.push(value),
            Some(Opcode::LLVMLoad) => {
                let stores = value.operand(0).users().into_iter().filter(|it| it.is(Opcode::LLVMStore));
                pending.extend(stores.map(|store| store.operand(0)));
            }
            Some(Opcode::LLVMPHI | Opcode::LLVMBitCast) => pending.extend(value.operands()),
            _ => {}
        }
    }
    found
}

impl Prober<'_> {
    fn visit(&mut self, instruction: Value) {
        let (module, operands) = (self.module, instruction.accessed_operands());
        if !operands.is_empty() {
            return operands.into_iter().rev().for_each(|operand| self.probe(instruction, operand));
        }
        if !instruction.is(Opcode::LLVMCall) {
            return;
        }
        let tag = module.int(64).constant(self.sites.tag(instruction.site(0)));
        let call =
            |name: &str, arguments: &[Value]| module.before(instruction).call_named(name, module.void(), arguments);
        if is_fence(instruction) {
            call(
                service::FENCE,
                &[module.int(32).constant((instruction.builtin() != Some(Builtin::FenceBlock)).into())],
            );
        } else if instruction.calls(mark::BEGIN_LOOP) {
            instruction.replace(call(service::BEGIN_LOOP, &[instruction.operand(0), tag]));
        } else if tag.as_integer() != Some(0) {
            let is_barrier =
                instruction.builtin().is_some_and(|it| matches!(it.effect(), Effect::Block | Effect::Grid));
            call(if is_barrier { hooks::BARRIER } else { hooks::CALLING }, &[tag]);
        }
    }

    fn probe(&mut self, access: Value, operand: usize) {
        let (module, address, site) = (self.module, access.operand(operand), access.site(operand));
        let is_our_own = |base: Value| {
            base.is_constant_variable() || base.is_variable_in(SHARED_ADDRESS_SPACE) && !self.privates.contains(&base)
        };
        if is_private(address) || site.as_ref().map_or_else(|| is_our_own(address.base()), |it| it == UNCHECKED_SITE) {
            return;
        }
        let (builder, long) = (module.before(access), module.int(64));
        let size = |value: Value| long.constant(module.size_of(value.ty()));
        let written = |value: Value| match bits(module, &builder, value) {
            Some(bits) => (Kind::Write, size(value), bits),
            None => (Kind::Replace, size(value), long.zero()),
        };
        let (kind, bytes, value) = match (access.opcode(), access.builtin()) {
            (Some(Opcode::LLVMLoad), _) | (_, Some(Builtin::Load32 | Builtin::Load64)) => {
                (Kind::Read, size(access), long.zero())
            }
            (Some(Opcode::LLVMStore), _) => written(access.operand(0)),
            (_, Some(_)) => written(access.operand(1)),
            (Some(Opcode::LLVMCall), _) => {
                let bytes = builder.resize(access.operand(2), long, false);
                match operand {
                    1 => (Kind::Read, bytes, long.zero()),
                    _ if access.calls_one_of("llvm.memset") => (Kind::Replace, bytes, long.zero()),
                    _ => (Kind::Copy, bytes, builder.cast(Opcode::LLVMPtrToInt, access.operand(1), long)),
                }
            }
            _ => {
                (if access.is_exchange() { Kind::Replace } else { Kind::Update }, size(access.operand(1)), long.zero())
            }
        };
        let is_atomic = access.is_atomic() || access.is_volatile() || watches(access);
        if is_atomic && access.is_used() {
            builder.call_named(hooks::ACQUIRE, module.void(), &[]);
        }
        let tag = self.sites.tag(site) | if is_atomic || self.handshakes.contains(&access) { ATOMIC } else { 0 };
        let alignment = if access.is(Opcode::LLVMCall) { 1 } else { access.alignment() };
        let generic = builder.cast(Opcode::LLVMAddrSpaceCast, address, module.pointer(0));
        let kind = module.int(32).constant(kind as u64);
        builder.call_named(
            PROBE,
            module.void(),
            &[generic, bytes, long.constant(tag), kind, value, long.constant(alignment)],
        );
    }
}

/// Loads that pass a GPU's first cache are how programs watch for another block's stores.
fn watches(access: Value) -> bool {
    let passes = |hint: u64| hint == CacheHint::Volatile as u64 || hint == CacheHint::Global as u64;
    matches!(access.builtin(), Some(Builtin::Load32 | Builtin::Load64))
        && access.operand(1).as_integer().is_some_and(passes)
}

/// Of a scalar that fits in 64.
fn bits(module: &Module, builder: &Builder, value: Value) -> Option<Value> {
    let (ty, long) = (value.ty(), module.int(64));
    let whole = match () {
        () if ty.is_pointer() => builder.cast(Opcode::LLVMPtrToInt, value, long),
        () if ty.is_real() => builder.cast(Opcode::LLVMBitCast, value, module.int(8 * module.size_of(ty) as u32)),
        () => ty.bits().filter(|bits| *bits <= 64).map(|_| value)?,
    };
    Some(builder.resize(whole, long, false))
}

/// True if there were any.
pub fn drop_private(module: &Module) -> bool {
    let private: Vec<_> = module.calls_of(PROBE).into_iter().filter(|probe| is_private(probe.operand(0))).collect();
    private.iter().copied().for_each(Value::erase);
    !private.is_empty()
}

/// A thread learns nothing from reading again what it has just read. True if there were any such.
pub fn drop_repeated(module: &Module) -> bool {
    let mut has_dropped = false;
    for block in module.definitions().into_iter().flat_map(Value::blocks) {
        let mut reads = HashSet::new();
        let is_event = |it: &Value| it.is(Opcode::LLVMCall) && !it.calls_one_of("llvm.");
        for call in block.instructions().into_iter().filter(is_event) {
            let is_plain_read = call.calls(PROBE)
                && call.operand(3).as_integer() == Some(Kind::Read as u64)
                && call.operand(2).as_integer().is_some_and(|tag| tag & ATOMIC == 0);
            if !is_plain_read {
                reads.clear();
            } else if !reads.insert([call.operand(0), call.operand(1)]) {
                call.erase();
                has_dropped = true;
            }
        }
    }
    has_dropped
}

/// Makes each probe a call of the hook that suits it, or else of the runtime.
pub fn expand(module: &Module) {
    let long = module.int(64);
    for probe in module.calls_of(PROBE) {
        let [address, bytes, mut tag, kind, value, alignment] = std::array::from_fn(|at| probe.operand(at));
        let builder = module.before(probe);
        let known = tag.as_integer().zip(kind.as_integer());
        if let Some((bits, _)) = known.filter(|(bits, _)| bits & INHERITED != 0) {
            tag = builder.binary(
                Opcode::LLVMOr,
                builder.call_named(hooks::CALLER, long, &[]),
                long.constant(bits & ATOMIC),
            );
        }
        let words = bytes.as_integer().filter(|bytes| alignment.as_integer().is_some_and(|it| it >= *bytes));
        let hook = known.zip(words).and_then(|((tag, kind), bytes)| hooks::accessor(kind, tag & ATOMIC != 0, bytes));
        let address = builder.cast(Opcode::LLVMPtrToInt, address, long);
        builder.call_named(
            hook.as_deref().unwrap_or(service::ACCESS),
            module.void(),
            &[address, bytes, tag, kind, value],
        );
        probe.erase();
    }
}
