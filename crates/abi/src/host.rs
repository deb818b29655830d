//! What generated host code tells the runtime about data.

/// Where data is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(i64)]
pub enum Space {
    Host = 0,
    Device = 1,
    Managed = 2,
    Pinned = 3,
}

/// What a static variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum StaticKind {
    Device = 0,
    Constant = 1,
    /// Managed, and left where gfortran put it.
    Mapped = 2,
    /// Managed, and allocated by the program.
    Allocated = 3,
}

/// How a kernel takes an argument. The numbers go with a size: bytes for a value, the rank for an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum Parameter {
    Value = 0,
    OptionalValue = 1,
    Address = 2,
    Array = 3,
}

/// A component that holds or leads to device, managed or pinned allocatables.
///
/// A table of them is a list of 8-byte integers. For each type it has the number of rows and then the rows, and the
/// outermost type comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ComponentRow {
    pub offset: i64,
    /// The rank of an allocatable, or [`Self::INLINE`].
    pub rank: i64,
    /// How many elements an inline component has.
    pub count: i64,
    pub element_bytes: i64,
    /// A [`Space`].
    pub space: i64,
    /// Where in the table the elements' own type starts, or [`Self::LEAF`].
    pub inner: i64,
}

impl ComponentRow {
    pub const INLINE: i64 = -1;
    pub const LEAF: i64 = -1;
    /// The elements' dynamic type has the table. Alone, it is also the whole table of a polymorphic object.
    pub const DYNAMIC: i64 = -2;

    pub fn words(self) -> [i64; 6] {
        [self.offset, self.rank, self.count, self.element_bytes, self.space, self.inner]
    }
}

/// A component that is allocatable, or that contains allocatable components.
///
/// A table of them is a list of 8-byte integers. For each type it has the number of rows and then the rows, and the
/// outermost type comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct AllocationRow {
    pub offset: i64,
    /// The rank of an allocatable, or [`Self::NONE`] for a component that is stored inline.
    pub rank: i64,
    /// The number of elements of an inline component.
    pub count: i64,
    /// The size of an element, or of one character if there is a `length_offset`. 0 for a polymorphic component.
    pub element_bytes: i64,
    /// The offset in the parent of a deferred length, or [`Self::NONE`].
    pub length_offset: i64,
    /// The table index at which the elements' declared type starts, or [`Self::NONE`].
    pub inner: i64,
    pub polymorphism: Polymorphism,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum Polymorphism {
    None = 0,
    Class = 1,
    Unlimited = 2,
}

impl AllocationRow {
    pub const NONE: i64 = -1;
    pub const WORD_COUNT: usize = 7;

    pub fn to_words(self) -> [i64; Self::WORD_COUNT] {
        let Self { offset, rank, count, element_bytes, length_offset, inner, polymorphism } = self;
        [offset, rank, count, element_bytes, length_offset, inner, polymorphism as i64]
    }
}

/// An argument that an adapter receives as a descriptor, and passes on as an address.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AdaptedArgument {
    /// Its index among the arguments that x86-64 passes in integer registers and then on the stack.
    pub slot: usize,
    /// Not 0 if the callee may define it.
    pub copies_back: usize,
}

/// An adapter calls this before its callee, with its arguments and its [`AdaptedArgument`]s.
pub const ADAPT_ARGUMENTS: &str = "fortlift_adapt_arguments";

/// An adapter calls this after its callee, with the result of [`ADAPT_ARGUMENTS`] unless that is null.
pub const FINISH_ARGUMENTS: &str = "fortlift_finish_arguments";

/// A host procedure calls this before it allocates a large stack frame.
pub const CHECK_STACK: &str = "fortlift_check_stack";

/// The copy routine of a type that contains a recursive type ends in this, with the copy, the source and the type's
/// table of [`AllocationRow`]s.
pub const UNSHARE_OBJECT: &str = "fortlift_unshare_object";
