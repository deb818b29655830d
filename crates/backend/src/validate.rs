//! What can be wrong between files, found from the units' tables and reported at the user's lines.

use std::collections::{HashMap, HashSet};

use fortlift_abi::builtin::Builtin;
use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::codes::link::*;
use fortlift_diagnostics::{Code, Diagnostic, Place};

use crate::unit::{Aspect, DeviceUnit, Holds, Reference, Routine, RoutineKind, Signature, Slot, Transfer};

/// The units' routines and slots by symbol, and how kernels reach them.
pub struct Tables<'u> {
    units: &'u [DeviceUnit],
    routines: HashMap<&'u str, &'u Routine>,
    /// The owner's description, where there is one.
    slots: HashMap<&'u str, &'u Slot>,
    /// Routines that kernels reach, nearest first.
    reached: Vec<&'u Routine>,
    /// A use of each symbol, on a shortest way from a kernel.
    used_by: HashMap<&'u str, (&'u Routine, &'u Reference)>,
}

/// Whether the back ends, not the user's files, define a symbol.
pub fn is_provided(symbol: &str) -> bool {
    ["__nv_", "llvm.", fortlift_abi::check::mark::PREFIX].iter().any(|prefix| symbol.starts_with(prefix))
        || Builtin::from_symbol(symbol).is_some()
}

impl<'u> Tables<'u> {
    pub fn new(units: &'u [DeviceUnit]) -> Tables<'u> {
        let all_routines = || units.iter().flat_map(|unit| &unit.routines);
        let routines: HashMap<_, _> = all_routines().rev().map(|routine| (routine.symbol.as_str(), routine)).collect();
        let mut slots: HashMap<&str, &Slot> = HashMap::new();
        for slot in units.iter().flat_map(|unit| &unit.slots) {
            let known = slots.entry(&slot.symbol).or_insert(slot);
            if known.defined_at.is_none() {
                *known = slot;
            }
        }
        let mut reached: Vec<_> = all_routines().filter(|routine| routine.kind != RoutineKind::Device).collect();
        let mut used_by = HashMap::new();
        let mut next = 0;
        while let Some(&routine) = reached.get(next) {
            for reference in &routine.references {
                let target = routines.get(reference.symbol.as_str());
                if target.is_none_or(|target| target.kind == RoutineKind::Device) {
                    used_by.entry(reference.symbol.as_str()).or_insert_with(|| {
                        reached.extend(target);
                        (routine, reference)
                    });
                }
            }
            next += 1;
        }
        Tables { units, routines, slots, reached, used_by }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &'u Routine> {
        self.reached.iter().copied().filter(|routine| routine.kind != RoutineKind::Device)
    }

    /// Returns the kernels, and the routines that they reach.
    pub fn list_reached(&self) -> impl Iterator<Item = &'u Routine> {
        self.reached.iter().copied()
    }

    pub fn routine(&self, symbol: &str) -> Option<&'u Routine> {
        self.routines.get(symbol).copied()
    }

    pub fn slot(&self, symbol: &str) -> Option<&'u Slot> {
        self.slots.get(symbol).copied()
    }

    /// An error where `user` names `symbol`, or failing that at `user` itself, with the calls that lead there.
    pub fn error_in(&self, user: &Routine, symbol: &str, code: Code, title: String, help: &str) -> Diagnostic {
        let reference = user.references.iter().find(|reference| reference.symbol == symbol);
        let place = reference.map_or(&user.place, |reference| &reference.place);
        self.with_calls_to(user, Diagnostic::error(code, place.clone(), title, help))
    }

    fn with_calls_to(&self, user: &Routine, mut diagnostic: Diagnostic) -> Diagnostic {
        let mut callee = user;
        while let Some(&(caller, call)) = self.used_by.get(callee.symbol.as_str()) {
            diagnostic =
                diagnostic.label(call.place.clone(), format!("{} calls `{}` here", title_of(caller), call.name));
            callee = caller;
        }
        diagnostic
    }

    /// An error at the first use of `symbol` that a kernel reaches.
    pub fn error_at_use(&self, symbol: &str, code: Code, title: String, help: &str) -> Diagnostic {
        match self.used_by.get(symbol) {
            Some((user, _)) => self.error_in(user, symbol, code, title, help),
            None => Diagnostic::unlocated(code, title, help),
        }
    }

    pub fn check(&self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        self.check_definitions(&mut errors);
        self.check_references(&mut errors);
        self.check_slots(&mut errors);
        self.check_overrides(&mut errors);
        self.check_launches(&mut errors);
        errors
    }

    fn check_definitions(&self, errors: &mut Vec<Diagnostic>) {
        for routine in self.units.iter().flat_map(|unit| &unit.routines) {
            let first = self.routines[routine.symbol.as_str()];
            if !std::ptr::eq(first, routine) {
                let title = format!("{} is defined twice", title_of(routine));
                let help = "rename one of them, or leave one of the files out of the link";
                let error = Diagnostic::error(DUPLICATE_ROUTINE, routine.place.clone(), title, help);
                errors.push(error.label(first.place.clone(), "the other definition"));
            }
        }
        for kernel in self.kernels().filter(|kernel| !is_ptx_name(&kernel.symbol)) {
            let title = format!("a GPU cannot load a kernel under the name `{}`", kernel.symbol);
            errors.push(Diagnostic::error(UNSUPPORTED, kernel.place.clone(), title, "give it another name"));
        }
    }

    fn check_references(&self, errors: &mut Vec<Diagnostic>) {
        let mut seen = HashSet::new();
        for Reference { symbol, name, .. } in self.reached.iter().flat_map(|routine| &routine.references) {
            if self.routine(symbol).is_some() || is_provided(symbol) || !seen.insert(symbol) {
                continue;
            }
            match self.slot(symbol) {
                Some(Slot { defined_at: Some(_), .. }) => {}
                Some(_) => errors.push(self.error_at_use(
                    symbol,
                    MISSING_VARIABLE,
                    format!("the file that declares `{name}` is not in the link"),
                    "add the object file of its module to the link command, compiled by fortlift with `-cuda`",
                )),
                None => errors.push(self.error_at_use(
                    symbol,
                    MISSING_ROUTINE,
                    format!("no file in the link has device code for `{name}`"),
                    "give its definition `attributes(device)`, compile that file with fortlift, and add it to the link",
                )),
            }
        }
    }

    fn check_overrides(&self, errors: &mut Vec<Diagnostic>) {
        for routine in &self.reached {
            for used in &routine.relies_on {
                let mut overrides = self.units.iter().flat_map(|unit| &unit.overrides);
                let Some(extension) = overrides.find(|it| it.ty == used.ty && it.aspect == used.aspect) else {
                    continue;
                };
                let (title, difference, help) = match &used.aspect {
                    Aspect::Binding(name) => (
                        "dynamic dispatch is not supported in device code".into(),
                        format!("overrides `{name}`"),
                        "declare the object with `type`, or call the procedure by name",
                    ),
                    Aspect::Reset => (
                        format!("`intent(out)` for the polymorphic `{}` is not supported in device code", used.name),
                        "adds a default value, an allocatable component or a finaliser".into(),
                        "make it `intent(inout)`, or declare it with `type`",
                    ),
                };
                let error = Diagnostic::error(UNSUPPORTED, used.place.clone(), title, help)
                    .label(extension.place.clone(), format!("the extension `{}` {difference}", extension.name));
                errors.push(self.with_calls_to(routine, error));
            }
        }
    }

    fn check_launches(&self, errors: &mut Vec<Diagnostic>) {
        for (seen, at, own) in calls_with_definitions(self.units) {
            let Some(kernel) = self.routine(&seen.symbol).filter(|it| it.kind != RoutineKind::Device) else { continue };
            let difference = match seen.dummies.iter().zip(&own.dummies).find(|(seen, own)| seen.1 != own.1) {
                _ if seen.dummies.len() != own.dummies.len() => {
                    format!("it has {} dummies, and the interface {}", own.dummies.len(), seen.dummies.len())
                }
                Some(((_, seen), (name, own))) => {
                    format!("`{name}` is {} here, and {} in the interface", describe_dummy(*own), describe_dummy(*seen))
                }
                None => continue,
            };
            let title = format!("the interface for this launch of `{}` does not fit its definition", kernel.name);
            let help = "make the interface block agree with the definition, or put the kernel in a module";
            errors.push(
                Diagnostic::error(SIGNATURE_DIFFERS, at.clone(), title, help).label(kernel.place.clone(), difference),
            );
        }
    }

    fn check_slots(&self, errors: &mut Vec<Diagnostic>) {
        for unit in self.units {
            for slot in unit.slots.iter().filter(|slot| self.used_by.contains_key(slot.symbol.as_str())) {
                let owner = self.slots[slot.symbol.as_str()];
                if (slot.holds, slot.bytes) == (owner.holds, owner.bytes) {
                    continue;
                }
                let title = format!("`{}` was compiled with another declaration of `{}`", unit.source, slot.name);
                let help = "make the declarations agree, and compile both files again";
                let mut uses = unit.routines.iter().flat_map(|routine| &routine.references);
                let used_at = uses.find(|reference| reference.symbol == slot.symbol).map(|reference| &reference.place);
                let mut error = Diagnostic::unlocated(VARIABLE_DIFFERS, title, help);
                for (place, slot) in [(used_at.or(slot.defined_at.as_ref()), slot), (owner.defined_at.as_ref(), owner)]
                {
                    error = label_if_known(error, place, format!("here it is {}", describe(slot)));
                }
                errors.push(error);
            }
        }
    }
}

pub fn label_if_known(diagnostic: Diagnostic, place: Option<&Place>, text: String) -> Diagnostic {
    match place {
        Some(place) => diagnostic.label(place.clone(), text),
        None => diagnostic,
    }
}

fn describe(slot: &Slot) -> String {
    match slot.holds {
        Holds::Data => format!("`constant`, of {} bytes", slot.bytes),
        Holds::Address => "of a fixed size".into(),
        Holds::Descriptor => format!("allocatable or a pointer, with a descriptor of {} bytes", slot.bytes),
    }
}

/// What each caller sees, where it calls, and the definition.
fn calls_with_definitions(units: &[DeviceUnit]) -> impl Iterator<Item = (&Signature, &Place, &Signature)> {
    let all = move || units.iter().flat_map(|unit| &unit.signatures);
    let definitions: HashMap<_, _> = all().filter(|it| it.called_at.is_none()).map(|it| (&it.symbol, it)).collect();
    all().filter_map(move |seen| Some((seen, seen.called_at.as_ref()?, *definitions.get(&seen.symbol)?)))
}

fn describe_dummy(transfer: Transfer) -> String {
    match transfer {
        Transfer::Value(bytes) => format!("a `value` of {bytes} bytes"),
        Transfer::Address => "passed by its address".into(),
        Transfer::IndirectScalar => "an allocatable or pointer scalar".into(),
        Transfer::Polymorphic => "polymorphic".into(),
        Transfer::Other => "a procedure, or of assumed length or rank".into(),
        Transfer::Descriptor(rank) => format!("an array of rank {rank} with its shape"),
    }
}

pub fn title_of(routine: &Routine) -> String {
    match routine.kind {
        // Kernel loops come with a description in place of a name.
        _ if routine.name.contains(' ') => routine.name.clone(),
        RoutineKind::Device => format!("`{}`", routine.name),
        RoutineKind::Kernel { .. } => format!("the kernel `{}`", routine.name),
    }
}

fn is_ptx_name(symbol: &str) -> bool {
    let plain = symbol.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$');
    plain && !symbol.starts_with(|first: char| first.is_ascii_digit()) && !["", "_", "$", "WARP_SZ"].contains(&symbol)
}
