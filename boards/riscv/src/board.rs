//! The runtime's view of a RISC-V chip.
//!
//! The doorbell is the CLINT's software interrupt, and a waiting hart sleeps in `wfi`. Logs and
//! input go by semihosting, and QEMU holds up all harts while one waits for input.

use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::Ordering;
use core::time::Duration;

use moc_board::{Board, Needs, console, linked, waiting};
use moc_hal::{CoreError, Deadline};

use crate::control::{_start, LASTING, Other};
use crate::hart::{self, Hart};
use crate::image;

/// What one RISC-V board adds to the shared code. Rank `n` runs on hart `n`.
pub trait Chip: moc_hal::Hal + 'static {
    /// See [`Board::NAME`].
    const NAME: &str;
    /// See [`Board::MOST_RANKS`].
    const MOST_RANKS: usize;
    /// How fast `mtime` counts.
    const TICKS_PER_SECOND: u32;
    /// Raises or lowers a hart's external interrupt, by which rank 0 stops it. A board may have
    /// this if it has 32 bits and no DMA, and gives its ranks equal shares of memory in order.
    const INTERRUPT: Option<fn(usize, bool)> = None;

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

impl<C: Chip> Riscv<C> {
    fn other(rank: usize) -> Result<Other, CoreError> {
        let is_controlled = linked::rank() == 0 && (1..linked::ranks()).contains(&rank);
        // SAFETY: both have just been checked, and `INTERRUPT` says the rest of the board.
        C::INTERRUPT
            .filter(|_| is_controlled)
            .map(|_| unsafe { Other::new(rank) })
            .ok_or(CoreError::NotControlled)
    }
}

// SAFETY: one hart runs the image, and `mask` clears its global interrupt enable.
unsafe impl<C: Chip> Board for Riscv<C> {
    type Hal = C;

    const NAME: &str = C::NAME;
    const MOST_RANKS: usize = C::MOST_RANKS;

    unsafe fn start(needs: Needs) -> C {
        // SAFETY: the caller comes here once in each boot; `moc.x` starts each rank's memory with
        // `.moc.window`.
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
        hart::mask();
        C::quiesce(linked::rank());
        LASTING.boot_count.store(Self::boot_count().wrapping_add(1), Ordering::Relaxed);
        // SAFETY: the window starts this rank's memory. Nothing of this boot runs again: the
        // reset code disables interrupts, takes a fresh stack and initialises every static.
        unsafe {
            moc_hal::void_incarnation(image::own_memory().start);
            _start()
        }
    }

    fn boot_count() -> u32 {
        LASTING.boot_count.load(Ordering::Relaxed)
    }

    #[inline]
    fn mask() -> bool {
        hart::mask()
    }

    #[inline]
    unsafe fn unmask() {
        // SAFETY: the caller has left every `mask` since the one that this undoes.
        unsafe { hart::unmask() }
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        waiting::set_timer::<Hart>(timer, C::TICKS_PER_SECOND);
    }

    fn idle(deadline: Deadline) {
        waiting::idle::<Hart>(deadline);
    }

    fn wake() {
        waiting::wake::<Hart>();
    }

    fn program_memory(rank: usize) -> Option<Range<u32>> {
        Some(Self::other(rank).ok()?.program_memory())
    }

    fn stop_core(rank: usize) -> Result<(), CoreError> {
        let ticks = moc_board::STOP_SECONDS * u64::from(C::TICKS_PER_SECOND);
        Self::other(rank)?.stop(C::INTERRUPT.ok_or(CoreError::NotControlled)?, ticks)
    }

    fn request_stop(rank: usize, is_wanted: bool) {
        if let (Ok(other), Some(interrupt)) = (Self::other(rank), C::INTERRUPT) {
            other.request_stop(interrupt, is_wanted);
        }
    }

    fn is_stopping(rank: usize) -> bool {
        Self::other(rank).is_ok_and(|other| other.is_stopping())
    }

    unsafe fn load_core(rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        Self::other(rank)?.forget_program();
        // SAFETY: the caller's bytes lie in the stopped hart's program memory, and all harts see
        // that memory at the same address.
        unsafe { (address as usize as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn start_core(rank: usize, entry: Option<u32>) -> Result<(), CoreError> {
        Self::other(rank)?.start(entry)
    }
}
