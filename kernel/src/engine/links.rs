//! The part of the engine that every program has: keeping the links, and telling how they stand.

use moc_hal::Hal;

use super::{Engine, Pass};
use crate::config::{Config, Peer, is_tagged};
use crate::error::{Error, Fault};
use crate::link::Phase;
use crate::names::Rank;
use crate::per_core::Progress;

/// How a peer stands. A halted peer still counts as up: only a missed deadline shows a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum PeerState {
    /// It has not started, or has not yet answered the handshake. Sends to it wait.
    Absent,
    /// Messages flow.
    Up {
        /// Changes at each of its starts.
        incarnation: u32,
    },
    /// It has been reset. Calls that name it fail until
    /// [`acknowledge_restart`](crate::Kernel::acknowledge_restart).
    Restarted {
        /// Its new incarnation, once it has come back.
        incarnation: Option<u32>,
    },
    /// It is cut off until it, or this rank, restarts.
    Failed(Fault),
}

impl PeerState {
    /// Fails if the peer is cut off.
    pub(crate) fn health(self, peer: Rank) -> Result<Self, Error> {
        if let Self::Failed(fault) = self { Err(Error::lost(peer, fault)) } else { Ok(self) }
    }
}

/// The only way from here to the code of the tagged messages.
pub(super) struct Hook<C: Config, H: Hal + 'static> {
    /// Their turn with every peer, and with one. Both keep the links too.
    pub pass: fn(&mut Engine<C, H>, Pass) -> Progress,
    pub service: fn(&mut Engine<C, H>, Peer<C>, Pass) -> Progress,
    /// Ends their traffic with the peers that have been lost.
    pub reap: fn(&mut Engine<C, H>),
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Whether a tagged call has been made.
    pub fn is_hooked_up(&self) -> bool {
        is_tagged::<C>() && self.hook.is_some()
    }

    /// The same, without a reference to the engine.
    ///
    /// # Safety
    ///
    /// `this` is an engine of this core's.
    #[allow(unsafe_code)]
    pub unsafe fn has_hook(this: *const Self) -> bool {
        // SAFETY: it is an engine of this core's. A handler only ever stores the hook that is there.
        is_tagged::<C>() && unsafe { (&raw const (*this).hook).read_volatile() }.is_some()
    }

    /// Does what can be done with one peer.
    pub fn tend(&mut self, peer: Peer<C>, pass: Pass) -> Progress {
        if let Some(hook) = self.hook.filter(|_| is_tagged::<C>()) {
            return (hook.service)(self, peer, pass);
        }
        let was_linked = self.links[peer].is_linked();
        self.keep_link(peer);
        (was_linked != self.links[peer].is_linked()).into()
    }

    /// Takes the link to `peer` as far as it will go. What a loss does to tagged calls is left to the
    /// code that makes them, so a handler may call this.
    pub fn keep_link(&mut self, peer: Peer<C>) {
        // The steps find a restart, greet the new boot and hear its echo. One that starts anew rings.
        for _ in 0..3 {
            self.reopen_if_restarted(peer);
            if !self.links[peer].keep() {
                break;
            }
        }
        self.links[peer].forget_boot();
    }

    /// Does what can be done with every peer.
    pub fn tend_all(&mut self, pass: Pass) -> Progress {
        if self.is_hooked_up() {
            return self.give_turn(pass);
        }
        self.peers().fold(Progress::empty(), |moved, peer| moved | self.tend(peer, pass))
    }

    /// Advances the tagged messages, if there have been any.
    pub fn give_turn(&mut self, pass: Pass) -> Progress {
        self.hook
            .filter(|_| is_tagged::<C>())
            .map_or(Progress::empty(), |hook| (hook.pass)(self, pass))
    }

    /// Ends the tagged traffic with the peers that have been lost, if there has been any.
    pub fn end_lost_traffic(&mut self) {
        if let Some(hook) = self.hook.filter(|_| is_tagged::<C>()) {
            (hook.reap)(self);
        }
    }

    /// How many times a peer has been lost.
    pub fn losses(&self) -> u32 {
        self.per_core().losses.get()
    }

    /// Whether `peer` has been lost since [`losses`](Self::losses) gave `seen`.
    pub fn is_lost_since(&self, peer: Peer<C>, seen: u32) -> bool {
        self.links[peer].lost_at().wrapping_sub(seen).wrapping_sub(1)
            < self.losses().wrapping_sub(seen)
    }

    /// Why `peer` is down, or that it has restarted if it has been down since then.
    pub fn loss_since(&self, peer: Peer<C>, seen: u32) -> Option<Fault> {
        self.links[peer].loss().or(self.is_lost_since(peer, seen).then_some(Fault::Restarted))
    }

    /// Fails if there is such a loss.
    pub fn health_since(&self, peer: Peer<C>, seen: u32) -> Result<(), Error> {
        self.loss_since(peer, seen).map_or(Ok(()), |fault| Err(Error::lost(Rank::of(peer), fault)))
    }

    /// How `peer` stands, with any failure's traffic ended.
    pub fn peer_state(&mut self, peer: Peer<C>) -> PeerState {
        self.tend(peer, Pass::Audit);
        self.end_lost_traffic();
        let link = &mut self.links[peer];
        let incarnation = link.comeback();
        match (link.phase(), link.fault()) {
            (Phase::Absent | Phase::Greeted, _) => PeerState::Absent,
            (Phase::Up | Phase::Held, _) => PeerState::Up { incarnation: link.incarnation() },
            (Phase::Down, Fault::Restarted) => PeerState::Restarted { incarnation },
            (Phase::Refusing | Phase::Down, fault) => PeerState::Failed(fault),
        }
    }

    pub fn declare_failed(&mut self, peer: Peer<C>) {
        self.tend(peer, Pass::Plain);
        self.links[peer].cut(Fault::Declared);
    }

    /// Lets traffic with a peer that has restarted resume. Its old traffic has ended.
    pub fn reopen(&mut self, peer: Peer<C>) {
        self.open_link(peer);
        if is_tagged::<C>() {
            self.sends.forget_losses(peer);
        }
        if !C::RELINKS {
            self.links[peer].resume();
        }
        self.tend(peer, Pass::Plain);
    }

    fn open_link(&mut self, peer: Peer<C>) {
        self.links[peer].reopen();
        if !self.is_hooked_up() {
            self.links[peer].resume();
        }
        // The peer's ring is long past for those who wait for its annex.
        if C::ANNEX != 0 {
            self.per_core().wake_tasks();
        }
    }

    pub(super) fn reopen_if_restarted(&mut self, peer: Peer<C>) {
        if C::RELINKS && self.links[peer].has_restarted() {
            self.open_link(peer);
        }
    }
}
