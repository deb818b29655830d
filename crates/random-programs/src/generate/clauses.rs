//! Adds OpenACC's data constructs, data clauses and updates to a finished case.

use super::Generator;
use crate::directives::*;
use crate::interpret::{has_affine_subscripts, interpret_case};
use crate::model::*;
use crate::walk::{VariableSet, visit_blocks_mut, visit_statements};

/// Calls `change` on the region of `case` whose ordinal is `region_index`.
fn change_region(case: &mut Case, region_index: usize, mut change: impl FnMut(&mut Region)) {
    let mut ordinal = 0..;
    visit_blocks_mut(&mut case.body, &mut |block| {
        for statement in block {
            if let Statement::Region(region) = statement
                && ordinal.next() == Some(region_index)
            {
                change(region);
            }
        }
    });
}

/// Calls `change` on the data clause of `case` whose ordinal is `clause_index`. Returns whether it exists.
fn change_clause(case: &mut Case, clause_index: usize, mut change: impl FnMut(&mut DataClause)) -> bool {
    let mut clause_count = 0;
    visit_blocks_mut(&mut case.body, &mut |block| {
        for clause in block.iter_mut().filter_map(Statement::get_data_clauses_mut).flatten() {
            if clause_count == clause_index {
                change(clause);
            }
            clause_count += 1;
        }
    });
    clause_index < clause_count
}

fn contains_directives(statement: &Statement) -> bool {
    let mut is_found = false;
    visit_statements(std::slice::from_ref(statement), &mut |nested| {
        is_found |= matches!(nested, Statement::Region(_) | Statement::Data(_));
    });
    is_found
}

/// Returns `block` with updates around each host statement that uses a variable whose root is in `mapped_roots`.
fn insert_transfers(case: &Case, block: &[Statement], mapped_roots: &VariableSet) -> Block {
    let mut result = Vec::new();
    for statement in block.iter().filter(|statement| !matches!(statement, Statement::Transfer(_))) {
        if contains_directives(statement) {
            let mut statement = statement.clone();
            let mut mapped_roots = mapped_roots.clone();
            if let Statement::Data(data) = &statement {
                mapped_roots.extend(data.clauses.iter().map(|clause| case.get_root(clause.section.variable)));
            }
            if !matches!(statement, Statement::Region(_)) {
                statement
                    .get_blocks_mut()
                    .iter_mut()
                    .for_each(|nested| *nested = insert_transfers(case, nested, &mapped_roots));
            }
            result.push(statement);
            continue;
        }
        let statements = std::slice::from_ref(statement);
        let mut variables = &case.get_named_variables(statements) | &case.get_callee_variables(statements);
        variables.retain(|&id| {
            let root = case.get_root(id);
            let variable = &case.variables[root];
            let is_in_mapped_record =
                !variable.is_dynamic() && variable.record.is_some_and(|record| mapped_roots.contains(&record));
            variable.storage != Storage::Record && (mapped_roots.contains(&root) || is_in_mapped_record)
        });
        let make_transfer =
            |is_to_device, &id| Statement::Transfer(Transfer { is_to_device, section: Reference::whole(id) });
        result.extend(variables.iter().map(|id| make_transfer(false, id)));
        result.push(statement.clone());
        result
            .extend(variables.intersection(&case.get_modified_variables(statements)).map(|id| make_transfer(true, id)));
    }
    result
}

impl Generator {
    /// Returns `None` if no valid choice of clauses was found.
    pub(super) fn choose_data_clauses(&mut self) -> Option<()> {
        if self.case.language == Language::Cuf {
            return self.validate();
        }
        let globals = self.case.get_callee_variables(&self.case.body);
        let globals = self.device_globals.iter().filter(|id| globals.contains(id));
        self.case.residents = globals.map(|&id| (id, Residence::Declare)).collect();
        self.update_transfers()?;
        let data_percent = if self.case.language == Language::Concurrent { 15 } else { 45 };
        for _ in 0..2 {
            if self.has_chance(data_percent / 2) {
                self.run_transaction(Self::add_residents);
            }
            if self.has_chance(data_percent) {
                self.run_transaction(Self::add_data_construct);
            }
        }
        for region_index in 0..self.case.count_regions() {
            (0..10).find_map(|_| self.run_transaction(|generator| generator.choose_region_clauses(region_index)))?;
        }
        self.refine_clauses()
    }

    fn update_transfers(&mut self) -> Option<()> {
        let mapped_roots = self.case.residents.iter().map(|resident| resident.0).collect();
        self.case.body = insert_transfers(&self.case, &self.case.body, &mapped_roots);
        self.validate()
    }

    fn add_residents(&mut self) -> Option<()> {
        let residence = self.choose(&[Residence::Structured, Residence::Unstructured])?;
        for id in self.case.get_used_variables() {
            let variable = &self.case.variables[id];
            let is_inline_member = variable.record.is_some() && !variable.is_dynamic();
            let is_root =
                matches!(variable.scope, Scope::Module | Scope::Driver) && !variable.is_alias() && !is_inline_member;
            let is_declarable = self.device_globals.contains(&id);
            if is_root && !variable.is_size && self.case.get_residence(id).is_none() && self.has_chance(70) {
                let residence = if is_declarable && self.has_chance(30) { Residence::Declare } else { residence };
                self.case.residents.push((id, residence));
            }
        }
        self.update_transfers()
    }

    /// Returns `copy` clauses for some of the data that `block` uses. They cover every variable of `required`.
    fn choose_copy_clauses(&mut self, block: &[Statement], required: &VariableSet) -> Vec<DataClause> {
        let percent = self.choose_weighted(&[(4, 0), (3, 50), (3, 100)]);
        let mut privates = VariableSet::new();
        visit_statements(block, &mut |statement| {
            if let Statement::Region(region) = statement {
                privates.extend(region.get_private_variables());
            }
        });
        let mut variables = VariableSet::new();
        for id in &self.case.get_named_variables(block) | required {
            let variable = self.case.variables[id].clone();
            let percent = if variable.is_array() { percent } else { percent / 3 };
            let is_excluded = variable.scope == Scope::Nested || variable.is_size || privates.contains(&id);
            if is_excluded || !(required.contains(&id) || self.has_chance(percent)) {
                continue;
            }
            let root = self.case.get_root(id);
            let is_root_visible = self.case.variables[root].scope != Scope::Driver;
            let id = if is_root_visible && self.has_chance(40) { root } else { id };
            let variable = self.case.variables[id].clone();
            let record = variable.record.filter(|_| self.has_chance(if variable.is_dynamic() { 50 } else { 75 }));
            variables.extend(record);
            variables.extend((record.is_none() || variable.is_dynamic()).then_some(id));
        }
        variables.into_iter().map(DataClause::copy).collect()
    }

    fn add_data_construct(&mut self) -> Option<()> {
        let statement_count = self.case.body.len();
        let start = if self.rng.bool() { 0 } else { self.rng.usize(..statement_count) };
        let end = if self.rng.bool() { statement_count } else { self.rng.usize(start + 1..=statement_count) };
        let body: Block = self.case.body.drain(start..end).collect();
        let clauses =
            (0..3).map(|_| self.choose_copy_clauses(&body, &VariableSet::new())).find(|clauses| !clauses.is_empty())?;
        let data = DataConstruct { is_structured: self.has_chance(65), clauses, body };
        self.case.body.insert(start, Statement::Data(data));
        self.update_transfers()
    }

    fn choose_region_clauses(&mut self, region_index: usize) -> Option<()> {
        let mut selected = None;
        change_region(&mut self.case, region_index, |region| selected = Some(region.clone()));
        let mut region = selected?;
        let mut clauses = Vec::new();
        if region.construct.is_openacc() {
            let modified_variables = self.case.get_modified_variables(&region.body);
            let callee_variables = self.case.get_callee_variables(&region.body);
            for id in &self.case.get_named_variables(&region.body) - &region.get_private_variables() {
                let variable = &self.case.variables[id];
                let is_local = variable.scope == Scope::Worker
                    && variable.record.is_none()
                    && !variable.is_alias()
                    && !variable.is_unbounded(self.case.language);
                let is_unmodified =
                    !modified_variables.contains(&id) && !callee_variables.contains(&id) && !self.case.is_aliased(id);
                if region.construct.has_firstprivate_scalars()
                    && is_local
                    && variable.storage != Storage::Record
                    && variable.storage != Storage::Pointer
                    && is_unmodified
                    && self.has_chance(10)
                {
                    region.privates.push(Private { variable: id, form: PrivateForm::InitializedClause });
                }
            }
            let case = &self.case;
            let mut required = &case.get_named_variables(&region.body) | &callee_variables;
            required.retain(|&id| {
                let variable = &case.variables[id];
                let is_shared_scalar = variable.is_plain_scalar(case.language)
                    && region.construct.has_firstprivate_scalars()
                    && modified_variables.contains(&id);
                let needs_range =
                    variable.is_unbounded(case.language) && !has_affine_subscripts(case, &region.body, id);
                let needs_attachment =
                    variable.record.is_some() && variable.is_dynamic() && callee_variables.contains(&id);
                case.get_residence(id) != Some(Residence::Declare)
                    && (is_shared_scalar || needs_range || needs_attachment)
            });
            // An enclosing construct or a reduction may make a clause unnecessary.
            let percent = self.choose_weighted(&[(1, 0), (1, 100)]);
            // Fortran rejects an assumed-size array without a range even in a region that never runs.
            required.retain(|&id| {
                self.has_chance(percent)
                    || (self.is_fortran() && self.case.variables[id].is_unbounded(self.case.language))
            });
            clauses = self.choose_copy_clauses(&[Statement::Region(Box::new(region.clone()))], &required);
            region.launch.is_default_present = self.has_chance(15);
        }
        region.clauses = Some(clauses);
        change_region(&mut self.case, region_index, |original| *original = region.clone());
        self.validate()
    }

    fn choose_subarray(&mut self, id: VariableId) -> Reference {
        let dimensions = self.case.variables[id].dimensions.clone();
        let mut subscripts = Vec::new();
        for (axis, dimension) in dimensions.iter().enumerate() {
            let (mut offset, mut count) = (0, dimension.extent);
            if axis + 1 == dimensions.len() || (self.is_fortran() && self.has_chance(15)) {
                offset = self.choose_weighted(&[(2, 0), (1, 1)]).min(count - 1);
                let options = [(2, count), (1, count - offset - 1), (2, self.sizes[0]), (1, self.sizes[1])];
                count = self.choose_weighted(&options).clamp(1, count - offset);
            }
            subscripts.push(Subscript::Range {
                start: Expression::Integer(dimension.lower + offset),
                count,
                stride: 1,
            });
        }
        Reference { variable: id, subscripts }
    }

    /// Weakens and narrows the clauses wherever that keeps every result defined.
    fn refine_clauses(&mut self) -> Option<()> {
        use ClauseKind::*;
        let expected_values = interpret_case(&self.case).ok()?;
        for clause_index in 0.. {
            let mut id = 0;
            if !change_clause(&mut self.case, clause_index, |clause| id = clause.section.variable) {
                break;
            }
            let is_defined_by_region = u32::from(self.case.variables[id].storage != Storage::Record);
            for attempt in 0..4 {
                let kind = self.choose_weighted(&[
                    (1, Copy),
                    (4, CopyIn),
                    (4 * is_defined_by_region, CopyOut),
                    (is_defined_by_region, Create),
                    (3, Present),
                ]);
                let section = self.choose_subarray(id);
                self.run_transaction(|generator| {
                    change_clause(&mut generator.case, clause_index, |clause| match attempt {
                        0 => clause.section = section.clone(),
                        _ => clause.kind = kind,
                    });
                    (interpret_case(&generator.case).ok()? == expected_values).then_some(())
                });
            }
        }
        Some(())
    }
}
