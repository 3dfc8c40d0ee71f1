//! An [`Error`] as one word, which stays in a register and can be kept in the annex.

use core::hint::assert_unchecked;
use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::ops::RangeInclusive;

use moc_kernel::annex::Unread;
use moc_kernel::{Fault, Rank};

use crate::error::{Error, Name};

/// The low bits of an error's number.
pub const TRANSIENT: u8 = 1;
pub const MAY_PASS: u8 = 2;

/// From the lowest of the errors' numbers to the highest.
const NUMBERS: RangeInclusive<u8> = Code::of(Error::Mismatch { peer: Rank::new(0) }).number()
    ..=Code::of(Error::TooManyListeners).number();

/// How one try at a call has ended.
pub type Outcome = Result<(), Code>;

/// The first bytes of an [`Error`]: its number, its rank and its fault. It is never the number of one
/// that has a name, so these are all of the error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code(NonZeroU32);

impl Code {
    pub(crate) const ABSENT: Self = Self::of(Error::Absent);
    pub(crate) const FULL: Self = Self::of(Error::Full);
    /// Nothing has come.
    pub const EMPTY: Self = Self::of(Error::Empty);
    pub(crate) const BUSY: Self = Self::of(Error::Busy);
    pub(crate) const UNKNOWN: Self = Self::of(Error::Unknown);
    pub(crate) const TOO_LONG: Self = Self::of(Error::TooLong);
    /// [`Error::Empty`] for one rank, with the others still to be tried. This core has been rung.
    pub(crate) const AGAIN: Self = Self(Self::EMPTY.0.saturating_add(1 << 8));

    /// [`Error::Empty`] for a future that has not tried, since other tasks go first.
    pub(crate) const BEHIND: Self = Self(Self::EMPTY.0.saturating_add(2 << 8));

    /// [`Error::Absent`] for a peer that is about to be cut off for what it has written.
    pub(crate) const IMPOSSIBLE: Self = Self(Self::ABSENT.0.saturating_add(1 << 8));

    /// A lack of so many bytes in the annex, or else among the frames. Until it is
    /// [explained](Self::explain) it passes for a bad reserve or a bad name.
    pub(crate) fn no_room(lacking: u32, is_for_frames: bool) -> Self {
        let stand_in = Self::of(if is_for_frames { Error::BadName } else { Error::BadReserve });
        Self(stand_in.0 | lacking << 8)
    }

    /// The bytes that are lacking, and whether among the frames, if that is what it says.
    pub fn lack(self) -> Option<(u32, bool)> {
        let (lacking, is_for_frames) = (self.0.get() >> 8, self.is_like(Error::BadName));
        (lacking != 0 && (is_for_frames || self.is_like(Error::BadReserve)))
            .then_some((lacking, is_for_frames))
    }

    /// The error of an end that has this `name`. Only the ends of frames can lack room among those.
    #[inline(always)]
    pub(crate) fn explain(self, has_frames: bool, name: impl FnOnce() -> Name) -> Error {
        match self.0.get() >> 8 {
            lacking @ 1.. if self.is_like(Error::BadReserve) => {
                Error::NoRoom { name: name(), lacking }
            }
            lacking @ 1.. if has_frames && self.is_like(Error::BadName) => {
                Error::NoRoomForFrames { name: name(), lacking }
            }
            _ => self.into(),
        }
    }

    /// The word for `error`.
    #[inline(always)]
    pub const fn of(error: Error) -> Self {
        let error = match error {
            Error::NoRoom { .. } | Error::NoRoomForFrames { .. } => Error::BadReserve,
            error => error,
        };
        // SAFETY: an enum that is `repr(u8)` starts with its number.
        let number = unsafe { *(&raw const error).cast::<u8>() };
        let (peer, fault) = match error {
            Error::Failed { peer, fault } => (peer.index(), fault as u8),
            Error::Mismatch { peer }
            | Error::Malformed { peer }
            | Error::Unanswered { peer }
            | Error::Restarted { peer }
            | Error::Gone { peer }
            | Error::NoSuchRank { peer } => (peer.index(), 0),
            _ => (0, 0),
        };
        // SAFETY: no error's number is 0.
        Self(unsafe {
            NonZeroU32::new_unchecked(u32::from_le_bytes([number, peer as u8, fault, 0]))
        })
    }

    /// Why a link that has this fault is not up.
    pub(crate) fn lost(peer: Rank, fault: Fault) -> Self {
        match fault {
            Fault::Restarted => Self::of(Error::Restarted { peer }),
            fault => Self::of(Error::Failed { peer, fault }),
        }
    }

    pub(crate) fn bits(outcome: Outcome) -> u32 {
        outcome.err().map_or(0, |code| code.0.get())
    }

    /// # Safety
    ///
    /// They came from [`bits`](Self::bits).
    pub(crate) unsafe fn from_bits(bits: u32) -> Outcome {
        NonZeroU32::new(bits).map_or(Ok(()), |bits| Err(Self(bits)))
    }

    const fn number(self) -> u8 {
        self.0.get() as u8
    }

    /// Whether it is of the same kind as `other`, whichever rank it names.
    pub(crate) fn is_like(self, other: Error) -> bool {
        self.number() == Self::of(other).number()
    }

    /// Whether it says that a peer has restarted or is cut off.
    pub(crate) fn is_loss(self) -> bool {
        matches!(self.into(), Error::Failed { .. } | Error::Restarted { .. })
    }

    /// Of two reasons why a rank does not have a name, whether this says at least as much.
    pub(crate) fn explains_as_well_as(self, other: Self) -> bool {
        self.number() <= other.number()
    }

    /// Whether a call that may wait does so.
    pub fn is_transient(self) -> bool {
        self.number() & TRANSIENT != 0
    }

    /// Whether a wait or fresher links might end it.
    pub(crate) fn may_pass(self) -> bool {
        self.number() & MAY_PASS != 0
    }

    /// What a wait that ended with this says.
    pub(crate) fn at_deadline(self) -> Self {
        if self.is_transient() && self != Self::ABSENT { Self::of(Error::TimedOut) } else { self }
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        let mut error = MaybeUninit::<Self>::uninit();
        // SAFETY: `repr(u8)` lays a variant out as its number and then its fields, as `of` has, and
        // the rest of each variant that a code can be is padding. No error's number is outside that range,
        // where a `Result` has its `Ok`.
        unsafe {
            assert_unchecked(NUMBERS.contains(&code.number()));
            error.as_mut_ptr().cast::<u32>().write(code.0.get().to_le());
            error.assume_init()
        }
    }
}

/// A peer that is lost counts as absent until the kernel has seen why.
impl From<Unread> for Code {
    fn from(unread: Unread) -> Self {
        if unread == Unread::Busy { Self::BUSY } else { Self::ABSENT }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_comes_back_whole_and_is_sorted_by_whether_it_may_pass() {
        use Error::*;
        let (peer, fault) = (Rank::new(31), Fault::BadAnnex);
        let waited_out = [Absent, Full, Empty, Busy];
        let stale = [Mismatch { peer }, Restarted { peer }, Failed { peer, fault }, Unknown];
        let of_calls = [Malformed { peer }, Unanswered { peer }, Gone { peer }, TimedOut, TooLong];
        let of_declarations =
            [TooManyListeners, BadName, BadReserve, Redeclared, NoSuchRank { peer }];
        for (errors, expected) in [
            (&waited_out[..], (true, true)),
            (&stale, (false, true)),
            (&of_calls, (false, false)),
            (&of_declarations, (false, false)),
        ] {
            for (error, code) in errors.iter().map(|&error| (error, Code::of(error))) {
                assert_eq!(
                    (error, (code.is_transient(), code.may_pass())),
                    (code.into(), expected)
                );
            }
        }
        assert_eq!(Error::from(Code::AGAIN), Empty);
    }
}
