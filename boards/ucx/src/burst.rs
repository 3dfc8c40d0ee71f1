//! Telling when messages to one peer come faster than packets can take them one by one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Nanoseconds. That is less than a packet costs its sender, so sends with work between them are no burst.
const GAP: u64 = 2_000;

/// So many rings in a row each get a packet.
const SHORTEST: u64 = 8;

/// The last ring's peer, when that ended, and how many have come in a row. A handler's ring may come
/// between any two steps, and then only spoils the count.
#[derive(Default)]
pub(crate) struct Burst {
    peer: AtomicU64,
    ended: AtomicU64,
    count: AtomicU64,
}

impl Burst {
    /// Counts a ring, and says whether it should share a packet with later ones.
    pub(crate) fn includes(&self, peer: usize, now: impl FnOnce() -> u64) -> bool {
        let before = self.count.load(Relaxed);
        let goes_on = before != 0
            && self.peer.load(Relaxed) == peer as u64
            && now() < self.ended.load(Relaxed) + GAP;
        self.peer.store(peer as u64, Relaxed);
        self.count.store(if goes_on { before + 1 } else { 1 }, Relaxed);
        goes_on && before >= SHORTEST
    }

    pub(crate) fn end_ring(&self, now: u64) {
        self.ended.store(now, Relaxed);
    }

    /// Ends the burst, since the rank waits.
    pub(crate) fn end(&self) {
        self.count.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shared(rings: impl Iterator<Item = (usize, u64)>) -> usize {
        let burst = Burst::default();
        let is_shared = |&(peer, micros): &(usize, u64)| {
            let is_shared = burst.includes(peer, || 1000 * micros);
            burst.end_ring(1000 * micros);
            is_shared
        };
        rings.filter(is_shared).count()
    }

    #[test]
    fn only_close_rings_for_one_peer_share_packets() {
        assert_eq!(shared((10..24).map(|at| (1, at))), 6);
        assert_eq!(shared((10..24).map(|at| (1, 5 * at))), 0);
        assert_eq!(shared((10..24).map(|at| (at as usize % 2, at))), 0);
    }
}
