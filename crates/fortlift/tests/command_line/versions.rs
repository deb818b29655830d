//! A file that was compiled for another version of the runtime's ABI is rejected, with the name of its source.

use crate::{HELLO, Project, assert_has};

const MAIN: &str = "call prepare()\nprint '(a)', 'done'\nend\n";

/// Sources with no device code, and so no device record. Each defines `prepare`.
const HOST_ONLY_SOURCES: [(&str, &str); 4] = [
    ("directive.f90", "subroutine prepare()\nreal, save :: a(4)\n!$acc enter data copyin(a)\nend\n"),
    ("library.f90", "subroutine prepare()\nuse openacc\ncall acc_wait(acc_async_sync)\nend\n"),
    ("directive.c", "static float a[4];\nvoid prepare_(void) {\n#pragma acc enter data copyin(a)\n}\n"),
    ("library.c", "#include <openacc.h>\nvoid prepare_(void) { acc_wait(acc_async_sync); }\n"),
];

/// Gives `object` the stamp of `version`, or none, as release 0.1.0 wrote it.
fn replace_stamp(project: &Project, object: &str, version: Option<u32>) {
    project.write("comment", version.map_or("GCC\0".into(), |it| format!("{}{it}\0", fortlift_abi::STAMP_PREFIX)));
    project.succeeds(&format!("objcopy --update-section .comment=comment {object}"));
}

#[test]
fn an_object_with_only_host_code_is_checked() {
    for (source, text) in HOST_ONLY_SOURCES {
        let project = Project::with(&[("main.f90", MAIN), (source, text)]);
        project.builds(&[&format!("fortlift -acc -c {source} -o part.o"), "fortlift main.f90 part.o"]);
        assert_eq!(project.succeeds("./a.out"), "done\n");
        for (version, age) in [(None, "an older"), (Some(fortlift_abi::VERSION + 1), "a newer")] {
            replace_stamp(&project, "part.o", version);
            let title = format!("`{source}` was compiled by {age} version");
            assert_has(&project.fails("fortlift main.f90 part.o"), &[&title, "`part.o`"]);
        }
    }
}

#[test]
fn only_the_archive_members_in_use_are_checked() {
    let project = Project::with(&[("main.f90", MAIN), ("hello.f90", HELLO), HOST_ONLY_SOURCES[0]]);
    project.builds(&["fortlift -acc -c directive.f90"]);
    replace_stamp(&project, "directive.o", None);
    project.builds(&["ar rcs libold.a directive.o", "fortlift hello.f90 -L. -lold"]);
    assert_has(&project.fails("fortlift main.f90 -L. -lold"), &["`directive.f90`", "libold.a(directive.o)"]);
}

#[test]
fn a_removed_entry_point_is_blamed_on_its_caller() {
    let source = "subroutine prepare()\ncall fortlift_removed_entry_point()\nend\n";
    let project = Project::with(&[("main.f90", MAIN), ("old.f90", source)]);
    project.succeeds("fortlift -c old.f90");
    replace_stamp(&project, "old.o", None);
    let message = project.fails("fortlift main.f90 old.o");
    assert_has(&message, &["`old.f90` was compiled by an older version"]);
    assert!(!message.contains("internal error") && !message.contains("undefined reference"), "{message}");
}

#[test]
fn a_shared_library_is_checked() {
    let project = Project::with(&[("main.f90", MAIN), HOST_ONLY_SOURCES[0]]);
    project.builds(&["fortlift -acc -fPIC -shared directive.f90 -o libpart.so", "fortlift main.f90 -L. -lpart"]);
    project.succeeds("strip libpart.so -o libstripped.so");
    project.builds(&["fortlift main.f90 -L. -lstripped"]);
    replace_stamp(&project, "libpart.so", None);
    assert_has(&project.fails("fortlift main.f90 -L. -lpart"), &["libpart.so`, built from `directive.f90`", "older"]);
}

#[test]
fn plain_code_of_any_version_links() {
    let project = Project::with(&[("main.f90", MAIN), ("plain.f90", "subroutine prepare()\nend\n")]);
    project.builds(&["fortlift -c plain.f90"]);
    replace_stamp(&project, "plain.o", None);
    project.builds(&["fortlift -acc main.f90 plain.o"]);
}

#[test]
fn c_code_that_passes_a_queue_needs_this_versions_header_or_compiler() {
    let own_prototype = "void acc_wait(int);\nvoid prepare_(void) { acc_wait(1); }\n";
    let without_queue = "void acc_wait_all(void);\nvoid prepare_(void) { acc_wait_all(); }\n";
    let project =
        Project::with(&[("main.f90", MAIN), ("own.c", own_prototype), ("all.c", without_queue), HOST_ONLY_SOURCES[3]]);
    let headers = crate::repository().join("modules");
    project.builds(&["cc -c own.c all.c", &format!("cc -c -I {} library.c", headers.display())]);
    project.builds(&["fortlift main.f90 all.o", "fortlift main.f90 library.o", "fortlift main.f90 own.c"]);
    assert_has(&project.fails("fortlift main.f90 own.o"), &["`own.c` calls `acc_wait`", "openacc.h"]);
}

#[test]
fn a_library_with_an_earlier_runtime_stops_the_program_that_loads_it() {
    let library = "void fortlift_register_image(void) {}\nvoid acc_wait(int);\nvoid prepare(void) { acc_wait(-1); }\n";
    let program = "#include <dlfcn.h>\n#include <openacc.h>\nint main(void) {\n  acc_wait(1);\n\
                   ((void (*)(void))dlsym(dlopen(\"./libold.so\", RTLD_NOW), \"prepare\"))();\n}\n";
    let project = Project::with(&[("old.c", library), ("main.c", program)]);
    project.builds(&["cc -shared -fPIC old.c -o libold.so", "fortlift -acc main.c"]);
    assert_has(&project.fails("./a.out"), &["error[F0907]", "libold.so` was compiled by an older version"]);
}
