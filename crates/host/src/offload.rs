//! Launching the kernels that were made from host code. The routines are declared in `modules/fortlift_loops.f90`.

use fortlift_diagnostics::Span;
use fortlift_offload::AXES;
use fortlift_outline::{Argument, Configuration, Offload, Outcome, Stage, Trips};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::{Action, Plan, View};
use crate::spelling::long;

const MODULE: &str = "fortlift_loops";

/// An offload, and the names of its temporaries.
pub(crate) struct Run<'a> {
    pub offload: &'a Offload,
    pub nest: String,
    pub addresses: String,
    /// The OpenACC region that it belongs to.
    pub region: Option<&'a str>,
}

impl Run<'_> {
    pub fn address(&self, buffer: usize) -> Text {
        format!("{}({})", self.addresses, buffer + 1).into()
    }

    fn item_bytes(&self, buffer: usize) -> Text {
        long(self.offload.buffers[buffer].item_bytes() as i64)
    }

    /// The first kernel has something to do, or has been launched.
    fn is_running(&self) -> Text {
        format!("{}%blocks > 0", self.nest).into()
    }
}

pub(crate) fn words(items: impl IntoIterator<Item = Text>) -> Text {
    text!["[integer(8) :: ", Text::join(items.into_iter().collect::<Vec<_>>(), ", "), "]"]
}

/// The number of buffers, then a kind and a size for each.
pub(crate) fn buffer_table(offload: &Offload) -> Text {
    let buffers = offload.buffers.iter().flat_map(|buffer| buffer.to_words());
    words([offload.buffers.len() as u64].into_iter().chain(buffers).map(|word| long(word as i64)))
}

impl Generator<'_> {
    pub(crate) fn offload_statement(&mut self, plan: &mut Plan, offload: &Offload) {
        let run = self.begin_run(plan, offload);
        self.finish_run(plan, run);
    }

    /// Launches the kernels of a run that has its plan, and takes their results.
    pub(crate) fn finish_run(&mut self, plan: &mut Plan, run: Run) {
        let offload = run.offload;
        match &offload.outcome {
            Outcome::Loop(results) => {
                self.stage_if_running(plan, &run, &offload.main, false);
                let first = plan.actions.len();
                offload.finish.iter().for_each(|finish| self.run_stage(plan, &run, finish, true));
                if offload.waits || !results.is_empty() {
                    self.loop_call(plan, &run, "wait", []);
                }
                for (variable, buffer) in results {
                    let variable = self.text_for(plan, variable, Access::Name);
                    self.take_result(plan, &run, variable, *buffer);
                }
                if plan.actions.len() > first {
                    plan.guard_from(first, run.is_running());
                }
            }
            Outcome::Assigned { target, reallocates } => {
                if offload.finish.is_some() {
                    self.stage_if_running(plan, &run, &offload.main, false);
                }
                if *reallocates {
                    let shape = self.iteration_view(plan, &run, long(0), target.ty);
                    self.fit(plan, target, &shape, offload.span);
                }
                self.stage_if_running(plan, &run, offload.finish.as_ref().unwrap_or(&offload.main), false);
                if offload.waits {
                    self.loop_call(plan, &run, "wait", []);
                }
            }
            Outcome::Fetched { target, buffer } => {
                self.stage_if_running(plan, &run, &offload.main, false);
                self.loop_call(plan, &run, "wait", []);
                let from = self.iteration_view(plan, &run, run.address(*buffer), target.ty);
                self.fit(plan, target, &from, offload.span);
                let to = self.view(plan, target);
                plan.push(Action::Copy { to, from, site: offload.span });
            }
            Outcome::Value { .. } => {}
        }
        self.loop_call(plan, &run, "end", []);
    }

    pub(crate) fn offload_expression(&mut self, plan: &mut Plan, offload: &Offload, result: &str) {
        let (Outcome::Value { buffer, .. }, Some(finish)) = (&offload.outcome, &offload.finish) else { return };
        let run = self.begin_run(plan, offload);
        self.stage_if_running(plan, &run, &offload.main, false);
        // This also gives the value for an empty array.
        self.run_stage(plan, &run, finish, true);
        self.loop_call(plan, &run, "wait", []);
        self.take_result(plan, &run, result.into(), *buffer);
        self.loop_call(plan, &run, "end", []);
    }

    fn loop_call<const N: usize>(&mut self, plan: &mut Plan, run: &Run, routine: &str, arguments: [Text; N]) {
        let routine = self.import(MODULE, &format!("fortlift_loop_{routine}"));
        let all: Vec<Text> = [run.nest.as_str().into()].into_iter().chain(arguments).collect();
        plan.statement(text!["call ", routine, "(", Text::join(all, ", "), ")"]);
    }

    fn begin_run<'o>(&mut self, plan: &mut Plan, offload: &'o Offload) -> Run<'o> {
        let run = self.describe_run(plan, offload);
        if let Some((outlook, gangs)) = &offload.gangs {
            self.plan_gangs(plan, &run, (*outlook, gangs), &[]);
            return run;
        }
        let (work, kernel) = (long(offload.main.work.to_bits().into()), self.kernel_text(&offload.main));
        self.loop_call(plan, &run, "plan", [work, buffer_table(offload), run.addresses.as_str().into(), kernel]);
        run
    }

    /// All that comes before the plan.
    pub(crate) fn describe_run<'o>(&mut self, plan: &mut Plan, offload: &'o Offload) -> Run<'o> {
        let declaration = format!("type({})", self.import(MODULE, "fortlift_nest"));
        let nest = self.temporary(plan, declaration, "");
        let addresses = self.temporary(plan, "integer(8)", &format!("({})", offload.buffers.len().max(1)));
        let run = Run { offload, nest, addresses, region: None };
        self.loop_call(plan, &run, "begin", [self.site(offload.span)]);
        for trips in &offload.loops {
            // A sequential nest evaluates an inner loop's limits only if the outer loop has iterations.
            let mut conditions = Vec::new();
            if offload.loops.len() > 1 {
                let limits = [&trips.start, &trips.end].into_iter().chain(&trips.step);
                limits.for_each(|limit| self.add_divisor_conditions(plan, limit, &mut conditions));
            }
            let first = plan.actions.len();
            let range = words(self.range_of(plan, trips));
            self.loop_call(plan, &run, "range", [range]);
            if !conditions.is_empty() {
                let is_safe = Text::join(conditions, " .and. ");
                plan.guard_from(first, is_safe.clone());
                let first = plan.actions.len();
                self.loop_call(plan, &run, "range", [words([1, 0, 1].map(long))]);
                plan.guard_from(first, text![".not. (", is_safe, ")"]);
            }
        }
        for (span, shape) in &offload.conforming {
            let ranges = words(shape.iter().flat_map(|trips| self.range_of(plan, trips)));
            self.loop_call(plan, &run, "conform", [ranges, Text::quoted(self.shown(*span).as_bytes())]);
        }
        self.configure_run(plan, &run);
        run
    }

    pub(crate) fn range_of(&mut self, plan: &mut Plan, trips: &Trips) -> [Text; 3] {
        let (start, end) = (self.value(plan, &trips.start), self.value(plan, &trips.end));
        [start, end, trips.step.as_ref().map_or(long(1), |step| self.value(plan, step))]
    }

    fn configure_run(&mut self, plan: &mut Plan, run: &Run) {
        let Configuration { grid, block, shared_bytes, stream } = &run.offload.configuration;
        self.set_sizes(plan, &format!("{}%grid", run.nest), grid);
        self.set_sizes(plan, &format!("{}%block", run.nest), block);
        for (field, value) in [("shared_bytes", shared_bytes), ("stream", stream)] {
            if let Some(value) = value {
                let value = self.value(plan, value);
                plan.statement(text![format!("{}%{field} = ", run.nest), value]);
            }
        }
        let array = run.offload.main.arguments.iter().find_map(|argument| match argument {
            Argument::Host(array, Passing::Address | Passing::Array(_)) if array.rank > 0 => Some(array),
            _ => None,
        });
        if let Some(array) = array.filter(|_| stream.is_none() && !matches!(run.offload.outcome, Outcome::Loop(_))) {
            let view = self.view(plan, array);
            plan.statement(text![format!("{}%operand = ", run.nest), &view, "%base"]);
        }
    }

    fn set_sizes(&mut self, plan: &mut Plan, field: &str, sizes: &[Option<Expr>]) {
        if let [Some(dim3)] = sizes
            && dim3.ty.derived().is_some()
        {
            let (value, holder) = (self.value(plan, dim3), self.holder(plan, dim3, 0));
            plan.statement(text![&holder, " = ", value]);
            return plan.statement(format!("{field} = [{holder}%x, {holder}%y, {holder}%z]"));
        }
        // As between chevrons, a size that is left off the end is 1.
        for axis in (0..AXES).filter(|_| sizes.iter().any(Option::is_some)) {
            let size = sizes.get(axis).map_or(Some(long(1)), |size| size.as_ref().map(|size| self.value(plan, size)));
            size.into_iter().for_each(|size| plan.statement(text![format!("{field}({}) = ", axis + 1), size]));
        }
    }

    fn stage_if_running(&mut self, plan: &mut Plan, run: &Run, stage: &Stage, in_one_block: bool) {
        let first = plan.actions.len();
        self.run_stage(plan, run, stage, in_one_block);
        plan.guard_from(first, run.is_running());
    }

    fn run_stage(&mut self, plan: &mut Plan, run: &Run, stage: &Stage, in_one_block: bool) {
        self.loop_call(plan, run, "open", [long(in_one_block.into())]);
        for argument in &stage.arguments {
            let of_loop = |field: &str, index: usize| format!("{}%{field}({})", run.nest, index + 1).into();
            let word: Text = match argument {
                Argument::Host(expr, passing) => {
                    let view = self.captured_view(plan, expr, *passing, stage.has_guards);
                    let is_this = |(id, within): &(_, Span)| expr.whole() == Some(*id) && within.contains(expr.span);
                    if self.offloads.presumed_managed.iter().any(is_this) {
                        let is_assumed_size = self.is_assumed_size(expr);
                        plan.push(Action::RequireManaged { view: view.clone(), is_assumed_size, site: expr.span });
                    }
                    plan.push(Action::Pass { view, passing: *passing });
                    continue;
                }
                Argument::Present(expr, passing) | Argument::Snapshot(expr, passing, _) => {
                    let view = self.captured_view(plan, expr, *passing, stage.has_guards);
                    self.move_to_device(plan, run, argument, expr, &view);
                    plan.push(Action::Pass { view, passing: *passing });
                    continue;
                }
                Argument::Start(index) => of_loop("start", *index),
                Argument::Step(index) => of_loop("step", *index),
                Argument::Count(index) => of_loop("count", *index),
                Argument::Blocks => format!("{}%blocks", run.nest).into(),
                Argument::Buffer(index) => run.address(*index),
            };
            self.loop_call(plan, run, "pass", [word]);
        }
        if run.region.is_some() {
            return self.launch_in_region(plan, run, stage);
        }
        let is_users = matches!(run.offload.outcome, Outcome::Loop(_)) && !in_one_block;
        self.loop_call(plan, run, "launch", [long(is_users.into()), self.kernel_text(stage)]);
    }

    pub(crate) fn kernel_text(&self, stage: &Stage) -> Text {
        Text::quoted(self.program.link_name(stage.kernel).as_bytes())
    }

    /// The loop may guard its use of something that does not exist, so the host must guard its evaluation too.
    fn captured_view(&mut self, plan: &mut Plan, expr: &Expr, passing: Passing, has_guards: bool) -> View {
        let mut conditions = Vec::new();
        match has_guards {
            true => self.add_safety_conditions(plan, expr, &mut conditions),
            false => self.existence(plan, expr, true, &mut conditions),
        }
        if conditions.is_empty() {
            return self.view_of_value(plan, expr, expr);
        }
        let view = self.new_view(plan);
        plan.push(Action::NoView { view: view.clone(), name: self.label(expr) });
        let first = plan.actions.len();
        let found = match passing {
            Passing::Value(_) => self.view_of_value(plan, expr, expr),
            _ => self.view(plan, expr),
        };
        plan.statement(text![&view, " = ", &found]);
        conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
        view
    }

    fn take_result(&mut self, plan: &mut Plan, run: &Run, variable: Text, buffer: usize) {
        let routine = self.import(MODULE, "fortlift_loop_result");
        plan.statement(text![
            "call ",
            routine,
            "(",
            variable,
            ", ",
            run.address(buffer),
            ", ",
            run.item_bytes(buffer),
            ")"
        ]);
    }

    fn iteration_view(&mut self, plan: &mut Plan, run: &Run, address: Text, element: Type) -> View {
        let view = self.new_view(plan);
        let bytes = self.program.type_layout(element, None).map_or(0, |layout| layout.size as i64);
        self.loop_call(plan, run, "view", [text![&view], address, long(bytes), long(run.offload.keeps_bounds.into())]);
        view
    }
}
