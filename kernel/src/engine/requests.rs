//! Requests: sends and receives that go on by themselves, named by tickets.
//!
//! Progress reaches their code only through [`Requests`], so a program that makes blocking calls
//! alone does not link it.

use moc_hal::{Deadline, Hal};

use super::{Blocked, Engine, Flags, Kind, Round, Stage, Ticket};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::kernel::Kernel;
use crate::names::Status;

type HandOver<C, H> = unsafe fn(&Kernel<C, H>, &Blocked, Deadline) -> Result<(), Error>;

/// What the rest of the engine owes to requests.
pub(crate) struct Requests<C: Config, H: Hal + 'static> {
    /// Does a step's work on a link that is up.
    pub(super) serve: fn(&mut Engine<C, H>, u8) -> Result<bool, Fault>,
    pub(super) end_round: fn(&mut Engine<C, H>, Round) -> bool,
    /// Ends the backlog and the receives that name a lost peer.
    pub(super) abandon: fn(&mut Engine<C, H>, u8),
    pub(super) rematch: fn(&mut Engine<C, H>, u8, usize),
    /// Goes on with a blocking send as a request, which can wait in the backlog.
    pub hand_over: HandOver<C, H>,
}

impl<C: Config, H: Hal> Engine<C, H> {
    const REQUESTS: &'static Requests<C, H> = &Requests {
        serve: Self::serve,
        end_round: Self::end_round,
        abandon: Self::abandon,
        rematch: Self::rematch,
        hand_over: Kernel::send_in_backlog,
    };

    /// The code for requests, if there may be any. Built for speed, the calls are direct.
    #[inline(always)]
    pub fn requests(&self) -> Option<&'static Requests<C, H>> {
        if C::SHORT_WAYS { Some(Self::REQUESTS) } else { self.requests }
    }

    #[inline(always)]
    pub(super) fn expect_requests(&mut self) {
        if !C::SHORT_WAYS {
            self.requests = Some(Self::REQUESTS);
        }
    }

    #[inline]
    fn serve(&mut self, peer: u8) -> Result<bool, Fault> {
        let mut moved = false;
        if self.links[peer].sends.used() != 0 {
            moved = self.send_backlog(peer)?;
            moved |= self.links[peer].answer_ask(Flags::all(), self.present)?;
        }
        Ok(moved | self.drain(peer)?)
    }

    #[inline]
    fn end_round(&mut self, round: Round) -> bool {
        let moved = self.fetch_all();
        if let Some(unclog) = self.unclog.filter(|_| round == Round::BeforeSleep) {
            unclog(self);
        }
        moved
    }

    fn abandon(&mut self, peer: u8) {
        for id in 0..C::Ids::N {
            let send = &self.links[peer].sends[id];
            if send.stage < Stage::Done && send.flags.contains(Flags::STAGED) {
                self.undelivered |= 1 << peer;
            }
        }
        while let Some(id) = self.links[peer].sends.first() {
            self.end_queued(peer, id, Stage::Lost);
        }
        let mut cursor = self.receives.cursor();
        while let Some(index) = cursor.next(&mut self.receives) {
            if self.receives[index].peer == peer {
                self.abort_receive(index, Stage::Lost);
            }
        }
    }

    /// Whether [`finish`](Self::finish) would give the request's natural end.
    #[inline]
    pub fn is_finished(&mut self, ticket: Ticket) -> bool {
        match ticket.kind {
            Kind::Sent => true,
            Kind::Send => self.send_is_finished(ticket.peer, ticket.index()),
            Kind::Receive => self.receives[ticket.index()].stage >= Stage::Holding,
        }
    }

    /// Asks for a request to end with no effect, if it still can.
    pub fn cancel(&mut self, ticket: Ticket) {
        match ticket.kind {
            Kind::Sent => {}
            Kind::Send => self.cancel_send(ticket.peer, ticket.index()),
            Kind::Receive => self.cancel_receive(ticket.index()),
        }
    }

    /// Ends a request, giving it up if it is unfinished, and releases its buffer. A receive that
    /// was matched fills in `status`, with the source as a rank in the world.
    #[inline]
    pub fn finish(&mut self, ticket: Ticket, status: &mut Status) -> Result<(), Error> {
        let (peer, stage, fits) = match ticket.kind {
            Kind::Sent => return Ok(()),
            Kind::Send => (ticket.peer, self.finish_send(ticket.peer, ticket.index()), true),
            Kind::Receive => {
                let stage = self.finish_receive(ticket.index());
                let receive = &self.receives[ticket.index()];
                *status = receive.status();
                (receive.peer, stage, receive.done <= receive.len)
            }
        };
        self.wake_starved();
        if stage == Stage::Done && fits { Ok(()) } else { Err(self.explain(peer, stage)) }
    }
}
