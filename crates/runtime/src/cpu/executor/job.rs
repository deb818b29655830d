//! One launch, as the cores share it.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::thread::Thread;

use fortlift_abi::cpu::{Entry, NativeKernel, native_flag};

use super::{Failure, Grid, cores, host_addresses, pool};

/// Enough for cores that start late or run slowly to be made up for, and few enough for long runs through memory.
const CHUNKS_FOR_EACH_CORE: u64 = 8;

pub struct Job {
    pub native: &'static NativeKernel,
    pub entry: Entry,
    /// An address, good while any block is unfinished.
    pub parameters: usize,
    pub grid: Grid,
    pub blocks: u64,
    /// Its kernel faults on host addresses.
    pub is_guarded: bool,
    chunk: u64,
    next_block: AtomicU64,
    /// The cores that may hold blocks.
    working: AtomicUsize,
    launcher: Thread,
    has_failed: AtomicBool,
    failure: Mutex<Option<Failure>>,
    /// Blocks at the grid barrier, and blocks that have ended and so count as there.
    attendance: Mutex<[u64; 2]>,
    barriers_passed: AtomicU64,
}

impl Job {
    /// # Safety
    /// `parameters` must suit the kernel, and stay in place until [`Job::finish`] returns.
    pub unsafe fn new(native: &'static NativeKernel, grid: &Grid, parameters: &[u8]) -> Job {
        let blocks: u64 = grid.blocks.iter().map(|count| u64::from(*count)).product();
        // Fibers may wait for their neighbours, so those start in order.
        let in_loops = native.flags & native_flag::FIBERS == 0;
        Job {
            native,
            entry: if has_fast_features() { native.fast } else { native.baseline },
            parameters: parameters.as_ptr() as usize,
            grid: *grid,
            blocks,
            is_guarded: host_addresses::prepare_launch(),
            chunk: if in_loops { blocks.div_ceil(cores() as u64 * CHUNKS_FOR_EACH_CORE).max(1) } else { 1 },
            next_block: AtomicU64::new(0),
            working: AtomicUsize::new(0),
            launcher: std::thread::current(),
            has_failed: AtomicBool::new(false),
            failure: Mutex::new(None),
            attendance: Mutex::new([0; 2]),
            barriers_passed: AtomicU64::new(0),
        }
    }

    pub fn block_threads(&self) -> usize {
        self.grid.threads.iter().product::<u32>() as usize
    }

    /// Blocks may be claimed only within this.
    pub fn attend(&self, work: impl FnOnce() -> Result<(), Failure>) {
        self.working.fetch_add(1, SeqCst);
        if let Err(failure) = work() {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(failure);
            self.has_failed.store(true, SeqCst);
        }
        if self.working.fetch_sub(1, SeqCst) == 1 && std::thread::current().id() != self.launcher.id() {
            self.launcher.unpark();
        }
    }

    pub fn has_unclaimed_blocks(&self) -> bool {
        !self.has_failed.load(SeqCst) && self.next_block.load(SeqCst) < self.blocks
    }

    pub fn claim(&self) -> Option<Range<u64>> {
        let first = self.has_unclaimed_blocks().then(|| self.next_block.fetch_add(self.chunk, SeqCst))?;
        (first < self.blocks).then(|| first..self.blocks.min(first + self.chunk))
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// For the launching thread, once it can claim no more. A core that comes later finds nothing to claim either.
    pub fn finish(&self) -> Result<(), Failure> {
        let is_done = || self.working.load(SeqCst) == 0;
        while !pool::spin_until(is_done) {
            std::thread::park();
        }
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    pub fn barriers_passed(&self) -> u64 {
        self.barriers_passed.load(Acquire)
    }

    /// Counts a block as waiting at the grid barrier or as ended. Gives the count of barriers passed before that.
    pub fn arrive(&self, has_ended: bool) -> u64 {
        let mut attendance = self.attendance.lock().unwrap_or_else(PoisonError::into_inner);
        attendance[usize::from(has_ended)] += 1;
        let [waiting, ended] = *attendance;
        let all_are_there = waiting + ended == self.blocks;
        if all_are_there {
            attendance[0] = 0;
        }
        self.barriers_passed.fetch_add(all_are_there.into(), SeqCst)
    }
}

/// Those of [`fortlift_abi::cpu::FAST_FEATURES`].
fn has_fast_features() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

/// The index of the `number`th block or thread, with x varying fastest.
pub fn index_of(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (row, x, y) = (number / u64::from(x), u64::from(x), u64::from(y));
    [(number % x) as u32, (row % y) as u32, (row / y) as u32]
}

pub fn advance(index: &mut [u32; 3], sizes: [u32; 3]) {
    for (index, size) in index.iter_mut().zip(sizes) {
        *index += 1;
        if *index < size {
            return;
        }
        *index = 0;
    }
}
