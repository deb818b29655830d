//! Set operations on the bytes of array sections. A section's span also holds its gaps, which these exclude.

use std::ops::Range;

use super::item::element_addresses;
use crate::{Axis, View};

/// Returns the same bytes by ascending address, with each contiguous run as one element. A contiguous `view` gets no axes.
pub fn normalize(view: &View) -> View {
    let ascending = view.ascending();
    match ascending.axes() {
        [first, rest @ ..] if first.stride as usize == ascending.element_bytes => {
            View::new(ascending.address, ascending.element_bytes * first.extent, rest.iter().copied())
        }
        _ => ascending,
    }
}

pub fn view_of_range(range: &Range<usize>) -> View {
    View::contiguous(range.start, range.len())
}

fn iterate_runs(normalized: &View) -> impl Iterator<Item = Range<usize>> {
    element_addresses(normalized).map(|address| address..address + normalized.element_bytes)
}

/// True if every byte of `view`, which is not empty, is in the normalized `section`.
pub fn contains(section: &View, view: &View) -> bool {
    let (outer, inner) = (section.span(), view.span());
    if inner.start < outer.start || outer.end < inner.end {
        return false;
    }
    is_subsection(section, view, inner.start - outer.start)
        || view.bytes() <= section.bytes()
            && intersects(section, &normalize(view))
            && subtract(view, [*section]).is_empty()
}

/// A sufficient test for [`contains`] that enumerates no runs: along each axis of `section`, the highest index that
/// `view` reaches is within the extent. `offset` is the distance between their lowest bytes.
fn is_subsection(section: &View, view: &View, offset: usize) -> bool {
    let mut highest_indices = [0usize; 16];
    let mut highest_byte = view.element_bytes - 1;
    let steps = view.axes().iter().map(|axis| (axis.stride.unsigned_abs(), axis.extent - 1));
    for (mut distance, count) in steps.chain([(offset, 1)]) {
        for (index, axis) in highest_indices.iter_mut().zip(section.axes()).rev() {
            *index += distance / axis.stride as usize * count;
            distance %= axis.stride as usize;
        }
        highest_byte += distance * count;
    }
    highest_byte < section.element_bytes
        && highest_indices.iter().zip(section.axes()).all(|(index, axis)| *index < axis.extent)
}

fn compute_gcd(left: usize, right: usize) -> usize {
    if right == 0 { left } else { compute_gcd(right, left % right) }
}

/// True if two normalized sections have a byte in common.
pub fn intersects(left: &View, right: &View) -> bool {
    let (low, high) = if left.address <= right.address { (left, right) } else { (right, left) };
    let distance = high.address - low.address;
    if distance < low.element_bytes || distance >= low.span().len() {
        return distance < low.element_bytes;
    }
    // Two rows of an array are disjoint modulo their stride.
    let period = low.axes().iter().chain(high.axes()).map(|axis| axis.stride as usize).fold(0, compute_gcd);
    let residue = distance % period;
    if low.element_bytes <= residue && residue + high.element_bytes <= period {
        return false;
    }
    let mut other_runs = iterate_runs(high).peekable();
    for run in iterate_runs(low) {
        while other_runs.next_if(|other| other.end <= run.start).is_some() {}
        match other_runs.peek() {
            Some(other) if other.start < run.end => return true,
            Some(_) => {}
            None => break,
        }
    }
    false
}

/// Returns the bytes of `view` that are in none of the normalized `sections`.
pub fn subtract(view: &View, sections: impl IntoIterator<Item = View>) -> Vec<View> {
    let mut remaining: Option<Vec<Range<usize>>> = None;
    for section in sections {
        let runs = remaining.unwrap_or_else(|| iterate_runs(&normalize(view)).collect());
        remaining = Some(subtract_runs(runs, iterate_runs(&section)));
    }
    remaining.map_or_else(|| vec![*view], |runs| group_runs(&runs))
}

/// Both `runs` and `holes` are sorted by address.
fn subtract_runs(runs: Vec<Range<usize>>, holes: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let (mut remaining, mut holes) = (Vec::new(), holes.peekable());
    for mut run in runs {
        while let Some(hole) = holes.peek().filter(|hole| hole.start < run.end) {
            if run.start < hole.start {
                remaining.push(run.start..hole.start);
            }
            run.start = run.start.max(hole.end);
            if hole.end > run.end {
                break;
            }
            holes.next();
        }
        if !run.is_empty() {
            remaining.push(run);
        }
    }
    remaining
}

/// Joins runs of equal length and spacing into strided views, each of which takes one transfer.
fn group_runs(mut runs: &[Range<usize>]) -> Vec<View> {
    let mut views = Vec::new();
    while let Some(first) = runs.first() {
        let stride = runs.get(1).map_or(first.len(), |second| second.start.wrapping_sub(first.start));
        let continues = |pair: &&[Range<usize>; 2]| {
            pair[1].len() == first.len() && pair[1].start.wrapping_sub(pair[0].start) == stride
        };
        let extent = 1 + runs.array_windows().take_while(continues).count();
        views.push(View::new(first.start, first.len(), [Axis { extent, stride: stride as isize }]));
        runs = &runs[extent..];
    }
    views
}

/// Returns the gap, in bytes, between consecutive slices along the outermost axis of the normalized `section`.
pub fn measure_outer_gap(section: &View) -> usize {
    section.axes().last().map_or(0, |axis| (axis.stride as usize * axis.extent).saturating_sub(section.span().len()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// A section of a 6 by 6 by 6 array with elements of 4 bytes, or of a 2-byte component of each element.
    fn generate_section() -> impl Strategy<Value = View> {
        let triplet = || (0..6isize, 0..6isize, 1..4isize);
        ([triplet(), triplet(), triplet()], any::<bool>()).prop_map(|(triplets, is_component)| {
            let (mut address, mut axes) = (4096, Vec::new());
            for ((first, last, step), unit) in triplets.into_iter().zip([4, 24, 144]) {
                address += first * unit;
                let stride = if last < first { -step * unit } else { step * unit };
                axes.push(Axis { extent: ((last - first).abs() / step + 1) as usize, stride });
            }
            View::new(address as usize, if is_component { 2 } else { 4 }, axes)
        })
    }

    fn collect_bytes(view: &View) -> BTreeSet<usize> {
        iterate_runs(view).flatten().collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4096))]
        #[test]
        fn operations_match_those_on_byte_sets(left in generate_section(), right in generate_section()) {
            let (left_bytes, right_bytes, section) = (collect_bytes(&left), collect_bytes(&right), normalize(&right));
            prop_assert_eq!(contains(&section, &left), left_bytes.is_subset(&right_bytes));
            prop_assert_eq!(intersects(&section, &normalize(&left)), !left_bytes.is_disjoint(&right_bytes));
            let difference: BTreeSet<_> = subtract(&left, [section]).iter().flat_map(collect_bytes).collect();
            prop_assert_eq!(difference, &left_bytes - &right_bytes);
        }
    }
}
