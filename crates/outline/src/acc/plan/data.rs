//! Tells the planner which clauses name each variable, and writes out the clauses that it finds implied.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{DataAction, DataItem, Directive};
use fortlift_offload::region::{
    Affine, Atom, Data, Home, Mode, Plan, Reference, Selector, furthest_elements, loops, references, written,
};
use fortlift_offload::remarks::{self, Cause};
use fortlift_sema::*;

use super::Planner;
use super::summary::{Summary, unsubscripted};
use crate::Reach;
use crate::build::*;
use crate::capture::respelled;
use crate::places::{declaration, is_legacy_assumed_size, is_on_device, is_within, may_be_unmanaged, prefixes, same};

/// A clause's `item` is `designator`, or a section of it.
pub fn names(item: &Expr, designator: &Expr) -> bool {
    same(unsubscripted(item), designator)
}

/// The variable or the allocatable or pointer member whose memory holds a designator.
fn holder<'e>(program: &Program, designator: &'e Expr) -> &'e Expr {
    let parts = prefixes(designator);
    let is_apart =
        |part: &&&Expr| part.whole().is_some() && declaration(program, part).is_some_and(Variable::is_indirect);
    parts.iter().rfind(is_apart).unwrap_or(&parts[0])
}

pub fn get_term(summary: &Summary, atom: Atom) -> &Expr {
    match atom {
        Atom::Scalar(datum) => &summary.designators[datum],
        Atom::Formula(formula) => &summary.formulas[formula],
    }
}

pub fn build_sum<'e>(value: &Affine, get_term: impl Fn(Atom) -> &'e Expr) -> Expr {
    value.terms.iter().fold(long(value.constant), |sum, (atom, factor)| {
        plus(&sum, &times(&long(*factor), &convert(get_term(*atom).clone(), LONG)))
    })
}

/// The elements to look for on the device, should an array be only partly there.
pub fn reaches(summary: &Summary) -> Vec<Reach> {
    let build = |value: &Affine| respelled(&build_sum(value, |atom| get_term(summary, atom)));
    let on_host = |values: &[Affine]| values.iter().map(build).collect();
    let each = furthest_elements(&summary.region).into_iter().filter_map(|reach| {
        let array = &summary.designators[reach.array];
        let fits = prefixes(array).len() == reach.selector + 1 && usize::from(array.rank) == reach.subscripts.len();
        let (subscripts, provisos) = (on_host(&reach.subscripts), on_host(&reach.provisos));
        fits.then(|| Reach { at: reach.at, array: respelled(array), subscripts, provisos })
    });
    each.collect()
}

/// Keeps in memory each scalar that the region stores to, and may also access under another name or in a callee.
fn mark_aliased_scalars(program: &Program, summary: &mut Summary, is_implied: bool) {
    let region = &summary.region;
    let mut copied: Data = region.reductions.iter().map(|(_, datum)| *datum).collect();
    for looped in loops(&region.body) {
        copied.extend(looped.clauses.private.iter().chain(looped.clauses.reductions.iter().map(|(_, datum)| datum)));
        if region.kind.vouches_for(&looped.clauses) && !looped.clauses.is_concurrent {
            copied.extend(written(&looped.body));
        }
    }
    let all: Vec<_> = references(&region.body).filter(|reference| reference.mode != Mode::Inquire).collect();
    let mut aliased = Vec::new();
    for (datum, variable) in region.data.iter().enumerate() {
        // `parallel` and `serial` give each gang a copy of a scalar that no clause names.
        let is_shared = match variable.home {
            Home::Host => region.is_kernels() || is_implied,
            Home::Named | Home::Visible | Home::Device => true,
            Home::Private | Home::FirstPrivate => false,
        };
        if !variable.scalar || variable.counts || !is_shared || copied.contains(&datum) {
            continue;
        }
        let own: Vec<_> = all.iter().filter(|reference| reference.datum == datum).collect();
        let Some(first) = own.first() else { continue };
        let is_written = own.iter().any(|reference| reference.mode.writes());
        // No array pointer can have a scalar variable as its target.
        let declared = declaration(program, &summary.designators[datum]);
        let is_own_storage = declared.is_some_and(|it| !matches!(it.role, Role::Dummy | Role::Associate));
        let is_array_pointer = |other: &Reference<Span>| {
            let is_element = matches!(other.place.path.get(other.place.through), Some(Selector::Element(_)));
            is_element && other.place.ty.is_some() && !other.place.overlaid
        };
        let is_alias = |other: &&Reference<Span>| {
            let by_pointer = first.place.may_alias(&other.place) && !(is_own_storage && is_array_pointer(other));
            other.datum != datum
                && (is_written || other.mode.writes())
                && (by_pointer || first.place.may_overlap(&other.place))
        };
        if is_written && summary.accessed_by_callees.contains(&datum) || all.iter().any(is_alias) {
            aliased.push(datum);
        }
    }
    for datum in aliased {
        let variable = &mut summary.region.data[datum];
        (variable.is_aliased, variable.by_address) = (true, true);
    }
}

impl Planner<'_> {
    /// `is_implied`: the construct stands for a `do concurrent`, whose scalars are the host's own.
    pub(super) fn describe_data(
        &self,
        summary: &mut Summary,
        head: Span,
        directive: &Directive<Expr>,
        is_implied: bool,
    ) {
        let program = &*self.program;
        let assigned: Vec<_> = summary.symbols(&written(&summary.region.body)).collect();
        for (datum, designator) in summary.region.data.iter_mut().zip(&summary.designators) {
            let Some((id, root)) = designator.root().and_then(|id| Some((id, program[id].variable()?))) else {
                continue;
            };
            let is_named = |items: &[Expr]| items.iter().any(|item| names(item, designator));
            let is_own = self.is_own(id);
            let mut clauses = directive.data.iter().filter(|data| data.action != DataAction::Attach);
            let holds = |data: &DataItem<Expr>| same(holder(program, &data.item), designator);
            datum.home = match () {
                _ if is_named(&directive.private) => Home::Private,
                _ if is_named(&directive.firstprivate) => Home::FirstPrivate,
                // The planner made it, or it is declared within the region.
                _ if root.role == Role::Index && !self.is_index_around(id, head) => Home::Private,
                _ if is_on_device(program, designator) && !may_be_unmanaged(program, designator) => Home::Device,
                _ if clauses.any(|data| names(&data.item, designator)) => Home::Named,
                _ if may_be_unmanaged(program, designator) => Home::Visible,
                _ if directive.data.iter().chain(&self.visible).any(holds) => Home::Visible,
                _ if root.declared.is_some() && designator.base().is_none() => Home::Visible,
                _ if self.meaning_is_visible(id) => Home::Visible,
                _ => Home::Host,
            };
            datum.global = !is_own || matches!(root.role, Role::Common(..)) || self.uses.escapes(id);
            datum.outlives = self.outlives(id, head);
            // A private copy could not be absent.
            datum.scalar &= !(root.optional && assigned.contains(&id));
            datum.mapped_elsewhere = self.mapped.contains(&id) || root.optional;
            datum.is_read_by_host = self.uses.is_certainly_read_after(head, id);
            datum.by_address |= is_implied && datum.scalar && datum.outlives && assigned.contains(&id);
        }
        mark_aliased_scalars(program, summary, is_implied);
    }

    /// It is the index of a `do concurrent` or the like that the region is within.
    fn is_index_around(&self, id: SymbolId, head: Span) -> bool {
        self.program[id].span.start < head.start
    }

    fn meaning_is_visible(&self, name: SymbolId) -> bool {
        let mut meanings = self.meanings.iter().filter(|(own, _)| *own == name);
        meanings.any(|(_, selector)| self.visible.iter().any(|data| is_within(selector, unsubscripted(&data.item))))
    }

    /// The clauses as written, with the implicit ones among them. A parent comes before its members.
    pub(super) fn data_clauses(
        &mut self,
        summary: &Summary,
        plan: &Plan<Span>,
        written: &Directive<Expr>,
        body: &[Stmt],
        head: Span,
    ) -> Vec<DataItem<Expr>> {
        let mut all = written.data.clone();
        for data in all.iter_mut().filter(|data| data.item.whole().is_some()) {
            let datum = summary.designators.iter().position(|designator| same(designator, &data.item));
            let is_legacy =
                declaration(self.program, &data.item).is_some_and(|it| is_legacy_assumed_size(self.map, it));
            let is_transfer = matches!(data.action, DataAction::Copy | DataAction::CopyIn | DataAction::CopyOut);
            if let Some(datum) = datum.filter(|_| is_legacy && is_transfer && self.has_unknown_size(&data.item, body))
                && let Some(section) = self.find_used_section(summary, datum, data.clone(), body, head)
            {
                *data = section;
            }
        }
        let mut shown = Vec::new();
        for implicit in &plan.implicit {
            let whole = holder(self.program, &summary.designators[implicit.datum]);
            let visible = self.visible_clause(whole).cloned();
            let action = match visible.as_ref().map(|data| data.action) {
                Some(kept @ (DataAction::NoCreate | DataAction::DevicePointer)) => kept,
                _ => implicit.action,
            };
            if let Some(known) =
                all.iter_mut().find(|data| names(&data.item, whole) && data.action != DataAction::Attach)
            {
                if known.implicit && action == DataAction::Copy {
                    known.action = action;
                }
                continue;
            }
            let whole_item = DataItem { action, item: whole.clone(), zero: false, implicit: true, is_estimate: false };
            let data = match (self.has_unknown_size(whole, body), visible) {
                (true, Some(visible)) => DataItem { item: visible.item, ..whole_item },
                (true, None) if matches!(action, DataAction::Copy | DataAction::CopyIn) => {
                    let Some(section) = self.find_used_section(summary, implicit.datum, whole_item, body, head) else {
                        continue;
                    };
                    section
                }
                _ => whole_item,
            };
            if summary.region.data[implicit.datum].home == Home::Host {
                shown.push((data.action, self.shown(&data.item)));
            }
            let position = all.iter().position(|data| is_within(&data.item, whole)).unwrap_or(all.len());
            all.insert(position, data);
        }
        self.remarks.extend(remarks::on_data(super::remarks::line(self.map, head), Cause::Implicit, shown));
        all
    }
}
