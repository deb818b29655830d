//! Private variables of a region that runs on the host, where its statements use the originals.

use fortlift_backend::ir::Value;
use fortlift_offload::region::{self, Datum, Home};

use super::launch::{Accuracy, Launcher};
use crate::text::marker;

/// A larger variable is saved on the heap.
const MAX_STACK_BYTES: u64 = 4096;

impl Launcher<'_> {
    /// The offset and the size of the part of `datum` that has private copies.
    fn get_private_extent(&self, datum: Datum) -> Option<(Value, Value)> {
        let clause = self.planned.summary.listed.iter().find(|(own, ..)| *own == datum);
        match clause.map(|(.., marker)| *marker).filter(|marker| marker.operand(4).as_integer() != Some(0)) {
            Some(marker) => self.value(marker.operand(3)).zip(self.value(marker.operand(4))),
            None => Some((self.long(0), self.bytes_of(datum)?)),
        }
    }

    /// Saves each private variable before the host's version of the region, and restores it afterwards.
    pub fn keep_private_variables(&mut self) {
        let (planned, launch) = (self.planned, self.marker);
        let (summary, twins) = (&planned.summary, &planned.unit.twins);
        let find = |name| planned.variables.marker(name, planned.directive?).map(|it| twins.of(it));
        let (Some(start), Some(end)) = (find(marker::START), find(marker::END)) else { return };
        let on_host = planned.plan.kernels.iter().flat_map(|kernel| kernel.host_loops(&summary.region));
        let copied = planned.plan.implicit.iter().map(|it| it.datum);
        let shared: Vec<_> = copied.chain(on_host.filter_map(region::Loop::index)).collect();
        let accuracy = self.accuracy.replace(Accuracy::Guess);
        for (datum, (entry, variable)) in summary.entries.iter().zip(&summary.region.data).enumerate() {
            let is_private = match variable.home {
                Home::Host => !shared.contains(&datum) && variable.outlives,
                Home::Private | Home::FirstPrivate => true,
                Home::Named | Home::Visible | Home::Device => false,
            };
            let mut clauses = summary.listed.iter().filter(|(own, ..)| *own == datum);
            let is_listed = clauses.clone().next().is_some();
            let lifecycle = clauses.find_map(|(_, id, _)| summary.lifecycles.get(&(datum, *id)));
            let is_modified =
                summary.written.contains(&datum) || summary.escaped.contains(&datum) || lifecycle.is_some();
            let is_constant =
                entry.object.root.is_constant_variable() || entry.ty.is_some_and(|ty| ty.element().is_const);
            let is_readable = entry.is_variable || is_listed && entry.object.hops.len() == 1;
            if !is_private || !is_modified || is_constant || !is_readable || entry.declared_in.is_some() {
                continue;
            }
            self.marker = start;
            let Some((offset, bytes)) = self.get_private_extent(datum) else { continue };
            let (builder, null) = (self.builder(), self.host.pointer(0).zero());
            let address = builder.displace(self.pointer_to(&entry.object, entry.start()), offset);
            let stack_bytes = bytes.as_integer().filter(|bytes| *bytes <= MAX_STACK_BYTES);
            let saved = match stack_bytes {
                Some(bytes) => self.local(self.host.int(128).array(bytes.div_ceil(16))),
                None => builder.call_named("fortlift_c_allocate_saved", null.ty(), &[bytes]),
            };
            builder.copy_bytes(saved, address, bytes);
            let call_on_elements = |before: Value, function: Option<Value>| {
                let Some((function, lifecycle)) = function.zip(lifecycle) else { return };
                let arguments = [twins.of(function), address, saved, bytes, self.long(lifecycle.element_bytes as i64)];
                self.host.before(before).call_named("fortlift_c_call_on_elements", self.host.void(), &arguments);
            };
            call_on_elements(start, lifecycle.and_then(|it| it.constructor));
            call_on_elements(end, lifecycle.and_then(|it| it.destructor));
            let builder = self.host.before(end);
            builder.copy_bytes(address, saved, bytes);
            if stack_bytes.is_none() {
                builder.call_named("fortlift_c_free_saved", self.host.void(), &[saved]);
            }
        }
        self.accuracy.set(accuracy);
        self.marker = launch;
    }
}
