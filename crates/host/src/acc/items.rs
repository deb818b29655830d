//! The items of data clauses.

use fortlift_abi::acc::{Action as Clause, flag};
use fortlift_offload::acc::{Directive, Kind};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use super::sections::extend_element;
use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::{Action, Plan, View};
use crate::spelling::long;
use crate::views::ranked_part;

/// Beyond these, only a type's attached pointers keep their values in a transfer.
const MOST_POINTERS: usize = 1024;

/// The array of which an item is a section or an element, or else the item.
fn array_of(item: &Expr) -> &Expr {
    match &ranked_part(item).kind {
        ExprKind::Index { base, .. } if base.whole().is_some() => base,
        _ => item,
    }
}

impl Generator<'_> {
    pub(super) fn data_items(&mut self, plan: &mut Plan, region: &str, directive: &Directive<Expr>) {
        // A parent is mapped before its members, and unmapped after them.
        let mut items: Vec<_> =
            directive.data.iter().filter_map(|data| Some((data.action.at_run_time()?, data))).collect();
        items.sort_by_key(|(clause, data)| {
            let depth = data.item.parts().filter(|part| matches!(part.kind, ExprKind::Component { .. })).count() as i64;
            let order = (matches!(clause, Clause::Attach | Clause::Detach), depth);
            match directive.kind {
                Kind::Update => (false, 0),
                Kind::ExitData => (!order.0, -order.1),
                _ => order,
            }
        });
        for (clause, data) in items {
            let flags = directive.flags_of(data);
            if !data.item.parts().last().is_some_and(|root| self.is_device(root)) {
                let mut own = Plan::default();
                self.data_item(&mut own, region, clause, flags, &data.item);
                plan.push(Action::Block(Box::new(own)));
            }
        }
    }

    fn data_item(&mut self, plan: &mut Plan, region: &str, clause: Clause, flags: i64, item: &Expr) {
        let (is_explicit, label) = (flags & flag::IMPLICIT == 0, self.label(item));
        let extended = (is_explicit && self.options.implicit_sections).then(|| extend_element(item)).flatten();
        let item = extended.as_ref().unwrap_or(item);
        let mut conditions = Vec::new();
        // The region may select the parent of a member only under a condition.
        if let (ExprKind::Component { base, .. }, false) = (&item.kind, is_explicit) {
            self.add_safety_conditions(plan, base, &mut conditions);
        }
        self.existence(plan, item, false, &mut conditions);
        let first = plan.actions.len();
        if is_explicit && self.is_viewable(item) {
            self.check_bounds(plan, Some(region), item, &label);
        }
        let Some((view, array, sizing)) = self.item_views(plan, item) else { return };
        let array = self.open_last_extent(plan, array_of(item), array);
        let is_structure = matches!(item.ty, Type::Derived(_) | Type::Class(_));
        let flags = flags
            | if is_structure { flag::STRUCTURE } else { 0 }
            | if self.has_exact_bounds(item) { flag::EXACT_BOUNDS } else { 0 };
        let (pointer, bytes) = self.holding_pointer(plan, item).unwrap_or((long(0), 0));
        let mut pointers = Vec::new();
        if matches!(clause, Clause::Copy | Clause::CopyOut | Clause::UpdateHost) {
            self.inner_pointers(item.ty, 0, &mut pointers);
        }
        let words = [pointers.len() as u64].into_iter().chain(pointers.into_iter().flatten());
        let pointers = text!["[", Text::join(words.map(|word| long(word as i64)), ", "), "]"];
        let (clause, flags) = (long(clause as i64), long(flags | sizing));
        let arguments =
            [text![region], clause, flags, text![&view], text![&array], pointer, long(bytes as i64), pointers];
        plan.statement(self.region_call("region_item", arguments));
        conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
    }

    /// Views of an item and of its whole array, and the flag for an item of unknown size.
    pub(super) fn item_views(&mut self, plan: &mut Plan, item: &Expr) -> Option<(View, View, i64)> {
        if !self.is_viewable(item) || item.ty == Type::Assumed {
            let what = format!("`{}` in a data clause", self.shown(item.span));
            self.unsupported(item.span, what, "name a variable of a known type, or a section with regular strides");
            return None;
        }
        let array = array_of(item);
        let is_open_ended = matches!(&item.kind, ExprKind::Index { subscripts, .. }
            if matches!(subscripts.last(), Some(Subscript::Range { end: None, .. })));
        let item = if is_open_ended && self.is_assumed_size(array) { array } else { item };
        let whole = self.view(plan, array);
        if self.is_assumed_size(array) {
            // Its view is of a section, which counts from 1.
            let (name, lbound) = (self.text_for(plan, array, Access::Name), self.intrinsic("lbound"));
            for dim in 1..=array.rank {
                let lower = text![&lbound, "(", &name, format!(", {dim}, 8)")];
                let upper = text![&whole, format!("%upper({dim})")];
                plan.statement(text![&upper, " = ", &upper, " + ", &lower, " - ", &whole, format!("%lower({dim})")]);
                plan.statement(text![&whole, format!("%lower({dim}) = "), lower]);
            }
        }
        let view = if std::ptr::eq(item, array) { whole.clone() } else { self.view(plan, item) };
        Some((view, whole, if self.is_assumed_size(item) { flag::UNSIZED } else { 0 }))
    }

    /// The address and the size of the last allocatable or pointer component on the way to `item`.
    fn holding_pointer(&mut self, plan: &mut Plan, item: &Expr) -> Option<(Text, u64)> {
        let program = self.program;
        let (parent, component) = item.parts().find_map(|part| match &part.kind {
            ExprKind::Component { base, component } if program[*component].variable()?.is_indirect() => {
                Some((base, *component))
            }
            _ => None,
        })?;
        let ty = parent.ty.derived().filter(|_| parent.rank == 0)?;
        let position = program[ty].derived_type()?.components.iter().position(|it| *it == component)?;
        let (offset, layout) =
            (program.record_layout(ty)?.1[position], program.storage_layout(program[component].variable()?)?);
        // A parent component starts where its extension does, and may be abstract or private.
        let parent = self.text_for(plan, parent.parts().find(|part| !program.is_parent_component(part))?, Access::Name);
        Some((text![self.runtime("address"), "(", parent, ") + ", long(offset as i64)], layout.size))
    }

    /// The offset and the size of each allocatable or pointer within a value of `ty` that starts at `start`.
    fn inner_pointers(&self, ty: Type, start: u64, found: &mut Vec<[u64; 2]>) {
        let program = self.program;
        let Some(id) = ty.derived().filter(|_| found.len() < MOST_POINTERS) else { return };
        let (Some(definition), Some((_, offsets))) = (program[id].derived_type(), program.record_layout(id)) else {
            return;
        };
        for (component, offset) in definition.components.iter().zip(offsets) {
            let Some(variable) = program[*component].variable() else { continue };
            if variable.is_indirect() {
                found.extend(program.storage_layout(variable).map(|layout| [start + offset, layout.size]));
            } else if program.any_component(variable.ty, &Variable::is_indirect) {
                let bytes = program.type_layout(variable.ty, None).map_or(0, |layout| layout.size);
                for element in 0..variable.shape.constant_size().unwrap_or(1) {
                    self.inner_pointers(variable.ty, start + offset + element * bytes, found);
                }
            }
        }
    }
}
