//! The table as text: `--help`, and the manual's page.

use super::parts::Part;
use super::table::{Effect, GROUPS, Spec, Takes};

const SUMMARY: &str = "A compiler for CUDA Fortran and OpenACC.";
const USAGE: &str = "fortlift [options] files...";

const VARIABLES: &[(&str, &str)] = &[
    ("FORTLIFT_GFORTRAN", "The gfortran, 12 or newer, that compiles host code and links."),
    ("FORTLIFT_CC", "The compiler for C and C++ sources. By default, cc."),
    ("FORTLIFT_CLANG", "The compiler for those that use OpenACC. It must be clang 22. By default, clang-22."),
    ("FORTLIFT_LIBDEVICE", "The path of NVIDIA's libdevice.10.bc."),
    ("FORTLIFT_NVRTC", "The path of NVIDIA's libnvrtc.so, for -gpu=nollvm."),
    ("FORTLIFT_PTXAS", "The path of NVIDIA's ptxas. Empty, to use none."),
    ("FORTLIFT_CACHE", "Where the runtime and the shipped modules are unpacked. By default, ~/.cache/fortlift."),
    ("FORTLIFT_DEVICE", "When a program runs: gpu or cpu. By default, the GPU if there is one."),
    ("FORTLIFT_STRICT", "When a program runs: 1 makes the CPU device as unforgiving as a GPU."),
    (
        "FORTLIFT_MPI_BUFFERS",
        "When a program runs: direct or staged. By default, device buffers are staged through the host unless MPI can reach them.",
    ),
    ("NO_COLOR", "Plain messages, even on a terminal."),
];

struct Section {
    title: String,
    /// Spellings, and what they do.
    rows: Vec<(Vec<String>, String)>,
}

const COMMON: &str = "
  -c                       Compile to objects, and do not link.
  -o FILE                  Name the output.
  -I DIR, -module DIR      Look for modules and included files here; write modules here.
  -D NAME[=TEXT]           Define a macro.
  -L DIR, -l NAME          Link a library.
  -fPIC, -shared           Make a shared library.
  @FILE                    Read more options from a file.

  -cuda                    Read every source as CUDA Fortran, as .cuf files are.
  -acc[=gpu|multicore]     Compile OpenACC directives.
  -stdpar[=gpu|multicore]  Run `do concurrent` in parallel.
  -mp                      Compile OpenMP directives, for the host.
  -gpu=LIST                Tune device code: managed, fastmath, cc90, maxregcount:64, ...
  -cudalib=LIST            Link NVIDIA's libraries, such as cublas.
  -Minfo=accel             Tell what is copied, and how each loop is scheduled.

  -O0 ... -O3, -fast       Optimise.
  -g, -Mbounds             Add debugging information; check subscripts.
  -r8, -i8                 Default reals or integers have 8 bytes.

  --explain CODE           Show a wrong and a right example for a message, such as F0422.
  --install-aliases DIR    Make the commands nvfortran, pgf90, nvc and the rest, for existing builds.
  --doctor                 Show the tools and GPUs that were found, and how to install what is missing.
  --lsp                    Be an editor's language server.
  --version                Print the version.
  --help=all               Print every option. They are those of nvfortran and pgf90.

A program runs on the GPU if there is one, else on the CPU. FORTLIFT_DEVICE=gpu or cpu chooses.
";

pub fn help_text() -> String {
    format!("{SUMMARY}\n\nUsage: {USAGE}\n{COMMON}")
}

pub fn full_help_text() -> String {
    const INDENT: usize = 32;
    let mut text = format!("{SUMMARY}\n\nUsage: {USAGE}\n");
    for section in sections() {
        text += &format!("\n{}:\n", section.title.replace('`', ""));
        for (names, help) in section.rows {
            let names = wrap(&names.join(", "), 100).join("\n  ");
            let gap = if names.len() < INDENT - 3 { " ".repeat(INDENT - 2 - names.len()) } else { newline(INDENT) };
            text += &format!("  {names}{gap}{}\n", wrap(&help, 110 - INDENT).join(&newline(INDENT)));
        }
    }
    text
}

pub fn manual_page() -> String {
    let mut text = format!(
        "# Options\n\n<!-- Generated from crates/fortlift/src/options: see testing.md. -->\n\n    {USAGE}\n\n\
         The options are those of nvfortran and pgf90. A file's suffix says what it is:\n\n\
         | suffix | file |\n|---|---|\n\
         | `.cuf` | CUDA Fortran, in free form, preprocessed |\n\
         | `.f90` `.f95` `.f03` `.f08` | Fortran, in free form |\n\
         | `.f` `.for` `.ftn` | Fortran, in fixed form |\n\
         | the same in capitals | the same, preprocessed |\n\
         | `.c` `.cc` `.cpp` `.cxx` `.s` | for the system's C compiler |\n\
         | any other | for the linker |\n\n\
         `__FORTLIFT__` is always defined, and so is `__GFORTRAN__`, since gfortran compiles the host code; \
         `_CUDA`, `_OPENMP` and `_OPENACC` are when their language is on. Called \
         by one of the names that `--install-aliases` makes, fortlift also defines `__NVCOMPILER`, `__PGI` and \
         their version macros.\n\n\
         Of an option and its negation, such as `-Mbounds` and `-Mnobounds`, the later holds. So it does within a list.\n\n\
         `@FILE` stands for the words in that file, which may be quoted as in a shell.\n\n\
         libdevice and ptxas are looked for in `~/.local/share/fortlift`, then in CUDA toolkits (`CUDA_HOME`, \
         `CUDA_PATH`, the `PATH`, `/usr/local/cuda`), and in conda and pip environments.\n"
    );
    for section in sections() {
        text += &format!("\n## {}\n\n| name | meaning |\n|---|---|\n", section.title);
        for (names, help) in section.rows {
            text += &format!("| `{}` | {help} |\n", names.join("` `"));
        }
    }
    text
}

fn sections() -> Vec<Section> {
    let mut sections: Vec<_> = GROUPS
        .iter()
        .map(|group| Section { title: group.title.into(), rows: group.specs.iter().map(option_row).collect() })
        .collect();
    let mut lists: Vec<(Vec<&str>, &[Part])> = Vec::new();
    for spec in GROUPS.iter().flat_map(|group| group.specs) {
        let Effect::Parts(_, parts) = spec.effect else { continue };
        let name = spec.names.split(' ').next().unwrap_or_default();
        match lists.iter_mut().find(|(_, listed)| listed[0].names == parts[0].names) {
            Some((names, _)) => names.push(name),
            None => lists.push((vec![name], parts)),
        }
    }
    sections.extend(lists.into_iter().map(|(names, parts)| Section {
        title: format!("Values of `{}`", names.join("`, `")),
        rows: parts.iter().map(part_row).collect(),
    }));
    let rows = VARIABLES.iter().map(|(name, help)| (vec![name.to_string()], help.to_string())).collect();
    sections.push(Section { title: "Environment".into(), rows });
    sections
}

fn option_row(spec: &Spec) -> (Vec<String>, String) {
    let spelling = |name| match spec.takes {
        Takes::Nothing => String::from(name),
        Takes::Value(what) => format!("{name} {what}"),
        Takes::Equals(what) => format!("{name}={what}"),
        Takes::Optional(_) if matches!(spec.effect, Effect::Accepted | Effect::Obsolete) => String::from(name),
        Takes::Optional(what) => format!("{name}[={what}]"),
        Takes::Rest(what) => format!("{name}{what}"),
    };
    (spec.names.split_whitespace().map(spelling).collect(), spec.help.into())
}

fn part_row(part: &Part) -> (Vec<String>, String) {
    let verdict = if matches!(part.effect, Effect::Refused) { "Refused. " } else { "" };
    (part.names.split_whitespace().map(String::from).collect(), format!("{verdict}{}", part.help))
}

fn newline(indent: usize) -> String {
    format!("\n{}", " ".repeat(indent))
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < width => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}
