//! The linked IR as PTX, and as cubins where they are asked for.

mod addresses;
mod debuggable;
mod groups;
mod hints;
mod lines;
mod loads;
mod maths;
mod negations;
mod ptxas;
mod roots;
mod unrolling;

use std::collections::{HashMap, HashSet};

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::link::TOO_MUCH_LOCAL;

pub use self::debuggable::compile_debuggable;
pub use self::maths::{choose_functions, link_libdevice};
pub use self::negations::hide as hide_negations;
use crate::LinkOptions;
use crate::float_mode::{self, FloatMode};
use crate::ir::{self, Machine, Module, Opcode, Output, UseGraph, Value};
use crate::link::{Linked, has_dynamic_alloca};
use crate::unit::TRIPLE;
use crate::validate::title_of;

pub const MIN_CAPABILITY: u32 = 70;
const MAX_LOCAL_BYTES: u64 = 512 << 10;
/// What a kernel's parameters may take before PTX 8.1.
const FEW_PARAMETER_BYTES: u32 = 4096;
pub const END_OF_HEADER: &str = ".address_size 64\n";
const GLOBAL_ADDRESS_SPACE: u32 = 1;

#[derive(Debug, Default)]
pub struct GpuCode {
    pub ptx: String,
    /// The lowest that the PTX runs on.
    pub min_capability: u32,
    pub cubins: Vec<Cubin>,
    /// How many kernels the assembler was given, as their cubins were not in the cache.
    pub assembled: usize,
    /// Warnings and notes.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug)]
pub struct Cubin {
    pub capability: u32,
    pub bytes: Vec<u8>,
    /// Indices in [`Linked::kernels`].
    pub kernels: Vec<u32>,
}

pub fn machine() -> Result<Machine, ir::Error> {
    machine_for("+ptx64")
}

fn machine_for(version: &str) -> Result<Machine, ir::Error> {
    Machine::new(TRIPLE, &format!("sm_{MIN_CAPABILITY}"), version)
}

/// The oldest that will do. PTX 6.4 loads on drivers from CUDA 10.1 on, 7.3 from 11.3, and 8.1 from 12.1.
fn ptx_version(module: &Module, linked: &Linked) -> &'static str {
    let saves_stack = |function: &Value| function.name().starts_with("llvm.stack") && function.is_used();
    let mut parameters = linked.kernels.iter().flat_map(|kernel| &kernel.parameters);
    if parameters.any(|parameter| parameter.offset + parameter.size > FEW_PARAMETER_BYTES) {
        "+ptx81"
    } else if module.functions().iter().any(|function| saves_stack(function) || has_dynamic_alloca(module, *function)) {
        "+ptx73"
    } else {
        "+ptx64"
    }
}

/// The IR of one piece of a program, with a GPU's builtins. Only its kernels are external.
pub fn with_builtins(linked: &Linked) -> Result<Module, ir::Error> {
    linked.note_progress();
    let module = Module::parse(&linked.bitcode)?;
    let common_mode = FloatMode::find_common(&module);
    float_mode::prevent_forced_inlining_across_modes(&module);
    module.link(include_str!("builtins.ll").to_owned() + &hints::definitions())?;
    module.definitions().into_iter().for_each(|function| common_mode.add_to(function));
    internalise(&module, linked);
    Ok(module)
}

fn internalise(module: &Module, linked: &Linked) {
    module.internalise(|name| linked.kernels.iter().any(|kernel| kernel.routine.symbol == name));
}

/// Links in all that the kernels call.
fn prepare(linked: &Linked, options: &LinkOptions) -> Result<Module, Vec<Diagnostic>> {
    let module = with_builtins(linked)?;
    // Code that only the CPU runs must not call for libdevice.
    let passes = "always-inline,function(instsimplify,simplifycfg),globaldce";
    module.run_passes(if options.debuggable { ir::TIDY } else { passes }, &machine()?)?;
    choose_functions(&module);
    link_libdevice(&module, linked, options)?;
    internalise(&module, linked);
    define_slots(&module, linked);
    set_attributes(&module, linked, options);
    Ok(module)
}

/// The PTX of one piece of a program, and its warnings.
pub fn compile(linked: &Linked, options: &LinkOptions) -> Result<(String, Vec<Diagnostic>), Vec<Diagnostic>> {
    let module = prepare(linked, options)?;
    module.run_passes(&options.pipeline(), &machine()?)?;
    unroll(&module, linked, options)?;
    module.definitions().into_iter().for_each(|function| addresses::share(&module, function));
    module.run_passes("function(early-cse,adce)", &machine()?)?;
    let kernels = module.definitions().into_iter().filter(|function| !function.is_internal());
    kernels.for_each(|kernel| loads::group(&module, kernel));
    roots::pair(&module)?;
    mark_global_pointers(&module, linked);
    // The pieces will be joined as text.
    let own = module.functions().into_iter().chain(module.variables()).filter(|global| global.is_internal());
    for (global, kernel) in own.zip(linked.kernels.iter().take(1).cycle()) {
        global.set_name(&format!("{}${}", global.name(), kernel.routine.symbol));
    }
    options.keep_file(".gpu.ll", || module.text())?;
    let diagnostics = check_local_memory(&module, linked, &|function| module.local_bytes(function));
    let ptx = module.emit(&machine_for(ptx_version(&module, linked))?, Output::Assembly)?;
    let ptx = negations::hide(&lines::alone(&String::from_utf8_lossy(&ptx)));
    options.keep_file(".ptx", || ptx.clone())?;
    Ok((ptx, diagnostics))
}

/// Joins the PTX of all the pieces of `linked`, and assembles it if that is asked for.
pub fn join(pieces: &[&str], linked: &Linked, options: &LinkOptions) -> Result<GpuCode, Vec<Diagnostic>> {
    let ptx = joined(pieces);
    let target = ptx.split_once(".target sm_").and_then(|(_, rest)| rest.split([',', '\n']).next()?.parse().ok());
    let mut code = GpuCode { ptx, min_capability: target.unwrap_or(MIN_CAPABILITY), ..GpuCode::default() };
    if !linked.kernels.is_empty() {
        ptxas::assemble(&mut code, pieces, linked, options)?;
    }
    Ok(code)
}

/// One module, in which the pieces share their slots.
fn joined(pieces: &[&str]) -> String {
    let parts: Vec<_> = pieces.iter().filter_map(|piece| piece.split_once(END_OF_HEADER)).collect();
    // Headers differ only in the version that they ask for.
    let header = parts.iter().map(|(header, _)| *header).max();
    let (mut ptx, mut declared) = (header.map_or(String::new(), |it| format!("{it}{END_OF_HEADER}")), HashSet::new());
    let mut files = lines::Files::default();
    let bodies: Vec<_> = parts.iter().map(|(_, body)| files.adopt(body)).collect();
    for line in bodies.iter().flat_map(|body| body.split_inclusive('\n')) {
        let is_common = line.starts_with(".visible .const") || line.starts_with(".extern .shared");
        if !is_common || declared.insert(line) {
            ptx.push_str(line);
        }
    }
    ptx + &files.directives()
}

/// Unrolling takes registers. A launch that then has too few runs the kernel's general version, so it must have one.
fn unroll(module: &Module, linked: &Linked, options: &LinkOptions) -> Result<(), ir::Error> {
    let has_spare = |kernel: &&crate::link::Kernel| !kernel.routine.assumptions.is_empty() && options.optimisation > 1;
    let kernels = linked.kernels.iter().filter(has_spare).filter_map(|kernel| module.function(&kernel.routine.symbol));
    match kernels.filter(|kernel| unrolling::mark(module, *kernel)).count() {
        0 => Ok(()),
        _ => module.run_passes(unrolling::PASSES, &machine()?),
    }
}

/// The runtime looks up every slot in the image's table, used after optimisation or not. Pieces must define it alike.
fn define_slots(module: &Module, linked: &Linked) {
    for variable in crate::link::declare_slots(module, &linked.slots) {
        variable.set_initialiser(variable.value_type().zero());
        variable.set_externally_initialised();
    }
}

fn set_attributes(module: &Module, linked: &Linked, options: &LinkOptions) {
    for function in module.definitions().into_iter().filter(|function| FloatMode::of_function(*function).flush_to_zero)
    {
        function.set_text_attribute("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
    for kernel in &linked.kernels {
        let Some(function) = module.function(&kernel.routine.symbol) else { continue };
        match (kernel.launch_bounds, options.register_limit()) {
            (Some(bounds), _) => {
                function.set_text_attribute("nvvm.maxntid", &bounds.max_threads.to_string());
                if let Some(blocks) = bounds.min_blocks.filter(|blocks| *blocks > 0) {
                    function.set_text_attribute("nvvm.minctasm", &blocks.to_string());
                }
            }
            (None, Some(count)) => function.set_text_attribute("nvvm.maxnreg", &count.to_string()),
            (None, None) => {}
        }
    }
}

/// An address that the host wrote, in a slot or within a parameter, can only be of global memory.
///
/// The pair of casts tells the code generator so. The optimiser would cancel them, hence they come after it.
fn mark_global_pointers(module: &Module, linked: &Linked) {
    let is_slot = |base: Value| base.is_variable() && linked.slots.iter().any(|slot| slot.symbol == base.name());
    for function in module.definitions() {
        let from_host = |value: Value| match value.opcode() {
            Some(Opcode::LLVMLoad) => is_slot(value.operand(0).base()),
            Some(Opcode::LLVMExtractValue) => value.operand(0).is_parameter() && !function.is_internal(),
            _ => value.is_parameter() && !function.is_internal(),
        };
        for pointer in function.instructions().into_iter().filter(|value| value.ty().address_space() == Some(0)) {
            if from_host(if pointer.is(Opcode::LLVMIntToPtr) { pointer.operand(0) } else { pointer }) {
                let builder = module.after(pointer);
                let global = builder.cast(Opcode::LLVMAddrSpaceCast, pointer, module.pointer(GLOBAL_ADDRESS_SPACE));
                pointer.replace_uses(builder.cast(Opcode::LLVMAddrSpaceCast, global, pointer.ty()));
                global.set_operand(0, pointer);
            }
        }
    }
}

/// A warning only, since the CPU device runs such a kernel.
pub fn check_local_memory(module: &Module, linked: &Linked, frame: &dyn Fn(Value) -> u64) -> Vec<Diagnostic> {
    let (graph, mut known) = (UseGraph::new(module), HashMap::new());
    let check = |kernel: &crate::link::Kernel| {
        let function = module.function(&kernel.routine.symbol)?;
        let bytes = graph.deepest(function, frame, &mut known);
        let name = title_of(&kernel.routine);
        let title =
            format!("{name} has {bytes} bytes of local variables, and a GPU launches none over {MAX_LOCAL_BYTES}");
        let help = "keep the large arrays in a `device` array, with a part for each thread";
        (bytes > MAX_LOCAL_BYTES)
            .then(|| Diagnostic::warning(TOO_MUCH_LOCAL, kernel.routine.place.clone(), title, help))
    };
    linked.users_kernels().filter_map(check).collect()
}
