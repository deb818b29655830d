//! A module with a context of its own, and the machines that compile it.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Once;

use super::value::chain;
use super::{Error, Type, Value, c_string, copy, ffi, take_message};

pub struct Module {
    pub(super) raw: ffi::LLVMModuleRef,
    pub(super) context: ffi::LLVMContextRef,
    /// What LLVM has reported to the context. Its address is with LLVM, hence the box.
    pub(super) errors: Box<RefCell<String>>,
}

extern "C" fn collect(info: ffi::LLVMDiagnosticInfoRef, errors: *mut c_void) {
    if llvm!(LLVMGetDiagInfoSeverity(info)) == ffi::LLVMDiagnosticSeverity::LLVMDSError {
        // SAFETY: the module registered its own box, which outlives the context.
        let errors = unsafe { &*errors.cast::<RefCell<String>>() };
        errors.borrow_mut().push_str(&(take_message(llvm!(LLVMGetDiagInfoDescription(info))) + "\n"));
    }
}

impl Default for Module {
    fn default() -> Module {
        super::job::catch_fatal_errors();
        let context = llvm!(LLVMContextCreate());
        let errors = Box::<RefCell<String>>::default();
        llvm!(LLVMContextSetDiagnosticHandler(context, Some(collect), (&raw const *errors).cast_mut().cast()));
        Module { raw: llvm!(LLVMModuleCreateWithNameInContext(c"fortlift".as_ptr(), context)), context, errors }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        super::erased::free_tombstones(self.context);
        llvm!(LLVMContextDispose(self.context));
    }
}

fn buffer(bytes: &[u8]) -> ffi::LLVMMemoryBufferRef {
    llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr()))
}

fn take_buffer(buffer: ffi::LLVMMemoryBufferRef) -> Vec<u8> {
    let bytes = copy(llvm!(LLVMGetBufferStart(buffer)), llvm!(LLVMGetBufferSize(buffer)));
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

impl Module {
    /// From bitcode or text.
    pub fn parse(source: impl AsRef<[u8]>) -> Result<Module, Error> {
        let mut module = Module::default();
        let parsed = module.parse_beside(source.as_ref())?;
        llvm!(LLVMDisposeModule(std::mem::replace(&mut module.raw, parsed)));
        Ok(module)
    }

    fn parse_beside(&self, source: &[u8]) -> Result<ffi::LLVMModuleRef, Error> {
        let (source, mut parsed, mut message) = (buffer(source), null_mut(), null_mut());
        let failed = llvm!(LLVMParseIRInContext2(self.context, source, &mut parsed, &mut message)) != 0;
        llvm!(LLVMDisposeMemoryBuffer(source));
        if failed { Err(Error(take_message(message))) } else { Ok(parsed) }
    }

    /// Links in bitcode or text.
    pub fn link(&self, source: impl AsRef<[u8]>) -> Result<(), Error> {
        self.link_parsed(self.parse_beside(source.as_ref())?)
    }

    /// Links in those functions of a bitcode library that this module calls. The rest is never read.
    pub fn link_library(&self, bitcode: &[u8]) -> Result<(), Error> {
        let mut library = null_mut();
        self.check(llvm!(LLVMGetBitcodeModuleInContext2(self.context, buffer(bitcode), &mut library)) != 0)?;
        for function in chain(llvm!(LLVMGetFirstFunction(library)), |last| llvm!(LLVMGetNextFunction(last))) {
            if !function.is_declaration() && !function.is_internal() {
                llvm!(LLVMSetLinkage(function.0, ffi::LLVMLinkage::LLVMLinkOnceODRLinkage));
            }
        }
        self.link_parsed(library)
    }

    fn link_parsed(&self, other: ffi::LLVMModuleRef) -> Result<(), Error> {
        llvm!(LLVMSetTarget(other, llvm!(LLVMGetTarget(self.raw))));
        llvm!(LLVMSetDataLayout(other, llvm!(LLVMGetDataLayoutStr(self.raw))));
        self.check(llvm!(LLVMLinkModules2(self.raw, other)) != 0)
    }

    fn check(&self, failed: bool) -> Result<(), Error> {
        let errors = self.errors.take();
        if failed || !errors.is_empty() { Err(Error(errors)) } else { Ok(()) }
    }

    pub fn verify(&self) -> Result<(), Error> {
        let (action, mut message) = (ffi::LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        let failed = llvm!(LLVMVerifyModule(self.raw, action, &mut message)) != 0;
        let message = take_message(message);
        if failed { Err(Error(message)) } else { Ok(()) }
    }

    /// The first that [`Self::verify`] would refuse.
    pub fn invalid_function(&self) -> Option<Value> {
        let action = ffi::LLVMVerifierFailureAction::LLVMReturnStatusAction;
        self.definitions().into_iter().find(|function| llvm!(LLVMVerifyFunction(function.0, action)) != 0)
    }

    pub fn retarget(&self, machine: &Machine) {
        llvm!(LLVMSetTarget(self.raw, c_string(machine.triple).as_ptr()));
        let layout = llvm!(LLVMCreateTargetDataLayout(machine.raw));
        llvm!(LLVMSetModuleDataLayout(self.raw, layout));
        llvm!(LLVMDisposeTargetData(layout));
    }

    /// Verifies the module first, since passes crash on bad IR.
    pub fn run_passes(&self, pipeline: &str, machine: &Machine) -> Result<(), Error> {
        self.verify()?;
        let options = llvm!(LLVMCreatePassBuilderOptions());
        llvm!(LLVMPassBuilderOptionsSetSLPVectorization(options, 1));
        let error = llvm!(LLVMRunPasses(self.raw, c_string(pipeline).as_ptr(), machine.raw, options));
        llvm!(LLVMDisposePassBuilderOptions(options));
        if !error.is_null() {
            llvm!(LLVMConsumeError(error));
            return Err(Error(format!("LLVM does not know the pipeline {pipeline}")));
        }
        self.check(false)
    }

    pub fn emit(&self, machine: &Machine, output: Output) -> Result<Vec<u8>, Error> {
        self.verify()?;
        let kind = match output {
            Output::Assembly => ffi::LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => ffi::LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut message, mut code) = (null_mut(), null_mut());
        if llvm!(LLVMTargetMachineEmitToMemoryBuffer(machine.raw, self.raw, kind, &mut message, &mut code)) != 0 {
            return Err(Error(take_message(message)));
        }
        let code = take_buffer(code);
        self.check(false).map(|()| code)
    }

    pub fn bitcode(&self) -> Vec<u8> {
        take_buffer(llvm!(LLVMWriteBitcodeToMemoryBuffer(self.raw)))
    }

    pub fn text(&self) -> String {
        take_message(llvm!(LLVMPrintModuleToString(self.raw)))
    }

    pub fn strip_debug_info(&self) {
        llvm!(LLVMStripModuleDebugInfo(self.raw));
    }

    pub fn functions(&self) -> Vec<Value> {
        chain(llvm!(LLVMGetFirstFunction(self.raw)), |last| llvm!(LLVMGetNextFunction(last)))
    }

    pub fn definitions(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    pub fn variables(&self) -> Vec<Value> {
        chain(llvm!(LLVMGetFirstGlobal(self.raw)), |last| llvm!(LLVMGetNextGlobal(last)))
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::new(llvm!(LLVMGetNamedFunctionWithLength(self.raw, name.as_ptr().cast(), name.len())))
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        Value::new(llvm!(LLVMGetNamedGlobalWithLength(self.raw, name.as_ptr().cast(), name.len())))
    }

    /// The direct calls of a function, which need not exist.
    pub fn calls_of(&self, name: &str) -> Vec<Value> {
        let users = self.function(name).map(Value::users).unwrap_or_default();
        users.into_iter().filter(|user| user.calls(name)).collect()
    }

    /// The function of that name, declared first if need be.
    pub fn declare(&self, name: &str, result: Type, parameters: &[Type]) -> Value {
        self.function(name).unwrap_or_else(|| {
            let count = parameters.len() as u32;
            let ty = llvm!(LLVMFunctionType(result.0, parameters.as_ptr().cast_mut().cast(), count, 0));
            Value(llvm!(LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty)))
        })
    }

    pub fn intrinsic(&self, name: &str, overloads: &[Type]) -> Value {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        Value(llvm!(LLVMGetIntrinsicDeclaration(self.raw, id, overloads.as_ptr().cast_mut().cast(), overloads.len())))
    }

    /// A declaration of a constant of so many bytes.
    pub fn add_constant(&self, name: &str, bytes: u64, address_space: u32) -> Value {
        let ty = llvm!(LLVMArrayType2(self.int(8).0, bytes));
        let variable = llvm!(LLVMAddGlobalInAddressSpace(self.raw, ty, c_string(name).as_ptr(), address_space));
        llvm!(LLVMSetGlobalConstant(variable, 1));
        Value(variable)
    }

    pub fn bytes(&self, bytes: &[u8]) -> Value {
        Value(llvm!(LLVMConstStringInContext2(self.context, bytes.as_ptr().cast(), bytes.len(), 1)))
    }

    /// Gives internal linkage to every definition but those whose names pass `keep`.
    pub fn internalise(&self, keep: impl Fn(&str) -> bool) {
        for global in self.functions().into_iter().chain(self.variables()) {
            let name = global.name();
            if !global.is_declaration() && !name.starts_with("llvm.") {
                global.set_internal(!keep(&name));
            }
        }
    }

    /// Tells LLVM's passes one thing about the loop that ends in this branch, in place of all that they knew.
    pub fn direct_loop(&self, latch: Value, direction: &str, figure: Option<u32>) {
        let node = |parts: &[ffi::LLVMMetadataRef]| {
            llvm!(LLVMMDNodeInContext2(self.context, parts.as_ptr().cast_mut(), parts.len()))
        };
        let mut parts = vec![llvm!(LLVMMDStringInContext2(self.context, direction.as_ptr().cast(), direction.len()))];
        parts.extend(figure.map(|figure| llvm!(LLVMValueAsMetadata(self.int(32).constant(figure.into()).0))));
        let itself = llvm!(LLVMTemporaryMDNode(self.context, null_mut(), 0));
        let directions = node(&[itself, node(&parts)]);
        llvm!(LLVMMetadataReplaceAllUsesWith(itself, directions));
        llvm!(LLVMSetMetadata(latch.0, latch.loop_metadata_kind(), ffi::LLVMMetadataAsValue(self.context, directions)));
    }

    pub fn int(&self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context, bits)))
    }

    pub fn pointer(&self, address_space: u32) -> Type {
        Type(llvm!(LLVMPointerTypeInContext(self.context, address_space)))
    }

    pub fn void(&self) -> Type {
        Type(llvm!(LLVMVoidTypeInContext(self.context)))
    }

    pub fn structure(&self, fields: &[Type]) -> Type {
        Type(llvm!(LLVMStructTypeInContext(self.context, fields.as_ptr().cast_mut().cast(), fields.len() as u32, 0)))
    }

    pub fn size_of(&self, ty: Type) -> u64 {
        llvm!(LLVMABISizeOfType(llvm!(LLVMGetModuleDataLayout(self.raw)), ty.0))
    }

    pub fn alignment_of(&self, ty: Type) -> u64 {
        llvm!(LLVMABIAlignmentOfType(llvm!(LLVMGetModuleDataLayout(self.raw)), ty.0)).into()
    }

    /// The bytes that an `alloca` takes, if they are fixed on entry to its function.
    pub fn fixed_size(&self, alloca: Value) -> Option<u64> {
        let on_entry = alloca.block().function().entry() == alloca.block();
        let count = alloca.operand(0).as_integer().filter(|_| on_entry)?;
        Some(count.saturating_mul(self.size_of(alloca.allocated_type())))
    }

    /// The room for a function's local variables of fixed size.
    pub fn local_bytes(&self, function: Value) -> u64 {
        let allocas = function.instructions().into_iter().filter(|value| value.is(super::Opcode::LLVMAlloca));
        let room = |alloca: Value| Some(self.fixed_size(alloca)?.next_multiple_of(alloca.alignment()));
        allocas.filter_map(room).fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Output {
    Assembly,
    Object,
}

/// LLVM takes these only as a command line, for the whole process.
const OPTIONS: [&CStr; 4] = [
    c"fortlift",
    // A load that is moved into the branch that uses it starts late, and a GPU then waits for each one in turn.
    c"-instcombine-code-sinking=false",
    c"-disable-machine-sink",
    // So nothing would move back a division or a root that had been taken out of its branch.
    c"-spec-exec-max-speculation-cost=0",
];

pub struct Machine {
    raw: ffi::LLVMTargetMachineRef,
    triple: &'static str,
    processor: String,
    features: String,
}

impl Machine {
    pub fn new(triple: &'static str, processor: &str, features: &str) -> Result<Machine, Error> {
        Machine::at_level(triple, processor, features, ffi::LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive)
    }

    /// One that keeps the order of instructions, and keeps variables in memory.
    pub fn unoptimised(&self) -> Result<Machine, Error> {
        Machine::at_level(self.triple, &self.processor, &self.features, ffi::LLVMCodeGenOptLevel::LLVMCodeGenLevelNone)
    }

    fn at_level(
        triple: &'static str,
        processor: &str,
        features: &str,
        level: ffi::LLVMCodeGenOptLevel,
    ) -> Result<Machine, Error> {
        static INITIALISE: Once = Once::new();
        INITIALISE.call_once(|| {
            inkwell::targets::Target::initialize_nvptx(&Default::default());
            inkwell::targets::Target::initialize_x86(&Default::default());
            let words = OPTIONS.map(CStr::as_ptr);
            llvm!(LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), std::ptr::null()));
        });
        let (name, mut target, mut message) = (c_string(triple), null_mut(), null_mut());
        if llvm!(LLVMGetTargetFromTriple(name.as_ptr(), &mut target, &mut message)) != 0 {
            return Err(Error(take_message(message)));
        }
        let raw = llvm!(LLVMCreateTargetMachine(
            target,
            name.as_ptr(),
            c_string(processor).as_ptr(),
            c_string(features).as_ptr(),
            level,
            ffi::LLVMRelocMode::LLVMRelocPIC,
            ffi::LLVMCodeModel::LLVMCodeModelDefault,
        ));
        Ok(Machine { raw, triple, processor: processor.into(), features: features.into() })
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        llvm!(LLVMDisposeTargetMachine(self.raw));
    }
}
