//! Shared memory, and the trait that ties a port together.

use crate::barrier::{self, Fence};
use core::convert::Infallible;

use crate::{Clock, Dma, Doorbell, Event, Mask, Mirror, copy};

bitflags::bitflags! {
    /// How this core can get at a region.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Reach: u8 {
        /// By loads and stores.
        const CPU = 1;
        /// By its DMA engine.
        const DMA = 2;
    }
}

/// Some rank's memory, as this core sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its address for this core. Other cores may see it elsewhere.
    pub base: usize,
    /// Its length in bytes.
    pub len: usize,
    /// How this core gets at it.
    pub reach: Reach,
}

/// One core's view of the chip. The kernel reaches shared memory only through it.
///
/// Each rank owns a *window*, which holds its queues. It may also declare *regions*: memory from
/// which peers fetch large messages directly. Messages from elsewhere go through the window.
///
/// A port writes [`rank`](Self::rank), [`ranks`](Self::ranks) and [`window`](Self::window). The other
/// methods are for caches, DMA, networks and tracing, and [`SharedRam`](crate::SharedRam) has them all.
/// `moc-rpmsg` loads, stores, cleans and invalidates the memory that it is given as if that were a window.
///
/// # Safety
///
/// 1. [`rank`](Self::rank), [`ranks`](Self::ranks), [`window`](Self::window) and
///    [`region`](Self::region) never change, and only one kernel at a time runs as this rank.
/// 2. Windows can be read and written, and regions read, by the means that they state, for as
///    long as the kernel is used. Both start and end on a word boundary. Nothing but kernels
///    writes a window, and no Rust reference covers one but those that MOC lends.
/// 3. This core's CPU reaches its own window and regions.
/// 4. An aligned 32-bit store, by CPU or DMA, is never torn.
/// 5. No method, those of [`Doorbell`], [`Clock`] and [`Dma`] included, calls into the kernel,
///    except as [`Doorbell::SWITCHES_TASKS`] says. Only [`Doorbell::sleep`] and
///    [`Doorbell::spin`] may unwind, unless the kernel is never used again.
/// 6. Before this rank's RAM is initialised or reloaded, its DMA is stopped, its cache dropped
///    and [`void_incarnation`] called. Otherwise a peer could fetch zeroed memory as a message.
pub unsafe trait Hal: Doorbell + Clock {
    /// The DMA engine, or [`NoDma`](crate::NoDma).
    type Dma: Dma;

    /// Whether a peer's write always comes before any news of it that a third rank passes on.
    /// Memory has that order, and a network has not. It is the same on all ranks.
    const ORDERS_PEERS: bool = true;

    /// This core's rank.
    fn rank(&self) -> usize;

    /// How many ranks the chip has.
    fn ranks(&self) -> usize;

    /// The window of `owner`. Inline it: the kernel drops the code for a reach that never occurs.
    fn window(&self, owner: usize) -> Region;

    /// Region `index` of `owner`, numbered from 0 without gaps, in the same order on every core.
    /// At most 250 count.
    #[inline]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let _ = (owner, index);
        None
    }

    /// Whether every rank may read and write all regions at any time, by the means that they state.
    /// MPI's one-sided calls then need no help from their target. It is the same on all ranks.
    #[inline]
    fn opens_regions(&self) -> bool {
        false
    }

    /// This core's DMA engine.
    #[inline]
    fn dma(&self) -> Option<&Self::Dma> {
        None
    }

    /// A number that differs at each start. Needed only if the window does not survive a reset.
    #[inline]
    fn boot_count(&self) -> Option<u32> {
        None
    }

    /// The distance between windows, if the port works that out from the size of one block, or 0.
    /// Images that differ in it cannot find each other's windows.
    #[inline(always)]
    fn window_spacing(&self) -> u32 {
        0
    }

    /// Loads a shared word.
    ///
    /// # Safety
    ///
    /// `address` is an aligned word that the CPU reaches.
    #[inline(always)]
    unsafe fn load(&self, address: usize) -> u32 {
        // SAFETY: it is an aligned word that the CPU reaches.
        unsafe { (address as *const u32).read_volatile() }
    }

    /// Stores a shared word.
    ///
    /// # Safety
    ///
    /// `address` is an aligned word of a window that the CPU reaches.
    #[inline(always)]
    unsafe fn store(&self, address: usize, value: u32) {
        // SAFETY: it is an aligned word of a window that the CPU reaches.
        unsafe { (address as *mut u32).write_volatile(value) }
    }

    /// A pointer by which this core's own code reads the shared bytes at `address`. A port that
    /// overrides [`load`](Self::load), because its addresses are not the CPU's, overrides this too.
    #[inline(always)]
    fn pointer(&self, address: usize) -> *const u8 {
        address as *const u8
    }

    /// Copies `len` shared bytes to private memory, loading only aligned words.
    ///
    /// # Safety
    ///
    /// The CPU reaches the words that hold the bytes at `from`, and `into` is valid for writes.
    #[inline(always)]
    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the CPU reaches the source, and `into` is valid for writes.
        unsafe { copy::read_shared(from, into, len) }
    }

    /// Copies `len` private bytes to a window, storing only aligned words. The rest of the last
    /// word may be overwritten.
    ///
    /// # Safety
    ///
    /// `to` is word-aligned, the CPU reaches its words, and `from` is valid for reads.
    #[inline(always)]
    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        // SAFETY: the CPU reaches the aligned target, and `from` is valid.
        unsafe { copy::write_shared(to, from, len) }
    }

    /// [`read`](Self::read) for the aligned words that hold `len` bytes.
    ///
    /// # Safety
    ///
    /// As for that, with all of those words.
    #[inline(always)]
    unsafe fn read_words(&self, from: usize, into: *mut u32, len: usize) {
        // SAFETY: the caller has the words. The hint keeps the copies for other alignments unlinked.
        unsafe {
            core::hint::assert_unchecked((from | into.addr()) & 3 == 0);
            self.read(from, into.cast(), (len + 3) & !3);
        }
    }

    /// [`write`](Self::write) for the aligned words that hold `len` bytes.
    ///
    /// # Safety
    ///
    /// As for that, with all of those words.
    #[inline(always)]
    unsafe fn write_words(&self, to: usize, from: *const u32, len: usize) {
        // SAFETY: the caller has the words. The hint keeps the copies for other alignments unlinked.
        unsafe {
            core::hint::assert_unchecked(from.addr() & 3 == 0);
            self.write(to, from.cast(), (len + 3) & !3);
        }
    }

    /// Orders this core's accesses and cache operations. The default reaches every core of the
    /// chip, also one outside this core's cluster.
    #[inline(always)]
    fn fence(&self, fence: Fence) {
        barrier::fence(fence);
    }

    /// The line size of a cache that nobody keeps coherent: a power of two, or 1 if there is none.
    #[inline(always)]
    fn cache_line(&self) -> usize {
        1
    }

    /// Writes back the dirty cache lines that hold any of these bytes. To a [`Fence`], the
    /// write-back is a store. This and [`invalidate`](Self::invalidate) bring their own barriers:
    /// on a Cortex-M7, `dsb` before the lines, and `dsb` and `isb` after them.
    #[inline(always)]
    fn clean(&self, address: usize, len: usize) {
        let _ = (address, len);
    }

    /// Drops the cache lines that hold any of these bytes, so that later loads come from memory.
    /// A peer's window and regions, and its lane in this core's window, are only ever cached clean.
    ///
    /// # Safety
    ///
    /// None of the lines holds a store that has yet to be cleaned and is still needed.
    #[inline(always)]
    unsafe fn invalidate(&self, address: usize, len: usize) {
        let _ = (address, len);
    }

    /// A hint that this core will soon load the shared word at `address`. With coherent caches,
    /// taking its line early lets a run of messages overlap their misses.
    #[inline(always)]
    fn expect_load(&self, address: usize) {
        let _ = address;
    }

    /// The same for a store.
    #[inline(always)]
    fn expect_store(&self, address: usize) {
        let _ = address;
    }

    /// Only a port over a network has one.
    #[inline(always)]
    fn mirror(&self) -> Option<&impl Mirror> {
        None::<&Infallible>
    }

    /// Whether [`trace`](Self::trace) listens. If not, the kernel works out no events.
    const TRACES: bool = false;

    /// Hears what the kernel does.
    #[inline(always)]
    fn trace(&self, event: Event) {
        let _ = event;
    }
}

/// A [`Hal`] with a [`Mask`], which the services and interrupt handlers need. Every such port has this.
pub trait Interrupts: Hal + Mask {}

impl<H: Hal + Mask> Interrupts for H {}

/// Tells peers that the rank whose window is at `window` is gone. Call it before that rank's RAM
/// is initialised or reloaded, then clean the word if it is cached.
///
/// # Safety
///
/// `window` is the base of a window that the CPU reaches, whose owner's kernel will not run again
/// before it is started anew.
#[inline(always)]
pub unsafe fn void_incarnation(window: usize) {
    // SAFETY: the CPU reaches the window, whose kernel has stopped; every wire version keeps the incarnation in the first word.
    unsafe { (window as *mut u32).write_volatile(0) };
    barrier::fence(Fence::Full);
}
