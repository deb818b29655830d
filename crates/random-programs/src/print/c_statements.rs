//! Prints C and C++ statements and expressions.

use super::c::{CPrinter, RecordAccess, format_type};
use super::openacc::{self, DirectiveSyntax};
use super::{
    Dialect, Unit, WORKER, expand_update, get_cycle_label, get_first_element, make_ranges_explicit, needs_parentheses,
};
use crate::directives::Region;
use crate::model::*;

fn get_operator_spelling(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::Remainder => "%",
        Operator::Max => "max",
        Operator::Min => "min",
        Operator::BitAnd => "&",
        Operator::BitOr => "|",
        Operator::BitXor => "^",
        Operator::And => "&&",
        Operator::Or => "||",
        Operator::Less => "<",
        Operator::LessEqual => "<=",
        Operator::Greater => ">",
        Operator::GreaterEqual => ">=",
        Operator::Equal => "==",
        Operator::NotEqual => "!=",
    }
}

impl DirectiveSyntax for CPrinter<'_> {
    fn get_unit(&self) -> &Unit<'_> {
        self.unit
    }

    fn format_clause_item(&self, section: &Reference) -> String {
        let case = self.unit.case;
        let variable = &case.variables[section.variable];
        let name = self.format_name(section.variable);
        if variable.storage == Storage::Record {
            return match self.record_access {
                RecordAccess::Direct => name,
                RecordAccess::Pointer => name + "[0:1]",
                RecordAccess::This => "this[0:1]".into(),
            };
        }
        if section.subscripts.is_empty() && !variable.is_unbounded(case.language) {
            return name;
        }
        let ranges = make_ranges_explicit(case, section).subscripts;
        let Some(Subscript::Range { start: Expression::Integer(start), count, .. }) = ranges.last() else {
            return name + "[0:1]";
        };
        let inner_extents = variable.dimensions.iter().rev().skip(1).map(|dimension| dimension.extent);
        if variable.is_linearized {
            let row_length: i64 = inner_extents.product();
            return format!("{name}[{}:{}]", start * row_length, count * row_length);
        }
        format!("{name}[{start}:{count}]") + &inner_extents.map(|extent| format!("[0:{extent}]")).collect::<String>()
    }

    fn format_reduction_operator(&self, operator: Operator) -> &'static str {
        get_operator_spelling(operator)
    }

    fn format_condition(&self, condition: &Expression) -> String {
        self.format_expression(condition)
    }
}

impl CPrinter<'_> {
    pub fn format_unqualified_name(&self, id: VariableId) -> String {
        let variable = &self.unit.case.variables[id];
        let name = self.unit.get_base_name(id);
        if variable.scope == Scope::Module && variable.record.is_none() {
            format!("{name}_{}", self.unit.index)
        } else {
            name
        }
    }

    fn format_member_prefix(&self, record: VariableId) -> String {
        match self.record_access {
            RecordAccess::Direct => self.format_unqualified_name(record) + ".",
            RecordAccess::Pointer => self.format_unqualified_name(record) + "->",
            RecordAccess::This => String::new(),
        }
    }

    pub fn format_name(&self, id: VariableId) -> String {
        let prefix = self.unit.case.variables[id].record.map(|record| self.format_member_prefix(record));
        prefix.unwrap_or_default() + &self.format_unqualified_name(id)
    }

    /// Formats the element `reference` without the subscripts of its first `omitted_count` dimensions.
    fn format_subscripted_name(&self, reference: &Reference, omitted_count: usize) -> String {
        let case = self.unit.case;
        let variable = &case.variables[reference.variable];
        let name = self.format_name(reference.variable);
        let mut subscripts: Vec<_> =
            reference.get_operands().into_iter().cloned().zip(&variable.dimensions).rev().collect();
        if subscripts.is_empty() {
            return if variable.is_unbounded(case.language) { format!("(*{name})") } else { name };
        }
        if variable.is_linearized {
            let outermost = subscripts.remove(0).0;
            let offset = subscripts.into_iter().fold(outermost, |offset, (subscript, dimension)| {
                Expression::Integer(dimension.extent)
                    .combine(Operator::Multiply, offset)
                    .combine(Operator::Add, subscript)
            });
            return format!("{name}[{}]", self.format_expression(&offset));
        }
        subscripts.truncate(subscripts.len() - omitted_count);
        subscripts.iter().fold(name, |text, subscript| format!("{text}[{}]", self.format_expression(&subscript.0)))
    }

    pub fn format_reference(&self, reference: &Reference) -> String {
        let component = if self.unit.case.variables[reference.variable].is_component { ".x" } else { "" };
        self.format_subscripted_name(reference, 0) + component
    }

    /// Returns the initializer with which the pointer or reference `alias` refers to `target`.
    pub fn format_alias_value(&self, alias: VariableId, target: &Reference) -> String {
        let case = self.unit.case;
        let variable = &case.variables[alias];
        let Some(dimension) = variable.dimensions.first() else {
            return format!(
                "{}{}",
                if variable.is_unbounded(case.language) { "&" } else { "" },
                self.format_reference(target)
            );
        };
        let element = self.format_subscripted_name(&get_first_element(case, target), variable.dimensions.len() - 1);
        let is_vector = case.variables[target.variable].storage == Storage::Vector;
        let address = element.strip_suffix("[0]").filter(|_| !is_vector).map_or(format!("&{element}"), String::from);
        if dimension.lower == 0 { address } else { format!("{address} + {}", -dimension.lower) }
    }

    pub fn format_invocation(
        &self,
        name: &str,
        record: Option<VariableId>,
        is_method: bool,
        arguments: impl Iterator<Item = String>,
    ) -> String {
        let object = record.filter(|_| is_method).map(|record| self.format_member_prefix(record)).unwrap_or_default();
        let record_argument = record.filter(|_| !is_method).map(|record| match self.record_access {
            RecordAccess::This => "*this".into(),
            RecordAccess::Direct if !self.is_cpp() => format!("&{}", self.format_name(record)),
            RecordAccess::Direct | RecordAccess::Pointer => self.format_name(record),
        });
        format!("{object}{name}({})", record_argument.into_iter().chain(arguments).collect::<Vec<_>>().join(", "))
    }

    fn format_call(&self, call: &Call) -> String {
        let case = self.unit.case;
        let routine = &case.routines[call.routine];
        let arguments = call.arguments.iter().zip(&routine.parameters).map(|(argument, &parameter)| match argument {
            Expression::Load(target) if case.variables[parameter].is_alias() => {
                self.format_alias_value(parameter, target)
            }
            _ => self.format_expression(argument),
        });
        self.format_invocation(
            &format!("f{}_{}", call.routine, self.unit.index),
            routine.record,
            routine.is_method,
            arguments,
        )
    }

    fn format_operand(&self, parent: Operator, operand: &Expression, is_left: bool) -> String {
        let text = self.format_expression(operand);
        if needs_parentheses(parent, operand, is_left) { format!("({text})") } else { text }
    }

    pub fn format_expression(&self, expression: &Expression) -> String {
        let case = self.unit.case;
        let format_unary_operand = |operand| self.format_operand(Operator::BitAnd, operand, false);
        match expression {
            Expression::Integer(value) => value.to_string(),
            Expression::Logical(value) => value.to_string(),
            Expression::Load(reference) => self.format_reference(reference),
            Expression::Binary(operator @ (Operator::Max | Operator::Min), left, right) => {
                let (name, result_type) = (get_operator_spelling(*operator), case.get_type(expression));
                let [left, right] = [left, right].map(|operand| self.format_operand(Operator::Less, operand, false));
                match result_type {
                    Type::Real32 => format!("f{name}f({left}, {right})"),
                    Type::Real64 => format!("f{name}({left}, {right})"),
                    _ if self.is_cpp() => format!("std::{name}<{}>({left}, {right})", format_type(result_type)),
                    _ => format!(
                        "({left} {} {right} ? {left} : {right})",
                        if *operator == Operator::Max { '>' } else { '<' }
                    ),
                }
            }
            Expression::Binary(operator, left, right) => {
                let (left, right) =
                    (self.format_operand(*operator, left, true), self.format_operand(*operator, right, false));
                format!("{left} {} {right}", get_operator_spelling(*operator))
            }
            Expression::Not(operand) => format!("!{}", format_unary_operand(operand)),
            Expression::Abs(operand) => match case.get_type(expression) {
                Type::Real32 => format!("fabsf({})", self.format_expression(operand)),
                Type::Real64 => format!("fabs({})", self.format_expression(operand)),
                Type::Int64 => format!("labs({})", self.format_expression(operand)),
                Type::Int32 => format!("abs({})", self.format_expression(operand)),
                _ => format_unary_operand(operand),
            },
            Expression::Convert(result_type, operand) => {
                format!("({}){}", format_type(*result_type), format_unary_operand(operand))
            }
            Expression::Conditional(operands) => {
                let [condition, taken, other] = operands.each_ref().map(|operand| self.format_expression(operand));
                format!("({condition} ? {taken} : {other})")
            }
            Expression::Call(call) => self.format_call(call),
            Expression::ConstructedMember(object) => self.format_name(*object) + ".padding",
            Expression::Extent(..) | Expression::Reduce(..) => unreachable!("only Fortran has array intrinsics"),
        }
    }

    pub fn write_directive(&mut self, directive: impl AsRef<str>) {
        if self.unit.dialect == Dialect::Offloaded {
            self.writer.write_line(format!("#pragma acc {}", directive.as_ref()));
        }
    }

    pub fn write_block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.write_statement(statement));
    }

    fn write_braced_block(&mut self, block: &[Statement]) {
        self.writer.open_block("{");
        self.write_block(block);
        self.writer.close_block("}");
    }

    fn write_update(&mut self, update: &Update) {
        if update.is_atomic {
            self.write_directive("atomic update");
        }
        let target = self.format_reference(&update.target);
        let line = match expand_update(update) {
            (Some(condition), value) => {
                format!("if ({}) {target} = {};", self.format_expression(&condition), self.format_expression(&value))
            }
            _ if update.form == UpdateForm::Idiomatic => {
                format!(
                    "{target} {}= {};",
                    get_operator_spelling(update.operator),
                    self.format_expression(&update.value)
                )
            }
            (None, value) => format!("{target} = {};", self.format_expression(&value)),
        };
        self.writer.write_line(line);
    }

    fn write_statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign { target, value, .. } => {
                self.writer.write_line(format!(
                    "{} = {};",
                    self.format_reference(target),
                    self.format_expression(value)
                ));
            }
            Statement::Update(update) => self.write_update(update),
            Statement::If { condition, branches } => {
                self.writer.open_block(format!("if ({}) {{", self.format_expression(condition)));
                self.write_block(&branches[0]);
                if !branches[1].is_empty() {
                    self.writer.reopen_block("} else {");
                    self.write_block(&branches[1]);
                }
                self.writer.close_block("}");
            }
            Statement::Select { selector, branches } => {
                self.writer.open_block(format!("switch ({}) {{", self.format_expression(selector)));
                for (value, branch) in branches.iter().enumerate() {
                    self.writer.reopen_block(if value + 1 == branches.len() {
                        "default:".into()
                    } else {
                        format!("case {value}:")
                    });
                    self.write_block(branch);
                    self.writer.write_line("break;");
                }
                self.writer.close_block("}");
            }
            Statement::Loop(counted) => {
                if let Some(directive) = openacc::format_loop(self, counted, self.construct) {
                    self.write_directive(directive);
                }
                self.write_loop(counted);
            }
            Statement::Jump { jump, condition } => {
                let keyword = match jump {
                    Jump::Exit => "break".into(),
                    Jump::Cycle => self.cycle_label.map_or("continue".into(), |label| format!("goto next{label}")),
                };
                self.writer.write_line(format!("if ({}) {keyword};", self.format_expression(condition)));
            }
            Statement::Call(call) if call.routine == WORKER => self.write_worker_call(),
            Statement::Call(call) => self.writer.write_line(self.format_call(call) + ";"),
            Statement::Bind { alias, target, body } => {
                self.writer.open_block("{");
                self.writer.write_line(format!(
                    "{} = {};",
                    self.format_declaration(*alias),
                    self.format_alias_value(*alias, target)
                ));
                self.write_block(body);
                self.writer.close_block("}");
            }
            Statement::Reallocate { .. } => unreachable!("only Fortran reallocates on assignment"),
            Statement::Advance(pointer) => self.writer.write_line(self.format_name(*pointer) + "++;"),
            Statement::Region(region) => self.write_region(region),
            Statement::Data(data) => {
                let (entry, exit) = openacc::format_data_region(self, &data.clauses, data.is_structured);
                self.write_directive(entry);
                self.write_braced_block(&data.body);
                exit.into_iter().for_each(|exit| self.write_directive(exit));
            }
            Statement::Transfer(transfer) => self.write_directive(openacc::format_transfer(self, transfer)),
        }
    }

    fn write_region(&mut self, region: &Region) {
        self.construct = Some(region.construct);
        self.write_directive(openacc::format_region(self, region));
        match &region.body[..] {
            [Statement::Loop(counted)] if region.is_combined => self.write_loop(counted),
            body => self.write_braced_block(body),
        }
        if let Some(queue) = region.launch.queue {
            self.write_directive(format!("wait({queue})"));
        }
        self.construct = None;
    }

    /// Returns the header and the body of `counted` as a loop over a pointer or a range, if it can be one.
    fn format_element_loop<'a>(&self, counted: &'a Loop) -> Option<(String, &'a Block)> {
        let case = self.unit.case;
        let [Statement::Bind { alias, target, body }] = &counted.body[..] else { return None };
        let (Expression::Integer(first), Expression::Integer(limit)) = (&counted.first, &counted.limit) else {
            return None;
        };
        let is_indexed = target.subscripts == [Subscript::Index(Expression::load(counted.index))];
        if !counted.iterates_by_pointer || counted.form != LoopForm::Counted || !is_indexed {
            return None;
        }
        let (declaration, name, array) =
            (self.format_declaration(*alias), self.format_name(*alias), self.format_name(target.variable));
        let variable = &case.variables[target.variable];
        let end = limit + i64::from(counted.comparison == Operator::LessEqual);
        if !case.variables[*alias].is_unbounded(case.language) {
            let is_range = variable.storage == Storage::Vector || !variable.is_unbounded(case.language);
            return (is_range && (*first, end) == (0, variable.get_element_count()))
                .then(|| (format!("for ({declaration} : {array})"), body));
        }
        let start = if variable.storage == Storage::Vector { array + ".data()" } else { array };
        let comparison = if counted.comparison == Operator::NotEqual { "!=" } else { "<" };
        Some((format!("for ({declaration} = {start} + {first}; {name} {comparison} {start} + {end}; {name}++)"), body))
    }

    /// Writes `counted` and the loop that is collapsed with it, without their directive.
    fn write_loop(&mut self, counted: &Loop) {
        let name = self.format_name(counted.index);
        let is_declared = self.unit.shared_index_names.contains_key(&counted.index);
        let declarator = if is_declared { name.clone() } else { self.format_declaration(counted.index) };
        let initialization = format!("{declarator} = {}", self.format_expression(&counted.first));
        let condition =
            self.format_expression(&Expression::load(counted.index).combine(counted.comparison, counted.limit.clone()));
        let increment = match counted.step {
            1 => name + "++",
            -1 => format!("--{name}"),
            step => format!("{name} {}= {}", if step < 0 { '-' } else { '+' }, step.abs()),
        };
        let (header, body) = match counted.form {
            LoopForm::While => {
                self.writer.open_block("{");
                (format!("{initialization};\nwhile ({condition})"), &counted.body)
            }
            _ => self
                .format_element_loop(counted)
                .unwrap_or((format!("for ({initialization}; {condition}; {increment})"), &counted.body)),
        };
        self.writer.open_block(header + " {");
        self.write_declarations(&self.unit.get_declared_privates(counted));
        if let [_, inner] = openacc::get_collapsed_loops(counted)[..] {
            self.write_loop(inner);
        } else {
            let outer_label = std::mem::replace(&mut self.cycle_label, get_cycle_label(self.unit.case, counted));
            self.write_block(body);
            if let Some(label) = std::mem::replace(&mut self.cycle_label, outer_label) {
                self.writer.write_line(format!("next{label}:;"));
            }
        }
        if counted.form == LoopForm::While {
            self.writer.write_line(increment + ";");
            self.writer.close_block("}");
        }
        self.writer.close_block("}");
    }
}
