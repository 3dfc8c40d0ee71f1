//! Where the annexes are, and the words after this rank's that say which links are up.
//!
//! Those words let a handler know a link's state without the engine. They lie in the window so
//! that a configuration with no annex has no room for them either.

use moc_hal::Hal;

use crate::config::{Config, Peer};
use crate::port::Port;
use crate::wire;

/// The address of this rank's annex.
#[inline(always)]
pub fn address<C: Config, H: Hal>(port: &Port<C, H>) -> usize {
    let hal = port.hal();
    hal.window(hal.rank()).base + wire::annex_offset::<C>(hal.ranks())
}

/// Zeroes the annex and the words after it.
#[inline(always)]
pub(super) fn clear<C: Config, H: Hal>(port: &Port<C, H>) {
    if C::ANNEX != 0 {
        let (hal, start) = (port.hal(), address(port));
        let len = C::ANNEX + 4 * hal.ranks();
        // SAFETY: the window was admitted, so it holds these words, which only this rank writes.
        (0..len / 4).for_each(|word| unsafe { hal.store(start + 4 * word, 0) });
        hal.clean(start, len);
    }
}

#[inline(always)]
pub(super) fn set_linked<C: Config, H: Hal>(port: &Port<C, H>, peer: Peer<C>, incarnation: u32) {
    if C::ANNEX != 0 {
        let word = address(port) + C::ANNEX + 4 * peer.index();
        // SAFETY: a link's peer is one of the ranks, each of which has such a word.
        unsafe { port.hal().store(word, incarnation) };
        port.hal().clean(word, 4);
    }
}

/// The incarnation of `peer` with which the link is up, or 0.
///
/// # Safety
///
/// `annex` is the [`address`] of this rank's, and `peer` is one of the ranks.
#[inline(always)]
pub unsafe fn linked<C: Config, H: Hal>(hal: &H, annex: usize, peer: Peer<C>) -> u32 {
    if C::ANNEX == 0 {
        return 0;
    }
    // SAFETY: each rank has such a word. Only this core writes it, so no cache is stale.
    unsafe { hal.load(annex + C::ANNEX + 4 * peer.index()) }
}
