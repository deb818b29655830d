//! The MPI library that the program was linked with.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::OnceLock;

use fortlift_abi::mpi::MAX_ARGUMENTS;

/// A communicator, datatype or request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(usize);

/// What differs between the two binary interfaces that nearly all libraries share: Open MPI's and MPICH's.
pub struct Library {
    /// Otherwise they are of type `int`.
    handles_are_addresses: bool,
    own_communicator: Handle,
    pub null_request: Handle,
    pub null_process: c_int,
    pub in_place: usize,
}

pub struct Datatype {
    pub bytes: usize,
    /// From one item to the next.
    pub extent: isize,
    /// The offsets of an item's data.
    pub span: Range<isize>,
}

/// Room for any library's `MPI_Status`.
type Status = [usize; 8];

/// The `dlopen` handle of the library that first called MPI. If it was loaded with `RTLD_LOCAL`, its MPI library may be
/// outside the runtime's own scope.
static CALLER_HANDLE: OnceLock<usize> = OnceLock::new();

fn symbol(name: &CStr) -> Option<usize> {
    let mut scopes = [libc::RTLD_DEFAULT as usize].into_iter().chain(CALLER_HANDLE.get().copied());
    // SAFETY: the name ends in a NUL, and the handle is never closed.
    scopes.find_map(|scope| Some(unsafe { libc::dlsym(scope as *mut _, name.as_ptr()) } as usize).filter(|it| *it != 0))
}

/// The executable or shared library that holds an address.
fn owner(address: usize) -> libc::Dl_info {
    // SAFETY: the answer is plain data, and any address may be asked about.
    unsafe {
        let mut owner = std::mem::zeroed();
        libc::dladdr(address as *const _, &mut owner);
        owner
    }
}

/// The routine that ours of that name hides: a profiler's, if a library of its own has `MPI_Init`, or else MPI's.
/// Several parts of a program may have ours, so the next definition would not do.
pub fn routine(name: &CStr) -> usize {
    CALLER_HANDLE.get_or_init(|| {
        // SAFETY: the file name is null or ends in a NUL, and nothing is loaded.
        unsafe { libc::dlopen(owner(name.as_ptr() as usize).dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD) as usize }
    });
    let beside = |anchor| {
        let file = owner(symbol(anchor)?).dli_fname;
        // SAFETY: both names end in a NUL, and nothing is loaded.
        let found = unsafe {
            let library = libc::dlopen(file, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if library.is_null() { 0 } else { libc::dlsym(library, name.as_ptr()) as usize }
        };
        // Our entries keep their names beside their code.
        (found != 0 && owner(found).dli_fbase != owner(name.as_ptr() as usize).dli_fbase).then_some(found)
    };
    let profiled = name.to_bytes().starts_with(b"MPI_").then(|| beside(c"MPI_Init")).flatten();
    profiled.or_else(|| beside(c"PMPI_Init")).unwrap_or_else(|| {
        let title = format!("the MPI library has no `{}`", name.to_string_lossy());
        super::abort(title, "link the program with the MPI library that it runs with")
    })
}

/// # Safety
/// The routine takes these arguments, which are integers and addresses. It ignores any more.
pub unsafe fn invoke(routine: usize, arguments: &[usize]) -> c_int {
    type W = usize;
    type Routine = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
    let mut all = [0; MAX_ARGUMENTS];
    all[..arguments.len()].copy_from_slice(arguments);
    let [a, b, c, d, e, f, g, h, i, j, k, l, m] = all;
    // SAFETY: the caller's promise. It is the caller that removes arguments from the stack.
    unsafe { std::mem::transmute::<usize, Routine>(routine)(a, b, c, d, e, f, g, h, i, j, k, l, m) }
}

macro_rules! ask {
    ($name:literal, $($argument:expr),*) => {{
        static ROUTINE: OnceLock<usize> = OnceLock::new();
        let arguments = [$($argument as usize),*];
        // SAFETY: each use passes what the standard says that the routine takes.
        unsafe { invoke(*ROUTINE.get_or_init(|| routine($name)), &arguments) }
    }};
}

impl Library {
    /// Nothing for a library of another binary interface.
    pub fn get() -> Option<&'static Library> {
        static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
        LIBRARY.get_or_init(|| Library::open_mpi().or_else(Library::mpich)).as_ref()
    }

    fn open_mpi() -> Option<Library> {
        Some(Library {
            handles_are_addresses: true,
            own_communicator: Handle(symbol(c"ompi_mpi_comm_self")?),
            null_request: Handle(symbol(c"ompi_request_null")?),
            null_process: -2,
            in_place: 1,
        })
    }

    fn mpich() -> Option<Library> {
        symbol(c"MPIR_Dup_fn").map(|_| Library {
            handles_are_addresses: false,
            own_communicator: Handle(0x4400_0001),
            null_request: Handle(0x2c00_0000),
            null_process: -1,
            in_place: usize::MAX,
        })
    }

    pub fn is_cuda_aware() -> bool {
        // Cray's MPICH and MVAPICH are told to be, and have no routine to ask.
        let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
        if is_set("MPICH_GPU_SUPPORT_ENABLED") && symbol(c"mpix_gtl_init").is_some() || is_set("MV2_USE_CUDA") {
            return true;
        }
        // SAFETY: Open MPI 4 has this `bool` for whether the support is on. Its query tells only that it was built.
        let is_off = symbol(c"opal_cuda_support").is_some_and(|flag| unsafe { *(flag as *const u8) } == 0);
        // SAFETY: the query takes no arguments.
        !is_off && symbol(c"MPIX_Query_cuda_support").is_some_and(|query| unsafe { invoke(query, &[]) } == 1)
    }

    pub fn handle(&self, argument: usize) -> Handle {
        Handle(if self.handles_are_addresses { argument } else { argument as u32 as usize })
    }

    /// # Safety
    /// `array` holds more than `index` handles.
    pub unsafe fn handle_in(&self, array: usize, index: usize) -> Handle {
        // SAFETY: the caller's promise.
        Handle(unsafe {
            if self.handles_are_addresses {
                *(array as *const usize).add(index)
            } else {
                *(array as *const u32).add(index) as usize
            }
        })
    }

    /// # Safety
    /// `place` holds a handle.
    pub unsafe fn store(&self, place: usize, handle: Handle) {
        let bytes = if self.handles_are_addresses { size_of::<usize>() } else { size_of::<u32>() };
        // SAFETY: the caller's promise.
        unsafe { (place as *mut u8).copy_from(handle.0.to_le_bytes().as_ptr(), bytes) };
    }

    /// This process's rank and the number of ranks. Nothing for an intercommunicator.
    pub fn place_in(&self, communicator: Handle) -> Option<(usize, usize)> {
        let (mut is_inter, mut rank, mut ranks): (c_int, c_int, c_int) = (0, 0, 0);
        ask!(c"PMPI_Comm_test_inter", communicator.0, &raw mut is_inter);
        ask!(c"PMPI_Comm_rank", communicator.0, &raw mut rank);
        ask!(c"PMPI_Comm_size", communicator.0, &raw mut ranks);
        (is_inter == 0).then_some((rank as usize, ranks as usize))
    }

    pub fn describe(&self, datatype: Handle) -> Datatype {
        let (mut bytes, mut lower, mut extent, mut first, mut length) = (0_usize, 0_isize, 0_isize, 0_isize, 0_isize);
        ask!(c"PMPI_Type_size_x", datatype.0, &raw mut bytes);
        ask!(c"PMPI_Type_get_extent", datatype.0, &raw mut lower, &raw mut extent);
        ask!(c"PMPI_Type_get_true_extent", datatype.0, &raw mut first, &raw mut length);
        Datatype { bytes, extent, span: first..first + length }
    }

    /// Spreads the data of one item over `item`, which stands for the datatype's span.
    pub fn unpack(&self, data: &[u8], datatype: Handle, span: &Range<isize>, item: &mut [u8]) -> bool {
        assert_eq!(item.len(), span.len());
        let (mut position, origin): (c_int, _) = (0, item.as_mut_ptr().wrapping_offset(-span.start));
        let own = self.own_communicator.0;
        ask!(c"PMPI_Unpack", data.as_ptr(), data.len(), &raw mut position, origin, 1, datatype.0, own) == super::SUCCESS
    }

    pub fn is_finished(&self, request: Handle) -> bool {
        let (mut finished, mut status): (c_int, Status) = Default::default();
        ask!(c"PMPI_Request_get_status", request.0, &raw mut finished, &raw mut status);
        finished != 0
    }

    pub fn free_request(&self, mut request: Handle) {
        // The low half of the word serves as an `int`.
        ask!(c"PMPI_Request_free", &raw mut request.0);
    }
}
