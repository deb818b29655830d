//! Prints the modules, procedures and declarations of a Fortran program.

use std::collections::BTreeSet;

use super::{Dialect, Unit, Writer, get_first_element, openacc};
use crate::directives::{Construct, Residence};
use crate::interpret::CHECKSUM_MODULUS;
use crate::model::*;

pub struct FortranPrinter<'a> {
    pub writer: &'a mut Writer,
    pub unit: &'a Unit<'a>,
    pub construct: Option<Construct>,
    /// The label to which a `cycle` of the innermost loop jumps, if it is printed as `goto`.
    pub cycle_label: Option<usize>,
}

pub fn get_kind(element_type: Type) -> u32 {
    match element_type {
        Type::Int8 | Type::UInt8 => 1,
        Type::Int16 | Type::UInt16 => 2,
        Type::Logical | Type::Int32 | Type::UInt32 | Type::Real32 => 4,
        Type::Int64 | Type::UInt64 | Type::Real64 => 8,
    }
}

pub fn format_type(element_type: Type) -> String {
    match element_type {
        Type::Logical => "logical".into(),
        Type::Int32 => "integer".into(),
        _ => format!("{}({})", if element_type.is_real() { "real" } else { "integer" }, get_kind(element_type)),
    }
}

fn format_as_int64(value: &str, element_type: Type) -> String {
    if element_type == Type::Logical { format!("merge(1_8, 0_8, {value})") } else { format!("int({value}, 8)") }
}

pub fn write_support(writer: &mut Writer, array_types: &BTreeSet<Type>) {
    writer.write_line(
        "module support
  implicit none
  integer :: zero = 0, first_case = 0, mismatch_count = 0
contains
  logical function start_case(case_index)
    integer, value :: case_index
    start_case = case_index >= first_case
    if (start_case) print '(a, i0)', 'case ', case_index
    flush (6)
  end function
  subroutine check_value(name, actual, expected)
    character(*) :: name
    integer(8), value :: actual, expected
    if (actual == expected) return
    print '(3a, i0, a, i0)', 'mismatch in ', name, ': ', actual, ', expected ', expected
    mismatch_count = mismatch_count + 1
  end subroutine",
    );
    for &element_type in array_types {
        let (suffix, declaration) = (element_type.get_name(), format_type(element_type));
        let value = "mod(mod(7*k*k + (k + 1)*seed, 1009_8), 41_8)";
        let value =
            if element_type == Type::Logical { format!("mod({value}, 3_8) == 0") } else { format!("{value} - 20") };
        let element = format_as_int64("array(k)", element_type);
        writer.write_line(format!(
            "  subroutine fill_{suffix}(array, length, seed)
    integer, value :: length, seed
    {declaration} :: array(0:length - 1)
    integer(8) :: k
    do k = 0, length - 1; array(k) = {value}; end do
  end subroutine
  subroutine check_{suffix}(name, array, length, expected)
    character(*) :: name
    integer, value :: length, expected
    {declaration}, intent(in) :: array(length)
    integer(8) :: k, checksum
    checksum = 0
    do k = 1, length; checksum = modulo(31*checksum + {element}, {CHECKSUM_MODULUS}_8); end do
    call check_value(name, checksum, int(expected, 8))
  end subroutine"
        ));
    }
    writer.write_line("end module");
}

pub fn write_main(writer: &mut Writer, case_count: usize) {
    writer.open_block("\nprogram main");
    writer.write_line("use support");
    for index in 0..case_count {
        writer.write_line(format!("use case_{index}, only: run_{index}"));
    }
    writer.write_line("character(12) :: argument\ncall get_command_argument(1, argument)");
    writer.write_line("if (argument /= '') read (argument, *) first_case");
    for index in 0..case_count {
        writer.write_line(format!("if (start_case({index})) call run_{index}()"));
    }
    writer.write_line("print '(a)', merge('PASS', 'FAIL', mismatch_count == 0)");
    writer.close_block("end program");
}

pub fn write_case(writer: &mut Writer, unit: &Unit) {
    FortranPrinter { writer, unit, construct: None, cycle_label: None }.write_module();
}

impl FortranPrinter<'_> {
    pub fn is_offloaded(&self) -> bool {
        self.unit.dialect == Dialect::Offloaded
    }

    pub fn has_managed_data(&self) -> bool {
        let is_managed = |&id: &VariableId| self.unit.case.variables[id].memory_space == MemorySpace::Managed;
        self.is_offloaded() && self.unit.used_variables.iter().any(is_managed)
    }

    fn write_module(&mut self) {
        let unit = self.unit;
        self.writer.write_line(format!("\n! seed {}", unit.case.seed));
        self.writer.open_block(format!("module case_{}", unit.index));
        self.writer.write_line("use support");
        if self.has_managed_data() {
            self.writer.write_line("use cudafor, only: cudaDeviceSynchronize");
        }
        self.writer.write_line("implicit none");
        self.write_type_definitions();
        self.write_declarations(&unit.get_variables(Scope::Module));
        for id in unit.get_residents(Residence::Declare) {
            self.write_directive(format!("declare create({})", unit.get_base_name(id)));
        }
        self.writer.reopen_block("contains");
        for &routine in &unit.routines {
            self.write_routine(routine);
        }
        self.write_worker();
        if unit.has_driver() {
            self.write_driver();
        }
        self.writer.close_block("end module");
    }

    fn write_type_definitions(&mut self) {
        let unit = self.unit;
        for &id in unit.used_variables.iter().filter(|&&id| unit.case.variables[id].is_component) {
            let component_type = format_type(unit.case.variables[id].element_type);
            self.writer
                .write_line(format!("type type{id}\n  integer(2) :: padding\n  {component_type} :: x\nend type"));
        }
        for &id in unit.used_variables.iter().filter(|&&id| unit.case.variables[id].storage == Storage::Record) {
            self.writer.open_block(format!("type type{id}"));
            self.writer.write_line("integer(2) :: padding");
            for member in unit.get_members(id) {
                self.write_declaration(member, "");
            }
            let methods: Vec<_> =
                unit.routines.iter().filter(|&&routine| unit.case.routines[routine].is_method).collect();
            if !methods.is_empty() {
                self.writer.reopen_block("contains");
                methods.iter().for_each(|routine| self.writer.write_line(format!("procedure :: f{routine}")));
            }
            self.writer.close_block("end type");
        }
    }

    fn needs_target_attribute(&self, id: VariableId) -> bool {
        let variables = &self.unit.case.variables;
        let is_pointed_to = self.unit.used_variables.iter().map(|&alias| &variables[alias]).any(|alias| {
            let base = alias.target.as_ref().map(|target| variables[target.variable].record.unwrap_or(target.variable));
            base == Some(id) && matches!(alias.storage, Storage::Alias(AliasKind::Pointer | AliasKind::TargetDummy))
        });
        match variables[id].storage {
            Storage::Pointer | Storage::Alias(AliasKind::Pointer) => false,
            storage => is_pointed_to || storage == Storage::Alias(AliasKind::TargetDummy),
        }
    }

    fn format_bounds(variable: &Variable, storage: Storage) -> String {
        use AliasKind::*;
        let format_dimension = |(axis, dimension): (usize, &Dimension)| {
            let lower = if dimension.lower == 1 { String::new() } else { format!("{}:", dimension.lower) };
            let is_last = axis + 1 == variable.dimensions.len();
            match storage {
                Storage::Allocatable | Storage::Pointer | Storage::Alias(Pointer) => ":".into(),
                Storage::Alias(AssumedShape | Contiguous | TargetDummy) => {
                    if lower.is_empty() {
                        ":".into()
                    } else {
                        lower
                    }
                }
                Storage::Alias(AssumedSize) if is_last => lower + "*",
                Storage::Alias(ExtentOne) => "1".into(),
                Storage::Automatic | Storage::Alias(ExplicitShape) if variable.scope != Scope::Nested => {
                    format!("{lower}{} + zero", dimension.get_upper())
                }
                _ => format!("{lower}{}", dimension.get_upper()),
            }
        };
        let bounds: Vec<_> = variable.dimensions.iter().enumerate().map(format_dimension).collect();
        if bounds.is_empty() { String::new() } else { format!("({})", bounds.join(", ")) }
    }

    pub fn write_declaration(&mut self, id: VariableId, extra_attributes: &str) {
        let variable = &self.unit.case.variables[id];
        let is_derived = variable.is_component || variable.storage == Storage::Record;
        let mut text = if is_derived { format!("type(type{id})") } else { format_type(variable.element_type) };
        text += match variable.storage {
            Storage::Static => ", save",
            Storage::Allocatable => ", allocatable",
            Storage::Pointer | Storage::Alias(AliasKind::Pointer) => ", pointer",
            Storage::Alias(AliasKind::Contiguous) => ", contiguous",
            _ => "",
        };
        text.extend(self.needs_target_attribute(id).then_some(", target"));
        text += match variable.memory_space {
            MemorySpace::Device if self.is_offloaded() => ", device",
            MemorySpace::Managed if self.is_offloaded() => ", managed",
            _ => "",
        };
        let bounds = Self::format_bounds(variable, variable.storage);
        self.writer.write_line(format!("{text}{extra_attributes} :: {}{bounds}", self.unit.get_base_name(id)));
    }

    fn write_declarations(&mut self, variables: &[VariableId]) {
        for &id in variables {
            let variable = &self.unit.case.variables[id];
            if variable.record.is_none() && variable.storage != Storage::Alias(AliasKind::Name) {
                let is_optional = variable.is_dummy() && self.unit.case.style.has_optional_dummies;
                self.write_declaration(id, if is_optional { ", optional" } else { "" });
            }
            match (variable.storage, &variable.target) {
                (Storage::Common, _) => {
                    self.writer.write_line(format!("common /block{id}_{}/ {}", self.unit.index, self.format_name(id)))
                }
                (Storage::Alias(AliasKind::Equivalence), Some(target)) => {
                    let elements = [&Reference::whole(id), target]
                        .map(|reference| self.format_reference(&get_first_element(self.unit.case, reference)));
                    self.writer.write_line(format!("equivalence ({})", elements.join(", ")));
                }
                _ => {}
            }
        }
    }

    fn write_index_declarations(&mut self, body: &[Statement]) {
        if self.unit.case.style.uses_forall {
            self.write_declaration(FORALL_INDEX, "");
        }
        let has_type_spec =
            |counted: &Loop| self.is_offloaded() && counted.form == LoopForm::Concurrent { has_type_spec: true };
        for index in
            self.unit.get_distinct_indices(body, |counted| counted.form != LoopForm::While && !has_type_spec(counted))
        {
            self.write_declaration(index, "");
        }
    }

    /// Writes the call that `format_call` returns for the array `id`, or for a host copy of it if it is device data.
    fn write_with_host_array(&mut self, id: VariableId, is_input: bool, format_call: impl Fn(&str) -> String) {
        let variable = &self.unit.case.variables[id];
        let name = self.format_reference(&Reference::whole(id));
        if variable.memory_space == MemorySpace::Host || !self.is_offloaded() {
            return self.writer.write_line(format_call(&name));
        }
        let declaration =
            format!("{} :: host{}", format_type(variable.element_type), Self::format_bounds(variable, Storage::Fixed));
        let statements = if is_input {
            format!("host = {name}; {}", format_call("host"))
        } else {
            format!("{}; {name} = host", format_call("host"))
        };
        self.writer.write_line(format!("block; {declaration}; {statements}; end block"));
    }

    fn write_initializations(&mut self, variables: &[VariableId]) {
        for &id in variables {
            let variable = &self.unit.case.variables[id];
            let (name, value) = (self.format_name(id), variable.initial_value);
            let scalar = self.format_reference(&Reference::whole(id));
            if variable.is_dynamic() {
                self.writer.write_line(format!("allocate ({name}{})", Self::format_bounds(variable, Storage::Fixed)));
            }
            match (variable.storage, &variable.target) {
                (Storage::Alias(AliasKind::Pointer), Some(target)) => {
                    let has_default_bounds = variable.dimensions.iter().all(|dimension| dimension.lower == 1);
                    let bounds: Vec<_> =
                        variable.dimensions.iter().map(|dimension| format!("{}:", dimension.lower)).collect();
                    let bounds = if has_default_bounds { String::new() } else { format!("({})", bounds.join(", ")) };
                    self.writer.write_line(format!("{name}{bounds} => {}", self.format_reference(target)));
                }
                (Storage::Alias(_) | Storage::Record, _) => {}
                _ if variable.is_array() => self.write_with_host_array(id, false, |array| {
                    format!(
                        "call fill_{}({array}, {}, {value})",
                        variable.element_type.get_name(),
                        variable.get_element_count()
                    )
                }),
                _ if variable.element_type == Type::Logical => {
                    self.writer.write_line(format!("{scalar} = {value} > zero"))
                }
                _ => self.writer.write_line(format!("{scalar} = {value} + zero")),
            }
        }
    }

    fn write_checks(&mut self, variables: &[VariableId]) {
        let unit = self.unit;
        for expected in unit.expected_values.iter().filter(|expected| variables.contains(&expected.variable)) {
            let (variable, value) = (&unit.case.variables[expected.variable], expected.value);
            let name = self.format_name(expected.variable);
            if variable.is_array() {
                self.write_with_host_array(expected.variable, true, |array| {
                    format!(
                        "call check_{}('{name}', {array}, {}, {value})",
                        variable.element_type.get_name(),
                        variable.get_element_count()
                    )
                });
            } else {
                let actual = format_as_int64(
                    &self.format_reference(&Reference::whole(expected.variable)),
                    variable.element_type,
                );
                self.writer.write_line(format!("call check_value('{name}', {actual}, {value}_8)"));
            }
        }
        for &id in variables.iter().filter(|&&id| unit.case.variables[id].storage == Storage::Pointer) {
            self.writer.write_line(format!("deallocate ({})", self.format_name(id)));
        }
    }

    fn write_routine(&mut self, id: RoutineId) {
        let (unit, case) = (self.unit, self.unit.case);
        let routine = &case.routines[id];
        let is_cuf = case.language == Language::Cuf;
        let names: Vec<_> =
            routine.record.iter().chain(&routine.parameters).map(|&id| unit.get_base_name(id)).collect();
        let mut header = String::from(if is_cuf && self.is_offloaded() { "attributes(device) " } else { "" });
        header.extend(routine.is_pure.then_some("pure "));
        header += &routine.result.as_ref().map_or("subroutine".into(), |result| format_type(result.0) + " function");
        self.writer.open_block(format!("{header} f{id}({})", names.join(", ")));
        if !is_cuf && (routine.has_directive || case.language == Language::Fortran) {
            self.write_directive(openacc::format_routine(routine));
        }
        let modified_variables = case.get_modified_variables(&routine.body);
        let format_intent = |is_modified| if is_modified { ", intent(inout)" } else { ", intent(in)" };
        if let Some(record) = routine.record {
            let intent =
                format_intent(unit.get_members(record).iter().any(|member| modified_variables.contains(member)));
            let keyword = if routine.is_method { "class" } else { "type" };
            self.writer.write_line(format!("{keyword}(type{record}){intent} :: {}", names[0]));
        }
        for &parameter in &routine.parameters {
            let attributes = match case.variables[parameter].storage {
                Storage::Value => ", value",
                _ if routine.is_pure || routine.has_directive => format_intent(modified_variables.contains(&parameter)),
                _ => "",
            };
            self.write_declaration(parameter, attributes);
        }
        let locals: Vec<_> =
            routine.locals.iter().copied().filter(|local| unit.used_variables.contains(local)).collect();
        self.write_declarations(&locals);
        self.write_index_declarations(&routine.body);
        self.construct = routine.level.map(|_| Construct::Parallel);
        self.write_block(&routine.body);
        self.construct = None;
        if let Some((_, value)) = &routine.result {
            self.writer.write_line(format!("f{id} = {}", self.format_expression(value)));
        }
        self.writer.close_block(if routine.result.is_some() { "end function" } else { "end subroutine" });
    }

    fn write_worker(&mut self) {
        let (unit, case) = (self.unit, self.unit.case);
        let parameters = unit.get_worker_parameters();
        let names: Vec<_> = parameters.iter().map(|&id| unit.get_base_name(id)).collect();
        let name = if unit.has_driver() { "compute".into() } else { format!("run_{}", unit.index) };
        self.writer.open_block(format!("subroutine {name}({})", names.join(", ")));
        let mut variables = unit.get_variables(Scope::Worker);
        variables.retain(|id| !parameters.contains(id));
        self.write_declarations(&parameters);
        self.write_declarations(&variables);
        self.write_index_declarations(&case.body);
        if self.has_managed_data() {
            self.writer.write_line("integer :: status");
        }
        self.write_initializations(&variables);
        let mut body = case.body.clone();
        for &alias in variables.iter().rev() {
            if let Variable { storage: Storage::Alias(AliasKind::Name), target: Some(target), .. } =
                &case.variables[alias]
            {
                body = vec![Statement::Bind { alias, target: target.clone(), body }];
            }
        }
        if case.style.has_inner_procedure {
            self.writer.write_line("call inner()");
            self.write_checks(&variables);
            self.writer.reopen_block("contains");
            self.writer.open_block("subroutine inner()");
            self.write_block(&body);
            self.writer.close_block("end subroutine");
        } else {
            self.write_block(&body);
            self.write_checks(&variables);
        }
        self.writer.close_block("end subroutine");
    }

    pub fn write_worker_call(&mut self) {
        let format_argument = |id: VariableId| match &self.unit.case.variables[id].target {
            Some(target) => {
                // A whole array or pointer is contiguous only at run time, unlike a section with constant strides.
                let whole = Reference::whole(target.variable);
                let is_whole = *target == super::make_ranges_explicit(self.unit.case, &whole);
                self.format_reference(if is_whole { &whole } else { target })
            }
            None => self.format_name(id),
        };
        let arguments: Vec<_> = self.unit.get_worker_parameters().into_iter().map(format_argument).collect();
        self.writer.write_line(format!("call compute({})", arguments.join(", ")));
    }

    fn write_driver(&mut self) {
        let unit = self.unit;
        self.writer.open_block(format!("subroutine run_{}()", unit.index));
        self.write_declarations(&unit.get_variables(Scope::Driver));
        let variables = [unit.get_variables(Scope::Module), unit.get_variables(Scope::Driver)].concat();
        self.write_initializations(&variables);
        self.write_block(&unit.wrap_in_residence());
        self.write_checks(&variables);
        self.writer.close_block("end subroutine");
    }
}
