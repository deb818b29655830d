//! Grows a case one statement at a time. Each random change is kept only if the interpreter accepts the whole case.

mod clauses;
mod expressions;
mod loops;
mod references;
mod routines;
mod statements;
mod variables;

use fastrand::Rng;

use crate::directives::Construct;
use crate::interpret::interpret_case;
use crate::model::*;
use crate::walk::visit_statements;

/// Returns the valid case that `language` and `seed` determine. It has at least one region.
pub fn generate_case(language: Language, seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ language as u64);
    loop {
        let case = Case {
            language,
            seed,
            variables: vec![Variable::new(Type::Int32, Storage::Value, Scope::Nested)],
            routines: Vec::new(),
            residents: Vec::new(),
            style: Style::default(),
            body: Vec::new(),
        };
        let mut generator =
            Generator { rng: rng.fork(), case, sizes: Vec::new(), device_globals: Vec::new(), max_statement_count: 0 };
        let mut context = generator.declare_variables();
        let region_count = generator.rng.usize(1..=3);
        for _ in 0..12 {
            if generator.case.count_regions() < region_count {
                generator.append_host_statement(&mut context);
            }
        }
        if generator.case.count_regions() > 0 && generator.choose_data_clauses().is_some() {
            return generator.case;
        }
    }
}

struct Generator {
    rng: Rng,
    case: Case,
    /// The iteration counts for which the arrays are dimensioned: a long one and a short one.
    sizes: Vec<i64>,
    /// The module variables that routines may use.
    device_globals: Vec<VariableId>,
    /// Once the case has this many statements, open blocks get only one more each. Compile time depends on it.
    max_statement_count: usize,
}

/// An integer variable that is not assigned in the current block, with bounds on its value.
#[derive(Clone, Copy)]
struct KnownRange {
    variable: VariableId,
    min: i64,
    max: i64,
    /// Whether stores must go to different elements for different values.
    is_parallel: bool,
}

/// The insertion point, and what statements at that point may use.
#[derive(Clone, Default)]
struct Context {
    routine: Option<RoutineId>,
    /// For each enclosing statement, the index of the open block. An open statement is always the last of its block.
    path: Vec<usize>,
    variables: Vec<VariableId>,
    /// The variables in `variables` that must not be assigned.
    read_only: Vec<VariableId>,
    indices: Vec<KnownRange>,
    sizes: Vec<KnownRange>,
    /// Elements that earlier statements assigned.
    stored_elements: Vec<Reference>,
    construct: Option<Construct>,
    /// The lengths of `path` at which the enclosing region and its enclosing loops stand.
    region_depth: usize,
    loop_depths: Vec<usize>,
    independent_loop_count: usize,
    /// The index in `LEVELS` of the outermost level that a loop may still use.
    next_level: usize,
    /// An upper bound on how often the block runs.
    execution_count: i64,
    is_in_concurrent: bool,
    /// Whether the block is in a routine whose loops may have directives.
    is_in_parallel_routine: bool,
    requires_pure: bool,
    allowed_jumps: Vec<Jump>,
    /// Whether a condition that is false at run time guards the block.
    is_dead: bool,
}

impl Context {
    fn enter_block(&self, block_index: usize) -> Context {
        let mut context = self.clone();
        context.path.push(block_index);
        context
    }
}

impl Generator {
    fn has_chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn choose<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        self.rng.choice(items).cloned()
    }

    /// Returns one of `options`, with a probability proportional to its weight.
    fn choose_weighted<T: Clone>(&mut self, options: &[(u32, T)]) -> T {
        let mut remaining = self.rng.u32(..options.iter().map(|option| option.0).sum::<u32>());
        for (weight, option) in options {
            if remaining < *weight {
                return option.clone();
            }
            remaining -= weight;
        }
        unreachable!("the drawn number is below the total weight")
    }

    /// Returns one of the variables of `context` that satisfy `predicate`, with a bias toward the most recent.
    fn choose_variable(
        &mut self,
        context: &Context,
        predicate: impl Fn(VariableId, &Variable) -> bool,
    ) -> Option<VariableId> {
        let candidates: Vec<_> =
            context.variables.iter().copied().filter(|&id| predicate(id, &self.case.variables[id])).collect();
        if self.has_chance(20) { candidates.last().copied() } else { self.choose(&candidates) }
    }

    fn count_statements(&self) -> usize {
        let mut statement_count = 0;
        for block in self.case.routines.iter().map(|routine| &routine.body).chain([&self.case.body]) {
            visit_statements(block, &mut |_| statement_count += 1);
        }
        statement_count
    }

    fn is_full(&self) -> bool {
        self.count_statements() >= self.max_statement_count
    }

    fn is_fortran(&self) -> bool {
        self.case.language.is_fortran()
    }

    fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.case.variables.push(variable);
        self.case.variables.len() - 1
    }

    fn get_block(&mut self, context: &Context, depth: usize) -> &mut Block {
        let mut block = match context.routine {
            Some(routine) => &mut self.case.routines[routine].body,
            None => &mut self.case.body,
        };
        for &block_index in &context.path[..depth] {
            block = &mut block.last_mut().expect("the path leads through a statement").get_blocks_mut()[block_index];
        }
        block
    }

    fn get_open_statement(&mut self, context: &Context, depth: usize) -> &mut Statement {
        self.get_block(context, depth).last_mut().expect("the path leads through a statement")
    }

    fn get_open_loop(&mut self, context: &Context, depth: usize) -> &mut Loop {
        match self.get_open_statement(context, depth) {
            Statement::Loop(counted) => counted,
            _ => unreachable!("the statement at depth {depth} is a loop"),
        }
    }

    fn append(&mut self, context: &Context, statement: Statement) {
        self.get_block(context, context.path.len()).push(statement);
    }

    /// Runs `change`, and restores the case if it returns `None`.
    fn run_transaction<T>(&mut self, change: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let snapshot = self.case.clone();
        let result = change(self);
        if result.is_none() {
            self.case = snapshot;
        }
        result
    }

    fn validate(&self) -> Option<()> {
        interpret_case(&self.case).ok().map(drop)
    }

    fn append_and_validate(&mut self, context: &Context, statement: Statement) -> Option<()> {
        self.append(context, statement);
        self.validate()
    }
}
