//! Gathers what kernels reach, checks that a device can run it, and makes the device's half of that alone.

mod checks;
mod debugging;
pub mod library;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use fortlift_abi::CONSTANT_ADDRESS_SPACE;
use fortlift_abi::acc::{Action, Target};
use fortlift_backend::gpu;
use fortlift_backend::ir::{Error, Module, Value};
use fortlift_backend::unit::{self, DeviceUnit, Holds, Reference, Routine, RoutineKind, Slot};
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_diagnostics::{Diagnostic, Place};
use fortlift_offload::acc::Level;
use fortlift_offload::remarks::{Remark, Topic};

use self::checks::Refusal;
use self::debugging::Notes;
use self::library::Provision;
use crate::analysis::normalise::{copy_operands, drop_exceptions, is_constant_expression};
use crate::text::marker;
use crate::{Unit, host, names, regions};

/// The functions and slots that a routine names, at their first uses.
type FirstUses = Vec<(Value, Place)>;

#[derive(Default)]
pub struct Reached {
    routines: Vec<(Value, Routine, FirstUses)>,
    /// By the global variable that each stands for.
    slots: Vec<(Value, Value, Slot)>,
    needs_library: bool,
}

struct Gatherer<'a> {
    unit: &'a Unit<'a>,
    errors: &'a mut Vec<Diagnostic>,
    reached: Reached,
    /// A call of each function, on a shortest way from a kernel.
    callers: HashMap<Value, Option<Value>>,
    kernels: HashMap<Value, Place>,
    pending: std::collections::VecDeque<Value>,
}

/// Returns `None` if a function that only `-acc=routineseq` asks for has errors. `host_only` then has its name.
pub fn gather(
    unit: &Unit,
    kernels: &[(Value, Place)],
    host_only: &mut Vec<String>,
    errors: &mut Vec<Diagnostic>,
) -> Option<Reached> {
    let is_exported = |it: &Value| unit.routines.contains_key(it) && it.is_external();
    let exported: Vec<_> = unit.module.definitions().into_iter().filter(is_exported).collect();
    let (reached, pending, callers) = Default::default();
    let mut gatherer = Gatherer { unit, errors, reached, callers, kernels: kernels.iter().cloned().collect(), pending };
    for roots in [kernels.iter().map(|(kernel, _)| *kernel).collect(), exported] {
        gatherer.visit_roots(roots);
    }
    let is_optional = |it: &Value| it.is_external() && it.name() != "main" && !host_only.contains(&it.name());
    let optional = unit.module.definitions().into_iter().filter(|_| unit.options.assumes_routine_seq);
    let (optional, host_only_count) = (optional.filter(is_optional).collect::<Vec<_>>(), host_only.len());
    for function in optional {
        let (name, error_count) = (function.name(), gatherer.errors.len());
        gatherer.visit_roots(vec![function]);
        host_only.extend((gatherer.errors.len() > error_count).then_some(name));
    }
    (host_only.len() == host_only_count).then_some(gatherer.reached)
}

impl Gatherer<'_> {
    fn visit_roots(&mut self, roots: Vec<Value>) {
        roots.into_iter().for_each(|root| self.reach(root, None));
        while let Some(function) = self.pending.pop_front() {
            self.visit(function);
        }
    }

    fn reach(&mut self, function: Value, call: Option<Value>) {
        if let Entry::Vacant(caller) = self.callers.entry(function) {
            caller.insert(call);
            self.pending.push_back(function);
        }
    }

    /// At the last line of the user's own on the way there, with the calls that lead to it.
    fn refuse(&mut self, at: Value, Refusal { code, title, help }: Refusal) {
        let unit = self.unit;
        let chain: Vec<_> =
            std::iter::successors(Some(at), |it| self.callers.get(&it.block().function()).copied().flatten()).collect();
        let is_generated = |it: &Value| it.block().function().name().contains(marker::OBJECT_FUNCTIONS);
        let first = chain
            .iter()
            .position(|it| !is_generated(it) && unit.directives.lines.is_users(&unit.line_of(*it)))
            .unwrap_or(0);
        let mut error = Diagnostic::error(code, unit.place(chain[first]), title, help);
        if first > 0 && !is_generated(&chain[first - 1]) {
            error = error.note(format!("that is within `{}`", names::plain(chain[first - 1].block().function())));
        }
        let chain: Vec<_> = chain[first..].iter().filter(|it| !is_generated(it)).collect();
        for (callee, call) in chain.iter().zip(chain.iter().skip(1)) {
            let caller = call.block().function();
            let caller = if self.kernels.contains_key(&caller) {
                "the region".into()
            } else {
                format!("`{}`", names::shown(caller))
            };
            error = error.label(
                unit.place(**call),
                format!("{caller} calls `{}` here", names::shown(callee.block().function())),
            );
        }
        let line = |it: &Diagnostic| match &it.labels[0].location {
            fortlift_diagnostics::Location::Place(place) => Some((place.file.clone(), place.line)),
            _ => None,
        };
        // One statement may have many instructions.
        if !self.errors.iter().any(|known| !known.labels.is_empty() && line(known) == line(&error)) {
            self.errors.push(error);
        }
    }

    fn translate(&mut self, function: Value) -> bool {
        let (unit, level) = (self.unit, self.unit.level_of(function));
        if let Some(call) =
            unit.module.calls_of("fortlift_c_open").into_iter().find(|it| it.block().function() == function)
        {
            call.callee().into_iter().for_each(|open| self.refuse(call, checks::missing_function(open)));
            return false;
        }
        let line = unit.line_of(function);
        if unit.directives.lines.is_users(&line) {
            let topic = Topic::Routine { level, implicit: !unit.routines.contains_key(&function) };
            unit.remark(function, vec![Remark { line: line.line, topic }]);
        }
        drop_exceptions(unit.module, function);
        let has_markers = unit.twins.with_directives.contains(&function);
        let translated =
            if has_markers || level > Level::Seq { regions::translate_routine(unit, function, level) } else { Ok(()) };
        translated.map_err(|error| self.errors.push(*error)).is_ok()
    }

    fn visit(&mut self, function: Value) {
        let (unit, construct) = (self.unit, self.kernels.get(&function).cloned());
        let place = construct.clone().unwrap_or_else(|| unit.place(function));
        progress::in_procedure(Stage::Lowering, &crate::names::shown(function), &place);
        let is_ours = function.description().is_none()
            && (function.is_internal() || function.name().contains(marker::OBJECT_FUNCTIONS));
        if construct.is_none() && !is_ours && !self.translate(function) {
            return;
        }
        let mut named: Vec<(Value, Place)> = Vec::new();
        function.instructions().into_iter().for_each(|it| {
            copy_operands(unit.module, it, &|it| {
                is_constant_expression(it) && it.base().ty().address_space() == Some(0)
            })
        });
        for instruction in function.instructions() {
            if let Some(refusal) = checks::check(instruction) {
                self.refuse(instruction, refusal);
                continue;
            }
            let mut provided = None;
            for (index, mut global) in instruction.operands().into_iter().enumerate() {
                if global.is_alias() {
                    global = global.operand(0);
                    instruction.set_operand(index, global);
                }
                let own = match () {
                    () if global.is_function()
                        && global.is_declaration()
                        && library::provision(global).is_some()
                        && instruction.callee() == Some(global) =>
                    {
                        provided = library::provision(global);
                        None
                    }
                    () if global.is_function() => self.function(instruction, global),
                    () if global.is_variable_in(0) => self.variable(instruction, index, global),
                    () => None,
                };
                named.extend(
                    own.filter(|it| named.iter().all(|(known, _)| known != it)).map(|it| (it, unit.place(instruction))),
                );
            }
            if let Some(provision) = provided {
                self.reached.needs_library |= provision == Provision::Compiled;
                library::provide(unit, instruction, &provision);
            }
        }
        let routine = match construct {
            Some(place) => {
                let kind = RoutineKind::Kernel { cooperative: false, launch_bounds: None };
                Routine {
                    name: format!("the region at {}:{}", place.file, place.line),
                    place,
                    kind,
                    ..Routine::default()
                }
            }
            None => Routine { name: names::shown(function), place: unit.place(function), ..Routine::default() },
        };
        self.reached.routines.push((function, routine, named));
    }

    fn function(&mut self, user: Value, function: Value) -> Option<Value> {
        if !function.is_declaration() {
            self.reach(function, Some(user));
        } else if !self.unit.routines.contains_key(&function) && !self.unit.options.assumes_routine_seq {
            self.refuse(user, checks::missing_function(function));
            return None;
        }
        Some(function)
    }

    /// A constant goes to the device with the code, unless it points at something that cannot.
    fn is_portable(&self, constant: Value) -> bool {
        match constant.is_variable() {
            true => {
                let is_closure = constant.value_type().to_string().starts_with("%class.anon")
                    && self.unit.module.size_of(constant.value_type()) == 1;
                (constant.is_constant_variable() || is_closure)
                    && constant
                        .initialiser()
                        .is_some_and(|it| it.operands().iter().all(|it| *it != constant && self.is_portable(*it)))
            }
            false => {
                !constant.is_function()
                    && !constant.is_alias()
                    && constant.operands().into_iter().all(|it| self.is_portable(it))
            }
        }
    }

    /// Gives its slot, if it needs one.
    fn variable(&mut self, user: Value, operand: usize, variable: Value) -> Option<Value> {
        let (unit, module) = (self.unit, self.unit.module);
        if self.is_portable(variable) {
            return None;
        }
        let known = self.reached.slots.iter().find(|(own, ..)| *own == variable).map(|(_, slot, _)| *slot);
        let slot = known.or_else(|| {
            let place = unit.declared.get(&variable).cloned().or_else(|| self.share(variable, user))?;
            let symbol = names::slot(variable, &unit.tag);
            let slot = module.add_constant(&symbol, 8, CONSTANT_ADDRESS_SPACE.into());
            let described =
                Slot { symbol, name: names::shown(variable), holds: Holds::Address, bytes: 8, defined_at: Some(place) };
            self.reached.slots.push((variable, slot, described));
            Some(slot)
        });
        match slot {
            Some(slot) => user.set_operand(operand, module.at_entry(user.block().function()).load(variable.ty(), slot)),
            None => self.refuse(user, checks::unmapped(variable)),
        }
        slot
    }

    /// On the CPU's cores, a routine uses the host's own variables.
    fn share(&self, variable: Value, user: Value) -> Option<Place> {
        let (unit, place) = (self.unit, self.unit.place(user));
        let is_users = !variable.name().starts_with("_ZT")
            && !variable.name().starts_with("_ZSt")
            && variable.value_type().is_sized();
        let start = unit
            .twins
            .host
            .calls_of("fortlift_c_target")
            .pop()
            .filter(|_| unit.options.target == Target::Multicore && is_users)?;
        host::register(unit, start, Action::Link, variable, unit.module.size_of(variable.value_type()), &place);
        Some(place)
    }
}

pub fn finish(unit: &Unit, reached: Reached, library: &dyn Fn() -> Option<Vec<u8>>) -> Result<DeviceUnit, Error> {
    let (source, tuning) = (unit.options.source.clone(), unit.options.tuning.clone());
    let (module, mut device) = (unit.module, DeviceUnit { source, tuning, ..DeviceUnit::default() });
    // Each file has its own copy of an inline function, so only the others can be called from elsewhere.
    for (function, ..) in reached.routines.iter().filter(|(it, ..)| !it.is_external()) {
        function.set_name(&format!("{}.{}", function.name(), unit.tag));
    }
    let names: HashMap<_, _> =
        reached.slots.iter().map(|(_, slot, described)| (*slot, described.name.clone())).collect();
    let defined: HashMap<_, _> =
        reached.routines.iter().map(|(function, routine, _)| (*function, routine.name.clone())).collect();
    let is_described = unit.options.gives_kernels_lines || unit.options.debugs_kernels;
    let described = reached.routines.iter().filter(|_| is_described);
    let mut notes: Vec<_> =
        described.filter_map(|(it, routine, _)| Notes::take(module, *it, routine.place.line)).collect();
    for (function, routine, named) in reached.routines {
        let name_of = |global: Value| {
            names.get(&global).or(defined.get(&global)).cloned().unwrap_or_else(|| names::shown(global))
        };
        let references =
            named.into_iter().map(|(global, place)| Reference { symbol: global.name(), name: name_of(global), place });
        device.routines.push(Routine { symbol: function.name(), references: references.collect(), ..routine });
    }
    device.slots = reached.slots.into_iter().map(|(.., slot)| slot).collect();
    if device.routines.is_empty() {
        return Ok(device);
    }
    for &function in unit.twins.with_directives.iter().filter(|it| !defined.contains_key(it)) {
        module.erase_blocks(&function.blocks());
        module.at_end(function.append_block("")).unreachable();
    }
    module.strip_debug_info();
    module.variables().into_iter().filter(|it| it.name().starts_with("llvm.")).for_each(Value::erase);
    module.aliases().into_iter().for_each(|alias| alias.set_internal(true));
    module.set_assembly("");
    if reached.needs_library {
        module.link(library().ok_or_else(|| Error("clang did not compile the device's C library".into()))?)?;
    }
    let kept: HashSet<_> = device.routines.iter().map(|routine| routine.symbol.as_str()).collect();
    module.internalise(|name| kept.contains(name));
    module.functions().into_iter().chain(module.variables()).for_each(Value::leave_group);
    module.set_target(unit::TRIPLE, unit::DATA_LAYOUT);
    module.run_passes("globaldce", &gpu::machine()?)?;
    module.functions().into_iter().chain(module.variables()).for_each(Value::make_portable);
    device.bitcode = without_flags(module)?.bitcode();
    let Some(compile_unit) = notes.iter().find_map(Notes::unit) else { return Ok(device) };
    let describer = module.describer();
    describer.adopt(compile_unit);
    if unit.options.gives_kernels_lines {
        notes.iter_mut().for_each(|notes| notes.write_lines(&describer, false));
        let with_lines = without_flags(module)?;
        with_lines.run_passes("strip-nonlinetable-debuginfo", &gpu::machine()?)?;
        device.bitcode = with_lines.bitcode();
    }
    if unit.options.debugs_kernels {
        notes.iter_mut().for_each(|notes| notes.write_variables(module, &describer));
        device.debuggable_bitcode = without_flags(module)?.bitcode();
    }
    Ok(device)
}

/// A copy. The module's flags are the host's, and would clash with those of other files.
fn without_flags(module: &Module) -> Result<Module, Error> {
    const UNITS: &str = "!llvm.dbg.cu";
    /// Without this flag, LLVM drops debug information as it reads.
    const VERSION: &str = "!llvm.module.flags = !{!999999999}\n!999999999 = !{i32 2, !\"Debug Info Version\", i32 3}\n";
    let text = module.text();
    let kept = text.lines().filter(|line| !line.starts_with("!llvm.") || line.starts_with(UNITS));
    Module::parse(
        kept.flat_map(|line| [line, "\n", if line.starts_with(UNITS) { VERSION } else { "" }]).collect::<String>(),
    )
}
