use std::collections::HashSet;

use proptest::prelude::*;

use super::*;

fn read(line: &str) -> Result<Options, String> {
    parse(line.split(' ').map(OsString::from)).map_err(|errors| format!("{}: {}", errors[0].title, errors[0].help))
}

#[test]
fn command_lines_of_real_makefiles_are_accepted() {
    for line in [
        "-O3 -Minform=warn -tp=native -DVERSION_STRING=\"5.0\" -gpu=ccnative -cuda -acc=gpu",
        "-O3 -mp -pgf90libs -Mcuda=cc60,cuda8.0,ptxinfo,maxregcount:64,nollvm -Mlarge_arrays -Mcudalib=cufft,cublas",
        "-fast -Mcache_align -Mpreprocess -Kieee -Ktrap=fp,unf -Mbounds -traceback -gpu=ccall,cuda12.2,fma,keep",
        "-ta=tesla:cc70,managed -Minfo=accel -tp istanbul-64 -mcmodel=medium -Mallocatable=03 -c++libs",
        "-Hx,123,8 -Mx,0,0x40000000 -Bstatic -tp=px-32 -ta=nvidia,noflushz,wait,cuda4.0,cc11 -module .",
        "-acc=gpu,multicore,legacy,strict,sync,noautopar,noroutineseq -stdpar -Mneginfo -O4 -gopt -Mextend -Mchkptr -Mchkstk",
        "-gpu=mem:separate:pinnedalloc,pinned,fastmath,noflushz,lineinfo,nodebug,nordc,llvm,emu -Mfprelaxed -Mflushz",
        "-ta=multicore -ta=host -Mbyteswapio -fortranlibs -Bdynamic -V -isystem i -fPIE -MD -MT t -MF f -std=f2008 -s",
        "-ffile-prefix-map=/a=. -fstack-protector-strong -fallow-invalid-boz -fallow-argument-mismatch -Wl,-z,relro",
    ] {
        read(&format!("fortlift {line}")).unwrap_or_else(|error| panic!("{line}: {error}"));
    }
}

#[test]
fn values_may_be_attached_or_separate() {
    let options = read("fortlift -I a -Ib -module m -o out -DX -D Y=a=b -U_CUDA -lm a.cuf -l z").unwrap();
    assert_eq!(options.include_dirs, [Path::new("a"), Path::new("b")]);
    assert_eq!((options.module_dir.clone(), options.output.clone()), (Some("m".into()), Some("out".into())));
    let flag = |text: &str| Input::LinkerFlag(text.into());
    assert_eq!(options.inputs, [flag("-lm"), Input::Fortran("a.cuf".into()), flag("-lz")]);
    let macros = options.macros_for(Path::new("a.cuf"));
    assert!(macros.ends_with(&[("X".into(), "1".into()), ("Y".into(), "a=b".into())]));
    assert!(macros.iter().all(|(name, _)| name != "_CUDA"));
}

#[test]
fn old_capabilities_are_noted_and_new_ones_kept() {
    let options = read("fortlift -ta=tesla:cc13,cc80,cuda4.0 -gpu=cc90a,mem:managed,maxregcount:64").unwrap();
    assert_eq!(options.obsolete, ["cc13", "-ta=cuda4.0"]);
    assert_eq!(options.device.tuning.capabilities, [80, 90]);
    assert_eq!((options.device.managed, options.device.tuning.max_registers), (true, Some(64)));
}

#[test]
fn mistakes_say_how_to_mend_them() {
    for (line, expected) in [
        ("-Mbonds", "the nearest is `-Mbounds`"),
        ("-gpu=manged", "the nearest is `-gpu=managed`"),
        ("-gpu=maxregcount:many", "`-gpu=maxregcount:N`"),
        ("-o", "write `-o FILE`"),
        ("-gpu= a.cuf", "needs a value"),
        ("-gpu=deepcopy", "`-gpu=deepcopy` is not supported"),
        ("k.cu", "nvcc"),
    ] {
        let message = read(&format!("fortlift {line}")).unwrap_err();
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn nvidias_names_bring_its_macros_and_defaults() {
    let plain = Path::new("a.F90");
    let (theirs, ours) = (read("/opt/bin/nvfortran").unwrap(), read("fortlift").unwrap());
    let identifies = |options: &Options| options.macros_for(plain).iter().any(|(name, _)| name == "__NVCOMPILER");
    assert!(identifies(&theirs) && !identifies(&ours));
    assert!(theirs.reads_escapes(plain) && !ours.reads_escapes(plain) && ours.reads_escapes(Path::new("a.cuf")));
    assert!(theirs.version_text().contains("fortlift"));
}

#[test]
fn some_words_are_not_what_their_suffixes_say() {
    let options = read("nvc -Werror all-warnings -x c++ a.c -x none b.c -xf95 c.txt").unwrap();
    assert_eq!(options.inputs, [Input::C("a.c".into()), Input::C("b.c".into()), Input::Fortran("c.txt".into())]);
    assert_eq!(options.named_sources, [("a.c".into(), Language::Cxx)]);
    assert!(options.warnings_are_errors && !read("nvc -Werror=format-security").unwrap().warnings_are_errors);
}

#[test]
fn options_that_are_not_obeyed_as_written_get_a_warning() {
    let options = read("fortlift a.f90 -Mnonsense -gpu=mem:unified -mp=gpu,bind -noswitcherror").unwrap();
    assert_eq!((options.warnings.len(), options.is_managed()), (3, true));
}

#[test]
fn the_short_help_names_only_real_options() {
    let text = help_text();
    assert!(text.lines().count() < 40);
    for word in text.split([' ', ',', '[', '=']).filter(|word| word.starts_with('-')) {
        assert!(full_help_text().contains(word), "{word}");
    }
}

#[test]
fn no_spelling_is_listed_twice() {
    let mut seen = HashSet::new();
    for name in table::GROUPS.iter().flat_map(|group| group.specs).flat_map(|spec| spec.names.split_whitespace()) {
        assert!(seen.insert(name), "{name}");
    }
}

/// Returns each command-line word of the table that needs no value, with its spellings.
fn list_words() -> Vec<(String, negation::Spellings)> {
    let mut words = Vec::new();
    for spec in table::GROUPS.iter().flat_map(|group| group.specs) {
        for name in spec.names.split_whitespace() {
            if matches!(spec.takes, table::Takes::Nothing | table::Takes::Optional(_)) {
                words.push((name.to_string(), negation::Spellings::new("", name, spec.names, spec.effect)));
            }
            let table::Effect::Parts(_, parts) = spec.effect else { continue };
            for part in parts.iter().filter(|_| ["-gpu", "-acc"].contains(&name)) {
                for value in part.names.split_whitespace().filter(|value| !value.ends_with(['*', 'N'])) {
                    let spellings = negation::Spellings::new(parts[0].names, value, part.names, part.effect);
                    words.push((format!("{name}={value}"), spellings));
                }
            }
        }
    }
    words
}

#[test]
fn the_later_of_an_option_and_its_negation_holds() {
    let parse_to_text = |line: &str| format!("{:?}", read(&format!("fortlift {line}")));
    let (words, mut pair_count) = (list_words(), 0);
    for (earlier, earlier_spellings) in &words {
        for (later, _) in words.iter().filter(|(_, spellings)| spellings.is_opposite_of(earlier_spellings)) {
            assert_eq!(parse_to_text(&format!("{earlier} {later}")), parse_to_text(later), "{earlier} {later}");
            pair_count += 1;
        }
    }
    assert!(pair_count > 200, "{pair_count}");
}

#[test]
fn every_negation_in_the_table_has_an_opposite() {
    let words = list_words();
    let specs = || table::GROUPS.iter().flat_map(|group| group.specs);
    let option_rows = specs().map(|spec| ("", spec.names, spec.effect));
    let value_rows =
        [parts::GPU, parts::OPENACC].map(|list| list.iter().map(|part| (list[0].names, part.names, part.effect)));
    for (list, names, effect) in option_rows.chain(value_rows.into_iter().flatten()) {
        let spellings = negation::Spellings::new(list, names, names, effect);
        let has_opposite = words.iter().any(|(_, other)| other.is_opposite_of(&spellings));
        assert!(has_opposite || !matches!(effect, table::Effect::Negation), "{names}");
    }
}

#[test]
fn options_that_restore_a_default_override_earlier_ones() {
    for (line, expected) in [
        ("-g -g0", ""),
        ("-tp=native -tp=px", ""),
        ("-Ktrap=fp,unf -Ktrap=none", ""),
        ("-shared-libgfortran -static-libgfortran", ""),
        ("-gpu=nofma -Mfma", ""),
        ("-Mnofma -Mfma", ""),
        ("-Werror -Wno-error", ""),
        ("-stdpar=multicore -nostdpar", ""),
        ("-mp=gpu -nomp", ""),
        ("-i2 -i4", ""),
        ("-alias=traditional -alias=ansi", ""),
        ("-Mr8intrinsics=float -Mnor8intrinsics", ""),
        ("-Mnobackslash -Mstandard", "-Mbackslash"),
        ("-Mnobackslash -Mstandard -Mnostandard", "-Mnobackslash"),
        ("-fexceptions -fno-exceptions", "-fno-exceptions"),
        ("-ta=tesla:fastmath,cc80 -gpu=nofastmath", "-ta=tesla:cc80"),
        ("-gpu=mem:unified -gpu=mem:separate", "-gpu=nomanaged"),
        ("-acc -stdpar -nostdpar", "-acc"),
        ("-acc=noautopar -mp=autopar", "-acc=noautopar -mp"),
        ("-pthread -pie -no-pie", "-pthread -pie -no-pie"),
    ] {
        let parse_to_text = |line: &str| format!("{:?}", read(&format!("fortlift a.f90 {line}")).unwrap());
        assert_eq!(parse_to_text(line), parse_to_text(expected), "{line}");
    }
}

proptest! {
    #[test]
    fn no_command_line_panics(words in prop::collection::vec("-(gpu=|ta=|M|D|tp|o)?[a-zé0-9:,=*]{0,8}", 0..5)) {
        let _ = read(&format!("fortlift {}", words.join(" ")));
    }
}
