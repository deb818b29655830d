//! Copies of values that contain a recursive type, which is one with an allocatable component of its own type.
//!
//! gfortran copies only the first level of such a component, and shares the deeper levels with the source. After each
//! copy, the runtime duplicates what the two still share. gfortran also frees shared levels along with its own
//! temporaries, so an expression that would make one is evaluated into a variable first.

use std::collections::HashMap;

use fortlift_abi::host::{AllocationRow, Polymorphism};
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_gfortran::layout::hash_type_name;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};
use indexmap::IndexMap;

use crate::emit::table;
use crate::expressions::{Access, Changes};
use crate::generator::Generator;
use crate::plan::{Action, Plan, Space, View};
use crate::spelling::{deferred, dimensions, splice};

/// A variable that holds a value to copy.
struct Source {
    text: Text,
    view: View,
}

/// Whether `intrinsic` only selects and rearranges the elements of its arguments.
fn is_rearrangement(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Cshift | Eoshift | Merge | Pack | Reshape | Spread | Transpose | Unpack)
}

/// Whether `expr` is an array constructor without an implied `do`.
fn is_plain_list(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Array { items, .. } if items.iter().all(|item| matches!(item, Item::Expr(_))))
}

impl Generator<'_> {
    pub(crate) fn find_recursive_types(&mut self) {
        let program = self.program;
        for id in (0..program.symbols.len() as u32).map(SymbolId) {
            let components = program[id].derived_type().into_iter().flat_map(|definition| &definition.components);
            let mut variables = components.filter_map(|component| program[*component].variable());
            if variables.any(|component| component.allocatable && component.ty == Type::Derived(id)) {
                self.recursive_types.insert(id);
            }
        }
    }

    /// Returns an error for each allocatable component of this file that has the class of its own type. gfortran 12
    /// overflows its stack on such a type, and so reports no location.
    pub(crate) fn list_crash_causes(&self) -> Vec<Diagnostic> {
        let (program, mut errors) = (self.program, Vec::new());
        for id in program.scopes.iter().flat_map(|scope| &scope.declared) {
            let Some(definition) = program[*id].derived_type() else { continue };
            for component in definition.components.iter().map(|component| &program[*component]) {
                if !component.span.is_none()
                    && component.variable().is_some_and(|it| it.allocatable && it.ty == Type::Class(*id))
                {
                    let (name, ty) = (&component.name, &program[*id].name);
                    let title =
                        format!("gfortran crashes on `{name}`, an allocatable `class({ty})` component of `{ty}`");
                    let help = format!(
                        "declare `{name}` as `type({ty})` or as a pointer, or set FORTLIFT_GFORTRAN to a newer gfortran"
                    );
                    errors.push(Diagnostic::error(UNSUPPORTED, component.span, title, help));
                }
            }
        }
        errors
    }

    /// Whether a value of `ty` contains a recursive type. `deep_copy` rejects those with device components.
    pub(crate) fn contains_recursive_type(&self, ty: Type) -> bool {
        let is_recursive = |ty: Type| ty.derived().is_some_and(|id| self.recursive_types.contains(&id));
        !self.recursive_types.is_empty()
            && (is_recursive(ty) || self.program.any_component(ty, &|it| !it.pointer && is_recursive(it.ty)))
            && !self.may_own_device_data(ty)
    }

    /// Whether evaluating `expr`, which is not a variable, copies a variable that contains a recursive type.
    fn copies_recursive_variable(&self, expr: &Expr) -> bool {
        let is_copy = match &expr.kind {
            ExprKind::Paren(_) | ExprKind::Array { .. } | ExprKind::Structure(_) => true,
            ExprKind::Intrinsic(intrinsic, _) => is_rearrangement(*intrinsic),
            _ => false,
        };
        let is_copied = |operand: &Expr| {
            self.contains_recursive_type(operand.ty) && operand.root().is_some()
                || self.copies_recursive_variable(operand)
        };
        is_copy && self.contains_recursive_type(expr.ty) && expr.children().into_iter().any(is_copied)
    }

    fn reject_recursive_copy(&mut self, value: &Expr, context: &str) {
        let what = format!("copying `{}`, which contains a recursive type, {context}", self.shown(value.span));
        self.unsupported(value.span, what, "copy one object at a time, by an assignment in a `do` loop");
    }

    /// Evaluates `expr` into a variable if gfortran would copy a recursive type within it, and returns the variable.
    pub(crate) fn evaluate_recursive_expression(&mut self, plan: &mut Plan, expr: &Expr) -> Option<Text> {
        if self.recursive_types.is_empty() || !self.copies_recursive_variable(expr) {
            return None;
        }
        Some(self.evaluate_into_variable(plan, expr).text)
    }

    /// Declares an allocatable with the type and rank of `like`.
    pub(crate) fn declare_allocatable(&mut self, plan: &mut Plan, like: &Expr) -> String {
        let declaration = format!("{}, allocatable", self.type_text(like.ty, like.span));
        self.temporary(plan, declaration, &deferred(like.rank))
    }

    /// Returns `value` as a variable: itself if the runtime can describe it, and otherwise a copy.
    fn get_source(&mut self, plan: &mut Plan, value: &Expr) -> Source {
        if !self.is_viewable(value) || self.varies(plan, value) {
            return self.evaluate_into_variable(plan, value);
        }
        Source { text: self.text_for(plan, value, Access::Name), view: self.view(plan, value) }
    }

    /// Returns a new variable that holds `value`, and shares no allocation with another.
    fn evaluate_into_variable(&mut self, plan: &mut Plan, value: &Expr) -> Source {
        if plan.in_specification || !self.allows_statements {
            self.reject_recursive_copy(value, "where no statement can be added,");
        } else if self.varies(plan, value) {
            self.reject_recursive_copy(value, "for each index of an implied `do` or a `forall`,");
        }
        // Parentheses reset the lower bounds of an array.
        if let ExprKind::Paren(operand) = &value.kind
            && (value.rank == 0 || !matches!(value.ty, Type::Derived(_)))
        {
            return self.evaluate_into_variable(plan, operand);
        }
        let name = match value.ty {
            Type::Derived(_) => self.holder(plan, value, value.rank),
            _ => self.declare_allocatable(plan, value),
        };
        let mut copies = Vec::new();
        let mut addresses = None;
        match &value.kind {
            _ if self.is_viewable(value) => {
                let (text, source) = (self.text_for(plan, value, Access::Name), self.view(plan, value));
                plan.statement(text![&name, " = ", text]);
                copies.push((Text::from(&name), source, value));
            }
            ExprKind::Structure(_) => {
                let mut changes = Changes::new();
                let mut assignments = Vec::new();
                for (component, operand) in self.list_component_values(value) {
                    let is_null = matches!(operand.kind, ExprKind::Intrinsic(Intrinsic::Null, _));
                    let copied = self.variable(Some(component)).filter(|it| !it.pointer && !is_null);
                    let Some(copied) = copied.filter(|_| self.contains_recursive_type(operand.ty)) else {
                        self.note_change(plan, &mut changes, operand, Access::Name);
                        continue;
                    };
                    let (source, copy) = (self.get_source(plan, operand), text![&name, "%", self.name_of(component)]);
                    // In a constructor, gfortran would read an operand that is not allocated.
                    if copied.allocatable {
                        changes.push((operand.span, text![self.intrinsic("null"), "()"]));
                        assignments.push(text!["if (", &source.view, "%base /= 0) ", &copy, " = ", source.text]);
                    } else {
                        changes.push((operand.span, source.text));
                    }
                    copies.push((copy, source.view, operand));
                }
                plan.statement(text![&name, " = ", splice(value.span, changes).unwrap_or(value.span.into())]);
                assignments.into_iter().for_each(|assignment| plan.statement(assignment));
            }
            ExprKind::Call(call) if self.returns_pointer(call) => {
                let text = self.value(plan, value);
                let declaration = format!("{}, pointer", self.type_text(value.ty, value.span));
                let pointer = self.temporary(plan, declaration, &deferred(value.rank));
                plan.statement(text![&pointer, " => ", text]);
                plan.statement(format!("{name} = {pointer}"));
                let source = self.view_of_text(plan, pointer.into(), Space::Host, self.label(value));
                copies.push((Text::from(&name), source, value));
            }
            _ if value.root().is_some() || self.copies_recursive_variable(value) || is_plain_list(value) => {
                if !matches!(value.ty, Type::Derived(_)) {
                    self.reject_recursive_copy(value, "as a polymorphic expression,");
                }
                let text = self.spell_element_addresses(plan, value);
                let holder = self.temporary(plan, "integer(8), allocatable", &deferred(value.rank));
                plan.statement(text![&holder, " = ", text]);
                if value.rank > 0 {
                    let size = self.intrinsic("size");
                    let extents = dimensions(value.rank, |dim| format!("{size}({holder}, {dim}, 8)"));
                    plan.statement(format!("allocate({name}{extents})"));
                }
                addresses = Some(holder);
            }
            // gfortran moves a function's result.
            _ => {
                let text = self.value(plan, value);
                plan.statement(text![&name, " = ", text]);
            }
        }
        for (copy, source, operand) in copies {
            let first = plan.actions.len();
            let copy = self.view_of_text(plan, copy, Space::Host, self.label(operand));
            let unshare = self.call_unshare(&copy, &source, operand);
            plan.statement(unshare);
            // An operand that is not allocated leaves its component unallocated.
            plan.guard_from(first, text![&source, "%base /= 0"]);
        }
        let view = self.view_of_text(plan, name.as_str().into(), Space::Host, self.label(value));
        if let Some(addresses) = addresses {
            let arguments = text![&view, ", [", addresses, "], ", self.spell_allocation_table(value)];
            plan.statement(text!["call ", self.runtime("gather"), "(", arguments, ")"]);
        }
        Source { text: name.into(), view }
    }

    /// Returns the operands of a structure constructor, each with its component.
    fn list_component_values<'e>(&self, constructor: &'e Expr) -> Vec<(SymbolId, &'e Expr)> {
        let (program, ExprKind::Structure(operands)) = (self.program, &constructor.kind) else { return Vec::new() };
        let components =
            constructor.ty.derived().and_then(|id| program[id].derived_type()).map_or(&[][..], |it| &it.components);
        let mut values = Vec::new();
        for (component, operand) in components.iter().zip(operands) {
            match operand {
                // Analysis groups the inherited components in a constructor of the parent type.
                Some(parent) if parent.span == constructor.span => values.extend(self.list_component_values(parent)),
                Some(operand) if !operand.span.is_none() => values.push((*component, operand)),
                _ => {}
            }
        }
        values
    }

    /// Returns `value` as an integer expression of the same shape, which gives the address of each element.
    fn spell_element_addresses(&mut self, plan: &mut Plan, value: &Expr) -> Text {
        let variable = match &value.kind {
            ExprKind::Paren(operand) => return self.spell_element_addresses(plan, operand),
            ExprKind::Array { items, .. } => {
                return text!["[integer(8) :: ", self.spell_item_addresses(plan, items), "]"];
            }
            ExprKind::Intrinsic(intrinsic, args) if is_rearrangement(*intrinsic) => {
                let mut changes = Changes::new();
                for arg in args.iter().flatten() {
                    if arg.ty.derived().is_some() {
                        changes.push((arg.span, self.spell_element_addresses(plan, arg)));
                    } else {
                        self.note_change(plan, &mut changes, arg, Access::Read);
                    }
                }
                return splice(value.span, changes).unwrap_or_default();
            }
            _ if value.root().is_some() => self.text_for(plan, value, Access::Name),
            _ => self.evaluate_into_variable(plan, value).text,
        };
        text![self.runtime("element_address"), "(", variable, ")"]
    }

    fn spell_item_addresses(&mut self, plan: &mut Plan, items: &[Item]) -> Text {
        let mut texts = Vec::new();
        for item in items {
            texts.push(match item {
                Item::Expr(value) => self.spell_element_addresses(plan, value),
                Item::Loop(range, inner) => {
                    let limits: Vec<_> = range.operands().into_iter().map(|limit| self.value(plan, limit)).collect();
                    plan.varying.push(range.variable);
                    let inner = self.spell_item_addresses(plan, inner);
                    plan.varying.pop();
                    text!["(", inner, ", ", self.name_of(range.variable), " = ", Text::join(limits, ", "), ")"]
                }
            });
        }
        Text::join(texts, ", ")
    }

    /// Returns the text that gfortran is to copy to `targets` in place of `value`, if that contains a recursive type.
    /// `is_assignment` is false for `source=`.
    pub(crate) fn copy_recursive_value(
        &mut self,
        plan: &mut Plan,
        targets: &[&Expr],
        value: &Expr,
        is_assignment: bool,
    ) -> Option<Text> {
        if !self.contains_recursive_type(value.ty) || self.is_device(value) {
            return None;
        }
        let is_moved = is_assignment
            && targets.iter().all(|target| target.rank == value.rank && target.ty == value.ty)
            && matches!((&value.kind, value.ty), (ExprKind::Call(call), Type::Derived(_)) if !self.returns_pointer(call));
        let mut has_recursive_operand = |part: &Expr| {
            self.contains_recursive_type(part.ty) && (part.root().is_some() || matches!(part.kind, ExprKind::Call(_)))
        };
        if is_moved || !value.any(&mut has_recursive_operand) {
            return None;
        }
        if let Some(target) =
            targets.iter().find(|it| !self.is_viewable(it) || self.varies(plan, it) || !self.allows_statements)
        {
            self.reject_recursive_copy(value, &format!("to `{}` in this statement", self.shown(target.span)));
            return None;
        }
        // The assignment may free or overwrite the source before the runtime compares it with the copy.
        let source = if is_assignment && targets.iter().any(|target| self.may_overlap(target, value)) {
            self.evaluate_into_variable(plan, value)
        } else {
            self.get_source(plan, value)
        };
        for target in targets {
            // A subscript may depend on the old value, and only a whole allocatable or pointer can get new memory.
            let mut unsharing = Plan::default();
            let may_move = self.variable(target.whole()).is_some_and(Variable::is_indirect);
            let view = self.view(if may_move { &mut unsharing } else { &mut *plan }, target);
            let copied = if matches!(target.ty, Type::Derived(_)) { target } else { value };
            let unshare = self.call_unshare(&view, &source.view, copied);
            unsharing.statement(unshare);
            plan.afterwards.push(Action::Block(Box::new(unsharing)));
        }
        Some(source.text)
    }

    /// Reports a copy of a recursive type that shares an arm of a `where` construct with another statement. The runtime
    /// runs only before and after the whole construct.
    pub(crate) fn check_recursive_copies_in_where(&mut self, stmt: &Stmt) {
        if self.recursive_types.is_empty() {
            return;
        }
        stmt.walk(&mut |stmt| {
            for body in stmt.blocks().into_iter().filter(|body| body.len() > 1) {
                for inner in body {
                    if let StmtKind::Assign(_, value) = &inner.kind
                        && self.contains_recursive_type(value.ty)
                        && (value.root().is_some() || self.copies_recursive_variable(value))
                    {
                        self.reject_recursive_copy(value, "beside another statement of a `where` or a `forall`,");
                    }
                }
            }
        });
    }

    /// Returns the allocation table of each type that contains a recursive type, by gfortran's hash of the type.
    pub(crate) fn list_recursive_type_tables(&self) -> HashMap<u32, Vec<i64>> {
        let program = self.program;
        let get_entry = |id: SymbolId| {
            let symbol = &program[id];
            let procedure = || Some(self.name_of(program.enclosing_procedure(symbol.scope?)?));
            let main_name = || program.main_name.clone().unwrap_or_else(|| "MAIN__".into());
            let unit_name = symbol.module.clone().or_else(procedure).unwrap_or_else(main_name);
            Some((hash_type_name(&unit_name, &self.name_of(id)), self.build_allocation_table(id)?))
        };
        let types = (0..program.symbols.len() as u32).map(SymbolId).filter(|id| program[*id].derived_type().is_some());
        types.filter(|id| self.contains_recursive_type(Type::Derived(*id))).filter_map(get_entry).collect()
    }

    fn call_unshare(&mut self, copy: &View, source: &View, value: &Expr) -> Text {
        text!["call ", self.runtime("unshare"), "(", copy, ", ", source, ", ", self.spell_allocation_table(value), ")"]
    }

    fn spell_allocation_table(&mut self, value: &Expr) -> Text {
        let words = value.ty.derived().and_then(|id| self.build_allocation_table(id));
        if words.is_none() {
            self.reject_recursive_copy(value, "with a layout that is not known,");
        }
        table(&words.unwrap_or_default())
    }

    /// See [`AllocationRow`]. Returns `None` if a layout is not known.
    pub(crate) fn build_allocation_table(&self, outermost: SymbolId) -> Option<Vec<i64>> {
        let program = self.program;
        let mut types: IndexMap<SymbolId, Vec<AllocationRow>> = IndexMap::from([(outermost, Vec::new())]);
        let mut next = 0;
        while let Some((&id, _)) = types.get_index(next) {
            let components = &program[id].derived_type()?.components;
            let offsets = program.record_layout(id)?.1;
            let mut length_offsets = program.deferred_length_offsets(id)?.into_iter();
            for (component, offset) in components.iter().zip(offsets) {
                let Some(variable) = program[*component].variable() else { continue };
                let length_offset =
                    (variable.length == Some(Length::Deferred)).then(|| length_offsets.next()).flatten();
                let inner = variable.ty.derived().filter(|_| self.has_allocatable_components(variable.ty));
                if variable.pointer || !variable.allocatable && inner.is_none() {
                    continue;
                }
                let (polymorphism, element_bytes) = match variable.ty {
                    Type::Class(_) => (Polymorphism::Class, 0),
                    Type::Unlimited => (Polymorphism::Unlimited, 0),
                    Type::Character(kind) if length_offset.is_some() => (Polymorphism::None, kind.into()),
                    ty => (Polymorphism::None, program.type_layout(ty, variable.length.as_ref())?.size),
                };
                let inner = inner.map_or(AllocationRow::NONE, |inner| {
                    let entry = types.entry(inner);
                    let index = entry.index();
                    entry.or_default();
                    index as i64
                });
                types[next].push(AllocationRow {
                    offset: offset as i64,
                    rank: if variable.allocatable { variable.shape.rank().into() } else { AllocationRow::NONE },
                    count: variable.shape.constant_size().unwrap_or(0) as i64,
                    element_bytes: element_bytes as i64,
                    length_offset: length_offset.map_or(AllocationRow::NONE, |offset| offset as i64),
                    inner,
                    polymorphism,
                });
            }
            next += 1;
        }
        let get_start = |index: i64| {
            types.values().take(index as usize).map(|rows| (1 + AllocationRow::WORD_COUNT * rows.len()) as i64).sum()
        };
        let mut words = Vec::new();
        for rows in types.values() {
            words.push(rows.len() as i64);
            for row in rows {
                let inner = if row.inner == AllocationRow::NONE { row.inner } else { get_start(row.inner) };
                words.extend(AllocationRow { inner, ..*row }.to_words());
            }
        }
        Some(words)
    }
}
