//! A Pico from reset: the clocks, the LED and the start of the second core.

use core::arch::asm;
use core::ops::Range;

use super::Channels;
use super::chip::{CLEAR, Facts, Rp, SET, SIO};
use crate::{Chip, Register, Startup};

/// What start-up needs to know of one chip. A block of registers is given by its address.
///
/// # Safety
///
/// The registers are as in the chip's datasheet, and the memories as in the board's `board.x`.
pub unsafe trait BootFacts: Facts {
    /// The board's name.
    const NAME: &str;
    /// The vector table of rank 1's image in flash.
    const CORE1_VECTORS: u32;
    /// How much of the end of SRAM holds a program that rank 0 loads.
    const PROGRAM_LEN: u32;

    /// The clock generators.
    const CLOCKS: usize;
    /// A clock's divider of 1.
    const UNDIVIDED: u32;
    /// The crystal oscillator.
    const XOSC: usize;
    /// The cores' PLL.
    const PLL_SYS: usize;
    /// What divides the PLL's 1,500 MHz down to the cores' clock.
    const POST_DIVIDERS: [u32; 2];
    /// The peripherals' resets.
    const RESETS: usize;
    /// The bits of those resets.
    const RESET: ResetBits;
    /// The power-on state machine.
    const PSM: usize;
    /// Core 1's bit in that.
    const PROC1: u32;
    /// The pins' functions.
    const IO_BANK0: usize;
    /// The offsets in the SIO of `GPIO_OUT_SET` and `GPIO_OUT_CLR`.
    const GPIO_OUT: [usize; 2];
    /// The offsets in the SIO of `GPIO_OE_SET` and `GPIO_OE_CLR`.
    const GPIO_OE: [usize; 2];

    /// Has the timer count once in so many `cycles` of the reference clock.
    ///
    /// # Safety
    ///
    /// Only start-up calls it, before anything reads the clock.
    unsafe fn start_tick(cycles: u32);

    /// Lets `pin`, whose function has been chosen, reach its pad.
    ///
    /// # Safety
    ///
    /// The chip has that pin, and it is the caller's.
    unsafe fn connect_pad(pin: usize) {
        let _ = pin;
    }
}

/// The number of each block's bit in the `RESET` register.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "they have the datasheet's names")]
pub struct ResetBits {
    pub dma: u32,
    pub io_bank0: u32,
    pub pads_bank0: u32,
    pub pll_sys: u32,
    pub timer: u32,
}

impl<F: BootFacts> Rp<F> {
    const CLOCKS: Register = Self::block(F::CLOCKS);
    const XOSC: Register = Self::block(F::XOSC);
    const PLL_SYS: Register = Self::block(F::PLL_SYS);
    const RESETS: Register = Self::block(F::RESETS);
    const PSM: Register = Self::block(F::PSM);
    const IO_BANK0: Register = Self::block(F::IO_BANK0);

    const fn block(address: usize) -> Register {
        // SAFETY: `BootFacts` promises those above. This module sets them up while nothing else
        // runs, and later only stops core 1.
        unsafe { Register::new(address) }
    }
}

const FIFO_ST: Register = SIO.at(0x50);
const FIFO_WR: Register = SIO.at(0x54);
const FIFO_RD: Register = SIO.at(0x58);

const LED_PIN: usize = 25;
const LED: u32 = 1 << LED_PIN;

fn reset<F: BootFacts>(blocks: u32) {
    let [reset, reset_done] = [0, 8].map(|offset| Rp::<F>::RESETS.at(offset));
    reset.at(SET).write(blocks);
    reset.at(CLEAR).write(blocks);
    reset_done.wait_for(blocks);
}

/// Runs the cores from the PLL and the timer at 1 MHz, from the 12 MHz crystal.
fn start_clocks<F: BootFacts>() {
    const FOR_1_TO_15_MHZ: u32 = 0xaa0;
    const CRYSTAL_ON: u32 = 0xfab << 12;
    const STABLE: u32 = 1 << 31;
    const FROM_CRYSTAL: u32 = 2;
    const FROM_PLL: u32 = 1;
    const MAIN_AND_VCO_OFF: u32 = 1 | 1 << 5;
    const POST_DIVIDERS_OFF: u32 = 1 << 3;

    let [xosc_ctrl, xosc_status, xosc_startup] = [0, 4, 12].map(|offset| Rp::<F>::XOSC.at(offset));
    let [ref_ctrl, ref_div, ref_selected] =
        [0x30, 0x34, 0x38].map(|offset| Rp::<F>::CLOCKS.at(offset));
    let [sys_ctrl, sys_div, sys_selected] =
        [0x3c, 0x40, 0x44].map(|offset| Rp::<F>::CLOCKS.at(offset));
    let [pll_cs, pll_pwr, pll_fbdiv, pll_prim] =
        [0, 4, 8, 12].map(|offset| Rp::<F>::PLL_SYS.at(offset));

    // In units of 256 periods: 6 ms.
    xosc_startup.write(282);
    xosc_ctrl.write(FOR_1_TO_15_MHZ | CRYSTAL_ON);
    xosc_status.wait_for(STABLE);
    // After a reset by a debugger the cores may be running from the PLL.
    sys_ctrl.at(CLEAR).write(FROM_PLL);
    sys_selected.wait_for(1);
    sys_ctrl.write(0);
    ref_ctrl.write(FROM_CRYSTAL);
    ref_selected.wait_for(1 << FROM_CRYSTAL);
    ref_div.write(F::UNDIVIDED);

    // 12 MHz / 1 * 125.
    reset::<F>(1 << F::RESET.pll_sys);
    pll_cs.write(1);
    pll_fbdiv.write(125);
    pll_pwr.at(CLEAR).write(MAIN_AND_VCO_OFF);
    pll_cs.wait_for(STABLE);
    pll_prim.write(F::POST_DIVIDERS[0] << 16 | F::POST_DIVIDERS[1] << 12);
    pll_pwr.at(CLEAR).write(POST_DIVIDERS_OFF);
    sys_div.write(F::UNDIVIDED);
    sys_ctrl.write(FROM_PLL);
    sys_selected.wait_for(1 << FROM_PLL);
    // SAFETY: this is start-up.
    unsafe { F::start_tick(12) };
}

/// Sends core 1 back to the boot ROM, from whatever it was doing.
fn reset_core1<F: BootFacts>() {
    let frce_off = Rp::<F>::PSM.at(4);
    frce_off.at(SET).write(F::PROC1);
    frce_off.wait_for(F::PROC1);
    frce_off.at(CLEAR).write(F::PROC1);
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
    // SAFETY: the caller gives a program's vector table: a vector table starts with the stack and
    // the entry.
    let [stack, entry] = unsafe { (vectors as *const [u32; 2]).read_volatile() };
    while ![0, 0, 1, vectors, stack, entry].iter().all(is_echoed) {}
}

impl<F: BootFacts> Startup for Rp<F> {
    const NAME: &str = F::NAME;
    const RAM: usize = F::SRAM.start;
    const RAM_LEN: usize = (F::SRAM.end - F::SRAM.start) / 2;
    const CORE1_VECTORS: u32 = F::CORE1_VECTORS;
    /// The flash cannot be written while core 0 runs from it, so a loaded program runs from RAM.
    const PROGRAM_MEMORY: Range<u32> = F::SRAM.end as u32 - F::PROGRAM_LEN..F::SRAM.end as u32;

    fn stop_core1() -> bool {
        reset_core1::<F>();
        true
    }

    unsafe fn start_core1(vectors: u32) {
        // SAFETY: the caller has stopped core 1, and `vectors` is its program's table.
        unsafe { launch_core1(vectors) };
    }

    unsafe fn power_on(ranks: usize) {
        const DRIVEN_BY_SIO: u32 = 5;
        reset_core1::<F>();
        start_clocks::<F>();
        let ResetBits { dma, io_bank0, pads_bank0, timer, .. } = F::RESET;
        reset::<F>(1 << dma | 1 << io_bank0 | 1 << pads_bank0 | 1 << timer);
        (0..2).for_each(Self::claim_alarm);
        let ([_, out_clear], [oe_set, oe_clear]) = (F::GPIO_OUT, F::GPIO_OE);
        SIO.at(out_clear).write(LED);
        SIO.at(oe_clear).write(LED);
        Self::IO_BANK0.at(8 * LED_PIN + 4).write(DRIVEN_BY_SIO);
        // SAFETY: both chips have the LED's pin, and nothing else runs yet.
        unsafe { F::connect_pad(LED_PIN) };
        if ranks > 1 {
            // SAFETY: the tool puts rank 1's image there.
            unsafe { launch_core1(Self::CORE1_VECTORS) };
        } else {
            SIO.at(oe_set).write(LED);
        }
    }

    unsafe fn claim_dma(core: usize) -> Channels<F> {
        // SAFETY: the caller uses no earlier driver again, and the other core has other channels.
        unsafe { Channels::claim(6 + 3 * core) }
    }

    /// The LED lights once both ranks have succeeded: one sets its level, and the other drives it.
    fn show_end(status: u8) {
        if status == 0 {
            let [set, _] = if Self::core() == 0 { F::GPIO_OUT } else { F::GPIO_OE };
            SIO.at(set).write(LED);
        }
    }
}
