//! Reads one directive's tokens.

use fortlift_offload::Operator;
use fortlift_offload::acc::{Argument, ArgumentKind, ClauseName, DataAction, Directive, Kind, WrittenClause};

const KEYS: [&str; 10] = ["zero", "readonly", "always", "devnum", "queues", "dim", "num", "length", "static", "force"];

/// An expression or a variable in a clause.
#[derive(Clone, Debug, Default)]
pub struct Operand {
    /// No other in the file has the same.
    pub key: usize,
    /// As the user knows it, and the same without its bounds.
    pub shown: String,
    pub name: String,
    /// All of it but the bounds.
    pub(super) code: String,
    /// Those of a subarray.
    pub(super) bounds: Vec<Bounds>,
}

#[derive(Clone, Debug)]
pub struct Bounds {
    pub lower: String,
    pub length: Option<String>,
}

impl Operand {
    pub fn rank(&self) -> usize {
        self.bounds.len()
    }
}

/// A title and a help.
pub type Refusal = (String, String);

/// A variable of `host_data`, and the code that stands for it.
pub type Substitute = (Vec<String>, String);

pub struct Reader<'a> {
    pub next_key: &'a mut usize,
    pub substitutes: &'a [Substitute],
    pub depth: Option<Operand>,
    /// In a data clause, `a[n]` means `a[0:n]`.
    pub implicit_sections: bool,
}

/// The positions of `separator` outside brackets and conditional expressions.
fn separators<'a>(words: &'a [String], separator: &'a str) -> impl Iterator<Item = usize> {
    let (mut depth, mut questions) = (0, 0);
    (0..words.len()).filter(move |at| {
        match words[*at].as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => {
                depth -= 1;
                return depth == 0 && words[*at] == separator;
            }
            "?" if depth == 0 => questions += 1,
            ":" if depth == 0 && questions > 0 => questions -= 1,
            word => return depth == 0 && word == separator,
        }
        false
    })
}

fn split_once<'a>(words: &'a [String], separator: &str) -> Option<(&'a [String], &'a [String])> {
    separators(words, separator).next().map(|at| (&words[..at], &words[at + 1..]))
}

/// True if the items of `clause` are data to map or update, as opposed to pointers or private variables.
fn names_data(clause: ClauseName) -> bool {
    use DataAction::{Attach, Detach, DevicePointer, UseDevice};
    matches!(clause, ClauseName::Data(action) if !matches!(action, Attach | Detach | DevicePointer | UseDevice))
}

/// Returns the subarray `a[0:n]` for the array element `a[n]`, and any other item unchanged.
fn extend_element(words: &[String]) -> Vec<String> {
    let (mut extended, mut end) = (words.to_vec(), words.len());
    while end > 0 && words[end - 1] == "]" {
        let closes_at_end = |start: &usize| {
            words[*start] == "[" && separators(&words[*start..end], "]").next() == Some(end - 1 - start)
        };
        let Some(start) = (0..end).rfind(closes_at_end) else { break };
        if split_once(&words[start + 1..end - 1], ":").is_some() {
            return words.to_vec();
        }
        extended.splice(start + 1..start + 1, ["0".into(), ":".into()]);
        end = start;
    }
    extended
}

pub fn kind_of(words: &[String]) -> Option<(Kind, usize)> {
    Kind::from_words(&words.iter().take(2).map(String::as_str).collect::<Vec<_>>())
}

fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
    fortlift_diagnostics::spelling::nearest(word, known, 2)
        .map_or(otherwise.into(), |name| format!("did you mean `{name}`?"))
}

fn operator_named(word: &str) -> Option<Operator> {
    Some(match word {
        // The terms of a difference are summed.
        "+" | "-" => Operator::Add,
        "*" => Operator::Multiply,
        "max" => Operator::Max,
        "min" => Operator::Min,
        "&" => Operator::BitAnd,
        "|" => Operator::BitOr,
        "^" => Operator::BitXor,
        "&&" => Operator::And,
        "||" => Operator::Or,
        _ => return None,
    })
}

/// Whether `wanted` starts at this word, and is not a member of something else.
pub fn stands_at<'a>(wanted: &[String], word: impl Fn(usize) -> &'a [u8], at: usize) -> bool {
    let is_member = at > 0 && matches!(word(at - 1), b"." | b"->" | b"::");
    !is_member && wanted.iter().enumerate().all(|(offset, own)| word(at + offset) == own.as_bytes())
}

impl Reader<'_> {
    pub fn directive(&mut self, words: &[String]) -> Result<Directive<Operand>, Refusal> {
        let first = words.first().map_or("", String::as_str);
        let (kind, length) = kind_of(words).ok_or_else(|| {
            let help =
                suggestion(first, Kind::names(), "follow `#pragma acc` with a directive, such as `parallel loop`");
            (format!("`{first}` is not an OpenACC directive"), help)
        })?;
        let (mut rest, mut clauses, mut names) = (&words[length..], Vec::new(), Vec::new());
        while let Some(word) = rest.first() {
            let name = match kind.own_clause().filter(|_| word == "(" && clauses.is_empty()) {
                Some(own) => own,
                None if word == "," || word == ";" => {
                    rest = &rest[1..];
                    continue;
                }
                None => {
                    rest = &rest[1..];
                    ClauseName::from_word(word, kind).filter(|name| kind.takes(*name)).ok_or_else(|| {
                        let help = suggestion(word, ClauseName::names(kind), "remove it");
                        (format!("`{}` takes no clause `{word}`", kind.name()), help)
                    })?
                }
            };
            let mut inner: &[String] = &[];
            if rest.first().is_some_and(|next| next == "(") {
                let unclosed = || (format!("the parenthesis after `{word}` is not closed"), "add `)`".into());
                let (group, after) = split_once(rest, ")").ok_or_else(unclosed)?;
                (inner, rest) = (&group[1..], after);
            }
            clauses.push(self.clause(name, inner)?);
            names.push(word);
        }
        Directive::read(kind, clauses).map_err(|it| (format!("`{}` {}", names[it.clause], it.what), it.help.into()))
    }

    fn clause(&mut self, name: ClauseName, mut words: &[String]) -> Result<WrittenClause<Operand>, Refusal> {
        let mut clause = WrittenClause { name, operator: None, arguments: Vec::new() };
        if name == ClauseName::Reduction
            && let Some((operator, rest)) = split_once(words, ":")
        {
            let help = "use `+`, `*`, `max`, `min`, `&`, `|`, `^`, `&&` or `||`";
            let unknown = || (format!("`{}` is not a reduction operator", operator.concat()), help.into());
            (clause.operator, words) = (Some(operator_named(&operator.concat()).ok_or_else(unknown)?), rest);
        }
        while !words.is_empty() {
            let key =
                (words.len() > 1 && words[1] == ":" && KEYS.contains(&words[0].as_str())).then(|| words[0].clone());
            words = &words[if key.is_some() { 2 } else { 0 }..];
            let end = if key.as_deref() == Some("devnum") { ":" } else { "," };
            let (own, rest) = split_once(words, end).unwrap_or((words, &[]));
            let argument = self.argument(name, name.argument_kind(key.as_deref()), own)?;
            clause.arguments.push((key, argument));
            words = rest;
        }
        Ok(clause)
    }

    fn argument(
        &mut self,
        clause: ClauseName,
        kind: ArgumentKind,
        words: &[String],
    ) -> Result<Argument<Operand>, Refusal> {
        let text = words.concat();
        Ok(match (kind, text.as_str()) {
            (_, "") => {
                return Err(("a clause has an empty argument".into(), "remove the comma, or give a value".into()));
            }
            (_, "*") => Argument::Star,
            (ArgumentKind::Word, _) => Argument::Word(text.trim_matches('"').into()),
            (ArgumentKind::Constant, _) => match text.trim_matches(['(', ')']).parse() {
                Ok(value) => Argument::Constant(value),
                Err(_) if clause == ClauseName::Collapse => {
                    self.depth = Some(self.operand(words, Vec::new(), words));
                    Argument::Constant(1)
                }
                Err(_) => Argument::Star,
            },
            (ArgumentKind::Variable, _) if self.implicit_sections && names_data(clause) => {
                Argument::Expr(self.variable(&extend_element(words))?)
            }
            (ArgumentKind::Variable, _) => Argument::Expr(self.variable(words)?),
            (ArgumentKind::Condition | ArgumentKind::Integer, _) => {
                Argument::Expr(self.operand(words, Vec::new(), words))
            }
        })
    }

    fn variable(&mut self, words: &[String]) -> Result<Operand, Refusal> {
        let (mut bounds, mut at, mut end) = (Vec::new(), 0, words.len());
        while at < words.len() {
            let group = Some(&words[at..]).filter(|rest| rest[0] == "[").and_then(|rest| split_once(rest, "]"));
            let Some(inner) = group.map(|(group, _)| &group[1..]) else {
                if !bounds.is_empty() {
                    let help = "name each element's member in a loop of `enter data` directives, or use `-gpu=managed`";
                    return Err((format!("`{}` names a member of a subarray", words.concat()), help.into()));
                }
                at += 1;
                continue;
            };
            match split_once(inner, ":") {
                Some((lower, length)) => {
                    end = end.min(at);
                    let lower = if lower.is_empty() { "0".into() } else { self.code(lower) };
                    bounds.push(Bounds { lower, length: (!length.is_empty()).then(|| self.code(length)) });
                }
                None if !bounds.is_empty() => bounds.push(Bounds { lower: self.code(inner), length: Some("1".into()) }),
                None => {}
            }
            at += inner.len() + 2;
        }
        if words == ["this"] {
            bounds.push(Bounds { lower: "0".into(), length: Some("1".into()) });
        }
        Ok(self.operand(&words[..end], bounds, words))
    }

    fn operand(&mut self, base: &[String], bounds: Vec<Bounds>, whole: &[String]) -> Operand {
        *self.next_key += 1;
        Operand { key: *self.next_key, shown: whole.concat(), name: base.concat(), code: self.code(base), bounds }
    }

    fn code(&self, words: &[String]) -> String {
        let (mut code, mut at) = (Vec::new(), 0);
        let word = |at: usize| words.get(at).map_or(&[][..], String::as_bytes);
        while at < words.len() {
            let found = self.substitutes.iter().rev().find(|(wanted, _)| stands_at(wanted, word, at));
            code.push(found.map_or(&words[at], |(_, code)| code).as_str());
            at += found.map_or(1, |(wanted, _)| wanted.len());
        }
        code.join(" ")
    }
}
