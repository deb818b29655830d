//! `-Mr8intrinsics`: conversion intrinsics whose default kind becomes double precision.

use fortlift_diagnostics::Span;

use super::Analyser;
use crate::{Extension, Intrinsic, SymbolKind, Type};

const PROMOTED_KIND: u8 = 8;

/// The intrinsics that return double precision when they have no `kind` argument.
#[derive(Clone, Copy, Debug, Default)]
pub struct Promotions {
    pub real_and_cmplx: bool,
    pub float: bool,
}

impl Promotions {
    fn includes(self, name: &str) -> bool {
        self.real_and_cmplx && matches!(name, "real" | "cmplx") || self.float && name == "float"
    }
}

impl Analyser<'_> {
    /// Returns the result type of a reference without a `kind` argument to the intrinsic `name`. The reference covers
    /// `span`, and has the type `standard_type` unless it is promoted.
    pub(super) fn promote_intrinsic(&mut self, name: &str, name_span: Span, span: Span, standard_type: Type) -> Type {
        if !self.options.promotions.includes(name) || span == name_span {
            return standard_type;
        }
        self.record_promotion(name, name_span, span.end);
        standard_type.with_kind(PROMOTED_KIND)
    }

    /// Promotes the references in `span`, which could not be analysed and so is known only as text.
    pub(super) fn promote_unanalysed_intrinsics(&mut self, span: Span) {
        if !self.options.promotions.real_and_cmplx || span.is_none() {
            return;
        }
        let text = self.map.normalised();
        for (name_span, end) in find_references_without_kind(text, span) {
            let name = self.map.text(name_span).to_ascii_lowercase();
            let symbol = self.program.lookup(self.scope, &name).map(|id| &self.program[id].kind);
            if self.options.promotions.includes(&name) && matches!(symbol, None | Some(SymbolKind::Intrinsic(_))) {
                self.record_promotion(&name, name_span, end);
            }
        }
    }

    /// Has the host text pass a `kind` argument in the reference that ends at offset `end`.
    fn record_promotion(&mut self, name: &str, name_span: Span, end: u32) {
        if name == "float" {
            self.program.extensions.push((name_span, Extension::OtherName(Intrinsic::Real)));
        }
        self.program.extensions.push((Span { start: end - 1, end }, Extension::ImpliedKind(PROMOTED_KIND)));
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

/// Returns the offsets and bytes of `text[start..end]` that are outside character constants.
fn list_unquoted_bytes(text: &[u8], start: usize, end: usize) -> impl Iterator<Item = (usize, u8)> {
    let mut open_quote = None;
    (start..end).map(|offset| (offset, text[offset])).filter(move |&(_, byte)| {
        let was_quoted = open_quote.is_some();
        match open_quote {
            None if matches!(byte, b'\'' | b'"') => open_quote = Some(byte),
            Some(quote) if byte == quote => open_quote = None,
            _ => {}
        }
        !was_quoted && open_quote.is_none()
    })
}

/// Returns the name and the end offset of each `name(arguments)` in `span` that is an operand, and that could be a
/// reference to a conversion intrinsic with no `kind` argument.
fn find_references_without_kind(text: &[u8], span: Span) -> Vec<(Span, u32)> {
    let (start, end) = (span.start as usize, span.end as usize);
    let trim_blanks = |end: usize| end - text[..end].iter().rev().take_while(|byte| **byte == b' ').count();
    let find_name_start = |end: usize| end - text[..end].iter().rev().take_while(|byte| is_name_byte(**byte)).count();
    let mut references = Vec::new();
    for (open, _) in list_unquoted_bytes(text, start, end).filter(|(_, byte)| *byte == b'(') {
        let name_end = trim_blanks(open);
        let name_start = find_name_start(name_end);
        let Some((close, arguments)) = split_arguments(text, open, end) else { continue };
        // A type-spec starts a statement, follows a keyword or `type is (`, or precedes `::`.
        let before = &text[..trim_blanks(name_start)];
        let keyword_end = trim_blanks(before.len().saturating_sub(1));
        let keyword = text[find_name_start(keyword_end)..keyword_end].to_ascii_lowercase();
        let is_operand = before.last().is_some_and(|last| !is_name_byte(*last) && !b"%\n;".contains(last))
            && !(before.ends_with(b"(") && matches!(&keyword[..], b"is" | b"typeis" | b"type"))
            && !text[close + 1..].trim_ascii_start().starts_with(b"::");
        let max_argument_count = if text[name_start..name_end].eq_ignore_ascii_case(b"cmplx") { 2 } else { 1 };
        if is_operand && arguments.len() <= max_argument_count && !arguments.iter().any(|it| has_kind_keyword(it)) {
            references.push((Span::new(name_start, name_end), close as u32 + 1));
        }
    }
    references
}

/// Returns the offset of the parenthesis that closes the one at `open`, and the arguments between the two.
fn split_arguments(text: &[u8], open: usize, end: usize) -> Option<(usize, Vec<&[u8]>)> {
    let (mut depth, mut argument_start, mut arguments) = (0, open + 1, Vec::new());
    for (offset, byte) in list_unquoted_bytes(text, open + 1, end) {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b',' if depth == 0 => {
                arguments.push(&text[argument_start..offset]);
                argument_start = offset + 1;
                if byte == b')' {
                    return Some((offset, arguments));
                }
            }
            b')' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn has_kind_keyword(argument: &[u8]) -> bool {
    let argument = argument.trim_ascii_start().to_ascii_lowercase();
    argument.strip_prefix(b"kind").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"="))
}

#[test]
fn only_operands_without_a_kind_are_found() {
    for (text, expected) in [
        ("x = REAL (f(a, b)) + cmplx(a, b)", &["REAL", "cmplx"][..]),
        ("x = real(a, 4) + cmplx(a, kind=4) + cmplx(a, b, 4) + t%real(1)", &[]),
        ("print *, 'real(a)', real(len(')'))", &["real", "len"]),
        ("real(wp) x", &[]),
        ("x = [real(8) :: 1]", &[]),
        ("type is (real(8))", &[]),
    ] {
        let references = find_references_without_kind(text.as_bytes(), Span::new(0, text.len()));
        let names: Vec<_> = references.iter().map(|(name, _)| &text[name.start as usize..name.end as usize]).collect();
        assert_eq!(names, expected, "{text}");
    }
}
