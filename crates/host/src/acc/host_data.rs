//! `host_data`. In its body, a temporary with the same bounds at the device's address stands for each variable.

use fortlift_abi::acc::{Construct, flag};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use super::{is_open, lines};
use crate::emit::call_with_descriptor;
use crate::generator::Generator;
use crate::plan::{Action, Indirect, Plan};
use crate::spelling::{deferred, dimensions, long};

/// The last extent of an assumed-size array.
const UNKNOWN_EXTENT: i64 = i32::MAX as i64;

impl Generator<'_> {
    /// The text for a variable of `host_data`.
    pub(crate) fn view_name(&self, expr: &Expr) -> Option<Text> {
        let ExprKind::Var(id) = expr.kind else { return None };
        self.acc.views.get(&id).map(|name| name.as_str().into())
    }

    pub(super) fn host_data(&mut self, stmt: &Stmt, acc: &Acc) {
        let (directive, mut plan, mut closing) = (&acc.directive, Plan::default(), Vec::new());
        let region = self.new_region(&mut plan);
        self.open_region(&mut plan, &region, Construct::HostData, directive, stmt.head);
        let mut names = Vec::new();
        for item in directive.data.iter().map(|data| &data.item) {
            let named = if let ExprKind::Index { base, .. } = &item.kind { base } else { item };
            let stands_for_it = |(view, original): &&(SymbolId, SymbolId)| {
                named.whole() == Some(*original) && (named.span.is_none() || self.program[*view].span == named.span)
            };
            if let Some((view, _)) = acc.views.iter().find(stands_for_it) {
                let flags = if directive.if_present { flag::IF_PRESENT } else { 0 };
                let Some(object) = self.stand_in(&mut plan, *view, named) else { continue };
                self.point_at_device(&mut plan, &region, &object.1, item, flags);
                if !object.1.is_pointer {
                    let rest = ("integer(8), intent(in) :: fl$more", long(0));
                    closing.push(call_with_descriptor("fortlift_region_unpoint", &object.1, "inout", rest, None));
                }
                names.push((*view, object.0));
            } else if !self.is_device(item) && named.whole().is_none() {
                let what = format!("`{}` in `use_device`", self.shown(item.span));
                self.unsupported(item.span, what, "name a whole variable or component");
            }
        }
        plan.statement(self.region_call("region_close", [text![&region]]));
        self.acc.views.extend(names);
        self.around(stmt, acc, plan, lines(closing));
    }

    /// Declares the temporary.
    fn stand_in(&mut self, plan: &mut Plan, view: SymbolId, named: &Expr) -> Option<(String, Indirect)> {
        let variable = self.variable(Some(view))?;
        let has_fixed_size = !matches!(variable.ty, Type::Class(_) | Type::Unlimited | Type::Assumed)
            && variable.length.as_ref().is_none_or(|length| length.constant().is_some());
        if !has_fixed_size || named.rank == ANY_RANK {
            let what = format!("`use_device` for `{}`, whose type, length or rank varies,", self.shown(named.span));
            self.unsupported(named.span, what, "pass it to a procedure with a plain array dummy, and use that");
            return None;
        }
        let attributes = match variable {
            Variable { allocatable: true, .. } => "allocatable, target",
            Variable { contiguous: true, .. } if named.rank > 0 => "pointer, contiguous",
            _ => "pointer",
        };
        let ty = self.dummy_type(variable, named.span);
        let name = self.temporary(plan, format!("{}, {attributes}", ty.text), &deferred(named.rank));
        Some((name.clone(), Indirect { object: name.into(), ty, rank: named.rank, is_pointer: !variable.allocatable }))
    }

    fn point_at_device(&mut self, plan: &mut Plan, region: &str, object: &Indirect, item: &Expr, flags: i64) {
        if object.is_pointer {
            plan.statement(text!["nullify(", &object.object, ")"]);
        }
        let (mut own, mut conditions) = (Plan::default(), Vec::new());
        self.existence(&mut own, item, true, &mut conditions);
        let first = own.actions.len();
        if self.is_viewable(item) {
            let label = self.label(item);
            self.check_bounds(&mut own, Some(region), item, &label);
        }
        let Some((section, array, sizing)) = self.item_views(&mut own, item) else { return };
        // The two may be one variable.
        let moved = self.new_view(&mut own);
        own.statement(text![&moved, " = ", &array]);
        let call =
            self.region_call("region_use", [text![region], long(flags | sizing), text![&section], text![&moved]]);
        own.push(Action::If(is_open(region), vec![Action::Statement(call)]));
        if self.is_assumed_size(item.base().unwrap_or(item)) {
            own.statement(text![&moved, format!("%upper({}) = ", object.rank), long(UNKNOWN_EXTENT - 1)]);
        }
        own.statement(text!["allocate(", &object.object, dimensions(object.rank, |_| "1".into()), ")"]);
        let rest = ("type(fl$view), intent(in) :: fl$more", text![&moved]);
        own.statement(call_with_descriptor("fortlift_region_point", object, "inout", rest, Some("fl$view")));
        conditions.into_iter().rev().for_each(|condition| own.guard_from(first, condition));
        plan.push(Action::Block(Box::new(own)));
    }
}
