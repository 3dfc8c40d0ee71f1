//! A future's buffer may be touched only during its poll, so an idle one can hold a link's piece
//! buffer. This takes that from it.

use moc_hal::Hal;

use super::{Engine, Flags, Kind, Link, Stage, Ticket};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::wire::lane;

impl<C: Config, H: Hal> Engine<C, H> {
    /// The serial number of the exchange that holds up `ticket`, if it waits for another future
    /// to be polled.
    fn clog(&self, ticket: Ticket) -> Option<u8> {
        match ticket.kind {
            Kind::Sent => None,
            Kind::Send => {
                let link = &self.links[ticket.peer];
                let send = &link.sends[ticket.index()];
                let lent = send.stage == Stage::Moving && !send.flags.contains(Flags::DETACHED);
                let (serial, id) = link.open_ask().filter(|_| lent)?;
                let other = id != ticket.index() && id < C::Ids::N;
                (other && link.sends[id].flags.contains(Flags::POLLED)).then_some(serial)
            }
            Kind::Receive => {
                let receive = &self.receives[ticket.index()];
                if receive.stage != Stage::Moving || self.is_fetching_alone(ticket.index()) {
                    return None;
                }
                let link = &self.links[receive.peer];
                let other = link.asks.asker != 0 && link.asks.asker != receive.entry;
                (other && link.asks.is_polled && link.answer().is_some())
                    .then_some(link.asks.serial)
            }
        }
    }

    /// Takes the piece buffer from the future that [`clog`](Self::clog) found. That future loses
    /// only its place: its piece is asked for again.
    fn overtake(&mut self, ticket: Ticket, serial: u8) {
        if ticket.kind == Kind::Send {
            return self.links[ticket.peer].give(serial, lane::REFUSED);
        }
        let receive = &self.receives[ticket.index()];
        if let Some(id) = Link::<C, H>::id_of(receive.entry.into()) {
            self.links[receive.peer].ask(receive, id, receive.flags);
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
