//! The host half of a source file, as Fortran for gfortran.
//!
//! The text is the user's, but for what must change. Each such statement first becomes a [`plan::Plan`] of host
//! actions, which `emit` then spells. No statement that comes out reads or writes device memory: what cannot be made
//! into transfers is refused. `docs/host-code.md` gives the reason for each recipe.

mod acc;
mod addresses;
mod allocation;
mod arguments;
mod assignment;
mod calls;
mod concurrent;
mod declarations;
mod deep_copy;
mod emit;
mod entry;
mod expressions;
mod extensions;
mod external_calls;
mod externals;
mod fallback;
mod generator;
mod generics;
mod guards;
mod host_arguments;
mod implied_attributes;
mod interoperable;
mod intrinsics;
mod logical_values;
mod managed_statics;
mod miscompiled_intrinsics;
mod offload;
mod openmp;
mod overlap;
mod plan;
mod recursive_copy;
mod spelling;
mod staging;
mod statements;
mod storage;
mod stubs;
mod units;
mod unwritten;
mod value_dummies;
mod views;

use std::collections::HashMap;

pub use external_calls::{Convention, Dummy, Externals, Reference, Signature, Stub};
pub use fortlift_abi::acc::Target as AccTarget;
use fortlift_diagnostics::Diagnostic;
use fortlift_outline::Offloads;
use fortlift_sema::Program;
use fortlift_syntax::Parsed;
use generator::Generator;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// `-gpu=managed`.
    pub managed: bool,
    /// OpenACC directives take effect.
    pub openacc: bool,
    pub acc_target: AccTarget,
    /// `-Mchkptr`.
    pub checks_pointers: bool,
    /// `-gpu=implicitsections`.
    pub implicit_sections: bool,
}

#[derive(Clone, Debug, Default)]
pub struct HostSource {
    /// In the input's source form, with line markers.
    pub text: Vec<u8>,
    /// The file names and lines, as gfortran reports them, that hold generated text. Sorted.
    pub generated_lines: Vec<(String, u32)>,
    /// The C names of the routines that must run before `main`.
    pub initialisers: Vec<String>,
    /// What gfortran needs for this text, after all other flags.
    pub flags: Vec<&'static str>,
    pub externals: Externals,
    /// The allocation tables of the types whose polymorphic copies the runtime must complete, by their hashes.
    pub recursive_types: HashMap<u32, Vec<i64>>,
    /// The errors to report if gfortran crashes without a location.
    pub crash_causes: Vec<Diagnostic>,
}

/// What [`generate`] would refuse, without the cost of laying out the text.
pub fn check(parsed: &Parsed, program: &Program, offloads: &Offloads, options: &Options) -> Vec<Diagnostic> {
    rewrite(parsed, program, offloads, options).errors
}

fn rewrite<'a>(parsed: &'a Parsed, program: &'a Program, offloads: &'a Offloads, options: &Options) -> Generator<'a> {
    let mut generator = Generator::new(parsed, program, offloads, *options);
    generator.mend_extensions();
    generator.fold_inquiries();
    generator.find_device_owners();
    generator.find_recursive_types();
    generator.find_selectors();
    generator.find_openacc_procedures();
    generator.find_part_pointers();
    generator.find_implied_targets();
    generator.find_interoperable_types();
    generator.find_external_calls();
    generator.file();
    generator.record_direct_calls();
    generator.mend_conditions();
    generator
}

pub fn generate(
    parsed: &Parsed,
    program: &Program,
    offloads: &Offloads,
    options: &Options,
) -> Result<HostSource, Vec<Diagnostic>> {
    let generator = rewrite(parsed, program, offloads, options);
    if !generator.errors.is_empty() {
        return Err(generator.errors);
    }
    let mut flags = vec!["-fdollar-ok"];
    if generator.needs_runtime {
        // Array temporaries take their shape by assignment.
        flags.push("-frealloc-lhs");
    }
    let recursive_types = generator.list_recursive_type_tables();
    let crash_causes = generator.list_crash_causes();
    let rendered = generator.rewriter.render_with_lines();
    Ok(HostSource {
        text: rendered.text,
        generated_lines: rendered.generated_lines,
        initialisers: generator.initialisers,
        flags,
        recursive_types,
        crash_causes,
        externals: generator.externals,
    })
}
