//! How gfortran lays data out on x86-64. Device code uses the same layout, so a transfer converts nothing.

pub const MAX_RANK: usize = 15;

/// An array descriptor, which `rank` [`Dimension`]s follow. The element with subscripts `i` is at
/// `base + (offset + Σ i * stride) * span`, where `span` is `element_bytes` except for some pointers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Descriptor {
    /// The first element, or null.
    pub base: *mut u8,
    pub offset: i64,
    pub element_bytes: u64,
    pub version: i32,
    pub rank: i8,
    pub type_code: i8,
    pub attribute: i16,
    pub span: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Dimension {
    /// In elements.
    pub stride: i64,
    pub lower: i64,
    pub upper: i64,
}

impl Dimension {
    pub fn extent(self) -> i64 {
        (self.upper - self.lower + 1).max(0)
    }
}

pub const fn descriptor_bytes(rank: u8) -> u64 {
    (size_of::<Descriptor>() + rank as usize * size_of::<Dimension>()) as u64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Layout {
    pub const POINTER: Layout = Layout { size: 8, align: 8 };

    /// Of an integer, logical or real of that kind.
    pub fn scalar(kind: u8) -> Layout {
        let size = if kind == 10 { 16 } else { u64::from(kind) };
        Layout { size, align: size }
    }

    pub fn repeated(self, count: u64) -> Layout {
        Layout { size: self.size.saturating_mul(count), align: self.align }
    }

    /// Of an allocatable or pointer. A class adds its table of bindings, and `class(*)` a length too.
    pub fn indirect(rank: u8, extra_words: u64) -> Layout {
        Layout { size: if rank == 0 { 8 } else { descriptor_bytes(rank) } + 8 * extra_words, align: 8 }
    }

    /// Of a derived type with these fields, and the offset of each.
    pub fn record(fields: impl IntoIterator<Item = Layout>) -> (Layout, Vec<u64>) {
        // As in `repeated`, a size that no memory holds stays the largest.
        let aligned = |end: u64, align| end.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        let (mut end, mut align, mut offsets) = (0u64, 1, Vec::new());
        for field in fields {
            let offset = aligned(end, field.align);
            offsets.push(offset);
            end = offset.saturating_add(field.size);
            align = align.max(field.align);
        }
        (Layout { size: aligned(end, align), align }, offsets)
    }
}

/// Returns the number that starts the table of bindings of the type `name`, which the unit `unit_name` defines.
pub fn hash_type_name(unit_name: &str, name: &str) -> u32 {
    let (first, rest) = name.split_at(name.len().min(1));
    let text = format!("{unit_name}_{}{rest}", first.to_ascii_uppercase());
    text.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(65599).wrapping_add(byte.into())) % 100_000_000
}
