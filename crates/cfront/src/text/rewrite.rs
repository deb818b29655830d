//! Puts each directive's code in its place, and keeps every line where it was.

use std::cmp::Reverse;
use std::ops::Range;

use fortlift_backend::ir::SourceLine;
use fortlift_diagnostics::codes::sema::BAD_DIRECTIVE;
use fortlift_diagnostics::codes::syntax::SOURCE_LIMIT;
use fortlift_diagnostics::{Diagnostic, Place};
use fortlift_offload::acc::Kind;

use super::clauses::{Reader, Refusal, Substitute, kind_of, stands_at};
use super::lexer::{Lexed, words};
use super::spelling::{Speller, annotation, marker, prelude};
use super::statements::Tokens;
use super::{Lines, Written};
use crate::Options;

/// Each directive and each error may cost a scan to the end of the file.
const MAX_NESTED_DIRECTIVES: usize = 250;
const MAX_ERRORS: usize = 100;

/// A directive whose statement or block the scan is within.
struct Open {
    id: usize,
    /// The position of the first token that is outside.
    end: usize,
    substitutes: Vec<Substitute>,
}

struct Rewriter<'a> {
    tokens: Tokens<'a>,
    options: &'a Options,
    all: Vec<Written>,
    edits: Vec<(Range<usize>, String)>,
    open: Vec<Open>,
    /// The position of each open brace, and whether it holds code.
    braces: Vec<(usize, bool)>,
    next_key: usize,
    /// The names in `bind` clauses.
    bound: Vec<String>,
    /// The names of `host_data` variables that a declaration hides: the construct, the name and the end of the scope.
    hidden: Vec<(usize, String, usize)>,
}

fn refuse<T>(title: String, help: &str) -> Result<T, Refusal> {
    Err((title, help.into()))
}

pub fn rewrite(
    text: &[u8],
    lexed: &Lexed,
    words: Vec<Vec<String>>,
    lines: &Lines,
    options: &Options,
) -> Result<(Vec<u8>, Vec<Written>), Vec<Diagnostic>> {
    let governs = |words: &Vec<String>| {
        let kind = kind_of(words).map(|(kind, _)| kind);
        matches!(
            kind,
            Some(Kind::Compute(_) | Kind::Combined(_) | Kind::Loop | Kind::Data | Kind::HostData | Kind::Atomic)
        )
    };
    let governs: Vec<_> = (0..lexed.directives.len()).map(|at| words.get(at).is_some_and(governs)).collect();
    let tokens = Tokens { text, all: &lexed.tokens, governs: &governs };
    let edits = lexed.definitions.iter().map(|line| (line.clone(), String::new())).collect();
    let bound = words
        .iter()
        .flat_map(|it| it.windows(3))
        .filter(|it| it[0] == "bind")
        .map(|it| it[2].trim_matches('"').into())
        .collect();
    let mut rewriter = Rewriter {
        tokens,
        options,
        all: Vec::new(),
        edits,
        open: Vec::new(),
        braces: Vec::new(),
        next_key: 0,
        bound,
        hidden: Vec::new(),
    };
    let mut errors = Vec::new();
    for (at, token) in lexed.tokens.iter().enumerate() {
        rewriter.open.retain(|open| at < open.end);
        rewriter.hidden.retain(|(.., end)| at < *end);
        let Some(index) = token.directive.filter(|_| options.reads_directives) else {
            rewriter.token(at);
            continue;
        };
        let line = &lexed.lines[lexed.directives[index].line];
        let place = lines.place(&SourceLine { file: lexed.files[line.file].clone(), line: line.number, column: 0 });
        if rewriter.nesting() >= MAX_NESTED_DIRECTIVES {
            let title = format!("directives nest more than {MAX_NESTED_DIRECTIVES} deep");
            errors.push(Diagnostic::error(SOURCE_LIMIT, place, title, "name several variables in one directive"));
            break;
        }
        match rewriter.directive(at, words.get(index).map_or(&[], Vec::as_slice), &place) {
            Ok(code) => rewriter.edits.push((token.range.clone(), code)),
            Err((title, help)) => errors.push(Diagnostic::error(BAD_DIRECTIVE, place, title, help)),
        }
        if errors.len() == MAX_ERRORS {
            break;
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    rewriter.name_lambdas();
    // The first line names the file.
    let second_line = text.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    rewriter.edits.push((second_line..second_line, format!("{}\n", prelude(options))));
    Ok((apply(text, rewriter.edits), rewriter.all))
}

/// Of the insertions at one place the last comes first, since it closes the innermost construct.
fn apply(text: &[u8], edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
    let mut edits: Vec<_> = edits.into_iter().enumerate().collect();
    edits.sort_by_key(|(order, (range, _))| (range.start, range.end, Reverse(*order)));
    let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
    for (_, (range, code)) in edits {
        result.extend_from_slice(&text[done.min(range.start)..range.start]);
        result.extend_from_slice(code.as_bytes());
        done = done.max(range.end);
    }
    result.extend_from_slice(&text[done..]);
    result
}

impl Rewriter<'_> {
    fn nesting(&self) -> usize {
        self.open.iter().filter(|open| self.all[open.id].directive.kind != Kind::Declare).count()
    }

    fn insert_after(&mut self, end: usize, code: String) {
        let offset = self.tokens.all[end - 1].range.end;
        self.edits.push((offset..offset, code));
    }

    fn token(&mut self, at: usize) {
        let (tokens, range) = (self.tokens, self.tokens.all[at].range.clone());
        match tokens.word(at) {
            b"{" => self.braces.push((at, !tokens.opens_declarations(at))),
            b"}" => _ = self.braces.pop(),
            // A clause takes the address of its variable.
            b"register" if !self.names_a_register(at) => self.edits.push((range.clone(), " ".repeat(range.len()))),
            // clang would drop a `static` function that only a directive names.
            word if !self.is_in_code()
                && tokens.word(at + 1) == b"("
                && at > 0
                && tokens.word(at - 1) != b"::"
                && self.bound.iter().any(|it| it.as_bytes() == word) =>
            {
                self.edits.push((range.start..range.start, "__attribute__((used)) ".into()));
            }
            _ => {}
        }
        let is_variable = |(words, _): &&Substitute| stands_at(&words[..1], |at| tokens.word(at), at);
        let constructs =
            self.open.iter().filter_map(|open| Some((open.id, open.substitutes.iter().find(is_variable)?)));
        for (id, (words, _)) in constructs {
            let end = tokens.find_declaration_scope(at, self.braces.last().map(|(brace, _)| *brace));
            self.hidden.extend(end.map(|end| (id, words[0].clone(), end)));
        }
        let found = self.get_substitutes().rfind(|(wanted, _)| stands_at(wanted, |at| tokens.word(at), at)).cloned();
        if let Some((wanted, code)) = found {
            self.edits.push((range, code));
            self.edits.extend(tokens.all[at + 1..at + wanted.len()].iter().map(|it| (it.range.clone(), String::new())));
        }
    }

    /// Those of the `host_data` variables that are in scope, outermost first.
    fn get_substitutes(&self) -> impl DoubleEndedIterator<Item = &Substitute> {
        self.open.iter().flat_map(move |open| {
            let is_hidden = move |name: &String| self.hidden.iter().any(|(id, own, _)| *id == open.id && own == name);
            open.substitutes.iter().filter(move |(words, _)| !is_hidden(&words[0]))
        })
    }

    fn names_a_register(&self, at: usize) -> bool {
        let words = (at..self.tokens.all.len()).map(|at| self.tokens.word(at));
        words
            .take_while(|word| !matches!(*word, b";" | b"=" | b")"))
            .any(|word| matches!(word, b"asm" | b"__asm" | b"__asm__"))
    }

    /// Gives the code for the directive's own line.
    fn directive(&mut self, at: usize, words: &[String], place: &Place) -> Result<String, Refusal> {
        let substitutes: Vec<_> = self.get_substitutes().cloned().collect();
        let implicit_sections = self.options.implicit_sections;
        let mut reader =
            Reader { next_key: &mut self.next_key, substitutes: &substitutes, depth: None, implicit_sections };
        let directive = reader.directive(words)?;
        let mut depth = reader.depth;
        self.check_position(at, directive.kind)?;
        let (outer, looping) = directive.split();
        let (is_combined, mut code) = (looping.is_some(), String::new());
        for directive in [outer].into_iter().chain(looping) {
            let is_visible = |id: &usize| matches!(self.all[*id].directive.kind, Kind::Data | Kind::Declare);
            let around = self.open.iter().map(|open| open.id).filter(is_visible).collect();
            let depth = depth.take_if(|_| directive.kind == Kind::Loop);
            self.all.push(Written { directive, place: place.clone(), around, depth, is_combined });
            code += &self.spell(at)?;
        }
        Ok(code)
    }

    fn is_in_code(&self) -> bool {
        self.braces.last().is_some_and(|(_, is_code)| *is_code)
    }

    fn check_position(&self, at: usize, kind: Kind) -> Result<(), Refusal> {
        let (name, is_in_region) =
            (kind.name(), self.open.iter().any(|open| matches!(self.all[open.id].directive.kind, Kind::Compute(_))));
        let next = || (at + 1..).find(|at| self.tokens.all.get(*at).is_none_or(|token| token.directive.is_none()));
        match kind {
            Kind::Routine => Ok(()),
            _ if kind != Kind::Declare && !self.is_in_code() => {
                refuse(format!("`{name}` is outside any function"), "move it into the function that needs it")
            }
            _ if self.open.iter().any(|open| self.all[open.id].directive.kind == Kind::Atomic) => {
                refuse(format!("`{name}` cannot be inside `atomic`"), "give the `atomic` above a statement of its own")
            }
            Kind::Loop | Kind::Combined(_) if next().is_none_or(|at| self.tokens.word(at) != b"for") => {
                refuse(format!("`{name}` is not followed by a `for` loop"), "put the directive just before its loop")
            }
            Kind::Loop | Kind::Atomic | Kind::Cache => Ok(()),
            _ if is_in_region => {
                refuse(format!("`{name}` cannot be inside a compute region"), "move it out of the region")
            }
            _ => Ok(()),
        }
    }

    /// For the directive that was added last.
    fn spell(&mut self, at: usize) -> Result<String, Refusal> {
        let id = self.all.len() - 1;
        let (speller, mut substitutes) = (Speller { id, written: &self.all[id], options: self.options }, Vec::new());
        let directive = &self.all[id].directive;
        let [before, after] = match directive.kind {
            Kind::Compute(_) | Kind::Combined(_) => speller.compute(),
            Kind::Loop => speller.looping(),
            Kind::Atomic => speller.atomic(),
            Kind::Data => [format!("{{ {}", speller.data()), " }".into()],
            Kind::HostData => {
                let (code, stand_ins) = speller.host_data();
                substitutes.extend(directive.data.iter().map(|data| words(data.item.name.as_bytes())).zip(stand_ins));
                [format!("{{ {code}"), " }".into()]
            }
            Kind::EnterData | Kind::ExitData | Kind::Update | Kind::Wait => {
                return Ok(format!("{{ {}}}", speller.data()));
            }
            Kind::Declare if self.is_in_code() => {
                let end = self.braces.last().and_then(|(brace, _)| self.tokens.after_group(*brace));
                self.open.push(Open { id, end: end.unwrap_or(usize::MAX), substitutes });
                return Ok(speller.data());
            }
            Kind::Declare => return Ok(speller.declare_globals()),
            Kind::Init | Kind::Set | Kind::Shutdown => {
                let help = "choose `nvidia`, `host`, `multicore` or `default`";
                let kinds =
                    directive.device_kinds().or_else(|name| refuse(format!("there is no device type `{name}`"), help));
                return Ok(speller.device(&kinds?));
            }
            Kind::Routine if directive.routine.is_none() => return self.annotate(at + 1, id).map(|()| String::new()),
            Kind::Routine | Kind::Cache => return Ok(String::new()),
        };
        let Some(end) = self.tokens.after_statement(at + 1) else {
            return refuse(
                format!("`{}` is not followed by a statement", directive.kind.name()),
                "put it before a block or a loop",
            );
        };
        self.insert_after(end, after);
        self.open.push(Open { id, end, substitutes });
        Ok(before)
    }

    /// Marks the function or the lambda whose declaration starts at this token.
    fn annotate(&mut self, at: usize, id: usize) -> Result<(), Refusal> {
        let tokens = self.tokens;
        let directives = (at..tokens.all.len()).take_while(|at| tokens.all[*at].directive.is_some()).count();
        let start = tokens.after_prefixes(at + directives);
        let stop = (start..tokens.all.len()).find(|at| matches!(tokens.word(*at), b"(" | b"=" | b";" | b"{" | b"}"));
        let code = annotation(&format!("{}{id}", marker::ROUTINE));
        match stop.map(|stop| (tokens.after_lambda_head(stop), tokens.word(stop), tokens.word(stop - 1))) {
            Some((Some(end), ..)) => self.insert_after(end, code),
            Some((_, b"(", _) | (_, _, b"operator")) => {
                let offset = tokens.all[start].range.start;
                self.edits.push((offset..offset, code));
            }
            _ => return refuse("`routine` is not followed by a function".into(), "move it, or write `routine(name)`"),
        }
        Ok(())
    }

    /// A lambda's function has no name of its own, for `routine(name)` and `bind(name)` to use.
    fn name_lambdas(&mut self) {
        let names = self.all.iter().flat_map(|it| it.directive.routine.iter().chain(&it.directive.bind));
        let (names, tokens): (Vec<_>, _) = (names.cloned().collect(), self.tokens);
        for at in 1..tokens.all.len() {
            if let Some(end) = tokens.after_lambda_head(at)
                && let Some(name) = names.iter().find(|name| name.as_bytes() == tokens.word(at - 1))
            {
                self.insert_after(end, annotation(&format!("{}{name}", marker::LAMBDA)) + "__attribute__((used)) ");
            }
        }
    }
}
