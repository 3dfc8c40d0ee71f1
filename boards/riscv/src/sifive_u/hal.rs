//! The kernel's port.

use core::ops::Range;
use core::task::Waker;

use moc_hal::{Deadline, Doorbell, Hal, Reach, Region, RingHandler};

use super::pdma::{self, Pdma};
use crate::hart::mask_and_clock;
use crate::{Chip, clint, hart, pmp};

const RAM: Range<usize> = 0x8000_0000..0x1_0000_0000;

#[repr(align(64))]
struct Bounce([u8; 1024]);

/// Where the ranks' memories are. Each starts with its rank's window; peers fetch large messages
/// from the rest.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The start of rank 0's memory. Rank `n`'s local store starts `n` stores below it.
    pub control: usize,
    /// The length of rank 0's memory.
    pub control_len: usize,
    /// The length of a local store.
    pub store_len: usize,
}

impl Layout {
    /// The layout that the tool links for.
    pub const BOARD: Self =
        Self { control: 0x8010_0000, control_len: 256 << 20, store_len: 256 << 10 };
}

/// One rank's view of the machine. A ring for rank `n` goes to hart `n`.
#[derive(Debug)]
pub struct SifiveU {
    rank: usize,
    ranks: usize,
    layout: Layout,
    window_len: usize,
    /// The control core has none: it copies by CPU.
    dma: Option<Pdma>,
}

impl SifiveU {
    /// The port for `rank` of at most 5 `ranks`. Any rank but 0 claims PDMA channel `rank - 1`,
    /// and reaches its peers only through that. This sets no memory protection.
    ///
    /// # Safety
    ///
    /// The layout is RAM, its numbers are whole words, and each memory holds `window_len` bytes.
    /// The windows are used by nothing but these ranks' kernels, and no other kernel is this rank.
    /// `bounce` is whole words, and like the channel is used by nothing else.
    pub unsafe fn new(
        rank: usize,
        ranks: usize,
        layout: Layout,
        window_len: usize,
        bounce: *mut [u8],
    ) -> Self {
        // SAFETY: the caller keeps this rank's channel and `bounce` for this port alone.
        let dma = (rank != 0).then(|| unsafe { Pdma::claim(rank, bounce) });
        Self { rank, ranks, layout, window_len, dma }
    }

    fn dma_is_running(&self) -> bool {
        self.dma.as_ref().is_some_and(Pdma::is_running)
    }
}

impl Chip for SifiveU {
    const NAME: &str = "sifive-u";
    const MOST_RANKS: usize = 5;
    const TICKS_PER_SECOND: u32 = 1_000_000;

    unsafe fn start(rank: usize, ranks: usize, window_len: usize) -> Self {
        static mut BOUNCE: Bounce = Bounce([0; 1024]);
        if rank != 0 {
            pmp::confine(crate::own_memory(), RAM);
        }
        // SAFETY: `board.x` links for this layout, and the caller comes here once for each boot.
        unsafe { Self::new(rank, ranks, Layout::BOARD, window_len, &raw mut BOUNCE.0) }
    }

    fn quiesce(rank: usize) {
        if rank != 0 {
            pdma::finish(rank);
        }
    }
}

// SAFETY: the fields never change, the RAM is coherent, and `new` was promised the rest. A reboot
// lets the DMA end and voids the incarnation first.
unsafe impl Hal for SifiveU {
    type Dma = Pdma;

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
        let reach = if self.rank == 0 || owner == self.rank { Reach::CPU } else { Reach::DMA };
        let base = self.layout.control - owner * self.layout.store_len;
        Region { base, len: self.window_len, reach }
    }

    #[inline(always)]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let Region { base, len: window_len, reach } = self.window(owner);
        let len = if owner == 0 { self.layout.control_len } else { self.layout.store_len };
        (index == 0).then(|| Region { base: base + window_len, len: len - window_len, reach })
    }

    fn opens_regions(&self) -> bool {
        true
    }

    #[inline(always)]
    fn dma(&self) -> Option<&Pdma> {
        self.dma.as_ref()
    }
}

impl Doorbell for SifiveU {
    #[inline(always)]
    fn ring(&self, peer: usize) {
        clint::ring(peer);
    }

    fn arm(&self) {
        // A transfer that ends after the coming look must not leave the core asleep.
        if self.dma_is_running() {
            clint::ring(self.rank);
        }
    }

    fn sleep(&self, deadline: Deadline) {
        hart::sleep(deadline);
    }

    fn register_waker(&self, waker: &Waker) {
        hart::register_waker(waker);
        self.arm();
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        hart::on_ring(handler);
    }
}

mask_and_clock!(SifiveU);
