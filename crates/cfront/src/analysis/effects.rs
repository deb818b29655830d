//! Mod/ref analysis: the memory that a call may read and write.
//!
//! Each function gets a flow-insensitive points-to analysis, whose result is summarized in terms of its parameters and
//! of global variables. Recursion is iterated to a fixed point.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use fortlift_backend::ir::{Dominators, Module, Opcode, Type, Value};

use super::normalise::drop_exceptions;
use super::variables::is_marker;
use crate::device::library;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Parameter(usize),
    Global(Value),
    /// An `alloca`. No summary has one.
    Local(Value),
    /// Memory that device code allocates.
    Heap,
    Unknown,
}

/// How a pointer is derived from the start of its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Selection {
    Whole,
    Member,
    /// By a subscript other than the constant 0.
    Element,
}

impl Selection {
    pub fn of_step(step: Value) -> Selection {
        let (mut ty, mut selection) = (step.element_type(), Selection::Whole);
        for (position, index) in step.operands().into_iter().skip(1).enumerate() {
            if position > 0 && ty.is_structure() {
                selection = Selection::Member;
            } else if index.as_integer() != Some(0) {
                return Selection::Element;
            }
            if position > 0 {
                ty = ty.part(index.as_integer().unwrap_or(0) as u32);
            }
        }
        selection
    }
}

/// What a pointer may point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointee {
    pub root: Root,
    /// It is reached from `root`'s memory by loading one or more pointers.
    pub is_indirect: bool,
    pub selection: Selection,
}

impl Pointee {
    pub fn direct(root: Root) -> Pointee {
        Pointee { root, is_indirect: false, selection: Selection::Whole }
    }

    fn indirect(root: Root) -> Pointee {
        Pointee { is_indirect: true, ..Pointee::direct(root) }
    }

    fn select(self, selection: Selection) -> Pointee {
        Pointee { selection: self.selection.max(selection), ..self }
    }

    fn is_parameter(self, position: usize) -> bool {
        self.root == Root::Parameter(position) && !self.is_indirect
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryAccess {
    pub pointee: Pointee,
    pub is_write: bool,
    /// `None` if it may have any type.
    pub ty: Option<Type>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effect {
    pub accesses: HashSet<MemoryAccess>,
    /// Each is a memory location, and a pointer that may be stored there.
    pub stored_pointers: HashSet<(Pointee, Pointee)>,
    pub returned: HashSet<Pointee>,
    /// It does I/O, allocates, makes a volatile access, or calls a function of another file.
    pub has_side_effects: bool,
    /// It calls a function of another file, which may access any variable that a `declare` directive names.
    pub is_opaque: bool,
}

impl Effect {
    /// Of a function that accesses what its pointer arguments point to, and writes those at `written`.
    pub fn on_arguments(call: Value, written: impl Fn(usize) -> bool) -> Effect {
        let mut effect = Effect::default();
        for (position, _) in call.arguments().into_iter().enumerate().filter(|(_, it)| it.ty().is_pointer()) {
            let pointee = Pointee::direct(Root::Parameter(position));
            effect.accesses.insert(MemoryAccess { pointee, is_write: written(position), ty: None });
        }
        effect
    }

    /// The worst case, for a function whose body is not available.
    fn opaque(call: Value) -> Effect {
        let mut effect = Effect { has_side_effects: true, is_opaque: true, ..Effect::default() };
        for (position, _) in call.arguments().into_iter().enumerate().filter(|(_, it)| it.ty().is_pointer()) {
            for pointee in [Pointee::direct, Pointee::indirect].map(|make| make(Root::Parameter(position))) {
                effect.accesses.insert(MemoryAccess { pointee, is_write: true, ty: None });
                effect.stored_pointers.insert((Pointee::direct(Root::Unknown), pointee));
            }
        }
        effect.returned.extend(may_hold_pointer(call.ty()).then_some(Pointee::direct(Root::Unknown)));
        effect
    }

    pub fn writes(&self) -> bool {
        self.has_side_effects || self.accesses.iter().any(|access| access.is_write)
    }

    pub fn argument_accesses(&self, position: usize) -> impl Iterator<Item = &MemoryAccess> {
        self.accesses.iter().filter(move |access| access.pointee.is_parameter(position))
    }

    pub fn writes_argument(&self, position: usize) -> bool {
        self.argument_accesses(position).any(|access| access.is_write)
    }

    /// The arguments of `call` whose pointees it may write.
    pub fn written_arguments(&self, call: Value) -> impl Iterator<Item = Value> {
        call.arguments().into_iter().enumerate().filter(|(at, _)| self.writes_argument(*at)).map(|(_, it)| it)
    }

    /// Those of memory that no argument points to directly.
    pub fn other_accesses(&self) -> impl Iterator<Item = &MemoryAccess> {
        self.accesses.iter().filter(|it| it.pointee.is_indirect || !matches!(it.pointee.root, Root::Parameter(_)))
    }

    pub fn reads_other(&self) -> bool {
        self.other_accesses().any(|access| !access.is_write)
    }

    pub fn writes_other(&self) -> bool {
        self.has_side_effects || self.other_accesses().any(|access| access.is_write)
    }

    /// A pointer to the argument's pointee may remain in memory after the call.
    pub fn stores_argument(&self, position: usize) -> bool {
        self.stored_pointers.iter().any(|(_, value)| value.is_parameter(position))
    }

    pub fn returns_argument(&self, position: usize) -> bool {
        self.returned.iter().any(|value| value.is_parameter(position))
    }
}

/// clang passes a small structure as an LLVM structure.
fn may_hold_pointer(ty: Type) -> bool {
    ty.is_pointer() || ty.is_structure()
}

/// The type that a load, a store or an atomic instruction accesses.
pub fn get_accessed_type(instruction: Value) -> Type {
    match instruction.opcode() {
        Some(Opcode::LLVMLoad) => instruction.ty(),
        Some(Opcode::LLVMStore) => instruction.operand(0).ty(),
        _ => instruction.operand(1).ty(),
    }
}

/// A `ptrtoint` that is only an operand of pointer differences.
pub fn is_pointer_difference(conversion: Value) -> bool {
    conversion.users().into_iter().all(|user| {
        user.is(Opcode::LLVMSub) && user.operands().into_iter().all(|operand| operand.is(Opcode::LLVMPtrToInt))
    })
}

type Pointees = HashSet<Pointee>;

/// The points-to analysis of one function.
#[derive(Default)]
struct PointsTo {
    values: HashMap<Value, Pointees>,
    /// The pointers that each `alloca` may hold.
    contents: HashMap<Value, Pointees>,
    effect: Effect,
    has_changed: bool,
}

impl PointsTo {
    fn get_pointees(&self, value: Value) -> Pointees {
        let root = match value.opcode() {
            Some(Opcode::LLVMGetElementPtr) => {
                let selection = Selection::of_step(value);
                return self.get_pointees(value.operand(0)).into_iter().map(|it| it.select(selection)).collect();
            }
            Some(Opcode::LLVMAlloca) => Root::Local(value),
            Some(Opcode::LLVMIntToPtr) => Root::Unknown,
            _ if value.is_variable() => Root::Global(value),
            _ => return self.values.get(&value).cloned().unwrap_or_default(),
        };
        Pointees::from([Pointee::direct(root)])
    }

    fn define(&mut self, value: Value, pointees: Pointees) {
        let known = self.values.entry(value).or_default();
        pointees.into_iter().for_each(|pointee| self.has_changed |= known.insert(pointee));
    }

    fn load(&self, addresses: &Pointees) -> Pointees {
        let mut loaded = Pointees::new();
        for address in addresses {
            match address.root {
                Root::Local(variable) => loaded.extend(self.contents.get(&variable).into_iter().flatten()),
                Root::Heap | Root::Unknown => _ = loaded.insert(Pointee::direct(Root::Unknown)),
                Root::Parameter(_) | Root::Global(_) => _ = loaded.insert(Pointee::indirect(address.root)),
            }
        }
        loaded
    }

    /// What one or more loads reach from `addresses`.
    fn load_transitively(&self, addresses: &Pointees) -> Pointees {
        let mut reached = self.load(addresses);
        loop {
            let count = reached.len();
            reached.extend(self.load(&reached));
            if reached.len() == count {
                return reached;
            }
        }
    }

    fn store(&mut self, addresses: &Pointees, values: &Pointees) {
        for address in addresses {
            if let Root::Local(variable) = address.root {
                let contents = self.contents.entry(variable).or_default();
                values.iter().for_each(|value| self.has_changed |= contents.insert(*value));
                continue;
            }
            for value in values {
                if let Root::Local(variable) = value.root {
                    // The variable escapes, so anything may be stored in it, and its contents escape too.
                    self.store(&Pointees::from([*value]), &Pointees::from([Pointee::direct(Root::Unknown)]));
                    let contents = self.load_transitively(&Pointees::from([Pointee::direct(Root::Local(variable))]));
                    let escaped = contents.into_iter().filter(|it| !matches!(it.root, Root::Local(_)));
                    self.effect.stored_pointers.extend(escaped.map(|it| (Pointee::direct(Root::Unknown), it)));
                } else {
                    self.effect.stored_pointers.insert((*address, *value));
                }
            }
        }
    }

    fn access(&mut self, addresses: Pointees, is_write: bool, ty: Option<Type>) {
        let is_visible = |pointee: &Pointee| match pointee.root {
            Root::Local(_) => false,
            Root::Global(variable) => pointee.is_indirect || !variable.is_constant_variable(),
            Root::Parameter(_) | Root::Heap | Root::Unknown => true,
        };
        let visible = addresses.into_iter().filter(is_visible);
        self.effect.accesses.extend(visible.map(|pointee| MemoryAccess { pointee, is_write, ty }));
    }

    /// A pointee of the callee's summary, in the caller's terms.
    fn substitute(&self, call: Value, pointee: Pointee) -> Pointees {
        let Root::Parameter(position) = pointee.root else { return Pointees::from([pointee]) };
        let argument = call.arguments().get(position).map(|it| self.get_pointees(*it)).unwrap_or_default();
        let reached = if pointee.is_indirect { self.load_transitively(&argument) } else { argument };
        reached.into_iter().map(|it| it.select(pointee.selection)).collect()
    }

    fn visit_call(&mut self, call: Value, callee: &Effect) {
        self.effect.has_side_effects |= callee.has_side_effects;
        self.effect.is_opaque |= callee.is_opaque;
        for access in &callee.accesses {
            self.access(self.substitute(call, access.pointee), access.is_write, access.ty);
        }
        for (address, value) in &callee.stored_pointers {
            self.store(&self.substitute(call, *address), &self.substitute(call, *value));
        }
        for pointee in &callee.returned {
            self.define(call, self.substitute(call, *pointee));
        }
    }

    fn visit(&mut self, instruction: Value) {
        if let Some(operand) = instruction.address_operand() {
            let (addresses, ty) = (self.get_pointees(instruction.operand(operand)), get_accessed_type(instruction));
            if may_hold_pointer(ty) {
                self.define(instruction, self.load(&addresses));
                for value in instruction.operands().into_iter().enumerate().filter(|(at, _)| *at != operand) {
                    self.store(&addresses, &self.get_pointees(value.1));
                }
            }
            self.effect.has_side_effects |= instruction.is_volatile();
            let ty = Some(ty).filter(|ty| ty.is_scalar() && ty.bits() != Some(8));
            return self.access(addresses, !instruction.is(Opcode::LLVMLoad), ty);
        }
        let operands = || instruction.operands().into_iter().flat_map(|it| self.get_pointees(it)).collect();
        match instruction.opcode() {
            Some(Opcode::LLVMPtrToInt) if is_pointer_difference(instruction) => {}
            Some(Opcode::LLVMPtrToInt) => self.store(&Pointees::from([Pointee::direct(Root::Unknown)]), &operands()),
            Some(Opcode::LLVMRet) => {
                let returned: Pointees = operands();
                self.effect.returned.extend(returned.into_iter().filter(|it| !matches!(it.root, Root::Local(_))));
            }
            _ if may_hold_pointer(instruction.ty()) => self.define(instruction, operands()),
            _ => {}
        }
    }
}

/// The summary of each function that has been asked for.
#[derive(Default)]
pub struct Effects(RefCell<HashMap<Value, Rc<Effect>>>);

impl Effects {
    pub fn get_call_effect(&self, module: &Module, call: Value) -> Rc<Effect> {
        match call.callee() {
            _ if is_marker(call) => Rc::default(),
            Some(callee) if !callee.is_declaration() => self.get_function_effect(module, callee),
            _ => Rc::new(library::effect(call).unwrap_or_else(|| Effect::opaque(call))),
        }
    }

    /// `function` must have a body.
    pub fn get_function_effect(&self, module: &Module, function: Value) -> Rc<Effect> {
        if !self.0.borrow().contains_key(&function) {
            self.summarize_call_graph(module, function);
        }
        self.0.borrow()[&function].clone()
    }

    fn summarize_call_graph(&self, module: &Module, root: Value) {
        let get_new_callees = |function: Value| {
            drop_exceptions(module, function);
            let callees = function.instructions().into_iter().filter_map(Value::callee);
            callees.filter(|it| !it.is_declaration() && !self.0.borrow().contains_key(it)).collect::<Vec<_>>()
        };
        let graph = Dominators::new(root, get_new_callees);
        let calls_earlier = |function: &Value| {
            get_new_callees(*function).into_iter().any(|callee| graph.position(callee) <= graph.position(*function))
        };
        let is_recursive = graph.order.iter().any(calls_earlier);
        self.0.borrow_mut().extend(graph.order.iter().map(|function| (*function, Rc::default())));
        loop {
            let mut has_changed = false;
            for &function in graph.order.iter().rev() {
                let effect = Rc::new(self.summarize_function(module, function));
                has_changed |= self.0.borrow_mut().insert(function, effect.clone()) != Some(effect);
            }
            if !(is_recursive && has_changed) {
                return;
            }
        }
    }

    fn summarize_function(&self, module: &Module, function: Value) -> Effect {
        let mut analysis = PointsTo::default();
        for (position, parameter) in function.parameters().into_iter().enumerate() {
            if parameter.ty().is_pointer() {
                analysis.define(parameter, Pointees::from([Pointee::direct(Root::Parameter(position))]));
            }
        }
        let get_callee_effect = |it: Value| it.is(Opcode::LLVMCall).then(|| self.get_call_effect(module, it));
        let instructions: Vec<_> = function.instructions().into_iter().map(|it| (it, get_callee_effect(it))).collect();
        analysis.has_changed = true;
        while std::mem::take(&mut analysis.has_changed) {
            for (instruction, callee) in &instructions {
                match callee {
                    Some(callee) => analysis.visit_call(*instruction, callee),
                    None => analysis.visit(*instruction),
                }
            }
        }
        // A pointer with no known origin, such as one that was passed in an integer, may point to anything.
        for (instruction, callee) in &instructions {
            let is_untraced = |pointer: Value| {
                pointer.ty().is_pointer() && !pointer.is_constant() && analysis.get_pointees(pointer).is_empty()
            };
            let is_write = match (instruction.address_operand(), callee) {
                (Some(at), _) if is_untraced(instruction.operand(at)) => !instruction.is(Opcode::LLVMLoad),
                (_, Some(callee)) if callee.written_arguments(*instruction).any(is_untraced) => true,
                _ => continue,
            };
            analysis.access(Pointees::from([Pointee::direct(Root::Unknown)]), is_write, None);
        }
        let mut effect = analysis.effect;
        // The call reads a `byval` argument, and the function changes only its own copy.
        for position in (0..function.parameters().len()).filter(|it| function.copied_type(*it).is_some()) {
            effect.accesses.retain(|access| !access.pointee.is_parameter(position));
            let pointee = Pointee::direct(Root::Parameter(position));
            effect.accesses.insert(MemoryAccess { pointee, is_write: false, ty: None });
        }
        effect
    }
}
