//! What it takes to make kernels out of another compiler's IR.

use std::ffi::c_char;
use std::ptr::null_mut;

use super::{Block, Builder, Module, Opcode, Position, Predicate, RealPredicate, Type, Update, Value, c_string, ffi};

const UNNAMED: *const c_char = c"".as_ptr();
const RELAXED: ffi::LLVMAtomicOrdering = ffi::LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic;
const PTX_KERNEL: u32 = 71;

impl Type {
    /// `None` unless it is an integer.
    pub fn bits(self) -> Option<u32> {
        (self.kind() == ffi::LLVMTypeKind::LLVMIntegerTypeKind).then(|| llvm!(LLVMGetIntTypeWidth(self.0)))
    }

    pub fn is_pointer(self) -> bool {
        self.address_space().is_some()
    }

    pub fn is_void(self) -> bool {
        self.kind() == ffi::LLVMTypeKind::LLVMVoidTypeKind
    }

    /// A real of more than 64 bits.
    pub fn is_extended(self) -> bool {
        matches!(self.kind(), ffi::LLVMTypeKind::LLVMX86_FP80TypeKind | ffi::LLVMTypeKind::LLVMFP128TypeKind)
    }

    pub fn is_structure(self) -> bool {
        self.kind() == ffi::LLVMTypeKind::LLVMStructTypeKind
    }

    /// `None` unless it is an array.
    pub fn get_array_length(self) -> Option<u64> {
        (self.kind() == ffi::LLVMTypeKind::LLVMArrayTypeKind).then(|| llvm!(LLVMGetArrayLength2(self.0)))
    }

    pub fn is_sized(self) -> bool {
        llvm!(LLVMTypeIsSized(self.0)) != 0
    }

    /// Of a function type.
    pub fn is_variadic(self) -> bool {
        llvm!(LLVMIsFunctionVarArg(self.0)) != 0
    }

    /// A structure's field, or the element of an array or a vector.
    pub fn part(self, index: u32) -> Type {
        Type(match self.is_structure() {
            true => llvm!(LLVMStructGetTypeAtIndex(self.0, index)),
            false => llvm!(LLVMGetElementType(self.0)),
        })
    }

    pub fn array(self, length: u64) -> Type {
        Type(llvm!(LLVMArrayType2(self.0, length)))
    }

    pub fn real(self, value: f64) -> Value {
        Value(llvm!(LLVMConstReal(self.0, value)))
    }

    pub fn signed(self, value: i64) -> Value {
        Value(llvm!(LLVMConstInt(self.0, value as u64, 1)))
    }
}

impl Value {
    pub fn previous(self) -> Option<Value> {
        self.assert_not_erased();
        Value::new(llvm!(LLVMGetPreviousInstruction(self.0)))
    }

    pub fn is_alias(self) -> bool {
        !llvm!(LLVMIsAGlobalAlias(self.0)).is_null()
    }

    pub fn predicate(self) -> Predicate {
        llvm!(LLVMGetICmpPredicate(self.0))
    }

    pub fn real_predicate(self) -> RealPredicate {
        llvm!(LLVMGetFCmpPredicate(self.0))
    }

    /// What a conditional branch tests.
    pub fn condition(self) -> Option<Value> {
        (self.is(Opcode::LLVMBr) && llvm!(LLVMIsConditional(self.0)) != 0)
            .then(|| Value(llvm!(LLVMGetCondition(self.0))))
    }

    pub fn set_successor(self, index: usize, block: Block) {
        llvm!(LLVMSetSuccessor(self.0, index as u32, block.0));
    }

    pub fn set_exact_signed(self) {
        llvm!(LLVMSetNSW(self.0, 1));
    }

    /// Of a load or a store.
    pub fn make_atomic(self) {
        llvm!(LLVMSetOrdering(self.0, RELAXED));
    }

    /// The type that `byval` gives a parameter.
    pub fn copied_type(self, parameter: usize) -> Option<Type> {
        let kind = super::value::attribute_kind("byval");
        let attribute = llvm!(LLVMGetEnumAttributeAtIndex(self.0, Position::Parameter(parameter).index(), kind));
        (!attribute.is_null()).then(|| Type(llvm!(LLVMGetTypeAttributeValue(attribute))))
    }

    /// This file has the program's one definition of it.
    pub fn is_external(self) -> bool {
        llvm!(LLVMGetLinkage(self.0)) == ffi::LLVMLinkage::LLVMExternalLinkage
    }

    pub fn make_kernel(self) {
        llvm!(LLVMSetFunctionCallConv(self.0, PTX_KERNEL));
    }

    /// A function or a variable is then kept or dropped by itself.
    pub fn leave_group(self) {
        llvm!(LLVMSetComdat(self.0, null_mut()));
    }

    /// Drops what ties a function or a variable to the host's processor, linker and exceptions.
    pub fn make_portable(self) {
        llvm!(LLVMSetSection(self.0, c"".as_ptr()));
        llvm!(LLVMSetVisibility(self.0, ffi::LLVMVisibility::LLVMDefaultVisibility));
        if !self.is_function() {
            return;
        }
        if llvm!(LLVMHasPersonalityFn(self.0)) != 0 {
            llvm!(LLVMSetPersonalityFn(self.0, null_mut()));
        }
        for name in ["optnone", "noinline", "uwtable", "ssp", "sspstrong", "sspreq"] {
            self.remove_attribute(Position::Function, name);
        }
        for key in ["target-cpu", "target-features", "tune-cpu", "frame-pointer", "min-legal-vector-width"] {
            let index = Position::Function.index();
            llvm!(LLVMRemoveStringAttributeAtIndex(self.0, index, key.as_ptr().cast(), key.len() as u32));
        }
    }
}

impl Block {
    pub fn name(self) -> String {
        Value(llvm!(LLVMBasicBlockAsValue(self.0))).name()
    }

    pub fn first(self) -> Value {
        Value(llvm!(LLVMGetFirstInstruction(self.0)))
    }

    pub fn predecessors(self) -> Vec<Block> {
        let branches = Value(llvm!(LLVMBasicBlockAsValue(self.0))).users();
        branches.into_iter().filter(|user| user.is_instruction()).map(Value::block).collect()
    }

    pub fn move_after(self, other: Block) {
        llvm!(LLVMMoveBasicBlockAfter(self.0, other.0));
    }

    pub fn move_to(self, function: Value) {
        llvm!(LLVMRemoveBasicBlockFromParent(self.0));
        llvm!(LLVMAppendExistingBasicBlock(function.0, self.0));
    }
}

impl Module {
    /// A copy whose types and constants are this one's, so that instructions can be copied between them. Its handles
    /// die with this module.
    pub fn twin(&self) -> std::mem::ManuallyDrop<Module> {
        let raw = llvm!(LLVMCloneModule(self.raw));
        std::mem::ManuallyDrop::new(Module { raw, context: self.context, errors: Box::default() })
    }

    pub fn set_target(&self, triple: &str, layout: &str) {
        llvm!(LLVMSetTarget(self.raw, c_string(triple).as_ptr()));
        llvm!(LLVMSetDataLayout(self.raw, c_string(layout).as_ptr()));
    }

    /// Replaces the module's own assembler text.
    pub fn set_assembly(&self, text: &str) {
        llvm!(LLVMSetModuleInlineAsm2(self.raw, text.as_ptr().cast(), text.len()));
    }

    pub fn append_assembly(&self, text: &str) {
        llvm!(LLVMAppendModuleInlineAsm(self.raw, text.as_ptr().cast(), text.len()));
    }

    pub fn aliases(&self) -> Vec<Value> {
        super::value::chain(llvm!(LLVMGetFirstGlobalAlias(self.raw)), |last| llvm!(LLVMGetNextGlobalAlias(last)))
    }

    pub fn real(&self, bytes: u64) -> Type {
        Type(if bytes == 4 {
            llvm!(LLVMFloatTypeInContext(self.context))
        } else {
            llvm!(LLVMDoubleTypeInContext(self.context))
        })
    }

    pub fn offset_of(&self, structure: Type, field: u32) -> u64 {
        llvm!(LLVMOffsetOfElement(llvm!(LLVMGetModuleDataLayout(self.raw)), structure.0, field))
    }

    /// A private constant that holds these bytes and a NUL.
    pub fn text_constant(&self, bytes: &[u8]) -> Value {
        let constant = self.add_constant("text", bytes.len() as u64 + 1, 0);
        constant.set_initialiser(self.bytes(&[bytes, b"\0"].concat()));
        llvm!(LLVMSetLinkage(constant.0, ffi::LLVMLinkage::LLVMPrivateLinkage));
        constant
    }

    /// An internal variable with no first value.
    pub fn add_variable(&self, name: &str, ty: Type, address_space: u32) -> Value {
        let variable =
            Value(llvm!(LLVMAddGlobalInAddressSpace(self.raw, ty.0, c_string(name).as_ptr(), address_space)));
        variable.set_initialiser(Value(llvm!(LLVMGetUndef(ty.0))));
        variable.set_internal(true);
        variable
    }

    /// Moves what precedes an instruction in its block to a new block, which it gives. That takes the branches.
    pub fn split_before(&self, instruction: Value) -> Block {
        let tail = instruction.block();
        let head = tail.insert_before("");
        tail.redirect_branches(head);
        let builder = self.at_end(head);
        while tail.first() != instruction {
            builder.move_here(tail.first());
        }
        builder.jump(tail);
        head
    }

    /// No other block may branch to them, but their successors' phis may name them.
    pub fn erase_blocks(&self, blocks: &[Block]) {
        let doomed: std::collections::HashSet<_> = blocks.iter().copied().collect();
        let successors = blocks.iter().flat_map(|block| block.successors()).filter(|next| !doomed.contains(next));
        for next in successors.collect::<Vec<_>>() {
            for phi in next.instructions().into_iter().take_while(|it| it.is(Opcode::LLVMPHI)) {
                let fresh = self.before(phi).phi(phi.ty());
                let incoming =
                    phi.operands().into_iter().enumerate().map(|(at, value)| (value, phi.incoming_block(at)));
                incoming.filter(|(_, from)| !doomed.contains(from)).for_each(|(it, from)| fresh.add_incoming(it, from));
                phi.replace(fresh);
            }
        }
        for instruction in blocks.iter().flat_map(|block| block.instructions()) {
            if instruction.is_used() {
                instruction.replace_uses(instruction.ty().poison());
            }
            instruction.erase();
        }
        for block in blocks {
            llvm!(LLVMDeleteBasicBlock(block.0));
        }
    }

    /// Makes an `invoke` a call, after which nothing catches.
    pub fn ignore_exceptions_of(&self, invoke: Value) -> Value {
        let (builder, arguments) = (self.before(invoke), invoke.arguments());
        let (first, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        let callee = llvm!(LLVMGetCalledValue(invoke.0));
        let call = Value(llvm!(LLVMBuildCall2(builder.raw, invoke.call_type().0, callee, first, count, UNNAMED)));
        for index in 0..=count {
            let mut attributes = vec![null_mut(); llvm!(LLVMGetCallSiteAttributeCount(invoke.0, index)) as usize];
            llvm!(LLVMGetCallSiteAttributes(invoke.0, index, attributes.as_mut_ptr()));
            attributes.into_iter().for_each(|attribute| llvm!(LLVMAddCallSiteAttribute(call.0, index, attribute)));
        }
        builder.jump(Block(llvm!(LLVMGetNormalDest(invoke.0))));
        invoke.replace(call);
        call
    }
}

impl Builder<'_> {
    /// Between integers of any widths.
    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.raw, value.0, to.0, signed.into(), UNNAMED)))
    }

    pub fn compare_reals(&self, predicate: RealPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn extract(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED)))
    }

    pub fn copy_bytes(&self, to: Value, from: Value, bytes: Value) {
        llvm!(LLVMBuildMemCpy(self.raw, to.0, 1, from.0, 1, bytes.0));
    }

    /// Gives the old value.
    pub fn update_atomically(&self, update: Update, address: Value, value: Value) -> Value {
        Value(llvm!(LLVMBuildAtomicRMW(self.raw, update, address.0, value.0, RELAXED, 0)))
    }

    /// Gives the old value, and whether it was the expected one.
    pub fn swap_if(&self, address: Value, expected: Value, new: Value) -> (Value, Value) {
        let pair = Value(llvm!(LLVMBuildAtomicCmpXchg(self.raw, address.0, expected.0, new.0, RELAXED, RELAXED, 0)));
        (self.extract(pair, 0), self.extract(pair, 1))
    }

    pub fn give(&self, result: Value) {
        llvm!(LLVMBuildRet(self.raw, result.0));
    }

    pub fn unreachable(&self) {
        llvm!(LLVMBuildUnreachable(self.raw));
    }
}
