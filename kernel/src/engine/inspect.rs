//! Looking through the tables: for a probe, a scope, a free context or a deadlock report.

use moc_hal::{Event, Hal, Wait};

use super::{ANY_PEER, Call, Engine, Flags, Kind, Stage, Ticket};
use crate::capacity::{Array, Capacity};
use crate::config::Config;
use crate::error::Error;
use crate::names::{Rank, Status, Tag};
use crate::wire::envelope::Context;
use crate::wire::lane;

impl<C: Config, H: Hal> Engine<C, H> {
    /// The message that a receive like `call` would take, with its source as a rank in the world.
    pub fn probe(&mut self, call: &Call) -> Result<Option<Status>, Error> {
        let named = call.peer != ANY_PEER;
        let (mut peer, count) = self.sources(call.peer);
        for _ in 0..count {
            self.step(peer);
            if named {
                self.require_link(peer)?;
            }
            let link = &mut self.links[peer];
            let mut cursor = link.arrivals.cursor();
            while let Some(index) = cursor.next(&mut link.arrivals).filter(|_| link.is_up()) {
                let arrival = &link.arrivals[index];
                let tagged = arrival.tag == call.tag || call.flags.contains(Flags::ANY_TAG);
                let unclaimed = arrival.stage == Stage::New && arrival.context == call.context;
                if unclaimed && tagged && link.mark_of(index) == 0 {
                    let (source, tag) = (Rank(peer), Tag(arrival.tag));
                    return Ok(Some(Status { source, tag, len: arrival.len as usize }));
                }
            }
            peer = self.next_peer(peer);
        }
        Ok(None)
    }

    /// The length of the message that a matched receive has.
    pub fn matched_status(&self, index: usize) -> Status {
        let receive = &self.receives[index];
        let len = self.links[receive.peer].arrivals[receive.entry].len as usize;
        Status { source: Rank(receive.peer), tag: Tag(receive.tag), len }
    }

    /// The entry in use that follows `after` in the tables, with its flags and its scope.
    pub fn next_request(&self, after: Option<Ticket>) -> Option<(Ticket, Flags, u8)> {
        let (kind, mut peer, mut index) =
            after.map_or((Kind::Send, 0, 0), |last| (last.kind, last.peer, last.index() + 1));
        if kind == Kind::Send {
            while peer < self.ranks() {
                let sends = &self.links[peer].sends;
                let end = if sends.used() == 0 { 0 } else { C::Ids::N };
                if let Some(id) = (index..end).find(|id| sends[*id].stage != Stage::Vacant) {
                    return Some((Ticket::send(peer, id), sends[id].flags, sends[id].scope));
                }
                (peer, index) = (peer + 1, 0);
            }
        }
        let end = if self.receives.used() == 0 { 0 } else { C::Receives::N };
        let index = (index..end).find(|index| self.receives[*index].stage != Stage::Vacant)?;
        Some((Ticket::receive(index), self.receives[index].flags, self.receives[index].scope))
    }

    fn tickets(&self) -> impl Iterator<Item = Ticket> {
        let next = |after| self.next_request(after).map(|(ticket, ..)| ticket);
        core::iter::successors(next(None), move |ticket| next(Some(*ticket)))
    }

    /// The contexts that a communicator or an unfinished request still uses.
    pub fn busy_contexts(&mut self) -> Array<u32, C::ContextWords> {
        (0..self.ranks()).for_each(|peer| self.reclaim_ids(peer));
        let mut busy = Array::<u32, C::ContextWords>::filled(0);
        busy.as_mut_slice()
            .iter_mut()
            .zip(self.contexts.as_slice())
            .for_each(|(to, from)| *to = *from);
        for ticket in self.tickets() {
            let (context, left) = if ticket.kind == Kind::Send {
                let send = &self.links[ticket.peer].sends[ticket.index()];
                (send.context, send.flags.contains(Flags::DETACHED))
            } else {
                (self.receives[ticket.index()].context, false)
            };
            // What has left and has no owner is purged by its receiver when the context is reused.
            if !left {
                let number = usize::from(context.communicator());
                busy[number / 32] |= 1 << (number % 32);
            }
        }
        busy
    }

    /// Takes in all that has been sent so far, and drops the unclaimed messages that are `stale`.
    pub fn purge(&mut self, stale: &mut dyn FnMut(u8, Context, u32) -> bool) {
        for peer in 0..self.ranks() {
            // A drain stops early only at the last unmatched receive, so a second one is complete.
            self.step(peer);
            self.step(peer);
            let link = &mut self.links[peer];
            let mut cursor = link.arrivals.cursor();
            while let Some(index) = cursor.next(&mut link.arrivals).filter(|_| link.is_up()) {
                let arrival = &link.arrivals[index];
                if arrival.stage == Stage::New && stale(peer, arrival.context, arrival.tag) {
                    link.consume(index, lane::DELIVERED);
                }
            }
        }
    }

    /// Whether the peer has sent a message of this context, still unclaimed, whose tag is `wanted`.
    pub fn has_arrival(
        &mut self,
        peer: u8,
        context: Context,
        wanted: impl Fn(u32) -> bool,
    ) -> bool {
        let arrivals = &mut self.links[peer].arrivals;
        let mut cursor = arrivals.cursor();
        while let Some(index) = cursor.next(arrivals) {
            if arrivals[index].context == context && wanted(arrivals[index].tag) {
                return true;
            }
        }
        false
    }

    /// Tells the HAL of every unfinished request.
    pub fn trace_waits(&self) {
        if let Some(table) = self.awaited {
            self.hal.trace(Event::Waiting(Wait::Room { table }));
        }
        for ticket in self.tickets() {
            let (stage, wait) = if ticket.kind == Kind::Send {
                let send = &self.links[ticket.peer].sends[ticket.index()];
                let collective = send.context.is_collective();
                let tag = (!collective).then_some(send.tag);
                let withdrawn = send.flags & (Flags::DETACHED | Flags::STAGED) == Flags::DETACHED;
                let stage = if withdrawn { Stage::Done } else { send.stage };
                (stage, Wait::Send { peer: ticket.peer.into(), tag, collective })
            } else {
                let receive = &self.receives[ticket.index()];
                (receive.stage, receive.wait())
            };
            if stage < Stage::Holding {
                self.hal.trace(Event::Waiting(wait));
            }
        }
    }
}
