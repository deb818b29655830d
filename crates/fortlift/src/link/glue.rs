//! The few instructions that join a whole program to the runtime.

use fortlift_abi::{CUDA_C_LAUNCH_CHECK, CUDA_C_NOTICE, OPENACC_NOTICE, RECORD_DELETE, check, mpi};

use super::cuda_c::LAUNCH_ROUTINE;

pub struct Glue {
    /// Turn on the checker.
    pub check: bool,
    /// Send calls of MPI through the runtime.
    pub mpi: bool,
    /// Choose each thread's first device by OpenACC's rules.
    pub openacc: bool,
    pub cuda_c_kernels: bool,
    /// Report C++'s `delete` to the runtime: a library that is loaded late cannot replace the `free` that it calls.
    pub cxx_delete: bool,
    pub flush_to_zero: bool,
    /// The assembly of the routines that adapt calls to their callees.
    pub adapters: String,
}

/// In the SSE control register, which new threads inherit: subnormal results and operands are zero.
const FLUSH_TO_ZERO: u32 = 0x8040;

const ARGUMENT_REGISTERS: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];

/// The mangled names of `operator delete` and `operator delete[]`, and whether each takes a size.
const DELETE_OPERATORS: [(&str, bool); 8] = [
    ("_ZdlPv", false),
    ("_ZdaPv", false),
    ("_ZdlPvSt11align_val_t", false),
    ("_ZdaPvSt11align_val_t", false),
    ("_ZdlPvm", true),
    ("_ZdaPvm", true),
    ("_ZdlPvmSt11align_val_t", true),
    ("_ZdaPvmSt11align_val_t", true),
];

impl Glue {
    /// Returns the symbols that need the linker's `--wrap`.
    pub fn list_wrapped_symbols(&self) -> impl Iterator<Item = &str> {
        let delete_operators = DELETE_OPERATORS.into_iter().filter(|_| self.cxx_delete).map(|(name, _)| name);
        delete_operators.chain(self.cuda_c_kernels.then_some(LAUNCH_ROUTINE))
    }

    /// Nothing if the program needs none.
    pub fn assembly(&self) -> Option<String> {
        let mut text = self.adapters.clone();
        if self.check {
            // The program's own constructors may allocate.
            text += &format!(".section .init_array.00100, \"aw\"\n.balign 8\n.quad {}\n", check::ENABLE);
        }
        if self.openacc {
            text += &format!(".section .init_array.00100, \"aw\"\n.balign 8\n.quad {OPENACC_NOTICE}\n");
        }
        if self.cuda_c_kernels {
            text += &at_start("notice", &format!("jmp {CUDA_C_NOTICE}@PLT"));
            text += &wrap_cuda_c_launches();
        }
        if self.flush_to_zero {
            text +=
                &at_start("flush", &format!("stmxcsr -4(%rsp); orl ${FLUSH_TO_ZERO}, -4(%rsp); ldmxcsr -4(%rsp); ret"));
        }
        if self.cxx_delete {
            text.extend(DELETE_OPERATORS.map(|(name, is_sized)| format_delete_wrapper(name, is_sized)));
        }
        if self.mpi {
            text += &mpi_dispatch();
            for (row, routine) in mpi::ROUTINES.iter().enumerate() {
                text.extend(["MPI_", "PMPI_"].map(|prefix| mpi_entry(&format!("{prefix}{}", routine.name), row)));
            }
        }
        (!text.is_empty()).then(|| text + ".section .note.GNU-stack, \"\", @progbits\n")
    }
}

fn at_start(name: &str, instructions: &str) -> String {
    format!(".text\n.L{name}: {instructions}\n.section .init_array, \"aw\"\n.balign 8\n.quad .L{name}\n")
}

fn format_delete_wrapper(name: &str, is_sized: bool) -> String {
    let size = if is_sized { "" } else { "xor %esi, %esi" };
    format!(
        ".text\n.globl __wrap_{name}\n.hidden __wrap_{name}\n__wrap_{name}: push %rdi; push %rsi; push %rdx; {size}\n\
         mov __real__ZdlPv@GOTPCREL(%rip), %rdx; call {RECORD_DELETE}@PLT\n\
         pop %rdx; pop %rsi; pop %rdi; jmp __real_{name}@PLT\n"
    )
}

/// Calls the runtime's check, and then CUDA's own routine with the caller's arguments.
fn wrap_cuda_c_launches() -> String {
    let (wrapper, original) = (format!("__wrap_{LAUNCH_ROUTINE}"), format!("__real_{LAUNCH_ROUTINE}"));
    let move_arguments = |to_stack: bool| -> String {
        let move_one = |(index, register): (usize, &&str)| match to_stack {
            true => format!("mov %{register}, {}(%rsp)\n", 8 * index),
            false => format!("mov {}(%rsp), %{register}\n", 8 * index),
        };
        ARGUMENT_REGISTERS.iter().enumerate().map(move_one).collect()
    };
    format!(
        ".text\n.globl {wrapper}\n.hidden {wrapper}\n{wrapper}:\n.cfi_startproc\nsub $56, %rsp\n.cfi_adjust_cfa_offset 56\n\
         {}call {CUDA_C_LAUNCH_CHECK}@PLT\n{}add $56, %rsp\n.cfi_adjust_cfa_offset -56\njmp {original}@PLT\n.cfi_endproc\n",
        move_arguments(true),
        move_arguments(false)
    )
}

/// It is weak, so that a profiler in the program can have the name.
fn mpi_entry(name: &str, row: usize) -> String {
    format!(
        ".text\n.weak {name}\n.type {name}, @function\n{name}: lea .Lentry_{name}(%rip), %r11; jmp fortlift_mpi_dispatch\n\
         .size {name}, . - {name}\n.section .rodata\n.Lname_{name}: .asciz \"{name}\"\n\
         .data\n.balign 8\n.Lentry_{name}: .quad 0, .Lname_{name}, {row}\n"
    )
}

/// Takes the entry in r11, and the caller's arguments where the caller left them.
fn mpi_dispatch() -> String {
    let registers = ARGUMENT_REGISTERS.iter().enumerate();
    let saved: String = registers.map(|(at, register)| format!("mov %{register}, {}(%rsp)\n", 8 * at)).collect();
    format!(
        ".text\nfortlift_mpi_dispatch:\n.cfi_startproc\nsub $56, %rsp\n.cfi_adjust_cfa_offset 56\n{saved}\
         mov %r11, %rdi; mov %rsp, %rsi; lea 64(%rsp), %rdx\ncall {}@PLT\n\
         add $56, %rsp\n.cfi_adjust_cfa_offset -56\nret\n.cfi_endproc\n",
        mpi::DISPATCHER
    )
}
