//! The codes of the runtime's messages. A released code keeps its meaning.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u16);

macro_rules! codes {
    ($($number:literal $name:ident $summary:literal)*) => {
        $(#[doc = $summary] pub const $name: Code = Code($number);)*
        /// Each code with its summary, in order.
        pub const ALL: &[(Code, &str)] = &[$(($name, $summary)),*];
    };
}

/// A fault in fortlift itself, under the compiler's code for that.
pub const OUR_BUG: Code = Code(2);

codes! {
    900 BAD_SETTING "An environment variable has a value that means nothing."
    901 NO_GPU "A GPU is required, and there is none that can be used."
    902 OUT_OF_MEMORY "The device has too little free memory."
    903 KERNEL_FAULT "A kernel stopped at a fault."
    904 DEVICE_ERROR "The device failed an operation that has no status to return."
    905 LAUNCH_REFUSED "A kernel was not started, and the last error says why."
    906 ARGUMENT_MISMATCH "The arguments do not suit the kernel or routine."
    907 MISSING_DEVICE_CODE "The program lacks device code that it needs, or the GPU cannot load it."
    908 HOST_TOUCHED_DEVICE_DATA "Host code read or wrote device memory."
    909 SIZE_MISMATCH "A common block on the device is declared with different sizes."
    910 CHANGED_DURING_CAPTURE "A module variable that a kernel uses changed while a graph was being captured."
    917 STACK_OVERFLOW "The local variables of a host procedure do not fit on the stack."
    920 SHAPE_MISMATCH "The two sides of a transfer differ in shape."
    921 NOT_ALLOCATED "Device data is used while it is not allocated or associated."
    922 NO_CONFIGURATION "A kernel was called without chevrons."
    923 HOST_DATA_IN_KERNEL "Under `-gpu=managed`, a kernel loop uses a dummy array that is not in managed memory."
    930 NOT_PRESENT "OpenACC needs data on the device that is not there."
    931 PARTLY_PRESENT "OpenACC needs data of which only a part is on the device."
    932 BAD_OPENACC_ARGUMENT "An OpenACC routine or directive was given a value that it cannot take."
    933 NEEDS_DEVICE "An OpenACC region that uses device data is to run on the host."
    934 SECTION_OUT_OF_BOUNDS "A section in an OpenACC clause is outside the bounds of its array."
    937 MAPPED_TEMPORARY "OpenACC cannot keep a temporary copy of an argument consistent with the argument."
    940 ZERO_STEP "A kernel loop has a step of zero."
    941 SHAPES_DIFFER "The device arrays of an expression differ in shape."
    942 TOO_DEEP "A kernel loop nest has too many loops."
    950 MPI_BUFFER "MPI was given a device buffer that it cannot reach, and that cannot be staged through the host."
    960 MISSING_LIBRARY "A library that a call needs, NVIDIA's or the CPU's substitute, cannot be opened."
    961 NEEDS_GPU "A routine of NVIDIA's libraries has no substitute on the CPU device."
    970 RACE "`-gpu=check`: two threads use the same memory, one writes it, and nothing orders them."
    971 DEPENDENT_ITERATIONS "`-gpu=check`: two iterations of a parallel loop use the same memory, and one writes it."
    972 NEVER_WRITTEN "`-gpu=check`: device memory is read before anything has written it."
    973 MISSED_BARRIER "`-gpu=check`: only some threads of a block reach a barrier."
    974 USE_AFTER_FREE "`-gpu=check`: device memory is used after it was freed."
    975 KERNEL_USES_HOST_MEMORY "Strict mode or `-gpu=check`: a kernel reads or writes host memory."
    976 OUTSIDE_ALLOCATION "`-gpu=check`: a kernel reads or writes outside the memory of its data."
    977 STALE_COPY "`-gpu=check`: a kernel reads OpenACC's copy of data that the host has since changed."
    978 RESULTS_DROPPED "`-gpu=check`: what a kernel wrote to OpenACC's copy of data never reaches the host."
    979 UNWRITTEN_COPIED_BACK "`-gpu=check`: OpenACC copies back elements that nothing has written, over the host's values."
}
