//! OpenACC's directives. The routines that they call are declared in `modules/fortlift_regions.f90`.
//!
//! A directive stays in the text as a comment, and what it does is inserted beside it.

mod branches;
mod compute;
mod declare;
mod host_data;
mod host_semantics;
mod items;
mod library;
mod locals;
mod sections;

use std::collections::HashMap;

use fortlift_abi::acc::{ANY_DEVICE, Construct, queue};
use fortlift_diagnostics::Span;
use fortlift_offload::acc::{Directive, Kind};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use self::branches::Open;
use crate::generator::Generator;
use crate::plan::{Action, Plan};
use crate::spelling::long;

const MODULE: &str = "fortlift_regions";

#[derive(Default)]
pub(crate) struct State {
    /// The regions around the present statement, the outermost first.
    open: Vec<Open>,
    labels_tried: u32,
    /// Computed on first use.
    file_uses_openacc: Option<bool>,
    /// The temporary that stands for each device variable of a `host_data`, or for a scalar of a `kernels`.
    pub views: HashMap<SymbolId, String>,
}

fn is_open(region: &str) -> Text {
    format!("{region}%state /= 0").into()
}

impl Generator<'_> {
    pub(crate) fn acc_statement(&mut self, stmt: &Stmt, acc: &Acc) {
        let directive = &acc.directive;
        let construct = match directive.kind {
            Kind::Compute(_) if let Some(updates) = self.offloads.host_execution(stmt.head) => {
                return self.run_on_host(stmt, acc, updates);
            }
            Kind::Compute(_) | Kind::Combined(_) => return self.compute_construct(stmt, acc),
            Kind::Data => return self.data_construct(stmt, acc),
            Kind::HostData => return self.host_data(stmt, acc),
            Kind::Init | Kind::Set | Kind::Shutdown => return self.device_directive(stmt.head, directive),
            Kind::Loop | Kind::Atomic | Kind::Cache | Kind::Declare | Kind::Routine => {
                return self.statements(&acc.body);
            }
            Kind::EnterData => Construct::EnterData,
            Kind::ExitData => Construct::ExitData,
            Kind::Update => Construct::Update,
            Kind::Wait => Construct::Wait,
        };
        let text = self.standalone(construct, directive, stmt.head);
        self.rewriter.insert_before(stmt.head, text);
    }

    fn standalone(&mut self, construct: Construct, directive: &Directive<Expr>, head: Span) -> Text {
        let mut plan = Plan::default();
        let region = self.new_region(&mut plan);
        let first = self.open_region(&mut plan, &region, construct, directive, head);
        self.data_items(&mut plan, &region, directive);
        plan.statement(self.region_call("region_close", [text![&region]]));
        plan.guard_from(first, is_open(&region));
        self.emit(plan)
    }

    fn data_construct(&mut self, stmt: &Stmt, acc: &Acc) {
        let mut plan = Plan::default();
        let region = self.new_region(&mut plan);
        let closing = self.open_data(&mut plan, &region, &acc.directive, stmt.head);
        self.around(stmt, acc, plan, closing);
    }

    /// Maps the data of a region whose body runs on the host, and gives the statement that ends it.
    fn open_data(&mut self, plan: &mut Plan, region: &str, directive: &Directive<Expr>, head: Span) -> Text {
        let first = self.open_region(plan, region, Construct::Data, directive, head);
        self.data_items(plan, region, directive);
        plan.statement(self.region_call("region_settle", [text![region]]));
        plan.guard_from(first, is_open(region));
        self.region_call("region_close", [text![region]])
    }

    /// Puts a construct's body inside the block of `plan`.
    fn around(&mut self, stmt: &Stmt, acc: &Acc, plan: Plan, closing: Text) {
        let opening = self.emit_opening(plan);
        self.rewriter.insert_before(stmt.head, opening);
        self.acc.open.push(Open { span: stmt.span, labels: Some(labels_in(&acc.body)), closing: closing.clone() });
        self.statements(&acc.body);
        self.acc.open.pop();
        self.rewriter.insert_after(stmt.span, lines([closing, "end block".into()]));
    }

    fn compute_construct(&mut self, stmt: &Stmt, acc: &Acc) {
        let mut plan = Plan::default();
        let region = self.new_region(&mut plan);
        let first = self.open_region(&mut plan, &region, Construct::Compute, &acc.directive, stmt.head);
        plan.actions.insert(first, Action::Statement(text!["if (", is_open(&region), ") then"]));
        let outer_views = self.acc.views.clone();
        self.emit_prologue(&mut plan, stmt.head, &region);
        self.data_items(&mut plan, &region, &acc.directive);
        let mut launches = Plan::default();
        self.launch_kernels(&mut launches, stmt, acc, &region);
        self.acc.views = outer_views;
        plan.push(Action::Block(Box::new(launches)));
        plan.statement(self.region_call("region_close", [text![&region]]));
        plan.statement("else");
        if self.needs_device(&acc.body) {
            let site = self.site(stmt.head);
            plan.statement(self.region_call("region_needs_device", [site]));
            plan.statement("end if");
            let text = self.emit(plan);
            return self.rewriter.replace(stmt.span, text);
        }
        self.rewrite_host_fallback(stmt.head);
        let closing = self.keep_privates(&mut plan, acc);
        let opening = self.emit_opening(plan);
        self.rewriter.insert_before(stmt.head, opening);
        self.rewriter.insert_after(stmt.span, lines([closing, "end if\nend block".into()]));
    }

    /// On the host, a region's text would change the scalars of which its kernels have copies. Saves those that start
    /// with their value, and gives the statements that restore them.
    fn keep_privates(&mut self, plan: &mut Plan, acc: &Acc) -> Text {
        // There, one kernel may take a scalar by value, and a later one assign the host's.
        if acc.directive.kind == Kind::Compute(fortlift_offload::acc::Compute::Kernels) {
            return Text::lines(Vec::<String>::new());
        }
        let mut assigned = Vec::new();
        let mut copied: Vec<&Expr> = Vec::new();
        for stmt in &acc.body {
            stmt.walk(&mut |stmt| match &stmt.kind {
                StmtKind::Assign(target, _) => assigned.extend(target.root()),
                StmtKind::Acc(inner) => copied.extend(&inner.directive.firstprivate),
                _ => {}
            });
        }
        let mut restoring = Vec::new();
        for expr in copied.into_iter().filter(|expr| expr.rank == 0 && !matches!(expr.ty, Type::Character(_))) {
            let ExprKind::Var(id) = expr.kind else { continue };
            let is_plain = expr.ty.kind().is_some()
                && self.program.lookup(self.scope, &self.program[id].name) == Some(id)
                && self.variable(Some(id)).is_some_and(|it| !it.is_indirect() && !it.optional);
            if is_plain && assigned.contains(&id) {
                assigned.retain(|other| *other != id);
                let (name, saved) = (self.name_of(id), self.holder(plan, expr, 0));
                plan.statement(format!("{saved} = {name}"));
                restoring.push(format!("{name} = {saved}"));
            }
        }
        Text::lines(restoring)
    }

    /// The statements name something of CUDA Fortran's that the host cannot touch or call.
    fn needs_device(&self, block: &[Stmt]) -> bool {
        let program = self.program;
        let is_device_call =
            |call: &Call| program[call.procedure].procedure().is_some_and(|it| !it.runs_on.has_host_code());
        let is_device_intrinsic =
            |which: &Intrinsic| matches!(which.class(), IntrinsicClass::Device | IntrinsicClass::DeviceSubroutine);
        let mut is_device_part = |part: &Expr| match &part.kind {
            _ if part.span.is_none() => false,
            ExprKind::Call(call) => is_device_call(call),
            ExprKind::Intrinsic(which, _) => is_device_intrinsic(which),
            _ => self.is_device(part) && !program.is_use_device(part),
        };
        let mut found = false;
        for stmt in block {
            stmt.walk(&mut |stmt| {
                found |= stmt.exprs().into_iter().any(|expr| expr.any(&mut is_device_part));
                found |= match &stmt.kind {
                    StmtKind::Call(call) => is_device_call(call),
                    StmtKind::IntrinsicCall(which, _) => is_device_intrinsic(which),
                    _ => false,
                };
            });
        }
        found
    }

    fn region_call<const N: usize>(&mut self, routine: &str, arguments: [Text; N]) -> Text {
        text!["call ", self.import(MODULE, &format!("fortlift_{routine}")), "(", Text::join(arguments, ", "), ")"]
    }

    fn region_type(&mut self) -> String {
        format!("type({})", self.import(MODULE, "fortlift_region"))
    }

    fn new_region(&mut self, plan: &mut Plan) -> String {
        let declaration = self.region_type();
        self.temporary(plan, declaration, "")
    }

    /// Opens the region if its conditions allow, and waits as it asks. Gives the first action that needs it open.
    fn open_region(
        &mut self,
        plan: &mut Plan,
        region: &str,
        construct: Construct,
        directive: &Directive<Expr>,
        head: Span,
    ) -> usize {
        let mut conditions = Vec::new();
        conditions.extend(directive.condition.as_ref().map(|condition| text!["(", self.value(plan, condition), ")"]));
        conditions.extend(directive.on_host.as_ref().map(|on_host| match on_host {
            Some(condition) => text![".not. (", self.value(plan, condition), ")"],
            None => ".false.".into(),
        }));
        let first = plan.actions.len();
        let queue = match &directive.queue {
            Some(given) => self.long_value(plan, given.as_ref(), queue::NO_VALUE),
            None => long(queue::SYNCHRONOUS),
        };
        let arguments = [text![region], long(construct as i64), queue, self.site(head), self.function_name()];
        plan.statement(self.region_call("region_open", arguments));
        if !conditions.is_empty() {
            plan.guard_from(first, Text::join(conditions, " .and. "));
        }
        let first = plan.actions.len();
        if let Some(wait) = &directive.wait {
            let device = self.long_value(plan, wait.device.as_ref(), ANY_DEVICE);
            for awaited in wait.queues.iter().map(Some).chain(wait.queues.is_empty().then_some(None)) {
                let arguments =
                    [text![region], self.long_value(plan, awaited, 0), long(awaited.is_none().into()), device.clone()];
                plan.statement(self.region_call("region_wait", arguments));
            }
        }
        first
    }

    fn long_value(&mut self, plan: &mut Plan, given: Option<&Expr>, otherwise: i64) -> Text {
        given.map_or(long(otherwise), |given| text![self.intrinsic("int"), "(", self.value(plan, given), ", 8)"])
    }

    /// For the trace.
    fn function_name(&self) -> Text {
        let program = self.program;
        let in_main = program.enclosing(self.scope).any(|scope| program[scope].kind == ScopeKind::Program);
        let main = program.main_name.as_deref().filter(|_| in_main);
        let procedure = program.enclosing_procedure(self.scope).map(|id| program[id].name.as_str());
        Text::quoted(procedure.or(main).or(self.present_module()).unwrap_or("main").as_bytes())
    }
}

fn lines(items: impl IntoIterator<Item = Text>) -> Text {
    Text::lines(items.into_iter().filter(|item| !item.is_empty()))
}
