//! Types, values and basic blocks.

use super::{Opcode, c_string, copy, ffi, take_message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) ffi::LLVMTypeRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) ffi::LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) ffi::LLVMBasicBlockRef);

/// Where on a function an attribute stands.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Function,
    Parameter(usize),
}

impl Position {
    pub(super) fn index(self) -> u32 {
        match self {
            Position::Function => ffi::LLVMAttributeFunctionIndex,
            Position::Parameter(index) => index as u32 + 1,
        }
    }
}

pub(super) fn chain(first: ffi::LLVMValueRef, next: impl Fn(ffi::LLVMValueRef) -> ffi::LLVMValueRef) -> Vec<Value> {
    std::iter::successors(Value::new(first), |last| Value::new(next(last.0))).collect()
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintTypeToString(self.0))))
    }
}

impl Type {
    pub(super) fn kind(self) -> ffi::LLVMTypeKind {
        llvm!(LLVMGetTypeKind(self.0))
    }

    /// `None` unless it is a pointer.
    pub fn address_space(self) -> Option<u32> {
        (self.kind() == ffi::LLVMTypeKind::LLVMPointerTypeKind).then(|| llvm!(LLVMGetPointerAddressSpace(self.0)))
    }

    pub fn is_single(self) -> bool {
        self.kind() == ffi::LLVMTypeKind::LLVMFloatTypeKind
    }

    pub fn is_real(self) -> bool {
        self.is_single() || self.kind() == ffi::LLVMTypeKind::LLVMDoubleTypeKind
    }

    pub fn is_scalar(self) -> bool {
        self.is_real() || self.address_space().is_some() || self.kind() == ffi::LLVMTypeKind::LLVMIntegerTypeKind
    }

    /// Of a function type.
    pub fn result(self) -> Type {
        Type(llvm!(LLVMGetReturnType(self.0)))
    }

    pub fn constant(self, value: u64) -> Value {
        Value(llvm!(LLVMConstInt(self.0, value, 0)))
    }

    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(llvm!(LLVMGetPoison(self.0)))
    }
}

/// Any value.
impl Value {
    pub(super) fn new(raw: ffi::LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    pub(super) fn context(self) -> ffi::LLVMContextRef {
        llvm!(LLVMGetValueContext(self.0))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        String::from_utf8_lossy(&copy(llvm!(LLVMGetValueName2(self.0, &mut length)), length)).into_owned()
    }

    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn ty(self) -> Type {
        self.assert_not_erased();
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn is_instruction(self) -> bool {
        !llvm!(LLVMIsAInstruction(self.0)).is_null()
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_parameter(self) -> bool {
        !llvm!(LLVMIsAArgument(self.0)).is_null()
    }

    pub fn is_function(self) -> bool {
        !llvm!(LLVMIsAFunction(self.0)).is_null()
    }

    pub fn is_variable(self) -> bool {
        !llvm!(LLVMIsAGlobalVariable(self.0)).is_null()
    }

    pub fn is_variable_in(self, address_space: u16) -> bool {
        self.is_variable() && self.ty().address_space() == Some(address_space.into())
    }

    /// Of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            self.assert_not_erased();
            Some(llvm!(LLVMGetInstructionOpcode(self.0)))
        } else {
            (!llvm!(LLVMIsAConstantExpr(self.0)).is_null()).then(|| llvm!(LLVMGetConstOpcode(self.0)))
        }
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn as_integer(self) -> Option<u64> {
        (!llvm!(LLVMIsAConstantInt(self.0)).is_null()).then(|| llvm!(LLVMConstIntGetZExtValue(self.0)))
    }

    pub fn as_signed(self) -> Option<i64> {
        self.as_integer().map(|_| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    pub fn as_bytes(self) -> Option<Vec<u8>> {
        let mut length = 0;
        let is_string = !llvm!(LLVMIsAConstantDataArray(self.0)).is_null() && llvm!(LLVMIsConstantString(self.0)) != 0;
        is_string.then(|| copy(llvm!(LLVMGetAsString(self.0, &mut length)), length))
    }

    pub fn operands(self) -> Vec<Value> {
        self.assert_not_erased();
        let count = if llvm!(LLVMIsAUser(self.0)).is_null() { 0 } else { llvm!(LLVMGetNumOperands(self.0)) };
        (0..count as u32).filter_map(|index| Value::new(llvm!(LLVMGetOperand(self.0, index)))).collect()
    }

    pub fn operand(self, index: usize) -> Value {
        self.assert_not_erased();
        Value(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn set_operand(self, index: usize, value: Value) {
        self.assert_not_erased();
        value.assert_not_erased();
        llvm!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// Each once.
    pub fn users(self) -> Vec<Value> {
        self.assert_not_erased();
        let (mut users, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let mut next = llvm!(LLVMGetFirstUse(self.0));
        while !next.is_null() {
            users.extend(Some(Value(llvm!(LLVMGetUser(next)))).filter(|user| seen.insert(*user)));
            next = llvm!(LLVMGetNextUse(next));
        }
        users
    }

    pub fn is_used(self) -> bool {
        !llvm!(LLVMGetFirstUse(self.0)).is_null()
    }

    pub fn replace_uses(self, with: Value) {
        self.assert_not_erased();
        with.assert_not_erased();
        llvm!(LLVMReplaceAllUsesWith(self.0, with.0));
    }

    /// Removes an unused instruction, function or variable.
    pub fn erase(self) {
        if self.is_function() {
            llvm!(LLVMDeleteFunction(self.0));
        } else if self.is_variable() {
            llvm!(LLVMDeleteGlobal(self.0));
        } else {
            self.erase_instruction();
        }
    }

    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        self.erase();
    }

    /// The pointer that offsets and casts start from.
    pub fn base(self) -> Value {
        match self.opcode() {
            Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast) => self.operand(0).base(),
            Some(Opcode::LLVMCall) if self.calls_one_of("llvm.ptrmask") => self.operand(0).base(),
            _ => self,
        }
    }

    /// Of a constant pointer.
    pub fn cast_to(self, ty: Type) -> Value {
        Value(llvm!(LLVMConstPointerCast(self.0, ty.0)))
    }

    pub fn alignment(self) -> u64 {
        llvm!(LLVMGetAlignment(self.0)).into()
    }

    pub fn set_alignment(self, bytes: u64) {
        llvm!(LLVMSetAlignment(self.0, bytes as u32));
    }
}

/// Instructions.
impl Value {
    pub fn block(self) -> Block {
        self.assert_not_erased();
        Block(llvm!(LLVMGetInstructionParent(self.0)))
    }

    pub fn next(self) -> Option<Value> {
        self.assert_not_erased();
        Value::new(llvm!(LLVMGetNextInstruction(self.0)))
    }

    /// What a call calls, be it a function or not.
    pub fn called(self) -> Option<Value> {
        self.is(Opcode::LLVMCall).then(|| Value(llvm!(LLVMGetCalledValue(self.0))))
    }

    pub fn callee(self) -> Option<Value> {
        self.called().filter(|called| called.is_function())
    }

    pub fn calls(self, name: &str) -> bool {
        self.callee().is_some_and(|callee| callee.name() == name)
    }

    pub fn calls_one_of(self, prefix: &str) -> bool {
        self.callee().is_some_and(|callee| callee.name().starts_with(prefix))
    }

    pub fn is_indirect_call(self) -> bool {
        self.called().is_some_and(|called| !called.is_function() && llvm!(LLVMIsAInlineAsm(called.0)).is_null())
    }

    /// The function type that a call expects.
    pub fn call_type(self) -> Type {
        Type(llvm!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..llvm!(LLVMGetNumArgOperands(self.0)) as usize).map(|index| self.operand(index)).collect()
    }

    /// Which operand is the address, if this reads or writes memory at one.
    pub fn address_operand(self) -> Option<usize> {
        match self.opcode()? {
            Opcode::LLVMLoad | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(0),
            Opcode::LLVMStore => Some(1),
            _ => None,
        }
    }

    pub fn is_volatile(self) -> bool {
        self.address_operand().is_some() && llvm!(LLVMGetVolatile(self.0)) != 0
    }

    pub fn is_atomic(self) -> bool {
        self.is_instruction() && llvm!(LLVMIsAtomic(self.0)) != 0
    }

    pub fn is_atomic_sum(self) -> bool {
        use ffi::LLVMAtomicRMWBinOp::{LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpFAdd, LLVMAtomicRMWBinOpUIncWrap};
        self.is(Opcode::LLVMAtomicRMW)
            && matches!(
                llvm!(LLVMGetAtomicRMWBinOp(self.0)),
                LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpFAdd | LLVMAtomicRMWBinOpUIncWrap
            )
    }

    /// Whether a sum, difference, product or shift cannot wrap, or an `or` is in effect such a sum.
    pub fn is_exact_signed(self) -> bool {
        0 != if self.is(Opcode::LLVMOr) { llvm!(LLVMGetIsDisjoint(self.0)) } else { llvm!(LLVMGetNSW(self.0)) }
    }

    pub fn is_exact_unsigned(self) -> bool {
        0 != if self.is(Opcode::LLVMOr) { llvm!(LLVMGetIsDisjoint(self.0)) } else { llvm!(LLVMGetNUW(self.0)) }
    }

    /// Of a zero extension's operand.
    pub fn is_not_negative(self) -> bool {
        llvm!(LLVMGetNNeg(self.0)) != 0
    }

    /// What a `getelementptr`'s first index counts.
    pub fn element_type(self) -> Type {
        Type(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    pub fn allocated_type(self) -> Type {
        Type(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// The block from which a phi takes an operand.
    pub fn incoming_block(self, index: usize) -> Block {
        Block(llvm!(LLVMGetIncomingBlock(self.0, index as u32)))
    }

    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    pub(super) fn loop_metadata_kind(self) -> u32 {
        let name = "llvm.loop";
        llvm!(LLVMGetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as u32))
    }

    /// Of the branch that ends a loop. One that LLVM has unrolled has them.
    pub fn has_loop_directions(self) -> bool {
        !llvm!(LLVMGetMetadata(self.0, self.loop_metadata_kind())).is_null()
    }

    pub fn fast_math_flags(self) -> Option<u32> {
        (llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0).then(|| llvm!(LLVMGetFastMathFlags(self.0)))
    }

    pub fn add_fast_math_flags(self, flags: u32) {
        llvm!(LLVMSetFastMathFlags(self.0, flags | llvm!(LLVMGetFastMathFlags(self.0))));
    }
}

/// Functions and global variables.
impl Value {
    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.0)) != 0
    }

    pub fn is_internal(self) -> bool {
        use ffi::LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
        matches!(llvm!(LLVMGetLinkage(self.0)), LLVMInternalLinkage | LLVMPrivateLinkage)
    }

    pub fn set_internal(self, internal: bool) {
        use ffi::LLVMLinkage::{LLVMExternalLinkage, LLVMInternalLinkage};
        if internal != self.is_internal() || !internal {
            llvm!(LLVMSetLinkage(self.0, if internal { LLVMInternalLinkage } else { LLVMExternalLinkage }));
        }
    }

    /// Other objects of its program or shared library can name it, but nothing beyond.
    pub fn hide(self) {
        llvm!(LLVMSetVisibility(self.0, ffi::LLVMVisibility::LLVMHiddenVisibility));
    }

    /// The function's type, or that of the variable's contents.
    pub fn value_type(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.0)))
    }

    pub fn initialiser(self) -> Option<Value> {
        if self.is_variable() { Value::new(llvm!(LLVMGetInitializer(self.0))) } else { None }
    }

    pub fn set_initialiser(self, value: Value) {
        llvm!(LLVMSetInitializer(self.0, value.0));
    }

    pub fn is_constant_variable(self) -> bool {
        self.is_variable() && llvm!(LLVMIsGlobalConstant(self.0)) != 0
    }

    pub fn set_externally_initialised(self) {
        llvm!(LLVMSetExternallyInitialized(self.0, 1));
    }

    pub fn parameters(self) -> Vec<Value> {
        chain(llvm!(LLVMGetFirstParam(self.0)), |last| llvm!(LLVMGetNextParam(last)))
    }

    pub fn entry(self) -> Block {
        Block(llvm!(LLVMGetFirstBasicBlock(self.0)))
    }

    pub fn blocks(self) -> Vec<Block> {
        let block = |raw: ffi::LLVMBasicBlockRef| (!raw.is_null()).then_some(Block(raw));
        std::iter::successors(block(self.entry().0), |last| block(llvm!(LLVMGetNextBasicBlock(last.0)))).collect()
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    pub fn append_block(self, name: &str) -> Block {
        Block(llvm!(LLVMAppendBasicBlockInContext(self.context(), self.0, c_string(name).as_ptr())))
    }

    /// Moves all of another function's blocks to the end of this one, and with them its description.
    pub fn take_body(self, from: Value) {
        llvm!(LLVMSetSubprogram(self.0, llvm!(LLVMGetSubprogram(from.0))));
        llvm!(LLVMSetSubprogram(from.0, std::ptr::null_mut()));
        for block in from.blocks() {
            llvm!(LLVMRemoveBasicBlockFromParent(block.0));
            llvm!(LLVMAppendExistingBasicBlock(self.0, block.0));
        }
    }

    pub fn has_attribute(self, at: Position, name: &str) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.0, at.index(), attribute_kind(name))).is_null()
    }

    /// An attribute that LLVM itself defines. `memory` is given as `memory(none)`.
    pub fn add_attribute(self, at: Position, name: &str) {
        let attribute = llvm!(LLVMCreateEnumAttribute(self.context(), attribute_kind(name), 0));
        llvm!(LLVMAddAttributeAtIndex(self.0, at.index(), attribute));
    }

    pub fn remove_attribute(self, at: Position, name: &str) {
        llvm!(LLVMRemoveEnumAttributeAtIndex(self.0, at.index(), attribute_kind(name)));
    }

    pub fn has_text_attribute(self, key: &str) -> bool {
        let (name, length) = (key.as_ptr().cast(), key.len() as u32);
        !llvm!(LLVMGetStringAttributeAtIndex(self.0, Position::Function.index(), name, length)).is_null()
    }

    pub fn set_text_attribute(self, key: &str, value: &str) {
        let (keys, values) = (key.len() as u32, value.len() as u32);
        let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
        let attribute = llvm!(LLVMCreateStringAttribute(self.context(), key, keys, value, values));
        llvm!(LLVMAddAttributeAtIndex(self.0, Position::Function.index(), attribute));
    }

    pub fn always_inline(self) {
        self.remove_attribute(Position::Function, "optnone");
        self.remove_attribute(Position::Function, "noinline");
        self.add_attribute(Position::Function, "alwaysinline");
    }
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

impl Block {
    pub fn function(self) -> Value {
        Value(llvm!(LLVMGetBasicBlockParent(self.0)))
    }

    pub fn instructions(self) -> Vec<Value> {
        chain(llvm!(LLVMGetFirstInstruction(self.0)), |last| llvm!(LLVMGetNextInstruction(last)))
    }

    pub fn terminator(self) -> Value {
        Value(llvm!(LLVMGetBasicBlockTerminator(self.0)))
    }

    pub fn successors(self) -> Vec<Block> {
        let terminator = self.terminator().0;
        (0..llvm!(LLVMGetNumSuccessors(terminator))).map(|at| Block(llvm!(LLVMGetSuccessor(terminator, at)))).collect()
    }

    /// A new, empty block just before this one. Before the entry, it becomes the entry.
    pub fn insert_before(self, name: &str) -> Block {
        Block(llvm!(LLVMInsertBasicBlockInContext(self.function().context(), self.0, c_string(name).as_ptr())))
    }

    /// Sends the branches that lead here to `other`.
    pub fn redirect_branches(self, other: Block) {
        let (this, other) = (Value(llvm!(LLVMBasicBlockAsValue(self.0))), Value(llvm!(LLVMBasicBlockAsValue(other.0))));
        for branch in this.users() {
            for (index, _) in branch.operands().into_iter().enumerate().filter(|(_, operand)| *operand == this) {
                branch.set_operand(index, other);
            }
        }
    }
}
