//! A send's life: a message ID, the backlog, an envelope, and the receiver's verdict.

use moc_hal::{Fence, Hal, Table};

use super::{Call, Engine, Flags, Gate, Phase, Stage, Ticket};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Error, Fault, check};
use crate::wire::envelope::Offer;
use crate::wire::lane::{self, Layout};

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
    pub(super) unsafe fn prepare_send(&mut self, call: &Call) -> Result<Option<u16>, Error> {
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
    #[inline]
    pub fn require_link(&mut self, peer: u8) -> Result<(), Error> {
        let link = &self.links[peer];
        if link.is_up() && link.check_hello().is_ok() {
            return Ok(());
        }
        self.step(peer);
        let link = &self.links[peer];
        if link.phase == Phase::Down { Err(link.loss()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn take_id(&mut self, call: &Call) -> Result<u16, Error> {
        let link = &self.links[call.peer];
        if link.sends.free() <= super::staging::IDS_KEPT_FREE && link.detached != 0 {
            self.reclaim_ids(call.peer);
        }
        let link = &mut self.links[call.peer];
        if link.phase == Phase::Down {
            return Err(link.loss());
        }
        let Some(id) = link.sends.take((!call.context.is_collective()).into()) else {
            return Err(self.full(Table::Ids));
        };
        link.sends[id].begin(call, Stage::New);
        self.pending += 1;
        link.trace_ids();
        Ok(id)
    }

    /// Frees the IDs of detached sends that the peer has finished with.
    pub fn reclaim_ids(&mut self, peer: u8) {
        let mut left = self.links[peer].detached;
        for id in 0..C::Ids::N as u16 {
            if left == 0 {
                break;
            }
            if self.links[peer].sends[id].flags.contains(Flags::DETACHED) {
                left -= 1;
                self.settle(peer, id);
            }
        }
    }

    /// Puts a new send at the end of the backlog, and sends what there is room for.
    #[inline]
    pub(super) fn launch(&mut self, peer: u8, id: u16) -> Ticket {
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
            let (context, tag, buffer) = (send.context, send.tag, send.buffer());
            let may_copy =
                !send.flags.intersects(Flags::SYNCHRONOUS | Flags::STAGED | Flags::POLLED);
            if may_copy && link.may_inline(buffer.len) {
                // SAFETY: the record's buffer is valid, and its length was just allowed.
                unsafe { link.put_inline(context, tag, buffer) };
                link.lanes.health()?;
                self.end_send(peer, id, Stage::Done);
                continue;
            }
            if may_copy && C::STAGED != 0 && buffer.len <= C::STAGED {
                // Without room in the arena, the receiver fetches from the buffer instead.
                // SAFETY: the record's buffer is valid.
                let _ = unsafe { self.stage(peer, id) };
                // Looking for room may have shown the peer to be lost.
                if !self.links[peer].is_up() {
                    return Ok(true);
                }
            }
            self.offer(peer, id)?;
        }
    }

    /// Tells the peer where to fetch the first send of the backlog.
    #[inline(always)]
    fn offer(&mut self, peer: u8, id: u16) -> Result<(), Fault> {
        let link = &mut self.links[peer];
        link.sends.dequeue(id);
        let send = &mut link.sends[id];
        (send.stage, send.generation) = (Stage::Moving, send.generation.wrapping_add(1));
        let (place, offset) = if send.flags.contains(Flags::STAGED) {
            (Offer::WINDOW, send.address as usize)
        } else if send.flags.intersects(Flags::LISTED | Flags::POLLED) {
            (Offer::NOWHERE, 0)
        } else {
            lend(self.hal, send.address as usize, send.len as usize)
        };
        let (len, generation, offset) = (send.len, send.generation, offset as u64);
        let (context, tag, flags) = (send.context, send.tag, send.flags);
        link.put_offer(context, tag, Offer { len, id, generation, place, offset });
        link.lanes.health()?;
        if flags.contains(Flags::BUFFERED) {
            self.detach(peer, id);
        }
        Ok(())
    }

    fn detach(&mut self, peer: u8, id: u16) {
        let link = &mut self.links[peer];
        link.sends[id].flags |= Flags::DETACHED;
        link.sends[id].scope = 0;
        link.detached += 1;
        self.pending -= 1;
    }

    /// Ends a send if the receiver has given its verdict.
    #[inline]
    pub(super) fn settle(&mut self, peer: u8, id: u16) {
        let link = &self.links[peer];
        let send = &link.sends[id];
        if send.stage != Stage::Moving {
            return;
        }
        let word = link.lanes.load(Layout::<C>::outcome(id));
        let outcome = word & 0xff;
        if word >> 8 != u32::from(send.generation) || outcome == 0 {
            return;
        }
        // The receiver has read the bytes before they are used again.
        self.hal.fence(Fence::Acquire);
        let obeyed = outcome == lane::DROPPED && send.flags.contains(Flags::MARKED);
        match check(outcome == lane::DELIVERED || obeyed, Fault::BadOutcome) {
            Ok(()) => self.end_send(peer, id, if obeyed { Stage::Cancelled } else { Stage::Done }),
            Err(fault) => self.lose(peer, fault),
        }
    }

    /// Records a send's end. If nobody will ask for it, the ID is freed.
    #[inline]
    pub(super) fn end_send(&mut self, peer: u8, id: u16, stage: Stage) {
        let sends = &mut self.links[peer].sends;
        if core::mem::replace(&mut sends[id].stage, stage) == Stage::Queued {
            sends.dequeue(id);
        }
        if sends[id].flags.intersects(Flags::BUFFERED | Flags::DETACHED) {
            self.free_id(peer, id);
        }
    }

    #[inline]
    pub fn free_id(&mut self, peer: u8, id: u16) {
        let link = &mut self.links[peer];
        let send = &mut link.sends[id];
        let flags = core::mem::replace(&mut send.flags, Flags::empty());
        let stage = core::mem::replace(&mut send.stage, Stage::Vacant);
        if flags.contains(Flags::MARKED) && stage != Stage::Lost && link.is_up() {
            link.lanes.store(Layout::<C>::mark(id), 0);
        }
        link.sends.give(id);
        if flags.contains(Flags::DETACHED) {
            link.detached -= 1;
        } else {
            self.pending -= 1;
        }
    }

    #[inline]
    pub(super) fn send_is_finished(&mut self, peer: u8, id: u16) -> bool {
        let send = &self.links[peer].sends[id];
        if send.stage == Stage::Moving && send.flags.contains(Flags::STAGED) {
            return true;
        }
        self.settle(peer, id);
        self.links[peer].sends[id].stage >= Stage::Done
    }

    /// Lets go of a send, withdrawing it if it is unfinished, and gives the stage it ended at.
    #[inline]
    pub(super) fn finish_send(&mut self, peer: u8, id: u16) -> Stage {
        let send = &self.links[peer].sends[id];
        let stage = send.stage;
        if stage != Stage::Moving {
            self.end_send(peer, id, stage);
            self.free_id(peer, id);
            return stage;
        }
        let staged = send.flags.contains(Flags::STAGED);
        self.detach(peer, id);
        if staged {
            return Stage::Done;
        }
        // The ID stays taken until the receiver has seen the mark.
        self.links[peer].sends[id].flags |= Flags::GONE;
        self.mark(peer, id, lane::GONE);
        Stage::Moving
    }

    /// Asks for a send back. One that has left ends when the receiver answers.
    pub fn cancel_send(&mut self, peer: u8, id: u16) {
        if self.send_is_finished(peer, id) {
            return;
        }
        let send = &self.links[peer].sends[id];
        if send.stage != Stage::Moving {
            self.end_send(peer, id, Stage::Cancelled);
        } else if !send.flags.contains(Flags::MARKED) {
            self.mark(peer, id, lane::CANCEL);
        }
    }

    #[cold]
    fn mark(&mut self, peer: u8, id: u16, mark: u32) {
        let link = &mut self.links[peer];
        link.sends[id].flags |= Flags::MARKED;
        link.lanes.store(Layout::<C>::mark(id), mark);
        // The mark lands before the notice, and before the buffer's next contents.
        self.hal.fence(Fence::Release);
        link.notices_made = link.notices_made.wrapping_add(1);
        link.lanes.store(Layout::<C>::NOTICES, link.notices_made.into());
        link.lanes.ring();
        let landed = link.lanes.health();
        self.guard(peer, landed);
    }
}

/// The place and offset at which peers can fetch these bytes of this rank's, made visible to them.
#[inline(always)]
pub(super) fn lend<H: Hal>(hal: &H, address: usize, len: usize) -> (u8, usize) {
    for place in Offer::FIRST_REGION..u8::MAX {
        let Some(region) = hal.region(hal.rank(), (place - Offer::FIRST_REGION).into()) else {
            break;
        };
        let offset = address.wrapping_sub(region.base);
        if offset <= region.len && len <= region.len - offset {
            hal.clean(address, len);
            return (place, offset);
        }
    }
    (Offer::NOWHERE, 0)
}
