//! The parts of options that take a list, such as `-gpu=cc80,managed`.

use fortlift_backend::unit::Generator;

use super::table::Effect::{self, Accepted, Code, Fortran, Negation, Number, Obsolete, Refused, Set};
use super::{Form, Language, Options};

pub struct Part {
    /// Separated by spaces. A final `N` stands for a number, and `*` for any text. The first part that fits is taken.
    pub names: &'static str,
    pub effect: Effect,
    pub help: &'static str,
}

const fn part(names: &'static str, effect: Effect, help: &'static str) -> Part {
    Part { names, effect, help }
}

#[rustfmt::skip]
pub const GPU: &[Part] = &[
    part("cc1x cc2x cc3x cc5x cc6x cc1+ cc2+ cc3+ tesla+ fermi fermi+ kepler kepler+ maxwell pascal", Obsolete, "GPUs that are too old. Noted once."),
    part("ccN sm_N", Number(capability), "Also include machine code for this compute capability, if ptxas is installed. The program still runs on any GPU from 7.0 on."),
    part("ccall ccall-major ccnative cc7x cc8x volta ampere hopper", Accepted, "Every program runs on these."),
    part("nvidia tesla", Set(|o| o.acc_targets.gpu = true), "With -ta: as for -acc=gpu."),
    part("managed mem:managed mem:managed:managedalloc", Set(|o| o.device.managed = true), "Allocatable arrays are in managed memory."),
    part("nomanaged mem:separate mem:separate:*", Set(|o| (o.device.managed, o.device.unified, o.device.separate) = (false, false, true)), "They are in host memory. The default, but for -stdpar=gpu."),
    part("unified mem:unified mem:unified:*", Set(|o| (o.device.managed, o.device.unified) = (true, true)), "Taken as `managed`, with a warning: other variables still have a separate copy on the device."),
    part("nounified", Negation, "Undo `unified`."),
    part("autocompare redundant", Refused, "Run the program with FORTLIFT_DEVICE=cpu too, and compare its output."),
    part("implicitsections", Set(|o| o.device.implicit_sections = true), "In a data clause, the element `a(n)` means the section `a(:n)`, and in C `a[n]` means `a[0:n]`."),
    part("noimplicitsections", Set(|o| o.device.implicit_sections = false), "It means that element. The default."),
    part("deepcopy", Refused, "Name the allocatable and pointer members in data clauses."),
    part("zeroinit", Refused, "Use the `zero:` modifier of `create` and `copyout`, or assign to the arrays."),
    part("fastmath", Set(|o| o.device.tuning.fast_math = true), "Use faster and less exact division, square roots and maths functions."),
    part("nofastmath", Negation, "Use the exact ones. The default."),
    part("nofma", Set(|o| o.device.tuning.no_fma = true), "Never fuse a multiplication and an addition."),
    part("fma", Set(|o| o.device.tuning.no_fma = false), "Fuse them. The default."),
    part("flushz", Set(|o| o.device.tuning.flush_to_zero = true), "Flush single-precision subnormals to zero."),
    part("noflushz", Set(|o| o.device.tuning.flush_to_zero = false), "Keep them. The default."),
    part("maxregcount:N", Number(|o, n| o.device.tuning.max_registers = Some(n)), "Limit the registers of each thread."),
    part("nollvm", Set(|o| o.device.tuning.generator = Some(Generator::Nvrtc)), "Write the kernels as CUDA C++, and have NVIDIA's NVRTC compile them in place of LLVM. Given for the link or for any file with device code, it holds for the whole program."),
    part("llvm", Set(|o| o.device.tuning.generator = Some(Generator::Llvm)), "Have LLVM compile them. The default. Given for the link, it overrides the files' `nollvm`."),
    part("keep keepptx keepgpu keepbin", Set(|o| o.device.keep = true), "Keep the PTX, and the CUDA C++ of `nollvm`, beside the executable, and the host Fortran beside each object."),
    part("nokeep", Negation, "Do not. The default."),
    part("ptxinfo", Set(|o| o.device.ptx_info = true), "When linking, print what ptxas says of each kernel's registers and memory."),
    part("cputhreads", Set(|o| o.device.cpu_threads = true), "When linking, make the CPU device run kernel loops and OpenACC regions with a GPU's blocks and threads. It is slow, and shows mistakes that a GPU would."),
    part("check", Set(|o| o.device.tuning.check = true), "Build a program that runs on the CPU device, and reports races and misused memory: see [checking](checking.md)."),
    part("nocheck", Set(|o| o.device.tuning.check = false), "Do not. The default."),
    part("checkptx", Set(|o| o.device.check_ptx = true), "When linking, have ptxas check the PTX."),
    part("debug", Set(|o| o.device.debug = Some(true)), "Add a version of each kernel for debuggers, which runs only under one. The default with -g."),
    part("nodebug", Set(|o| o.device.debug = Some(false)), "Do not, even with -g."),
    part("lineinfo", Set(|o| o.device.lines = Some(true)), "Let NVIDIA's profilers and sanitizer name the lines of kernels. The default with `debug`."),
    part("nolineinfo", Set(|o| o.device.lines = Some(false)), "Do not."),
    part("rdc nordc pinned nopinned unroll nounroll lto nolto madconst charstring loadcache:* \
          safecache gvmode tripcount:* stacklimit:* nostacklimit noautocompare O0 O1 O2 O3", Accepted, "Accepted, with no effect."),
    part("cuda1* cuda2* cuda3* cuda4* cuda5* cuda6* cuda7* cuda8* cuda9* 3.* 4.* 5.* 6.* 7.* 8.* 9.* 10.* 11.*", Obsolete, "No CUDA toolkit is used. Noted once."),
    part("emu wait nowait time analysis mul24 noL1 L1", Obsolete, "Gone from NVIDIA's compiler too. Noted once. For emulation, run with FORTLIFT_DEVICE=cpu."),
    part("multicore", Set(|o| o.acc_targets.multicore = true), "With -ta: as for -acc=multicore."),
    part("host", Set(|o| o.acc_targets.host = true), "With -ta: as for -acc=host."),
];

fn capability(options: &mut Options, number: u32) {
    if number < 70 {
        options.obsolete.push(format!("cc{number}"));
    } else if !options.device.tuning.capabilities.contains(&number) {
        options.device.tuning.capabilities.push(number);
    }
}

#[rustfmt::skip]
pub const OPENACC: &[Part] = &[
    part("gpu", Set(|o| o.acc_targets.gpu = true), "Run regions on a GPU, or else on the CPU with separate memory. The default."),
    part("multicore", Set(|o| o.acc_targets.multicore = true), "Run them on the CPU's cores, in the host's memory. Beside `gpu`, only where there is no GPU."),
    part("host", Set(|o| o.acc_targets.host = true), "Alone: run them as plain host code."),
    part("noautopar", Set(|o| o.acc.keeps_unmarked_loops = true), "In `parallel`, run a loop without a directive in order."),
    part("autopar", Set(|o| o.acc.keeps_unmarked_loops = false), "Spread such a loop where that is safe. The default."),
    part("sync", Set(|o| o.acc.ignores_async = true), "Ignore `async` clauses."),
    part("routineseq", Set(|o| o.routine_seq = true), "Treat each procedure without a `routine` directive as `routine seq`, if the device can run it."),
    part("noroutineseq", Negation, "Only those that a region of the same file calls. The default."),
    part("legacy strict verystrict wait nowait", Accepted, "Accepted, with no effect."),
];

#[rustfmt::skip]
pub const STDPAR: &[Part] = &[
    part("gpu", Set(|o| o.acc_targets.gpu = true), "On a GPU. It implies -gpu=managed. The default."),
    part("multicore", Set(|o| o.acc_targets.multicore = true), "On the CPU's cores, in the host's memory."),
];

#[rustfmt::skip]
pub const OPENMP: &[Part] = &[
    part("multicore align noalign allcores bind numa nonuma autopar noautopar", Accepted, "Accepted, with no effect."),
    part("gpu", Set(|o| o.openmp_on_gpu = true), "Taken as plain -mp, with a warning: `target` regions run on the host."),
];

#[rustfmt::skip]
pub const LANGUAGES: &[Part] = &[
    part("f95 fortran", Set(|o| fortran(o, Form::Free, false)), "Fortran in free form. The form holds for every Fortran source of the command."),
    part("f95-cpp-input", Set(|o| fortran(o, Form::Free, true)), "The same, preprocessed."),
    part("f77", Set(|o| fortran(o, Form::Fixed, false)), "Fortran in fixed form."),
    part("f77-cpp-input", Set(|o| fortran(o, Form::Fixed, true)), "The same, preprocessed."),
    part("c", Set(|o| o.named_language = Some(Language::C)), "C."),
    part("c++", Set(|o| o.named_language = Some(Language::Cxx)), "C++."),
    part("none", Set(|o| o.named_language = None), "Go by the suffix again."),
];

fn fortran(options: &mut Options, form: Form, preprocess: bool) {
    options.named_language = Some(Language::Fortran);
    options.form.get_or_insert(form);
    options.preprocess = options.preprocess.or(preprocess.then_some(true));
}

#[rustfmt::skip]
pub const DIAGNOSTICS: &[Part] = &[
    part("text", Set(|o| o.json = false), "For people. The default."),
    part("json", Set(|o| o.json = true), "For programs: one JSON object to a line, on standard error."),
];

#[rustfmt::skip]
pub const INFORM: &[Part] = &[
    part("inform warn", Set(|o| o.quiet = false), "Show everything. The default."),
    part("severe fatal", Set(|o| o.quiet = true), "Show errors only."),
];

#[rustfmt::skip]
pub const PROMOTED_INTRINSICS: &[Part] = &[
    part("float", Set(|o| o.promotions.float = true), "`float` means `dble` too."),
];

#[rustfmt::skip]
pub const ALLOCATABLE: &[Part] = &[
    part("03 95", Accepted, "Assignment always reallocates, which changes no valid Fortran 95 program."),
];

#[rustfmt::skip]
pub const TRAPS: &[Part] = &[
    part("fp", Fortran("-ffpe-trap=invalid,zero,overflow"), "The same as inv,divz,ovf."),
    part("inv", Fortran("-ffpe-trap=invalid"), "An invalid operation."),
    part("divz", Fortran("-ffpe-trap=zero"), "Division by zero."),
    part("ovf", Fortran("-ffpe-trap=overflow"), "Overflow."),
    part("unf", Fortran("-ffpe-trap=underflow"), "Underflow."),
    part("denorm", Fortran("-ffpe-trap=denormal"), "A subnormal operand."),
    part("inexact", Fortran("-ffpe-trap=inexact"), "A rounded result."),
    part("none", Set(|o| o.fortran_flags.retain(|flag| !flag.starts_with("-ffpe-trap="))), "Nothing, whatever came before. The default."),
    part("align", Accepted, "Accepted, with no effect."),
];

#[rustfmt::skip]
pub const PROCESSORS: &[Part] = &[
    part("native host", Code("-march=native"), "The processor that is compiling."),
    part("px px-64 x64 x86-64 nocona", Set(|o| o.code_flags.retain(|flag| !flag.starts_with("-march="))), "Any x86-64. The default."),
    part("x86-64-v2 nehalem nehalem-64 sandybridge sandybridge-64 ivybridge bulldozer piledriver", Code("-march=x86-64-v2"), "With SSE 4.2."),
    part("x86-64-v3 haswell haswell-64 broadwell zen zen2 zen3 znver2 znver3", Code("-march=x86-64-v3"), "With AVX2."),
    part("x86-64-v4 skylake skylake-64 cascadelake icelake sapphirerapids zen4 zen5 znver4", Code("-march=x86-64-v4"), "With AVX-512."),
    part("*", Obsolete, "Any other is taken as x86-64. Noted once."),
];
