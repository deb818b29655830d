//! What one statement reads and writes.

use fortlift_diagnostics::Span;
use fortlift_sema::*;

use crate::build::variable;
use crate::callees::may_write_argument;
use crate::places::{is_on_device, selectors};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Reads,
    Writes,
    /// As a loop's index.
    Counts,
    /// To a routine that may read it, write it or both.
    Lends,
    Atomic,
}

/// The designators in a statement's own expressions, in the order of their use.
pub fn accesses(program: &Program, stmt: &Stmt) -> Vec<(Access, Expr)> {
    let mut survey = Survey { program, found: Vec::new() };
    match &stmt.kind {
        StmtKind::Assign(target, value) => {
            survey.value(value);
            survey.place(Access::Writes, target);
        }
        StmtKind::PointerAssign { pointer, target, .. } => {
            stmt.exprs().into_iter().for_each(|expr| survey.value(expr));
            survey.place(Access::Lends, target);
            survey.place(Access::Lends, pointer);
        }
        StmtKind::Call(call) => survey.call(call),
        StmtKind::IntrinsicCall(which, args) => survey.intrinsic(*which, args),
        StmtKind::Do(looped) => match &looped.control {
            DoControl::Counted(range) => survey.range(range),
            DoControl::Concurrent(header) => survey.concurrent(header),
            DoControl::While(condition) => survey.value(condition),
            DoControl::Forever => {}
        },
        StmtKind::Forall(header, _) => survey.concurrent(header),
        StmtKind::Io(io) => {
            io.controls.iter().flat_map(|(_, value)| value).for_each(|value| survey.value(value));
            survey.items(&io.items);
        }
        StmtKind::Allocate(allocate) => {
            let objects: Vec<_> = allocate.objects.iter().map(|allocation| &allocation.object).collect();
            survey.allocation(stmt, &objects, [allocate.stat.as_ref(), allocate.errmsg.as_ref()]);
        }
        StmtKind::Deallocate { objects, stat, errmsg } => {
            survey.allocation(stmt, &objects.iter().collect::<Vec<_>>(), [stat.as_deref(), errmsg.as_deref()]);
        }
        StmtKind::Nullify(pointers) => pointers.iter().for_each(|pointer| survey.place(Access::Lends, pointer)),
        StmtKind::Launch(call, _) => {
            stmt.exprs().into_iter().for_each(|expr| survey.value(expr));
            survey.call(call);
        }
        StmtKind::Block(scope, _) => {
            let declared = program[*scope].declared.iter().filter_map(|id| program[*id].variable());
            let locals = declared.filter(|variable| variable.role == Role::Plain);
            locals.flat_map(Variable::specification).for_each(|expr| survey.value(expr));
        }
        // A store to an associate name is attributed to its selector by `changes_in`.
        StmtKind::Associate(..)
        | StmtKind::SelectDynamic(..)
        | StmtKind::If(_)
        | StmtKind::SelectCase(..)
        | StmtKind::Where(_)
        | StmtKind::Continue
        | StmtKind::Cycle(_)
        | StmtKind::Exit(_)
        | StmtKind::Goto(_)
        | StmtKind::ComputedGoto(..)
        | StmtKind::ArithmeticIf(..)
        | StmtKind::Return
        | StmtKind::Stop { .. }
        | StmtKind::KernelLoop(_)
        | StmtKind::Acc(_)
        | StmtKind::Opaque(_) => stmt.exprs().into_iter().for_each(|expr| survey.value(expr)),
    }
    survey.found
}

pub fn accesses_of(program: &Program, expr: &Expr) -> Vec<(Access, Expr)> {
    let mut survey = Survey { program, found: Vec::new() };
    survey.value(expr);
    survey.found
}

struct Survey<'a> {
    program: &'a Program,
    found: Vec<(Access, Expr)>,
}

impl Survey<'_> {
    fn value(&mut self, expr: &Expr) {
        self.place(Access::Reads, expr);
    }

    fn place(&mut self, access: Access, expr: &Expr) {
        match &expr.kind {
            _ if expr.root().is_some() => {
                selectors(expr).into_iter().for_each(|selector| self.value(selector));
                self.found.push((access, expr.clone()));
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Intrinsic(which, args) => self.intrinsic(*which, args),
            ExprKind::Array { items, .. } => self.items(items),
            _ => expr.children().into_iter().for_each(|child| self.value(child)),
        }
    }

    fn call(&mut self, call: &Call) {
        let program = self.program;
        let callee = program[call.procedure].procedure();
        let is_openacc = callee.is_some_and(|callee| callee.routine.is_some());
        let is_known = program.effects.contains_key(&call.procedure);
        let access = |position: usize, arg: &Expr| {
            let dummy = callee.and_then(|callee| program[*callee.dummies.get(position)?].variable());
            // A `!$cuf` loop gives each thread its own copy of a host array or structure.
            let is_copy = !is_openacc && !is_on_device(program, arg) && (arg.rank > 0 || arg.base().is_some());
            match dummy.and_then(|dummy| if dummy.value { Some(Intent::In) } else { dummy.intent }) {
                Some(Intent::Out) => Access::Writes,
                Some(Intent::In) if dummy.is_some_and(|dummy| !dummy.pointer) => Access::Reads,
                _ if !may_write_argument(program, call, position) => Access::Reads,
                None if is_copy && !is_known => Access::Reads,
                _ => Access::Lends,
            }
        };
        let args = call.args.iter().enumerate().filter_map(|(position, arg)| Some((position, arg.as_ref()?)));
        let mut args: Vec<(Access, &Expr)> = args.map(|(position, arg)| (access(position, arg), arg)).collect();
        args.sort_by_key(|(access, _)| *access != Access::Reads);
        args.into_iter().for_each(|(access, arg)| self.place(access, arg));
    }

    fn intrinsic(&mut self, which: Intrinsic, args: &[Option<Expr>]) {
        use Intrinsic::*;
        for (position, arg) in args.iter().enumerate() {
            let Some(arg) = arg else { continue };
            match (which, position) {
                (AtomicAdd | AtomicSub | AtomicMax | AtomicMin | AtomicExch | AtomicCas, 0)
                | (AtomicAnd | AtomicOr | AtomicXor | AtomicInc | AtomicDec, 0) => self.place(Access::Atomic, arg),
                (Stwb | Stcg | Stcs | Stwt | Loc | CLoc | CDevloc, 0) | (Mvbits, 3) => self.place(Access::Lends, arg),
                (MoveAlloc, _) | (CFPointer, 1) => self.place(Access::Lends, arg),
                (MatchAllSync, 2) => self.place(Access::Writes, arg),
                (_, 0) if which.class() == IntrinsicClass::Inquiry && arg.root().is_some() => {
                    selectors(arg).into_iter().for_each(|selector| self.value(selector));
                }
                _ => self.value(arg),
            }
        }
    }

    fn range(&mut self, range: &Range) {
        range.operands().into_iter().for_each(|limit| self.value(limit));
        self.found.push((Access::Counts, variable(self.program, range.variable, Span::NONE)));
    }

    fn concurrent(&mut self, header: &Concurrent) {
        header.ranges.iter().for_each(|range| self.range(range));
        header.mask.iter().for_each(|mask| self.value(mask));
    }

    fn items(&mut self, items: &[Item]) {
        for item in items {
            match item {
                Item::Expr(expr) => self.value(expr),
                Item::Loop(range, inner) => {
                    self.range(range);
                    self.items(inner);
                }
            }
        }
    }

    fn allocation(&mut self, stmt: &Stmt, objects: &[&Expr], [stat, errmsg]: [Option<&Expr>; 2]) {
        for expr in stmt.exprs() {
            let is_expr = |other: &Expr| std::ptr::eq(other, expr);
            let access = match () {
                _ if stat.is_some_and(is_expr) => Access::Writes,
                _ if errmsg.is_some_and(is_expr) || objects.iter().any(|object| is_expr(object)) => Access::Lends,
                _ => Access::Reads,
            };
            self.place(access, expr);
        }
    }
}
