//! The device half of one source file, as its object file carries it.

use std::collections::{BTreeSet, HashSet};

use fortlift_diagnostics::Place;
use fortlift_diagnostics::progress::{self, Stage};
use serde::{Deserialize, Serialize};

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";
pub const DATA_LAYOUT: &str = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceUnit {
    /// The source file, as the user named it.
    pub source: String,
    /// Unoptimised IR that follows the rules in `fortlift_abi`. Empty if there is no device code.
    pub bitcode: Vec<u8>,
    /// With `-g`: the same routines with their variables described, and with one version of each kernel.
    pub debuggable_bitcode: Vec<u8>,
    /// The kernels and device routines that it defines.
    pub routines: Vec<Routine>,
    /// The slots that it declares, its own and those of other files.
    pub slots: Vec<Slot>,
    /// C names of its host routines for `fortlift_abi::image::Image::initialisers`.
    pub initialisers: Vec<String>,
    /// How the types that it defines depart from their ancestors.
    pub overrides: Vec<TypeBehaviour>,
    /// Those of the external procedures that it defines, calls or launches, if it is CUDA Fortran.
    pub signatures: Vec<Signature>,
    pub tuning: Tuning,
}

/// What a command asks of the machine code. Builds often give these options only when they compile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub fast_math: bool,
    pub no_fma: bool,
    pub flush_to_zero: bool,
    pub max_registers: Option<u32>,
    /// Compute capabilities to make machine code for, beside the PTX that runs everywhere.
    pub capabilities: Vec<u32>,
    /// `-gpu=check`. The IR then has sites and marks.
    pub check: bool,
    pub generator: Option<Generator>,
}

/// What makes the PTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Generator {
    #[default]
    Llvm,
    /// From CUDA C++. One file that asks for it outweighs the others.
    Nvrtc,
}

impl Tuning {
    /// The link's own, with what its files ask of the whole program. A file's floating-point options stay its own.
    pub fn joined(&self, units: &[DeviceUnit]) -> Tuning {
        let all = || std::iter::once(self).chain(units.iter().map(|unit| &unit.tuning));
        let capabilities: BTreeSet<_> = all().flat_map(|tuning| tuning.capabilities.iter().copied()).collect();
        let with_code = units.iter().filter(|unit| !unit.routines.is_empty());
        Tuning {
            generator: self.generator.or_else(|| with_code.filter_map(|unit| unit.tuning.generator).max()),
            fast_math: self.fast_math,
            no_fma: self.no_fma,
            flush_to_zero: self.flush_to_zero,
            max_registers: self.max_registers.or_else(|| all().filter_map(|tuning| tuning.max_registers).min()),
            capabilities: capabilities.into_iter().collect(),
            check: all().any(|tuning| tuning.check),
        }
    }
}

impl DeviceUnit {
    /// A program with this unit needs an image.
    pub fn has_device_part(&self) -> bool {
        !(self.routines.is_empty() && self.slots.is_empty() && self.initialisers.is_empty())
    }

    /// As a debugger is to run it.
    pub fn debuggable(&self) -> DeviceUnit {
        let mut unit = self.clone();
        if !unit.debuggable_bitcode.is_empty() {
            unit.bitcode = std::mem::take(&mut unit.debuggable_bitcode);
            unit.routines.iter_mut().for_each(|routine| routine.assumptions.clear());
        }
        unit
    }

    pub fn has_kernel(&self) -> bool {
        self.routines.iter().any(|routine| routine.kind != RoutineKind::Device)
    }

    fn defined_symbols(&self) -> impl Iterator<Item = &String> {
        let owned = self.slots.iter().filter(|slot| slot.defined_at.is_some());
        self.routines.iter().map(|routine| &routine.symbol).chain(owned.map(|slot| &slot.symbol))
    }
}

impl Routine {
    /// A failure on this thread from now on names it.
    pub fn note_progress(&self) {
        progress::in_procedure(Stage::Linking, &self.name, &self.place);
    }
}

/// Lets the kernels of `units` use a shared library's device routines and variables. Its kernels and initialisers stay
/// in its own image. As on the host, an earlier definition hides a later one.
pub fn borrow_from_library(units: &mut Vec<DeviceUnit>, library: Vec<DeviceUnit>) {
    let defined: HashSet<_> = units.iter().flat_map(DeviceUnit::defined_symbols).cloned().collect();
    for mut unit in library {
        if !unit.defined_symbols().any(|symbol| defined.contains(symbol)) {
            unit.routines.retain(|routine| routine.kind == RoutineKind::Device);
            unit.initialisers.clear();
            if unit.routines.is_empty() {
                unit.bitcode.clear();
                unit.debuggable_bitcode.clear();
            }
            units.push(unit);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    pub symbol: String,
    /// As the user knows it: `saxpy`, or `the kernel loop at a.cuf:12`.
    pub name: String,
    pub place: Place,
    pub kind: RoutineKind,
    /// The user's device routines and module variables that it names, each once.
    pub references: Vec<Reference>,
    /// Its static shared variables.
    pub shared: Vec<SharedVariable>,
    /// What a kernel assumes of its parameters, by position. Unless this is empty, the IR also has a version that
    /// assumes nothing, whose symbol ends in [`GENERAL_SUFFIX`].
    pub assumptions: Vec<(u32, Assumption)>,
    /// What it takes from the declared types of polymorphic objects, so that no extension may override it.
    pub relies_on: Vec<TypeBehaviour>,
}

/// A procedure's dummies, as its definition has them or as a caller sees them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub symbol: String,
    /// `None` for the definition.
    pub called_at: Option<Place>,
    pub dummies: Vec<(String, Transfer)>,
}

/// What a caller and the definition must agree on for each dummy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transfer {
    /// Of this many bytes.
    Value(u64),
    Address,
    IndirectScalar,
    Polymorphic,
    /// Of this rank.
    Descriptor(u8),
    Other,
}

pub const GENERAL_SUFFIX: &str = "_GENERAL";

/// See `fortlift_abi::image::Assumed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Assumption {
    Unchanging,
    Written,
    Equal(u32),
}

/// Something that an extension of a type may do differently.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeBehaviour {
    /// The link name of the type that is extended.
    pub ty: String,
    pub aspect: Aspect,
    /// The name and the place of the extension that overrides it, or of the use that relies on it.
    pub name: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aspect {
    Binding(String),
    /// What `intent(out)` does to an object.
    Reset,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RoutineKind {
    #[default]
    Device,
    Kernel {
        cooperative: bool,
        launch_bounds: Option<LaunchBounds>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchBounds {
    pub max_threads: u32,
    pub min_blocks: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub symbol: String,
    pub name: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedVariable {
    pub name: String,
    pub bytes: u64,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub symbol: String,
    pub name: String,
    pub holds: Holds,
    pub bytes: u64,
    /// The declaration, in the file that owns the variable.
    pub defined_at: Option<Place>,
}

/// The kinds of `fortlift_abi::image::SlotKind` that user variables have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holds {
    Data,
    Address,
    Descriptor,
}
