//! `-gpu=fastmath`, `nofma` and `flushz` apply to the file that they were given for, or to all if given for the link.

use crate::Project;

/// `{name}` is replaced. Each file's routine computes what a mode would change, and can be inlined.
const ROUTINES: &str = "module {name}_routines
contains
  attributes(device) subroutine {name}_compute(x, results)
    real :: x(4), results(4)
    results(1) = x(1)*x(1) + x(2)
    results(2) = x(3)*x(4)
    results(3) = x(1)/x(4)
    results(4) = sin(x(4))
  end subroutine
end module
";

const MAIN: &str = "module kernels
  use first_routines
  use second_routines
contains
  attributes(global) subroutine compute_both(x, results)
    real :: x(4, 2), results(4, 2)
    call first_compute(x(:, 1), results(:, 1))
    call second_compute(x(:, 2), results(:, 2))
  end subroutine
end module
use kernels
real, device :: x_d(4, 2), results_d(4, 2)
real :: results(4, 2)
x_d = spread([1 + 2.0**(-12), -1 - 2.0**(-11), tiny(1.0), 0.25], 2, 2)
call compute_both<<<1, 1>>>(x_d, results_d)
results = results_d
print '(a, 2l1, a, 2l1)', 'fused ', results(1, :) /= 0, ' flushed ', results(2, :) == 0
end
";

/// Compiles the first file with `file_flags`, and the others without. Returns the PTX and the program's output.
fn build_and_run(file_flags: &str, link_flags: &str) -> (String, String) {
    let [first, second] = ["first", "second"].map(|name| ROUTINES.replace("{name}", name));
    let project = Project::with(&[("first.cuf", &first), ("second.cuf", &second), ("main.cuf", MAIN)]);
    project.builds(&[
        &format!("fortlift -c {file_flags} first.cuf"),
        "fortlift -c second.cuf main.cuf",
        &format!("fortlift -gpu=keep,checkptx {link_flags} main.o first.o second.o -o program"),
    ]);
    (project.succeeds("cat program.ptx"), project.succeeds("./program"))
}

const GENERATORS: [&str; 2] = ["-gpu=llvm", "-gpu=nollvm"];

#[test]
fn nofma_applies_to_its_file() {
    for generator in GENERATORS {
        let (ptx, output) = build_and_run("-gpu=nofma", generator);
        assert_eq!(output, "fused FT flushed FF\n", "{ptx}");
        assert!(ptx.contains("add.rn.f32") && ptx.contains("fma.rn.f32"), "{ptx}");
    }
    assert_eq!(build_and_run("", "-gpu=nofma").1, "fused FF flushed FF\n");
}

#[test]
fn flushz_applies_to_its_file() {
    for generator in GENERATORS {
        let (ptx, output) = build_and_run("-gpu=flushz", generator);
        assert_eq!(output, "fused TT flushed TF\n", "{ptx}");
        assert!(ptx.contains("div.rn.f32"), "{ptx}");
        // NVRTC has one mode for a whole source, so the flushing there is by integer operations.
        assert_eq!(ptx.contains("div.rn.ftz.f32"), generator == "-gpu=llvm", "{ptx}");

        let (ptx, output) = build_and_run("", &format!("-gpu=flushz {generator}"));
        assert_eq!(output, "fused TT flushed TT\n");
        assert!(ptx.contains("div.rn.ftz.f32") && !ptx.contains("div.rn.f32"), "{ptx}");
    }
}

#[test]
fn fastmath_applies_to_its_file() {
    let count_operations = |ptx: &str| ["div.rn.f32", "sin.approx"].map(|opcode| ptx.matches(opcode).count());
    for generator in GENERATORS {
        // The kernel has two versions.
        let [exact_count, _] = count_operations(&build_and_run("", generator).0);
        assert_eq!(count_operations(&build_and_run("-gpu=fastmath", generator).0), [exact_count / 2; 2], "{generator}");
        let link_flags = format!("-gpu=fastmath {generator}");
        assert_eq!(count_operations(&build_and_run("", &link_flags).0), [0, exact_count], "{generator}");
    }
}
