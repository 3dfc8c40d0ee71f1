//! Spilling, for a kernel that is lent a heap: a peer whose unmatched messages hold it up gets its
//! envelopes back, so that the message which a receive waits for can come.
//!
//! The caller keeps the time. It has the peers [surveyed](Spiller::survey) at intervals while it waits,
//! and [spills](Spiller::spill) after each pass.

use core::ptr::NonNull;

use moc_hal::Hal;

use crate::buffer::Readable;
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::kernel::Kernel;
use crate::names::Owner;
use crate::recv::Spent;
use crate::send::{Loan, Mode, Sendable};
use crate::slab::RankSet;
use crate::wire::envelope::{Context, Label};

/// Memory for spilled messages.
///
/// # Safety
///
/// What it gives has the length asked for, is aligned for any type, and is left alone until it is
/// released. Neither function calls the kernel.
pub unsafe trait Heap {
    /// So many bytes, if they can be spared.
    fn allocate(&self, len: usize) -> Option<NonNull<u8>>;

    /// # Safety
    ///
    /// [`allocate`](Self::allocate) gave that memory, and it is not used again.
    unsafe fn release(&self, memory: NonNull<[u8]>);
}

/// A kernel with its heap, which is always the same one.
pub struct Spiller<'a, C: Config, H: Hal + 'static, M>(&'a Kernel<C, H>, M);

impl<'a, C: Config, H: Hal, M: Heap> Spiller<'a, C, H, M> {
    /// # Safety
    ///
    /// The kernel has had no other heap, and its configuration has a [`Background`](crate::raw::Background) and spills.
    pub unsafe fn new(kernel: &'a Kernel<C, H>, heap: M) -> Self {
        Self(kernel, heap)
    }

    /// Whether a survey could lead to anything.
    pub fn needs_survey(&self) -> bool {
        self.0.enter(|engine| {
            engine.peers().any(|peer| {
                let (receives, link) = engine.inbound(peer);
                link.is_up() && receives.needs_survey(link)
            })
        })
    }

    /// Takes in every peer's messages. A peer that is held up at two surveys, and has had no message
    /// matched in between, is stuck until it has.
    pub fn survey(&self) {
        self.0.with(|engine| engine.peers().for_each(|peer| engine.survey(peer)));
    }

    /// Whether there is a stuck peer, or a confirmation that has yet to leave.
    pub fn has_work(&self) -> bool {
        self.0.enter(|engine| {
            let receives = engine.receives().0;
            receives.stuck() | receives.spent() != RankSet::EMPTY
        })
    }

    /// Does that work, and says whether anything moved.
    pub fn spill(&self) -> bool {
        let stuck = self.0.enter(|engine| engine.receives().0.stuck());
        let mut has_moved = self.release();
        for peer in stuck.iter::<C::Ranks>() {
            let (has_come, is_held_up) = self.0.with(|engine| {
                let (receives, link) = engine.inbound(peer);
                receives.review(link)
            });
            has_moved |= has_come;
            while is_held_up && self.spill_one(peer).is_some() {
                has_moved = true;
            }
        }
        has_moved
    }

    fn spill_one(&self, peer: Peer<C>) -> Option<()> {
        let len = self.0.with(|engine| {
            let (receives, link) = engine.inbound(peer);
            receives.room_to_spill(link)
        })?;
        let memory = NonNull::slice_from_raw_parts(self.1.allocate(len)?, len);
        // SAFETY: a `Heap` gives aligned memory and leaves it alone. It is released only if it was not taken.
        unsafe {
            let is_taken = self.0.with(|engine| {
                let (receives, link) = engine.inbound(peer);
                receives.spill(link, memory)
            });
            if !is_taken {
                self.1.release(memory);
            }
            is_taken.then_some(())
        }
    }

    /// Confirms the spilled messages that have been received, and releases their memory. It says
    /// whether there were any. One whose confirmation finds no ID stays for a later call.
    pub fn release(&self) -> bool {
        let mut has_moved = false;
        for peer in self.0.enter(|engine| engine.receives().0.spent()).iter::<C::Ranks>() {
            while let Some(memory) = self.0.enter(|engine| take_spent(engine, peer)) {
                // SAFETY: it came from this heap, and the kernel has let go of it.
                unsafe { self.1.release(memory) };
                has_moved = true;
            }
        }
        has_moved
    }
}

/// The memory of the peer's first spent message, once that is confirmed.
fn take_spent<C: Config, H: Hal>(
    engine: &mut Engine<C, H>,
    peer: Peer<C>,
) -> Option<NonNull<[u8]>> {
    let spent = engine.receives().0.next_spent(peer).filter(|spent| confirm(engine, spent))?;
    engine.receives().0.forget_spent(peer);
    Some(spent.memory)
}

/// Sends any confirmation, and says whether that is over with. It has a byte if the message was discarded.
fn confirm<C: Config, H: Hal>(engine: &mut Engine<C, H>, spent: &Spent<C>) -> bool {
    let Some(tag) = spent.confirmation else { return true };
    let data = Readable::of(&[0u8][..usize::from(spent.is_discarded)]);
    let label = Label { context: Context::CONFIRMATIONS, tag };
    let message = Sendable::new(data, label, spent.peer, Mode::Immediate, Owner::NOBODY);
    let (sends, links) = engine.sends();
    // No send of this context is ever in the wait queue.
    let sent = Loan::checked(&message).map(|loan| sends.start_own(links, loan));
    sent.and_then(Result::err).is_none_or(|end| end.full_table().is_none())
}
