//! Errors, with their classes, codes and texts.

use core::ffi::c_int;
use core::fmt;

use moc_hal::{CoreError, Table};
use moc_kernel::Error as KernelError;
use moc_services::SpawnError;

pub type Result<T = ()> = core::result::Result<T, Error>;

/// The classes that this library raises.
#[derive(Clone, Copy)]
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
    InfoKey = 31,
    InfoNokey = 32,
    InfoValue = 33,
    Info = 34,
    Keyval = 36,
    NoMem = 39,
    Spawn = 53,
    UnsupportedDatarep = 54,
    ProcAborted = 58,
    Errhandler = 61,
}

const LAST_CLASS: c_int = 62;

/// The program's own classes and codes lie above this.
pub const LAST_CODE: c_int = 16_383;

// The codes of `moc.h`.
const TIMED_OUT: c_int = 0x100;
const UNCONFIRMED: c_int = 0x101;
const PEER_ABSENT: c_int = 0x102;
const PEER_RESTARTED: c_int = 0x103;
const PEER_FAILED: c_int = 0x104;
const NEEDS_RECOVERY: c_int = 0x105;
const UNKNOWN_NAME: c_int = 0x106;
const MISMATCH: c_int = 0x107;
const UNANSWERED: c_int = 0x108;
const IMAGE_CUT_SHORT: c_int = 0x109;
const IMAGE_CORRUPT: c_int = 0x10a;
const IMAGE_TOO_LARGE: c_int = 0x10b;
const IMAGE_MISFIT: c_int = 0x10c;
const UNRESPONSIVE: c_int = 0x10d;
const NO_PROGRAM: c_int = 0x10e;
const TOO_SLOW: c_int = 0x10f;

#[derive(Clone, Copy)]
pub enum Error {
    Call(Class, &'static str),
    Kernel(KernelError),
    /// One of the program's callbacks returned this code.
    Callback(c_int),
    /// A service has ended with this code, through no fault of its caller's.
    Outcome(c_int),
}

impl From<KernelError> for Error {
    #[inline(always)]
    fn from(error: KernelError) -> Self {
        Self::Kernel(error)
    }
}

impl From<moc_services::raw::Code> for Error {
    fn from(code: moc_services::raw::Code) -> Self {
        moc_services::Error::from(code).into()
    }
}

impl From<moc_services::Error> for Error {
    fn from(error: moc_services::Error) -> Self {
        use moc_services::Error as E;
        Self::Outcome(match error {
            E::BadName => return Self::Call(Class::Arg, "a name has 1 to 24 bytes"),
            E::BadReserve => {
                return Self::Call(Class::Count, "a reserve or a room is out of range");
            }
            E::TooManyListeners => {
                return Self::Call(Class::Count, "a stream has 8 listeners here");
            }
            E::Redeclared => return Self::Call(Class::Arg, "the name is declared in another way"),
            // The peer's limit counts too, which the caller cannot know.
            E::TooLong => Class::Truncate as c_int,
            E::Full | E::Busy => Class::NoMem as c_int,
            E::Absent => PEER_ABSENT,
            E::Unknown => UNKNOWN_NAME,
            E::Mismatch { .. } | E::Malformed { .. } => MISMATCH,
            E::Unanswered { .. } => UNANSWERED,
            E::Restarted { .. } | E::Gone { .. } => PEER_RESTARTED,
            E::Failed { .. } => PEER_FAILED,
            _ => TIMED_OUT,
        })
    }
}

impl From<SpawnError> for Error {
    fn from(error: SpawnError) -> Self {
        Self::Outcome(match error {
            SpawnError::Core(CoreError::NotControlled) => {
                return Self::Call(Class::Rank, "this core does not control that one");
            }
            SpawnError::Core(CoreError::NoProgram) => NO_PROGRAM,
            SpawnError::Core(_) => UNRESPONSIVE,
            SpawnError::CutShort => IMAGE_CUT_SHORT,
            SpawnError::NotAnImage | SpawnError::Corrupt => IMAGE_CORRUPT,
            SpawnError::TooLarge { .. } => IMAGE_TOO_LARGE,
            _ => IMAGE_MISFIT,
        })
    }
}

impl Error {
    pub fn from_callback(code: c_int) -> Result {
        if code == 0 { Ok(()) } else { Err(Self::Callback(code)) }
    }

    pub fn code(self) -> c_int {
        let class = match self {
            Self::Call(class, _) => class,
            Self::Callback(code) if describe(code).is_some() || code > LAST_CODE => return code,
            Self::Callback(_) => Class::Other,
            Self::Outcome(code) => return code,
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
            Self::Outcome(code) => f.write_str(describe(*code).unwrap_or_default()),
            Self::Callback(code) => write!(f, "a callback returned {code}"),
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
        31 => "invalid info key",
        32 => "no such info key",
        33 => "invalid info value",
        34 => "invalid info object",
        36 => "invalid attribute key",
        39 => "a table is full",
        53 => "the ranks could not be spawned",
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
