//! Bringing a matched message into its receive's buffer.

use moc_hal::{Channel, Dma, DmaState, Fence, Hal, Reach};

use super::link::NOBODY;
use super::{Engine, Flags, Link, Stage, Ticket};
use crate::bus::{self, Fetched, Unreached};
use crate::config::Config;
use crate::error::Fault;
use crate::wire::lane;

/// The get on the bulk channel.
pub(super) struct Bulk {
    /// Its length, or 0 if the channel is free.
    len: u32,
    receive: u16,
}

/// How far one try at a fetch got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Try again now.
    Onward,
    /// Nothing can be done until something else happens.
    Stalled,
    /// Something was done, but others go first now.
    Yielded,
    /// The sender has taken the bytes back.
    Gone,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// Whether the bytes just fetched for the peer's send `id` were still its message.
    #[inline(always)]
    pub fn confirm(&self, id: u16, ours: u32) -> Result<bool, Fault> {
        self.lanes.hal.fence(Fence::Acquire);
        let gone = self.lanes.load(lane::Layout::<C>::mark(id)) == lane::GONE;
        // A peer whose DMA has failed can change no word of its lane, only its own header.
        if C::SHORT_WAYS { self.read_header(ours) } else { self.check_header(ours) }?;
        Ok(!gone)
    }
}

impl<C: Config, H: Hal> Engine<C, H> {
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
    pub(super) fn advance(&mut self, index: u16, budget: &mut usize) -> bool {
        let peer = self.receives[index].peer;
        let moved = self.fetch(peer, index, budget);
        self.guard(peer, moved) || moved.is_err()
    }

    /// Whether the buffer of a request with these flags may be touched now.
    #[inline(always)]
    pub(super) fn is_present(&self, ticket: Ticket, flags: Flags) -> bool {
        !flags.contains(Flags::POLLED) || self.present == ticket
    }

    #[inline(always)]
    fn fetch(&mut self, peer: u8, index: u16, budget: &mut usize) -> Result<bool, Fault> {
        let receive = &self.receives[index];
        let present = self.is_present(Ticket::receive(index), receive.flags);
        let arrival = receive.arrival;
        let len = self.links[peer].arrivals[arrival].len;
        let end = len.min(receive.capacity);
        let id = Link::<C, H>::id_of(arrival);
        let (mut pace, mut moved) = (Pace::Onward, false);
        while pace == Pace::Onward && self.receives[index].done < end {
            pace = match id {
                Some(id) if self.links[peer].arrivals[arrival].reach.is_empty() => {
                    self.fetch_piece(index, id, end, present)
                }
                _ if !present => Pace::Stalled,
                Some(_) => self.fetch_direct(index, end, budget)?,
                None => self.fetch_cell(index, end),
            };
            moved |= pace != Pace::Stalled;
        }
        // A future consumes its message only in its own poll, so that dropping it loses nothing.
        if pace != Pace::Gone && (pace != Pace::Onward || !present) {
            return self.links[peer].lanes.health().map(|()| moved);
        }
        let link = &mut self.links[peer];
        let intact =
            id.map_or(Ok(true), |id| link.confirm(id, self.incarnation))? && pace != Pace::Gone;
        if intact && self.receives[index].flags.contains(Flags::VIEWING) {
            self.stop_fetching(index);
            self.receives[index].stage = Stage::Holding;
            return Ok(true);
        }
        self.end_receive(index, if intact { Stage::Done } else { Stage::Withdrawn });
        self.receives[index].done = len;
        self.links[peer].consume(arrival, if intact { lane::DELIVERED } else { lane::DROPPED });
        Ok(true)
    }

    #[inline(always)]
    fn fetch_cell(&mut self, index: u16, end: u32) -> Pace {
        let receive = &mut self.receives[index];
        let cell = self.links[receive.peer].cells[receive.arrival].as_slice().as_ptr().cast::<u8>();
        let (done, len) = (receive.done as usize, (end - receive.done) as usize);
        // SAFETY: the record is present, and `end` is within its buffer and the cell's message.
        unsafe { receive.buffer().fill(done, cell.add(done), len) };
        receive.done = end;
        Pace::Onward
    }

    #[inline(always)]
    fn fetch_direct(&mut self, index: u16, end: u32, budget: &mut usize) -> Result<Pace, Fault> {
        let receive = &mut self.receives[index];
        let link = &mut self.links[receive.peer];
        let arrival = &mut link.arrivals[receive.arrival];
        let (done, polled) = (receive.done as usize, receive.flags.contains(Flags::POLLED));
        let (from, into) = (arrival.from.wrapping_add(done), receive.address.wrapping_add(done));
        let (mut len, staged) = (end as usize - done, arrival.staged);
        // Without an engine the CPU is the only way, and the compiler can drop the others.
        let usable = if self.hal.dma().is_some() { Reach::all() } else { Reach::CPU };
        let bus = link.lanes.bus_with(arrival.reach & usable);
        let fetched = if let Some(dma) = self.hal.dma().filter(|_| self.bulk.is_for(index)) {
            let state = dma.poll(Channel::Bulk);
            if state == DmaState::Busy {
                // A future's buffer is valid only during its poll, so that waits for the engine.
                return Ok(if polled { Pace::Onward } else { Pace::Stalled });
            }
            let len = core::mem::take(&mut self.bulk.len) as usize;
            // SAFETY: these are the bytes of the transfer that has just ended.
            unsafe { bus::end_bulk(self.hal, into, len) };
            if state == DmaState::Done { Ok(Fetched::Copied(len)) } else { Err(Unreached) }
        } else if *budget == 0 {
            return Ok(Pace::Yielded);
        } else if !receive.flags.contains(Flags::LISTED) {
            len = if polled { len.min(*budget) } else { len };
            // SAFETY: the offer was checked against the peer's memory, the record is present, and
            // `stop_fetching` ends the transfer before the buffer is released.
            unsafe { bus.fetch(from, into, len, *budget, self.bulk.is_free()) }
        } else if bus.by_cpu() || staged {
            let (len, mut result) = (len.min(*budget), Ok(()));
            // SAFETY: the offer was checked against the peer's memory, and the record is present.
            unsafe {
                receive.buffer().runs(done, len, |before, run, len| {
                    result = result.and_then(|()| bus.get(from + before, run, len));
                });
            }
            result.map(|()| Fetched::Copied(len))
        } else {
            // A transfer for each run would cost more than pieces do.
            Err(Unreached)
        };
        match fetched {
            Ok(Fetched::Copied(len)) => {
                receive.done += len as u32;
                *budget = budget.saturating_sub(len);
            }
            Ok(Fetched::Started(len)) => self.bulk = Bulk { len: len as u32, receive: index },
            Ok(Fetched::Later) => return Ok(Pace::Stalled),
            Err(Unreached) if staged => return Err(Fault::Dma),
            Err(Unreached) => link.arrivals[receive.arrival].reach = Reach::empty(),
        }
        Ok(Pace::Onward)
    }

    /// Takes back the DMA channel and the piece buffer from a receive that is done fetching.
    #[inline]
    pub(super) fn stop_fetching(&mut self, index: u16) {
        let receive = &self.receives[index];
        if let Some(dma) = self.hal.dma().filter(|_| self.bulk.is_for(index)) {
            dma.stop(Channel::Bulk);
            let (into, len) = (receive.address.wrapping_add(receive.done as usize), self.bulk.len);
            // SAFETY: these are the bytes of the transfer that has just been stopped.
            unsafe { bus::end_bulk(self.hal, into, len as usize) };
            self.bulk.len = 0;
        }
        let link = &mut self.links[receive.peer];
        if link.asker == index {
            link.asker = NOBODY;
        }
        self.fetching -= 1;
    }

    /// Has a viewing receive that holds its message fetch `len` bytes from `offset` to `into`. With
    /// `last`, it then consumes the message.
    ///
    /// # Safety
    ///
    /// `into` is valid for writes, and left alone, until the receive holds again or is finished.
    pub unsafe fn refetch(&mut self, index: u16, offset: u32, into: *mut u8, len: u32, last: bool) {
        let receive = &mut self.receives[index];
        if receive.stage == Stage::Holding {
            receive.address = into.wrapping_sub(offset as usize);
            (receive.done, receive.capacity, receive.stage) = (offset, offset + len, Stage::Moving);
            receive.flags.set(Flags::VIEWING, !last);
            self.fetching += 1;
            self.advance(index, &mut { C::STEP_BYTES });
        }
    }

    /// Stops a viewing receive's fetch, and releases the buffer of that.
    pub fn hold(&mut self, index: u16) {
        if self.receives[index].stage == Stage::Moving {
            self.stop_fetching(index);
            self.receives[index].stage = Stage::Holding;
        }
    }

    /// Whether a matched receive needs nothing more of its sender.
    pub fn is_fetching_alone(&self, index: u16) -> bool {
        let receive = &self.receives[index];
        receive.stage == Stage::Moving
            && (Link::<C, H>::id_of(receive.arrival).is_none()
                || !self.links[receive.peer].arrivals[receive.arrival].reach.is_empty())
    }
}

impl Bulk {
    #[inline(always)]
    pub fn is_free(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn is_for(&self, receive: u16) -> bool {
        self.len != 0 && self.receive == receive
    }
}
