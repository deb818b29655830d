//! The second generator of PTX, for `-gpu=nollvm`: the linked IR as CUDA C++, which NVIDIA's NVRTC compiles.
//!
//! It is for when LLVM's generator fails, so it runs no pass of LLVM's that the device link has not run already.

mod library;
mod lines;
mod ptx;
mod source;
#[cfg(test)]
mod tests;

use std::path::Path;

use fortlift_abi::builtin::Builtin;
use fortlift_backend::float_mode::{self, FloatMode};
use fortlift_backend::ir::{Module, Opcode, UseGraph, Value};
use fortlift_backend::link::{Kernel, Linked};
use fortlift_backend::{LinkOptions, gpu, title_of};
use fortlift_diagnostics::codes::OUR_BUG;
use fortlift_diagnostics::codes::link::{NO_NVRTC, NOT_FOR_NVRTC, UNKNOWN_FUNCTION};
use fortlift_diagnostics::{Diagnostic, Place};
pub use library::Nvrtc;

use self::source::{Obstacle, Source};

/// The commands that install it.
pub const INSTALLERS: [&str; 2] =
    ["pip install 'nvidia-cuda-nvrtc==13.0.*'", "or: conda install -c conda-forge cuda-nvrtc=13.0"];
const SOURCE_SUFFIX: &str = ".gpu.cu";

/// The PTX of one piece of a program, and its warnings, as [`gpu::compile`] gives them.
pub fn compile(linked: &Linked, options: &LinkOptions) -> Result<(String, Vec<Diagnostic>), Vec<Diagnostic>> {
    let Some(first) = linked.kernels.first() else { return Ok(Default::default()) };
    let nvrtc = open(options.nvrtc.as_deref())?;
    let module = gpu::with_builtins(linked)?;
    // The branches that only the CPU takes then test constants, and are not written.
    module.calls_of(Builtin::OnCpu.symbol()).into_iter().for_each(|call| call.replace(call.ty().zero()));
    module.run_passes("function(early-cse)", &gpu::machine()?)?;
    gpu::choose_functions(&module);
    // NVRTC's options hold for a whole source, so a function that asks for more gets it operation by operation.
    let common_mode = FloatMode::find_common(&module);
    float_mode::emulate_flushing(&module, common_mode);
    if !common_mode.fast_math {
        spell_out_approximations(&module);
    }

    let source = source::write(&module, linked, options).map_err(|it| vec![refusal(&it, &module, linked)])?;
    options.keep_file(SOURCE_SUFFIX, || source.text.clone())?;
    let warnings = gpu::check_local_memory(&module, linked, &|it| source.local_bytes.get(&it).copied().unwrap_or(0));
    if !source.library_functions.is_empty() {
        // NVRTC has its own copy, but would take a call with the wrong arguments.
        gpu::link_libdevice(&module, linked, options)?;
    }
    let name = options.keep.as_ref().map_or("kernels".into(), |path| path.to_string_lossy()) + SOURCE_SUFFIX;
    let ptx = nvrtc.compile(&source.text, &name, &flags(&source, common_mode)).map_err(|log| failure(&log, linked))?;
    check_library(&ptx, linked)?;
    let ptx = if source.has_lines { lines::of_the_user(&ptx, SOURCE_SUFFIX) } else { ptx };
    let ptx = gpu::hide_negations(&ptx::adopt(&ptx, &source.symbols, &linked.slots, &first.routine.symbol));
    options.keep_file(".ptx", || ptx.clone())?;
    Ok((ptx, warnings))
}

/// Replaces each approximate division and square root with the NVVM intrinsic that performs it.
fn spell_out_approximations(module: &Module) {
    for instruction in module.definitions().into_iter().flat_map(Value::instructions) {
        let (name, operands) = match () {
            () if !float_mode::is_approximate(instruction) || !instruction.ty().is_single() => continue,
            () if instruction.is(Opcode::LLVMFDiv) => ("llvm.nvvm.div.approx.f", instruction.operands()),
            () if instruction.calls_one_of("llvm.sqrt") => ("llvm.nvvm.sqrt.approx.f", instruction.arguments()),
            () => continue,
        };
        instruction.replace(module.before(instruction).call_named(name, instruction.ty(), &operands));
    }
}

fn open(path: Option<&Path>) -> Result<Nvrtc, Vec<Diagnostic>> {
    let opened = match path {
        Some(path) => Nvrtc::open(path).map_err(|why| format!("`{}` cannot be used: {why}", path.display())),
        None => Err("it was not found".into()),
    };
    opened.map_err(|why| {
        let help = format!(
            "{}; if it is elsewhere, set FORTLIFT_NVRTC to the path of `libnvrtc.so`; or link with `-gpu=llvm`",
            INSTALLERS.join(", ")
        );
        vec![Diagnostic::unlocated(NO_NVRTC, format!("`nollvm` needs NVIDIA's NVRTC, and {why}"), help)]
    })
}

fn flags(source: &Source, mode: FloatMode) -> Vec<String> {
    // The IR already says which operations are fused.
    let fixed = ["--std=c++17", "--device-int128", "--fmad=false", "--disable-warnings"];
    let chosen = [
        ("--ftz=true", mode.flush_to_zero),
        ("--prec-div=false", mode.fast_math),
        ("--prec-sqrt=false", mode.fast_math),
        ("--generate-line-info", source.has_lines),
    ];
    let chosen = chosen.into_iter().filter_map(|(flag, is_wanted)| is_wanted.then_some(flag));
    fixed.into_iter().chain(chosen).map(String::from).collect()
}

/// At the instruction's own line if that is known, and otherwise at the kernel's call that leads to it.
fn refusal(obstacle: &Obstacle, module: &Module, linked: &Linked) -> Diagnostic {
    let graph = UseGraph::new(module);
    let leads_there = |symbol: &str| {
        let function = module.function(symbol).or_else(|| module.function(&fortlift_backend::link::inner_name(symbol)));
        function.is_some_and(|function| graph.reached_from(function).contains(&obstacle.function))
    };
    let kernel = linked.kernels.iter().find(|kernel| leads_there(&kernel.routine.symbol));
    let Kernel { routine, .. } = kernel.unwrap_or(&linked.kernels[0]);
    let title = format!("{} has {}, which `nollvm` cannot compile", title_of(routine), obstacle.what);
    let mut error = Diagnostic::unlocated(NOT_FOR_NVRTC, title, "link with `-gpu=llvm`, or do without it");
    if let Some(line) = obstacle.instruction.and_then(|instruction| instruction.source_line()) {
        let place = Place { file: line.file, line: line.line, column: line.column.max(1), ..Place::default() };
        error = error.label(place, "");
    }
    if let Some(call) = routine.references.iter().find(|reference| leads_there(&reference.symbol)) {
        error = error.label(call.place.clone(), format!("within `{}`", call.name));
    }
    error.label(routine.place.clone(), "in this kernel")
}

/// NVRTC's words are about our text, so they go only into a note, and without the place that `#line` gives them.
fn failure(log: &str, linked: &Linked) -> Vec<Diagnostic> {
    let mut lines = log.lines().filter(|line| !line.trim().is_empty());
    let reason = lines.clone().find_map(|line| Some(line.split_once("error: ")?.1)).or(lines.next()).unwrap_or("");
    let help = "this is a fault in fortlift or in NVRTC, not in the program: link with `-gpu=llvm`, and please report \
                it, with the source files";
    let error = match linked.users_kernels().collect::<Vec<_>>()[..] {
        [Kernel { routine, .. }] => {
            let title = format!("NVRTC did not take what fortlift made of {}", title_of(routine));
            Diagnostic::error(OUR_BUG, routine.place.clone(), title, help)
        }
        _ => Diagnostic::unlocated(OUR_BUG, "NVRTC did not take what fortlift made of the kernels", help),
    };
    vec![error.note(format!("for the report: {reason}"))]
}

/// NVRTC leaves a function that its own libdevice lacks for the driver to miss.
fn check_library(ptx: &str, linked: &Linked) -> Result<(), Vec<Diagnostic>> {
    let lacking =
        ptx::external_functions(ptx).find_map(|name| linked.library_calls.iter().find(|it| it.symbol == name));
    lacking.map_or(Ok(()), |call| {
        let title = format!("this version of NVRTC has no `{}`", call.symbol);
        Err(vec![call.error(UNKNOWN_FUNCTION, title, "install a newer NVRTC, or link with `-gpu=llvm`")])
    })
}
