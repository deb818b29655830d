//! Notes which copy of each variable a debugger is to show.

use fortlift_backend::ir::Described;

use super::Writer;
use crate::analysis::shape::Scope;

impl Writer<'_, '_> {
    /// A loop's own copy is declared in that loop, and hides the others. The notes follow a copy to its final place.
    pub(super) fn declare_copies(&self) {
        let (planned, describer) = (self.planned, self.module.describer());
        let Some(outermost) = planned.variables.function.description() else { return };
        let mut copies: Vec<_> = self.bindings.iter().filter(|(key, _)| !self.element_bindings.contains(key)).collect();
        // Of two in one scope of the source, the later is shown.
        copies.sort_by_key(|((scope, datum), _)| match *scope {
            Scope::Whole(usize::MAX) => (0, *datum),
            Scope::Region => (1, *datum),
            Scope::Whole(id) => (2 + 2 * id, *datum),
            Scope::Body(id) => (3 + 2 * id, *datum),
        });
        for (&(scope, datum), &copy) in copies {
            let entry = &planned.summary.entries[datum];
            let root = (entry.object.hops.is_empty() && entry.part.is_none()).then_some(entry.object.root);
            let local = root.and_then(|root| planned.variables.declaration(root)).filter(|it| it.ty.is_some());
            let global = root.filter(|root| root.is_variable()).and_then(|root| root.description());
            let Some(variable) = local.map(|it| it.description).or(global) else { continue };
            let Some(ty) = variable.variable_type() else { continue };
            let own = if local.is_some() { variable.variable_scope() } else { outermost };
            let of_loop = self.source_scope(scope).filter(|it| it.scopes_outwards().any(|outer| outer == own));
            let shown = describer.variable(of_loop.unwrap_or(own), &variable.variable_name(), ty);
            describer.declare(shown, copy, false, self.prologue.block());
        }
    }

    fn source_scope(&self, scope: Scope) -> Option<Described> {
        let (Scope::Whole(id) | Scope::Body(id)) = scope else { return None };
        Some(self.planned.shape.loops.get(id)?.header.terminator().location()?.scope)
    }
}
