//! Joins the units' IR into the one module that both back ends start from, and describes its kernels.

use std::collections::HashSet;

use fortlift_abi::builtin::{Builtin, Effect};
use fortlift_abi::image::{Assumed, Parameter, SlotKind, kernel_flag};
use fortlift_abi::{CONSTANT_ADDRESS_SPACE, SHARED_ADDRESS_SPACE};
use fortlift_diagnostics::codes::link::*;
use fortlift_diagnostics::progress;
use fortlift_diagnostics::{Code, Diagnostic};

use crate::ir::{Module, Opcode, Position, UseGraph, Value};
use crate::unit::{Assumption, DeviceUnit, GENERAL_SUFFIX, Holds, LaunchBounds, Routine, RoutineKind};
use crate::validate::{Tables, is_provided, label_if_known, title_of};
use crate::{LinkOptions, arithmetic, float_mode, gpu, limits, saved_variables};

const MAX_PARAMETER_BYTES: u32 = 32764;

pub const FAULT_SLOT: &str = "__fortlift_fault_record";
pub const GRID_BARRIER_SLOT: &str = "__fortlift_grid_counter";
/// Keeps device routines apart from library functions of the same name.
const ROUTINE_PREFIX: &str = "device$";

#[derive(Clone, Debug)]
pub struct Linked {
    /// Only kernels and slots are external, and it holds nothing that no kernel reaches. It still knows no target.
    pub bitcode: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub slots: Vec<Slot>,
    pub initialisers: Vec<String>,
    /// The `__nv_*` functions that it calls.
    pub library_calls: Vec<LibraryCall>,
    pub(crate) has_common_variables: bool,
}

impl Linked {
    /// A failure on this thread from now on names the kernel, if there is only one.
    pub fn note_progress(&self) {
        if let [kernel] = self.users_kernels().collect::<Vec<_>>()[..] {
            kernel.routine.note_progress();
        }
    }

    /// Each kernel once, without its general version.
    pub fn users_kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().filter(|kernel| kernel.flags & kernel_flag::GENERAL == 0)
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub routine: Routine,
    pub launch_bounds: Option<LaunchBounds>,
    pub parameters: Vec<Parameter>,
    /// Indices in [`Linked::slots`].
    pub slots: Vec<u32>,
    pub static_shared_bytes: u64,
    /// Bits of [`kernel_flag`].
    pub flags: u64,
    /// Which parameters the front end promised not to overlap, even where the IR no longer says so.
    pub distinct_parameters: Vec<bool>,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub symbol: String,
    pub kind: SlotKind,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub struct LibraryCall {
    pub symbol: String,
    /// The place of one call, and the way there from a kernel.
    at: Diagnostic,
}

impl LibraryCall {
    pub fn error(&self, code: Code, title: String, help: &str) -> Diagnostic {
        Diagnostic { code, title, help: help.into(), ..self.at.clone() }
    }
}

pub fn link(units: &[DeviceUnit], options: &LinkOptions) -> Result<Linked, Vec<Diagnostic>> {
    let tables = Tables::new(units);
    unless_any(tables.check())?;

    let (module, machine) = (Module::default(), gpu::machine()?);
    module.retarget(&machine);
    for unit in units.iter().filter(|unit| !unit.bitcode.is_empty()) {
        unit.routines.first().inspect(|routine| routine.note_progress());
        module.link(float_mode::annotate_unit(unit, options)?)?;
    }
    progress::leave();
    let is_kernel = |name: &str| tables.routine(name).is_some_and(|routine| routine.kind != RoutineKind::Device);
    module.internalise(|name| is_kernel(name) || name.strip_suffix(GENERAL_SUFFIX).is_some_and(is_kernel));
    module.run_passes("globaldce", &machine).inspect_err(|_| {
        let name = module.invalid_function().map(|function| function.name()).unwrap_or_default();
        tables.routine(name.trim_end_matches(GENERAL_SUFFIX)).inspect(|routine| routine.note_progress());
    })?;
    let library_calls = check_calls(&module, &tables)?;
    if options.debuggable {
        arithmetic::expose_products(&module, &machine)?;
    } else if options.check {
        // Merging loads would hide some from the checker, and accesses that are merged or split lose their sites.
        module.run_passes("function(mem2reg)", &machine)?;
    } else {
        module.run_passes(arithmetic::PROMOTE, &machine)?;
    }

    let graph = UseGraph::new(&module);
    let mut slots = Vec::new();
    let (mut kernels, mut errors) = (Vec::new(), Vec::new());
    for routine in tables.kernels() {
        routine.note_progress();
        let kernel = describe_kernel(&module, &graph, &tables, routine, &mut slots)?;
        errors.extend(check_limits(&module, &graph, &tables, &kernel));
        kernels.push(kernel);
        if !routine.assumptions.is_empty() {
            let symbol = format!("{}{GENERAL_SUFFIX}", routine.symbol);
            let routine = Routine { symbol, assumptions: Vec::new(), ..routine.clone() };
            let general = describe_kernel(&module, &graph, &tables, &routine, &mut slots)?;
            kernels.push(Kernel { flags: general.flags | kernel_flag::GENERAL, ..general });
        }
    }
    progress::leave();
    kernels.iter_mut().filter(|_| options.cpu_threads).for_each(|kernel| kernel.flags |= kernel_flag::CPU_THREADS);
    errors.extend(check_constant_memory(&tables, &slots));
    errors.extend(saved_variables::check_copies(&module, &graph, &tables, &options.library_routines));
    unless_any(errors)?;

    keep_accesses_in_order(&module, &graph);
    arithmetic::contract(&module);
    declare_slots(&module, &slots);
    for function in module.definitions().into_iter().filter(|function| function.is_internal()) {
        function.set_name(&inner_name(&function.name()));
    }
    let mut seen = HashSet::new();
    let initialisers = units.iter().flat_map(|unit| &unit.initialisers).filter(|name| seen.insert(*name));
    Ok(Linked {
        bitcode: module.bitcode(),
        kernels,
        slots,
        initialisers: initialisers.cloned().collect(),
        library_calls,
        has_common_variables: crate::pieces::has_common_variables(&module),
    })
}

/// What a device routine is called in [`Linked::bitcode`].
pub fn inner_name(symbol: &str) -> String {
    format!("{ROUTINE_PREFIX}{symbol}")
}

fn unless_any(errors: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Finds what the tables cannot show: calls that differ from their definitions, and names that only the IR has.
fn check_calls(module: &Module, tables: &Tables) -> Result<Vec<LibraryCall>, Vec<Diagnostic>> {
    let graph = UseGraph::new(module);
    let (mut errors, mut library_calls, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let kernels = tables.kernels().filter_map(|kernel| Some((module.function(&kernel.symbol)?, kernel)));
    let mut pending: Vec<_> = kernels.collect();
    while let Some((global, outer)) = pending.pop() {
        if !seen.insert(global) {
            continue;
        }
        let symbol = global.name();
        // The front end's own helpers are blamed on the routine that calls them.
        let user = tables.routine(&symbol).unwrap_or(outer);
        if symbol.starts_with("__nv_") && global.is_declaration() {
            let at = tables.error_in(user, &symbol, UNKNOWN_FUNCTION, String::new(), "");
            library_calls.push(LibraryCall { symbol, at });
        } else if global.is_declaration() && !is_provided(&symbol) && tables.slot(&symbol).is_none() {
            let title = format!("no file in the link has device code for `{symbol}`");
            let help = "compile the file that defines it with fortlift, and add it to the link";
            errors.push(tables.error_in(outer, &symbol, MISSING_ROUTINE, title, help));
        } else if global.is_function() {
            errors.extend(check_signatures(global, user, tables));
        }
        pending.extend(graph.named_by(global).iter().map(|named| (*named, user)));
    }
    unless_any(errors).map(|()| library_calls)
}

fn check_signatures(function: Value, user: &Routine, tables: &Tables) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    let calls = function.instructions().into_iter().filter_map(|call| Some((call, call.callee()?)));
    let wrong = calls.filter(|(call, callee)| call.call_type() != callee.value_type() && seen.insert(*callee));
    let report = |(_, callee): (Value, Value)| {
        let symbol = callee.name();
        let definition = tables.routine(&symbol);
        let name = definition.map_or(&symbol, |routine| &routine.name);
        let title = format!("this call of `{name}` does not fit its definition");
        let help = "make the interface agree with the definition in its arguments, their `value` attributes and its \
                    result; if it is in a module, compile the calling file again";
        let error = tables.error_in(user, &symbol, SIGNATURE_DIFFERS, title, help);
        label_if_known(error, definition.map(|routine| &routine.place), "the definition".into())
    };
    wrong.map(report).collect()
}

fn describe_kernel(
    module: &Module,
    graph: &UseGraph,
    tables: &Tables,
    routine: &Routine,
    slots: &mut Vec<Slot>,
) -> Result<Kernel, crate::ir::Error> {
    let function = module.function(&routine.symbol).filter(|function| !function.is_declaration());
    let (Some(function), RoutineKind::Kernel { cooperative, launch_bounds }) = (function, routine.kind) else {
        return Err(crate::ir::Error(format!("the kernel {} has no IR", routine.symbol)));
    };
    let mut end = 0u64;
    let place = |(position, parameter): (u32, &Value)| {
        let (offset, size) =
            (end.next_multiple_of(module.alignment_of(parameter.ty())), module.size_of(parameter.ty()));
        end = offset + size;
        let (assumed, value) = match routine.assumptions.iter().find(|(at, _)| *at == position) {
            None => (Assumed::Nothing, 0),
            Some((_, Assumption::Unchanging)) => (Assumed::Unchanging, 0),
            Some((_, Assumption::Written)) => (Assumed::Written, 0),
            Some((_, Assumption::Equal(value))) => (Assumed::Equal, *value),
        };
        Parameter { offset: offset as u32, size: size as u32, assumed, value }
    };
    let distinct = |index| function.has_attribute(Position::Parameter(index), "noalias");
    let mut kernel = Kernel {
        routine: routine.clone(),
        launch_bounds,
        parameters: (0..).zip(&function.parameters()).map(place).collect(),
        slots: Vec::new(),
        static_shared_bytes: 0,
        flags: if cooperative { kernel_flag::COOPERATIVE } else { 0 },
        distinct_parameters: (0..function.parameters().len()).map(distinct).collect(),
    };
    for global in graph.reached_from(function) {
        let symbol = global.name();
        let mut slot = None;
        match Builtin::from_symbol(&symbol) {
            Some(Builtin::Print) => kernel.flags |= kernel_flag::PRINTS,
            Some(Builtin::Allocate) => kernel.flags |= kernel_flag::USES_HEAP,
            Some(Builtin::Fault) => slot = Some(Slot { symbol: FAULT_SLOT.into(), kind: SlotKind::Fault, bytes: 8 }),
            Some(Builtin::GridBarrier) => {
                slot = Some(Slot { symbol: GRID_BARRIER_SLOT.into(), kind: SlotKind::GridBarrier, bytes: 8 });
            }
            _ if global.is_function() && (has_dynamic_alloca(module, global) || graph.is_recursive(global)) => {
                kernel.flags |= kernel_flag::GROWS_STACK;
            }
            _ if global.is_variable_in(SHARED_ADDRESS_SPACE) => {
                let alignment = global.alignment().max(module.alignment_of(global.value_type()));
                let start = kernel.static_shared_bytes.next_multiple_of(alignment);
                kernel.static_shared_bytes = start + module.size_of(global.value_type());
            }
            _ => {
                slot = tables.slot(&symbol).map(|known| Slot { symbol, kind: kind_of(known.holds), bytes: known.bytes })
            }
        }
        kernel.slots.extend(slot.map(|slot| place_of(slots, slot)));
    }
    Ok(kernel)
}

/// A slot's index, once it is among `slots`.
pub(crate) fn place_of(slots: &mut Vec<Slot>, slot: Slot) -> u32 {
    let index = slots.iter().position(|known| known.symbol == slot.symbol).unwrap_or_else(|| {
        slots.push(slot);
        slots.len() - 1
    });
    index as u32
}

fn kind_of(holds: Holds) -> SlotKind {
    match holds {
        Holds::Data => SlotKind::Data,
        Holds::Address => SlotKind::Address,
        Holds::Descriptor => SlotKind::Descriptor,
    }
}

pub fn has_dynamic_alloca(module: &Module, function: Value) -> bool {
    function.instructions().into_iter().any(|value| value.is(Opcode::LLVMAlloca) && module.fixed_size(value).is_none())
}

fn check_limits(module: &Module, graph: &UseGraph, tables: &Tables, kernel: &Kernel) -> Vec<Diagnostic> {
    let (name, place) = (title_of(&kernel.routine), &kernel.routine.place);
    let reached = module.function(&kernel.routine.symbol).into_iter().flat_map(|function| graph.reached_from(function));
    let routines = reached.filter_map(|global| tables.routine(&global.name()));
    let mut errors = Vec::from_iter(limits::check_shared(&kernel.routine, kernel.static_shared_bytes, routines));
    if let Some(bytes) = kernel.parameters.last().map(|last| last.offset + last.size)
        && bytes > MAX_PARAMETER_BYTES
    {
        let title = format!("the arguments of {name} take {bytes} bytes, and the limit is {MAX_PARAMETER_BYTES}");
        let help = "keep large `value` arguments in `device` or `constant` variables instead";
        errors.push(Diagnostic::error(TOO_MANY_PARAMETERS, place.clone(), title, help));
    }
    errors
}

/// Small slots are packed closely, since a program may have thousands. The rest suit the widest loads.
pub fn slot_alignment(bytes: u64) -> u64 {
    if bytes < 16 { 8 } else { 16 }
}

fn check_constant_memory(tables: &Tables, slots: &[Slot]) -> Option<Diagnostic> {
    let bytes = slots.iter().fold(0u64, |end, slot| end.next_multiple_of(slot_alignment(slot.bytes)) + slot.bytes);
    limits::check_constant("the kernels use", bytes, slots.iter().filter_map(|slot| tables.slot(&slot.symbol)))
}

/// Whether an instruction is one through which threads hand each other data.
pub fn communicates(instruction: Value) -> bool {
    let builtin = instruction.callee().and_then(|callee| Builtin::from_symbol(&callee.name()));
    match builtin {
        Some(Builtin::FenceBlock | Builtin::FenceDevice | Builtin::FenceSystem) => true,
        Some(Builtin::Load32 | Builtin::Load64 | Builtin::Store32 | Builtin::Store64) => true,
        Some(builtin) => matches!(builtin.effect(), Effect::Warp | Effect::Block | Effect::Grid),
        None => instruction.is_volatile() || (instruction.is_atomic() && !is_plain_update(instruction)),
    }
}

/// An atomic whose result no one reads cannot tell its thread anything.
fn is_plain_update(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAtomicRMW) && !instruction.is_used()
}

/// Drops the promises that would let LLVM move an access across a barrier or fence, or copy a barrier.
fn keep_accesses_in_order(module: &Module, graph: &UseGraph) {
    let communicating =
        graph.reaching(|global| global.is_function() && global.instructions().into_iter().any(communicates));
    for function in module.definitions().into_iter().filter(|function| communicating.contains(function)) {
        function.add_attribute(Position::Function, "convergent");
        for promise in ["nosync", "memory", "speculatable"] {
            function.remove_attribute(Position::Function, promise);
        }
        for at in (0..function.parameters().len()).map(Position::Parameter) {
            // No thread writes the data that a kernel only reads.
            if function.is_internal() || !function.has_attribute(at, "readonly") {
                function.remove_attribute(at, "noalias");
            }
        }
    }
}

/// Gives every slot its owner's size, whatever type each file declared it with.
pub(crate) fn declare_slots(module: &Module, slots: &[Slot]) -> Vec<Value> {
    let declare = |slot: &Slot| {
        let declared = module.variable(&slot.symbol);
        let variable = module.add_constant("", slot.bytes.max(1), CONSTANT_ADDRESS_SPACE.into());
        variable.set_alignment(slot_alignment(slot.bytes));
        if let Some(declared) = declared {
            declared.replace(variable.cast_to(declared.ty()));
        }
        variable.set_name(&slot.symbol);
        variable
    };
    slots.iter().map(declare).collect()
}
