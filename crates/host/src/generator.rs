//! The state of one file's generation, and the names that generated text may use.

use std::collections::{HashMap, HashSet};

use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::{Code, Diagnostic, SourceMap, Span};
use fortlift_outline::Offloads;
use fortlift_sema::{Expr, Program, ScopeId, ScopeKind, SymbolId, SymbolKind};
use fortlift_syntax::{Parsed, Rewriter, Text, ast};
use indexmap::{IndexMap, IndexSet};

use crate::Options;
use crate::external_calls::{Externals, Reference};
use crate::openmp::Governed;
use crate::plan::{Plan, View};

pub(crate) struct Generator<'a> {
    pub parsed: &'a Parsed,
    pub map: &'a SourceMap,
    pub program: &'a Program,
    pub offloads: &'a Offloads,
    pub options: Options,
    pub rewriter: Rewriter<'a>,
    pub errors: Vec<Diagnostic>,
    pub initialisers: Vec<String>,
    pub needs_runtime: bool,
    pub externals: Externals,
    /// The external procedures whose calls must name a stub in the host text.
    pub stub_calls: IndexMap<SymbolId, Reference>,
    /// The innermost program unit or `block`.
    pub scope: ScopeId,
    /// The scope of each program unit, interface body and `block`, by its span.
    pub scopes: HashMap<Span, ScopeId>,
    /// What the present program unit must `use`.
    pub imports: IndexSet<Import>,
    /// The statements and the `end` of each `block` construct, by its opening statement.
    pub blocks: HashMap<Span, (&'a [ast::Stmt], Span)>,
    /// The statements that follow OpenMP directives, by their heads.
    pub governed: HashMap<Span, Governed>,
    /// Lines that the present unit gains ahead of a statement, the last of them first.
    pub first_lines: Vec<(Span, Text)>,
    /// The one-member generics that each scope or type has gained.
    pub aliases: HashSet<(Span, String)>,
    /// Counts the statements that became several.
    pub expansions: usize,
    /// Pointers and associate names for a part of each element of an array, which gfortran cannot pass in place.
    pub part_pointers: HashSet<SymbolId>,
    /// The selector of each associate name.
    pub selectors: HashMap<SymbolId, &'a Expr>,
    /// The operands that were replaced by a copy of themselves, because they may overlap an assignment's target.
    pub copied_operands: HashSet<Span>,
    /// The types that have an allocatable component of their own type.
    pub recursive_types: HashSet<SymbolId>,
    /// The procedures of this file that may execute an OpenACC directive.
    pub openacc_procedures: HashSet<SymbolId>,
    /// False while an OpenMP directive forbids statements around the current one.
    pub allows_statements: bool,
    /// True within the arguments of `maxval` and its relatives, where gfortran 12 miscompiles an implicit conversion
    /// between complex kinds.
    pub converts_complex_explicitly: bool,
    /// Variables that gain the `target` attribute.
    pub implied_targets: HashSet<SymbolId>,
    /// The variables without `target` that are arguments of `c_loc`.
    pub addressed_variables: HashSet<SymbolId>,
    /// Types that gain `bind(c)`, unless they have it.
    pub interoperable_types: HashSet<SymbolId>,
    /// The temporaries that hold subscripts which must be evaluated only once.
    pub held_subscripts: HashMap<Span, String>,
    /// The initial values taken out of declarations that became allocatable.
    pub initial_values: HashMap<SymbolId, Span>,
    /// The types of which some extension may own device data.
    pub device_owners: HashSet<SymbolId>,
    pub abstract_types: HashSet<SymbolId>,
    pub acc: crate::acc::State,
    /// The program units around the present statement.
    pub units: Vec<&'a ast::Unit>,
    /// Any polymorphic object is taken to own device data, for now.
    pub suspects_all: bool,
    pub mended_conditions: HashSet<Span>,
    /// Procedures that have their module's name.
    pub namesakes: HashSet<String>,
    /// Every name to which the file gives a meaning of its own.
    user_names: HashSet<&'a str>,
    temporaries: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Import {
    pub module: String,
    pub local: String,
    pub name: String,
}

impl<'a> Generator<'a> {
    pub fn new(parsed: &'a Parsed, program: &'a Program, offloads: &'a Offloads, options: Options) -> Self {
        // An outlined kernel's scopes come later, and may repeat the spans of the host's.
        let mut scopes = HashMap::new();
        for id in program.scope_ids().filter(|id| program[*id].kind != ScopeKind::Construct) {
            scopes.entry(program[id].span).or_insert(id);
        }
        let names = program.scopes.iter().flat_map(|scope| &scope.names);
        let user_names = names.filter(|(_, id)| !matches!(program[**id].kind, SymbolKind::Intrinsic(_)));
        Generator {
            parsed,
            map: &parsed.map,
            program,
            offloads,
            options,
            rewriter: Rewriter::new(parsed),
            errors: Vec::new(),
            initialisers: Vec::new(),
            needs_runtime: false,
            externals: Externals::default(),
            stub_calls: IndexMap::new(),
            scope: ScopeId(0),
            scopes,
            imports: IndexSet::new(),
            blocks: HashMap::new(),
            governed: HashMap::new(),
            first_lines: Vec::new(),
            aliases: HashSet::new(),
            expansions: 0,
            initial_values: HashMap::new(),
            device_owners: HashSet::new(),
            abstract_types: HashSet::new(),
            units: Vec::new(),
            suspects_all: false,
            part_pointers: HashSet::new(),
            selectors: HashMap::new(),
            copied_operands: HashSet::new(),
            recursive_types: HashSet::new(),
            openacc_procedures: HashSet::new(),
            allows_statements: true,
            converts_complex_explicitly: false,
            implied_targets: HashSet::new(),
            addressed_variables: HashSet::new(),
            interoperable_types: HashSet::new(),
            held_subscripts: HashMap::new(),
            mended_conditions: HashSet::new(),
            namesakes: HashSet::new(),
            user_names: user_names.map(|(name, _)| name.as_str()).collect(),
            acc: Default::default(),
            temporaries: 0,
        }
    }

    pub fn refuse(&mut self, code: Code, at: Span, title: impl Into<String>, help: impl Into<String>) {
        let error = Diagnostic::error(code, at, title, help);
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    pub fn unsupported(&mut self, at: Span, what: impl std::fmt::Display, help: impl Into<String>) {
        self.refuse(UNSUPPORTED, at, format!("{what} is not supported yet"), help);
    }

    /// The local name of something public in one of our modules.
    pub fn import(&mut self, module: &str, name: &str) -> String {
        self.needs_runtime = true;
        let local = format!("fl${}", name.strip_prefix("fortlift_").unwrap_or(name));
        self.imports.insert(Import { module: module.into(), local: local.clone(), name: name.into() });
        local
    }

    /// The local name of the runtime's `fortlift_<name>`.
    pub fn runtime(&mut self, name: &str) -> String {
        self.import("fortlift_runtime", &format!("fortlift_{name}"))
    }

    /// A name for the intrinsic, even if the user has taken its own. It must be one that `fortlift_runtime` lists.
    pub fn intrinsic(&mut self, name: &str) -> String {
        if self.user_names.contains(name) { self.import("fortlift_runtime", name) } else { name.into() }
    }

    pub fn fresh_name(&mut self) -> String {
        self.temporaries += 1;
        format!("fl${}", self.temporaries)
    }

    /// Declares `<declaration> :: <name><shape>`, and gives the name.
    pub fn temporary(&mut self, plan: &mut Plan, declaration: impl Into<Text>, shape: &str) -> String {
        let name = self.fresh_name();
        plan.declarations.push(declaration.into().then(format!(" :: {name}{shape}")));
        name
    }

    pub fn new_view(&mut self, plan: &mut Plan) -> View {
        let declaration = format!("type({})", self.runtime("view"));
        View(self.temporary(plan, declaration, ""))
    }

    /// The user's place, text and source line, as a character constant for the runtime's messages.
    pub fn site(&self, span: Span) -> Text {
        let site = self.map.place(span).map(|place| format!("{place}\n{}\n{}", self.shown(span), place.source_line));
        Text::quoted(site.unwrap_or_default().as_bytes())
    }

    /// The user's text, cut to a length that suits a message.
    pub fn shown(&self, span: Span) -> String {
        const LONGEST: usize = 60;
        let whole = self.map.text(span);
        let text = whole.lines().next().unwrap_or_default();
        let mut shown: String = text.chars().take(LONGEST).collect();
        if shown.len() < text.len() {
            shown.push_str("...");
        }
        shown
    }

    /// The module that is being compiled, or the ancestor of the submodule.
    pub fn present_module(&self) -> Option<&'a str> {
        let program = self.program;
        program.enclosing(self.scope).find_map(|scope| match &program[scope].kind {
            ScopeKind::Module(name) | ScopeKind::Submodule { ancestor: name, .. } => Some(name.as_str()),
            _ => None,
        })
    }
}
