//! Prints the types, functions and declarations of a C or C++ program.

use std::collections::BTreeSet;

use super::{Unit, Writer, get_first_element, openacc};
use crate::directives::{Construct, Residence};
use crate::interpret::CHECKSUM_MODULUS;
use crate::model::*;
use crate::walk::visit_statements;

/// How the current function reaches the structure of the case.
#[derive(Clone, Copy, PartialEq)]
pub enum RecordAccess {
    Direct,
    Pointer,
    This,
}

pub struct CPrinter<'a> {
    pub writer: &'a mut Writer,
    pub unit: &'a Unit<'a>,
    pub construct: Option<Construct>,
    pub record_access: RecordAccess,
    /// The label to which a `continue` of the innermost loop jumps, if it is printed as `goto`.
    pub cycle_label: Option<usize>,
}

pub fn format_type(element_type: Type) -> &'static str {
    match element_type {
        Type::Logical => "bool",
        Type::Int8 => "signed char",
        Type::UInt8 => "unsigned char",
        Type::Int16 => "short",
        Type::UInt16 => "unsigned short",
        Type::Int32 => "int",
        Type::UInt32 => "unsigned",
        Type::Int64 => "long",
        Type::UInt64 => "size_t",
        Type::Real32 => "float",
        Type::Real64 => "double",
    }
}

pub fn write_support(writer: &mut Writer, language: Language, array_types: &BTreeSet<Type>) {
    writer.write_line("#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>");
    writer.write_line(if language == Language::Cpp {
        "#include <algorithm>\n#include <vector>"
    } else {
        "#include <stdbool.h>"
    });
    writer.write_line(
        r#"int zero, first_case, mismatch_count;
bool start_case(int case_index) {
  if (case_index >= first_case) printf("case %d\n", case_index);
  fflush(stdout);
  return case_index >= first_case;
}
__attribute__((noinline)) void check_value(const char *name, long actual, long expected) {
  if (actual == expected) return;
  printf("mismatch in %s: %ld, expected %ld\n", name, actual, expected);
  mismatch_count++;
}"#,
    );
    for &element_type in array_types {
        let (suffix, name) = (element_type.get_name(), format_type(element_type));
        let adjustment = match element_type {
            Type::Logical => " % 3 == 0",
            _ if element_type.is_unsigned() => "",
            _ => " - 20",
        };
        let element = format!("*({name} *)((char *)first + k * stride)");
        writer.write_line(format!(
            "__attribute__((noinline)) void fill_{suffix}(void *first, long stride, long length, long seed) {{
  for (long k = 0; k < length; k++) {element} = (7 * k * k + (k + 1) * seed) % 1009 % 41{adjustment};
}}
__attribute__((noinline)) void check_{suffix}(const char *name, void *first, long stride, long length, long expected) {{
  long checksum = 0, modulus = {CHECKSUM_MODULUS};
  for (long k = 0; k < length; k++) checksum = ((31 * checksum + (long){element}) % modulus + modulus) % modulus;
  check_value(name, checksum, expected);
}}"
        ));
    }
}

pub fn write_main(writer: &mut Writer, case_count: usize) {
    writer.open_block("\nint main(int argc, char **argv) {");
    writer.write_line("if (argc > 1) first_case = atoi(argv[1]);");
    for index in 0..case_count {
        writer.write_line(format!("if (start_case({index})) run_{index}();"));
    }
    writer.write_line(r#"puts(mismatch_count == 0 ? "PASS" : "FAIL");"#);
    writer.close_block("}");
}

pub fn write_case(writer: &mut Writer, unit: &Unit) {
    CPrinter { writer, unit, construct: None, record_access: RecordAccess::Direct, cycle_label: None }
        .write_definitions();
}

impl CPrinter<'_> {
    pub fn is_cpp(&self) -> bool {
        self.unit.case.language == Language::Cpp
    }

    fn get_driver_record(&self) -> Option<VariableId> {
        self.unit
            .get_worker_parameters()
            .into_iter()
            .find(|&id| self.unit.case.variables[id].storage == Storage::Record)
    }

    fn is_worker_method(&self) -> bool {
        self.unit.case.style.is_worker_method && self.get_driver_record().is_some()
    }

    fn write_definitions(&mut self) {
        let (unit, case) = (self.unit, self.unit.case);
        self.writer.write_line(format!("\n// seed {}", case.seed));
        for &id in unit.used_variables.iter().filter(|&&id| case.variables[id].is_component) {
            let component_type = format_type(case.variables[id].element_type);
            let initializer = if self.is_cpp() { format!(" = {CONSTRUCTED_VALUE}") } else { String::new() };
            self.writer.write_line(format!(
                "{} {{ short padding{initializer}; {component_type} x; }};",
                self.format_element_type(id)
            ));
        }
        for &id in unit.used_variables.iter().filter(|&&id| case.variables[id].storage == Storage::Record) {
            self.writer.open_block(self.format_element_type(id) + " {");
            self.writer.write_line("short padding;");
            for member in unit.get_members(id) {
                self.writer.write_line(self.format_declaration(member) + ";");
            }
            for &routine in unit.routines.iter().filter(|&&routine| case.routines[routine].is_method) {
                self.writer.write_line(self.format_routine_header(routine, "") + ";");
            }
            if self.is_worker_method() {
                self.writer.write_line(self.format_worker_header("") + ";");
            }
            self.writer.close_block("};");
        }
        self.write_declarations(&unit.get_variables(Scope::Module));
        for id in unit.get_residents(Residence::Declare) {
            self.write_directive(format!("declare create({})", self.format_name(id)));
        }
        // A routine calls only newer routines.
        for &routine in unit.routines.iter().rev().filter(|&&routine| !case.routines[routine].is_lambda) {
            self.write_routine(routine);
        }
        self.write_worker();
        if unit.has_driver() {
            self.write_driver();
        }
    }

    fn format_element_type(&self, id: VariableId) -> String {
        let variable = &self.unit.case.variables[id];
        let is_structure = variable.is_component || variable.storage == Storage::Record;
        if is_structure {
            format!("struct type{id}_{}", self.unit.index)
        } else {
            format_type(variable.element_type).into()
        }
    }

    /// Returns the outermost extent of `variable` as C sees it, and the brackets of the other extents.
    fn format_extents(variable: &Variable) -> (i64, String) {
        match variable.dimensions.split_last() {
            Some((last, others)) if !variable.is_linearized => {
                (last.extent, others.iter().rev().map(|dimension| format!("[{}]", dimension.extent)).collect())
            }
            _ => (variable.get_element_count(), String::new()),
        }
    }

    pub fn format_declaration(&self, id: VariableId) -> String {
        let case = self.unit.case;
        let variable = &case.variables[id];
        let (element_type, name) = (self.format_element_type(id), self.format_unqualified_name(id));
        let (extent, inner_extents) = Self::format_extents(variable);
        let prefix = if variable.storage == Storage::Static { "static " } else { "" };
        match variable.storage {
            Storage::RowPointers => format!("{element_type} **{name}"),
            Storage::Vector => format!("std::vector<{element_type}> {name}"),
            _ if variable.is_unbounded(case.language) => {
                let qualifier =
                    if variable.storage == Storage::Alias(AliasKind::ExplicitShape) { "__restrict " } else { "" };
                if inner_extents.is_empty() {
                    format!("{element_type} *{qualifier}{name}")
                } else {
                    format!("{element_type} (*{qualifier}{name}){inner_extents}")
                }
            }
            Storage::Alias(_) => format!("{element_type} &{name}"),
            Storage::Automatic => format!("{element_type} {name}[{extent} + zero]{inner_extents}"),
            _ if variable.is_array() => format!("{prefix}{element_type} {name}[{extent}]{inner_extents}"),
            _ => format!("{prefix}{element_type} {name}"),
        }
    }

    pub fn write_declarations(&mut self, variables: &[VariableId]) {
        for &id in variables {
            let variable = &self.unit.case.variables[id];
            if variable.record.is_none() && !variable.is_alias() {
                self.writer.write_line(self.format_declaration(id) + ";");
            }
        }
    }

    /// Returns the first element of the array `id`, the distance between its elements, and its length.
    fn format_array_arguments(&self, id: VariableId) -> String {
        let first = self.format_reference(&get_first_element(self.unit.case, &Reference::whole(id)));
        format!(
            "&{first}, sizeof({}), {}",
            self.format_element_type(id),
            self.unit.case.variables[id].get_element_count()
        )
    }

    fn write_initializations(&mut self, variables: &[VariableId]) {
        for &id in variables {
            let variable = &self.unit.case.variables[id];
            let (name, element_type, count) =
                (self.format_name(id), self.format_element_type(id), variable.get_element_count());
            let (extent, inner_extents) = Self::format_extents(variable);
            match variable.storage {
                Storage::Vector => self.writer.write_line(format!("{name}.resize({count});")),
                Storage::RowPointers => {
                    let row_length = count / extent;
                    self.writer.write_line(format!("{name} = ({element_type} **)malloc({extent} * sizeof(void *));"));
                    self.writer
                        .write_line(format!("{name}[0] = ({element_type} *)malloc({count} * sizeof({element_type}));"));
                    self.writer.write_line(format!(
                        "for (int row = 1; row < {extent}; row++) {name}[row] = {name}[0] + row * {row_length};"
                    ));
                }
                Storage::Pointer if self.is_cpp() => {
                    self.writer.write_line(format!("{name} = new {element_type}[{extent}]{inner_extents};"))
                }
                Storage::Pointer | Storage::Allocatable => {
                    let cast = if self.is_cpp() { format!("({element_type} *)") } else { String::new() };
                    self.writer.write_line(format!("{name} = {cast}malloc({count} * sizeof({element_type}));"));
                }
                _ => {}
            }
            let value = variable.initial_value;
            let line = match &variable.target {
                Some(target) => format!("{} = {};", self.format_declaration(id), self.format_alias_value(id, target)),
                None if variable.storage == Storage::Record => continue,
                None if variable.is_array() => {
                    format!("fill_{}({}, {value});", variable.element_type.get_name(), self.format_array_arguments(id))
                }
                None => format!("{} = {value} + zero;", self.format_reference(&Reference::whole(id))),
            };
            self.writer.write_line(line);
        }
    }

    fn write_checks(&mut self, variables: &[VariableId]) {
        let unit = self.unit;
        for expected in unit.expected_values.iter().filter(|expected| variables.contains(&expected.variable)) {
            let (id, value) = (expected.variable, expected.value);
            let variable = &unit.case.variables[id];
            let (suffix, actual) = if variable.is_array() {
                (variable.element_type.get_name(), self.format_array_arguments(id))
            } else {
                ("value".into(), self.format_reference(&Reference::whole(id)))
            };
            self.writer.write_line(format!("check_{suffix}(\"{}\", {actual}, {value});", self.format_name(id)));
        }
        for &id in variables {
            match unit.case.variables[id].storage {
                Storage::RowPointers => {
                    self.writer.write_line(format!("free({0}[0]);\nfree({0});", self.format_name(id)))
                }
                Storage::Pointer if self.is_cpp() => {
                    self.writer.write_line(format!("delete[] {};", self.format_name(id)))
                }
                Storage::Pointer | Storage::Allocatable => {
                    self.writer.write_line(format!("free({});", self.format_name(id)))
                }
                _ => {}
            }
        }
    }

    fn format_record_parameter(&self, record: VariableId) -> String {
        format!(
            "{} {}{}",
            self.format_element_type(record),
            if self.is_cpp() { '&' } else { '*' },
            self.format_unqualified_name(record)
        )
    }

    fn select_record_access(&mut self, has_record_parameter: bool, is_method: bool) {
        self.record_access = match (has_record_parameter && !self.is_cpp(), is_method) {
            (true, _) => RecordAccess::Pointer,
            (_, true) => RecordAccess::This,
            _ => RecordAccess::Direct,
        };
    }

    fn format_routine_header(&self, id: RoutineId, qualifier: &str) -> String {
        let case = self.unit.case;
        let routine = &case.routines[id];
        let modified_variables = case.get_modified_variables(&routine.body);
        let mut allows_const = routine.is_pure;
        visit_statements(&routine.body, &mut |statement| allows_const &= !matches!(statement, Statement::Bind { .. }));
        let format_parameter = |&parameter: &VariableId| {
            let is_const = allows_const
                && case.variables[parameter].dimensions.len() < 2
                && !modified_variables.contains(&parameter);
            format!("{}{}", if is_const { "const " } else { "" }, self.format_declaration(parameter))
        };
        let record = routine.record.filter(|_| !routine.is_method).map(|record| self.format_record_parameter(record));
        let parameters: Vec<_> = record.into_iter().chain(routine.parameters.iter().map(format_parameter)).collect();
        let result_type = routine.result.as_ref().map_or("void", |result| format_type(result.0));
        let (name, parameters) = (format!("f{id}_{}", self.unit.index), parameters.join(", "));
        if routine.is_lambda {
            format!("auto {name} = [&]({parameters}) -> {result_type}")
        } else {
            format!("{result_type} {qualifier}{name}({parameters})")
        }
    }

    fn format_qualifier(&self, record: Option<VariableId>) -> String {
        record.map(|record| format!("type{record}_{}::", self.unit.index)).unwrap_or_default()
    }

    fn write_routine(&mut self, id: RoutineId) {
        let routine = &self.unit.case.routines[id];
        if !routine.is_lambda {
            self.select_record_access(routine.record.is_some(), routine.is_method);
        }
        if routine.has_directive && !routine.is_lambda {
            self.write_directive(openacc::format_routine(routine));
        }
        let is_static = !(routine.is_method || routine.is_lambda || routine.has_directive);
        let header =
            self.format_routine_header(id, &self.format_qualifier(routine.record.filter(|_| routine.is_method)));
        self.writer.open_block(format!("{}{header} {{", if is_static { "static " } else { "" }));
        self.write_declarations(&routine.locals);
        self.construct = routine.level.map(|_| Construct::Parallel);
        self.write_block(&routine.body);
        self.construct = None;
        if let Some((_, value)) = &routine.result {
            self.writer.write_line(format!("return {};", self.format_expression(value)));
        }
        self.writer.close_block(if routine.is_lambda { "};" } else { "}" });
    }

    fn format_worker_header(&self, qualifier: &str) -> String {
        let format_parameter = |id: VariableId| match self.unit.case.variables[id].storage {
            Storage::Record => (!self.is_worker_method()).then(|| self.format_record_parameter(id)),
            _ => Some(self.format_declaration(id)),
        };
        let parameters: Vec<_> = self.unit.get_worker_parameters().into_iter().filter_map(format_parameter).collect();
        let name = if self.unit.has_driver() { "compute" } else { "run" };
        format!("void {qualifier}{name}_{}({})", self.unit.index, parameters.join(", "))
    }

    fn write_worker(&mut self) {
        let record = self.get_driver_record();
        self.select_record_access(record.is_some(), self.is_worker_method());
        self.writer.open_block(
            self.format_worker_header(&self.format_qualifier(record.filter(|_| self.is_worker_method()))) + " {",
        );
        let mut variables = self.unit.get_variables(Scope::Worker);
        variables.retain(|&id| !self.unit.case.variables[id].is_dummy());
        self.write_declarations(&variables);
        let (unit, case) = (self.unit, self.unit.case);

        self.write_initializations(&variables);
        for &routine in unit.routines.iter().filter(|&&routine| case.routines[routine].is_lambda) {
            self.write_routine(routine);
        }
        if case.style.has_inner_procedure {
            self.writer.open_block("[&] {");
        }
        self.write_declarations(
            &unit.get_distinct_indices(&case.body, |counted| unit.shared_index_names.contains_key(&counted.index)),
        );
        self.write_block(&case.body);
        if case.style.has_inner_procedure {
            self.writer.close_block("}();");
        }
        self.write_checks(&variables);
        self.writer.close_block("}");
    }

    pub fn write_worker_call(&mut self) {
        let parameters = self.unit.get_worker_parameters().into_iter();
        let arguments = parameters
            .filter_map(|id| Some(self.format_alias_value(id, self.unit.case.variables[id].target.as_ref()?)));
        let name = format!("compute_{}", self.unit.index);
        self.writer.write_line(
            self.format_invocation(&name, self.get_driver_record(), self.is_worker_method(), arguments) + ";",
        );
    }

    fn write_driver(&mut self) {
        let unit = self.unit;
        self.record_access = RecordAccess::Direct;
        self.writer.open_block(format!("void run_{}() {{", unit.index));
        self.write_declarations(&unit.get_variables(Scope::Driver));
        let variables = [unit.get_variables(Scope::Module), unit.get_variables(Scope::Driver)].concat();
        self.write_initializations(&variables);
        self.write_block(&unit.wrap_in_residence());
        self.write_checks(&variables);
        self.writer.close_block("}");
    }
}
