//! How each link stands, in words that may be read while the kernel is in use, as by a handler.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, compiler_fence};

use crate::config::{Config, Peer, is_tagged};
use crate::error::Fault;
use crate::slab::Array;

/// Zeros say that every peer is absent. Only this core uses the words, so each is just loaded and
/// stored.
pub(crate) struct Standings<C: Config> {
    /// Counts the changes of links, which are made with the kernel in use.
    changes: AtomicU32,
    /// Counts the news that has been heard, which is done with interrupts masked.
    hearings: AtomicU32,
    /// Their sum.
    epoch: AtomicU32,
    peers: Array<Standing, C::Ranks>,
}

#[repr(C)]
struct Standing {
    /// The boot with which the link is up. It is kept if this rank declares that boot failed.
    boot: AtomicU32,
    news: AtomicU32,
    /// The [`Fault`] of a link that is down, or 0.
    fault: AtomicU8,
    /// Not 0 while a greeting waits for its answer.
    is_greeted: AtomicU8,
    /// The [`Fault`] of a loss that tagged calls still report, or 0.
    loss: AtomicU8,
}

#[allow(unsafe_code)]
fn fault_in(byte: &AtomicU8) -> Option<Fault> {
    let byte = byte.load(Relaxed);
    // SAFETY: only a `Fault` or 0 is ever stored there, and no `Fault` is 0.
    (byte != 0).then(|| unsafe { core::mem::transmute::<u8, Fault>(byte) })
}

impl<C: Config> Standings<C> {
    /// Changes with any link and with any news. It is even.
    pub fn epoch(&self) -> u32 {
        self.epoch.load(Relaxed)
    }

    /// Whoever sees the new epoch sees what was stored before.
    fn count(&self, counter: &AtomicU32) {
        compiler_fence(SeqCst);
        counter.store(counter.load(Relaxed).wrapping_add(2), Relaxed);
        // A handler may count in the other one meanwhile.
        loop {
            let sum = self.changes.load(Relaxed).wrapping_add(self.hearings.load(Relaxed));
            if sum == self.epoch() {
                break;
            }
            self.epoch.store(sum, Relaxed);
            compiler_fence(SeqCst);
        }
    }

    pub fn boot(&self, peer: Peer<C>) -> u32 {
        self.peers[peer].boot.load(Relaxed)
    }

    pub fn news(&self, peer: Peer<C>) -> u32 {
        self.peers[peer].news.load(Relaxed)
    }

    pub fn is_greeted(&self, peer: Peer<C>) -> bool {
        self.peers[peer].is_greeted.load(Relaxed) != 0
    }

    /// Why `peer` is down, if it is.
    pub fn fault(&self, peer: Peer<C>) -> Option<Fault> {
        fault_in(&self.peers[peer].fault)
    }

    /// Why tagged calls that name `peer` fail, if they do. Its link may be up again already.
    pub fn loss(&self, peer: Peer<C>) -> Option<Fault> {
        if !is_tagged::<C>() { None } else { fault_in(&self.peers[peer].loss) }
    }

    pub fn set_loss(&self, peer: Peer<C>, loss: Option<Fault>) {
        if is_tagged::<C>() {
            self.peers[peer].loss.store(loss.map_or(0, |fault| fault as u8), Relaxed);
        }
    }

    /// Shows a link as it is now. Its news is heard afresh for a new `boot`.
    pub fn set(&self, peer: Peer<C>, boot: u32, fault: Option<Fault>, is_greeted: bool) {
        let standing = &self.peers[peer];
        if boot != standing.boot.load(Relaxed) {
            standing.boot.store(0, Relaxed);
            compiler_fence(SeqCst);
            standing.news.store(0, Relaxed);
        }
        standing.fault.store(fault.map_or(0, |fault| fault as u8), Relaxed);
        standing.is_greeted.store(is_greeted.into(), Relaxed);
        compiler_fence(SeqCst);
        standing.boot.store(boot, Relaxed);
        self.count(&self.changes);
    }

    /// Interrupts have to be masked.
    pub fn hear(&self, peer: Peer<C>, news: u32) {
        self.peers[peer].news.store(news, Relaxed);
        self.count(&self.hearings);
    }
}
