//! Where the RP2040 has what the port uses.

use core::ops::Range;

use moc_arm::rp::{ControlBits, Facts};

#[derive(Debug)]
pub enum Rp2040 {}

// SAFETY: these agree with `rp-pac`, which is generated from the maker's register description.
unsafe impl Facts for Rp2040 {
    const SRAM: Range<usize> = 0x2000_0000..0x2004_2000;
    const TIMER: usize = 0x4005_4000;
    const TIMER_INTR: usize = 0x34;
    const DMA_CHANNELS: usize = 12;
    const DMA_CHAN_ABORT: usize = 0x444;
    const DMA_CTRL: ControlBits =
        ControlBits { incr_write: 5, chain_to: 11, treq_sel: 15, irq_quiet: 21, busy: 24 };
}
