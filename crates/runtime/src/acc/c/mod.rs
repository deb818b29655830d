//! The routines that generated C and C++ call. Their one safety condition is that the compiler wrote the call.

mod implicit;
mod items;
mod launch;
mod library;
mod managed;

use std::ffi::{CStr, c_char};

use fortlift_abi::acc::{Action, Construct, Target, flag};
use fortlift_abi::c::{AccessRange, Dimension, UNKNOWN_LENGTH};

use self::implicit::ImplicitItem;
use self::items::pointer_item;
use super::item::{Item, Pointer};
use super::library::{CALLER, caller, exports};
use super::{Origin, Region, declared, devices, memory, queues};
use crate::{Site, View, codes, fatal, register_descriptor};

/// Generated code holds null where the directive does nothing, or its region runs on the host.
pub struct Directive {
    region: Region,
    /// Those that are yet to be attached.
    pointers: Vec<Item>,
    /// The data that no clause names, which is mapped once all of it is known.
    implicit: Vec<ImplicitItem>,
    /// The copies of `firstprivate` variables in which pointers have their device values.
    translated_copies: Vec<Box<[u8]>>,
}

impl Directive {
    fn new(region: Region) -> Directive {
        Directive { region, pointers: Vec::new(), implicit: Vec::new(), translated_copies: Vec::new() }
    }
}

/// Only for the program's constants.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn bytes(self) -> &'static [u8] {
        // SAFETY: it is a constant of the program, and ends in a NUL.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }

    fn origin(self, function: Text) -> Origin {
        Origin { site: Site::new(self.bytes()), function: function.bytes() }
    }
}

/// `pointer` is the address of the pointer that leads to `array`, or null.
fn item(flags: i64, name: Text, pointer: usize, array: usize, view: View) -> Item {
    let pointer = (pointer != 0).then_some(Pointer { address: pointer, bytes: size_of::<usize>() });
    Item { name: name.bytes(), pointer, array, ..Item::plain(view, flags) }
}

fn variable(directive: &mut Directive, action: Action, is_pointer: bool, item: Item) {
    let is_itself_present = || directive.region.find(&item.view).is_some();
    let means_target = matches!(action, Action::Attach | Action::Detach)
        || matches!(action, Action::Present | Action::NoCreate) && !is_itself_present();
    match is_pointer && means_target {
        true => directive.target(action, Item { name: item.name, ..pointer_item(item.array, item.flags) }),
        false => directive.bytes(action, item),
    }
}

fn use_device(directive: &Directive, flags: i64, name: Text, address: usize) -> usize {
    directive.translate(address).or((flags & flag::IF_PRESENT != 0).then_some(address)).unwrap_or_else(|| {
        let (name, device) = (String::from_utf8_lossy(name.bytes()), directive.region.context().ordinal);
        let help = "put it on the device first, with `enter data`, or a `copy`, `copyin` or `create` clause";
        fatal(codes::NOT_PRESENT, directive.region.site(), format!("`{name}` is not present on device {device}"), help)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_c_subarray(
    directive: &mut Directive,
    action: Action,
    flags: i64,
    name: Text,
    pointer: usize,
    array: usize,
    array_bytes: i64,
    rank: usize,
    dimensions: *const Dimension,
) {
    // SAFETY: the compiler counted them.
    let dimensions = unsafe { std::slice::from_raw_parts(dimensions, rank) };
    directive.subarray(action, item(flags, name, pointer, array, View::contiguous(array, 0)), array_bytes, dimensions);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_c_translate_members(
    directive: &mut Directive,
    start: usize,
    bytes: usize,
    stride: usize,
    count: usize,
    offsets: *const usize,
) -> usize {
    // SAFETY: the compiler counted them.
    directive.translate_members(start, bytes, stride, unsafe { std::slice::from_raw_parts(offsets, count) })
}

/// Memory for the value of a private variable, while its region runs on the host.
#[unsafe(no_mangle)]
extern "C" fn fortlift_c_allocate_saved(bytes: usize) -> *mut libc::c_void {
    // SAFETY: any size may be requested.
    let memory = unsafe { libc::malloc(bytes.max(1)) };
    if memory.is_null() {
        std::alloc::handle_alloc_error(
            std::alloc::Layout::array::<u8>(bytes).unwrap_or(std::alloc::Layout::new::<u8>()),
        );
    }
    memory
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fortlift_c_free_saved(memory: *mut libc::c_void) {
    // SAFETY: it comes from `fortlift_c_allocate_saved`.
    unsafe { libc::free(memory) }
}

/// Calls a constructor or a destructor on each element of `array`, with the same element of `source`.
#[unsafe(no_mangle)]
extern "C" fn fortlift_c_call_on_elements(
    function: extern "C" fn(usize, usize),
    array: usize,
    source: usize,
    bytes: usize,
    element_bytes: usize,
) {
    (0..bytes).step_by(element_bytes).for_each(|offset| function(array + offset, source + offset));
}

exports! {
    fn fortlift_c_open(construct: Construct, queue: i64, site: Text, function: Text) -> Option<Box<Directive>> =
        Region::open(construct, site.origin(function), queue).map(|region| Box::new(Directive::new(region)));
    fn fortlift_c_wait(directive: &Directive, queue: i64, is_for_all: i64, device: i64) =
        directive.region.wait_for((is_for_all == 0).then_some(queue), device);
    fn fortlift_c_variable(
        directive: &mut Directive, action: Action, flags: i64, name: Text, address: usize, bytes: usize, is_pointer: i64
    ) = variable(directive, action, is_pointer != 0, item(flags, name, 0, address, View::contiguous(address, bytes)));
    /// The bytes from `start` to `end`, counted from `array`, of data that no clause names.
    fn fortlift_c_implicit(
        directive: &mut Directive, action: Action, flags: i64, name: Text, pointer: usize, array: usize, start: i64, end: i64
    ) = {
        let flags = flags | flag::IMPLICIT | if end == UNKNOWN_LENGTH { flag::UNSIZED } else { 0 };
        let view = View::contiguous(array.wrapping_add(start as usize), end.saturating_sub(start).max(0) as usize);
        directive.implicit.extend((array != 0).then(|| ImplicitItem { action, item: item(flags, name, pointer, array, view), certain: 0..0 }))
    };
    /// Returns 0 if `range` is an estimate that does not suffice.
    fn fortlift_c_access_range(
        directive: &mut Directive, action: Action, flags: i64, name: Text, pointer: usize, array: usize, range: &AccessRange
    ) -> i64 = directive.add_access_range(action, item(flags | flag::IMPLICIT, name, pointer, array, View::contiguous(array, 0)), range).into();
    /// The lifetime of this local variable has ended.
    fn fortlift_c_end_variable(address: usize, bytes: usize) = memory::end_variable(&View::contiguous(address, bytes));
    fn fortlift_c_check_subarray(directive: &Directive, name: Text, offset: i64, bytes: i64, array_bytes: i64) =
        directive.check_subarray(name.bytes(), offset, bytes, array_bytes);
    fn fortlift_c_follow(directive: &Directive, pointer: usize) -> usize = directive.follow(pointer);
    /// A scalar's value, from its device copy if it has one.
    fn fortlift_c_fetch(directive: &Directive, to: usize, from: usize, bytes: usize) =
        directive.region.fetch(&View::contiguous(to, bytes), &View::contiguous(from, bytes));
    fn fortlift_c_translate(directive: &Directive, target: usize) -> usize = directive.translate(target).unwrap_or(target);
    fn fortlift_c_translate_named(directive: &Directive, target: usize, name: Text) -> usize =
        directive.translate_named(target, name.bytes()).unwrap_or(target);
    /// For a loop's limit, which may also be the start of another array.
    fn fortlift_c_translate_end(directive: &Directive, end: usize, name: Text) -> usize =
        directive.translate_inside(end.wrapping_sub(1)).map_or_else(|| fortlift_c_translate_named(directive, end, name), |last| last + 1);
    fn fortlift_c_use(directive: Option<&Directive>, flags: i64, name: Text, address: usize) -> usize =
        directive.map_or(address, |directive| use_device(directive, flags, name, address));
    /// After the last item.
    fn fortlift_c_ready(directive: &mut Directive) = {
        directive.map_implicit_data();
        directive.attach_pointers();
        if directive.region.work.construct == Construct::Data {
            directive.region.settle();
        }
    };
    fn fortlift_c_close(directive: &mut Option<Box<Directive>>) = directive.take().into_iter().for_each(|it| it.region.close());

    /// Before `main`. Device routines know the variable by its link name.
    fn fortlift_c_declare(action: Action, link_name: Text, site: Text, address: usize, bytes: usize) = {
        let origin = Origin { site: Site::new(site.bytes()), function: b"" };
        let (name, view) = (origin.site.name(), View::contiguous(address, bytes));
        register_descriptor(link_name.bytes(), address, origin.site);
        declared::add_static(action, Item { name, ..Item::plain(view, 0) }, String::from_utf8_lossy(name).into(), origin)
    };
    fn fortlift_c_target(target: Target) = devices::set_target(target);
    fn fortlift_c_calling(site: Text, function: Text) = CALLER.set(site.origin(function));
    fn fortlift_c_init(kind: i64, number: i64) = devices::init(kind, number, caller());
    fn fortlift_c_set(kind: i64, number: i64) = devices::set(kind, number, caller());
    fn fortlift_c_shutdown(kind: i64, number: i64) = devices::shut_down(kind, number, caller());
    fn fortlift_c_default_queue(queue: i64) = queues::set_default_queue(queue, caller());
}
