//! `atomic`: by the device's own operation if it has one, else by compare and swap, else under a lock.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::AtomicKind;
use fortlift_sema::*;

use super::storage::{overlay, placed};
use super::team::Writer;
use super::tree::*;
use super::{MADE, unsupported};
use crate::Refusable;
use crate::build::*;
use crate::places::{declaration, same};
use crate::reducer::size_of;

/// The size of `locks` in `modules/fortlift_locks.cuf`.
const LOCKS: i64 = 1024;

struct Operation<'s> {
    location: &'s Expr,
    /// What is stored there, perhaps in terms of what was.
    new: Option<&'s Expr>,
    /// The assignment that takes the location's value, and whether it comes after the change.
    capture: Option<(&'s Expr, &'s Expr, bool)>,
}

fn bare(expr: &Expr) -> &Expr {
    if let ExprKind::Convert(inner) | ExprKind::Paren(inner) = &expr.kind { bare(inner) } else { expr }
}

fn operation(stmt: &Stmt) -> Option<Operation<'_>> {
    let StmtKind::Acc(acc) = &stmt.kind else { return None };
    let sides = |at: usize| match &acc.body.get(at)?.kind {
        StmtKind::Assign(target, value) if target.rank == 0 => Some((target, value)),
        _ => None,
    };
    let first = sides(0)?;
    Some(match acc.directive.atomic {
        AtomicKind::Read => {
            let location = Some(bare(first.1)).filter(|location| location.root().is_some())?;
            Operation { location, new: None, capture: Some((first.0, first.1, false)) }
        }
        AtomicKind::Write | AtomicKind::Update => Operation { location: first.0, new: Some(first.1), capture: None },
        AtomicKind::Capture => {
            let second = sides(1)?;
            let is_after = !same(bare(first.1), second.0);
            let (change, capture) = if is_after { (first, second) } else { (second, first) };
            let capture = same(bare(capture.1), change.0).then_some((capture.0, capture.1, is_after))?;
            Operation { location: change.0, new: Some(change.1), capture: Some(capture) }
        }
    })
}

/// The variable that an `atomic` construct is about.
pub fn location(stmt: &Stmt) -> Option<&Expr> {
    Some(operation(stmt)?.location)
}

fn contains(expr: &Expr, location: &Expr) -> bool {
    expr.any(&mut |part| same(part, location))
}

/// `value` as the device's own operation on `old`, with its other operand.
fn native(value: &Expr, old: &Expr) -> Option<(Intrinsic, Expr)> {
    if !contains(value, old) {
        return (!matches!(old.ty, Type::Complex(_))).then(|| (Intrinsic::AtomicExch, value.clone()));
    }
    if let Some(increment) = increment(value, old) {
        return Some((Intrinsic::AtomicAdd, increment));
    }
    let ExprKind::Intrinsic(which, args) = &value.kind else { return None };
    let atomic = match which {
        Intrinsic::Max => Intrinsic::AtomicMax,
        Intrinsic::Min => Intrinsic::AtomicMin,
        Intrinsic::Iand => Intrinsic::AtomicAnd,
        Intrinsic::Ior => Intrinsic::AtomicOr,
        Intrinsic::Ieor => Intrinsic::AtomicXor,
        _ => return None,
    };
    let others: Vec<&Expr> = args.iter().flatten().filter(|arg| !same(arg, old)).collect();
    let is_plain = others.len() + 1 == args.iter().flatten().count() && !others.iter().any(|it| contains(it, old));
    let operand = others.into_iter().cloned().reduce(|all, next| intrinsic(*which, &[&all, &next], old.ty));
    Some((atomic, operand.filter(|_| is_plain)?))
}

/// What a sum adds to `old`.
fn increment(value: &Expr, old: &Expr) -> Option<Expr> {
    let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) = &value.kind else { return None };
    let (left, right) = if *op == BinaryOp::Add && contains(right, old) { (right, left) } else { (left, right) };
    match op {
        _ if contains(right, old) => None,
        BinaryOp::Add if same(left, old) => Some((**right).clone()),
        _ if same(left, old) => Some(scalar(ExprKind::Negate(right.clone()), old.ty)),
        _ => Some(binary(*op, &increment(left, old)?, right)),
    }
}

/// Then the two parts of a complex number can be updated apart, with no lock.
pub fn only_sums_complex(body: &[Stmt]) -> bool {
    !any_statement(body, |stmt| {
        operation(stmt).filter(|_| is_atomic(stmt)).is_some_and(|Operation { location, new, capture }| {
            let is_sum = capture.is_none() && new.and_then(|new| increment(new, location)).is_some();
            matches!(location.ty, Type::Complex(_)) && !is_sum
        })
    })
}

impl Writer<'_, '_> {
    pub fn atomic(&mut self, stmt: &Stmt) -> Refusable<StmtKind> {
        let Some(Operation { location, new, capture }) = operation(stmt) else {
            let help = "assign one scalar; in a `capture`, the other statement must copy that same scalar";
            return Err(unsupported(stmt.head, "an `atomic` of this form", help));
        };
        let (ty, mut code) = (location.ty, Vec::new());
        let body = stmt.blocks().concat();
        let effects = self.sharing.survey.of_own(self.kernel.program, &MADE.assign(location, location));
        let is_own = |holder: Option<SymbolId>| {
            holder.is_some_and(|id| self.sharing.private.contains(&id) && !self.sharing.is_shared(id))
        };
        if effects.changes().all(|touch| is_own(touch.holder)) {
            return Ok(StmtKind::Associate(Vec::new(), body));
        }
        let length = declaration(self.kernel.program, location).and_then(|declared| declared.length.clone());
        let is_substring = matches!(location.kind, ExprKind::Substring { .. });
        if is_substring || self.kernel.program.type_layout(ty, length.as_ref()).is_none() || ty.derived().is_some() {
            let what = format!("`atomic` for this variable, of {},", self.kernel.program.type_name(ty));
            return Err(unsupported(stmt.head, what, "use a number, a logical or a whole character of fixed length"));
        }
        let like = Variable { ty, length, ..Variable::default() };
        let old = self.kernel.local_with("old", like.clone());
        let new = new.map(|new| {
            let mut new = new.clone();
            replace(&mut new, location, &old);
            self.evaluate_operands(&mut new, &old, &mut code);
            new
        });
        let is_word = matches!(ty, Type::Integer(_) | Type::Real(_) | Type::Logical(_));
        let is_number = is_word && ty.is_numeric() || matches!(ty, Type::Complex(_)) && self.only_sums_complex;
        let native = new.as_ref().filter(|_| is_number).and_then(|new| native(new, &old));
        let fresh = overlay(self.kernel.program, Variable { volatile: true, ..like });
        let read = MADE.assign(&old, &fresh);
        let operation = match (&new, native) {
            (None, _) if is_word => placed(&fresh, location, vec![read]),
            (Some(new), _) if is_word && capture.is_none() && !contains(new, &old) => {
                placed(&fresh, location, vec![MADE.assign(&fresh, new)])
            }
            (_, Some((which, operand))) => StmtKind::Assign(old.clone(), intrinsic(which, &[location, &operand], ty)),
            (Some(new), None) if is_word => self.compare_and_swap(location, &old, new),
            _ => {
                let work = [read].into_iter().chain(new.iter().map(|new| MADE.assign(&fresh, new))).collect();
                placed(&fresh, location, self.locked(&fresh, work))
            }
        };
        code.push(made(operation));
        if let Some((target, value, is_after)) = capture {
            code.extend(new.filter(|_| is_after).map(|new| MADE.assign(&old, &new)));
            let mut value = value.clone();
            replace(&mut value, location, &old);
            code.push(MADE.assign(target, &value));
        }
        Ok(StmtKind::Associate(Vec::new(), code))
    }

    /// Evaluates ahead, and once, all that does not depend on the old value.
    fn evaluate_operands(&mut self, expr: &mut Expr, old: &Expr, code: &mut Block) {
        if contains(expr, old) {
            expr.children_mut().into_iter().for_each(|child| self.evaluate_operands(child, old, code));
        } else if expr.value().is_none()
            && expr.rank == 0
            && (expr.ty.is_numeric() || matches!(expr.ty, Type::Logical(_)))
        {
            let operand = self.temporary("operand", expr.ty);
            code.push(MADE.assign(&operand, expr));
            *expr = operand;
        }
    }

    fn compare_and_swap(&mut self, location: &Expr, old: &Expr, new: &Expr) -> StmtKind {
        let word = Type::Integer(size_of(old.ty) as u8);
        let bits = overlay(self.kernel.program, Variable { ty: word, ..Variable::default() });
        let [seen, expected] = ["seen", "expected"].map(|name| self.temporary(name, word));
        let done = self.temporary("done", FLAG);
        let transfer = |value: &Expr, like: &Expr| intrinsic(Intrinsic::Transfer, &[value, like], like.ty);
        let attempt = vec![
            MADE.assign(&expected, &seen),
            MADE.assign(old, &transfer(&expected, old)),
            MADE.assign(&seen, &intrinsic(Intrinsic::AtomicCas, &[&bits, &expected, &transfer(new, &seen)], word)),
            MADE.assign(&done, &equal(&seen, &expected)),
        ];
        let repeated = MADE.repeat(DoControl::While(not(&done)), attempt);
        placed(&bits, location, vec![MADE.assign(&seen, &bits), MADE.assign(&done, &flag(false)), repeated])
    }

    /// The work is inside the loop that waits, since a warp's other lanes may be waiting too.
    fn locked(&mut self, location: &Expr, work: Block) -> Block {
        let word = |value| Expr::integer(value, 4);
        let shape = Shape::Explicit(vec![Bounds { lower: long(0), upper: long(LOCKS - 1) }]);
        let locks = Variable { ty: Type::Integer(4), shape, memory: Some(Memory::Device), ..Variable::default() };
        let (name, module, kind) =
            ("locks".into(), Some("fortlift_locks".into()), SymbolKind::Variable(Box::new(locks)));
        let locks = self.kernel.program.add_symbol(Symbol { name, span: Span::NONE, module, scope: None, kind });
        let place = over(&intrinsic(Intrinsic::Loc, &[location], LONG), &long(16));
        let place = intrinsic(Intrinsic::Iand, &[&place, &long(LOCKS - 1)], LONG);
        let lock = element(&variable(self.kernel.program, locks, Span::NONE), &place);
        let (done, ignored) = (self.temporary("done", FLAG), self.temporary("ignored", lock.ty));
        let fence = || made(StmtKind::IntrinsicCall(Intrinsic::Threadfence, Vec::new()));
        let release = MADE.assign(&ignored, &intrinsic(Intrinsic::AtomicExch, &[&lock, &word(0)], lock.ty));
        let held = [fence()].into_iter().chain(work).chain([fence(), release]).collect();
        let taken = equal(&intrinsic(Intrinsic::AtomicCas, &[&lock, &word(0), &word(1)], lock.ty), &word(0));
        let attempt = vec![MADE.assign(&done, &taken), MADE.when(&done, held)];
        vec![MADE.assign(&done, &flag(false)), MADE.repeat(DoControl::While(not(&done)), attempt)]
    }
}
