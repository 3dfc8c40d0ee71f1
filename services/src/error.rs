//! What can go wrong.

use core::fmt;

use moc_kernel::{Fault, Rank};

use crate::format::{LONGEST_NAME, MOST_RESERVED};

/// The name of a service.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(4))] // So that it is moved in words.
pub struct Name(pub(crate) [u8; LONGEST_NAME]);

impl Name {
    pub(crate) fn new(text: &[u8]) -> Self {
        Self(core::array::from_fn(|at| *text.get(at).unwrap_or(&0)))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        let text = self.0.split(|&byte| byte == 0).next().unwrap_or(&[]);
        str::from_utf8(text).unwrap_or("")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Name {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.as_str().format(f);
    }
}

/// Why a service failed. A `peer` is a rank in the world.
// `Code` has the same first word, and tells by the numbers' low bits which errors may pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u8, align(4))]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Error {
    /// The declaration of `name` needs `lacking` more bytes than are left of the setting `ANNEX`.
    NoRoom { name: Name, lacking: u32 } = 36,
    /// Its frames need `lacking` more bytes than are left of the setting `FRAMES`.
    NoRoomForFrames { name: Name, lacking: u32 } = 76,
    /// This rank has eight listeners of that stream already.
    TooManyListeners = 80,
    /// A name is empty, or longer than 24 bytes.
    BadName = 40,
    /// A reserve is 0, or more than 4,096 messages, 32 frames or 8 calls, or a room is out of range.
    BadReserve = 44,
    /// This rank has declared the same thing before, with another type, reserve or policy. Or it is
    /// an end of which there is only one handle, and that is in use.
    Redeclared = 48,
    /// The message is longer than one of the two ends has declared.
    TooLong = 52,
    /// All the reserved room is taken. Nothing was sent.
    Full = 15,
    /// Nothing has come.
    Empty = 19,
    /// The deadline passed.
    TimedOut = 56,
    /// No rank offers the name so far, but one has not started, or has not yet used its node.
    Absent = 11,
    /// No rank offers the name.
    Unknown = 34,
    /// `peer` has the name with another type.
    Mismatch { peer: Rank } = 6,
    /// A message to or from `peer` could not be decoded. It is consumed.
    Malformed { peer: Rank } = 60,
    /// `peer` took the call, and dropped it without a reply.
    Unanswered { peer: Rank } = 64,
    /// `peer` has restarted.
    Restarted { peer: Rank } = 26,
    /// `peer` is cut off, for the reason `fault`, until one of the two ranks restarts.
    Failed { peer: Rank, fault: Fault } = 30,
    /// `peer` has restarted, was cut off or has withdrawn its call, and a message was lost with that: one
    /// that a `select` had found, one that a `flush` waited for, or a long one that was under way.
    Gone { peer: Rank } = 68,
    /// An end was declared for `peer`, which is not one of the ranks.
    NoSuchRank { peer: Rank } = 72,
    /// This handler has interrupted the kernel, on a core that needs its DMA engine to read a peer. Or
    /// it has interrupted a send on the same channel, whose receiver has just been lost.
    Busy = 23,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoRoom { name, lacking } => {
                write!(f, "\"{name}\" does not fit: the setting ANNEX lacks {lacking} bytes")
            }
            Self::NoRoomForFrames { name, lacking } => {
                write!(f, "\"{name}\" does not fit: the setting FRAMES lacks {lacking} bytes")
            }
            Self::TooManyListeners => f.write_str("a rank has at most 8 listeners of a stream"),
            Self::BadName => write!(f, "a name has 1 to {LONGEST_NAME} bytes"),
            Self::BadReserve => {
                write!(
                    f,
                    "a reserve is not 1 to {MOST_RESERVED} messages, 32 frames or 8 calls, a piece is not 8 to 1024 \
                     bytes, or a frame or a log has no room or too much"
                )
            }
            Self::Redeclared => f.write_str("this rank has declared that name in another way"),
            Self::TooLong => f.write_str("the message is longer than was declared"),
            Self::Full => f.write_str("all the reserved room is taken"),
            Self::Empty => f.write_str("nothing has come"),
            Self::TimedOut => f.write_str("the deadline passed"),
            Self::Absent => f.write_str("no rank that has started offers the name"),
            Self::Unknown => f.write_str("no rank offers the name"),
            Self::Mismatch { peer } => write!(f, "rank {peer} has the name with another type"),
            Self::Malformed { peer } => write!(f, "a message with rank {peer} cannot be decoded"),
            Self::Unanswered { peer } => write!(f, "rank {peer} dropped the call without a reply"),
            Self::Restarted { peer } => write!(f, "rank {peer} has restarted"),
            Self::Failed { peer, fault } => write!(f, "rank {peer} failed: {fault}"),
            Self::Gone { peer } => write!(f, "a message was lost with rank {peer}"),
            Self::NoSuchRank { peer } => write!(f, "there is no rank {peer}"),
            Self::Busy => f.write_str("the handler has interrupted a call that it needs to end"),
        }
    }
}

impl core::error::Error for Error {}

/// Why a call has no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct CallError {
    /// The cause.
    pub error: Error,
    /// If not, no server has run the call, and none will: it is safe to repeat.
    pub may_have_run: bool,
}

impl From<CallError> for Error {
    fn from(failed: CallError) -> Self {
        failed.error
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = if self.may_have_run { "may have run" } else { "did not run" };
        write!(f, "{}, and the call {effect}", self.error)
    }
}

impl core::error::Error for CallError {}
