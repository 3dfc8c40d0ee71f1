//! Moving a message that its receiver cannot reach, a piece at a time through the lane.
//!
//! A receiver has one ask outstanding with each peer, and only for a matched message. It never
//! replaces an ask that is unanswered, so every ask gets an answer, if only a refusal.

use moc_hal::{Fence, Hal};

use super::fetch::{Pace, Turn};
use super::records::Record;
use super::{Flags, Link, Stage, Ticket};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Fault, check};
use crate::wire::lane::{self, Layout};

/// The asks for pieces on one link, both ways.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Asks {
    /// The arrival that this rank's last ask is for. Only offers come in pieces, and their indices
    /// follow those of small messages, so 0 says that nobody waits for the answer.
    pub(super) asker: u16,
    /// Whether its receive belongs to a future.
    pub(super) is_polled: bool,
    /// The serial number of that ask.
    pub(super) serial: u8,
    /// The serial number of the peer's last ask that was answered.
    given: u8,
}

impl Asks {
    pub const NONE: Self = Self { asker: 0, is_polled: false, serial: 0, given: 0 };

    /// Frees the piece buffer, if it is held for this arrival.
    #[inline(always)]
    pub fn forget(&mut self, arrival: u16) {
        if self.asker == arrival {
            self.asker = 0;
        }
    }
}

impl<C: Config, H: Hal> Link<C, H> {
    /// The peer's answer to this rank's last ask, if it has come: whether it wrote the piece. A
    /// new lane reads as if an ask had been answered.
    #[inline(always)]
    pub(super) fn answer(&self) -> Option<bool> {
        let given = self.lanes.load(Layout::<C>::GIVEN);
        (given as u8 == self.asks.serial).then_some(given & lane::REFUSED == 0)
    }

    /// Asks for the next piece of the peer's send `id`, for a receive with these flags.
    #[inline(always)]
    pub(super) fn ask(&mut self, receive: &Record, id: usize, flags: Flags) {
        let serial = self.asks.serial.wrapping_add(1);
        (self.asks.serial, self.asks.asker) = (serial, receive.entry);
        self.asks.is_polled = flags.contains(Flags::POLLED);
        self.lanes.store(Layout::<C>::ASK_OFFSET, receive.done);
        // That also frees the piece buffer, which has been read.
        self.lanes.announce(Layout::<C>::ASK, u32::from(serial) << 16 | id as u32);
    }

    /// The serial number and the message ID of the peer's ask, if it is unanswered.
    #[inline]
    pub(super) fn open_ask(&self) -> Option<(u8, usize)> {
        let ask = self.lanes.load(Layout::<C>::ASK);
        let serial = (ask >> 16) as u8;
        (serial != self.asks.given).then_some((serial, usize::from(ask as u16)))
    }

    #[inline(always)]
    pub(super) fn give(&mut self, serial: u8, refusal: u32) {
        self.asks.given = serial;
        self.lanes.announce(Layout::<C>::GIVEN, u32::from(serial) | refusal);
    }

    /// Takes the piece that a receive asked for, or asks for its next.
    ///
    /// # Safety
    ///
    /// If the receive is present, its buffer is valid for writes up to `end`.
    #[inline(always)]
    pub(super) unsafe fn fetch_piece(
        &mut self,
        receive: &mut Record,
        id: usize,
        end: u32,
        turn: Turn,
    ) -> Pace {
        if self.lanes.load(Layout::<C>::mark(id)) == lane::GONE {
            return Pace::Gone;
        }
        let Some(written) = self.answer() else { return Pace::Stalled };
        let ours = self.asks.asker == receive.entry;
        if if ours { written && !turn.present } else { self.asks.asker != 0 } {
            return Pace::Stalled;
        }
        self.lanes.hal.fence(Fence::Acquire);
        if ours {
            self.asks.asker = 0;
            if !written {
                return Pace::Moved;
            }
            let len = ((end - receive.done) as usize).min(C::PIECE);
            let (buffer, at) = (receive.buffer(turn.flags), receive.done as usize);
            // SAFETY: the record is present, and the length fits it and the piece buffer.
            unsafe { self.lanes.read_piece(buffer, at, len) };
            receive.done += len as u32;
            if receive.done == end {
                return Pace::Moved;
            }
        }
        self.ask(receive, id, turn.flags);
        Pace::Moved
    }

    /// Answers the peer's ask for a piece, and says whether it did. Only requests have a list or a
    /// future for a buffer, so `possible` lets a caller rule those flags out.
    #[inline(always)]
    pub(super) fn answer_ask(&mut self, possible: Flags, present: Ticket) -> Result<bool, Fault> {
        let Some((serial, id)) = self.open_ask() else { return Ok(false) };
        check(id < C::Ids::N, Fault::BadId)?;
        self.lanes.hal.fence(Fence::Acquire);
        let offset = self.lanes.load(Layout::<C>::ASK_OFFSET);
        let send = &self.sends[id];
        let flags = send.flags & possible;
        // An ask can outlive its message, so one that fits no send is no fault.
        let lent =
            send.stage == Stage::Moving && !send.flags.intersects(Flags::STAGED | Flags::DETACHED);
        let mut refusal = lane::REFUSED;
        if check(lent && offset < send.len, Fault::BadRange).is_ok() {
            if flags.contains(Flags::POLLED) && present != Ticket::send(self.lanes.peer, id) {
                return Ok(false);
            }
            let (buffer, len) = (send.buffer(flags), ((send.len - offset) as usize).min(C::PIECE));
            // SAFETY: the record is present, and the range fits it and the piece buffer.
            unsafe { self.lanes.write(Layout::<C>::PIECE, buffer, offset as usize, len) };
            refusal = 0;
        }
        self.give(serial, refusal);
        Ok(true)
    }
}
