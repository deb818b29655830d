//! cuBLAS's legacy calls, which use a handle of the thread's own and return no status.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering;

use fortlift_libraries::entries::Frame;
use fortlift_libraries::{Element, MOST_PARAMETERS, Passing};

use super::call::Reader;
use super::{Bound, Call, bound, run};
use crate::{Site, codes, context, fatal, report};

#[derive(Clone, Copy)]
struct Handle {
    value: u64,
    device: usize,
    /// The device's count when the handle was made. A reset by any thread destroys the handle.
    reset_count: usize,
}

impl Handle {
    fn is_valid(&self) -> bool {
        context::all()[self.device].reset_count.load(Ordering::Relaxed) == self.reset_count
    }
}

thread_local! {
    static HANDLES: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
    static LAST_STATUS: Cell<u64> = const { Cell::new(0) };
}

const INVALID_VALUE: u64 = 7;

pub(super) fn call(bound: &'static Bound, site: Site, from_module: bool, frame: &mut Frame) {
    let routine = bound.routine;
    let mut call = Call { from_module, ..Call::new(bound, site, &[]) };
    let mut reader = Reader::new(frame);
    // Room for the scalars that come by value, and for the result.
    let mut scalars = [[0u64; 2]; MOST_PARAMETERS];
    for ((position, parameter), scalar) in routine.parameters.iter().enumerate().zip(&mut scalars) {
        call.values[position] = match (parameter.name, parameter.element) {
            ("h", _) => handle(site).unwrap_or_else(|status| stop(&call, status)),
            ("result", _) => scalar.as_mut_ptr() as u64,
            ("c", _) if !routine.is_in_legacy_form(parameter) => call.get("b") as u64,
            ("ldc", _) if !routine.is_in_legacy_form(parameter) => call.get("ldb") as u64,
            (_, Element::Letter(letters)) => {
                let word = reader.integer();
                // SAFETY: the module passes a letter by reference.
                let letter = if from_module { unsafe { *(word as *const u8) } } else { word as u8 };
                letters.bytes().position(|it| it == letter.to_ascii_uppercase()).map_or(u64::MAX, |value| value as u64)
            }
            (_, element) if parameter.passing == Passing::Input && !from_module => {
                scalar.iter_mut().take(element.bytes().div_ceil(8)).for_each(|word| *word = reader.real());
                scalar.as_ptr() as u64
            }
            _ => call.argument(parameter, &mut reader),
        };
    }
    let status = run(&call);
    LAST_STATUS.set(status);
    match status {
        0 => {}
        // cuBLAS, too, says so and goes on.
        INVALID_VALUE => {
            let title = format!("`{}` did nothing, since an argument is out of range", call.name());
            report::warn(codes::ARGUMENT_MISMATCH, site, title, "check its letters, sizes and leading dimensions");
        }
        _ => stop(&call, status),
    }
    if let Some(result) = routine.position("result").map(|position| scalars[position]) {
        frame.integers[0] = result[0];
        frame.reals[..2].copy_from_slice(&result);
    }
}

fn stop(call: &Call, status: u64) -> ! {
    context::require(context::synchronise(), call.site, "call");
    let constants = &fortlift_libraries::LIBRARIES.iter().flat_map(|library| &library.table().constants);
    let is_it = |name: &str, value| name.starts_with("CUBLAS_STATUS_") && value == status as i32;
    let name = constants.clone().find(|it| is_it(&it.name, it.value)).map_or("an unknown status", |it| &it.name);
    let help = "check that its arrays are allocated on the current device, and that the device has memory to spare";
    fatal(codes::DEVICE_ERROR, call.site, format!("`{}` failed with {name}", call.name()), help)
}

/// The thread's handle for the current device, or the status of making it.
fn handle(site: Site) -> Result<u64, u64> {
    let context = context::selected();
    let (device, reset_count) = (context.ordinal, context.reset_count.load(Ordering::Relaxed));
    HANDLES.with_borrow_mut(|handles| handles.retain(Handle::is_valid));
    if let Some(handle) = HANDLES.with_borrow(|handles| handles.iter().copied().find(|it| it.device == device)) {
        return Ok(handle.value);
    }
    let mut handle = 0u64;
    match run(&Call::new(bound!("cublasCreate_v2"), site, &[&raw mut handle as u64])) {
        0 => HANDLES.with_borrow_mut(|handles| handles.push(Handle { value: handle, device, reset_count })),
        status => return Err(status),
    }
    Ok(handle)
}

pub(super) fn run_own(call: &Call) -> u64 {
    let site = call.site;
    let outcome = match call.name() {
        "cublasGetError" => Ok(LAST_STATUS.take()),
        "cublasGetHandle" => Ok(handle(site).unwrap_or_else(|status| stop(call, status))),
        "cublasSetKernelStream" => {
            handle(site).map(|handle| run(&Call::new(bound!("cublasSetStream_v2"), site, &[handle, call.values[0]])))
        }
        "cublasShutdown" => {
            let destroy = |handle: Handle| run(&Call::new(bound!("cublasDestroy_v2"), site, &[handle.value]));
            Ok(HANDLES.take().into_iter().filter(Handle::is_valid).map(destroy).max().unwrap_or(0))
        }
        _ => handle(site).map(|_| 0),
    };
    outcome.unwrap_or_else(|status| status)
}
