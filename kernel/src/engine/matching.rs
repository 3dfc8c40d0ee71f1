//! MPI's matching rules, over the posted queue and each peer's unexpected queue.
//!
//! Between calls, no unclaimed arrival matches an unmatched receive.

use moc_hal::{Event, Fence, Hal, Table};

use super::link::NOBODY;
use super::{ANY_PEER, Call, Engine, Flags, Gate, Stage, Ticket};
use crate::bus::trace;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::wire::envelope::Context;
use crate::wire::lane::{self, Layout};

impl<C: Config, H: Hal> Engine<C, H> {
    /// Starts a receive.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid for writes, and left alone, until the ticket is finished.
    pub unsafe fn start_receive(&mut self, call: &Call) -> Result<Ticket, Error> {
        let named = call.peer != ANY_PEER;
        if named {
            self.require_link(call.peer)?;
        }
        let Some(index) = self.receives.take((!call.context.is_collective()).into()) else {
            return Err(self.full(Table::Receives));
        };
        let receive = &mut self.receives[index];
        receive.address = call.buffer.address;
        receive.capacity = u32::try_from(call.buffer.len).unwrap_or(u32::MAX);
        (receive.tag, receive.context, receive.peer) = (call.tag, call.context, call.peer);
        (receive.flags, receive.scope) = (call.record_flags(), call.scope);
        (receive.stage, receive.done) = (Stage::New, 0);
        self.receives.enqueue(index);
        self.pending += 1;
        self.posted += 1;
        trace(self.hal, || {
            let (used, capacity) = (self.receives.used(), C::Receives::N);
            Event::Level { table: Table::Receives, used, capacity }
        });

        let (mut peer, mut left) = self.sources(call);
        while left != 0 && self.receives[index].stage == Stage::New {
            self.links[peer].inward |= Gate::SHUT;
            // A peer's earlier messages come first, unless it has restarted since.
            if self.links[peer].arrivals.first().is_some() && self.require_link(peer).is_ok() {
                self.review(peer, index);
            }
            if self.receives[index].stage == Stage::New {
                self.step(peer);
            }
            (peer, left) = (self.next_peer(peer), left - 1);
        }
        if self.receives[index].stage == Stage::Moving {
            self.advance(index, &mut { C::STEP_BYTES });
        }
        Ok(Ticket::receive(index))
    }

    /// The first peer that a receive tries, and how many it tries in turn.
    #[inline(always)]
    pub(super) fn sources(&self, call: &Call) -> (u8, u8) {
        if call.peer == ANY_PEER { (self.wildcard_turn, self.ranks()) } else { (call.peer, 1) }
    }

    /// Takes the peer's envelopes out of its queue.
    #[inline]
    pub(super) fn drain(&mut self, peer: u8) -> Result<bool, Fault> {
        let link = &mut self.links[peer];
        let (first, mut moved) = (link.taken, false);
        if link.arrivals.first().is_some() {
            let notices = link.lanes.load(Layout::<C>::NOTICES) as u16;
            if core::mem::replace(&mut link.notices_seen, notices) != notices {
                self.hal.fence(Fence::Acquire);
                self.review(peer, NOBODY);
                moved = true;
            }
        }
        for _ in 0..C::SLOTS {
            let Some(head) = self.links[peer].peek()? else { break };
            let matched = self.first_match(peer, head.context, head.tag);
            let link = &mut self.links[peer];
            let absent = Flags::POLLED | Flags::VIEWING;
            match (head.inline, matched) {
                (Some(len), Some(index))
                    if C::SHORT_WAYS && !self.receives[index].flags.intersects(absent) =>
                {
                    let receive = &mut self.receives[index];
                    // SAFETY: the record's buffer is valid, and the length fits both ends.
                    unsafe {
                        link.read_inline(receive.buffer(), len.min(receive.capacity) as usize)
                    };
                    link.take();
                    receive.done = len;
                    self.name_source(index, peer, head.tag);
                    self.end_receive(index, Stage::Done);
                }
                _ => {
                    let arrival = link.park(head)?;
                    link.take();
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
            link.acknowledge(link.ack());
            moved = true;
        }
        Ok(moved)
    }

    /// The earliest unmatched receive that takes such a message.
    #[inline]
    fn first_match(&mut self, peer: u8, context: Context, tag: u32) -> Option<u16> {
        let mut cursor = self.receives.cursor();
        loop {
            let index = cursor.next(&mut self.receives)?;
            if self.receives[index].matches(peer, context, tag) {
                return Some(index);
            }
        }
    }

    /// Goes through the peer's unclaimed arrivals: for the first that `receive` takes, or with
    /// [`NOBODY`] for all that the peer wants back.
    fn review(&mut self, peer: u8, receive: u16) {
        let mut cursor = self.links[peer].arrivals.cursor();
        while let Some(index) = cursor.next(&mut self.links[peer].arrivals) {
            let arrival = &self.links[peer].arrivals[index];
            if arrival.stage != Stage::New {
                continue;
            }
            if receive == NOBODY {
                self.claim(peer, index, None);
            } else if self.receives[receive].matches(peer, arrival.context, arrival.tag)
                && self.claim(peer, index, Some(receive))
            {
                return;
            }
        }
    }

    /// Drops an arrival that the peer wants back, or else gives it to `receive`, if there is one.
    #[inline]
    fn claim(&mut self, peer: u8, arrival: u16, receive: Option<u16>) -> bool {
        let link = &mut self.links[peer];
        if link.mark_of(arrival) != 0 {
            link.consume(arrival, lane::DROPPED);
            return false;
        }
        let Some(index) = receive else { return false };
        link.arrivals[arrival].stage = Stage::Moving;
        let tag = link.arrivals[arrival].tag;
        self.name_source(index, peer, tag);
        (self.receives[index].stage, self.receives[index].arrival) = (Stage::Moving, arrival);
        self.posted -= 1;
        self.fetching += 1;
        true
    }

    #[inline(always)]
    fn name_source(&mut self, index: u16, peer: u8, tag: u32) {
        if self.receives[index].peer == ANY_PEER {
            self.wildcard_turn = self.next_peer(peer);
        }
        (self.receives[index].peer, self.receives[index].tag) = (peer, tag);
    }

    /// Records the end of a receive that is in the posted queue.
    #[inline]
    pub(super) fn end_receive(&mut self, index: u16, stage: Stage) {
        match core::mem::replace(&mut self.receives[index].stage, stage) {
            Stage::New => self.posted -= 1,
            Stage::Moving => self.stop_fetching(index),
            _ => {}
        }
        self.receives.dequeue(index);
    }

    /// Cancels a receive, unless it has been matched.
    pub fn cancel_receive(&mut self, index: u16) {
        if self.receives[index].stage == Stage::New {
            self.end_receive(index, Stage::Cancelled);
        }
    }

    /// Lets go of a receive, and gives the stage it ended at. If it is unfinished, its message
    /// goes back to where it stood.
    #[inline]
    pub(super) fn finish_receive(&mut self, index: u16) -> Stage {
        let mut stage = self.receives[index].stage;
        if stage < Stage::Done {
            self.give_up_receive(index);
            stage = Stage::New;
        }
        let receive = &mut self.receives[index];
        (receive.stage, receive.scope) = (Stage::Vacant, 0);
        if !receive.flags.intersects(Flags::LISTED | Flags::VIEWING) {
            let (address, len) = (receive.address as usize, receive.capacity as usize);
            trace(self.hal, || Event::Released { address, len });
        }
        self.receives.give(index);
        self.pending -= 1;
        stage
    }

    #[cold]
    fn give_up_receive(&mut self, index: u16) {
        let receive = &self.receives[index];
        let (peer, arrival, matched) = (receive.peer, receive.arrival, receive.stage != Stage::New);
        self.end_receive(index, Stage::Cancelled);
        if matched {
            let message = &mut self.links[peer].arrivals[arrival];
            message.stage = Stage::New;
            let (context, tag) = (message.context, message.tag);
            let next = self.first_match(peer, context, tag);
            self.claim(peer, arrival, next);
            self.wake_tasks();
        }
    }
}
