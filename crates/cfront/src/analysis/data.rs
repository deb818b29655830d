//! The variables that a region uses.

use std::collections::HashMap;
use std::ops::Range;

use fortlift_backend::ir::{Module, Opcode, Value};
use fortlift_offload::region::Datum;

use super::address::{Address, Object};
use super::homes::is_exposed;
use super::host_loops::HostLoops;
use super::shape::{Scope, Shape};
use super::standard::is_iterator;
use super::types::{CType, Number};
use super::variables::Variables;

/// An object, or a part of one that a clause names.
#[derive(Clone, Debug)]
pub struct Entry {
    pub object: Object,
    pub part: Option<Range<i64>>,
    pub name: String,
    pub ty: Option<CType>,
    /// `None` for an array of variable length, and for what a plain pointer leads to.
    pub bytes: Option<u64>,
    pub is_scalar: bool,
    pub is_pointer: bool,
    /// It is reached from a variable by references alone, so the host may read it.
    pub is_variable: bool,
    pub is_restrict: bool,
    /// It is a variable to which a pointer or a reference from outside the region may lead.
    pub is_exposed: bool,
    /// Where the region declares it.
    pub declared_in: Option<Scope>,
}

impl Entry {
    pub fn start(&self) -> i64 {
        self.part.as_ref().map_or(0, |part| part.start)
    }
}

pub struct Table<'a> {
    module: &'a Module,
    variables: &'a Variables,
    shape: &'a Shape,
    pub host_loops: &'a HostLoops,
    pub entries: Vec<Entry>,
    wholes: HashMap<Object, Datum>,
    parts: Vec<Datum>,
}

fn is_scalar(ty: CType) -> bool {
    ty.number().is_some() || ty.is_pointer()
}

impl<'a> Table<'a> {
    pub fn new(module: &'a Module, variables: &'a Variables, shape: &'a Shape, host_loops: &'a HostLoops) -> Self {
        Table { module, variables, shape, host_loops, entries: Vec::new(), wholes: HashMap::new(), parts: Vec::new() }
    }

    /// Constants go to the device with the code, and temporaries are each statement's own.
    pub fn is_data(&self, object: &Object) -> bool {
        let is_constant = object.root.is_constant_variable() && object.root.initialiser().is_some();
        !(is_constant || self.variables.is_temporary(object.root))
    }

    pub fn declared_in(&self, root: Value) -> Option<Scope> {
        let declaration = self.variables.declaration(root).filter(|_| !self.host_loops.variables.contains(&root))?;
        let scope = self.shape.scope_of(declaration.at.block())?;
        if let Scope::Whole(_) = scope { self.shape.around(scope) } else { Some(scope) }
    }

    fn variable(&self, object: &Object) -> Entry {
        let (root, (name, ty)) = (object.root, self.variables.name_and_type(object.root));
        let stored = match root.opcode() {
            Some(Opcode::LLVMAlloca) => (root.operand(0).as_integer() == Some(1)).then(|| root.allocated_type()),
            _ => root.is_variable().then(|| root.value_type()).filter(|ty| ty.is_sized()),
        };
        let described = ty.and_then(CType::bytes).filter(|_| root.is_parameter());
        let is_complex = matches!(ty.and_then(CType::number), Some(Number::Complex(_)));
        Entry {
            object: object.clone(),
            part: None,
            name,
            ty,
            bytes: stored.map(|ty| self.module.size_of(ty)).filter(|bytes| *bytes > 0).or(described),
            is_scalar: is_complex || stored.is_some_and(|ty| ty.is_scalar() || is_iterator(ty)),
            is_pointer: stored.is_some_and(|ty| ty.is_pointer() || is_iterator(ty)),
            is_variable: true,
            is_restrict: false,
            is_exposed: self.declared_in(root).is_none() && is_exposed(root),
            declared_in: self.declared_in(root),
        }
    }

    fn target(&mut self, object: &Object, holder: &Object, offset: i64) -> Entry {
        let holder = self.whole(holder);
        let holder = &self.entries[holder];
        let stride = holder.ty.and_then(CType::bytes).filter(|_| !holder.is_variable).unwrap_or(u64::MAX);
        let pointer = holder.ty.and_then(|ty| ty.pointer_at(offset as u64 % stride));
        let way = pointer.as_ref().map_or_else(
            || if offset == 0 { String::new() } else { format!("[{offset} bytes]") },
            |(way, _)| way.clone(),
        );
        let name = match way.strip_prefix('.') {
            Some(member) if holder.ty.is_some_and(CType::is_unnamed_class) => member.into(),
            Some(member) if holder.name == "this" || !holder.is_variable => format!("{}->{member}", holder.name),
            _ => format!("{}{way}", holder.name),
        };
        let pointer = pointer.map(|(_, ty)| ty);
        let (ty, is_reference) =
            (pointer.and_then(CType::target), pointer.is_some_and(CType::is_reference) || name == "this");
        let known = ty.filter(|_| is_reference);
        let is_variable = is_reference && holder.is_variable;
        Entry {
            object: object.clone(),
            part: None,
            name,
            ty,
            bytes: known.and_then(CType::bytes),
            is_scalar: is_variable && known.is_some_and(is_scalar),
            is_pointer: is_variable && known.is_some_and(CType::is_pointer),
            is_variable,
            is_restrict: pointer.is_some_and(|it| it.is_restrict),
            is_exposed: false,
            declared_in: None,
        }
    }

    /// Holders come before what they lead to.
    pub fn whole(&mut self, object: &Object) -> Datum {
        if let Some(known) = self.wholes.get(object) {
            return *known;
        }
        let entry = match object.holder() {
            Some((holder, offset)) => self.target(object, &holder, offset),
            None => self.variable(object),
        };
        self.entries.push(entry);
        self.wholes.insert(object.clone(), self.entries.len() - 1);
        self.entries.len() - 1
    }

    pub fn find(&self, object: &Object) -> Option<Datum> {
        self.wholes.get(object).copied()
    }

    /// For a member or an element that is to have copies of its own. `bytes` is `None` for a subarray.
    pub fn named(&mut self, address: &Address, name: &str, ty: Option<CType>, bytes: Option<u64>) -> Datum {
        let (whole, start) = (self.whole(&address.object), address.fixed_offset);
        let entry = &mut self.entries[whole];
        let is_member =
            address.steps.iter().any(|step| step.element_type().is_structure() && step.operands().len() > 2);
        if start == 0 && bytes.map_or(!is_member, |bytes| entry.bytes == Some(bytes)) {
            // clang describes no variable of another file.
            entry.ty = entry.ty.or(ty);
            return whole;
        }
        let array = address.steps.last().map(|step| self.module.size_of(step.element_type()));
        let bytes = bytes.or(array);
        let part = Some(start..start + bytes.unwrap_or(1) as i64);
        if let Some(known) =
            self.parts.iter().find(|it| self.entries[**it].object == address.object && self.entries[**it].part == part)
        {
            return *known;
        }
        let is_scalar = ty.is_some_and(|ty| is_scalar(ty) && ty.bytes() == bytes);
        let is_pointer = is_scalar && ty.is_some_and(CType::is_pointer);
        self.entries.push(Entry {
            part,
            name: name.into(),
            ty,
            bytes,
            is_scalar,
            is_pointer,
            ..self.entries[whole].clone()
        });
        self.parts.push(self.entries.len() - 1);
        self.entries.len() - 1
    }

    /// `is_accessed` is false where the pointer is only handed on, and so may mean the whole of a structure.
    pub fn at(&mut self, address: &Address, is_accessed: bool) -> Datum {
        let holds = |entry: &Entry| {
            entry.object == address.object
                && entry.part.as_ref().is_some_and(|part| part.contains(&address.fixed_offset))
                && (is_accessed || address.fixed_steps > 0)
                && (address.offset().is_some() || !entry.is_scalar)
        };
        let part = self.parts.iter().copied().find(|part| holds(&self.entries[*part]));
        part.unwrap_or_else(|| self.whole(&address.object))
    }
}
