//! Finds where statements and scopes end, by their brackets and keywords alone. What they mean is left to clang.

use super::lexer::Token;

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub text: &'a [u8],
    pub all: &'a [Token],
    /// For each directive, whether it governs the next statement.
    pub governs: &'a [bool],
}

impl<'a> Tokens<'a> {
    /// Empty for a directive, and past the end.
    pub fn word(self, at: usize) -> &'a [u8] {
        self.all.get(at).filter(|token| token.directive.is_none()).map_or(&[], |token| &self.text[token.range.clone()])
    }

    /// The position after the bracket that closes the one here.
    pub fn after_group(self, at: usize) -> Option<usize> {
        let mut depth = 0;
        for at in at..self.all.len() {
            match self.word(at) {
                b"(" | b"[" | b"{" => depth += 1,
                b")" | b"]" | b"}" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return (depth == 0).then_some(at + 1);
            }
        }
        None
    }

    fn after_next(self, wanted: &[u8], mut at: usize) -> Option<usize> {
        while self.word(at) != wanted {
            at = self.after_group(at)?;
        }
        Some(at + 1)
    }

    /// The position after the statement that starts here. Generated code may nest thousands, so this does not recurse.
    pub fn after_statement(self, mut at: usize) -> Option<usize> {
        // The `do` and `if` statements that go on after their bodies.
        let mut unfinished = Vec::new();
        loop {
            while let Some(body) = self.after_head(at) {
                unfinished.extend(Some(self.word(at)).filter(|word| matches!(*word, b"do" | b"if")));
                at = body?;
            }
            at = self.after_innermost(at)?;
            loop {
                match unfinished.pop() {
                    None => return Some(at),
                    Some(b"do") => at = self.after_next(b";", at)?,
                    Some(_) if self.word(at) == b"else" => break,
                    Some(_) => {}
                }
            }
            at += 1;
        }
    }

    /// If what starts here leads to another statement: where that starts, unless the text ends first.
    fn after_head(self, at: usize) -> Option<Option<usize>> {
        if let Some(directive) = self.all.get(at)?.directive {
            return self.governs[directive].then_some(Some(at + 1));
        }
        Some(match (self.word(at), self.word(at + 1)) {
            (b"[", b"[") => self.after_group(at),
            (b"if", b"constexpr") => self.after_group(at + 2),
            (b"if" | b"for" | b"while" | b"switch", _) => self.after_group(at + 1),
            (b"do", _) => Some(at + 1),
            (b"case", _) => self.after_next(b":", at),
            (word, b":") if word != b"{" => Some(at + 2),
            _ => return None,
        })
    }

    /// The position after a statement that has no such head.
    fn after_innermost(self, at: usize) -> Option<usize> {
        match self.word(at) {
            _ if self.all.get(at)?.directive.is_some() => Some(at + 1),
            b"{" => self.after_group(at),
            b"try" => {
                let mut end = self.after_group(at + 1)?;
                while self.word(end) == b"catch" {
                    end = self.after_group(self.after_group(end + 1)?)?;
                }
                Some(end)
            }
            _ => self.after_next(b";", at),
        }
    }

    /// The position of the name that a declaration of the usual form, starting at `start`, declares first.
    fn find_first_declarator(self, start: usize) -> Option<usize> {
        const STATEMENTS: [&[u8]; 12] = [
            b"return",
            b"else",
            b"do",
            b"case",
            b"goto",
            b"sizeof",
            b"delete",
            b"throw",
            b"new",
            b"not",
            b"default",
            b"co_return",
        ];
        let is_name = |at: usize| {
            self.word(at).first().is_some_and(|it| it.is_ascii_alphabetic() || *it == b'_')
                && !STATEMENTS.contains(&self.word(at))
        };
        let (mut at, mut depth) = (start, 0);
        loop {
            match self.word(at) {
                _ if is_name(at) => {}
                _ if at == start => return None,
                b"::" | b"*" | b"&" => {}
                b"<" => depth += 1,
                word @ (b">" | b">>") if depth > 0 => depth -= word.len() as i32,
                b"," | [b'0'..=b'9', ..] if depth > 0 => {}
                b"=" | b";" | b"," | b"[" | b"(" | b"{" | b":" => {
                    return (depth == 0 && at > start + 1 && is_name(at - 1) && self.word(at - 2) != b"::")
                        .then(|| at - 1);
                }
                _ => return None,
            }
            at += 1;
        }
    }

    /// If the name at `at` is being declared, the position after its scope. `brace` opens the innermost block.
    pub fn find_declaration_scope(self, at: usize, brace: Option<usize>) -> Option<usize> {
        let (mut start, mut depth) = (at, 0);
        while let Some(previous) = start.checked_sub(1).filter(|it| self.all[*it].directive.is_none()) {
            match self.word(previous) {
                b"}" if depth == 0 && self.word(start) != b"," => break,
                b"(" | b"[" | b"{" | b";" if depth == 0 => break,
                b")" | b"]" | b"}" => depth += 1,
                b"(" | b"[" | b"{" => depth -= 1,
                _ => {}
            }
            start = previous;
        }
        let first = self.find_first_declarator(start)?;
        let before = (first..at)
            .rev()
            .map(|it| self.word(it))
            .find(|it| !matches!(*it, b"*" | b"&" | b"const" | b"restrict" | b"__restrict" | b"__restrict__"));
        if at != first && before != Some(b",") {
            return None;
        }
        match self.word(start.checked_sub(1)?) {
            b"(" if start > 1 && self.word(start - 2) == b"for" => self.after_statement(start - 2),
            b"(" | b"[" => None,
            // An initializer list.
            b"{" if start > 1 && matches!(self.word(start - 2), b"=" | b"," | b"(") => None,
            _ => self.after_group(brace?),
        }
    }

    /// Whether the brace here opens a namespace or a class, and not code.
    pub fn opens_declarations(self, brace: usize) -> bool {
        let before = (0..brace).rev().map(|at| self.word(at));
        let head: Vec<_> = before.take_while(|word| !matches!(*word, b";" | b"{" | b"}" | b")")).collect();
        head.first().is_some_and(|word| word.starts_with(b"\""))
            || !head.contains(&&b"->"[..])
                && head.iter().any(|word| matches!(*word, b"namespace" | b"class" | b"struct" | b"union"))
    }

    /// Where an attribute of the declaration that starts here can stand.
    pub fn after_prefixes(self, mut at: usize) -> usize {
        loop {
            match (self.word(at), self.word(at + 1)) {
                (b"extern", [b'"', ..]) => at += 2,
                (b"template", b"<") => {
                    let mut depth = 0;
                    at += 1;
                    while let Some(next) = self.after_group(at) {
                        depth += i32::from(self.word(at) == b"<");
                        depth -= self.word(at).iter().take_while(|byte| **byte == b'>').count() as i32;
                        at = next;
                        if depth <= 0 {
                            break;
                        }
                    }
                }
                _ => return at,
            }
        }
    }

    /// If `= [captures](parameters)` starts here, the position after it.
    pub fn after_lambda_head(self, at: usize) -> Option<usize> {
        let parameters = (self.word(at) == b"=" && self.word(at + 1) == b"[").then(|| self.after_group(at + 1))??;
        if self.word(parameters) == b"(" { self.after_group(parameters) } else { Some(parameters) }
    }
}
