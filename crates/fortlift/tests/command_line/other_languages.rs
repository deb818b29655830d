//! Python above our code, and CUDA C++ and MPI below it.

use crate::{Project, assert_has, command, example, expect, mpi, support, test_tool};

#[test]
fn python_loads_two_libraries_with_device_code() {
    let project = Project::with(&[]);
    for name in ["squares.cuf", "load.py"] {
        project.write(name, example(&format!("tests/build_tools/python/{name}")));
    }
    project.builds(&["fortlift -shared -fPIC -acc squares.cuf -o libone.so", "cp libone.so libtwo.so"]);
    assert_eq!(project.succeeds("python3 load.py ./libone.so ./libtwo.so"), "PASS\n");
}

#[test]
fn objects_from_nvcc_bring_in_cudas_runtime() {
    let project = Project::with(&[]);
    for name in ["scale.cu", "main.cuf"] {
        project.write(name, example(&format!("tests/build_tools/nvcc/{name}")));
    }
    let toolkit = test_tool("nvidia/cu13");
    expect(true, command(toolkit.join("bin/nvcc"), &project.path("")).args(["-c", "-Xcompiler=-fPIC", "scale.cu"]));
    for line in ["fortlift main.cuf scale.o", "fortlift -shared scale.o -o libscale.so"] {
        assert_eq!(expect(true, project.command(line).env("CUDA_HOME", &toolkit)), "");
    }
    assert!(!project.succeeds("nm -D --undefined-only libscale.so").contains("cuda"));
    assert!(!project.succeeds("readelf -d a.out").contains("cudart"));
    if support::device() == "gpu" {
        assert_eq!(project.succeeds("./a.out"), "PASS\n");
    } else {
        assert_has(&project.fails("./a.out"), &["error[F0901]", "kernel from nvcc", "main.cuf:"]);
    }
}

#[test]
fn the_ranks_of_a_machine_share_its_cores_and_one_names_the_device() {
    let source = "use cudafor\ntype(cudaDeviceProp) p\ni = cudaGetDeviceProperties(p, 0)\nprint '(a, i0)', 'cores ', p%multiProcessorCount\nend\n";
    let project = Project::with(&[("a.cuf", source)]);
    project.builds(&["fortlift a.cuf"]);
    let machine: usize = project.succeeds("getconf _NPROCESSORS_ONLN").trim().parse().unwrap();
    let mut launcher = mpi::launcher("mpich", 2, &project.path(""));
    let said = expect(true, launcher.arg("./a.out").env_remove("FORTLIFT_DEVICE").env("CUDA_VISIBLE_DEVICES", ""));
    let share = (machine / 2).clamp(1, std::thread::available_parallelism().unwrap().get());
    assert_eq!(
        (said.matches("running on").count(), said.matches(&format!("cores {share}\n")).count()),
        (1, 2),
        "{said}"
    );
}

#[test]
fn a_buffer_that_cannot_be_staged_stops_at_the_users_call() {
    let source = "use mpi\nreal, device, allocatable :: a(:)\ninteger e, window\nallocate(a(8))\ncall MPI_Init(e)\n\
        if (command_argument_count() > 0) call MPI_Send(a, 4000, MPI_REAL, 0, 0, MPI_COMM_WORLD, e)\n\
        call MPI_Win_create(a, 32_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)\nend\n";
    let project = Project::with(&[("a.cuf", source)]);
    let folder = project.path("");
    expect(true, mpi::wrapper("mpif90", "mpich", &folder).args(["-O0", "a.cuf"]));
    let run = |arguments: &[&str]| {
        expect(
            false,
            mpi::launcher("mpich", 1, &folder).arg("./a.out").args(arguments).env("FORTLIFT_MPI_BUFFERS", "staged"),
        )
    };
    assert_has(&run(&[]), &["error[F0950]", "`MPI_Win_create`", "CUDA-aware", "a.cuf:7"]);
    assert_has(&run(&["long"]), &["error[F0950]", "`MPI_Send` reaches beyond", "a.cuf:6"]);
}
