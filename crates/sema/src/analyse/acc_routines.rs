//! OpenACC's `routine` and `declare`, and the routines that regions imply.
//!
//! A procedure may be found to need a device version after its body was analysed as host code. The file is then
//! analysed again, with all that the last pass wanted.

use std::collections::HashMap;

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Kind, Level};
use fortlift_syntax::ast::{self, Name};

use super::Analyser;
use super::acc_clauses::acc_line;
use super::arguments::Actual;
use crate::*;

/// The procedures of this file that need a device version, by the span of their unit.
pub(super) type Routines = HashMap<Span, Routine>;

const IMPLIED_ROUTINE: Routine = Routine { level: Level::Seq, bind: None, implied: true };

impl Analyser<'_> {
    /// Returns how the procedure that covers `unit` runs on the device, if it does.
    pub(super) fn get_routine_of_unit(&self, unit: Span) -> Option<Routine> {
        let is_optional = || self.options.optional_routines.contains(&unit);
        self.routines.get(&unit).cloned().or_else(|| is_optional().then_some(IMPLIED_ROUTINE))
    }

    /// Whether `-acc=routineseq` lets the current statement call the external procedure `name` on the device.
    pub(super) fn is_assumed_routine(&self, name: &str) -> bool {
        self.options.assumes_routine_seq && self.in_device_code() && self.external_unit(name).is_none()
    }

    /// Gives the callee `id` a device version if [`Self::is_assumed_routine`] holds for it.
    pub(super) fn assume_routine(&mut self, id: SymbolId) {
        let is_external = |it: &Procedure| it.form == ProcedureForm::External && it.runs_on == RunsOn::Host;
        let symbol = &self.program[id];
        if symbol.procedure().is_some_and(is_external)
            && !symbol.is_from_library()
            && self.is_assumed_routine(&symbol.name)
        {
            make_routine(self.program[id].procedure_mut(), IMPLIED_ROUTINE);
        }
    }

    pub(super) fn routine_directives(&mut self, body: &[ast::Stmt]) {
        for line in body.iter().filter_map(acc_line).filter(|line| line.kind == Some(Kind::Routine)) {
            let Some(directive) = self.acc_directive(line) else { continue };
            let own = self.program.enclosing_procedure(self.scope);
            let named =
                directive.routine.as_ref().filter(|name| own.is_none_or(|own| self.program[own].name != **name));
            let id = match named {
                Some(name) => self.find_specific(name).unwrap_or_else(|| {
                    let id = self.local(&Name { text: name.clone(), span: line.span });
                    self.make_procedure(id);
                    id
                }),
                None => match own {
                    Some(own) => own,
                    None => continue,
                },
            };
            let routine = Routine { level: directive.level(), bind: directive.bind, implied: false };
            self.late_routines.push((id, routine.clone()));
            if self.program[id].scope.is_some_and(|_| self.is_only_declared(id)) {
                make_routine(self.program[id].procedure_mut(), routine);
            }
        }
    }

    /// It is an interface, or an external name, with no body behind it.
    fn is_only_declared(&self, id: SymbolId) -> bool {
        self.program.scopes.iter().any(|scope| scope.kind == ScopeKind::InterfaceBody(id))
            || self.program[id].procedure().is_some_and(|procedure| !procedure.explicit)
    }

    pub(super) fn declare_directives(&mut self, body: &[ast::Stmt]) {
        for line in body.iter().filter_map(acc_line).filter(|line| line.kind == Some(Kind::Declare)) {
            let Some(directive) = self.acc_directive(line) else { continue };
            for data in &directive.data {
                let own = data.item.root().filter(|id| self.program[*id].scope == Some(self.scope));
                own.and_then(|id| self.program[id].variable_mut())
                    .into_iter()
                    .for_each(|variable| variable.declared = Some(data.action));
            }
            self.program[self.scope].declares.push((line.span, directive));
        }
    }

    /// An interface for a routine that has none, from the arguments of one call.
    pub(super) fn interface_from_call(&mut self, id: SymbolId, actuals: &[Actual]) -> SymbolId {
        let dummy = |(position, actual): (usize, &Actual)| {
            let is_sequence = actual.expr.rank > 0;
            let shape =
                if is_sequence { Shape::AssumedSize(Vec::new(), Box::new(Expr::integer(1, 4))) } else { Shape::Scalar };
            let length = matches!(actual.expr.ty, Type::Character(_)).then_some(Length::Assumed);
            let dummy = Variable { ty: actual.expr.ty, length, shape, role: Role::Dummy, ..Variable::default() };
            self.create_member(&format!("argument {}", position + 1), Span::NONE, SymbolKind::Variable(Box::new(dummy)))
        };
        let dummies = actuals.iter().enumerate().map(dummy).collect();
        let mut symbol = self.program[id].clone();
        symbol
            .procedure_mut()
            .into_iter()
            .zip([dummies])
            .for_each(|(procedure, dummies)| (procedure.dummies, procedure.explicit) = (dummies, true));
        self.program.add_symbol(symbol)
    }

    /// What this pass found to need a device version, beside what it started with.
    pub(super) fn wanted_routines(&self) -> Routines {
        let program = &self.program;
        let unit_of = |id: SymbolId| match program[id].procedure()? {
            Procedure { body: Some(body), .. } => Some(program[*body].span),
            Procedure { form: ProcedureForm::External, .. } => {
                self.external_unit(&program[id].name).map(|unit| unit.span)
            }
            _ => None,
        };
        let mut wanted = self.routines.clone();
        wanted.extend(self.late_routines.iter().filter_map(|(id, routine)| Some((unit_of(*id)?, routine.clone()))));
        loop {
            let mut called = Vec::new();
            for scope in program.scope_ids() {
                let on_device = program.enclosing(scope).any(|scope| wanted.contains_key(&program[scope].span));
                note_calls(&program[scope].body, on_device, &mut called);
            }
            let before = wanted.len();
            let on_host =
                called.into_iter().filter(|id| program[*id].procedure().is_some_and(|p| p.runs_on == RunsOn::Host));
            for unit in on_host.filter_map(unit_of) {
                wanted.entry(unit).or_insert(IMPLIED_ROUTINE);
            }
            if wanted.len() == before {
                return wanted;
            }
        }
    }
}

pub(super) fn make_routine(procedure: Option<&mut Procedure>, routine: Routine) {
    if let Some(procedure) = procedure.filter(|procedure| procedure.runs_on.has_host_code()) {
        (procedure.runs_on, procedure.routine) = (RunsOn::HostAndDevice, Some(routine));
    }
}

fn note_calls(block: &[Stmt], on_device: bool, called: &mut Vec<SymbolId>) {
    for statement in block {
        if on_device {
            called.extend(if let StmtKind::Call(call) = &statement.kind { Some(call.procedure) } else { None });
            for expr in statement.exprs() {
                expr.walk(&mut |expr| {
                    called.extend(if let ExprKind::Call(call) = &expr.kind { Some(call.procedure) } else { None })
                });
            }
        }
        let starts_region =
            matches!(&statement.kind, StmtKind::Acc(acc) if matches!(acc.directive.kind, Kind::Compute(_)));
        statement.blocks().into_iter().for_each(|block| note_calls(block, on_device || starts_region, called));
    }
}
