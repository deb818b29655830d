//! The analysed program: symbols, scopes and typed statements.
//!
//! When analysis reports no error, device code holds nothing `Opaque` or `Unknown`, its operands and arguments agree in
//! type and rank, and it names no host data or host procedure. Host code that could not be analysed is `Opaque`, and
//! is left for gfortran to judge.

mod effects;
mod expr;
mod intrinsic;
mod jumps;
mod layout;
mod mends;
mod queries;
mod scope;
mod stmt;
mod symbol;
mod types;
mod value;
mod walk;

pub use effects::ProcedureEffects;
pub use expr::*;
pub use fortlift_syntax::ast::{BinaryOp, Intent, IoVerb, Label, Memory, Part};
pub use intrinsic::*;
pub use jumps::labels_in;
pub use layout::*;
pub use scope::*;
pub use stmt::*;
pub use symbol::*;
pub use types::*;
pub use value::*;

use fortlift_diagnostics::Span;

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub symbols: Vec<Symbol>,
    /// A scope comes after its parent.
    pub scopes: Vec<Scope>,
    /// Inquiries such as `size(a)` that were folded to constants, for when the host text changes `a`'s declaration.
    pub folded_inquiries: Vec<FoldedInquiry>,
    /// Host statements that could not be analysed, with the reason.
    pub passed_through: Vec<(Span, String)>,
    /// Uses of PGI's extensions that gfortran would reject.
    pub extensions: Vec<(Span, Extension)>,
    /// Names that a type declaration made variables, and that are referenced as intrinsic functions.
    pub typed_intrinsics: std::collections::HashSet<SymbolId>,
    /// The statements of each OpenACC compute construct as they were written, by its `head`. Outlining changes its `body`.
    pub written_regions: std::collections::HashMap<Span, Block>,
    /// Those that `use` statements name, and that could not be loaded.
    pub missing_modules: Vec<String>,
    /// As its `program` statement has it, in lower case.
    pub main_name: Option<String>,
    pub defaults: DefaultKinds,
    /// For the device routines whose bodies this file has. Outlining fills it in.
    pub effects: std::collections::HashMap<SymbolId, ProcedureEffects>,
    /// It is CUDA Fortran.
    pub cuda: bool,
    /// It was analysed under `-gpu=managed`.
    pub managed: bool,
    /// `-Munixlogical`: an integer that is converted to a logical is true if it is nonzero, and not if it is odd.
    pub nonzero_is_true: bool,
    /// Its device code is to be made for `-gpu=check`. Analysis leaves this to its caller.
    pub checked: bool,
}

#[derive(Clone, Debug)]
pub struct FoldedInquiry {
    pub span: Span,
    pub variable: SymbolId,
    pub ty: Type,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Extension {
    /// An integer where a logical is needed, as in `if (n)`. See [`Program::nonzero_is_true`].
    IntegerAsLogical,
    /// `==` or `/=` between logicals: where the operator is, and the one that it stands for.
    LogicalComparison(Span, BinaryOp),
    /// A function named without parentheses, as in `istat = cudaDeviceSynchronize`.
    CallWithoutParentheses,
    /// An expression that gfortran lacks, such as `int_ptr_kind()` or a BOZ constant in an array constructor.
    Constant(Type, Value),
    /// The name in `not(x)`, where `x` is a logical.
    LogicalNot,
    /// A name such as `jint` for this intrinsic.
    OtherName(Intrinsic),
    /// The closing parenthesis after such a name, which gives the result this kind.
    ImpliedKind(u8),
    /// A `use` statement that gives these names from one of NVIDIA's libraries, which the unit declares for itself.
    Hiding(Vec<String>),
    /// A real limit of an index, as in an array constructor. It is truncated.
    RealLimit,
    /// A constant format with a mistake, which stops the program only if it is used.
    FaultyFormat,
}

impl Program {
    pub fn add_symbol(&mut self, symbol: Symbol) -> SymbolId {
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() as u32 - 1)
    }

    pub fn add_scope(&mut self, scope: Scope) -> ScopeId {
        self.scopes.push(scope);
        ScopeId(self.scopes.len() as u32 - 1)
    }

    /// Whether the implied conversion from type `from` to type `to` is a comparison with zero.
    pub fn is_nonzero_test(&self, from: Type, to: Type) -> bool {
        self.nonzero_is_true && matches!((from, to), (Type::Integer(_), Type::Logical(_)))
    }

    /// Fills `written_regions`.
    pub(crate) fn record_written_regions(&mut self) {
        for stmt in self.scopes.iter().flat_map(|scope| &scope.body) {
            stmt.walk(&mut |stmt| {
                if let StmtKind::Acc(acc) = &stmt.kind
                    && matches!(acc.directive.kind, fortlift_offload::acc::Kind::Compute(_))
                    && !acc.implied
                {
                    self.written_regions.insert(stmt.head, acc.body.clone());
                }
            });
        }
    }

    pub fn scope_ids(&self) -> impl Iterator<Item = ScopeId> + use<> {
        (0..self.scopes.len() as u32).map(ScopeId)
    }
}

macro_rules! index_by {
    ($id:ty, $field:ident, $item:ty) => {
        impl std::ops::Index<$id> for Program {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl std::ops::IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    };
}
index_by!(SymbolId, symbols, Symbol);
index_by!(ScopeId, scopes, Scope);
