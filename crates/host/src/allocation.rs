//! Allocation outside ordinary host memory.
//!
//! gfortran allocates one element, the seed, and the runtime then gives the descriptor its real bounds and memory.
//! Deallocation stays gfortran's, since the runtime's `free` knows whose each address is.

use fortlift_diagnostics::Span;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::{Access, Changes};
use crate::generator::Generator;
use crate::plan::{Action, Indirect, Plan, Space, View};
use crate::spelling::{deferred, dimensions, splice};
use crate::statements::Rewrite;

pub(crate) fn seed_bounds(rank: u8) -> String {
    dimensions(rank, |_| "1".into())
}

/// The parts of an `allocate` statement that all its objects share.
struct Shared {
    /// With its `::`.
    type_spec: Text,
    /// `source=` or `mold=` as gfortran is to see it, with a comma before it.
    model: Text,
    /// Of the source or mold, if an object needs it.
    view: Option<View>,
    /// `stat` and `errmsg`.
    status: Vec<(&'static str, Text)>,
    pinned: Option<Text>,
    stream: Option<Text>,
}

impl Generator<'_> {
    pub(crate) fn allocate(&mut self, plan: &mut Plan, allocate: &Allocate, head: Span) -> Rewrite {
        let is_ours = |object: &Expr| self.space(object) != Space::Host && !self.stays_on_host(object);
        if !allocate.objects.iter().any(|it| is_ours(&it.object))
            && allocate.pinned.is_none()
            && allocate.stream.is_none()
        {
            return self.allocate_on_host(plan, allocate, head).into();
        }
        let shared = self.shared_parts(plan, allocate);
        if let Some(pinned) = &shared.pinned {
            plan.statement(text![pinned, " = .false."]);
        }
        let succeeded =
            shared.status.iter().find(|(keyword, _)| *keyword == "stat").map(|(_, stat)| text![stat, " == 0"]);
        for (position, allocation) in allocate.objects.iter().enumerate() {
            let first = plan.actions.len();
            self.allocate_object(plan, allocate, allocation, &shared, succeeded.as_ref());
            if let Some(succeeded) = succeeded.as_ref().filter(|_| position > 0) {
                plan.guard_from(first, succeeded.clone());
            }
        }
        Rewrite::Planned
    }

    /// `-gpu=managed` leaves alone what no kernel can use.
    pub(crate) fn stays_on_host(&self, object: &Expr) -> bool {
        let is_deferred = self.variable(object.last_name()).is_some_and(|it| it.length == Some(Length::Deferred));
        self.options.managed
            && self.program.is_managed_data(object)
            && (is_deferred || matches!(object.ty, Type::Unlimited | Type::Unknown))
    }

    fn allocate_on_host(&mut self, plan: &mut Plan, allocate: &Allocate, head: Span) -> Option<Text> {
        let mut changes = Changes::new();
        for Allocation { object, bounds, .. } in &allocate.objects {
            self.note_change(plan, &mut changes, object, Access::Name);
            for bound in bounds.iter().flat_map(NewBounds::operands) {
                self.note_change(plan, &mut changes, bound, Access::Read);
            }
        }
        if let Some(source) = &allocate.source {
            match self.rewrite_allocation_source(plan, allocate, source) {
                Some(shadow) => changes.push((source.span, shadow)),
                None => self.note_change(plan, &mut changes, source, Access::Read),
            }
            allocate.objects.iter().for_each(|it| self.relocate_components_as(plan, &it.object, source.ty));
        }
        allocate.mold.iter().for_each(|mold| self.note_change(plan, &mut changes, mold, Access::Name));
        for variable in allocate.stat.iter().chain(&allocate.errmsg) {
            self.note_change(plan, &mut changes, variable, Access::Update);
        }
        splice(head, changes)
    }

    /// Returns the text that gfortran must copy in place of `source`, if its own copy would be wrong.
    fn rewrite_allocation_source(&mut self, plan: &mut Plan, allocate: &Allocate, source: &Expr) -> Option<Text> {
        let objects: Vec<_> = allocate.objects.iter().map(|allocation| &allocation.object).collect();
        self.copied_source(plan, source, None).or_else(|| self.copy_recursive_value(plan, &objects, source, false))
    }

    fn shared_parts(&mut self, plan: &mut Plan, allocate: &Allocate) -> Shared {
        let objects = || allocate.objects.iter().map(|allocation| &allocation.object);
        let (mut model, mut view) = (Text::new(), None);
        if let Some(given) = allocate.source.as_ref().or(allocate.mold.as_ref()) {
            let is_source = allocate.source.is_some();
            if let Some(object) = objects().find(|object| self.is_device(object)) {
                if is_source
                    && (self.has_allocatable_components(given.ty)
                        || object.ty != given.ty && object.ty.kind().is_none())
                {
                    let what = format!(
                        "`source=` for `{}`, which owns other data or is polymorphic,",
                        self.shown(object.span)
                    );
                    self.unsupported(given.span, what, "declare it `managed`");
                }
                let like = if is_source && matches!(given.ty, Type::Character(_)) { object } else { given };
                view = Some(self.view_of_value(plan, given, like));
            }
            if objects().any(|object| !self.is_device(object)) {
                let shadow = if is_source { self.rewrite_allocation_source(plan, allocate, given) } else { None };
                let access = if is_source { Access::Read } else { Access::Name };
                let text = shadow.unwrap_or_else(|| self.text_for(plan, given, access));
                model = text![if is_source { ", source=" } else { ", mold=" }, text];
            }
        }
        let status = [("stat", &allocate.stat), ("errmsg", &allocate.errmsg)];
        let status = status.into_iter().filter_map(|(keyword, given)| Some((keyword, given.as_ref()?)));
        Shared {
            type_spec: allocate.type_spec.map_or(Text::new(), |(_, span)| text![span, " :: "]),
            model,
            view,
            status: status.map(|(keyword, given)| (keyword, self.text_for(plan, given, Access::Update))).collect(),
            pinned: allocate.pinned.as_ref().map(|given| self.text_for(plan, given, Access::Update)),
            stream: allocate.stream.as_ref().map(|given| self.value(plan, given)),
        }
    }

    fn allocate_object(
        &mut self,
        plan: &mut Plan,
        allocate: &Allocate,
        allocation: &Allocation,
        shared: &Shared,
        succeeded: Option<&Text>,
    ) {
        let object = &allocation.object;
        let text = self.text_for(plan, object, Access::Name);
        let bounds: Vec<_> = allocation
            .bounds
            .iter()
            .map(|dim| {
                let mut bound =
                    |given: &Option<Expr>| given.as_ref().map_or("1".into(), |given| self.value(plan, given));
                (bound(&dim.lower), bound(&dim.upper))
            })
            .collect();
        let status =
            Text::join(shared.status.iter().map(|(keyword, variable)| text![", ", *keyword, "=", variable]), "");
        let space = if self.stays_on_host(object) { Space::Host } else { self.space(object) };
        let first;
        if space == Space::Host || space != Space::Device && !shared.model.is_empty() {
            let shape = Text::join(bounds.iter().map(|(lower, upper)| text![lower, ":", upper]), ", ");
            let shape = if bounds.is_empty() { shape } else { text!["(", shape, ")"] };
            plan.statement(text!["allocate(", &shared.type_spec, &text, shape, &shared.model, status, ")"]);
            first = plan.actions.len();
            let mut moves = Plan::default();
            self.relocate_afterwards(&mut moves, object);
            allocate.source.iter().for_each(|source| self.relocate_components_as(&mut moves, object, source.ty));
            plan.push(Action::Block(Box::new(moves)));
            if let (Some(pinned), Space::Pinned) = (&shared.pinned, space) {
                plan.statement(text![pinned, " = .true."]);
            }
        } else {
            let wanted = self.new_view(plan);
            if let Some(model) = shared.view.as_ref().filter(|_| bounds.is_empty()) {
                plan.statement(text![&wanted, " = ", model]);
            }
            set_bounds(plan, &wanted, bounds);
            plan.statement(text!["allocate(", &shared.type_spec, &text, seed_bounds(object.rank), status, ")"]);
            first = plan.actions.len();
            let pinned = shared.pinned.iter().map(|pinned| ("pinned", pinned.clone()));
            let outcome = shared.status.iter().cloned().chain(pinned).collect();
            self.grow(plan, object, text, wanted.clone(), outcome, allocation.span);
            plan.actions.extend(shared.stream.clone().map(|stream| Action::SetStream { view: wanted.clone(), stream }));
            if let (Some(_), Some(from)) = (&allocate.source, &shared.view) {
                let copy = Action::Copy { to: wanted, from: from.clone(), site: allocation.span };
                plan.push(succeeded.map_or(copy.clone(), |succeeded| Action::If(succeeded.clone(), vec![copy])));
            }
        }
        if let Some(succeeded) = succeeded {
            plan.guard_from(first, succeeded.clone());
        }
    }

    /// Gives an object that holds its seed the bounds in `bounds`, and its own kind of memory.
    pub(crate) fn grow(
        &mut self,
        plan: &mut Plan,
        object: &Expr,
        text: Text,
        bounds: View,
        outcome: Vec<(&'static str, Text)>,
        site: Span,
    ) {
        let space = self.space(object);
        let is_read_when_freed = self.has_finaliser(object.ty) || self.has_allocatable_components(object.ty);
        if space == Space::Device && is_read_when_freed {
            let what = format!(
                "allocating `{}` on the device, with allocatable components or a finaliser,",
                self.shown(object.span)
            );
            self.unsupported(site, what, "declare it `managed`, or give it `save` and a fixed size");
        }
        let seed = self.view_of_text(plan, text.clone(), Space::Host, self.label(object));
        let replicates =
            self.is_default_initialised(object.ty) || matches!(object.ty, Type::Class(_) | Type::Unlimited);
        plan.push(Action::Reserve { view: bounds.clone(), seed, space, replicates, outcome, site });
        plan.actions.extend(self.indirect(object, text).map(|object| Action::Adopt { object, view: bounds }));
    }

    /// A pointer for `c_f_pointer` to set, whose target the allocatable `object` then holds without owning it.
    pub(crate) fn borrowing_pointer(&mut self, plan: &mut Plan, object: &Expr) -> String {
        let mut after = Plan::default();
        let text = self.text_for(&mut after, object, Access::Name);
        let Some(indirect) = self.indirect(object, text.clone()) else { return String::new() };
        let pointer = self.temporary(plan, format!("{}, pointer", indirect.ty.text), &deferred(object.rank));
        let view = self.view_of_text(&mut after, pointer.as_str().into(), self.space(object), self.label(object));
        after.push(Action::Borrow(view.clone()));
        after.statement(text!["if (", self.intrinsic("allocated"), "(", &text, ")) deallocate(", &text, ")"]);
        after.statement(text!["allocate(", text, seed_bounds(object.rank), ")"]);
        after.push(Action::Adopt { object: indirect, view });
        plan.afterwards.push(Action::Block(Box::new(after)));
        pointer
    }

    pub(crate) fn indirect(&mut self, object: &Expr, text: Text) -> Option<Indirect> {
        let variable = self.variable(object.last_name())?;
        Some(Indirect {
            object: text,
            ty: self.dummy_type(variable, object.span),
            rank: object.rank,
            is_pointer: variable.pointer,
        })
    }

    /// Moves a whole managed or pinned allocatable to its memory, in case gfortran has just allocated it.
    pub(crate) fn relocate_afterwards(&mut self, plan: &mut Plan, object: &Expr) {
        let space = self.space(object);
        let is_indirect = self.variable(object.whole()).is_some_and(Variable::is_indirect);
        if !is_indirect || !matches!(space, Space::Managed | Space::Pinned) || self.stays_on_host(object) {
            return;
        }
        let mut moves = Plan::default();
        let view = self.view(&mut moves, object);
        let text = self.text_for(&mut moves, object, Access::Name);
        self.indirect(object, text).into_iter().for_each(|it| relocate(&mut moves, it, &view, space, object.span));
        plan.afterwards.push(Action::Block(Box::new(moves)));
    }
}

/// Moves `object`, which `view` describes, to `space`, unless it is there already.
pub(crate) fn relocate(plan: &mut Plan, object: Indirect, view: &View, space: Space, site: Span) {
    plan.push(Action::Relocate { view: view.clone(), space, site });
    plan.push(Action::If(text![view, "%is_copy /= 0"], vec![Action::Adopt { object, view: view.clone() }]));
}

pub(crate) fn set_bounds(plan: &mut Plan, view: &View, bounds: Vec<(Text, Text)>) {
    for (dim, (lower, upper)) in (1..).zip(bounds) {
        plan.statement(text![view, format!("%lower({dim}) = "), lower]);
        plan.statement(text![view, format!("%upper({dim}) = "), upper]);
    }
}
