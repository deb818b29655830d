//! What takes more than one command to show.

mod build_tools;
mod c_sources;
mod crashes;
mod debugging;
mod device;
mod editor;
mod files;
mod float_modes;
mod generators;
mod installing;
mod libraries;
mod limits;
mod linking;
mod messages;
mod mishaps;
#[path = "../support/mpi.rs"]
mod mpi;
mod multiple_gpus;
mod mutations;
mod options;
mod other_languages;
#[allow(dead_code)]
#[path = "../differential/random.rs"]
mod random;
mod released;
mod remarks;
mod shared_runtime;
#[path = "../support/mod.rs"]
mod support;
mod tutorial;
mod versions;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use support::{Finished, command, compiler_path, finish, repository};

const HELLO: &str = "print '(a)', 'hello'\nend\n";

/// A folder to work in.
struct Project(tempfile::TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn write_script(&self, name: &str, commands: &str) {
        self.write("script", format!("#!/bin/sh\n{commands}\n"));
        // Another thread's child could still hold a file open that this process wrote, and it could then not be run.
        self.succeeds(&format!("install -D script {name}"));
        fs::remove_file(self.path("script")).unwrap();
    }

    fn listing(&self) -> Vec<String> {
        let names = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// `line` is split at blanks, and `%` then stands for a blank.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace().map(|word| word.replace('%', " "));
        let program = match words.next().unwrap().as_str() {
            "fortlift" => compiler_path(),
            local if local.starts_with("./") => self.path(local),
            other => other.into(),
        };
        let mut command = command(program, self.0.path());
        command.args(words);
        command
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        expect(true, &mut self.command(line))
    }

    #[track_caller]
    fn fails(&self, line: &str) -> String {
        expect(false, &mut self.command(line))
    }

    /// Each succeeds without a word.
    #[track_caller]
    fn builds(&self, lines: &[&str]) {
        for line in lines {
            assert_eq!(self.succeeds(line), "", "{line}");
        }
    }
}

#[track_caller]
fn expect(success: bool, command: &mut Command) -> String {
    let Finished { succeeded, text } = finish(command);
    assert_eq!(succeeded, success, "{command:?}\n{text}");
    text
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from\n{text}");
    }
}

/// A file that `scripts/install-dependencies tests` has installed.
fn test_tool(name: &str) -> PathBuf {
    let in_home = || std::env::home_dir().unwrap().join(".local/share");
    let path =
        std::env::var_os("XDG_DATA_HOME").map_or_else(in_home, PathBuf::from).join("fortlift/test-tools").join(name);
    assert!(path.exists(), "there is no {}: run `scripts/install-dependencies tests`", path.display());
    path
}

fn example(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}
