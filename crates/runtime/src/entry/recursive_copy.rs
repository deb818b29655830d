//! Completes gfortran's copies of recursive types, by a table of [`AllocationRow`]s.

use fortlift_abi::host::{AllocationRow, Polymorphism};
use fortlift_gfortran::layout::{Descriptor, Layout};

use super::View;
use super::descriptor::{AnyScalar, TypeTable, dimensions};
use crate::{MemoryKind, Site, allocate_or_stop};

/// An object, the object that it was copied from, and the table index of their type.
struct ObjectPair {
    copy: usize,
    source: usize,
    type_index: i64,
}

/// The elements of an allocated component.
struct Allocation {
    base: usize,
    count: usize,
    element_bytes: usize,
    /// For a polymorphic component, the routine that copies an element of its dynamic type.
    copy_element: Option<unsafe extern "C" fn(usize, usize)>,
}

/// Returns `None` if the component `row` of the object at `parent` is not allocated.
///
/// # Safety
/// `row` describes an allocatable component of that object.
unsafe fn read_allocation(parent: usize, row: &AllocationRow) -> Option<Allocation> {
    let address = parent + row.offset as usize;
    // SAFETY: the component starts with its data's address, and gfortran's layout gives the rest.
    unsafe {
        let base = Some(*(address as *const usize)).filter(|base| *base != 0)?;
        let count = match row.rank as usize {
            0 => 1,
            rank => dimensions(address as *mut Descriptor, rank).iter().map(|it| it.extent() as usize).product(),
        };
        let mut allocation = Allocation { base, count, element_bytes: row.element_bytes as usize, copy_element: None };
        if row.length_offset != AllocationRow::NONE {
            allocation.element_bytes *= *((parent + row.length_offset as usize) as *const usize);
        }
        if row.polymorphism != Polymorphism::None {
            let type_field = (address + Layout::indirect(row.rank as u8, 0).size as usize) as *const &TypeTable;
            let length =
                if row.polymorphism == Polymorphism::Unlimited { *type_field.add(1).cast::<usize>() } else { 0 };
            allocation.element_bytes = (*type_field).bytes * length.max(1);
            // A character's routine takes lengths too, and only copies bytes.
            allocation.copy_element = (*type_field).copy.filter(|_| length == 0);
        }
        Some(allocation)
    }
}

/// Returns the address of a new copy of `source`'s elements.
///
/// # Safety
/// `source` describes allocated memory.
unsafe fn duplicate_allocation(source: &Allocation) -> usize {
    let bytes = source.count * source.element_bytes;
    let base = allocate_or_stop(MemoryKind::Host, bytes.max(1), Site::UNKNOWN);
    // SAFETY: both blocks have `bytes` bytes, and `copy_element` is for their elements' type.
    unsafe {
        std::ptr::copy_nonoverlapping(source.base as *const u8, base as *mut u8, bytes);
        if let Some(copy_element) = source.copy_element {
            for offset in (0..source.count).map(|index| index * source.element_bytes) {
                copy_element(source.base + offset, base + offset);
            }
        }
    }
    base
}

/// Gives the object at `copy` its own duplicate of each allocation that it shares with the object at `source`.
///
/// # Safety
/// The compiler made `table` for the type of both objects.
unsafe fn unshare_object(copy: usize, source: usize, table: *const i64, pending: &mut Vec<ObjectPair>) {
    // A list may be too long for recursion.
    pending.push(ObjectPair { copy, source, type_index: 0 });
    while let Some(pair) = pending.pop() {
        // SAFETY: the table has these rows, and each describes a component of both objects.
        unsafe {
            let start = table.offset(pair.type_index as isize);
            for row in std::slice::from_raw_parts(start.add(1).cast::<AllocationRow>(), *start as usize) {
                let get_elements = |parent: usize| match row.rank {
                    AllocationRow::NONE => Some(Allocation {
                        base: parent + row.offset as usize,
                        count: row.count as usize,
                        element_bytes: row.element_bytes as usize,
                        copy_element: None,
                    }),
                    _ => read_allocation(parent, row),
                };
                let (Some(mut copy), Some(source)) = (get_elements(pair.copy), get_elements(pair.source)) else {
                    continue;
                };
                if copy.base == source.base && row.rank != AllocationRow::NONE {
                    copy.base = duplicate_allocation(&source);
                    *((pair.copy + row.offset as usize) as *mut usize) = copy.base;
                }
                if row.inner != AllocationRow::NONE {
                    pending.extend((0..copy.count.min(source.count)).map(|index| ObjectPair {
                        copy: copy.base + index * copy.element_bytes,
                        source: source.base + index * source.element_bytes,
                        type_index: row.inner,
                    }));
                }
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_unshare_object(copy: usize, source: usize, table: *const i64) {
    if copy != source {
        // SAFETY: the table is for the type whose copy routine has just run on these objects.
        unsafe { unshare_object(copy, source, table, &mut Vec::new()) };
    }
}

/// `source` is a scalar, or has the shape of `copy`.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_unshare_(copy: &View, source: &View, table: *const i64) {
    let (mut pending, mut sources) = (Vec::new(), source.addresses());
    for element in copy.addresses() {
        let Some(original) = (if source.rank == 0 { source.addresses().next() } else { sources.next() }) else {
            return;
        };
        if element != original {
            // SAFETY: the table is for the type of both views.
            unsafe { unshare_object(element, original, table, &mut pending) };
        }
    }
}

/// Makes each element of `copy`, which owns no allocation yet, a deep copy of the object at its entry in `addresses`.
/// That may be the element itself.
#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_gather_(copy: &View, addresses: *const usize, table: *const i64) {
    let mut pending = Vec::new();
    for (index, element) in copy.addresses().enumerate() {
        // SAFETY: `addresses` has an entry for each element, and each is that of an object of the table's type.
        unsafe {
            let original = *addresses.add(index);
            std::ptr::copy(original as *const u8, element as *mut u8, copy.element_bytes);
            unshare_object(element, original, table, &mut pending);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn fortlift_element_address_(element: &AnyScalar) -> usize {
    element.address()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_copy_bytes_(to: &AnyScalar, from: &AnyScalar) {
    // SAFETY: they are two variables of one type.
    unsafe { std::ptr::copy_nonoverlapping(from.bytes().as_ptr(), to.address() as *mut u8, from.bytes().len()) };
}
