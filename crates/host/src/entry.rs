//! What runs on entry to a scope, and before `main`.

use fortlift_sema::*;
use fortlift_syntax::{Text, ast, text};
use indexmap::IndexMap;

use crate::allocation::{seed_bounds, set_bounds};
use crate::generator::Generator;
use crate::plan::{Action, Indirect, Plan, Space, StaticKind};
use crate::spelling::{deferred, digest, shortened};
use crate::storage::{Storage, space_of, storage};

fn static_kind(variable: &Variable) -> StaticKind {
    match variable.memory {
        Some(Memory::Constant) => StaticKind::Constant,
        Some(Memory::Managed | Memory::Unified) => StaticKind::Mapped,
        _ => StaticKind::Device,
    }
}

impl<'a> Generator<'a> {
    /// Allocates or registers each variable of the present scope that needs it.
    pub(crate) fn enter(&mut self, plan: &mut Plan) {
        let program = self.program;
        let in_module = matches!(program[self.scope].kind, ScopeKind::Module(_) | ScopeKind::Submodule { .. });
        for id in program[self.scope].declared.iter().filter(|id| program[**id].derived_type().is_some()) {
            self.register_type(plan, *id);
        }
        self.declare_statics(plan);
        let with_attributes =
            program[self.scope].declared.iter().filter_map(|id| Some((*id, program[*id].variable()?)));
        for (id, variable) in with_attributes.filter(|(_, variable)| variable.memory.is_some()) {
            let whole = Expr::new(ExprKind::Var(id), variable.ty, variable.shape.rank(), program[id].span);
            let name = Text::from(self.name_of(id));
            let space = space_of(variable.memory);
            // Device code reaches these by name.
            let is_shared = in_module || matches!(variable.role, Role::Common(..));
            let link_name = if is_shared { program.link_name(id) } else { String::new() };
            match storage(program, id) {
                Storage::Key => {
                    let is_initialised = variable.initial.is_some()
                        || variable.in_data
                        || variable.role != Role::Plain
                        || self.is_default_initialised(variable.ty);
                    plan.push(Action::RegisterStatic {
                        data: name,
                        link_name,
                        kind: static_kind(variable),
                        is_initialised,
                        site: whole.span,
                    });
                }
                Storage::OnEntry { is_static } => {
                    self.allocate_on_entry(plan, &whole, variable, is_static);
                    if is_shared {
                        plan.push(Action::RegisterStatic {
                            data: name,
                            link_name,
                            kind: StaticKind::Allocated,
                            is_initialised: true,
                            site: whole.span,
                        });
                    }
                }
                Storage::AsDeclared if variable.is_indirect() && space != Space::Pinned => {
                    if is_shared && !self.stays_on_host(&whole) && !matches!(variable.ty, Type::Class(_)) {
                        let object = self.indirect(&whole, name);
                        plan.actions.extend(object.map(|object| Action::RegisterDescriptor { object, link_name }));
                    } else if variable.pointer && variable.role == Role::Plain && !variable.saved && !in_module {
                        plan.statement(text!["nullify(", name, ")"]);
                    }
                }
                Storage::AsDeclared if self.is_initialised_on_entry(variable) => {
                    self.initialise_dummy(plan, &whole, variable)
                }
                Storage::AsDeclared => {}
            }
        }
    }

    fn allocate_on_entry(&mut self, plan: &mut Plan, whole: &Expr, variable: &Variable, is_static: bool) {
        let Some(id) = whole.root() else { return };
        let name = self.name_of(id);
        let is_allocated = format!("{}({name})", self.intrinsic("allocated"));
        if !is_static {
            // An option may have saved every local variable.
            plan.statement(format!("if ({is_allocated}) deallocate({name})"));
        }
        let first = plan.actions.len();
        let wanted = self.new_view(plan);
        if let Shape::Explicit(dims) = &variable.shape {
            let mut bound = |bound: &Expr| match bound.value() {
                Some(value) => self.literal(bound.ty, value).unwrap_or_default(),
                None => self.value(plan, bound),
            };
            let bounds = dims.iter().map(|dim| (bound(&dim.lower), bound(&dim.upper))).collect();
            set_bounds(plan, &wanted, bounds);
        }
        plan.statement(format!("allocate({name}{})", seed_bounds(whole.rank)));
        let keywords = Vec::from_iter(is_static.then(|| ("is_static", "1_8".into())));
        self.grow(plan, whole, name.as_str().into(), wanted, keywords, whole.span);
        if let Some(value) = self.initial_values.get(&id) {
            plan.statement(text![&name, deferred(whole.rank), " = ", *value]);
        }
        if is_static {
            plan.guard_from(first, format!(".not. {is_allocated}").into());
        }
    }

    /// Gives an `intent(out)` device dummy its type's default values.
    fn initialise_dummy(&mut self, plan: &mut Plan, whole: &Expr, variable: &Variable) {
        if self.has_allocatable_components(variable.ty)
            || self.is_assumed_size(whole)
            || matches!(variable.ty, Type::Class(_))
        {
            let what = format!("`intent(out)` for the device dummy `{}`, of this type,", self.shown(whole.span));
            return self.unsupported(whole.span, what, "make it `intent(inout)`");
        }
        let to = self.view(plan, whole);
        let fresh = self.holder(plan, whole, 0);
        let from = self.view_of_text(plan, fresh.into(), Space::Host, self.label(whole));
        plan.push(Action::If(text![&to, "%base /= 0"], vec![Action::Copy { to: to.clone(), from, site: whole.span }]));
    }

    /// Adds a module's initialiser, if it needs one, and gives the declarations that go with it.
    pub(crate) fn module_initialiser(&mut self, unit: &ast::Unit) -> Option<Text> {
        let outer = std::mem::take(&mut self.imports);
        let mut plan = Plan::default();
        self.enter(&mut plan);
        for kernel in unit.contained.iter().filter_map(|inner| self.kernel_of(inner)) {
            plan.push(Action::RegisterKernel { stub: self.name_of(kernel), link_name: self.program.link_name(kernel) });
        }
        let (tag, is_module) = match &self.program[self.scope].kind {
            ScopeKind::Submodule { ancestor, name } => (digest(&[ancestor, name]), false),
            _ => (digest(&[self.present_module()?]), true),
        };
        let is_needed = !plan.is_empty();
        if is_needed {
            let routine = self.initialiser(&tag, plan);
            let contains = unit.contains.is_none().then(|| "contains".into());
            self.first_lines.push((unit.end.span, Text::lines(contains.into_iter().chain([routine]))));
        }
        self.imports = outer;
        (is_needed && is_module).then(|| format!("public :: fl$initialise_{tag}").into())
    }

    fn initialiser(&mut self, tag: &str, plan: Plan) -> Text {
        let symbol = format!("fortlift_initialise_{tag}");
        let body = self.emit(plan);
        let header = format!("subroutine fl$initialise_{tag}() bind(c, name='{symbol}')").into();
        self.initialisers.push(symbol);
        Text::lines(
            [Some(header), self.use_statements(), Some(body), Some("end subroutine".into())].into_iter().flatten(),
        )
    }

    fn kernel_of(&self, unit: &ast::Unit) -> Option<SymbolId> {
        let ScopeKind::Procedure(id) = self.program[*self.scopes.get(&unit.span)?].kind else { return None };
        self.program[id].procedure()?.runs_on.is_kernel().then_some(id)
    }

    /// Registers the external kernels, and common blocks, whose every division must be known before any is used.
    pub(crate) fn file_initialiser(&mut self, units: &'a [ast::Unit]) {
        let program = self.program;
        let mut plan = Plan::default();
        for kernel in units.iter().filter_map(|unit| self.kernel_of(unit)).collect::<Vec<_>>() {
            let stub = match program[kernel].procedure().and_then(|procedure| procedure.bind_name.as_ref()) {
                Some(label) => {
                    let stub = self.fresh_name();
                    let header = text!["subroutine ", &stub, "() bind(c, name=", Text::quoted(label.as_bytes()), ")"];
                    plan.declarations.push(text!["interface\n", header, "\nend subroutine\nend interface"]);
                    stub
                }
                None => {
                    plan.declarations.push(text!["external :: ", self.name_of(kernel)]);
                    self.name_of(kernel)
                }
            };
            plan.push(Action::RegisterKernel { stub, link_name: program.link_name(kernel) });
        }
        self.register_target(&mut plan);
        let names: Vec<_> = units.iter().filter_map(|unit| Some(unit.name.as_ref()?.text.as_str())).collect();
        let Some(last) = units.last().map(|unit| unit.end.span) else { return };
        if !plan.is_empty() {
            let routine = self.initialiser(&digest(&[&["kernels"], &names[..]].concat()), plan);
            self.rewriter.append(last, routine);
        }
        for (layout, (block, members)) in self.device_commons() {
            let tag = digest(&[&["common", layout.as_str()], &names[..]].concat());
            let routine = self.common_initialiser(&tag, block, &members);
            self.rewriter.append(last, routine);
        }
    }

    /// Each division of a common block with device data, by the link names of its members.
    fn device_commons(&self) -> IndexMap<String, (&'a str, Vec<SymbolId>)> {
        let program = self.program;
        let mut commons = IndexMap::new();
        for scope in program.scope_ids() {
            for (block, members) in program.common_blocks(scope) {
                let variables = || members.iter().filter_map(|id| program[*id].variable());
                // Another routine cannot name a local type. Host code registers its own blocks on entry too.
                let is_plain = |it: &Variable| it.ty.kind().is_some() && !it.is_indirect();
                if !program.runs_on(scope).has_host_code()
                    || variables().any(|it| it.memory.is_some()) && variables().all(is_plain)
                {
                    let layout = members.iter().map(|id| program.link_name(*id)).collect();
                    commons.entry(layout).or_insert((block, members));
                }
            }
        }
        commons
    }

    fn common_initialiser(&mut self, tag: &str, block: &str, members: &[SymbolId]) -> Text {
        let program = self.program;
        let (mut lines, mut names, mut plan) = (Vec::new(), Vec::new(), Plan::default());
        let is_in_device_code = |id: SymbolId| program[id].scope.is_some_and(|it| !program.runs_on(it).has_host_code());
        for (id, variable) in members.iter().filter_map(|id| Some((*id, program[*id].variable()?))) {
            let (name, link_name) = (self.fresh_name(), program.link_name(id));
            let ty = self.dummy_type(variable, program[id].span);
            let rank = variable.shape.rank();
            if variable.pointer {
                lines.push(format!("{}, pointer :: {name}{}", ty.text, deferred(rank)));
                let object = Indirect { object: name.as_str().into(), ty, rank, is_pointer: true };
                plan.push(Action::RegisterDescriptor { object, link_name });
            } else {
                lines.push(format!("{} :: {name}({})", ty.text, variable.shape.constant_size().unwrap_or(0)));
                if variable.memory.is_some() || variable.declared.is_some() && is_in_device_code(id) {
                    plan.push(Action::RegisterStatic {
                        data: name.as_str().into(),
                        link_name,
                        kind: static_kind(variable),
                        is_initialised: true,
                        site: program[id].span,
                    });
                }
            }
            names.push(name);
        }
        lines.push(format!("common /{}/ {}", shortened(block), names.join(", ")));
        // A `block` construct cannot hold a common block, so these go straight into the routine.
        plan.actions.insert(0, Action::Statement(Text::lines(lines)));
        self.initialiser(tag, plan)
    }
}
