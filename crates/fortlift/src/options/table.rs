//! Every option. The parser, `--help` and docs/options.md all read this table.

use std::ffi::{OsStr, OsString};

use super::parts::{self, Part};
use super::{Form, Goal, Input, Macro, Options, for_make};

/// CMake writes it as a word of its own, after `-Werror`.
pub const ALL_WARNINGS: &str = "all-warnings";

#[derive(Clone, Copy)]
pub enum Takes {
    Nothing,
    /// `-Idir` or `-I dir`.
    Value(&'static str),
    /// `-tp=name` or `-tp name`.
    Equals(&'static str),
    /// `-Minfo` or `-Minfo=list`.
    Optional(&'static str),
    /// The rest of the same word, as in `-Wl,--as-needed`.
    Rest(&'static str),
}

#[derive(Clone, Copy)]
pub enum Effect {
    Set(fn(&mut Options)),
    Store(fn(&mut Options, &OsStr)),
    /// Its value is a list of parts, each with an effect of its own.
    Parts(fn(&mut Options), &'static [Part]),
    /// Stores a part's number.
    Number(fn(&mut Options, u32)),
    Fortran(&'static str),
    /// A flag for both gfortran and the C compiler.
    Code(&'static str),
    /// The option goes to gfortran as written.
    OwnFortran,
    /// The option goes to gfortran and the C compiler as written.
    OwnCode,
    /// The option goes to the linker as written.
    Linker,
    /// Restores the default by cancelling the earlier options that it negates: see [`super::negation`].
    Negation,
    /// Asks for what fortlift does anyway, or only tunes.
    Accepted,
    /// Has no effect, which earns a note.
    Obsolete,
    /// The help text says what to do instead.
    Refused,
}

impl Effect {
    /// Whether the names in a row with this effect all mean the same. Otherwise the row only groups separate options.
    pub fn has_synonyms(self) -> bool {
        match self {
            Set(_) | Store(_) | Parts(..) | Effect::Number(_) | Fortran(_) | Code(_) | Negation | Refused => true,
            OwnFortran | OwnCode | Linker | Accepted | Obsolete => false,
        }
    }
}

pub struct Spec {
    /// Separated by spaces.
    pub names: &'static str,
    pub takes: Takes,
    pub effect: Effect,
    pub help: &'static str,
}

pub struct Group {
    pub title: &'static str,
    pub specs: &'static [Spec],
}

const fn option(names: &'static str, takes: Takes, effect: Effect, help: &'static str) -> Spec {
    Spec { names, takes, effect, help }
}

const fn flag(names: &'static str, effect: Effect, help: &'static str) -> Spec {
    option(names, Takes::Nothing, effect, help)
}

use Effect::{Accepted, Code, Fortran, Linker, Negation, Obsolete, OwnCode, OwnFortran, Parts, Refused, Set, Store};
use Takes::{Equals, Optional, Rest, Value};

pub const GROUPS: &[Group] = &[
    Group { title: "Files and messages", specs: FILES },
    Group { title: "The language", specs: LANGUAGE },
    Group { title: "The device", specs: DEVICE },
    Group { title: "Optimisation and checks", specs: CODE },
    Group { title: "Linking", specs: LINKING },
    Group { title: "gfortran's spellings, which MPI wrappers and packaged libraries add", specs: GFORTRAN },
    Group { title: "Accepted, with no effect", specs: NO_EFFECT },
    Group { title: "Refused", specs: REFUSED },
];

#[rustfmt::skip]
const FILES: &[Spec] = &[
    flag("-c", Set(|o| o.aim(Goal::Compile)), "Compile each source to an object, and do not link."),
    flag("-S", Set(|o| { o.aim(Goal::Compile); o.assembly = true }), "Compile each source to host assembly, which carries the device code as data."),
    flag("-E", Set(|o| o.aim(Goal::Preprocess)), "Print the preprocessed source."),
    flag("-P", Set(|o| o.no_line_markers = true), "With -E: leave out the line markers."),
    option("-x", Value("LANGUAGE"), Parts(|_| (), parts::LANGUAGES), "Read the files that follow as this language, whatever their suffixes."),
    flag("-Msyntax-only -fsyntax-only", Set(|o| o.aim(Goal::CheckSyntax)), "Check the sources and write only their modules."),
    option("-o", Value("FILE"), Store(|o, v| o.output = Some(v.into())), "Name the output."),
    option("-module -J", Value("DIR"), Store(|o, v| o.module_dir = Some(v.into())), "Write module files here, and look for them here."),
    option("-I -isystem", Value("DIR"), Store(|o, v| o.include_dirs.push(v.into())), "Look here for included files and modules."),
    option("-D", Value("NAME[=TEXT]"), Store(define), "Define a macro."),
    option("-U", Value("NAME"), Store(|o, v| o.macros.push(Macro::Undefine(text(v)))), "Remove a macro."),
    flag("-MD -MMD", Set(|o| o.dependencies.wanted = true), "Also write a make rule that lists the included files."),
    flag("-M -MM", Set(|o| { o.aim(Goal::Preprocess); o.dependencies.only = true }), "Print that rule, and compile nothing."),
    flag("-MP", Set(|o| o.dependencies.phony = true), "Add an empty rule for each included file, so that make survives its removal."),
    option("-MF", Equals("FILE"), Store(|o, v| o.dependencies.file = Some(v.into())), "Name the file of that rule."),
    option("-MT", Equals("TARGET"), Store(|o, v| o.dependencies.target = Some(text(v))), "Name the target of that rule."),
    option("-MQ", Equals("TARGET"), Store(|o, v| o.dependencies.target = Some(for_make(&text(v)))), "The same, quoted for make."),
    flag("-v", Set(|o| o.verbose = true), "Show the commands run, and host statements that were left to gfortran."),
    flag("-w -silent", Set(|o| o.quiet = true), "Show errors only."),
    option("-Minform", Equals("LEVEL"), Parts(|_| (), parts::INFORM), "Choose which messages are shown."),
    option("-Minfo", Optional("LIST"), Store(|o, v| o.remarks |= lists_offloading(v)), "With no list, or `accel`, `stdpar` or `all`: tell what is copied and how each loop is scheduled."),
    option("-Mneginfo", Optional("LIST"), Store(|o, v| o.negative_remarks |= lists_offloading(v)), "Tell only why loops are not parallel."),
    option("-Mnoinfo", Optional("LIST"), Negation, "Undo -Minfo."),
    option("-Werror", Optional("LIST"), Store(|o, v| o.warnings_are_errors |= v.is_empty() || v == ALL_WARNINGS), "With no list, or `all-warnings`: fail on a warning."),
    flag("-Wno-error", Negation, "Undo -Werror."),
    option("--diagnostics", Equals("FORMAT"), Parts(|_| (), parts::DIAGNOSTICS), "Choose how messages are written."),
    option("--explain", Equals("CODE"), Store(|o, v| { o.aim(Goal::Explain); o.explained = text(v) }), "Print what a message's code means, with a wrong and a right example."),
    flag("-noswitcherror", Set(|o| o.tolerates_unknown = true), "Only warn of unknown options."),
    flag("-V", Set(|o| o.shows_version = true), "Print the version, and go on."),
    flag("--version", Set(|o| o.aim(Goal::Version)), "Print the version, and stop."),
    flag("-dumpversion", Set(|o| o.aim(Goal::VersionNumber)), "Print only its number."),
    option("--help -help -h", Optional("all"), Store(|o, v| o.aim(if v.is_empty() { Goal::Help } else { Goal::FullHelp })), "Print the common options, or all of them."),
    flag("--doctor", Set(|o| o.aim(Goal::Doctor)), "Show the tools, files and GPUs that fortlift finds, and how to install what is missing."),
    flag("--lsp", Set(|o| o.aim(Goal::LanguageServer)), "Be an editor's language server, on standard input and output."),
    option("--install-aliases", Equals("DIR"), Store(|o, v| { o.aim(Goal::InstallAliases); o.output = Some(v.into()) }), "Make links to fortlift there, under PGI's and NVIDIA's command names."),
];

#[rustfmt::skip]
const LANGUAGE: &[Spec] = &[
    flag("-Mfree -Mfreeform -Mnofixed", Set(|o| o.form = Some(Form::Free)), "Read free form, whatever the suffix."),
    flag("-Mfixed -Mnofree -Mnofreeform", Set(|o| o.form = Some(Form::Fixed)), "Read fixed form, whatever the suffix."),
    flag("-Mextend", Set(|o| o.extend_lines = true), "Fixed-form lines have 132 columns."),
    flag("-Mnoextend", Set(|o| o.extend_lines = false), "They have 72. The default."),
    flag("-Mdlines", Set(|o| o.debug_lines = true), "Compile fixed-form lines that start with D."),
    flag("-Mnodlines", Negation, "They are comments. The default."),
    flag("-Mpreprocess -cpp", Set(|o| o.preprocess = Some(true)), "Preprocess, whatever the suffix."),
    flag("-Mnopreprocess -nocpp", Set(|o| o.preprocess = Some(false)), "Do not preprocess, whatever the suffix."),
    flag("-Mbackslash", Set(|o| o.backslash_escapes = Some(false)), "A backslash is an ordinary character. The default for plain Fortran."),
    flag("-Mnobackslash", Set(|o| o.backslash_escapes = Some(true)), "A backslash starts an escape, as in C. The default for CUDA Fortran, and under NVIDIA's command names."),
    flag("-Mstandard", Set(|o| o.backslash_escapes = Some(false)), "As -Mbackslash. Extensions get no warning."),
    flag("-Mnostandard", Negation, "Undo -Mstandard."),
    flag("-Munixlogical", Set(|o| o.nonzero_is_true = true), "An integer that is used as a logical is true if it is nonzero."),
    flag("-Mnounixlogical", Negation, "It is true if it is odd. The default."),
    flag("-Mdclchk", Set(|o| o.implicit_none = true), "Every variable must be declared."),
    flag("-Mnodclchk", Set(|o| o.implicit_none = false), "Allow implicit typing. The default."),
    flag("-r8 -Mr8", Set(|o| o.real8 = true), "Default reals have 8 bytes."),
    flag("-r4 -Mnor8", Set(|o| o.real8 = false), "Default reals have 4 bytes. The default."),
    option("-Mr8intrinsics", Optional("float"), Parts(|o| o.promotions.real_and_cmplx = true, parts::PROMOTED_INTRINSICS), "Without a `kind` argument, `real` means `dble` and `cmplx` means `dcmplx`."),
    flag("-Mnor8intrinsics", Negation, "They have the standard's kinds. The default."),
    flag("-i8", Set(|o| o.integer8 = true), "Default integers and logicals have 8 bytes."),
    flag("-i4 -Mi4", Set(|o| o.integer8 = false), "Default integers and logicals have 4 bytes. The default."),
    option("-mp -fopenmp", Optional("LIST"), Parts(|o| o.openmp = true, parts::OPENMP), "Compile OpenMP directives, for the host."),
    flag("-nomp -Mnoopenmp", Set(|o| o.openmp = false), "Ignore OpenMP directives. The default."),
    flag("-Msave", Set(|o| o.save_locals = true), "Local variables of host procedures keep their values, but for those of a `block`."),
    flag("-Mnosave", Set(|o| o.save_locals = false), "They do not. The default."),
    option("-Minit-real", Equals("VALUE"), Store(|o, v| o.fortran_flags.push(format!("-finit-real={}", text(v)))), "Local reals of host procedures start as `zero`, `inf`, `nan` or `snan`."),
    option("-Minit-integer", Equals("N"), Store(|o, v| o.fortran_flags.push(format!("-finit-integer={}", text(v)))), "Their local integers start as this."),
    flag("-Mrecursive -Mreentrant", Fortran("-frecursive"), "Local arrays of host procedures live on the stack."),
    flag("-Mnorecursive -Mnoreentrant", Negation, "Large ones are static, unless the procedure is recursive. The default."),
    flag("-Mstack_arrays", Fortran("-fstack-arrays"), "Automatic arrays live on the stack."),
    flag("-Mnostack_arrays", Negation, "They live on the heap. The default."),
    flag("-Mbyteswapio -byteswapio", Fortran("-fconvert=swap"), "Swap the byte order of unformatted files."),
    flag("-Mnobyteswapio", Negation, "Keep the host's byte order. The default."),
    option("-Mallocatable", Equals("YEAR"), Parts(|_| (), parts::ALLOCATABLE), "Choose the rule for assigning to an allocatable."),
    option("-std --std", Equals("NAME"), Store(c_standard), "The standard of C and C++ sources. Fortran's, such as f2008, have no effect."),
    option("--c++", Rest("YEAR"), Store(|o, v| o.c_flags.push(format!("-std=gnu++{}", text(v)))), "That of C++, such as `--c++17`, with GNU's extensions."),
    flag("-c89 --c89", Set(|o| o.c_flags.push("-std=gnu89".into())), "C of 1989, with them too."),
    flag("-c99 --c99 -c9x", Set(|o| o.c_flags.push("-std=gnu99".into())), "C of 1999."),
    flag("-c11 --c11 -c1x -c17 -c18", Set(|o| o.c_flags.push("-std=gnu17".into())), "C of 2011 and 2017."),
    option("-include --preinclude", Value("FILE"), Store(|o, v| o.forced_includes.push(v.into())), "Read this before each C or C++ source."),
    option("-Msafeptr", Optional("LIST"), Store(|o, v| o.safe_pointers = matches!(text(v).as_str(), "" | "all")), "With no list, or `all`: in compute regions, treat every pointer as `restrict`."),
    flag("-Mnosafeptr", Negation, "Undo -Msafeptr."),
    flag("-fno-strict-aliasing -alias=traditional", Code("-fno-strict-aliasing"), "Pointers to different types may lead to the same memory."),
    flag("-fstrict-aliasing -alias=ansi", Negation, "They may not. The default."),
    flag("-fno-exceptions --no_exceptions", Set(|o| o.c_flags.push("-fno-exceptions".into())), "C++ without exceptions."),
    flag("--exceptions", Negation, "C++ with them. The default."),
    flag("-fcommon", Set(|o| o.c_flags.push("-fcommon".into())), "Several C sources may define one global variable without an initialiser."),
];

#[rustfmt::skip]
const DEVICE: &[Spec] = &[
    option("-cuda -Mcuda", Optional("LIST"), Parts(|o| o.cuda = true, parts::GPU), "Read every source as CUDA Fortran, as .cuf and .CUF files are."),
    option("-gpu", Equals("LIST"), Parts(|_| (), parts::GPU), "Tune device code."),
    option("-acc", Optional("LIST"), Parts(|o| o.openacc = true, parts::OPENACC), "Compile OpenACC directives."),
    option("-ta", Equals("LIST"), Parts(|o| o.openacc = true, parts::GPU), "The older spelling of -acc with -gpu."),
    option("-target", Equals("LIST"), Parts(|_| (), parts::STDPAR), "The target of -acc and -stdpar."),
    flag("-noacc", Set(|o| o.openacc = false), "Treat OpenACC directives as comments. The default."),
    option("-stdpar", Optional("TARGET"), Parts(|o| (o.stdpar, o.openacc) = (true, true), parts::STDPAR), "Run `do concurrent` loops in parallel. It implies -acc."),
    flag("-nostdpar", Negation, "Run them in order on the host. The default."),
];

#[rustfmt::skip]
const CODE: &[Spec] = &[
    flag("-O0", Set(|o| o.level = Some(0)), "Optimise nothing. At every other level, and by default, kernels are fully optimised."),
    flag("-O1 -Og", Set(|o| o.level = Some(1)), "Optimise host code lightly. The default without -g."),
    flag("-O2 -O -Os", Set(|o| o.level = Some(2)), "Optimise host code."),
    flag("-O3 -O4 -Ofast -fast -fastsse", Set(|o| o.level = Some(3)), "Optimise and vectorise host code."),
    flag("-g -g2 -g3 -ggdb -ggdb3", Set(|o| o.debug = true), "Add debugging information."),
    flag("-g0 -g1", Set(|o| o.debug = false), "Add only line tables. The default."),
    flag("-gopt", Set(|o| (o.debug, o.level) = (true, o.level.or(Some(1)))), "The same, without lowering the default level."),
    flag("-Mbounds -C", Set(|o| o.check_bounds = true), "Check subscripts."),
    flag("-Mnobounds", Set(|o| o.check_bounds = false), "Do not check subscripts. The default."),
    flag("-Mchkptr", Set(|o| o.check_pointers = true), "Check that the pointers and allocatables in use have data."),
    flag("-Mchkstk", Code("-fstack-clash-protection"), "Stop as soon as the host's stack overflows."),
    option("-Ktrap", Equals("LIST"), Parts(|_| (), parts::TRAPS), "Stop at floating-point exceptions on the host."),
    flag("-Kieee", Set(|o| o.acc.keeps_rounding = true), "Keep the order of the real sums within each iteration of a `!$cuf` loop."),
    flag("-Knoieee", Set(|o| o.acc.keeps_rounding = false), "Let several threads share such a sum. The default, unless nothing is to be fused."),
    flag("-Mnofma", Set(no_fma), "Never fuse a multiplication and an addition."),
    flag("-Mfma", Set(|o| o.device.tuning.no_fma = false), "Fuse them where the processor can. The default."),
    flag("-Mflushz -Mdaz", Set(|o| o.host_flushes_to_zero = true), "When linking a program: its host code takes subnormals as zero."),
    flag("-Mnoflushz -Mnodaz", Set(|o| o.host_flushes_to_zero = false), "Keep them. The default, with -fast too."),
    option("-Munroll", Optional("LIST"), Code("-funroll-loops"), "Unroll host loops."),
    flag("-Mnounroll", Negation, "Undo -Munroll."),
    flag("-Mframe", Code("-fno-omit-frame-pointer"), "Keep frame pointers."),
    flag("-Mnoframe", Negation, "Undo -Mframe."),
    option("-Minstrument", Optional("WHAT"), Code("-finstrument-functions"), "Call profiling hooks on entering and leaving host procedures."),
    option("-tp -march -mcpu", Equals("CPU"), Parts(|_| (), parts::PROCESSORS), "The processor for host code. By default, any x86-64."),
    option("-mavx -msse -mfma -mno- -mtune= -mprefer-vector-width=", Rest("..."), OwnCode, "Single features of that processor, as for gcc."),
    flag("-fPIC -fpic -KPIC -Kpic", Code("-fPIC"), "Make code for a shared library."),
    flag("-fPIE -fpie", Code("-fPIE"), "Make code for a position-independent executable."),
];

#[rustfmt::skip]
const LINKING: &[Spec] = &[
    option("-L", Value("DIR"), Store(|o, v| link(o, "-L", v)), "Look here for libraries."),
    option("-l", Value("NAME"), Store(|o, v| link(o, "-l", v)), "Link a library."),
    option("-Wl,", Rest("LIST"), Linker, "Pass options to the linker."),
    option("-Xlinker", Equals("OPTION"), Store(|o, v| { link(o, "-Xlinker", OsStr::new("")); link(o, "", v) }), "Pass one option to the linker."),
    option("-R -rpath", Value("DIR"), Store(|o, v| { link(o, "-Xlinker", OsStr::new("")); link(o, "-rpath=", v) }), "Look here for shared libraries at run time."),
    option("-cudalib -Mcudalib", Optional("LIST"), Store(cuda_libraries), "Use NVIDIA's libraries, such as cublas. Those with a module are opened at run time."),
    flag("-c++libs", Set(|o| link(o, "-l", OsStr::new("stdc++"))), "Link the C++ library."),
    flag("-shared", Set(|o| o.shared = true), "Make a shared library."),
    flag("-Bstatic -static", Set(|o| link(o, "-Wl,", OsStr::new("-Bstatic"))), "Take the libraries that follow from archives. The C library stays shared, as the GPU's driver needs."),
    flag("-Bdynamic", Set(|o| link(o, "-Wl,", OsStr::new("-Bdynamic"))), "Prefer shared libraries again."),
    flag("-shared-libgfortran", Set(|o| o.shared_fortran_libraries = true), "Do not copy gfortran's libraries into the executable."),
    flag("-static-libgfortran", Set(|o| o.shared_fortran_libraries = false), "Copy them. The default."),
    flag("-s -pthread -rdynamic -pie -no-pie -static-libgcc -static-libstdc++", Linker, "As for gcc."),
    option("-soname", Equals("NAME"), Store(|o, v| { link(o, "-Xlinker", OsStr::new("")); link(o, "-soname=", v) }), "The name by which programs will ask for a shared library."),
];

#[rustfmt::skip]
const GFORTRAN: &[Spec] = &[
    flag("-ffree-form", Set(|o| o.form = Some(Form::Free)), "As -Mfree."),
    flag("-ffixed-form", Set(|o| o.form = Some(Form::Fixed)), "As -Mfixed."),
    flag("-ffixed-line-length-132", Set(|o| o.extend_lines = true), "As -Mextend."),
    flag("-fimplicit-none", Set(|o| o.implicit_none = true), "As -Mdclchk."),
    flag("-fopenacc", Set(|o| o.openacc = true), "As -acc."),
    option("-fconvert= -finit- -ffpe-trap= -ffpe-summary= -fcheck= -fmax-errors= -fmax-stack-var-size=", Rest("..."), OwnFortran, "For host code, as written."),
    option("-fstack-protector -fno-stack-protector -fstack-clash-protection -fcf-protection -ffile-prefix-map= -fdebug-prefix-map= -ffunction-sections -fdata-sections \
            -fno-plt -ftree-vectorize -funroll-loops -fno-omit-frame-pointer -fexceptions -fasynchronous-unwind-tables -fvisibility -gdwarf",
           Rest("..."), OwnCode, "The same, and for C."),
    option("-fallow-argument-mismatch -fallow-invalid-boz -ffree-line-length- -fcray-pointer -fno-range-check -fbacktrace -fdiagnostics-color",
           Rest("..."), Accepted, "fortlift needs no telling."),
];

#[rustfmt::skip]
const NO_EFFECT: &[Spec] = &[
    flag("-Mlarge_arrays -m64 -traceback -notraceback -Mnomain -Miomutex -Mnoiomutex -Mnosecond_underscore -Mnoupcase -Mnoonetrip \
          -pgf90libs -fortranlibs -pgf77libs -acclibs -static-nvidia -Bstatic_pgi -fpreprocessed -pipe \
          -Mnodefaultunit -Meh_frame -nvmalloc -nonvmalloc --gnu --gnu_extensions --restrict",
         Accepted, "fortlift needs no telling."),
    option("-mcmodel", Equals("NAME"), Accepted, "Static data can always exceed 2 GiB."),
    option("-Mcray", Equals("pointer"), Accepted, "Cray pointers are always on."),
    flag("-Wall -Wextra -pedantic", Accepted, "There are no further warnings."),
    option("--diag_suppress --diag_warning", Value("LIST"), Accepted, "They name the messages of another compiler."),
    option("-Wno- -Wunused -Wformat -Wimplicit", Rest("..."), Accepted, "Nor are these."),
    option("-Mvect -Mnovect -Minline -Mnoinline -Mautoinline -Mnoautoinline -Mipa -Mnoipa -Mcache_align -Mlre -Mnolre -Mpre -Mprefetch \
            -Mnoprefetch -Mfprelaxed -Mnofprelaxed -Mfpapprox -Mnofpapprox -Mrecip-div -Mnorecip-div -Muniform -Mnouniform -Mcontiguous -Mnocontiguous \
            -Mzerotrip -Mnozerotrip -Mbuiltin -Mnobuiltin -Mfactorize -Mnofactorize -Mscalarsse -Msmart -Msmartalloc -Mmovnt -Mconcur -Mdepchk -Mnodepchk",
           Optional("LIST"), Accepted, "Hints to PGI's optimiser. Host arithmetic follows IEEE 754, whatever they say."),
    option("-Hx, -Mx, -Hy, -My, -Hq, -Mq, -W0,", Rest("LIST"), Obsolete, "Switches inside PGI's compiler. Noted once."),
    option("-Mprof -Mdwarf2 -Mdwarf3 -Mllvm -Mnollvm -Mchkfpstk -Mlfs -Mpgicoff -Manno -Mlist -Mnolist -Mnorpath -m32 -pc", Optional("LIST"), Obsolete, "For systems that are gone. Noted once."),
];

#[rustfmt::skip]
const REFUSED: &[Spec] = &[
    flag("-i2 -Mnoi4", Refused, "Declare the variables `integer(2)`."),
    flag("-Mupcase", Refused, "Use `bind(c, name=)` for names whose case matters."),
    flag("-Monetrip", Refused, "Change the bounds of loops that must run at least once."),
    flag("-Msecond_underscore", Refused, "Use `bind(c, name=)` to choose a symbol's name."),
    flag("-Mkeepasm", Refused, "Use -S for the host's assembly, and -gpu=keep for the PTX."),
];

impl Options {
    /// The earliest stop wins, in whatever order they are given.
    fn aim(&mut self, goal: Goal) {
        self.goal = self.goal.max(goal);
    }
}

fn text(value: &OsStr) -> String {
    value.to_string_lossy().into_owned()
}

/// A list of kinds of remark includes those that fortlift makes.
fn lists_offloading(list: &OsStr) -> bool {
    text(list).split(',').any(|kind| matches!(kind, "" | "all" | "acc" | "accel" | "stdpar"))
}

fn define(options: &mut Options, value: &OsStr) {
    let value = text(value);
    let (name, body) = value.split_once('=').unwrap_or((&value, "1"));
    options.macros.push(Macro::Define(name.into(), body.into()));
}

fn link(options: &mut Options, prefix: &str, value: &OsStr) {
    options.inputs.push(Input::LinkerFlag(OsString::from_iter([prefix.as_ref(), value])));
}

fn c_standard(options: &mut Options, value: &OsStr) {
    let name = text(value);
    if !name.starts_with('f') && name != "legacy" && name != "gnu" {
        options.c_flags.push(format!("-std={name}"));
    }
}

fn cuda_libraries(options: &mut Options, value: &OsStr) {
    options.cuda_libraries.extend(text(value).split(',').filter(|name| !name.is_empty()).map(String::from));
}

fn no_fma(options: &mut Options) {
    options.device.tuning.no_fma = true;
    options.code_flags.push("-ffp-contract=off".into());
}
