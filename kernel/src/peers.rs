//! Seeing a peer's state, and dealing with its failure or restart.

use moc_hal::{Deadline, Hal, Wait};

use crate::config::Config;
use crate::engine::{Engine, Gate, Phase};
use crate::error::{Error, Fault};
use crate::kernel::Kernel;
use crate::names::Rank;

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
    /// It has been reset. Calls that name it fail until [`Kernel::acknowledge_restart`].
    Restarted {
        /// Its new incarnation, once it has come back.
        incarnation: Option<u32>,
    },
    /// It is cut off until it, or this rank, restarts.
    Failed(Fault),
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// This rank's incarnation, which changes at each start.
    pub fn incarnation(&self) -> u32 {
        self.with(|engine| engine.incarnation)
    }

    /// How `peer`, a rank in the world, stands now.
    pub fn peer_state(&self, peer: Rank) -> Result<PeerState, Error> {
        let peer = self.world_rank(peer)?;
        Ok(self.with(|engine| look(engine, peer)))
    }

    /// Gives up on `peer`, as a watchdog does after a missed deadline. Every request that names it
    /// fails, and all that it held is freed. If it is in fact running, it finds itself cut off.
    pub fn declare_failed(&self, peer: Rank) -> Result<(), Error> {
        let peer = self.world_rank(peer)?;
        self.with(|engine| {
            engine.step(peer);
            engine.lose(peer, Fault::Declared);
        });
        Ok(())
    }

    /// Waits until `peer` is up, or has come back from a restart, and gives its state.
    pub fn wait_for_peer(&self, peer: Rank, deadline: Deadline) -> Result<PeerState, Error> {
        let peer = self.world_rank(peer)?;
        let mut state = PeerState::Absent;
        let there = self.wait(deadline, Some(Wait::Peer { peer: peer.into() }), &mut || {
            state = self.with(|engine| look(engine, peer));
            matches!(state, PeerState::Up { .. } | PeerState::Restarted { incarnation: Some(_) })
        });
        match state {
            _ if there => Ok(state),
            PeerState::Failed(fault) => Err(Error::lost(peer, fault)),
            _ => Err(Error::TimedOut),
        }
    }

    /// Accepts that `peer` has restarted, so that traffic with it resumes. Nothing from before is
    /// delivered. It does nothing if the peer is up or absent, and fails if it is cut off.
    ///
    /// Collectives resume after [`Communicator::recover`](crate::Communicator::recover).
    pub fn acknowledge_restart(&self, peer: Rank) -> Result<(), Error> {
        let peer = self.world_rank(peer)?;
        self.with(|engine| match look(engine, peer) {
            PeerState::Failed(fault) => Err(Error::lost(peer, fault)),
            PeerState::Restarted { .. } => {
                let link = &mut engine.links[peer];
                if (link.inward | link.outward).contains(Gate::LENT) {
                    return Err(Error::Borrowed);
                }
                link.phase = Phase::Absent;
                engine.undelivered &= !(1 << peer);
                engine.step(peer);
                Ok(())
            }
            _ => Ok(()),
        })
    }

    fn world_rank(&self, rank: Rank) -> Result<u8, Error> {
        if rank.index() < self.hal().ranks() { Ok(rank.0) } else { Err(Error::NoSuchRank { rank }) }
    }
}

fn look<C: Config, H: Hal>(engine: &mut Engine<C, H>, peer: u8) -> PeerState {
    engine.audit(peer);
    engine.step(peer);
    let link = &mut engine.links[peer];
    match link.phase {
        Phase::Absent | Phase::Greeted => PeerState::Absent,
        Phase::Refusing => PeerState::Failed(link.fault),
        Phase::Up => PeerState::Up { incarnation: link.incarnation },
        Phase::Down => {
            let incarnation = link.newcomer().ok().flatten().map(|new| new.incarnation);
            if incarnation.is_some() {
                link.fault = Fault::Restarted;
            }
            match link.fault {
                Fault::Restarted => PeerState::Restarted { incarnation },
                fault => PeerState::Failed(fault),
            }
        }
    }
}
