//! The kernel's port.

use std::io;
use std::sync::atomic::Ordering;
use std::task::Waker;

use moc_hal::{Clock, Deadline, Doorbell, Hal, MAX_RANKS, Mask, Reach, Region};

use crate::bell::Bell;
use crate::mailbox::{Mailboxes, PAGE};
use crate::reader::Reader;
use crate::{mask, system, threaded};

/// All that a process can map, unless it asks for addresses beyond the usual.
const ADDRESS_SPACE: usize = (1u64 << 48).wrapping_sub(PAGE as u64) as usize;

/// The memory that the ranks share: their mailboxes, and then their windows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chip {
    pub(crate) mailboxes: &'static Mailboxes,
    ranks: usize,
    windows: usize,
    stride: usize,
}

impl Chip {
    /// A chip for the threads of this process. It is never freed.
    pub(crate) fn fresh(ranks: usize, window_len: usize) -> io::Result<Self> {
        // SAFETY: that is the memory that `zeros` gives.
        unsafe { Self::map(ranks, window_len, system::zeros) }
    }

    /// # Safety
    ///
    /// `map` gives the address of so many bytes, which start a page, last, and have no other use.
    pub(crate) unsafe fn map(
        ranks: usize,
        window_len: usize,
        map: impl FnOnce(usize) -> io::Result<usize>,
    ) -> io::Result<Self> {
        let (head, stride) = (size_of::<Mailboxes>(), window_len.next_multiple_of(PAGE));
        let base = map(head + ranks * stride)?;
        // SAFETY: the mapping is aligned and lasts, and mailboxes are atomics, valid for any bits.
        let mailboxes = unsafe { &*(base as *const Mailboxes) };
        Ok(Self { mailboxes, ranks, windows: base + head, stride })
    }

    #[inline(always)]
    pub(crate) fn window(&self, owner: usize) -> usize {
        self.windows + owner * self.stride
    }
}

/// One rank's view of the machine.
#[derive(Debug)]
pub struct Host {
    chip: Chip,
    rank: usize,
    pub(crate) bell: Bell,
    reader: Reader,
    /// The thread that runs the rank.
    thread: usize,
}

impl Host {
    /// # Safety
    ///
    /// `rank` is one of the chip's, no other live kernel is this rank, and this thread runs it.
    pub(crate) unsafe fn new(chip: Chip, rank: usize) -> Self {
        chip.mailboxes[rank].process.store(std::process::id().cast_signed(), Ordering::Release);
        let bell = Bell::new(chip.mailboxes, rank, chip.ranks);
        Self { chip, rank, bell, reader: Reader::new(chip.mailboxes), thread: mask::this_thread() }
    }
}

/// A copy that spares the shortest messages a call.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller has `len` bytes at both ends, and two copies that overlap cover them.
    unsafe {
        match len {
            0 => {}
            8..=16 => {
                from.copy_to_nonoverlapping(to, 8);
                from.add(len - 8).copy_to_nonoverlapping(to.add(len - 8), 8);
            }
            _ => from.copy_to_nonoverlapping(to, len),
        }
    }
}

// SAFETY: the windows are a coherent mapping that lasts and has no other use. A peer's region is
// read by a system call, which fails where nothing is mapped. A reboot voids the incarnation first.
unsafe impl Hal for Host {
    type Dma = Reader;

    #[inline(always)]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    fn ranks(&self) -> usize {
        self.chip.ranks
    }

    #[inline(always)]
    fn window(&self, owner: usize) -> Region {
        Region { base: self.chip.window(owner), len: self.chip.stride, reach: Reach::CPU }
    }

    #[inline(always)]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let reach = if owner == self.rank { Reach::CPU } else { Reach::DMA };
        (index == 0).then_some(Region { base: 0, len: ADDRESS_SPACE, reach })
    }

    fn opens_regions(&self) -> bool {
        true
    }

    #[inline(always)]
    fn dma(&self) -> Option<&Reader> {
        Some(&self.reader)
    }

    #[inline(always)]
    fn fence(&self, fence: moc_hal::Fence) {
        moc_hal::barrier::within_cluster(fence);
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn expect_load(&self, address: usize) {
        // SAFETY: a prefetch changes no memory, and never faults.
        unsafe {
            std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn expect_store(&self, address: usize) {
        // SAFETY: a prefetch changes no memory, and never faults.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }

    #[inline(always)]
    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the caller gives `len` valid bytes at both ends. This memory takes accesses of
        // any width.
        unsafe { copy(from as *const u8, into, len) }
    }

    #[inline(always)]
    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        // SAFETY: the caller gives `len` valid bytes at both ends. This memory takes accesses of
        // any width.
        unsafe { copy(from, to as *mut u8, len) }
    }
}

// SAFETY: the mask holds off the timer's signal, and only the thread that runs the rank may take it.
unsafe impl Mask for Host {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        // The rank's thread enters the kernel without the mask, so another would race with it.
        let is_its_turn = mask::this_thread() == self.thread || threaded::is_shared();
        assert!(is_its_turn, "a kernel was used from another thread");
        mask::masked(run)
    }
}

impl Doorbell for Host {
    const SWITCHES_TASKS: bool = true;

    #[inline(always)]
    fn ring(&self, peer: usize) {
        self.chip.mailboxes[peer % MAX_RANKS].ring();
    }

    #[inline(always)]
    fn may_sleep(&self, peer: usize) -> bool {
        self.chip.mailboxes[peer % MAX_RANKS].may_listen()
    }

    fn sleep(&self, deadline: Deadline) {
        self.bell.sleep(deadline);
    }

    fn arm(&self) {
        self.bell.arm();
    }

    #[inline]
    fn spin(&self, round: u32) -> bool {
        threaded::give_way(|| {});
        round != 0 && self.bell.spin(round)
    }

    fn register_waker(&self, waker: &Waker) {
        self.bell.register_waker(waker);
    }
}

impl Clock for Host {
    #[inline]
    fn now(&self) -> u64 {
        system::now()
    }

    #[inline]
    fn ticks_per_second(&self) -> u32 {
        1_000_000_000
    }

    fn is_shared(&self) -> bool {
        true
    }
}
