//! A lock that is shared or exclusive, from loads and stores alone: Lamport's bakery.
//!
//! Each rank has one word, which only it writes, or else only the queue's owner on its behalf. A rank
//! draws a ticket above those that it conflicts with, and goes ahead once none of them is lower.

use moc_hal::{Doorbell, Fence, Hal};

use super::state::Window;
use crate::error::Result;

const IDLE: u32 = 0;
const EXCLUSIVE: u32 = 1;
/// The queue's owner stands there for the rank, and is the one to wake.
const BY_OWNER: u32 = 2;
const DRAWING: u32 = 4;
/// It wants a ticket, once the queue has drained.
const OUTSIDE: u32 = 8;
const TICKET_SHIFT: u32 = 4;

/// Tickets rise for as long as the queue is never empty. The limit is low, so that tests reach it.
const LAST_TICKET: u32 = 1023;

/// A window's segment starts with one queue for each of these.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// `MPI_Win_lock`.
    Epoch,
    /// One accumulate or atomic call.
    Atomic,
}

/// The bytes of both queues. Each has cache lines of its own.
pub fn bytes(ranks: usize) -> usize {
    2 * (4 * ranks).next_multiple_of(64)
}

/// One rank's place in a queue that this core reaches.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub window: &'a Window,
    pub owner: usize,
    pub purpose: Purpose,
    pub rank: usize,
}

impl Place<'_> {
    #[inline(always)]
    fn word(&self, rank: usize) -> super::reach::Reach {
        let start = self.purpose as usize * bytes(self.window.members.len()) / 2;
        self.window.members[self.owner].queues.offset(start + 4 * rank)
    }

    /// Sets this rank's word, before any later access.
    #[inline(always)]
    fn publish(&self, value: u32) -> Result {
        // SAFETY: the word is one of the queue's.
        unsafe { self.word(self.rank).store(self.window.kernel, value) }?;
        self.window.kernel.hal().fence(Fence::Full);
        Ok(())
    }

    /// Shows `visit` each other rank that is not idle, with its word.
    #[inline(always)]
    fn others(&self, mut visit: impl FnMut(usize, u32)) -> Result {
        for rank in (0..self.window.members.len()).filter(|rank| *rank != self.rank) {
            // SAFETY: the word is one of the queue's.
            match unsafe { self.word(rank).load(self.window.kernel) }? {
                IDLE => {}
                word => visit(rank, word),
            }
        }
        Ok(())
    }

    /// Ends the sleep of the core that stands in the queue for `rank`.
    fn wake(&self, rank: usize, word: u32) {
        let waiter = if word & BY_OWNER == 0 { rank } else { self.owner };
        self.window.kernel.hal().ring(self.window.members[waiter].core.index());
    }

    /// Joins the queue unless it stands there. It gives a rank to wait for, or none once it has the lock.
    pub fn poll(&self, is_exclusive: bool) -> Result<Option<usize>> {
        self.window.check_memory(self.owner)?;
        let marks = u32::from(is_exclusive) * EXCLUSIVE
            + u32::from(self.rank != self.window.rank) * BY_OWNER;
        let conflicts = |word: u32| (word | marks) & EXCLUSIVE != 0;
        // SAFETY: the word is one of the queue's.
        let own = unsafe { self.word(self.rank).load(self.window.kernel) }?;
        let (mut ticket, mut ahead) = (own >> TICKET_SHIFT, None);
        let draws = ticket == 0;
        if draws {
            let highest = || {
                let mut found = (0, self.rank);
                self.others(|rank, word| {
                    found = found.max((u32::from(conflicts(word)) * (word >> TICKET_SHIFT), rank));
                })
                .map(|()| found)
            };
            // Ranks that wait outside must not keep waking each other.
            if own & OUTSIDE != 0
                && let (LAST_TICKET.., rank) = highest()?
            {
                return Ok(Some(rank));
            }
            self.publish(marks | DRAWING)?;
            let (last, rank) = highest()?;
            (ticket, ahead) = if last < LAST_TICKET { (last + 1, None) } else { (0, Some(rank)) };
            self.publish(marks | if ticket == 0 { OUTSIDE } else { ticket << TICKET_SHIFT })?;
        }
        self.others(|rank, word| {
            let theirs = word >> TICKET_SHIFT;
            let is_lower = theirs != 0 && (theirs, rank) < (ticket, self.rank);
            if conflicts(word) && (word & DRAWING != 0 || is_lower) {
                ahead = Some(rank);
            }
            // It may have seen this rank drawing.
            if draws && conflicts(word) {
                self.wake(rank, word);
            }
        })?;
        self.window.kernel.hal().fence(Fence::Acquire);
        Ok(ahead)
    }

    /// Waits for the lock. It fails if the rank that it waits for is lost.
    pub fn acquire(&self, is_exclusive: bool) -> Result {
        if self.poll(is_exclusive)?.is_none() {
            return Ok(());
        }
        let result = self.window.wait_for(&mut || match self.poll(is_exclusive) {
            Ok(Some(ahead)) => self.window.check_alive(ahead).err().map(Err),
            ended => Some(ended.map(drop)),
        });
        result.inspect_err(|_| _ = self.release())
    }

    /// Leaves the queue.
    pub fn release(&self) -> Result {
        self.window.check_memory(self.owner)?;
        self.window.kernel.hal().fence(Fence::Release);
        self.publish(IDLE)?;
        self.others(|rank, word| self.wake(rank, word))
    }
}
