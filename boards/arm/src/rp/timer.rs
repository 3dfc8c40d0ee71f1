//! The doorbell, the alarm and the clock, all from the chip's timer.
//!
//! Each core has one of the timer's interrupts. Its alarm raises it, and so does its bit of the
//! force register, which any core or DMA channel can set in one write: that is the doorbell.
//! The RP2350's own doorbells, in the SIO, are left to the application. DMA cannot reach them, so
//! the end of a transfer could not ring one.

use super::Channels;
use super::chip::{CLEAR, CPUID, Facts, Rp, SET, alarm};
use crate::{Chip, Register};

impl<F: Facts> Rp<F> {
    const ALARM0: Register = Self::TIMER.at(0x10);
    const ARMED: Register = Self::TIMER.at(0x20);
    const TIMERAWH: Register = Self::TIMER.at(0x24);
    const TIMERAWL: Register = Self::TIMER.at(0x28);
    const INTR: Register = Self::TIMER.at(F::TIMER_INTR);
    const INTE: Register = Self::INTR.at(4);

    /// Readies the alarm of `core`, whatever an earlier program left in it.
    pub(crate) fn claim_alarm(core: usize) {
        Self::set_alarm(core, None);
        Self::INTE.at(SET).write(Self::lines(core));
    }
}

// SAFETY: each core reads its own number in `CPUID`.
unsafe impl<F: Facts> Chip for Rp<F> {
    type Dma = Channels<F>;

    const TICKS_PER_SECOND: u32 = 1_000_000;

    #[inline(always)]
    fn core() -> usize {
        CPUID.read() as usize
    }

    fn now() -> u64 {
        // The registers that latch the high word have one latch for both cores.
        let mut high = Self::TIMERAWH.read();
        loop {
            let low = Self::TIMERAWL.read();
            if core::mem::replace(&mut high, Self::TIMERAWH.read()) == high {
                return u64::from(high) << 32 | u64::from(low);
            }
        }
    }

    #[inline(always)]
    fn lines(core: usize) -> u32 {
        1 << alarm(core)
    }

    #[inline(always)]
    fn ring(core: usize) {
        Self::BELL.write(Self::lines(core));
    }

    #[inline]
    fn take_ring(core: usize) -> bool {
        let ring = Self::INTF.read() & Self::lines(core);
        if ring != 0 {
            Self::INTF.at(CLEAR).write(ring);
        }
        ring != 0
    }

    fn set_alarm(core: usize, tick: Option<u64>) {
        Self::ARMED.write(Self::lines(core));
        Self::INTR.write(Self::lines(core));
        if let Some(tick) = tick {
            // It matches the low word alone, so one that is over 71 minutes off comes early.
            Self::ALARM0.at(4 * alarm(core)).write(tick as u32);
        }
    }
}
