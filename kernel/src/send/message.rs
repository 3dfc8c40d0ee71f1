//! What a caller asks to have sent, and what it is told.

use crate::buffer::Buffer;
use crate::config::{Config, Id, Peer};
use crate::names::Owner;
use crate::wire::envelope::{Context, Label};
use crate::wire::lane::Layout;

/// What a send may do with its buffer, and when it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Mode {
    /// Eager or staged if it can be, and else lent until it has been received.
    Standard,
    /// The same, for a caller that goes on meanwhile.
    Request,
    /// The same, with a buffer that may be read only while its future is polled.
    Polled,
    /// Eager or staged, so that nobody need wait for it.
    Buffered,
    /// The same, and only if it can leave at once.
    Immediate,
    /// The same as `Buffered`, with interrupts masked.
    Interrupt,
    /// It has a length but no buffer: its caller fills a slot or a block.
    Draft,
    /// Always lent.
    Synchronous,
}

impl Mode {
    #[inline(always)]
    pub fn must_copy(self) -> bool {
        matches!(self, Self::Buffered | Self::Immediate | Self::Interrupt | Self::Draft)
    }

    /// Whether it can be copied only in its own caller's turn.
    #[inline(always)]
    pub fn needs_caller(self) -> bool {
        matches!(self, Self::Polled | Self::Draft)
    }
}

#[repr(C)]
pub(crate) struct Message<C: Config> {
    pub buffer: Buffer,
    pub label: Label,
    pub peer: Peer<C>,
    pub mode: Mode,
    pub owner: Owner,
}

impl<C: Config> Message<C> {
    #[inline(always)]
    pub fn may_be_eager(&self) -> bool {
        self.buffer.len() <= Layout::<C>::EAGER && self.mode != Mode::Synchronous
    }

    /// The context whose idle futures it overtakes at once. Only a future can wait for their poll.
    #[inline(always)]
    pub fn overtakes(&self) -> Option<Context> {
        (self.mode != Mode::Polled).then_some(self.label.context)
    }
}

impl<C: Config> Clone for Message<C> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for Message<C> {}

/// A send that has been accepted.
pub(crate) enum Started<C: Config> {
    /// It needs neither its buffer nor its caller any more. A draft holds the next slot.
    Done,
    /// It holds this ID until it is finished. A draft holds a block too.
    Pending(Id<C>),
}

impl<C: Config> Clone for Started<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for Started<C> {}
