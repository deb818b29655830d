//! The runtime on several GPUs, against the mock driver in `tests/multiple_gpus`.

use std::process::Command;

use crate::{Project, assert_has, example, expect};

/// The lines that a program and the driver wrote.
struct Trace(String);

impl Trace {
    /// Returns the lines that log a call starting with `call`, without their common prefix.
    fn find_calls(&self, call: &str) -> Vec<&str> {
        let calls = self.0.lines().filter_map(|line| line.strip_prefix("driver: device "));
        calls.filter(|line| line.split_once(": ").is_some_and(|(_, text)| text.starts_with(call))).collect()
    }

    /// Returns the current device of each call that starts with `call`.
    fn find_devices(&self, call: &str) -> Vec<i32> {
        self.find_calls(call).iter().map(|line| line.split(':').next().unwrap().parse().unwrap()).collect()
    }

    /// Returns the devices that got a context, in order.
    fn find_contexts(&self) -> Vec<i32> {
        self.find_calls("create context").iter().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    }
}

/// Builds `program` with `flags`. Returns its project, and a command that runs it against the mock driver.
#[track_caller]
fn build_with_mock_driver(program: &str, flags: &str) -> (Project, Command) {
    let project = Project::with(&[
        ("libcuda.c", &example("tests/multiple_gpus/driver/libcuda.c")),
        (program, &example(&format!("tests/multiple_gpus/programs/{program}"))),
    ]);
    project.builds(&["cc -shared -fPIC -pthread libcuda.c -o libcuda.so.1", &format!("fortlift {program} {flags}")]);
    let mut command = project.command("./a.out");
    command.env("FORTLIFT_DEVICE", "gpu").env("FORTLIFT_STRICT", "0").env("LD_LIBRARY_PATH", project.path(""));
    (project, command)
}

/// Builds `program` with `flags`, and runs it with `ACC_DEVICE_NUM` set to `device_number`. It must succeed, and break
/// none of the driver's rules.
#[track_caller]
fn run_with_mock_driver(program: &str, flags: &str, device_number: u32) -> Trace {
    let (_project, mut command) = build_with_mock_driver(program, flags);
    let text = expect(true, command.env("ACC_DEVICE_NUM", device_number.to_string()));
    assert!(!text.contains("driver: violation") && !text.contains("warning"), "{text}");
    Trace(text)
}

#[test]
fn a_managed_allocation_uses_the_device_of_the_environment() {
    for program in ["managed_allocation.f90", "managed_allocation.c"] {
        let trace = run_with_mock_driver(program, "-acc -gpu=managed", 1);
        assert_eq!(trace.find_contexts(), [1], "{}", trace.0);
        assert_eq!(trace.find_devices("allocate managed"), [1]);
        assert_eq!(trace.find_calls("launch"), ["1: launch in the null stream with managed data"]);
    }
    assert_has(&run_with_mock_driver("managed_allocation.f90", "-acc -gpu=managed", 5).0, &["device number 2"]);
}

#[test]
fn properties_of_the_current_device_ignore_the_device_number() {
    assert_eq!(run_with_mock_driver("current_device_property.f90", "-acc", 0).find_contexts(), [1]);
}

#[test]
fn threads_follow_the_device_of_the_main_thread() {
    let trace = run_with_mock_driver("threads_follow_main.f90", "-acc -mp -gpu=managed", 0);
    assert_eq!(trace.find_contexts(), [1, 2]);
    for call in ["allocate managed", "launch"] {
        let mut devices = trace.find_devices(call);
        devices[4..].sort();
        assert_eq!(devices, [1, 1, 2, 2, 1, 2], "{}", trace.0);
    }
}

#[test]
fn a_transfer_is_ordered_with_the_work_of_each_device_that_it_involves() {
    let trace = run_with_mock_driver("peer_transfers.cuf", "", 0);
    assert_eq!(trace.find_devices("launch"), [0; 8]);
    assert_eq!(trace.find_calls("copy to 1 from 0").len(), 3, "{}", trace.0);
    assert_has(&trace.0, &["device 0: synchronize\ndriver: device 1: copy to 1 from 0\ndriver: device 1: synchronize"]);
}

#[test]
fn openacc_orders_work_between_devices() {
    let trace = run_with_mock_driver("openacc_peer_transfers.f90", "-acc", 0);
    assert_eq!(trace.find_calls("wait for an event"), ["1: wait for an event of 0"]);
    assert_eq!(trace.find_calls("copy to 1 from 0").len(), 1, "{}", trace.0);
}

#[test]
fn static_managed_variables_wait_for_the_selection_of_a_device() {
    for level in ["-O0", "-O3 -mp"] {
        let trace = run_with_mock_driver("static_managed_variables.cuf", level, 0);
        assert_eq!(trace.find_contexts(), [1, 1], "{}", trace.0);
        assert_eq!(trace.find_devices("launch in the null stream with managed data"), [1; 3], "{}", trace.0);
    }
}

#[test]
fn a_managed_argument_keeps_its_address_when_a_device_is_selected() {
    let trace = run_with_mock_driver("managed_argument_before_selection.cuf", "-O2", 0);
    assert_eq!(trace.find_calls("launch"), ["2: launch in the null stream with managed data"]);
}

#[test]
fn each_device_has_its_own_resources() {
    let trace = run_with_mock_driver("resources_of_each_device.cuf", "", 1);
    assert_eq!(trace.find_contexts(), [0, 1, 2]);
    assert_eq!(trace.find_devices("launch in the null stream"), [0, 1, 2], "{}", trace.0);
}

#[test]
fn the_synchronous_queue_waits_for_its_kernel() {
    let trace = run_with_mock_driver("synchronous_queue.f90", "-acc", 0);
    let synchronous = "launch in the null stream with device data\ndriver: device 0: synchronize the null stream\n";
    assert_eq!(trace.0.matches(synchronous).count(), 3, "{}", trace.0);
    assert_eq!(trace.find_calls("launch in the own stream").len(), 1);
}

#[test]
fn data_before_the_selection_of_a_device_does_not_select_one() {
    let trace = run_with_mock_driver("data_before_selection.f90", "-acc -gpu=managed", 0);
    // Only the allocation needs device 0, and releasing it waits for the kernel of device 2.
    assert_eq!(trace.find_devices("allocate managed"), [0], "{}", trace.0);
    assert_eq!(trace.find_devices("launch"), [2]);
    assert!(!trace.find_devices("allocate device").contains(&0), "{}", trace.0);
}

#[test]
fn a_reset_by_another_library_is_an_error_at_the_next_launch() {
    let (_project, mut command) = build_with_mock_driver("external_reset.cuf", "./libcuda.so.1");
    assert_has(&expect(false, &mut command), &["error[F0904]", "has reset device 0", "external_reset.cuf:21"]);
}
