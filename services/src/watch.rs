//! Supervision: the changes of every peer as events, and heartbeats.

mod heartbeats;

use moc_hal::{Deadline, Interrupts, MAX_RANKS};
use moc_kernel::{Config, Fault, PeerState, Rank};

pub use self::heartbeats::Heartbeats;
use crate::code::{Code, Outcome};
use crate::error::Error;
use crate::format::BEATS;
use crate::node::{Node, Ready};
use crate::wait::{block, until};
use crate::words::Own;

/// What has become of a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Event {
    /// The link with `peer` is up, and its `APP_VERSION` is `version`.
    Up { peer: Rank, version: u32 },
    /// `peer` has been reset. It is up again after that is acknowledged, which `RELINKS` does.
    /// If it comes back before that, this is given once more.
    Restarted { peer: Rank },
    /// `peer` is cut off for the reason `fault`, until one of the two ranks restarts.
    Failed { peer: Rank, fault: Fault },
    /// `peer` has missed its heartbeat, and if it was up, this rank has cut it off.
    Silent { peer: Rank },
}

/// What a watch last said of a peer.
#[derive(Clone, Copy, PartialEq)]
enum Told {
    Absent,
    Up(u32),
    /// With the incarnation that it has come back with, if that was known.
    Restarted(Option<u32>),
    Failed,
}

/// Gives each change of any peer once. A new one starts with the peers that are up or have failed.
/// Several restarts between two looks count as one.
///
/// With `RELINKS`, a peer that was cut off counts as starting from the moment of its reset.
pub struct Watch<C: Config, H: Interrupts + 'static> {
    node: Node<C, H>,
    told: [Told; MAX_RANKS],
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Starts to watch the other ranks.
    pub fn watch(self) -> Watch<C, H> {
        Watch { node: self, told: [Told::Absent; MAX_RANKS] }
    }

    /// Shows that this rank is alive. Call it from the loop whose end would be a hang. It wakes nobody.
    pub fn beat(self) {
        self.kernel.annex().refresh();
        if let Some(annex) = Own::annex(self.kernel.annex()) {
            annex.set(BEATS, annex.get(BEATS).wrapping_add(1).max(1));
        }
    }
}

impl<C: Config, H: Interrupts> Watch<C, H> {
    /// Waits for the next change.
    pub fn next(&mut self, deadline: Deadline) -> Result<Event, Error> {
        let mut event = None;
        block(self.node.kernel, &deadline, || self.take(&mut event))?;
        event.ok_or(Error::Empty)
    }

    /// [`next`](Self::next) as a future. If that is dropped, no event is lost.
    pub async fn next_async(&mut self) -> Event {
        let mut event = None;
        loop {
            let _ = until(self.node.kernel, || self.take(&mut event)).await;
            if let Some(event) = event {
                return event;
            }
        }
    }

    fn take(&mut self, into: &mut Option<Event>) -> Outcome {
        let (peer, told, event) = self.change().ok_or(Code::EMPTY)?;
        self.note(peer, told);
        *into = Some(event);
        Ok(())
    }

    fn note(&mut self, peer: Rank, told: Told) {
        self.told[peer.index() % MAX_RANKS] = told;
    }

    fn change(&self) -> Option<(Rank, Told, Event)> {
        let kernel = self.node.kernel;
        let own = kernel.annex().own().rank();
        let mut others = kernel.annex().peers().zip(self.told).filter(|(it, _)| it.rank() != own);
        others.find_map(|(link, told)| {
            let peer = link.rank();
            let state = match link.live_boot() {
                Some(incarnation) => PeerState::Up { incarnation },
                None => kernel.peer_state(peer).ok()?,
            };
            let (told, event) = match (told, state) {
                (Told::Up(known), PeerState::Up { incarnation }) if known == incarnation => {
                    return None;
                }
                (Told::Failed, PeerState::Failed(_)) => return None,
                (_, PeerState::Failed(fault)) => (Told::Failed, Event::Failed { peer, fault }),
                (Told::Absent | Told::Restarted(_), PeerState::Up { incarnation }) => (
                    Told::Up(incarnation),
                    Event::Up { peer, version: kernel.peer_version(peer).ok()? },
                ),
                (Told::Absent | Told::Restarted(_), PeerState::Absent) => return None,
                // It may have been acknowledged, and have restarted again, since the last check.
                (Told::Restarted(known), PeerState::Restarted { incarnation })
                    if incarnation.is_none() || incarnation == known =>
                {
                    return None;
                }
                (_, PeerState::Restarted { incarnation }) => {
                    (Told::Restarted(incarnation), Event::Restarted { peer })
                }
                _ => (Told::Restarted(None), Event::Restarted { peer }),
            };
            Some((peer, told, event))
        })
    }
}

impl<C: Config, H: Interrupts> Ready for Watch<C, H> {
    fn is_ready(&self) -> bool {
        self.change().is_some()
    }
}
