//! The reader of directives in preprocessed C and C++.

use fortlift_abi::acc::Target;
use fortlift_diagnostics::SourceMap;

use crate::text::Source;
use crate::{check_messages, switches};

pub mod ir {
    pub struct SourceLine {
        pub file: String,
        pub line: u32,
        pub column: u32,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
}

pub struct Options {
    pub language: Language,
    pub target: Target,
    pub reads_directives: bool,
    pub ignores_async: bool,
    pub implicit_sections: bool,
}

pub fn c_directives(input: &[u8]) {
    // A line marker may name any file, whose lines a message would quote.
    let is_path = |line: &[u8]| line.starts_with(b"# ") && line.iter().any(|byte| matches!(byte, b'/' | b'\\'));
    if input.split(|byte| *byte == b'\n').any(is_path) {
        return;
    }
    let [is_c, multicore, ignores_async, ignores_directives, implicit_sections, ..] = switches(input);
    let options = Options {
        language: if is_c { Language::C } else { Language::Cxx },
        target: if multicore { Target::Multicore } else { Target::Gpu },
        reads_directives: !ignores_directives,
        ignores_async,
        implicit_sections,
    };
    let source = Source::new([b"# 1 \"a.c\"\n", input].concat());
    let unexpanded = source.macro_question();
    if let Err(errors) = source.rewrite(unexpanded.as_deref(), &options) {
        check_messages(&errors, &SourceMap::default());
    }
}
