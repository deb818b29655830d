//! Program units: pairing each with its scope, and giving it what its generated statements need.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_sema::{self as model, ScopeId, ScopeKind};
use fortlift_syntax::ast::{self, Decl, DirectiveFamily, PrefixKind, StmtKind};
use fortlift_syntax::{Text, text};
use indexmap::IndexMap;

use crate::generator::Generator;
use crate::plan::Plan;

/// The unit's `use iso_c_binding` statements that must be repeated ahead of all others. After a module that has a
/// `c_ptr` in it, gfortran would take theirs for another type than the one that a later module exports.
fn early_c_bindings(unit: &ast::Unit, gains_uses: bool) -> impl Iterator<Item = Text> {
    let uses = unit.body.iter().filter_map(|stmt| match &stmt.kind {
        StmtKind::Decl(Decl::Use(used)) => Some((stmt.head, used.module.text == "iso_c_binding")),
        _ => None,
    });
    let between = uses.clone().count().saturating_sub(1);
    uses.take(between).skip(usize::from(!gains_uses)).filter(|(_, binds)| *binds).map(|(head, _)| head.into())
}

/// The sequences of statements directly within a construct.
pub(crate) fn inner_blocks(stmt: &ast::Stmt) -> Vec<&[ast::Stmt]> {
    fn bodies<Guard>(construct: &ast::Construct<Guard>) -> Vec<&[ast::Stmt]> {
        construct.arms.iter().map(|arm| &arm.body[..]).collect()
    }
    match &stmt.kind {
        StmtKind::If(construct) | StmtKind::Where(construct) => bodies(construct),
        StmtKind::SelectCase(_, construct) => bodies(construct),
        StmtKind::SelectType(_, construct) => bodies(construct),
        StmtKind::SelectRank(_, construct) => bodies(construct),
        StmtKind::Do(looped) => vec![&looped.body],
        StmtKind::Associate(_, body, _)
        | StmtKind::Block(body, _)
        | StmtKind::ImageConstruct(_, body, _)
        | StmtKind::Forall(_, body, _) => vec![body],
        StmtKind::IfAction(_, inner) | StmtKind::KernelLoop(_, inner) => vec![std::slice::from_ref(inner)],
        _ => Vec::new(),
    }
}

impl<'a> Generator<'a> {
    pub(crate) fn file(&mut self) {
        let units = &self.parsed.file.units;
        units.iter().for_each(|unit| self.unit(unit));
        self.file_initialiser(units);
    }

    pub(crate) fn unit(&mut self, unit: &'a ast::Unit) {
        let Some(&scope) = self.scopes.get(&unit.span) else { return };
        let outer = (std::mem::replace(&mut self.scope, scope), std::mem::take(&mut self.imports));
        progress::at(Stage::Host, self.map, unit.span);
        self.units.push(unit);
        for prefix in unit.prefixes() {
            if let PrefixKind::Attributes(_) | PrefixKind::LaunchBounds(_) | PrefixKind::ClusterDims(_) = prefix.kind {
                self.rewriter.remove(prefix.span);
            }
        }
        if self.program.runs_on(scope).has_host_code() || !self.is_procedure(scope) {
            self.spell_out_result_kind(unit);
            self.host_unit(unit);
        } else {
            self.stub(unit);
        }
        let ours = self.use_statements();
        let uses = Text::lines(early_c_bindings(unit, ours.is_some()).chain(ours));
        if !uses.is_empty() {
            match (unit.header, unit.body.first()) {
                (Some(header), _) => self.rewriter.insert_after(header, uses),
                (None, first) => self.first_lines.push((first.map_or(unit.end.span, |first| first.head), uses)),
            }
        }
        // Without a `program` statement, the `use` statements and the entry code may go before the same statement.
        while let Some((place, lines)) = self.first_lines.pop() {
            self.rewriter.insert_before_label(place, lines);
        }
        self.units.pop();
        (self.scope, self.imports) = outer;
    }

    /// The present unit gets `name` straight from `iso_c_binding`, or from a host that does.
    pub(crate) fn uses_c_binding_for(&self, name: &str) -> bool {
        let has_name = |unit: &&&ast::Unit| {
            self.scopes.get(&unit.span).is_some_and(|scope| self.program[*scope].names.contains_key(name))
        };
        let mut statements = self.units.iter().rev().find(has_name).into_iter().flat_map(|unit| &unit.body);
        statements.any(|stmt| {
            matches!(&stmt.kind, StmtKind::Decl(Decl::Use(used)) if used.module.text == "iso_c_binding"
                && (!used.only || used.items.iter().any(|item| item.name.text == name)))
        })
    }

    fn is_procedure(&self, scope: ScopeId) -> bool {
        matches!(self.program[scope].kind, ScopeKind::Procedure(_) | ScopeKind::InterfaceBody(_))
    }

    /// Takes the imports that have been asked for so far.
    pub(crate) fn use_statements(&mut self) -> Option<Text> {
        let mut modules: IndexMap<String, Vec<String>> = IndexMap::new();
        for import in std::mem::take(&mut self.imports) {
            let item =
                if import.local == import.name { import.name } else { format!("{} => {}", import.local, import.name) };
            modules.entry(import.module).or_default().push(item);
        }
        modules.first()?;
        Some(Text::lines(modules.iter().map(|(module, items)| format!("use {module}, only: {}", items.join(", ")))))
    }

    fn host_unit(&mut self, unit: &'a ast::Unit) {
        let (program, scope) = (self.program, self.scope);
        let mut added = self.declarations(&unit.body);
        // gfortran's `-fno-automatic` would also make threads share the locals of the blocks that we generate.
        added.extend(program[scope].saved_by_option.then(|| "save".into()));
        added.extend(self.save_main_program_variables(&unit.body));
        let outer_expansions = self.expansions;
        unit.contained.iter().for_each(|inner| self.unit(inner));
        let body = &program[scope].body;
        let mut entry = Plan::default();
        self.note_blocks(&unit.body);
        match program[scope].kind {
            ScopeKind::Module(_) | ScopeKind::Submodule { .. } => added.extend(self.module_initialiser(unit)),
            ScopeKind::Program | ScopeKind::Procedure(_) => {
                let expansions = self.expansions;
                self.enter(&mut entry);
                added.extend(self.copy_value_dummies(&mut entry, unit.contains.unwrap_or(unit.end).span));
                self.prepare_managed_statics(unit, body);
                added.extend(self.declared_statements(&mut entry, body, unit.contains.unwrap_or(unit.end).span));
                if self.expansions > expansions || !entry.is_empty() {
                    added.extend(self.implicit_variables(unit, body));
                    self.keep_impure(&mut entry);
                }
                if self.expansions > outer_expansions || !entry.is_empty() || !self.blocks.is_empty() {
                    added.extend(self.declare_implied_procedures(&unit.body));
                }
                self.check_entries(unit, &entry);
            }
            _ => {}
        }
        if !entry.is_empty() {
            added.push(self.emit(entry));
        }
        if !added.is_empty() {
            let place = self.first_executable(&unit.body, body).unwrap_or(unit.contains.unwrap_or(unit.end).span);
            self.first_lines.push((place, added.into()));
        }
    }

    /// gfortran takes a procedure that calls only pure ones to be pure, and drops a call whose result is unused.
    pub(crate) fn keep_impure(&mut self, plan: &mut Plan) {
        let procedure = self.program.enclosing_procedure(self.scope).and_then(|id| self.program[id].procedure());
        if procedure.is_some_and(|procedure| !procedure.pure && !procedure.elemental) {
            plan.statement("if (.false.) stop");
        }
    }

    /// gfortran would make a variable local to the generated `block` that first names it.
    fn implicit_variables(&mut self, unit: &ast::Unit, body: &[model::Stmt]) -> Vec<Text> {
        let program = self.program;
        let Some(first) = self.first_executable(&unit.body, body) else { return Vec::new() };
        let mut lines = Vec::new();
        for id in &program[self.scope].declared {
            let symbol = &program[*id];
            let is_late =
                symbol.span.start >= first.start && symbol.span.end <= unit.contains.unwrap_or(unit.end).span.start;
            if let Some(variable) =
                symbol.variable().filter(|it| is_late && it.role == model::Role::Plain && !it.in_data)
            {
                let ty = self.dummy_type(variable, symbol.span).text;
                lines.push(text![ty, " :: ", self.name_of(*id)]);
            }
        }
        lines
    }

    fn check_entries(&mut self, unit: &ast::Unit, entry: &Plan) {
        let is_entry = |stmt: &&ast::Stmt| matches!(stmt.kind, StmtKind::Decl(Decl::Entry(..)));
        if let Some(stmt) = unit.body.iter().find(is_entry).filter(|_| entry.actions.len() > 1) {
            let what = "`entry` in a procedure with device or managed variables of its own";
            self.unsupported(stmt.head, what, "move those variables to a module");
        }
    }

    /// The first statement that no declaration may follow.
    pub(crate) fn first_executable(&self, written: &[ast::Stmt], analysed: &[model::Stmt]) -> Option<Span> {
        let is_executable = |stmt: &&ast::Stmt| match &stmt.kind {
            StmtKind::Decl(_) => false,
            // A statement function has no analysed statement.
            StmtKind::Assign(..) => analysed.iter().any(|it| it.head == stmt.head),
            StmtKind::Directive(directive) if directive.family == DirectiveFamily::Hint => false,
            StmtKind::Directive(_) => {
                let text = self.map.text(stmt.head).to_ascii_lowercase();
                let word = text.get(5..).unwrap_or_default().trim_start();
                !["attributes", "threadprivate", "declare", "requires", "routine"].iter().any(|it| word.starts_with(it))
            }
            _ => true,
        };
        written.iter().find(is_executable).map(|stmt| stmt.head)
    }

    fn note_blocks(&mut self, block: &'a [ast::Stmt]) {
        for (position, stmt) in block.iter().enumerate() {
            match &stmt.kind {
                StmtKind::Block(body, end) => drop(self.blocks.insert(stmt.head, (body, end.span))),
                StmtKind::Directive(directive) if directive.family == DirectiveFamily::OpenMp => {
                    self.note_openmp(stmt.head, &block[position + 1..]);
                }
                _ => {}
            }
            inner_blocks(stmt).into_iter().for_each(|inner| self.note_blocks(inner));
        }
    }

    pub(crate) fn block_construct(&mut self, stmt: &model::Stmt, scope: ScopeId, body: &[model::Stmt]) {
        let outer = std::mem::replace(&mut self.scope, scope);
        if let Some(&(written, end)) = self.blocks.get(&stmt.head) {
            let mut added = self.declarations(written);
            added.extend(self.save_block_variables(stmt.head));
            let mut entry = Plan::default();
            self.enter(&mut entry);
            added.extend(self.declared_statements(&mut entry, body, end));
            added.extend(self.declare_implied_procedures(written));
            if !entry.is_empty() {
                added.push(self.emit(entry));
            }
            if !added.is_empty() {
                let place = self.first_executable(written, body).unwrap_or(end);
                self.rewriter.insert_before_label(place, added);
            }
        } else {
            self.statements(body);
        }
        self.scope = outer;
    }
}
