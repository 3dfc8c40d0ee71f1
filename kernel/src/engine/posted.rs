//! Receives that are requests: the posted queue, and MPI's matching rules over it.
//!
//! Between calls, no unclaimed arrival matches an unmatched receive of the queue.

use moc_hal::{Event, Fence, Hal, Table};

use super::fetch::Turn;
use super::records::Record;
use super::short::AHEAD;
use super::{ANY_PEER, Call, Engine, Flags, Gate, Link, Stage, Ticket};
use crate::bus::trace;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::wire::envelope::Context;
use crate::wire::lane::Layout;

impl<C: Config, H: Hal> Engine<C, H> {
    /// Starts a receive.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid for writes, and left alone, until the ticket is finished.
    pub unsafe fn start_receive(&mut self, call: &Call) -> Result<Ticket, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.post(call) }
    }

    /// [`start_receive`](Self::start_receive), inline.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub unsafe fn post(&mut self, call: &Call) -> Result<Ticket, Error> {
        self.expect_requests();
        if call.peer != ANY_PEER {
            self.require_link(call.peer)?;
        }
        let Some(index) = self.receives.take((!call.context.is_collective()).into()) else {
            return Err(self.full(Table::Receives));
        };
        self.receives[index] = Record::new(call);
        self.receives.enqueue(index);
        self.pending += 1;
        self.posted += 1;
        trace(self.hal, || {
            let (used, capacity) = (self.receives.used(), C::Receives::N);
            Event::Level { table: Table::Receives, used, capacity }
        });
        if call.peer != ANY_PEER {
            let link = &mut self.links[call.peer];
            link.inward |= Gate::SHUT;
            if link.arrivals.first().is_none() && !link.has_envelope() {
                return Ok(Ticket::receive(index));
            }
        }
        self.seek(index);
        Ok(Ticket::receive(index))
    }

    /// Looks for the message of a new receive, and starts to fetch it.
    #[inline(never)]
    fn seek(&mut self, index: usize) {
        let wanted = self.receives[index].peer;
        let (mut peer, mut left) = self.sources(wanted);
        while left != 0 && self.receives[index].stage == Stage::New {
            self.links[peer].inward |= Gate::SHUT;
            // A peer's earlier messages come first, unless it has restarted since.
            let link = &mut self.links[peer];
            if link.is_current() && link.review(Some(&mut self.receives[index])) {
                self.count_match(wanted, peer);
            } else {
                self.step(peer);
            }
            (peer, left) = (self.next_peer(peer), left - 1);
        }
        if self.receives[index].stage == Stage::Moving {
            self.advance(index, &mut { C::STEP_BYTES });
        }
        if wanted != ANY_PEER {
            self.open_gates(wanted);
        }
    }

    /// Counts a receive from `wanted` that has claimed a message from `peer`.
    #[inline(always)]
    fn count_match(&mut self, wanted: u8, peer: u8) {
        self.served(wanted, peer);
        self.posted -= 1;
        self.fetching += 1;
    }

    /// Takes the peer's envelopes out of its queue, matching each.
    #[inline]
    pub(super) fn drain(&mut self, peer: u8) -> Result<bool, Fault> {
        let link = &mut self.links[peer];
        let (first, mut moved) = (link.taken, false);
        if link.arrivals.first().is_some() {
            let notices = link.lanes.load(Layout::<C>::NOTICES) as u16;
            if core::mem::replace(&mut link.notices_seen, notices) != notices {
                self.hal.fence(Fence::Acquire);
                link.review(None);
                moved = true;
            }
        }
        for _ in 0..C::SLOTS {
            if C::SHORT_WAYS && self.deliver_to_first(peer) {
                if self.posted == 0 {
                    break;
                }
                continue;
            }
            let Some(head) = self.links[peer].peek()? else { break };
            let matched = self.first_match(peer, head.context, head.tag);
            let absent = Flags::POLLED | Flags::VIEWING;
            match (head.inline, matched) {
                (Some(len), Some(index))
                    if C::SHORT_WAYS && !self.receives[index].flags.intersects(absent) =>
                {
                    let buffer = self.receives[index].buffer(self.receives[index].flags);
                    // SAFETY: the record's buffer is valid, and the length fits both ends.
                    unsafe {
                        self.links[peer].read_inline(
                            head.slot,
                            buffer,
                            buffer.len.min(len as usize),
                        )
                    };
                    self.count_delivery(peer, index, head.tag, len);
                }
                _ => {
                    let arrival = self.links[peer].park(head)?;
                    self.claim(peer, arrival, matched);
                }
            }
            // What follows is cheaper left in the queue for the receives to come.
            if matched.is_some() && self.posted == 0 {
                break;
            }
        }
        let link = &mut self.links[peer];
        if link.taken != first {
            link.acknowledge();
            moved = true;
        }
        Ok(moved)
    }

    /// The common case of that: a small message for the receive at the head of the queue, which
    /// names its source and tag. Says whether it was so.
    #[inline(always)]
    pub(super) fn deliver_to_first(&mut self, peer: u8) -> bool {
        let Some(index) = self.receives.first() else { return false };
        let (receive, link) = (&self.receives[index], &self.links[peer]);
        let is_plain =
            receive.peer == peer && receive.flags.is_empty() && receive.stage == Stage::New;
        if !is_plain || link.inward.contains(Gate::LENT) {
            return false;
        }
        let (stamp, most) =
            (receive.context.inline_stamp(), Layout::<C>::INLINE.min(receive.len as usize));
        let Some(found) = link.waiting(stamp, Some(receive.tag), most) else { return false };
        // So many receives wait that the sender is likely to be as far ahead.
        if self.posted > AHEAD.into() {
            link.expect_more();
        }
        // SAFETY: the record's buffer is valid, and the length fits both ends.
        unsafe { self.hal.read(found.payload, receive.address, found.len) };
        self.count_delivery(peer, index, found.tag, found.len as u32);
        true
    }

    /// Ends a receive to whose buffer the next envelope's payload has been copied.
    #[inline(always)]
    fn count_delivery(&mut self, peer: u8, index: usize, tag: u32, len: u32) {
        let receive = &mut self.receives[index];
        let wanted = core::mem::replace(&mut receive.peer, peer);
        (receive.tag, receive.done, receive.stage) = (tag, len, Stage::Done);
        self.links[peer].take();
        self.receives.dequeue(index);
        self.served(wanted, peer);
        self.posted -= 1;
    }

    /// The earliest unmatched receive that takes such a message.
    #[inline]
    fn first_match(&mut self, peer: u8, context: Context, tag: u32) -> Option<usize> {
        let mut cursor = self.receives.cursor();
        loop {
            let index = cursor.next(&mut self.receives)?;
            let receive = &self.receives[index];
            let from_peer = receive.peer == peer || receive.peer == ANY_PEER;
            if receive.stage == Stage::New && from_peer && receive.takes(context, tag) {
                return Some(index);
            }
        }
    }

    /// [`Link::claim`] for a posted receive.
    #[inline]
    fn claim(&mut self, peer: u8, arrival: usize, index: Option<usize>) {
        let receive = index.map(|index| &mut self.receives[index]);
        let wanted = receive.as_ref().map_or(peer, |receive| receive.peer);
        if self.links[peer].claim(arrival, receive) {
            self.count_match(wanted, peer);
        }
    }

    /// Advances the matched receives, within one budget, and says whether anything moved.
    #[inline]
    pub fn fetch_all(&mut self) -> bool {
        self.fetch_within(C::STEP_BYTES)
    }

    #[inline]
    pub(super) fn fetch_within(&mut self, mut budget: usize) -> bool {
        let (mut left, mut moved, losses) = (self.fetching, false, self.losses);
        let mut cursor = self.receives.cursor();
        // A loss ends other receives too, which spoils the cursor.
        while left != 0 && self.losses == losses {
            let Some(index) = cursor.next(&mut self.receives) else { break };
            if self.receives[index].stage == Stage::Moving {
                moved |= self.advance(index, &mut budget);
                left -= 1;
            }
        }
        moved
    }

    /// Advances one matched receive, and says whether anything moved.
    #[inline(never)]
    fn advance(&mut self, index: usize, budget: &mut usize) -> bool {
        let receive = &mut self.receives[index];
        let (peer, flags) = (receive.peer, receive.flags);
        let present = !flags.contains(Flags::POLLED) || self.present == Ticket::receive(index);
        let turn = Turn { flags, present, ours: self.incarnation };
        // SAFETY: the record's buffer is valid while it is present.
        let moved = unsafe { self.links[peer].fetch(receive, turn, &mut self.bulk, budget) };
        if receive.stage != Stage::Moving {
            self.fetching -= 1;
            if receive.stage != Stage::Holding {
                self.receives.dequeue(index);
            }
        }
        self.guard_moves(peer, moved)
    }

    /// Ends a receive that is in the posted queue, though it has no whole message.
    pub(super) fn abort_receive(&mut self, index: usize, stage: Stage) {
        self.hold(index);
        if core::mem::replace(&mut self.receives[index].stage, stage) == Stage::New {
            self.posted -= 1;
        }
        self.receives.dequeue(index);
    }

    /// Cancels a receive, unless it has been matched.
    pub(super) fn cancel_receive(&mut self, index: usize) {
        if self.receives[index].stage == Stage::New {
            self.abort_receive(index, Stage::Cancelled);
        }
    }

    /// Lets go of a receive, and gives the stage it ended at. If it is unfinished, its message
    /// goes back to where it stood.
    #[inline]
    pub(super) fn finish_receive(&mut self, index: usize) -> Stage {
        let mut stage = self.receives[index].stage;
        if stage < Stage::Done {
            self.give_up_receive(index);
            stage = Stage::New;
        }
        self.free_receive(index);
        stage
    }

    #[inline(always)]
    pub(super) fn free_receive(&mut self, index: usize) {
        let receive = &mut self.receives[index];
        (receive.stage, receive.scope) = (Stage::Vacant, 0);
        receive.trace_release(self.hal);
        self.receives.give(index);
        self.pending -= 1;
    }

    #[cold]
    fn give_up_receive(&mut self, index: usize) {
        let receive = &self.receives[index];
        let (peer, arrival, matched) = (receive.peer, receive.entry, receive.stage != Stage::New);
        self.abort_receive(index, Stage::Cancelled);
        if matched {
            let message = &mut self.links[peer].arrivals[arrival];
            message.stage = Stage::New;
            let (context, tag) = (message.context, message.tag);
            let next = self.first_match(peer, context, tag);
            self.claim(peer, arrival.into(), next);
            self.wake_tasks();
        }
    }

    /// Has a viewing receive that holds its message fetch `len` bytes from `offset` to `into`. With
    /// `last`, it then consumes the message.
    ///
    /// # Safety
    ///
    /// `into` is valid for writes, and left alone, until the receive holds again or is finished.
    pub unsafe fn refetch(
        &mut self,
        index: usize,
        offset: u32,
        into: *mut u8,
        len: u32,
        last: bool,
    ) {
        let receive = &mut self.receives[index];
        if receive.stage == Stage::Holding {
            receive.address = into.wrapping_sub(offset as usize);
            (receive.done, receive.len, receive.stage) = (offset, offset + len, Stage::Moving);
            receive.flags.set(Flags::VIEWING, !last);
            self.fetching += 1;
            self.advance(index, &mut { C::STEP_BYTES });
        }
    }

    /// Stops a receive's fetch, and releases the buffer of that.
    pub fn hold(&mut self, index: usize) {
        let receive = &mut self.receives[index];
        if receive.stage == Stage::Moving {
            self.links[receive.peer].stop_fetching(receive, &mut self.bulk);
            receive.stage = Stage::Holding;
            self.fetching -= 1;
        }
    }

    /// Whether a matched receive needs nothing more of its sender.
    pub fn is_fetching_alone(&self, index: usize) -> bool {
        let receive = &self.receives[index];
        receive.stage == Stage::Moving
            && (Link::<C, H>::id_of(receive.entry.into()).is_none()
                || !self.links[receive.peer].arrivals[receive.entry].reach.is_empty())
    }
}
