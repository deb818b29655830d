//! What code built with `-gpu=check` and the runtime's checker agree on.
//!
//! Every 4 bytes that a kernel may use have a *cell* of two words: its last write, and one read since. Each is a
//! *record*: the time of the access, plus a *tag* that names its [`Site`]. Each thread between barriers, and each
//! iteration of a parallel loop, has a time of its own. Generated code deals with the accesses that plainly follow those
//! in their cell, and calls the runtime for the rest.

use std::ffi::c_char;
use std::fmt;

/// `extern "C" fn()`, which a checked program calls before any other constructor.
pub const ENABLE: &str = "fortlift_check_enable";

/// The bits of a tag that number its site. Site 0 is code that the user did not write.
pub const SITE_MASK: u64 = 0xffff;
/// In a tag: the access is atomic or volatile.
pub const ATOMIC: u64 = SITE_MASK + 1;
/// From one time to the next.
pub const TICK: u64 = 2 * ATOMIC;

/// What a cell's write holds in place of a record.
pub mod state {
    /// It is no device memory, or no kernel has used its page.
    pub const UNKNOWN: u64 = 0;
    /// A block of the device heap was here.
    pub const FREED: u64 = 1;
    /// Each byte is getting a cell of its own.
    pub const SPLITTING: u64 = 2;
    pub const SPLIT: u64 = 3;
    /// From here on, it may be written.
    pub const UNWRITTEN: u64 = 4;
    /// The host has changed its own copy.
    pub const STALE: u64 = 5;
    /// From here on, it may be read.
    pub const WRITTEN: u64 = 6;
}

/// Where cells are. A table has an offset from its own header for each *chunk* of addresses. There, a header has a word
/// for each page, the last launch to have used it, and the cells follow. The table's own header stays zero.
pub mod shadow {
    pub const ADDRESS_BITS: u32 = 47;
    pub const CHUNK_BITS: u32 = 24;
    pub const PAGE_BITS: u32 = 12;
    pub const HEADER_BYTES: usize = 8 << (CHUNK_BITS - PAGE_BITS);
    pub const CELL_BYTES: usize = 16;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Read,
    /// Of at most 8 bytes, whose bits come with it.
    Write,
    /// A write of the bytes at an address that comes with it.
    Copy,
    /// Any other write.
    Replace,
    /// An atomic that needs the old value.
    Update,
}

/// The running thread's place in the order of a launch's accesses.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Clock {
    /// The header of the table of chunks.
    pub shadow: usize,
    pub launch: u64,
    /// Records below this are of earlier launches, or from before a grid barrier.
    pub floor: u64,
    /// Some that come before the running thread and its siblings alike.
    pub near_start: u64,
    pub near_length: u64,
    /// From here to `now`, all are the running thread's or iteration's own.
    pub own_start: u64,
    /// When the running iteration of the innermost loop began.
    pub iteration: u64,
    pub now: u64,
    /// What an iteration adds to `now`: nothing in a block of several threads.
    pub step: u64,
    /// The end of the times that the block has reserved.
    pub limit: u64,
    /// The time of the block's first thread since the last barrier. The others' follow it.
    pub epoch: u64,
    /// The tag of the last call that the user's code made of a system header's.
    pub caller: u64,
    /// Not 0 once the block has had an atomic or volatile value, which may tell it of another thread's fence.
    pub has_acquired: u64,
    /// The tag of the barrier at which threads are gathering, and how many have come.
    pub barrier: u64,
    pub arrivals: u64,
    /// How many have left the kernel early, by `return`.
    pub returns: u64,
}

/// Of the kernels that were compiled together.
#[derive(Debug)]
#[repr(C)]
pub struct Tables {
    /// The texts of the sites, each ending in a NUL.
    pub sites: crate::image::List<*const c_char>,
    /// The address and the size of each variable that the kernels' own code holds.
    pub variables: crate::image::List<[usize; 2]>,
}

/// What a fiber has been waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Wait {
    Pause,
    Warp,
    Block,
    Grid,
}

/// What front ends call in device IR. A team is a number: 0 for one thread, and more for a larger group.
pub mod mark {
    pub const PREFIX: &str = "__fortlift_check_";
    /// `fn(team: u32)`, with the team that runs each iteration. The call has the loop's site.
    pub const BEGIN_LOOP: &str = "__fortlift_check_begin_loop";
    /// `fn()`.
    pub const ITERATION: &str = "__fortlift_check_iteration";
    /// `fn()`.
    pub const END_LOOP: &str = "__fortlift_check_end_loop";
    /// `fn(team: u32, address, bytes: u64)`: each such team has its own copy of the variable there.
    pub const PRIVATE: &str = "__fortlift_check_private";
    /// `fn()`: the thread is about to leave the kernel early.
    pub const RETURN: &str = "__fortlift_check_return";
}

/// The checker's C functions.
pub mod service {
    /// `fn() -> *mut Clock`, the same throughout a thread's life.
    pub const CLOCK: &str = "fortlift_check_clock";
    /// `fn(address: u64, bytes: u64, tag: u64, Kind, value: u64)`, before the access.
    pub const ACCESS: &str = "fortlift_check_access";
    /// `fn(&Tables, region: u32)`, before a block's first thread runs from its start (0) or from a barrier.
    pub const EPOCH: &str = "fortlift_check_epoch";
    /// `fn(&Tables)`, `fn(Wait, lanes: u32)` and `fn()`, in each thread of a kernel that runs as fibers.
    pub const START: &str = "fortlift_check_start";
    pub const RESUME: &str = "fortlift_check_resume";
    pub const END: &str = "fortlift_check_end";
    /// `fn(tag: u64)`, at a barrier other than the clock's.
    pub const BARRIER: &str = "fortlift_check_barrier";
    /// `fn(is_for_grid: u32)`, before a fence.
    pub const FENCE: &str = "fortlift_check_fence";
    /// `fn(team: u32, tag: u64)`.
    pub const BEGIN_LOOP: &str = "fortlift_check_begin_loop";
    /// `fn()`, in place of a step that would reach the clock's limit.
    pub const RENEW: &str = "fortlift_check_renew";
    /// These have the signatures of the marks and the builtins of the same names.
    pub const END_LOOP: &str = "fortlift_check_end_loop";
    pub const PRIVATE: &str = "fortlift_check_private";
    pub const ALLOCATE: &str = "fortlift_check_allocate";
    pub const FREE: &str = "fortlift_check_free";
}

/// Where the user's code makes an access, and what it calls the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site<'a> {
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    pub width: u32,
    pub name: &'a str,
    pub source_line: &'a str,
    pub file: &'a str,
}

/// The text of an access in a system header, which is blamed on the user's call.
pub const CALLERS_SITE: &str = "caller";

/// The text of a load that the compiler adds, and whose value the program may never use. It is not probed.
pub const UNCHECKED_SITE: &str = "unchecked";

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Site { line, column, width, name, source_line, file } = self;
        write!(f, "{line}\n{column}\n{width}\n{name}\n{source_line}\n{file}")
    }
}

impl<'a> Site<'a> {
    pub fn parse(text: &'a str) -> Option<Site<'a>> {
        // Only the last field can hold a line's end.
        let mut fields = text.splitn(6, '\n');
        let mut number = || fields.next()?.parse().ok();
        let (line, column, width) = (number()?, number()?, number()?);
        Some(Site { line, column, width, name: fields.next()?, source_line: fields.next()?, file: fields.next()? })
    }
}

#[test]
fn a_site_survives_as_text() {
    let site = Site { line: 7, column: 3, width: 4, name: "p%a", source_line: "  p%a(i) = 0", file: "odd\nname.cuf" };
    assert_eq!(Site::parse(&site.to_string()), Some(site));
    assert_eq!(Site::parse(""), None);
}
