//! Device code across files, and where it runs.

use std::fs;

use crate::{Project, assert_has, example, expect};

const TABLE: &str = "
module table
  integer, constant :: factor = 3
  integer, device, allocatable :: offsets(:)
end module";

const HELPER: &str = "
module helper
  use table
contains
  attributes(device) integer function scaled(i)
    integer, value :: i
    scaled = factor*i + offsets(i)
  end function
end module";

const KERNEL: &str = "
module kernel
  use helper
contains
  attributes(global) subroutine fill(a)
    integer :: a(*)
    a(threadidx%x) = scaled(threadidx%x)
  end subroutine
end module";

const MAIN: &str = "
program main
  use kernel
  integer, device :: a_d(4)
  integer :: a(4)
  allocate(offsets(4))
  offsets = 100
  call fill<<<1, 4>>>(a_d)
  a = a_d
  print '(4i4)', a
end program";

const RESULT: &str = " 103 106 109 112\n";

fn compiled_parts(flags: &str) -> Project {
    let parts = [("table.cuf", TABLE), ("helper.cuf", HELPER), ("kernel.cuf", KERNEL), ("main.cuf", MAIN)];
    let project = Project::with(&parts);
    for (name, _) in parts {
        project.builds(&[&format!("fortlift -c {flags} -module modules {name}")]);
    }
    project
}

#[test]
fn device_routines_and_data_cross_objects_and_archives() {
    let project = compiled_parts("-O2");
    project.builds(&[
        "fortlift main.o kernel.o helper.o table.o -o objects",
        "ar rcs libparts.a table.o helper.o kernel.o",
        "fortlift main.o -L. -lparts -Wl,--gc-sections -s -o archive",
        "ld -r table.o helper.o kernel.o -o joined.o",
        "fortlift -Bstatic main.o joined.o -o joined",
    ]);
    for program in ["./objects", "./archive", "./joined"] {
        assert_eq!(project.succeeds(program), RESULT, "{program}");
    }
    assert_has(&project.fails("fortlift main.o kernel.o table.o"), &["scaled", "kernel.cuf:7"]);
}

#[test]
fn a_shared_library_carries_its_own_device_code() {
    let project = compiled_parts("-fPIC");
    project.write("work.cuf", MAIN.replace("program main", "subroutine work").replace("end program", "end"));
    project.write("caller.f90", "call work\nend\n");
    project.builds(&[
        "fortlift -shared -fPIC -Imodules work.cuf kernel.o helper.o table.o -o libwork.so",
        "fortlift caller.f90 ./libwork.so -o caller",
        "fortlift -shared kernel.o helper.o table.o -o libparts.so",
        "fortlift main.o ./libparts.so -o launcher",
    ]);
    assert_eq!((project.succeeds("./caller"), project.succeeds("./launcher")), (RESULT.into(), RESULT.into()));
}

#[test]
fn kernels_use_the_routines_and_data_of_other_shared_libraries() {
    let project = compiled_parts("-fPIC");
    let changed = MAIN.replace(
        "  a = a_d\n",
        "  factor = 4\n  !$cuf kernel do\n  do i = 3, 4\n a_d(i) = scaled(i)\n end do\n a = a_d\n",
    );
    project.write("both.cuf", changed);
    project.builds(&[
        "fortlift -shared -s table.o helper.o -o libhelper.so",
        "fortlift -shared kernel.o ./libhelper.so -o libkernel.so",
        "fortlift -Imodules both.cuf ./libkernel.so ./libhelper.so -o apart",
        "fortlift main.o kernel.o helper.o ./libkernel.so ./libhelper.so -o twice",
    ]);
    assert_eq!(
        (project.succeeds("./apart"), project.succeeds("./twice")),
        (" 103 106 112 116\n".into(), RESULT.into())
    );
}

#[test]
fn a_saved_variable_is_never_split_between_a_program_and_a_library() {
    let library = "module counters\ncontains\n\
        attributes(device) integer function count_call()\ninteger :: calls = 0\ncalls = calls + 1\ncount_call = calls\nend\n\
        attributes(device) integer function look_up(i)\ninteger :: table(2) = [3, 4]\nlook_up = table(i)\nend\n\
        attributes(global) subroutine use_both(i)\ni = count_call() + look_up(i)\nend\nend\n";
    let program = "use counters\ninteger, device :: a(2)\n!$cuf kernel do\ndo i = 1, 2\na(i) = CALL\nend do\nend\n";
    let project = Project::with(&[("counters.cuf", library), ("main.cuf", program)]);
    project.builds(&[
        "fortlift -shared -fPIC counters.cuf -o libcounters.so",
        "fortlift -DCALL=look_up(i) main.cuf libcounters.so",
    ]);
    let message = project.fails("fortlift -DCALL=count_call() main.cuf libcounters.so");
    assert_has(&message, &["`count_call` changes a saved variable", "counters.cuf:3", "module"]);
}

#[test]
fn the_environment_chooses_the_device() {
    let project = Project::with(&[("saxpy.cuf", &example("examples/saxpy.cuf"))]);
    project.builds(&["fortlift saxpy.cuf -Mcuda=cc90"]);
    let without_gpu = |device: Option<&str>, success| {
        let mut command = project.command("./a.out");
        command.env("CUDA_VISIBLE_DEVICES", "").env_remove("FORTLIFT_DEVICE");
        expect(success, command.envs(device.map(|device| ("FORTLIFT_DEVICE", device))))
    };
    let (chosen, fallen_back) = (without_gpu(Some("cpu"), true), without_gpu(None, true));
    assert_has(&fallen_back, &["CPU", "PASS"]);
    assert_eq!(fallen_back.lines().count(), chosen.lines().count() + 1, "{fallen_back}");
    assert_has(&without_gpu(Some("gpu"), false), &["error[F09", "GPU"]);
    assert_has(&without_gpu(Some("abacus"), false), &["FORTLIFT_DEVICE", "abacus"]);
    let needed = project.succeeds("readelf -d a.out");
    let is_allowed =
        |line: &str| ["libc.so", "libm.so", "libmvec.so", "ld-linux"].iter().any(|name| line.contains(name));
    assert!(needed.lines().filter(|line| line.contains("NEEDED")).all(is_allowed), "{needed}");
}

#[test]
fn a_kernel_is_right_and_its_ptx_can_be_kept() {
    let project = Project::with(&[("kernels.cuf", &example("examples/transpose.cuf"))]);
    project.builds(&["fortlift -O3 -gpu=keep,checkptx kernels.cuf -o timed"]);
    assert_has(&fs::read_to_string(project.path("timed.ptx")).unwrap(), &[".target sm_70", ".entry", "transpose"]);
    assert!(project.path("kernels.host.f90").exists());
    project.succeeds("./timed");
}

#[test]
fn ptxas_is_optional_and_a_missing_libdevice_is_explained() {
    let source = "real, device :: a(4)\n!$cuf kernel do\ndo i = 1, 4\n  a(i) = sin(real(i))\nend do\nend\n";
    let project = Project::with(&[("a.cuf", source)]);
    let absent = expect(false, project.command("fortlift a.cuf").env("FORTLIFT_LIBDEVICE", ""));
    assert_has(&absent, &["libdevice", "nvidia-nvvm", "FORTLIFT_LIBDEVICE"]);
    assert_eq!(expect(true, project.command("fortlift a.cuf -gpu=cc80").env("FORTLIFT_PTXAS", "")), "");
    assert_eq!(project.succeeds("./a.out"), "");
}

#[test]
fn read_only_loads_and_vector_sums_are_kept() {
    let source = "real(8), device :: a(999), b(999)\nreal(8) :: s\n\
                  !$cuf kernel do\ndo i = 1, 999\n  a(i) = 2*b(i)\nend do\n\
                  !$cuf kernel do\ndo i = 1, 999\n  s = s + a(i)*b(i)\nend do\nend\n";
    let project = Project::with(&[("a.cuf", source)]);
    project.builds(&["fortlift -O3 -gpu=keep a.cuf -o dot"]);
    assert_has(&fs::read_to_string(project.path("dot.cpu.ll")).unwrap(), &["fadd reassoc nsz contract <4 x double>"]);
    let ptx = fs::read_to_string(project.path("dot.ptx")).unwrap();
    let kernel = |name: &str| ptx.split(".entry ").find(|text| text.starts_with(name)).unwrap();
    assert_has(kernel("MAIN_L3("), &["ld.global.nc"]);
    assert!(!kernel("MAIN_L3_GENERAL(").contains("ld.global.nc"));
}

#[test]
fn a_changed_kernel_is_assembled_with_only_those_that_share_its_constants() {
    let project = Project::with(&[]);
    // A new name keeps the first link out of the cache.
    let name = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let link = |terms: [&str; 4]| {
        let kernel = |(number, term)| format!("attributes(global) subroutine k{number}\na = {term}\nend\n");
        let kernels: String = terms.into_iter().enumerate().map(kernel).collect();
        let source = format!("module m{name}\nreal, device :: a\nreal, constant :: c\ncontains\n{kernels}end\nend\n");
        fs::write(project.path("a.cuf"), source).unwrap();
        project.succeeds("fortlift -v -gpu=cc80 a.cuf")
    };
    assert_has(&link(["1", "c", "3", "4*c"]), &["kernels assembled: 4"]);
    assert_has(&link(["2", "c", "3", "4*c"]), &["kernels assembled: 1"]);
    assert_has(&link(["2", "c", "3", "5*c"]), &["kernels assembled: 2"]);
}

#[test]
fn a_division_or_a_root_stays_in_the_branch_that_needs_it() {
    let source = "attributes(global) subroutine k(a, b)\nreal :: a(*), b(*)\n\
                  x = a(threadIdx%x)\ny = b(threadIdx%x)\n\
                  if (x > 1) a(threadIdx%x) = x/y\nb(threadIdx%x) = 1/sqrt(y)\nend\nend\n";
    let project = Project::with(&[("a.cuf", source)]);
    project.builds(&["fortlift -O3 -gpu=keep a.cuf -o a"]);
    let ptx = fs::read_to_string(project.path("a.ptx")).unwrap();
    assert_has(&ptx, &["div.rn", "sqrt.rn", "rsqrt.approx"]);
    // A label starts each block. One that computes and then chooses has not waited for the choice.
    for block in ptx.split("\n$L").filter(|block| block.contains("div.rn") || block.contains("sqrt.rn")) {
        let (before, _) = block.split_at(block.find("div.rn").or(block.find("sqrt.rn")).unwrap());
        assert!(!before.rsplit(" bra").next().unwrap().contains("setp."), "{ptx}");
    }
}
