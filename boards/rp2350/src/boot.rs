//! What is the Pico 2's own in its start-up.

use moc_arm::Register;
use moc_arm::rp::{BootFacts, CLEAR, ResetBits};

use crate::chip::Rp2350;

/// The boot ROM wants this in the first 4 KiB of flash, and then enters the vector table before it.
#[unsafe(link_section = ".start_block")]
#[used]
static IMAGE_DEF: [u32; 5] = [
    0xffff_ded3, // A block starts.
    0x1021_0142, // The image is a program for the RP2350's Arm cores, in secure state.
    0x0000_01ff, // The items end, after one word.
    0,           // The next block is this one.
    0xab12_3579, // The block ends.
];

// SAFETY: these are the chip's system blocks, set up once while nothing else runs, and one pin.
const APB: Register = unsafe { Register::new(0x4000_0000) };
const PADS_GPIO0: Register = APB.at(0x3_8004);
const TICKS_TIMER0_CTRL: Register = APB.at(0x10_8018);
const TICKS_TIMER0_CYCLES: Register = APB.at(0x10_801c);

// SAFETY: the registers agree with `rp-pac`, and the memories with `board.x`.
unsafe impl BootFacts for Rp2350 {
    const NAME: &str = "rp2350";
    const CORE1_VECTORS: u32 = 0x1010_0000;
    const PROGRAM_LEN: u32 = 128 << 10;

    const CLOCKS: usize = 0x4001_0000;
    const UNDIVIDED: u32 = 1 << 16;
    const XOSC: usize = 0x4004_8000;
    const PLL_SYS: usize = 0x4005_0000;
    /// For 150 MHz.
    const POST_DIVIDERS: [u32; 2] = [5, 2];
    const RESETS: usize = 0x4002_0000;
    const RESET: ResetBits =
        ResetBits { dma: 2, io_bank0: 6, pads_bank0: 9, pll_sys: 14, timer: 23 };
    const PSM: usize = 0x4001_8000;
    const PROC1: u32 = 1 << 24;
    const IO_BANK0: usize = 0x4002_8000;
    const GPIO_OUT: [usize; 2] = [0x18, 0x20];
    const GPIO_OE: [usize; 2] = [0x38, 0x40];

    unsafe fn start_tick(cycles: u32) {
        const ENABLE: u32 = 1;
        // It may be running, and its period must not change while it does.
        TICKS_TIMER0_CTRL.write(0);
        TICKS_TIMER0_CYCLES.write(cycles);
        TICKS_TIMER0_CTRL.write(ENABLE);
    }

    unsafe fn connect_pad(pin: usize) {
        const ISOLATED: u32 = 1 << 8;
        PADS_GPIO0.at(4 * pin + CLEAR).write(ISOLATED);
    }
}

moc_arm::start_up!(moc_arm::rp::Rp<Rp2350>);
