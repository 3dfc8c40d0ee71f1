//! The envelope queues of one link: room and credit on the way out, and slots on the way in.

use moc_hal::{Event, Fence, Hal, Table};

use super::link::Link;
use super::records::Call;
use super::short::Gate;
use crate::buffer::Buffer;
use crate::bus::trace;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Fault, check};
use crate::wire::envelope::{self, Context, Offer};
use crate::wire::lane::Layout;

/// The checked head of the next envelope in.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    /// The address of its slot, which is open.
    pub slot: usize,
    pub context: Context,
    pub tag: u32,
    /// The payload's length, if it is in the envelope.
    pub inline: Option<u32>,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// Reads the peer's acknowledgement, renews the limit, and says whether a slot is free.
    #[inline(always)]
    pub fn refresh(&mut self) -> Result<bool, Fault> {
        let ack = self.lanes.load(Layout::<C>::ACK);
        let in_flight = usize::from(self.sent.wrapping_sub(ack as u8));
        check(in_flight <= C::SLOTS && ack >> 16 == 0, Fault::BadAck)?;
        // The peer has read the slots that it acknowledges before they are written again.
        self.lanes.hal.fence(Fence::Acquire);
        let credit = C::SLOTS.saturating_sub((ack >> 8) as usize + in_flight);
        self.limit = self.sent.wrapping_add(credit as u8);
        Ok(in_flight < C::SLOTS)
    }

    /// Whether a slot is free. If none is, the peer will ring when one is.
    pub fn has_room(&mut self) -> Result<bool, Fault> {
        if !self.is_up() || self.outward.contains(Gate::LENT) {
            return Ok(false);
        }
        if C::SHORT_WAYS && self.sent != self.limit {
            return Ok(true);
        }
        loop {
            let room = self.refresh()?;
            if room != self.wanting {
                return Ok(room);
            }
            self.wanting = !room;
            self.lanes.store(Layout::<C>::WANT, self.wanting.into());
            // Either the peer sees the want, or the next look sees its acknowledgement.
            self.lanes.hal.fence(Fence::Full);
            if room {
                return Ok(true);
            }
        }
    }

    /// Whether a message of `len` bytes may go in the free slot.
    #[inline(always)]
    pub fn may_inline(&self, len: usize) -> bool {
        self.sent != self.limit && len <= Layout::<C>::INLINE
    }

    /// Sends a message in the free slot.
    ///
    /// # Safety
    ///
    /// The buffer is valid, and [`may_inline`](Self::may_inline) allows its length.
    #[inline(always)]
    pub unsafe fn put_inline(&mut self, context: Context, tag: u32, buffer: Buffer) {
        let slot = Layout::<C>::stamp(self.sent).offset();
        self.lanes.store(Layout::<C>::tag(self.sent), tag);
        // SAFETY: the caller's promise, by which the payload fits the slot.
        unsafe { self.lanes.write(slot + envelope::PAYLOAD, buffer, 0, buffer.len) };
        self.trace_sent(context, tag, buffer.len as u32);
        self.publish(self.sent, context.inline_stamp().0 + buffer.len as u32);
    }

    /// Sends `call` at once if nothing is ahead of it and it can go in an envelope.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    #[inline]
    pub unsafe fn try_inline(&mut self, call: &Call) -> Result<bool, Fault> {
        let len = call.buffer.len;
        let first = len <= Layout::<C>::INLINE && self.sends.first().is_none();
        if !(first && self.has_room()? && self.may_inline(len)) {
            return Ok(false);
        }
        // SAFETY: the caller's promise, and the test above.
        unsafe { self.put_inline(call.context, call.tag, call.buffer) };
        self.lanes.health().map(|()| true)
    }

    /// Sends an offer in the free slot.
    #[inline(always)]
    pub fn put_offer(&mut self, context: Context, tag: u32, offer: Offer) {
        let [len, name, low, high] = offer.to_words();
        let (sequence, slot) = (self.sent, Layout::<C>::stamp(self.sent).offset());
        // An offer needs no credit, so it may pass the limit.
        if C::SHORT_WAYS && sequence == self.limit {
            self.limit = sequence.wrapping_add(1);
        }
        // SAFETY: every slot has room for the tag and four words.
        unsafe { self.lanes.write_offer(slot + envelope::TAG, [tag, len, name, low, high]) };
        self.trace_sent(context, tag, len);
        self.publish(sequence, context.offer_stamp());
    }

    #[inline(always)]
    pub fn trace_sent(&self, context: Context, tag: u32, len: u32) {
        let (hal, peer) = (self.lanes.hal, self.lanes.peer.into());
        trace(hal, || Event::Sent { peer, tag, len, collective: context.is_collective() });
        trace(hal, || {
            let in_flight = self.sent.wrapping_sub(self.lanes.load(Layout::<C>::ACK) as u8);
            let used = (usize::from(in_flight) + 1).min(C::SLOTS);
            Event::Level { table: Table::Envelopes, used, capacity: C::SLOTS }
        });
    }

    /// Hands over the slot whose body is written.
    #[inline]
    fn publish(&mut self, sequence: u8, stamp: u32) {
        self.sent = sequence.wrapping_add(1);
        self.lanes
            .announce(Layout::<C>::stamp(sequence), stamp + envelope::sequence_bits(sequence));
    }

    /// Makes the body of the next envelope in readable, once its stamp has been seen.
    #[inline(always)]
    pub fn open_slot(&self) -> usize {
        let slot = self.lanes.inbound(Layout::<C>::stamp(self.taken));
        self.lanes.hal.fence(Fence::Acquire);
        // SAFETY: the slot lies in the inbound lane, which is never left dirty.
        unsafe { self.lanes.hal.invalidate(slot, Layout::<C>::SLOT) };
        slot
    }

    /// Whether an envelope waits in the queue of a link that is up.
    #[inline(always)]
    pub fn has_envelope(&self) -> bool {
        envelope::publishes(self.lanes.load(Layout::<C>::stamp(self.taken)), self.taken)
    }

    /// The next envelope in, if there is one.
    #[inline(always)]
    pub fn peek(&self) -> Result<Option<Head>, Fault> {
        let stamp = self.lanes.load(Layout::<C>::stamp(self.taken));
        if !envelope::publishes(stamp, self.taken) || self.inward.contains(Gate::LENT) {
            return Ok(None);
        }
        let (context, inline) = envelope::parse_stamp(stamp, Layout::<C>::INLINE)?;
        let slot = self.open_slot();
        // SAFETY: the tag is a word of the slot.
        let tag = unsafe { self.lanes.hal.load(slot + envelope::TAG) };
        Ok(Some(Head { slot, context, tag, inline }))
    }

    /// Copies the start of the payload in `slot` to `buffer`.
    ///
    /// # Safety
    ///
    /// `slot` is the address of an open slot in, the buffer is valid for writes, and `len` is
    /// within both.
    #[inline(always)]
    pub unsafe fn read_inline(&self, slot: usize, buffer: Buffer, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.lanes.read(slot + envelope::PAYLOAD, buffer, 0, len) };
    }

    /// The offer in `slot`, whose ID is one that the peer may use.
    ///
    /// # Safety
    ///
    /// `slot` is the address of an open slot in.
    #[inline(always)]
    pub unsafe fn read_offer(&self, slot: usize) -> Result<Offer, Fault> {
        let payload = slot + envelope::PAYLOAD;
        // SAFETY: every slot has room for four words of payload.
        let word = |index: usize| unsafe { self.lanes.hal.load(payload + 4 * index) };
        let offer = Offer::from_words([word(0), word(1), word(2), word(3)]);
        check(offer.id < C::Ids::N, Fault::BadId).map(|()| offer)
    }

    /// Moves on from the next envelope in. The peer learns of it from [`acknowledge`](Self::acknowledge).
    #[inline(always)]
    pub fn take(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        trace(self.lanes.hal, || Event::Arrived { peer: self.lanes.peer.into() });
    }

    /// Gives slots and credit back to the peer.
    #[inline]
    pub fn acknowledge(&mut self) {
        self.give_credit(Layout::<C>::ack(self.taken, self.arrivals.used()));
    }

    #[inline(always)]
    pub fn give_credit(&mut self, ack: u32) {
        self.lanes.hal.fence(Fence::Release);
        self.lanes.store(Layout::<C>::ACK, ack);
        if !self.lanes.hal.may_sleep(self.lanes.peer.into()) {
            return;
        }
        // Either this sees the peer's want, or the peer's next look sees the acknowledgement.
        self.lanes.hal.fence(Fence::Full);
        if self.lanes.load(Layout::<C>::WANT) != 0 {
            self.lanes.ring();
        }
    }
}
