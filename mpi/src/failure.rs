//! The errors of the calls that need nothing of MPI's. They fit two registers and link no formatting,
//! which keeps a program that uses only the services small.

use core::ffi::c_int;

use moc_hal::CoreError;
use moc_services::SpawnError;
use moc_services::raw::Code;

use crate::error::{self, Class, Error};

pub type Result<T = ()> = core::result::Result<T, Failure>;

/// Something that the caller has done wrong, and so goes to MPI's error handler.
pub type Mistake = &'static (Class, &'static str);

#[derive(Clone, Copy)]
pub enum Failure {
    Mistake(Mistake),
    /// It is sorted into one of the others only at the end of the call.
    Service(Code),
    /// The code to return, which is no fault of the caller's.
    Returned(c_int),
}

impl Failure {
    /// The code to return, and its cause if the caller is to blame.
    #[inline(never)]
    pub fn judge(self) -> (c_int, Option<Mistake>) {
        match self {
            Self::Mistake(mistake) => (mistake.0 as c_int, Some(mistake)),
            Self::Service(code) => Self::from(moc_services::Error::from(code)).judge(),
            Self::Returned(code) => (code, None),
        }
    }
}

#[inline(always)]
pub fn ensure(sound: bool, mistake: Mistake) -> Result {
    if sound { Ok(()) } else { Err(Failure::Mistake(mistake)) }
}

/// The result of following a pointer, which can only have been null.
#[inline(always)]
pub fn given<T>(followed: error::Result<T>) -> Result<T> {
    followed.map_err(|_| Failure::Mistake(&(Class::Arg, crate::ffi::IS_NULL)))
}

/// For MPI's own spawn, which starts parked cores.
impl From<SpawnError> for Error {
    fn from(error: SpawnError) -> Self {
        let cause = error::describe(Failure::from(error).judge().0);
        Self::Call(Class::Spawn, cause.unwrap_or_default())
    }
}

impl From<Code> for Failure {
    #[inline(always)]
    fn from(code: Code) -> Self {
        Self::Service(code)
    }
}

/// Ranks are checked first, so what is left is a peer's doing.
impl From<moc_kernel::Error> for Failure {
    fn from(error: moc_kernel::Error) -> Self {
        Self::Returned(Error::Kernel(error).code())
    }
}

impl From<moc_services::Error> for Failure {
    fn from(error: moc_services::Error) -> Self {
        use moc_services::Error as E;
        Self::Returned(match error {
            E::BadName => return Self::Mistake(&(Class::Arg, "a name has 1 to 24 bytes")),
            E::BadReserve => {
                return Self::Mistake(&(Class::Count, "a reserve or a room is out of range"));
            }
            E::TooManyListeners => {
                return Self::Mistake(&(Class::Count, "a stream has 8 listeners here"));
            }
            E::Redeclared => {
                return Self::Mistake(&(Class::Arg, "the name is declared in another way"));
            }
            // The peer's limit counts too, which the caller cannot know.
            E::TooLong => Class::Truncate as c_int,
            E::Full | E::Busy => Class::NoMem as c_int,
            E::Absent => error::PEER_ABSENT,
            E::Unknown => error::UNKNOWN_NAME,
            E::Mismatch { .. } | E::Malformed { .. } => error::MISMATCH,
            E::Unanswered { .. } => error::UNANSWERED,
            E::Restarted { .. } | E::Gone { .. } => error::PEER_RESTARTED,
            E::Failed { .. } => error::PEER_FAILED,
            _ => error::TIMED_OUT,
        })
    }
}

impl From<SpawnError> for Failure {
    fn from(error: SpawnError) -> Self {
        Self::Returned(match error {
            SpawnError::Core(CoreError::NotControlled) => {
                return Self::Mistake(&(Class::Rank, "this core does not control that one"));
            }
            SpawnError::Core(CoreError::NoProgram) => error::NO_PROGRAM,
            SpawnError::Core(_) => error::UNRESPONSIVE,
            SpawnError::CutShort => error::IMAGE_CUT_SHORT,
            SpawnError::NotAnImage | SpawnError::Corrupt => error::IMAGE_CORRUPT,
            SpawnError::TooLarge { .. } => error::IMAGE_TOO_LARGE,
            _ => error::IMAGE_MISFIT,
        })
    }
}
