//! Reads a command line by the table.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fortlift_diagnostics::codes::driver::{
    BAD_INPUTS, BAD_OPTION_VALUE, NEAREST_OPTION, REFUSED_OPTION, UNKNOWN_OPTION,
};
use fortlift_diagnostics::{Diagnostic, Severity};

use super::negation::Spellings;
use super::parts::Part;
use super::table::{ALL_WARNINGS, Effect, GROUPS, Spec, Takes};
use super::{Input, Language, Options, response};

/// `words` starts with the command's own name.
pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Options, Vec<Diagnostic>> {
    let (options, errors) = parse_leniently(words);
    if errors.is_empty() { Ok(options) } else { Err(errors) }
}

/// Gives the options that it could read, beside the faults of the others.
pub fn parse_leniently(words: impl IntoIterator<Item = OsString>) -> (Options, Vec<Diagnostic>) {
    let mut words = words.into_iter();
    let command = PathBuf::from(words.next().unwrap_or_default());
    let command_name = command.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let options = Options { command_name, ..Options::default() };
    let mut parser = Parser { options, arguments: Vec::new(), errors: Vec::new() };
    let mut words = match response::expand(words) {
        Ok(words) => words.into_iter().peekable(),
        Err(error) => return (parser.options, vec![*error]),
    };
    while let Some(word) = words.next() {
        if word.as_bytes().starts_with(b"-") {
            words.next_if(|next| word == "-Werror" && next == ALL_WARNINGS);
            parser.option(&word, &mut words);
        } else if !word.is_empty() {
            parser.arguments.push(Argument::File(word.into()));
        }
    }
    parser.finish()
}

/// For a command line that has mistakes.
pub fn asks_for_json(words: &[OsString]) -> bool {
    let words = response::expand(words.iter().cloned()).unwrap_or_else(|_| words.to_vec());
    words.iter().any(|word| word == "--diagnostics=json") || words.windows(2).any(|it| it == ["--diagnostics", "json"])
}

enum Argument {
    File(PathBuf),
    /// An option, and the values of its list if it takes one.
    Option(Setting, Vec<Setting>),
}

/// One occurrence of an option or of a list's value.
struct Setting {
    spellings: Spellings,
    effect: Effect,
    /// As the user wrote it.
    shown: String,
    value: OsString,
    help: &'static str,
}

struct Parser {
    options: Options,
    /// The arguments read so far, except those that a later one negates.
    arguments: Vec<Argument>,
    errors: Vec<Diagnostic>,
}

impl Parser {
    fn finish(mut self) -> (Options, Vec<Diagnostic>) {
        for argument in std::mem::take(&mut self.arguments) {
            match argument {
                Argument::File(path) => self.file(path),
                Argument::Option(option, values) => std::iter::once(option).chain(values).for_each(|it| self.apply(it)),
            }
        }
        let Parser { mut options, errors, .. } = self;
        let is_tolerated = |error: &Diagnostic| options.tolerates_unknown && error.code == UNKNOWN_OPTION;
        let (mut warnings, errors): (Vec<_>, Vec<_>) = errors.into_iter().partition(is_tolerated);
        let approximations = [
            (
                options.device.unified,
                "unified memory is taken as `-gpu=managed`: only allocatable data is shared with the device",
                "other variables still need their `update` directives inside data regions",
            ),
            (
                options.openmp_on_gpu,
                "`-mp=gpu` is taken as `-mp`: OpenMP's `target` regions run on the host",
                "use OpenACC or CUDA Fortran for what must run on the GPU",
            ),
        ];
        let compiles = options.inputs.iter().any(Input::is_source);
        for (_, title, help) in approximations.into_iter().filter(|(applies, ..)| compiles && *applies) {
            warnings.push(Diagnostic::unlocated(NEAREST_OPTION, title, help));
        }
        options.warnings = warnings.into_iter().map(|warning| warning.with_severity(Severity::Warning)).collect();
        (options, errors)
    }

    fn file(&mut self, path: PathBuf) {
        match self.options.named_language {
            Some(Language::Fortran) => return self.options.inputs.push(Input::Fortran(path)),
            Some(language) => {
                self.options.named_sources.push((path.clone(), language));
                return self.options.inputs.push(Input::C(path));
            }
            None => {}
        }
        let suffix = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        self.options.inputs.push(match suffix.as_str() {
            _ if fortlift_syntax::Suffix::of(&path).is_some() => Input::Fortran(path),
            "c" | "cc" | "cpp" | "cxx" | "s" => Input::C(path),
            "cu" => {
                let title = format!("`{}` is CUDA C++, which fortlift does not compile", path.display());
                let help = "compile it with `nvcc -c`, and name the object here";
                return self.errors.push(Diagnostic::unlocated(BAD_INPUTS, title, help));
            }
            _ => Input::Linked(path),
        });
    }

    fn option(&mut self, word: &OsStr, rest: &mut impl Iterator<Item = OsString>) {
        let shown = word.to_string_lossy();
        let fitting = spellings().filter_map(|(name, spec)| Some((name, spec, attached_value(word, name, spec)?)));
        let Some((name, spec, attached)) = fitting.max_by_key(|(name, ..)| name.len()) else {
            let help = match nearest(shown.split('=').next().unwrap_or_default(), spellings().map(|(name, _)| name)) {
                Some(name) => format!("the nearest is `{name}`; `--help=all` lists them all"),
                None => "`--help=all` lists the options, which are those of nvfortran".into(),
            };
            return self.errors.push(Diagnostic::unlocated(UNKNOWN_OPTION, format!("unknown option `{shown}`"), help));
        };
        let value = match spec.takes {
            Takes::Value(what) | Takes::Equals(what) if attached.is_empty() => {
                let Some(next) = (word == name).then(|| rest.next()).flatten() else {
                    let (title, help) = (format!("`{name}` needs a value"), format!("write `{name} {what}`"));
                    return self.errors.push(Diagnostic::unlocated(BAD_OPTION_VALUE, title, help));
                };
                next
            }
            _ => attached.to_owned(),
        };
        let written = if matches!(spec.takes, Takes::Rest(_)) { &shown } else { name };
        let spellings = Spellings::new("", written, spec.names, spec.effect);
        let list = value.to_string_lossy().into_owned();
        self.add_option(Setting { spellings, effect: spec.effect, shown: shown.into(), value, help: spec.help });
        if let Effect::Parts(_, parts) = spec.effect {
            for text in list.split(',').filter(|text| !text.is_empty()) {
                self.part(name, text, parts);
            }
        }
    }

    /// Appends `option`, and drops the earlier options that it negates, with their values.
    fn add_option(&mut self, option: Setting) {
        self.arguments.retain(|argument| match argument {
            Argument::File(_) => true,
            Argument::Option(earlier, _) => !earlier.spellings.is_opposite_of(&option.spellings),
        });
        self.arguments.push(Argument::Option(option, Vec::new()));
    }

    /// Appends `value` to the last option's list, and drops the earlier values that it negates from every list.
    fn add_list_value(&mut self, value: Setting) {
        for argument in &mut self.arguments {
            if let Argument::Option(_, values) = argument {
                values.retain(|earlier| !earlier.spellings.is_opposite_of(&value.spellings));
            }
        }
        if let Some(Argument::Option(_, values)) = self.arguments.last_mut() {
            values.push(value);
        }
    }

    fn part(&mut self, option: &str, text: &str, parts: &[Part]) {
        let names = || parts.iter().flat_map(|part| part.names.split_whitespace().map(move |name| (name, part)));
        let shown = format!("{option}={text}");
        if let Some((part, value)) = names().find_map(|(name, part)| Some((part, part_value(text, name)?))) {
            let spellings = Spellings::new(parts[0].names, text, part.names, part.effect);
            self.add_list_value(Setting {
                spellings,
                effect: part.effect,
                shown,
                value: value.into(),
                help: part.help,
            });
        } else if let Some((first, second)) = text.split_once(':').filter(|(first, _)| names().any(|n| n.0 == *first)) {
            // As in `-ta=tesla:cc70`.
            self.part(option, first, parts);
            self.part(option, second, parts);
        } else {
            let help = match nearest(text, names().map(|(name, _)| name)) {
                Some(name) => format!("the nearest is `{option}={name}`; `--help=all` lists them all"),
                None => format!("`--help=all` lists what `{option}` takes"),
            };
            self.errors.push(Diagnostic::unlocated(UNKNOWN_OPTION, format!("unknown option `{shown}`"), help));
        }
    }

    fn apply(&mut self, Setting { effect, shown, value, help, .. }: Setting) {
        let options = &mut self.options;
        match effect {
            Effect::Set(set) | Effect::Parts(set, _) => set(options),
            Effect::Store(store) => store(options, &value),
            Effect::Number(store) => store(options, value.to_string_lossy().parse().unwrap_or_default()),
            Effect::Fortran(flag) => options.fortran_flags.push(flag.into()),
            Effect::Code(flag) => options.code_flags.push(flag.into()),
            Effect::OwnFortran => options.fortran_flags.push(shown),
            Effect::OwnCode => options.code_flags.push(shown),
            Effect::Linker => options.inputs.push(Input::LinkerFlag(shown.into())),
            Effect::Accepted | Effect::Negation => {}
            Effect::Obsolete => options.obsolete.push(shown),
            Effect::Refused => {
                self.errors.push(Diagnostic::unlocated(REFUSED_OPTION, format!("`{shown}` is not supported"), help));
            }
        }
    }
}

fn spellings() -> impl Iterator<Item = (&'static str, &'static Spec)> {
    let specs = GROUPS.iter().flat_map(|group| group.specs);
    specs.flat_map(|spec| spec.names.split_whitespace().map(move |name| (name, spec)))
}

/// What follows `name` in `word`, if `word` is that option.
fn attached_value<'a>(word: &'a OsStr, name: &str, spec: &Spec) -> Option<&'a OsStr> {
    let rest = word.as_bytes().strip_prefix(name.as_bytes())?;
    let value = match spec.takes {
        _ if rest.is_empty() => rest,
        Takes::Nothing => return None,
        Takes::Value(_) if name.len() > 2 => rest.strip_prefix(b"=").unwrap_or(rest),
        Takes::Value(_) | Takes::Rest(_) => rest,
        Takes::Equals(_) | Takes::Optional(_) => rest.strip_prefix(b"=")?,
    };
    Some(OsStr::from_bytes(value))
}

/// What stands for the `N` or `*` of `pattern`, if `text` fits it.
fn part_value<'a>(text: &'a str, pattern: &str) -> Option<&'a str> {
    if let Some(prefix) = pattern.strip_suffix('N') {
        // Capabilities such as 90a name one chip's extra features, which no generated code uses.
        let number = text.strip_prefix(prefix)?;
        Some(number.strip_suffix('a').unwrap_or(number)).filter(|number| number.parse::<u32>().is_ok())
    } else if let Some(prefix) = pattern.strip_suffix('*') {
        text.strip_prefix(prefix)
    } else {
        (text == pattern).then_some("")
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    fortlift_diagnostics::spelling::nearest(word, known, word.len().div_ceil(2))
}

impl Input {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Input::Fortran(path) | Input::C(path) | Input::Linked(path) => Some(path),
            Input::LinkerFlag(_) => None,
        }
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Input::Fortran(_) | Input::C(_))
    }
}
