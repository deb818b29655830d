//! Temporary copies of actual arguments whose originals may be present.
//!
//! When a directive in the callee first names such a temporary, it gets a device copy that is gathered from the
//! original's. That is scattered back when the call returns. A callee without directives costs no device work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fortlift_abi::acc::{Action, Construct, flag};

use super::clauses::is_shared;
use super::item::{Item, element_addresses, extent, shifted};
use super::library::{CALLER, data_routine, is_present};
use super::{Origin, devices, memory};
use crate::{Site, View, codes, context, fatal, lock, require};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// No directive has named it.
    Unused,
    /// Directives map it like any other data, because its original is not present.
    Independent,
    /// It has a device copy of the original's device copy.
    Mirrored,
    /// gfortran makes the temporaries of its original, at addresses that are not known. `packed` is the original too.
    Watched,
}

#[derive(Clone, Copy)]
struct Entry {
    packed: View,
    original: View,
    site: Site,
    state: State,
}

/// The temporaries of the calls in progress, in all threads.
static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

/// The length of [`ENTRIES`], so that a directive takes no lock while there are none.
static ENTRY_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Records that `packed` stands for `original` during the call at `site`.
pub fn register(packed: &View, original: &View, site: Site) {
    add_entry(packed, original, site, State::Unused);
}

/// Records that the statement at `site` may pass temporaries of parts of `array` that the runtime does not make.
pub fn watch(array: &View, site: Site) {
    add_entry(array, array, site, State::Watched);
}

/// Ends the [`watch`] of the array at `address`.
pub fn unwatch(address: usize) {
    remove_entry(|entry| entry.state == State::Watched && entry.packed.address == address);
}

fn remove_entry(is_match: impl Fn(&Entry) -> bool) -> Option<Entry> {
    let mut entries = lock(&ENTRIES);
    let index = entries.iter().rposition(is_match)?;
    ENTRY_COUNT.store(entries.len() - 1, Relaxed);
    Some(entries.remove(index))
}

fn add_entry(packed: &View, original: &View, site: Site, state: State) {
    // Until a device is in use, the original cannot be present.
    if !context::started().is_empty() {
        let mut entries = lock(&ENTRIES);
        entries.push(Entry { packed: *packed, original: *original, site, state });
        ENTRY_COUNT.store(entries.len(), Relaxed);
    }
}

/// If `view` is in a temporary whose original is present, makes the temporary present too.
#[inline]
pub fn map_before_use(view: &View) {
    if ENTRY_COUNT.load(Relaxed) > 0 {
        map_temporary(view.address);
        check_watched_arrays(view);
    }
}

/// Stops the program if `view` is an array that is not present, and may be a temporary of a mapped array.
#[cold]
fn check_watched_arrays(view: &View) {
    let entries = lock(&ENTRIES).clone();
    let is_known = entries.iter().any(|entry| extent(&entry.packed).contains(&view.address));
    if is_known || view.elements() < 2 || is_present(view) {
        return;
    }
    let is_suspect = |entry: &&Entry| {
        entry.state == State::Watched && view.bytes() <= entry.original.bytes() && has_mapped_element(&entry.original)
    };
    if let Some(Entry { site, .. }) = entries.iter().find(is_suspect) {
        let title = format!(
            "this call may pass a temporary copy of {}, which OpenACC cannot relate to its device copy",
            site.subject()
        );
        fatal(codes::MAPPED_TEMPORARY, *site, title, "make the call in a statement of its own, within a `do` loop");
    }
}

/// Sets the state of the temporary that contains `address`, if it is `old`, and returns its entry.
fn change_state(address: usize, old: State, new: State) -> Option<Entry> {
    let mut entries = lock(&ENTRIES);
    let entry = entries.iter_mut().find(|entry| entry.state == old && extent(&entry.packed).contains(&address))?;
    entry.state = new;
    Some(*entry)
}

#[cold]
fn map_temporary(address: usize) {
    let Some(Entry { packed, original, site, .. }) = change_state(address, State::Unused, State::Independent) else {
        return;
    };
    // The original may be part of an outer call's temporary.
    map_temporary(original.address);
    if !has_mapped_element(&original) {
        return;
    }
    if !is_present(&original) {
        let title = format!("{} is only partly present, and this call passes a temporary copy of it", site.subject());
        fatal(
            codes::MAPPED_TEMPORARY,
            site,
            title,
            "map all of it, or give the dummy an assumed shape without `contiguous`",
        );
    }
    change_state(address, State::Independent, State::Mirrored);
    if find_device_view(&original).is_none() {
        // Its parts were mapped separately. Mapping all of it merges their buffers.
        run_data_routine(Construct::EnterData, Action::Create, &original, 0, site);
        run_data_routine(Construct::ExitData, Action::Delete, &original, 0, site);
    }
    run_data_routine(Construct::EnterData, Action::Create, &packed, 0, site);
    copy_on_device(&packed, &original, site);
}

fn has_mapped_element(view: &View) -> bool {
    let Some(device) = devices::current().filter(|device| !device.is_shared && !is_shared(view.address)) else {
        return false;
    };
    let is_near_mapping = memory::ready(device.context).table.overlapping(&extent(view)).next().is_some();
    is_near_mapping && element_addresses(view).any(|address| is_present(&View::contiguous(address, view.element_bytes)))
}

fn run_data_routine(construct: Construct, action: Action, view: &View, flags: i64, site: Site) {
    let outer = CALLER.replace(Origin { site, function: b"" });
    data_routine(construct, action, Item::plain(*view, flags), None);
    CALLER.set(outer);
}

/// Returns the device copy of `view`, if one buffer holds all of it.
fn find_device_view(view: &View) -> Option<View> {
    memory::ready(devices::current()?.context)
        .table
        .find_present(view)
        .map(|buffer| shifted(view, buffer.acquire_shift()))
}

/// Copies between the device copies of two host views, after the work of every queue and before any later work.
fn copy_on_device(to: &View, from: &View, site: Site) {
    let [to, from] = [to, from].map(|view| find_device_view(view).unwrap_or(*view));
    let copied = crate::synchronise().and_then(|()| crate::copy(&to, &from)).and_then(|()| crate::synchronise());
    require(copied, site, "copy");
}

/// Ends the use of `packed` on the device. `copies_back` tells whether the callee may have defined it.
pub fn unregister(packed: &View, copies_back: bool, site: Site) {
    if context::started().is_empty() {
        return;
    }
    match remove_entry(|entry| entry.state != State::Watched && entry.packed.address == packed.address) {
        Some(Entry { state: State::Unused, .. }) => {}
        Some(Entry { state: State::Mirrored, original, .. }) if is_present(packed) => {
            require(crate::synchronise(), site, "finish");
            if copies_back && is_present(&original) {
                copy_on_device(&original, packed, site);
            }
            run_data_routine(Construct::ExitData, Action::Delete, packed, flag::FINALIZE, site);
        }
        // An asynchronous transfer may still use the temporary.
        _ => {
            require(crate::synchronise(), site, "finish");
            if has_mapped_element(packed) {
                let title =
                    format!("this call passes a temporary copy of {}, which the callee leaves mapped", site.subject());
                let help = "map the array before the call, or give the dummy an assumed shape without `contiguous`";
                fatal(codes::MAPPED_TEMPORARY, site, title, help);
            }
        }
    }
}
