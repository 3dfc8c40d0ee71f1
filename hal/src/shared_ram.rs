//! The ready port for cores that share plain, coherent RAM.

use core::task::Waker;

use crate::{
    Clock, Deadline, Doorbell, Hal, Mask, NoDma, Reach, Region, RingHandler, barrier, copy,
};

/// The length of each window when a block of `bytes` is cut for `ranks`, as [`SharedRam`] cuts it.
/// A block of the size that the kernel asks for divides into aligned windows.
#[inline(always)]
pub fn window_len(bytes: usize, ranks: usize) -> usize {
    bytes.checked_div(ranks).unwrap_or(0) & !3
}

/// A [`Hal`] over one block of shared RAM, cut into equal windows, and a doorbell and clock `P`.
///
/// It brings every barrier, also those between the memory and the doorbell, and they reach cores
/// outside this one's cluster.
#[derive(Debug)]
pub struct SharedRam<P> {
    port: P,
    rank: u8,
    ranks: u8,
    base: usize,
    window_len: usize,
    lendable: (usize, usize),
}

impl<P: Doorbell + Clock> SharedRam<P> {
    /// The port for `rank` of `ranks`. Every core passes the same block, wherever it sees it.
    /// A block with room to spare lets later firmware grow its arena without moving any window.
    ///
    /// # Safety
    ///
    /// 1. `memory` is uncached or coherent RAM that only these ranks' kernels use, for good.
    /// 2. No other live kernel is this rank.
    /// 3. `port` never calls into the kernel, except as [`Doorbell::SWITCHES_TASKS`] says. Only its
    ///    `sleep` and `spin` may unwind, unless the kernel is never used again.
    /// 4. No start-up code clears `memory` while another core's kernel runs.
    pub unsafe fn new(memory: *mut [u8], rank: u8, ranks: u8, port: P) -> Self {
        Self {
            port,
            rank,
            ranks,
            base: memory.cast::<u8>() as usize,
            window_len: window_len(memory.len(), ranks.into()),
            lendable: (0, 0),
        }
    }

    /// The port of a core that runs no kernel, and speaks only RPMsg or ICMsg. It is rank 0 of one.
    pub const fn alone(port: P) -> Self {
        Self { port, rank: 0, ranks: 1, base: 0, window_len: 0, lendable: (0, 0) }
    }

    /// Lets peers fetch a large message that lies in `ram` with one copy, not in chunks. Every
    /// core passes the same RAM, wherever it sees it.
    ///
    /// # Safety
    ///
    /// `ram` is whole words of uncached or coherent RAM that this core may read for good, and a
    /// core that restarts calls [`void_incarnation`](crate::void_incarnation) first.
    pub unsafe fn lending(self, ram: *const [u8]) -> Self {
        Self { lendable: (ram.cast::<u8>() as usize, ram.len()), ..self }
    }

    /// The doorbell and clock.
    pub fn port(&self) -> &P {
        &self.port
    }
}

// SAFETY: the fields never change, and the rest is what `new` and `lending` were promised. No kernel
// starts on the empty window of `alone`.
unsafe impl<P: Doorbell + Clock> Hal for SharedRam<P> {
    type Dma = NoDma;

    #[inline(always)]
    fn rank(&self) -> usize {
        self.rank.into()
    }

    #[inline(always)]
    fn ranks(&self) -> usize {
        self.ranks.into()
    }

    #[inline(always)]
    fn window(&self, owner: usize) -> Region {
        Region {
            base: self.base + owner * self.window_len,
            len: self.window_len,
            reach: Reach::CPU,
        }
    }

    #[inline(always)]
    unsafe fn read_words(&self, from: usize, into: *mut u32, len: usize) {
        // SAFETY: the caller has the words at both ends.
        unsafe { copy::copy_words(from as *const u32, into, len) }
    }

    #[inline(always)]
    unsafe fn write_words(&self, to: usize, from: *const u32, len: usize) {
        // SAFETY: the caller has the words at both ends.
        unsafe { copy::copy_words(from, to as *mut u32, len) }
    }

    #[inline(always)]
    fn window_spacing(&self) -> u32 {
        self.window_len as u32
    }

    #[inline(always)]
    fn region(&self, _owner: usize, index: usize) -> Option<Region> {
        let (base, len) = self.lendable;
        (index == 0 && len != 0).then_some(Region { base, len, reach: Reach::CPU })
    }
}

// SAFETY: it is the mask of `P`, which this owns.
unsafe impl<P: Mask> Mask for SharedRam<P> {
    #[inline(always)]
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        self.port.masked(run)
    }
}

impl<P: Doorbell> Doorbell for SharedRam<P> {
    const SWITCHES_TASKS: bool = P::SWITCHES_TASKS;

    #[inline(always)]
    fn ring(&self, peer: usize) {
        barrier::complete();
        self.port.ring(peer);
    }

    fn sleep(&self, deadline: Deadline) {
        self.port.sleep(deadline);
        // The sleep may have cleared the bell.
        barrier::complete();
    }

    fn arm(&self) {
        self.port.arm();
        barrier::complete();
    }

    #[inline(always)]
    fn may_sleep(&self, peer: usize) -> bool {
        self.port.may_sleep(peer)
    }

    fn spin(&self, round: u32) -> bool {
        self.port.spin(round)
    }

    fn register_waker(&self, waker: &Waker) {
        self.port.register_waker(waker);
    }

    #[inline(always)]
    fn on_ring(&self, handler: &'static dyn RingHandler) {
        self.port.on_ring(handler);
    }
}

impl<P: Clock> Clock for SharedRam<P> {
    fn now(&self) -> u64 {
        self.port.now()
    }

    fn ticks_per_second(&self) -> u32 {
        self.port.ticks_per_second()
    }

    fn is_shared(&self) -> bool {
        self.port.is_shared()
    }
}
