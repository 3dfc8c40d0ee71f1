//! Where the tool starts no ranks. A program is rank 0, its reports go nowhere, and whatever
//! needs a launch ends it.

use std::process;
use std::time::Duration;

use moc_board::Needs;

use crate::hal::Host;
use crate::mask;

fn refuse() -> ! {
    eprintln!(
        "A MOC rank runs as a process only on Linux. Here, test it with `moc_host::run_threads`."
    );
    process::exit(2)
}

pub(crate) fn expect_launch() {
    refuse()
}

/// # Safety
///
/// It asks nothing, and is `unsafe` to match Linux's.
pub(crate) unsafe fn start(_: Needs) -> Host {
    refuse()
}

pub(crate) fn report(_: &[u8]) {}

pub(crate) fn halt(status: u8) -> ! {
    mask::mask();
    process::exit(status.into())
}

pub(crate) fn reboot() -> ! {
    refuse()
}

pub(crate) fn boot_count() -> u32 {
    refuse()
}

pub(crate) fn set_timer(_: Option<(Duration, fn())>) {
    refuse()
}
