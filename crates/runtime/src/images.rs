//! The device code that is linked into the program and its shared libraries.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Mutex;

use fortlift_abi::image::{self as table, Parameter, Slot};

use crate::{Site, codes, fatal, lock, segments};

pub struct Image {
    /// From 0, in order of registration.
    pub(crate) id: usize,
    pub(crate) table: &'static table::Image,
}

pub struct Kernel {
    /// From 0, over all images.
    pub(crate) id: usize,
    pub(crate) image: &'static Image,
    /// Its place in the image's table.
    pub(crate) index: usize,
    pub table: &'static table::Kernel,
    /// The version that assumes nothing of its parameters, if this one does.
    pub(crate) general: Option<&'static Kernel>,
    /// The size of its packed parameters.
    pub(crate) parameter_bytes: usize,
}

// SAFETY: the tables are constants of the program.
unsafe impl Sync for Image {}
// SAFETY: as for `Image`.
unsafe impl Sync for Kernel {}

struct Registry {
    images: Vec<&'static Image>,
    kernel_count: usize,
    /// Separately loaded libraries may each have a kernel of one name.
    kernels: BTreeMap<&'static [u8], Vec<&'static Kernel>>,
    stubs: BTreeMap<usize, Box<[u8]>>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { images: Vec::new(), kernel_count: 0, kernels: BTreeMap::new(), stubs: BTreeMap::new() });

impl Registry {
    /// Prefers the kernel of the executable or library that contains the address `caller`.
    fn find_kernel(&self, symbol: &[u8], caller: usize) -> Option<&'static Kernel> {
        let kernels = self.kernels.get(symbol)?;
        if kernels.len() == 1 {
            return kernels.first().copied();
        }
        let object = segments::identify_object(caller);
        let own = kernels.iter().find(|kernel| segments::identify_object(kernel.table.symbol.addr()) == object);
        own.or(kernels.last()).copied()
    }
}

pub(crate) fn items<T>(list: &'static table::List<T>) -> &'static [T] {
    // SAFETY: every list that we see is part of a registered image.
    unsafe { list.as_slice() }
}

pub(crate) fn slot_symbol(slot: &'static Slot) -> &'static CStr {
    // SAFETY: the device link ends each name with a NUL.
    unsafe { CStr::from_ptr(slot.symbol) }
}

impl Image {
    pub(crate) fn slots(&self) -> &'static [Slot] {
        items(&self.table.slots)
    }
}

impl Kernel {
    pub fn symbol(&self) -> &'static CStr {
        // SAFETY: the device link ends each name with a NUL.
        unsafe { CStr::from_ptr(self.table.symbol) }
    }

    /// As the user knows it.
    pub fn name(&self) -> std::borrow::Cow<'static, str> {
        // SAFETY: as for the symbol.
        unsafe { CStr::from_ptr(self.table.name) }.to_string_lossy()
    }

    /// The compiler made it from a loop or a region, so its name is a phrase.
    pub(crate) fn is_outlined(&self) -> bool {
        self.name().contains(' ')
    }

    pub fn parameters(&self) -> &'static [Parameter] {
        items(&self.table.parameters)
    }

    /// Itself, and its general version.
    pub(crate) fn versions(&'static self) -> impl Iterator<Item = &'static Kernel> {
        std::iter::once(self).chain(self.general)
    }

    /// A bit of [`table::kernel_flag`].
    pub fn has_flag(&self, flag: u64) -> bool {
        self.table.flags & flag != 0
    }
}

/// # Safety
/// The device link wrote the image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fortlift_register_image(table: &'static table::Image) {
    if table.version != u64::from(fortlift_abi::VERSION) {
        let title = "a part of this program was linked by another version of fortlift";
        fatal(codes::MISSING_DEVICE_CODE, Site::UNKNOWN, title, "link the program and its libraries with one version");
    }
    let mut registry = lock(&REGISTRY);
    let image = &*Box::leak(Box::new(Image { id: registry.images.len(), table }));
    registry.images.push(image);
    let mut general = None;
    for (index, table) in items(&table.kernels).iter().enumerate().rev() {
        let ends = items(&table.parameters).iter().map(|place| (place.offset + place.size) as usize);
        let (id, parameter_bytes) = (registry.kernel_count, ends.max().unwrap_or(0));
        let kernel =
            &*Box::leak(Box::new(Kernel { id, image, index, table, general: general.take(), parameter_bytes }));
        registry.kernel_count += 1;
        if kernel.has_flag(table::kernel_flag::GENERAL) {
            general = Some(kernel);
        } else {
            registry.kernels.entry(kernel.symbol().to_bytes()).or_default().push(kernel);
        }
    }
    drop(registry);
    items(&table.initialisers).iter().for_each(|initialiser| initialiser());
}

pub(crate) fn all() -> Vec<&'static Image> {
    lock(&REGISTRY).images.clone()
}

/// The kernel with this link name. Without one, the program stops.
pub fn find_kernel(symbol: &[u8], site: Site) -> &'static Kernel {
    const PLACES: usize = 64;
    type Found = Cell<Option<(usize, &'static [u8], &'static Kernel)>>;
    thread_local! {
        /// By the address of the caller's name, which is mostly a constant.
        static RECENT: [Found; PLACES] = const { [const { Cell::new(None) }; PLACES] };
    }
    let kernel = RECENT.with(|recent| {
        let address = symbol.as_ptr().addr();
        let found = &recent[address / 8 % PLACES];
        if found.get().is_none_or(|(cached_address, name, _)| cached_address != address || name != symbol) {
            let kernel = lock(&REGISTRY).find_kernel(symbol, address);
            found.set(kernel.map(|kernel| (address, kernel.symbol().to_bytes(), kernel)));
        }
        found.get().map(|(_, _, kernel)| kernel)
    });
    kernel.unwrap_or_else(|| {
        let title = format!("this program holds no device code for the kernel `{}`", String::from_utf8_lossy(symbol));
        fatal(codes::MISSING_DEVICE_CODE, site, title, "link the program with fortlift, which adds the device code")
    })
}

/// Lets `cudaFuncGetAttributes` and its like know a kernel by the procedure that the program passes.
pub fn register_stub(stub: usize, symbol: &[u8]) {
    lock(&REGISTRY).stubs.insert(stub, symbol.into());
}

/// The stub of the one kernel that has this name, or `module_name`, in any case and with or without a final underscore.
pub fn stub_named(name: &str) -> Option<usize> {
    let (registry, name) = (lock(&REGISTRY), name.trim_end_matches(['\0', ' ', '_']).to_ascii_lowercase());
    let mut named = registry.stubs.iter().filter(|(_, symbol)| {
        let symbol = String::from_utf8_lossy(symbol);
        let (module, own) = symbol.split_once("_MOD_").unwrap_or(("", &symbol));
        let own = own.trim_end_matches('_').to_ascii_lowercase();
        name == own || name == format!("{module}_{own}")
    });
    named.next().filter(|_| named.next().is_none()).map(|(stub, _)| *stub)
}

pub fn kernel_of_stub(stub: usize) -> Option<&'static Kernel> {
    let registry = lock(&REGISTRY);
    registry.find_kernel(registry.stubs.get(&stub)?, stub)
}
