//! Calls of any size that can be settled on the spot, with the least use of the tables.
//!
//! Like the short way, each function either does all that the general way would, or nothing.

use moc_hal::{Channel, DmaState, Fence, Hal};

use super::ids::IDS_KEPT_FREE;
use super::short::Gate;
use super::{ANY_PEER, Call, Engine, Flags, Kind, Link, Stage, Ticket};
use crate::bus::{self, Bus, Fetched, Unreached};
use crate::config::Config;
use crate::error::{Error, Fault, check};
use crate::names::{Rank, Status, Tag};
use crate::wire::envelope;
use crate::wire::lane::{self, Layout};

/// What became of a receive that was tried on the spot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prompt {
    Received,
    /// The sender took the message back during the fetch.
    Withdrawn,
    /// Nothing is there yet, and nothing is in the way.
    Empty,
    /// It must take the general way.
    Declined,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// Whether a send would be the next to leave, and may.
    #[inline(always)]
    fn is_ready_to_send(&mut self) -> bool {
        let first =
            || self.is_up() && self.sends.first().is_none() && !self.outward.contains(Gate::LENT);
        (self.outward.is_empty() || first()) && self.has_credit(true)
    }

    /// Whether the next envelope in is the oldest message from this peer.
    #[inline(always)]
    fn is_caught_up(&self) -> bool {
        self.is_up() && self.arrivals.first().is_none() && !self.inward.contains(Gate::LENT)
    }

    /// Takes the next envelope in for `call`, if it matches and its message can be had at once.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid for writes.
    #[inline(always)]
    unsafe fn take_promptly(
        &mut self,
        call: &Call,
        ours: u32,
        bulk_is_free: bool,
        status: &mut Status,
    ) -> Result<Prompt, Fault> {
        let sequence = self.taken;
        let stamp = self.lanes.load(Layout::<C>::stamp(sequence));
        if !envelope::publishes(stamp, sequence) {
            return Ok(Prompt::Empty);
        }
        let (slot, stamp) = (self.open_slot(), stamp - envelope::sequence_bits(sequence));
        // SAFETY: the tag is a word of the slot.
        let tag = Tag(unsafe { self.lanes.hal.load(slot + envelope::TAG) });
        if tag.0 != call.tag && !call.flags.contains(Flags::ANY_TAG) {
            return Ok(Prompt::Declined);
        }
        let buffer = call.buffer;
        if stamp != call.context.offer_stamp() {
            let len = stamp.wrapping_sub(call.context.inline_stamp().0) as usize;
            if check(len <= Layout::<C>::INLINE, Fault::BadEnvelope).is_err() || len > buffer.len {
                return Ok(Prompt::Declined);
            }
            // SAFETY: the caller's promise, and the length fits both ends.
            unsafe { self.read_inline(slot, buffer, len) };
            self.release_slot(sequence);
            (status.tag, status.len) = (tag, len);
            return Ok(Prompt::Received);
        }
        // SAFETY: that is an open slot.
        let offer = unsafe { self.read_offer(slot) }?;
        let ((from, reach), len) = (self.locate(offer)?, offer.len as usize);
        let wanted = self.lanes.load(Layout::<C>::mark(offer.id)) == 0;
        if !wanted || reach.is_empty() || buffer.listed || len > buffer.len || len > C::STEP_BYTES {
            return Ok(Prompt::Declined);
        }
        // SAFETY: the caller's promise, and the offer was checked against the peer's memory.
        if unsafe {
            fetch_whole(&self.lanes.bus_with(reach), from, buffer.address, len, bulk_is_free)
        }
        .is_err()
        {
            return Ok(Prompt::Declined);
        }
        let intact = self.confirm(offer.id, ours)?;
        // The report's ring serves the acknowledgement too, and `confirm` has fenced the reads.
        let ack = self.pass(sequence);
        self.lanes.store(Layout::<C>::ACK, ack);
        self.report(
            offer.id,
            offer.generation,
            if intact { lane::DELIVERED } else { lane::DROPPED },
        );
        (status.tag, status.len) = (tag, len);
        Ok(if intact { Prompt::Received } else { Prompt::Withdrawn })
    }
}

/// Fetches all of the bytes at `from`, waiting for the engine if it is used.
///
/// # Safety
///
/// As for [`Bus::get`].
#[inline(always)]
unsafe fn fetch_whole<H: Hal>(
    bus: &Bus<'_, H>,
    from: usize,
    into: *mut u8,
    len: usize,
    bulk_is_free: bool,
) -> Result<(), Unreached> {
    // SAFETY: the caller's promise, and every transfer ends before this returns.
    unsafe {
        let Some(dma) = bus.hal.dma() else { return bus.get(from, into, len) };
        let mut done = 0;
        while done < len {
            done += match bus.fetch(from + done, into.add(done), len - done, len, bulk_is_free)? {
                Fetched::Copied(len) => len,
                Fetched::Later => return Err(Unreached),
                Fetched::Started(len) => {
                    let state = bus::await_end(dma, Channel::Bulk);
                    bus::end_bulk(bus.hal, into.add(done), len);
                    if state == DmaState::Done { len } else { return Err(Unreached) }
                }
            };
        }
    }
    Ok(())
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Opens the short way to and from `peer`, where nothing is ahead of a new call.
    #[inline(always)]
    pub fn open_gates(&mut self, peer: u8) {
        let link = &mut self.links[peer];
        let shut = (link.inward | link.outward).contains(Gate::SHUT);
        if C::SHORT_WAYS && shut && !self.interruptible && link.is_up() && link.lanes.bus().by_cpu()
        {
            link.outward.set(Gate::SHUT, link.sends.first().is_some());
            link.inward.set(Gate::SHUT, link.arrivals.first().is_some() || self.posted != 0);
        }
    }

    /// Shuts the short ways for good. They do not mark the kernel busy, which handlers rely on.
    pub fn expect_interrupts(&mut self) {
        self.interruptible = true;
        self.expect_requests();
        for link in self.links.as_mut_slice() {
            link.shut();
        }
    }

    /// Sends `call` in an envelope or through the arena if it can go at once, and says whether it did.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    #[inline(always)]
    pub unsafe fn send_promptly(&mut self, call: &Call) -> bool {
        if call.buffer.len > C::STAGED.max(Layout::<C>::INLINE) {
            return false;
        }
        if self.pending != 0 || self.links[call.peer].owes_glance() {
            self.glance(call.peer);
        }
        self.open_gates(call.peer);
        let link = &mut self.links[call.peer];
        if !link.is_ready_to_send() {
            return false;
        }
        // SAFETY: the caller's promise, and the tests above.
        unsafe {
            if call.buffer.len <= Layout::<C>::INLINE {
                link.put_inline(call.context, call.tag, call.buffer);
            } else if !self.offer_staged(call) {
                return false;
            }
        }
        let landed = self.links[call.peer].lanes.health();
        self.guard(call.peer, landed.map(|()| true))
    }

    /// Stages `call` and offers it in the free slot, if there is room.
    #[inline(always)]
    unsafe fn offer_staged(&mut self, call: &Call) -> bool {
        let link = &mut self.links[call.peer];
        let Some(id) = link.sends.take(IDS_KEPT_FREE) else { return false };
        link.sends[id].begin(call);
        link.trace_ids();
        // SAFETY: the caller's promise.
        let is_staged = unsafe { self.stage(call.peer, id) }.is_ok();
        let link = &mut self.links[call.peer];
        // Looking for room may have shown the peer to be lost.
        if !is_staged || !link.is_up() {
            link.free_id(id);
            return false;
        }
        link.offer(id, Flags::STAGED);
        link.detach(id);
        true
    }

    /// Offers the receiver the call's own buffer, if that is how it must go and it can go at once.
    #[inline(always)]
    pub fn offer_promptly(&mut self, call: &Call) -> Option<Ticket> {
        if self.links[call.peer].outward == Gate::SHUT {
            self.open_gates(call.peer);
        }
        let (link, buffer) = (&mut self.links[call.peer], call.buffer);
        u32::try_from(buffer.len).ok()?;
        let long = buffer.len > C::STAGED.max(Layout::<C>::INLINE);
        if !C::SHORT_WAYS || !long || buffer.listed || !link.is_ready_to_send() {
            return None;
        }
        let id = link.sends.take(IDS_KEPT_FREE)?;
        link.sends[id].begin(call);
        self.pending += 1;
        link.trace_ids();
        link.offer(id, Flags::empty());
        let landed = link.lanes.health();
        self.guard(call.peer, landed);
        Some(Ticket::send(call.peer, id))
    }

    /// Finishes a send that has been received, if nothing unusual has happened to it.
    #[inline(always)]
    pub fn finish_promptly(&mut self, ticket: Ticket) -> bool {
        if ticket.kind != Kind::Send {
            return ticket.kind == Kind::Sent;
        }
        let link = &mut self.links[ticket.peer];
        let send = &mut link.sends[ticket.index()];
        let delivered = u32::from(send.generation) << 8 | lane::DELIVERED;
        let plain = send.stage == Stage::Moving && send.flags.is_empty() && !self.starved;
        if !plain || link.lanes.load(Layout::<C>::outcome(ticket.index())) != delivered {
            return false;
        }
        // The receiver has read the bytes before they are used again.
        self.hal.fence(Fence::Acquire);
        send.stage = Stage::Vacant;
        link.sends.give(ticket.index());
        self.pending -= 1;
        true
    }

    /// Gives a receive from a named peer its message, if that is next, and then collects it.
    #[inline(always)]
    pub fn complete_promptly(&mut self, ticket: Ticket) -> Option<Status> {
        let receive = (ticket.kind == Kind::Receive).then(|| &self.receives[ticket.index()])?;
        let peer = receive.peer;
        if receive.stage != Stage::New || peer == ANY_PEER {
            return self.collect(ticket);
        }
        if self.links[peer].is_current() && self.deliver_to_first(peer) {
            self.links[peer].acknowledge();
            let landed = self.links[peer].lanes.health();
            self.guard(peer, landed);
        } else {
            self.step(peer);
        }
        let status = self.collect(ticket)?;
        if self.pending != 0 || self.links[peer].taken == 1 {
            self.glance(peer);
        }
        Some(status)
    }

    /// Finishes a receive that has its whole message, if no task waits for its place.
    #[inline(always)]
    pub fn collect(&mut self, ticket: Ticket) -> Option<Status> {
        let receive = (ticket.kind == Kind::Receive).then(|| &self.receives[ticket.index()])?;
        if receive.stage != Stage::Done || receive.done > receive.len || self.starved {
            return None;
        }
        let status = receive.status();
        self.free_receive(ticket.index());
        Some(status)
    }

    /// Receives the next message from `peer` if it is the one for `call` and can be had at once.
    /// It leaves the status's source to the caller.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid for writes.
    #[inline(always)]
    pub unsafe fn receive_promptly(
        &mut self,
        peer: u8,
        call: &Call,
        status: &mut Status,
    ) -> Prompt {
        if !self.links[peer].inward.is_empty() {
            if self.posted != 0 || !self.links[peer].is_caught_up() {
                return Prompt::Declined;
            }
            self.open_gates(peer);
        }
        let bulk_is_free = self.bulk.is_free();
        let link = &mut self.links[peer];
        // SAFETY: the caller's promise.
        match unsafe { link.take_promptly(call, self.incarnation, bulk_is_free, status) } {
            Ok(Prompt::Received) if self.pending != 0 || link.taken == 1 => {
                self.glance(peer);
                Prompt::Received
            }
            Ok(prompt) => prompt,
            Err(fault) => {
                self.lose(peer, fault);
                Prompt::Declined
            }
        }
    }

    /// [`receive_promptly`](Self::receive_promptly) from the call's peer, or for a wildcard from
    /// the one whose turn it is.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid for writes.
    #[inline]
    pub unsafe fn receive_in_turn(&mut self, call: &Call, status: &mut Status) -> Prompt {
        let (mut peer, count) = self.sources(call.peer);
        for _ in 0..count {
            let next = self.next_peer(peer);
            status.source = Rank(peer);
            // SAFETY: the caller's promise.
            match unsafe { self.receive_promptly(peer, call, status) } {
                Prompt::Empty => peer = next,
                Prompt::Received if call.peer == ANY_PEER => {
                    self.wildcard_turn = next;
                    return Prompt::Received;
                }
                other => return other,
            }
        }
        Prompt::Empty
    }
}

impl Prompt {
    /// The receive's result, if it has ended.
    #[inline(always)]
    pub fn result(self, status: &Status) -> Option<Result<(), Error>> {
        match self {
            Self::Received => Some(Ok(())),
            Self::Withdrawn => Some(Err(Error::Withdrawn { peer: status.source })),
            Self::Empty | Self::Declined => None,
        }
    }
}
