//! From the syntax tree to the analysed program.
//!
//! We are the only judge of device code, so every fault there is reported. gfortran judges host code: what cannot be
//! analysed there becomes `Opaque`, unless it names something on the device.

mod acc_clauses;
mod acc_constructs;
mod acc_routines;
mod allocation;
mod arguments;
mod assignments;
mod bindings;
mod calls;
mod constructors;
mod constructs;
mod data;
mod declarations;
mod derived;
mod designators;
mod expressions;
mod generics;
mod interfaces;
mod intrinsic_names;
mod intrinsics;
mod io;
mod judgement;
mod launches;
mod names;
mod operators;
mod placement;
mod promotions;
mod slips;
mod specification;
mod statements;
mod type_specs;
mod units;
mod uses;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use fortlift_diagnostics::codes::syntax::SOURCE_LIMIT;
use fortlift_diagnostics::{Code, Diagnostic, Fix, SourceMap, Span};
use fortlift_syntax::ast;

pub use self::promotions::Promotions;
use crate::modules::{Loader, Module, Supplied};
use crate::{DefaultKinds, Program, ScopeId, SymbolId};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub cuda: bool,
    /// Procedures that regions call get device versions. The parser keeps or drops the directives.
    pub openacc: bool,
    /// `do concurrent` is offloaded.
    pub stdpar: bool,
    pub defaults: DefaultKinds,
    pub promotions: Promotions,
    /// `-Munixlogical`.
    pub nonzero_is_true: bool,
    /// `-acc=routineseq`: device code may call an external procedure that has no `routine` directive.
    pub assumes_routine_seq: bool,
    /// The spans of procedures that get a device version even if no device code of this file calls them.
    pub optional_routines: Vec<Span>,
    /// `-Mdclchk`.
    pub implicit_none: bool,
    /// `-Msave`.
    pub save_locals: bool,
    /// `-gpu=managed`: allocatables and pointer arrays are managed.
    pub managed: bool,
    pub module_dirs: Vec<PathBuf>,
    /// Searched after `module_dirs`.
    pub library_dirs: Vec<PathBuf>,
    pub supplied: Supplied,
    /// Names that host code plainly misspells are reported too, since gfortran will not run.
    pub for_editor: bool,
}

impl Options {
    pub fn loader(&self) -> Loader {
        let loader = Loader::new(self.module_dirs.clone(), self.library_dirs.clone(), self.defaults);
        loader.with_supplied(self.supplied.clone())
    }
}

pub fn analyse(file: &ast::File, map: &SourceMap, options: &Options) -> (Program, Vec<Diagnostic>) {
    let mut routines = acc_routines::Routines::new();
    let mut analyser = loop {
        let mut analyser = Analyser::new(file, map, options, routines);
        file.units.iter().for_each(|unit| analyser.program_unit(unit));
        if !(options.openacc || options.stdpar) {
            break analyser;
        }
        routines = analyser.wanted_routines();
        if routines.len() == analyser.routines.len() {
            break analyser;
        }
    };
    analyser.settle_slips();
    let Analyser { mut program, mut diagnostics, missing_modules, .. } = analyser;
    program.lay_out_common_blocks();
    program.record_written_regions();
    placement::check(&program, map, options, &mut diagnostics);
    if !missing_modules.is_empty() {
        // Any fault in a scope that lacks a module's names may be only a consequence.
        let lacking: Vec<_> = program.scopes.iter().filter(|scope| scope.incomplete).map(|scope| scope.span).collect();
        diagnostics.retain(|it| !span_of(it).is_some_and(|at| lacking.iter().any(|scope| scope.contains(at))));
        diagnostics.extend(missing_modules);
    }
    if let Some(excess) = diagnostics.iter().position(|it| it.code == SOURCE_LIMIT) {
        // What was left out beyond a limit causes other faults.
        diagnostics = vec![diagnostics.swap_remove(excess)];
    }
    diagnostics.sort_by_key(|diagnostic| span_of(diagnostic).map_or(0, |span| span.start));
    diagnostics.dedup();
    (program, diagnostics)
}

fn span_of(diagnostic: &Diagnostic) -> Option<Span> {
    match diagnostic.labels.first()?.location {
        fortlift_diagnostics::Location::Span(span) => Some(span),
        fortlift_diagnostics::Location::Place(_) => None,
    }
}

type Fault = Box<Diagnostic>;
type Checked<T> = Result<T, Fault>;

fn fault(code: Code, at: Span, title: impl Into<String>, help: impl Into<String>) -> Fault {
    Box::new(Diagnostic::error(code, at, title, help))
}

/// Offers the word that was `meant`, if there is one, in place of a slip.
fn respelt(mut fault: Fault, slip: Span, meant: Option<&str>) -> Fault {
    fault.fixes.extend(meant.map(|meant| Fix::respell(slip, meant)));
    fault
}

struct Analyser<'a> {
    file: &'a ast::File,
    map: &'a SourceMap,
    options: &'a Options,
    program: Program,
    loader: Loader,
    diagnostics: Vec<Diagnostic>,
    /// Faults of host code to show in an editor.
    slips: Vec<Diagnostic>,
    /// Why modules could not be loaded.
    missing_modules: Vec<Diagnostic>,
    /// Each scope's `use` statements without `only`.
    whole_uses: HashMap<ScopeId, Vec<(Span, Rc<Module>)>>,
    scope: ScopeId,
    /// In a `!$cuf` loop or an OpenACC compute region.
    in_kernel_loop: bool,
    /// The OpenACC constructs around the present statement.
    open_directives: usize,
    /// An expression is being tried before the specification part is complete, so it may declare nothing.
    tentative: bool,
    implicit: HashMap<ScopeId, names::ImplicitRules>,
    /// Variables that no statement has given a type yet.
    untyped: HashSet<SymbolId>,
    /// Names that `use` statements give to two different things.
    ambiguous: HashSet<(ScopeId, String)>,
    /// Procedures by name, since a generic may hide a specific of its own name.
    specifics: HashMap<(ScopeId, String), SymbolId>,
    /// Whether a name is public. The empty name holds a module's default.
    access: HashMap<(ScopeId, String), bool>,
    pending: Vec<(ScopeId, specification::Pending<'a>)>,
    /// External device routines that were declared for an earlier caller in this file.
    declared_early: HashMap<Span, units::Declared<'a>>,
    /// The constructs around the current statement.
    constructs: Vec<constructs::Enclosing>,
    routines: acc_routines::Routines,
    /// What `routine` directives name, which takes effect in the next pass.
    late_routines: Vec<(SymbolId, crate::Routine)>,
}

impl<'a> Analyser<'a> {
    fn new(file: &'a ast::File, map: &'a SourceMap, options: &'a Options, routines: acc_routines::Routines) -> Self {
        Analyser {
            file,
            map,
            options,
            program: Program {
                defaults: options.defaults,
                cuda: options.cuda,
                managed: options.managed,
                nonzero_is_true: options.nonzero_is_true,
                ..Program::default()
            },
            loader: options.loader(),
            diagnostics: Vec::new(),
            slips: Vec::new(),
            missing_modules: Vec::new(),
            whole_uses: HashMap::new(),
            scope: ScopeId(0),
            in_kernel_loop: false,
            open_directives: 0,
            tentative: false,
            implicit: HashMap::new(),
            untyped: HashSet::new(),
            ambiguous: HashSet::new(),
            specifics: HashMap::new(),
            access: HashMap::new(),
            pending: Vec::new(),
            declared_early: HashMap::new(),
            constructs: Vec::new(),
            routines,
            late_routines: Vec::new(),
        }
    }

    fn within<T>(&mut self, scope: ScopeId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    fn in_device_code(&self) -> bool {
        self.in_kernel_loop || self.program.runs_on(self.scope).has_device_code()
    }

    /// The user's own spelling.
    fn text(&self, span: Span) -> String {
        self.map.text(span).into_owned()
    }
}
