//! Chevrons, on a launch and on a `!$cuf` loop.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::codes::sema::{ARGUMENT_MISMATCH, BAD_DECLARATION, NOT_A_KERNEL};
use fortlift_syntax::ast::{self, Arg, ArgValue};

use super::acc_clauses::operator;
use super::calls::Purpose;
use super::judgement::argument_exprs;
use super::{Analyser, Checked, fault};
use crate::*;

impl<'a> Analyser<'a> {
    pub(super) fn launch(&mut self, callee: &ast::Expr, chevrons: &ast::Chevrons, args: &[Arg]) -> Checked<StmtKind> {
        let call = match self.subroutine_call(callee, args, Purpose::Launch)? {
            StmtKind::Call(call) if self.program[call.procedure].procedure().is_some_and(|p| p.runs_on.is_kernel()) => {
                call
            }
            other => {
                let title = format!("`{}` is not known to be a kernel", self.text(callee.span));
                let help = "declare it `attributes(global)`, and make that visible here by `use` or an interface block";
                let fix = if let StmtKind::Call(call) = other {
                    self.program.targets_fix(call.procedure, "global")
                } else {
                    None
                };
                return Err(Box::new(fault(NOT_A_KERNEL, callee.span, title, help).fixed_by(fix)));
            }
        };
        let cooperative =
            self.program[call.procedure].procedure().is_some_and(|p| p.runs_on == RunsOn::CooperativeKernel);
        let mut values = [None, None, None, None];
        for (position, arg) in chevrons.args.iter().enumerate() {
            let position = match &arg.keyword {
                Some(keyword) if keyword.text == "stream" => 3,
                Some(_) => values.len(),
                None => position,
            };
            if position == 0 && matches!(arg.value, ArgValue::Star) && cooperative {
                values[0] = Some(Expr::integer(Launch::FULL_GRID, 4));
                continue;
            }
            let (Some(slot @ None), ArgValue::Expr(value)) = (values.get_mut(position), &arg.value) else {
                return Err(bad_chevrons(arg.span));
            };
            *slot = Some(if position < 2 { self.launch_size(value)? } else { self.integer(value)? });
        }
        let [Some(grid), Some(block), shared_bytes, stream] = values else { return Err(bad_chevrons(chevrons.span)) };
        Ok(StmtKind::Launch(call, Box::new(Launch { grid, block, shared_bytes, stream, chevrons: chevrons.span })))
    }

    /// An integer or a `dim3`.
    fn launch_size(&mut self, size: &ast::Expr) -> Checked<Expr> {
        let size = self.expr(size)?;
        match size.ty {
            Type::Integer(_) => self.scalar(size),
            Type::Derived(ty) if self.program[ty].name == "dim3" => self.scalar(size),
            _ => Err(self.wrong_type(&size, "an integer or a type(dim3)")),
        }
    }

    pub(super) fn kernel_loop(
        &mut self,
        directive: &ast::KernelDirective,
        nest: &'a ast::Stmt,
        head: Span,
    ) -> StmtKind {
        if self.program.runs_on(self.scope).has_device_code() || self.in_kernel_loop {
            let help = "remove the directive, or move the loop to host code";
            self.diagnostics.push(*fault(UNSUPPORTED, head, "a kernel loop cannot be in device code", help));
        }
        self.declare_limit_functions(directive, nest);
        let was = std::mem::replace(&mut self.in_kernel_loop, true);
        let nest = self.statement(nest).unwrap_or(Stmt::new(StmtKind::Continue, head));
        self.in_kernel_loop = was;
        match self.kernel_directive(directive, nest) {
            Ok(kernel) => StmtKind::KernelLoop(Box::new(kernel)),
            Err(fault) => {
                self.diagnostics.push(*fault);
                StmtKind::Opaque(Vec::new())
            }
        }
    }

    /// Analyses the limits of the loops that become the grid as host code, which evaluates them. A name that has only a
    /// type then becomes an external function, as it cannot in device code.
    fn declare_limit_functions(&mut self, directive: &ast::KernelDirective, nest: &ast::Stmt) {
        let diagnostic_count = self.diagnostics.len();
        let depth = directive.depth.as_ref().and_then(|depth| self.constant_integer(depth).ok()).unwrap_or(1);
        let mut loops = vec![nest];
        for _ in 0..depth {
            let Some(ast::StmtKind::Do(looped)) = loops.first().map(|stmt| &stmt.kind) else { break };
            if let ast::DoControl::Counted(control) = &looped.control {
                // The analysis of the whole nest reports any error.
                [&control.start, &control.end]
                    .into_iter()
                    .chain(&control.step)
                    .for_each(|limit| _ = self.operand(limit));
            }
            loops = looped.body.iter().filter(|stmt| matches!(stmt.kind, ast::StmtKind::Do(_))).collect();
        }
        self.diagnostics.truncate(diagnostic_count);
    }

    fn kernel_directive(&mut self, directive: &ast::KernelDirective, nest: Stmt) -> Checked<KernelLoop> {
        let mut sizes = |sizes: &[Option<ast::Expr>]| -> Checked<Vec<_>> {
            sizes.iter().map(|size| size.as_ref().map(|size| self.launch_size(size)).transpose()).collect()
        };
        let (grid, block) = (sizes(&directive.grid)?, sizes(&directive.block)?);
        let depth = directive.depth.as_ref().map(|depth| self.constant_integer(depth)).transpose()?.unwrap_or(1);
        let mut integer = |value: &Option<ast::Expr>| value.as_ref().map(|value| self.integer(value)).transpose();
        let (shared_bytes, stream) = (integer(&directive.shared_bytes)?, integer(&directive.stream)?);
        let mut reductions = Vec::new();
        for clause in &directive.clauses {
            let op = clause.modifier.as_ref().and_then(|op| operator(&op.text)).ok_or_else(|| {
                let help =
                    "write `reduce(op: variable)` with +, *, max, min, iand, ior, ieor, .and., .or., .eqv. or .neqv.";
                fault(BAD_DECLARATION, clause.span, "this reduction has no known operator", help)
            })?;
            for variable in clause.args.iter().flat_map(argument_exprs) {
                let variable = self.operand(variable)?;
                self.check_changeable(&variable)?;
                reductions.push((op, variable));
            }
        }
        Ok(KernelLoop {
            depth: depth.clamp(0, u32::MAX.into()) as u32,
            grid,
            block,
            shared_bytes,
            stream,
            reductions,
            nest,
        })
    }
}

fn bad_chevrons(span: Span) -> super::Fault {
    let help = "write `<<<grid, block>>>` or `<<<grid, block, shared_bytes, stream>>>`";
    fault(ARGUMENT_MISMATCH, span, "this is not an execution configuration", help)
}
