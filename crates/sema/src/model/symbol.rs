//! What a name can stand for. Module files store these, so a change here is a change of their format.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::{DataAction, Level};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Expr, Intent, Intrinsic, Length, Memory, ScopeId, Shape, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SymbolId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    /// As declared, in lower case, whatever a `use` renames it to.
    pub name: String,
    /// Its name in its declaration. `Span::NONE` if that is in another file.
    #[serde(skip)]
    pub span: Span,
    /// The module whose specification part or `contains` declares it, and for a submodule the ancestor.
    /// With the name and the kind of symbol, this is its identity across files.
    pub module: Option<String>,
    /// Where it is declared, if that is in this file. A component has none.
    #[serde(skip)]
    pub scope: Option<ScopeId>,
    pub kind: SymbolKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SymbolKind {
    /// Also a named constant, a component, a dummy, a function's result and an associate name.
    Variable(Box<Variable>),
    Procedure(Box<Procedure>),
    Generic(Generic),
    Type(Box<DerivedType>),
    /// Named in an `intrinsic` statement, or by an intrinsic module.
    Intrinsic(Intrinsic),
    /// Its members.
    Namelist(Vec<SymbolId>),
    /// Something of the host's that analysis does not understand.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub ty: Type,
    /// For a character.
    pub length: Option<Length>,
    pub shape: Shape,
    pub role: Role,
    /// As declared. An associate name has its selector's; in device code, data without one is on the device.
    pub memory: Option<Memory>,
    pub intent: Option<Intent>,
    pub allocatable: bool,
    pub pointer: bool,
    pub target: bool,
    pub contiguous: bool,
    pub optional: bool,
    pub value: bool,
    pub volatile: bool,
    /// By a `save` attribute or statement, or by having an initial value.
    pub saved: bool,
    /// It is in a `data` statement, or has the old `/values/`.
    pub in_data: bool,
    pub equivalenced: bool,
    /// It accumulates a reduction in an outlined kernel, so its updates may be done in any order.
    #[serde(skip)]
    pub any_order: bool,
    /// In an outlined kernel it stands for an allocatable, or has allocatable components, that only the host may
    /// allocate. An assignment that would reallocate one stops the kernel.
    #[serde(skip)]
    pub keeps_allocation: bool,
    /// The initial value, or a named constant's value, in its own type. It is `Const` where that could be folded, and
    /// a scalar one stands for every element of an array. A named constant's `Const` always has its full shape.
    pub initial: Option<Expr>,
    pub ignore: Ignore,
    /// Its clause in an OpenACC `declare` directive.
    pub declared: Option<DataAction>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// A variable of a module, a procedure, a main program or a block.
    #[default]
    Plain,
    Constant,
    Dummy,
    Result,
    Component,
    /// Bound by `associate`, `select type` or `select rank`.
    Associate,
    /// The index of an implied do, a `forall` or a `do concurrent`, which exists only there.
    Index,
    /// A member of the named common block (empty for blank common), this many bytes from its start. Until the file
    /// is analysed, and in a module that plain gfortran wrote, the number gives only the members' order.
    Common(String, u64),
    /// With its Cray pointer.
    Pointee(SymbolId),
}

/// What `!dir$ ignore_tkr` exempts a dummy from matching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignore {
    pub ty: bool,
    pub kind: bool,
    pub rank: bool,
    pub device: bool,
    pub managed: bool,
    pub contiguity: bool,
}

impl Variable {
    /// Its storage holds a descriptor or an address, not its data.
    pub fn is_indirect(&self) -> bool {
        self.allocatable || self.pointer
    }

    /// It is a managed dummy, and `actual` an array expression, whose value is then made in managed memory.
    pub fn takes_managed_temporary(&self, actual: &Expr) -> bool {
        let is_plain = actual.ty.is_numeric() || matches!(actual.ty, Type::Logical(_));
        self.memory == Some(Memory::Managed)
            && !self.is_indirect()
            && is_plain
            && actual.rank > 0
            && actual.root().is_none()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Procedure {
    pub form: ProcedureForm,
    pub runs_on: RunsOn,
    /// False for an implicit interface, of which only `result` may be known.
    pub explicit: bool,
    /// Variables or procedures. An alternate return is an `Unknown` named `*`.
    pub dummies: Vec<SymbolId>,
    /// A function's result variable.
    pub result: Option<SymbolId>,
    pub pure: bool,
    pub elemental: bool,
    pub recursive: bool,
    pub optional: bool,
    pub pointer: bool,
    /// Its C name, if it has `bind(c)`.
    pub bind_name: Option<String>,
    /// The most threads a block, and the fewest blocks a multiprocessor.
    pub launch_bounds: Option<(u32, Option<u32>)>,
    /// OpenACC gives it a device version, so it runs on host and device.
    pub routine: Option<Routine>,
    /// The scope of its body, if this file has it.
    #[serde(skip)]
    pub body: Option<ScopeId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ProcedureForm {
    #[default]
    External,
    Module,
    Internal,
    Dummy,
    Abstract,
    /// A procedure pointer, be it a variable or a component.
    Pointer,
    /// With its expression, in the result's type. Calls are left as calls.
    StatementFunction(Box<Expr>),
    /// A kernel made from host code. The symbol's name is its link name.
    Outlined,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunsOn {
    #[default]
    Host,
    Device,
    HostAndDevice,
    Kernel,
    /// `grid_global`.
    CooperativeKernel,
}

impl RunsOn {
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::CooperativeKernel)
    }

    pub fn has_device_code(self) -> bool {
        self != Self::Host
    }

    pub fn has_host_code(self) -> bool {
        matches!(self, Self::Host | Self::HostAndDevice)
    }
}

/// Generics of one name from several modules are merged into a new one, in the scope that uses them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Generic {
    pub specifics: Vec<Specific>,
    /// The derived type of the same name.
    pub constructs: Option<SymbolId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Specific {
    pub procedure: SymbolId,
    /// The module whose interface block lists it.
    pub listed_in: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DerivedType {
    /// If there is one, the first component is the parent component.
    pub parent: Option<SymbolId>,
    /// Variables, or procedure pointers.
    pub components: Vec<SymbolId>,
    /// Its own bindings; inherited ones are the parent's. Operators are named as `operator(+)`.
    pub bindings: IndexMap<String, Binding>,
    /// For each procedure pointer component, how it is passed the object.
    pub passes: IndexMap<String, Pass>,
    pub finals: Vec<SymbolId>,
    /// It has type parameters, or a component that analysis does not understand, so its layout is unknown.
    pub opaque: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    Specific {
        procedure: SymbolId,
        pass: Pass,
        deferred: bool,
        overridable: bool,
    },
    /// The names of its specific bindings.
    Generic(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pass {
    No,
    First,
    Named(String),
}

impl Symbol {
    /// It is declared by the module of one of NVIDIA's libraries.
    pub fn is_from_library(&self) -> bool {
        let is_library = |module: &String| module.starts_with("fortlift_cu") || module.starts_with("fortlift_nvtx");
        self.module.as_ref().is_some_and(is_library)
    }

    pub fn variable(&self) -> Option<&Variable> {
        if let SymbolKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    pub fn variable_mut(&mut self) -> Option<&mut Variable> {
        if let SymbolKind::Variable(variable) = &mut self.kind { Some(variable) } else { None }
    }

    pub fn procedure(&self) -> Option<&Procedure> {
        if let SymbolKind::Procedure(procedure) = &self.kind { Some(procedure) } else { None }
    }

    pub fn procedure_mut(&mut self) -> Option<&mut Procedure> {
        if let SymbolKind::Procedure(procedure) = &mut self.kind { Some(procedure) } else { None }
    }

    pub fn derived_type(&self) -> Option<&DerivedType> {
        if let SymbolKind::Type(definition) = &self.kind { Some(definition) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    pub level: Level,
    /// The device routine to call instead.
    pub bind: Option<String>,
    /// No directive asked for it: a region in its file calls it.
    pub implied: bool,
}
