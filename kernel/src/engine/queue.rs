//! The envelope queues of one link: room and credit on the way out, arrivals on the way in.

use moc_hal::{Event, Fence, Hal, Reach, Region, Table};

use super::link::Link;
use super::records::{Call, Stage};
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
        if self.sent != self.limit {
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
    #[inline]
    pub unsafe fn put_inline(&mut self, context: Context, tag: u32, buffer: Buffer) {
        let slot = Layout::<C>::stamp(self.sent).offset();
        // SAFETY: the caller's promise, by which the tag and the payload fit the slot.
        unsafe {
            self.lanes.write_words(slot + envelope::TAG, [tag]);
            self.lanes.write(slot + envelope::PAYLOAD, buffer, 0, buffer.len);
        }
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
        if sequence == self.limit {
            self.limit = sequence.wrapping_add(1);
        }
        // SAFETY: every slot has room for the tag and four words.
        unsafe { self.lanes.write_words(slot + envelope::TAG, [tag, len, name, low, high]) };
        self.trace_sent(context, tag, len);
        self.publish(sequence, context.offer_stamp());
    }

    #[inline(always)]
    pub fn trace_ids(&self) {
        trace(self.lanes.hal, || Event::Level {
            table: Table::Ids,
            used: self.sends.used(),
            capacity: C::Ids::N,
        });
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
    #[inline(always)]
    fn publish(&mut self, sequence: u8, stamp: u32) {
        self.sent = sequence.wrapping_add(1);
        self.lanes.hal.fence(Fence::Release);
        self.lanes.store(Layout::<C>::stamp(sequence), stamp + envelope::sequence_bits(sequence));
        self.lanes.ring();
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

    /// The next envelope in, if there is one.
    #[inline(always)]
    pub fn peek(&self) -> Result<Option<Head>, Fault> {
        let stamp = self.lanes.load(Layout::<C>::stamp(self.taken));
        if !envelope::publishes(stamp, self.taken) || self.inward.contains(Gate::LENT) {
            return Ok(None);
        }
        let (context, inline) = envelope::parse_stamp(stamp, Layout::<C>::INLINE)?;
        // SAFETY: the tag is a word of the slot.
        let tag = unsafe { self.lanes.hal.load(self.open_slot() + envelope::TAG) };
        Ok(Some(Head { context, tag, inline }))
    }

    /// Copies the start of the next envelope's payload to `buffer`.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes, and `len` is within it and the envelope's payload.
    #[inline]
    pub unsafe fn read_inline(&self, buffer: Buffer, len: usize) {
        let payload = Layout::<C>::stamp(self.taken).offset() + envelope::PAYLOAD;
        // SAFETY: the caller's promise.
        unsafe { self.lanes.read(payload, buffer, 0, len) };
    }

    /// Moves on from the next envelope in. The peer learns of it from [`acknowledge`](Self::acknowledge).
    #[inline(always)]
    pub fn take(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        trace(self.lanes.hal, || Event::Arrived { peer: self.lanes.peer.into() });
    }

    #[inline(always)]
    pub fn ack(&self) -> u32 {
        Layout::<C>::ack(self.taken, self.arrivals.free())
    }

    /// Gives slots and credit back to the peer.
    #[inline(always)]
    pub fn acknowledge(&mut self, ack: u32) {
        self.lanes.hal.fence(Fence::Release);
        self.lanes.store(Layout::<C>::ACK, ack);
        // Either this sees the peer's want, or the peer's next look sees the acknowledgement.
        self.lanes.hal.fence(Fence::Full);
        if self.lanes.load(Layout::<C>::WANT) != 0 {
            self.lanes.ring();
        }
    }

    /// Copies the next envelope in to the unexpected queue, and gives its index there.
    #[inline]
    pub fn park(&mut self, head: Head) -> Result<u16, Fault> {
        let index = match head.inline {
            Some(len) => self.park_inline(len)?,
            None => self.park_offer()?,
        };
        let arrival = &mut self.arrivals[index];
        (arrival.context, arrival.tag, arrival.stage) = (head.context, head.tag, Stage::New);
        self.arrivals.enqueue(index);
        self.inward |= Gate::SHUT;
        Ok(index)
    }

    #[inline(always)]
    fn park_inline(&mut self, len: u32) -> Result<u16, Fault> {
        let place = self.arrivals.take(0);
        check(place.is_some(), Fault::BadCredit)?;
        let index = place.unwrap_or_default();
        self.arrivals[index].len = len;
        let cell = Buffer::new(self.cells[index].as_mut_slice().as_mut_ptr().cast(), len as usize);
        // SAFETY: the stamp's length was checked against the size of a payload, and so of a cell.
        unsafe { self.read_inline(cell, cell.len) };
        trace(self.lanes.hal, || {
            let (used, capacity) = (self.arrivals.used(), C::Unmatched::N);
            Event::Level { table: Table::Unmatched, used, capacity }
        });
        Ok(index)
    }

    #[inline(always)]
    fn park_offer(&mut self) -> Result<u16, Fault> {
        // SAFETY: `peek` has opened the slot.
        let offer = unsafe { self.read_offer(self.lanes.inbound(Layout::<C>::stamp(self.taken))) };
        check(usize::from(offer.id) < C::Ids::N, Fault::BadId)?;
        let index = C::Unmatched::N as u16 + offer.id;
        check(self.arrivals[index].stage == Stage::Vacant, Fault::BadId)?;
        let (from, reach) = self.locate(offer)?;
        let arrival = &mut self.arrivals[index];
        (arrival.len, arrival.generation) = (offer.len, offer.generation);
        (arrival.from, arrival.reach, arrival.staged) = (from, reach, offer.place == Offer::WINDOW);
        Ok(index)
    }

    /// # Safety
    ///
    /// `slot` is the address of an open slot in.
    #[inline(always)]
    pub unsafe fn read_offer(&self, slot: usize) -> Offer {
        let payload = slot + envelope::PAYLOAD;
        // SAFETY: every slot has room for four words of payload.
        let word = |index: usize| unsafe { self.lanes.hal.load(payload + 4 * index) };
        Offer::from_words([word(0), word(1), word(2), word(3)])
    }

    /// Where this core finds an offered message, and how. It is wholly inside the peer's memory.
    #[inline(always)]
    pub fn locate(&self, offer: Offer) -> Result<(usize, Reach), Fault> {
        let (hal, peer) = (self.lanes.hal, usize::from(self.lanes.peer));
        let region = match offer.place {
            Offer::NOWHERE => None,
            Offer::WINDOW => Some(hal.window(peer)),
            place => hal.region(peer, usize::from(place - Offer::FIRST_REGION)),
        };
        let Some(Region { base, len, reach }) = region else { return Ok((0, Reach::empty())) };
        let room = usize::try_from(offer.offset).ok().and_then(|offset| len.checked_sub(offset));
        check(room.is_some_and(|room| offer.len as usize <= room), Fault::BadRange)?;
        let reach = if hal.dma().is_some() && peer == hal.rank() { Reach::CPU } else { reach };
        Ok((base.wrapping_add(offer.offset as usize), reach))
    }

    /// The peer's ID for an arrival, unless it is a small message.
    #[inline(always)]
    pub fn id_of(arrival: u16) -> Option<u16> {
        arrival.checked_sub(C::Unmatched::N as u16)
    }

    /// The mark that the peer has put on an arrival, or 0.
    #[inline]
    pub fn mark_of(&self, arrival: u16) -> u32 {
        Self::id_of(arrival).map_or(0, |id| self.lanes.load(Layout::<C>::mark(id)))
    }

    /// Tells the peer how its send `id` ended, which lets it reuse the bytes.
    #[inline(always)]
    pub fn report(&mut self, id: u16, generation: u8, outcome: u32) {
        self.lanes.hal.fence(Fence::Release);
        self.lanes.store(Layout::<C>::outcome(id), u32::from(generation) << 8 | outcome);
        self.lanes.ring();
    }

    /// Takes an arrival out of the unexpected queue, and tells the peer.
    pub fn consume(&mut self, index: u16, outcome: u32) {
        self.arrivals.dequeue(index);
        self.arrivals[index].stage = Stage::Vacant;
        match Self::id_of(index) {
            Some(id) => self.report(id, self.arrivals[index].generation, outcome),
            None => {
                self.arrivals.give(index);
                self.acknowledge(self.ack());
            }
        }
    }
}
