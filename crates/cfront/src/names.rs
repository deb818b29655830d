//! The names of functions and variables, for users and for symbols.

use cpp_demangle::{DemangleOptions, Symbol};
use fortlift_backend::ir::Value;

/// With its class and namespace, but not its parameters.
pub fn shown(global: Value) -> String {
    let (symbol, options) = (global.name(), DemangleOptions::new().no_params().no_return_type());
    let demangled =
        symbol.starts_with("_Z").then(|| Symbol::new(symbol.as_bytes()).ok()?.demangle_with_options(&options).ok());
    demangled.flatten().unwrap_or(symbol)
}

/// As a `routine` directive may name it: without the arguments of templates.
pub fn plain(function: Value) -> String {
    let (mut depth, name) = (0, shown(function));
    let is_outside = |letter: &char| {
        depth += i32::from(*letter == '<') - i32::from(*letter == '>');
        depth == 0 && *letter != '>'
    };
    name.chars().filter(is_outside).collect()
}

pub fn is_named(function: Value, name: &str) -> bool {
    let may_be = function.name().contains(name.rsplit("::").next().unwrap_or(name));
    function.name() == name
        || may_be && plain(function).strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
}

/// It has only what PTX allows in a name.
pub fn symbol(text: &str) -> String {
    text.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}

/// That of a global variable's slot.
pub fn slot(variable: Value, tag: &str) -> String {
    let own = if variable.is_internal() { tag } else { "" };
    format!("C_{}${own}", symbol(&variable.name()))
}
