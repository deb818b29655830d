//! Tells the planner which clauses name each variable, and what the host does with it afterwards.

use fortlift_backend::ir::{Opcode, Value};
use fortlift_offload::acc::DataAction;
use fortlift_offload::region::{Data, Home, Region, RegionKind, Variable};

use super::address::{Moving, locate};
use super::effects::Selection;
use super::liveness::{is_live_after, is_read_by_host};
use super::shape::Scope;
use super::summary::Summariser;
use super::variables::is_marker;
use crate::text::marker;
use crate::{Refusable, unsupported};

/// A pointer of the program's may lead to it.
pub fn is_exposed(storage: Value) -> bool {
    let is_ours = |user: Value| is_marker(user) || user.calls_one_of("fortlift_c_");
    let is_harmless = |user: Value| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr) => !is_exposed(user),
        Some(Opcode::LLVMStore) => user.operand(0) != storage,
        Some(Opcode::LLVMLoad) => true,
        Some(Opcode::LLVMPHI | Opcode::LLVMSelect) => user.users().into_iter().all(is_ours),
        _ => is_ours(user) || user.calls_one_of("llvm.mem"),
    };
    let has_known_users = storage.opcode().is_some() || storage.is_variable() && storage.is_internal();
    !has_known_users || !storage.users().into_iter().all(is_harmless)
}

impl Summariser<'_> {
    /// Gives the data that `no_create` names.
    pub(super) fn describe_data(&mut self, region: &mut Region<Value>, directive: Option<usize>) -> Refusable<Data> {
        // Only the host's function still has the edges to its exception handlers.
        let twins = &self.unit.twins;
        let end = directive.and_then(|id| self.variables.marker(marker::END, id)).map(|end| twins.of(end));
        for (datum, entry) in self.table.entries.iter().enumerate() {
            let (root, is_local) =
                (entry.object.root, entry.object.hops.is_empty() && entry.object.root.is_instruction());
            let is_unaliased_scalar = is_local && entry.is_scalar && !entry.is_exposed;
            let outlives = entry.declared_in.is_none()
                && (!is_unaliased_scalar || end.is_some_and(|end| is_live_after(end, twins.of(root))));
            let mut counted =
                self.indices.iter().filter(|(_, index)| **index == datum).map(|(id, _)| &self.shape.loops[*id]);
            let counts =
                counted.clone().next().is_some() && (!outlives || counted.any(|looped| looped.directive.is_some()));
            let home = match (entry.declared_in, self.kind) {
                (Some(Scope::Region), _) => Home::Private,
                (Some(_), _) if counts => Home::Private,
                (Some(_), _) => Home::Host,
                (_, RegionKind::Routine(_)) => Home::Device,
                // It takes the device's address, which is of no use to the host.
                _ if entry.is_pointer => Home::FirstPrivate,
                _ if self.unit.declared.contains_key(&root) && entry.object.hops.is_empty() => Home::Visible,
                _ => Home::Host,
            };
            let by_address = entry.part.is_some() || self.aliased_scalars.contains_key(&datum);
            let is_candidate = entry.is_scalar && entry.part.is_none() && entry.object.hops.is_empty() && outlives;
            let is_read_by_host = is_candidate
                && self.written.contains(&datum)
                && end.is_some_and(|end| is_read_by_host(self.unit, end, twins.of(root)));
            let (name, scalar) = (entry.name.clone(), entry.is_scalar);
            region.data.push(Variable {
                name,
                scalar,
                home,
                by_address,
                global: root.is_variable(),
                outlives,
                is_read_by_host,
                counts,
                ..Variable::default()
            });
        }
        directive.map_or(Ok(Data::new()), |id| self.apply_clauses(region, id))
    }

    fn apply_clauses(&mut self, region: &mut Region<Value>, id: usize) -> Refusable<Data> {
        let (all, mut optional) = (&self.unit.directives.all, Data::new());
        let written = &all[id];
        for holder in written.around.iter().copied().chain([id]) {
            region.default = all[holder].directive.default.or(region.default);
            for data in &all[holder].directive.data {
                let marker = self.variables.operand(&data.item);
                let Some(address) = marker.and_then(|it| locate(self.unit.module, it.operand(1), &Moving::new()))
                else {
                    continue;
                };
                let is_pointer = data.item.rank() == 0
                    && marker.and_then(|it| self.variables.type_named_by(it)).is_some_and(|ty| ty.is_pointer());
                let target = address
                    .offset()
                    .filter(|_| is_pointer)
                    .and_then(|offset| self.table.find(&address.object.target(offset)));
                // A clause on a member leaves the rest of its structure to an implicit clause.
                // clang folds the address of a global variable's first member to the variable's.
                let is_member = address.steps.iter().any(|step| Selection::of_step(*step) == Selection::Member)
                    || address.object.hops.is_empty() && data.item.name.contains('.');
                let is_whole = address.offset() == Some(0) && !is_member;
                let (datum, home) = match data.action {
                    DataAction::DevicePointer => (target, Home::Device),
                    DataAction::Attach => continue,
                    DataAction::Present | DataAction::NoCreate if is_pointer => (target, Home::Visible),
                    _ if holder == id && is_whole => (self.table.find(&address.object), Home::Named),
                    _ => (self.table.find(&address.object), Home::Visible),
                };
                let Some(datum) = datum.filter(|it| self.table.entries[*it].declared_in.is_none()) else { continue };
                if data.action == DataAction::NoCreate {
                    optional.insert(datum);
                }
                if !self.table.entries[datum].is_pointer {
                    region.data[datum].home = home;
                    region.data[datum].counts &= holder != id
                        || self
                            .shape
                            .loops
                            .iter()
                            .zip(0..)
                            .any(|(it, at)| it.directive.is_some() && self.indices.get(&at) == Some(&datum));
                }
            }
        }
        let directive = &written.directive;
        for (listed, home) in [(&directive.private, Home::Private), (&directive.firstprivate, Home::FirstPrivate)] {
            listed.iter().filter_map(|it| self.listed(it)).for_each(|datum| region.data[datum].home = home);
        }
        region.reductions =
            directive.reductions.iter().filter_map(|(operator, it)| Some((*operator, self.listed(it)?))).collect();
        region.size_by(directive);

        let is_lost = |datum: &&usize| {
            let (entry, variable) = (&self.table.entries[**datum], &region.data[**datum]);
            let is_listed = self.listed.iter().any(|(own, ..)| own == *datum);
            entry.is_pointer && region.is_kernels() && variable.outlives && !variable.counts && !is_listed
        };
        match self.written.iter().find(is_lost).map(|datum| &region.data[*datum].name) {
            Some(name) => {
                let what = format!("changing the host's pointer `{name}` in a `kernels` region");
                Err(unsupported(
                    written.place.clone(),
                    what,
                    "declare the pointer inside the region, or name it in a `private` clause",
                ))
            }
            None => Ok(optional),
        }
    }
}
