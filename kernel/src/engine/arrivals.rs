//! The unexpected queue of one link: messages that have left their slots and are not yet consumed.

use moc_hal::{Event, Hal, Reach, Region, Table};

use super::queue::Head;
use super::records::Record;
use super::{Gate, Link, Stage};
use crate::buffer::Buffer;
use crate::bus::trace;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Fault, check};
use crate::wire::envelope::Offer;
use crate::wire::lane::{self, Layout};

impl<C: Config, H: Hal> Link<C, H> {
    /// Takes the next envelope in to the unexpected queue, and gives its index there.
    #[inline(always)]
    pub fn park(&mut self, head: Head) -> Result<usize, Fault> {
        debug_assert!(self.is_up(), "nothing from before a loss may be kept");
        let index = match head.inline {
            Some(len) => self.park_inline(head.slot, len)?,
            None => self.park_offer(head.slot)?,
        };
        let arrival = &mut self.arrivals[index];
        (arrival.context, arrival.tag, arrival.stage) = (head.context, head.tag, Stage::New);
        self.arrivals.enqueue(index);
        if C::SHORT_WAYS {
            self.inward |= Gate::SHUT;
        }
        self.take();
        Ok(index)
    }

    #[inline(always)]
    fn park_inline(&mut self, slot: usize, len: u32) -> Result<usize, Fault> {
        let place = self.arrivals.take(0);
        check(place.is_some(), Fault::BadCredit)?;
        let index = place.unwrap_or_default();
        self.arrivals[index].len = len;
        let cell = Buffer::new(self.cells[index].as_mut_slice().as_mut_ptr().cast(), len as usize);
        // SAFETY: the stamp's length was checked against the size of a payload, and so of a cell.
        unsafe { self.read_inline(slot, cell, cell.len) };
        trace(self.lanes.hal, || {
            let (used, capacity) = (self.arrivals.used(), C::Unmatched::N);
            Event::Level { table: Table::Unmatched, used, capacity }
        });
        Ok(index)
    }

    #[inline(always)]
    fn park_offer(&mut self, slot: usize) -> Result<usize, Fault> {
        // SAFETY: `peek` has opened the slot.
        let offer = unsafe { self.read_offer(slot) }?;
        let index = C::Unmatched::N + offer.id;
        check(self.arrivals[index].stage == Stage::Vacant, Fault::BadId)?;
        let (from, reach) = self.locate(offer)?;
        let arrival = &mut self.arrivals[index];
        (arrival.len, arrival.generation) = (offer.len, offer.generation);
        (arrival.from, arrival.reach) = (from, reach);
        if self.lanes.hal.dma().is_some() {
            arrival.staged = offer.place == Offer::WINDOW;
        }
        Ok(index)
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
        let reach = match hal.dma() {
            Some(_) if peer == hal.rank() => Reach::CPU,
            Some(_) => reach,
            None => reach & Reach::CPU,
        };
        Ok((base.wrapping_add(offer.offset as usize), reach))
    }

    /// The peer's ID for an arrival, unless it is a small message.
    #[inline(always)]
    pub fn id_of(arrival: usize) -> Option<usize> {
        arrival.checked_sub(C::Unmatched::N)
    }

    /// The mark that the peer has put on an arrival, or 0.
    #[inline]
    pub fn mark_of(&self, arrival: usize) -> u32 {
        Self::id_of(arrival).map_or(0, |id| self.lanes.load(Layout::<C>::mark(id)))
    }

    /// Goes through the unclaimed arrivals, dropping those that the peer wants back, until one
    /// matches `receive`. Says whether one did.
    pub fn review(&mut self, mut receive: Option<&mut Record>) -> bool {
        let mut cursor = self.arrivals.cursor();
        while let Some(index) = cursor.next(&mut self.arrivals) {
            let arrival = &self.arrivals[index];
            let (context, tag) = (arrival.context, arrival.tag);
            let taker = receive.as_deref_mut().filter(|receive| receive.takes(context, tag));
            if arrival.stage == Stage::New && self.claim(index, taker) {
                return true;
            }
        }
        false
    }

    /// Drops an arrival that the peer wants back, or else gives it to `receive`, if there is one.
    #[inline]
    pub fn claim(&mut self, index: usize, receive: Option<&mut Record>) -> bool {
        if self.mark_of(index) != 0 {
            self.consume(index, lane::DROPPED);
            return false;
        }
        let Some(receive) = receive else { return false };
        let arrival = &mut self.arrivals[index];
        (arrival.stage, receive.stage) = (Stage::Moving, Stage::Moving);
        (receive.peer, receive.tag, receive.entry) = (self.lanes.peer, arrival.tag, index as u16);
        true
    }

    /// Tells the peer how its send `id` ended, which lets it reuse the bytes.
    #[inline(always)]
    pub fn report(&mut self, id: usize, generation: u8, outcome: u32) {
        self.lanes.announce(Layout::<C>::outcome(id), u32::from(generation) << 8 | outcome);
    }

    /// Takes an arrival out of the unexpected queue, and tells the peer.
    pub fn consume(&mut self, index: usize, outcome: u32) {
        self.arrivals.dequeue(index);
        self.arrivals[index].stage = Stage::Vacant;
        match Self::id_of(index) {
            Some(id) => self.report(id, self.arrivals[index].generation, outcome),
            None => {
                self.arrivals.give(index);
                self.acknowledge();
            }
        }
    }
}
