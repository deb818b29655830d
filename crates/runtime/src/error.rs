//! CUDA's error numbers, which its driver and its runtime share, and each thread's last error.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub i32);

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($number:literal $($constant:ident)?: $name:ident $text:literal)*) => {
        impl Error {
            $($(pub const $constant: Error = Error($number);)?)*

            /// As in `cudafor`.
            pub fn name(self) -> &'static str {
                match self.0 {
                    0 => "cudaSuccess",
                    $($number => concat!("cudaError", stringify!($name)),)*
                    _ => "unrecognized error code",
                }
            }

            pub fn text(self) -> &'static str {
                match self.0 {
                    0 => "no error",
                    $($number => $text,)*
                    _ => crate::cuda::error_text(self).unwrap_or("unrecognized error code"),
                }
            }
        }
    };
}

// Programs and their scripts compare these texts, so they are CUDA's.
errors! {
    1 INVALID_VALUE: InvalidValue "invalid argument"
    2 OUT_OF_MEMORY: MemoryAllocation "out of memory"
    3: InitializationError "initialization error"
    4: CudartUnloading "driver shutting down"
    9 INVALID_CONFIGURATION: InvalidConfiguration "invalid configuration argument"
    12 INVALID_PITCH: InvalidPitchValue "invalid pitch argument"
    13 INVALID_SYMBOL: InvalidSymbol "invalid device symbol"
    17: InvalidDevicePointer "invalid device pointer"
    21 INVALID_DIRECTION: InvalidMemcpyDirection "invalid copy direction for memcpy"
    34: StubLibrary "CUDA driver is a stub library"
    35: InsufficientDriver "CUDA driver version is insufficient for CUDA runtime version"
    36 NEEDS_NEWER_DRIVER: CallRequiresNewerDriver "API call is not supported in the installed CUDA driver"
    46: DevicesUnavailable "CUDA-capable device(s) is/are busy or unavailable"
    98 INVALID_FUNCTION: InvalidDeviceFunction "invalid device function"
    100 NO_DEVICE: NoDevice "no CUDA-capable device is detected"
    101 INVALID_DEVICE: InvalidDevice "invalid device ordinal"
    200: InvalidKernelImage "device kernel image is invalid"
    201: DeviceUninitialized "invalid device context"
    209: NoKernelImageForDevice "no kernel image is available for execution on the device"
    214: ECCUncorrectable "uncorrectable ECC error encountered"
    215 UNSUPPORTED_LIMIT: UnsupportedLimit "limit is not supported on this architecture"
    217: PeerAccessUnsupported "peer access is not supported between these two devices"
    218: InvalidPtx "a PTX JIT compilation failed"
    221: JitCompilerNotFound "PTX JIT compiler library not found"
    222: UnsupportedPtxVersion "the provided PTX was compiled with an unsupported toolchain."
    304: OperatingSystem "OS call failed or operation not supported on this OS"
    400 INVALID_HANDLE: InvalidResourceHandle "invalid resource handle"
    401 ILLEGAL_STATE: IllegalState "the operation cannot be performed in the present state"
    500 NOT_FOUND: SymbolNotFound "named symbol not found"
    600 NOT_READY: NotReady "device not ready"
    700 ILLEGAL_ADDRESS: IllegalAddress "an illegal memory access was encountered"
    701 OUT_OF_RESOURCES: LaunchOutOfResources "too many resources requested for launch"
    702: LaunchTimeout "the launch timed out and was terminated"
    704: PeerAccessAlreadyEnabled "peer access is already enabled"
    705: PeerAccessNotEnabled "peer access has not been enabled"
    708: SetOnActiveProcess "cannot set while device is active in this process"
    709 CONTEXT_DESTROYED: ContextIsDestroyed "context is destroyed"
    710: Assert "device-side assert triggered"
    711: TooManyPeers "peer mapping resources exhausted"
    712 ALREADY_REGISTERED: HostMemoryAlreadyRegistered "part or all of the requested memory range is already mapped"
    713 NOT_REGISTERED: HostMemoryNotRegistered "pointer does not correspond to a registered memory region"
    714: HardwareStackError "hardware stack error"
    715: IllegalInstruction "an illegal instruction was encountered"
    716: MisalignedAddress "misaligned address"
    717: InvalidAddressSpace "operation not supported on global/shared address space"
    718: InvalidPc "invalid program counter"
    719 LAUNCH_FAILURE: LaunchFailure "unspecified launch failure"
    720 COOPERATIVE_TOO_LARGE: CooperativeLaunchTooLarge "too many blocks in cooperative launch"
    800: NotPermitted "operation not permitted"
    801 NOT_SUPPORTED: NotSupported "operation not supported"
    802: SystemNotReady "system not yet initialized"
    803: SystemDriverMismatch "system has unsupported display driver / cuda driver combination"
    900 CAPTURE_UNSUPPORTED: StreamCaptureUnsupported "operation not permitted when stream is capturing"
    901 CAPTURE_INVALIDATED: StreamCaptureInvalidated "operation failed due to a previous error during capture"
    902 CAPTURE_MERGE: StreamCaptureMerge "operation would result in a merge of separate capture sequences"
    903 CAPTURE_UNMATCHED: StreamCaptureUnmatched "capture was not ended in the same stream as it began"
    904: StreamCaptureUnjoined "capturing stream has unjoined work"
    905: StreamCaptureIsolation "dependency created on uncaptured work in another stream"
    906 CAPTURE_IMPLICIT: StreamCaptureImplicit
        "operation would make the legacy stream depend on a capturing blocking stream"
    907 CAPTURED_EVENT: CapturedEvent "operation not permitted on an event last recorded in a capturing stream"
    999: Unknown "unknown error"
}

impl Error {
    /// A kernel went wrong, and every later use of its device fails alike.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
    }

    /// For one that a wrong address or subscript does not explain.
    pub fn advice(self) -> Option<&'static str> {
        Some(match self.0 {
            2 => "free some device memory first, or use smaller arrays",
            36 => "update NVIDIA's driver",
            46 => "another process has this GPU to itself: wait for it, or choose another with CUDA_VISIBLE_DEVICES",
            214 | 220 | 226 | 911 => "the GPU's hardware has failed, not the program: see what `nvidia-smi -q` reports",
            400 => "check that the stream was created on this device, and has not been destroyed",
            702 => "a GPU that drives a display ends kernels after some seconds: launch shorter ones, or use another",
            714 => "recurse less deeply, or give each thread more stack with NVCOMPILER_ACC_CUDA_STACKSIZE",
            805..=811 => "NVIDIA's Multi-Process Service has failed or refused this program: see its log",
            900..=908 => {
                "between cudaStreamBeginCapture and cudaStreamEndCapture, use only asynchronous work on that stream"
            }
            _ => return None,
        })
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} (CUDA error {})", self.text(), self.0)
    }
}

thread_local! {
    static LAST: Cell<Option<Error>> = const { Cell::new(None) };
}

pub fn set_last(error: Error) {
    LAST.set(Some(error));
}

pub(crate) fn last() -> Option<Error> {
    LAST.get()
}

pub(crate) fn clear_last() {
    LAST.set(None);
}

/// What a routine of `cudafor`, or `stat=`, gives the program. From then on the error is the program's to handle.
pub fn status(result: Result<()>) -> i32 {
    let Err(error) = result else { return 0 };
    if error != Error::NOT_READY {
        set_last(error);
    }
    if error.is_sticky() {
        crate::context::hand_over(error);
    }
    error.0
}
