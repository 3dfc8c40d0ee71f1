//! The kernel's port.

use core::task::Waker;

use moc_hal::{Deadline, Doorbell, Hal, NoDma, Reach, Region, RingHandler};

use crate::hart::mask_and_clock;
use crate::{Chip, clint, hart};

/// One rank's view of the machine. A ring for rank `n` goes to hart `n`.
#[derive(Debug)]
pub struct Virt {
    rank: usize,
    ranks: usize,
    base: usize,
    share: usize,
    window_len: usize,
}

impl Virt {
    /// The port for `rank` of `ranks`. Each rank has `share` bytes, one after the other from
    /// `base`: a window of `window_len` bytes, then RAM from which peers fetch large messages.
    ///
    /// # Safety
    ///
    /// All of that is RAM, the numbers are whole words, and `window_len` is at most `share`. The
    /// windows are used by nothing but these ranks' kernels, and no other kernel is this rank.
    pub const unsafe fn new(
        rank: usize,
        ranks: usize,
        base: usize,
        share: usize,
        window_len: usize,
    ) -> Self {
        Self { rank, ranks, base, share, window_len }
    }
}

impl Chip for Virt {
    const NAME: &str = "virt-rv32";
    const MOST_RANKS: usize = 32;
    const TICKS_PER_SECOND: u32 = 10_000_000;
    const INTERRUPT: Option<fn(usize, bool)> = Some(super::plic::interrupt);

    unsafe fn start(rank: usize, ranks: usize, window_len: usize) -> Self {
        let own = crate::own_memory();
        // SAFETY: `board.x` gives the ranks equal shares in order, and the caller does the rest.
        unsafe { Self::new(rank, ranks, own.start - rank * own.len(), own.len(), window_len) }
    }
}

// SAFETY: the fields never change, the RAM is coherent, and `new` was promised the rest. A reboot
// voids the incarnation first.
unsafe impl Hal for Virt {
    type Dma = NoDma;

    #[inline(always)]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    fn ranks(&self) -> usize {
        self.ranks
    }

    #[inline(always)]
    fn window(&self, owner: usize) -> Region {
        Region { base: self.base + owner * self.share, len: self.window_len, reach: Reach::CPU }
    }

    #[inline(always)]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let base = self.window(owner).base + self.window_len;
        (index == 0).then(|| Region { base, len: self.share - self.window_len, reach: Reach::CPU })
    }

    fn opens_regions(&self) -> bool {
        true
    }
}

impl Doorbell for Virt {
    #[inline(always)]
    fn ring(&self, peer: usize) {
        clint::ring(peer);
    }

    fn sleep(&self, deadline: Deadline) {
        hart::sleep(deadline);
    }

    fn register_waker(&self, waker: &Waker) {
        hart::register_waker(waker);
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        hart::on_ring(handler);
    }
}

mask_and_clock!(Virt);
