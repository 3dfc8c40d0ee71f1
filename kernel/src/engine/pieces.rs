//! Moving a message that its receiver cannot reach, a piece at a time through the lane.
//!
//! A receiver has one ask outstanding with each peer, and only for a matched message. It never
//! replaces an ask that is unanswered, so every ask gets an answer, if only a refusal.

use moc_hal::{Fence, Hal};

use super::fetch::Pace;
use super::link::NOBODY;
use super::{Engine, Flags, Kind, Link, Stage, Ticket};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Fault, check};
use crate::wire::lane::{self, Layout};

impl<C: Config, H: Hal> Link<C, H> {
    /// The peer's answer to this rank's ask, if it has come: whether it wrote the piece.
    #[inline]
    fn answer(&self) -> Option<bool> {
        let given = self.lanes.load(Layout::<C>::GIVEN);
        (given as u8 == self.ask_serial).then_some(given & lane::REFUSED == 0)
    }

    fn ask(&mut self, receive: u16, id: u16, offset: u32) {
        (self.ask_serial, self.asking, self.asker) =
            (self.ask_serial.wrapping_add(1), true, receive);
        self.lanes.store(Layout::<C>::ASK_OFFSET, offset);
        // That also frees the piece buffer, which has been read.
        self.lanes.hal.fence(Fence::Release);
        self.lanes.store(Layout::<C>::ASK, u32::from(self.ask_serial) << 16 | u32::from(id));
        self.lanes.ring();
    }

    /// The serial number and the message ID of the peer's ask, if it is unanswered.
    #[inline]
    fn open_ask(&self) -> Option<(u8, u16)> {
        let ask = self.lanes.load(Layout::<C>::ASK);
        ((ask >> 16) as u8 != self.given_serial).then_some(((ask >> 16) as u8, ask as u16))
    }

    fn give(&mut self, serial: u8, refusal: u32) {
        self.given_serial = serial;
        self.lanes.hal.fence(Fence::Release);
        self.lanes.store(Layout::<C>::GIVEN, u32::from(serial) | refusal);
        self.lanes.ring();
    }
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Takes the piece that a receive asked for, or asks for its next.
    pub(super) fn fetch_piece(&mut self, index: u16, id: u16, end: u32, present: bool) -> Pace {
        let receive = &mut self.receives[index];
        let link = &mut self.links[receive.peer];
        if link.mark_of(receive.arrival) == lane::GONE {
            return Pace::Gone;
        }
        if link.asking {
            let Some(written) = link.answer() else { return Pace::Stalled };
            let ours = link.asker == index;
            if link.asker != NOBODY && (!ours || (written && !present)) {
                return Pace::Stalled;
            }
            self.hal.fence(Fence::Acquire);
            (link.asking, link.asker) = (false, NOBODY);
            if ours && !written {
                return Pace::Yielded;
            }
            if ours {
                let len = ((end - receive.done) as usize).min(C::PIECE);
                let (buffer, at) = (receive.buffer(), receive.done as usize);
                // SAFETY: the record is present, and the length fits it and the piece buffer.
                unsafe { link.lanes.read(Layout::<C>::PIECE, buffer, at, len) };
                receive.done += len as u32;
                if receive.done == end {
                    return Pace::Onward;
                }
            }
        }
        link.ask(index, id, receive.done);
        Pace::Yielded
    }

    /// Answers the peer's ask for a piece, and says whether it did.
    #[inline]
    pub(super) fn answer_ask(&mut self, peer: u8) -> Result<bool, Fault> {
        let Some((serial, id)) = self.links[peer].open_ask() else { return Ok(false) };
        check(usize::from(id) < C::Ids::N, Fault::BadId)?;
        let present = self.is_present(Ticket::send(peer, id), self.links[peer].sends[id].flags);
        let link = &mut self.links[peer];
        self.hal.fence(Fence::Acquire);
        let offset = link.lanes.load(Layout::<C>::ASK_OFFSET);
        let send = &link.sends[id];
        // An ask can outlive its message, so one that fits no send is no fault.
        let lent =
            send.stage == Stage::Moving && !send.flags.intersects(Flags::STAGED | Flags::GONE);
        if check(lent && offset < send.len, Fault::BadRange).is_err() {
            link.give(serial, lane::REFUSED);
            return Ok(true);
        }
        if present {
            let (buffer, len) = (send.buffer(), ((send.len - offset) as usize).min(C::PIECE));
            // SAFETY: the record is present, and the range fits it and the piece buffer.
            unsafe { link.lanes.write(Layout::<C>::PIECE, buffer, offset as usize, len) };
            link.give(serial, 0);
        }
        Ok(present)
    }

    /// The serial number of the exchange that holds up `ticket`, if it waits for another future
    /// to be polled.
    fn clog(&self, ticket: Ticket) -> Option<u8> {
        match ticket.kind {
            Kind::Sent => None,
            Kind::Send => {
                let link = &self.links[ticket.peer];
                let send = &link.sends[ticket.index];
                let lent = send.stage == Stage::Moving && !send.flags.contains(Flags::DETACHED);
                let (serial, id) = link.open_ask().filter(|_| lent)?;
                let other = id != ticket.index && usize::from(id) < C::Ids::N;
                (other && link.sends[id].flags.contains(Flags::POLLED)).then_some(serial)
            }
            Kind::Receive => {
                let receive = &self.receives[ticket.index];
                if receive.stage != Stage::Moving || self.is_fetching_alone(ticket.index) {
                    return None;
                }
                let link = &self.links[receive.peer];
                let other = link.asker != NOBODY && link.asker != ticket.index;
                let idle = other && self.receives[link.asker].flags.contains(Flags::POLLED);
                (idle && link.answer().is_some()).then_some(link.ask_serial)
            }
        }
    }

    /// Takes the piece buffer from the future that [`clog`](Self::clog) found. That future loses
    /// only its place: its piece is asked for again.
    fn overtake(&mut self, ticket: Ticket, serial: u8) {
        if ticket.kind == Kind::Send {
            return self.links[ticket.peer].give(serial, lane::REFUSED);
        }
        let receive = &self.receives[ticket.index];
        if let Some(id) = Link::<C, H>::id_of(receive.arrival) {
            self.links[receive.peer].ask(ticket.index, id, receive.done);
        }
    }

    /// Does the work that needs a future's buffer, and says whether to poll that future again.
    ///
    /// A future that holds it up gets one turn of the executor, which `patience` remembers, and is
    /// then overtaken. So not even a leaked future blocks the line.
    pub fn attend(&mut self, ticket: Ticket, patience: &mut Option<u8>) -> bool {
        self.unclog = Some(Self::unclog_all);
        self.present = ticket;
        let moved = match ticket.kind {
            Kind::Sent => false,
            Kind::Send => self.step(ticket.peer),
            Kind::Receive => self.fetch_all(),
        };
        self.present = Ticket::SENT;
        let clog = self.clog(ticket);
        if let Some(serial) = core::mem::replace(patience, clog).filter(|seen| clog == Some(*seen))
        {
            self.overtake(ticket, serial);
        }
        moved || clog.is_some()
    }

    /// Before a blocking call sleeps: no future runs meanwhile, so all others overtake them.
    fn unclog_all(&mut self) {
        let mut next = self.next_request(None);
        while let Some((ticket, flags, _)) = next {
            if let Some(serial) = self.clog(ticket).filter(|_| !flags.contains(Flags::POLLED)) {
                self.overtake(ticket, serial);
            }
            next = self.next_request(Some(ticket));
        }
    }
}
