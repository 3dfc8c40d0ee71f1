//! The kernel's port.

use core::marker::PhantomData;
use core::task::Waker;

use moc_board::waiting;
use moc_hal::{Clock, Deadline, Doorbell, Hal, Mask, Reach, Region, RingHandler};

use crate::cpu::{self, Masked};
use crate::waiting::ThisCore;
use crate::{CORES, Chip};

/// Where the ranks' windows are, and the RAM from which they lend their buffers.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The start of each rank's window.
    pub windows: [usize; CORES],
    /// The length of a window.
    pub window_len: usize,
    /// The start and the length of each rank's region.
    pub regions: [(usize, usize); CORES],
}

/// One rank's view of chip `C`. It stays on the core that made it.
pub struct Port<C: Chip> {
    rank: usize,
    ranks: usize,
    core: usize,
    layout: Layout,
    dma: Option<C::Dma>,
    not_send: PhantomData<*const C>,
}

impl<C: Chip> Port<C> {
    /// The port for `rank` of at most two `ranks`, which copies by CPU.
    ///
    /// # Safety
    ///
    /// The layout is whole words of RAM, for good, and is the same for both ranks. Nothing but
    /// their kernels uses the windows, and no other kernel is this rank. A rank that restarts
    /// stops its DMA and calls [`moc_hal::void_incarnation`] first.
    pub unsafe fn new(rank: usize, ranks: usize, layout: Layout) -> Self {
        let ranks = ranks.min(CORES);
        Self { rank, ranks, core: C::core(), layout, dma: None, not_send: PhantomData }
    }

    /// Moves large messages with `dma`.
    #[must_use]
    pub fn with_dma(self, dma: C::Dma) -> Self {
        Self { dma: Some(dma), ..self }
    }
}

// SAFETY: the fields never change, there is no data cache, and `new` was promised the rest.
unsafe impl<C: Chip> Hal for Port<C> {
    type Dma = C::Dma;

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
        let Layout { windows, window_len, .. } = &self.layout;
        Region { base: windows[owner % CORES], len: *window_len, reach: Reach::all() }
    }

    #[inline(always)]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let (base, len) = self.layout.regions[owner % CORES];
        (index == 0).then_some(Region { base, len, reach: Reach::all() })
    }

    fn opens_regions(&self) -> bool {
        true
    }

    #[inline(always)]
    fn dma(&self) -> Option<&C::Dma> {
        self.dma.as_ref()
    }
}

// SAFETY: it masks the interrupts of the one core on which it agrees to run.
unsafe impl<C: Chip> Mask for Port<C> {
    #[inline(always)]
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        assert!(C::core() == self.core, "a kernel was used from the other core");
        let _masked = Masked::new();
        run()
    }
}

impl<C: Chip> Doorbell for Port<C> {
    #[inline(always)]
    fn ring(&self, peer: usize) {
        cpu::barrier();
        C::ring(peer % C::DOORBELLS);
    }

    #[inline]
    fn arm(&self) {
        if self.dma.as_ref().is_some_and(C::must_watch) {
            C::ring(self.core);
        }
    }

    fn sleep(&self, deadline: Deadline) {
        #[cfg(feature = "runtime")]
        crate::fault::check_stack();
        waiting::sleep::<ThisCore<C>>(deadline);
    }

    fn register_waker(&self, waker: &Waker) {
        waiting::register_waker::<ThisCore<C>>(waker);
        self.arm();
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        waiting::on_ring::<ThisCore<C>>(handler);
    }
}

impl<C: Chip> Clock for Port<C> {
    #[inline]
    fn now(&self) -> u64 {
        C::now()
    }

    #[inline]
    fn ticks_per_second(&self) -> u32 {
        C::TICKS_PER_SECOND
    }

    fn is_shared(&self) -> bool {
        true
    }
}
