//! How the host text holds each variable that has a data attribute.

use fortlift_sema::{Expr, Memory, Program, Role, ScopeKind, SymbolId, Type, Variable};

use crate::generator::Generator;
use crate::plan::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// The declaration only loses its attribute: dummies, allocatables, pointers and host data.
    AsDeclared,
    /// A static device variable. Its host address stands for device memory that the runtime finds at first use.
    /// A managed variable that cannot become allocatable is one too, and a GPU maps it where it is.
    Key,
    /// It becomes an allocatable, which is allocated on entry to its scope.
    OnEntry { is_static: bool },
}

pub(crate) fn space_of(memory: Option<Memory>) -> Space {
    match memory {
        None => Space::Host,
        Some(Memory::Pinned) => Space::Pinned,
        Some(Memory::Managed | Memory::Unified) => Space::Managed,
        Some(Memory::Device | Memory::Constant | Memory::Shared | Memory::Texture) => Space::Device,
    }
}

pub(crate) fn storage(program: &Program, id: SymbolId) -> Storage {
    let symbol = &program[id];
    let Some(variable) = symbol.variable().filter(|variable| !variable.is_indirect()) else {
        return Storage::AsDeclared;
    };
    let scope = symbol.scope.map(|scope| &program[scope].kind);
    let is_local = matches!(scope, Some(ScopeKind::Procedure(_) | ScopeKind::Block));
    let is_static = !is_local || variable.saved || variable.in_data || variable.memory == Some(Memory::Constant);
    match (&variable.role, space_of(variable.memory)) {
        (Role::Common(..), Space::Device | Space::Managed) => Storage::Key,
        (Role::Plain, Space::Managed) if variable.in_data => Storage::Key,
        (Role::Plain, Space::Device) if is_static => Storage::Key,
        (Role::Plain, Space::Device | Space::Managed) => Storage::OnEntry { is_static },
        _ => Storage::AsDeclared,
    }
}

pub(crate) fn is_device_variable(variable: &Variable) -> bool {
    space_of(variable.memory) == Space::Device
}

impl<'a> Generator<'a> {
    pub(crate) fn space(&self, expr: &Expr) -> Space {
        space_of(self.program.memory_of(expr))
    }

    pub(crate) fn is_device(&self, expr: &Expr) -> bool {
        self.program.is_device_data(expr)
    }

    pub(crate) fn variable(&self, id: Option<SymbolId>) -> Option<&'a Variable> {
        self.program[id?].variable()
    }

    /// Its address may be a key, which foreign code cannot use.
    pub(crate) fn may_be_key(&self, designator: &Expr) -> bool {
        let mut parts = designator.parts();
        let holder = parts.find_map(|part| self.variable(part.last_name()).filter(|variable| variable.is_indirect()));
        match (holder, designator.root()) {
            (Some(holder), _) => holder.pointer,
            (None, Some(root)) => !matches!(storage(self.program, root), Storage::OnEntry { .. }),
            (None, None) => true,
        }
    }

    /// gfortran writes to each new object of the type.
    pub(crate) fn is_default_initialised(&self, ty: Type) -> bool {
        self.program.any_component(ty, &|component| {
            component.initial.is_some() || component.allocatable || component.pointer && component.memory.is_some()
        })
    }

    pub(crate) fn has_allocatable_components(&self, ty: Type) -> bool {
        self.program.any_component(ty, &|component| component.allocatable)
    }

    /// Whether `ty`, or the type of a component that is not a pointer, has a final subroutine.
    pub(crate) fn has_finaliser(&self, ty: Type) -> bool {
        let is_finalised = |ty: Type| {
            let mut lineage = ty.derived().into_iter().flat_map(|id| self.program.lineage(id));
            lineage.any(|id| self.program[id].derived_type().is_some_and(|definition| !definition.finals.is_empty()))
        };
        is_finalised(ty) || self.program.any_component(ty, &|it| !it.pointer && is_finalised(it.ty))
    }

    /// gfortran's own copy of the type would read device memory.
    pub(crate) fn owns_device_data(&self, ty: Type) -> bool {
        self.program.any_component(ty, &|component| component.allocatable && is_device_variable(component))
    }
}
