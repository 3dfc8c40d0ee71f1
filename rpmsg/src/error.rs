//! What can go wrong.

use core::fmt;

use embedded_io::ErrorKind;

/// Why a call failed.
// Every field is one word, so that a result is returned in two registers, of which the first is 0 for `Ok`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Error {
    /// Nothing has come.
    Empty = 1,
    /// The peer has not given back enough room. Nothing was sent.
    Full,
    /// The peer has not set up the link, or has shut it down.
    Down,
    /// The endpoint does not know the peer's address: no message or announcement has told it.
    Unbound,
    /// The deadline passed.
    TimedOut,
    /// The message is longer than `limit` bytes. Nothing was sent.
    TooLong { limit: u32 },
    /// The message has no bytes, which Zephyr's protocols do not allow. Nothing was sent.
    NoBytes,
    /// A message of `len` bytes did not fit. The buffer has its first bytes, and the rest is gone.
    Truncated { len: u32 },
    /// A message of `len` bytes is no value of the type. It is consumed.
    Malformed { len: u32 },
    /// The endpoint's oldest `count` messages were dropped, since they stopped the other endpoints.
    Lost { count: u32 },
    /// The peer has shut the link down or started it anew. What was unread or on its way is gone. An endpoint's
    /// next receive says so once, and so does its next send if that comes first. Such a send has sent nothing.
    Restarted,
    /// The peer has withdrawn the name to which the endpoint was connected.
    Withdrawn,
    /// This core has closed the endpoint.
    Closed,
    /// The peer broke the protocol. The link is of no use until it is started anew.
    Failed { fault: Fault },
    /// A name is empty, has a zero byte, or is longer than 31 bytes.
    BadName,
    /// No endpoint can have `address`, or one has it already.
    BadAddress { address: u32 },
    /// The link has room for `limit` endpoints and names, and all of it is in use.
    TooManyEndpoints { limit: u32 },
    /// The layout needs `needed` bytes of shared memory.
    TooSmall { needed: u32 },
    /// The layout cannot be used.
    BadLayout { flaw: Flaw },
}

/// How a peer broke the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum Fault {
    /// An index is out of range.
    Index,
    /// A buffer lies outside the declared memory. Most often the peer's address for that memory is wrong.
    Address,
    /// A buffer does not start on a word, or on a line of this core's cache.
    Alignment,
    /// A message is longer than its buffer, or a buffer is too short for a header or an announcement.
    Length,
}

/// What is wrong with a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum Flaw {
    /// The number of buffers each way is not a power of two up to 256.
    Count,
    /// A buffer's size is not from 56 to 65,536 bytes.
    BufferSize,
    /// Something does not start on a word, or both cores would write one line of this core's cache.
    Alignment,
    /// A ring lies outside the declared memory, or over something else.
    Ring,
    /// The resource table has no RPMsg device with two rings.
    Table,
    /// The peer's doorbell has the number of this core's own.
    Doorbell,
}

impl Error {
    pub(crate) fn too_small(needed: usize) -> Self {
        Self::TooSmall { needed: needed.try_into().unwrap_or(u32::MAX) }
    }

    /// Whether a call that can wait does so.
    #[inline(always)]
    pub(crate) fn may_pass(self) -> bool {
        matches!(self, Self::Empty | Self::Full | Self::Down | Self::Unbound)
    }
}

impl From<Fault> for Error {
    #[inline(always)]
    fn from(fault: Fault) -> Self {
        Self::Failed { fault }
    }
}

impl From<Flaw> for Error {
    #[inline(always)]
    fn from(flaw: Flaw) -> Self {
        Self::BadLayout { flaw }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("nothing has come"),
            Self::Full => f.write_str("the peer has not given back enough room"),
            Self::Down => f.write_str("the peer has not set up the link"),
            Self::Unbound => f.write_str("no message or announcement has told the peer's address"),
            Self::TimedOut => f.write_str("the deadline passed"),
            Self::TooLong { limit } => write!(f, "a message has at most {limit} bytes"),
            Self::NoBytes => f.write_str("this protocol has no empty messages"),
            Self::Truncated { len } => write!(f, "a message of {len} bytes did not fit the buffer"),
            Self::Malformed { len } => write!(f, "a message of {len} bytes is not of the type"),
            Self::Lost { count } => {
                write!(f, "{count} unread messages were dropped, as they stopped other endpoints")
            }
            Self::Restarted => f.write_str("the peer has started the link anew"),
            Self::Withdrawn => f.write_str("the peer has withdrawn the name"),
            Self::Closed => f.write_str("the endpoint is closed"),
            Self::Failed { fault } => write!(f, "the peer broke the protocol: {fault}"),
            Self::BadName => f.write_str("a name has 1 to 31 bytes, and none of them is zero"),
            Self::BadAddress { address } => write!(f, "the address {address:#x} is not free"),
            Self::TooManyEndpoints { limit } => {
                write!(f, "the link has room for only {limit} endpoints and names")
            }
            Self::TooSmall { needed } => write!(f, "the layout needs {needed} bytes of memory"),
            Self::BadLayout { flaw } => write!(f, "the layout cannot be used: {flaw}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Index => "an index is out of range",
            Self::Address => "a buffer is outside the declared memory; check `seen_by_peer_at`",
            Self::Alignment => "a buffer does not start on a word or a cache line",
            Self::Length => "a length does not fit its buffer",
        })
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Count => "the buffers each way must number a power of two up to 256",
            Self::BufferSize => "a buffer must have 56 to 65,536 bytes",
            Self::Alignment => "its parts must start on words, and on lines of a cache",
            Self::Ring => "a ring lies outside the declared memory, or over something else",
            Self::Table => "the resource table has no RPMsg device with two rings",
            Self::Doorbell => "the peer's doorbell has the number of this core's own",
        })
    }
}

impl core::error::Error for Error {}

impl embedded_io::Error for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::TimedOut => ErrorKind::TimedOut,
            Self::Down | Self::Unbound | Self::Closed => ErrorKind::NotConnected,
            Self::Restarted | Self::Withdrawn => ErrorKind::ConnectionReset,
            Self::Failed { .. } => ErrorKind::ConnectionAborted,
            Self::Lost { .. } => ErrorKind::InvalidData,
            _ => ErrorKind::Other,
        }
    }
}
