//! The trace that `NV_ACC_NOTIFY` asks for, in the layout that users' scripts read.

use std::cell::Cell;
use std::fmt::Arguments;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fortlift_abi::acc::{Construct, queue};

use super::Origin;
use super::timing::{self, Event};
use crate::context::Context;
use crate::{Site, Stream, report, settings};

const LAUNCHES: usize = 1;
const TRANSFERS: usize = 2;
const REGIONS: usize = 4;
const WAITS: usize = 8;
const ALLOCATIONS: usize = 16;

/// Where a directive's work goes, and whom it is for.
pub struct Work {
    pub context: &'static Context,
    pub stream: Stream,
    /// `None` if the host waits for it.
    pub queue: Option<i64>,
    pub origin: Origin,
    pub construct: Construct,
    /// The stream has been given something since the host last waited.
    pub has_issued: Cell<bool>,
}

fn is_wanted(bit: usize) -> bool {
    static BITS: OnceLock<usize> = OnceLock::new();
    *BITS.get_or_init(|| settings::number("NOTIFY").unwrap_or(0)) & bit != 0
}

/// From 1, in the order that threads are first traced.
fn thread_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed) + 1);
    NUMBER.with(|number| *number)
}

pub fn file_and_line(site: Site) -> (String, u32) {
    let place = site.place();
    let mut parts = place.rsplitn(3, ':').skip(1);
    let line = parts.next().and_then(|line| line.parse().ok()).unwrap_or(0);
    (parts.next().unwrap_or("(OpenACC API)").into(), line)
}

/// Without the trailing ones.
pub fn sizes_text(sizes: [i64; 3]) -> String {
    let count = sizes.iter().rposition(|size| *size != 1).unwrap_or(0) + 1;
    sizes[..count].iter().map(i64::to_string).collect::<Vec<_>>().join("x")
}

pub fn construct_name(construct: Construct) -> Option<&'static str> {
    match construct {
        Construct::Compute => Some("compute region"),
        Construct::Data | Construct::EnterData | Construct::ExitData => Some("data region"),
        Construct::Update => Some("update directive"),
        Construct::HostData | Construct::Wait => None,
    }
}

impl Work {
    fn note(&self, what: Arguments, site: Site, details: Arguments) {
        let ((file, line), function) = (file_and_line(site), String::from_utf8_lossy(self.origin.function));
        let (device, thread) = (self.context.ordinal, thread_number());
        let queue = self.queue.map(|queue| format!(" queue={queue}")).unwrap_or_default();
        report::say(&format!(
            "{what}  file={file} function={function} line={line} device={device} threadid={thread}{queue}{details}\n"
        ));
    }

    pub fn note_launch(&self, site: Site, grid: [i64; 3], block: [i64; 3]) {
        if is_wanted(LAUNCHES) {
            let (gangs, workers, lanes) =
                (grid.into_iter().fold(1, i64::saturating_mul), block[1] * block[2], block[0]);
            let (grid, block) = (sizes_text(grid), sizes_text(block));
            let details = format_args!(
                " num_gangs={gangs} num_workers={workers} vector_length={lanes} grid={grid} block={block}"
            );
            self.note(format_args!("launch CUDA kernel"), site, details);
        }
        timing::note_geometry(self, site, grid, block);
    }

    pub fn note_transfer(&self, event: Event, name: &[u8], bytes: usize) {
        if is_wanted(TRANSFERS) {
            self.note_data(if event == Event::Download { "download" } else { "upload" }, name, bytes);
        }
    }

    pub fn note_memory(&self, verb: &str, name: &[u8], bytes: usize) {
        if is_wanted(ALLOCATIONS) {
            self.note_data(verb, name, bytes);
        }
    }

    fn note_data(&self, verb: &str, name: &[u8], bytes: usize) {
        let variable = if name.is_empty() { "".into() } else { format!(" variable={}", String::from_utf8_lossy(name)) };
        self.note(format_args!("{verb} CUDA data"), self.origin.site, format_args!("{variable} bytes={bytes}"));
    }

    pub fn note_wait(&self, what: &str, awaited: Option<i64>) {
        if is_wanted(WAITS) {
            let awaited = awaited.filter(|it| !queue::is_synchronous(*it)).map(|it| format!(" awaited={it}"));
            self.note(format_args!("{what}"), self.origin.site, format_args!("{}", awaited.unwrap_or_default()));
        }
    }

    pub fn note_entry(&self) {
        self.note_region("Enter");
        timing::note_entry(self);
    }

    pub fn note_exit(&self) {
        self.note_region("Leave");
    }

    fn note_region(&self, verb: &str) {
        if let Some(name) = construct_name(self.construct).filter(|_| is_wanted(REGIONS)) {
            self.note(format_args!("{verb} {name}"), self.origin.site, format_args!(""));
        }
    }
}
