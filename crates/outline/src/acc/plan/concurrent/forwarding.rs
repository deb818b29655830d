//! Store-to-load forwarding, for an array whose elements several iterations may define through computed subscripts.
//!
//! In `t(p(i)) = x(i); y(i) = t(q(i))`, an iteration must read the value that it stored if the subscripts are equal,
//! whatever another iteration stores meanwhile. So it keeps each store's value and subscripts in private scalars.

use fortlift_diagnostics::Span;
use fortlift_sema::*;

use super::super::Planner;
use super::super::normalise::bodies;
use super::{get_subscripts, is_confined_to_iteration};
use crate::acc::tree::{any_statement, at_indices};
use crate::build::*;
use crate::loops::accesses::{Access, accesses};
use crate::loops::body::walk;
use crate::places::{Changes, is_within, same};

/// Each read compares its subscripts with those of every store before it.
const MAX_STORES: usize = 4;

/// The private copy of what one assignment stored last.
struct Store {
    is_valid: Expr,
    subscripts: Vec<Expr>,
    value: Expr,
}

impl Store {
    fn build_match(&self, subscripts: &[Expr]) -> Expr {
        let pairs = self.subscripts.iter().zip(subscripts);
        pairs.fold(self.is_valid.clone(), |all, (own, other)| and(&all, &equal(own, &convert(other.clone(), LONG))))
    }
}

/// Returns the subscripts of `expr` if it is an element of `array`, and they call nothing.
fn get_element_subscripts(expr: &Expr, array: &Expr) -> Option<Vec<Expr>> {
    let ExprKind::Index { base, subscripts } = &expr.kind else { return None };
    let has_call = expr.any(&mut |part| matches!(part.kind, ExprKind::Call(_)));
    (expr.rank == 0 && same(base, array) && !has_call).then_some(())?;
    subscripts.iter().map(|it| if let Subscript::At(at) = it { Some(at.clone()) } else { None }).collect()
}

fn forward_to_reads(expr: &mut Expr, array: &Expr, stores: &[Store]) {
    // An element that is an argument may stand for the rest of its array.
    if matches!(&expr.kind, ExprKind::Call(_))
        || matches!(&expr.kind, ExprKind::Intrinsic(which, _) if which.class() != IntrinsicClass::Elemental)
    {
        return;
    }
    expr.children_mut().into_iter().for_each(|child| forward_to_reads(child, array, stores));
    let Some(subscripts) = get_element_subscripts(expr, array) else { return };
    for store in stores {
        *expr = intrinsic(Intrinsic::Merge, &[&store.value, expr, &store.build_match(&subscripts)], expr.ty);
    }
}

/// Rewrites `block`. `seen` counts the `stores` whose assignments precede it.
fn forward_in_block(block: &mut Block, array: &Expr, stores: &[Store], seen: &mut usize) {
    for mut stmt in std::mem::take(block) {
        let at = At(stmt.head);
        match &mut stmt.kind {
            StmtKind::Assign(target, value) => {
                forward_to_reads(value, array, &stores[..*seen]);
                if let Some(subscripts) = get_element_subscripts(target, array) {
                    let store = &stores[*seen];
                    let mut code = vec![at.assign(&store.value, value)];
                    code.extend(at.assign_all(&store.subscripts, &subscripts));
                    for other in stores.iter().filter(|other| !std::ptr::eq(*other, store)) {
                        let is_overwritten = other.build_match(&store.subscripts);
                        code.push(at.assign(&other.is_valid, &and(&other.is_valid, &not(&is_overwritten))));
                    }
                    code.push(at.assign(&store.is_valid, &flag(true)));
                    code[0].label = stmt.label.take();
                    block.append(&mut code);
                    *value = store.value.clone();
                    let names_array = subscripts.iter().any(|it| it.any(&mut |part| same(part, array)));
                    if names_array {
                        *target = Expr { span: target.span, ..at_indices(array, &store.subscripts) };
                    }
                    *seen += 1;
                }
            }
            StmtKind::If(arms) => {
                arms.iter_mut()
                    .flat_map(|arm| &mut arm.guard)
                    .for_each(|it| forward_to_reads(it, array, &stores[..*seen]));
            }
            _ => {}
        }
        bodies(&mut stmt).into_iter().for_each(|inner| forward_in_block(inner, array, stores, seen));
        block.push(stmt);
    }
}

impl Planner<'_> {
    /// Applies the forwarding to each shared array that needs it, other than the `scratch` ones.
    pub(super) fn forward_stores(
        &mut self,
        header: &mut Concurrent,
        body: &mut Block,
        changes: &Changes,
        scratch: &[Expr],
        at: At,
    ) {
        // The private scalars would keep inner parallel loops sequential.
        let has_parallel_work = any_statement(body, |stmt| match &stmt.kind {
            StmtKind::Do(looped) => matches!(looped.control, DoControl::Concurrent(_)),
            kind => matches!(kind, StmtKind::Acc(_)),
        });
        let mut arrays: Vec<Expr> = Vec::new();
        for stored in changes.written.iter().filter(|_| !has_parallel_work) {
            let ExprKind::Index { base, .. } = &stored.kind else { continue };
            let is_number = stored.ty.is_numeric() || matches!(stored.ty, Type::Logical(_));
            let is_exempt = scratch.iter().chain(&header.locality.shared).any(|it| it.root() == base.root());
            if is_number && !is_exempt && get_subscripts(base).is_empty() && !arrays.iter().any(|it| same(it, base)) {
                arrays.push((**base).clone());
            }
        }
        for array in arrays {
            let Some(count) = self.count_forwarded_stores(&array, header, body, changes) else { continue };
            let mut add_private = |name: &str, ty| {
                let private = self.new_variable(name, Span::NONE, Variable { ty, ..Variable::default() });
                header.locality.local.push(private.clone());
                private
            };
            let stores: Vec<_> = (0..count)
                .map(|_| Store {
                    is_valid: add_private("is_stored", FLAG),
                    subscripts: (0..array.rank).map(|_| add_private("subscript", LONG)).collect(),
                    value: add_private("stored", array.ty),
                })
                .collect();
            forward_in_block(body, &array, &stores, &mut 0);
            body.splice(0..0, stores.iter().map(|store| at.assign(&store.is_valid, &flag(false))));
        }
    }

    /// Returns how many assignments store to `array`, if its reads need forwarding and can have it.
    fn count_forwarded_stores(
        &self,
        array: &Expr,
        header: &Concurrent,
        body: &[Stmt],
        changes: &Changes,
    ) -> Option<usize> {
        let program = &*self.program;
        let stored: Vec<_> =
            changes.written.iter().filter(|it| self.aliases.may_share_storage(program, it, array)).collect();
        if stored.len() > MAX_STORES || is_confined_to_iteration(&stored, &header.ranges) {
            return None;
        }
        let (mut count, mut is_read_later, mut is_in_loop) = (0, false, false);
        let is_store = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Assign(target, _) if get_element_subscripts(target, array).is_some());
        walk(body, &mut |stmt| {
            let reads = |(access, it): &(Access, Expr)| *access == Access::Reads && is_within(it, array);
            is_read_later |= count > 0 && accesses(program, stmt).iter().any(reads);
            count += usize::from(is_store(stmt));
            is_in_loop |= matches!(stmt.kind, StmtKind::Do(_) | StmtKind::Forall(..))
                && any_statement(std::slice::from_ref(stmt), is_store);
        });
        (count == stored.len() && is_read_later && !is_in_loop).then_some(count)
    }
}
