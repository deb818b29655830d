//! Program units. All the interfaces of a unit's procedures are declared before any of their bodies is analysed.

use fortlift_diagnostics::codes::sema::MISPLACED_ATTRIBUTE;
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_syntax::ast::{self, Name, PrefixKind, Target, UnitKind};

use super::specification::Pending;
use super::{Analyser, fault};
use crate::*;

/// A unit whose specification part has been read.
pub(super) struct Declared<'a> {
    unit: &'a ast::Unit,
    scope: ScopeId,
    /// Where its executable part starts.
    executable: usize,
    pub pending: Vec<(ScopeId, Pending<'a>)>,
    contained: Vec<Declared<'a>>,
}

fn declared_runs_on(unit: &ast::Unit) -> Option<RunsOn> {
    let listed = |target: Target| {
        unit.prefixes()
            .iter()
            .any(|prefix| matches!(&prefix.kind, PrefixKind::Attributes(all) if all.contains(&target)))
    };
    Some(match (listed(Target::Host), listed(Target::Device)) {
        _ if listed(Target::GridGlobal) => RunsOn::CooperativeKernel,
        _ if listed(Target::Global) => RunsOn::Kernel,
        (true, true) => RunsOn::HostAndDevice,
        (false, true) => RunsOn::Device,
        (true, false) => RunsOn::Host,
        (false, false) => return None,
    })
}

impl<'a> Analyser<'a> {
    pub(super) fn program_unit(&mut self, unit: &'a ast::Unit) {
        let declared = self.declared_early.remove(&unit.span).unwrap_or_else(|| self.declare_outermost(unit));
        self.define(declared);
    }

    fn declare_outermost(&mut self, unit: &'a ast::Unit) -> Declared<'a> {
        let name = unit.name.as_ref().map(|name| name.text.clone()).unwrap_or_default();
        let kind = match &unit.kind {
            UnitKind::Program => {
                self.program.main_name = unit.name.is_some().then_some(name);
                ScopeKind::Program
            }
            UnitKind::Module => ScopeKind::Module(name),
            UnitKind::Submodule { ancestor, .. } => ScopeKind::Submodule { ancestor: ancestor.text.clone(), name },
            UnitKind::BlockData => ScopeKind::BlockData,
            UnitKind::Subroutine(_) | UnitKind::Function(_) | UnitKind::ModuleProcedure(_) => {
                let procedure = self.outline_of(unit, ProcedureForm::External, RunsOn::Host);
                let span = unit.name.as_ref().map_or(unit.span, |name| name.span);
                ScopeKind::Procedure(self.create_member(&name, span, SymbolKind::Procedure(Box::new(procedure))))
            }
        };
        self.declare_unit(unit, kind, None)
    }

    pub(super) fn external_unit(&self, name: &str) -> Option<&'a ast::Unit> {
        self.file
            .units
            .iter()
            .find(|unit| unit.heading().is_some() && unit.name.as_ref().is_some_and(|own| own.text == name))
    }

    /// The external device routine of this name in this file, which device code may call without an interface.
    pub(super) fn device_routine_in_file(&mut self, name: &str) -> Option<SymbolId> {
        let may_be_routine = self.options.openacc || self.options.stdpar;
        let unit = self
            .external_unit(name)
            .filter(|unit| may_be_routine || declared_runs_on(unit).is_some_and(RunsOn::has_device_code))?;
        if !self.program.scopes.iter().any(|scope| scope.span == unit.span) {
            let in_kernel_loop = std::mem::take(&mut self.in_kernel_loop);
            let declared = self.declare_outermost(unit);
            self.declared_early.insert(unit.span, declared);
            self.in_kernel_loop = in_kernel_loop;
        }
        self.program.scopes.iter().find_map(|scope| match scope.kind {
            ScopeKind::Procedure(id) if scope.span == unit.span => Some(id),
            _ => None,
        })
    }

    /// What a procedure's first statement alone says of it.
    pub(super) fn outline_of(&self, unit: &ast::Unit, form: ProcedureForm, inherited: RunsOn) -> Procedure {
        let has = |test: fn(&PrefixKind) -> bool| unit.prefixes().iter().any(|prefix| test(&prefix.kind));
        let elemental = has(|kind| matches!(kind, PrefixKind::Elemental));
        let mut procedure = Procedure {
            form,
            runs_on: declared_runs_on(unit).unwrap_or(inherited),
            explicit: true,
            pure: has(|kind| matches!(kind, PrefixKind::Pure))
                || elemental && !has(|kind| matches!(kind, PrefixKind::Impure)),
            elemental,
            recursive: has(|kind| matches!(kind, PrefixKind::Recursive)),
            ..Procedure::default()
        };
        if let Some(routine) = self.get_routine_of_unit(unit.span) {
            super::acc_routines::make_routine(Some(&mut procedure), routine);
        }
        procedure
    }

    pub(super) fn declare_unit(
        &mut self,
        unit: &'a ast::Unit,
        kind: ScopeKind,
        parent: Option<ScopeId>,
    ) -> Declared<'a> {
        progress::at(Stage::Analysis, self.map, unit.span);
        let scope = self.program.add_scope(Scope::new(kind, parent, unit.span));
        self.program[scope].end_label = unit.contains.unwrap_or(unit.end).label.map(|label| label.value);
        let outer_pending = std::mem::take(&mut self.pending);
        let (executable, contained) = self.within(scope, |this| this.declare_contents(unit));
        let pending = std::mem::replace(&mut self.pending, outer_pending);
        Declared { unit, scope, executable, pending, contained }
    }

    fn declare_contents(&mut self, unit: &'a ast::Unit) -> (usize, Vec<Declared<'a>>) {
        if let UnitKind::Submodule { ancestor, parent } = &unit.kind {
            self.inherit_from_parent(ancestor, parent.as_ref());
        }
        self.use_statements(&unit.body);
        let procedure = match self.program[self.scope].kind {
            ScopeKind::Procedure(id) | ScopeKind::InterfaceBody(id) => Some(id),
            _ => None,
        };
        if let Some(id) = procedure {
            self.open_procedure(unit, id);
        }
        let contained: Vec<_> = unit.contained.iter().filter_map(|unit| Some((unit, self.announce(unit)?))).collect();
        let executable = self.specification_part(&unit.body);
        if let Some(id) = procedure {
            self.close_procedure(unit, id);
        }
        self.routine_directives(&unit.body);
        self.settle_declarations(&unit.body);
        let host = Some(self.scope);
        (
            executable,
            contained.into_iter().map(|(unit, id)| self.declare_unit(unit, ScopeKind::Procedure(id), host)).collect(),
        )
    }

    /// Makes a contained procedure's name known to its host's specification part.
    fn announce(&mut self, unit: &ast::Unit) -> Option<SymbolId> {
        let name = unit.name.as_ref()?;
        let form = if self.module_of(self.scope).is_some() { ProcedureForm::Module } else { ProcedureForm::Internal };
        let host = self.program.runs_on(self.scope);
        let procedure = self.outline_of(unit, form, if host.is_kernel() { RunsOn::Device } else { host });
        let id = self.create(name, SymbolKind::Procedure(Box::new(procedure)));
        if let Some(interface) = self.find_specific(&name.text) {
            self.specifics.insert((self.scope, interface_key(&name.text)), interface);
        }
        self.name_specific(name, id);
        for statement in &unit.body {
            if let ast::StmtKind::Decl(ast::Decl::Entry(entry, _)) = &statement.kind {
                self.declare(entry, SymbolKind::Unknown);
            }
        }
        Some(id)
    }

    /// Gives `name` to a procedure, unless a generic has it.
    pub(super) fn name_specific(&mut self, name: &Name, id: SymbolId) {
        self.hide_library_name(&name.text);
        self.specifics.insert((self.scope, name.text.clone()), id);
        let known = self.program[self.scope].names.get(&name.text);
        if !known.is_some_and(|known| matches!(self.program[*known].kind, SymbolKind::Generic(_))) {
            self.program[self.scope].names.insert(name.text.clone(), id);
        }
    }

    fn open_procedure(&mut self, unit: &'a ast::Unit, id: SymbolId) {
        let Some(name) = &unit.name else { return };
        let body = matches!(self.program[self.scope].kind, ScopeKind::Procedure(_)).then_some(self.scope);
        let Some(heading) = unit.heading() else { return self.open_separate_procedure(name, id) };
        if self.program[self.scope].parent.is_none() {
            // An external procedure may use a module that holds its own interface.
            self.hide_used_name(&name.text, |used| used.procedure().is_some());
        }
        let dummies = heading.dummies.iter().map(|dummy| match dummy {
            Some(dummy) => self.local_with_role(dummy, Role::Dummy),
            None => self.create_member("*", name.span, SymbolKind::Unknown),
        });
        let dummies = dummies.collect();
        let is_function = matches!(unit.kind, UnitKind::Function(_));
        let result = is_function.then(|| self.local_with_role(heading.result.as_ref().unwrap_or(name), Role::Result));
        if self.program[self.scope].parent.is_none() {
            self.program[self.scope].names.entry(name.text.clone()).or_insert(id);
        }
        if let Some(procedure) = self.program[id].procedure_mut() {
            (procedure.dummies, procedure.result, procedure.body) = (dummies, result, body);
        }
        self.tentative = true;
        let _ = self.type_result(unit, id);
        self.tentative = false;
    }

    /// `module procedure name` takes everything from its interface.
    fn open_separate_procedure(&mut self, name: &Name, id: SymbolId) {
        let key = self.program[self.scope].parent.map(|host| (host, interface_key(&name.text)));
        let interface = key.and_then(|key| self.specifics.get(&key)).and_then(|id| self.program[*id].procedure());
        let Some(interface) = interface.cloned() else {
            self.program[self.scope].incomplete = true;
            return;
        };
        for member in interface.dummies.iter().chain(&interface.result) {
            let name = self.program[*member].name.clone();
            self.program[self.scope].names.insert(name, *member);
        }
        let procedure = Procedure { form: ProcedureForm::Module, body: Some(self.scope), ..interface };
        self.program[id].kind = SymbolKind::Procedure(Box::new(procedure));
    }

    pub(super) fn local_with_role(&mut self, name: &Name, role: Role) -> SymbolId {
        let id = self.local(name);
        if let Some(variable) = self.program[id].variable_mut() {
            variable.role = role;
        }
        id
    }

    /// Applies the type before `function`, which may name things that the function itself declares.
    fn type_result(&mut self, unit: &'a ast::Unit, id: SymbolId) -> super::Checked<()> {
        let result = self.program[id].procedure().and_then(|procedure| procedure.result);
        let Some(result) = result.filter(|result| self.untyped.contains(result)) else { return Ok(()) };
        for prefix in unit.prefixes() {
            if let PrefixKind::Type(spec) = &prefix.kind {
                let ty = self.type_of_spec(spec)?;
                self.give_type(result, ty, spec, None);
            }
        }
        Ok(())
    }

    fn close_procedure(&mut self, unit: &'a ast::Unit, id: SymbolId) {
        let header = unit.header.unwrap_or(unit.span);
        if let Err(fault) = self.type_result(unit, id).and_then(|()| self.apply_suffixes(unit, id)) {
            self.judge(fault, header, false);
        }
        if self.program.runs_on(self.scope).is_kernel() && matches!(unit.kind, UnitKind::Function(_)) {
            let title = format!("the kernel `{}` is a function", self.program[id].name);
            let help = "make it a subroutine that stores its result in a device argument";
            self.diagnostics.push(*fault(MISPLACED_ATTRIBUTE, header, title, help));
        }
    }

    fn apply_suffixes(&mut self, unit: &ast::Unit, id: SymbolId) -> super::Checked<()> {
        let mut launch_bounds = None;
        for prefix in unit.prefixes() {
            match &prefix.kind {
                PrefixKind::LaunchBounds(limits) => {
                    let limits = limits.iter().map(|limit| Ok(self.constant_integer(limit)?.clamp(0, 1 << 30) as u32));
                    let limits = limits.collect::<super::Checked<Vec<_>>>()?;
                    launch_bounds = limits.first().map(|threads| (*threads, limits.get(1).copied()));
                }
                PrefixKind::ClusterDims(_) => {
                    let help = "remove `cluster_dims`, and share data between blocks through device memory";
                    let title = "thread block clusters are not supported yet";
                    return Err(fault(fortlift_diagnostics::codes::UNSUPPORTED, prefix.span, title, help));
                }
                _ => {}
            }
        }
        let bind = unit.heading().and_then(|heading| heading.bind.as_ref());
        let bind_name = bind.map(|bind| self.bind_name(bind, id)).transpose()?;
        if let Some(procedure) = self.program[id].procedure_mut() {
            procedure.launch_bounds = launch_bounds.or(procedure.launch_bounds);
            procedure.bind_name = bind_name.or(procedure.bind_name.take());
        }
        Ok(())
    }

    pub(super) fn bind_name(&mut self, bind: &ast::Bind, id: SymbolId) -> super::Checked<String> {
        let Some(name) = &bind.name else { return Ok(self.program[id].name.clone()) };
        match self.expr(name)?.value() {
            Some(Value::Character(bytes)) => Ok(String::from_utf8_lossy(bytes).trim().to_owned()),
            _ => Err(self.not_constant(name.span)),
        }
    }

    fn define(&mut self, declared: Declared<'a>) {
        let Declared { unit, scope, executable, pending, contained } = declared;
        self.resolve_pending(pending);
        self.within(scope, |this| this.declare_directives(&unit.body));
        self.program[scope].body = self.within(scope, |this| this.block(&unit.body[executable..]));
        contained.into_iter().for_each(|inner| self.define(inner));
        self.record_private_names(scope);
    }

    fn record_private_names(&mut self, scope: ScopeId) {
        if matches!(self.program[scope].kind, ScopeKind::Module(_)) {
            let public = |name: &str| self.access.get(&(scope, name.to_owned())).copied();
            let by_default = public("").unwrap_or(true);
            let names = self.program[scope].names.keys();
            self.program[scope].private = names.filter(|name| !public(name).unwrap_or(by_default)).cloned().collect();
        }
    }
}

/// The key in `specifics` of a separate module procedure's interface, which its definition hides.
pub(super) fn interface_key(name: &str) -> String {
    format!("interface {name}")
}
