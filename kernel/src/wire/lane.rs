//! A lane: the part of a window that one peer writes and the owner reads.

use core::marker::PhantomData;

use super::envelope::{self, Ticket};
use crate::capacity::Capacity;
use crate::config::{Config, Id};

/// One of a peer's IDs is kept for collectives, and one for a send that may wait for its receiver.
pub const KEPT_IDS: usize = 2;

/// What a receiver says of an envelope. All but a request for a chunk return it to its sender.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Delivered = 0,
    /// The sender wanted the message back.
    Dropped = 1,
    /// Its communicator is gone.
    Discarded = 2,
    Chunk = 3,
    /// A synchronous message has been spilled. A confirmation follows once it is received.
    Spilled = 4,
}

/// A place in the queue of replies. Zeros are the start.
#[derive(Clone, Copy)]
pub struct Cursor {
    place: u32,
    /// 1 in every other lap.
    lap: u32,
}

impl Cursor {
    pub const START: Self = Self { place: 0, lap: 0 };

    pub fn word<C: Config>(self) -> Word<C> {
        Word::at(Layout::<C>::REPLIES_AT + self.place as usize)
    }

    pub fn advance<C: Config>(&mut self) {
        self.place += 4;
        if self.place as usize >= 4 * Layout::<C>::REPLIES {
            *self = Self { place: 0, lap: self.lap ^ 1 };
        }
    }

    /// The place `most` further on, or the last of this lap if that comes first.
    pub fn ahead<C: Config>(self, most: usize) -> Self {
        let place = (self.place as usize + 4 * most).min(4 * (Layout::<C>::REPLIES - 1));
        Self { place: place as u32, ..self }
    }

    /// The next place, unless this is `end`, which is ahead in this lap.
    pub fn next_before(self, end: Self) -> Option<Self> {
        if self.place < end.place { Some(Self { place: self.place + 4, ..self }) } else { None }
    }

    /// How many places it is after `start`, which is in this lap.
    pub fn since(self, start: Self) -> usize {
        (self.place - start.place) as usize / 4
    }

    /// The word for this place. A cleared queue has none of the first lap.
    pub fn encode(self, id: usize, reply: Reply) -> u32 {
        ((id as u32) << 4 | (reply as u32) << 1 | 1) ^ self.lap
    }

    /// The unchecked ID of which `word` says, in this lap, that it was delivered.
    pub fn decode_delivery(self, word: u32) -> usize {
        // Any other word has a low bit left, which the rotation makes an ID that is out of range.
        (word ^ self.lap ^ 1).rotate_right(4) as usize
    }

    /// What `word` says of which ID, unless it is left from the last lap.
    pub fn decode(self, word: u32) -> Option<(usize, Reply)> {
        let reply = match word >> 1 & 7 {
            0 => Reply::Delivered,
            1 => Reply::Dropped,
            2 => Reply::Discarded,
            3 => Reply::Chunk,
            _ => Reply::Spilled,
        };
        (word & 1 != self.lap).then_some(((word >> 4) as usize, reply))
    }
}

/// The offset of an aligned word that lies inside a lane of configuration `C`.
pub struct Word<C>(usize, PhantomData<C>);

impl<C> Word<C> {
    const fn at(offset: usize) -> Self {
        Self(offset, PhantomData)
    }

    pub const fn offset(&self) -> usize {
        self.0
    }
}

/// Offsets in a lane. Words that change at different rates lie on different cache lines.
pub struct Layout<C>(PhantomData<C>);

impl<C: Config> Layout<C> {
    /// The writer's incarnation, or 0 once it has disconnected the reader.
    pub const HELLO: Word<C> = Word::at(0);
    /// Not 0 while the writer wants a ring for the next reply.
    pub const WANT: Word<C> = Word::at(4);
    /// Changes when the reader has to look at envelopes for which it may have no receive.
    pub const NOTICES: Word<C> = Word::at(8);
    /// Names the writer's first envelope as a header names the next, once there is one.
    pub const FIRST: Word<C> = Word::at(12);
    /// A copy of the reader's [`FIRST`](Self::FIRST), once the writer has cleared its replies. A
    /// greeting leaves both alone, so a sender learns all that was received before a restart.
    pub const OPENED: Word<C> = Word::at(16);
    /// Before the link is up, a protest against the reader's spacing of the windows.
    pub const PROTEST: Word<C> = Self::OPENED;

    /// Words for the services, which a greeting leaves alone, and their number.
    const RECEIPTS_AT: usize = 20;
    pub const RECEIPTS: usize = if matches!(C::Ids::N, 1..=9) { 2 } else { 8 };

    /// One more than may be under way, so that each can name the next.
    const ENVELOPES: usize = C::Ids::N + 1;
    /// Room for a request for a chunk, and a return, of each that is under way.
    pub const REPLIES: usize = 2 * C::Ids::N;

    const REPLIES_AT: usize = (Self::RECEIPTS_AT + 4 * Self::RECEIPTS).next_multiple_of(C::LINE);
    const OFFSETS_AT: usize = Self::REPLIES_AT + 4 * Self::REPLIES;
    const ENVELOPES_AT: usize = (Self::OFFSETS_AT + 4 * Self::ENVELOPES).next_multiple_of(C::LINE);

    /// The payload that fits an envelope, and the chunk that does.
    pub const INLINE: usize = 4 * C::InlineWords::N;
    pub const INLINE_CHUNK: usize = Self::ENVELOPE.saturating_sub(envelope::PLACE);
    pub const ENVELOPE: usize = envelope::PAYLOAD + Self::INLINE;

    /// With no tagged messages, a lane has only the first words.
    pub const BYTES: usize = match C::Ids::N {
        0 => Self::REPLIES_AT,
        _ => (Self::ENVELOPES_AT + Self::ENVELOPES * Self::ENVELOPE).next_multiple_of(C::LINE),
    };

    pub fn receipt(number: usize) -> Word<C> {
        Word::at(Self::RECEIPTS_AT + 4 * (number % Self::RECEIPTS))
    }

    /// Every word of the queue of replies.
    pub fn replies() -> impl Iterator<Item = Word<C>> {
        (0..Self::REPLIES).map(|place| Word::at(Self::REPLIES_AT + 4 * place))
    }

    /// Where the chunk that the writer asks for starts in the reader's message `id`.
    pub fn chunk_offset(id: Id<C>) -> Word<C> {
        Word::at(Self::OFFSETS_AT + 4 * id.index())
    }

    /// The header word, which starts the envelope.
    pub fn envelope(id: Id<C>) -> Word<C> {
        Word::at(Self::ENVELOPES_AT + id.index() * Self::ENVELOPE)
    }

    /// The word `AT` bytes into the envelope.
    pub fn field<const AT: usize>(id: Id<C>) -> Word<C> {
        const { assert!(AT.is_multiple_of(4) && AT <= envelope::REGION) };
        Word::at(Self::envelope(id).0 + AT)
    }
}

/// The word that a receiver watches: [`Layout::FIRST`], or an envelope's header. Zeros are the former.
pub struct Watched<C> {
    /// From the former.
    offset: usize,
    ticket: Ticket,
    config: PhantomData<C>,
}

impl<C: Config> Watched<C> {
    /// The envelope that a peer's `ticket` names, if there is such a one.
    pub fn envelope(ticket: Ticket) -> Option<Self> {
        let offset =
            Layout::<C>::envelope(Id::<C>::checked(ticket.index())?).0 - Layout::<C>::FIRST.0;
        Some(Self { offset, ticket, config: PhantomData })
    }

    pub fn is_first(&self) -> bool {
        self.offset == 0
    }

    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// The envelope's ID.
    pub fn id(&self) -> Id<C> {
        Id::<C>::checked(self.ticket.index()).unwrap_or(Id::<C>::FIRST)
    }

    /// The word `AT` bytes on. Every lane that has envelopes has so many words after the first.
    pub fn field<const AT: usize>(&self) -> Word<C> {
        const { assert!(AT.is_multiple_of(4) && AT <= envelope::REGION) };
        Word::at(Layout::<C>::FIRST.0 + self.offset + AT)
    }
}
