//! A lane: the part of a window that one peer writes and the owner reads.

use core::marker::PhantomData;

use super::envelope;
use crate::capacity::Capacity;
use crate::config::{Config, Id};

/// The count of envelopes at which a lane starts, just below the wrap so that every run crosses it.
pub const FIRST_SEQUENCE: u8 = 0xf8;

/// What a sender wishes for a message that it has offered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CancelFlag {
    Clear = 0,
    /// It wants the message back, unless that has been matched.
    Cancel = 1,
    /// It has taken its buffer back.
    Gone = 2,
}

/// How a receiver has ended a rendezvous.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Delivered = 1,
    /// It has obeyed a cancel flag.
    Dropped = 2,
    /// The communicator is gone.
    Discarded = 3,
}

/// Set in [`Layout::CHUNK_ANSWER`] if the chunk was not written.
pub const REFUSED: u32 = 1 << 31;

/// The offset of an aligned word that lies inside a lane of configuration `C`.
pub struct Word<C>(usize, PhantomData<C>);

impl<C> Word<C> {
    const fn at(offset: usize) -> Self {
        Self(offset, PhantomData)
    }

    #[inline(always)]
    pub const fn offset(&self) -> usize {
        self.0
    }
}

/// Offsets in a lane. Words that change at different rates lie on different cache lines.
pub struct Layout<C>(PhantomData<C>);

impl<C: Config> Layout<C> {
    /// The writer's incarnation, or 0 once it has disconnected the reader.
    pub const HELLO: Word<C> = Word::at(0);
    /// Not 0 while the writer wants a ring for each acknowledgement.
    pub const WANT: Word<C> = Word::at(4);
    /// How many cancel flags the writer has raised, modulo 2<sup>16</sup>.
    pub const CANCELS: Word<C> = Word::at(8);
    /// The serial number of the reader's chunk request that the writer last answered.
    pub const CHUNK_ANSWER: Word<C> = Word::at(12);
    /// The writer's request for a chunk: a serial number above a message ID.
    pub const CHUNK_REQUEST: Word<C> = Word::at(16);
    /// The offset of that chunk in its message.
    pub const CHUNK_OFFSET: Word<C> = Word::at(20);
    /// Before the link is up, a protest against the reader's spacing of the windows.
    pub const PROTEST: Word<C> = Self::CHUNK_OFFSET;
    /// Words for the services, which a greeting leaves alone, and their number.
    const RECEIPTS_AT: usize = 24;
    pub const RECEIPTS: usize = if matches!(C::SLOTS, 1..=4) { C::SLOTS } else { 8 };
    /// See [`ack`](Self::ack).
    pub const ACK: Word<C> =
        Word::at((Self::RECEIPTS_AT + 4 * Self::RECEIPTS).next_multiple_of(C::LINE));
    const COMPLETIONS: usize = (Self::ACK.0 + 4).next_multiple_of(C::LINE);
    const CANCEL_FLAGS: usize = Self::COMPLETIONS + 4 * C::Ids::N;
    const SLOTS: usize = (Self::CANCEL_FLAGS + 4 * C::Ids::N).next_multiple_of(C::LINE);
    const SLOTS_END: usize = Self::SLOTS + C::SLOTS * Self::SLOT;
    /// The payload that fits an envelope.
    pub const EAGER: usize = 4 * C::InlineWords::N;
    pub const SLOT: usize = envelope::PAYLOAD + Self::EAGER;
    /// The start of the buffer for one chunk.
    pub const CHUNK: Word<C> = Word::at(Self::SLOTS_END.next_multiple_of(C::LINE));
    /// With no tagged messages, a lane has only the first words, for the handshake.
    pub const BYTES: usize = match C::SLOTS {
        0 => Self::ACK.0,
        _ => (Self::CHUNK.0 + C::PIECE).next_multiple_of(C::LINE),
    };

    /// The count of envelopes taken, below the number of slots whose eager message would find no
    /// free place in the unexpected queue.
    #[inline(always)]
    pub fn ack(taken: u8, used_places: usize) -> u32 {
        let withheld = if C::SLOTS >= C::Unmatched::N {
            C::SLOTS - C::Unmatched::N + used_places
        } else {
            used_places.saturating_sub(C::Unmatched::N - C::SLOTS)
        };
        (withheld as u32) << 8 | u32::from(taken)
    }

    #[inline(always)]
    pub fn receipt(number: usize) -> Word<C> {
        Word::at(Self::RECEIPTS_AT + 4 * (number % Self::RECEIPTS))
    }

    /// How the reader's send `id` ended: its generation above a [`Completion`].
    #[inline(always)]
    pub fn completion(id: Id<C>) -> Word<C> {
        Word::at(Self::COMPLETIONS + 4 * id.index())
    }

    /// The [`CancelFlag`] of the writer's send `id`.
    #[inline(always)]
    pub fn cancel_flag(id: Id<C>) -> Word<C> {
        Word::at(Self::CANCEL_FLAGS + 4 * id.index())
    }

    /// The header word, which starts the slot, of the envelope with this sequence number.
    #[inline(always)]
    pub fn slot(sequence: u8) -> Word<C> {
        Word::at(Self::SLOTS + usize::from(sequence) % C::SLOTS * Self::SLOT)
    }

    /// The words that a greeting clears: the tagged messages' control words, and every header word.
    #[inline(always)]
    pub fn cleared() -> impl Iterator<Item = Word<C>> {
        let slots = (0..C::SLOTS).map(|slot| Self::SLOTS + slot * Self::SLOT);
        let control = (1..Self::RECEIPTS_AT / 4).chain(Self::ACK.0 / 4..Self::SLOTS / 4);
        control.map(|word| 4 * word).chain(slots).map(Word::at)
    }
}
