//! What generated host code tells the runtime about OpenACC's directives.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i64)]
pub enum Construct {
    Compute = 0,
    /// Also the region of a procedure's `declare`.
    Data = 1,
    EnterData = 2,
    ExitData = 3,
    Update = 4,
    HostData = 5,
    Wait = 6,
}

/// What a clause does with its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum Action {
    Copy = 0,
    CopyIn = 1,
    CopyOut = 2,
    Create = 3,
    NoCreate = 4,
    Present = 5,
    Attach = 6,
    Detach = 7,
    Delete = 8,
    UpdateHost = 9,
    UpdateDevice = 10,
    /// A `declare` for a static variable, which a data clause maps later.
    Link = 11,
}

/// Bits that qualify an [`Action`].
pub mod flag {
    /// The range was inferred from subscripts under a condition, so it may exceed the host's array.
    pub const ESTIMATE: i64 = 32;
    pub const ZERO: i64 = 1;
    pub const FINALIZE: i64 = 2;
    pub const IF_PRESENT: i64 = 4;
    /// No clause names the data, so a part of it that is present will do.
    pub const IMPLICIT: i64 = 8;
    /// Only where the data starts is known.
    pub const UNSIZED: i64 = 16;
    /// The elements are structures, so a part that is present may be a member.
    pub const STRUCTURE: i64 = 1 << 10;
    /// The host has every element, which an explicit-shape dummy or an estimated range does not guarantee.
    pub const EXACT_BOUNDS: i64 = 1 << 11;
}

/// The values of `acc_device_kind`.
pub mod device_kind {
    pub const CURRENT: i64 = -1;
    pub const NONE: i64 = 0;
    pub const DEFAULT: i64 = 1;
    pub const HOST: i64 = 2;
    pub const NOT_HOST: i64 = 3;
    pub const NVIDIA: i64 = 4;
    pub const MULTICORE: i64 = 6;
}

/// The values of `async` that name no queue of their own.
pub mod queue {
    /// `acc_async_sync`. Programs written for NVIDIA's compilers use the literal.
    pub const SYNCHRONOUS: i64 = -1;
    /// `acc_async_default`.
    pub const DEFAULT: i64 = -3;
    /// `acc_async_noval`.
    pub const NO_VALUE: i64 = -4;

    /// -2 is `acc_async_sync` in GCC's headers and in module files that fortlift 0.1.0 wrote, so it is synchronous too.
    pub fn is_synchronous(value: i64) -> bool {
        value == SYNCHRONOUS || value == -2
    }
}

/// A device number that the directive does not give.
pub const ANY_DEVICE: i64 = i64::MIN + 1;

/// What the program was compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(i64)]
pub enum Target {
    #[default]
    Gpu = 0,
    Multicore = 1,
    /// Multicore where there is no GPU.
    GpuOrMulticore = 2,
    Host = 3,
}
