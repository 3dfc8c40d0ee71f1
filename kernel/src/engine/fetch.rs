//! Bringing a matched message into its receive's buffer.

use moc_hal::{Channel, Dma, DmaState, Fence, Hal, Reach};

use super::records::Record;
use super::{Flags, Link, Stage};
use crate::bus::{self, Fetched, Unreached};
use crate::config::Config;
use crate::error::Fault;
use crate::wire::lane;

/// The get on the bulk channel. Its receive has [`Flags::BULK`].
pub(crate) struct Bulk {
    /// Its length, or 0 if the channel is free.
    len: u32,
}

impl Bulk {
    #[inline(always)]
    pub fn is_free(&self) -> bool {
        self.len == 0
    }

    /// Stops the get, if it is this receive's.
    #[inline(always)]
    pub(super) fn stop<H: Hal>(&mut self, hal: &H, receive: &mut Record) {
        if let Some(dma) = hal.dma().filter(|_| receive.has_bulk()) {
            dma.stop(Channel::Bulk);
            self.end(hal, receive);
        }
    }

    /// Frees the channel, whose get for `receive` has ended, and gives the length of that.
    #[inline(always)]
    fn end<H: Hal>(&mut self, hal: &H, receive: &mut Record) -> usize {
        let len = core::mem::take(&mut self.len) as usize;
        receive.flags -= Flags::BULK;
        // SAFETY: these are the bytes of the transfer that has just ended.
        unsafe { bus::end_bulk(hal, receive.address.wrapping_add(receive.done as usize), len) };
        len
    }
}

/// The terms of one try at a fetch.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// The receive's. A caller that knows them lets the compiler drop the other cases.
    pub flags: Flags,
    /// Whether its buffer may be touched now.
    pub present: bool,
    /// This rank's incarnation.
    pub ours: u32,
}

/// How far one try at a fetch got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Nothing can be done until something else happens.
    Stalled,
    /// Something was done. If that was not all, others go first now.
    Moved,
    /// The sender has taken the bytes back.
    Gone,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// Whether the bytes just fetched for the peer's send `id` were still its message.
    #[inline(always)]
    pub fn confirm(&self, id: usize, ours: u32) -> Result<bool, Fault> {
        self.lanes.hal.fence(Fence::Acquire);
        let gone = self.lanes.load(lane::Layout::<C>::mark(id)) == lane::GONE;
        // A peer whose DMA has failed can change no word of its lane, only its own header.
        if C::SHORT_WAYS { self.read_header(ours) } else { self.check_header(ours) }?;
        Ok(!gone)
    }

    /// Advances a matched receive, perhaps to its end, and says whether anything moved.
    ///
    /// # Safety
    ///
    /// If the receive is present, its buffer is valid for writes until it leaves
    /// [`Stage::Moving`], [`stop_fetching`](Self::stop_fetching) is called, or a future's poll ends.
    #[inline(always)]
    pub(super) unsafe fn fetch(
        &mut self,
        receive: &mut Record,
        turn: Turn,
        bulk: &mut Bulk,
        budget: &mut usize,
    ) -> Result<bool, Fault> {
        let index = usize::from(receive.entry);
        let (len, id) = (self.arrivals[index].len, Self::id_of(index));
        let end = len.min(receive.len);
        // SAFETY: the caller's promise, and `end` is within the buffer and the message.
        let pace = unsafe {
            match id {
                _ if receive.done >= end => Pace::Stalled,
                Some(id) if self.arrivals[index].reach.is_empty() => {
                    self.fetch_piece(receive, id, end, turn)
                }
                _ if !turn.present => Pace::Stalled,
                Some(_) => self.fetch_direct(receive, end, turn.flags, bulk, budget)?,
                None => self.fetch_cell(receive, end, turn.flags),
            }
        };
        let mut intact = pace != Pace::Gone;
        // A future consumes its message only in its own poll, so that dropping it loses nothing.
        if intact && (receive.done < end || !turn.present) {
            return self.lanes.health().map(|()| pace == Pace::Moved);
        }
        if let Some(id) = id {
            intact &= self.confirm(id, turn.ours)?;
        }
        self.stop_fetching(receive, bulk);
        if intact && turn.flags.contains(Flags::VIEWING) {
            receive.stage = Stage::Holding;
            return Ok(true);
        }
        (receive.stage, receive.done) = (if intact { Stage::Done } else { Stage::Withdrawn }, len);
        self.consume(index, if intact { lane::DELIVERED } else { lane::DROPPED });
        Ok(true)
    }

    /// [`fetch`](Self::fetch) for the lone way.
    ///
    /// # Safety
    ///
    /// As for that, and the buffer is no list.
    #[inline(never)]
    pub(super) unsafe fn fetch_alone(
        &mut self,
        receive: &mut Record,
        bulk: &mut Bulk,
        ours: u32,
    ) -> Result<bool, Fault> {
        let turn = Turn { flags: Flags::empty(), present: true, ours };
        // SAFETY: the caller's promise.
        unsafe { self.fetch(receive, turn, bulk, &mut { C::STEP_BYTES }) }
    }

    #[inline(always)]
    unsafe fn fetch_cell(&self, receive: &mut Record, end: u32, flags: Flags) -> Pace {
        let cell = self.cells[receive.entry].as_slice().as_ptr().cast::<u8>();
        let (done, len) = (receive.done as usize, (end - receive.done) as usize);
        // SAFETY: the record is present, and `end` is within its buffer and the cell's message.
        unsafe {
            receive.buffer(flags).runs(
                done,
                len,
                #[inline(always)]
                |before, run, len| {
                    if C::SHORT_WAYS {
                        return run.copy_from_nonoverlapping(cell.add(done + before), len);
                    }
                    // Written so that the compiler links no `memcpy` for these few bytes.
                    for at in 0..len {
                        run.add(at).write_volatile(*cell.add(done + before + at));
                    }
                },
            );
        }
        receive.done = end;
        Pace::Moved
    }

    #[inline(always)]
    unsafe fn fetch_direct(
        &mut self,
        receive: &mut Record,
        end: u32,
        flags: Flags,
        bulk: &mut Bulk,
        budget: &mut usize,
    ) -> Result<Pace, Fault> {
        let mut pace = Pace::Stalled;
        // SAFETY: the caller's promise.
        while unsafe { self.fetch_part(receive, end, flags, bulk, budget) }? {
            pace = Pace::Moved;
            let is_reached = !self.arrivals[receive.entry].reach.is_empty();
            // The CPU alone uses up the message or the budget in one part.
            if self.lanes.hal.dma().is_none() || receive.done == end || !is_reached {
                break;
            }
        }
        Ok(if *budget == 0 && !receive.has_bulk() { Pace::Moved } else { pace })
    }

    /// Copies a part of the message, or starts or ends its transfer, and says whether it did.
    #[inline(always)]
    unsafe fn fetch_part(
        &mut self,
        receive: &mut Record,
        end: u32,
        flags: Flags,
        bulk: &mut Bulk,
        budget: &mut usize,
    ) -> Result<bool, Fault> {
        let (hal, arrival) = (self.lanes.hal, &mut self.arrivals[receive.entry]);
        let (done, polled) = (receive.done as usize, flags.contains(Flags::POLLED));
        let (from, into) = (arrival.from.wrapping_add(done), receive.address.wrapping_add(done));
        let (mut len, staged) = (end as usize - done, arrival.staged);
        let bus = self.lanes.bus_with(arrival.reach);
        let fetched = if let Some(dma) = hal.dma().filter(|_| receive.has_bulk()) {
            let state = dma.poll(Channel::Bulk);
            if state == DmaState::Busy {
                // A future's buffer is valid only during its poll, so that waits for the engine.
                return Ok(polled);
            }
            let len = bulk.end(hal, receive);
            if state == DmaState::Done { Ok(Fetched::Copied(len)) } else { Err(Unreached) }
        } else if *budget == 0 {
            return Ok(false);
        } else if !flags.contains(Flags::LISTED) {
            len = if polled { len.min(*budget) } else { len };
            // SAFETY: the offer was checked against the peer's memory, the record is present, and
            // `stop_fetching` ends the transfer before the buffer is released.
            unsafe { bus.fetch(from, into, len, *budget, bulk.is_free()) }
        } else if bus.by_cpu() || staged {
            let (len, mut result) = (len.min(*budget), Ok(()));
            // SAFETY: the offer was checked against the peer's memory, and the record is present.
            unsafe {
                receive.buffer(flags).runs(done, len, |before, run, len| {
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
                *budget -= len.min(*budget);
            }
            Ok(Fetched::Started(len)) => {
                (bulk.len, receive.flags) = (len as u32, receive.flags | Flags::BULK);
            }
            Ok(Fetched::Later) => return Ok(false),
            Err(Unreached) if staged => return Err(Fault::Dma),
            Err(Unreached) => arrival.reach = Reach::empty(),
        }
        Ok(true)
    }

    /// Takes back the DMA channel and the piece buffer from a receive that is done fetching.
    #[inline]
    pub(super) fn stop_fetching(&mut self, receive: &mut Record, bulk: &mut Bulk) {
        bulk.stop(self.lanes.hal, receive);
        self.asks.forget(receive.entry);
    }
}
