//! The runtime's view of a RISC-V chip.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use moc_board::{Board, Needs, console, linked, waiting};

use crate::hart::{self, Hart};
use crate::image;

#[unsafe(link_section = ".moc.lasting")]
static BOOT_COUNT: AtomicU32 = AtomicU32::new(0);

/// What one RISC-V board adds to the shared code. Rank `n` runs on hart `n`.
pub trait Chip: moc_hal::Hal + 'static {
    /// See [`Board::NAME`].
    const NAME: &str;
    /// See [`Board::MOST_RANKS`].
    const MOST_RANKS: usize;
    /// How fast `mtime` counts.
    const TICKS_PER_SECOND: u32;

    /// Makes the HAL for the memory map of the board's `board.x`.
    ///
    /// # Safety
    ///
    /// As for [`Board::start`]; the image was linked as `rank` of `ranks`, with a window that long.
    unsafe fn start(rank: usize, ranks: usize, window_len: usize) -> Self;

    /// Stops the DMA that `rank` has started.
    fn quiesce(rank: usize) {
        let _ = rank;
    }
}

/// The [`Board`] made of chip `C`.
#[derive(Debug)]
pub struct Riscv<C>(PhantomData<C>);

// SAFETY: one hart runs the image, and `mask` clears its global interrupt enable.
unsafe impl<C: Chip> Board for Riscv<C> {
    type Hal = C;

    const NAME: &str = C::NAME;
    const MOST_RANKS: usize = C::MOST_RANKS;

    fn rank() -> usize {
        linked::rank()
    }

    fn ranks() -> usize {
        linked::ranks()
    }

    fn arguments() -> &'static [u8] {
        linked::arguments()
    }

    unsafe fn start(needs: Needs) -> C {
        // SAFETY: the caller's promise; `moc.x` starts each rank's memory with `.moc.window`.
        unsafe { C::start(linked::rank(), linked::ranks(), needs.window_bytes) }
    }

    fn report(record: &[u8]) {
        console::write(record);
    }

    fn read_input(into: &mut [u8]) -> usize {
        console::read(into)
    }

    fn halt(_status: u8) -> ! {
        hart::halt()
    }

    fn reboot() -> ! {
        unsafe extern "C" {
            fn _start() -> !;
        }
        hart::mask();
        C::quiesce(linked::rank());
        BOOT_COUNT.store(Self::boot_count().wrapping_add(1), Ordering::Relaxed);
        // SAFETY: the window starts this rank's memory. Nothing of this boot runs again: the
        // reset code disables interrupts, takes a fresh stack and initialises every static.
        unsafe {
            moc_hal::void_incarnation(image::own_memory().start);
            _start()
        }
    }

    fn boot_count() -> u32 {
        BOOT_COUNT.load(Ordering::Relaxed)
    }

    #[inline]
    fn mask() -> bool {
        hart::mask()
    }

    #[inline]
    unsafe fn unmask() {
        // SAFETY: the caller's promise.
        unsafe { hart::unmask() }
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        waiting::set_timer::<Hart>(timer, C::TICKS_PER_SECOND);
    }

    fn idle() {
        waiting::idle::<Hart>();
    }

    fn wake() {
        waiting::wake::<Hart>();
    }
}
