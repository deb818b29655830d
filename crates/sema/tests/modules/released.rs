//! A module file that a release wrote gives the same symbols as its source does now.

use std::path::Path;

use fortlift_diagnostics::Span;
use fortlift_sema::modules::{Loader, Supplied, export, exports};
use fortlift_sema::*;

/// Loads the module `sample`, and serializes all that it brought.
fn load_and_export(mut loader: Loader) -> Vec<u8> {
    let mut program = Program::default();
    let mut scope = Scope::new(ScopeKind::Module("sample".into()), None, Span::NONE);
    scope.names = loader.load(&mut program, "sample", None).unwrap().names.clone();
    assert!(scope.names.contains_key("kernel"), "{:?}", scope.names);
    let scope = program.add_scope(scope);
    export(&program, scope)
}

#[test]
fn module_format_2_loads_completely() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/modules/released");
    let source = std::fs::read(directory.join("sample.cuf")).unwrap();
    let parse_options = fortlift_syntax::Options { cuda: true, openacc: true, ..Default::default() };
    let parsed = fortlift_syntax::parse_bytes("sample.cuf", source, &parse_options);
    let (program, _) = analyse(&parsed.file, &parsed.map, &Options { cuda: true, openacc: true, ..Options::default() });
    let current: Supplied = exports(&program).map(|(name, data)| (name, data.into())).collect();

    let from_file = Loader::new(vec![directory], Vec::new(), DefaultKinds::default());
    let from_source = Loader::new(Vec::new(), Vec::new(), DefaultKinds::default()).with_supplied(current);
    assert!(load_and_export(from_file) == load_and_export(from_source));
}
