//! Tombstones for erased instructions.
//!
//! Erasing unlinks an instruction, and frees it only with its context. A stale handle therefore never dangles and never
//! equals the handle of a newer value, and using it is an assertion failure.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Value, ffi};

thread_local! {
    /// A context is used only by the thread that created it.
    static TOMBSTONES: RefCell<HashMap<ffi::LLVMContextRef, Vec<Value>>> = RefCell::default();
}

impl Value {
    fn is_erased(self) -> bool {
        self.is_instruction() && llvm!(LLVMGetInstructionParent(self.0)).is_null()
    }

    #[track_caller]
    pub(super) fn assert_not_erased(self) {
        assert!(!self.is_erased(), "an LLVM instruction is used after it was erased");
    }

    #[track_caller]
    pub(super) fn erase_instruction(self) {
        self.assert_not_erased();
        for index in 0..llvm!(LLVMGetNumOperands(self.0)) as u32 {
            llvm!(LLVMSetOperand(self.0, index, std::ptr::null_mut()));
        }
        assert!(!self.is_used(), "an LLVM instruction is erased while it has uses");
        if !self.ty().is_void() {
            // Debug records refer to a value without counting as uses.
            self.replace_uses(self.ty().poison());
        }
        llvm!(LLVMInstructionRemoveFromParent(self.0));
        TOMBSTONES.with_borrow_mut(|tombstones| tombstones.entry(self.context()).or_default().push(self));
    }
}

/// Frees the instructions that were erased in `context`, which is about to be disposed.
pub(super) fn free_tombstones(context: ffi::LLVMContextRef) {
    let instructions = TOMBSTONES.try_with(|tombstones| tombstones.borrow_mut().remove(&context));
    for instruction in instructions.into_iter().flatten().flatten() {
        if llvm!(LLVMGetFirstUse(instruction.0)).is_null() {
            llvm!(LLVMDeleteInstruction(instruction.0));
        }
    }
}

#[test]
#[should_panic(expected = "used after it was erased")]
fn use_of_erased_instruction_panics() {
    let module = super::Module::parse("define void @f(i32 %x) {\n %sum = add i32 %x, 1\n ret void\n}").unwrap();
    let sum = module.function("f").unwrap().entry().first();
    sum.erase();
    module.verify().unwrap();
    sum.operand(0);
}
