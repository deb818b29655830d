//! From C's variables, pointers and subarrays to the items of data clauses.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fortlift_abi::acc::{Action, Construct, flag};
use fortlift_abi::c::{Dimension, UNKNOWN_LENGTH};

use super::Directive;
use crate::acc::clauses::is_shared;
use crate::acc::item::{Item, Pointer, element_addresses, extent};
use crate::acc::memory;
use crate::{Axis, MemoryKind, View, classify, codes, fatal, lock};

/// Where each subarray starts that does not start at its pointer, by the pointer's value.
static STARTS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn read(pointer: usize) -> usize {
    // SAFETY: the program has named this pointer, in host memory.
    unsafe { *(pointer as *const usize) }
}

/// The data that the pointer at this address leads to, of a size not known.
pub fn pointer_item(pointer: usize, flags: i64) -> Item {
    let target = read(pointer);
    let start = lock(&STARTS).get(&target).copied().unwrap_or(target);
    let pointer = Some(Pointer { address: pointer, bytes: size_of::<usize>() });
    Item { pointer, array: target, ..Item::plain(View::contiguous(start, 0), flags | flag::UNSIZED) }
}

impl Directive {
    fn is_present(&self, address: usize) -> bool {
        memory::ready(self.region.context()).table.holding(&(address..address)).is_some() || is_shared(address)
    }

    /// An address within what a pointer leads to, if that is on the device.
    pub(super) fn anchor(&self, target: usize) -> Option<usize> {
        self.get_subarray_start(target).or_else(|| self.is_present(target).then_some(target))
    }

    /// The start of the present subarray of the pointer `target`, if that is not element 0.
    pub(super) fn get_subarray_start(&self, target: usize) -> Option<usize> {
        let start = lock(&STARTS).get(&target).copied();
        start.filter(|address| self.is_present(*address))
    }

    /// Of an address within data that this directive holds.
    pub(super) fn translate_inside(&self, address: usize) -> Option<usize> {
        self.region.held.iter().find(|held| held.host.contains(&address)).map(|held| address.wrapping_add(held.shift))
    }

    /// The device's value for a pointer, which may itself lie outside its subarray, and even within another.
    pub(super) fn translate(&self, target: usize) -> Option<usize> {
        self.translate_named(target, b"")
    }

    /// Two pointers with one value may have separate subarrays. That of the pointer `name` is preferred.
    pub(super) fn translate_named(&self, target: usize, name: &[u8]) -> Option<usize> {
        let candidates = self.region.held.iter().filter(|held| held.item.array == target && !held.host.is_empty());
        let has_name = candidates.clone().any(|held| held.item.name == name);
        let mut own = candidates.filter(|held| !has_name || held.item.name == name);
        if let Some(first) = own.next() {
            if own.any(|other| other.shift != first.shift) {
                let title =
                    format!("`{}` is on the device in two separate parts", String::from_utf8_lossy(first.item.name));
                fatal(codes::PARTLY_PRESENT, self.region.site(), title, "name one subarray that holds both");
            }
            return Some(target.wrapping_add(first.shift));
        }
        let at = |address: usize| {
            Some(self.region.find(&View::contiguous(address, 0))?.wrapping_add(target.wrapping_sub(address)))
        };
        // It may point just past the end.
        self.anchor(target).and_then(at).or_else(|| at(target)).or_else(|| at(target.wrapping_sub(1)))
    }

    /// The value of a pointer that is a member of data for the device, or else null.
    pub(super) fn follow(&self, pointer: usize) -> usize {
        let is_awaited =
            self.implicit.iter().any(|it| it.action != Action::NoCreate && extent(&it.item.view).contains(&pointer));
        let is_readable = (is_awaited || self.is_present(pointer)) && classify(pointer) != MemoryKind::Device;
        if !self.region.is_shared && pointer != 0 && is_readable { read(pointer) } else { 0 }
    }

    /// A copy of `bytes` bytes at `start`, in which the pointers at `offsets` of each element have their device values.
    pub(super) fn translate_members(&mut self, start: usize, bytes: usize, stride: usize, offsets: &[usize]) -> usize {
        if start == 0 {
            return 0;
        }
        let mut copy = Pointer { address: start, bytes }.value();
        for element in copy.chunks_exact_mut(stride) {
            for offset in offsets {
                let Some(pointer) = element[*offset..].first_chunk_mut() else { continue };
                let target = usize::from_ne_bytes(*pointer);
                *pointer = self.translate(target).unwrap_or(target).to_ne_bytes();
            }
        }
        self.translated_copies.push_mut(copy).as_ptr() as usize
    }

    /// Pointers are attached last, since their parents may come later in the directive.
    fn apply(&mut self, action: Action, mut item: Item, label: &dyn Fn() -> String) {
        let enters = !matches!(self.region.work.construct, Construct::ExitData | Construct::Update);
        if enters && let Some(pointer) = item.pointer.take() {
            self.pointers.push(Item { pointer: Some(pointer), ..item.clone() });
        }
        self.region.apply(action, item, label);
    }

    pub(super) fn attach_pointers(&mut self) {
        for item in std::mem::take(&mut self.pointers) {
            self.region.apply(Action::Attach, item, &String::new);
        }
    }

    /// Data of unknown size, which must be on the device already.
    pub(super) fn target(&mut self, action: Action, item: Item) {
        let name = || String::from_utf8_lossy(item.name).into_owned();
        let is_optional = matches!(action, Action::NoCreate | Action::Delete | Action::Attach | Action::Detach);
        // A pointer to the end of an array goes with the one to its start.
        let before = || {
            Some(item.array.wrapping_sub(1))
                .filter(|it| action == Action::NoCreate && item.has(flag::IMPLICIT) && self.is_present(*it))
        };
        match self.anchor(item.array).or_else(before) {
            _ if self.region.is_shared => {}
            Some(start) => self.apply(action, Item { view: View::contiguous(start, 0), ..item.clone() }, &name),
            None if matches!(action, Action::Attach | Action::Detach) => self.apply(action, item.clone(), &name),
            None if is_optional || item.array == 0 || item.has(flag::IF_PRESENT) => {}
            None => {
                let (name, device) = (name(), self.region.context().ordinal);
                let title =
                    format!("what `{name}` points at is not present on device {device}, and its size is not known");
                let help = format!("add a clause such as `copy({name}[0:n])`, with the number of its elements");
                fatal(codes::NOT_PRESENT, self.region.site(), title, help);
            }
        }
    }

    /// A variable, or a part of what a pointer leads to.
    pub(super) fn bytes(&mut self, action: Action, item: Item) {
        let name = item.name;
        self.apply(action, item, &|| String::from_utf8_lossy(name).into());
    }

    fn stop_out_of_bounds(&self, title: String) -> ! {
        let help = "write a subarray as `[first:length]`, with `first + length` at most the number of elements";
        fatal(codes::SECTION_OUT_OF_BOUNDS, self.region.site(), title, help)
    }

    /// Stops the run unless the subarray `name`, of `bytes` bytes at `offset`, is within an array of `array_bytes`.
    pub(super) fn check_subarray(&self, name: &[u8], offset: i64, bytes: i64, array_bytes: i64) {
        if bytes > 0 && (offset < 0 || offset.saturating_add(bytes) > array_bytes) {
            let (name, end) = (String::from_utf8_lossy(name), offset.saturating_add(bytes));
            self.stop_out_of_bounds(format!(
                "`{name}` is out of bounds: it spans bytes {offset} to {end} of an array of {array_bytes}"
            ));
        }
    }

    /// `base` has the address of element 0, and no view yet. `array_bytes` is the array's size, or `UNKNOWN_LENGTH`.
    pub(super) fn subarray(&mut self, action: Action, base: Item, array_bytes: i64, dimensions: &[Dimension]) {
        let rank = 1 + dimensions[1..].iter().take_while(|dimension| dimension.is_pointer == 0).count();
        let (own, rows) = dimensions.split_at(rank);
        if own[0].length == UNKNOWN_LENGTH {
            return self.target(action, Item { flags: base.flags | flag::UNSIZED, ..base });
        }
        let name = String::from_utf8_lossy(base.name);
        let label = || own.iter().fold(name.to_string(), |text, it| format!("{text}[{}:{}]", it.lower, it.length));
        if own.iter().any(|dimension| dimension.length < 0) {
            let help = "write a subarray as `[first:length]`, with a length of 0 or more";
            fatal(
                codes::BAD_OPENACC_ARGUMENT,
                self.region.site(),
                format!("`{}` has a negative length", label()),
                help,
            );
        }
        let sizes = [array_bytes].into_iter().chain(own.iter().map(|dimension| dimension.bytes));
        for (index, (dimension, size)) in own.iter().zip(sizes).enumerate() {
            let count = size.checked_div(dimension.bytes).filter(|_| size != UNKNOWN_LENGTH);
            if let Some(count) = count.filter(|_| own.iter().all(|it| it.length > 0))
                && (dimension.lower < 0 || dimension.lower.saturating_add(dimension.length) > count)
            {
                let title =
                    format!("`{}` is out of bounds: dimension {} of `{name}` has {count} elements", label(), index + 1);
                self.stop_out_of_bounds(title);
            }
        }
        let start = own.iter().fold(base.array, |at, it| at.wrapping_add_signed((it.lower * it.bytes) as isize));
        let axes = own.iter().rev().map(|it| Axis { extent: it.length as usize, stride: it.bytes as isize });
        let view = View::new(start, own[rank - 1].bytes as usize, axes);
        if base.array == 0 || self.region.is_shared {
            return;
        }
        if matches!(action, Action::Copy | Action::CopyIn | Action::CopyOut | Action::Create) {
            let mut starts = lock(&STARTS);
            _ = if start == base.array { starts.remove(&start) } else { starts.insert(base.array, start) };
        }
        if rows.is_empty() || classify(start) == MemoryKind::Device {
            return self.apply(action, Item { view, ..base.clone() }, &label);
        }
        for address in element_addresses(&view) {
            self.subarray(
                action,
                Item { name: base.name, ..pointer_item(address, 0) }.with_flags(base.flags),
                UNKNOWN_LENGTH,
                rows,
            );
        }
        // The host's pointers mean nothing on the device, and the device's nothing on the host.
        let for_table = match (self.region.work.construct, action) {
            (Construct::Update, _) => return,
            (Construct::ExitData, _) => Action::Delete,
            (_, Action::Present | Action::NoCreate) => action,
            _ => Action::CopyIn,
        };
        self.apply(for_table, Item { view, ..base.clone() }, &label);
    }
}

impl Item {
    fn with_flags(self, flags: i64) -> Item {
        Item { flags, ..self }
    }
}
