//! A module's symbols apart from any program, and their bytes in a module file.

use std::path::Path;

use fortlift_diagnostics::Span;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{LoadError, references};
use crate::*;

const MAGIC: &[u8] = b"FLMD";

/// Raise it with any change to the types that a [`Bundle`] holds.
pub const VERSION: u32 = 2;

/// Its ids are positions in its own `symbols`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    pub public: Vec<(String, SymbolId)>,
    /// For submodules.
    pub private: Vec<(String, SymbolId)>,
    pub incomplete: bool,
    pub symbols: Vec<Symbol>,
}

/// The data of each module and submodule that the program's own text defines, with the stem of its files' names.
pub fn exports(program: &Program) -> impl Iterator<Item = (String, Vec<u8>)> {
    program.scope_ids().filter(|scope| !program[*scope].span.is_none()).filter_map(|scope| {
        let stem = match &program[scope].kind {
            ScopeKind::Module(name) => name.clone(),
            ScopeKind::Submodule { ancestor, name } => format!("{ancestor}@{name}"),
            _ => return None,
        };
        Some((stem, export(program, scope)))
    })
}

/// The data for the module file of a module or submodule. It changes only when what its users can see does.
pub fn export(program: &Program, scope: ScopeId) -> Vec<u8> {
    let mut order = IndexSet::new();
    let mut bundle = Bundle { incomplete: program[scope].incomplete, ..Bundle::default() };
    let keeps_private = may_have_submodules(program, scope);
    let mut names: Vec<_> = program[scope].names.iter().collect();
    names.sort();
    for (name, id) in names {
        let list = match program[scope].private.contains(name) {
            false => &mut bundle.public,
            true if keeps_private => &mut bundle.private,
            true => continue,
        };
        list.push((name.clone(), SymbolId(order.insert_full(*id).0 as u32)));
    }
    while let Some(id) = order.get_index(bundle.symbols.len()) {
        let mut symbol = program[*id].clone();
        references::each(&mut symbol, &mut |id| *id = SymbolId(order.insert_full(*id).0 as u32));
        bundle.symbols.push(symbol);
    }
    let mut data = [MAGIC, &VERSION.to_le_bytes()].concat();
    postcard::to_extend(&bundle, &mut data).expect("symbols have sizes that are known");
    data
}

fn may_have_submodules(program: &Program, scope: ScopeId) -> bool {
    let is_separate = |inner: &Scope| match inner.kind {
        ScopeKind::InterfaceBody(id) => program[id].procedure().is_some_and(|p| p.form == ProcedureForm::Module),
        _ => false,
    };
    // gfortran also writes a .smod for a module that only uses one with separate procedures, but none can extend it.
    !matches!(program[scope].kind, ScopeKind::Module(_))
        || program.scopes.iter().any(|inner| inner.parent == Some(scope) && is_separate(inner))
}

impl Bundle {
    pub fn decode(data: &[u8], path: &Path) -> Result<Bundle, LoadError> {
        let damaged = || LoadError::damaged(path, "fortlift's data in it is damaged");
        let (version, body) = data.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(LoadError::Format { path: path.into(), version });
        }
        let mut bundle: Bundle = postcard::from_bytes_exact(body).map_err(|_| damaged())?;
        let mut highest = bundle.public.iter().chain(&bundle.private).map(|(_, id)| *id).max();
        for symbol in &mut bundle.symbols {
            references::each(symbol, &mut |id| highest = highest.max(Some(*id)));
        }
        if highest.is_some_and(|id| id.0 as usize >= bundle.symbols.len()) { Err(damaged()) } else { Ok(bundle) }
    }

    pub fn add(&mut self, name: &str, module: Option<&str>, kind: SymbolKind) -> SymbolId {
        let module = module.map(String::from);
        self.symbols.push(Symbol { name: name.into(), span: Span::NONE, module, scope: None, kind });
        SymbolId(self.symbols.len() as u32 - 1)
    }
}
