//! Allocates, merges and releases the device buffers of mappings.

use std::ops::Range;

use super::item::Item;
use super::memory::Memory;
use super::sections;
use super::table::{Buffer, join_ranges};
use super::trace::Work;
use crate::context::Context;
use crate::transfer::{Completion, copy_on};
use crate::{MemoryKind, Site, Stream, View, check, require};

/// The strictest alignment of any type. A buffer that several mappings share keeps host addresses' residue modulo this.
const MAX_TYPE_ALIGNMENT: usize = 16;
/// Padding is a multiple of this, which preserves the alignment that coalesced accesses need.
const PADDING_GRANULE: usize = 256;
/// Padding is limited to the larger of these: a number of bytes, and a fraction of the span.
const SMALL_PADDING_BYTES: usize = 4096;
const PADDING_DIVISOR: usize = 16;

fn compute_capacity(span: &Range<usize>, padding: usize) -> Range<usize> {
    span.start.saturating_sub(padding) / MAX_TYPE_ALIGNMENT * MAX_TYPE_ALIGNMENT..span.end + padding
}

/// Returns the room to leave on each side of `view`, so that a section interleaved with it needs no reallocation.
fn compute_padding(view: &View) -> usize {
    // The checker reads the host's copy of a whole buffer.
    if check::is_on() {
        return 0;
    }
    let limit = SMALL_PADDING_BYTES.max(view.span().len() / PADDING_DIVISOR);
    sections::measure_outer_gap(&sections::normalize(view)).min(limit).next_multiple_of(PADDING_GRANULE)
}

fn has_room(buffer: &Buffer, host: &Range<usize>) -> bool {
    let fits = buffer.capacity.start <= host.start && host.end <= buffer.capacity.end;
    fits && (buffer.shift().is_multiple_of(MAX_TYPE_ALIGNMENT) || *host == buffer.host)
}

/// How to give a host range one buffer.
struct MergePlan {
    /// The range, joined with those of the buffers that overlap it.
    host: Range<usize>,
    /// The key of the buffer that has room for `host`, if one does.
    destination: Option<usize>,
    /// The keys of the buffers whose contents must move.
    sources: Vec<usize>,
}

impl Memory {
    /// Returns `None` if a buffer that must move is pinned.
    fn plan_merge(&self, span: &Range<usize>) -> Option<MergePlan> {
        let buffers = || self.table.overlapping(span);
        let host = buffers().map(|buffer| buffer.host.clone()).fold(span.clone(), join_ranges);
        let candidates = buffers().filter(|buffer| has_room(buffer, &host));
        let destination = candidates.min_by_key(|buffer| buffer.is_movable()).map(|buffer| buffer.host.start);
        let sources = buffers().filter(|buffer| Some(buffer.host.start) != destination);
        let sources = sources.map(|buffer| buffer.is_movable().then_some(buffer.host.start)).collect::<Option<_>>()?;
        Some(MergePlan { host, destination, sources })
    }

    /// True if [`Self::reserve_buffer`] would succeed for an item with this `span`.
    pub fn can_reserve_buffer(&self, span: &Range<usize>) -> bool {
        self.plan_merge(span).is_some()
    }

    /// Returns a buffer whose `host` range holds `item`, into which the buffers that overlap `item` have been merged.
    /// Returns `None`, and changes nothing, if one of those is pinned.
    pub fn reserve_buffer(&mut self, work: &Work, item: &Item) -> Option<&mut Buffer> {
        let (span, site) = (item.view.span(), work.origin.site.named(item.name));
        let MergePlan { host, destination, sources } = self.plan_merge(&span)?;
        let mut buffer = match destination.and_then(|key| self.table.remove_buffer(key)) {
            Some(mut buffer) => {
                // Its first transfer also writes the gaps. The program may have destroyed that stream.
                if buffer.stream != work.stream {
                    _ = work.context.wait_for(buffer.stream);
                }
                (buffer.host, buffer.is_merged) = (host, true);
                buffer
            }
            None => {
                let padding = compute_padding(&item.view);
                let is_exact = padding == 0 && sources.is_empty();
                let capacity = if is_exact { span.clone() } else { compute_capacity(&host, padding) };
                let device = self.pool.take(work.context, capacity.len(), work.stream).unwrap_or_else(|error| {
                    crate::memory::stop_allocating(error, MemoryKind::Device, capacity.len(), site)
                });
                work.note_memory("create", item.name, host.len());
                check::mapped(device, capacity.clone(), item.view.element_bytes, site);
                Buffer::new(capacity, host, device, work.stream)
            }
        };
        let moved = self.move_contents(work, &sources, &mut buffer, site);
        let shift = buffer.shift();
        self.table.insert_buffer(buffer);
        for (host, old_shift) in moved {
            self.relocate_attachments(work, &host, shift.wrapping_sub(old_shift));
        }
        self.table.get_buffer_mut(span.start)
    }

    /// Moves the data and the mappings of the buffers with the keys `sources` to `destination`. Returns the host range
    /// and the shift that each had.
    fn move_contents(
        &mut self,
        work: &Work,
        sources: &[usize],
        destination: &mut Buffer,
        site: Site,
    ) -> Vec<(Range<usize>, usize)> {
        let mut moved = Vec::new();
        for key in sources {
            let Some(mut source) = self.table.remove_buffer(*key) else { continue };
            let view_at = |shift: usize| View::contiguous(source.host.start.wrapping_add(shift), source.host.len());
            let (to, from) = (view_at(destination.shift()), view_at(source.shift()));
            // Any queue may have work on the old buffer, and may use the new one next.
            let copied = (work.context.wait())
                .and_then(|()| copy_on(&to, &from, Some(work.stream), Completion::Wait))
                .and_then(|()| work.context.wait_for(work.stream));
            require(copied, site, "copy");
            destination.mappings.append(&mut source.mappings);
            destination.is_merged = true;
            moved.push((source.host.clone(), source.shift()));
            self.release_buffer(work.context, source, work.stream);
        }
        moved
    }

    /// `stream` has the last work of the buffer's last mapping.
    pub fn release_buffer(&mut self, context: &Context, buffer: Buffer, stream: Stream) {
        // The null stream's later work follows that of every queue.
        let stream = if buffer.is_merged { Stream::NULL } else { stream };
        self.pool.give_back(context, buffer.device, buffer.capacity.len(), stream);
    }
}
