//! The kernel's port.

use std::cell::Cell;
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::time::Duration;
use std::{fmt, slice};

use moc_hal::{Clock, Deadline, Doorbell, Hal, Mask, Mirror, Reach, Region};

use crate::burst::Burst;
use crate::loans::Span;
use crate::node::{Node, masked};
use crate::os;
use crate::record::{EVERYONE, Kind, Record};
use crate::transfers::{FAR, Transfers};

/// How long a wait looks at the network before it sleeps: several round trips of a fast one.
const SPIN: Duration = Duration::from_micros(200);

const LOOKS_BETWEEN_CLOCKS: u32 = 16;

/// After so many spins in a row that were in vain, only one wait in `RETRY_EVERY` spins.
const VAIN_SPINS: u32 = 4;
const RETRY_EVERY: u32 = 64;

/// One rank's view of the network.
pub struct Ucx {
    node: &'static Node,
    rank: usize,
    boot: u32,
    transfers: Transfers,
    thread: ThreadId,
    burst: Burst,
    /// The count of rings that the next sleep does not wait for.
    seen: Cell<u32>,
    spin_end: Cell<Duration>,
    /// A look has found something since the clock was last read, which starts the spin's time again.
    has_moved: Cell<bool>,
    /// Whether the last wait outlasted its spin, and how many in a row did before it.
    has_missed: Cell<bool>,
    misses: Cell<u32>,
}

impl fmt::Debug for Ucx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ucx").field("rank", &self.rank).finish_non_exhaustive()
    }
}

impl Ucx {
    /// # Safety
    ///
    /// No other port is made of `node`.
    pub(crate) unsafe fn new(node: &'static Node, rank: usize, boot: u32) -> Self {
        Self {
            node,
            rank,
            boot,
            transfers: Transfers::new(node),
            thread: thread::current().id(),
            burst: Burst::default(),
            seen: 0.into(),
            spin_end: Duration::ZERO.into(),
            has_moved: false.into(),
            has_missed: false.into(),
            misses: 0.into(),
        }
    }

    fn show(&self, to: u8, offset: usize, bytes: &[u8]) {
        self.node.post(Record { kind: Kind::Show, to, offset, bytes });
    }
}

// SAFETY: the window is leaked atomics, which peers' puts reach as whole words. Transfers reach the
// other windows, and fail on the part of a region that is not on offer. Peers keep nothing of a
// boot once they hear of a later one.
unsafe impl Hal for Ucx {
    type Dma = Transfers;

    const ORDERS_PEERS: bool = false;

    #[inline(always)]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    fn ranks(&self) -> usize {
        self.node.memory.views.len()
    }

    #[inline(always)]
    fn window(&self, owner: usize) -> Region {
        let memory = self.node.memory;
        let (base, reach) =
            if owner == self.rank { (memory.base(), Reach::CPU) } else { (0, Reach::DMA) };
        Region { base, len: memory.window_len(), reach }
    }

    /// Any buffer can be offered, but a peer gets only what is.
    #[inline(always)]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let (base, reach) = if owner == self.rank { (0, Reach::CPU) } else { (FAR, Reach::DMA) };
        (index == 0).then_some(Region { base, len: FAR - 4, reach })
    }

    #[inline(always)]
    fn dma(&self) -> Option<&Transfers> {
        Some(&self.transfers)
    }

    fn boot_count(&self) -> Option<u32> {
        Some(self.boot)
    }

    /// The CPU reaches only this rank's window, and any peer may read a word that is stored there.
    unsafe fn store(&self, address: usize, value: u32) {
        // A handler's store must not come between the two, or the views would end up different.
        masked(|_| {
            // SAFETY: the caller gives an aligned word of a window.
            unsafe { (address as *mut u32).write_volatile(value) };
            self.show(EVERYONE, address - self.node.memory.base(), &value.to_ne_bytes());
        });
    }

    #[inline(always)]
    fn mirror(&self) -> Option<&impl Mirror> {
        Some(self)
    }
}

impl Mirror for Ucx {
    unsafe fn offer_staged(&self, peer: usize, offset: usize, len: usize) {
        if peer != self.rank {
            let start = (self.node.memory.base() + offset) as *const u8;
            // SAFETY: the caller's bytes lie in the window, and have all been written. Nobody
            // writes a block while it is on offer.
            self.show(peer as u8, offset, unsafe { slice::from_raw_parts(start, len) });
        }
    }

    unsafe fn offer_annex(&self, address: usize, len: usize) {
        // SAFETY: a write fills its last word, and only this rank writes there.
        let words = unsafe { slice::from_raw_parts(address as *const u8, len.next_multiple_of(4)) };
        if len != 0 {
            self.show(EVERYONE, address - self.node.memory.base(), words);
        }
    }

    unsafe fn offer_lent(&self, peer: usize, id: usize, offset: usize, len: usize) {
        // SAFETY: the caller leaves the bytes as they are until it ends the offer, and this rank's
        // one region starts at address 0.
        masked(|_| unsafe {
            self.node.memory.loans.offer(peer, id, Span { address: offset, len })
        });
    }

    fn end_offers(&self, peer: usize, id: Option<usize>) {
        masked(|_| self.node.memory.loans.end_offers(peer, id));
    }
}

// SAFETY: the mask holds off the timer's signal, and only the thread that runs the rank may take it.
unsafe impl Mask for Ucx {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        assert!(thread::current().id() == self.thread, "a kernel was used from another thread");
        masked(|_| run())
    }
}

impl Doorbell for Ucx {
    fn ring(&self, peer: usize) {
        if peer == self.rank {
            self.node.bell.ring();
        } else {
            // A ring with no write before it still has to arrive.
            self.node.post(Record { kind: Kind::Put, to: peer as u8, offset: 0, bytes: &[] });
            if self.burst.includes(peer, || self.now()) {
                self.node.flush_soon();
            } else {
                self.node.flush();
            }
            self.burst.end_ring(self.now());
        }
    }

    fn arm(&self) {
        self.seen.set(self.node.bell.rings());
    }

    fn sleep(&self, deadline: Deadline) {
        self.node.hand_over();
        let limit = deadline.ticks_left(self.now()).map(Duration::from_nanos);
        self.node.bell.sleep(self.seen.get(), limit);
        self.arm();
    }

    fn spin(&self, round: u32) -> bool {
        if round == 1 {
            self.burst.end();
            let misses = if self.has_missed.take() { self.misses.get().wrapping_add(1) } else { 0 };
            // Where ranks share CPUs, spinning only keeps the peer from its own.
            let is_worth_it = misses < VAIN_SPINS || misses.is_multiple_of(RETRY_EVERY);
            self.misses.set(misses);
            self.spin_end.set(os::now() + SPIN);
            self.has_moved.set(false);
            self.has_missed.set(!is_worth_it);
        } else if round.is_multiple_of(LOOKS_BETWEEN_CLOCKS) {
            let now = os::now();
            if self.has_moved.take() {
                self.spin_end.set(now + SPIN);
            }
            self.has_missed.set(now >= self.spin_end.get());
        }
        let spins = !self.has_missed.get();
        if spins && self.node.look() {
            self.has_moved.set(true);
        }
        spins
    }

    fn register_waker(&self, waker: &Waker) {
        self.node.bell.register(waker);
    }
}

impl Clock for Ucx {
    #[inline]
    fn now(&self) -> u64 {
        os::now().as_nanos() as u64
    }

    #[inline]
    fn ticks_per_second(&self) -> u32 {
        1_000_000_000
    }
}
