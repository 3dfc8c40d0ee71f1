//! The messages that have come. Each stays in its buffer until its endpoint takes it.

use core::cell::Cell;

use moc_hal::Interrupts;

use super::slot::{Kind, NOWHERE, Slot};
use super::{Link, NAME_SERVICE};
use crate::error::Error;
use crate::layout::Habits;
use crate::virtio::{Buffer, Incoming};

/// Since when every buffer has been held, and none given back.
#[derive(Debug, Default)]
pub(super) struct Stall {
    since: Cell<u64>,
    /// One more than the count of buffers given back by then, or 0.
    given: Cell<usize>,
    /// Some endpoint's grace is running out.
    is_timed: Cell<bool>,
}

impl Stall {
    #[inline(always)]
    pub fn end(&self) {
        self.given.set(0);
    }
}

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    #[inline(always)]
    pub(super) fn count_undelivered(&self) {
        self.undelivered.set(self.undelivered.get().wrapping_add(1));
    }

    /// Whether unread messages have every buffer, so that the peer can send nothing.
    #[inline(always)]
    pub(super) fn is_stalled(&self) -> bool {
        self.virtio.rx.held() == self.virtio.rx.count()
    }

    #[inline(always)]
    pub(super) fn is_in_grace(&self) -> bool {
        self.is_stalled() && self.stall.is_timed.get()
    }

    /// Gives back the buffer of a message that was just opened.
    #[inline(never)]
    pub(crate) fn release(&self, buffer: &Buffer) {
        self.sorted.set(self.sorted.get() - usize::from(buffer.place < self.sorted.get()));
        self.virtio.release(buffer);
    }

    /// Takes a message that was just opened off its endpoint's count, if it is on that.
    #[inline(always)]
    pub(super) fn count_as_read(&self, slot: &Slot, message: &Incoming) {
        if message.buffer.place < self.sorted.get() {
            slot.unread.set(slot.unread.get().saturating_sub(1));
        }
    }

    /// Keeps a message that was just opened for the application.
    pub(super) fn lend(&self, message: &mut Incoming) {
        self.sorted.set(self.sorted.get().max(message.buffer.place + 1));
        self.virtio.lend(false, &mut message.buffer);
    }

    #[inline(never)]
    pub(super) fn open_at(&self, place: usize, message: &mut Incoming) -> Result<(), Error> {
        self.virtio.open(place, message)
    }

    /// Counts each new message for its endpoint. One that comes meanwhile brings a kick of its own.
    #[inline(never)]
    pub(super) fn sort_all(&self) -> Result<(), Error> {
        let mut message = Incoming::NONE;
        for _ in 0..self.virtio.rx.count() {
            match self.open_at(self.sorted.get(), &mut message) {
                Err(Error::Empty) => break,
                opened => opened?,
            }
            // Only a reset leaves a lent message here, and the application has had that one.
            if message.buffer.is_lent() || !self.sort(&message) {
                self.release(&message.buffer);
            }
        }
        Ok(())
    }

    /// Says whether the message is kept.
    #[inline(always)]
    fn sort(&self, message: &Incoming) -> bool {
        let Some(slot) = self.slot_at(message.destination) else {
            match self.listener.get() {
                Some(hear) if message.destination == NAME_SERVICE => hear(self, message),
                _ => self.count_undelivered(),
            }
            return false;
        };
        if slot.remote.get() == NOWHERE && slot.kind.get() != Kind::Connected {
            self.bind(slot, message.source);
        }
        let is_kept = message.len != 0 || !self.has(Habits::GREETS);
        if is_kept {
            self.virtio.rx.hold(self.virtio.hal, &message.buffer);
            self.sorted.set(self.sorted.get() + 1);
            slot.unread.set(slot.unread.get() + 1);
        }
        is_kept
    }

    /// Opens the oldest of an endpoint's unread messages.
    #[inline(never)]
    pub(super) fn open_oldest(&self, slot: &Slot, message: &mut Incoming) -> Result<(), Error> {
        for place in 0..self.sorted.get() {
            self.open_at(place, message)?;
            if message.destination == slot.address.get() && !message.buffer.is_lent() {
                return Ok(());
            }
        }
        // The peer has changed a message that was no longer its own.
        Err(crate::error::Fault::Index.into())
    }

    /// Drops the oldest of an endpoint's unread messages.
    #[inline(always)]
    pub(super) fn drop_oldest(&self, slot: &Slot) -> Result<(), Error> {
        let mut message = Incoming::NONE;
        self.open_oldest(slot, &mut message)?;
        slot.unread.set(slot.unread.get() - 1);
        self.release(&message.buffer);
        Ok(())
    }

    /// Sorts what has come, for a call that waits for a message to `slot`, or for its address. If the peer cannot
    /// send that, the endpoint that has most of the buffers loses one, once its grace is over.
    #[inline(never)]
    pub(super) fn sort_for(&self, slot: &Slot) -> Result<(), Error> {
        self.sort_all()?;
        self.stall.is_timed.set(false);
        let mut culprit = slot;
        for other in &self.slots {
            culprit = if other.unread.get() > culprit.unread.get() { other } else { culprit };
        }
        if !self.is_stalled() || slot.unread.get() != 0 || culprit.unread.get() == 0 {
            return Ok(());
        }
        let (now, given) = (self.virtio.hal.now(), self.virtio.rx.given().wrapping_add(1));
        if self.stall.given.replace(given) != given {
            self.stall.since.set(now);
        }
        if now.wrapping_sub(self.stall.since.get()) >= culprit.grace.get() || culprit.is_losing() {
            culprit.lose();
            return self.drop_oldest(culprit);
        }
        self.stall.is_timed.set(culprit.grace.get() != u64::MAX);
        Ok(())
    }
}
