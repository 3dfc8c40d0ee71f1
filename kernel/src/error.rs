//! What can go wrong, and whose fault it is.

use core::fmt;

use moc_hal::Table;

use crate::names::Rank;

/// Why a call failed. A `peer` is a rank in the world, whichever communicator was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(align(4))]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Error {
    /// The communicator has no such `rank`.
    NoSuchRank { rank: Rank },
    /// The message is longer than this kind of send can ever carry, or a range lies outside it.
    TooLong,
    /// The buffers or counts of a collective do not agree, here or between ranks.
    Counts,
    /// The message was longer than the buffer, which holds its start. The message is consumed,
    /// and [`last_truncated`](crate::Communicator::last_truncated) describes it.
    Truncated,
    /// The message comes in chunks, so only a call that waits can take it. It stays unmatched.
    InPieces,
    /// The message of `len` bytes takes longer than this receive waits, five times over.
    /// Each starts from the first byte. It stays to be received: by a request, which keeps what it has
    /// fetched while its owner does other work, or by a receive that waits longer.
    TooSlow { len: u32 },
    /// More than 32 scopes are open at once.
    TooManyScopes,
    /// The table has no room. The call had no effect.
    Full(Table),
    /// The deadline passed. Nothing was sent, and no message was consumed.
    TimedOut,
    /// The deadline passed after the send had left. It is withdrawn, but may have arrived, whole.
    Unconfirmed,
    /// The request was cancelled before it was matched.
    Cancelled,
    /// `peer` has not started, or has not yet answered the handshake.
    PeerAbsent { peer: Rank },
    /// `peer` has restarted, and that is not yet acknowledged. A send under way may have arrived.
    PeerRestarted { peer: Rank },
    /// `peer` is cut off, for the reason `fault`, until one of the two ranks restarts.
    PeerFailed { peer: Rank, fault: Fault },
    /// `peer` gave up its send while this receive was fetching it. The buffer holds no message.
    Withdrawn { peer: Rank },
    /// A member was lost or a collective was given up, so all members must call
    /// [`recover`](crate::Communicator::recover).
    NeedsRecovery,
    /// `peer` dropped the communicator, and the message with it.
    Discarded { peer: Rank },
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Blame {
    /// The caller's: the same call would fail again.
    Caller,
    /// Nobody's: the same call may work later.
    Circumstance,
    /// A peer's.
    Peer,
}

impl Error {
    /// Whose fault it is.
    pub const fn blame(self) -> Blame {
        match self {
            Self::NoSuchRank { .. }
            | Self::TooLong
            | Self::Counts
            | Self::Truncated
            | Self::InPieces
            | Self::TooSlow { .. }
            | Self::TooManyScopes
            | Self::Cancelled => Blame::Caller,
            Self::Full(_) | Self::TimedOut | Self::Unconfirmed | Self::PeerAbsent { .. } => {
                Blame::Circumstance
            }
            Self::PeerRestarted { .. }
            | Self::PeerFailed { .. }
            | Self::Withdrawn { .. }
            | Self::Discarded { .. }
            | Self::NeedsRecovery => Blame::Peer,
        }
    }

    pub(crate) fn lost(peer: Rank, fault: Fault) -> Self {
        match fault {
            Fault::Restarted => Self::PeerRestarted { peer },
            fault => Self::PeerFailed { peer, fault },
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::NoSuchRank { rank } => return write!(f, "the communicator has no rank {rank}"),
            Self::Full(table) => {
                return write!(f, "the {table} is full; its setting is {}", table.setting());
            }
            Self::PeerAbsent { peer } => return write!(f, "rank {peer} has not started"),
            Self::PeerRestarted { peer } => return write!(f, "rank {peer} has restarted"),
            Self::PeerFailed { peer, fault } => return write!(f, "rank {peer} failed: {fault}"),
            Self::Withdrawn { peer } => return write!(f, "rank {peer} withdrew its message"),
            Self::Discarded { peer } => {
                return write!(f, "rank {peer} dropped the communicator without receiving");
            }
            Self::TooSlow { len } => {
                return write!(
                    f,
                    "a message of {len} bytes keeps outlasting its receive: wait longer, or take it \
                     with a request"
                );
            }
            Self::TooLong => "the message or range is too long for this call",
            Self::Counts => "the collective's buffers or counts do not agree",
            Self::Truncated => "the message is longer than the receive buffer",
            Self::InPieces => "the message comes in chunks, so its receive must wait",
            Self::TooManyScopes => "more than 32 scopes are open",
            Self::TimedOut => "the deadline passed",
            Self::Unconfirmed => "the deadline passed, and the message may have arrived",
            Self::Cancelled => "the request was cancelled",
            Self::NeedsRecovery => "the communicator's collectives need recovery",
        })
    }
}

impl core::error::Error for Error {}

/// An [`Error`], with the buffer that the failed call had taken.
#[derive(Debug)]
pub struct Failed<B> {
    /// Why the call failed.
    pub error: Error,
    /// The buffer, which the kernel no longer uses.
    pub buffer: B,
}

impl<B> From<Failed<B>> for Error {
    fn from(failed: Failed<B>) -> Self {
        failed.error
    }
}

/// Why a peer is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u8)]
pub enum Fault {
    /// It has restarted. Calls report this as [`Error::PeerRestarted`].
    Restarted = 1,
    /// This rank declared it failed.
    Declared,
    /// It has cut this rank off.
    Disowned,
    /// A DMA transfer to or from its window failed.
    Dma,
    /// Its greeting changed, though it has not restarted.
    BadGreeting,
    /// It wrote an envelope with an impossible length.
    BadEnvelope,
    /// It used a message ID that is out of range, or not its to use.
    BadId,
    /// It offered bytes outside its memory, or asked for some outside a message.
    BadRange,
    /// It reported an impossible end for a send.
    BadOutcome,
    /// It has another wire format, since it was built with another version of MOC.
    WireVersion,
    /// It speaks no `APP_VERSION` that this rank does.
    AppVersion,
    /// It counts another number of ranks.
    Ranks,
    /// Its `LINE` differs.
    Line,
    /// Its `InlineWords` differs.
    InlineWords,
    /// Its `Ids` differs.
    Ids,
    /// Its `ScratchBytes` differs.
    ScratchBytes,
    /// Its block of shared memory has another size, so it looks for the windows elsewhere.
    BlockSize,
    /// Its annex holds something impossible.
    BadAnnex,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Restarted => "it has restarted",
            Self::Declared => "it was declared failed",
            Self::Disowned => "it has cut this rank off",
            Self::Dma => "a DMA transfer with it failed",
            Self::BadGreeting => "its greeting changed without a restart",
            Self::BadEnvelope => "it wrote a malformed envelope",
            Self::BadId => "it used a message ID that is out of range, or not its to use",
            Self::BadRange => "it named bytes outside its memory or a message",
            Self::BadOutcome => "it reported an impossible end for a send",
            Self::WireVersion => "its wire format differs: build all cores with one MOC",
            Self::AppVersion => "its APP_VERSION setting differs",
            Self::Ranks => "its number of ranks differs",
            Self::Line => "its LINE setting differs",
            Self::InlineWords => "its InlineWords setting differs",
            Self::Ids => "its Ids setting differs",
            Self::ScratchBytes => "its ScratchBytes setting differs",
            Self::BlockSize => "its shared block has another size, as when ARENA differs",
            Self::BadAnnex => "its annex holds something impossible",
        })
    }
}

/// How a send or a receive has ended, or why it has not started. It fits a register, as an [`Error`]
/// does not, and becomes that only where a call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Done,
    Cancelled,
    Withdrawn,
    Discarded,
    TooLong,
    Truncated,
    TooSlow,
    Absent,
    TimedOut,
    Unconfirmed,
    NoId,
    NoBlock,
    /// A synchronous message has left its envelope for its receiver's heap.
    Spilled,
    Lost(Fault),
}

impl End {
    /// The table in which a send has found no room, if that is why.
    pub fn full_table(self) -> Option<Table> {
        match self {
            Self::NoId => Some(Table::Ids),
            Self::NoBlock => Some(Table::Arena),
            _ => None,
        }
    }

    /// The result of a call that was about `peer`, and a message of `len` bytes.
    pub fn result(self, peer: Rank, len: u32) -> Result<(), Error> {
        if matches!(self, Self::Done) { Ok(()) } else { Err(self.error(peer, len)) }
    }

    /// The same for one that has failed.
    pub fn error(self, peer: Rank, len: u32) -> Error {
        match self {
            Self::Done | Self::Cancelled => Error::Cancelled,
            Self::Withdrawn => Error::Withdrawn { peer },
            Self::Discarded => Error::Discarded { peer },
            Self::TooLong => Error::TooLong,
            Self::Truncated => Error::Truncated,
            Self::TooSlow => Error::TooSlow { len },
            Self::Absent => Error::PeerAbsent { peer },
            Self::TimedOut => Error::TimedOut,
            Self::Unconfirmed | Self::Spilled => Error::Unconfirmed,
            Self::NoId => Error::Full(Table::Ids),
            Self::NoBlock => Error::Full(Table::Arena),
            Self::Lost(fault) => Error::lost(peer, fault),
        }
    }
}

/// The one gate for a peer's words: `fault` unless `sound`.
pub(crate) fn ensure(sound: bool, fault: Fault) -> Result<(), Fault> {
    if sound { Ok(()) } else { Err(fault) }
}

/// Why a kernel could not start. Nothing was written to shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum StartError {
    /// The HAL says `rank` of `ranks`, where the configuration allows at `most` ranks.
    Ranks { rank: usize, ranks: usize, most: usize },
    /// A window has `len` bytes, where the configuration takes `needed`.
    WindowTooSmall { len: usize, needed: usize },
    /// A window at `address` does not start on a multiple of `line`.
    WindowMisaligned { address: usize, line: usize },
    /// The core's cache line or DMA alignment is `needed` bytes, more than the setting `line`.
    LineTooSmall { line: usize, needed: usize },
    /// Neither the CPU nor a DMA engine reaches the window of `owner`.
    WindowUnreachable { owner: usize },
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ranks { rank, ranks, most } => {
                write!(f, "cannot be rank {rank} of {ranks}; the Ranks setting is {most}")
            }
            Self::WindowTooSmall { len, needed } => {
                write!(f, "a rank's window has {len} bytes, but the configuration needs {needed}")
            }
            Self::WindowMisaligned { address, line } => {
                write!(f, "the window at {address:#x} is not aligned to {line} bytes")
            }
            Self::LineTooSmall { line, needed } => {
                write!(f, "the LINE setting is {line}, but the cache or DMA engine needs {needed}")
            }
            Self::WindowUnreachable { owner } => {
                write!(f, "neither the CPU nor DMA reaches the window of rank {owner}")
            }
        }
    }
}

impl core::error::Error for StartError {}
