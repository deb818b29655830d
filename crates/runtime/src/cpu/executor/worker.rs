//! One core's share of a launch.

use std::arch::asm;
use std::time::{Duration, Instant};

use fortlift_abi::cpu::{Context, native_flag};

use super::block::{Block, Memory, Turn};
use super::fiber::{Core, Fiber};
use super::job::{Job, advance, index_of};
use super::mapping::Mapping;
use super::{Failure, MAX_RESIDENT_THREADS, cores, host_addresses, pool, print, signals};

/// Blocks that poll for this long with none ending may be waiting for one that has not started.
const STALL: Duration = Duration::from_millis(2);
/// Round to nearest, keep denormals, trap nothing: whatever the host program has chosen for itself.
const DEVICE_FLOATING_POINT: u32 = 0x1f80;

pub fn work_on(job: &Job) {
    signals::prepare_thread();
    host_addresses::enter_launch(job.is_guarded);
    let context = Context {
        thread: [0; 3],
        block: [0; 3],
        block_size: job.grid.threads,
        grid_size: job.grid.blocks,
        static_shared: std::ptr::null_mut(),
        dynamic_shared: std::ptr::null_mut(),
        frames: std::ptr::null_mut(),
        stack_limit: 0,
    };
    let run = if job.native.flags & native_flag::FIBERS == 0 { run_loops } else { run_fibers };
    let host_floating_point = swap_floating_point(DEVICE_FLOATING_POINT);
    job.attend(|| {
        Core::with(context, |core| {
            let result = run(core, job);
            print::flush(core);
            result
        })
    });
    swap_floating_point(host_floating_point);
    Mapping::trim_spares();
}

fn swap_floating_point(control: u32) -> u32 {
    let mut old = 0u32;
    // SAFETY: both addresses are of live words, and the value is the default or one that was read here.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &control, options(nostack)) };
    old
}

fn run_loops(core: &Core, job: &Job) -> Result<(), Failure> {
    let memory = Memory::take(job)?;
    core.change_context(|context| memory.describe(context, 0));
    let body = move || {
        while let Some(blocks) = job.claim() {
            let mut index = index_of(blocks.start, job.grid.blocks);
            for _ in blocks.take_while(|_| !job.has_failed()) {
                core.change_context(|context| context.block = index);
                // SAFETY: the job's maker vouches for the parameters, and the context describes this block.
                unsafe { (job.entry)(job.parameters as *const u8, core.context_address()) };
                print::flush_if_long(core);
                advance(&mut index, job.grid.blocks);
            }
        }
    };
    // SAFETY: the fiber is gone before the memory and the borrows are.
    let result = unsafe { Fiber::new(core, memory.stack(0), body) }.resume(core, 0);
    memory.give_back();
    result.map(drop)
}

/// Runs one block at a time, and takes on more only when those that it has are waiting for others.
fn run_fibers(core: &Core, job: &Job) -> Result<(), Failure> {
    let threads = job.block_threads() as u64;
    let most_while_polling = (MAX_RESIDENT_THREADS / threads).div_ceil(cores() as u64) as usize;
    let mut blocks: Vec<Block> = Vec::new();
    let mut stalled_since = None;
    while !job.has_failed() {
        let passed = job.barriers_passed();
        let (mut has_run, mut has_polled, mut next) = (false, false, 0);
        while let Some(block) = blocks.get_mut(next) {
            next += 1;
            if block.barriers_passed.is_some_and(|before| passed <= before) {
                continue;
            }
            (has_run, block.barriers_passed) = (true, None);
            match block.turn(core)? {
                Turn::Working => {}
                Turn::Polling => has_polled = true,
                Turn::AtGridBarrier if job.blocks.saturating_mul(threads) > MAX_RESIDENT_THREADS => {
                    return Err(block.deadlock(0, "for a grid with more threads than can run at once"));
                }
                Turn::AtGridBarrier => block.barriers_passed = Some(job.arrive(false)),
                Turn::Ended => {
                    next -= 1;
                    blocks.swap_remove(next).give_back();
                    job.arrive(true);
                    stalled_since = None;
                    print::flush_if_long(core);
                }
            }
        }
        let is_stalled = has_polled && stalled_since.get_or_insert_with(Instant::now).elapsed() > STALL;
        if is_stalled {
            stalled_since = None;
            std::thread::yield_now();
        }
        let wanted = if is_stalled {
            blocks.len().min(most_while_polling.saturating_sub(blocks.len()))
        } else {
            usize::from(!has_run)
        };
        for claimed in std::iter::from_fn(|| job.claim()).take(wanted) {
            // SAFETY: `blocks` is dropped before this function returns.
            blocks.push(unsafe { Block::new(core, job, claimed.start) }?);
            has_run = true;
        }
        if !has_run && blocks.is_empty() {
            break;
        }
        if !has_run && !pool::spin_until(|| job.barriers_passed() != passed) {
            std::thread::yield_now();
        }
    }
    Ok(())
}
