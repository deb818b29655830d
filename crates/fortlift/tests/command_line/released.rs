//! Files that a release wrote open in this version.

use std::fs;

use crate::Project;
use crate::support::repository;

#[test]
fn module_files_from_release_0_1_0_compile_a_client() {
    let project = Project::with(&[]);
    let directory = repository().join("crates/fortlift/tests/command_line/released");
    for name in ["library.mod", "library.smod", "library.cuf", "client.cuf"] {
        project.write(name, fs::read(directory.join(name)).unwrap());
    }
    // The library is recompiled last, since that replaces its module files.
    project.builds(&["fortlift -acc -c client.cuf", "fortlift -acc library.cuf client.o"]);
    assert_eq!(
        project.succeeds("./a.out"),
        "2 4 6 8 1 4 9 16 1 2 4 7\n-9223372036854775807  2.50E-001-5.00E-001 1.00E+300  0.0  1.0 état\n"
    );
}
