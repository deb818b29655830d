//! Prints Fortran statements and expressions.

use super::fortran::{FortranPrinter, format_type, get_kind};
use super::openacc::{self, DirectiveSyntax};
use super::{Unit, WORKER, expand_update, get_cycle_label, make_ranges_explicit, needs_parentheses};
use crate::directives::*;
use crate::model::*;

fn get_operator_spelling(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::Remainder => "mod",
        Operator::Max => "max",
        Operator::Min => "min",
        Operator::BitAnd => "iand",
        Operator::BitOr => "ior",
        Operator::BitXor => "ieor",
        Operator::And => ".and.",
        Operator::Or => ".or.",
        Operator::Less => "<",
        Operator::LessEqual => "<=",
        Operator::Greater => ">",
        Operator::GreaterEqual => ">=",
        Operator::Equal => "==",
        Operator::NotEqual => "/=",
    }
}

impl DirectiveSyntax for FortranPrinter<'_> {
    fn get_unit(&self) -> &Unit<'_> {
        self.unit
    }

    fn format_clause_item(&self, section: &Reference) -> String {
        let case = self.unit.case;
        let is_unbounded = case.variables[section.variable].is_unbounded(case.language);
        self.format_subscripted_name(&if is_unbounded { make_ranges_explicit(case, section) } else { section.clone() })
    }

    fn format_reduction_operator(&self, operator: Operator) -> &'static str {
        get_operator_spelling(operator)
    }

    fn format_condition(&self, condition: &Expression) -> String {
        self.format_expression(condition)
    }
}

impl FortranPrinter<'_> {
    pub fn format_name(&self, id: VariableId) -> String {
        let prefix = self.unit.case.variables[id].record.map(|record| self.unit.get_base_name(record) + "%");
        prefix.unwrap_or_default() + &self.unit.get_base_name(id)
    }

    fn format_subscripted_name(&self, reference: &Reference) -> String {
        let variable = &self.unit.case.variables[reference.variable];
        let format_subscript = |(subscript, dimension): (&Subscript, &Dimension)| match subscript {
            Subscript::Index(index) => self.format_expression(index),
            Subscript::Range { start, count, stride } => {
                let is_complete =
                    *start == Expression::Integer(dimension.lower) && (*count, *stride) == (dimension.extent, 1);
                if is_complete && !variable.is_unbounded(self.unit.case.language) {
                    return ":".into();
                }
                let end = self.format_expression(&start.clone().add_constant((count - 1) * stride));
                let stride = if *stride == 1 { String::new() } else { format!(":{stride}") };
                format!("{}:{end}{stride}", self.format_expression(start))
            }
        };
        let subscripts: Vec<_> = reference.subscripts.iter().zip(&variable.dimensions).map(format_subscript).collect();
        let name = self.format_name(reference.variable);
        if subscripts.is_empty() { name } else { format!("{name}({})", subscripts.join(", ")) }
    }

    pub fn format_reference(&self, reference: &Reference) -> String {
        let component = if self.unit.case.variables[reference.variable].is_component { "%x" } else { "" };
        self.format_subscripted_name(reference) + component
    }

    fn format_converted(&self, expression: &Expression, result_type: Type) -> String {
        let text = self.format_expression(expression);
        if self.unit.case.get_type(expression) == result_type {
            return text;
        }
        format!("{}({text}, {})", if result_type.is_real() { "real" } else { "int" }, get_kind(result_type))
    }

    fn format_call(&self, call: &Call) -> String {
        let case = self.unit.case;
        let routine = &case.routines[call.routine];
        let record = routine.record.map(|record| self.format_name(record));
        let format_argument = |(argument, &parameter): (_, &VariableId)| {
            self.format_converted(argument, case.variables[parameter].element_type)
        };
        let arguments = call.arguments.iter().zip(&routine.parameters).map(format_argument);
        let arguments: Vec<_> = record.clone().filter(|_| !routine.is_method).into_iter().chain(arguments).collect();
        let object = record.filter(|_| routine.is_method).map(|record| record + "%").unwrap_or_default();
        format!("{object}f{}({})", call.routine, arguments.join(", "))
    }

    pub fn format_expression(&self, expression: &Expression) -> String {
        let case = self.unit.case;
        match expression {
            Expression::Integer(value) => value.to_string(),
            Expression::Logical(value) => format!(".{value}."),
            Expression::Load(reference) => self.format_reference(reference),
            Expression::Binary(operator, left, right) => {
                let spelling = get_operator_spelling(*operator);
                if spelling.starts_with(char::is_alphabetic) {
                    let [left, right] =
                        [left, right].map(|operand| self.format_converted(operand, case.get_type(expression)));
                    return format!("{spelling}({left}, {right})");
                }
                let [left, right] = [(left, true), (right, false)].map(|(operand, is_left)| {
                    let is_intrinsic = matches!(**operand, Expression::Binary(inner, ..) if get_operator_spelling(inner).starts_with(char::is_alphabetic));
                    let text = self.format_expression(operand);
                    if !is_intrinsic && needs_parentheses(*operator, operand, is_left) { format!("({text})") } else { text }
                });
                format!("{left} {spelling} {right}")
            }
            Expression::Not(operand) => format!(".not. ({})", self.format_expression(operand)),
            Expression::Abs(operand) => format!("abs({})", self.format_expression(operand)),
            Expression::Convert(result_type, operand) if case.get_type(operand) == *result_type => {
                format!("({})", self.format_expression(operand))
            }
            Expression::Convert(result_type, operand) => self.format_converted(operand, *result_type),
            Expression::Conditional(operands) => {
                let [taken, other] =
                    [1, 2].map(|index| self.format_converted(&operands[index], case.get_type(expression)));
                format!("merge({taken}, {other}, {})", self.format_expression(&operands[0]))
            }
            Expression::Call(call) => self.format_call(call),
            Expression::ConstructedMember(_) => unreachable!("only C++ has constructors"),
            Expression::Extent(variable, axis) => format!("size({}, {})", self.format_name(*variable), axis + 1),
            Expression::Reduce(operator, _, operand) => {
                let intrinsic = match operator {
                    Operator::Max => "maxval",
                    Operator::Min => "minval",
                    Operator::And => "all",
                    Operator::Or => "any",
                    _ if case.get_type(operand) == Type::Logical => "count",
                    _ => "sum",
                };
                format!("{intrinsic}({})", self.format_expression(operand))
            }
        }
    }

    /// Returns the element of the rank-1 `section` at the zero-based position `FORALL_INDEX`.
    fn select_element(&self, section: &Reference) -> Reference {
        let mut element = make_ranges_explicit(self.unit.case, section);
        for subscript in &mut element.subscripts {
            if let Subscript::Range { start, stride, .. } = subscript {
                let position = Expression::load(FORALL_INDEX);
                let offset = if *stride == 1 {
                    position
                } else {
                    Expression::Integer(*stride).combine(Operator::Multiply, position)
                };
                *subscript = Subscript::Index(start.clone().combine(Operator::Add, offset));
            }
        }
        element
    }

    fn select_elements(&self, expression: &mut Expression) {
        match expression {
            Expression::Load(reference) => *reference = self.select_element(reference),
            Expression::Call(_) | Expression::Reduce(..) => {}
            _ => expression.get_operands_mut().into_iter().for_each(|operand| self.select_elements(operand)),
        }
    }

    /// Returns `statement` as a `forall` statement, if the style asks for that and it assigns a section of rank 1.
    fn format_forall(&self, statement: &Statement) -> Option<String> {
        let case = self.unit.case;
        let Statement::Assign { target, value, mask } = statement else { return None };
        let [count] = case.get_shape(target)[..] else { return None };
        let is_pure = case
            .get_called_routines(std::slice::from_ref(statement))
            .iter()
            .all(|&routine| case.routines[routine].is_pure);
        if !case.style.uses_forall || case.language == Language::Cuf || target.subscripts.is_empty() || !is_pure {
            return None;
        }
        let format_element = |expression: &Expression| {
            let mut element = expression.clone();
            self.select_elements(&mut element);
            self.format_expression(&element)
        };
        let mask = mask.as_ref().map(|mask| format!(", {}", format_element(mask))).unwrap_or_default();
        let (index, target) = (self.format_name(FORALL_INDEX), self.format_reference(&self.select_element(target)));
        Some(format!("forall ({index} = 0:{}{mask}) {target} = {}", count - 1, format_element(value)))
    }

    pub fn write_directive(&mut self, directive: impl AsRef<str>) {
        if self.is_offloaded() {
            self.writer.write_line(format!("!$acc {}", directive.as_ref()));
        }
    }

    pub fn write_block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.write_statement(statement));
    }

    fn write_statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign { .. } if let Some(text) = self.format_forall(statement) => self.writer.write_line(text),
            Statement::Reallocate { array, length } => {
                let name = self.format_name(*array);
                self.writer.write_line(format!("deallocate ({name})"));
                length.iter().for_each(|length| self.writer.write_line(format!("allocate ({name}({length}))")));
            }
            Statement::Assign { target, value, mask } => {
                let mask =
                    mask.as_ref().map(|mask| format!("where ({}) ", self.format_expression(mask))).unwrap_or_default();
                self.writer.write_line(format!(
                    "{mask}{} = {}",
                    self.format_reference(target),
                    self.format_expression(value)
                ));
            }
            Statement::Update(update) => {
                if update.is_atomic {
                    self.write_directive("atomic update");
                }
                let (condition, value) = expand_update(update);
                let guard = condition
                    .map(|condition| format!("if ({}) ", self.format_expression(&condition)))
                    .unwrap_or_default();
                self.writer.write_line(format!(
                    "{guard}{} = {}",
                    self.format_reference(&update.target),
                    self.format_expression(&value)
                ));
            }
            Statement::If { condition, branches } => {
                self.writer.open_block(format!("if ({}) then", self.format_expression(condition)));
                self.write_block(&branches[0]);
                if !branches[1].is_empty() {
                    self.writer.reopen_block("else");
                    self.write_block(&branches[1]);
                }
                self.writer.close_block("end if");
            }
            Statement::Select { selector, branches } => {
                self.writer.open_block(format!("select case ({})", self.format_expression(selector)));
                for (value, branch) in branches.iter().enumerate() {
                    self.writer.reopen_block(if value + 1 == branches.len() {
                        "case default".into()
                    } else {
                        format!("case ({value})")
                    });
                    self.write_block(branch);
                }
                self.writer.close_block("end select");
            }
            Statement::Loop(counted) => {
                if let Some(directive) = openacc::format_loop(self, counted, self.construct) {
                    self.write_directive(directive);
                }
                self.write_loop(counted);
            }
            Statement::Jump { jump, condition } => {
                let keyword = match jump {
                    Jump::Exit => "exit".into(),
                    Jump::Cycle => self.cycle_label.map_or("cycle".into(), |label| format!("goto {label}")),
                };
                self.writer.write_line(format!("if ({}) {keyword}", self.format_expression(condition)));
            }
            Statement::Call(call) if call.routine == WORKER => self.write_worker_call(),
            Statement::Call(call) => self.writer.write_line(format!("call {}", self.format_call(call))),
            Statement::Bind { alias, target, body } => {
                self.writer.open_block(format!(
                    "associate ({} => {})",
                    self.format_name(*alias),
                    self.format_reference(target)
                ));
                self.write_block(body);
                self.writer.close_block("end associate");
            }
            Statement::Advance(_) => unreachable!("only C has pointer arithmetic"),
            Statement::Region(region) => self.write_region(region),
            Statement::Data(data) => {
                let (entry, exit) = openacc::format_data_region(self, &data.clauses, data.is_structured);
                self.write_directive(entry);
                self.write_block(&data.body);
                self.write_directive(exit.unwrap_or("end data".into()));
            }
            Statement::Transfer(transfer) => self.write_directive(openacc::format_transfer(self, transfer)),
        }
    }

    fn write_cuf_directive(&mut self, region: &Region, counted: &Loop) {
        let is_nest = counted.schedule.is_collapsed;
        let [grid, block] = [region.launch.gang_count, region.launch.vector_length].map(|size| match size {
            Some(size) if is_nest => format!("({size}, {})", region.launch.worker_count.unwrap_or(1)),
            Some(size) => size.to_string(),
            None => "*".into(),
        });
        let mut text = format!("!$cuf kernel do{} <<<{grid}, {block}>>>", if is_nest { "(2)" } else { "" });
        if counted.form == LoopForm::Counted {
            text += &openacc::format_reduction_clauses(self, counted, "reduce");
        }
        self.writer.write_line(text);
    }

    fn write_region(&mut self, region: &Region) {
        self.construct = Some(region.construct);
        if region.construct.is_openacc() {
            self.write_directive(openacc::format_region(self, region));
        }
        match &region.body[..] {
            [Statement::Loop(counted)] if region.is_combined => self.write_loop(counted),
            [Statement::Loop(counted)] if region.construct == Construct::CufLoop && self.is_offloaded() => {
                self.write_cuf_directive(region, counted);
                self.write_loop(counted);
            }
            body => self.write_block(body),
        }
        if region.construct.is_openacc() && !region.is_combined {
            self.write_directive(format!("end {}", openacc::get_construct_name(region.construct)));
        }
        if let Some(queue) = region.launch.queue {
            self.write_directive(format!("wait({queue})"));
        }
        if self.has_managed_data() {
            self.writer.write_line("status = cudaDeviceSynchronize()");
        }
        self.construct = None;
    }

    fn format_limits(&self, counted: &Loop, separator: &str) -> String {
        let step = if counted.step == 1 { String::new() } else { format!("{separator}{}", counted.step) };
        let [first, limit] = [&counted.first, &counted.limit].map(|limit| self.format_expression(limit));
        format!("{} = {first}{separator}{limit}{step}", self.format_name(counted.index))
    }

    fn format_concurrent_header(&self, nest: &[&Loop], has_type_spec: bool) -> String {
        let innermost = nest[nest.len() - 1];
        let mut items: Vec<_> = nest.iter().map(|counted| self.format_limits(counted, ":")).collect();
        items.extend(innermost.mask.as_ref().map(|mask| self.format_expression(mask)));
        if !self.is_offloaded() {
            return format!("do concurrent ({})", items.join(", "));
        }
        let index_type = self.unit.case.variables[innermost.index].element_type;
        let type_spec = if has_type_spec { format_type(index_type) + " :: " } else { String::new() };
        let privates = openacc::format_private_clauses(
            self,
            &innermost.schedule.privates,
            &innermost.body,
            ["local", "local_init"],
        );
        let reductions = openacc::format_reduction_clauses(self, nest[0], "reduce");
        format!("do concurrent ({type_spec}{}){privates}{reductions}", items.join(", "))
    }

    /// Writes `counted` and the loop that is collapsed with it, without their directive.
    fn write_loop(&mut self, counted: &Loop) {
        let nest = openacc::get_collapsed_loops(counted);
        let innermost = nest[nest.len() - 1];
        match counted.form {
            LoopForm::Counted => {
                for member in &nest {
                    self.writer.open_block(format!("do {}", self.format_limits(member, ", ")));
                }
                self.write_loop_body(innermost);
                nest.iter().for_each(|_| self.writer.close_block("end do"));
            }
            LoopForm::Concurrent { has_type_spec } => {
                self.writer.open_block(self.format_concurrent_header(&nest, has_type_spec));
                self.write_loop_body(innermost);
                self.writer.close_block("end do");
            }
            LoopForm::While => {
                let (name, index) = (self.format_name(counted.index), Expression::load(counted.index));
                self.writer.open_block("block");
                self.write_declaration(counted.index, "");
                self.writer.write_line(format!("{name} = {}", self.format_expression(&counted.first)));
                let condition = index.clone().combine(counted.comparison, counted.limit.clone());
                self.writer.open_block(format!("do while ({})", self.format_expression(&condition)));
                self.write_loop_body(counted);
                self.writer
                    .write_line(format!("{name} = {}", self.format_expression(&index.add_constant(counted.step))));
                self.writer.close_block("end do");
                self.writer.close_block("end block");
            }
        }
    }

    fn write_loop_body(&mut self, counted: &Loop) {
        let locals = self.unit.get_declared_privates(counted);
        let outer_label = std::mem::replace(&mut self.cycle_label, get_cycle_label(self.unit.case, counted));
        if locals.is_empty() {
            self.write_block(&counted.body);
        } else {
            self.writer.open_block("block");
            locals.into_iter().for_each(|local| self.write_declaration(local, ""));
            self.write_block(&counted.body);
            self.writer.close_block("end block");
        }
        if let Some(label) = std::mem::replace(&mut self.cycle_label, outer_label) {
            self.writer.write_line(format!("{label} continue"));
        }
    }
}
