//! The table of the memory that the runtime knows of. Every `free` in the program consults it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::{MemoryKind, Stream, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Allocated,
    /// The storage of a static variable.
    Static,
    /// The program's own memory, pinned by `cudaHostRegister`.
    Registered,
    /// Allocated before its device was reset.
    Lost,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub address: usize,
    pub bytes: usize,
    pub kind: MemoryKind,
    pub origin: Origin,
    pub device: usize,
    pub flags: u32,
    /// From `cudaforSetDefaultStream`.
    pub stream: Option<Stream>,
}

static TABLE: Mutex<BTreeMap<usize, Block>> = Mutex::new(BTreeMap::new());

// Two filters keep nearly all ordinary addresses away from the lock: the low bits that any block's address has had,
// and the number of blocks whose address has each hash.
const PAGE_MASK: usize = 0xfff;
const HASH_BITS: u32 = 13;
static LOW_BITS: AtomicUsize = AtomicUsize::new(0);
static COUNTS: [AtomicU32; 1 << HASH_BITS] = [const { AtomicU32::new(0) }; 1 << HASH_BITS];

thread_local! {
    /// The table frees its own nodes while it is locked.
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

fn count(address: usize) -> &'static AtomicU32 {
    &COUNTS[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - HASH_BITS)]
}

/// Runs `action`, during which `free` on this thread looks nothing up. A table that `free` consults is locked only
/// within this, since it frees its own nodes. Calls must not nest.
pub(crate) fn suspend_lookups<T>(action: impl FnOnce() -> T) -> T {
    HOLDS_LOCK.set(true);
    let result = action();
    HOLDS_LOCK.set(false);
    result
}

pub(crate) fn are_lookups_suspended() -> bool {
    HOLDS_LOCK.get()
}

fn with_table<T>(action: impl FnOnce(&mut BTreeMap<usize, Block>) -> T) -> T {
    suspend_lookups(|| action(&mut lock(&TABLE)))
}

impl Block {
    pub(crate) fn new(address: usize, bytes: usize, kind: MemoryKind, origin: Origin, device: usize) -> Block {
        Block { address, bytes, kind, origin, device, flags: 0, stream: None }
    }

    /// Whether `free` must come to us.
    fn is_ours(&self) -> bool {
        matches!(self.origin, Origin::Allocated | Origin::Lost)
    }

    fn contains(&self, address: usize) -> bool {
        self.origin != Origin::Lost && address - self.address < self.bytes
    }
}

pub(crate) fn insert(block: Block) {
    if block.is_ours() {
        LOW_BITS.fetch_or(block.address & PAGE_MASK, Relaxed);
    }
    with_table(|table| {
        // Blocks that began inside this one were lost, or freed behind our back.
        while let Some((&stale, _)) = table.range(block.address..block.address + block.bytes.max(1)).next() {
            table.remove(&stale);
            count(stale).fetch_sub(1, Relaxed);
        }
        table.insert(block.address, block);
        count(block.address).fetch_add(1, Relaxed);
    });
}

pub(crate) fn remove(address: usize) {
    if with_table(|table| table.remove(&address)).is_some() {
        count(address).fetch_sub(1, Relaxed);
    }
}

/// The block that we allocated at exactly this address.
#[inline]
pub fn allocated_at(address: usize) -> Option<Block> {
    if address & PAGE_MASK & !LOW_BITS.load(Relaxed) != 0 || count(address).load(Relaxed) == 0 || HOLDS_LOCK.get() {
        return None;
    }
    with_table(|table| table.get(&address).copied()).filter(Block::is_ours)
}

fn find(table: &mut BTreeMap<usize, Block>, address: usize) -> Option<&mut Block> {
    table.range_mut(..=address).next_back().map(|(_, block)| block).filter(|block| block.contains(address))
}

pub fn containing(address: usize) -> Option<Block> {
    with_table(|table| find(table, address).copied())
}

pub(crate) fn overlaps(address: usize, bytes: usize) -> bool {
    with_table(|table| {
        let last = table.range(..address + bytes).next_back();
        last.is_some_and(|(_, block)| block.contains(address.max(block.address)))
    })
}

/// For a signal handler, which must not wait.
pub(crate) fn is_device_memory(address: usize) -> bool {
    TABLE
        .try_lock()
        .is_ok_and(|mut table| find(&mut table, address).is_some_and(|block| block.kind == MemoryKind::Device))
}

/// False if the address is in no block.
pub fn set_stream(address: usize, stream: Stream) -> bool {
    with_table(|table| find(table, address).map(|block| block.stream = Some(stream))).is_some()
}

pub(crate) fn forget_stream(stream: Stream) {
    with_table(|table| table.values_mut().for_each(|block| _ = block.stream.take_if(|own| *own == stream)));
}

pub(crate) fn mark_lost(device: usize) {
    with_table(|table| {
        table.retain(|&address, block| {
            if block.device == device && !block.is_ours() {
                count(address).fetch_sub(1, Relaxed);
                return false;
            }
            if block.device == device {
                block.origin = Origin::Lost;
            }
            true
        });
    });
}
