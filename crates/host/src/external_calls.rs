//! What the link needs to compare interface blocks with the external procedures that they describe.
//!
//! nvfortran passes an assumed-shape array's address where gfortran passes its descriptor, so programs written for it
//! can declare an assumed shape for a dummy that has an explicit one. Each call through an interface with descriptors
//! therefore goes to a stub, which only jumps to the procedure. The link replaces the stub if the definition differs.

use std::collections::HashSet;

use fortlift_diagnostics::{Place, Span};
use fortlift_sema::*;
use fortlift_syntax::{Text, ast, text};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::generator::Generator;
use crate::plan::Plan;
use crate::spelling::digest;

/// The external procedures that one file defines, and those that it references through an interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Externals {
    pub definitions: Vec<Signature>,
    pub references: Vec<Reference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub symbol: String,
    /// The definition, or the first reference.
    pub location: Place,
    pub dummies: Vec<Dummy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dummy {
    pub name: String,
    pub convention: Convention,
    pub is_read_only: bool,
}

/// How gfortran passes a dummy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convention {
    Address,
    Descriptor,
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub interface: Signature,
    /// `None` if the reference goes straight to the procedure, and so cannot be adapted.
    pub stub: Option<Stub>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stub {
    pub symbol: String,
    /// For each dummy, its index among the arguments that x86-64 passes in integer registers and then on the stack.
    pub slots: Vec<u32>,
    /// An upper bound of the number of those arguments, hidden ones included.
    pub slot_count: u32,
    /// The host text still names the procedure, so the calls must be redirected in its assembly.
    pub is_redirected: bool,
}

/// The most floating-point arguments that x86-64 passes in registers.
const MAX_FLOAT_REGISTERS: usize = 8;

/// How a statement or an expression references an external procedure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Usage {
    Call,
    /// As a pointer's target, an actual argument or a binding.
    Address,
}

impl<'a> Generator<'a> {
    /// Returns `id`'s procedure if it is an external one of the user's that the host can call.
    fn get_external(&self, id: SymbolId) -> Option<&'a Procedure> {
        let symbol = &self.program[id];
        let procedure = symbol.procedure().filter(|it| it.form == ProcedureForm::External && !it.pointer)?;
        let is_ours = symbol.name.starts_with("fortlift_") || symbol.is_from_library();
        (procedure.runs_on.has_host_code() && !is_ours).then_some(procedure)
    }

    fn get_convention(&self, dummy: Option<SymbolId>) -> Convention {
        match self.variable(dummy) {
            None => Convention::Other,
            Some(dummy) if dummy.value || matches!(dummy.ty, Type::Class(_) | Type::Unlimited) => Convention::Other,
            Some(dummy) => match dummy.shape {
                Shape::Assumed(_) | Shape::Deferred(_) | Shape::AssumedRank => Convention::Descriptor,
                _ if dummy.is_indirect() => Convention::Other,
                Shape::Scalar | Shape::Explicit(_) | Shape::AssumedSize(..) => Convention::Address,
            },
        }
    }

    fn list_conventions(&self, procedure: &Procedure) -> Vec<Convention> {
        procedure.dummies.iter().map(|id| self.get_convention(Some(*id))).collect()
    }

    /// `id` is `None` for an alternate return.
    fn describe_dummy(&self, id: Option<SymbolId>) -> Dummy {
        Dummy {
            name: id.map_or("*", |id| self.program[id].name.as_str()).into(),
            convention: self.get_convention(id),
            is_read_only: self.variable(id).is_some_and(|dummy| dummy.intent == Some(Intent::In)),
        }
    }

    /// Returns the signature of each `entry` in the file's external procedures. A `bind(c)` name is not evaluated, so
    /// an entry that has one is omitted.
    fn list_entry_signatures(&self) -> Vec<Signature> {
        let mut signatures = Vec::new();
        for unit in &self.parsed.file.units {
            let Some(&scope) = self.scopes.get(&unit.span) else { continue };
            for stmt in &unit.body {
                let ast::StmtKind::Decl(ast::Decl::Entry(name, heading)) = &stmt.kind else { continue };
                let symbol = match &heading.bind {
                    None => format!("{}_", self.spelt(&name.text)),
                    Some(ast::Bind { name: None, .. }) => name.text.clone(),
                    Some(_) => continue,
                };
                let ids = heading.dummies.iter().map(|dummy| self.program.lookup(scope, &dummy.as_ref()?.text));
                let dummies = ids.map(|id| self.describe_dummy(id)).collect();
                let Some(location) = self.map.place(name.span) else { continue };
                signatures.push(Signature { name: name.text.clone(), symbol, location, dummies });
            }
        }
        signatures
    }

    fn build_signature(&self, id: SymbolId, at: Span) -> Option<Signature> {
        let (program, procedure) = (self.program, self.get_external(id)?);
        let dummies = procedure.dummies.iter().map(|id| self.describe_dummy(Some(*id)));
        let symbol = procedure.bind_name.clone().unwrap_or_else(|| format!("{}_", self.name_of(id)));
        let location = self.map.place(at)?;
        Some(Signature { name: program[id].name.clone(), symbol, location, dummies: dummies.collect() })
    }

    /// Returns the first reference of each usage to each external procedure in host code.
    fn collect_references(&self) -> IndexMap<(SymbolId, Usage), Span> {
        let program = self.program;
        let mut references = IndexMap::new();
        let mut note = |id: SymbolId, usage: Usage, at: Span| {
            if self.get_external(id).is_some() && !at.is_none() {
                references.entry((id, usage)).or_insert(at);
            }
        };
        let note_call = |call: &Call, at: Span, note: &mut dyn FnMut(SymbolId, Usage, Span)| {
            let usage = if matches!(call.via, Via::Binding { .. }) { Usage::Address } else { Usage::Call };
            note(call.procedure, usage, if call.callee.is_none() { at } else { call.callee });
            // A dummy procedure with an implicit interface is passed addresses, whatever the actual's interface says.
            let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
            for (dummy, actual) in dummies.iter().zip(&call.args) {
                if let Some(Expr { kind: ExprKind::Procedure(id), span, .. }) = actual
                    && program[*dummy].procedure().is_some_and(|dummy| dummy.explicit)
                {
                    note(*id, Usage::Address, *span);
                }
            }
        };
        for scope in program.scope_ids().filter(|scope| program.runs_on(*scope).has_host_code()) {
            for stmt in &program[scope].body {
                stmt.walk(&mut |stmt| {
                    match &stmt.kind {
                        StmtKind::Call(call) => note_call(call, stmt.head, &mut note),
                        StmtKind::PointerAssign {
                            target: Expr { kind: ExprKind::Procedure(id), span, .. }, ..
                        } => {
                            note(*id, Usage::Address, *span);
                        }
                        _ => {}
                    }
                    for expr in stmt.exprs() {
                        expr.walk(&mut |part| {
                            if let ExprKind::Call(call) = &part.kind {
                                note_call(call, part.span, &mut note);
                            }
                        });
                    }
                });
            }
        }
        references
    }

    /// Records the file's external definitions and references, and decides how each call reaches its stub.
    pub(crate) fn find_external_calls(&mut self) {
        let program = self.program;
        let references = self.collect_references();
        let definitions = program.scopes.iter().filter_map(|scope| match scope.kind {
            ScopeKind::Procedure(id) if self.get_external(id).is_some() => Some(id),
            _ => None,
        });
        let definitions: Vec<_> = definitions.collect();
        let entries = self.list_entry_signatures();
        // The distinct ways in which the file declares each name. `None` stands for an implicit interface.
        let mut declarations: IndexMap<&str, HashSet<Option<Vec<Convention>>>> = IndexMap::new();
        for id in references.keys().map(|(id, _)| id).chain(&definitions) {
            let conventions = program[*id].procedure().filter(|it| it.explicit).map(|it| self.list_conventions(it));
            declarations.entry(&program[*id].name).or_default().insert(conventions);
        }
        for entry in &entries {
            let conventions = entry.dummies.iter().map(|dummy| dummy.convention).collect();
            declarations.entry(&entry.name).or_default().insert(Some(conventions));
        }
        let signatures = definitions.iter().filter_map(|id| self.build_signature(*id, program[*id].span));
        let signatures = signatures.chain(entries.iter().cloned());
        self.externals.definitions = signatures.filter(|signature| !signature.dummies.is_empty()).collect();
        let mut defined: HashSet<_> = definitions.iter().map(|id| program[*id].name.as_str()).collect();
        defined.extend(entries.iter().map(|entry| entry.name.as_str()));
        for ((id, usage), at) in references {
            let name = program[id].name.as_str();
            let Some(interface) = self.build_signature(id, at).filter(|it| !it.dummies.is_empty()) else { continue };
            let is_consistent = declarations[name].len() == 1;
            if is_consistent && defined.contains(name) {
                continue;
            }
            let stub = self.build_stub(id, &interface, is_consistent).filter(|_| usage == Usage::Call);
            if stub.as_ref().is_some_and(|stub| !stub.is_redirected) {
                // `call_through_stub` records it.
                self.stub_calls.insert(id, Reference { interface, stub });
            } else {
                self.externals.references.push(Reference { interface, stub });
            }
        }
    }

    /// Returns `None` if the interface has no descriptor, or has an argument whose registers are not known.
    fn build_stub(&self, id: SymbolId, interface: &Signature, is_redirected: bool) -> Option<Stub> {
        let program = self.program;
        let procedure = self.get_external(id).filter(|procedure| procedure.bind_name.is_none())?;
        interface.dummies.iter().find(|dummy| dummy.convention == Convention::Descriptor)?;
        let mut next_slot = procedure.result.map_or(Some(0), |result| self.count_result_slots(result))?;
        let (mut slots, mut float_count) = (Vec::new(), 0);
        for dummy in &procedure.dummies {
            slots.push(next_slot);
            match program[*dummy].variable().filter(|dummy| dummy.value).map(|dummy| dummy.ty) {
                None if program[*dummy].name == "*" => {}
                None | Some(Type::Integer(..=8) | Type::Logical(..=8)) => next_slot += 1,
                Some(Type::Real(4 | 8) | Type::Complex(4)) => float_count += 1,
                Some(Type::Complex(8)) => float_count += 2,
                Some(Type::Derived(ty)) if ["c_ptr", "c_funptr", "c_devptr"].contains(&program[ty].name.as_str()) => {
                    next_slot += 1;
                }
                Some(_) => return None,
            }
        }
        // A dummy may add a hidden length, or a flag for an optional value.
        let slot_count = next_slot + procedure.dummies.len() as u32;
        let conventions: Vec<_> =
            interface.dummies.iter().map(|dummy| (dummy.convention, dummy.is_read_only)).collect();
        let hash = digest(&[&interface.symbol, &format!("{slots:?} {slot_count} {conventions:?}")]);
        let symbol = format!("fl${:.40}_{hash}_", interface.name);
        (float_count <= MAX_FLOAT_REGISTERS).then_some(Stub { symbol, slots, slot_count, is_redirected })
    }

    /// Returns the number of hidden arguments through which a function returns `result`.
    fn count_result_slots(&self, result: SymbolId) -> Option<u32> {
        const MAX_BYTES_IN_REGISTERS: u64 = 16;
        let result = self.program[result].variable()?;
        match result.ty {
            Type::Character(_) => Some(2),
            Type::Class(_) | Type::Unlimited => None,
            _ if result.shape != Shape::Scalar => Some(1),
            _ if result.is_indirect() => Some(0),
            Type::Complex(10) => Some(0),
            ty => Some((self.program.type_layout(ty, None)?.size > MAX_BYTES_IN_REGISTERS).into()),
        }
    }

    /// Returns the name of the stub for `call`, and declares it, if the file also declares the callee in another way.
    pub(crate) fn call_through_stub(&mut self, plan: &mut Plan, call: &Call) -> Option<String> {
        let mut reference = self.stub_calls.get(&call.procedure).filter(|_| !call.callee.is_none())?.clone();
        let name = reference.stub.as_ref()?.symbol.strip_suffix('_')?.to_owned();
        let can_declare = self.allows_statements && !plan.in_specification && !matches!(call.via, Via::Binding { .. });
        let interface = can_declare.then(|| self.spell_interface(&name, call.procedure)).flatten();
        if interface.is_none() {
            reference.interface.location = self.map.place(call.callee)?;
            reference.stub = None;
        }
        if !self.externals.references.contains(&reference) {
            self.externals.references.push(reference);
        }
        let interface = interface?;
        if !plan.declarations.contains(&interface) {
            plan.declarations.push(interface);
        }
        Some(name)
    }

    /// Records the references of `stub_calls` that no call has reached its stub from, such as defined operations.
    pub(crate) fn record_direct_calls(&mut self) {
        for reference in std::mem::take(&mut self.stub_calls).into_values() {
            if !self.externals.references.contains(&reference) {
                self.externals.references.push(Reference { stub: None, ..reference });
            }
        }
    }

    /// Returns an interface block that gives `name` the interface of `id`, unless its result depends on its arguments.
    fn spell_interface(&mut self, name: &str, id: SymbolId) -> Option<Text> {
        let (program, procedure) = (self.program, self.get_external(id)?);
        let is_spelt = |result: &Variable| {
            let has_known_length = result.length.as_ref().is_none_or(|length| length.constant().is_some());
            has_known_length
                && (result.is_indirect() || result.shape == Shape::Scalar || result.shape.constant_extents().is_some())
        };
        if procedure.result.is_some() && !self.variable(procedure.result).is_some_and(is_spelt) {
            return None;
        }
        let dummies: Vec<_> = procedure.dummies.iter().map(|dummy| self.name_of(*dummy)).collect();
        let (prefix, dummies) = (if procedure.pure { "pure " } else { "" }, dummies.join(", "));
        let header = match procedure.result {
            Some(result) => format!("{prefix}function {name}({dummies}) result({})", self.name_of(result)),
            None => format!("{prefix}subroutine {name}({dummies})"),
        };
        let mut lines = vec![text!["interface\n", header, "\nimport"]];
        for id in procedure.dummies.iter().chain(&procedure.result) {
            lines.extend(self.stub_declaration(*id, false));
            let attributes = match &program[*id].kind {
                SymbolKind::Variable(it) => {
                    [(it.value, "value"), (it.target, "target"), (it.contiguous, "contiguous")].to_vec()
                }
                SymbolKind::Procedure(it) => [(true, "external"), (it.optional, "optional")].to_vec(),
                _ => Vec::new(),
            };
            let given = attributes.into_iter().filter(|(is_given, _)| *is_given);
            lines.extend(given.map(|(_, attribute)| text![attribute, " :: ", self.name_of(*id)]));
        }
        lines.push("end\nend interface".into());
        Some(lines.into())
    }
}
