//! What `-gpu=check` needs in the IR: the user's place on each access and barrier, and marks around parallel loops.

use fortlift_abi::check::{UNCHECKED_SITE, mark};
use fortlift_backend::ir::{Opcode, Value, site_text};
use fortlift_diagnostics::Span;
use fortlift_sema::{Expr, Intrinsic};
use inkwell::values::AsValueRef;

use crate::data::View;
use crate::ir::Val;
use crate::lowerer::{Lowered, Lowerer};

/// Data that an open statement names. The accesses to it are made later, and found from its address.
pub struct Named<'c> {
    expr: &'c Expr,
    address: Value,
    site: String,
}

fn handle(value: impl AsValueRef) -> Value {
    // SAFETY: lowering erases no value, and no handle outlasts it.
    unsafe { Value::from_raw(value.as_value_ref()) }
}

impl<'c> Lowerer<'c> {
    /// The data that an expression names. Any other expression is evaluated into a temporary.
    pub fn designate(&mut self, expr: &'c Expr) -> Lowered<View<'c>> {
        let view = self.view_of(expr)?;
        if self.program.checked {
            self.note_named(expr, handle(view.address));
        }
        Ok(view)
    }

    fn note_named(&mut self, expr: &'c Expr, address: Value) {
        // The whole, and its descriptor, are only a way to the part.
        self.frame.named.retain(|named| expr.base().is_none_or(|base| !std::ptr::eq(base, named.expr)));
        let span = std::iter::successors(Some(expr), |it| it.base()).map(|it| it.span).find(|span| !span.is_none());
        let is_common = !address.base().is(Opcode::LLVMAlloca) && address != address.ty().zero();
        if let Some(span) = span.filter(|_| is_common && expr.root().is_some()) {
            self.frame.named.push(Named { expr, address, site: site_text(&self.place(span), &self.map.text(span)) });
        }
    }

    /// Generates a statement, and then tells its accesses where they are.
    pub fn with_sites<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> T {
        let describe = |l: &Self| l.frame.named.iter().rev().for_each(|it| it.address.describe_accesses(&it.site));
        // So far, all are those of the constructs around it.
        describe(self);
        let outer = self.frame.named.len();
        let result = generate(self);
        describe(self);
        self.frame.named.truncate(outer);
        result
    }

    /// Returns the value of the scalar `source`, for [`Intrinsic::UncheckedRead`].
    pub fn read_unchecked(&mut self, source: &'c Expr) -> Lowered<Val<'c>> {
        let outer_count = self.frame.named.len();
        let value = self.value(source)?;
        for named in self.frame.named.drain(outer_count..) {
            named.address.describe_accesses(UNCHECKED_SITE);
        }
        Ok(value)
    }

    /// Gives the last instruction the place of the user's statement in hand, if there is one.
    pub fn place_last_instruction(&self) {
        let last = self.ir.current_block().get_last_instruction().filter(|_| self.program.checked);
        if let Some((last, place)) = last.zip(self.map.place(self.frame.span)) {
            handle(last).set_site(0, &site_text(&place, ""));
        }
    }

    fn call_mark(&self, name: &str, args: &[Val<'c>]) {
        let ir = self.ir;
        ir.call(ir.entry_of(ir.declare(name, ir.type_of_call(None, args), &["nounwind"])), None, args);
    }

    /// A `return` before the end says that the thread means to miss the kernel's barriers.
    pub fn mark_return(&self, statement: Span) {
        if self.program.checked && self.frame.kernel_end.is_some_and(|last| last != statement) {
            self.call_mark(mark::RETURN, &[]);
        }
    }

    pub fn mark(&mut self, which: Intrinsic, args: &'c [Option<Expr>]) -> Lowered {
        match (which, args) {
            (Intrinsic::BeginLoop, [Some(team)]) => {
                let team = self.value(team)?;
                self.call_mark(mark::BEGIN_LOOP, &[team]);
                self.place_last_instruction();
            }
            (Intrinsic::Private, [Some(team), Some(first), Some(bytes)]) => {
                let args = [self.value(team)?, self.view_of(first)?.address, self.long(bytes)?];
                self.call_mark(mark::PRIVATE, &args);
            }
            (Intrinsic::Iteration, _) => self.call_mark(mark::ITERATION, &[]),
            _ => self.call_mark(mark::END_LOOP, &[]),
        }
        Ok(())
    }
}
