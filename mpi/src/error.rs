//! Errors, with their classes, codes and texts.

use core::ffi::c_int;
use core::fmt;

use moc_hal::Table;
use moc_kernel::Error as KernelError;

pub type Result<T = ()> = core::result::Result<T, Error>;

/// The classes that this library raises.
#[derive(Clone, Copy)]
// Were it a byte, an `Error` would be copied in pieces.
#[repr(u32)]
pub enum Class {
    Buffer = 1,
    Count = 2,
    Type = 3,
    Tag = 4,
    Comm = 5,
    Rank = 6,
    Request = 7,
    Root = 8,
    Group = 9,
    Op = 10,
    Topology = 11,
    Dims = 12,
    Arg = 13,
    Truncate = 15,
    Other = 16,
    InStatus = 19,
    Assert = 22,
    Base = 24,
    Disp = 26,
    InfoKey = 31,
    InfoNokey = 32,
    InfoValue = 33,
    Info = 34,
    Keyval = 36,
    Locktype = 37,
    NoMem = 39,
    RmaAttach = 46,
    RmaRange = 48,
    RmaShared = 49,
    RmaSync = 50,
    Size = 52,
    Spawn = 53,
    UnsupportedDatarep = 54,
    Win = 56,
    RmaFlavor = 57,
    ProcAborted = 58,
    Errhandler = 61,
}

const LAST_CLASS: c_int = 62;

/// The program's own classes and codes lie above this.
pub const LAST_CODE: c_int = 16_383;

// The codes of `moc.h`.
pub const TIMED_OUT: c_int = 0x100;
pub const UNCONFIRMED: c_int = 0x101;
pub const PEER_ABSENT: c_int = 0x102;
pub const PEER_RESTARTED: c_int = 0x103;
pub const PEER_FAILED: c_int = 0x104;
pub const NEEDS_RECOVERY: c_int = 0x105;
pub const UNKNOWN_NAME: c_int = 0x106;
pub const MISMATCH: c_int = 0x107;
pub const UNANSWERED: c_int = 0x108;
pub const IMAGE_CUT_SHORT: c_int = 0x109;
pub const IMAGE_CORRUPT: c_int = 0x10a;
pub const IMAGE_TOO_LARGE: c_int = 0x10b;
pub const IMAGE_MISFIT: c_int = 0x10c;
pub const UNRESPONSIVE: c_int = 0x10d;
pub const NO_PROGRAM: c_int = 0x10e;
pub const TOO_SLOW: c_int = 0x10f;

#[derive(Clone, Copy)]
pub enum Error {
    Call(Class, &'static str),
    Kernel(KernelError),
    /// One of the program's callbacks returned this code.
    Callback(c_int),
}

impl From<KernelError> for Error {
    #[inline(always)]
    fn from(error: KernelError) -> Self {
        Self::Kernel(error)
    }
}

impl Error {
    pub fn from_callback(code: c_int) -> Result {
        if code == 0 { Ok(()) } else { Err(Self::Callback(code)) }
    }

    pub fn code(self) -> c_int {
        let class = match self {
            Self::Call(class, _) => class,
            Self::Callback(code) if is_known(code) || code > LAST_CODE => return code,
            Self::Callback(_) => Class::Other,
            Self::Kernel(error) => match error {
                KernelError::NoSuchRank { .. } => Class::Rank,
                KernelError::TooLong => Class::Count,
                KernelError::Counts | KernelError::Truncated => Class::Truncate,
                KernelError::Full(_) => Class::NoMem,
                KernelError::TimedOut => return TIMED_OUT,
                KernelError::TooSlow { .. } => return TOO_SLOW,
                KernelError::Unconfirmed => return UNCONFIRMED,
                KernelError::PeerAbsent { .. } => return PEER_ABSENT,
                KernelError::PeerRestarted { .. } => return PEER_RESTARTED,
                KernelError::PeerFailed { .. } => return PEER_FAILED,
                KernelError::NeedsRecovery => return NEEDS_RECOVERY,
                _ => Class::Other,
            },
        };
        class as c_int
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(_, cause) => f.write_str(cause),
            Self::Kernel(KernelError::Full(Table::Contexts)) => f.write_str(
                "no context is free on every member; the setting is MOC_MPI_COMMUNICATORS",
            ),
            Self::Kernel(error) => error.fmt(f),
            // Nothing else would link the formatting of signed numbers.
            Self::Callback(code @ ..0) => write!(f, "a callback returned -{}", code.unsigned_abs()),
            Self::Callback(code) => write!(f, "a callback returned {}", code.unsigned_abs()),
        }
    }
}

#[inline(always)]
pub fn require(sound: bool, class: Class, cause: &'static str) -> Result {
    if sound { Ok(()) } else { Err(Error::Call(class, cause)) }
}

pub fn class_of(code: c_int) -> c_int {
    match code {
        PEER_RESTARTED | PEER_FAILED => Class::ProcAborted as c_int,
        TIMED_OUT..=LAST_CODE => Class::Other as c_int,
        added if added > LAST_CODE => Class::Other as c_int,
        class => class,
    }
}

/// Whether it has a [description](describe), which this does not link.
fn is_known(code: c_int) -> bool {
    matches!(code, 0..=LAST_CLASS | TIMED_OUT..=TOO_SLOW)
}

pub fn describe(code: c_int) -> Option<&'static str> {
    Some(match code {
        0 => "no error",
        1 => "invalid buffer",
        2 => "invalid count",
        3 => "invalid datatype",
        4 => "invalid tag",
        5 => "invalid communicator",
        6 => "invalid rank",
        7 => "invalid request",
        8 => "invalid root",
        9 => "invalid group",
        10 => "invalid operation",
        11 => "invalid topology",
        12 => "invalid dimensions",
        13 => "invalid argument",
        14 => "unknown error",
        15 => "message truncated",
        16 => "other error",
        17 => "internal error",
        18 => "request still pending",
        19 => "the error is in a status",
        22 => "invalid assertion",
        24 => "invalid base address",
        26 => "invalid displacement",
        31 => "invalid info key",
        32 => "no such info key",
        33 => "invalid info value",
        34 => "invalid info object",
        36 => "invalid attribute key",
        37 => "invalid type of lock",
        39 => "a table is full",
        46 => "the memory cannot be attached",
        48 => "the access is outside the window",
        49 => "the ranks cannot share memory",
        50 => "the call does not fit the window's epochs",
        52 => "invalid size",
        53 => "the ranks could not be spawned",
        56 => "invalid window",
        57 => "the window is of another flavour",
        58 => "a peer was lost",
        61 => "invalid error handler",
        20..=LAST_CLASS => "an error of a part of MPI that MOC does not have",
        TIMED_OUT => "the deadline passed",
        UNCONFIRMED => "the deadline passed, and the message may have arrived",
        PEER_ABSENT => "the peer has not started",
        PEER_RESTARTED => "the peer has restarted",
        PEER_FAILED => "the peer is cut off",
        NEEDS_RECOVERY => "the communicator's collectives need recovery",
        UNKNOWN_NAME => "no rank offers the name",
        MISMATCH => "the peer has the name with another type, or cannot decode the request",
        UNANSWERED => "the server dropped the call without a reply",
        IMAGE_CUT_SHORT => "the image is cut short",
        IMAGE_CORRUPT => "the image is corrupt, or is none",
        IMAGE_TOO_LARGE => "the image is too large for the core",
        IMAGE_MISFIT => "the image is for another board, core or memory map",
        UNRESPONSIVE => "the core has not stopped, or cannot be written",
        NO_PROGRAM => "the core has no whole program",
        TOO_SLOW => "the message keeps outlasting its receive: wait longer, or use MPI_Irecv",
        _ => return None,
    })
}
