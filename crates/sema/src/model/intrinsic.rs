//! The intrinsic procedures of Fortran and of CUDA Fortran, with their signatures.
//!
//! Specific names such as `dsqrt` become the generic one. Device functions that are plain calls, such as
//! `__fmaf_rn`, are declared in the `cudadevice` module instead.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntrinsicClass {
    Elemental,
    /// It does not read its first argument's value.
    Inquiry,
    Transformational,
    Subroutine,
    /// A function of host code alone.
    Host,
    /// A function of device code alone.
    Device,
    DeviceSubroutine,
}

/// The type of the result, before any `kind` argument changes its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultType {
    First,
    Second,
    /// The first argument's, but real for a complex.
    Magnitude,
    Integer,
    Int32,
    Address,
    /// Default real, or the kind of a complex argument.
    Real,
    Double,
    Complex,
    DoubleComplex,
    Logical,
    Character,
    Dim3,
    CPointer,
    CFunctionPointer,
    CDevicePointer,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntrinsicParameter {
    pub name: &'static str,
    pub optional: bool,
    /// Letters for the types taken: `i`nteger, `r`eal, complex (`z`), `l`ogical, `c`haracter, `b`oz, a `k`ind, or
    /// `*` for any. Those marked `=` are converted to their common type, and those marked `<` to the first's.
    pub takes: &'static str,
}

macro_rules! intrinsics {
    ($($variant:ident $name:literal $class:ident $result:ident $parameters:literal;)*) => {
        /// Module files store these by position, so new ones go at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Intrinsic { $($variant),* }

        impl Intrinsic {
            pub const ALL: &[Intrinsic] = &[$(Self::$variant),*];

            pub fn from_name(name: &str) -> Option<Intrinsic> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            fn row(self) -> (&'static str, IntrinsicClass, ResultType, &'static str) {
                match self { $(Self::$variant => ($name, IntrinsicClass::$class, ResultType::$result, $parameters)),* }
            }
        }
    };
}

impl Intrinsic {
    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn class(self) -> IntrinsicClass {
        self.row().1
    }

    pub fn result_type(self) -> ResultType {
        self.row().2
    }

    pub fn parameters(self) -> impl Iterator<Item = IntrinsicParameter> {
        self.row().3.split(' ').filter_map(|parameter| {
            let (name, takes) = parameter.split_once(':')?;
            Some(IntrinsicParameter { name: name.trim_end_matches('?'), optional: name.ends_with('?'), takes })
        })
    }

    /// The argument for the parameter called `name`, if the call has one.
    pub fn argument<'a, T>(self, args: &'a [Option<T>], name: &str) -> Option<&'a T> {
        args.get(self.parameters().position(|parameter| parameter.name == name)?)?.as_ref()
    }
}

intrinsics! {
    // Numbers
    Abs "abs" Elemental Magnitude "a:irz";
    Aimag "aimag" Elemental Magnitude "z:z";
    Aint "aint" Elemental First "a:r kind?:k";
    Anint "anint" Elemental First "a:r kind?:k";
    Ceiling "ceiling" Elemental Integer "a:r kind?:k";
    Floor "floor" Elemental Integer "a:r kind?:k";
    Nint "nint" Elemental Integer "a:r kind?:k";
    Int "int" Elemental Integer "a:irzb kind?:k";
    Real "real" Elemental Real "a:irzb kind?:k";
    Dble "dble" Elemental Double "a:irzb";
    Cmplx "cmplx" Elemental Complex "x:irzb y?:irb kind?:k";
    Dcmplx "dcmplx" Elemental DoubleComplex "x:irzb y?:irb";
    Logical "logical" Elemental Logical "l:l kind?:k";
    Conjg "conjg" Elemental First "z:z";
    Dim "dim" Elemental First "x:ir= y:ir=";
    Dprod "dprod" Elemental Double "x:r y:r";
    Max "max" Elemental First "a1:irc= a2:irc=";
    Min "min" Elemental First "a1:irc= a2:irc=";
    Mod "mod" Elemental First "a:ir= p:ir=";
    Modulo "modulo" Elemental First "a:ir= p:ir=";
    Sign "sign" Elemental First "a:ir= b:ir=";
    Merge "merge" Elemental First "tsource:*= fsource:*= mask:l";
    // Mathematics
    Sqrt "sqrt" Elemental First "x:rz";
    Exp "exp" Elemental First "x:rz";
    Log "log" Elemental First "x:rz";
    Sin "sin" Elemental First "x:rz";
    Cos "cos" Elemental First "x:rz";
    Tan "tan" Elemental First "x:rz";
    Asin "asin" Elemental First "x:rz";
    Acos "acos" Elemental First "x:rz";
    Atan "atan" Elemental First "x:rz";
    Sinh "sinh" Elemental First "x:rz";
    Cosh "cosh" Elemental First "x:rz";
    Tanh "tanh" Elemental First "x:rz";
    Asinh "asinh" Elemental First "x:rz";
    Acosh "acosh" Elemental First "x:rz";
    Atanh "atanh" Elemental First "x:rz";
    Log10 "log10" Elemental First "x:r";
    Erf "erf" Elemental First "x:r";
    Erfc "erfc" Elemental First "x:r";
    ErfcScaled "erfc_scaled" Elemental First "x:r";
    Gamma "gamma" Elemental First "x:r";
    LogGamma "log_gamma" Elemental First "x:r";
    BesselJ0 "bessel_j0" Elemental First "x:r";
    BesselJ1 "bessel_j1" Elemental First "x:r";
    BesselY0 "bessel_y0" Elemental First "x:r";
    BesselY1 "bessel_y1" Elemental First "x:r";
    Sind "sind" Elemental First "x:r";
    Cosd "cosd" Elemental First "x:r";
    Tand "tand" Elemental First "x:r";
    Asind "asind" Elemental First "x:r";
    Acosd "acosd" Elemental First "x:r";
    Atand "atand" Elemental First "x:r";
    Cotan "cotan" Elemental First "x:r";
    Atan2 "atan2" Elemental First "y:r= x:r=";
    Atan2d "atan2d" Elemental First "y:r= x:r=";
    Hypot "hypot" Elemental First "x:r= y:r=";
    BesselJn "bessel_jn" Elemental Second "n:i x:r";
    BesselYn "bessel_yn" Elemental Second "n:i x:r";
    // The floating-point model
    Exponent "exponent" Elemental Integer "x:r";
    Fraction "fraction" Elemental First "x:r";
    Spacing "spacing" Elemental First "x:r";
    Rrspacing "rrspacing" Elemental First "x:r";
    Nearest "nearest" Elemental First "x:r s:r";
    Scale "scale" Elemental First "x:r i:i";
    SetExponent "set_exponent" Elemental First "x:r i:i";
    Isnan "isnan" Elemental Logical "x:r";
    IeeeIsNan "ieee_is_nan" Elemental Logical "x:r";
    IeeeIsFinite "ieee_is_finite" Elemental Logical "x:r";
    IeeeIsNormal "ieee_is_normal" Elemental Logical "x:r";
    IeeeIsNegative "ieee_is_negative" Elemental Logical "x:r";
    IeeeValue "ieee_value" Elemental First "x:r class:*";
    IeeeCopySign "ieee_copy_sign" Elemental First "x:r y:r<";
    IeeeNextAfter "ieee_next_after" Elemental First "x:r y:r<";
    IeeeUnordered "ieee_unordered" Elemental Logical "x:r= y:r=";
    IeeeScalb "ieee_scalb" Elemental First "x:r i:i";
    // Bits
    Iand "iand" Elemental First "i:ib= j:ib=";
    Ior "ior" Elemental First "i:ib= j:ib=";
    Ieor "ieor" Elemental First "i:ib= j:ib=";
    Not "not" Elemental First "i:i";
    Ishft "ishft" Elemental First "i:i shift:i";
    Shiftl "shiftl" Elemental First "i:i shift:i";
    Shiftr "shiftr" Elemental First "i:i shift:i";
    Shifta "shifta" Elemental First "i:i shift:i";
    Ishftc "ishftc" Elemental First "i:i shift:i size?:i";
    Dshiftl "dshiftl" Elemental First "i:ib= j:ib= shift:i";
    Dshiftr "dshiftr" Elemental First "i:ib= j:ib= shift:i";
    Ibclr "ibclr" Elemental First "i:i pos:i";
    Ibset "ibset" Elemental First "i:i pos:i";
    Ibits "ibits" Elemental First "i:i pos:i len:i";
    Btest "btest" Elemental Logical "i:i pos:i";
    Bge "bge" Elemental Logical "i:ib j:ib";
    Bgt "bgt" Elemental Logical "i:ib j:ib";
    Ble "ble" Elemental Logical "i:ib j:ib";
    Blt "blt" Elemental Logical "i:ib j:ib";
    Leadz "leadz" Elemental Integer "i:i";
    Trailz "trailz" Elemental Integer "i:i";
    Popcnt "popcnt" Elemental Integer "i:i";
    Poppar "poppar" Elemental Integer "i:i";
    Maskl "maskl" Elemental Integer "i:i kind?:k";
    Maskr "maskr" Elemental Integer "i:i kind?:k";
    MergeBits "merge_bits" Elemental First "i:ib= j:ib= mask:ib=";
    Mvbits "mvbits" Subroutine Nothing "from:i frompos:i len:i to:i topos:i";
    // Characters
    Achar "achar" Elemental Character "i:i kind?:k";
    Char "char" Elemental Character "i:i kind?:k";
    Iachar "iachar" Elemental Integer "c:c kind?:k";
    Ichar "ichar" Elemental Integer "c:c kind?:k";
    Adjustl "adjustl" Elemental First "string:c";
    Adjustr "adjustr" Elemental First "string:c";
    Index "index" Elemental Integer "string:c substring:c back?:l kind?:k";
    Scan "scan" Elemental Integer "string:c set:c back?:l kind?:k";
    Verify "verify" Elemental Integer "string:c set:c back?:l kind?:k";
    LenTrim "len_trim" Elemental Integer "string:c kind?:k";
    Lge "lge" Elemental Logical "string_a:c string_b:c";
    Lgt "lgt" Elemental Logical "string_a:c string_b:c";
    Lle "lle" Elemental Logical "string_a:c string_b:c";
    Llt "llt" Elemental Logical "string_a:c string_b:c";
    Len "len" Inquiry Integer "string:c kind?:k";
    NewLine "new_line" Inquiry First "a:c";
    Trim "trim" Transformational First "string:c";
    Repeat "repeat" Transformational First "string:c ncopies:i";
    // Inquiries
    Kind "kind" Inquiry Integer "x:*";
    Rank "rank" Inquiry Integer "x:*";
    Digits "digits" Inquiry Integer "x:irz";
    Precision "precision" Inquiry Integer "x:irz";
    Radix "radix" Inquiry Integer "x:irz";
    Range "range" Inquiry Integer "x:irz";
    Maxexponent "maxexponent" Inquiry Integer "x:irz";
    Minexponent "minexponent" Inquiry Integer "x:irz";
    Epsilon "epsilon" Inquiry First "x:r";
    Tiny "tiny" Inquiry First "x:r";
    Huge "huge" Inquiry First "x:ir";
    BitSize "bit_size" Inquiry First "i:i";
    StorageSize "storage_size" Inquiry Integer "a:* kind?:k";
    Sizeof "sizeof" Inquiry Address "x:*";
    CSizeof "c_sizeof" Inquiry Address "x:*";
    Loc "loc" Inquiry Address "x:*";
    Size "size" Inquiry Integer "array:* dim?:i kind?:k";
    Lbound "lbound" Inquiry Integer "array:* dim?:i kind?:k";
    Ubound "ubound" Inquiry Integer "array:* dim?:i kind?:k";
    Shape "shape" Inquiry Integer "source:* kind?:k";
    Allocated "allocated" Inquiry Logical "array:*";
    Associated "associated" Inquiry Logical "pointer:* target?:*";
    Present "present" Inquiry Logical "a:*";
    IsContiguous "is_contiguous" Inquiry Logical "array:*";
    SameTypeAs "same_type_as" Inquiry Logical "a:* b:*";
    ExtendsTypeOf "extends_type_of" Inquiry Logical "a:* mold:*";
    SelectedIntKind "selected_int_kind" Transformational Integer "r:i";
    SelectedRealKind "selected_real_kind" Transformational Integer "p?:i r?:i radix?:i";
    IeeeSelectedRealKind "ieee_selected_real_kind" Transformational Integer "p?:i r?:i radix?:i";
    SelectedCharKind "selected_char_kind" Transformational Integer "name:c";
    IntPtrKind "int_ptr_kind" Transformational Integer "";
    Null "null" Inquiry First "mold?:*";
    // Arrays
    All "all" Transformational First "mask:l dim?:i";
    Any "any" Transformational First "mask:l dim?:i";
    Parity "parity" Transformational First "mask:l dim?:i";
    Count "count" Transformational Integer "mask:l dim?:i kind?:k";
    Sum "sum" Transformational First "array:irz dim?:i mask?:l stream?:i";
    Product "product" Transformational First "array:irz dim?:i mask?:l";
    Maxval "maxval" Transformational First "array:irc dim?:i mask?:l stream?:i";
    Minval "minval" Transformational First "array:irc dim?:i mask?:l stream?:i";
    Iall "iall" Transformational First "array:i dim?:i mask?:l";
    Iany "iany" Transformational First "array:i dim?:i mask?:l";
    Iparity "iparity" Transformational First "array:i dim?:i mask?:l";
    Norm2 "norm2" Transformational First "x:r dim?:i";
    Maxloc "maxloc" Transformational Integer "array:irc dim?:i mask?:l kind?:k back?:l stream?:i";
    Minloc "minloc" Transformational Integer "array:irc dim?:i mask?:l kind?:k back?:l stream?:i";
    Findloc "findloc" Transformational Integer "array:irzlc value:irzlc dim?:i mask?:l kind?:k back?:l";
    DotProduct "dot_product" Transformational First "vector_a:irzl= vector_b:irzl=";
    Matmul "matmul" Transformational First "matrix_a:irzl= matrix_b:irzl=";
    Transpose "transpose" Transformational First "matrix:*";
    Reshape "reshape" Transformational First "source:* shape:i pad?:* order?:i";
    Spread "spread" Transformational First "source:* dim:i ncopies:i";
    Pack "pack" Transformational First "array:* mask:l vector?:*";
    Unpack "unpack" Transformational First "vector:* mask:l field:*";
    Cshift "cshift" Transformational First "array:* shift:i dim?:i";
    Eoshift "eoshift" Transformational First "array:* shift:i boundary?:* dim?:i";
    Transfer "transfer" Transformational Second "source:* mold:* size?:i";
    MoveAlloc "move_alloc" Subroutine Nothing "from:* to:* stat?:i errmsg?:c";
    // C addresses
    CLoc "c_loc" Inquiry CPointer "x:*";
    CFunloc "c_funloc" Inquiry CFunctionPointer "x:*";
    CDevloc "c_devloc" Inquiry CDevicePointer "x:*";
    CAssociated "c_associated" Transformational Logical "c_ptr_1:* c_ptr_2?:*";
    CFPointer "c_f_pointer" Subroutine Nothing "cptr:* fptr:* shape?:i";
    CFProcpointer "c_f_procpointer" Subroutine Nothing "cptr:* fptr:*";
    // Host only
    CommandArgumentCount "command_argument_count" Host Integer "";
    IsIostatEnd "is_iostat_end" Host Logical "i:i";
    IsIostatEor "is_iostat_eor" Host Logical "i:i";
    CompilerVersion "compiler_version" Host Character "";
    CompilerOptions "compiler_options" Host Character "";
    // CUDA Fortran. The first four are written as variables, and count from 1; so does the lane of `__shfl`.
    ThreadIdx "threadidx" Device Dim3 "";
    BlockIdx "blockidx" Device Dim3 "";
    BlockDim "blockdim" Device Dim3 "";
    GridDim "griddim" Device Dim3 "";
    Syncthreads "syncthreads" DeviceSubroutine Nothing "group?:*";
    Syncwarp "syncwarp" DeviceSubroutine Nothing "mask?:i";
    Threadfence "threadfence" DeviceSubroutine Nothing "";
    ThreadfenceBlock "threadfence_block" DeviceSubroutine Nothing "";
    ThreadfenceSystem "threadfence_system" DeviceSubroutine Nothing "";
    SyncthreadsAnd "syncthreads_and" Device Int32 "predicate:il";
    SyncthreadsOr "syncthreads_or" Device Int32 "predicate:il";
    SyncthreadsCount "syncthreads_count" Device Int32 "predicate:il";
    Activemask "activemask" Device Int32 "";
    Ballot "ballot" Device Int32 "predicate:il";
    Allthreads "allthreads" Device Logical "predicate:il";
    Anythread "anythread" Device Logical "predicate:il";
    BallotSync "ballot_sync" Device Int32 "mask:i predicate:il";
    AllSync "all_sync" Device Int32 "mask:i predicate:il";
    AnySync "any_sync" Device Int32 "mask:i predicate:il";
    MatchAnySync "match_any_sync" Device Int32 "mask:i value:ir";
    MatchAllSync "match_all_sync" Device Int32 "mask:i value:ir pred:i";
    Shfl "__shfl" Device First "var:irzl srclane:i width?:i";
    ShflUp "__shfl_up" Device First "var:irzl delta:i width?:i";
    ShflDown "__shfl_down" Device First "var:irzl delta:i width?:i";
    ShflXor "__shfl_xor" Device First "var:irzl lanemask:i width?:i";
    AtomicAdd "atomicadd" Device First "mem:irz value:irz<";
    AtomicSub "atomicsub" Device First "mem:irz value:irz<";
    AtomicMax "atomicmax" Device First "mem:ir value:ir<";
    AtomicMin "atomicmin" Device First "mem:ir value:ir<";
    AtomicExch "atomicexch" Device First "mem:ir value:ir<";
    AtomicAnd "atomicand" Device First "mem:i value:ib<";
    AtomicOr "atomicor" Device First "mem:i value:ib<";
    AtomicXor "atomicxor" Device First "mem:i value:ib<";
    AtomicInc "atomicinc" Device First "mem:i imax:i<";
    AtomicDec "atomicdec" Device First "mem:i imax:i<";
    AtomicCas "atomiccas" Device First "mem:ir comp:ir< val:ir<";
    Ldca "__ldca" Device First "mem:irz";
    Ldcg "__ldcg" Device First "mem:irz";
    Ldcs "__ldcs" Device First "mem:irz";
    Ldlu "__ldlu" Device First "mem:irz";
    Ldcv "__ldcv" Device First "mem:irz";
    Ldg "__ldg" Device First "mem:irz";
    Stwb "__stwb" DeviceSubroutine Nothing "mem:irz value:irz<";
    Stcg "__stcg" DeviceSubroutine Nothing "mem:irz value:irz<";
    Stcs "__stcs" DeviceSubroutine Nothing "mem:irz value:irz<";
    Stwt "__stwt" DeviceSubroutine Nothing "mem:irz value:irz<";
    OnDevice "on_device" Transformational Logical "";
    // The forms that take a range of orders, under the names of the elemental ones.
    BesselJnRange "%bessel_jn" Transformational First "n1:i n2:i x:r";
    BesselYnRange "%bessel_yn" Transformational First "n1:i n2:i x:r";
    // Made by the compiler, with no name that users can write: true on the CPU device.
    OnCpu "%on_cpu" Device Logical "";
    // The same, and true in the version of a kernel that debuggers run.
    Debuggable "%debuggable" Device Logical "";
    // These too. They stand for the marks of `fortlift_abi::check`.
    BeginLoop "%begin_loop" DeviceSubroutine Nothing "team:i";
    Iteration "%iteration" DeviceSubroutine Nothing "";
    EndLoop "%end_loop" DeviceSubroutine Nothing "";
    Private "%private" DeviceSubroutine Nothing "team:i first:* bytes:i";
    // The last position of an array statement's dimension. It stops the program unless that of `operand` agrees.
    Conform "%conform" Transformational First "last:i other:i operand:c";
    // The value of a scalar, through a load that `-gpu=check` does not probe.
    UncheckedRead "%unchecked_read" Transformational First "source:irzl";
}
