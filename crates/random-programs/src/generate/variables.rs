//! Declares the data of a case: arrays, scalars, a structure, dummies and aliases.

use super::references::SectionRequest;
use super::{Context, Generator, KnownRange};
use crate::model::*;

impl Generator {
    pub(super) fn choose_numeric_type(&mut self) -> Type {
        let unsigned = u32::from(!self.is_fortran());
        self.choose_weighted(&[
            (2, Type::Int8),
            (3, Type::Int16),
            (16, Type::Int32),
            (8, Type::Int64),
            (6, Type::Real32),
            (8, Type::Real64),
            (2 * unsigned, Type::UInt8),
            (unsigned, Type::UInt16),
            (3 * unsigned, Type::UInt32),
        ])
    }

    /// Returns a scalar of `element_type` with a random initial value.
    pub(super) fn make_scalar(&mut self, element_type: Type, scope: Scope) -> Variable {
        let initial_value = match element_type {
            Type::Logical => self.rng.i64(0..=1),
            _ if element_type.is_unsigned() => self.rng.i64(0..20),
            _ => self.rng.i64(-9..20),
        };
        Variable { initial_value, ..Variable::new(element_type, Storage::Fixed, scope) }
    }

    pub(super) fn choose_lower_bound(&mut self) -> i64 {
        if self.is_fortran() { self.choose_weighted(&[(7, 1), (2, 0), (1, -2)]) } else { 0 }
    }

    fn choose_dimensions(&mut self) -> Vec<Dimension> {
        let (long, short) = (self.sizes[0], self.sizes[1]);
        let is_small = u32::from(long <= 24);
        let extents = self.choose_weighted(&[
            (10, vec![long]),
            (2, vec![2 * long]),
            (2, vec![long * short]),
            (2, vec![short]),
            (4, vec![long, short]),
            (4, vec![short, long]),
            (2 * is_small, vec![long, long]),
            (is_small, vec![short, 3, long]),
        ]);
        let make_dimension = |extent| {
            let padding = self.choose_weighted(&[(3, 0), (2, 1), (4, 2)]);
            Dimension { lower: self.choose_lower_bound(), extent: extent + padding }
        };
        extents.into_iter().map(make_dimension).collect()
    }

    /// Declares a variable that owns storage, possibly as a member of `record`.
    fn declare_root(&mut self, is_array: bool, scope: Scope, record: Option<VariableId>) -> VariableId {
        let language = self.case.language;
        let is_cuf = language == Language::Cuf;
        let element_type =
            if self.has_chance(if is_array { 6 } else { 18 }) { Type::Logical } else { self.choose_numeric_type() };
        let mut variable = self.make_scalar(element_type, scope);
        variable.record = record;
        variable.is_checked = is_array || self.has_chance(85);
        let is_local = u32::from(record.is_none() && scope != Scope::Module);
        if !is_array {
            let dynamic = u32::from(!is_cuf);
            let options = [
                (16, Storage::Fixed),
                (2 * is_local, Storage::Static),
                (dynamic, Storage::Allocatable),
                (dynamic, Storage::Pointer),
            ];
            variable.storage = self.choose_weighted(&options);
            return self.add_variable(variable);
        }
        variable.initial_value = self.rng.i64(1..1000);
        variable.dimensions = self.choose_dimensions();
        let is_vector_allowed = language == Language::Cpp && record.is_none() && element_type != Type::Logical;
        variable.storage = self.choose_weighted(&[
            (8 * u32::from(!(is_cuf && record.is_some())), Storage::Fixed),
            (is_local, Storage::Static),
            (is_local * u32::from(language != Language::Cpp), Storage::Automatic),
            (6, Storage::Allocatable),
            (2, Storage::Pointer),
            (3 * u32::from(is_vector_allowed), Storage::Vector),
            (
                4 * u32::from(self.is_fortran() && !is_cuf && record.is_none() && scope == Scope::Module),
                Storage::Common,
            ),
            (
                4 * u32::from(
                    !self.is_fortran() && record.is_none() && scope != Scope::Driver && variable.dimensions.len() == 2,
                ),
                Storage::RowPointers,
            ),
        ]);
        variable.is_linearized =
            !self.is_fortran() && matches!(variable.storage, Storage::Allocatable | Storage::Vector);
        variable.is_component =
            element_type != Type::Logical && !is_cuf && variable.storage != Storage::Common && self.has_chance(10);
        if is_cuf {
            let is_managed = variable.storage == Storage::Allocatable && self.has_chance(25);
            variable.memory_space = if is_managed { MemorySpace::Managed } else { MemorySpace::Device };
        }
        self.add_variable(variable)
    }

    /// Returns an alias of `kind` for `target`, with the same shape.
    pub(super) fn make_alias(&mut self, kind: AliasKind, scope: Scope, target: &Reference) -> Variable {
        let base = self.case.variables[target.variable].clone();
        let shape = self.case.get_shape(target);
        let mut alias = Variable::new(base.element_type, Storage::Alias(kind), scope);
        for &extent in &shape {
            let lower = match kind {
                _ if !self.is_fortran() => -i64::from(shape.len() == 1 && extent > 1 && self.has_chance(20)),
                AliasKind::Name | AliasKind::ExtentOne => 1,
                _ => self.choose_lower_bound(),
            };
            alias.dimensions.push(Dimension { lower, extent });
        }
        alias.memory_space = base.memory_space;
        alias.is_linearized = base.is_linearized;
        alias
    }

    /// Declares an alias of `kind` for a random part of `base`.
    fn declare_alias(&mut self, base: VariableId, kind: AliasKind, scope: Scope) -> Option<VariableId> {
        use AliasKind::*;
        let variable = self.case.variables[base].clone();
        let is_cuf = self.case.language == Language::Cuf;
        let allows_scalar = matches!(kind, Pointer | Name | Equivalence | ExplicitShape | TargetDummy);
        let is_local =
            variable.scope == Scope::Worker && variable.storage == Storage::Fixed && variable.record.is_none();
        let allows_equivalence =
            self.is_fortran() && !is_cuf && is_local && !variable.is_component && !self.case.is_aliased(base);
        if variable.storage == Storage::RowPointers || (kind == Equivalence && !allows_equivalence) {
            return None;
        }
        if (!variable.is_array() && !allows_scalar)
            || (is_cuf && !variable.is_array() && !matches!(kind, Name | ExplicitShape))
        {
            return None;
        }
        let is_element = allows_scalar && !is_cuf && self.has_chance(15);
        let is_contiguous =
            !self.is_fortran() || matches!(kind, Equivalence | Contiguous | ExplicitShape | AssumedSize | ExtentOne);
        let shape = if is_element { Vec::new() } else { self.choose_section_shape(base, i64::MAX, is_contiguous) };
        if (kind == ExtentOne && shape.len() != 1)
            || (variable.is_component && matches!(kind, Pointer | TargetDummy | Name))
        {
            return None;
        }
        let request = SectionRequest { shape: &shape, is_stored: false, is_contiguous };
        let target = self.make_section(&Context::default(), base, request)?;
        let alias = Variable { target: Some(target.clone()), ..self.make_alias(kind, scope, &target) };
        Some(self.add_variable(alias))
    }

    fn declare_dummy(&mut self, actual: VariableId) -> Option<VariableId> {
        let fortran = u32::from(self.is_fortran());
        let unbounded = u32::from(matches!(self.case.language, Language::Fortran | Language::Cuf));
        let kind = self.choose_weighted(&[
            (6 * fortran, AliasKind::AssumedShape),
            (2 * fortran, AliasKind::Contiguous),
            (4, AliasKind::ExplicitShape),
            (5 - 3 * fortran, AliasKind::TargetDummy),
            (2 * unbounded, AliasKind::AssumedSize),
            (unbounded, AliasKind::ExtentOne),
        ]);
        let pointer =
            if self.has_chance(15) { self.declare_alias(actual, AliasKind::Pointer, Scope::Driver) } else { None };
        self.declare_alias(pointer.unwrap_or(actual), kind, Scope::Worker)
    }

    /// Declares the variables of the case, and returns the context of the worker's body.
    pub(super) fn declare_variables(&mut self) -> Context {
        let (min_long, max_long) =
            self.choose_weighted(&[(2, (1, 4)), (40, (5, 24)), (14, (25, 70)), (3, (120, 300)), (1, (1025, 1100))]);
        let max_short = if max_long <= 24 && self.has_chance(25) { 20 } else { 5 };
        self.sizes = vec![self.rng.i64(min_long..=max_long), self.rng.i64(2..=max_short)];
        let mut context = Context { execution_count: 1, ..Context::default() };
        for value in [self.sizes[0], self.sizes[1], 0] {
            let element_type = self.choose_weighted(&[(6, Type::Int32), (1, Type::Int64)]);
            let scope = self.choose_weighted(&[(6, Scope::Worker), (1, Scope::Module)]);
            let size =
                Variable { initial_value: value, is_size: true, ..Variable::new(element_type, Storage::Fixed, scope) };
            context.sizes.push(KnownRange {
                variable: self.add_variable(size),
                min: value,
                max: value,
                is_parallel: false,
            });
        }

        let driver_weight = if self.has_chance(45) { 10 } else { 0 };
        let scopes = [(2, Scope::Module), (driver_weight, Scope::Driver), (6, Scope::Worker)];
        let record_scope = self.choose_weighted(&scopes);
        let record =
            self.has_chance(35).then(|| self.add_variable(Variable::new(Type::Int32, Storage::Record, record_scope)));
        self.case.style = Style {
            is_worker_method: self.case.language == Language::Cpp && self.has_chance(60),
            has_inner_procedure: self.case.language != Language::C && self.has_chance(15),
            shares_indices: self.has_chance(if self.is_fortran() { 70 } else { 25 }),
            has_optional_dummies: self.has_chance(15),
            uses_goto: self.has_chance(25),
            uses_forall: self.has_chance(20),
        };
        let array_count = self.rng.usize(3..=6);
        for root_index in 0..array_count + self.rng.usize(2..=4) {
            let record = record.filter(|_| self.has_chance(45));
            let scope = if record.is_some() { record_scope } else { self.choose_weighted(&scopes) };
            let root = self.declare_root(root_index < array_count, scope, record);
            if scope == Scope::Driver && record.is_none() {
                let dummy_count = self.choose_weighted(&[(3, 1), (1, 2)]);
                let dummies: Vec<_> = (0..8).filter_map(|_| self.declare_dummy(root)).take(dummy_count).collect();
                context.variables.extend(dummies);
                continue;
            }
            context.variables.push(root);
            let variable = &self.case.variables[root];
            let is_declarable = match self.case.language {
                Language::Cuf => variable.is_array(),
                Language::C | Language::Cpp => !variable.is_dynamic(),
                Language::Fortran | Language::Concurrent => {
                    !matches!(variable.storage, Storage::Pointer | Storage::Common)
                }
            };
            if scope == Scope::Module && record.is_none() && is_declarable {
                self.device_globals.push(root);
            }
        }
        for kind in [AliasKind::Pointer, AliasKind::Equivalence, AliasKind::Name] {
            for _ in 0..self.choose_weighted(&[(6, 0), (2, 1), (1, 2)]) {
                let base = self.choose(&context.variables);
                context.variables.extend(base.and_then(|base| self.declare_alias(base, kind, Scope::Worker)));
            }
        }
        context
    }
}
