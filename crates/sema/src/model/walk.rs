//! The children of each node, to read and to change.

use super::*;

/// Defines a traversal once for `&` and for `&mut`.
macro_rules! traversals {
    ($children:ident, $operands:ident, $exprs:ident, $blocks:ident, $iter:ident, $deref:ident $(, $m:tt)?) => {
        impl Expr {
            /// Its direct subexpressions. A passed object is among a call's arguments.
            pub fn $children(&$($m)? self) -> Vec<&$($m)? Expr> {
                match &$($m)? self.kind {
                    ExprKind::Const(_) | ExprKind::Var(_) | ExprKind::Procedure(_) | ExprKind::Opaque => Vec::new(),
                    ExprKind::Index { base, subscripts } => {
                        let mut all = vec![&$($m)? **base];
                        for subscript in subscripts {
                            match subscript {
                                Subscript::At(at) => all.push(at),
                                Subscript::Range { start, end, step } => {
                                    all.extend([start, end, step].into_iter().filter_map(Option::$deref));
                                }
                            }
                        }
                        all
                    }
                    ExprKind::Component { base, .. }
                    | ExprKind::ComplexPart { base, .. }
                    | ExprKind::Negate(base)
                    | ExprKind::Not(base)
                    | ExprKind::Convert(base)
                    | ExprKind::Paren(base) => vec![base],
                    ExprKind::Substring { base, start, end } => {
                        [Some(&$($m)? **base), start.$deref(), end.$deref()].into_iter().flatten().collect()
                    }
                    ExprKind::Binary(_, left, right) => vec![left, right],
                    ExprKind::Call(call) => call.args.$iter().flatten().collect(),
                    ExprKind::Intrinsic(_, args) | ExprKind::Structure(args) => args.$iter().flatten().collect(),
                    ExprKind::Array { items, length } => {
                        items.$iter().flat_map(Item::$operands).chain(length.$deref()).collect()
                    }
                }
            }
        }

        impl Item {
            pub fn $operands(&$($m)? self) -> Vec<&$($m)? Expr> {
                match self {
                    Item::Expr(expr) => vec![expr],
                    Item::Loop(range, items) => {
                        range.$operands().into_iter().chain(items.$iter().flat_map(Item::$operands)).collect()
                    }
                }
            }
        }

        impl Range {
            pub fn $operands(&$($m)? self) -> Vec<&$($m)? Expr> {
                [&$($m)? self.start, &$($m)? self.end].into_iter().chain(&$($m)? self.step).collect()
            }
        }

        impl Concurrent {
            pub fn $operands(&$($m)? self) -> Vec<&$($m)? Expr> {
                self.ranges.$iter().flat_map(Range::$operands).chain(&$($m)? self.mask).collect()
            }
        }

        impl NewBounds {
            pub fn $operands(&$($m)? self) -> Vec<&$($m)? Expr> {
                self.lower.$iter().chain(&$($m)? self.upper).collect()
            }
        }

        impl Stmt {
            /// Its own expressions, those of its arms' guards too, but none of the statements within it.
            pub fn $exprs(&$($m)? self) -> Vec<&$($m)? Expr> {
                match &$($m)? self.kind {
                    StmtKind::Assign(target, value) => vec![target, value],
                    StmtKind::PointerAssign { pointer, bounds, target } => {
                        [pointer, target].into_iter().chain(bounds.$iter().flat_map(NewBounds::$operands)).collect()
                    }
                    StmtKind::Call(Call { args, .. }) | StmtKind::IntrinsicCall(_, args) => {
                        args.$iter().flatten().collect()
                    }
                    StmtKind::Launch(call, launch) => {
                        let Launch { grid, block, shared_bytes, stream, .. } = &$($m)? **launch;
                        [grid, block].into_iter().chain(shared_bytes).chain(stream).chain(call.args.$iter().flatten()).collect()
                    }
                    StmtKind::If(arms) | StmtKind::Where(arms) => arms.$iter().flat_map(|arm| &$($m)? arm.guard).collect(),
                    StmtKind::Do(looped) => match &$($m)? looped.control {
                        DoControl::Forever => Vec::new(),
                        DoControl::Counted(range) => range.$operands(),
                        DoControl::While(condition) => vec![condition],
                        DoControl::Concurrent(header) => header.$operands(),
                    },
                    StmtKind::SelectCase(expr, _)
                    | StmtKind::SelectDynamic(expr, _)
                    | StmtKind::ComputedGoto(_, expr)
                    | StmtKind::ArithmeticIf(expr, _) => vec![expr],
                    StmtKind::Associate(names, _) => names.$iter().map(|(_, selector)| selector).collect(),
                    StmtKind::Forall(header, _) => header.$operands(),
                    StmtKind::Allocate(allocate) => {
                        let Allocate { objects, length, source, mold, stat, errmsg, pinned, stream, .. } = &$($m)? **allocate;
                        let mut all = Vec::new();
                        for Allocation { object, bounds, .. } in objects {
                            all.push(object);
                            all.extend(bounds.$iter().flat_map(NewBounds::$operands));
                        }
                        all.extend([length, source, mold, stat, errmsg, pinned, stream].into_iter().flatten());
                        all
                    }
                    StmtKind::Deallocate { objects, stat, errmsg } => {
                        objects.$iter().chain(stat.$deref()).chain(errmsg.$deref()).collect()
                    }
                    StmtKind::Nullify(pointers) => pointers.$iter().collect(),
                    StmtKind::Io(io) => {
                        let Io { controls, items, .. } = &$($m)? **io;
                        controls.$iter().flat_map(|(_, value)| value).chain(items.$iter().flat_map(Item::$operands)).collect()
                    }
                    StmtKind::Stop { code, .. } => code.$iter().collect(),
                    StmtKind::KernelLoop(kernel) => {
                        let KernelLoop { grid, block, shared_bytes, stream, reductions, .. } = &$($m)? **kernel;
                        let sizes = grid.$iter().chain(block).chain([shared_bytes, stream]).flatten();
                        sizes.chain(reductions.$iter().map(|(_, variable)| variable)).collect()
                    }
                    StmtKind::Acc(acc) => acc.directive.$exprs(),
                    StmtKind::Block(..)
                    | StmtKind::Continue
                    | StmtKind::Cycle(_)
                    | StmtKind::Exit(_)
                    | StmtKind::Goto(_)
                    | StmtKind::Return
                    | StmtKind::Opaque(_) => Vec::new(),
                }
            }

            /// The sequences of statements directly within it.
            pub fn $blocks(&$($m)? self) -> Vec<&$($m)? [Stmt]> {
                match &$($m)? self.kind {
                    StmtKind::If(arms) | StmtKind::Where(arms) => arms.$iter().map(|arm| &$($m)? arm.body[..]).collect(),
                    StmtKind::SelectCase(_, arms) => arms.$iter().map(|arm| &$($m)? arm.body[..]).collect(),
                    StmtKind::SelectDynamic(_, arms) => arms.$iter().map(|arm| &$($m)? arm.body[..]).collect(),
                    StmtKind::Do(looped) => vec![&$($m)? looped.body],
                    StmtKind::Associate(_, body) | StmtKind::Block(_, body) | StmtKind::Forall(_, body) => vec![body],
                    StmtKind::KernelLoop(kernel) => vec![(&$($m)? kernel.nest).into_slice()],
                    StmtKind::Acc(acc) => vec![&$($m)? acc.body],
                    StmtKind::Opaque(blocks) => blocks.$iter().map(|block| &$($m)? block[..]).collect(),
                    StmtKind::Assign(..)
                    | StmtKind::PointerAssign { .. }
                    | StmtKind::Call(_)
                    | StmtKind::Launch(..)
                    | StmtKind::IntrinsicCall(..)
                    | StmtKind::Allocate(_)
                    | StmtKind::Deallocate { .. }
                    | StmtKind::Nullify(_)
                    | StmtKind::Io(_)
                    | StmtKind::Continue
                    | StmtKind::Cycle(_)
                    | StmtKind::Exit(_)
                    | StmtKind::Goto(_)
                    | StmtKind::ComputedGoto(..)
                    | StmtKind::ArithmeticIf(..)
                    | StmtKind::Return
                    | StmtKind::Stop { .. } => Vec::new(),
                }
            }
        }
    };
}
traversals!(children, operands, exprs, blocks, iter, as_deref);
traversals!(children_mut, operands_mut, exprs_mut, blocks_mut, iter_mut, as_deref_mut, mut);

/// One statement as a sequence, whichever kind of reference it is.
trait IntoSlice {
    type Slice;
    fn into_slice(self) -> Self::Slice;
}

impl<'a> IntoSlice for &'a Stmt {
    type Slice = &'a [Stmt];
    fn into_slice(self) -> &'a [Stmt] {
        std::slice::from_ref(self)
    }
}

impl<'a> IntoSlice for &'a mut Stmt {
    type Slice = &'a mut [Stmt];
    fn into_slice(self) -> &'a mut [Stmt] {
        std::slice::from_mut(self)
    }
}

impl Expr {
    /// Visits it and everything within it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }

    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }
}

impl Stmt {
    /// Visits it and every statement within it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        self.blocks().into_iter().flatten().for_each(|inner| inner.walk(visit));
    }
}

impl Variable {
    /// The expressions in its explicit bounds and its length, to change.
    pub fn specification_mut(&mut self) -> Vec<&mut Expr> {
        let mut all = Vec::new();
        if let Shape::Explicit(dims) = &mut self.shape {
            all.extend(dims.iter_mut().flat_map(|dim| [&mut dim.lower, &mut dim.upper]));
        }
        if let Some(Length::Expr(length)) = &mut self.length {
            all.push(length);
        }
        all
    }

    /// The expressions in its bounds and its length.
    pub fn specification(&self) -> Vec<&Expr> {
        let mut all: Vec<&Expr> = match &self.shape {
            Shape::Explicit(dims) => dims.iter().flat_map(|dim| [&dim.lower, &dim.upper]).collect(),
            Shape::AssumedSize(dims, last) => {
                dims.iter().flat_map(|dim| [&dim.lower, &dim.upper]).chain([&**last]).collect()
            }
            Shape::Assumed(lowers) => lowers.iter().collect(),
            Shape::Scalar | Shape::Deferred(_) | Shape::AssumedRank => Vec::new(),
        };
        if let Some(Length::Expr(length)) = &self.length {
            all.push(length);
        }
        all
    }
}
