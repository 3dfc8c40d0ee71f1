//! An envelope: a header word that publishes it, a tag, a length, and the payload or its place.

use crate::config::{Config, Id};

pub const TAG: usize = 4;
pub const LEN: usize = 8;
/// The payload of an inline message. Any other has the four words below.
pub const PAYLOAD: usize = 12;
/// See [`Answer`].
pub const ANSWER: usize = PAYLOAD;
/// Where the chunk starts in its message, or the low half of a lent buffer's offset in its region.
pub const OFFSET: usize = PAYLOAD + 4;
/// Where the block or the chunk lies in the sender's window, or the high half of that offset. A
/// chunk that lies in the envelope starts here.
pub const PLACE: usize = PAYLOAD + 8;
/// The index of a lent buffer's region.
pub const REGION: usize = PAYLOAD + 12;

const CONTEXT_SHIFT: u32 = 5;
/// The generation that the next envelope has until then, and above that its ID.
const NEXT_SHIFT: u32 = 18;

/// A communicator's number above one bit that tells collective traffic from the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context(u16);

impl Context {
    /// That of the messages which confirm spilled ones. No communicator has it.
    pub const CONFIRMATIONS: Self = Self::user(4095);

    pub const fn user(communicator: u16) -> Self {
        Self(communicator << 1)
    }

    pub const fn collective(self) -> Self {
        Self(self.0 | 1)
    }

    pub const fn is_collective(self) -> bool {
        self.0 & 1 != 0
    }

    /// It has 13 bits.
    pub const fn number(self) -> u16 {
        self.0
    }

    pub const fn communicator(self) -> u16 {
        self.0 >> 1
    }
}

/// What a message is matched by, beside its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

bitflags::bitflags! {
    /// The word that publishes an envelope. Above these flags are the context, and a [`Ticket`] for
    /// the sender's next envelope. With no flag of a kind the payload is in the envelope, and with
    /// none of a wish the sender has gone on, or waits only for its buffer.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Header: u32 {
        /// Flips with each use of the envelope.
        const GENERATION = 1;

        /// The payload is in a block of the sender's arena.
        const STAGED = 1 << 1;
        /// It is in the sender's own buffer, which lies in a region.
        const LENT = 2 << 1;
        /// The receiver has to ask for it in chunks.
        const CHUNKED = 3 << 1;
        const KIND = 3 << 1;

        /// The sender waits for the message to be received.
        const AWAITED = 1 << 3;
        /// It wants the message back, unless that has been matched.
        const CANCELLED = 2 << 3;
        /// It has given the message up, and taken its buffer back.
        const WITHDRAWN = 3 << 3;
        const WISH = 3 << 3;

        /// In the word that names a link's first envelope: the sender has lost an earlier boot of
        /// the receiver, and may still use communicators that it had with that one.
        const RELINKED = 1 << CONTEXT_SHIFT;
        /// In the same word: it makes that differ from its echo of an earlier link.
        const NONCE = 2 << CONTEXT_SHIFT;
        /// In the same word: the receiver may spill the sender's messages.
        const SPILLABLE = 4 << CONTEXT_SHIFT;

        /// The lowest bit of the ticket.
        const NEXT_GENERATION = 1 << NEXT_SHIFT;

        const _ = !0;
    }
}

impl Header {
    pub const INLINE: Self = Self::empty();

    pub fn of_context(context: Context) -> Self {
        Self::from_bits_retain(u32::from(context.0) << CONTEXT_SHIFT)
    }

    pub fn context(self) -> Context {
        Context(((self.bits() & ((1 << NEXT_SHIFT) - 1)) >> CONTEXT_SHIFT) as u16)
    }

    pub fn kind(self) -> Self {
        self & Self::KIND
    }

    pub fn wish(self) -> Self {
        self & Self::WISH
    }

    /// Whether the sender's buffer plays no part.
    pub fn is_copied(self) -> bool {
        !self.intersects(Self::LENT)
    }

    /// Whether its sender waits for the envelope's return.
    pub fn is_waited_for(self) -> bool {
        self.intersects(Self::LENT.union(Self::WISH))
    }

    /// Whether it is cancelled or withdrawn.
    pub fn is_wanted_back(self) -> bool {
        self.intersects(Self::CANCELLED)
    }

    pub fn next(self) -> Ticket {
        Ticket(self.bits() >> NEXT_SHIFT)
    }

    pub fn with_next(self, next: Ticket) -> Self {
        Self::from_bits_retain(self.bits() & ((1 << NEXT_SHIFT) - 1) | next.0 << NEXT_SHIFT)
    }

    /// Whether it is a copy in this context that the sender has nothing more to do with.
    pub fn is_plain_in(self, context: Context) -> bool {
        let ignored = (Self::GENERATION | Self::STAGED).bits();
        ((self ^ Self::of_context(context)).bits() & !ignored) << (32 - NEXT_SHIFT) == 0
    }
}

/// Names an envelope, and the generation that it has until it is next used. Zeros name the first.
#[derive(Clone, Copy)]
pub struct Ticket(u32);

impl Ticket {
    /// For the envelope `id`, whose last `header` that was.
    pub fn new<C: Config>(id: Id<C>, header: Header) -> Self {
        Self((id.index() as u32) << 1 | (header & Header::GENERATION).bits())
    }

    /// The ID, which is not checked.
    pub fn index(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// Whether `word`, which starts that envelope, is the header of its next use.
    pub fn is_used(self, word: u32) -> bool {
        (word ^ self.0) & 1 != 0
    }
}

/// The word that publishes a chunk. It is 0 until the first.
#[derive(Clone, Copy)]
pub struct Answer(pub u32);

impl Answer {
    pub fn new(parity: bool, is_in_envelope: bool, len: usize) -> Self {
        Self((len as u32) << 2 | u32::from(is_in_envelope) << 1 | u32::from(parity))
    }

    /// Flips with each answer.
    pub fn parity(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn is_in_envelope(self) -> bool {
        self.0 & 2 != 0
    }

    pub fn len(self) -> u32 {
        self.0 >> 2
    }
}
