//! What the kernel tells a board that traces or counts.

use core::cell::Cell;
use core::fmt;

/// One of the kernel's fixed tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Table {
    /// The message IDs for one peer, each of which has an envelope.
    Ids,
    /// The receives under way.
    Receives,
    /// The bytes of the staging arena.
    Arena,
    /// The communicators' contexts.
    Contexts,
    /// The messages that interrupt handlers have left to be sent.
    Outbox,
}

impl Table {
    /// Every table.
    pub const ALL: &[Self] =
        &[Self::Ids, Self::Receives, Self::Arena, Self::Contexts, Self::Outbox];

    /// The setting in the kernel's `Config` that sizes this table.
    pub const fn setting(self) -> &'static str {
        match self {
            Self::Ids => "Ids",
            Self::Receives => "Receives",
            Self::Arena => "ARENA",
            Self::Contexts => "ContextWords",
            Self::Outbox => "Outbox",
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ids => "message-ID table",
            Self::Receives => "table of receives",
            Self::Arena => "staging arena",
            Self::Contexts => "table of contexts",
            Self::Outbox => "interrupt outbox",
        })
    }
}

/// What a core is about to sleep for. Peers are ranks in the world, and `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Wait {
    /// A send to `peer` with `tag` to finish. A collective's messages have no tag.
    Send { peer: usize, tag: Option<u32>, collective: bool },
    /// A message from `peer` with `tag`.
    Receive { peer: Option<usize>, tag: Option<u32>, collective: bool },
    /// Room in `table`.
    Room { table: Table },
    /// `peer` to start or come back.
    Peer { peer: usize },
    /// `table` is full, and `count` messages to or from `peer` with `tag` are in it.
    Holder { table: Table, peer: usize, tag: Option<u32>, count: usize },
}

/// Something that happened in the kernel. Peers are ranks in the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Event {
    /// The envelope of a message of `len` bytes left for `peer`.
    Sent { peer: usize, tag: u32, len: u32, collective: bool },
    /// An envelope from `peer` was taken. A pair's envelopes arrive in the order sent, counted
    /// from [`Event::Linked`].
    Arrived { peer: usize },
    /// The handshake with `peer` has finished.
    Linked { peer: usize },
    /// A DMA transfer of `len` bytes with `peer` started.
    DmaStarted { peer: usize, len: usize, bulk: bool },
    /// The transfer on the bulk or control channel ended.
    DmaEnded { bulk: bool },
    /// One thing that the coming sleep, or a future that is pending, waits for.
    Waiting(Wait),
    /// The core goes to sleep.
    Sleeping,
    /// The core woke.
    Woke,
    /// The receive buffer of `len` bytes at `address` went back to its owner.
    Released { address: usize, len: usize },
    /// `table` now holds `used` of its `capacity`.
    Level { table: Table, used: usize, capacity: usize },
    /// An end of a service was declared, such as a "sender". It takes `bytes` of the annex, whose first
    /// `end` bytes come before it. Its `name` is filled with zeros.
    Declared { end: u32, kind: &'static str, name: [u8; 24], bytes: u32 },
    /// That `end` has sent or taken `len` bytes. What it publishes has no `peer`.
    Carried { end: u32, peer: Option<usize>, len: u32, is_sent: bool },
    /// The future at this address is about to register its waker.
    Listening { future: usize },
    /// It was pending, and is polled again or has woken itself.
    Polling { future: usize },
    /// That poll, or a wait, has ended: with or without what it waited for.
    Returned { is_ready: bool },
}

/// Totals and high-water marks, for sizing the tables. Feed it from [`Hal::trace`](crate::Hal::trace).
#[derive(Debug, Default)]
pub struct Counters {
    sent: Cell<u64>,
    arrived: Cell<u64>,
    dma_bytes: Cell<u64>,
    high_water: [Cell<(usize, usize)>; Table::ALL.len()],
}

impl Counters {
    /// Counts `event`.
    #[inline]
    pub fn record(&self, event: Event) {
        let add = |total: &Cell<u64>, more: usize| total.set(total.get().wrapping_add(more as u64));
        match event {
            Event::Sent { .. } => add(&self.sent, 1),
            Event::Arrived { .. } => add(&self.arrived, 1),
            Event::DmaStarted { len, .. } => add(&self.dma_bytes, len),
            Event::Level { table, used, capacity } => {
                let mark = &self.high_water[table as usize];
                mark.set((mark.get().0.max(used), capacity));
            }
            _ => {}
        }
    }

    /// The messages sent.
    pub fn sent(&self) -> u64 {
        self.sent.get()
    }

    /// The messages that have arrived.
    pub fn arrived(&self) -> u64 {
        self.arrived.get()
    }

    /// The bytes that this core's DMA engine has moved.
    pub fn dma_bytes(&self) -> u64 {
        self.dma_bytes.get()
    }

    /// The most that `table` has held and its capacity, or zeros if it was never used.
    pub fn high_water(&self, table: Table) -> (usize, usize) {
        self.high_water[table as usize].get()
    }
}
