//! The host's half: launches, the runtime's tables, and no markers.

mod fallback;
mod implicit;
pub mod launch;
mod locals;
mod loops;
mod ranges;
mod subarrays;
mod values;

use std::collections::HashMap;

use fortlift_abi::acc::Action;
use fortlift_backend::ir::{Module, Opcode, SourceLine, Value};
use fortlift_diagnostics::Place;

use crate::analysis::variables::{is_marker, number_of};
use crate::text::{marker, site};
use crate::{Unit, managed, names, regions};

/// The host's own value for each of the device module's, as both were at first.
pub struct Twins<'a> {
    pub host: &'a Module,
    values: HashMap<Value, Value>,
    /// Of the device module.
    pub with_directives: Vec<Value>,
}

impl<'a> Twins<'a> {
    pub fn new(host: &'a Module, module: &Module) -> Twins<'a> {
        let globals = |module: &Module| module.variables().into_iter().chain(module.functions());
        let mut values: HashMap<_, _> = globals(module).zip(globals(host)).collect();
        let ours = [marker::START, marker::LOOP, marker::DECLARED, "fortlift_c_open"]
            .into_iter()
            .flat_map(|name| module.calls_of(name));
        let holders: std::collections::HashSet<_> = ours.map(|call| call.block().function()).collect();
        let with_directives: Vec<_> = module.functions().into_iter().filter(|it| holders.contains(it)).collect();
        for &function in &with_directives {
            let own = |function: Value| function.parameters().into_iter().chain(function.instructions());
            values.extend(own(function).zip(own(values[&function])).collect::<Vec<_>>());
            let replaced = regions::prepare(module, function);
            values.extend(replaced.into_iter().map(|(invoke, call)| (call, values[&invoke])).collect::<Vec<_>>());
        }
        Twins { host, values, with_directives }
    }

    /// The two modules share their other constants.
    pub fn of(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}

/// Before this instruction of the host's, tells the runtime of a variable that device routines may name.
pub fn register(unit: &Unit, before: Value, action: Action, variable: Value, bytes: u64, place: &Place) {
    let host = unit.twins.host;
    let texts = [names::slot(variable, &unit.tag), site(place, &names::shown(variable))]
        .map(|it| host.text_constant(it.as_bytes()));
    let [action, bytes] = [action as u64, bytes].map(|it| host.int(64).constant(it));
    host.before(before).call_named(
        "fortlift_c_declare",
        host.void(),
        &[action, texts[0], texts[1], unit.twins.of(variable), bytes],
    );
}

/// Those of `declare` directives at file scope.
pub fn register_globals(unit: &Unit) -> HashMap<Value, Place> {
    let mut declared = HashMap::new();
    for call in unit.module.calls_of(marker::DECLARED) {
        let is_holder =
            |written: &&crate::text::Written| written.directive.data.iter().any(|it| it.item.key == number_of(call));
        let (variable, written) = (call.operand(2).base(), unit.directives.all.iter().find(is_holder));
        let action =
            [Action::CopyIn, Action::Link].into_iter().find(|it| call.operand(1).as_integer() == Some(*it as u64));
        if let Some(written) = written.filter(|_| variable.is_variable()) {
            // A constant cannot be given its value later.
            let action =
                if variable.is_constant_variable() { Action::CopyIn } else { action.unwrap_or(Action::Create) };
            register(
                unit,
                unit.twins.of(call),
                action,
                variable,
                unit.module.size_of(variable.value_type()),
                &written.place,
            );
            declared.insert(variable, written.place.clone());
        }
    }
    declared
}

/// So that the runtime's messages name the line of a call of its library.
fn note_callers(unit: &Unit, host: &Module) {
    let is_ours = |name: &str| {
        name.starts_with("acc_")
            && !["acc_get_", "acc_on_", "acc_is_", "acc_async_test"].iter().any(|it| name.starts_with(it))
    };
    let library = host
        .functions()
        .into_iter()
        .filter(|it| it.is_declaration() && is_ours(&it.name()) && !it.name().ends_with("ptr"));
    for call in library.flat_map(Value::users).filter(|it| it.is(Opcode::LLVMCall) || it.is(Opcode::LLVMInvoke)) {
        let Some(line) = call.source_line() else { continue };
        let callee = unit.directives.lines.text(&line);
        let argument = SourceLine { column: line.column + callee.len() as u32 + 1, ..line.clone() };
        let name = Some(unit.directives.lines.text(&argument)).filter(|it| it.starts_with(char::is_alphabetic));
        let texts = [
            site(&unit.directives.lines.place(&line), &name.unwrap_or_default()),
            names::plain(call.block().function()),
        ];
        host.before(call).call_named(
            "fortlift_c_calling",
            host.void(),
            &texts.map(|it| host.text_constant(it.as_bytes())),
        );
    }
}

pub fn finish(unit: &Unit, host: &Module) {
    let markers = host.functions().into_iter().filter(|it| it.name().starts_with(marker::PREFIX));
    markers.flat_map(Value::users).filter(|it| is_marker(*it)).for_each(Value::erase);
    note_callers(unit, host);
    locals::end_local_mappings(host);
    subarrays::insert_array_sizes(host);
    if unit.options.is_managed {
        managed::replace_allocators(host);
    }
    if !unit.options.keeps_debug_info {
        host.strip_debug_info();
    }
}
