//! Makes instructions.

use std::ffi::c_char;

use super::{Block, Module, Opcode, Predicate, Type, Value, ffi};

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder<'m> {
    pub(super) raw: ffi::LLVMBuilderRef,
    module: &'m Module,
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}

impl Module {
    fn builder(&self) -> Builder<'_> {
        Builder { raw: llvm!(LLVMCreateBuilderInContext(self.context)), module: self }
    }

    pub fn at_end(&self, block: Block) -> Builder<'_> {
        let builder = self.builder();
        llvm!(LLVMPositionBuilderAtEnd(builder.raw, block.0));
        builder
    }

    pub fn before(&self, instruction: Value) -> Builder<'_> {
        instruction.assert_not_erased();
        let builder = self.builder();
        llvm!(LLVMPositionBuilderBefore(builder.raw, instruction.0));
        builder
    }

    pub fn at_entry(&self, function: Value) -> Builder<'_> {
        self.before(Value(llvm!(LLVMGetFirstInstruction(function.entry().0))))
    }

    /// At the first place where a parameter's or an instruction's value may be used.
    pub fn after(&self, value: Value) -> Builder<'_> {
        if value.is_parameter() {
            return self.at_entry(Value(llvm!(LLVMGetParamParent(value.0))));
        }
        let mut following = std::iter::successors(value.next(), |last| last.next());
        following
            .find(|next| !next.is(Opcode::LLVMPHI))
            .map_or_else(|| self.at_end(value.block()), |at| self.before(at))
    }

    /// At the place where an instruction reads its operand, which for a phi is in another block.
    pub fn at_use(&self, user: Value, operand: usize) -> Builder<'_> {
        self.before(if user.is(Opcode::LLVMPHI) { user.incoming_block(operand).terminator() } else { user })
    }
}

impl Builder<'_> {
    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(self.raw, opcode, left.0, right.0, UNNAMED)))
    }

    pub fn negate(&self, real: Value) -> Value {
        Value(llvm!(LLVMBuildFNeg(self.raw, real.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.raw, condition.0, yes.0, no.0, UNNAMED)))
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildPhi(self.raw, ty.0, UNNAMED)))
    }

    pub fn alloca(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildAlloca(self.raw, ty.0, UNNAMED)))
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.raw, ty.0, address.0, UNNAMED)))
    }

    pub fn store(&self, value: Value, address: Value) {
        llvm!(LLVMBuildStore(self.raw, value.0, address.0));
    }

    /// The address of an array's element.
    pub fn element(&self, ty: Type, array: Value, mut index: Value) -> Value {
        Value(llvm!(LLVMBuildInBoundsGEP2(self.raw, ty.0, array.0, &mut index.0, 1, UNNAMED)))
    }

    pub fn offset(&self, address: Value, bytes: u64) -> Value {
        self.element(self.module.int(8), address, self.module.int(64).constant(bytes))
    }

    /// Unlike [`Self::offset`], this may pass outside the object.
    pub fn displace(&self, address: Value, mut bytes: Value) -> Value {
        Value(llvm!(LLVMBuildGEP2(self.raw, self.module.int(8).0, address.0, &mut bytes.0, 1, UNNAMED)))
    }

    pub fn field(&self, structure: Type, address: Value, index: usize) -> Value {
        Value(llvm!(LLVMBuildStructGEP2(self.raw, structure.0, address.0, index as u32, UNNAMED)))
    }

    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let (first, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(llvm!(LLVMBuildCall2(self.raw, function.value_type().0, function.0, first, count, UNNAMED)))
    }

    /// Calls a function, declared first if need be with the arguments' types.
    pub fn call_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        self.call(self.module.declare(name, result, &parameters), arguments)
    }

    pub fn jump(&self, to: Block) {
        llvm!(LLVMBuildBr(self.raw, to.0));
    }

    pub fn branch(&self, condition: Value, yes: Block, no: Block) {
        llvm!(LLVMBuildCondBr(self.raw, condition.0, yes.0, no.0));
    }

    pub fn switch(&self, value: Value, otherwise: Block, cases: &[(u64, Block)]) {
        let switch = llvm!(LLVMBuildSwitch(self.raw, value.0, otherwise.0, cases.len() as u32));
        for (case, block) in cases {
            llvm!(LLVMAddCase(switch, value.ty().constant(*case).0, block.0));
        }
    }

    pub fn leave(&self) {
        llvm!(LLVMBuildRetVoid(self.raw));
    }

    pub fn move_here(&self, instruction: Value) {
        let line = llvm!(LLVMInstructionGetDebugLoc(instruction.0));
        llvm!(LLVMInstructionRemoveFromParent(instruction.0));
        llvm!(LLVMInsertIntoBuilder(self.raw, instruction.0));
        llvm!(LLVMInstructionSetDebugLoc(instruction.0, line));
    }

    /// An instruction that does what another does, or a constant expression or aggregate, with other operands.
    pub fn copy(&self, original: Value, operands: &[Value]) -> Value {
        if original.is_instruction() {
            let copy = Value(llvm!(LLVMInstructionClone(original.0)));
            llvm!(LLVMInsertIntoBuilder(self.raw, copy.0));
            operands.iter().enumerate().for_each(|(index, operand)| copy.set_operand(index, *operand));
            return copy;
        }
        match (original.opcode(), operands) {
            (Some(Opcode::LLVMGetElementPtr), [base, indices @ ..]) => {
                let (first, count) = (indices.as_ptr().cast_mut().cast(), indices.len() as u32);
                Value(llvm!(LLVMBuildGEP2(self.raw, original.element_type().0, base.0, first, count, UNNAMED)))
            }
            (Some(opcode), [value]) => self.cast(opcode, *value, original.ty()),
            (Some(opcode), [left, right]) => self.binary(opcode, *left, *right),
            _ => operands.iter().enumerate().fold(original.ty().poison(), |whole, (index, part)| {
                Value(llvm!(LLVMBuildInsertValue(self.raw, whole.0, part.0, index as u32, UNNAMED)))
            }),
        }
    }
}
