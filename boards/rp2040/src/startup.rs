//! A Pico from reset: the boot stage, the clocks and the start of the second core.

use core::arch::asm;
use core::ops::Range;

use moc_arm::{Register, Startup};

use crate::chip::{CLEAR, SET, SIO, SRAM};
use crate::{Channels, Rp2040};

/// The boot ROM checks and runs this, and it maps the flash and enters the vector table after it.
#[unsafe(link_section = ".boot2")]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

// SAFETY: these are the chip's system blocks, set up once while nothing else runs, and one pin.
const APB: Register = unsafe { Register::new(0x4000_0000) };

const CLK_REF_CTRL: Register = APB.at(0x8030);
const CLK_REF_DIV: Register = APB.at(0x8034);
const CLK_REF_SELECTED: Register = APB.at(0x8038);
const CLK_SYS_CTRL: Register = APB.at(0x803c);
const CLK_SYS_DIV: Register = APB.at(0x8040);
const CLK_SYS_SELECTED: Register = APB.at(0x8044);
const RESET: Register = APB.at(0xc000);
const RESET_DONE: Register = APB.at(0xc008);
const PSM_FRCE_OFF: Register = APB.at(0x1_0004);
const GPIO25_CTRL: Register = APB.at(0x1_40cc);
const XOSC_CTRL: Register = APB.at(0x2_4000);
const XOSC_STATUS: Register = APB.at(0x2_4004);
const XOSC_STARTUP: Register = APB.at(0x2_400c);
const PLL_CS: Register = APB.at(0x2_8000);
const PLL_PWR: Register = APB.at(0x2_8004);
const PLL_FBDIV: Register = APB.at(0x2_8008);
const PLL_PRIM: Register = APB.at(0x2_800c);
const WATCHDOG_TICK: Register = APB.at(0x5_802c);

const GPIO_OUT_SET: Register = SIO.at(0x14);
const GPIO_OUT_CLR: Register = SIO.at(0x18);
const GPIO_OE_SET: Register = SIO.at(0x24);
const GPIO_OE_CLR: Register = SIO.at(0x28);
const FIFO_ST: Register = SIO.at(0x50);
const FIFO_WR: Register = SIO.at(0x54);
const FIFO_RD: Register = SIO.at(0x58);

const RESET_DMA: u32 = 1 << 2;
const RESET_PINS: u32 = 1 << 5 | 1 << 8;
const RESET_PLL_SYS: u32 = 1 << 12;
const RESET_TIMER: u32 = 1 << 21;

const LED: u32 = 1 << 25;

fn reset(blocks: u32) {
    RESET.at(SET).write(blocks);
    RESET.at(CLEAR).write(blocks);
    RESET_DONE.wait_for(blocks);
}

/// Runs the cores at 125 MHz and the timer at 1 MHz, from the 12 MHz crystal.
fn start_clocks() {
    const FOR_1_TO_15_MHZ: u32 = 0xaa0;
    const CRYSTAL_ON: u32 = 0xfab << 12;
    const STABLE: u32 = 1 << 31;
    const UNDIVIDED: u32 = 1 << 8;
    const FROM_CRYSTAL: u32 = 2;
    const FROM_PLL: u32 = 1;
    const MAIN_AND_VCO_OFF: u32 = 1 | 1 << 5;
    const POST_DIVIDERS_OFF: u32 = 1 << 3;
    const TICK_ON: u32 = 1 << 9;

    // In units of 256 periods: 6 ms.
    XOSC_STARTUP.write(282);
    XOSC_CTRL.write(FOR_1_TO_15_MHZ | CRYSTAL_ON);
    XOSC_STATUS.wait_for(STABLE);
    // After a reset by a debugger the cores may be running from the PLL.
    CLK_SYS_CTRL.at(CLEAR).write(FROM_PLL);
    CLK_SYS_SELECTED.wait_for(1);
    CLK_SYS_CTRL.write(0);
    CLK_REF_CTRL.write(FROM_CRYSTAL);
    CLK_REF_SELECTED.wait_for(1 << FROM_CRYSTAL);
    CLK_REF_DIV.write(UNDIVIDED);

    // 12 MHz / 1 * 125 / 6 / 2.
    reset(RESET_PLL_SYS);
    PLL_CS.write(1);
    PLL_FBDIV.write(125);
    PLL_PWR.at(CLEAR).write(MAIN_AND_VCO_OFF);
    PLL_CS.wait_for(STABLE);
    PLL_PRIM.write(6 << 16 | 2 << 12);
    PLL_PWR.at(CLEAR).write(POST_DIVIDERS_OFF);
    CLK_SYS_DIV.write(UNDIVIDED);
    CLK_SYS_CTRL.write(FROM_PLL);
    CLK_SYS_SELECTED.wait_for(1 << FROM_PLL);
    WATCHDOG_TICK.write(12 | TICK_ON);
}

/// Sends core 1 back to the boot ROM, from whatever it was doing.
fn reset_core1() {
    const PROC1: u32 = 1 << 16;
    PSM_FRCE_OFF.at(SET).write(PROC1);
    PSM_FRCE_OFF.wait_for(PROC1);
    PSM_FRCE_OFF.at(CLEAR).write(PROC1);
}

/// Has the boot ROM on core 1 enter its image. The ROM echoes each word that it accepts, and
/// after any other answer the sequence starts again. This is the FIFO's only use.
///
/// # Safety
///
/// That is the vector table of a program for rank 1.
unsafe fn launch_core1(vectors: u32) {
    const HAS_WORD: u32 = 1;
    const HAS_ROOM: u32 = 2;
    // SAFETY: `sev` only wakes the other core.
    let nudge = || unsafe { asm!("sev", options(nostack, preserves_flags)) };
    let is_echoed = |word: &u32| {
        while *word == 0 && FIFO_ST.read() & HAS_WORD != 0 {
            FIFO_RD.read();
        }
        nudge();
        FIFO_ST.wait_for(HAS_ROOM);
        FIFO_WR.write(*word);
        nudge();
        FIFO_ST.wait_for(HAS_WORD);
        FIFO_RD.read() == *word
    };
    // SAFETY: the caller's promise: a vector table starts with the stack and the entry.
    let [stack, entry] = unsafe { (vectors as *const [u32; 2]).read_volatile() };
    while ![0, 0, 1, vectors, stack, entry].iter().all(is_echoed) {}
}

impl Startup for Rp2040 {
    const NAME: &str = "rp2040";
    const RAM: usize = SRAM.start;
    const RAM_LEN: usize = (SRAM.end - SRAM.start) / 2;
    const CORE1_VECTORS: u32 = 0x1010_0100;
    /// The flash cannot be written while core 0 runs from it, so a loaded program runs from RAM.
    const PROGRAM_MEMORY: Range<u32> = SRAM.end as u32 - (64 << 10)..SRAM.end as u32;

    fn stop_core1() -> bool {
        reset_core1();
        true
    }

    unsafe fn start_core1(vectors: u32) {
        // SAFETY: the caller's promise.
        unsafe { launch_core1(vectors) };
    }

    unsafe fn power_on(ranks: usize) {
        const DRIVEN_BY_SIO: u32 = 5;
        reset_core1();
        start_clocks();
        reset(RESET_DMA | RESET_PINS | RESET_TIMER);
        (0..2).for_each(Self::claim_alarm);
        GPIO_OUT_CLR.write(LED);
        GPIO_OE_CLR.write(LED);
        GPIO25_CTRL.write(DRIVEN_BY_SIO);
        if ranks > 1 {
            // SAFETY: the tool puts rank 1's image there.
            unsafe { launch_core1(Self::CORE1_VECTORS) };
        } else {
            GPIO_OE_SET.write(LED);
        }
    }

    unsafe fn claim_dma(core: usize) -> Channels {
        // SAFETY: the caller's promise, and the other core has other channels.
        unsafe { Channels::claim(6 + 3 * core) }
    }

    /// The LED lights once both ranks have succeeded: one sets its level, and the other drives it.
    fn show_end(status: u8) {
        if status == 0 {
            if <Self as moc_arm::Chip>::core() == 0 { GPIO_OUT_SET } else { GPIO_OE_SET }
                .write(LED);
        }
    }
}

moc_arm::start_up!(Rp2040);
