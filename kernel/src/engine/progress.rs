//! The progress engine, and what becomes of a lost peer's traffic.

use moc_hal::Hal;

use super::{Engine, Flags, Phase, Stage};
use crate::config::Config;
use crate::error::Fault;

impl<C: Config, H: Hal> Engine<C, H> {
    /// Does what can be done with one peer's lanes, and says whether anything moved.
    pub fn step(&mut self, peer: u8) -> bool {
        let moved = self.try_step(peer);
        self.guard(peer, moved) || moved.is_err()
    }

    #[inline(always)]
    fn try_step(&mut self, peer: u8) -> Result<bool, Fault> {
        let link = &mut self.links[peer];
        let mut moved = false;
        if !link.is_up() {
            if link.phase == Phase::Down || !link.handshake(self.incarnation)? {
                return Ok(false);
            }
            moved = true;
        }
        link.check_hello()?;
        if link.sends.used() != 0 {
            moved |= self.send_backlog(peer)? | self.answer_ask(peer)?;
        }
        moved |= self.drain(peer)?;
        self.links[peer].lanes.health().map(|()| moved)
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
        if peer + 1 < self.ranks() { peer + 1 } else { 0 }
    }

    /// Looks at every lane once. Before a sleep, `audit` also reads each peer's header, which alone
    /// shows a peer that is being reloaded.
    pub fn round(&mut self, audit: bool) -> bool {
        let mut moved = false;
        // Wildcard receives that are already posted serve the peers in turn, too.
        let mut peer = self.wildcard_turn;
        for _ in 0..self.ranks() {
            moved |= (audit && self.audit(peer)) | self.step(peer);
            peer = self.next_peer(peer);
        }
        moved | self.fetch_all()
    }

    /// Takes the link down if the peer's header says so, and says whether it did.
    pub fn audit(&mut self, peer: u8) -> bool {
        let link = &self.links[peer];
        let result = if link.is_up() { link.check_header(self.incarnation) } else { Ok(()) };
        self.guard(peer, result);
        result.is_err()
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
        for id in 0..link.sends.entries().len() as u16 {
            let send = &self.links[peer].sends[id];
            if matches!(send.stage, Stage::New | Stage::Queued | Stage::Moving) {
                if send.flags.contains(Flags::STAGED) {
                    self.undelivered |= 1 << peer;
                }
                self.end_send(peer, id, Stage::Lost);
            }
        }
        let mut cursor = self.receives.cursor();
        while let Some(index) = cursor.next(&mut self.receives) {
            if self.receives[index].peer == peer {
                self.end_receive(index, Stage::Lost);
            }
        }
        self.links[peer].arrivals.reset();
        self.wake_tasks();
    }
}
