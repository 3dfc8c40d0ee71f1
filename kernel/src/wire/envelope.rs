//! An envelope: a header word that publishes it, a tag, and an eager payload or an offer.

use crate::error::{Fault, check};

/// The offset of the tag.
pub const TAG: usize = 4;
/// The offset of the payload or the [`Offer`].
pub const PAYLOAD: usize = 8;

const SEQUENCE_SHIFT: u32 = 24;
const KIND_SHIFT: u32 = 22;
const CONTEXT_SHIFT: u32 = 9;
const LEN_MASK: u32 = (1 << CONTEXT_SHIFT) - 1;
const EAGER: u32 = 1;
const RENDEZVOUS: u32 = 2;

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
}

/// What a message is matched by, beside its source.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub context: Context,
    pub tag: u32,
}

impl Label {
    /// The tag, unless it is a collective's.
    pub fn user_tag(self) -> Option<u32> {
        (!self.context.is_collective()).then_some(self.tag)
    }
}

/// What follows the tag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Body {
    /// The message, of this many bytes.
    Eager(u32),
    /// An [`Offer`].
    Rendezvous,
}

/// The word that publishes an envelope.
#[inline(always)]
pub fn header_word(sequence: u8, context: Context, body: Body) -> u32 {
    let kind_and_len = match body {
        Body::Eager(len) => EAGER << KIND_SHIFT | len,
        Body::Rendezvous => RENDEZVOUS << KIND_SHIFT,
    };
    u32::from(sequence) << SEQUENCE_SHIFT | u32::from(context.0) << CONTEXT_SHIFT | kind_and_len
}

/// Whether `word` has this sequence number. A cleared word has number 0, yet publishes nothing.
#[inline(always)]
pub const fn is_numbered(word: u32, sequence: u8) -> bool {
    word >> SEQUENCE_SHIFT == sequence as u32
}

/// What a header word says, if an eager payload may have at `most` bytes.
#[inline(always)]
pub fn parse(word: u32, most: usize) -> Result<(Context, Body), Fault> {
    let (kind, len) = (word >> KIND_SHIFT & 3, word & LEN_MASK);
    let context = Context(((word & ((1 << KIND_SHIFT) - 1)) >> CONTEXT_SHIFT) as u16);
    check(len as usize <= most, Fault::BadEnvelope)?;
    if kind == EAGER {
        return Ok((context, Body::Eager(len)));
    }
    check(kind == RENDEZVOUS, Fault::BadEnvelope).map(|()| (context, Body::Rendezvous))
}

/// The start of a rendezvous: it tells the receiver where to fetch the message.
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
    /// The receiver must request chunks.
    pub const NOWHERE: u8 = 0;
    /// The message is staged in the sender's window.
    pub const WINDOW: u8 = 1;
    pub const FIRST_REGION: u8 = 2;

    #[inline(always)]
    pub fn to_words(self) -> [u32; 4] {
        let name = u32::from(self.place) << 24 | u32::from(self.generation) << 16 | self.id as u32;
        [self.len, name, self.offset as u32, (self.offset >> 32) as u32]
    }

    #[inline(always)]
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
