//! The messages that have come. Each stays in its buffer until its endpoint takes it.

use moc_hal::Interrupts;

use super::slot::Slot;
use super::state::{Link, NAME_SERVICE};
use crate::error::{Error, Fault};
use crate::layout::Habits;

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    #[inline(always)]
    pub(super) fn count_undelivered(&self) {
        self.undelivered.set(self.undelivered.get().wrapping_add(1));
    }

    /// Whether unread messages have every buffer, so that the peer can send nothing.
    #[inline(always)]
    fn is_stalled(&self) -> bool {
        self.virtio.rx.held() == self.virtio.rx.count()
    }

    #[inline(always)]
    pub(super) fn is_in_grace(&self) -> bool {
        ENDPOINTS > 1 && self.is_stalled() && self.stall.is_timed.get()
    }

    /// Gives back the buffer of the message in hand.
    #[inline(never)]
    pub(super) fn release(&self) {
        let is_sorted = self.virtio.hand.place.get() < self.sorted.get();
        self.sorted.set(self.sorted.get() - usize::from(is_sorted));
        self.virtio.release();
    }

    /// Keeps the message in hand, for its endpoint or for the application.
    #[inline(always)]
    pub(super) fn keep(&self, is_lent: bool) {
        self.sorted.set(self.sorted.get().max(self.virtio.hand.place.get() + 1));
        self.stall.is_known.set(false);
        self.virtio.hold(false, is_lent);
    }

    /// Counts each new message for its endpoint, until it has one to `wanted` in hand. That is never an
    /// endpoint with unread messages. A message that comes meanwhile brings a kick of its own.
    #[inline(never)]
    pub(super) fn sort(&self, wanted: u32) -> Result<(), Error> {
        let hand = &self.virtio.hand;
        for _ in 0..self.virtio.rx.count() {
            self.virtio.open(self.sorted.get())?;
            if let Some(hear) =
                self.listener.get().filter(|_| hand.destination.get() == NAME_SERVICE)
            {
                hear(self)?;
                continue;
            }
            match self.addressee() {
                Some(_) if hand.destination.get() == wanted => return Ok(()),
                Some(slot) => {
                    slot.unread.set(slot.unread.get() + 1);
                    self.keep(false);
                }
                None => self.release(),
            }
        }
        Err(Error::Empty)
    }

    /// The endpoint that is to read the new message in hand, if any is.
    #[inline(always)]
    fn addressee(&self) -> Option<&Slot> {
        let hand = &self.virtio.hand;
        let Some(slot) = self.slot_at(hand.destination.get()) else {
            self.count_undelivered();
            return None;
        };
        if slot.seeks_peer() {
            self.bind(slot, hand.source.get());
        }
        // Only a reset leaves a lent message here, and the application has had that one.
        let is_for_reading = !hand.is_lent() && (hand.len.get() != 0 || !self.has(Habits::GREETS));
        is_for_reading.then_some(slot)
    }

    /// Takes in hand the oldest of an endpoint's unread messages, which its caller has to release or lend.
    #[inline(never)]
    pub(super) fn take_oldest(&self, slot: &Slot) -> Result<(), Error> {
        let hand = &self.virtio.hand;
        for place in 0..self.sorted.get() {
            self.virtio.open(place)?;
            if hand.destination.get() == slot.address.get() && !hand.is_lent() {
                slot.unread.set(slot.unread.get() - 1);
                slot.read.set(0);
                return Ok(());
            }
        }
        // The peer has changed a message that was no longer its own.
        Err(Fault::Index.into())
    }

    #[inline(always)]
    fn drop_oldest(&self, slot: &Slot) -> Result<(), Error> {
        slot.lose();
        self.take_oldest(slot).map(|()| self.release())
    }

    /// Sees that an endpoint with no grace does not stop the peer, although no other waits.
    pub(super) fn make_way(&self) -> Result<(), Error> {
        let culprit = self.slots.iter().find(|it| it.grace.get() == 0 && it.unread.get() != 0);
        culprit.filter(|_| self.is_stalled()).map_or(Ok(()), |culprit| self.drop_oldest(culprit))
    }

    /// Sees that the peer can send to `slot`, which waits for that. If unread messages have every buffer, the
    /// endpoint that has most of them loses one, once its grace is over.
    #[inline(always)]
    pub(super) fn make_way_for(&self, slot: &Slot) -> Result<(), Error> {
        if ENDPOINTS == 1 || !self.is_stalled() || slot.unread.get() != 0 {
            return Ok(());
        }
        // Not before that, since the caller may have interrupted one that is about to sleep.
        self.stall.is_timed.set(false);
        let mut culprit = slot;
        for other in &self.slots {
            culprit = if other.unread.get() > culprit.unread.get() { other } else { culprit };
        }
        if culprit.unread.get() == 0 {
            return Ok(());
        }
        let now = self.virtio.hal.now();
        if !self.stall.is_known.replace(true) {
            self.stall.since.set(now);
        }
        if now.wrapping_sub(self.stall.since.get()) >= culprit.grace.get() || culprit.is_losing() {
            return self.drop_oldest(culprit);
        }
        self.stall.is_timed.set(culprit.grace.get() != u64::MAX);
        Ok(())
    }
}
