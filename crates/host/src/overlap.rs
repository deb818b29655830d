//! Assignments whose two sides overlap through associate names, or through a pointer that `c_loc` made to a variable
//! without `target`.
//!
//! gfortran's dependence analysis takes an associate name for a variable of its own, and so omits the temporary.

use fortlift_diagnostics::Span;
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::generator::Generator;
use crate::plan::Plan;
use crate::spelling::splice;

/// A designator with each associate name replaced by its selector.
struct StoragePath<'e> {
    /// `None` if the designator passes through a pointer, or starts at a function's pointer result.
    variable: Option<SymbolId>,
    is_target: bool,
    steps: Vec<Step<'e>>,
}

enum Step<'e> {
    Component(SymbolId),
    ComplexPart { imaginary: bool },
    Subscripts(&'e [Subscript]),
    Substring,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlap {
    Disjoint,
    /// Elements share storage only if they have the same position in both arrays.
    Elementwise,
    Arbitrary,
}

/// Returns the lowest and the highest index that `subscript` can select.
fn get_index_range(subscript: &Subscript) -> (i64, i64) {
    let get_limit = |limit: &Option<Box<Expr>>| limit.as_ref().and_then(|limit| limit.as_integer());
    let (lowest, highest) = match subscript {
        Subscript::At(index) => (index.as_integer(), index.as_integer()),
        Subscript::Range { start, end, step: None } => (get_limit(start), get_limit(end)),
        Subscript::Range { step: Some(_), .. } => (None, None),
    };
    (lowest.unwrap_or(i64::MIN), highest.unwrap_or(i64::MAX))
}

fn compare_subscripts(one: &Subscript, other: &Subscript) -> Overlap {
    let (one_range, other_range) = (get_index_range(one), get_index_range(other));
    if one_range.1 < other_range.0 || other_range.1 < one_range.0 {
        return Overlap::Disjoint;
    }
    // A variable limit may have changed since the selector was evaluated.
    let is_same_limit = |one: &Option<Box<Expr>>, other: &Option<Box<Expr>>| match (one, other) {
        (Some(one), Some(other)) => one.as_integer().is_some() && one.as_integer() == other.as_integer(),
        _ => one.is_none() && other.is_none(),
    };
    let is_elementwise = match (one, other) {
        (Subscript::At(one), Subscript::At(other)) => one.rank == 0 && other.rank == 0,
        (Subscript::Range { start, end, step }, Subscript::Range { start: start2, end: end2, step: step2 }) => {
            is_same_limit(start, start2) && is_same_limit(end, end2) && is_same_limit(step, step2)
        }
        _ => false,
    };
    if is_elementwise { Overlap::Elementwise } else { Overlap::Arbitrary }
}

/// Compares two paths from the same variable.
fn compare_steps(one: &[Step], other: &[Step]) -> Overlap {
    let mut overlap = if one.len() == other.len() { Overlap::Elementwise } else { Overlap::Arbitrary };
    // The subscripts of an associate name count from its own bounds, which only an identical selector shares.
    let mut has_same_origin = true;
    for pair in one.iter().zip(other) {
        match pair {
            (Step::Component(one), Step::Component(other)) if one != other => return Overlap::Disjoint,
            (Step::ComplexPart { imaginary }, Step::ComplexPart { imaginary: other }) if imaginary != other => {
                return Overlap::Disjoint;
            }
            (Step::Component(_), Step::Component(_)) | (Step::ComplexPart { .. }, Step::ComplexPart { .. }) => {}
            (Step::Subscripts(one), Step::Subscripts(other)) if one.len() == other.len() && has_same_origin => {
                for (one, other) in one.iter().zip(*other) {
                    match compare_subscripts(one, other) {
                        Overlap::Disjoint => return Overlap::Disjoint,
                        Overlap::Elementwise => {}
                        Overlap::Arbitrary => (overlap, has_same_origin) = (Overlap::Arbitrary, false),
                    }
                }
            }
            _ => return Overlap::Arbitrary,
        }
    }
    overlap
}

impl<'a> Generator<'a> {
    /// Records the selector of each name that `associate`, `select type` or `select rank` binds.
    pub(crate) fn find_selectors(&mut self) {
        let program = self.program;
        for stmt in program.scopes.iter().map(|scope| &scope.body).chain(program.written_regions.values()).flatten() {
            stmt.walk(&mut |stmt| match &stmt.kind {
                StmtKind::Associate(names, _) => {
                    self.selectors.extend(names.iter().map(|(name, selector)| (*name, selector)));
                }
                StmtKind::SelectDynamic(selector, arms) => {
                    self.selectors.extend(arms.iter().filter_map(|arm| Some((arm.guard?, selector))));
                }
                _ => {}
            });
        }
    }

    /// Returns `None` for an expression that is not a variable.
    fn resolve_storage<'e>(&self, designator: &'e Expr) -> Option<StoragePath<'e>>
    where
        'a: 'e,
    {
        let mut path = match &designator.kind {
            ExprKind::Var(id) => match self.selectors.get(id) {
                Some(selector) => return self.resolve_storage(selector),
                None => StoragePath { variable: Some(*id), is_target: false, steps: Vec::new() },
            },
            ExprKind::Call(call) if self.returns_pointer(call) => {
                StoragePath { variable: None, is_target: true, steps: Vec::new() }
            }
            _ => self.resolve_storage(designator.base()?)?,
        };
        match &designator.kind {
            ExprKind::Component { .. } if self.is_parent_part(designator) => {}
            ExprKind::Component { component, .. } => path.steps.push(Step::Component(*component)),
            ExprKind::ComplexPart { imaginary, .. } => path.steps.push(Step::ComplexPart { imaginary: *imaginary }),
            ExprKind::Index { subscripts, .. } => path.steps.push(Step::Subscripts(subscripts)),
            ExprKind::Substring { .. } => path.steps.push(Step::Substring),
            _ => {}
        }
        if let ExprKind::Var(id) | ExprKind::Component { component: id, .. } = designator.kind
            && let Some(variable) = self.variable(Some(id))
        {
            let is_indirect = variable.pointer || variable.equivalenced || matches!(variable.role, Role::Pointee(_));
            path.is_target |= variable.target || is_indirect || self.addressed_variables.contains(&id);
            path.variable = path.variable.filter(|_| !is_indirect);
        }
        Some(path)
    }

    /// Whether `part` selects the parent component of a scalar or an array.
    fn is_parent_part(&self, part: &Expr) -> bool {
        let definition = part.base().and_then(|base| self.program[base.ty.derived()?].derived_type());
        definition.is_some_and(|it| it.parent.is_some() && it.components.first().copied() == part.last_name())
    }

    fn classify_overlap(&self, one: &Expr, other: &Expr) -> Overlap {
        let (Some(one_path), Some(other_path)) = (self.resolve_storage(one), self.resolve_storage(other)) else {
            return Overlap::Disjoint;
        };
        let is_simple = |ty: Type| matches!(ty, Type::Integer(_) | Type::Real(_) | Type::Logical(_));
        let is_dummy = |id: SymbolId| self.variable(Some(id)).is_some_and(|variable| variable.role == Role::Dummy);
        let are_targets = one_path.is_target && other_path.is_target;
        match (one_path.variable, other_path.variable) {
            _ if is_simple(one.ty) && is_simple(other.ty) && one.ty != other.ty => Overlap::Disjoint,
            (Some(first), Some(second)) if first == second => compare_steps(&one_path.steps, &other_path.steps),
            (Some(first), Some(second)) if !(is_dummy(first) || is_dummy(second)) => Overlap::Disjoint,
            _ if are_targets => Overlap::Arbitrary,
            _ => Overlap::Disjoint,
        }
    }

    /// Whether two designators may share storage.
    pub(crate) fn may_overlap(&self, one: &Expr, other: &Expr) -> bool {
        self.classify_overlap(one, other) != Overlap::Disjoint
    }

    fn has_associate_root(&self, designator: &Expr) -> bool {
        designator.root().is_some_and(|root| self.selectors.contains_key(&root))
    }

    /// Whether `designator` may have an alias that gfortran does not expect.
    fn has_hidden_alias(&self, designator: &Expr) -> bool {
        self.has_associate_root(designator)
            || designator.root().is_some_and(|root| self.addressed_variables.contains(&root))
    }

    fn has_any_hidden_alias(&self) -> bool {
        !(self.selectors.is_empty() && self.addressed_variables.is_empty())
    }

    /// Collects the designators in `expr` that an assignment to `target` may overwrite before it reads them, unknown to
    /// gfortran. `is_elementwise` tells that each element of `target` needs only the same element of `expr`.
    fn collect_hazards<'e>(&self, target: &Expr, expr: &'e Expr, is_elementwise: bool, hazards: &mut Vec<&'e Expr>) {
        let stays_elementwise = match &expr.kind {
            _ if expr.root().is_some() => {
                let overlap = self.classify_overlap(target, expr);
                if expr.root() != target.root()
                    && (self.has_hidden_alias(target) || self.has_hidden_alias(expr))
                    && (overlap == Overlap::Arbitrary || overlap == Overlap::Elementwise && !is_elementwise)
                {
                    return hazards.push(expr);
                }
                let subscripts = expr.parts().flat_map(|part| part.children().into_iter().skip(1));
                return subscripts.for_each(|subscript| self.collect_hazards(target, subscript, false, hazards));
            }
            ExprKind::Intrinsic(intrinsic, _) if intrinsic.class() == IntrinsicClass::Inquiry => return,
            ExprKind::Intrinsic(intrinsic, _) => intrinsic.class() == IntrinsicClass::Elemental,
            ExprKind::Call(call) => self.program[call.procedure].procedure().is_some_and(|it| it.elemental),
            ExprKind::Array { .. } | ExprKind::Structure(_) => false,
            _ => true,
        };
        for child in expr.children() {
            self.collect_hazards(target, child, is_elementwise && stays_elementwise, hazards);
        }
    }

    /// Returns the operands of `value` that must be read in full before an array assignment to `target` starts.
    fn find_array_hazards<'e>(&self, target: &Expr, value: &'e Expr) -> Vec<&'e Expr> {
        let mut hazards = Vec::new();
        if self.has_any_hidden_alias() && target.rank > 0 {
            self.collect_hazards(target, value, true, &mut hazards);
        }
        // gfortran reads a scalar of an intrinsic type once, before its loop.
        hazards.retain(|hazard| hazard.rank > 0 || hazard.ty.derived().is_some());
        hazards
    }

    /// Evaluates `value` into a temporary if it may overlap `target`, and returns the temporary's name.
    pub(crate) fn evaluate_overlapping_value(&mut self, plan: &mut Plan, target: &Expr, value: &Expr) -> Option<Text> {
        // `protect_masked_statement` handles the assignments of `where` and `forall`.
        if plan.mirrors_all || self.may_own_device_data(value.ty) {
            return None;
        }
        if !self.allows_statements {
            self.copy_hazards_in_place(target, value);
            return None;
        }
        // The function would store its result directly in `target`, which it may also read under another name.
        let is_direct_result = value.rank > 0
            && self.has_associate_root(target)
            && matches!(&value.kind, ExprKind::Call(call)
                if self.program[call.procedure].procedure().is_some_and(|it| !it.elemental));
        if !is_direct_result && self.find_array_hazards(target, value).is_empty() {
            return None;
        }
        let text = self.value(plan, value);
        let like = if matches!(value.ty, Type::Character(_)) && value.root().is_none() { target } else { value };
        let temporary = match value.ty {
            Type::Class(_) | Type::Unlimited => self.declare_allocatable(plan, value),
            _ => self.holder(plan, like, value.rank),
        };
        plan.statement(text![&temporary, " = ", text]);
        Some(temporary.into())
    }

    /// Replaces each array operand of `value` that may overlap `target` by an expression that copies it.
    pub(crate) fn copy_hazards_in_place(&mut self, target: &Expr, value: &Expr) {
        self.find_array_hazards(target, value).into_iter().for_each(|hazard| self.copy_operand(target, hazard));
    }

    /// Copies the inputs of an elemental subroutine, such as a defined assignment, that may overlap an output.
    pub(crate) fn protect_elemental_call(&mut self, call: &Call) {
        let Some(callee) = self.program[call.procedure].procedure().filter(|callee| callee.elemental) else { return };
        let pairs = callee
            .dummies
            .iter()
            .zip(&call.args)
            .filter_map(|(dummy, actual)| Some((self.variable(Some(*dummy))?, actual.as_ref()?)));
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            pairs.partition(|(dummy, _)| dummy.value || dummy.intent == Some(Intent::In));
        for (_, output) in outputs {
            inputs.iter().for_each(|(_, input)| self.copy_hazards_in_place(output, input));
        }
    }

    /// Copies each vector subscript of `target` that the assignment to `target` may change.
    pub(crate) fn copy_overlapping_subscripts(&mut self, target: &Expr) {
        for subscript in target.parts().flat_map(|part| part.children().into_iter().skip(1)) {
            if subscript.rank > 0 && subscript.root().is_some() && self.may_overlap(target, subscript) {
                self.copy_operand(target, subscript);
            }
        }
    }

    /// Replaces `operand`, which may overlap `target`, by an expression that gfortran evaluates into a temporary.
    fn copy_operand(&mut self, target: &Expr, operand: &Expr) {
        if operand.rank == 0 || self.is_device(operand) || !self.copied_operands.insert(operand.span) {
            return;
        }
        // `reshape` makes a shallow copy.
        if self.has_allocatable_components(operand.ty) || matches!(operand.ty, Type::Class(_) | Type::Unlimited) {
            self.reject_overlap(target, operand);
        }
        let (reshape, shape) = (self.intrinsic("reshape"), self.intrinsic("shape"));
        self.rewriter
            .replace(operand.span, text!["(", reshape, "(", operand.span, ", ", shape, "(", operand.span, ")))"]);
    }

    fn reject_overlap(&mut self, target: &Expr, operand: &Expr) {
        let (operand_text, target_text) = (self.shown(operand.span), self.shown(target.span));
        let what = format!("this assignment, in which `{operand_text}` may overlap `{target_text}` by association,");
        self.unsupported(operand.span, what, format!("copy `{operand_text}` to a variable before the statement"));
    }

    /// Gives the assignments within a `where` or a `forall` the temporaries that gfortran would omit. `masks` holds the
    /// masks of the enclosing `where`, and `indices` the indices of the enclosing `forall`.
    pub(crate) fn protect_masked_statement(
        &mut self,
        plan: &mut Plan,
        stmt: &Stmt,
        masks: &[&Expr],
        indices: &[SymbolId],
    ) {
        match &stmt.kind {
            StmtKind::Where(arms) => {
                let masks: Vec<_> =
                    masks.iter().copied().chain(arms.iter().filter_map(|arm| arm.guard.as_ref())).collect();
                for inner in arms.iter().flat_map(|arm| &arm.body) {
                    self.protect_masked_statement(plan, inner, &masks, indices);
                }
            }
            StmtKind::Forall(header, body) => {
                let indices: Vec<_> =
                    indices.iter().copied().chain(header.ranges.iter().map(|it| it.variable)).collect();
                body.iter().for_each(|inner| self.protect_masked_statement(plan, inner, masks, &indices));
            }
            StmtKind::Assign(target, value) => {
                masks.iter().chain([&value]).for_each(|operand| self.copy_hazards_in_place(target, operand));
                if !indices.is_empty() && self.has_any_hidden_alias() {
                    self.force_forall_temporary(plan, target, value, indices);
                }
            }
            _ => {}
        }
    }

    /// If `value` may overlap `target`, makes it depend on an element of `target` that gfortran cannot identify.
    fn force_forall_temporary(&mut self, plan: &mut Plan, target: &Expr, value: &Expr, indices: &[SymbolId]) {
        let mut hazards = Vec::new();
        self.collect_hazards(target, value, false, &mut hazards);
        let Some(hazard) = hazards.first().filter(|_| !self.is_device(target)) else { return };
        let mut index: Option<Span> = None;
        target.walk(&mut |part| {
            if matches!(part.kind, ExprKind::Var(id) if indices.contains(&id)) {
                index.get_or_insert(part.span);
            }
        });
        let is_mergeable = !matches!(target.ty, Type::Character(_) | Type::Class(_) | Type::Unlimited)
            && !self.has_allocatable_components(target.ty)
            && !value.any(&mut |part| self.is_device(part));
        let Some(index) = index.filter(|_| is_mergeable) else { return self.reject_overlap(target, hazard) };
        let zero = self.temporary(plan, "integer", "");
        plan.statement(format!("{zero} = 0"));
        let element = splice(target.span, vec![(index, text!["(", index, " + ", &zero, ")"])]).unwrap_or_default();
        let converted = self.convert_explicitly(value.span.into(), target.ty);
        let merge = self.intrinsic("merge");
        self.rewriter.replace(value.span, text![merge, "(", converted, ", ", element, ", ", zero, " == 0)"]);
    }
}
