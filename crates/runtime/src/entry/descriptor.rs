//! gfortran's own records of arrays and polymorphic values.

use fortlift_gfortran::layout::{Descriptor, Dimension, MAX_RANK};

/// The start of a type's table of bindings.
#[derive(Debug)]
#[repr(C)]
pub struct TypeTable {
    /// What `select type` knows the type by.
    pub hash: i32,
    pub bytes: usize,
    pub parent: Option<&'static TypeTable>,
    pub default_value: usize,
    /// Initialises the object at the second address with a copy of the one at the first.
    pub copy: Option<unsafe extern "C" fn(usize, usize)>,
}

/// A `class(*)` dummy of assumed rank. Only `rank` of its dimensions are set.
#[repr(C)]
pub struct AnyArray {
    pub descriptor: Descriptor,
    dimensions: [std::mem::MaybeUninit<Dimension>; MAX_RANK],
    pub table: &'static TypeTable,
    length: usize,
}

impl AnyArray {
    pub fn dimensions(&self) -> impl Iterator<Item = Dimension> {
        let rank = (self.descriptor.rank.max(0) as usize).min(MAX_RANK);
        // SAFETY: gfortran has set this many.
        self.dimensions[..rank].iter().map(|dimension| unsafe { dimension.assume_init() })
    }

    /// The descriptor's own figure is not always that of the dynamic type.
    pub fn element_bytes(&self) -> usize {
        const CHARACTER: i8 = 6;
        if self.length > 0 || self.descriptor.type_code == CHARACTER {
            self.table.bytes * self.length
        } else {
            self.table.bytes
        }
    }
}

/// A scalar `class(*)` dummy.
#[repr(C)]
pub struct AnyScalar {
    data: *mut u8,
    table: &'static TypeTable,
}

impl AnyScalar {
    pub fn address(&self) -> usize {
        self.data as usize
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the table gives the size of the data.
        unsafe { std::slice::from_raw_parts(self.data, self.table.bytes) }
    }

    /// Of an integer of any kind, or of a derived type that holds only an address.
    pub fn integer(&self) -> i64 {
        let bytes = self.bytes();
        let mut wide = [if bytes.last().is_some_and(|top| top & 0x80 != 0) { 0xff } else { 0 }; 8];
        wide.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        i64::from_le_bytes(wide)
    }

    /// Of an integer or a `dim3`.
    pub fn extents(&self) -> [i64; 3] {
        match self.bytes().as_chunks() {
            (&[x, y, z], []) => [x, y, z].map(|extent| i32::from_le_bytes(extent).into()),
            _ => [self.integer(), 1, 1],
        }
    }

    /// Sets an integer or a logical of any kind.
    pub fn set(&self, value: i32) {
        let bytes = i128::from(value).to_le_bytes();
        // SAFETY: the dummy is definable, and no more than its size is written.
        unsafe { self.data.copy_from_nonoverlapping(bytes.as_ptr(), self.table.bytes.min(bytes.len())) };
    }
}

/// The dimensions that follow a descriptor.
///
/// # Safety
/// It is an array's, of this rank, and nothing else refers to them meanwhile.
pub unsafe fn dimensions<'a>(descriptor: *mut Descriptor, rank: usize) -> &'a mut [Dimension] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(descriptor.add(1).cast(), rank) }
}
