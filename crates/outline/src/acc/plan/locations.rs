//! Describes expressions to the planner: what they touch, and where.

use fortlift_diagnostics::Span;
use fortlift_offload::region::{self, Action, Affine, Atom, Datum, Guard, Mode, Place, Reference, Selector};
use fortlift_sema::*;

use super::summary::Summariser;
use crate::build::variable;
use crate::callees::{GlobalAccess, get_global_access, may_write_argument};
use crate::places::{declaration, prefixes, same, selectors};

/// `variable%member`, without subscripts.
pub fn name_of(program: &Program, designator: &Expr) -> String {
    let named = prefixes(designator)
        .into_iter()
        .filter(|part| matches!(part.kind, ExprKind::Var(_) | ExprKind::Component { .. }));
    named.filter_map(|part| Some(program[part.last_name()?].name.as_str())).collect::<Vec<_>>().join("%")
}

fn is_pointer_call(program: &Program, expr: &Expr) -> bool {
    let ExprKind::Call(call) = &expr.kind else { return false };
    program[call.procedure]
        .procedure()
        .and_then(|callee| program[callee.result?].variable())
        .is_some_and(|it| it.pointer)
}

/// What a call may do with its argument at `position`.
fn get_argument_mode(program: &Program, call: &Call, position: usize) -> Mode {
    let dummy =
        program[call.procedure].procedure().and_then(|callee| program[*callee.dummies.get(position)?].variable());
    match dummy {
        Some(Variable { intent: Some(Intent::Out), value: false, .. }) => Mode::Write,
        _ if may_write_argument(program, call, position) => Mode::Lend,
        _ => Mode::Read,
    }
}

impl Summariser<'_> {
    pub(super) fn datum(&mut self, designator: &Expr) -> Datum {
        let known = match designator.kind {
            ExprKind::Var(id) => self.variables.get(&id).copied(),
            _ => self.summary.designators.iter().position(|known| same(known, designator)),
        };
        known.unwrap_or_else(|| {
            let datum = self.summary.designators.len();
            if let ExprKind::Var(id) = designator.kind {
                self.variables.insert(id, datum);
            }
            let declared = declaration(self.program, designator);
            let is_number = designator.ty.is_numeric() || matches!(designator.ty, Type::Logical(_));
            self.summary.region.data.push(region::Variable {
                name: name_of(self.program, designator),
                scalar: is_number && designator.rank == 0 && declared.is_some_and(|declared| !declared.pointer),
                by_address: declared.is_some_and(|declared| declared.allocatable),
                ..region::Variable::default()
            });
            self.summary.designators.push(designator.clone());
            datum
        })
    }

    pub(super) fn is_whole_scalar(&mut self, designator: &Expr) -> bool {
        let is_whole = designator.base().is_none() || self.separate.iter().any(|member| same(member, designator));
        is_whole && designator.root().is_some() && {
            let datum = self.datum(designator);
            self.summary.region.data[datum].scalar
        }
    }

    /// No other name reaches it.
    pub(super) fn is_plain(&mut self, designator: &Expr) -> bool {
        !self.place(designator).pointed_at
    }

    pub(super) fn use_expr(&mut self, expr: &Expr, mode: Mode, action: &mut Action<Span>) {
        match &expr.kind {
            _ if expr.root().is_some() => self.designator(expr, mode, action),
            ExprKind::Call(call) => self.call(call, expr.span, action),
            ExprKind::Intrinsic(which, args) => self.intrinsic(*which, args, expr.span, action),
            ExprKind::Array { items, length } => {
                length.iter().for_each(|length| self.use_expr(length, Mode::Read, action));
                self.items(items, Mode::Read, action);
            }
            _ => expr.children().into_iter().for_each(|child| self.use_expr(child, Mode::Read, action)),
        }
    }

    fn is_variable(&self, designator: &Expr) -> bool {
        let root = designator.root().filter(|root| !self.bound.contains(root));
        root.and_then(|root| self.program[root].variable()).is_some_and(|root| root.role != Role::Constant)
    }

    fn designator(&mut self, designator: &Expr, mode: Mode, action: &mut Action<Span>) {
        selectors(designator).into_iter().for_each(|selector| self.use_expr(selector, Mode::Read, action));
        if !self.is_variable(designator) {
            return;
        }
        let parts = prefixes(designator);
        let start = parts.iter().rposition(|part| self.separate.iter().any(|member| same(member, part))).unwrap_or(0);
        let datum = self.datum(parts[start]);
        let mut members = Vec::new();
        for part in &parts[start + 1..] {
            let mut varies = |expr: &Expr| {
                expr.root().is_some_and(|root| self.changing.contains(&root) || self.bound.contains(&root))
            };
            // The host cannot name a member of an element that the region chooses.
            if part.base().is_some_and(|base| base.rank > 0) && !matches!(part.kind, ExprKind::Index { .. })
                || part.children().into_iter().skip(1).any(|selector| selector.any(&mut varies))
            {
                break;
            }
            if matches!(part.kind, ExprKind::Component { .. })
                && declaration(self.program, part).is_some_and(Variable::is_indirect)
            {
                members.push(self.datum(part));
            }
        }
        let (whole, place) = (start + 1 == parts.len(), self.place(designator));
        action.references.push(Reference { at: designator.span, datum, members, mode, whole, place });
    }

    fn place(&mut self, designator: &Expr) -> Place {
        let parts = prefixes(designator);
        let meaning =
            self.meanings.iter().find(|(name, selector)| Some(*name) == parts[0].root() && selector.root().is_some());
        let is_sectioned = |selector: &Expr| !selectors(selector).is_empty() || selector.whole().is_none();
        let mut place = match meaning.map(|(_, selector)| selector.clone()) {
            Some(selector) if !is_sectioned(&selector) => self.place(&selector),
            Some(selector) => {
                Place { base: self.datum(parts[0]), path: Vec::new(), through: 0, ..self.place(&selector) }
            }
            None => {
                let declared = declaration(self.program, parts[0]).cloned().unwrap_or_default();
                // It is also reached through a name for a part of it.
                let (aliases, root) = (self.surroundings.aliases, parts[0].root());
                let is_renamed = self.meanings.iter().any(|(_, selector)| {
                    selector.root().is_some() && is_sectioned(selector) && aliases.resolve(selector).root() == root
                });
                let overlaid = declared.equivalenced || is_renamed;
                let is_pointer_result = root
                    .and_then(|name| aliases.get_selector(name))
                    .is_some_and(|it| is_pointer_call(self.program, it));
                let points = declared.pointer
                    || is_pointer_result
                    || matches!(declared.role, Role::Pointee(_))
                    || declared.target && declared.role == Role::Dummy;
                let is_target = declared.target || root.is_some_and(|root| aliases.is_address_taken(root));
                Place {
                    base: self.datum(parts[0]),
                    points,
                    pointed_at: points || is_target || overlaid,
                    overlaid,
                    ..Place::default()
                }
            }
        };
        for part in &parts[1..] {
            match &part.kind {
                ExprKind::Index { subscripts, .. } => {
                    let affine =
                        |subscript: &Subscript| if let Subscript::At(at) = subscript { self.affine(at) } else { None };
                    place.path.push(Selector::Element(subscripts.iter().map(affine).collect()));
                }
                ExprKind::Component { component, .. } => {
                    place.path.push(Selector::Member(component.0 as usize));
                    if self.program[*component].variable().is_some_and(|member| member.pointer) {
                        (place.through, place.points, place.pointed_at) = (place.path.len(), true, true);
                    }
                }
                _ => break,
            }
        }
        // A complex number's parts may be pointed at as reals.
        let ty = if let Type::Complex(kind) = designator.ty { Type::Real(kind) } else { designator.ty };
        let is_cray_pointee = declaration(self.program, parts[0]).is_some_and(|it| matches!(it.role, Role::Pointee(_)));
        place.ty = ty.kind().filter(|_| !is_cray_pointee).map(|_| {
            self.types.iter().position(|known| *known == ty).unwrap_or_else(|| {
                self.types.push(ty);
                self.types.len() - 1
            })
        });
        place
    }

    pub(super) fn call(&mut self, call: &Call, at: Span, action: &mut Action<Span>) {
        let program = self.program;
        let callee = program[call.procedure].procedure();
        let args = call.args.iter().enumerate().filter_map(|(position, arg)| Some((position, arg.as_ref()?)));
        let mut args: Vec<_> =
            args.map(|(position, arg)| (get_argument_mode(program, call, position), position, arg)).collect();
        args.sort_by_key(|(mode, ..)| *mode != Mode::Read);
        for (mode, position, arg) in args {
            let dummy = callee.and_then(|callee| program[*callee.dummies.get(position)?].variable());
            // The routine may assign what a pointer member points at, whatever the intent.
            let has_pointers = program.any_component(arg.ty, &|member| member.pointer);
            self.use_expr(arg, if has_pointers && mode == Mode::Write { Mode::Lend } else { mode }, action);
            // An element stands for the rest of its array.
            if self.is_variable(arg)
                && arg.rank == 0
                && dummy.is_none_or(|dummy| dummy.shape.rank() > 0)
                && let Some(Selector::Element(subscripts)) =
                    action.references.last_mut().and_then(|last| last.place.path.last_mut())
            {
                subscripts.fill(None);
            }
            if self.is_variable(arg)
                && has_pointers
                && let Some(last) = action.references.last_mut()
            {
                last.place.points = true;
            }
        }
        if let Via::Binding { object, passed: None, .. } | Via::Component { object, passed: None } = &call.via
            && self.head.is_none()
        {
            self.use_expr(object, Mode::Read, action);
        }
        for id in self.globals.clone() {
            let Some(access) = get_global_access(program, call, id) else { continue };
            let global = variable(program, id, at);
            self.use_expr(&global, if access == GlobalAccess::Read { Mode::Read } else { Mode::Lend }, action);
            let datum = self.datum(&global);
            self.summary.accessed_by_callees.insert(datum);
        }
        let (name, level) = (program[call.procedure].name.clone(), crate::acc::tree::level_of(program, call));
        action.calls.push(region::Call { at, name, level, pure: callee.is_some_and(|callee| callee.pure) });
    }

    pub(super) fn intrinsic(&mut self, which: Intrinsic, args: &[Option<Expr>], at: Span, action: &mut Action<Span>) {
        use Intrinsic::*;
        for (position, arg) in args.iter().enumerate().filter_map(|(position, arg)| Some((position, arg.as_ref()?))) {
            let mode = match (which, position) {
                (AtomicAdd | AtomicSub | AtomicMax | AtomicMin | AtomicExch | AtomicCas, 0)
                | (AtomicAnd | AtomicOr | AtomicXor | AtomicInc | AtomicDec, 0) => Mode::Atomic { commutes: false },
                (Stwb | Stcg | Stcs | Stwt | Loc | CLoc | CDevloc, 0) | (Mvbits, 3) | (MatchAllSync, 2) => Mode::Lend,
                (MoveAlloc, _) | (CFPointer, 1) => Mode::Lend,
                (Associated, _) => Mode::Read,
                (_, 0) if which.class() == IntrinsicClass::Inquiry => Mode::Inquire,
                _ => Mode::Read,
            };
            self.use_expr(arg, mode, action);
        }
        if matches!(which.class(), IntrinsicClass::Device | IntrinsicClass::DeviceSubroutine)
            || matches!(which, MoveAlloc | CFPointer)
        {
            action.calls.push(region::Call {
                at,
                name: which.name().into(),
                level: fortlift_offload::acc::Level::Seq,
                pure: false,
            });
        }
    }

    pub(super) fn items(&mut self, items: &[Item], mode: Mode, action: &mut Action<Span>) {
        for item in items {
            match item {
                Item::Expr(expr) => self.use_expr(expr, mode, action),
                Item::Loop(range, inner) => {
                    range.operands().into_iter().for_each(|limit| self.use_expr(limit, Mode::Read, action));
                    self.bound.push(range.variable);
                    self.items(inner, mode, action);
                    self.bound.pop();
                }
            }
        }
    }

    pub(super) fn affine(&mut self, expr: &Expr) -> Option<Affine> {
        let Type::Integer(kind) = expr.ty else { return None };
        (expr.rank == 0).then_some(())?;
        if let Some(value) = expr.as_integer() {
            return Some(Affine::constant(value));
        }
        match &expr.kind {
            ExprKind::Var(_) if self.is_variable(expr) => Some(Affine::atom(Atom::Scalar(self.datum(expr)))),
            ExprKind::Paren(inner) => self.affine(inner),
            ExprKind::Intrinsic(Intrinsic::Conform, args) => self.affine(args[0].as_ref()?),
            ExprKind::Convert(inner) if matches!(inner.ty, Type::Integer(from) if from <= kind) => self.affine(inner),
            ExprKind::Negate(inner) => self.affine(inner)?.times(-1),
            ExprKind::Binary(BinaryOp::Add, left, right) => self.affine(left)?.plus(1, &self.affine(right)?),
            ExprKind::Binary(BinaryOp::Subtract, left, right) => self.affine(left)?.plus(-1, &self.affine(right)?),
            ExprKind::Binary(BinaryOp::Multiply, left, right) => match (left.as_integer(), right.as_integer()) {
                (Some(factor), _) => self.affine(right)?.times(factor),
                (_, Some(factor)) => self.affine(left)?.times(factor),
                _ => self.formula(expr),
            },
            _ => self.formula(expr),
        }
    }

    /// Returns what holds in each arm of an `if`, and then where no arm runs.
    pub(super) fn describe_guards(&mut self, arms: &[Arm<Option<Expr>>]) -> Vec<Guard> {
        let (mut guards, mut not_taken) = (Vec::new(), Guard { constraints: Vec::new(), is_exact: true });
        for arm in arms {
            let mut taken = not_taken.clone();
            if let Some(condition) = &arm.guard {
                self.add_constraints(condition, true, &mut taken);
                self.add_constraints(condition, false, &mut not_taken);
            }
            guards.push(taken);
        }
        guards.push(not_taken);
        guards
    }

    /// Adds to `guard` what follows from `condition` having the truth value `holds`.
    fn add_constraints(&mut self, condition: &Expr, holds: bool, guard: &mut Guard) {
        use BinaryOp::*;
        let (op, left, right) = match &condition.kind {
            ExprKind::Paren(inner) => return self.add_constraints(inner, holds, guard),
            ExprKind::Not(inner) => return self.add_constraints(inner, !holds, guard),
            ExprKind::Binary(op, left, right) => (*op, left, right),
            _ => return guard.is_exact = false,
        };
        // Each constraint is `sign * (left - right) - margin >= 0`.
        let signs_and_margins: &[(i64, i64)] = match (op, holds) {
            (And, true) | (Or, false) => {
                return [left, right].into_iter().for_each(|side| self.add_constraints(side, holds, guard));
            }
            (GreaterEqual, true) | (Less, false) => &[(1, 0)],
            (Greater, true) | (LessEqual, false) => &[(1, 1)],
            (LessEqual, true) | (Greater, false) => &[(-1, 0)],
            (Less, true) | (GreaterEqual, false) => &[(-1, 1)],
            (Equal, true) | (NotEqual, false) => &[(1, 0), (-1, 0)],
            _ => return guard.is_exact = false,
        };
        let difference = self.affine(left).zip(self.affine(right)).and_then(|(left, right)| left.plus(-1, &right));
        for (sign, margin) in signs_and_margins {
            match difference.as_ref().and_then(|difference| Affine::constant(-margin).plus(*sign, difference)) {
                Some(constraint) => guard.constraints.push(constraint),
                None => guard.is_exact = false,
            }
        }
    }

    fn formula(&mut self, expr: &Expr) -> Option<Affine> {
        if expr.any(&mut |part| part.root().is_some_and(|root| self.bound.contains(&root))) {
            return None;
        }
        let position = match self.summary.formulas.iter().position(|known| same(known, expr)) {
            Some(position) => position,
            None => {
                let mut action = Action::default();
                self.use_expr(expr, Mode::Read, &mut action);
                action.calls.is_empty().then_some(())?;
                // Only a construct's own arrays change their shapes.
                let is_read = |reference: &&Reference<Span>| {
                    let scope =
                        self.summary.designators[reference.datum].root().and_then(|root| self.program[root].scope);
                    let is_own = |scope: ScopeId| self.head.start < self.program[scope].span.start;
                    reference.mode != Mode::Inquire || scope.is_some_and(is_own)
                };
                let reads = action.references.iter().filter(is_read).map(|reference| reference.datum).collect();
                self.summary.region.formulas.push(reads);
                self.summary.formulas.push(expr.clone());
                self.summary.formulas.len() - 1
            }
        };
        Some(Affine::atom(Atom::Formula(position)))
    }
}
