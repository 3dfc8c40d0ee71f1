//! A lane: the part of a window that one peer writes and the owner reads.

use core::marker::PhantomData;

use super::envelope;
use crate::capacity::Capacity;
use crate::config::Config;

/// The count of envelopes at which a lane starts, just below the wrap so that every run crosses it.
pub const FIRST_SEQUENCE: u8 = 0xf8;

/// A mark: the sender asks for its message back, unless it has been matched.
pub const CANCEL: u32 = 1;
/// A mark: the sender has taken its buffer back.
pub const GONE: u32 = 2;

/// An outcome: the receiver has consumed the message.
pub const DELIVERED: u32 = 1;
/// An outcome: the receiver has obeyed a mark.
pub const DROPPED: u32 = 2;

/// Set in [`Layout::GIVEN`] if the piece asked for was not written.
pub const REFUSED: u32 = 1 << 31;

/// The offset of an aligned word that lies inside a lane. Only [`Layout`] makes one, and IDs are
/// checked where they enter the kernel.
#[derive(Clone, Copy)]
pub struct Word(usize);

impl Word {
    #[inline(always)]
    pub const fn offset(self) -> usize {
        self.0
    }
}

/// Offsets in a lane. Words that change at different rates lie on different cache lines.
pub struct Layout<C>(PhantomData<C>);

impl<C: Config> Layout<C> {
    /// The writer's incarnation, or 0 once it has cut the reader off.
    pub const HELLO: Word = Word(0);
    /// Not 0 while the writer wants a ring for each acknowledgement.
    pub const WANT: Word = Word(4);
    /// How many marks the writer has made, modulo 2<sup>16</sup>.
    pub const NOTICES: Word = Word(8);
    /// The reader's ask that the writer last answered.
    pub const GIVEN: Word = Word(12);
    /// The writer's ask for a piece: a serial number above a message ID.
    pub const ASK: Word = Word(16);
    /// The offset of that piece in its message.
    pub const ASK_OFFSET: Word = Word(20);
    /// See [`ack`](Self::ack).
    pub const ACK: Word = Word(24usize.next_multiple_of(C::LINE));
    const OUTCOMES: usize = (Self::ACK.0 + 4).next_multiple_of(C::LINE);
    const MARKS: usize = Self::OUTCOMES + 4 * C::Ids::N;
    const CONTROL_END: usize = Self::MARKS + 4 * C::Ids::N;
    const SLOTS: usize = Self::CONTROL_END.next_multiple_of(C::LINE);
    /// The payload that fits an envelope.
    pub const INLINE: usize = 4 * C::InlineWords::N;
    pub const SLOT: usize = envelope::PAYLOAD + Self::INLINE;
    /// The buffer for one piece.
    pub const PIECE: usize = (Self::SLOTS + C::SLOTS * Self::SLOT).next_multiple_of(C::LINE);
    pub const BYTES: usize = (Self::PIECE + C::PIECE).next_multiple_of(C::LINE);

    /// The count of envelopes taken, below the number of slots whose small message would find no
    /// free place among the unmatched.
    #[inline(always)]
    pub fn ack(taken: u8, used_places: usize) -> u32 {
        ((C::SLOTS + used_places).saturating_sub(C::Unmatched::N) as u32) << 8 | u32::from(taken)
    }

    /// How the reader's send `id` ended: its generation above an outcome.
    #[inline(always)]
    pub fn outcome(id: usize) -> Word {
        debug_assert!(id < C::Ids::N);
        Word(Self::OUTCOMES + 4 * id)
    }

    /// The mark on the writer's send `id`, or 0.
    #[inline(always)]
    pub fn mark(id: usize) -> Word {
        debug_assert!(id < C::Ids::N);
        Word(Self::MARKS + 4 * id)
    }

    /// The stamp, which starts the slot, of the envelope with this sequence number.
    #[inline(always)]
    pub fn stamp(sequence: u8) -> Word {
        Word(Self::SLOTS + usize::from(sequence) % C::SLOTS * Self::SLOT)
    }

    #[inline(always)]
    pub fn tag(sequence: u8) -> Word {
        Word(Self::stamp(sequence).0 + envelope::TAG)
    }

    /// The word after `word` that a greeting clears: the control words, then every stamp.
    #[inline(always)]
    pub fn next_to_clear(word: Word) -> Option<Word> {
        let next = word.0 + if word.0 < Self::SLOTS { 4 } else { Self::SLOT };
        (next < Self::SLOTS + C::SLOTS * Self::SLOT).then_some(Word(next))
    }
}
