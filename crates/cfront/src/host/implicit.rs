//! Maps the data that no clause names.

use std::collections::HashSet;

use fortlift_abi::acc::{Action, flag};
use fortlift_abi::c::{RangeKind, UNKNOWN_LENGTH};
use fortlift_backend::ir::{Opcode, Predicate, Type, Value};
use fortlift_offload::acc::DataAction;
use fortlift_offload::region::{Datum, Home};
use fortlift_offload::remarks::{self, Cause};

use super::launch::{Accuracy, Launcher};
use super::ranges::{ControlFlow, RangeAnalysis};
use crate::analysis::address::{Move, moves};
use crate::analysis::effects::{Pointee, Root, Selection, get_accessed_type};
use crate::analysis::summary::Use;
use crate::analysis::types::{CType, Number};
use crate::analysis::variables::is_marker;

/// Lambdas may capture each other.
const MOST_CAPTURE_DEPTH: usize = 4;

/// Cuts `path` at the outermost structure that it enters, and returns that type. An access stays within the structure
/// whatever its subscripts are, unless it is to a flexible array member.
fn truncate_to_structure(path: &mut Vec<Move>) -> Option<Type> {
    let mut members = path.iter().enumerate().filter_map(|(position, one)| match one {
        Move::Member { structure, index, .. } => Some((position, *structure, structure.part(*index))),
        Move::Index { .. } => None,
    });
    let (position, structure, _) = members.clone().next()?;
    let is_flexible = members.any(|(.., member)| member.get_array_length().is_some_and(|length| length <= 1));
    (!is_flexible).then(|| {
        path.truncate(position);
        structure
    })
}

/// How to treat the pointers in an object that a called function may follow.
#[derive(Clone, Copy)]
struct Capture<'a> {
    /// How many more levels of lambda captures are mapped.
    depth: usize,
    /// The object is `firstprivate`, and so has no mapping.
    is_copied: bool,
    /// The form of each access through those pointers, and whether it is a store.
    accesses: &'a HashSet<(Selection, bool)>,
}

impl Launcher<'_> {
    /// Of a variable, even one of variable length.
    pub fn bytes_of(&self, datum: Datum) -> Option<Value> {
        let entry = &self.planned.summary.entries[datum];
        let root = entry.object.root;
        entry.bytes.map(|bytes| self.long(bytes as i64)).or_else(|| {
            let count = self
                .value(Some(root).filter(|it| entry.object.hops.is_empty() && it.is(Opcode::LLVMAlloca))?.operand(0))?;
            let (builder, each) = (self.builder(), self.long(self.host.size_of(root.allocated_type()) as i64));
            Some(builder.binary(Opcode::LLVMMul, builder.resize(count, each.ty(), false), each))
        })
    }

    /// The words of an `AccessRange` from `start` on. `None` if the subscripts of some access to `datum` do not tell.
    fn infer_range(&self, datum: Datum, flow: &ControlFlow) -> Option<[Value; 4]> {
        let (summary, mut analysis) = (&self.planned.summary, RangeAnalysis::new(self, Some(flow)));
        // Accesses under the same conditions are merged first, so that those are tested once.
        let mut groups: Vec<([Value; 3], Value, Value)> = Vec::new();
        for one in summary.uses.iter().filter(|it| it.datum == datum) {
            let mut path: Vec<_> =
                one.address.steps.iter().flat_map(|step| moves(self.planned.unit.module, *step)).collect();
            let is_access = one.user.address_operand() == Some(one.operand);
            let structure = is_access.then(|| truncate_to_structure(&mut path)).flatten();
            let bytes = match one.user.opcode()? {
                Opcode::LLVMICmp => continue,
                _ if summary.elements.contains_key(&one.user) => continue,
                _ if let Some(structure) = structure => self.host.size_of(structure),
                _ if is_access => self.host.size_of(get_accessed_type(one.user)),
                Opcode::LLVMCall if one.user.calls_one_of("llvm.mem") => one.user.operand(2).as_integer()?,
                _ => return None,
            };
            let domain = analysis.get_domain(one.block);
            let offsets = analysis.get_offsets(path, &domain)?;
            let conditions = [domain.is_reachable, domain.is_exact, offsets.is_exact];
            let (start, end) = (offsets.low, self.build_add(offsets.high, self.long(bytes as i64)));
            match groups.iter_mut().find(|(own, ..)| *own == conditions) {
                Some((_, min, max)) => (*min, *max) = (self.build_min(*min, start), self.build_max(*max, end)),
                None => groups.push((conditions, start, end)),
            }
        }
        let empty = [self.long(i64::MAX), self.long(i64::MIN)];
        let merge = |hull: [Value; 2], condition, start, end| {
            let (start, end) =
                (self.build_select(condition, start, empty[0]), self.build_select(condition, end, empty[1]));
            if hull == empty { [start, end] } else { [self.build_min(hull[0], start), self.build_max(hull[1], end)] }
        };
        let (mut possible, mut certain) = (empty, empty);
        for ([is_reachable, is_dense, is_exact], start, end) in groups {
            possible = merge(possible, is_reachable, start, end);
            certain = merge(certain, self.build_and(is_reachable, self.build_and(is_dense, is_exact)), start, end);
        }
        Some([possible[0], possible[1], certain[0], certain[1]])
    }

    /// `kind`, or `Unknown` if a pointer through which the region stores turns out to point to a variable that it reads.
    fn check_aliases(&self, kind: RangeKind) -> Value {
        let summary = &self.planned.summary;
        let aliases = summary.possible_aliases.iter().filter(|(datum, ..)| {
            let is_real = matches!(
                summary.entries[*datum].ty.and_then(CType::number),
                Some(Number::Real(_) | Number::Complex(_))
            );
            !is_real && !summary.written.contains(datum) && summary.entries[*datum].declared_in.is_none()
        });
        aliases.fold(self.long(kind as i64), |kind, (datum, object, offset)| {
            let (entry, builder) = (&summary.entries[*datum], self.builder());
            let [stored, variable] = [self.pointer_to(object, *offset), self.pointer_to(&entry.object, entry.start())]
                .map(|pointer| builder.cast(Opcode::LLVMPtrToInt, pointer, kind.ty()));
            let bytes = self.long(entry.bytes.unwrap_or(0) as i64);
            let overlaps = builder.compare(Predicate::LLVMIntULT, self.build_sub(stored, variable), bytes);
            self.build_select(overlaps, self.long(RangeKind::Unknown as i64), kind)
        })
    }

    /// `arguments` are the first six of the call. Gives its result, which is 0 if an estimate did not suffice.
    fn add_access_range(&self, arguments: [Value; 6], kind: Value, element_bytes: u64, range: [Value; 4]) -> Value {
        let words = self.array_of(&[&[kind, self.long(element_bytes as i64)], &range[..]].concat());
        self.builder().call_named("fortlift_c_access_range", self.host.int(64), &[&arguments[..], &[words]].concat())
    }

    /// Maps what the subscripts of a pointer can reach. It waits for the device's value of a member only if the host's
    /// value does not lead to present data.
    fn map_inferred_range(&self, datum: Datum, arguments: [Value; 6], flow: &ControlFlow) -> Option<()> {
        let element_bytes = self.planned.summary.entries[datum].ty.and_then(CType::bytes).unwrap_or(1);
        self.has_stale_loads.set(false);
        let range = self.infer_range(datum, flow)?;
        if !self.has_stale_loads.get() {
            self.add_access_range(arguments, self.check_aliases(RangeKind::Inferred), element_bytes, range);
            return Some(());
        }
        let is_done = self.add_access_range(arguments, self.check_aliases(RangeKind::Estimate), element_bytes, range);
        let is_done = self.builder().compare(Predicate::LLVMIntNE, is_done, self.long(0));
        let test = self.end_block();
        let accuracy = self.accuracy.replace(Accuracy::Exact);
        let range = self.infer_range(datum, flow).expect("the accuracy does not decide what the host can evaluate");
        self.accuracy.set(accuracy);
        self.add_access_range(arguments, self.check_aliases(RangeKind::Inferred), element_bytes, range);
        let last = self.end_block();
        let (retry, after) = (test.successors()[0], last.successors()[0]);
        test.terminator().erase();
        self.host.at_end(test).branch(is_done, after, retry);
        Some(())
    }

    /// The bytes of the array `datum` that the region is certain to access, if a clause may have mapped only a part.
    fn infer_required_range(&self, datum: Datum, flow: &ControlFlow) -> Option<[Value; 2]> {
        let name = &self.planned.summary.entries[datum].name;
        let mut items = self.planned.unit.directives.all.iter().flat_map(|it| &it.directive.data).map(|it| &it.item);
        items.find(|item| item.rank() > 0 && item.name == *name)?;
        self.has_stale_loads.set(false);
        let [_, _, start, end] = self.infer_range(datum, flow).filter(|_| !self.has_stale_loads.get())?;
        Some([start, end])
    }

    /// Gives how it is shown to the user.
    fn map(&self, datum: Datum, action: DataAction, flow: &ControlFlow) -> String {
        let entry = &self.planned.summary.entries[datum];
        let whole = self
            .bytes_of(datum)
            .map(|bytes| [self.long(entry.start()), self.build_add(self.long(entry.start()), bytes)]);
        let pointer = entry
            .object
            .holder()
            .map_or(self.host.pointer(0).zero(), |(holder, offset)| self.pointer_to(&holder, offset));
        let (name, array) = (self.host.text_constant(entry.name.as_bytes()), self.address(&entry.object));
        let flags = if entry.ty.is_some_and(CType::is_class) { flag::STRUCTURE } else { 0 };
        let action = self.long(action.at_run_time().map_or(0, |action| action as i64));
        let arguments = [self.handle, action, self.long(flags), name, pointer, array];
        let is_mapped = match whole {
            Some([start, end]) => self.infer_required_range(datum, flow).map(|[certain_start, certain_end]| {
                let range = [start, end, self.build_max(start, certain_start), self.build_min(end, certain_end)];
                self.add_access_range(arguments, self.long(RangeKind::Object as i64), 1, range);
            }),
            None => self.map_inferred_range(datum, arguments, flow),
        };
        if is_mapped.is_none() {
            let range = whole.unwrap_or([self.long(0), self.long(UNKNOWN_LENGTH)]);
            self.call("fortlift_c_implicit", &[&arguments[..], &range].concat());
        }
        match entry.ty {
            _ if entry.name == "this" => "this[:1]".into(),
            _ if whole.is_none() || entry.ty.is_some_and(|ty| ty.is_array()) => format!("{}[:]", entry.name),
            _ => entry.name.clone(),
        }
    }

    /// How the calls that are given `datum` access the objects that it points to.
    fn get_indirect_accesses(&self, datum: Datum) -> HashSet<(Selection, bool)> {
        let mut accesses = HashSet::new();
        for one in self.planned.summary.uses.iter().filter(|it| it.datum == datum && it.user.is(Opcode::LLVMCall)) {
            let effect = self.planned.unit.effect(one.user);
            let is_captured = |it: &Pointee| it.root == Root::Parameter(one.operand) && it.is_indirect;
            accesses.extend(
                effect
                    .accesses
                    .iter()
                    .filter(|it| is_captured(&it.pointee))
                    .map(|it| (it.pointee.selection, it.is_write)),
            );
            accesses.extend(effect.returned.iter().filter(|it| is_captured(it)).map(|it| (it.selection, true)));
        }
        accesses
    }

    /// Attaches the pointers and references in mapped objects, such as a lambda's captures, whose targets a clause of
    /// the construct names. Only a clause on a pointer's subarray does that itself.
    fn attach_named_targets(&self) {
        let (planned, summary) = (self.planned, &self.planned.summary);
        let clauses = planned.directive.iter().flat_map(|id| &planned.unit.directives.all[*id].directive.data);
        for (entry, _) in summary.entries.iter().zip(&summary.region.data).filter(|(_, it)| it.home == Home::Named) {
            let Some((holder, offset)) = entry.object.holder() else { continue };
            let is_subarray = clauses.clone().any(|it| it.item.rank() > 0 && entry.name.ends_with(&it.item.name));
            let holder_datum = summary.entries.iter().position(|it| it.object == holder);
            let is_mapped = holder_datum
                .is_some_and(|it| matches!(summary.region.data[it].home, Home::Host | Home::Named | Home::Visible));
            if is_mapped && (entry.is_variable || !is_subarray) {
                self.find_target(
                    Action::NoCreate,
                    &entry.name,
                    self.pointer_to(&holder, offset),
                    self.address(&entry.object),
                );
            }
        }
    }

    /// Looks up the present data at `target`, and attaches `pointer` to it unless that is null.
    fn find_target(&self, action: Action, name: &str, pointer: Value, target: Value) {
        let (action, name, zero) = (self.long(action as i64), self.host.text_constant(name.as_bytes()), self.long(0));
        self.call(
            "fortlift_c_implicit",
            &[self.handle, action, zero, name, pointer, target, zero, self.long(UNKNOWN_LENGTH)],
        );
    }

    pub fn map_implicit_data(&self) {
        let (summary, plan) = (&self.planned.summary, &self.planned.plan);
        let mut clauses: Vec<_> = plan.implicit.iter().map(|it| (it.datum, it.action)).collect();
        let holds_others = |datum: Datum| {
            summary
                .entries
                .iter()
                .any(|it| it.object.holder().is_some_and(|(holder, _)| holder == summary.entries[datum].object))
        };
        clauses.sort_by_key(|(datum, _)| (summary.entries[*datum].object.hops.len(), *datum));
        let (mut shown, flow) = (Vec::new(), ControlFlow::new(&self.planned.shape));
        for (datum, mut action) in clauses {
            let entry = &summary.entries[datum];
            let is_const = entry.object.root.is_constant_variable() || entry.ty.is_some_and(|ty| ty.element().is_const);
            let is_only_read = !summary.written.contains(&datum);
            let is_modified_by_alias = summary.escaped.contains(&datum) || summary.clobbered.contains(&datum);
            // No clause can be expected for a closure, or for a container apart from its elements.
            let is_handle =
                entry.is_variable && entry.ty.is_some_and(|ty| ty.manages_memory() || ty.is_unnamed_class());
            if action == DataAction::Present && is_handle {
                action = DataAction::Copy;
            }
            if summary.optional.contains(&datum) {
                action = DataAction::NoCreate;
            } else if is_only_read
                && (action == DataAction::Copy && (is_const || summary.unmodified_objects.contains(&datum))
                    || action == DataAction::Present && holds_others(datum) && !is_modified_by_alias)
            {
                action = DataAction::CopyIn;
            } else if action == DataAction::CopyIn && entry.is_scalar && !is_const && summary.clobbered.contains(&datum)
            {
                action = DataAction::Copy;
            }
            let name = self.map(datum, action, &flow);
            shown.extend((summary.region.data[datum].home == Home::Host).then_some((action, name)));
        }
        for (datum, entry) in summary.entries.iter().enumerate() {
            // Then the region may follow pointers in it that the analysis has not attributed to it.
            let is_lent = |it: &Use| it.datum == datum && it.user.is(Opcode::LLVMCall) && !is_marker(it.user);
            let is_opaque = || {
                summary.escaped.contains(&datum)
                    || summary.uses.iter().any(is_lent)
                    || !entry.is_scalar && summary.moving.iter().any(|(object, _)| *object == entry.object)
            };
            let is_copied = match summary.region.data[datum].home {
                Home::Host | Home::Named | Home::Visible => false,
                Home::FirstPrivate if entry.is_variable && entry.ty.is_some_and(CType::is_unnamed_class) => true,
                Home::FirstPrivate | Home::Private | Home::Device => continue,
            };
            if let Some(ty) = entry.ty.filter(|ty| {
                entry.declared_in.is_none() && (ty.is_pointer() || !ty.pointers().is_empty()) && is_opaque()
            }) {
                let accesses = self.get_indirect_accesses(datum);
                let capture = Capture { depth: MOST_CAPTURE_DEPTH, is_copied, accesses: &accesses };
                self.attach_members(self.pointer_to(&entry.object, entry.start()), ty, capture);
            }
        }
        self.attach_named_targets();
        self.require_targets();
        self.check_copied_subarrays();
        self.call("fortlift_c_ready", &[self.handle]);
        let remarks = remarks::on_data(self.planned.place.line, Cause::Implicit, shown);
        self.planned.unit.remark(self.planned.variables.function, remarks);
    }

    /// A called function may follow any pointer in an object. Those whose targets are present are attached, and what a
    /// lambda has captured by reference is copied.
    fn attach_members(&self, object: Value, ty: CType, capture: Capture) {
        let is_closure = ty.is_unnamed_class();
        let own = ty.is_pointer().then(|| (0, String::new(), ty));
        for (offset, name, member) in
            ty.pointers().into_iter().chain(own).filter(|(_, name, _)| !name.starts_with("_vptr"))
        {
            let pointer = self.builder().offset(object, offset);
            let target = match capture.is_copied {
                true => self.builder().load(pointer.ty(), pointer),
                false => self.builder().call_named("fortlift_c_follow", pointer.ty(), &[self.handle, pointer]),
            };
            let is_captured = is_closure && (member.is_reference() || name == "this");
            // Any other reference member is mapped only if the callee has an access of a form that fits its type.
            let is_accessed = |ty: CType, is_write: bool| {
                let selection = if ty.is_class() { Selection::Member } else { Selection::Whole };
                capture.accesses.contains(&(selection, is_write))
                    || ty.contains_array() && capture.accesses.contains(&(Selection::Element, is_write))
            };
            let is_used = |ty: CType| member.is_reference() && (is_accessed(ty, false) || is_accessed(ty, true));
            let captured = member.target().filter(|ty| capture.depth > 0 && (is_captured || is_used(*ty)));
            let (action, end) = match captured.and_then(|ty| Some((ty, ty.bytes()? as i64))) {
                Some((ty, bytes)) if ty.element().is_const || ty.is_pointer() => (Action::CopyIn, bytes),
                Some((ty, bytes)) if is_captured || is_accessed(ty, true) => (Action::Copy, bytes),
                Some((_, bytes)) => (Action::CopyIn, bytes),
                None => (Action::NoCreate, UNKNOWN_LENGTH),
            };
            let (name, zero) = (self.host.text_constant(name.as_bytes()), self.long(0));
            let flags = if captured.is_some_and(CType::is_class) { flag::STRUCTURE } else { 0 };
            let get_arguments =
                |action: Action| [self.handle, self.long(action as i64), self.long(flags), name, pointer, target];
            if action == Action::CopyIn && captured.is_some_and(|ty| ty.is_class() && is_accessed(ty, true)) {
                // A `const` object may be in read-only memory, so only changes to `mutable` members are copied back.
                let kind = self.long(RangeKind::Inferred as i64);
                self.add_access_range(get_arguments(Action::Copy), kind, 1, [zero, self.long(end), zero, zero]);
            } else {
                self.call("fortlift_c_implicit", &[&get_arguments(action)[..], &[zero, self.long(end)]].concat());
            }
            if let Some(ty) = captured {
                self.attach_members(target, ty, Capture { depth: capture.depth - 1, is_copied: false, ..capture });
            }
        }
    }

    /// A pointer that the region moves must start at data on the device.
    fn require_targets(&self) {
        let summary = &self.planned.summary;
        let passed = self.planned.plan.kernels.iter().flat_map(|kernel| &kernel.firstprivate);
        for entry in passed
            .filter(|it| summary.written.contains(it))
            .map(|it| &summary.entries[*it])
            .filter(|it| it.is_pointer && it.declared_in.is_none())
        {
            let pointer = self.pointer_to(&entry.object, entry.start());
            self.find_target(
                Action::Present,
                &entry.name,
                pointer.ty().zero(),
                self.builder().load(pointer.ty(), pointer),
            );
        }
    }
}
