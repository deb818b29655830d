//! What is left of device code on the host: a kernel's launcher, or a routine's signature.
//!
//! The dummies are declared anew, with nothing that the host would have to evaluate or copy.

use fortlift_sema::*;
use fortlift_syntax::ast::{self, Decl, PrefixKind, StmtKind, UnitKind};
use fortlift_syntax::{Text, text};

use crate::generator::Generator;
use crate::plan::{Action, Plan, Space};
use crate::spelling::{deferred, dimensions};

impl<'a> Generator<'a> {
    pub(crate) fn stub(&mut self, unit: &'a ast::Unit) {
        let program = self.program;
        let Some(id) = program.enclosing_procedure(self.scope) else { return };
        let Some(procedure) = program[id].procedure() else { return };
        for prefix in unit.prefixes().iter().filter(|prefix| matches!(prefix.kind, PrefixKind::Type(_))) {
            self.rewriter.remove(prefix.span);
        }
        // Only a dummy procedure or a type of its own makes the signature depend on other declarations.
        let needs_context =
            procedure.dummies.iter().chain(&procedure.result).any(|dummy| match program[*dummy].variable() {
                Some(variable) => variable.ty.derived().is_some_and(|ty| program[ty].scope == Some(self.scope)),
                None => true,
            });
        for stmt in &unit.body {
            match &stmt.kind {
                StmtKind::Decl(Decl::Use(_) | Decl::Import(_)) => {}
                StmtKind::Decl(Decl::Interface(interface)) if needs_context => {
                    interface.bodies.iter().for_each(|body| self.unit(body));
                }
                StmtKind::Decl(decl) if needs_context && self.is_context(decl) => {}
                _ => self.rewriter.remove(stmt.span),
            }
        }
        if let Some(contains) = unit.contains {
            self.rewriter.remove(unit.contained.iter().fold(contains.span, |all, inner| all.to(inner.span)));
        }
        let mut lines = Vec::new();
        if !matches!(unit.kind, UnitKind::ModuleProcedure(_)) {
            let is_kernel = procedure.runs_on.is_kernel();
            let dummies = procedure.dummies.iter().chain(&procedure.result);
            lines.extend(dummies.filter_map(|dummy| self.stub_declaration(*dummy, is_kernel)));
        }
        if procedure.runs_on.is_kernel() && matches!(program[self.scope].kind, ScopeKind::Procedure(_)) {
            let plan = self.launcher(id, procedure);
            lines.push(self.emit(plan));
        }
        if !lines.is_empty() {
            self.first_lines.push((unit.end.span, lines.into()));
        }
    }

    fn is_context(&self, decl: &Decl) -> bool {
        let names = &self.program[self.scope].names;
        let is_variable = |entity: &ast::Entity| {
            self.variable(names.get(&entity.name.text).copied()).is_some_and(|variable| variable.role != Role::Constant)
        };
        match decl {
            Decl::Entities { entities, .. } | Decl::Attributes { entities, .. } => !entities.iter().any(is_variable),
            Decl::Implicit(_) | Decl::Parameter(_) | Decl::Type(_) | Decl::Enum(_) | Decl::Procedure { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn stub_declaration(&mut self, id: SymbolId, is_kernel: bool) -> Option<Text> {
        let variable = self.program[id].variable()?;
        let is_result = variable.role == Role::Result;
        let mut ty = self.dummy_type(variable, self.program[id].span).text;
        if is_result {
            ty = ty.replace("len=*", "len=1");
        }
        let intent = match variable.intent {
            _ if variable.value => Some("in"),
            Some(Intent::In) => Some("in"),
            // On the host, `intent(out)` would initialise or deallocate.
            Some(Intent::Out) if !is_kernel => Some("out"),
            Some(_) => Some("inout"),
            None => None,
        };
        let attributes = [
            intent.map(|intent| format!(", intent({intent})")),
            variable.allocatable.then(|| ", allocatable".into()),
            variable.pointer.then(|| ", pointer".into()),
            variable.optional.then(|| ", optional".into()),
        ];
        let rank = variable.shape.rank();
        let shape = match variable.shape {
            Shape::AssumedRank => "(..)".into(),
            Shape::Assumed(_) | Shape::Deferred(_) => deferred(rank),
            Shape::Scalar => String::new(),
            Shape::Explicit(_) if is_result && let Some(extents) = variable.shape.constant_extents() => {
                dimensions(rank, |dim| extents[usize::from(dim) - 1].to_string())
            }
            // An empty array takes the address of any actual argument.
            Shape::Explicit(_) | Shape::AssumedSize(..) => dimensions(rank, |_| "0".into()),
        };
        Some(text![ty, attributes.into_iter().flatten().collect::<String>(), " :: ", self.name_of(id), shape])
    }

    fn launcher(&mut self, id: SymbolId, kernel: &Procedure) -> Plan {
        let program = self.program;
        let mut plan = Plan::default();
        let view = self.new_view(&mut plan);
        for dummy in &kernel.dummies {
            let symbol = &program[*dummy];
            let (Some(variable), Some(passing)) = (symbol.variable(), program.passing(*dummy)) else {
                let what = format!("`{}`, as it is declared, among a kernel's dummies", symbol.name);
                let at = if symbol.span.is_none() { program[self.scope].span } else { symbol.span };
                self.unsupported(at, what, "pass data of a fixed type, length and rank");
                continue;
            };
            let (name, label) = (self.name_of(*dummy), Text::quoted(symbol.name.as_bytes()));
            let status = variable.is_indirect().then_some(if variable.pointer { "associated" } else { "allocated" });
            let conditions: Vec<_> = status.into_iter().chain(variable.optional.then_some("present")).collect();
            if !conditions.is_empty() {
                plan.push(Action::NoView { view: view.clone(), name: label.clone() });
            }
            let first = plan.actions.len();
            let space = if variable.value { Space::Host } else { Space::Device };
            let has_span = variable.pointer && variable.shape.rank() > 0;
            plan.push(Action::View { view: view.clone(), data: name.as_str().into(), space, has_span, name: label });
            for inquiry in conditions {
                let condition = format!("{}({name})", self.intrinsic(inquiry));
                plan.guard_from(first, condition.into());
            }
            plan.push(Action::Pass { view: view.clone(), passing });
        }
        plan.push(Action::Launch(program.link_name(id)));
        self.keep_impure(&mut plan);
        plan
    }
}
