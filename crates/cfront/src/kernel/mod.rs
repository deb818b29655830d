//! Makes device code of a planned region or routine, out of the blocks that clang made for the host.
//!
//! A gang is a block. All the threads of a [`Team`] run its scalar code together, each on its own copy of the private
//! scalars. One of them makes each store to memory, between barriers.

mod atomic;
mod bindings;
mod debugging;
mod emit;
mod guards;
mod objects;
mod spread;
mod storage;
pub mod teams;
mod totals;

use std::collections::{HashMap, HashSet};

use fortlift_backend::ir::{Block, Module, Opcode, Position, Type, Value};
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::OUR_BUG;
use fortlift_offload::Team;
use fortlift_offload::acc::Level;
use fortlift_offload::region::{self, Datum};

pub use self::emit::builtin;
use self::emit::{At, Emit};
use self::storage::Own;
use self::teams::Teams;
use crate::analysis::normalise::{drop_unreachable, sweep};
use crate::analysis::shape::Scope;
use crate::analysis::variables::is_marker;
use crate::host::launch::Launcher;
use crate::regions::Planned;
use crate::{Refusable, names};

/// One kernel or routine while it is being made.
struct Writer<'w, 'a> {
    planned: &'a Planned<'a>,
    module: &'a Module,
    /// A routine has none.
    launcher: Option<&'w mut Launcher<'a>>,
    function: Value,
    teams: &'w Teams,
    /// The user's blocks.
    blocks: HashSet<Block>,
    /// Who runs each block.
    runners: HashMap<Block, Team>,
    /// Variables and parameters go before this instruction, which ends the first block.
    prologue: Value,
    /// The first block's earlier part ends here. It finds where variables are, and its later part uses them.
    placing: Value,
    /// Each array of variable length, with the copy that is to replace it.
    arrays: Vec<(Value, Value)>,
    /// Some such array stays on the stack.
    keeps_stack: bool,
    owns: Vec<Own>,
    /// Where each variable starts, within the scope that has a copy of it.
    bindings: HashMap<(Scope, Datum), Value>,
    /// Those of them that are of one element, which is all that the scope uses.
    element_bindings: HashSet<(Scope, Datum)>,
    /// What stands for each parameter, with its position and whether nothing else reaches what it does.
    parameters: Vec<(Value, usize, bool)>,
    /// The instructions at which a team parts to run a loop.
    partings: HashSet<Value>,
}

impl<'w, 'a> Writer<'w, 'a> {
    /// The function's first block is made here, and leads to `first`.
    fn new(planned: &'a Planned<'a>, launcher: Option<&'w mut Launcher<'a>>, teams: &'w Teams, first: Block) -> Self {
        let (module, function) = (planned.unit.module, first.function());
        let blocks: HashSet<_> =
            function.blocks().into_iter().filter(|it| planned.shape.scope_of(*it).is_some()).collect();
        let team_of =
            |block: Block| planned.shape.scope_of(block).map_or(teams.outer, |scope| teams.of(planned, scope));
        let runners = function.blocks().into_iter().map(|block| (block, team_of(block))).collect();
        let entry = function.entry().insert_before("");
        let placing = module.at_end(entry).alloca(module.int(8));
        module.at_end(entry).jump(first);
        Writer {
            planned,
            module,
            launcher,
            function,
            teams,
            blocks,
            runners,
            prologue: entry.terminator(),
            placing,
            arrays: Vec::new(),
            keeps_stack: false,
            owns: Vec::new(),
            bindings: HashMap::new(),
            element_bindings: HashSet::new(),
            parameters: Vec::new(),
            partings: HashSet::new(),
        }
    }

    fn long(&self, value: i64) -> Value {
        self.module.int(64).signed(value)
    }

    fn at_start(&self) -> At<'a> {
        At { module: self.module, builder: self.module.before(self.placing) }
    }

    fn parameter(&mut self, ty: Type, position: usize) -> Value {
        let stand_in = self.module.at_entry(self.function).load(ty, self.module.pointer(0).zero());
        self.parameters.push((stand_in, position, false));
        stand_in
    }

    /// The kernel's name for a value of the host's.
    fn receive(&mut self, value: Value) -> Value {
        match self.launcher.as_mut().filter(|_| value.as_integer().is_none()) {
            Some(launcher) => {
                let position = launcher.pass(value);
                self.parameter(value.ty(), position)
            }
            None => value,
        }
    }

    /// Code for `team` that runs on the way from `from` to its only successor, after what has been put there before.
    fn on_edge(
        &mut self,
        from: Block,
        team: Team,
        write: impl FnOnce(&mut Self, &mut Emit<'a>) -> Refusable<()>,
    ) -> Refusable<Block> {
        let (next, mut emit) = (from.successors()[0], Emit::new(self.module, self.function, team));
        from.terminator().set_successor(0, emit.block);
        write(self, &mut emit)?;
        Ok(self.close(emit, next))
    }

    /// Gives its last block.
    fn close(&mut self, emit: Emit, next: Block) -> Block {
        emit.builder().jump(next);
        self.runners.extend(emit.made);
        emit.block
    }

    /// From the user's code, as one thread would run it, to that of all the threads.
    fn translate(&mut self, nodes: &[region::Node<Value>]) -> Refusable<()> {
        let nests: Vec<_> = self.teams.nests(self.planned, nodes).collect();
        let mut copies =
            nests.iter().map(|(nest, inner)| self.bind_nest(nest, *inner)).collect::<Refusable<Vec<_>>>()?;
        self.bind_sequential_loops(nodes)?;
        self.adopt_variable_arrays()?;
        self.rebind_uses()?;
        if self.planned.unit.options.debugs_kernels {
            self.declare_copies();
        }
        self.drop_variable_arrays();
        // A marker's operand now has the address of its element.
        copies
            .iter_mut()
            .flat_map(|it| &mut it.accumulators)
            .filter_map(|it| it.element.as_mut())
            .for_each(|it| *it = it.operand(1));
        self.function.instructions().into_iter().filter(|it| is_marker(*it)).for_each(Value::erase);
        self.make_atomic();
        for ((nest, inner), copies) in nests.into_iter().zip(copies).rev() {
            self.spread(nest, inner, copies)?;
        }
        Ok(())
    }

    fn complete(&mut self) -> Refusable<()> {
        drop_unreachable(self.module, self.function);
        let kept = self.parameters.iter().map(|(stand_in, ..)| *stand_in).collect();
        sweep(self.function, &kept);
        self.adopt_the_rest();
        self.decide_sharing();
        self.guard();
        self.place_variables()
    }
}

/// Gives the function its parameters, now that they are known.
fn seal(module: &Module, draft: Value, parameters: &[(Value, usize, bool)], types: &[Type]) -> Value {
    let name = draft.name();
    draft.set_name("");
    let kernel = module.declare(&name, module.void(), types);
    kernel.take_body(draft);
    draft.erase();
    let own = kernel.parameters();
    for &(stand_in, position, is_distinct) in parameters {
        stand_in.replace(own[position]);
        if is_distinct {
            kernel.add_attribute(Position::Parameter(position), "noalias");
        }
    }
    kernel.make_kernel();
    kernel
}

/// Moves a kernel's blocks to a function of its own. Gives the first, and a new last one.
fn cut_out(planned: &Planned, kernel: &region::Kernel, name: &str) -> (Block, Block) {
    let (module, blocks) = (planned.unit.module, planned.blocks_of(kernel));
    let function = module.declare(name, module.void(), &[]);
    let (inside, first) = (blocks.iter().copied().collect::<HashSet<_>>(), blocks[0]);
    let ordered: Vec<_> = planned.shape.blocks.iter().copied().filter(|it| inside.contains(it)).collect();
    ordered.iter().for_each(|block| block.move_to(function));
    let last = function.append_block("");
    module.at_end(last).leave();
    for block in ordered {
        let leaving = block.successors().into_iter().enumerate().filter(|(_, next)| !inside.contains(next));
        leaving.for_each(|(index, _)| block.terminator().set_successor(index, last));
    }
    (first, last)
}

pub fn build_all<'a>(planned: &'a Planned<'a>, launcher: &mut Launcher<'a>) -> Refusable<Vec<Value>> {
    let (unit, module, host_function) = (planned.unit, planned.unit.module, planned.variables.function);
    launcher.keep_private_variables();
    launcher.map_implicit_data();
    let mut made = Vec::new();
    let mut pieces = Vec::new();
    for kernel in &planned.plan.kernels {
        let line = kernel
            .block(&planned.summary.region)
            .iter()
            .find_map(|it| if let region::Node::Loop(it) = it { Some(unit.line_of(it.at).line) } else { None });
        let stem = format!("{}_L{}", names::symbol(&names::plain(host_function)), line.unwrap_or(planned.place.line));
        let name = (1..)
            .map(|count| format!("{stem}_{count}_{}", unit.tag))
            .find(|it| module.function(it).is_none())
            .unwrap_or_default();
        pieces.push(cut_out(planned, kernel, &name));
    }
    for (kernel, (first, last)) in planned.plan.kernels.iter().zip(pieces) {
        for from in first.predecessors().into_iter().filter(|it| it.function() != first.function()) {
            from.terminator().erase();
            module.at_end(from).unreachable();
        }
        let (nodes, name) = (kernel.block(&planned.summary.region), first.function().name());
        let teams = Teams::of_kernel(planned, nodes);
        launcher.enter_loops_of(Some(kernel));
        let demand = launcher.demand(kernel, &teams);
        let mut writer = Writer::new(planned, Some(launcher), &teams, first);
        let totals = writer.start_kernel(kernel, last)?;
        writer.translate(nodes)?;
        writer.complete()?;
        let mut drafts = vec![(writer.function, writer.parameters)];
        let finish = (!totals.is_empty()).then(|| format!("{name}_FINISH"));
        if let Some(finish) = &finish {
            let (only, teams) = (module.declare(finish, module.void(), &[]).append_block(""), Teams::of_one_block());
            module.at_end(only).leave();
            let mut writer = Writer::new(planned, Some(launcher), &teams, only);
            writer.finish_totals(&totals)?;
            writer.complete()?;
            drafts.push((writer.function, writer.parameters));
        }
        let types = launcher.parameter_types();
        made.extend(drafts.into_iter().map(|(draft, parameters)| seal(module, draft, &parameters, &types)));
        launcher.launch(kernel, &teams, &demand, (&name, finish.as_deref()));
    }
    launcher.enter_loops_of(None);
    made.iter().try_for_each(|kernel| check_closed(planned, *kernel)).map(|()| made)
}

pub fn build_routine<'a>(planned: &'a Planned<'a>, level: Level) -> Refusable<()> {
    let (function, teams) = (planned.variables.function, Teams::of_routine(planned, level));
    let fixed: Vec<_> = function
        .entry()
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::LLVMAlloca) && it.operand(0).is_constant())
        .collect();
    let mut writer = Writer::new(planned, None, &teams, function.entry());
    fixed.into_iter().for_each(|variable| writer.module.before(writer.prologue).move_here(variable));
    writer.copy_structure_parameters();
    writer.translate(&planned.summary.region.body)?;
    writer.complete()
}

/// A value left behind in the host's function would silently become undefined.
fn check_closed(planned: &Planned, kernel: Value) -> Refusable<()> {
    let is_foreign = |it: &Value| {
        it.is_instruction() && it.block().function() != kernel || it.is_parameter() && !kernel.parameters().contains(it)
    };
    if kernel.instructions().into_iter().flat_map(Value::operands).any(|it| is_foreign(&it)) {
        let help = "this is a fault in fortlift, not in the program: please report it, with the source file";
        return Err(Diagnostic::error(
            OUR_BUG,
            planned.place.clone(),
            "fortlift could not make a kernel of this region",
            help,
        )
        .into());
    }
    Ok(())
}
