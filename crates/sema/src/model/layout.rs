//! The size of data, and how it reaches device code.

use fortlift_gfortran::layout::Layout;

use super::*;

/// How a kernel receives a dummy. The host's stub and the kernel's entry both follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// One parameter of this many bytes.
    Value(u64),
    /// An optional `value` dummy: an 8-byte integer that is 1 if it is present, then as `Value`.
    OptionalValue(u64),
    /// One parameter: the device address, or null if absent.
    Address,
    /// The device address of the first element, or null if absent or unallocated; then, for each of this many
    /// dimensions, three 8-byte parameters: the lower bound, the extent, and the stride in bytes.
    /// The lower bound counts only for a `Shape::Deferred` dummy.
    Array(u8),
}

impl Program {
    /// Of one element. `None` if it is not known before the program runs.
    pub fn type_layout(&self, ty: Type, length: Option<&Length>) -> Option<Layout> {
        match ty {
            Type::Integer(kind) | Type::Real(kind) | Type::Logical(kind) => Some(Layout::scalar(kind)),
            Type::Complex(kind) => Some(Layout::scalar(kind).repeated(2)),
            Type::Character(kind) => Some(Layout::scalar(kind).repeated(length?.constant()?)),
            Type::Derived(id) => Some(self.record_layout(id)?.0),
            _ => None,
        }
    }

    /// Of a derived type, with the offset of each of its `components`.
    pub fn record_layout(&self, id: SymbolId) -> Option<(Layout, Vec<u64>)> {
        let (layout, mut offsets) = self.lay_out_fields(id)?;
        offsets.truncate(self[id].derived_type()?.components.len());
        Some((layout, offsets))
    }

    /// Returns the offset of the hidden length of each deferred-length component of a derived type, in order.
    pub fn deferred_length_offsets(&self, id: SymbolId) -> Option<Vec<u64>> {
        Some(self.lay_out_fields(id)?.1.split_off(self[id].derived_type()?.components.len()))
    }

    /// Returns the layout of a derived type, with the offsets of its declared components and then of its hidden ones.
    fn lay_out_fields(&self, id: SymbolId) -> Option<(Layout, Vec<u64>)> {
        let definition = self[id].derived_type().filter(|definition| !definition.opaque)?;
        let mut fields = Vec::new();
        let mut deferred_lengths = 0;
        for component in &definition.components {
            let variable = self[*component].variable();
            fields.push(variable.map_or(Some(Layout::POINTER), |variable| self.storage_layout(variable))?);
            deferred_lengths += usize::from(variable.is_some_and(|variable| variable.length == Some(Length::Deferred)));
        }
        // gfortran keeps each deferred length in a hidden component after the declared ones.
        Some(Layout::record(fields.into_iter().chain(vec![Layout::POINTER; deferred_lengths])))
    }

    /// Of a whole variable or component: its data, or the descriptor of an allocatable or pointer.
    pub fn storage_layout(&self, variable: &Variable) -> Option<Layout> {
        if variable.is_indirect() {
            let extra_words = match variable.ty {
                Type::Class(_) => 1,
                Type::Unlimited => 2,
                _ => 0,
            };
            return Some(Layout::indirect(variable.shape.rank(), extra_words));
        }
        Some(self.type_layout(variable.ty, variable.length.as_ref())?.repeated(variable.shape.constant_size()?))
    }

    /// The members, in order, of each common block that `scope` declares.
    pub fn common_blocks(&self, scope: ScopeId) -> Vec<(&str, Vec<SymbolId>)> {
        let place = |id: &SymbolId| match &self[*id].variable()?.role {
            Role::Common(block, offset) => Some((block.as_str(), *offset, *id)),
            _ => None,
        };
        let mut members: Vec<_> = self[scope].declared.iter().filter_map(place).collect();
        members.sort();
        let blocks = members.chunk_by(|one, other| one.0 == other.0);
        blocks.map(|members| (members[0].0, members.iter().map(|(.., id)| *id).collect())).collect()
    }

    /// Gives each member of this file's common blocks its offset.
    pub(crate) fn lay_out_common_blocks(&mut self) {
        let scopes = self.scope_ids().filter(|scope| !self[*scope].span.is_none());
        let blocks: Vec<_> = scopes.flat_map(|scope| self.common_blocks(scope)).map(|(_, members)| members).collect();
        for members in blocks {
            let layout = |id: &SymbolId| self.storage_layout(self[*id].variable()?);
            let (_, offsets) = Layout::record(members.iter().map(|id| layout(id).unwrap_or(Layout::POINTER)));
            for (id, offset) in members.into_iter().zip(offsets) {
                if let Some(Variable { role: Role::Common(_, own), .. }) = self[id].variable_mut() {
                    *own = offset;
                }
            }
        }
    }

    /// `None` for a dummy that no kernel can take.
    pub fn passing(&self, dummy: SymbolId) -> Option<Passing> {
        let variable = self[dummy].variable()?;
        if matches!(variable.length, Some(Length::Assumed | Length::Deferred)) {
            return None;
        }
        match &variable.shape {
            _ if variable.value => {
                let bytes = self.storage_layout(variable)?.size;
                Some(if variable.optional { Passing::OptionalValue(bytes) } else { Passing::Value(bytes) })
            }
            Shape::Assumed(_) | Shape::Deferred(_) => Some(Passing::Array(variable.shape.rank())),
            Shape::AssumedRank => None,
            Shape::Scalar | Shape::Explicit(_) | Shape::AssumedSize(..) => Some(Passing::Address),
        }
    }
}
