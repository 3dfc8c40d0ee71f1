//! Sends whose bytes are copied to the arena, so that their buffers are free at once.

use moc_hal::{Event, Hal, Table};

use super::ids::IDS_KEPT_FREE;
use super::{Call, Engine, Flags, Stage, Ticket};
use crate::bmalloc::Arena;
use crate::bus::{Bus, trace};
use crate::capacity::sealed::Storage;
use crate::config::Config;
use crate::error::Error;
use crate::names::Rank;
use crate::wire::{self, lane::Layout};

impl<C: Config, H: Hal> Engine<C, H> {
    /// Finds room in the arena for a send, and gives its address.
    #[inline(always)]
    fn allocate(&mut self, peer: u8, id: usize) -> Result<usize, Table> {
        if self.links[peer].sends.free() < IDS_KEPT_FREE {
            return Err(Table::Ids);
        }
        let (mut position, mut kept) = (0, 0);
        while let Some(block) = C::Blocks::view(&mut self.blocks).get(position).copied() {
            self.settle(block.peer, block.id.into());
            // An ID that was freed and taken again is not yet staged, so its old block goes too.
            let is_live = self.links[block.peer].sends[block.id].flags.contains(Flags::STAGED);
            if let Some(place) = C::Blocks::view(&mut self.blocks).get_mut(kept).filter(|_| is_live)
            {
                (*place, kept) = (block, kept + 1);
            }
            position += 1;
        }
        let blocks = C::Blocks::view(&mut self.blocks);
        blocks.truncate(kept);
        let shared = self.hal.ranks() > 2;
        let mut arena = Arena { blocks, len: C::ARENA, align: C::LINE.max(16), shared };
        let send = &mut self.links[peer].sends[id];
        let offset = arena.allocate(peer, id as u16, send.len as usize).ok_or(Table::Arena)?;
        trace(self.hal, || Event::Level {
            table: Table::Arena,
            used: arena.used(),
            capacity: C::ARENA,
        });
        let offset = wire::arena_offset::<C>(self.hal.ranks()) + offset;
        (send.address, send.flags) = (offset as *mut u8, send.flags | Flags::STAGED);
        Ok(self.hal.window(self.hal.rank()).base + offset)
    }

    /// Copies a send's bytes to the arena.
    ///
    /// # Safety
    ///
    /// The record's buffer is valid.
    #[inline(never)]
    pub(super) unsafe fn stage(&mut self, peer: u8, id: usize) -> Result<(), Table> {
        let send = &self.links[peer].sends[id];
        let buffer = send.buffer(send.flags);
        let to = self.allocate(peer, id)?;
        let own = Bus { hal: self.hal, peer: self.hal.rank(), reach: moc_hal::Reach::CPU };
        // SAFETY: the caller's promise; the block is aligned, long enough and in this rank's arena.
        // A copy by the CPU cannot fail.
        let _ = unsafe { own.put_buffer(to, buffer, 0, buffer.len) };
        Ok(())
    }

    /// Stages a standard send that is about to leave, if it is of medium size. Without room in the
    /// arena, the receiver fetches from the buffer instead. Says whether the link is still up, for
    /// looking for room may show the peer to be lost.
    ///
    /// # Safety
    ///
    /// The record's buffer is valid.
    #[inline(always)]
    pub(super) unsafe fn stage_if_medium(&mut self, peer: u8, id: usize) -> bool {
        if C::STAGED == 0 || self.links[peer].sends[id].len as usize > C::STAGED {
            return true;
        }
        // SAFETY: the caller's promise.
        let _ = unsafe { self.stage(peer, id) };
        self.links[peer].is_up()
    }

    /// Starts a send that needs neither its buffer nor a ticket afterwards.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    pub unsafe fn start_buffered(&mut self, call: &Call) -> Result<Ticket, Error> {
        if call.buffer.len > C::ARENA.max(Layout::<C>::INLINE) {
            return Err(Error::TooLong);
        }
        // SAFETY: the caller's promise.
        let Some(id) = unsafe { self.prepare_send(call) }? else { return Ok(Ticket::SENT) };
        // SAFETY: the caller's promise.
        if let Err(table) = unsafe { self.stage(call.peer, id) } {
            self.free_id(call.peer, id);
            return Err(self.full(table));
        }
        self.launch_buffered(call.peer, id).map(|()| Ticket::SENT)
    }

    /// [`start_buffered`](Self::start_buffered) with interrupts masked, so it copies no other
    /// send's bytes. Behind such a send it only queues, and leaves the rest to that one's owner.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid, and fits an envelope.
    pub unsafe fn start_masked(&mut self, call: &Call) -> Result<(), Error> {
        let (peer, sends) = (call.peer, &mut self.links[call.peer].sends);
        let mut cursor = sends.cursor();
        loop {
            match cursor.next(sends) {
                // SAFETY: the caller's promise.
                None => return unsafe { self.start_buffered(call) }.map(drop),
                Some(id) if sends[id].flags.contains(Flags::STAGED) => {}
                Some(_) => break,
            }
        }
        let id = self.take_id(call)?;
        // SAFETY: the caller's promise.
        if let Err(table) = unsafe { self.stage(peer, id) } {
            self.free_id(peer, id);
            return Err(self.full(table));
        }
        let sends = &mut self.links[peer].sends;
        // Looking for room may have shown the peer to be lost.
        if sends[id].stage != Stage::New {
            return self.launch_buffered(peer, id);
        }
        (sends[id].stage, sends[id].flags) = (Stage::Queued, sends[id].flags | Flags::BUFFERED);
        sends.enqueue(id);
        Ok(())
    }

    /// Lets a staged send go its own way.
    pub fn launch_buffered(&mut self, peer: u8, id: usize) -> Result<(), Error> {
        let send = &mut self.links[peer].sends[id];
        if send.stage != Stage::New {
            self.free_id(peer, id);
            return Err(self.links[peer].loss());
        }
        send.flags |= Flags::BUFFERED;
        self.launch(peer, id);
        self.require_link(peer)
    }

    /// A buffered send that leaves at once, or not at all.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    pub unsafe fn try_send(&mut self, call: &Call) -> Result<(), Error> {
        self.require_slot(call.peer)?;
        // SAFETY: the caller's promise.
        unsafe { self.start_buffered(call) }.map(drop)
    }

    /// Fails unless the next envelope to the peer can leave at once.
    pub fn require_slot(&mut self, peer: u8) -> Result<(), Error> {
        self.require_link(peer)?;
        if !self.links[peer].is_up() {
            return Err(match self.explain(peer, Stage::New) {
                Error::TimedOut => Error::PeerAbsent { peer: Rank(peer) },
                refusal => refusal,
            });
        }
        // Room that comes just after the backlog was tried belongs to the backlog.
        let room = self.send_backlog(peer).and_then(|_| {
            let link = &mut self.links[peer];
            Ok(link.sends.first().is_none() && link.has_room()?)
        });
        if self.guard(peer, room) {
            return Ok(());
        }
        self.require_link(peer).and(Err(Error::Full(Table::Envelopes)))
    }

    /// Starts a send for a future. One that a blocking call would not wait for is staged now,
    /// since the buffer may be out of reach when its turn comes.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid now and whenever the ticket is present.
    pub unsafe fn start_polled_send(&mut self, call: &Call) -> Result<Ticket, Error> {
        // SAFETY: the caller's promise.
        let Some(id) = unsafe { self.prepare_send(call) }? else { return Ok(Ticket::SENT) };
        if call.buffer.len <= C::STAGED.max(Layout::<C>::INLINE) {
            // Without room in the arena, it goes in pieces instead.
            // SAFETY: the caller's promise.
            let _ = unsafe { self.stage(call.peer, id) };
        }
        Ok(self.launch(call.peer, id))
    }

    /// Takes an ID and a block of the call's length for the caller to fill, and gives both.
    pub fn reserve_block(&mut self, call: &Call) -> Result<(usize, usize), Error> {
        self.require_link(call.peer)?;
        let id = self.take_id(call)?;
        self.allocate(call.peer, id).map(|address| (id, address)).map_err(|table| {
            self.free_id(call.peer, id);
            self.full(table)
        })
    }

    /// Whether every send that nobody waits for has been received. Withdrawn ones do not count.
    pub fn is_flushed(&mut self) -> bool {
        (0..self.ranks()).all(|peer| {
            self.reclaim_ids(peer);
            let sends = &mut self.links[peer].sends;
            let unowned = |flags: Flags| flags.intersects(Flags::BUFFERED | Flags::DETACHED);
            sends.used() == 0
                || !sends
                    .entries()
                    .iter()
                    .any(|send| unowned(send.flags) && send.flags.contains(Flags::STAGED))
        })
    }
}
