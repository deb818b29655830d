//! Module files, constants and data layout, each compared with what gfortran makes of the same source.

mod constants;
mod format;
mod layout;
mod loading;
mod plain;
mod released;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use fortlift_sema::modules::{Loader, Module};
use fortlift_sema::*;

/// A folder in which gfortran has compiled a source, and a program to load its modules into.
struct Built {
    dir: tempfile::TempDir,
    program: Program,
    loader: Loader,
}

impl Built {
    fn new(source: &str) -> Built {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("source.f90"), source).unwrap();
        gfortran(dir.path(), &["-c", "-fcray-pointer", "-ffree-line-length-none", "source.f90"]);
        let loader = Loader::new(vec![dir.path().into()], Vec::new(), DefaultKinds::default());
        Built { dir, program: Program::default(), loader }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    fn load(&mut self, name: &str) -> Rc<Module> {
        self.loader.load(&mut self.program, name, None).unwrap()
    }

    /// What the source's main program prints.
    fn run(&self) -> String {
        gfortran(self.dir.path(), &["source.o", "-o", "main"]);
        let output = Command::new(self.path("main")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

fn gfortran(dir: &Path, args: &[&str]) {
    let output = Command::new("gfortran").args(args).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn value(program: &Program, id: SymbolId) -> &Value {
    program[id].variable().and_then(|variable| variable.initial.as_ref()?.value()).unwrap()
}
