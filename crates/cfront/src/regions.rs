//! Takes each compute construct, and each routine with directives, through analysis and planning to its code.

use std::collections::HashSet;
use std::mem::replace;

use fortlift_backend::ir::{Block, Opcode, Value};
use fortlift_diagnostics::codes::outline::BRANCH_OUT_OF_REGION;
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_diagnostics::{Diagnostic, Place, Severity};
use fortlift_offload::acc::{Kind, Level};
use fortlift_offload::region::{self, Plan, Problem, RegionKind, Spelling};
use fortlift_offload::remarks::{self, Remark};

use crate::analysis::host_loops::HostLoops;
use crate::analysis::normalise::*;
use crate::analysis::shape::Shape;
use crate::analysis::standard;
use crate::analysis::summary::{Summary, summarise};
use crate::analysis::variables::{Variables, number_of};
use crate::host::launch::Launcher;
use crate::remarks::InC;
use crate::text::marker;
use crate::{Refusable, Unit, kernel, unsupported};

/// A region or a routine, with all that is decided about it.
pub struct Planned<'a> {
    pub unit: &'a Unit<'a>,
    pub variables: &'a Variables,
    /// The position of its directive, if it is a compute construct.
    pub directive: Option<usize>,
    pub place: Place,
    pub shape: Shape,
    pub summary: Summary,
    pub plan: Plan<Value>,
}

/// Gives the kernels, each with the place of its construct.
pub fn outline(unit: &Unit, errors: &mut Vec<Diagnostic>) -> Vec<(Value, Place)> {
    let mut kernels = Vec::new();
    for &function in &unit.twins.with_directives {
        let name = crate::names::shown(function);
        progress::in_procedure(Stage::Outlining, &name, &unit.place(function));
        let variables = Variables::of(unit.module, function);
        unit.remark(function, clause_remarks(unit, function));
        for (_, clauses) in variables.markers(marker::CLAUSES) {
            unit.module.split_before(clauses);
        }
        let constructs = variables.markers(marker::LAUNCH);
        // Each is planned while the function is still whole.
        let planned: Vec<_> = constructs.iter().map(|(id, _)| plan_construct(unit, &variables, *id)).collect();
        for (planned, (id, _)) in planned.into_iter().zip(&constructs) {
            progress::in_procedure(Stage::Outlining, &name, &unit.directives.all[*id].place);
            match planned
                .and_then(|planned| Ok((kernel::build_all(&planned, &mut Launcher::new(&planned))?, planned.place)))
            {
                Ok((made, place)) => kernels.extend(made.into_iter().map(|kernel| (kernel, place.clone()))),
                Err(error) => errors.push(*error),
            }
        }
    }
    kernels
}

fn clause_remarks(unit: &Unit, function: Value) -> Vec<Remark> {
    let opened = function.instructions().into_iter().filter(|it| it.calls("fortlift_c_open"));
    let lines: Vec<_> = opened.map(|call| unit.place(call)).collect();
    let own = unit
        .directives
        .all
        .iter()
        .filter(|it| lines.iter().any(|line| (&line.file, line.line) == (&it.place.file, it.place.line)));
    own.flat_map(|it| remarks::on_clauses(it.place.line, &it.directive, |item| item.shown.clone())).collect()
}

fn plan_construct<'a>(unit: &'a Unit, variables: &'a Variables, id: usize) -> Refusable<Planned<'a>> {
    let (written, module) = (&unit.directives.all[id], unit.module);
    let (Kind::Compute(compute) | Kind::Combined(compute)) = written.directive.kind else {
        unreachable!("only these launch")
    };
    let (Some(start), Some(end)) = (variables.marker(marker::START, id), variables.marker(marker::END, id)) else {
        let help = "let the region run to its end, and set a flag that the host tests afterwards";
        return Err(Diagnostic::error(
            BRANCH_OUT_OF_REGION,
            written.place.clone(),
            "this region never reaches its end",
            help,
        )
        .into());
    };
    if variables.function.description().is_none() {
        return Err(unsupported(written.place.clone(), "a region in a `nodebug` function", "remove that attribute"));
    }
    module.split_before(start);
    module.split_before(end);
    check_branches(unit, start.block(), end.block())?;
    plan(unit, variables, RegionKind::Compute(compute), Some(id), start, Some(end.block()))
}

/// clang lays out blocks in the order of the source.
fn check_branches(unit: &Unit, first: Block, end: Block) -> Refusable<()> {
    let laid_out = first.function().blocks().into_iter().skip_while(|block| *block != first);
    let inside: Vec<_> = laid_out.take_while(|block| *block != end).collect();
    let known: HashSet<_> = inside.iter().copied().collect();
    for &block in &inside {
        let left_for = block.successors().into_iter().find(|next| !known.contains(next) && *next != end);
        let entered_from = block.predecessors().into_iter().find(|from| block != first && !known.contains(from));
        let (branch, title) = match (left_for.map(Block::name), entered_from) {
            (Some(label), _)
                if !label.is_empty()
                    && !["return", "cleanup", "for.", "while.", "do.", "sw."]
                        .iter()
                        .any(|it| label.starts_with(it)) =>
            {
                (block, format!("this jump to `{label}` would leave a compute region"))
            }
            (Some(_), _) => (block, "this statement would leave a compute region".into()),
            _ if block.terminator().is(Opcode::LLVMRet) => {
                (block, "this statement would leave a compute region".into())
            }
            (_, Some(from)) => (from, "this statement would jump into a compute region".into()),
            _ => continue,
        };
        let help = "set a flag, such as by `reduction(||: found)`, and test it after the region";
        return Err(Diagnostic::error(BRANCH_OUT_OF_REGION, unit.place(branch.terminator()), title, help).into());
    }
    Ok(())
}

/// Gives a routine with directives, or one that several threads call together, its device version.
pub fn translate_routine(unit: &Unit, function: Value, level: Level) -> Refusable<()> {
    let variables = Variables::of(unit.module, function);
    let start = function.entry().terminator();
    let mut planned = plan(unit, &variables, RegionKind::Routine(level), None, start, None)?;
    planned.place = unit.place(function);
    kernel::build_routine(&planned, level)
}

fn plan<'a>(
    unit: &'a Unit,
    variables: &'a Variables,
    kind: RegionKind,
    directive: Option<usize>,
    start: Value,
    end: Option<Block>,
) -> Refusable<Planned<'a>> {
    let (module, function) = (unit.module, variables.function);
    // Splitting a block gives its start another, so the region's first block is found afresh.
    let start = if directive.is_some() { start } else { function.entry().first() };
    let shape = Shape::of(module, start, end).map_err(|branch| {
        unsupported(
            unit.place(branch),
            "a jump into the middle of a loop, in device code,",
            "enter the loop at its start",
        )
    })?;
    for instruction in shape.instructions() {
        copy_operands(module, instruction, &|it| {
            is_constant_expression(it) || it.is_instruction() && !shape.holds(it) && follows_from_this(it)
        });
    }
    let summary = summarise(unit, variables, &shape, kind, directive, &HostLoops::default())?;
    let place = directive.map_or_else(|| unit.place(function), |id| unit.directives.all[id].place.clone());
    let mut planned =
        Planned { unit, variables, directive, place, plan: region::plan(&summary.region), shape, summary };
    // A function that no directive gave a level is compiled for one thread, whatever its loops ask for.
    if directive.is_none() && !unit.routines.contains_key(&function) {
        planned.plan.problems.clear();
    }
    planned.move_loops_to_host()?;
    planned.report()?;
    Ok(planned)
}

impl Planned<'_> {
    /// Plans again with some sequential loops open to the host, and keeps that plan if the host gets any.
    fn move_loops_to_host(&mut self) -> Refusable<()> {
        let host_loops = HostLoops::of(&self.shape, &self.summary, &self.plan);
        if host_loops.loops.is_empty() {
            return Ok(());
        }
        let kind = self.summary.region.kind;
        let summary = summarise(self.unit, self.variables, &self.shape, kind, self.directive, &host_loops)?;
        let on_device = (replace(&mut self.plan, region::plan(&summary.region)), replace(&mut self.summary, summary));
        if self.plan.kernels.iter().all(|kernel| kernel.within.is_empty()) || !Launcher::new(self).can_run_loops() {
            (self.plan, self.summary) = on_device;
        }
        Ok(())
    }

    /// The blocks of a kernel's statements. The first is where it starts.
    pub fn blocks_of(&self, kernel: &region::Kernel) -> Vec<Block> {
        let within = kernel.host_loops(&self.summary.region).last().map(|looped| looped.id);
        self.summary.statements[&within][kernel.statements.clone()].concat()
    }

    /// C names a pointer's target and a member without naming what holds them, and cannot name a loop's own variable.
    fn needs_no_clause(&self, datum: usize) -> bool {
        let (entries, own) = (&self.summary.entries, &self.summary.entries[datum]);
        let all = &self.unit.directives.all;
        let visible = self.directive.into_iter().flat_map(|id| all[id].around.iter().copied().chain([id]));
        let mut items = visible.flat_map(|id| &all[id].directive.data).map(|data| &data.item);
        own.name == "this"
            // A clause on the elements of a `std::vector` stands for the vector.
            || items.any(|item| item.rank() > 0 && item.name == own.name)
            || self.summary.host_loops.variables.contains(&own.object.root)
            || entries.iter().any(|entry| entry.object.holder().is_some_and(|(holder, _)| holder == own.object))
    }

    fn report(&self) -> Refusable<()> {
        let (unit, region, spelling) =
            (self.unit, &self.summary.region, InC { unit: self.unit, variables: self.variables });
        for problem in self
            .plan
            .problems
            .iter()
            .filter(|it| !matches!(it, Problem::NoClause(datum, _) if self.needs_no_clause(*datum)))
        {
            let diagnostic = region::problem_diagnostic(problem, region, InC::NOTATION, |at| unit.place(at).into());
            if diagnostic.severity == Severity::Error {
                return Err(diagnostic.into());
            }
            let mut warnings = unit.warnings.borrow_mut();
            if !warnings.contains(&diagnostic) {
                warnings.push(diagnostic);
            }
        }
        let first = |kernel: &region::Kernel| {
            let block = kernel.block(region);
            let first_use = || region::references(block).next().map(|it| it.at);
            if let [region::Node::Loop(only), ..] = block { Some(only.at) } else { first_use() }
                .unwrap_or(self.shape.blocks[0].first())
        };
        let starts: Vec<_> = self.plan.kernels.iter().map(first).chain([self.variables.function]).collect();
        let asked = self.directive.and_then(|id| unit.directives.all[id].directive.vector_length.as_ref());
        let lanes = asked.and_then(|it| self.variables.operand(it)?.operand(1).as_signed());
        unit.remark(self.variables.function, region::loop_remarks(region, &self.plan, &starts, lanes, &spelling));
        Ok(())
    }
}

/// Before anything else looks at a function with directives. Gives each `invoke` that is gone, with its call.
pub fn prepare(module: &fortlift_backend::ir::Module, function: Value) -> Vec<(Value, Value)> {
    let replaced = drop_exceptions(module, function);
    separate_dead_ends(module, function);
    drop_unreachable(module, function);
    let mut is_within = !function.instructions().iter().any(|it| it.calls(marker::LAUNCH));
    let mut open = None;
    for call in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMCall)).collect::<Vec<_>>() {
        if call.calls(marker::LAUNCH) {
            (is_within, open) = (true, Some(number_of(call)));
        } else if call.calls(marker::END) && open == Some(number_of(call)) {
            is_within = false;
        } else if is_within {
            standard::expand(module, call);
        }
    }
    replaced
}
