//! Makes each use of a variable a use of its right copy.

use std::collections::HashMap;

use fortlift_abi::c::ArgumentKind;
use fortlift_backend::ir::{Block, Builder, Opcode, Value};
use fortlift_offload::Team;
use fortlift_offload::acc::Level;
use fortlift_offload::region::{self, Datum, Nest, OwnCopy, Reduction};

use super::Writer;
use super::objects::PrivateObject;
use super::storage::Size;
use super::totals::{Accumulator, Total};
use crate::analysis::address::{Object, same};
use crate::analysis::objects::Lifecycle;
use crate::analysis::shape::Scope;
use crate::analysis::summary::Use;
use crate::{Refusable, unsupported};

/// A larger `firstprivate` variable goes through device memory, for which the host waits.
const MOST_PASSED_BYTES: u64 = 256;

/// The part of a variable that has copies.
#[derive(Clone, Copy)]
pub struct Extent {
    /// From the variable's start.
    pub offset: Size,
    pub bytes: Size,
}

/// What the iterations of a nest have of their own, and must tie to the variables outside.
#[derive(Default)]
pub struct Copies {
    pub indices: HashMap<usize, Value>,
    pub scalars: Vec<(OwnCopy, Value)>,
    pub accumulators: Vec<Accumulator>,
    pub objects: Vec<PrivateObject>,
}

impl Writer<'_, '_> {
    /// `None` if the host cannot tell it, or in a routine if it is no constant.
    pub(super) fn size(&mut self, value: Value) -> Option<Size> {
        let host = if value.as_integer().is_some() { value } else { self.launcher.as_ref()?.value(value)? };
        Some(Size { host, device: self.receive(host) })
    }

    pub(super) fn fixed(&self, bytes: u64) -> Size {
        Size { host: self.long(bytes as i64), device: self.long(bytes as i64) }
    }

    /// By the clause of the nearest directive from `scope` outwards that names the variable, or else of any.
    pub(super) fn extent(&mut self, datum: Datum, scope: Scope) -> Refusable<Extent> {
        let (planned, entry) = (self.planned, &self.planned.summary.entries[datum]);
        let directive_of = |scope| match scope {
            Scope::Region => planned.directive,
            Scope::Whole(id) | Scope::Body(id) => planned.shape.loops[id].directive,
        };
        let listed = || planned.summary.listed.iter().filter(|(own, id, _)| *own == datum && self.has_directive(*id));
        let nearest = planned
            .shape
            .scopes_from(scope)
            .filter_map(directive_of)
            .find_map(|id| listed().find(|(_, own, _)| *own == id));
        let clause = nearest.or(listed().next());
        let found = match clause.map(|(.., marker)| *marker).filter(|marker| marker.operand(4).as_integer() != Some(0))
        {
            Some(marker) => self.size(marker.operand(3)).zip(self.size(marker.operand(4))),
            None if entry.bytes.is_some() => entry.bytes.map(|bytes| (self.fixed(0), self.fixed(bytes))),
            None => {
                let host = self.launcher.as_ref().and_then(|launcher| launcher.bytes_of(datum));
                host.map(|host| (self.fixed(0), Size { host, device: self.receive(host) }))
            }
        };
        found.map(|(offset, bytes)| Extent { offset, bytes }).ok_or_else(|| {
            let place = clause.map_or(&planned.place, |(_, id, _)| &planned.unit.directives.all[*id].place);
            let what = format!("a private copy of `{}`, whose size is not known before the region starts,", entry.name);
            unsupported(place.clone(), what, "give it bounds that are constants, or scalars that the region only reads")
        })
    }

    /// Gives the address of the copy's first byte.
    pub(super) fn bind_copy(&mut self, scope: Scope, datum: Datum, team: Team, extent: Extent) -> Value {
        let own = self.own(team, extent.bytes);
        self.bind(scope, datum, own, extent);
        own
    }

    fn bind(&mut self, scope: Scope, datum: Datum, copy: Value, extent: Extent) {
        let builder = self.module.before(self.prologue);
        let start = match extent.offset.device.as_integer() {
            Some(0) => copy,
            _ => builder.displace(copy, builder.binary(Opcode::LLVMSub, self.long(0), extent.offset.device)),
        };
        self.bindings.insert((scope, datum), start);
    }

    pub(super) fn bind_private(&mut self, scope: Scope, datum: Datum, team: Team) -> Refusable<Value> {
        let extent = self.extent(datum, scope)?;
        Ok(self.bind_copy(scope, datum, team, extent))
    }

    /// As [`Self::bind_private`]. Gives the copy if a clause of `directives` makes it one that has to be constructed.
    fn bind_private_object(
        &mut self,
        scope: Scope,
        datum: Datum,
        team: Team,
        directives: &[Option<usize>],
    ) -> Refusable<Option<PrivateObject>> {
        let extent = self.extent(datum, scope)?;
        let address = self.bind_copy(scope, datum, team, extent);
        Ok(self.find_lifecycle(datum, directives).map(|lifecycle| self.create_object(lifecycle, address, None, extent)))
    }

    /// An array of variable length stays where it is declared.
    fn is_declared_within(&self, datum: Datum) -> bool {
        let entry = &self.planned.summary.entries[datum];
        entry.declared_in.is_some() && entry.bytes.is_none()
    }

    /// Sets up what the whole kernel has of its own. `last` is its last block.
    pub(super) fn start_kernel(&mut self, kernel: &region::Kernel, last: Block) -> Refusable<Vec<Total>> {
        let (team, entries) = (self.teams.outer, &self.planned.summary.entries);
        let (mut totals, mut staged, mut objects) = (Vec::new(), Vec::new(), Vec::new());
        self.on_edge(self.prologue.block(), team, |this, emit| {
            for &datum in kernel.private.iter().chain(&kernel.firstprivate) {
                if entries[datum].declared_in.is_none() && kernel.firstprivate.contains(&datum) {
                    objects.extend(this.bind_with_value(datum, &emit.builder())?);
                } else if !this.is_declared_within(datum) {
                    objects.extend(this.bind_private_object(Scope::Region, datum, team, &[this.planned.directive])?);
                }
            }
            objects.iter().for_each(|object| object.construct(emit));
            for &datum in &kernel.staged {
                let (outer, bytes) =
                    (this.address_of(datum, None, &emit.builder()), entries[datum].bytes.unwrap_or_default());
                let own = this.bind_private(Scope::Region, datum, team)?;
                this.copy_scalar(&emit.builder(), own, outer, bytes);
                staged.push((outer, own, bytes));
            }
            for &(operator, datum) in &kernel.reductions {
                let element = this.reduced_element(datum, |_| true);
                let offset = element.map(|marker| this.offset_for_all_gangs(datum, marker));
                if offset.is_none_or(|offset| offset.is_some()) {
                    let accumulator = this.accumulator(Scope::Region, operator, datum, team, element)?;
                    accumulator.start(emit);
                    totals.push(this.total(accumulator, offset.flatten()));
                }
            }
            Ok(())
        })?;
        let before_last = self.module.split_before(last.terminator());
        self.runners.insert(before_last, team);
        self.on_edge(before_last, team, |this, emit| {
            staged.into_iter().for_each(|(outer, own, bytes)| this.copy_scalar(&emit.builder(), outer, own, bytes));
            totals.iter().for_each(|total| this.store_partial(emit, total));
            objects.iter().rev().for_each(|object| object.destroy(emit));
            Ok(())
        })?;
        Ok(totals)
    }

    /// By loads and stores, which leave each thread free to keep its own.
    pub(super) fn copy_scalar(&self, builder: &Builder, to: Value, from: Value, bytes: u64) {
        let size = 1 << bytes.trailing_zeros().min(if bytes == 8 { 2 } else { 3 });
        for offset in (0..bytes).step_by(size) {
            builder.store(
                builder.load(self.module.int(8 * size as u32), builder.offset(from, offset)),
                builder.offset(to, offset),
            );
        }
    }

    fn bind_with_value(&mut self, datum: Datum, builder: &Builder) -> Refusable<Option<PrivateObject>> {
        let (summary, team, extent) = (&self.planned.summary, self.teams.outer, self.extent(datum, Scope::Region)?);
        let (entry, is_changed) =
            (&summary.entries[datum], summary.written.contains(&datum) || summary.escaped.contains(&datum));
        let lifecycle = self.find_lifecycle(datum, &[self.planned.directive]);
        let Some(launcher) = self.launcher.as_mut() else { return Ok(None) };
        let small =
            extent.bytes.host.as_integer().filter(|bytes| entry.bytes == Some(*bytes) && *bytes <= MOST_PASSED_BYTES);
        if let Some(pieces) = small.map(|bytes| launcher.pieces_of(datum, bytes)) {
            let own = match lifecycle {
                Some(_) => self.own(Team::Thread, extent.bytes),
                None => self.bind_copy(Scope::Region, datum, if is_changed { team } else { Team::Thread }, extent),
            };
            for (offset, piece) in pieces {
                builder.store(self.receive(piece), builder.offset(own, offset));
            }
            let target = summary.entries.iter().find(|it| it.object == entry.object.target(entry.start()));
            if entry.is_pointer
                && let Some(last) = self.parameters.last_mut()
            {
                last.2 = target.is_some_and(|it| it.is_restrict);
            }
            return Ok(lifecycle.map(|lifecycle| self.bind_copied_object(datum, lifecycle, own, extent)));
        }
        let start = launcher.builder().displace(launcher.pointer_to(&entry.object, entry.start()), extent.offset.host);
        let start = launcher.translate_members(datum, start, extent.bytes.host);
        let position = launcher.add(start.ty(), ArgumentKind::Snapshot, start, extent.bytes.host);
        let snapshot = self.parameter(start.ty(), position);
        if let Some(lifecycle) = lifecycle {
            return Ok(Some(self.bind_copied_object(datum, lifecycle, snapshot, extent)));
        }
        match is_changed {
            true => {
                builder.copy_bytes(self.bind_copy(Scope::Region, datum, team, extent), snapshot, extent.bytes.device)
            }
            false => self.bind(Scope::Region, datum, snapshot, extent),
        }
        Ok(None)
    }

    /// For a `firstprivate` object, which is copy-constructed from `source`.
    fn bind_copied_object(
        &mut self,
        datum: Datum,
        lifecycle: Lifecycle,
        source: Value,
        extent: Extent,
    ) -> PrivateObject {
        let address = self.bind_copy(Scope::Region, datum, self.teams.outer, extent);
        self.create_object(lifecycle, address, Some(source), extent)
    }

    pub(super) fn bind_nest(&mut self, nest: &Nest, inner: Team) -> Refusable<Copies> {
        let (outermost, innermost) = (nest.order.iter().min(), nest.order.iter().max());
        let (whole, body) =
            (Scope::Whole(outermost.copied().unwrap_or(0)), Scope::Body(innermost.copied().unwrap_or(0)));
        let (summary, mut copies) = (&self.planned.summary, Copies::default());
        for id in &nest.order {
            if inner != Team::Thread && summary.escaped.contains(&summary.indices[id]) {
                let what = format!(
                    "taking the address of `{}`, whose iterations each have several threads,",
                    summary.entries[summary.indices[id]].name
                );
                return Err(unsupported(
                    self.planned.place.clone(),
                    what,
                    "copy the index to a variable in the loop, and use that",
                ));
            }
            copies.indices.insert(*id, self.bind_private(whole, summary.indices[id], Team::Thread)?);
        }
        let directives: Vec<_> = nest.order.iter().map(|id| self.planned.shape.loops[*id].directive).collect();
        for &datum in &nest.scalars.private {
            if !nest.order.iter().any(|id| summary.indices[id] == datum) && !self.is_declared_within(datum) {
                copies.objects.extend(self.bind_private_object(body, datum, inner, &directives)?);
            }
        }
        for copy in &nest.scalars.copies {
            copies.scalars.push((*copy, self.bind_private(body, copy.datum, inner)?));
        }
        for &Reduction { operator, datum, .. } in &nest.scalars.reductions {
            let any = self.reduced_element(datum, |_| true);
            if any.is_none() || self.element_bindings.contains(&(Scope::Region, datum)) {
                copies.accumulators.push(self.accumulator(body, operator, datum, inner, any)?);
                continue;
            }
            // Loops further out leave the element to the loop whose clause names it.
            let loops = &self.planned.shape.loops;
            let Some(marker) =
                self.reduced_element(datum, |own| nest.order.iter().any(|id| loops[*id].directive == Some(own)))
            else {
                continue;
            };
            if nest.levels[0].0 == Level::Gang {
                let what = format!(
                    "a reduction over gangs into an element of `{}` that the host cannot find",
                    summary.entries[datum].name
                );
                return Err(unsupported(
                    self.planned.unit.place(marker),
                    what,
                    "reduce into a scalar, or use `atomic`",
                ));
            }
            copies
                .accumulators
                .push(Accumulator::of_element(self.accumulator(body, operator, datum, inner, Some(marker))?, marker));
        }
        Ok(copies)
    }

    /// Whether `directive` applies to this kernel. The markers of another kernel's loops may be erased already.
    pub(super) fn has_directive(&self, directive: usize) -> bool {
        let looped = self.planned.shape.loops.iter().find(|looped| looped.directive == Some(directive));
        looped.map_or(self.planned.directive == Some(directive), |looped| self.blocks.contains(&looped.header))
    }

    /// The marker by which one of these directives reduces into an element of the array.
    fn reduced_element(&self, datum: Datum, is_wanted: impl Fn(usize) -> bool) -> Option<Value> {
        let summary = &self.planned.summary;
        let mut own =
            summary.listed.iter().filter(|(own, id, _)| *own == datum && self.has_directive(*id) && is_wanted(*id));
        own.find(|(.., marker)| summary.elements.contains_key(marker)).map(|(.., marker)| *marker)
    }

    /// The element's, if the host can tell it and the kernel uses no other.
    fn offset_for_all_gangs(&self, datum: Datum, marker: Value) -> Option<Value> {
        let summary = &self.planned.summary;
        let mut uses = summary.uses.iter().filter(|it| it.datum == datum && self.blocks.contains(&it.block));
        uses.all(|it| same(it.user.operand(it.operand), marker.operand(1)))
            .then(|| self.launcher.as_ref()?.offset(&summary.elements[&marker]))?
    }

    pub(super) fn bind_sequential_loops(&mut self, nodes: &[region::Node<Value>]) -> Refusable<()> {
        let nests = &self.planned.plan.nests;
        for looped in region::loops(nodes).filter(|it| !nests.values().any(|nest| nest.order.contains(&it.id))) {
            let team = self.teams.of(self.planned, Scope::Whole(looped.id));
            let (directive, mut objects) = (self.planned.shape.loops[looped.id].directive, Vec::new());
            for &datum in &looped.clauses.private {
                let scope =
                    if looped.index() == Some(datum) { Scope::Whole(looped.id) } else { Scope::Body(looped.id) };
                if !self.is_declared_within(datum) {
                    objects.extend(self.bind_private_object(scope, datum, team, &[directive])?);
                }
            }
            if !objects.is_empty() {
                self.surround_loop(looped.id, team, &objects);
            }
        }
        Ok(())
    }

    fn bound(&self, datum: Datum, scope: Option<Scope>) -> Option<Value> {
        self.planned.shape.scopes_from(scope?).find_map(|scope| self.bindings.get(&(scope, datum)).copied())
    }

    /// A variable's own storage, where no scope has a copy.
    fn storage(&mut self, datum: Datum) -> Value {
        let (entry, key) = (&self.planned.summary.entries[datum], (Scope::Whole(usize::MAX), datum));
        if let Some(known) = self.bindings.get(&key) {
            return *known;
        }
        let (root, is_fixed) = (entry.object.root, entry.bytes.is_some() && entry.object.root.is(Opcode::LLVMAlloca));
        let storage = match (entry.declared_in, self.launcher.as_mut()) {
            (Some(scope), _) if is_fixed => {
                let own = self.own(self.teams.of(self.planned, scope), self.fixed(entry.bytes.unwrap_or_default()));
                own.set_alignment(own.alignment().max(root.alignment()));
                own
            }
            (None, Some(launcher)) => {
                let position = launcher.pass_outer(root);
                self.parameter(root.ty(), position)
            }
            _ => root,
        };
        *self.bindings.entry(key).or_insert(storage)
    }

    fn address_within(&mut self, object: &Object, offset: i64, scope: Option<Scope>, builder: &Builder) -> Value {
        let entries = &self.planned.summary.entries;
        let holds = |datum: &Datum| {
            entries[*datum].object == *object && entries[*datum].part.as_ref().is_none_or(|it| it.contains(&offset))
        };
        let own: Vec<_> = (0..entries.len()).filter(holds).collect();
        let (start, from) = match (
            own.iter().rev().find_map(|it| Some((self.bound(*it, scope)?, entries[*it].start()))),
            object.holder(),
        ) {
            (Some(found), _) => found,
            (_, Some((holder, at))) => {
                let pointer = self.address_within(&holder, at, scope, builder);
                (builder.load(pointer.ty(), pointer), 0)
            }
            _ => (self.storage(own[0]), 0),
        };
        builder.displace(start, self.long(offset - from))
    }

    /// As `scope` sees it. Without one, the variable itself, outside all copies.
    pub(super) fn address_of(&mut self, datum: Datum, scope: Option<Scope>, builder: &Builder) -> Value {
        let entry = &self.planned.summary.entries[datum];
        match (scope, self.launcher.as_mut()) {
            (None, Some(launcher)) => {
                let start = launcher.translate(launcher.address(&entry.object));
                builder.displace(self.receive(start), self.long(entry.start()))
            }
            _ => self.address_within(&entry.object, entry.start(), scope, builder),
        }
    }

    pub(super) fn rebind_uses(&mut self) -> Refusable<()> {
        let (planned, entries) = (self.planned, &self.planned.summary.entries);
        let own: Vec<_> = planned.summary.uses.iter().filter(|it| self.blocks.contains(&it.block)).collect();
        for &Use { user, operand, datum, ref address, block } in own {
            let (scope, builder) = (planned.shape.scope_of(block), self.module.at_use(user, operand));
            let mut around =
                scope.into_iter().flat_map(|scope| planned.shape.scopes_from(scope)).map(|scope| (scope, datum));
            if let Some(key) =
                around.find(|key| self.bindings.contains_key(key)).filter(|key| self.element_bindings.contains(key))
            {
                user.set_operand(operand, self.bindings[&key]);
                continue;
            }
            let whole = (0..entries.len()).find(|it| entries[*it].object == address.object);
            let found =
                [datum].into_iter().chain(whole).find_map(|it| Some((self.bound(it, scope)?, entries[it].start())));
            let Some((start, from)) =
                found.or_else(|| Some((self.storage(whole.filter(|_| address.object.hops.is_empty())?), 0)))
            else {
                continue;
            };
            let fixed = if address.fixed_offset == from {
                start
            } else {
                builder.displace(start, self.long(address.fixed_offset - from))
            };
            let step = |base, step: &Value| builder.copy(*step, &[&[base], &step.operands()[1..]].concat());
            user.set_operand(operand, address.steps[address.fixed_steps..].iter().fold(fixed, step));
        }
        Ok(())
    }

    /// Temporaries, and values from before the region.
    pub(super) fn adopt_the_rest(&mut self) {
        let mut adopted = HashMap::new();
        for user in self.function.instructions() {
            for (index, value) in user.operands().into_iter().enumerate() {
                let is_foreign =
                    value.is_instruction() && value.block().function() != self.function || value.is_parameter();
                let is_temporary =
                    self.planned.variables.is_temporary(value) && !self.owns.iter().any(|it| it.address == value);
                let own = match (adopted.get(&value), self.launcher.as_mut()) {
                    (Some(known), _) => *known,
                    _ if is_temporary && value.operand(0).is_constant() => self.temporary(value),
                    (_, Some(launcher)) if is_foreign => {
                        let position = launcher.pass_outer(value);
                        self.parameter(value.ty(), position)
                    }
                    _ => continue,
                };
                adopted.insert(value, own);
                user.set_operand(index, own);
            }
        }
    }
}
