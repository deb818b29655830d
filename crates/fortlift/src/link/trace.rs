//! What the first link shows about the program.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::{Object, ObjectSymbol, ReadCache};

#[derive(Debug, Default)]
pub struct Found {
    /// In the result itself, or in one of its shared libraries.
    pub runtime: bool,
    /// As a shared library, whose routines the result can stand in for.
    pub mpi: bool,
    /// One of its shared libraries uses gfortran's.
    pub shared_fortran_libraries: bool,
    /// The device records of each of its shared libraries, in the linker's order.
    pub shared_records: Vec<Vec<u8>>,
    /// Their records of external procedures, in the same order.
    pub shared_externals: Vec<Vec<u8>>,
}

impl Found {
    /// `trace` lists the files and the archive members that the linker read.
    pub fn in_trace(trace: &[u8]) -> Found {
        let mut found = Found { runtime: has(trace, b"fortlift_runtime.o"), ..Found::default() };
        for path in shared_files(trace) {
            let Some(names) = super::section(path, ".dynstr") else { continue };
            found.shared_records.extend(super::section(path, fortlift_backend::record::SECTION));
            found.shared_externals.extend(super::section(path, crate::compile::assembly::EXTERNALS_SECTION));
            let defines =
                |name: &str| has(&names, name.as_bytes()) && dynamic_symbols(path, true).iter().any(|it| it == name);
            found.shared_fortran_libraries |= has(&names, b"libgfortran.so") || has(&names, b"libgomp.so");
            found.runtime |= defines(fortlift_abi::mpi::DISPATCHER);
            found.mpi |= defines("PMPI_Init");
        }
        found
    }
}

pub fn has(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Those that a shared library has left undefined, though none of the libraries in its `trace` defines them.
pub fn undefined_symbols(library: &Path, trace: &[u8]) -> Vec<String> {
    let defined: HashSet<_> = shared_files(trace).flat_map(|path| dynamic_symbols(path, true)).collect();
    dynamic_symbols(library, false).into_iter().filter(|name| !defined.contains(name)).collect()
}

fn shared_files(trace: &[u8]) -> impl Iterator<Item = &Path> {
    let mut seen = HashSet::new();
    let lines = trace.split(|byte| *byte == b'\n').filter(move |line| has(line, b".so") && seen.insert(*line));
    lines.map(|line| Path::new(OsStr::from_bytes(line)))
}

fn dynamic_symbols(library: &Path, defined: bool) -> Vec<String> {
    let Ok(bytes) = File::open(library).map(ReadCache::new) else { return Vec::new() };
    let Ok(file) = object::File::parse(&bytes) else { return Vec::new() };
    let symbols = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() != defined);
    symbols.filter_map(|symbol| symbol.name().ok().map(String::from)).collect()
}
