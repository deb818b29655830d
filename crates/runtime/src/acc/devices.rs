//! Which device OpenACC uses. To a program compiled for a GPU, the CPU device stands in as an NVIDIA one.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use fortlift_abi::acc::{ANY_DEVICE, Target, device_kind as kind};

use super::memory;
use crate::context::{self, Context};
use crate::{Site, codes, fatal, require, selection, settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum DeviceType {
    /// Memory of its own.
    Nvidia = kind::NVIDIA,
    /// Kernels on the CPU's cores, in the host's memory.
    Multicore = kind::MULTICORE,
    /// The program's own text, in the thread that meets it.
    Host = kind::HOST,
}

#[derive(Clone, Copy)]
pub struct Current {
    pub context: &'static Context,
    pub is_shared: bool,
}

static TARGET: OnceLock<Target> = OnceLock::new();
/// The type that the main thread has selected, which the others follow until they select their own.
static MAIN_TYPE: AtomicI64 = AtomicI64::new(kind::DEFAULT);

thread_local! {
    static TYPE: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Before `main`, or as a library is loaded. That must not change the target of a device that is in use.
pub fn set_target(target: Target) {
    if context::started().is_empty() {
        _ = TARGET.set(target);
    }
}

fn target() -> Target {
    TARGET.get().copied().unwrap_or_default()
}

fn asked_type() -> Option<DeviceType> {
    static ASKED: OnceLock<Option<DeviceType>> = OnceLock::new();
    *ASKED.get_or_init(|| {
        let (value, name) = settings::openacc("DEVICE_TYPE")?;
        Some(match value.as_str() {
            "nvidia" | "gpu" | "not_host" => DeviceType::Nvidia,
            "multicore" => DeviceType::Multicore,
            "host" => DeviceType::Host,
            "default" => return None,
            _ => settings::refuse(&name, &value, "`nvidia`, `multicore` or `host`"),
        })
    })
}

/// The program's kernels are to run on the CPU's cores, whatever GPU there is.
pub fn needs_cpu() -> bool {
    asked_type().map_or(target() == Target::Multicore, |asked| asked == DeviceType::Multicore)
}

fn default_type() -> DeviceType {
    match (target(), asked_type()) {
        (Target::Host, _) => DeviceType::Host,
        (_, Some(asked)) => asked,
        (Target::Multicore, None) => DeviceType::Multicore,
        (Target::GpuOrMulticore, None) if context::selected().device.is_cpu() => DeviceType::Multicore,
        _ => DeviceType::Nvidia,
    }
}

/// What a value of `acc_device_kind` means, if the program has such a device.
pub fn resolve(value: i64) -> Option<DeviceType> {
    let default = default_type();
    let has_nvidia = default == DeviceType::Nvidia || default == DeviceType::Host && target() == Target::Gpu;
    match value {
        kind::CURRENT | kind::NONE => Some(current_type()),
        kind::DEFAULT => Some(default),
        kind::HOST if default == DeviceType::Multicore => Some(default),
        kind::MULTICORE if target() != Target::Host && context::selected().device.is_cpu() => {
            Some(DeviceType::Multicore)
        }
        kind::HOST | kind::MULTICORE => Some(DeviceType::Host),
        kind::NVIDIA | kind::NOT_HOST => has_nvidia.then_some(DeviceType::Nvidia),
        _ => None,
    }
}

pub fn current_type() -> DeviceType {
    let chosen = TYPE.get().unwrap_or_else(|| MAIN_TYPE.load(Relaxed));
    let types = [DeviceType::Nvidia, DeviceType::Multicore, DeviceType::Host];
    types.into_iter().find(|it| *it as i64 == chosen).unwrap_or_else(default_type)
}

/// As with NVIDIA's compilers, numbers wrap round, so that an MPI rank may give its own. A negative one is the default.
pub fn numbered(number: i64) -> &'static Context {
    let all = context::all();
    &all[usize::try_from(number).map_or_else(|_| selection::get_environment_ordinal(all.len()), |it| it % all.len())]
}

/// Returns the device that a query of properties names. `acc_device_current` ignores `number`.
pub fn get_queried_device(device_kind: i64, number: i64) -> &'static Context {
    if device_kind == kind::CURRENT { context::selected() } else { numbered(number) }
}

/// `None` for the host itself.
pub fn current() -> Option<Current> {
    crate::loaded_versions::check_loaded_libraries();
    let device_type = Some(current_type()).filter(|it| *it != DeviceType::Host)?;
    let context = require(context::bind(), Site::UNKNOWN.named(b"the device"), "start");
    Some(Current {
        context: context.unwrap_or_else(context::selected),
        is_shared: device_type == DeviceType::Multicore,
    })
}

pub fn count(value: i64) -> usize {
    match resolve(value) {
        Some(DeviceType::Nvidia) => context::all().len(),
        other => other.is_some().into(),
    }
}

/// The number of the device of that type that the thread would use.
pub fn number(value: i64) -> i64 {
    match resolve(value) {
        Some(DeviceType::Nvidia) => context::selected().ordinal as i64,
        Some(_) => 0,
        None => -1,
    }
}

/// A build for the host stays there when it is asked for a GPU, as the same source serves both.
pub fn set(value: i64, number: i64, site: Site) {
    let Some(device_type) = resolve(value) else {
        if !matches!(value, kind::NVIDIA | kind::NOT_HOST) {
            let help = "choose `nvidia`, `host`, `multicore` or `default`";
            fatal(codes::BAD_OPENACC_ARGUMENT, site, "there is no device of this type", help);
        }
        return;
    };
    if selection::is_main_thread() {
        MAIN_TYPE.store(device_type as i64, Relaxed);
    } else {
        TYPE.set(Some(device_type as i64));
    }
    if device_type == DeviceType::Nvidia && number != ANY_DEVICE {
        require(numbered(number).select(), site.named(b"the device"), "start");
    }
}

pub fn init(value: i64, number: i64, site: Site) {
    set(value, number, site);
    if let Some(Current { context, is_shared: false }) = current() {
        require(context.device.select(), site.named(b"the device"), "start");
        drop(memory::ready(context));
    }
}

/// The device's CUDA context stays, since CUDA Fortran and other libraries share it.
pub fn shut_down(value: i64, number: i64, site: Site) {
    if resolve(value) != Some(DeviceType::Nvidia) {
        return;
    }
    let is_meant = |context: &&Context| number == ANY_DEVICE || numbered(number).ordinal == context.ordinal;
    for context in context::started().iter().filter(is_meant) {
        // A wait would start a device that the program has never used.
        if context.ordinal == context::selected().ordinal || memory::of(context).table.mappings().next().is_some() {
            require(context.wait(), site.named(b"the device"), "shut down");
        }
        memory::forget(context);
    }
}
