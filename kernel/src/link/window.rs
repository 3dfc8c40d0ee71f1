//! This rank's own window: checking that it suits the configuration, and publishing its header.

use moc_hal::{Dma, Fence, Hal, Reach};

use super::{Link, Links};
use crate::capacity::Capacity;
use crate::config::{Config, Peer};
use crate::error::StartError;
use crate::wire::{self, header};

/// Whether `hal` offers what configuration `C` needs. If so, gives its rank.
pub(crate) fn admit<C: Config, H: Hal>(hal: &H) -> Result<Peer<C>, StartError> {
    let (rank, ranks) = (hal.rank(), hal.ranks());
    let Some(own) = Peer::<C>::checked(rank).filter(|_| rank < ranks && ranks <= C::Ranks::N)
    else {
        return Err(StartError::Ranks { rank, ranks, most: C::Ranks::N });
    };
    let needed = hal.dma().map_or(1, |dma| dma.limits().align).max(hal.cache_line());
    if needed > C::LINE {
        return Err(StartError::LineTooSmall { line: C::LINE, needed });
    }
    let needed = wire::window_bytes::<C>(ranks);
    for owner in 0..ranks {
        let window = hal.window(owner);
        if window.len < needed {
            return Err(StartError::WindowTooSmall { len: window.len, needed });
        }
        if window.base & (C::LINE - 1) != 0 {
            return Err(StartError::WindowMisaligned { address: window.base, line: C::LINE });
        }
        let by_dma = owner != rank && window.reach.contains(Reach::DMA) && hal.dma().is_some();
        if !window.reach.contains(Reach::CPU) && !by_dma {
            return Err(StartError::WindowUnreachable { owner });
        }
    }
    Ok(own)
}

/// Takes a new incarnation, and publishes it with the settings.
pub(crate) fn publish<C: Config, H: Hal>(links: &Links<C, H>) {
    let link = &links[Peer::<C>::FIRST];
    let (hal, own) = (link.hal(), OwnHeader::of(link));
    let incarnation = next_incarnation(links, &own);
    link.per_core.set_incarnation(incarnation);
    own.set(header::INCARNATION, 0);
    own.set(header::LATEST, incarnation);
    hal.fence(Fence::Release);
    for word in 0..header::ECHOES / 4 - header::MARK / 4 + hal.ranks() {
        own.set(header::MARK + 4 * word, header::fixed::<C>().get(word).copied().unwrap_or(0));
    }
    own.set(header::RANKS, hal.ranks() as u32);
    own.set(header::LANES, wire::lane_offset::<C>(hal.ranks(), 0) as u32);
    own.set(header::SPACING, hal.window_spacing());
    if C::ANNEX >= header::ANNEX_START {
        let annex = own.address + wire::annex_offset::<C>(hal.ranks());
        // The rest is cleared as it is declared, so that a crash report at its end lasts.
        // SAFETY: the window was admitted, so it holds these words, which only this rank writes.
        (0..header::ANNEX_START / 4).for_each(|word| unsafe { hal.store(annex + 4 * word, 0) });
        hal.clean(annex, header::ANNEX_START);
    }
    hal.fence(Fence::Release);
    own.set(header::INCARNATION, incarnation);
    // Of two ranks that start together, at least one sees the other.
    hal.fence(Fence::Full);
}

/// A number that no peer can take for an earlier run of this rank.
fn next_incarnation<C: Config, H: Hal>(links: &Links<C, H>, own: &OwnHeader<H>) -> u32 {
    // Counts are spread out, so that no skip below reaches the number of a later boot.
    let counted = own.hal.boot_count().map(|count| count.rotate_left(7));
    let mut next = counted.unwrap_or_else(|| own.get(header::LATEST));
    // Each echo rules out two numbers. The bound holds even if a peer keeps changing its echo.
    let mut skips = 2 * moc_hal::MAX_RANKS + 1;
    loop {
        (next, skips) = (next.wrapping_add(1), skips - usize::from(skips != 0));
        let is_echoed =
            |link: &Link<C, H>| link.echo().is_ok_and(|echo| echo == next || echo == !next);
        if next != 0 && (skips == 0 || !links.as_slice().iter().any(is_echoed)) {
            return next;
        }
    }
}

/// This rank's header. Holding one proves that the window has room for it.
pub(super) struct OwnHeader<H: 'static> {
    hal: &'static H,
    address: usize,
}

impl<H: Hal> OwnHeader<H> {
    pub fn of<C: Config>(link: &Link<C, H>) -> Self {
        let hal = link.hal();
        Self { hal, address: hal.window(hal.rank()).base }
    }

    /// Only the link calls this and [`set`](Self::set), with the header's own offsets.
    pub fn get(&self, offset: usize) -> u32 {
        // SAFETY: it is a word of the header. Only this core writes it, so no cache is stale.
        unsafe { self.hal.load(self.address + offset) }
    }

    pub fn set_echo<N: Capacity>(&self, peer: crate::slab::RankKey<N>, echo: u32) {
        self.set(header::ECHOES + 4 * peer.index(), echo);
    }

    fn set(&self, offset: usize, value: u32) {
        // SAFETY: it is a word of the header, which has an echo for each rank.
        unsafe { self.hal.store(self.address + offset, value) };
        self.hal.clean(self.address + offset, 4);
    }
}
