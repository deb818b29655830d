//! Launching the kernels of a compute construct. The routines are declared in `modules/fortlift_kernels.f90`.

use fortlift_offload::acc::{Compute, Kind};
use fortlift_offload::{Outlook, UNKNOWN_TRIPS};
use fortlift_outline::{Argument, Gangs, RegionKernel, Stage, Trips};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::offload::{Run, buffer_table, words};
use crate::plan::{Action, Plan, View};
use crate::spelling::long;

const MODULE: &str = "fortlift_kernels";

struct Launching<'a> {
    region: &'a str,
    /// Those that are still to come.
    kernels: std::slice::Iter<'a, RegionKernel>,
    /// A scalar that goes by value stands for a copy, so one that is on the device already counts.
    copies_scalars: bool,
}

impl Generator<'_> {
    /// `region` names an open region, whose data is mapped.
    pub(super) fn launch_kernels(&mut self, plan: &mut Plan, stmt: &Stmt, acc: &Acc, region: &str) {
        self.check_reaches(plan, stmt, region);
        let kernels = self.offloads.region(stmt.head).iter();
        let copies_scalars = acc.directive.kind == Kind::Compute(Compute::Kernels);
        self.steps(plan, &acc.body, &mut Launching { region, kernels, copies_scalars });
    }

    /// The inner constructs, and the loops around them that the host runs.
    fn steps(&mut self, plan: &mut Plan, steps: &[Stmt], launching: &mut Launching) {
        let outer = self.acc.views.clone();
        for step in steps {
            match &step.kind {
                StmtKind::Acc(inner) => self.inner_construct(plan, inner, launching),
                StmtKind::Assign(own, scalar) => self.fetch(plan, own, scalar, launching.region),
                StmtKind::Do(looped) => self.host_loop(plan, looped, launching),
                StmtKind::If(arms) => {
                    for (condition, jump) in arms.iter().filter_map(|arm| arm.guard.as_ref().zip(arm.body.first())) {
                        let jump = if matches!(jump.kind, StmtKind::Cycle(_)) { "cycle" } else { "exit" };
                        let condition = self.value(plan, condition);
                        plan.statement(text!["if (", condition, ") ", jump]);
                    }
                }
                _ => {}
            }
        }
        self.acc.views = outer;
    }

    fn inner_construct(&mut self, plan: &mut Plan, inner: &Acc, launching: &mut Launching) {
        let Some(kernel) = launching.kernels.next() else { return };
        let (mut own, outer) = (Plan::default(), self.acc.views.clone());
        for item in inner.directive.firstprivate.iter().filter(|item| item.rank == 0 && launching.copies_scalars) {
            if matches!(item.kind, ExprKind::Var(id) if !outer.contains_key(&id)) {
                self.fetch(&mut own, item, item, launching.region);
            }
        }
        self.launch_kernel(&mut own, kernel, launching.region);
        self.acc.views = outer;
        plan.push(Action::Block(Box::new(own)));
    }

    fn host_loop(&mut self, plan: &mut Plan, looped: &Do, launching: &mut Launching) {
        let (mut opening, outer) = (text!["do"], self.acc.views.clone());
        if let DoControl::Counted(range) = &looped.control {
            let trips = Trips { start: range.start.clone(), end: range.end.clone(), step: range.step.clone() };
            // The index is private to the region.
            let (limits, ty) = (self.range_of(plan, &trips), self.variable(Some(range.variable)).map(|it| it.ty));
            let ty = self.type_text(ty.unwrap_or(range.start.ty), range.start.span);
            let index = self.temporary(plan, ty, "");
            opening = text!["do ", &index, " = ", Text::join(limits, ", ")];
            self.acc.views.insert(range.variable, index);
        }
        plan.statement(opening);
        self.steps(plan, &looped.body, launching);
        plan.statement("end do");
        self.acc.views = outer;
    }

    /// Makes the variable `own` stand for the value of `scalar`: the device's if it is present, and else the host's.
    pub(super) fn fetch(&mut self, plan: &mut Plan, own: &Expr, scalar: &Expr, region: &str) {
        let (from, to) = (self.text_for(plan, scalar, Access::Name), self.holder(plan, scalar, 0));
        let bytes = self.program.type_layout(scalar.ty, None).map_or(0, |layout| layout.size as i64);
        self.kernel_call(plan, "fetch", [text![region], text![&to], from, long(bytes)]);
        self.acc.views.extend(own.root().map(|id| (id, to)));
    }

    fn check_reaches(&mut self, plan: &mut Plan, stmt: &Stmt, region: &str) {
        let (reaches, start) = (self.offloads.reaches(stmt.head), plan.actions.len());
        for group in reaches.chunk_by(|one, other| one.array == other.array) {
            let mut conditions = Vec::new();
            self.existence(plan, &group[0].array, true, &mut conditions);
            let first = plan.actions.len();
            let viewable = Some(&group[0].array).filter(|array| self.is_viewable(array));
            let Some((_, array, _)) = viewable.and_then(|array| self.item_views(plan, array)) else { continue };
            let array = self.open_last_extent(plan, &group[0].array, array);
            for reach in group {
                let first = plan.actions.len();
                let subscripts = words(reach.subscripts.iter().map(|subscript| self.value(plan, subscript)));
                let site = self.site(if reach.at.is_none() { stmt.head } else { reach.at });
                self.kernel_call(plan, "reach", [text![region], text![&array], subscripts, site]);
                for proviso in reach.provisos.iter().rev() {
                    let proviso = self.value(plan, proviso);
                    plan.guard_from(first, text![proviso, " >= 0"]);
                }
            }
            conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
        }
        if plan.actions.len() > start {
            plan.guard_from(start, format!("{region}%has_parts /= 0").into());
        }
    }

    fn launch_kernel(&mut self, plan: &mut Plan, kernel: &RegionKernel, region: &str) {
        let offload = &kernel.offload;
        let mut run = self.describe_run(plan, offload);
        run.region = Some(region);
        plan.statement(format!("{}%stream = {region}%stream", run.nest));
        self.plan_gangs(plan, &run, (kernel.outlook, &kernel.gangs), &kernel.shapes);
        self.finish_run(plan, run);
    }

    /// `shapes` are as in a [`RegionKernel`].
    pub(crate) fn plan_gangs(
        &mut self,
        plan: &mut Plan,
        run: &Run,
        (outlook, gangs): (Outlook, &Gangs),
        shapes: &[(usize, Vec<Trips>)],
    ) {
        let (offload, demand) = (run.offload, self.demand(plan, outlook, gangs));
        let table = self.temporary(plan, "integer(8)", &format!("(0:{})", 2 * offload.buffers.len()));
        plan.statement(text![&table, " = ", buffer_table(offload)]);
        for (buffer, shape) in shapes {
            self.count_trips(plan, "size", format!("{table}({})", 2 * buffer + 2), shape);
        }
        let (work, name) = (long(offload.main.work.to_bits().into()), self.kernel_text(&offload.main));
        self.kernel_call(
            plan,
            "plan",
            [text![&run.nest], text![demand], work, text![table], text![&run.addresses], name],
        );
    }

    /// Declares and fills what the runtime chooses the geometry from.
    fn demand(&mut self, plan: &mut Plan, outlook: Outlook, gangs: &Gangs) -> String {
        let declaration = format!("type({})", self.import(MODULE, "fortlift_demand"));
        let demand = self.temporary(plan, declaration, "");
        plan.statement(text![&demand, "%outlook = ", long(outlook.to_bits())]);
        let along = gangs.num_gangs.iter().zip(1..).map(|(size, axis)| (format!("gangs({axis})"), size));
        for (field, size) in
            along.chain([("workers".into(), &gangs.num_workers), ("lanes".into(), &gangs.vector_length)])
        {
            if let Some(size) = size {
                let size = self.value(plan, size);
                plan.statement(text![format!("{demand}%{field} = "), size]);
            }
        }
        for found in &gangs.loops {
            let most = match found.axis {
                Some(axis) => format!("{demand}%gang_trips({}, {})", found.team as usize + 1, axis + 1),
                None => format!("{demand}%inner_trips"),
            };
            match &found.trips {
                Some(trips) => self.count_trips(plan, "trips", most, trips),
                None => plan.statement(text![most, " = ", long(UNKNOWN_TRIPS)]),
            }
        }
        demand
    }

    /// Tells `routine` some ranges, unless they name something that does not exist.
    fn count_trips(&mut self, plan: &mut Plan, routine: &str, variable: String, ranges: &[Trips]) {
        let mut conditions = Vec::new();
        for limit in ranges.iter().flat_map(|trips| [&trips.start, &trips.end].into_iter().chain(&trips.step)) {
            self.add_safety_conditions(plan, limit, &mut conditions);
        }
        let first = plan.actions.len();
        let limits = words(ranges.iter().flat_map(|trips| self.range_of(plan, trips)));
        self.kernel_call(plan, routine, [text![variable], long(ranges.len() as i64), limits]);
        conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
    }

    /// Makes a view of host data describe what the kernel gets in its place.
    pub(crate) fn move_to_device(&mut self, plan: &mut Plan, run: &Run, argument: &Argument, data: &Expr, view: &View) {
        match argument {
            Argument::Snapshot(_, _, buffer) => {
                self.kernel_call(plan, "snapshot", [text![&run.nest], text![view], run.address(*buffer)]);
            }
            _ => {
                let name = Text::quoted(self.designator_name(data).as_bytes());
                self.kernel_call(plan, "find", [text![run.region.unwrap_or_default()], text![view], name]);
            }
        }
    }

    /// Its text, or else its last name.
    fn designator_name(&self, data: &Expr) -> String {
        let named = data.last_name().filter(|_| data.span.is_none());
        named.map_or_else(|| self.shown(data.span), |id| self.program[id].name.clone())
    }

    pub(crate) fn launch_in_region(&mut self, plan: &mut Plan, run: &Run, stage: &Stage) {
        let arguments = [text![&run.nest], text![run.region.unwrap_or_default()], self.kernel_text(stage)];
        self.kernel_call(plan, "launch", arguments);
    }

    pub(super) fn kernel_call<const N: usize>(&mut self, plan: &mut Plan, routine: &str, arguments: [Text; N]) {
        let routine = self.import(MODULE, &format!("fortlift_kernel_{routine}"));
        plan.statement(text!["call ", routine, "(", Text::join(arguments, ", "), ")"]);
    }
}
