//! What generated C and C++ tell the runtime.

/// A length, or the end of a range, that only the present table can tell.
pub const UNKNOWN_LENGTH: i64 = i64::MIN;

/// One pair of brackets in a subarray.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dimension {
    pub lower: i64,
    pub length: i64,
    /// Of an element.
    pub bytes: i64,
    /// What precedes the brackets is a pointer, and not an array.
    pub is_pointer: i64,
}

/// One parameter of a kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Argument {
    pub kind: ArgumentKind,
    pub word: i64,
    pub bytes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum ArgumentKind {
    /// The low bytes of the word.
    Value = 0,
    /// The address of a device copy of the host's bytes, to which the word points.
    Snapshot = 1,
    /// The address of working memory. The word says who needs this many bytes, as `offload::Scratch` writes it.
    Scratch = 2,
    /// How many gangs the region has.
    Gangs = 3,
}

/// The bytes that a region accesses through one pointer, as offsets from its value. A range that does not end after its
/// start is empty.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AccessRange {
    pub kind: RangeKind,
    pub element_bytes: i64,
    /// It accesses nothing outside these.
    pub start: i64,
    pub end: i64,
    /// It is certain to access the first and the last of these.
    pub certain_start: i64,
    pub certain_end: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum RangeKind {
    /// Computed from subscripts. It may extend beyond the allocation.
    Inferred = 0,
    /// As `Inferred`, but from the host's values of variables that may have changed on the device.
    Estimate = 1,
    /// `start` and `end` are those of a whole variable.
    Object = 2,
    /// The region may change a variable that the subscripts depend on.
    Unknown = 3,
}
