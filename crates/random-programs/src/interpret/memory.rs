//! Shadow memory. Each cell has the value of a sequential run, and the state needed to detect races, stale copies and
//! forbidden aliasing.

use std::ops::Range;

use super::{Validated, require};
use crate::model::{Operator, Type};

const MAX_PARALLEL_DEPTH: usize = 5;

/// The copy of a cell that an access uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    /// The device if the cell is present there, and otherwise the host.
    Nearest,
}

#[derive(Clone, Copy, Default)]
struct AliasHistory {
    epoch: u32,
    first_class: u16,
    has_several_classes: bool,
    is_modified: bool,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub value: i64,
    /// A bound on every partial result of the updates since the last assignment, in any order.
    pub magnitude: i64,
    pub is_valid_on_host: bool,
    pub is_valid_on_device: bool,
    /// The identifier of the mapping that contains the cell, or 0.
    pub mapping: u32,
    /// The number of mappings between whose first and last cells this one lies.
    pub span_count: u8,
    last_write: u32,
    last_read: u32,
    last_atomic: Option<(u32, Operator)>,
    /// For each enclosing parallel loop, the time of the first read since that loop started.
    first_reads: [u32; MAX_PARALLEL_DEPTH],
    alias_histories: [AliasHistory; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// Each iteration starts with an undefined copy.
    Private,
    /// An iteration reads either its own stores, or a value that no iteration modifies.
    Privatizable,
    Reduction(Operator),
}

/// An active loop, region or call.
pub struct Frame {
    pub is_parallel: bool,
    pub attributes: Vec<(Range<usize>, Sharing)>,
    start_time: u32,
    iteration_time: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AccessKind {
    Read,
    Write,
    Update { operator: Operator, is_atomic: bool },
}

#[derive(Clone, Copy)]
pub struct Location {
    pub address: usize,
    pub element_type: Type,
    pub side: Side,
    /// The exclusive dummy of the worker, and of the current routine, through which the access goes; 0 for none.
    pub alias_classes: [u16; 2],
}

#[derive(Default)]
pub struct Memory {
    pub cells: Vec<Cell>,
    pub frames: Vec<Frame>,
    /// The index of the frame of an active region with several gangs.
    pub gang_frame: Option<usize>,
    /// The start time of the active outermost call of a routine, or 0.
    pub call_epoch: u32,
    time: u32,
}

impl Memory {
    pub fn advance_time(&mut self) -> u32 {
        self.time += 1;
        self.time
    }

    pub fn count_parallel_frames(&self) -> usize {
        self.frames.iter().filter(|frame| frame.is_parallel).count()
    }

    pub fn push_frame(&mut self, is_parallel: bool, attributes: Vec<(Range<usize>, Sharing)>) -> Validated {
        let start_time = self.advance_time();
        self.frames.push(Frame { is_parallel, attributes, start_time, iteration_time: start_time });
        require(self.count_parallel_frames() <= MAX_PARALLEL_DEPTH, "too many nested parallel loops")
    }

    pub fn start_iteration(&mut self, frame_index: usize) {
        self.frames[frame_index].iteration_time = self.advance_time();
    }

    /// Ends the innermost frame. The private cells that it modified become undefined, since a sequential run keeps
    /// their last values and a parallel run need not.
    pub fn pop_frame(&mut self) {
        let frame = self.frames.pop().expect("a frame is active");
        for (addresses, sharing) in frame.attributes {
            for cell in &mut self.cells[addresses] {
                if !matches!(sharing, Sharing::Reduction(_)) && cell.last_write >= frame.start_time {
                    (cell.is_valid_on_host, cell.is_valid_on_device) = (false, false);
                }
            }
        }
        self.advance_time();
    }

    /// Validates and records an access to `location`, and returns the cell.
    pub fn access(&mut self, location: Location, kind: AccessKind) -> Validated<&mut Cell> {
        let is_private = self.check_races(location.address, kind)?;
        let is_store = kind != AccessKind::Read;
        self.check_aliasing(location, is_store)?;
        let cell = &mut self.cells[location.address];
        let is_on_device = location.side == Side::Device || (location.side == Side::Nearest && cell.mapping != 0);
        require(is_private || !is_on_device || cell.mapping != 0, "an element is not present")?;
        if kind != AccessKind::Write {
            let is_valid = if is_on_device { cell.is_valid_on_device } else { cell.is_valid_on_host };
            require(is_valid, "a value is stale or undefined")?;
        }
        if is_store {
            cell.is_valid_on_host = is_private || !is_on_device;
            cell.is_valid_on_device = is_private || is_on_device;
        }
        match kind {
            AccessKind::Read => cell.last_read = self.time,
            AccessKind::Update { operator, is_atomic: true } => cell.last_atomic = Some((self.time, operator)),
            AccessKind::Write | AccessKind::Update { .. } => cell.last_write = self.time,
        }
        Ok(cell)
    }

    /// Rejects a cell that is modified, and is reached both through an exclusive dummy and through another name.
    pub fn check_aliasing(&mut self, location: Location, is_store: bool) -> Validated {
        let histories = self.cells[location.address].alias_histories.iter_mut();
        for ((history, class), epoch) in histories.zip(location.alias_classes).zip([1, self.call_epoch]) {
            if epoch == 0 {
                continue;
            }
            if history.epoch != epoch {
                *history = AliasHistory { epoch, first_class: class, ..AliasHistory::default() };
            }
            history.has_several_classes |= history.first_class != class;
            history.is_modified |= is_store;
            require(!(history.has_several_classes && history.is_modified), "a modified dummy has an alias")?;
        }
        Ok(())
    }

    /// Checks an access to `address` against the earlier iterations of each frame. Returns whether it is private.
    fn check_races(&mut self, address: usize, kind: AccessKind) -> Validated<bool> {
        let mut depth = self.count_parallel_frames();
        let cell = &mut self.cells[address];
        let is_store = kind != AccessKind::Read;
        let is_atomic = matches!(kind, AccessKind::Update { is_atomic: true, .. });
        let mut is_partitioned = false;
        for (frame_index, frame) in self.frames.iter().enumerate().rev() {
            depth -= usize::from(frame.is_parallel);
            let is_earlier_iteration = |time| (frame.start_time..frame.iteration_time).contains(&time);
            let sharing = frame.attributes.iter().find(|entry| entry.0.contains(&address)).map(|entry| entry.1);
            if self.gang_frame == Some(frame_index) {
                // Every gang must keep the same value in a private cell, and only one may store to a shared cell.
                require(!is_store || is_partitioned == sharing.is_none(), "gangs disagree about a store")?;
                if sharing.is_some() {
                    let is_defined = sharing != Some(Sharing::Private) || cell.last_write >= frame.start_time;
                    require(is_defined || kind == AccessKind::Write, "a private value is undefined")?;
                    return Ok(is_store || cell.last_write >= frame.start_time);
                }
            }
            is_partitioned |= frame.is_parallel;
            match sharing {
                Some(Sharing::Reduction(operator)) => {
                    require(kind == AccessKind::Update { operator, is_atomic: false }, "a partial result is used")?;
                    continue;
                }
                Some(sharing) => {
                    require(!is_atomic, "an atomic update has a private target")?;
                    if cell.last_write >= frame.iteration_time {
                        return Ok(true);
                    }
                    if kind == AccessKind::Write {
                        let is_read = frame.is_parallel && is_earlier_iteration(cell.first_reads[depth]);
                        require(!is_read, "another iteration reads the initial value")?;
                        return Ok(true);
                    }
                    require(sharing == Sharing::Privatizable && !is_store, "a private value is undefined")?;
                    require(!is_earlier_iteration(cell.last_write), "a private value is carried")?;
                }
                None => {}
            }
            if !frame.is_parallel {
                continue;
            }
            let earlier_atomic = cell.last_atomic.filter(|atomic| atomic.0 >= frame.start_time);
            if let AccessKind::Update { operator, is_atomic: true } = kind {
                let has_plain_access = cell.last_write.max(cell.last_read) >= frame.start_time;
                require(!has_plain_access && earlier_atomic.is_none_or(|atomic| atomic.1 == operator), "data race")?;
                continue;
            }
            let has_conflict = is_earlier_iteration(cell.last_write)
                || earlier_atomic.is_some()
                || (is_store && is_earlier_iteration(cell.first_reads[depth]));
            require(!has_conflict, "data race")?;
            if !is_store && cell.first_reads[depth] < frame.start_time {
                cell.first_reads[depth] = self.time;
            }
        }
        Ok(false)
    }
}
