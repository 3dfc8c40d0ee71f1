//! The sends to one peer that wait for a table. They lie in their callers' memory.

use core::cell::Cell;

use moc_hal::Table;

use super::message::{Message, Started};
use crate::buffer::Buffer;
use crate::chain::{Chain, Hook, Node, Nodes};
use crate::config::{Config, IfSpills, spills};
use crate::error::End;
use crate::wire::envelope::Context;

/// A send whose caller waits for it.
pub(crate) struct Waiter<C: Config> {
    hook: Hook<Self>,
    message: Message<C>,
    /// What became of the last try to start it.
    outcome: Cell<Result<Started<C>, End>>,
    is_waiting: Cell<bool>,
}

// SAFETY: the hook is private, and only chains use it.
unsafe impl<C: Config> Node for Waiter<C> {
    fn hook(&self) -> &Hook<Self> {
        &self.hook
    }
}

impl<C: Config> Waiter<C> {
    pub fn new(message: &Message<C>, outcome: Result<Started<C>, End>) -> Self {
        // Copied whole, it would cost a call of `memcpy`.
        let Message { buffer, label, peer, mode, owner } = *message;
        let ((address, is_listed), len) = (buffer.into_parts(), buffer.len());
        let message = Message {
            buffer: Buffer::from_parts(address, is_listed, len),
            label,
            peer,
            mode,
            owner,
        };
        Self { hook: Hook::new(), message, outcome: Cell::new(outcome), is_waiting: false.into() }
    }

    pub fn message(&self) -> &Message<C> {
        &self.message
    }

    pub fn outcome(&self) -> Result<Started<C>, End> {
        self.outcome.get()
    }

    pub fn set_outcome(&self, outcome: Result<Started<C>, End>) {
        self.outcome.set(outcome);
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting.get()
    }

    /// The table that its last try has found full.
    pub fn full_table(&self) -> Option<Table> {
        self.outcome().err()?.full_table()
    }
}

/// Sends keep their order within a context, and only there. Zeros are an empty wait queue.
pub(super) struct WaitQueue<C: Config> {
    waiters: Chain<Waiter<C>>,
    /// It has held more than one context since it was last empty.
    is_mixed: bool,
    /// In a kernel that spills, whose line may be very long: how many are of collectives.
    collectives: IfSpills<u32, C>,
}

impl<C: Config> WaitQueue<C> {
    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub fn is_mixed(&self) -> bool {
        self.is_mixed
    }

    /// Only a kernel that spills knows.
    pub fn has_collective(&self) -> bool {
        *self.collectives != 0
    }

    pub fn iter(&self) -> Nodes<'_, Waiter<C>> {
        self.waiters.iter()
    }

    /// # Safety
    ///
    /// As for [`Chain::nodes`].
    pub unsafe fn walk<'a>(&self) -> Nodes<'a, Waiter<C>> {
        // SAFETY: only the waiter last given leaves meanwhile.
        unsafe { self.waiters.nodes() }
    }

    /// The first in this context.
    pub fn leader(&self, context: Context) -> Option<&Waiter<C>> {
        self.iter().find(|waiter| waiter.message.label.context == context)
    }

    /// One in this context, with no search of a long wait queue in the usual cases.
    pub fn any_in(&self, context: Context) -> Option<&Waiter<C>> {
        if spills::<C>() {
            let last = self.waiters.last()?;
            if last.message.label.context == context {
                return Some(last);
            }
            if !self.is_mixed || context.is_collective() && !self.has_collective() {
                return None;
            }
        }
        self.leader(context)
    }

    /// # Safety
    ///
    /// The waiter is in no wait queue, and stays valid and where it is until it has left this one.
    pub unsafe fn join(&mut self, waiter: &Waiter<C>) {
        let context = waiter.message.label.context;
        self.is_mixed = self
            .waiters
            .last()
            .is_some_and(|last| self.is_mixed || last.message.label.context != context);
        if spills::<C>() && context.is_collective() {
            *self.collectives += 1;
        }
        waiter.is_waiting.set(true);
        // SAFETY: the waiter is in no wait queue, and stays until it has left this one.
        unsafe { self.waiters.push(waiter) };
    }

    /// # Safety
    ///
    /// The waiter is in this wait queue.
    pub unsafe fn leave(&mut self, waiter: &Waiter<C>, outcome: Result<Started<C>, End>) {
        // SAFETY: the waiter is in this wait queue.
        unsafe { self.waiters.remove(waiter) };
        if spills::<C>() && waiter.message.label.context.is_collective() {
            *self.collectives -= 1;
        }
        waiter.is_waiting.set(false);
        waiter.outcome.set(outcome);
    }
}
