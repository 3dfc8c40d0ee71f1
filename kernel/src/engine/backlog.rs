//! Sends that are requests: each takes a message ID, and waits in its link's backlog for room.

use moc_hal::{Hal, Table};

use super::{Call, Engine, Flags, Gate, Phase, Stage, Ticket};
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::wire::lane;

impl<C: Config, H: Hal> Engine<C, H> {
    /// Starts a standard or synchronous send.
    ///
    /// # Safety
    ///
    /// The call's buffer stays valid, and unchanged, until the ticket is finished.
    pub unsafe fn start_send(&mut self, call: &Call) -> Result<Ticket, Error> {
        if let Some(ticket) = self.offer_promptly(call) {
            return Ok(ticket);
        }
        // SAFETY: the caller's promise.
        let Some(id) = unsafe { self.prepare_send(call) }? else { return Ok(Ticket::SENT) };
        Ok(self.launch(call.peer, id))
    }

    /// Sends `call` in an envelope if it can go at once, and otherwise gives it a message ID.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    #[inline]
    pub(super) unsafe fn prepare_send(&mut self, call: &Call) -> Result<Option<usize>, Error> {
        u32::try_from(call.buffer.len).map_err(|_| Error::TooLong)?;
        self.require_link(call.peer)?;
        self.open_gates(call.peer);
        if !call.flags.contains(Flags::SYNCHRONOUS) {
            // SAFETY: the caller's promise.
            let sent = unsafe { self.links[call.peer].try_inline(call) };
            if self.guard(call.peer, sent) {
                return Ok(None);
            }
        }
        self.take_id(call).map(Some)
    }

    /// Fails if the peer is down, having looked whether it is.
    #[inline(always)]
    pub fn require_link(&mut self, peer: u8) -> Result<(), Error> {
        if self.links[peer].is_current() { Ok(()) } else { self.renew_link(peer) }
    }

    #[cold]
    fn renew_link(&mut self, peer: u8) -> Result<(), Error> {
        self.step(peer);
        let link = &self.links[peer];
        if link.phase == Phase::Down { Err(link.loss()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn take_id(&mut self, call: &Call) -> Result<usize, Error> {
        self.expect_requests();
        let link = &mut self.links[call.peer];
        let taken = if link.phase == Phase::Down { Ok(None) } else { link.take_id(call.context) };
        let Some(id) = self.guard(call.peer, taken) else {
            let link = &self.links[call.peer];
            return Err(if link.phase == Phase::Down {
                link.loss()
            } else {
                self.full(Table::Ids)
            });
        };
        self.links[call.peer].sends[id].begin(call);
        self.pending += 1;
        Ok(id)
    }

    /// Frees the IDs of detached sends that the peer has finished with.
    pub fn reclaim_ids(&mut self, peer: u8) {
        let reclaimed = self.links[peer].reclaim_ids();
        self.guard(peer, reclaimed);
    }

    /// Puts a new send at the end of the backlog, and sends what there is room for.
    #[inline]
    pub(super) fn launch(&mut self, peer: u8, id: usize) -> Ticket {
        let sends = &mut self.links[peer].sends;
        // The peer may have been lost since the ID was taken.
        if sends[id].stage == Stage::New {
            sends[id].stage = Stage::Queued;
            sends.enqueue(id);
            self.links[peer].outward |= Gate::SHUT;
            let sent = self.send_backlog(peer).and(self.links[peer].lanes.health());
            self.guard(peer, sent);
        }
        Ticket::send(peer, id)
    }

    /// Gives envelopes to the sends of the backlog, in order, while there is room.
    pub(super) fn send_backlog(&mut self, peer: u8) -> Result<bool, Fault> {
        let mut moved = false;
        loop {
            let link = &mut self.links[peer];
            let Some(id) = link.sends.first() else { return Ok(moved) };
            if !link.has_room()? {
                return Ok(moved);
            }
            moved = true;
            let send = &link.sends[id];
            let (context, tag, buffer) = (send.context, send.tag, send.buffer(send.flags));
            let may_copy =
                !send.flags.intersects(Flags::SYNCHRONOUS | Flags::STAGED | Flags::POLLED);
            if may_copy && link.may_inline(buffer.len) {
                // SAFETY: the record's buffer is valid, and its length was just allowed.
                unsafe { link.put_inline(context, tag, buffer) };
                link.lanes.health()?;
                self.end_queued(peer, id, Stage::Done);
                continue;
            }
            // SAFETY: the record's buffer is valid.
            if may_copy && !unsafe { self.stage_if_medium(peer, id) } {
                return Ok(true);
            }
            let link = &mut self.links[peer];
            let flags = link.sends[id].flags;
            link.sends.dequeue(id);
            link.offer(id, flags);
            if flags.contains(Flags::BUFFERED) {
                link.detach(id);
                self.pending -= 1;
            }
            link.lanes.health()?;
        }
    }

    /// Takes a send out of the backlog. If nobody will ask for its end, the ID is freed.
    pub(super) fn end_queued(&mut self, peer: u8, id: usize, stage: Stage) {
        let sends = &mut self.links[peer].sends;
        sends.dequeue(id);
        sends[id].stage = stage;
        if sends[id].flags.contains(Flags::BUFFERED) {
            self.free_id(peer, id);
        }
    }

    /// Frees the ID of a request that never left.
    pub fn free_id(&mut self, peer: u8, id: usize) {
        self.links[peer].free_id(id);
        self.pending -= 1;
    }

    /// Ends a send if the receiver has given its verdict.
    #[inline]
    pub(super) fn settle(&mut self, peer: u8, id: usize) {
        let settled = self.links[peer].settle(id);
        self.guard(peer, settled);
    }

    #[inline]
    pub(super) fn send_is_finished(&mut self, peer: u8, id: usize) -> bool {
        let send = &self.links[peer].sends[id];
        if send.stage == Stage::Moving && send.flags.contains(Flags::STAGED) {
            return true;
        }
        self.settle(peer, id);
        self.links[peer].sends[id].stage >= Stage::Done
    }

    /// Lets go of a send, withdrawing it if it is unfinished, and gives the stage it ended at.
    #[inline]
    pub(super) fn finish_send(&mut self, peer: u8, id: usize) -> Stage {
        let link = &mut self.links[peer];
        if link.sends[id].stage == Stage::Queued {
            link.sends.dequeue(id);
        }
        let (stage, landed) = (link.let_go(id), link.lanes.health());
        self.pending -= 1;
        self.guard(peer, landed);
        stage
    }

    /// Asks for a send back. One that has left ends when the receiver answers.
    pub(super) fn cancel_send(&mut self, peer: u8, id: usize) {
        if self.send_is_finished(peer, id) {
            return;
        }
        let link = &mut self.links[peer];
        if link.sends[id].stage == Stage::Queued {
            self.end_queued(peer, id, Stage::Cancelled);
        } else if !link.sends[id].flags.contains(Flags::MARKED) {
            link.mark(id, lane::CANCEL);
            let landed = link.lanes.health();
            self.guard(peer, landed);
        }
    }
}
