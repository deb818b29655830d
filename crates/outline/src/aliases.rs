//! What can reach a variable under another name, anywhere in the file.

use std::collections::{HashMap, HashSet};

use fortlift_sema::*;

use crate::loops::body::{substitute, walk, walk_exprs};
use crate::places::{may_alias, may_overlap};

#[derive(Default)]
pub struct Aliases {
    /// The selector of each name that `associate`, `select type` or `select rank` binds.
    selectors: HashMap<SymbolId, Expr>,
    /// The arguments of `loc` and its kin, which a pointer may reach although they are no targets.
    address_taken: HashSet<SymbolId>,
}

impl Aliases {
    pub fn collect(program: &Program) -> Self {
        let mut aliases = Aliases::default();
        for scope in &program.scopes {
            walk(&scope.body, &mut |stmt| {
                if let StmtKind::Associate(names, _) = &stmt.kind {
                    aliases.selectors.extend(names.iter().cloned());
                }
                if let StmtKind::SelectDynamic(selector, arms) = &stmt.kind {
                    aliases.selectors.extend(arms.iter().filter_map(|arm| Some((arm.guard?, selector.clone()))));
                }
            });
            walk_exprs(&scope.body, &mut |expr| {
                if let ExprKind::Intrinsic(Intrinsic::Loc | Intrinsic::CLoc | Intrinsic::CDevloc, args) = &expr.kind {
                    aliases.address_taken.extend(args.iter().flatten().filter_map(Expr::root));
                }
            });
        }
        aliases
    }

    pub fn get_selector(&self, name: SymbolId) -> Option<&Expr> {
        self.selectors.get(&name)
    }

    pub fn is_address_taken(&self, variable: SymbolId) -> bool {
        self.address_taken.contains(&variable)
    }

    /// Returns a designator that contains all of `designator`, and starts with no associate name for a variable.
    pub fn resolve(&self, designator: &Expr) -> Expr {
        let name = designator.root();
        let Some((name, selector)) = name.and_then(|name| Some((name, self.get_selector(name)?))) else {
            return designator.clone();
        };
        if selector.root().is_none() {
            return designator.clone();
        }
        if selector.rank > 0 && selector.whole().is_none() {
            return self.resolve(selector);
        }
        let mut resolved = designator.clone();
        substitute(&mut resolved, &[(name, selector.clone())]);
        self.resolve(&resolved)
    }

    /// Two designators are parts of one variable that may overlap, perhaps through associate names.
    pub fn may_overlap(&self, first: &Expr, second: &Expr) -> bool {
        may_overlap(&self.resolve(first), &self.resolve(second))
    }

    /// Two designators may have memory in common, under any names.
    pub fn may_share_storage(&self, program: &Program, first: &Expr, second: &Expr) -> bool {
        let (first, second) = (self.resolve(first), self.resolve(second));
        let is_value = |designator: &Expr| {
            let selector = designator.root().and_then(|root| self.get_selector(root));
            selector.is_some_and(|selector| !matches!(selector.kind, ExprKind::Call(_)))
        };
        let is_overlaid = |designator: &Expr| {
            let root = designator.root().and_then(|root| program[root].variable());
            root.is_some_and(|root| root.equivalenced || matches!(root.role, Role::Pointee(_)))
        };
        let get_scalar_type = |designator: &Expr| match designator.ty {
            Type::Complex(kind) => Some(Type::Real(kind)),
            ty => ty.kind().map(|_| ty),
        };
        let types_differ = get_scalar_type(&first).zip(get_scalar_type(&second)).is_some_and(|(a, b)| a != b);
        let is_type_safe = !is_overlaid(&first) && !is_overlaid(&second);
        may_overlap(&first, &second)
            || !is_value(&first)
                && !is_value(&second)
                && !(types_differ && is_type_safe)
                && may_alias(program, &first, &second)
    }
}
