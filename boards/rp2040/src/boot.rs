//! What is the Pico's own in its start-up.

use moc_arm::Register;
use moc_arm::rp::{BootFacts, ResetBits};

use crate::chip::Rp2040;

/// The boot ROM checks and runs this, and it maps the flash and enters the vector table after it.
#[unsafe(link_section = ".boot2")]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

// SAFETY: these are the chip's system blocks, set up once while nothing else runs.
const APB: Register = unsafe { Register::new(0x4000_0000) };
const WATCHDOG_TICK: Register = APB.at(0x5_802c);

// SAFETY: the registers agree with `rp-pac`, and the memories with `board.x`.
unsafe impl BootFacts for Rp2040 {
    const NAME: &str = "rp2040";
    const CORE1_VECTORS: u32 = 0x1010_0100;
    const PROGRAM_LEN: u32 = 64 << 10;

    const CLOCKS: usize = 0x4000_8000;
    const UNDIVIDED: u32 = 1 << 8;
    const XOSC: usize = 0x4002_4000;
    const PLL_SYS: usize = 0x4002_8000;
    /// For 125 MHz.
    const POST_DIVIDERS: [u32; 2] = [6, 2];
    const RESETS: usize = 0x4000_c000;
    const RESET: ResetBits =
        ResetBits { dma: 2, io_bank0: 5, pads_bank0: 8, pll_sys: 12, timer: 21 };
    const PSM: usize = 0x4001_0000;
    const PROC1: u32 = 1 << 16;
    const IO_BANK0: usize = 0x4001_4000;
    const GPIO_OUT: [usize; 2] = [0x14, 0x18];
    const GPIO_OE: [usize; 2] = [0x24, 0x28];

    unsafe fn start_tick(cycles: u32) {
        const ENABLE: u32 = 1 << 9;
        WATCHDOG_TICK.write(cycles | ENABLE);
    }
}

moc_arm::start_up!(moc_arm::rp::Rp<Rp2040>);
