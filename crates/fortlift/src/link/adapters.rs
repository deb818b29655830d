//! Compares interface blocks with the definitions of their procedures, and adapts the calls that pass a descriptor where
//! the definition takes an address.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;

use fortlift_abi::host::{ADAPT_ARGUMENTS, FINISH_ARGUMENTS};
use fortlift_backend::record;
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::link::SIGNATURE_DIFFERS;
use fortlift_host::{Convention, Externals, Signature, Stub};

const INTEGER_REGISTERS: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
const FLOAT_REGISTER_COUNT: usize = 8;

/// Returns the assembly of the adapters that the program needs, which may be empty, or the calls that cannot be adapted.
/// `sections` holds the [`Externals`] of the program and then of its shared libraries.
pub fn generate_adapters<'a>(sections: impl Iterator<Item = &'a [u8]>) -> Result<String, Vec<Diagnostic>> {
    let lines = sections.flat_map(|section| section.split(|byte| *byte == b'\n'));
    let files: Vec<Externals> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
    // An earlier definition hides a later one.
    let definitions: HashMap<_, _> =
        files.iter().rev().flat_map(|file| &file.definitions).map(|it| (&it.symbol, it)).collect();
    let (mut assembly, mut errors, mut adapted) = (String::new(), Vec::new(), HashSet::new());
    for reference in files.iter().flat_map(|file| &file.references) {
        let interface = &reference.interface;
        let Some(definition) = definitions.get(&interface.symbol) else { continue };
        let find_dummies = |given: Convention, expected: Convention| -> Vec<usize> {
            let pairs = interface.dummies.iter().zip(&definition.dummies).enumerate();
            let differing = pairs.filter(|(_, (one, other))| (one.convention, other.convention) == (given, expected));
            differing.map(|(index, _)| index).collect()
        };
        let missing_descriptors = find_dummies(Convention::Address, Convention::Descriptor);
        let extra_descriptors = find_dummies(Convention::Descriptor, Convention::Address);
        match (missing_descriptors.first(), extra_descriptors.first(), &reference.stub) {
            (None, None, _) => {}
            (Some(index), _, _) | (None, Some(index), None) => {
                errors.push(report_mismatch(interface, definition, *index))
            }
            (None, Some(_), Some(stub)) => {
                if adapted.insert(&stub.symbol) {
                    assembly += &generate_adapter(interface, definition, stub, &extra_descriptors);
                }
            }
        }
    }
    if errors.is_empty() { Ok(assembly) } else { Err(errors) }
}

fn report_mismatch(interface: &Signature, definition: &Signature, index: usize) -> Diagnostic {
    let describe = |signature: &Signature| match signature.dummies[index].convention {
        Convention::Descriptor => "has an assumed or deferred shape",
        Convention::Address | Convention::Other => "is passed by its address",
    };
    let (name, dummy) = (&definition.name, &definition.dummies[index].name);
    let title = format!("this reference to `{name}` would pass the wrong data for `{dummy}`");
    let help = format!("declare `{dummy}` in the interface block as the definition does");
    let difference = format!("`{dummy}` {} here, and {} in the interface", describe(definition), describe(interface));
    Diagnostic::error(SIGNATURE_DIFFERS, interface.location.clone(), title, help)
        .label(definition.location.clone(), difference)
}

/// Returns a routine that replaces `stub`. It copies the arguments to an array, has the runtime replace the descriptors
/// of the dummies at `indices` by addresses, and calls the procedure with the result.
fn generate_adapter(interface: &Signature, definition: &Signature, stub: &Stub, indices: &[usize]) -> String {
    // The frame holds, downwards from rbp: the floating-point registers, 16 bytes for the runtime's handle, the array.
    const HANDLE_OFFSET: usize = 16 * FLOAT_REGISTER_COUNT + 16;
    let (symbol, target) = (&stub.symbol, &interface.symbol);
    let stack_slot_count = (stub.slot_count as usize).saturating_sub(INTEGER_REGISTERS.len()).next_multiple_of(2);
    let frame_bytes = HANDLE_OFFSET + 8 * (INTEGER_REGISTERS.len() + stack_slot_count);
    let (mut saves, mut restores) = (String::new(), String::new());
    for (index, register) in INTEGER_REGISTERS.iter().enumerate() {
        _ = writeln!(saves, "mov %{register}, {}(%rsp)", 8 * index);
        _ = writeln!(restores, "pop %{register}");
    }
    for index in 0..FLOAT_REGISTER_COUNT {
        _ = writeln!(saves, "movaps %xmm{index}, -{}(%rbp)", 16 * (index + 1));
        _ = writeln!(restores, "movaps -{}(%rbp), %xmm{index}", 16 * (index + 1));
    }
    for index in 0..stack_slot_count {
        let (from, to) = (16 + 8 * index, 8 * (INTEGER_REGISTERS.len() + index));
        _ = writeln!(saves, "mov {from}(%rbp), %rax; mov %rax, {to}(%rsp)");
    }
    let mut rows = String::new();
    for &index in indices {
        let is_read_only = interface.dummies[index].is_read_only || definition.dummies[index].is_read_only;
        _ = writeln!(rows, ".quad {}, {}", stub.slots[index], u8::from(!is_read_only));
    }
    let location = &interface.location;
    let site = format!("{location}\n{}\n{}\0", definition.dummies[indices[0]].name, location.source_line);
    let (site, row_count) = (record::format_bytes(site.as_bytes()), indices.len());
    format!(
        ".section .rodata\n.balign 8\n.Lrows_{symbol}:\n{rows}.Lsite_{symbol}:\n{site}\
         .text\n.globl {symbol}\n.type {symbol}, @function\n{symbol}:\n.cfi_startproc\n\
         push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\nmov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n\
         sub ${frame_bytes}, %rsp\n{saves}\
         mov %rsp, %rdi; lea .Lrows_{symbol}(%rip), %rsi; mov ${row_count}, %edx; lea .Lsite_{symbol}(%rip), %rcx\n\
         call {ADAPT_ARGUMENTS}@PLT\nmov %rax, -{HANDLE_OFFSET}(%rbp)\n{restores}call {target}@PLT\n\
         mov -{HANDLE_OFFSET}(%rbp), %rdi; test %rdi, %rdi; jz 1f\n\
         push %rax; push %rdx; movaps %xmm0, -16(%rbp); movaps %xmm1, -32(%rbp)\ncall {FINISH_ARGUMENTS}@PLT\n\
         pop %rdx; pop %rax; movaps -16(%rbp), %xmm0; movaps -32(%rbp), %xmm1\n\
         1: leave\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc\n.size {symbol}, . - {symbol}\n"
    )
}
