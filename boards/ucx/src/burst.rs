//! Telling when messages to one peer come faster than packets can take them one by one.

use std::cell::Cell;
use std::time::Duration;

/// Far less than a packet costs its sender, so a program that does any work between sends makes no burst.
const GAP: Duration = Duration::from_micros(2);

/// So many rings in a row each get a packet.
const SHORTEST: u32 = 4;

#[derive(Default)]
pub(crate) struct Burst {
    /// The last ring's peer, when it ended, and how many have come in a row.
    last: Cell<(usize, Duration, u32)>,
}

impl Burst {
    /// Counts a ring that starts `now`, and says whether it should share a packet with later ones.
    pub(crate) fn includes(&self, peer: usize, now: Duration) -> bool {
        let (last, ended, count) = self.last.get();
        let count = if last == peer && now < ended + GAP { count.saturating_add(1) } else { 1 };
        self.last.set((peer, now, count));
        count > SHORTEST
    }

    /// Notes when the ring has ended.
    pub(crate) fn end_ring(&self, now: Duration) {
        self.last.update(|(peer, _, count)| (peer, now, count));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shared(rings: impl Iterator<Item = (usize, u64)>) -> usize {
        let burst = Burst::default();
        rings.filter(|&(peer, micros)| burst.includes(peer, Duration::from_micros(micros))).count()
    }

    #[test]
    fn only_close_rings_for_one_peer_share_packets() {
        assert_eq!(shared((10..20).map(|at| (1, at))), 6);
        assert_eq!(shared((10..20).map(|at| (1, 5 * at))), 0);
        assert_eq!(shared((10..20).map(|at| (at as usize % 2, at))), 0);
    }
}
