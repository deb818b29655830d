//! The directives that choose devices, and calls of the module `openacc`.

use fortlift_abi::acc::{ANY_DEVICE, Construct, Target};
use fortlift_diagnostics::Span;
use fortlift_offload::acc::{DataAction, DataItem, Directive, Kind};
use fortlift_sema::*;

use crate::generator::Generator;
use crate::plan::Plan;
use crate::spelling::long;

/// Starts the name of each specific procedure of the module `openacc`.
pub(super) const LIBRARY_PREFIX: &str = "fortlift_acc_";

impl Generator<'_> {
    /// Tells the runtime, before `main`, what the file was compiled for. The host is only a main program's to choose.
    pub(crate) fn register_target(&mut self, plan: &mut Plan) {
        let (target, has_main) =
            (self.options.acc_target, self.program.scopes.iter().any(|it| it.kind == ScopeKind::Program));
        if target != Target::Gpu && (target != Target::Host || has_main) {
            plan.statement(self.region_call("target", [long(target as i64)]));
        }
    }

    /// `init`, `set` and `shutdown`. They do nothing for other makers' devices.
    pub(super) fn device_directive(&mut self, head: Span, directive: &Directive<Expr>) {
        let mut plan = Plan::default();
        let condition = directive.condition.as_ref().map(|condition| self.value(&mut plan, condition));
        let first = plan.actions.len();
        let kinds = directive.device_kinds().unwrap_or_else(|name| {
            let help = "choose `nvidia`, `host`, `multicore` or `default`";
            self.unsupported(head, format!("the device type `{name}`"), help);
            Vec::new()
        });
        let number = self.long_value(&mut plan, directive.device_num.as_ref(), ANY_DEVICE);
        for kind in kinds {
            self.note_caller(&mut plan, head);
            plan.statement(
                self.region_call(&format!("device_{}", directive.kind.name()), [long(kind), number.clone()]),
            );
        }
        if let Some(queue) = &directive.default_async {
            let queue = self.long_value(&mut plan, Some(queue), 0);
            self.note_caller(&mut plan, head);
            plan.statement(self.region_call("default_queue", [queue]));
        }
        condition.into_iter().for_each(|condition| plan.guard_from(first, condition));
        let text = self.emit(plan);
        self.rewriter.insert_before(head, text);
    }

    fn note_caller(&mut self, plan: &mut Plan, at: Span) {
        let arguments = [self.site(at), self.function_name()];
        plan.statement(self.region_call("calling", arguments));
    }

    /// Gives the library the place of a call, for its messages. True if the call has become a directive, as those
    /// that take a pointer itself must.
    pub(crate) fn library_call(&mut self, stmt: &Stmt) -> bool {
        let StmtKind::Call(call) = &stmt.kind else { return false };
        let routine = self.program[call.procedure].name.strip_prefix(LIBRARY_PREFIX);
        let Some(routine) = routine.filter(|_| !call.callee.is_none()) else { return false };
        let argument = |position: usize| call.args.get(position).cloned().flatten();
        let as_directive = match routine {
            "attach" => Some((Kind::EnterData, Construct::EnterData, DataAction::Attach)),
            "detach" | "detach_finalize" => Some((Kind::ExitData, Construct::ExitData, DataAction::Detach)),
            _ => None,
        };
        if let (Some((kind, construct, action)), Some(item)) = (as_directive, argument(0)) {
            let directive = Directive {
                data: vec![DataItem { action, item, zero: false, implicit: false, is_estimate: false }],
                queue: argument(1).map(Some),
                finalize: routine == "detach_finalize",
                ..Directive::new(kind)
            };
            let text = self.standalone(construct, &directive, stmt.head);
            self.rewriter.replace(stmt.head, text);
            return true;
        }
        let mut plan = Plan::default();
        self.note_caller(
            &mut plan,
            argument(0).map(|first| first.span).filter(|span| !span.is_none()).unwrap_or(stmt.head),
        );
        let is_data_routine =
            ["copyin", "create", "copyout", "delete", "update"].iter().any(|it| routine.starts_with(it));
        let is_section = |first: &Expr| first.rank > 0 && matches!(first.kind, ExprKind::Index { .. });
        if let Some(section) =
            argument(0).filter(|first| is_data_routine && is_section(first) && self.is_viewable(first))
        {
            let (mut conditions, label) = (Vec::new(), self.label(&section));
            self.existence(&mut plan, &section, false, &mut conditions);
            let first = plan.actions.len();
            self.check_bounds(&mut plan, None, &section, &label);
            conditions.into_iter().rev().for_each(|condition| plan.guard_from(first, condition));
        }
        let text = self.emit(plan);
        self.rewriter.insert_before(stmt.head, text);
        false
    }
}
