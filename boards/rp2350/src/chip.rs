//! Where the RP2350 has what the port uses.

use core::ops::Range;

use moc_arm::rp::{ControlBits, Facts};

#[derive(Debug)]
pub enum Rp2350 {}

// SAFETY: these agree with `rp-pac`, which is generated from the maker's register description.
unsafe impl Facts for Rp2350 {
    const SRAM: Range<usize> = 0x2000_0000..0x2008_2000;
    /// `TIMER0`.
    const TIMER: usize = 0x400b_0000;
    const TIMER_INTR: usize = 0x3c;
    const DMA_CHANNELS: usize = 16;
    const DMA_CHAN_ABORT: usize = 0x464;
    const DMA_CTRL: ControlBits =
        ControlBits { incr_write: 6, chain_to: 13, treq_sel: 17, irq_quiet: 23, busy: 26 };
}
