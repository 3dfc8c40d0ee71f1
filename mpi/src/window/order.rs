//! The messages of a window's own communicator.
//!
//! An order is a [`Header`], the runs of the target's bytes that it is about, and then any values.
//! Offsets have 64 bits on every core.

use core::mem::MaybeUninit;

use super::update::Update;
use crate::settings::SCRATCH;

/// The most bytes of values in an order or its answer. It follows from a setting that ranks share.
pub const VALUE_BYTES: usize = match SCRATCH / 4 / 64 * 64 {
    0 => 64,
    bytes @ ..4096 => bytes,
    _ => 4096,
};
pub const MOST_RUNS: usize = VALUE_BYTES / size_of::<Run>();

/// A message's tag.
#[derive(Clone, Copy)]
pub enum Topic {
    Order,
    /// The bytes that follow [`What::Deposit`].
    Bulk,
    Answer,
    /// The answer to a lock, which may come much later than others. With a byte it is a refusal, and
    /// names the lost rank that is ahead.
    Grant,
    /// From a target that has begun an exposure epoch, and from an origin that has ended its access.
    Posted,
    Completed,
    /// From a rank that will use the window no more.
    Freed,
}

impl From<Topic> for moc_kernel::Tag {
    fn from(topic: Topic) -> Self {
        Self::new(topic as u32)
    }
}

/// An answer with no bytes says that the order was refused.
#[derive(Clone, Copy, PartialEq)]
pub enum What {
    /// Updates the runs.
    Update,
    /// The same, and answers with what they held.
    Exchange,
    /// Receives a message into the one run, or answers with its bytes.
    Deposit,
    Fetch,
    /// Answers with the [`Located`] range that holds the one run.
    Locate,
    LockShared,
    LockExclusive,
    /// Answers with a byte: the [`Verdict`] on the orders since the last such answer.
    Confirm,
    /// Unlocks, and answers likewise.
    Unlock,
}

/// One of these two, or else the lost rank behind which an accumulate would have waited.
pub type Verdict = u8;
pub const DONE: Verdict = 0xff;
pub const MISSED: Verdict = 0xfe;

/// A range's offset and length.
pub type Run = [u64; 2];

/// An attached range's start and its `Location`.
pub type Located = [u64; 4];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    what: u8,
    op: u8,
    kind: u8,
    is_atomic: u8,
    pub runs: u16,
    /// The bytes that are updated. The last runs may have more.
    pub len: u16,
    expected: [u8; 8],
}

impl Header {
    pub fn new(what: What, update: Update, runs: usize, len: usize) -> Self {
        let Update { op, kind, is_atomic, expected } = update;
        let (runs, len) = (runs as u16, len as u16);
        Self { what: what as u8, op, kind, is_atomic: is_atomic.into(), runs, len, expected }
    }

    pub fn what(&self) -> Option<What> {
        use What::{Confirm, Deposit, Exchange, Fetch, Locate, LockExclusive, LockShared, Unlock};
        [What::Update, Exchange, Deposit, Fetch, Locate, LockShared, LockExclusive, Confirm, Unlock]
            .get(usize::from(self.what))
            .copied()
    }

    pub fn update(&self) -> Update {
        let Self { op, kind, expected, .. } = *self;
        Update { op, kind, is_atomic: self.is_atomic != 0, expected }
    }

    /// Where its values start.
    pub fn values_at(&self) -> usize {
        size_of::<Self>() + usize::from(self.runs) * size_of::<Run>()
    }

    /// The length of the whole order.
    pub fn bytes(&self) -> usize {
        self.values_at() + if self.update().writes() { self.len.into() } else { 0 }
    }
}

/// Memory that is aligned for any value.
#[repr(C, align(16))]
pub struct Room<const N: usize>(MaybeUninit<[u8; N]>);

pub type OrderRoom = Room<{ size_of::<Header>() + 2 * VALUE_BYTES }>;
pub type ValueRoom = Room<VALUE_BYTES>;

impl<const N: usize> Room<N> {
    pub const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}
