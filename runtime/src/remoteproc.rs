//! What a program needs to speak RPMsg to Linux on the board `remoteproc`.
//!
//! Linux runs in one QEMU, and the two Cortex-M33 of `an521` in another. They share 16 MiB, which
//! Linux has at `0x5000_0000` and the firmware at `0x8000_0000`. The device tree describes the
//! firmware as an STM32MP1's coprocessor, so the stock drivers `stm32_rproc` and `stm32-ipcc` serve
//! it. The board has no caches.
//!
//! - Rank 0 is the image that Linux loads, and has to declare a resource table. Rank 1 starts and
//!   stops with it.
//! - A system reset, such as a watchdog's, is reported to Linux as a crash, and Linux starts the
//!   firmware again. `moc_rt::reboot` restarts a rank without telling Linux. A panic ends the run.
//! - On a busy machine Linux may log that a mailbox's queue is full. The kicks in that queue still
//!   arrive.

use moc_board::Board;
use moc_board::remoteproc::{BASE, BASE_IN_LINUX, KICKS, RPMSG};

use crate::board::Current;

/// Where Linux puts the rings and their buffers, and how it is kicked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Remoteproc {
    /// The address of that memory. It is not cached, and the runtime keeps nothing in it.
    pub ram: usize,
    /// Its bytes.
    pub len: usize,
    /// The physical address at which Linux sees it.
    pub ram_in_linux: u64,
    /// What the port's doorbell is rung with to kick ring 0 and ring 1.
    pub kicks: [usize; 2],
}

/// Describes the link to Linux. It ends the run on any board but `remoteproc`, and on any rank but 0.
pub fn remoteproc() -> Remoteproc {
    if !cfg!(board = "remoteproc") || Current::rank() != 0 {
        crate::life::fail(1, format_args!("has no Linux beside it, as rank 0 of remoteproc has"));
    }
    Remoteproc {
        ram: BASE + RPMSG.start,
        len: RPMSG.len(),
        ram_in_linux: (BASE_IN_LINUX + RPMSG.start) as u64,
        kicks: KICKS,
    }
}
