//! Rejects a linked file that was compiled for another version of the runtime's ABI, and names its source.
//!
//! A file that needs nothing of the runtime is plain gfortran or C code, and links with any version.

use std::path::Path;

use fortlift_backend::record::{self, RecordError};
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::link::OTHER_VERSION;

use super::inputs::{LinkedFile, is_entry_point};

/// How many of a shared library's sources a message lists.
const MAX_LISTED_SOURCES: usize = 8;

pub fn check_version(file: &LinkedFile) -> Option<Diagnostic> {
    let error = match record::read(&file.records) {
        Err(error @ (RecordError::Older { .. } | RecordError::Newer { .. })) if !file.is_shared => error.diagnostic(),
        Err(RecordError::Damaged { .. }) => return None,
        Err(RecordError::Older { source }) => describe_mismatch(file, Some(source), false),
        Err(RecordError::Newer { source }) => describe_mismatch(file, Some(source), true),
        Ok(units) if !units.is_empty() || file.abi_version == Some(fortlift_abi::VERSION) => return None,
        Ok(_) if file.has_runtime || file.runtime_references.iter().any(|name| is_entry_point(name)) => {
            describe_mismatch(file, None, file.abi_version > Some(fortlift_abi::VERSION))
        }
        Ok(_) => {
            let routine = file.runtime_references.iter().find(|name| passes_queue(name))?;
            let sources = list_sources(file, None);
            let title = format!("{sources} calls `{routine}`, and was compiled without this version's `openacc.h`");
            let help = "compile it again with this version of fortlift, or with its `openacc.h`";
            Diagnostic::unlocated(OTHER_VERSION, title, help)
                .note("other headers have other values for `acc_async_sync` and `acc_async_noval`")
        }
    };
    Some(error.note(format!("its {} is `{}`", if file.is_shared { "library" } else { "object" }, file.name)))
}

/// Whether the routine `name` of OpenACC's C library takes or returns an async queue.
fn passes_queue(name: &str) -> bool {
    let has_no_queue = ["acc_wait_all", "acc_wait_all_device", "acc_async_wait_all"].contains(&name)
        || name.starts_with("acc_async_test_all");
    let is_asynchronous = ["acc_wait", "acc_async_", "acc_get_cuda_stream", "acc_set_cuda_stream"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    // gfortran's own module calls routines whose names end in an underscore.
    (is_asynchronous || name.ends_with("_async")) && !has_no_queue && !name.ends_with('_')
}

/// `recorded_source` is the source that a device record names, if the file has one.
fn describe_mismatch(file: &LinkedFile, recorded_source: Option<String>, is_newer: bool) -> Diagnostic {
    let age = if is_newer { "a newer" } else { "an older" };
    let title = format!("{} was compiled by {age} version of fortlift", list_sources(file, recorded_source));
    let help = match file.is_shared {
        true => "compile the library's sources again with this version, and link the library again",
        false => "compile it again with this version",
    };
    Diagnostic::unlocated(OTHER_VERSION, title, help)
}

/// Returns the quoted names of the user's sources in `file`, or its own name if it has been stripped of them.
fn list_sources(file: &LinkedFile, recorded_source: Option<String>) -> String {
    let is_users = |name: &&String| {
        let suffix = Path::new(name).extension().unwrap_or_default();
        let is_shipped = ["fortlift_", "cudafor", "crtstuff."].iter().any(|prefix| name.starts_with(prefix));
        !file.is_shared || !is_shipped && !suffix.is_empty() && suffix != "o"
    };
    let mut sources: Vec<_> = file.sources.iter().filter(is_users).collect();
    sources.extend(recorded_source.as_ref().filter(|_| sources.is_empty()));
    let listed: Vec<_> = sources.iter().take(MAX_LISTED_SOURCES).map(|source| format!("`{source}`")).collect();
    let listed = listed.join(", ") + if sources.len() > MAX_LISTED_SOURCES { " and others" } else { "" };
    match (file.is_shared, listed.is_empty()) {
        (_, true) => format!("`{}`", file.name),
        (true, false) => format!("`{}`, built from {listed},", file.name),
        (false, false) => listed,
    }
}

#[test]
fn the_c_header_stamps_the_current_version() {
    let stamp = format!("{}{}\\\"", fortlift_abi::STAMP_PREFIX, fortlift_abi::VERSION);
    assert!(include_str!("../../../../modules/fortlift_abi.h").contains(&stamp), "update modules/fortlift_abi.h");
}
