//! What became of the messages that nobody waits for, kept for the next flush.

use moc_hal::Hal;

use crate::config::{Config, Peer};
use crate::error::{End, Error, Fault};
use crate::names::Rank;
use crate::per_core::PerCore;
use crate::slab::RankSet;

/// The messages that a flush is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flush {
    All,
    /// Those that their receiver could not get once this rank has stopped: all but those that lie
    /// whole in its own window.
    BeforeStop,
}

/// The peers with such an outcome. Zeros say that all was received.
pub(super) struct Outcomes {
    lost: RankSet,
    /// Those of them with which more than inline messages was lost.
    lost_bulk: RankSet,
    discarded: RankSet,
}

impl Outcomes {
    pub fn note<N>(&mut self, peer: crate::slab::RankKey<N>, end: End, is_inline: bool) {
        match end {
            End::Lost(_) => {
                self.lost.insert(peer);
                if !is_inline {
                    self.lost_bulk.insert(peer);
                }
            }
            End::Discarded => self.discarded.insert(peer),
            _ => {}
        }
    }

    pub fn forget_losses<N>(&mut self, peer: crate::slab::RankKey<N>) {
        self.lost.remove(peer);
        self.lost_bulk.remove(peer);
    }

    /// Reports one peer that was noted, and leaves the others for the next call.
    pub fn report<C: Config, H: Hal>(
        &mut self,
        per_core: &PerCore<C, H>,
        flush: Flush,
    ) -> Result<(), Error> {
        let mut lost = if flush == Flush::All { self.lost } else { self.lost_bulk };
        if let Some(peer) = lost.take_from(Peer::<C>::FIRST) {
            self.forget_losses(peer);
            let fault = per_core.standings().fault(peer).unwrap_or(Fault::Restarted);
            return Err(Error::lost(Rank::of(peer), fault));
        }
        let peer = self.discarded.take_from(Peer::<C>::FIRST);
        peer.map_or(Ok(()), |peer| Err(Error::Discarded { peer: Rank::of(peer) }))
    }
}
