//! A [`DeviceUnit`] as a record in a section of an object file. The linker joins the records of a program.

use std::collections::BTreeSet;
use std::fmt::Write;

use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::link::{DAMAGED_RECORD, OTHER_VERSION};

use crate::unit::DeviceUnit;

pub const SECTION: &str = ".fortlift.device";

/// Raised whenever [`DeviceUnit`]'s encoding changes. The header's layout never does.
pub const FORMAT: u32 = 4;

const MAGIC: &[u8; 8] = b"FORTLIFT";
const CHECKSUM_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordError {
    /// `after` is the source file of the last good record.
    Damaged {
        after: Option<String>,
    },
    Newer {
        source: String,
    },
    Older {
        source: String,
    },
}

impl RecordError {
    pub fn diagnostic(&self) -> Diagnostic {
        match self {
            RecordError::Damaged { after } => Diagnostic::unlocated(
                DAMAGED_RECORD,
                "the device code in an object file is damaged",
                "delete the program's object files and archives, and compile them again",
            )
            .note(match after {
                Some(source) => format!("it is the one that is linked after that of `{source}`"),
                None => "it is the first one with device code in the link".into(),
            }),
            RecordError::Newer { source } => Diagnostic::unlocated(
                OTHER_VERSION,
                format!("`{source}` was compiled by a newer version of fortlift"),
                "link with that version, or compile the file again with this one",
            ),
            RecordError::Older { source } => Diagnostic::unlocated(
                OTHER_VERSION,
                format!("`{source}` was compiled by an older version of fortlift"),
                "compile it again with this version",
            ),
        }
    }
}

pub fn encode(unit: &DeviceUnit) -> Vec<u8> {
    let payload = postcard::to_vec(unit).expect("a unit holds only plain data");
    frame([FORMAT, fortlift_abi::VERSION], &payload)
}

fn frame(versions: [u32; 2], payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u64).to_le_bytes();
    let checksum = checksum(versions, payload);
    [MAGIC, &versions.map(u32::to_le_bytes).concat()[..], &length, &checksum, payload].concat()
}

fn checksum(versions: [u32; 2], payload: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let hash = blake3::Hasher::new().update(&versions.map(u32::to_le_bytes).concat()).update(payload).finalize();
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// The units in a linked [`SECTION`], in link order.
pub fn read(mut section: &[u8]) -> Result<Vec<DeviceUnit>, RecordError> {
    let mut units: Vec<DeviceUnit> = Vec::new();
    // Linkers may pad between the sections that they join.
    while let Some(start) = section.iter().position(|byte| *byte != 0) {
        let damaged = || RecordError::Damaged { after: units.last().map(|unit| unit.source.clone()) };
        let (versions, payload, rest) = unframe(&section[start..]).ok_or_else(damaged)?;
        if versions != [FORMAT, fortlift_abi::VERSION] {
            // Every version's payload starts with the source file's name.
            let (source, _) = postcard::take_from_bytes::<String>(payload).map_err(|_| damaged())?;
            let newer = versions[0] > FORMAT || versions[1] > fortlift_abi::VERSION;
            return Err(if newer { RecordError::Newer { source } } else { RecordError::Older { source } });
        }
        units.push(postcard::from_bytes(payload).map_err(|_| damaged())?);
        section = rest;
    }
    Ok(units)
}

fn unframe(bytes: &[u8]) -> Option<([u32; 2], &[u8], &[u8])> {
    let (format, bytes) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (abi, bytes) = bytes.split_first_chunk()?;
    let (length, bytes) = bytes.split_first_chunk()?;
    let (expected, bytes) = bytes.split_first_chunk()?;
    let (payload, rest) = bytes.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
    let versions = [u32::from_le_bytes(*format), u32::from_le_bytes(*abi)];
    (checksum(versions, payload) == *expected).then_some((versions, payload, rest))
}

/// GNU assembler text that puts the unit in [`SECTION`]. It may stand alone, or follow the host code's assembly.
///
/// Each routine and variable has an anchor symbol, so that the linker takes the archive members that hold them.
/// Definitions are weak, and no relocation names a reference, so the linker never complains of either.
pub fn assembly(unit: &DeviceUnit) -> String {
    let owned_slots = unit.slots.iter().filter(|slot| slot.defined_at.is_some()).map(|slot| &slot.symbol);
    let defined: BTreeSet<_> = unit.routines.iter().map(|routine| &routine.symbol).chain(owned_slots).collect();
    let references = unit.routines.iter().flat_map(|routine| &routine.references).map(|reference| &reference.symbol);
    let wanted: BTreeSet<_> = references.chain(unit.slots.iter().map(|slot| &slot.symbol)).collect();

    let mut text = format!("\t.pushsection {SECTION},\"aR\",@progbits\n");
    for anchor in defined.iter().map(|symbol| anchor(symbol)) {
        let _ = writeln!(text, "\t.weak {anchor}\n\t.hidden {anchor}\n{anchor}:");
    }
    for symbol in wanted.difference(&defined) {
        let _ = writeln!(text, "\t.globl {}", anchor(symbol));
    }
    text + &format_bytes(&encode(unit))
        + "\t.popsection\n\t.pushsection .note.GNU-stack,\"\",@progbits\n\t.popsection\n"
}

/// Returns GNU assembler directives that emit `bytes`.
pub fn format_bytes(bytes: &[u8]) -> String {
    let mut text = String::new();
    for line in bytes.chunks(256) {
        text.push_str("\t.ascii \"");
        for &byte in line {
            if byte.is_ascii_alphanumeric() {
                text.push(char::from(byte));
            } else {
                text.push('\\');
                text.extend([byte >> 6, (byte >> 3) & 7, byte & 7].map(|digit| char::from(b'0' + digit)));
            }
        }
        text.push_str("\"\n");
    }
    text
}

fn anchor(symbol: &str) -> String {
    let mut name = String::from("fortlift.anchor.");
    for byte in symbol.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'_' {
            name.push(char::from(byte));
        } else {
            let _ = write!(name, ".{byte:02x}");
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use fortlift_diagnostics::Place;

    use super::*;
    use crate::unit::*;

    fn unit(source: &str, defines: &str, calls: &[&str]) -> DeviceUnit {
        let reference = |to: &&str| Reference { symbol: (*to).into(), name: (*to).into(), place: Default::default() };
        let routine = Routine {
            symbol: defines.into(),
            name: defines.into(),
            place: Default::default(),
            kind: RoutineKind::Device,
            references: calls.iter().map(reference).collect(),
            ..Default::default()
        };
        DeviceUnit {
            source: source.into(),
            bitcode: (0..=255).collect(),
            routines: vec![routine],
            ..Default::default()
        }
    }

    #[test]
    fn the_format_changes_only_with_its_version() {
        const PINNED: (u32, &str) = (4, "94e9916841ed0a8a");
        let place = || Place { file: "a.cuf".into(), line: 3, column: 5, width: 7, source_line: "call f".into() };
        let behaviour = |aspect| TypeBehaviour { ty: "m_MOD_t".into(), aspect, name: "u".into(), place: place() };
        let behaviours = || vec![behaviour(Aspect::Binding("b".into())), behaviour(Aspect::Reset)];
        let routine = |kind| Routine {
            symbol: "k_".into(),
            name: "k".into(),
            place: place(),
            kind,
            references: vec![Reference { symbol: "f_".into(), name: "f".into(), place: place() }],
            shared: vec![SharedVariable { name: "s".into(), bytes: 300, place: place() }],
            assumptions: vec![(0, Assumption::Unchanging), (1, Assumption::Written), (4, Assumption::Equal(8))],
            relies_on: behaviours(),
        };
        let launch_bounds = Some(LaunchBounds { max_threads: 256, min_blocks: Some(2) });
        let slot =
            |holds| Slot { symbol: "m_MOD_v".into(), name: "v".into(), holds, bytes: 64, defined_at: Some(place()) };
        let transfers = [
            Transfer::Value(4),
            Transfer::Address,
            Transfer::IndirectScalar,
            Transfer::Polymorphic,
            Transfer::Descriptor(2),
        ];
        let dummies = transfers.map(|transfer| ("a".into(), transfer)).into();
        let sample = DeviceUnit {
            source: "a.cuf".into(),
            bitcode: vec![1, 2, 3],
            debuggable_bitcode: vec![4, 5],
            routines: [RoutineKind::Device, RoutineKind::Kernel { cooperative: true, launch_bounds }]
                .map(routine)
                .into(),
            slots: [Holds::Data, Holds::Address, Holds::Descriptor].map(slot).into(),
            initialisers: vec!["start".into()],
            overrides: behaviours(),
            signatures: vec![Signature { symbol: "k_".into(), called_at: Some(place()), dummies }],
            tuning: Tuning {
                fast_math: true,
                no_fma: false,
                flush_to_zero: true,
                max_registers: Some(64),
                capabilities: vec![90],
                check: true,
                generator: Some(Generator::Nvrtc),
            },
        };
        let digest = blake3::hash(&postcard::to_vec(&sample).unwrap()).to_hex();
        assert_eq!(
            (FORMAT, &digest[..16]),
            PINNED,
            "the encoding of `DeviceUnit` has changed: raise `FORMAT`, and then copy the left pair to `PINNED`"
        );
    }

    #[test]
    fn records_are_read_across_padding() {
        let units = [unit("a.cuf", "a", &[]), unit("b.cuf", "b", &["a"])];
        let section = [encode(&units[0]), vec![0; 5], encode(&units[1]), vec![0; 3]].concat();
        assert_eq!(read(&section).unwrap(), units);
    }

    #[test]
    fn any_changed_byte_and_any_cut_is_damage() {
        let (first, second) = (encode(&unit("a.cuf", "a", &[])), encode(&unit("b.cuf", "b", &[])));
        let damaged = Err(RecordError::Damaged { after: Some("a.cuf".into()) });
        for at in 1..second.len() {
            let mut changed = second.clone();
            changed[at] ^= 0x40;
            assert_eq!(read(&[&first[..], &changed].concat()), damaged);
            assert_eq!(read(&[&first[..], &second[..at]].concat()), damaged);
        }
    }

    #[test]
    fn another_version_is_named_with_its_file() {
        let payload = postcard::to_vec(&("a.cuf", 1234u32)).unwrap();
        let source = || "a.cuf".to_string();
        let abi = fortlift_abi::VERSION;
        assert_eq!(read(&frame([FORMAT + 1, abi], &payload)), Err(RecordError::Newer { source: source() }));
        assert_eq!(read(&frame([FORMAT, abi - 1], &payload)), Err(RecordError::Older { source: source() }));
    }

    #[test]
    fn anchors_pull_archive_members_and_never_trouble_the_linker() {
        let folder = tempfile::tempdir().unwrap();
        let run = |line: &[&str]| {
            let output = Command::new(line[0]).args(&line[1..]).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{line:?}: {}", String::from_utf8_lossy(&output.stderr));
        };
        let units =
            [unit("a", "k", &["f$1", "absent"]), unit("b", "k", &[]), unit("c", "f$1", &[]), unit("d", "g", &[])];
        for unit in &units {
            let file = format!("{}.s", unit.source);
            std::fs::write(folder.path().join(&file), assembly(unit)).unwrap();
            run(&["cc", "-c", &file]);
        }
        std::fs::write(folder.path().join("main.c"), "int main(void) { return 0; }").unwrap();
        run(&["ar", "rcs", "lib.a", "c.o", "d.o"]);
        run(&["cc", "main.c", "a.o", "b.o", "lib.a", "-Wl,--gc-sections,--fatal-warnings", "-s", "-o", "program"]);
        run(&["objcopy", "--dump-section", &format!("{SECTION}=section"), "program"]);
        assert_eq!(read(&std::fs::read(folder.path().join("section")).unwrap()).unwrap(), units[..3]);
    }
}
