//! Requests: sends and receives that go on by themselves, named by tickets.
//!
//! Progress reaches their code only through [`Requests`], so a program that makes blocking calls
//! alone does not link it.

use moc_hal::{Deadline, Hal};

use super::{Engine, Flags, Kind, Lone, Round, Stage, Ticket};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::kernel::Kernel;
use crate::names::Status;

type Block<C, H> = unsafe fn(&Kernel<C, H>, &mut Lone, Deadline) -> Result<(), Error>;

/// What the rest of the engine owes to requests.
pub(crate) struct Requests<C: Config, H: Hal + 'static> {
    /// Does a step's work on a link that is up.
    pub(super) serve: fn(&mut Engine<C, H>, u8) -> Result<bool, Fault>,
    pub(super) end_round: fn(&mut Engine<C, H>, Round) -> bool,
    /// Ends the backlog and the receives that name a lost peer.
    pub(super) abandon: fn(&mut Engine<C, H>, u8),
    /// Makes a blocking call as a request, since it is not alone.
    pub block: Block<C, H>,
}

impl<C: Config, H: Hal> Engine<C, H> {
    const REQUESTS: &'static Requests<C, H> = &Requests {
        serve: Self::serve,
        end_round: Self::end_round,
        abandon: Self::abandon,
        block: Kernel::block_in_line,
    };

    /// Whether every blocking call is a request from the start: where speed counts for more than
    /// size, where a send may outlive its call, and where tasks may call in each other's sleep.
    pub const IS_NEVER_ALONE: bool = C::SHORT_WAYS || C::STAGED != 0 || H::SWITCHES_TASKS;

    /// The code for requests, if there may be any.
    #[inline(always)]
    pub fn requests(&self) -> Option<&'static Requests<C, H>> {
        if Self::IS_NEVER_ALONE { Some(Self::REQUESTS) } else { self.requests }
    }

    #[inline(always)]
    pub(super) fn expect_requests(&mut self) {
        if !Self::IS_NEVER_ALONE {
            self.requests = Some(Self::REQUESTS);
        }
    }

    #[inline]
    fn serve(&mut self, peer: u8) -> Result<bool, Fault> {
        let mut moved = false;
        if self.links[peer].sends.used() != 0 {
            moved = self.send_backlog(peer)?;
            // Staging a send may have shown the peer to be lost.
            if !self.links[peer].is_up() {
                return Ok(true);
            }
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
        if core::mem::take(&mut self.starved) {
            self.wake_tasks();
        }
        if stage == Stage::Done && fits { Ok(()) } else { Err(self.explain(peer, stage)) }
    }
}
