//! Rank 0: a process as on `host`, with the port of `moc-linux`.

mod machine;
mod monitor;

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use moc_board::Needs;
use moc_hal::{CoreError, Deadline};
use moc_host::Board as Host;
use moc_linux::{Bell, Port};

use self::machine::Machine;
use crate::shared;

/// The machine and this rank's bell, once the kernel has started.
static STARTED: OnceLock<(Machine, Arc<Bell>)> = OnceLock::new();

fn machine() -> Result<&'static Machine, CoreError> {
    STARTED.get().map(|(machine, _)| machine).ok_or(CoreError::NotControlled)
}

/// The board, for `moc-rt`.
#[derive(Debug)]
pub struct Board;

// SAFETY: the mask is that of `host`.
unsafe impl moc_board::Board for Board {
    type Hal = Port;

    const NAME: &str = shared::NAME;
    const MOST_RANKS: usize = 2;

    fn launch(rank_main: fn() -> !, needs: fn(usize) -> Needs) -> ! {
        Host::launch(rank_main, needs)
    }

    unsafe fn start(_: Needs) -> Port {
        // SAFETY: the caller comes here once for each boot.
        let connected = unsafe { Machine::connect() };
        let (machine, memory, bell) = connected
            .unwrap_or_else(|error| Host::fail(format_args!("cannot reach the firmware: {error}")));
        STARTED.get_or_init(|| (machine, Arc::clone(&bell)));
        // SAFETY: the tool has made the memory for this run, and this process alone is rank 0. The
        // only handler is the timer's, which the mask holds off.
        unsafe { Port::new(memory, [Self::rank(), Self::ranks()], bell, Host::masked) }
    }

    fn report(record: &[u8]) {
        Host::report(record);
    }

    fn halt(status: u8) -> ! {
        Host::halt(status)
    }

    fn reboot() -> ! {
        Host::reboot()
    }

    fn boot_count() -> u32 {
        Host::boot_count()
    }

    fn mask() -> bool {
        Host::mask()
    }

    unsafe fn unmask() {
        // SAFETY: the caller has left every `mask` since the one that this undoes.
        unsafe { Host::unmask() }
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        Host::set_timer_ringing(timer, || _ = STARTED.get().map(|(_, bell)| bell.ring_own()));
    }

    fn idle(deadline: Deadline) {
        // The port's clock is the same as that of `host`.
        Host::idle(deadline);
    }

    fn wake() {
        Host::wake();
    }

    fn program_memory(_: usize) -> Option<Range<u32>> {
        Some(shared::PROGRAM_MEMORY)
    }

    fn stop_core(_: usize) -> Result<(), CoreError> {
        machine()?.stop()
    }

    unsafe fn load_core(_: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        machine()?.load(address, bytes)
    }

    unsafe fn start_core(_: usize, entry: Option<u32>) -> Result<(), CoreError> {
        machine()?.start(entry)
    }
}
