//! One execution of a directive or of a library routine.

use std::cell::Cell;
use std::ops::Range;

use fortlift_abi::acc::{ANY_DEVICE, Construct};

use super::clauses::{Held, Label, described, is_shared, stop_absent};
use super::item::{Item, extent, shifted};
use super::speculative::Snapshot;
use super::timing::Event;
use super::trace::Work;
use super::{Origin, devices, memory, queues};
use crate::context::{self, Context};
use crate::transfer::{Completion, copy_on};
use crate::{Arguments, Configuration, Result, Site, Stream, View, codes, fatal, require, translate_or_stop};

pub struct Region {
    pub(super) work: Work,
    /// The device uses the host's own memory.
    pub(super) is_shared: bool,
    pub(super) held: Vec<Held>,
    /// The mappings that it made.
    pub(super) created: Vec<u64>,
    /// What `no_create` found absent.
    pub(super) skipped: Vec<usize>,
    pub(super) snapshots: Vec<Snapshot>,
}

thread_local! {
    /// The last region's empty list, so that the next allocates none.
    static SPARE: Cell<Vec<Held>> = const { Cell::new(Vec::new()) };
}

impl Region {
    /// `None` if the current device is the host itself.
    pub fn open(construct: Construct, origin: Origin, queue: i64) -> Option<Region> {
        let device = devices::current()?;
        let queue = queues::named(queue, origin.site);
        let stream = queues::stream(device.context, queue, origin.site);
        let work = Work { context: device.context, stream, queue, origin, construct, has_issued: false.into() };
        work.note_entry();
        let held = SPARE.try_with(Cell::take).unwrap_or_default();
        Some(Region {
            work,
            is_shared: device.is_shared,
            held,
            created: Vec::new(),
            skipped: Vec::new(),
            snapshots: Vec::new(),
        })
    }

    pub fn stream(&self) -> Stream {
        self.work.stream
    }

    pub fn is_synchronous(&self) -> bool {
        self.work.queue.is_none()
    }

    pub fn context(&self) -> &'static Context {
        self.work.context
    }

    pub fn site(&self) -> Site {
        self.work.origin.site
    }

    /// Makes what follows wait for a queue, or without one for all.
    pub fn wait_for(&self, queue: Option<i64>, device: i64) {
        let context = if device == ANY_DEVICE { self.context() } else { devices::numbered(device) };
        queues::wait(&self.work, context, queue);
    }

    /// The device address of the first element of host data. Of an array that is partly mapped, it is such that the
    /// mapped part is right. An empty view stands for an array whose size is not known.
    pub fn device_address(&self, view: &View, name: &'static [u8]) -> usize {
        self.find(view).unwrap_or_else(|| {
            if view.bytes() == 0 || self.skipped.contains(&view.address) {
                return view.address;
            }
            let item = Item { name, ..Item::plain(*view, 0) };
            stop_absent(&self.work, &memory::ready(self.context()).table, &item, &String::from_utf8_lossy(name))
        })
    }

    pub(super) fn find(&self, view: &View) -> Option<usize> {
        self.find_within(view.address, extent(view))
    }

    /// For data with this first element and this extent.
    pub fn find_within(&self, address: usize, range: Range<usize>) -> Option<usize> {
        if self.is_shared || address == 0 {
            return Some(translate_or_stop(address, self.site()));
        }
        let inside = |held: &&Held| held.host.start <= range.start && range.end.max(range.start + 1) <= held.host.end;
        let own = self.held.iter().find(inside).or_else(|| self.held.iter().find(|held| held.item.array == address));
        let shift = own.map(|held| held.shift);
        let shift = shift.or_else(|| {
            let memory = memory::ready(self.context());
            let buffer = memory.table.piece_of(&range)?;
            if self.work.construct == Construct::HostData {
                buffer.pin();
            }
            Some(buffer.acquire_shift())
        });
        match shift {
            Some(shift) => Some(address.wrapping_add(shift)),
            None => is_shared(address).then(|| translate_or_stop(address, self.site())),
        }
    }

    /// Its last item is of this array, and not all of that is known to be present.
    pub fn holds_part_of(&self, array: usize, range: Range<usize>) -> bool {
        let last = self.held.last().filter(|held| held.item.array == array);
        last.is_some_and(|held| range.is_empty() || range.start < held.host.start || held.host.end < range.end)
    }

    /// Stops the run if a clause holds a part of `array`, and the byte at `address` is outside it.
    pub fn require_element(&self, array: usize, address: usize, label: Label, site: Site) {
        let pieces = || self.held.iter().filter(|held| held.item.array == array && !held.host.is_empty());
        let Some(piece) = pieces().next().filter(|_| !pieces().any(|held| held.host.contains(&address))) else {
            return;
        };
        let memory = &mut *memory::ready(self.context());
        if memory.table.holding(&(address..address)).is_some_and(|buffer| buffer.shift() == piece.shift) {
            return;
        }
        let Some((mapping, _)) = memory.table.get_mapping(piece.mapping_id()) else { return };
        let (element, device, piece) = (label(), self.context().ordinal, described(mapping));
        let title =
            format!("the region uses `{element}`, which is not present on device {device}\nit has only {piece}");
        fatal(codes::PARTLY_PRESENT, site, title, "map a section that holds all the elements in use, or keep within it")
    }

    /// Copies a scalar to the host variable `to`, once the region's earlier work is done: from its device copy if it
    /// has one.
    pub fn fetch(&self, to: &View, from: &View) {
        let shift = match self.is_shared {
            true => Some(0),
            false => {
                let shift = memory::ready(self.context()).table.find_present(from).map(|buffer| buffer.acquire_shift());
                shift.or_else(|| is_shared(from.address).then_some(0))
            }
        };
        let Some(shift) = shift else {
            // SAFETY: both are the host's own scalars, of one size.
            return unsafe { std::ptr::copy(from.address as *const u8, to.address as *mut u8, from.bytes()) };
        };
        let context = self.context();
        let fetched = context
            .wait_for(self.stream())
            .and_then(|()| copy_on(to, &shifted(from, shift), Some(self.stream()), Completion::Wait));
        require(fetched, self.site().named(b"a scalar of this region"), "copy");
    }

    /// Starts a kernel by `launch`, for the trace and the summary of times.
    pub fn launch(&self, arguments: Arguments, configuration: &Configuration, site: Site) -> Result<()> {
        self.take_snapshots();
        self.work.has_issued.set(true);
        self.work.note_launch(site, configuration.grid, configuration.block);
        self.work.timed(Event::Launch, site, || crate::launch(arguments, configuration, site))
    }

    /// Waits for what has been issued, unless it is on a queue.
    pub fn settle(&self) {
        if self.work.has_issued.take() && self.is_synchronous() {
            self.work.note_wait("Implicit wait", None);
            let context = self.context();
            let waited = context.wait_for(self.stream());
            require(waited, self.site().named(b"this directive"), "finish");
        }
    }

    pub fn close(mut self) {
        // The body of a data construct may have chosen another device.
        let (selected, own) = (context::selected(), self.context());
        let is_elsewhere = selected.ordinal != own.ordinal;
        if is_elsewhere {
            require(own.device.select(), self.site(), "reach");
        }
        if self.work.construct == Construct::Compute {
            self.work.has_issued.set(true);
        }
        // A shutdown may have ended the queue's stream.
        if self.work.construct == Construct::Data {
            self.work.stream = queues::stream(own, self.work.queue, self.site());
        }
        self.copy_out_changes();
        self.release_all();
        _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.held)));
        self.settle();
        self.work.note_exit();
        if is_elsewhere {
            require(selected.device.select(), self.site(), "reach");
        }
    }
}
