//! The steps from linked IR to optimised x86-64 IR.

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use fortlift_abi::builtin::{Builtin, Effect};
use fortlift_abi::cpu::{Context, FAST_FEATURES, native_flag, service};
use fortlift_abi::image::kernel_flag;
use fortlift_backend::LinkOptions;
use fortlift_backend::float_mode::{self, FloatMode};
use fortlift_backend::ir::{self, Job, Machine, Module, Opcode, Position, UseGraph, Value};
use fortlift_backend::link::{Kernel, Linked, Slot, communicates, has_dynamic_alloca, slot_alignment};
use fortlift_diagnostics::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::check::Checks;
use crate::thread::{self, SharedLayout, ThreadFunction};
use crate::{block, builtins, cut, host_addresses, in_step, maths, untag, waits, warps};

const CHECK_STACK: &str = "fortlift.check_stack";

/// Promotes variables and inlines, but leaves loops as they are, with each barrier in one place.
const SIMPLIFY: &str = "always-inline,globaldce,\
    cgscc(inline,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg),function-attrs),\
    globaldce";

pub struct NativeCode {
    /// Defines both entries of each kernel, and declares each slot.
    pub module: Module,
    /// In the order of [`Linked::kernels`].
    pub kernels: Vec<Needs>,
}

/// As in [`fortlift_abi::cpu::NativeKernel`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Needs {
    pub flags: u64,
    pub shared_bytes: u64,
    pub frame_bytes: u64,
    pub stack_bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Version {
    Baseline,
    Fast,
}

pub fn entry_name(kernel: &Kernel, version: Version) -> String {
    format!("{}.{}", kernel.routine.symbol, if matches!(version, Version::Fast) { "avx2" } else { "sse2" })
}

pub fn slot_name(slot: &Slot) -> String {
    format!("slot.{}", slot.symbol)
}

pub fn machine() -> Result<Machine, ir::Error> {
    Machine::new("x86_64-unknown-linux-gnu", "x86-64", "")
}

pub fn compile(linked: &Linked, options: &LinkOptions) -> Result<NativeCode, Vec<Diagnostic>> {
    let (module, machine) = (Module::parse(&linked.bitcode)?, machine()?);
    module.retarget(&machine);
    if !options.debuggable {
        module.strip_debug_info();
    }
    float_mode::emulate_flushing(&module, FloatMode::default());
    let checks = options.check.then(|| Checks::begin(&module, &machine)).transpose()?;
    define_library(&module, &machine, linked, options)?;
    inline_what_involves_threads(&module, options);
    module.run_passes(if options.debuggable { ir::TIDY } else { SIMPLIFY }, &machine)?;
    checks.iter().try_for_each(|checks| checks.settle(&module, &machine, SIMPLIFY))?;
    let graph = UseGraph::new(&module);
    for function in module.definitions() {
        // What LLVM has inferred may not hold once the function reads its context and calls the executor.
        for promise in ["memory", "nosync", "nofree", "willreturn", "speculatable"] {
            function.remove_attribute(Position::Function, promise);
        }
        waits::insert(&module, function);
        untag::untag_accesses(&module, function);
        check_stack(&module, function, graph.is_recursive(function));
    }
    module.run_passes("function(adce)", &machine)?;
    let mut kernels = make_entries(&module, linked, options, checks.as_ref())?;
    checks.into_iter().try_for_each(|checks| checks.finish(&module))?;
    let entries: HashSet<_> = linked.kernels.iter().map(|kernel| entry_name(kernel, Version::Fast)).collect();
    module.internalise(|name| entries.contains(name));
    module.run_passes("always-inline,globaldce", &machine)?;

    let names: Vec<_> =
        linked.kernels.iter().map(|kernel| [Version::Fast, Version::Baseline].map(|v| entry_name(kernel, v))).collect();
    if options.debuggable {
        make_portable(&module, &names);
        options.keep_file(".cpu.ll", || module.text())?;
    } else {
        optimise(&module, &machine, &names, options)?;
        if !options.check {
            host_addresses::insert_guards(&module, &machine)?;
        }
    }

    let (graph, mut known) = (UseGraph::new(&module), HashMap::new());
    // No instruction leads to more spilling than one vector register's.
    let frame = |function: Value| module.local_bytes(function) + 32 * function.instructions().len() as u64;
    for (needs, names) in kernels.iter_mut().zip(names) {
        let entries = names.iter().filter_map(|name| module.function(name));
        entries.clone().for_each(Value::hide);
        needs.stack_bytes = entries.map(|entry| graph.deepest(entry, &frame, &mut known)).max().unwrap_or(0);
    }
    Ok(NativeCode { module, kernels })
}

/// Each pair of `names` is of a kernel's fast and baseline entries.
fn rename_to_baseline(module: &Module, names: &[[String; 2]]) {
    names.iter().filter_map(|[from, to]| Some((module.function(from)?, to))).for_each(|(entry, to)| entry.set_name(to));
}

/// Makes the one version that a debugger sees. It rounds as the fast one does, through the C library.
fn make_portable(module: &Module, names: &[[String; 2]]) {
    rename_to_baseline(module, names);
    for call in ["llvm.fmuladd.f32", "llvm.fmuladd.f64"].into_iter().flat_map(|name| module.calls_of(name)) {
        call.replace(module.before(call).call(module.intrinsic("llvm.fma", &[call.ty()]), &call.arguments()));
    }
}

fn optimise(
    module: &Module,
    machine: &Machine,
    names: &[[String; 2]],
    options: &LinkOptions,
) -> Result<(), Vec<Diagnostic>> {
    // Processors without AVX2 are rare, so their version is optimised lightly to keep links short.
    let (bitcode, renames) = (module.bitcode(), names.to_vec());
    let baseline = Job::start(move || {
        let module = Module::parse(bitcode)?;
        rename_to_baseline(&module, &renames);
        module.run_passes("default<O1>", &self::machine()?)?;
        Ok(module.bitcode())
    });
    for function in module.definitions() {
        function.set_text_attribute("target-features", FAST_FEATURES);
        function.set_text_attribute("tune-cpu", "generic");
    }
    module.run_passes(&options.pipeline(), machine)?;
    options.keep_file(".cpu.ll", || module.text())?;
    Ok(module.link(baseline.finish()?)?)
}

fn define_library(
    module: &Module,
    machine: &Machine,
    linked: &Linked,
    options: &LinkOptions,
) -> Result<(), Vec<Diagnostic>> {
    for slot in &linked.slots {
        // Constant until the image defines it, since no kernel runs while the runtime fills a slot.
        let variable = module.add_constant(&slot_name(slot), slot.bytes.max(1), 0);
        variable.hide();
        variable.set_alignment(slot_alignment(slot.bytes));
        if let Some(declared) = module.variable(&slot.symbol) {
            declared.replace(variable.cast_to(declared.ty()));
        }
    }
    let is_kernel = |name: &str| linked.kernels.iter().any(|kernel| kernel.routine.symbol == name);
    module.link(builtins::definitions(options.cpu_threads))?;
    module.internalise(is_kernel);
    for builtin in Builtin::ALL.iter().filter(|builtin| builtin.effect() == Effect::Constant) {
        for function in module.function(builtin.symbol()).into_iter().filter(|function| function.is_declaration()) {
            for promise in ["memory", "nounwind", "nosync", "willreturn", "speculatable"] {
                function.add_attribute(Position::Function, promise);
            }
        }
    }
    // What only a GPU runs goes now, before its barriers or library calls count against the kernel.
    let passes = "always-inline,function(sccp,instsimplify,simplifycfg),globaldce";
    module.run_passes(if options.debuggable { ir::TIDY } else { passes }, machine)?;
    module.link(maths::definitions(module, linked)?)?;
    module.internalise(is_kernel);
    Ok(())
}

fn waits_for_others(global: Value) -> bool {
    [service::BARRIER, service::GRID_BARRIER, service::WARP, service::PAUSE].contains(&global.name().as_str())
}

fn has_communication(global: Value) -> bool {
    global.is_function() && global.instructions().into_iter().any(communicates)
}

fn inline_what_involves_threads(module: &Module, options: &LinkOptions) {
    let graph = UseGraph::new(module);
    let asks_index = |global| thread::is_per_thread(global) && !options.debuggable;
    let involved = graph.reaching(|global| asks_index(global) || waits_for_others(global) || has_communication(global));
    for function in module.definitions() {
        if function.is_internal() && involved.contains(&function) && !graph.is_recursive(function) {
            function.always_inline();
        }
    }
}

/// Fibers' stacks have no guard pages, of which the system allows too few. So code that may outgrow one checks.
fn check_stack(module: &Module, function: Value, is_recursive: bool) {
    let wide = module.int(64);
    for alloca in function.instructions().into_iter().filter(|value| value.is(Opcode::LLVMAlloca)) {
        if module.fixed_size(alloca).is_none() {
            let builder = module.before(alloca);
            let count = builder.cast(Opcode::LLVMZExt, alloca.operand(0), wide);
            let bytes = builder.binary(Opcode::LLVMMul, count, wide.constant(module.size_of(alloca.allocated_type())));
            builder.call_named(CHECK_STACK, module.void(), &[bytes]);
        }
    }
    if is_recursive {
        module.at_entry(function).call_named(CHECK_STACK, module.void(), &[wide.zero()]);
    }
}

fn check_stack_definition() -> String {
    let (context, overflow, limit) = (service::CONTEXT, service::STACK_OVERFLOW, offset_of!(Context, stack_limit));
    format!(
        "declare ptr @{context}() nounwind willreturn memory(none)
         declare void @{overflow}() cold noreturn nounwind
         define void @{CHECK_STACK}(i64 %bytes) noinline nounwind {{
           %context = call ptr @{context}()
           %field = getelementptr i8, ptr %context, i64 {limit}
           %limit = load i64, ptr %field
           %pointer = call ptr @llvm.stacksave()
           %top = ptrtoint ptr %pointer to i64
           %room = call i64 @llvm.usub.sat.i64(i64 %top, i64 %limit)
           %fits = icmp ult i64 %bytes, %room
           br i1 %fits, label %done, label %overflow
         overflow:
           call void @{overflow}()
           unreachable
         done:
           ret void
         }}\n"
    )
}

/// Replaces each kernel with its entry. Stack sizes are not known yet.
fn make_entries(
    module: &Module,
    linked: &Linked,
    options: &LinkOptions,
    checks: Option<&Checks>,
) -> Result<Vec<Needs>, ir::Error> {
    let graph = UseGraph::new(module);
    let routines: Vec<_> = module.definitions().into_iter().filter(|function| function.is_internal()).collect();
    let asks_index = graph.reaching(|global| thread::is_per_thread(global) || global.name() == service::FAULT);
    let (waiting, communicating) = (graph.reaching(waits_for_others), graph.reaching(has_communication));
    let growing = graph.reaching(|global| global.name() == CHECK_STACK);
    // Routines that stay out of line find their shared variables at the same place in every kernel's memory.
    let mut common = SharedLayout::default();
    let bound: Vec<_> = routines
        .iter()
        .filter(|routine| graph.named_by(**routine).iter().any(|named| thread::is_per_thread(*named)))
        .collect();
    bound.iter().for_each(|routine| common.extend(module, graph.named_by(**routine)));
    bound.iter().for_each(|routine| thread::bind_to_context(module, **routine, &common));

    let (mut text, mut metadata, mut all_needs) = (check_stack_definition() + block::METADATA, 1, Vec::new());
    for kernel in &linked.kernels {
        let symbol = &kernel.routine.symbol;
        let function = module.function(symbol).ok_or_else(|| ir::Error(format!("{symbol} is lost")))?;
        let named = graph.named_by(function);
        // A barrier that the user did not write would order what the checker must see as a race.
        let adds_barriers = checks.is_none();
        let is_cut = |it: &Value| it.name() == service::BARRIER || adds_barriers && it.name() == service::WARP;
        let stays_whole = options.debuggable || has_dynamic_alloca(module, function);
        let needs_fibers = named.iter().any(|it| waiting.contains(it) && (stays_whole || !is_cut(it)));
        let mut layout = common.clone();
        layout.extend(module, named);

        let thread = ThreadFunction::from_kernel(module, function, &format!("{symbol}.thread"), &layout);
        if options.debuggable {
            thread.function.remove_attribute(Position::Function, "alwaysinline");
        }
        // A kernel that has two versions already has one for dense arrays.
        let has_one_version = kernel.routine.assumptions.is_empty() && kernel.flags & kernel_flag::GENERAL == 0;
        let strides = thread.likely_strides(module);
        let (mut frames, mut regions) = (cut::Frames::default(), None);
        if !needs_fibers && warps::replace(module, &thread, &mut frames) {
            if !stays_whole && adds_barriers {
                in_step::keep(module, &thread, &strides)?;
            }
            regions = cut::cut(module, &thread, frames);
        }
        let in_loops = regions.is_some();
        if in_loops {
            let asks = |call: Value| {
                call.is_indirect_call() || call.callee().is_some_and(|callee| asks_index.contains(&callee))
            };
            thread.publish_index(module, asks);
        }
        checks.into_iter().for_each(|checks| checks.enter(module, &thread, in_loops));
        let entry = block::Entry {
            name: &entry_name(kernel, Version::Fast),
            kernel,
            thread: &thread,
            layout: &layout,
            regions: regions.as_ref(),
            strides: if in_loops && has_one_version && !options.debuggable && checks.is_none() {
                strides
            } else {
                Default::default()
            },
            owns_arrays: in_loops && !communicating.contains(&function),
            owns_shared: in_loops && !graph.reached_from(function).iter().any(|global| bound.contains(&global)),
        };
        text += &entry.text(&mut metadata);
        let grows = if growing.contains(&function) { native_flag::GROWS_STACK } else { 0 };
        all_needs.push(Needs {
            flags: grows | if in_loops { 0 } else { native_flag::FIBERS },
            shared_bytes: layout.bytes,
            frame_bytes: regions.map_or(0, |regions| regions.frame_bytes),
            stack_bytes: 0,
        });
    }
    module.link(text).map(|()| all_needs)
}
