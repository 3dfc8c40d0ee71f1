//! Addresses in the lane that this rank writes, which are safe to store to by their type.

use moc_hal::Hal;

use super::Link;
use crate::bus::{Bus, Unreached};
use crate::config::{Config, Id};
use crate::wire::envelope;
use crate::wire::lane::{Layout, Word};

/// Holding one proves that it is an aligned word of a lane that only this rank writes.
#[derive(Clone, Copy)]
pub(crate) struct LaneWord(usize);

impl LaneWord {
    pub(super) fn of<C: Config, H: Hal>(link: &Link<C, H>, word: Word<C>) -> Self {
        Self(link.outbound(word))
    }

    /// Stores `word` here, over the bus of the link that it is of.
    pub(super) fn put<H: Hal>(self, bus: &Bus<'_, H>, word: u32) -> Result<(), Unreached> {
        // SAFETY: it was made from a `Word`, which lies in the lane, and only this rank writes that.
        unsafe { bus.put_word(self.0, word) }
    }
}

/// Holding one proves that it is an envelope of such a lane.
#[derive(Clone, Copy)]
pub(crate) struct LaneEnvelope(usize);

impl LaneEnvelope {
    pub(super) fn of<C: Config, H: Hal>(link: &Link<C, H>, id: Id<C>) -> Self {
        Self(link.outbound(Layout::envelope(id)))
    }

    pub(super) fn address(self) -> usize {
        self.0
    }

    /// The word `AT` bytes into it.
    pub(super) fn word<const AT: usize>(self) -> LaneWord {
        const { assert!(AT.is_multiple_of(4) && AT <= envelope::REGION) };
        LaneWord(self.0 + AT)
    }

    /// Stores `words` from its tag on.
    pub(super) fn put_body<H: Hal, const N: usize>(
        self,
        bus: &Bus<'_, H>,
        words: [u32; N],
    ) -> Result<(), Unreached> {
        const { assert!(envelope::TAG + 4 * N <= envelope::REGION + 4) };
        // SAFETY: every envelope has the words up to `REGION`.
        unsafe { bus.put_words(self.0 + envelope::TAG, words) }
    }
}
