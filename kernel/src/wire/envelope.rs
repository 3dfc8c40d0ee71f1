//! An envelope: a stamp that publishes it, a tag, and a small payload or an offer.

use crate::error::{Fault, check};

/// The offset of the tag.
pub const TAG: usize = 4;
/// The offset of the payload or the [`Offer`].
pub const PAYLOAD: usize = 8;

const SEQUENCE_SHIFT: u32 = 24;
const KIND_SHIFT: u32 = 22;
const CONTEXT_SHIFT: u32 = 9;
const LEN_MASK: u32 = (1 << CONTEXT_SHIFT) - 1;
const INLINE: u32 = 1;
const OFFER: u32 = 2;

/// A communicator's number above one bit that tells collective traffic from the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context(u16);

impl Context {
    pub const fn user(communicator: u16) -> Self {
        Self(communicator << 1)
    }

    pub const fn collective(self) -> Self {
        Self(self.0 | 1)
    }

    pub const fn is_collective(self) -> bool {
        self.0 & 1 != 0
    }

    pub const fn communicator(self) -> u16 {
        self.0 >> 1
    }

    pub const fn inline_stamp(self) -> InlineStamp {
        InlineStamp(INLINE << KIND_SHIFT | (self.0 as u32) << CONTEXT_SHIFT)
    }

    pub const fn offer_stamp(self) -> u32 {
        OFFER << KIND_SHIFT | (self.0 as u32) << CONTEXT_SHIFT
    }
}

/// The stamp of an empty inline message with sequence number 0.
#[derive(Clone, Copy)]
pub struct InlineStamp(pub u32);

impl InlineStamp {
    /// Adding a length to this makes any inline stamp, so one subtraction checks them all.
    #[inline(always)]
    pub const fn numbered(self, sequence: u8) -> u32 {
        self.0 + sequence_bits(sequence)
    }

    pub const fn context(self) -> Context {
        context_of(self.0)
    }
}

const fn context_of(stamp: u32) -> Context {
    Context(((stamp & ((1 << KIND_SHIFT) - 1)) >> CONTEXT_SHIFT) as u16)
}

#[inline(always)]
pub const fn sequence_bits(sequence: u8) -> u32 {
    (sequence as u32) << SEQUENCE_SHIFT
}

/// Whether `stamp` publishes the envelope with this sequence number. A cleared word never does.
#[inline(always)]
pub const fn publishes(stamp: u32, sequence: u8) -> bool {
    stamp >> SEQUENCE_SHIFT == sequence as u32 && stamp != 0
}

/// A stamp's context, and its length if the payload is in the envelope.
#[inline(always)]
pub fn parse_stamp(stamp: u32, most_inline: usize) -> Result<(Context, Option<u32>), Fault> {
    let (kind, len) = (stamp >> KIND_SHIFT & 3, stamp & LEN_MASK);
    check(kind == INLINE || kind == OFFER, Fault::BadEnvelope)?;
    check(len as usize <= most_inline, Fault::BadEnvelope)?;
    Ok((context_of(stamp), (kind == INLINE).then_some(len)))
}

/// A message that its receiver must fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub len: u32,
    pub id: usize,
    pub generation: u8,
    /// [`Self::NOWHERE`], [`Self::WINDOW`], or [`Self::FIRST_REGION`] plus a region's index.
    pub place: u8,
    pub offset: u64,
}

impl Offer {
    /// The receiver must ask for pieces.
    pub const NOWHERE: u8 = 0;
    /// The message is staged in the sender's window.
    pub const WINDOW: u8 = 1;
    pub const FIRST_REGION: u8 = 2;

    #[inline]
    pub fn to_words(self) -> [u32; 4] {
        let name = u32::from(self.place) << 24 | u32::from(self.generation) << 16 | self.id as u32;
        [self.len, name, self.offset as u32, (self.offset >> 32) as u32]
    }

    #[inline]
    pub fn from_words([len, name, low, high]: [u32; 4]) -> Self {
        Self {
            len,
            id: usize::from(name as u16),
            generation: (name >> 16) as u8,
            place: (name >> 24) as u8,
            offset: u64::from(high) << 32 | u64::from(low),
        }
    }
}
