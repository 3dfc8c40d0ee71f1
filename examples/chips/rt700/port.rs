//! The i.MX RT700's port. The doorbell is in the messaging unit MU1, whose side A is CPU0's and
//! side B CPU1's.
//!
//! CPU0 is rank 0, and the shared memory is the SRAM at `0x2020_0000`.
//!
//! ```sh
//! ./moc test renode                                  # gets Renode if need be, and runs the checks
//! examples/chips/rt700/run --features conformance    # the same, once Renode is there
//! ```
//!
//! If `renode` is not on the `PATH`, the step unpacks conda-forge's `renode-cli` 1.16.1 into the
//! tool's cache. That takes 1 GB and needs `micromamba`, `mamba` or `conda`, so `--all` leaves the
//! step out.
//!
//! A ring is a write to the unit's transmit register 0, and the port needs MU1 to itself. If the
//! last ring is still pending, the core does not wait: it enables the transmit-empty interrupt and
//! rings from that. A general-purpose interrupt would not do, since NXP's driver forbids raising
//! one that is pending, and no interrupt says when it no longer is. `bell.rs` is tested in every
//! order of events against a model in which each side learns late of what the other did.
//!
//! SysTick is the clock, at the rates of Renode's model (`CORE_HZ`).
//!
//! The images do not boot a board as they are. Take the port into firmware that also does what
//! Renode does not ask for:
//!
//! - It has the boot ROM's header, sets the clocks and loads CPU1's image.
//! - It powers CPU1's SRAM, opens the SRAM and MU1 to both CPUs in the AHB security controllers,
//!   and unlocks CPU1's vector registers through GLIKEY4.
//! - If it turns on CPU0's cache for data, it keeps the shared memory out of that cache.
//!
//! # Sources
//!
//! | fact | checked against |
//! |---|---|
//! | `TCR`, `TSR`, `RCR`, `RSR`, `TR0`, `RR0` and their bits | NXP's `PERI_MU.h`; Renode's `IMXRT700_MessagingUnit.cs` |
//! | writing only an empty word, and reading only a full one | `MU_SendMsg`, `MU_SendMsgNonBlocking` and `MU_ReceiveMsgNonBlocking` in NXP's `mu1/fsl_mu.c` and `fsl_mu.h` |
//! | MU1's two addresses, and interrupts 30 and 26 | NXP's device headers; Renode's `mimxrt798s.repl` |
//! | the clock and reset bits of MU1 and CPU1, and CPU1's start registers | NXP's `PERI_CLKCTL3.h`, `PERI_SYSCON3.h`, `fsl_reset.h` and the layout of `RSTCTL3`. Renode models only `CPU1_NSVTOR` and CPU1's reset |
//! | the order of CPU1's start, and what else a board needs | Zephyr's `mimxrt700_evk/board.c` |
//! | the memory map | NXP's `MIMXRT798Sxxxx_cm33_core0_ram.ld` and `core1_ram.ld` |

#[path = "bell.rs"]
mod bell;

use common::Core;
use cortex_m::interrupt;

use self::bell::Side;
use crate::RANK;

const MU: usize = [0x4020_2000, 0x4020_3000][RANK];

pub static CORE: Core = Core {
    rank: RANK as u8,
    line: [30, 26][RANK],
    listen: || with_side(Side::listen),
    ring: || with_side(Side::ring),
    wait: common::wait_for_interrupt,
};

/// The chip has no crate to name its interrupts, so they all come here.
#[cortex_m_rt::exception]
unsafe fn DefaultHandler(line: i16) {
    assert!(line == CORE.line as i16, "interrupt {line} has no handler");
    with_side(Side::on_interrupt);
    common::on_ring();
}

/// A handler that rang between a check and its write would leave a ring pending under that write.
fn with_side(run: impl FnOnce(&mut OwnSide)) {
    interrupt::free(|_| run(&mut OwnSide));
}

struct OwnSide;

impl Side for OwnSide {
    fn read(&mut self, offset: usize) -> u32 {
        // SAFETY: `bell` names only registers of this core's side, which nothing else uses.
        unsafe { ((MU + offset) as *const u32).read_volatile() }
    }

    fn write(&mut self, offset: usize, value: u32) {
        // SAFETY: as for `read`.
        unsafe { ((MU + offset) as *mut u32).write_volatile(value) }
    }
}
