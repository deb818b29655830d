//! Pairs each option with its negation by spelling, so that the later of the two always overrides the earlier.
//!
//! The parser drops an option that a later one negates before it applies any. A negation that restores the default
//! therefore needs no effect of its own in the table.

use super::table::Effect;

/// The prefixes of an option and of its negation. The empty prefix is for the values of a list, such as `-gpu=`.
const PREFIX_PAIRS: [(&str, &str); 7] =
    [("-M", "-Mno"), ("-K", "-Kno"), ("-f", "-fno-"), ("-W", "-Wno-"), ("--", "--no_"), ("-", "-no"), ("", "no")];

/// Every spelling of one option.
#[derive(Clone, Debug)]
pub struct Spellings {
    /// Identifies the list that the option is a value of. Empty for a whole option.
    list: &'static str,
    names: Vec<String>,
}

impl Spellings {
    /// `written` is the spelling on the command line, and `row_names` holds those of its row in the table.
    pub fn new(list: &'static str, written: &str, row_names: &str, effect: Effect) -> Spellings {
        let names = if effect.has_synonyms() { row_names } else { written };
        Spellings { list, names: names.split_whitespace().map(String::from).collect() }
    }

    pub fn is_opposite_of(&self, other: &Spellings) -> bool {
        let are_opposite = |one: &str, other: &str| is_negation(one, other) || is_negation(other, one);
        self.list == other.list && self.names.iter().any(|one| other.names.iter().any(|other| are_opposite(one, other)))
    }
}

fn is_negation(negation: &str, option: &str) -> bool {
    PREFIX_PAIRS.iter().any(|(prefix, negated_prefix)| {
        option.strip_prefix(prefix).is_some_and(|stem| negation.strip_prefix(negated_prefix) == Some(stem))
    })
}
