//! What a caller asks to have sent, and what it is told.

use crate::buffer::Buffer;
use crate::config::{Config, Id, Peer};
use crate::names::Owner;
use crate::wire::envelope::Label;
use crate::wire::lane::Layout;

/// What a send may do with its buffer, and when it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Mode {
    /// Copied if it can be, and else lent until it has been received.
    Standard,
    /// The same, with a buffer that may be read only while its future is polled.
    Polled,
    /// Copied, so that nobody need wait for it.
    Buffered,
    /// The same, and only if it can leave at once.
    Immediate,
    /// The same as `Buffered`, with interrupts masked.
    Interrupt,
    /// It has a length but no buffer: its caller fills an envelope or a block.
    Draft,
    /// It ends only once it has been received.
    Synchronous,
}

impl Mode {
    pub fn must_copy(self) -> bool {
        matches!(self, Self::Buffered | Self::Immediate | Self::Interrupt | Self::Draft)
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

impl<C: Config> Clone for Message<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for Message<C> {}

/// A send that has been accepted.
pub(crate) enum Started<C: Config> {
    /// It needs neither its buffer nor its caller any more.
    Done,
    /// It holds this ID until it is finished.
    Pending(Id<C>),
}

impl<C: Config> Clone for Started<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for Started<C> {}

/// Whether a standard send of this length is copied while there is room.
pub(crate) fn is_short<C: Config>(len: usize) -> bool {
    len <= Layout::<C>::INLINE || is_medium::<C>(len)
}

/// Whether a standard send is worth a second copy, so that it need not wait for its receiver.
pub(super) fn is_medium<C: Config>(len: usize) -> bool {
    len <= const { if C::STAGED < C::ARENA { C::STAGED } else { C::ARENA } }
}
