//! The objects, archive members and shared libraries that the linker read, and what each needs of the runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use fortlift_backend::record;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, ReadRef, SymbolKind};

use crate::library::Library;

/// The prefixes of the runtime's entry points, and of the procedures of the modules that generated code uses.
const RUNTIME_PREFIXES: [&str; 2] = ["fortlift_", "__fortlift_"];

/// The prefixes of the entry points for OpenACC's directives and library.
const OPENACC_PREFIXES: [&str; 8] = [
    "acc_",
    "fortlift_acc_",
    "fortlift_region_",
    "fortlift_device_set_",
    "fortlift_device_init_",
    "fortlift_declare_",
    "fortlift_c_",
    "fortlift_managed_",
];

pub struct LinkedFile {
    /// Its path, or `archive(member)`.
    pub name: String,
    pub is_shared: bool,
    /// The undefined symbols that the runtime provides, or once provided.
    pub runtime_references: Vec<String>,
    /// It is a shared library that holds a copy of the runtime.
    pub has_runtime: bool,
    /// The highest version among its stamps: see [`fortlift_abi::STAMP_PREFIX`].
    pub abi_version: Option<u32>,
    /// The contents of its [`record::SECTION`].
    pub records: Vec<u8>,
    /// The source files that its symbol table names.
    pub sources: Vec<String>,
}

impl LinkedFile {
    pub fn uses_openacc(&self) -> bool {
        self.runtime_references.iter().any(|name| OPENACC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// Returns `None` unless `data` is an ELF file that involves fortlift.
    fn read<'data>(name: String, data: impl ReadRef<'data>) -> Option<LinkedFile> {
        let file = object::File::parse(data).ok()?;
        let is_shared = file.kind() == ObjectKind::Dynamic;
        let (mut runtime_references, mut has_runtime) = (Vec::new(), false);
        // One read for all the names, as a shared library may have thousands.
        let names = file.section_by_name(if is_shared { ".dynstr" } else { ".strtab" })?.data().ok()?;
        if !super::trace::has(names, b"fortlift") && !super::trace::has(names, b"acc_") {
            return None;
        }
        for symbol in if is_shared { file.dynamic_symbols() } else { file.symbols() } {
            let name = symbol.name().unwrap_or_default();
            has_runtime |= is_shared && !symbol.is_undefined() && name == fortlift_abi::image::REGISTER_IMAGE;
            let is_runtime_name = name.starts_with("acc_") || is_entry_point(name);
            if is_runtime_name && symbol.is_undefined() && !symbol.is_weak() {
                runtime_references.push(name.to_owned());
            }
        }
        let read_section = |name| file.section_by_name(name).and_then(|it| it.data().ok()).unwrap_or_default();
        let file_symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
        Some(LinkedFile {
            name,
            is_shared,
            runtime_references,
            has_runtime,
            abi_version: read_section(".comment").split(|byte| *byte == 0).filter_map(parse_stamp).max(),
            records: read_section(record::SECTION).to_vec(),
            sources: file_symbols.filter_map(|symbol| symbol.name().ok().map(String::from)).collect(),
        })
    }
}

/// Whether `name` is a symbol through which generated code calls the runtime.
pub fn is_entry_point(name: &str) -> bool {
    RUNTIME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn parse_stamp(comment: &[u8]) -> Option<u32> {
    str::from_utf8(comment).ok()?.strip_prefix(fortlift_abi::STAMP_PREFIX)?.parse().ok()
}

/// Reads the files that the linker's `trace` lists, except those of fortlift's `library` and GCC's OpenACC runtime.
pub fn read_traced_files(trace: &[u8], library: &Library) -> Vec<LinkedFile> {
    let mut members_by_path = BTreeMap::<&Path, BTreeSet<&[u8]>>::new();
    for (path, member) in trace.split(|byte| *byte == b'\n').map(parse_trace_line) {
        if !library.contains(path) && !path.ends_with("libgomp.a") {
            members_by_path.entry(path).or_default().extend(member);
        }
    }
    let mut files = Vec::new();
    for (path, members) in members_by_path {
        let Ok(data) = File::open(path).map(ReadCache::new) else { continue };
        if members.is_empty() {
            files.extend(LinkedFile::read(path.display().to_string(), &data));
            continue;
        }
        let Ok(archive) = ArchiveFile::parse(&data) else { continue };
        for member in archive.members().map_while(Result::ok).filter(|member| members.contains(member.name())) {
            let name = format!("{}({})", path.display(), String::from_utf8_lossy(member.name()));
            files.extend(member.data(&data).ok().and_then(|bytes| LinkedFile::read(name, bytes)));
        }
    }
    files
}

/// Returns the path and the archive member. GNU ld writes `(archive)member`, and other linkers `archive(member)`.
fn parse_trace_line(line: &[u8]) -> (&Path, Option<&[u8]>) {
    let to_path = |bytes| Path::new(OsStr::from_bytes(bytes));
    let find_last = |delimiter: u8| line.iter().rposition(|byte| *byte == delimiter);
    match (line, find_last(b'('), find_last(b')')) {
        _ if to_path(line).exists() => (to_path(line), None),
        ([b'(', ..], _, Some(close)) => (to_path(&line[1..close]), Some(&line[close + 1..])),
        ([.., b')'], Some(open), Some(close)) => (to_path(&line[..open]), Some(&line[open + 1..close])),
        _ => (to_path(line), None),
    }
}
