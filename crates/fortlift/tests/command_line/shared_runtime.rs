//! Libraries that are loaded separately share one runtime.

use crate::Project;

const MAPPING: &str = "subroutine map_array(a) bind(c)\ninteger :: a(100)\n!$acc enter data copyin(a)\nend\n\
    subroutine unmap_array(a) bind(c)\ninteger :: a(100)\n!$acc exit data copyout(a)\nend\n";

/// Both builds have the same names for their kernel and their module variable.
const COMPUTE: &str = "module state\ninteger :: increment = VALUE\n!$acc declare copyin(increment)\ncontains\n\
    integer function get_increment()\n!$acc routine seq\nget_increment = increment*VALUE\nend function\nend module\n\
    subroutine compute(a) bind(c)\nuse state\ninteger :: a(100)\n!$acc parallel loop present(a)\n\
    do i = 1, 100\na(i) = a(i) + get_increment()\nend do\nend\n";

const LOADER: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
static int a[100];
static void call_library(const char *library, const char *name) {
  ((void (*)(int *))dlsym(dlopen(library, RTLD_LAZY | RTLD_LOCAL), name))(a);
}
int main(void) {
#ifdef _OPENACC
#pragma acc enter data copyin(a)
#else
  call_library("./libmapping.so", "map_array");
#endif
  call_library("./libtwo.so", "compute");
  call_library("./libten.so", "compute");
  call_library("./libtwo.so", "compute");
  printf("%d ", a[99]);
  call_library("./libmapping.so", "unmap_array");
  printf("%d\n", a[99]);
}
"#;

#[test]
fn libraries_and_executables_share_the_present_table() {
    let project = Project::with(&[("mapping.f90", MAPPING), ("compute.F90", COMPUTE), ("loader.c", LOADER)]);
    project.builds(&[
        "fortlift -acc -shared -fPIC mapping.f90 -o libmapping.so",
        "fortlift -acc -shared -fPIC -DVALUE=2 compute.F90 -o libtwo.so",
        "fortlift -acc -shared -fPIC -DVALUE=10 compute.F90 -o libten.so",
        "cc loader.c -ldl -o without_runtime",
        "fortlift -acc loader.c -ldl -o with_runtime",
    ]);
    assert_eq!(project.succeeds("./without_runtime"), "0 108\n");
    assert_eq!(project.succeeds("./with_runtime"), "0 108\n");
}

#[test]
fn deallocation_in_a_loaded_library_ends_mappings() {
    let library = crate::example("tests/c/free_ends_mapping.cpp").replace("int main()", "extern \"C\" int run()");
    let loader = "#include <dlfcn.h>\n\
        int main(void) { return ((int (*)(void))dlsym(dlopen(\"./librun.so\", RTLD_NOW), \"run\"))(); }\n";
    let project = Project::with(&[("run.cpp", &library), ("loader.c", loader)]);
    project.builds(&["fortlift -acc -shared -fPIC run.cpp -o librun.so", "cc loader.c -ldl -o loader"]);
    assert_eq!(project.succeeds("./loader"), "PASS\n");
}
