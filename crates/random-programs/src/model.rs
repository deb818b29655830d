//! The typed, language-independent model of a test case. Arrays are column-major; the C printer reverses subscripts.

use crate::directives::{DataConstruct, Level, Region, Residence, Schedule, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    /// Fortran with OpenACC.
    Fortran,
    /// Fortran with `do concurrent` under -stdpar.
    Concurrent,
    /// CUDA Fortran with `!$cuf` loops and device array expressions.
    Cuf,
    /// C with OpenACC.
    C,
    /// C++ with OpenACC.
    Cpp,
}

impl Language {
    pub fn is_fortran(self) -> bool {
        !matches!(self, Language::C | Language::Cpp)
    }

    pub fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn get_suffix(self) -> &'static str {
        match self {
            Language::Fortran | Language::Concurrent => "f90",
            Language::Cuf => "cuf",
            Language::C => "c",
            Language::Cpp => "cpp",
        }
    }

    /// Returns the compiler option that enables offloading.
    pub fn get_offload_flag(self) -> &'static str {
        match self {
            Language::Concurrent => "-stdpar=gpu",
            Language::Cuf => "-cuda",
            Language::Fortran | Language::C | Language::Cpp => "-acc",
        }
    }

    /// Returns the type in which an arithmetic operator computes with operands of types `left` and `right`.
    pub fn get_common_type(self, left: Type, right: Type) -> Type {
        let wider = left.max(right);
        if self.is_fortran() || wider == Type::Logical { wider } else { wider.max(Type::Int32) }
    }
}

/// Scalar types, in order of conversion rank. Reals hold only integers that they represent exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Logical,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Real32,
    Real64,
}

impl Type {
    pub fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_real(self) -> bool {
        self >= Type::Real32
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Type::UInt8 | Type::UInt16 | Type::UInt32 | Type::UInt64)
    }

    /// Returns the largest valid magnitude. The 64-bit types are limited so that checksums cannot overflow.
    pub fn get_max_value(self) -> i64 {
        match self {
            Type::Logical => 1,
            Type::Int8 => i8::MAX.into(),
            Type::UInt8 => u8::MAX.into(),
            Type::Int16 => i16::MAX.into(),
            Type::UInt16 => u16::MAX.into(),
            Type::Int32 => i32::MAX.into(),
            Type::UInt32 => u32::MAX.into(),
            Type::Real32 => 1 << 22,
            Type::Int64 | Type::UInt64 | Type::Real64 => 1 << 50,
        }
    }

    pub fn can_represent(self, value: i64) -> bool {
        value.abs() <= self.get_max_value() && (value >= 0 || !self.is_unsigned())
    }
}

/// The first variable of every case, which only the `forall` statements of the printer use.
pub const FORALL_INDEX: VariableId = 0;
pub const CONSTRUCTED_VALUE: i64 = 3;

pub type VariableId = usize;
pub type RoutineId = usize;
pub type Block = Vec<Statement>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimension {
    pub lower: i64,
    pub extent: i64,
}

impl Dimension {
    pub fn get_upper(self) -> i64 {
        self.lower + self.extent - 1
    }
}

/// Where a variable is declared. The driver calls the worker, which contains the body of the case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Module,
    Driver,
    Worker,
    /// Declared by a loop, a `Bind` statement or a routine.
    Nested,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Fixed,
    Static,
    /// An automatic array, or a variable-length array in C.
    Automatic,
    /// An allocatable, or memory from `malloc`.
    Allocatable,
    /// An allocated Fortran pointer, or memory from `new[]`.
    Pointer,
    /// A `std::vector`.
    Vector,
    /// A Fortran variable in a common block.
    Common,
    /// A C array of rank 2 that is a table of pointers to its rows.
    RowPointers,
    /// A structure. Its members are variables whose `record` names it.
    Record,
    /// A loop index or a parameter passed by value. Statements never assign it.
    Value,
    Alias(AliasKind),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AliasKind {
    Pointer,
    /// An associate name, or a C++ reference.
    Name,
    Equivalence,
    /// A `target` dummy, or a pointer parameter. Unlike the other dummies, it may overlap what other names modify.
    TargetDummy,
    AssumedShape,
    Contiguous,
    /// An explicit-shape or scalar dummy, a `restrict` pointer parameter or a reference parameter.
    ExplicitShape,
    AssumedSize,
    /// The legacy spelling `x(1)` of an assumed-size dummy.
    ExtentOne,
}

impl AliasKind {
    pub fn is_dummy(self) -> bool {
        !matches!(self, AliasKind::Pointer | AliasKind::Name | AliasKind::Equivalence)
    }

    pub fn is_exclusive(self) -> bool {
        self.is_dummy() && self != AliasKind::TargetDummy
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemorySpace {
    Host,
    Device,
    Managed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub element_type: Type,
    pub dimensions: Vec<Dimension>,
    pub storage: Storage,
    pub scope: Scope,
    pub memory_space: MemorySpace,
    /// The structure of which this variable is a member.
    pub record: Option<VariableId>,
    /// What an alias in the driver or the worker refers to.
    pub target: Option<Reference>,
    /// The initial value of a scalar, or the seed of the initial values of an array.
    pub initial_value: i64,
    /// A scalar that statements never assign, used for loop limits and offsets.
    pub is_size: bool,
    /// Whether the final value is verified. Other variables are dead after the body.
    pub is_checked: bool,
    /// Whether each element is the component `x` of a structure.
    pub is_component: bool,
    /// Whether C code computes one subscript from all dimensions.
    pub is_linearized: bool,
}

impl Variable {
    pub fn new(element_type: Type, storage: Storage, scope: Scope) -> Self {
        Variable {
            element_type,
            dimensions: Vec::new(),
            storage,
            scope,
            memory_space: MemorySpace::Host,
            record: None,
            target: None,
            initial_value: 0,
            is_size: false,
            is_checked: false,
            is_component: false,
            is_linearized: false,
        }
    }

    pub fn is_array(&self) -> bool {
        !self.dimensions.is_empty()
    }

    pub fn get_element_count(&self) -> i64 {
        self.dimensions.iter().map(|dimension| dimension.extent).product()
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self.storage, Storage::Allocatable | Storage::Pointer | Storage::Vector | Storage::RowPointers)
    }

    pub fn is_alias(&self) -> bool {
        matches!(self.storage, Storage::Alias(_))
    }

    pub fn is_dummy(&self) -> bool {
        matches!(self.storage, Storage::Alias(kind) if kind.is_dummy())
    }

    /// Whether the declaration does not give the extent: an assumed-size array, or a C pointer.
    pub fn is_unbounded(&self, language: Language) -> bool {
        match self.storage {
            Storage::Alias(kind) if language.is_fortran() => {
                matches!(kind, AliasKind::AssumedSize | AliasKind::ExtentOne)
            }
            Storage::Alias(kind) => {
                self.is_array()
                    || language == Language::C
                    || !matches!(kind, AliasKind::Name | AliasKind::ExplicitShape)
            }
            _ => self.is_dynamic() && !language.is_fortran(),
        }
    }

    /// Whether this is a scalar for the purposes of implicit data attributes.
    pub fn is_plain_scalar(&self, language: Language) -> bool {
        let is_aggregate =
            self.is_component || matches!(self.storage, Storage::Record | Storage::Alias(AliasKind::Pointer));
        !(self.is_array() || self.is_dynamic() || self.record.is_some() || is_aggregate || self.is_unbounded(language))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subscript {
    Index(Expression),
    Range { start: Expression, count: i64, stride: i64 },
}

/// A scalar, an element or a section. An array without subscripts is the whole array.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub variable: VariableId,
    pub subscripts: Vec<Subscript>,
}

impl Reference {
    pub fn whole(variable: VariableId) -> Self {
        Reference { variable, subscripts: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Max,
    Min,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

impl Operator {
    /// Returns the operator that combines the partial results of updates by this operator.
    pub fn get_combiner(self) -> Operator {
        if self == Operator::Subtract { Operator::Add } else { self }
    }

    pub fn is_comparison(self) -> bool {
        use Operator::*;
        matches!(self, Less | LessEqual | Greater | GreaterEqual | Equal | NotEqual)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Integer(i64),
    Logical(bool),
    Load(Reference),
    Binary(Operator, Box<Expression>, Box<Expression>),
    Not(Box<Expression>),
    Abs(Box<Expression>),
    Convert(Type, Box<Expression>),
    /// A condition, the value if it is true, and the value if it is false.
    Conditional(Box<[Expression; 3]>),
    Call(Call),
    /// The extent of an array in a zero-based dimension.
    Extent(VariableId, usize),
    /// The member of a C++ object that its constructor sets to `CONSTRUCTED_VALUE`, and that nothing modifies.
    ConstructedMember(VariableId),
    /// A reduction intrinsic over an array expression of the given shape.
    Reduce(Operator, Vec<i64>, Box<Expression>),
}

impl Expression {
    pub fn load(variable: VariableId) -> Self {
        Expression::Load(Reference::whole(variable))
    }

    pub fn combine(self, operator: Operator, right: Expression) -> Self {
        Expression::Binary(operator, Box::new(self), Box::new(right))
    }

    pub fn add_constant(self, constant: i64) -> Self {
        match self {
            Expression::Integer(value) => Expression::Integer(value + constant),
            _ if constant == 0 => self,
            _ if constant < 0 => self.combine(Operator::Subtract, Expression::Integer(-constant)),
            _ => self.combine(Operator::Add, Expression::Integer(constant)),
        }
    }
}

/// An argument is a `Load` unless its parameter has `Storage::Value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub routine: RoutineId,
    pub arguments: Vec<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UpdateForm {
    /// `x = x + e`
    Plain,
    /// `x = e + x`
    Commuted,
    /// `x += e` in C, or `if (e > x) x = e` and `if (e) x = .true.` in any language.
    Idiomatic,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub target: Reference,
    pub operator: Operator,
    pub value: Expression,
    pub form: UpdateForm,
    pub is_atomic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopForm {
    Counted,
    While,
    Concurrent { has_type_spec: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub form: LoopForm,
    pub index: VariableId,
    pub first: Expression,
    /// The loop continues while `index comparison limit` holds. Fortran uses only the inclusive comparisons.
    pub comparison: Operator,
    pub limit: Expression,
    pub step: i64,
    /// The mask of a `do concurrent`.
    pub mask: Option<Expression>,
    /// Whether to print a C loop whose body binds an alias to each element as a loop over a pointer or a range.
    pub iterates_by_pointer: bool,
    pub schedule: Schedule,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jump {
    Exit,
    Cycle,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// A scalar or array assignment. With a mask it is a `where` statement.
    Assign {
        target: Reference,
        value: Expression,
        mask: Option<Expression>,
    },
    Update(Update),
    If {
        condition: Expression,
        branches: [Block; 2],
    },
    /// Runs the branch whose index is the value of `selector`, or else the last branch.
    Select {
        selector: Expression,
        branches: Vec<Block>,
    },
    Loop(Box<Loop>),
    Jump {
        jump: Jump,
        condition: Expression,
    },
    Call(Call),
    /// An `associate` construct, or a block that declares a pointer or a reference.
    Bind {
        alias: VariableId,
        target: Reference,
        body: Block,
    },
    /// Increments a C pointer.
    Advance(VariableId),
    /// Deallocates an array, and allocates it with the given length if there is one. The next statement is a region that
    /// starts with an assignment that restores the declared shape.
    Reallocate {
        array: VariableId,
        length: Option<i64>,
    },
    Region(Box<Region>),
    Data(DataConstruct),
    Transfer(Transfer),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Routine {
    /// A structure that is passed as the first argument, under its own name.
    pub record: Option<VariableId>,
    /// Whether it is a type-bound procedure or a member function of `record`.
    pub is_method: bool,
    /// Whether it is a C++ lambda, which captures variables of the worker by reference.
    pub is_lambda: bool,
    /// The outermost level of its parallel loops, if it may have any.
    pub level: Option<Level>,
    pub is_pure: bool,
    /// Whether it has a `routine` directive where that is optional.
    pub has_directive: bool,
    pub parameters: Vec<VariableId>,
    pub locals: Vec<VariableId>,
    pub body: Block,
    /// The result of a function, evaluated after `body`.
    pub result: Option<(Type, Expression)>,
}

/// Ways to print a case that do not change its meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    /// The worker is a C++ member function of the driver's structure.
    pub is_worker_method: bool,
    /// The body is in an internal procedure or a lambda of the worker.
    pub has_inner_procedure: bool,
    /// Loops of one depth share an index variable, which the procedure declares.
    pub shares_indices: bool,
    pub has_optional_dummies: bool,
    /// A `goto` replaces `cycle` and `continue`.
    pub uses_goto: bool,
    /// A `forall` statement replaces each array assignment that allows it.
    pub uses_forall: bool,
}

/// An independent unit of a program, with its own data, routines and regions.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub language: Language,
    pub seed: u64,
    pub variables: Vec<Variable>,
    pub routines: Vec<Routine>,
    /// Variables that are on the device during the whole call of the worker.
    pub residents: Vec<(VariableId, Residence)>,
    pub style: Style,
    pub body: Block,
}

impl Case {
    pub fn get_type(&self, expression: &Expression) -> Type {
        let get_common_type = |left, right| self.language.get_common_type(self.get_type(left), self.get_type(right));
        match expression {
            Expression::Integer(_) | Expression::Extent(..) | Expression::ConstructedMember(_) => Type::Int32,
            Expression::Logical(_) | Expression::Not(_) => Type::Logical,
            Expression::Load(reference) => self.variables[reference.variable].element_type,
            Expression::Binary(operator, ..) if operator.is_comparison() => Type::Logical,
            Expression::Binary(_, left, right) => get_common_type(left, right),
            Expression::Abs(operand) => {
                let operand_type = self.get_type(operand);
                self.language.get_common_type(operand_type, operand_type)
            }
            Expression::Convert(result_type, _) => *result_type,
            Expression::Conditional(operands) => get_common_type(&operands[1], &operands[2]),
            Expression::Call(call) => self.routines[call.routine].result.as_ref().expect("callee is a function").0,
            Expression::Reduce(operator, _, operand) => match (operator, self.get_type(operand)) {
                (Operator::Add, Type::Logical) => Type::Int32,
                (_, operand_type) => operand_type,
            },
        }
    }

    /// Returns the extents of `reference`; none for a scalar or an element.
    pub fn get_shape(&self, reference: &Reference) -> Vec<i64> {
        if reference.subscripts.is_empty() {
            return self.variables[reference.variable].dimensions.iter().map(|dimension| dimension.extent).collect();
        }
        let get_count = |subscript: &Subscript| match subscript {
            Subscript::Index(_) => None,
            Subscript::Range { count, .. } => Some(*count),
        };
        reference.subscripts.iter().filter_map(get_count).collect()
    }

    pub fn is_array_valued(&self, expression: &Expression) -> bool {
        match expression {
            Expression::Load(reference) => !self.get_shape(reference).is_empty(),
            Expression::Call(_) | Expression::Reduce(..) => false,
            _ => expression.get_operands().into_iter().any(|operand| self.is_array_valued(operand)),
        }
    }

    /// Whether `variable` is the target of an alias of the driver or the worker.
    pub fn is_aliased(&self, variable: VariableId) -> bool {
        self.variables.iter().any(|alias| alias.target.as_ref().is_some_and(|target| target.variable == variable))
    }

    /// Follows the aliases of the driver and the worker from `variable` to the variable that owns the storage.
    pub fn get_root(&self, variable: VariableId) -> VariableId {
        self.variables[variable].target.as_ref().map_or(variable, |target| self.get_root(target.variable))
    }

    pub fn get_residence(&self, variable: VariableId) -> Option<Residence> {
        self.residents.iter().find(|resident| resident.0 == variable).map(|resident| resident.1)
    }
}
