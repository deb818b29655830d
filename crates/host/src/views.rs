//! Describing data to the runtime without touching it.

use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::{Action, Plan, Space, View};
use crate::spelling::long;

/// The part of an array designator that has the rank: `w(1:n)` in `w(1:n)%x`.
pub(crate) fn ranked_part(designator: &Expr) -> &Expr {
    let mut parts = designator.parts();
    let has_rank = |part: &&Expr| match &part.kind {
        ExprKind::Index { subscripts, .. } => {
            subscripts.iter().any(|subscript| !matches!(subscript, Subscript::At(at) if at.rank == 0))
        }
        _ => part.base().is_none_or(|base| base.rank == 0),
    };
    if designator.rank == 0 { designator } else { parts.find(has_rank).unwrap_or(designator) }
}

/// It takes a part of each element of an array, so gfortran would pass a copy of it.
pub(crate) fn is_subobject_array(designator: &Expr) -> bool {
    !std::ptr::eq(ranked_part(designator), designator)
}

/// Every subscript is a range, so it may be all of its array.
fn is_full_section(designator: &Expr) -> bool {
    matches!(&designator.kind, ExprKind::Index { subscripts, .. }
        if subscripts.iter().all(|subscript| matches!(subscript, Subscript::Range { .. })))
}

pub(crate) fn has_vector_subscript(designator: &Expr) -> bool {
    designator.parts().any(|part| match &part.kind {
        ExprKind::Index { subscripts, .. } => {
            subscripts.iter().any(|it| matches!(it, Subscript::At(at) if at.rank > 0))
        }
        _ => false,
    })
}

impl Generator<'_> {
    /// Notes the names that stand for a part of each element, and refuses those for data that kernels may use.
    pub(crate) fn find_part_pointers(&mut self) {
        let program = self.program;
        let mut links = Vec::new();
        let on_host = program.scope_ids().filter(|scope| program.runs_on(*scope).has_host_code());
        for stmt in on_host.flat_map(|scope| &program[scope].body) {
            stmt.walk(&mut |stmt| match &stmt.kind {
                StmtKind::PointerAssign { pointer, target, .. } => {
                    links.extend(pointer.last_name().map(|it| (it, target, true)))
                }
                StmtKind::Associate(names, _) => {
                    links.extend(names.iter().map(|(name, selector)| (*name, selector, self.options.openacc)))
                }
                _ => {}
            });
        }
        for (_, target, _) in &links {
            if self.is_device(target) && (is_subobject_array(target) || has_vector_subscript(target)) {
                let what = format!("a name for the scattered device data `{}`", self.shown(target.span));
                self.unsupported(target.span, what, "name the whole array, and select the parts where they are used");
            }
        }
        // Where a link allows it, `point_at_part` gives the name ordinary strides instead.
        let is_part = |this: &Self, target: &Expr, allows_strides: bool| {
            this.is_part_pointer(target)
                || is_subobject_array(target) && !(allows_strides && this.is_evenly_strided_part(target))
        };
        while let Some((name, ..)) = links.iter().find(|(name, target, allows_strides)| {
            !self.part_pointers.contains(name) && is_part(self, target, *allows_strides)
        }) {
            self.part_pointers.insert(*name);
        }
    }

    pub(crate) fn is_part_pointer(&self, array: &Expr) -> bool {
        array.rank > 0 && ranked_part(array).last_name().is_some_and(|name| self.part_pointers.contains(&name))
    }

    /// It is a variable with regular strides.
    pub(crate) fn is_viewable(&self, expr: &Expr) -> bool {
        let is_variable = self.variable(expr.root()).is_some_and(|variable| variable.role != Role::Constant);
        let parent = ranked_part(expr).ty;
        let has_layout =
            !is_subobject_array(expr) || parent.derived().is_none_or(|id| self.program.record_layout(id).is_some());
        (is_variable || self.is_device(expr))
            && !has_vector_subscript(expr)
            && !self.is_part_pointer(expr)
            && has_layout
    }

    /// It is a result that has its function's name. gfortran may pass that to `class(*)` without its type.
    pub(crate) fn is_function_name(&self, expr: &Expr) -> bool {
        let (program, ExprKind::Var(id)) = (self.program, &expr.kind) else { return false };
        let function = program[*id].scope.and_then(|scope| program.enclosing_procedure(scope));
        self.variable(Some(*id)).is_some_and(|variable| variable.role == Role::Result)
            && function.is_some_and(|function| program[function].name == program[*id].name)
    }

    pub(crate) fn is_assumed_size(&self, expr: &Expr) -> bool {
        self.variable(expr.whole()).is_some_and(|variable| matches!(variable.shape, Shape::AssumedSize(..)))
    }

    /// The user's text, as a character constant for the runtime's messages.
    pub(crate) fn label(&self, expr: &Expr) -> Text {
        if !expr.span.is_none() {
            return Text::quoted(self.shown(expr.span).as_bytes());
        }
        let parts = expr.parts();
        let mut names: Vec<_> = parts.filter_map(Expr::whole).map(|id| self.program[id].name.as_str()).collect();
        names.reverse();
        Text::quoted(names.join("%").as_bytes())
    }

    /// The designator, or for an assumed-size array an empty section at its start.
    pub(crate) fn start_of(&mut self, plan: &mut Plan, designator: &Expr) -> Text {
        let text = self.text_for(plan, designator, Access::Name);
        if !self.is_assumed_size(designator) {
            return text;
        }
        let lower = text![self.intrinsic("lbound"), "(", &text, format!(", {}, 8)", designator.rank)];
        text![text, "(", ":,".repeat(usize::from(designator.rank) - 1), &lower, ":", &lower, " - 1)"]
    }

    pub(crate) fn view_of_text(&mut self, plan: &mut Plan, data: Text, space: Space, name: Text) -> View {
        let view = self.new_view(plan);
        plan.push(Action::View { view: view.clone(), data, space, has_span: false, name });
        view
    }

    /// A view of a designator that [`Self::is_viewable`]. Its address is null if it is absent or not allocated.
    pub(crate) fn view(&mut self, plan: &mut Plan, designator: &Expr) -> View {
        let view = self.new_view(plan);
        let array = ranked_part(designator);
        let mut data = self.start_of(plan, array);
        if let ExprKind::Call(call) = &array.kind
            && self
                .variable(self.program[call.procedure].procedure().and_then(|it| it.result))
                .is_some_and(|it| it.allocatable)
        {
            data = self.keep_result(plan, data).into();
        }
        let mut parts = array.parts();
        let has_span = array.rank > 0 && self.variable(array.last_name()).is_some_and(|variable| variable.pointer);
        let name = self.label(designator);
        plan.push(Action::Statement(text![&view, "%base = 0"]));
        let first = plan.actions.len();
        let alias = self.is_function_name(array).then(|| self.fresh_name());
        alias.iter().for_each(|alias| plan.statement(text!["associate (", alias, " => ", &data, ")"]));
        plan.push(Action::View {
            view: view.clone(),
            data: alias.as_deref().map_or(data.clone(), Text::from),
            space: self.space(designator),
            has_span,
            name: name.clone(),
        });
        alias.iter().for_each(|_| plan.statement("end associate"));
        // gfortran passes `a(:)` as `a`, but a section's bounds start at 1, as narrowing leaves them.
        if is_subobject_array(designator) || is_full_section(designator) {
            let (offset, bytes) = self.part_of_element(plan, designator, array, &view);
            plan.push(Action::Narrow { view: view.clone(), offset, bytes });
        }
        let mut conditions = Vec::new();
        if let Some(variable) = self.variable(array.whole()).filter(|variable| variable.is_indirect()) {
            let status = self.intrinsic(if variable.pointer { "associated" } else { "allocated" });
            conditions.push(text![status, "(", data, ")"]);
        }
        if let Some(root) = parts.find(|part| matches!(part.kind, ExprKind::Var(_)))
            && self.variable(root.root()).is_some_and(|variable| variable.optional)
        {
            conditions.push(text![self.intrinsic("present"), "(", self.text_for(plan, root, Access::Name), ")"]);
        }
        if conditions.is_empty() {
            plan.actions.remove(first - 1);
        } else {
            plan.actions[first - 1] = Action::NoView { view: view.clone(), name };
        }
        conditions.into_iter().for_each(|condition| plan.guard_from(first, condition));
        view
    }

    /// The offset and the size in bytes of `part` within one element of `array`.
    fn part_of_element(&mut self, plan: &mut Plan, part: &Expr, array: &Expr, view: &View) -> (Text, Text) {
        let Some(base) = part.base().filter(|_| !std::ptr::eq(part, array)) else {
            return (long(0), text![view, "%element_bytes + 0"]);
        };
        let (offset, bytes) = self.part_of_element(plan, base, array, view);
        let program = self.program;
        let kind = i64::from(part.ty.kind().unwrap_or(1));
        match &part.kind {
            ExprKind::Component { component, .. } => {
                let place = base.ty.derived().and_then(|id| {
                    let position = program[id].derived_type()?.components.iter().position(|it| it == component)?;
                    let variable = program[*component].variable()?;
                    let size = program.type_layout(variable.ty, variable.length.as_ref())?.size;
                    Some((program.record_layout(id)?.1[position] as i64, size as i64))
                });
                let (start, size) = place.unwrap_or_default();
                (text![offset, " + ", long(start)], long(size))
            }
            ExprKind::Index { subscripts, .. } => {
                let (mut offset, mut stride) = (offset, 1);
                if let Some(Shape::Explicit(dims)) = self.variable(base.last_name()).map(|variable| &variable.shape) {
                    for (subscript, dim) in subscripts.iter().zip(dims) {
                        let Subscript::At(at) = subscript else { continue };
                        let steps =
                            text!["((", self.value(plan, at), ") - ", long(dim.lower.as_integer().unwrap_or(1)), ")"];
                        offset = text![offset, " + ", steps, "*", long(stride), "*", &bytes];
                        stride *= dim.constant_extent().unwrap_or(1);
                    }
                }
                (offset, bytes)
            }
            ExprKind::ComplexPart { imaginary, .. } => {
                (text![offset, " + ", long(kind * i64::from(*imaginary))], long(kind))
            }
            ExprKind::Substring { start, end, .. } => {
                let start = start.as_ref().map_or(long(1), |start| self.value(plan, start));
                let skipped = text!["((", start, ") - 1)*", long(kind)];
                let end = end.as_ref().map_or(bytes, |end| text!["(", self.value(plan, end), ")*", long(kind)]);
                (text![offset, " + ", &skipped], text![end, " - ", skipped])
            }
            _ => (offset, bytes),
        }
    }

    /// A view of any value. What is not a variable goes to a host temporary with the type of `like`.
    pub(crate) fn view_of_value(&mut self, plan: &mut Plan, value: &Expr, like: &Expr) -> View {
        let is_converted = value.ty != like.ty || matches!(value.ty, Type::Character(_)) && !std::ptr::eq(value, like);
        if self.is_viewable(value) && !is_converted {
            return self.view(plan, value);
        }
        let text = self.value(plan, value);
        let holder = self.holder(plan, like, value.rank);
        plan.statement(text![&holder, " = ", text]);
        self.view_of_text(plan, holder.into(), Space::Host, self.label(value))
    }
}
