//! Maps the data that no clause names.
//!
//! The compiler bounds the bytes that a region can access through a pointer. A condition that the host cannot evaluate
//! may be all that keeps the region within the allocation, so the bytes that it does not certainly access are
//! *speculative*: they are mapped only where they are readable, and copied back only where the region changed them.

use std::ops::Range;

use fortlift_abi::acc::{Action, flag};
use fortlift_abi::c::{AccessRange, RangeKind};

use super::Directive;
use crate::acc::clauses::{is_shared, stop_absent};
use crate::acc::item::Item;
use crate::acc::memory;
use crate::acc::sections::view_of_range;
use crate::acc::speculative::{clip_to_readable, is_readable};

/// A range with more speculative elements comes from wraparound, and counts as unknown.
const MAX_SPECULATIVE_ELEMENTS: usize = 1 << 30;

pub struct ImplicitItem {
    pub action: Action,
    pub item: Item,
    /// The addresses that the region is certain to access.
    pub certain: Range<usize>,
}

/// The addresses from `start` to `end` bytes into `array`, widened to whole elements.
fn get_addresses(array: usize, start: i64, end: i64, element_bytes: i64) -> Range<usize> {
    if start >= end {
        return array..array;
    }
    let round_down =
        |offset: i64| array.saturating_add_signed(offset.saturating_sub(offset.rem_euclid(element_bytes)) as isize);
    round_down(start)..round_down(end.saturating_add(element_bytes - 1))
}

impl Directive {
    fn find_mapping(&self, address: usize) -> Option<Range<usize>> {
        memory::ready(self.region.context()).table.holding(&(address..address)).map(|mapping| mapping.host.clone())
    }

    fn add_item(&mut self, action: Action, item: &Item, range: &Range<usize>, certain: Range<usize>) {
        self.implicit.push(ImplicitItem { action, item: Item { view: view_of_range(range), ..item.clone() }, certain });
    }

    /// `item` has no view yet. False if `range` is an estimate that does not suffice, and nothing was added.
    pub(super) fn add_access_range(&mut self, action: Action, mut item: Item, range: &AccessRange) -> bool {
        let array = item.array;
        if array == 0 {
            return true;
        }
        let possible = get_addresses(array, range.start, range.end, range.element_bytes);
        let certain = get_addresses(array, range.certain_start, range.certain_end, range.element_bytes);
        let is_estimate = range.kind == RangeKind::Estimate && !self.region.is_shared;
        let is_unknown = range.kind == RangeKind::Unknown
            || possible.len().saturating_sub(certain.len()) / range.element_bytes as usize > MAX_SPECULATIVE_ELEMENTS;
        if is_unknown || possible.is_empty() {
            if is_estimate && self.anchor(array).is_none() {
                return false;
            }
            let item = Item { flags: item.flags | flag::UNSIZED, ..item };
            self.add_item(if is_unknown { action } else { Action::NoCreate }, &item, &(array..array), 0..0);
            return true;
        }
        let is_exact = possible == certain && !is_estimate;
        if is_exact {
            item.flags |= flag::EXACT_BOUNDS;
        }
        if range.kind != RangeKind::Object && possible.len() != range.element_bytes as usize {
            item.flags &= !flag::STRUCTURE;
        }
        // The present part of one structure is a member, and the rest is to be mapped too.
        let has_present_member = || {
            item.has(flag::STRUCTURE)
                && memory::ready(self.region.context()).table.overlapping(&possible).next().is_some()
        };
        if self.region.is_shared || range.kind == RangeKind::Object || is_exact || has_present_member() {
            self.add_item(action, &item, &possible, certain);
            return true;
        }
        let anchor = match certain.is_empty() {
            true => self.get_subarray_start(array).unwrap_or(array).clamp(possible.start, possible.end - 1),
            false => certain.start,
        };
        match self.find_mapping(anchor) {
            Some(mapping) if is_estimate && certain.end > mapping.end && !certain.is_empty() => return false,
            Some(mapping) => {
                let present = possible.start.max(mapping.start)..possible.end.min(mapping.end);
                self.add_item(action, &item, &present, certain);
            }
            None if is_shared(anchor) => self.add_item(action, &item, &(anchor..possible.end), 0..0),
            None if is_estimate => return false,
            None if matches!(action, Action::Copy | Action::CopyIn) => {
                self.add_speculative_item(action, &item, possible, certain, anchor)
            }
            None => self.add_item(action, &item, &possible, certain),
        }
        true
    }

    /// `anchor` is absent from the device, and is the address in `possible` that is likeliest to be in the allocation.
    fn add_speculative_item(
        &mut self,
        action: Action,
        item: &Item,
        possible: Range<usize>,
        certain: Range<usize>,
        anchor: usize,
    ) {
        let probed = || {
            [anchor, possible.start.midpoint(possible.end)].into_iter().find(|it| is_readable(*it)).map(|it| it..it + 1)
        };
        let Some(known) = Some(certain.clone()).filter(|it| !it.is_empty()).or_else(probed) else { return };
        let readable = clip_to_readable(&possible, &known);
        let mut range = readable.clone();
        {
            let table = &memory::ready(self.region.context()).table;
            for other in table.overlapping(&readable).map(|mapping| &mapping.host) {
                if other.end <= known.start {
                    range.start = range.start.max(other.end);
                } else {
                    range.end = range.end.min(other.start);
                }
            }
            // Present data that takes most of the range is more likely a part of the array than its neighbor.
            if range.end < known.end || certain.is_empty() && range.len() < readable.len() / 2 {
                let item = Item { view: view_of_range(&readable), ..item.clone() };
                stop_absent(&self.region.work, table, &item, &String::from_utf8_lossy(item.name));
            }
        }
        self.add_item(Action::CopyIn, item, &range, 0..0);
        if action == Action::Copy {
            let copied = if certain.is_empty() { range.end..range.end } else { certain };
            let margins = [range.start..copied.start, copied.end..range.end].into_iter().filter(|it| !it.is_empty());
            margins.for_each(|margin| self.region.copy_out_if_changed(view_of_range(&margin)));
            if !copied.is_empty() {
                self.add_item(Action::CopyOut, &Item { pointer: None, ..item.clone() }, &copied, 0..0);
            }
        }
    }

    pub(super) fn map_implicit_data(&mut self) {
        let (unsized_items, sized): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.implicit).into_iter().partition(|it| it.item.has(flag::UNSIZED));
        for ImplicitItem { action, item, certain } in sized {
            let (held_count, name) = (self.region.held.len(), item.name);
            self.bytes(action, item);
            if let Some(held) = self.region.held.get(held_count).filter(|_| !certain.is_empty())
                && (certain.start < held.host.start || held.host.end < certain.end)
                && self.find_mapping(certain.start).is_none_or(|buffer| buffer.end < certain.end)
            {
                let (item, memory) = (Item::plain(view_of_range(&certain), 0), memory::ready(self.region.context()));
                stop_absent(&self.region.work, &memory.table, &item, &String::from_utf8_lossy(name));
            }
        }
        unsized_items.into_iter().for_each(|it| self.target(it.action, it.item));
    }
}
