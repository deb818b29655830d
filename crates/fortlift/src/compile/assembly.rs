//! Edits gfortran's assembly: stubs for calls through interface blocks, checks before large stack frames, and complete
//! polymorphic copies of recursive types.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;

use fortlift_abi::host::{CHECK_STACK, UNSHARE_OBJECT};
use fortlift_backend::record;
use fortlift_host::Externals;

use super::stages::Halves;

/// The section in which objects keep their [`Externals`], as one line of JSON each.
pub const EXTERNALS_SECTION: &str = ".fortlift.externals";

/// A smaller frame is not checked: it rarely overflows, and the check takes about 100 ns.
const MIN_CHECKED_FRAME_BYTES: u64 = 512 << 10;

struct Editor<'a> {
    /// For each symbol whose calls go to a stub: the stub, and the procedure that it jumps to.
    stubs: HashMap<&'a str, (&'a str, &'a str)>,
    /// The stubs that remain in use after optimisation, with their procedures.
    called_stubs: BTreeMap<&'a str, &'a str>,
    recursive_types: &'a HashMap<u32, Vec<i64>>,
    /// The allocation table of the type whose table of bindings is being read, if its copies are wrong.
    allocation_table: Option<&'a [i64]>,
    copy_wrappers: String,
    /// The quoted name of each file of the line table, by its number.
    files: HashMap<&'a str, &'a str>,
    /// The operands of the last `.loc` directive.
    location: &'a str,
    label_count: usize,
}

impl<'a> Editor<'a> {
    fn new(halves: &'a Halves) -> Self {
        let mut stubs = HashMap::new();
        for reference in &halves.externals.references {
            let (Some(stub), target) = (&reference.stub, reference.interface.symbol.as_str()) else { continue };
            stubs.insert(if stub.is_redirected { target } else { &stub.symbol }, (stub.symbol.as_str(), target));
        }
        Editor {
            stubs,
            called_stubs: BTreeMap::new(),
            recursive_types: &halves.recursive_types,
            allocation_table: None,
            copy_wrappers: String::new(),
            files: HashMap::new(),
            location: "",
            label_count: 0,
        }
    }

    fn create_label(&mut self) -> String {
        self.label_count += 1;
        format!(".Lfortlift{}", self.label_count)
    }

    /// Returns the text that replaces `line`, if it must change.
    fn edit_line(&mut self, line: &'a str) -> Option<String> {
        let (mnemonic, operands) = line.strip_prefix('\t')?.trim_end().split_once(['\t', ' '])?;
        match mnemonic {
            ".loc" => self.location = operands,
            ".file" => self.files.extend(operands.split_once(' ')),
            // A table of bindings starts with its type's hash, and has no other 4-byte field.
            ".long" => {
                let table = operands.parse().ok().and_then(|hash| self.recursive_types.get(&hash));
                self.allocation_table = table.map(Vec::as_slice);
            }
            ".quad" if operands.contains("__copy_") => {
                let table = self.allocation_table.take()?;
                return Some(format!("\t.quad\t{}\n", self.wrap_copy_routine(operands, table)));
            }
            "subq" | "leaq" if let Some(bytes) = parse_frame_size(operands) => {
                return Some(self.check_frame(bytes) + line);
            }
            // The large code model loads a callee's address first.
            _ if mnemonic == "call" || mnemonic == "movabsq" || mnemonic.starts_with('j') => {
                let symbol = operands.trim_start_matches(['*', '$']).split(['@', ',']).next()?;
                let (stub, target) = *self.stubs.get(symbol)?;
                self.called_stubs.insert(stub, target);
                return Some(format!("\t{mnemonic}\t{}\n", operands.replacen(symbol, stub, 1)));
            }
            _ => {}
        }
        None
    }

    /// Returns the label of a routine that calls gfortran's `copy_routine`, and then has the runtime duplicate what the
    /// copy still shares with its source.
    fn wrap_copy_routine(&mut self, copy_routine: &str, allocation_table: &[i64]) -> String {
        let label = self.create_label();
        let words: Vec<_> = allocation_table.iter().map(i64::to_string).collect();
        _ = writeln!(
            self.copy_wrappers,
            "\t.pushsection .rodata\n\t.balign 8\n{label}_table: .quad {}\n\t.popsection\n\
             \t.pushsection .text\n{label}: .cfi_startproc\n\
             \tpush %rdi; push %rsi; push %rax\n\t.cfi_adjust_cfa_offset 24\n\tcall {copy_routine}@PLT\n\
             \tpop %rax; pop %rdi; pop %rsi\n\t.cfi_adjust_cfa_offset -24\n\
             \tlea {label}_table(%rip), %rdx\n\tjmp {UNSHARE_OBJECT}@PLT\n\t.cfi_endproc\n\t.popsection",
            words.join(", ")
        );
        label
    }

    /// Returns a call that stops the program unless the stack has `bytes` left. It preserves every register.
    fn check_frame(&mut self, bytes: u64) -> String {
        let mut fields = self.location.split(' ');
        let file = fields.next().and_then(|number| self.files.get(number)).copied().unwrap_or("\"\"");
        let line = fields.next().unwrap_or("0");
        let label = self.create_label();
        format!(
            "\t.pushsection .data.rel.ro.local, \"aw\"\n\t.balign 8\n{label}: .quad {label} + 8, {bytes}\n\
             \t.ascii {file}\n\t.asciz \":{line}:1\"\n\t.popsection\n\
             \tpushq {label}(%rip)\n\tcall *{CHECK_STACK}@GOTPCREL(%rip)\n"
        )
    }
}

/// Returns the size of the frame that an instruction with `operands` allocates, if it is large. The second form is that
/// of `-fstack-clash-protection`.
fn parse_frame_size(operands: &str) -> Option<u64> {
    let subtracted = || operands.strip_prefix('$')?.strip_suffix(", %rsp");
    let digits = subtracted().or_else(|| operands.strip_prefix('-')?.strip_suffix("(%rsp), %r11"))?;
    digits.parse().ok().filter(|bytes| *bytes >= MIN_CHECKED_FRAME_BYTES)
}

/// Returns `assembly`, which gfortran made from `halves`, with its edits, its stubs and its record of externals.
pub fn edit_assembly(assembly: &[u8], halves: &Halves) -> Vec<u8> {
    let mut editor = Editor::new(halves);
    let mut edited = Vec::with_capacity(assembly.len());
    for line in assembly.split_inclusive(|byte| *byte == b'\n') {
        let replacement = str::from_utf8(line).ok().and_then(|line| editor.edit_line(line));
        edited.extend_from_slice(replacement.as_ref().map_or(line, String::as_bytes));
    }
    let mut text = editor.copy_wrappers;
    for (stub, target) in editor.called_stubs {
        // It is weak, so that the link can replace it by an adapter.
        _ = writeln!(
            text,
            "\t.pushsection .text.{stub}, \"axG\", @progbits, {stub}, comdat\n\t.weak {stub}\n\t.type {stub}, @function\n\
             {stub}: jmp {target}@PLT\n\t.size {stub}, . - {stub}\n\t.popsection"
        );
    }
    if halves.externals != Externals::default() {
        let json = serde_json::to_string(&halves.externals).expect("it holds only plain data") + "\n";
        let data = record::format_bytes(json.as_bytes());
        _ = writeln!(text, "\t.pushsection {EXTERNALS_SECTION}, \"aR\", @progbits\n{data}\t.popsection");
    }
    edited.extend(text.bytes());
    edited
}
