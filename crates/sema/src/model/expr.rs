//! Typed expressions.

use fortlift_diagnostics::Span;
use serde::{Deserialize, Serialize};

use super::{BinaryOp, Intrinsic, SymbolId, Type, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub rank: u8,
    /// The user's text for it. A `Convert` has its operand's span, and an inherited component's implied parent has its
    /// base's. What has no text, such as a default lower bound, has `Span::NONE`.
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExprKind {
    /// A literal, a named constant or anything folded.
    Const(Value),
    /// A whole variable. A named constant is one only as the base of an `Index` or a `Component` that is not constant,
    /// as an inquiry's argument, or where its value could not be folded.
    Var(SymbolId),
    /// `base` is a `Var` or a `Component`, and the subscripts apply to that last name.
    Index {
        base: Box<Expr>,
        subscripts: Vec<Subscript>,
    },
    /// `component` is one of the `components` of `base`'s declared type itself.
    Component {
        base: Box<Expr>,
        component: SymbolId,
    },
    /// `%re` or `%im`.
    ComplexPart {
        base: Box<Expr>,
        imaginary: bool,
    },
    Substring {
        base: Box<Expr>,
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
    },
    Negate(Box<Expr>),
    Not(Box<Expr>),
    /// The operands have one type and kind, except that the exponent of a real or complex may be an integer.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// An implied conversion to `ty`, among numbers and logicals. True is 1.
    /// [`Program::nonzero_is_true`](super::Program::nonzero_is_true) says which integers are true.
    Convert(Box<Expr>),
    /// Also a unary plus.
    Paren(Box<Expr>),
    /// A function reference or a defined operation.
    Call(Box<Call>),
    /// One argument for each of [`Intrinsic::parameters`], and more for `min` and `max`. Those that must agree, such as
    /// the arguments of `max`, `mod` or `merge`, have been converted to one type.
    Intrinsic(Intrinsic, Vec<Option<Expr>>),
    /// The items have the constructor's type. `length` is that of a character type written before `::`.
    Array {
        items: Vec<Item>,
        length: Option<Box<Expr>>,
    },
    /// One entry for each of the type's `components`, converted; `None` where it has only its default, or none.
    Structure(Vec<Option<Expr>>),
    /// A procedure as an argument or a pointer's target.
    Procedure(SymbolId),
    /// Host code that could not be analysed.
    Opaque,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Subscript {
    /// An integer of any kind: a scalar, or a vector.
    At(Expr),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        step: Option<Box<Expr>>,
    },
}

/// An item of an array constructor, or of an input or output list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Item {
    Expr(Expr),
    Loop(Box<Range>, Vec<Item>),
}

/// `variable = start, end, step`, all in the variable's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub variable: SymbolId,
    pub start: Expr,
    pub end: Expr,
    pub step: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The specific procedure; for a binding, that of the declared type.
    pub procedure: SymbolId,
    pub via: Via,
    /// With an explicit interface, one for each dummy, the passed object among them. Else as written.
    pub args: Vec<Option<Expr>>,
    /// The name, or the `object%name`, as written. `Span::NONE` for an operator or a defined assignment.
    #[serde(skip)]
    pub callee: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Via {
    Name,
    /// A generic name, operator or assignment, and the module whose interface block lists the specific.
    Generic {
        listed_in: Option<String>,
    },
    /// `object%binding`, where `specific` is the binding chosen and `generic` tells whether another name was written.
    /// `passed` is the object's position in `args`. It is `dynamic` if the object's dynamic type decides.
    Binding {
        object: Box<Expr>,
        specific: String,
        generic: bool,
        passed: Option<u32>,
        dynamic: bool,
    },
    /// A procedure pointer component of `object`.
    Component {
        object: Box<Expr>,
        passed: Option<u32>,
    },
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, rank: u8, span: Span) -> Expr {
        Expr { kind, ty, rank, span }
    }

    pub fn constant(value: Value, ty: Type, span: Span) -> Expr {
        let rank = if let Value::Array { extents, .. } = &value { extents.len() as u8 } else { 0 };
        Expr::new(ExprKind::Const(value), ty, rank, span)
    }

    /// An integer constant that the user did not write.
    pub fn integer(value: i64, kind: u8) -> Expr {
        Expr::constant(Value::Integer(value.into()), Type::Integer(kind), Span::NONE)
    }

    pub fn opaque(span: Span) -> Expr {
        Expr::new(ExprKind::Opaque, Type::Unknown, 0, span)
    }

    pub fn value(&self) -> Option<&Value> {
        if let ExprKind::Const(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Value::Integer(value) = self.value()? { i64::try_from(*value).ok() } else { None }
    }

    /// What a designator is a part of.
    pub fn base(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Index { base, .. }
            | ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. } => Some(base),
            _ => None,
        }
    }

    /// A designator, and then each that it is a part of.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        std::iter::successors(Some(self), |part| part.base())
    }

    /// The first name of a designator. `None` for any other expression.
    pub fn root(&self) -> Option<SymbolId> {
        if let ExprKind::Var(id) = self.kind { Some(id) } else { self.base()?.root() }
    }

    /// The last name of a designator.
    pub fn last_name(&self) -> Option<SymbolId> {
        match self.kind {
            ExprKind::Var(id) | ExprKind::Component { component: id, .. } => Some(id),
            _ => self.base()?.last_name(),
        }
    }

    /// The variable or component, if this is all of one, with no subscripts.
    pub fn whole(&self) -> Option<SymbolId> {
        match &self.kind {
            ExprKind::Var(id) => Some(*id),
            ExprKind::Component { base, component } if base.rank == 0 => Some(*component),
            _ => None,
        }
    }
}
