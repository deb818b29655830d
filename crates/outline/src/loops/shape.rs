//! Finds which loops of a nest run in parallel.

use fortlift_diagnostics::codes::outline::*;
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_sema::*;

use super::body::changes_in;
use crate::Refusable;
use crate::build::At;
use crate::places::{Changes, is_on_device, may_alias, may_overlap};

pub struct Parallel<'a> {
    /// Innermost first.
    pub ranges: Vec<Range>,
    pub innermost: &'a Stmt,
    /// What one iteration runs.
    pub body: Block,
    /// The clauses of each `do concurrent` among them.
    pub locality: Locality,
}

/// The outermost `depth` loops, or with a warning as many of them as can run in parallel.
pub fn parallel_loops<'a>(
    program: &Program,
    nest: &'a Stmt,
    depth: usize,
    warnings: &mut Vec<Diagnostic>,
) -> Refusable<Parallel<'a>> {
    let mut parallel = Parallel::of(program, nest).ok_or_else(|| {
        let help = "give the loop an integer index, as in `do i = 1, n`, or remove the directive";
        Diagnostic::error(NOT_A_PARALLEL_LOOP, nest.head, "a kernel loop must be a counted `do` loop", help)
    })?;
    if let Some(branch) = branch_out(parallel.innermost, &parallel.body) {
        return Err(Box::new(Diagnostic::error(
            BRANCH_OUT_OF_KERNEL_LOOP,
            branch,
            "this statement would leave a kernel loop, whose iterations all run at once",
            "use `cycle` to end one iteration, and a reduction such as `found = found .or. ...` to tell the host",
        )));
    }
    // The assignments between the loops, which each innermost iteration repeats.
    let mut sunk = Block::new();
    while parallel.ranges.len() < depth {
        let body = parallel.innermost.blocks().into_iter().flatten();
        let statements: Vec<&Stmt> = body.filter(|stmt| !matches!(stmt.kind, StmtKind::Continue)).collect();
        let Some(inner) = statements.iter().find(|stmt| matches!(stmt.kind, StmtKind::Do(_))) else {
            let (found, at) = (parallel.ranges.len(), parallel.innermost.head);
            let title = format!("the directive asks for {depth} nested loops, and this one has no loop directly in it");
            let help = format!("write `!$cuf kernel do({found})`");
            return Err(Box::new(Diagnostic::error(NOT_A_PARALLEL_LOOP, at, title, help)));
        };
        let before = statements.split_last().filter(|(last, _)| std::ptr::eq(*last, inner)).map(|(_, before)| before);
        sunk.extend(before.into_iter().flatten().map(|stmt| (*stmt).clone()));
        let deeper = match before.is_some() && can_repeat(program, &sunk, inner) {
            true => parallel.deepened(program, inner),
            false => Err("other statements stand beside it"),
        };
        match deeper {
            Ok(deeper) => parallel = Parallel { body: [sunk.clone(), deeper.body].concat(), ..deeper },
            Err(reason) => {
                let title = format!("this loop runs in sequence within each thread, because {reason}");
                let help = format!(
                    "write `!$cuf kernel do({})`, or make the nest rectangular and tight",
                    parallel.ranges.len()
                );
                warnings.push(Diagnostic::warning(FEWER_PARALLEL_LOOPS, inner.head, title, help));
                break;
            }
        }
    }
    Ok(parallel)
}

impl<'a> Parallel<'a> {
    fn of(program: &Program, stmt: &'a Stmt) -> Option<Self> {
        let StmtKind::Do(looped) = &stmt.kind else { return None };
        let mut body = looped.body.clone();
        let (ranges, locality) = match &looped.control {
            DoControl::Counted(range) => (vec![(**range).clone()], Locality::default()),
            DoControl::Concurrent(header) => {
                if let Some(mask) = &header.mask {
                    body = vec![At(stmt.head).when(mask, body)];
                }
                (header.ranges.iter().rev().cloned().collect(), header.locality.clone())
            }
            DoControl::Forever | DoControl::While(_) => return None,
        };
        let counts = |range: &Range| {
            program[range.variable].variable().is_some_and(|index| matches!(index.ty, Type::Integer(..=8)))
        };
        ranges.iter().all(counts).then_some(Parallel { ranges, innermost: stmt, body, locality })
    }

    /// With `inner` parallel too, or why it cannot be.
    fn deepened(&self, program: &Program, inner: &'a Stmt) -> Result<Self, &'static str> {
        if self.body.iter().any(|stmt| matches!(stmt.kind, StmtKind::If(_))) {
            return Err("the loop around it has a mask");
        }
        let mut deeper = Parallel::of(program, inner).ok_or("it has no integer index")?;
        let Changes { locals, written, .. } = changes_in(program, &deeper.body, &self.ranges);
        let mut varies = |expr: &Expr| {
            let assigned = |place: &Expr| expr.rank == 0 && !is_on_device(program, place) && may_overlap(place, expr);
            expr.root().is_some_and(|root| locals.contains(&root) || written.iter().any(assigned))
        };
        if deeper.ranges.iter().flat_map(Range::operands).any(|limit| limit.any(&mut varies)) {
            return Err("its limits change from one outer iteration to the next");
        }
        if branch_out(inner, &deeper.body).is_some() {
            return Err("a statement leaves it early");
        }
        deeper.ranges.extend(self.ranges.iter().cloned());
        let Locality { local, local_init, reductions, .. } = self.locality.clone();
        deeper.locality.local.extend(local);
        deeper.locality.local_init.extend(local_init);
        deeper.locality.reductions.extend(reductions);
        Ok(deeper)
    }
}

/// They only give host scalars values that are the same throughout `inner`, and that its limits do not use.
fn can_repeat(program: &Program, assignments: &[Stmt], inner: &Stmt) -> bool {
    let within = changes_in(program, std::slice::from_ref(inner), &[]);
    let changes = |expr: &Expr| {
        expr.root().is_some_and(|root| within.locals.contains(&root) || within.calls && is_on_device(program, expr))
            || within.written.iter().any(|place| may_overlap(place, expr) || may_alias(program, place, expr))
    };
    assignments.iter().enumerate().all(|(position, stmt)| {
        let StmtKind::Assign(target, value) = &stmt.kind else { return false };
        let is_assigned_later = |part: &Expr| {
            assignments[position..]
                .iter()
                .any(|it| matches!(&it.kind, StmtKind::Assign(to, _) if may_overlap(to, part)))
        };
        let mut varies = |part: &Expr| match &part.kind {
            _ if part.root().is_some() => changes(part) || is_assigned_later(part),
            ExprKind::Intrinsic(which, _) => {
                !matches!(which.class(), IntrinsicClass::Elemental | IntrinsicClass::Inquiry)
            }
            kind => matches!(kind, ExprKind::Call(_)),
        };
        matches!(target.kind, ExprKind::Var(_))
            && target.rank == 0
            && !is_on_device(program, target)
            && !changes(target)
            && !value.any(&mut varies)
            && !inner.exprs().into_iter().any(|limit| limit.any(&mut |part| may_overlap(part, target)))
    })
}

/// A statement of `body` that goes anywhere but within it or to the end of `looped`.
fn branch_out(looped: &Stmt, body: &[Stmt]) -> Option<Span> {
    let mut all = Vec::new();
    body.iter().for_each(|stmt| stmt.walk(&mut |stmt| all.push(stmt)));
    let mut labels = labels_in(body);
    labels.extend(looped.end.and_then(|end| end.label).map(|label| label.value));
    let inside = |head: &Span| *head != looped.head && all.iter().any(|stmt| stmt.head == *head);
    let leaves = |stmt: &&&Stmt| match &stmt.kind {
        StmtKind::Return => true,
        StmtKind::Exit(head) => !inside(head),
        StmtKind::Cycle(head) => !inside(head) && *head != looped.head,
        _ => stmt.jump_targets().iter().any(|label| !labels.contains(label)),
    };
    all.iter().find(leaves).map(|stmt| stmt.head)
}
