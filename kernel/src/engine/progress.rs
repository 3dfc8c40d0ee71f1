//! The progress engine, and what becomes of a lost peer's traffic.

use moc_hal::Hal;

use super::{ANY_PEER, Engine, Flags, Link, Phase, Stage, Ticket};
use crate::buffer::zero;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::Fault;
use crate::wire::lane::Layout;

/// How thorough a look at every lane is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Round {
    Plain,
    /// It also reads each peer's header, which alone shows a peer that is being reloaded.
    Audit,
    /// No future will run for a while, so it also takes what idle ones hold.
    BeforeSleep,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// Whether a step would find nothing to do. Most lanes of a large chip are like that.
    #[inline(always)]
    fn is_quiet(&self, round: Round, ours: u32) -> bool {
        let has_notice = || self.lanes.load(Layout::<C>::NOTICES) as u16 != self.notices_seen;
        self.is_current()
            && !self.has_envelope()
            && self.sends.used() == usize::from(self.detached)
            && !(self.arrivals.first().is_some() && has_notice())
            && self.lanes.health().is_ok()
            && (round == Round::Plain || self.check_header(ours).is_ok())
    }

    /// A step's work where no request has ever been made, so that no message has a taker yet.
    #[inline(always)]
    fn serve_alone(&mut self) -> Result<bool, Fault> {
        let mut moved = self.answer_ask(Flags::empty(), Ticket::SENT)?;
        for _ in 0..C::SLOTS {
            let Some(head) = self.peek()? else { break };
            self.park(head)?;
            self.acknowledge();
            moved = true;
        }
        self.review(None);
        Ok(moved)
    }
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Does what can be done with one peer's lanes, and says whether anything moved.
    #[inline(always)]
    pub fn step(&mut self, peer: u8) -> bool {
        self.step_with(peer, Round::Plain)
    }

    #[inline(never)]
    fn step_with(&mut self, peer: u8, round: Round) -> bool {
        let moved = self.try_step(peer, round);
        self.guard_moves(peer, moved)
    }

    #[inline(always)]
    fn try_step(&mut self, peer: u8, round: Round) -> Result<bool, Fault> {
        let (requests, link) = (self.requests(), &mut self.links[peer]);
        let came_up = !link.is_up();
        if came_up {
            if link.phase == Phase::Down || !link.handshake(self.incarnation)? {
                return Ok(false);
            }
        } else if round != Round::Plain {
            link.check_header(self.incarnation)?;
        }
        link.check_hello()?;
        let moved = match requests {
            Some(requests) => (requests.serve)(self, peer)?,
            None => link.serve_alone()?,
        };
        self.links[peer].lanes.health().map(|()| came_up | moved)
    }

    /// Looks at one lane in turn and at the fetches, so that its cost does not grow with the ranks.
    /// What `busy` has sent is left where it is cheapest to receive, unless a request needs a look.
    #[inline(never)]
    pub fn glance(&mut self, busy: u8) {
        self.turn = self.next_peer(self.turn);
        if self.turn != busy || self.pending != 0 {
            self.step(self.turn);
        }
        self.fetch_within(C::STEP_BYTES.div_ceil(16));
    }

    #[inline(always)]
    pub(super) fn next_peer(&self, peer: u8) -> u8 {
        if usize::from(peer) + 1 < self.hal.ranks() { peer + 1 } else { 0 }
    }

    /// The first peer that a receive from `wanted` tries, and how many it tries in turn.
    #[inline(always)]
    pub(super) fn sources(&self, wanted: u8) -> (u8, usize) {
        if wanted == ANY_PEER { (self.wildcard_turn, self.hal.ranks()) } else { (wanted, 1) }
    }

    /// Passes the turn on, if a wildcard has matched a message from `peer`.
    #[inline(always)]
    pub(super) fn served(&mut self, wanted: u8, peer: u8) {
        if wanted == ANY_PEER {
            self.wildcard_turn = self.next_peer(peer);
        }
    }

    /// Looks at every lane once.
    pub fn round(&mut self, round: Round) -> bool {
        // Wildcard receives that are already posted serve the peers in turn, too.
        let (first, mut moved) = (self.wildcard_turn, false);
        let mut peer = first;
        loop {
            if !(C::SHORT_WAYS && self.links[peer].is_quiet(round, self.incarnation)) {
                moved |= self.step_with(peer, round);
            }
            peer = self.next_peer(peer);
            if peer == first {
                break;
            }
        }
        moved | self.requests().is_some_and(|requests| (requests.end_round)(self, round))
    }

    /// Takes the link down if the peer's header says so.
    pub fn audit(&mut self, peer: u8) {
        let link = &self.links[peer];
        let result = if link.is_up() { link.check_header(self.incarnation) } else { Ok(()) };
        self.guard(peer, result);
    }

    /// Takes a link down, and ends every request that names its peer.
    #[cold]
    pub fn lose(&mut self, peer: u8, mut fault: Fault) {
        let link = &mut self.links[peer];
        if link.phase == Phase::Down {
            return;
        }
        // A peer that has restarted or cut this rank off is not to blame for what its lane holds.
        if link.is_up() {
            fault = link.check_header(self.incarnation).err().unwrap_or(fault);
        }
        link.cut(fault);
        self.losses = self.losses.wrapping_add(1);
        link.lost_at = self.losses;
        if let Some(requests) = self.requests() {
            (requests.abandon)(self, peer);
        }
        let link = &mut self.links[peer];
        for id in 0..C::Ids::N {
            if matches!(link.sends[id].stage, Stage::New | Stage::Queued | Stage::Moving) {
                link.end_send(id, Stage::Lost);
            }
        }
        // SAFETY: zeros are an empty pool of vacant arrivals.
        unsafe { zero(&raw mut link.arrivals) };
        self.wake_tasks();
    }
}
