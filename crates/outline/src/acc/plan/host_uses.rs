//! What the host does with variables, outside the regions.

use std::collections::{BTreeMap, HashMap, HashSet};

use fortlift_diagnostics::{SourceMap, Span};
use fortlift_offload::acc::{Directive, Kind, Level};
use fortlift_offload::region::{Data, RegionKind, certain_reads_at_marks, live_at_marks};
use fortlift_sema::*;

use super::summary::{Surroundings, summarise};
use crate::aliases::Aliases;
use crate::build::variable;
use crate::loops::accesses::{Access, accesses};
use crate::loops::body::{walk, walk_exprs};

/// Its maps are by the start of the head of a compute construct or a kernel loop.
#[derive(Default)]
pub struct HostUses {
    /// What the procedure's own statements may read afterwards.
    live_after: HashMap<usize, HashSet<SymbolId>>,
    /// What they, or the caller, read afterwards with no possible store in between.
    certainly_read_after: HashMap<usize, HashSet<SymbolId>>,
    /// What may be read in ways that its statements do not show.
    escaped: HashSet<SymbolId>,
    /// What statements outside the compute constructs may assign or allocate.
    defined: HashSet<SymbolId>,
}

impl HostUses {
    pub fn of(program: &Program, map: &SourceMap, scope: ScopeId, aliases: &Aliases) -> Self {
        let mut body = program[scope].body.clone();
        body.push(build_read_of_results(program, scope));
        let surroundings = Surroundings { program, map, aliases, meanings: &[], scratch: &HashMap::new() };
        let kind = RegionKind::Routine(Level::Seq);
        let summary = summarise(surroundings, kind, &body, Span::NONE, &Directive::new(Kind::Routine));
        let to_symbols = |marks: BTreeMap<usize, Data>| {
            marks.iter().map(|(mark, live)| (*mark, summary.symbols(live).collect())).collect()
        };
        let mut defined = HashSet::new();
        add_defined(program, &body, &mut defined);
        HostUses {
            live_after: to_symbols(live_at_marks(&summary.region.body)),
            certainly_read_after: to_symbols(certain_reads_at_marks(&summary.region.body)),
            escaped: find_escaped(program, map, scope, aliases),
            defined,
        }
    }

    pub fn escapes(&self, id: SymbolId) -> bool {
        self.escaped.contains(&id)
    }

    /// The value that a variable of this procedure has after the construct may be read.
    pub fn is_read_after(&self, construct: Span, id: SymbolId) -> bool {
        self.escapes(id) || self.live_after.get(&(construct.start as usize)).is_none_or(|live| live.contains(&id))
    }

    /// For warnings: it misses some reads.
    pub fn is_certainly_read_after(&self, construct: Span, id: SymbolId) -> bool {
        self.certainly_read_after.get(&(construct.start as usize)).is_some_and(|read| read.contains(&id))
    }

    /// The host may assign or allocate a variable of this procedure.
    pub fn may_define(&self, id: SymbolId) -> bool {
        self.escapes(id) || self.defined.contains(&id)
    }
}

/// Returns a statement that stands for the caller's reading the result and the dummies that are declared as outputs.
fn build_read_of_results(program: &Program, scope: ScopeId) -> Stmt {
    let is_output = |id: &&SymbolId| {
        let declared = program[**id].variable();
        declared.is_some_and(|it| it.role == Role::Result || matches!(it.intent, Some(Intent::Out | Intent::InOut)))
    };
    let outputs = program[scope].declared.iter().filter(is_output);
    let operands = outputs.map(|id| Some(variable(program, *id, Span::NONE))).collect();
    Stmt::new(StmtKind::IntrinsicCall(Intrinsic::Max, operands), Span::NONE)
}

fn add_defined(program: &Program, block: &[Stmt], defined: &mut HashSet<SymbolId>) {
    let is_region =
        |stmt: &&Stmt| matches!(&stmt.kind, StmtKind::Acc(acc) if matches!(acc.directive.kind, Kind::Compute(_)));
    for stmt in block.iter().filter(|stmt| !is_region(stmt)) {
        let stores = accesses(program, stmt).into_iter().filter(|(access, _)| *access != Access::Reads);
        defined.extend(stores.filter_map(|(_, designator)| designator.root()));
        if let StmtKind::Call(call) = &stmt.kind {
            defined.extend(call.args.iter().flatten().filter_map(Expr::root));
        }
        stmt.blocks().into_iter().for_each(|inner| add_defined(program, inner, defined));
    }
}

fn find_escaped(program: &Program, map: &SourceMap, scope: ScopeId, aliases: &Aliases) -> HashSet<SymbolId> {
    let (mut escaped, mut unknown) = (HashSet::new(), Vec::new());
    for inner in program.scope_ids().filter(|inner| program.enclosing(*inner).any(|outer| outer == scope)) {
        walk(&program[inner].body, &mut |stmt| {
            if let StmtKind::Associate(..) | StmtKind::SelectDynamic(..) = &stmt.kind {
                escaped.extend(stmt.exprs().into_iter().filter_map(Expr::root));
            }
            unknown.extend(matches!(stmt.kind, StmtKind::Opaque(_)).then_some(stmt.span));
        });
        let is_internal = program.enclosing_procedure(inner) != program.enclosing_procedure(scope);
        let mut note = |expr: &Expr| match expr.kind {
            ExprKind::Opaque => unknown.push(expr.span),
            _ if is_internal => escaped.extend(expr.root()),
            _ => {}
        };
        walk_exprs(&program[inner].body, &mut note);
        let declared = program[inner].declared.iter().filter_map(|id| program[*id].variable());
        declared.flat_map(Variable::specification).for_each(|expr| expr.walk(&mut note));
        for id in &program[inner].declared {
            match (&program[*id].kind, program[*id].procedure().map(|procedure| &procedure.form)) {
                (SymbolKind::Namelist(members), _) => escaped.extend(members),
                (SymbolKind::Variable(declared), _) if declared.volatile || aliases.is_address_taken(*id) => {
                    escaped.insert(*id);
                }
                (_, Some(ProcedureForm::StatementFunction(value))) => {
                    value.walk(&mut |part| escaped.extend(part.root()))
                }
                _ => {}
            }
        }
    }
    let mut texts: Vec<String> = unknown.into_iter().map(|span| map.text(span).to_lowercase()).collect();
    texts.extend(find_openmp_operands(&map.text(program[scope].span).to_lowercase()));
    for text in texts {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        escaped.extend(words.filter_map(|word| program.lookup(scope, word)));
    }
    escaped
}

/// Returns the text of the OpenMP clauses that evaluate an expression. The analysed program has no OpenMP directives.
fn find_openmp_operands(text: &str) -> Vec<String> {
    let is_variable_list = |clause: &&str| ["private", "shared", "reduction"].iter().any(|name| clause.contains(name));
    let directives = text.lines().filter_map(|line| line.split_once("$omp")).map(|(_, clauses)| clauses);
    let clauses = directives.flat_map(|clauses| clauses.split(')')).filter(|clause| !is_variable_list(clause));
    clauses.map(String::from).collect()
}

pub fn named_in_data_clauses(program: &Program) -> Vec<SymbolId> {
    let mut named = Vec::new();
    for scope in &program.scopes {
        walk(&scope.body, &mut |stmt| {
            if let StmtKind::Acc(acc) = &stmt.kind
                && !matches!(acc.directive.kind, Kind::Compute(_))
            {
                named.extend(acc.directive.data.iter().filter_map(|data| data.item.root()));
            }
        });
    }
    named
}
