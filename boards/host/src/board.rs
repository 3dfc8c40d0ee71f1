//! The board. Whatever needs the tool to have started this rank is left to `process`.
//!
//! A thread wakes the wakers. The timer is the signal `SIGRTMIN`, so its handler really interrupts
//! the main code, and a reboot is an `exec`. No handler runs at a ring, since a rank that always
//! listened would cost every ringer a system call. So a peer that restarts waits for this rank's
//! next call.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use moc_board::Needs;
use moc_hal::{Deadline, MAX_RANKS};

use crate::hal::Host;
use crate::{mask, process, system};

static WOKEN: AtomicU32 = AtomicU32::new(0);

/// The board, for `moc-rt`.
#[derive(Debug)]
pub struct Board;

/// For a board whose rank is such a process, with another port.
#[cfg(target_os = "linux")]
impl Board {
    /// Calls `run` under the mask.
    pub fn masked(run: &mut dyn FnMut()) {
        mask::masked(run);
    }

    /// Sets the timer, which calls `ring` after each tick.
    pub fn set_timer_ringing(timer: Option<(Duration, fn())>, ring: fn()) {
        process::set_timer_ringing(timer, ring);
    }

    /// Whether this is the timer's signal handler, which may have interrupted the allocator.
    pub fn is_in_handler() -> bool {
        crate::timer::is_in_handler()
    }

    /// Lets rank 0 control the others. A signal handler calls `before_exec` as this rank is started.
    pub fn share_control(before_exec: fn()) {
        process::share_control(before_exec);
    }

    /// Ends the run. The cause goes on from "rank 0 ".
    pub fn fail(cause: std::fmt::Arguments<'_>) -> ! {
        process::fail(cause)
    }
}

// SAFETY: the mask holds off the timer's signal, and is a lock against other threads.
unsafe impl moc_board::Board for Board {
    type Hal = Host;

    const NAME: &str = "host";
    const MOST_RANKS: usize = MAX_RANKS;

    fn launch(rank_main: fn() -> !, _: fn(usize) -> Needs) -> ! {
        process::expect_launch();
        rank_main()
    }

    unsafe fn start(needs: Needs) -> Host {
        // SAFETY: the caller comes here at most once in each boot.
        unsafe { process::start(needs) }
    }

    fn report(record: &[u8]) {
        process::report(record);
    }

    fn halt(status: u8) -> ! {
        process::halt(status)
    }

    #[cfg(target_os = "linux")]
    fn catch_traps(handler: fn(moc_board::Trap) -> !) {
        moc_board::signals::catch(handler);
    }

    fn linger() {
        std::thread::sleep(Duration::from_millis(1));
    }

    /// The tool ends it with the run.
    fn park(_: u8) -> ! {
        loop {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }

    fn reboot() -> ! {
        process::reboot()
    }

    fn boot_count() -> u32 {
        process::boot_count()
    }

    fn mask() -> bool {
        mask::mask()
    }

    unsafe fn unmask() {
        mask::unmask();
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        process::set_timer(timer);
    }

    fn idle(deadline: Deadline) {
        system::wait(&WOKEN, 0, deadline.ticks_left(system::now()));
        WOKEN.swap(0, Ordering::SeqCst);
    }

    fn wake() {
        if WOKEN.swap(1, Ordering::SeqCst) == 0 {
            system::wake_all(&WOKEN);
        }
    }

    /// A program is the bytes of an executable.
    #[cfg(target_os = "linux")]
    fn program_memory(_: usize) -> Option<std::ops::Range<u32>> {
        Some(0..1 << 30)
    }

    #[cfg(target_os = "linux")]
    fn stop_core(rank: usize) -> Result<(), moc_hal::CoreError> {
        crate::control::stop(process::chip()?, rank)
    }

    #[cfg(target_os = "linux")]
    fn request_stop(rank: usize, is_wanted: bool) {
        let _ = process::chip().map(|chip| crate::control::request_stop(chip, rank, is_wanted));
    }

    #[cfg(target_os = "linux")]
    fn is_stopping(rank: usize) -> bool {
        process::chip().is_ok_and(|chip| crate::control::is_stopping(chip, rank))
    }

    #[cfg(target_os = "linux")]
    unsafe fn load_core(rank: usize, address: u32, bytes: &[u8]) -> Result<(), moc_hal::CoreError> {
        crate::control::load(process::chip()?, rank, address, bytes)
    }

    #[cfg(target_os = "linux")]
    unsafe fn start_core(rank: usize, entry: Option<u32>) -> Result<(), moc_hal::CoreError> {
        crate::control::start(process::chip()?, rank, entry.is_some())
    }
}
