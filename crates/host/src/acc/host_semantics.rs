//! The parts of Fortran's semantics in a compute construct that the host carries out.

use fortlift_abi::acc::Construct;
use fortlift_diagnostics::Span;
use fortlift_outline::{HostExecution, Preparation};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use crate::expressions::Access;
use crate::generator::Generator;
use crate::plan::{Action, Plan};
use crate::spelling::long;

impl Generator<'_> {
    /// Emits what precedes the data clauses of the construct at `head`, whose open region is `region`.
    pub(super) fn emit_prologue(&mut self, plan: &mut Plan, head: Span, region: &str) {
        for preparation in self.offloads.prologue(head) {
            match preparation {
                Preparation::Fetch { variable, value } | Preparation::Evaluate { variable, value } => {
                    let mut conditions = Vec::new();
                    self.add_safety_conditions(plan, value, &mut conditions);
                    let first = plan.actions.len();
                    if matches!(preparation, Preparation::Fetch { .. }) {
                        self.fetch(plan, variable, value, region);
                    } else {
                        let (value, holder) = (self.value(plan, value), self.holder(plan, variable, 0));
                        plan.statement(text![&holder, " = ", value]);
                        self.acc.views.extend(variable.root().map(|id| (id, holder)));
                    }
                    conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
                    if variable.ty.is_numeric() {
                        let holder = self.text_for(plan, variable, Access::Name);
                        plan.actions.insert(first, Action::Statement(text![holder, " = 0"]));
                    }
                }
                Preparation::Reallocate { at, target, bounds, guards } => {
                    let mut own = Plan::default();
                    self.reallocate_target(&mut own, target, bounds, *at);
                    let operands = bounds.iter().flat_map(|dim| [&dim.lower, &dim.upper]);
                    let mut conditions = Vec::new();
                    for guard in guards {
                        conditions.push(self.value(plan, guard));
                    }
                    self.existence(plan, target, false, &mut conditions);
                    operands.for_each(|operand| self.existence(plan, operand, true, &mut conditions));
                    let first = plan.actions.len();
                    plan.push(Action::Block(Box::new(own)));
                    conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
                }
            }
        }
    }

    /// Allocates `target` with `bounds`, unless it has their extents already.
    fn reallocate_target(&mut self, plan: &mut Plan, target: &Expr, bounds: &[Bounds], site: Span) {
        let (object, shape) = (self.text_for(plan, target, Access::Name), self.new_view(plan));
        plan.statement(text![&shape, "%rank = ", long(bounds.len() as i64)]);
        let mut differences = Vec::new();
        for (dim, Bounds { lower, upper }) in (1..).zip(bounds) {
            let [low, high] = ["lower", "upper"].map(|field| text![&shape, format!("%{field}({dim})")]);
            let (lower, upper) = (self.value(plan, lower), self.value(plan, upper));
            plan.statement(text![&low, " = ", lower]);
            plan.statement(text![&high, " = ", upper]);
            let extent = text![self.intrinsic("max"), "(", high, " - ", low, " + 1, 0_8)"];
            differences.push(text![self.intrinsic("size"), "(", &object, format!(", {dim}, 8) /= "), extent]);
        }
        let is_allocated = text![self.intrinsic("allocated"), "(", &object, ")"];
        if !differences.is_empty() {
            let release = text!["if (", Text::join(differences, " .or. "), ") deallocate(", &object, ")"];
            plan.push(Action::If(is_allocated.clone(), vec![Action::Statement(release)]));
        }
        let first = plan.actions.len();
        self.fit(plan, target, &shape, site);
        plan.guard_from(first, text![".not. ", is_allocated]);
    }

    /// Emits the comparison of [`Intrinsic::Conform`], and returns the text of its value.
    pub(crate) fn check_conformance(&mut self, plan: &mut Plan, args: &[Option<Expr>]) -> Text {
        let [Some(last), Some(other), Some(operand)] = args else { return Text::new() };
        let (last, other, max) = (self.value(plan, last), self.value(plan, other), self.intrinsic("max"));
        let [expected, actual] = [&last, &other].map(|value| text![&max, "(-1_8, 0_8 + (", value, "))"]);
        let name = operand.value().and_then(|name| self.literal(operand.ty, name)).unwrap_or_default();
        let first = plan.actions.len();
        self.kernel_call(plan, "nonconforming", [expected.clone(), actual.clone(), name, self.site(operand.span)]);
        plan.guard_from(first, text![expected, " /= ", actual]);
        last
    }

    /// Leaves a `do concurrent` loop to the host, between the updates that keep any device copies current.
    pub(super) fn run_on_host(&mut self, stmt: &Stmt, acc: &Acc, updates: &HostExecution) {
        let before = self.standalone(Construct::Update, &updates.before, stmt.head);
        self.rewriter.insert_before(stmt.head, before);
        self.statements(&acc.body);
        let after = self.standalone(Construct::Update, &updates.after, stmt.head);
        self.rewriter.insert_after(stmt.span, after);
    }
}
