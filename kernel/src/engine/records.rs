//! The entries of the private tables. All-zero bytes are a vacant entry of each.

use moc_hal::{Event, Hal, Reach, Wait};

use crate::buffer::Buffer;
use crate::bus::trace;
use crate::names::{Rank, Status, Tag};
use crate::pool::Linked;
use crate::wire::envelope::Context;

/// In place of a peer: any peer.
pub(crate) const ANY_PEER: u8 = u8::MAX;

bitflags::bitflags! {
    /// How a send or a receive is to be treated.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u8 {
        /// The address is that of a list of runs.
        const LISTED = 1;
        /// A future owns the buffer, which may be touched only while that future is polled.
        const POLLED = 1 << 1;
        /// A send that ends only once it has been received.
        const SYNCHRONOUS = 1 << 2;
        /// A send whose bytes are in the arena, at the offset in its address.
        const STAGED = 1 << 3;
        /// A send that nobody waits for, though it has yet to leave.
        const BUFFERED = 1 << 4;
        /// A send that has left and that nobody waits for. Unless it is staged, it is withdrawn.
        const DETACHED = 1 << 5;
        /// A send that the receiver has been asked to drop.
        const MARKED = 1 << 6;
        /// A receive that takes any tag.
        const ANY_TAG = 1 << 2;
        /// A receive that keeps its message after filling its buffer.
        const VIEWING = 1 << 3;
        /// A receive whose get is on the bulk channel.
        const BULK = 1 << 4;
    }
}

/// Where a send or a receive stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum Stage {
    Vacant,
    /// A send that is not yet in the backlog, or a receive that is not yet matched.
    New,
    /// A send in its link's backlog.
    Queued,
    /// A send whose offer has left, or a receive that is fetching its message.
    Moving,
    /// A viewing receive whose buffer is full.
    Holding,
    Done,
    Cancelled,
    Withdrawn,
    Lost,
}

/// Whom a call addresses and with what: all that is needed to start it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub buffer: Buffer,
    pub tag: u32,
    pub context: Context,
    /// A rank in the world, or for a receive [`ANY_PEER`].
    pub peer: u8,
    pub flags: Flags,
    /// The scope that answers for the request, or 0.
    pub scope: u8,
}

impl Call {
    #[inline(always)]
    pub fn record_flags(&self) -> Flags {
        if self.buffer.listed { self.flags | Flags::LISTED } else { self.flags }
    }
}

/// An entry of the message-ID table.
pub(crate) struct Outgoing {
    pub address: *mut u8,
    pub len: u32,
    pub tag: u32,
    pub context: Context,
    next: u16,
    pub stage: Stage,
    pub flags: Flags,
    pub generation: u8,
    pub scope: u8,
}

impl Outgoing {
    /// Takes on a call whose length fits 32 bits.
    #[inline(always)]
    pub fn begin(&mut self, call: &Call) {
        (self.address, self.len, self.tag) =
            (call.buffer.address, call.buffer.len as u32, call.tag);
        (self.context, self.flags) = (call.context, call.record_flags());
        (self.scope, self.stage) = (call.scope, Stage::New);
    }

    /// Its buffer, given its `flags`.
    #[inline(always)]
    pub fn buffer(&self, flags: Flags) -> Buffer {
        let listed = flags.contains(Flags::LISTED);
        Buffer { address: self.address, len: self.len as usize, listed }
    }
}

/// A receive, or a send on the lone way.
pub(crate) struct Record {
    pub address: *mut u8,
    /// The buffer's length.
    pub len: u32,
    /// The bytes fetched so far, and at the end the message's length.
    pub done: u32,
    /// Once matched, the tag and the peer are the message's.
    pub tag: u32,
    pub context: Context,
    next: u16,
    /// Once matched, the message's index among the peer's arrivals.
    pub entry: u16,
    pub peer: u8,
    pub stage: Stage,
    pub flags: Flags,
    pub scope: u8,
}

impl Record {
    #[inline(always)]
    pub fn new(call: &Call) -> Self {
        let Call { buffer, tag, context, peer, scope, .. } = *call;
        let (address, len) = (buffer.address, u32::try_from(buffer.len).unwrap_or(u32::MAX));
        let (flags, stage) = (call.record_flags(), Stage::New);
        Self { address, len, done: 0, tag, context, next: 0, entry: 0, peer, stage, flags, scope }
    }

    /// Its buffer, given its `flags`.
    #[inline(always)]
    pub fn buffer(&self, flags: Flags) -> Buffer {
        let listed = flags.contains(Flags::LISTED);
        Buffer { address: self.address, len: self.len as usize, listed }
    }

    /// Whether a receive takes such a message, if it comes from the right peer.
    #[inline(always)]
    pub fn takes(&self, context: Context, tag: u32) -> bool {
        self.context == context && (self.tag == tag || self.flags.contains(Flags::ANY_TAG))
    }

    #[inline(always)]
    pub fn has_bulk(&self) -> bool {
        self.flags.contains(Flags::BULK)
    }

    /// A receive's message, with its source as a rank in the world.
    #[inline(always)]
    pub fn status(&self) -> Status {
        Status { source: Rank(self.peer), tag: Tag(self.tag), len: self.done as usize }
    }

    /// What a receive waits for.
    pub fn wait(&self) -> Wait {
        let collective = self.context.is_collective();
        let tagged = !collective && !self.flags.contains(Flags::ANY_TAG);
        let peer = (self.peer != ANY_PEER).then_some(self.peer.into());
        Wait::Receive { peer, tag: tagged.then_some(self.tag), collective }
    }

    /// Tells the HAL that a receive's buffer has gone back to its owner.
    #[inline(always)]
    pub fn trace_release(&self, hal: &impl Hal) {
        if !self.flags.intersects(Flags::LISTED | Flags::VIEWING) {
            let (address, len) = (self.address as usize, self.len as usize);
            trace(hal, || Event::Released { address, len });
        }
    }
}

/// A message that has left the envelope queue and is not yet consumed.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    /// Where an offered message can be fetched, if `reach` is not empty.
    pub from: usize,
    pub len: u32,
    pub tag: u32,
    pub context: Context,
    next: u16,
    pub generation: u8,
    pub reach: Reach,
    /// It is in the sender's window, so the sender will not send it in pieces if DMA fails.
    pub staged: bool,
    /// [`Stage::Vacant`], [`Stage::New`], or [`Stage::Moving`] while a receive has it.
    pub stage: Stage,
}

impl Linked for Outgoing {
    #[inline(always)]
    fn next(&mut self) -> &mut u16 {
        &mut self.next
    }
}

impl Linked for Record {
    #[inline(always)]
    fn next(&mut self) -> &mut u16 {
        &mut self.next
    }
}

impl Linked for Arrival {
    #[inline(always)]
    fn next(&mut self) -> &mut u16 {
        &mut self.next
    }
}

/// Names a started send or receive until it is finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(4))]
pub(crate) struct Ticket {
    pub kind: Kind,
    /// A send's peer.
    pub peer: u8,
    /// A send's message ID, or a receive's index.
    index: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// A send that finished as it started, and holds nothing.
    Sent,
    Send,
    Receive,
}

impl Ticket {
    pub const SENT: Self = Self { kind: Kind::Sent, peer: 0, index: 0 };

    #[inline(always)]
    pub const fn send(peer: u8, index: usize) -> Self {
        Self { kind: Kind::Send, peer, index: index as u16 }
    }

    #[inline(always)]
    pub const fn receive(index: usize) -> Self {
        Self { kind: Kind::Receive, peer: 0, index: index as u16 }
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        self.index as usize
    }
}
