//! Runs the constructors and destructors of private C++ objects.

use std::collections::HashSet;

use fortlift_backend::ir::{Block, Value};
use fortlift_offload::Team;
use fortlift_offload::region::Datum;

use super::Writer;
use super::bindings::Extent;
use super::emit::Emit;
use crate::analysis::objects::Lifecycle;

/// The private copy of an object, or of an array of them.
pub struct PrivateObject {
    lifecycle: Lifecycle,
    address: Value,
    /// The original's bytes, for a copy constructor.
    source: Option<Value>,
    bytes: Value,
}

impl PrivateObject {
    fn call_on_elements(&self, emit: &mut Emit, function: Option<Value>, is_reversed: bool) {
        let (Some(function), at) = (function, emit.at()) else { return };
        let element_bytes = at.long(self.lifecycle.element_bytes as i64);
        emit.count((at.long(0), at.long(1)), at.over(self.bytes, element_bytes), |emit, index| {
            let at = emit.at();
            let start = at.times(index, element_bytes);
            let offset = if is_reversed { at.minus(at.minus(self.bytes, element_bytes), start) } else { start };
            let source = self.source.map_or(self.address.ty().zero(), |source| at.builder.displace(source, offset));
            let call = at.builder.call(function, &[at.builder.displace(self.address, offset), source]);
            self.lifecycle.location.into_iter().for_each(|location| call.set_location(location));
        });
    }

    pub fn construct(&self, emit: &mut Emit) {
        self.call_on_elements(emit, self.lifecycle.constructor, false);
    }

    pub fn destroy(&self, emit: &mut Emit) {
        self.call_on_elements(emit, self.lifecycle.destructor, true);
    }
}

impl Writer<'_, '_> {
    /// That of `datum`, if a clause of one of these `directives` gives it copies that need a constructor or destructor.
    pub(super) fn find_lifecycle(&self, datum: Datum, directives: &[Option<usize>]) -> Option<Lifecycle> {
        directives.iter().flatten().find_map(|id| self.planned.summary.lifecycles.get(&(datum, *id)).copied())
    }

    pub(super) fn create_object(
        &self,
        lifecycle: Lifecycle,
        address: Value,
        source: Option<Value>,
        extent: Extent,
    ) -> PrivateObject {
        PrivateObject { lifecycle, address, source, bytes: extent.bytes.device }
    }

    /// Constructs `objects` on entry to the sequential loop `id`, and destroys them on each exit from it.
    pub(super) fn surround_loop(&mut self, id: usize, team: Team, objects: &[PrivateObject]) {
        let shape = &self.planned.shape;
        let (header, inside) = (shape.loops[id].header, shape.blocks_in(id).collect::<HashSet<_>>());
        let first = shape.loops[id].counted.as_ref().map_or(header, |counted| counted.setup);
        for from in first.predecessors().into_iter().filter(|it| !inside.contains(it)) {
            self.insert_on_edge(from, first, team, |emit| objects.iter().for_each(|it| it.construct(emit)));
        }
        for from in shape.blocks_in(id) {
            for to in from.successors().into_iter().filter(|it| !inside.contains(it)) {
                self.insert_on_edge(from, to, team, |emit| objects.iter().rev().for_each(|it| it.destroy(emit)));
            }
        }
    }

    fn insert_on_edge(&mut self, from: Block, to: Block, team: Team, write: impl FnOnce(&mut Emit)) {
        let mut emit = Emit::new(self.module, self.function, team);
        for (index, _) in from.successors().into_iter().enumerate().filter(|(_, next)| *next == to) {
            from.terminator().set_successor(index, emit.block);
        }
        write(&mut emit);
        self.close(emit, to);
    }
}
