//! Attributes that Fortran implies, and that gfortran must be given explicitly.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_gfortran::intrinsics::is_extension_function;
use fortlift_sema::{ProcedureForm, Role, ScopeKind, Shape, SymbolId, SymbolKind, Type};
use fortlift_syntax::ast::{self, AttributeKind, Decl, StmtKind};
use fortlift_syntax::{Text, text};

use crate::generator::Generator;
use crate::storage::{Storage, storage};

/// Smaller variables of a main program stay on the stack, where the optimiser can keep them in registers.
const MAX_UNSAVED_BYTES: u64 = 32 << 10;

/// The names in the type declarations of `block`, and the names that it declares as procedures.
fn collect_declared_names(block: &[ast::Stmt]) -> (HashSet<&str>, HashSet<&str>) {
    let (mut typed, mut procedures) = (HashSet::new(), HashSet::new());
    for stmt in block {
        let StmtKind::Decl(decl) = &stmt.kind else { continue };
        let (attributes, entities, is_procedure) = match decl {
            Decl::Entities { attributes, entities, .. } | Decl::Attributes { attributes, entities, .. } => {
                (attributes, entities, false)
            }
            Decl::Procedure { attributes, entities, .. } => (attributes, entities, true),
            _ => continue,
        };
        let names = entities.iter().map(|entity| entity.name.text.as_str());
        if is_procedure || attributes.iter().any(|attribute| matches!(attribute.kind, AttributeKind::External)) {
            procedures.extend(names);
        } else {
            typed.extend(names);
        }
    }
    (typed, procedures)
}

impl Generator<'_> {
    /// Returns an `external` or `intrinsic` statement for each procedure of the current scope that has only a type, or
    /// is only a dummy. gfortran takes such a name for a variable if every reference is inside a `block` construct.
    pub(crate) fn declare_implied_procedures(&self, block: &[ast::Stmt]) -> Vec<Text> {
        let program = self.program;
        let (typed, procedures) = collect_declared_names(block);
        let is_defined_in_file =
            |name: &str| self.parsed.file.units.iter().any(|unit| unit.name.as_ref().is_some_and(|it| it.text == name));
        let is_generic =
            |name: &str| program.symbols.iter().any(|it| matches!(it.kind, SymbolKind::Generic(_)) && it.name == name);
        let mut lines = Vec::new();
        for id in &program[self.scope].declared {
            let name = program[*id].name.as_str();
            let attribute = match &program[*id].kind {
                _ if procedures.contains(name) => continue,
                // gfortran lets a type declaration repeat a generic name that a `use` gives, but no attribute.
                SymbolKind::Procedure(procedure) if !procedure.explicit && is_generic(name) => continue,
                SymbolKind::Variable(_) if program.typed_intrinsics.contains(id) => "intrinsic",
                SymbolKind::Procedure(procedure) if !procedure.explicit => match procedure.form {
                    ProcedureForm::Dummy => "external",
                    ProcedureForm::External if !typed.contains(name) => continue,
                    ProcedureForm::External if is_extension_function(name) && !is_defined_in_file(name) => "intrinsic",
                    ProcedureForm::External => "external",
                    _ => continue,
                },
                _ => continue,
            };
            lines.push(text![attribute, " :: ", self.name_of(*id)]);
        }
        lines
    }

    /// Returns a `save` statement for each large variable of a main program. They are implicitly saved, but
    /// `-frecursive`, which OpenMP implies, makes gfortran put them on the stack.
    pub(crate) fn save_main_program_variables(&self, block: &[ast::Stmt]) -> Vec<Text> {
        let scope = &self.program[self.scope];
        if scope.kind != ScopeKind::Program || scope.saved_by_option {
            return Vec::new();
        }
        let in_common = self.find_names_in_common(block);
        let unsaved = scope.declared.iter().filter(|id| self.needs_save(**id));
        let unsaved = unsaved.filter(|id| !in_common.contains(self.program[**id].name.as_str()));
        unsaved.map(|id| text!["save :: ", self.name_of(*id)]).collect()
    }

    /// Returns a `save` statement for each large variable of the current scope, the `block` construct `construct`, if it
    /// is in a main program and has one instance at a time. A type that is initialised or finalised cannot be saved.
    pub(crate) fn save_block_variables(&self, construct: Span) -> Vec<Text> {
        let program = self.program;
        let is_stateless = |id: &SymbolId| {
            self.variable(Some(*id)).is_some_and(|variable| {
                let has_lifecycle = self.is_default_initialised(variable.ty) || self.has_finaliser(variable.ty);
                !(variable.is_indirect() || has_lifecycle) && program.storage_layout(variable).is_some()
            })
        };
        let scope = &program[self.scope];
        let large: Vec<_> = scope.declared.iter().filter(|id| is_stateless(id) && self.needs_save(**id)).collect();
        let is_in_main_program = |unit: &ast::Unit| {
            self.scopes.get(&unit.span).is_some_and(|id| program[*id].kind == ScopeKind::Program)
                && self.is_run_serially(&unit.body, construct)
        };
        if large.is_empty() || scope.saved_by_option || !self.units.last().copied().is_some_and(is_in_main_program) {
            return Vec::new();
        }
        large.into_iter().map(|id| text!["save :: ", self.name_of(*id)]).collect()
    }

    /// Returns the names that the `equivalence` statements of `block` put in a common block, which cannot have `save`.
    fn find_names_in_common<'b>(&self, block: &'b [ast::Stmt]) -> HashSet<&'b str> {
        fn get_name(object: &ast::Expr) -> Option<&str> {
            match &object.kind {
                ast::ExprKind::Name(name) => Some(&name.text),
                ast::ExprKind::Apply { base, .. } => get_name(base),
                _ => None,
            }
        }
        let mut sets: Vec<Vec<&str>> = Vec::new();
        for stmt in block {
            if let StmtKind::Decl(Decl::Equivalence(written)) = &stmt.kind {
                sets.extend(written.iter().map(|set| set.iter().filter_map(get_name).collect()));
            }
        }
        let is_member = |name: &str| {
            self.variable(self.program.lookup(self.scope, name)).is_some_and(|it| matches!(it.role, Role::Common(..)))
        };
        let mut names = HashSet::new();
        while let Some(index) = sets.iter().position(|set| set.iter().any(|it| is_member(it) || names.contains(it))) {
            names.extend(sets.swap_remove(index));
        }
        names
    }

    fn needs_save(&self, id: SymbolId) -> bool {
        let program = self.program;
        let Some(variable) = program[id].variable() else { return false };
        let is_large = match program.storage_layout(variable) {
            Some(layout) => layout.size > MAX_UNSAVED_BYTES,
            None => matches!(variable.shape, Shape::Explicit(_)) || matches!(variable.ty, Type::Derived(_)),
        };
        is_large
            && variable.role == Role::Plain
            && !(variable.saved || variable.in_data)
            && storage(program, id) == Storage::AsDeclared
    }
}
