//! Builds the runtime and lists the shipped modules and explanations, so that all travel inside the `fortlift` executable.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let root = variable("CARGO_MANIFEST_DIR").ancestors().nth(2).expect("the crate is in a workspace").to_owned();
    let out = variable("OUT_DIR");
    list_files(&root.join("modules"), &out.join("modules.rs"));
    list_files(&root.join("modules/libraries"), &out.join("library_modules.rs"));
    list_files(&root.join("explanations"), &out.join("explanations.rs"));
    // A release package, and a conda environment, keep LLVM there. The older kind of path serves LLVM's own needs too.
    println!("cargo::rustc-link-arg-bins=-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib");

    let object = out.join("runtime.o");
    println!("cargo::rerun-if-env-changed=RUSTC_WORKSPACE_WRAPPER");
    if variable("RUSTC_WORKSPACE_WRAPPER").ends_with("clippy-driver") {
        // Clippy makes no executable.
        fs::write(&object, "").expect("OUT_DIR is writable");
        return;
    }
    for input in [
        "crates/runtime",
        "crates/abi",
        "crates/gfortran",
        "crates/libraries",
        "crates/offload",
        "Cargo.toml",
        "Cargo.lock",
    ] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    condense(&build_runtime(&root, &out), &object);
}

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_default().into()
}

fn list_files(folder: &Path, listing: &Path) {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.is_file());
    paths.sort();
    let row = |path: &PathBuf| format!("({:?}, include_str!({path:?})),\n", path.file_name().unwrap_or_default());
    fs::write(listing, format!("&[{}]", paths.iter().map(row).collect::<String>())).expect("OUT_DIR is writable");
}

fn build_runtime(root: &Path, out: &Path) -> PathBuf {
    let profile = if env::var("PROFILE").as_deref() == Ok("release") { "runtime" } else { "runtime-dev" };
    // The outer cargo holds the lock of its own target folder. OUT_DIR varies with the features of our dependencies,
    // so a folder above it saves rebuilds.
    let above = out.ancestors().find(|folder| folder.ends_with("build")).unwrap_or(out);
    let target = above.join("fortlift-runtime-target");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(root).args(["rustc", "--package=fortlift-runtime", "--lib", "--crate-type=staticlib"]);
    cargo.args(["--profile", profile, "--target-dir"]).arg(&target).env("CARGO_BUILD_BUILD_DIR", &target);
    // Users' programs must not inherit flags meant for the compiler, such as `target-cpu=native` or coverage.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(name);
    }
    run(&mut cargo);
    target.join(profile).join("libfortlift_runtime.a")
}

/// Makes one small object that exports only the runtime's C names. Rust's own symbols, its copies of libm's among
/// them, could otherwise capture calls in the user's program.
fn condense(archive: &Path, object: &Path) {
    let ours = object.with_extension("a");
    run(Command::new("objcopy")
        .args(["--strip-debug", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
        .args([archive, &ours]));
    let symbols = run(Command::new("nm").args(["--portability", "--defined-only", "--extern-only"]).arg(&ours));
    let mut exported = Vec::new();
    let mut in_runtime = false;
    for line in symbols.lines() {
        if line.ends_with("]:") {
            in_runtime = line.contains("[fortlift_runtime");
        } else if let Some(name) = line.split(' ').next().filter(|name| in_runtime && is_c_name(name)) {
            exported.push(name);
        }
    }
    if exported.is_empty() {
        exported.push("rust_eh_personality");
    }
    let roots = exported.iter().map(|name| format!("--undefined={name}"));
    run(Command::new("ld").args(["-r", "--gc-sections"]).args(roots).arg(&ours).arg("-o").arg(object));
    let kept = exported.iter().map(|name| format!("--keep-global-symbol={name}"));
    // Discarded code leaves its undefined symbols behind, and a shared library would demand them.
    let undefined = run(Command::new("nm").args(["--just-symbols", "--undefined-only"]).arg(object));
    let unused = undefined.lines().map(|name| format!("--strip-unneeded-symbol={name}"));
    run(Command::new("objcopy").args(kept).args(unused).arg(object));
    // `free` and `realloc` replace the C library's by the ordinary rules, and gfortran's type tables stay weak.
    exported.retain(|name| !["free", "realloc"].contains(name) && !name.contains("_MOD___vtab_"));
    append_symbol_table(object, &exported);
    make_symbols_unique(object, &exported);
}

/// Adds a relocation against each of `names`, so that loading a shared library binds all of them at once. With lazy
/// binding, a later library could supply a routine that the first had not called, and so split the runtime's state.
fn append_symbol_table(object: &Path, names: &[&str]) {
    let [source, table, joined] = ["s", "table.o", "joined.o"].map(|extension| object.with_extension(extension));
    let entries: String = names.iter().map(|name| format!(".quad {name}\n")).collect();
    let text = format!(
        ".section .data.rel.ro.fortlift_exports, \"awR\"\n.balign 8\n{entries}.section .note.GNU-stack, \"\", @progbits\n"
    );
    fs::write(&source, text).expect("OUT_DIR is writable");
    run(Command::new("as").arg(&source).arg("-o").arg(&table));
    run(Command::new("ld").arg("-r").args([object, &table]).arg("-o").arg(&joined));
    fs::rename(joined, object).expect("OUT_DIR is writable");
}

/// Gives `names` the binding `STB_GNU_UNIQUE`, which no binutils option sets. The dynamic linker resolves such a symbol
/// to one definition in the process, even across `RTLD_LOCAL`, so all libraries use the runtime of the first.
fn make_symbols_unique(object: &Path, names: &[&str]) {
    const SHT_SYMTAB: usize = 2;
    const STB_GNU_UNIQUE: u8 = 10;
    const EI_OSABI: usize = 7;
    const ELFOSABI_GNU: u8 = 3;
    const SECTION_HEADER_BYTES: usize = 64;
    const SYMBOL_BYTES: usize = 24;
    let original = fs::read(object).expect("the linker wrote the object");
    let read_field = |offset: usize, bytes: usize| {
        original[offset..offset + bytes].iter().rev().fold(0, |value, byte| value << 8 | usize::from(*byte))
    };
    let (e_shoff, e_shnum) = (read_field(0x28, 8), read_field(0x3c, 2));
    let locate_header = |index: usize| e_shoff + index * SECTION_HEADER_BYTES;
    let header = (0..e_shnum).map(locate_header).find(|header| read_field(header + 4, 4) == SHT_SYMTAB);
    let header = header.expect("the object has a symbol table");
    let (sh_offset, sh_size, sh_link) =
        (read_field(header + 0x18, 8), read_field(header + 0x20, 8), read_field(header + 0x28, 4));
    let strings = &original[read_field(locate_header(sh_link) + 0x18, 8)..];
    let names: HashSet<_> = names.iter().map(|name| name.as_bytes()).collect();
    let mut patched = original.clone();
    patched[EI_OSABI] = ELFOSABI_GNU;
    for symbol in (sh_offset..sh_offset + sh_size).step_by(SYMBOL_BYTES) {
        let name = strings[read_field(symbol, 4)..].split(|byte| *byte == 0).next().unwrap_or_default();
        let st_info = &mut patched[symbol + 4];
        if names.contains(name) && *st_info >> 4 != 0 {
            *st_info = STB_GNU_UNIQUE << 4 | *st_info & 0xf;
        }
    }
    fs::write(object, patched).expect("OUT_DIR is writable");
}

fn is_c_name(name: &str) -> bool {
    !name.is_empty() && !name.contains('.') && !["_ZN", "_R", "__rust", "rust_"].iter().any(|p| name.starts_with(p))
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(
        output.status.success(),
        "{:?} failed:\n{}",
        command.get_program(),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}
