//! OpenACC's data environment: data clauses, implicit data attributes and updates.

use super::memory::Side;
use super::rules::has_affine_subscripts;
use super::{Interpreter, Validated, require};
use crate::directives::*;
use crate::model::*;
use crate::walk::VariableSet;

/// The cells that one clause made present.
struct Mapping {
    addresses: Vec<usize>,
    span: std::ops::Range<usize>,
    copies_out: bool,
}

impl Interpreter<'_> {
    fn get_addresses(&mut self, section: &Reference) -> Validated<Vec<usize>> {
        if self.case.variables[section.variable].storage == Storage::Record {
            return Ok(self.allocations[section.variable].clone().collect());
        }
        let mut addresses = Vec::new();
        let step_count = std::mem::take(&mut self.step_count);
        self.visit_positions(&self.case.get_shape(section), |interpreter| {
            interpreter.locate_element(section).map(|location| addresses.push(location.address))
        })?;
        self.step_count = step_count;
        Ok(addresses)
    }

    fn is_present(&self, addresses: &[usize]) -> bool {
        let mapping = self.memory.cells[addresses[0]].mapping;
        mapping != 0 && addresses.iter().all(|&address| self.memory.cells[address].mapping == mapping)
    }

    /// Maps the `clauses` of one directive and then `implicit_variables`. Only the latter may overlap each other.
    fn enter_mappings(&mut self, clauses: &[DataClause], implicit_variables: &[VariableId]) -> Validated<Vec<Mapping>> {
        let implicit_clauses: Vec<_> = implicit_variables.iter().map(|&variable| DataClause::copy(variable)).collect();
        let first_mapping = self.mapping_count + 1;
        let mut first_implicit_mapping = u32::MAX;
        let mut mappings = Vec::new();
        for (clause_index, clause) in clauses.iter().chain(&implicit_clauses).enumerate() {
            let is_implicit = clause_index >= clauses.len();
            if is_implicit {
                first_implicit_mapping = first_implicit_mapping.min(self.mapping_count + 1);
            }
            let addresses = self.get_addresses(&clause.section)?;
            if self.is_present(&addresses) {
                let is_older = self.memory.cells[addresses[0]].mapping < first_mapping;
                require(is_implicit || is_older, "the clauses of one directive overlap")?;
                continue;
            }
            require(clause.kind != ClauseKind::Present, "a section is not present")?;
            let span = *addresses.iter().min().unwrap_or(&0)..addresses.iter().max().unwrap_or(&0) + 1;
            require(self.memory.cells[span.clone()].iter().all(|cell| cell.span_count == 0), "partly present")?;
            self.mapping_count += 1;
            for &address in &addresses {
                let cell = &mut self.memory.cells[address];
                require(cell.mapping == 0 || cell.mapping >= first_implicit_mapping, "partly present")?;
                cell.mapping = self.mapping_count;
                cell.is_valid_on_device = clause.kind.copies_in() && cell.is_valid_on_host;
            }
            mappings.push(Mapping { addresses, span, copies_out: clause.kind.copies_out() });
        }
        for mapping in &mappings {
            self.memory.cells[mapping.span.clone()].iter_mut().for_each(|cell| cell.span_count += 1);
        }
        Ok(mappings)
    }

    fn exit_mappings(&mut self, mappings: Vec<Mapping>) {
        for mapping in mappings {
            self.memory.cells[mapping.span].iter_mut().for_each(|cell| cell.span_count -= 1);
            for address in mapping.addresses {
                let cell = &mut self.memory.cells[address];
                cell.mapping = 0;
                // With managed memory nothing is copied, so the copy can only make a valid host value stale.
                if mapping.copies_out {
                    cell.is_valid_on_host = cell.is_valid_on_device;
                }
            }
        }
    }

    pub(super) fn execute_worker(&mut self, used_variables: &VariableSet) -> Validated {
        let residents = self.case.residents.iter().filter(|resident| used_variables.contains(&resident.0));
        let clauses: Vec<_> = residents.clone().map(|resident| DataClause::copy(resident.0)).collect();
        self.visible_variables =
            residents.filter(|resident| resident.1 == Residence::Declare).map(|resident| resident.0).collect();
        let mappings = self.enter_mappings(&clauses, &[])?;
        self.execute_block(&self.case.body)?;
        self.exit_mappings(mappings);
        Ok(())
    }

    pub(super) fn execute_data_construct(&mut self, data: &DataConstruct) -> Validated {
        let visible_count = self.visible_variables.len();
        if data.is_structured {
            self.visible_variables.extend(data.clauses.iter().map(|clause| clause.section.variable));
        } else {
            require(data.clauses.iter().all(|clause| clause.kind != ClauseKind::Present), "`enter data present`")?;
        }
        let mappings = self.enter_mappings(&data.clauses, &[])?;
        self.execute_block(&data.body)?;
        self.exit_mappings(mappings);
        self.visible_variables.truncate(visible_count);
        Ok(())
    }

    pub(super) fn execute_transfer(&mut self, transfer: &Transfer) -> Validated {
        let addresses = self.get_addresses(&transfer.section)?;
        require(self.is_present(&addresses), "an updated section is not present")?;
        for address in addresses {
            let cell = &mut self.memory.cells[address];
            let is_valid = if transfer.is_to_device { cell.is_valid_on_host } else { cell.is_valid_on_device };
            (cell.is_valid_on_host, cell.is_valid_on_device) = (is_valid, is_valid);
        }
        Ok(())
    }

    pub(super) fn execute_region(&mut self, region: &Region) -> Validated {
        let is_offloaded = region
            .condition
            .as_ref()
            .map_or(Ok(true), |condition| self.evaluate(condition).map(|value| value.0 != 0))?;
        if is_offloaded {
            self.offloaded_regions.insert(std::ptr::from_ref(region));
        }
        let mut mappings = Vec::new();
        match &region.clauses {
            None => self.side = Side::Nearest,
            Some(clauses) if is_offloaded => {
                let implicit_variables = self.apply_implicit_attributes(region, clauses)?;
                mappings = self.enter_mappings(clauses, &implicit_variables)?;
                self.check_unbounded_variables(region, clauses, &implicit_variables, &mappings)?;
                self.side = Side::Device;
            }
            Some(_) => {}
        }
        let has_several_gangs = region.construct == Construct::Parallel;
        self.memory.gang_frame = has_several_gangs.then_some(self.memory.frames.len());
        self.memory.push_frame(has_several_gangs, self.get_private_attributes(&region.privates))?;
        self.execute_block(&region.body)?;
        self.memory.pop_frame();
        self.memory.gang_frame = None;
        self.exit_mappings(mappings);
        self.side = Side::Host;
        self.bindings.iter_mut().flatten().for_each(|binding| binding.is_firstprivate = false);
        Ok(())
    }

    /// Marks the firstprivate variables of `region`, and returns the variables that get an implicit `copy`.
    fn apply_implicit_attributes(&mut self, region: &Region, clauses: &[DataClause]) -> Validated<Vec<VariableId>> {
        let case = self.case;
        let has_own_clause = |id| clauses.iter().any(|clause| clause.section.variable == id);
        let privates = region.get_private_variables();
        let modified_variables = case.get_modified_variables(&region.body);
        let mut implicit_variables = Vec::new();
        for id in case.get_named_variables(&region.body) {
            let variable = &case.variables[id];
            let has_clause = has_own_clause(id) || self.visible_variables.contains(&id);
            if variable.scope == Scope::Nested || (has_clause && !privates.contains(&id)) {
                continue;
            }
            let is_reduced = matches!(&region.body[..], [Statement::Loop(counted)]
                if region.is_combined && counted.schedule.reductions.iter().any(|reduction| reduction.variable == id));
            let is_scalar = variable.is_plain_scalar(case.language);
            if privates.contains(&id) || (is_scalar && region.construct.has_firstprivate_scalars() && !is_reduced) {
                require(privates.contains(&id) || !modified_variables.contains(&id), "a store is discarded")?;
                self.bindings[id].as_mut().ok_or("a variable is out of scope")?.is_firstprivate = true;
                continue;
            }
            if region.launch.is_default_present && !is_scalar {
                for id in variable.record.into_iter().chain([id]) {
                    let addresses = self.get_addresses(&Reference::whole(id))?;
                    require(self.is_present(&addresses), "`default(present)` finds no mapping")?;
                }
            }
            implicit_variables.extend(variable.record.into_iter().chain([id]));
        }
        for id in case.get_callee_variables(&region.body) {
            let variable = &case.variables[id];
            if variable.record.is_some() {
                // In Fortran, only the region's own explicit or implicit clauses are sure to attach a member.
                let is_attached = has_own_clause(id) || implicit_variables.contains(&id) || !case.language.is_fortran();
                require(!variable.is_dynamic() || is_attached, "a member is not attached")?;
            } else if variable.scope == Scope::Module && variable.storage != Storage::Record {
                require(case.get_residence(id) == Some(Residence::Declare), "a routine uses an undeclared global")?;
            }
        }
        Ok(implicit_variables)
    }

    /// Requires the subscripts of `region` to give the range of each implicitly mapped variable of unknown extent.
    fn check_unbounded_variables(
        &mut self,
        region: &Region,
        clauses: &[DataClause],
        implicit_variables: &[VariableId],
        mappings: &[Mapping],
    ) -> Validated {
        let case = self.case;
        for &id in implicit_variables.iter().filter(|&&id| case.variables[id].is_unbounded(case.language)) {
            if has_affine_subscripts(case, &region.body, id) {
                continue;
            }
            let addresses = self.get_addresses(&Reference::whole(id))?;
            let root = case.get_root(id);
            let is_new = mappings.iter().any(|mapping| mapping.span.contains(&addresses[0]));
            let is_covered = clauses.iter().any(|clause| clause.section == Reference::whole(root));
            require(!case.language.is_fortran() && (!is_new || is_covered), "subscripts do not give a range")?;
        }
        Ok(())
    }
}
