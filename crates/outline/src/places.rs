//! Questions about designators: which are the same, which may overlap, and which the host can evaluate.

use std::collections::HashSet;

use fortlift_diagnostics::{SourceMap, Span};
use fortlift_sema::*;

/// Equal but for where they were written.
pub fn same(a: &Expr, b: &Expr) -> bool {
    fn forget_spans(expr: &mut Expr) {
        expr.span = Span::NONE;
        if let ExprKind::Call(call) = &mut expr.kind {
            call.callee = Span::NONE;
        }
        expr.children_mut().into_iter().for_each(forget_spans);
    }
    if a.ty != b.ty || a.root() != b.root() || a.last_name() != b.last_name() {
        return false;
    }
    let (mut a, mut b) = (a.clone(), b.clone());
    forget_spans(&mut a);
    forget_spans(&mut b);
    a == b
}

/// A designator's first name, then each longer part of it up to the whole.
pub fn prefixes(designator: &Expr) -> Vec<&Expr> {
    let mut all: Vec<&Expr> = designator.parts().collect();
    all.reverse();
    all
}

/// The expressions in all of a designator's subscripts and substring ranges.
pub fn selectors(designator: &Expr) -> Vec<&Expr> {
    prefixes(designator).into_iter().skip(1).flat_map(|part| part.children().into_iter().skip(1)).collect()
}

/// `part` is `whole`, or selects from it.
pub fn is_within(part: &Expr, whole: &Expr) -> bool {
    prefixes(part).into_iter().any(|prefix| same(prefix, whole))
}

/// The declaration of a designator's last name.
pub fn declaration<'a>(program: &'a Program, designator: &Expr) -> Option<&'a Variable> {
    program[designator.last_name()?].variable()
}

/// It is a dummy whose last upper bound is the literal 1, which Fortran 66 codes write for `*`.
pub fn is_legacy_assumed_size(map: &SourceMap, declared: &Variable) -> bool {
    let (Role::Dummy, false, Shape::Explicit(dims)) = (&declared.role, declared.value, &declared.shape) else {
        return false;
    };
    dims.last().is_some_and(|last| {
        last.constant_extent() == Some(1) && !last.upper.span.is_none() && map.text(last.upper.span) == "1"
    })
}

/// Device code can reach it where it is.
pub fn is_on_device(program: &Program, expr: &Expr) -> bool {
    program.is_device_data(expr) || program.is_managed_data(expr)
}

/// It counts as managed under `-gpu=managed`, but lies behind a pointer whose target may be any host variable.
pub fn may_be_unmanaged(program: &Program, expr: &Expr) -> bool {
    let mut names = expr.parts().filter_map(|part| program[part.whole()?].variable());
    program.managed && program.is_managed_data(expr) && names.find(|it| it.is_indirect()).is_some_and(|it| it.pointer)
}

/// They start from one name, and nothing in them shows that they select different parts of it.
pub fn may_overlap(a: &Expr, b: &Expr) -> bool {
    let differ = |(a, b): (&Subscript, &Subscript)| match (a, b) {
        (Subscript::At(a), Subscript::At(b)) => a.as_integer().zip(b.as_integer()).is_some_and(|(a, b)| a != b),
        _ => false,
    };
    a.root() == b.root()
        && !prefixes(a).into_iter().zip(prefixes(b)).any(|(a, b)| match (&a.kind, &b.kind) {
            (ExprKind::Component { component: a, .. }, ExprKind::Component { component: b, .. }) => a != b,
            (ExprKind::Index { subscripts: a, .. }, ExprKind::Index { subscripts: b, .. }) => {
                a.iter().zip(b).any(differ)
            }
            _ => false,
        })
}

/// They may be one piece of memory under two names.
pub fn may_alias(program: &Program, a: &Expr, b: &Expr) -> bool {
    let has = |expr: &Expr, test: fn(&Variable) -> bool| {
        prefixes(expr).into_iter().filter_map(|part| declaration(program, part)).any(test)
    };
    let unknown: fn(&Variable) -> bool = |v| v.equivalenced || matches!(v.role, Role::Associate | Role::Pointee(_));
    let points: fn(&Variable) -> bool = |v| v.pointer || v.target && v.role == Role::Dummy;
    let pointed_at: fn(&Variable) -> bool = |v| v.pointer || v.target;
    has(a, unknown) || has(b, unknown) || has(a, points) && has(b, pointed_at) || has(b, points) && has(a, pointed_at)
}

/// What changes while a kernel runs.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// Loop indices, and the variables that the kernel's own constructs declare.
    pub locals: HashSet<SymbolId>,
    /// What it may assign, in the host's terms.
    pub written: Vec<Expr>,
    /// It calls routines, which may reach module variables by themselves.
    pub calls: bool,
    /// In an OpenACC region, the host data that is taken by value. All other host data has a device copy.
    pub values: Option<Vec<Expr>>,
}

impl Changes {
    /// Host data that the kernel reaches in its device copy. What a value's pointers reach is no part of that value.
    pub fn is_mapped(&self, program: &Program, expr: &Expr) -> bool {
        let holds = |value: &Expr| {
            let is_indirect =
                |part: &&Expr| part.whole().and_then(|id| program[id].variable()).is_some_and(Variable::is_indirect);
            is_within(expr, value) && !prefixes(expr)[prefixes(value).len()..].iter().any(is_indirect)
        };
        self.is_outer(program, expr) && self.values.as_ref().is_some_and(|values| !values.iter().any(holds))
    }

    /// The kernel reaches it by address.
    pub fn is_resident(&self, program: &Program, expr: &Expr) -> bool {
        is_on_device(program, expr) || self.is_mapped(program, expr)
    }

    /// A designator of something that exists outside the kernel.
    pub fn is_outer(&self, program: &Program, expr: &Expr) -> bool {
        expr.root().is_some_and(|root| {
            !self.locals.contains(&root) && program[root].variable().is_some_and(|found| found.role != Role::Constant)
        })
    }

    /// The host can evaluate it before the launch, without reading device memory.
    pub fn is_invariant(&self, program: &Program, expr: &Expr) -> bool {
        let all = |exprs: Vec<&Expr>| exprs.into_iter().all(|expr| self.is_invariant(program, expr));
        if let Some(root) = expr.root() {
            return !self.locals.contains(&root)
                && !self.is_resident(program, expr)
                && !self.written.iter().any(|written| may_overlap(written, expr))
                && all(selectors(expr));
        }
        match &expr.kind {
            ExprKind::Intrinsic(which, args) => match which.class() {
                IntrinsicClass::Inquiry => args.iter().flatten().enumerate().all(|(position, arg)| {
                    let asked_about = position == 0 || *which == Intrinsic::Associated;
                    asked_about && self.host_describes(program, arg) || self.is_invariant(program, arg)
                }),
                IntrinsicClass::Elemental | IntrinsicClass::Transformational => all(expr.children()),
                _ => false,
            },
            ExprKind::Call(_) | ExprKind::Array { .. } | ExprKind::Procedure(_) | ExprKind::Opaque => false,
            _ => all(expr.children()),
        }
    }

    /// The host knows its shape and status, though perhaps not its value.
    pub fn host_describes(&self, program: &Program, designator: &Expr) -> bool {
        let named = if let ExprKind::Index { base, .. } = &designator.kind { base } else { designator };
        self.is_outer(program, designator)
            && std::ptr::eq(self.capture_point(program, named), named)
            && selectors(designator).into_iter().all(|selector| self.is_invariant(program, selector))
    }

    /// The longest part of a designator that the host can hand to the kernel.
    pub fn capture_point<'e>(&self, program: &Program, designator: &'e Expr) -> &'e Expr {
        let parts = prefixes(designator);
        let fixed = |subscript: &Subscript| matches!(subscript, Subscript::At(at) if at.rank == 0 && self.is_invariant(program, at));
        let extends = |pair: &&[&Expr]| match &pair[1].kind {
            ExprKind::Component { .. } => pair[0].rank == 0 && !program.is_device_data(pair[0]),
            ExprKind::Index { subscripts, .. } => {
                // The host need not select from mapped data, unless the way leads on to other memory.
                let beyond = parts[prefixes(pair[1]).len()..].iter().filter_map(|part| declaration(program, part));
                let is_useful = !self.is_mapped(program, pair[0]) || beyond.into_iter().any(Variable::is_indirect);
                !is_on_device(program, pair[0]) && is_useful && subscripts.iter().all(fixed)
            }
            _ => false,
        };
        parts[parts.windows(2).take_while(extends).count()]
    }
}
