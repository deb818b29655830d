//! Writes the code by which a team of threads acts as one.

use fortlift_diagnostics::Span;
use fortlift_offload::acc::Level;
use fortlift_sema::*;

use super::sharing::{Mode, Sharing};
use super::storage::Stores;
use super::tree::*;
use super::{MADE, Team, atomic, unsupported};
use crate::Refusable;
use crate::build::*;
use crate::kernel::Kernel;
use crate::lanes::Group;

/// What a team has done to memory since its last barrier.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    read: bool,
    written: bool,
    /// Read or written by the leader alone.
    led: bool,
}

impl Pending {
    /// What may be pending wherever two paths meet.
    pub const SETTLED: Pending = Pending { read: true, written: false, led: false };
    pub const WRITTEN: Pending = Pending { read: true, written: true, led: false };
}

/// Statements for one team.
pub struct Code {
    pub team: Team,
    pub statements: Block,
    pub pending: Pending,
}

impl Code {
    pub fn new(team: Team, pending: Pending) -> Code {
        Code { team, statements: Vec::new(), pending }
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.statements.push(stmt);
    }
}

pub struct Writer<'k, 'a> {
    pub kernel: &'k mut Kernel<'a>,
    pub sharing: Sharing,
    pub stores: Stores,
    /// The kernel is one loop nest, whose iterations map straight to a grid's threads.
    pub is_flat: bool,
    /// A gang has more than one thread, so a lone thread cannot call a routine that expects them all.
    pub has_threads: bool,
    /// Iterations of a spread loop reuse shared variables, here or in a routine, so one must end before the next starts.
    pub reuses_memory: bool,
    /// Every atomic operation on a complex number is a sum, in all the code that the kernel runs.
    pub only_sums_complex: bool,
    /// A gang is a row of a block, so that gangs with few lanes still fill a GPU.
    pub packs_gangs: bool,
}

impl<'k, 'a> Writer<'k, 'a> {
    pub fn new(kernel: &'k mut Kernel<'a>, sharing: Sharing, stores: Stores, body: &[Stmt], team: Team) -> Self {
        kernel.at = MADE;
        let mut calls_with_effects = false;
        for_calls(body, &mut |call| calls_with_effects |= sharing.survey.has_side_effects(kernel.program, call));
        Writer {
            reuses_memory: sharing.shares_any() || called_level(kernel.program, body) > Level::Seq,
            only_sums_complex: atomic::only_sums_complex(body) && !calls_with_effects,
            has_threads: team != Team::Thread,
            is_flat: false,
            packs_gangs: false,
            kernel,
            sharing,
            stores,
        }
    }

    /// A variable of which each thread has its own copy.
    pub fn temporary(&mut self, name: &str, ty: Type) -> Expr {
        let temporary = self.kernel.local(name, ty);
        self.sharing.private.extend(temporary.root());
        temporary
    }

    /// This thread's part of `team`, counting from 0, and how many parts there are.
    pub fn position(&self, team: Team, part: Team) -> (Expr, Expr) {
        let (kernel, along) = (&*self.kernel, |axis| self.kernel.size(Intrinsic::BlockDim, axis));
        let (index, count) = match (self.threads_of(team), part) {
            (Team::Block, Team::Row) => (kernel.index(Intrinsic::ThreadIdx, 1), along(1)),
            (Team::Row, Team::Thread) => (kernel.index(Intrinsic::ThreadIdx, 0), along(0)),
            (Team::Block, Team::Thread) => {
                (kernel.linear_index(Intrinsic::ThreadIdx, Intrinsic::BlockDim), kernel.block_threads())
            }
            _ => return (long(0), long(1)),
        };
        (kernel.by_device(&long(0), &index), kernel.by_device(&long(1), &count))
    }

    fn threads_of(&self, team: Team) -> Team {
        if self.packs_gangs { team.min(Team::Row) } else { team }
    }

    pub fn group(&self, team: Team) -> Group {
        let (member, members) = self.position(team, Team::Thread);
        Group { member, members }
    }

    /// This gang's place along an axis, and how many there are.
    pub fn gang(&self, axis: usize) -> (Expr, Expr) {
        let kernel = &*self.kernel;
        let (block, blocks) = (kernel.index(Intrinsic::BlockIdx, axis), kernel.size(Intrinsic::GridDim, axis));
        if !self.packs_gangs {
            return (block, blocks);
        }
        let (row, rows) = (kernel.index(Intrinsic::ThreadIdx, 1), kernel.size(Intrinsic::BlockDim, 1));
        (plus(&times(&block, &rows), &row), times(&blocks, &rows))
    }

    pub fn is_leader(&self, team: Team) -> Expr {
        equal(&self.position(team, Team::Thread).0, &long(0))
    }

    pub fn barrier(&self, team: Team) -> Stmt {
        let wait = match self.threads_of(team) {
            Team::Thread => return made(StmtKind::Continue),
            Team::Block => MADE.barrier(),
            // Where a block has several rows, each is within a warp.
            Team::Row => {
                let is_whole_block = equal(&self.kernel.size(Intrinsic::BlockDim, 1), &long(1));
                let in_warp = made(StmtKind::IntrinsicCall(Intrinsic::Syncwarp, vec![None]));
                MADE.either(&is_whole_block, vec![MADE.barrier()], vec![in_warp])
            }
        };
        MADE.when(&not(&self.kernel.runs_in_ranges()), vec![wait])
    }

    fn wait_if(&self, code: &mut Code, needed: bool) {
        if needed && code.team != Team::Thread {
            code.push(self.barrier(code.team));
            code.pending = Pending::default();
        }
    }

    /// Before they all read memory, and at each jump and label.
    pub fn settle(&self, code: &mut Code) {
        self.wait_if(code, code.pending.written || code.pending.led);
        code.pending = Pending::SETTLED;
    }

    /// Before any of them may change memory.
    pub fn gather(&self, code: &mut Code) {
        self.wait_if(code, code.pending.read || code.pending.written || code.pending.led);
        code.pending = Pending::WRITTEN;
    }

    /// For one thread, which waits for no other.
    pub fn alone(&mut self, block: Block) -> Refusable<Block> {
        let mut code = Code::new(Team::Thread, Pending::default());
        self.block(block, &mut code)?;
        Ok(code.statements)
    }

    pub fn block(&mut self, block: Block, code: &mut Code) -> Refusable<()> {
        block.into_iter().try_for_each(|stmt| self.statement(stmt, code))
    }

    pub fn statement(&mut self, mut stmt: Stmt, code: &mut Code) -> Refusable<()> {
        let team = code.team;
        if team == Team::Thread {
            return self.statement_of_thread(stmt, code);
        }
        if let Some(label) = stmt.label.take() {
            self.settle(code);
            code.push(Stmt { label: Some(label), ..made(StmtKind::Continue) });
        }
        match self.sharing.mode(self.kernel.program, &stmt, team) {
            Mode::Everyone => {
                let effects = self.sharing.survey.of_block(self.kernel.program, std::slice::from_ref(&stmt));
                if self.sharing.reads_memory(self.kernel.program, &effects) || jumps_out(&stmt) {
                    self.settle(code);
                }
                code.statements.extend(self.alone(vec![stmt])?);
            }
            Mode::Leader => {
                self.wait_if(code, code.pending.read || code.pending.written);
                code.pending.led = true;
                let body = self.alone(vec![stmt])?;
                code.push(MADE.when(&self.is_leader(team), body));
            }
            Mode::Together => {
                self.check_team_call(&stmt, code)?;
                self.gather(code);
                code.push(stmt);
            }
            Mode::FirstRow => {
                self.check_team_call(&stmt, code)?;
                self.gather(code);
                code.push(MADE.when(&equal(&self.position(team, Team::Row).0, &long(0)), vec![stmt]));
            }
            Mode::Spread => self.spread(&stmt, code)?,
            Mode::Open => self.open(stmt, code)?,
        }
        Ok(())
    }

    fn statement_of_thread(&mut self, mut stmt: Stmt, code: &mut Code) -> Refusable<()> {
        if spread_loop(&stmt).is_some() {
            return self.spread(&stmt, code);
        }
        if is_atomic(&stmt) {
            code.push(Stmt { label: stmt.label, ..Stmt::new(self.atomic(&stmt)?, stmt.head) });
            return Ok(());
        }
        if self.has_threads && stmt.blocks().is_empty() {
            refuse_level(self.kernel.program, &stmt, Level::Seq)?;
        }
        if let StmtKind::Block(scope, body) = &mut stmt.kind {
            let mut inner = Code::new(Team::Thread, Pending::default());
            self.with_variables(*scope, std::mem::take(body), &mut inner)?;
            *body = inner.statements;
        } else {
            for body in bodies_mut(&mut stmt) {
                *body = self.alone(std::mem::take(body))?;
            }
        }
        code.push(stmt);
        Ok(())
    }

    fn open(&mut self, mut stmt: Stmt, code: &mut Code) -> Refusable<()> {
        let is_left =
            |head: Span, body: &[Stmt]| any_statement(body, |it| matches!(it.kind, StmtKind::Exit(to) if to == head));
        let has_end_label = stmt.end.as_ref().is_some_and(|end| end.label.is_some());
        if let StmtKind::Block(scope, body) = &mut stmt.kind {
            let is_joined = has_end_label || is_left(stmt.head, body);
            let mut inner = Code::new(code.team, code.pending);
            self.with_variables(*scope, std::mem::take(body), &mut inner)?;
            if is_joined {
                self.settle(&mut inner);
            }
            (*body, code.pending) = (inner.statements, inner.pending);
            code.push(stmt);
            return Ok(());
        }
        let mut afterwards = None;
        if let Some(range) = counted(&stmt).filter(|range| !self.sharing.is_replicated(Some(range.variable))) {
            let own = self.temporary("index", range.start.ty);
            afterwards = count_with(self.kernel.program, &mut stmt, &own);
        }
        self.settle(code);
        for body in bodies_mut(&mut stmt) {
            let mut inner = Code::new(code.team, Pending::SETTLED);
            self.block(std::mem::take(body), &mut inner)?;
            self.settle(&mut inner);
            *body = inner.statements;
        }
        code.push(stmt);
        self.block(afterwards.into_iter().collect(), code)
    }

    /// Each thread would pack an array with gaps for itself, and then overwrite the others' work.
    fn check_team_call(&mut self, stmt: &Stmt, code: &mut Code) -> Refusable<()> {
        let program = &*self.kernel.program;
        refuse_level(program, stmt, if code.team == Team::Row { Level::Vector } else { Level::Gang })?;
        let mut packed = Vec::new();
        for_calls(std::slice::from_ref(stmt), &mut |call| {
            let dummies = program[call.procedure].procedure().map_or(&[][..], |callee| &callee.dummies);
            for (position, (dummy, arg)) in dummies.iter().zip(&call.args).enumerate() {
                let packs =
                    |it: &Variable| it.contiguous || matches!(it.shape, Shape::Explicit(_) | Shape::AssumedSize(..));
                let is_changed = self.sharing.survey.changes_argument(program, call, position);
                let is_packed = is_changed && program[*dummy].variable().is_some_and(packs);
                packed.extend(arg.iter().filter(|arg| is_packed && arg.rank > 0 && arg.root().is_some()));
            }
        });
        for arg in packed {
            let has_gaps = not(&intrinsic(Intrinsic::IsContiguous, &[arg], FLAG));
            let has_lanes = less(&long(1), &self.position(Team::Block, Team::Thread).1);
            let name = self.kernel.map.text(arg.span);
            let text = format!("`{name}` has gaps, so a parallel routine must take it with an assumed shape");
            let text = Expr::constant(Value::Character(text.into_bytes()), Type::Character(1), Span::NONE);
            let stop = Stmt::new(StmtKind::Stop { error: true, code: Some(text) }, stmt.head);
            code.push(MADE.when(&and(&has_gaps, &has_lanes), vec![stop]));
        }
        Ok(())
    }
}

fn refuse_level(program: &Program, stmt: &Stmt, highest: Level) -> Refusable<()> {
    if called_level(program, std::slice::from_ref(stmt)) <= highest {
        return Ok(());
    }
    let what = "calling a routine whose level of parallelism is already in use";
    Err(unsupported(stmt.head, what, "give the routine a lower level, or the loops around the call higher ones"))
}
