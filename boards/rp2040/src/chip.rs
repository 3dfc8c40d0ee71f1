//! The doorbell, the alarm and the clock, all from the chip's timer.
//!
//! Each core has one of the timer's interrupts. Its alarm raises it, and so does its bit of the
//! force register, which any core or DMA channel can set in one write: that is the doorbell.

use core::ops::Range;

use moc_arm::{Chip, Register};

use crate::Channels;

pub(crate) const SRAM: Range<usize> = 0x2000_0000..0x2004_2000;

/// A write this far beyond a peripheral's register sets, or clears, just the bits that are written.
pub(crate) const SET: usize = 0x2000;
pub(crate) const CLEAR: usize = 0x3000;

// SAFETY: nothing in the single-cycle I/O block touches memory.
pub(crate) const SIO: Register = unsafe { Register::new(0xd000_0000) };
const CPUID: Register = SIO;

// SAFETY: the timer touches no memory.
const TIMER: Register = unsafe { Register::new(0x4005_4000) };
const ALARM0: Register = TIMER.at(0x10);
const ARMED: Register = TIMER.at(0x20);
const TIMERAWH: Register = TIMER.at(0x24);
const TIMERAWL: Register = TIMER.at(0x28);
const INTR: Register = TIMER.at(0x34);
const INTE: Register = TIMER.at(0x38);
const INTF: Register = TIMER.at(0x3c);

/// Writing a core's [`Chip::lines`] here rings it.
pub(crate) const BELL: Register = INTF.at(SET);

/// The number of a core's alarm, of its bit in the timer's registers, and of its interrupt line.
const fn alarm(core: usize) -> usize {
    2 + core % 2
}

/// The chip.
#[derive(Debug)]
pub enum Rp2040 {}

impl Rp2040 {
    /// Readies the alarm of `core`, whatever an earlier program left in it.
    pub(crate) fn claim_alarm(core: usize) {
        Self::set_alarm(core, None);
        INTE.at(SET).write(Self::lines(core));
    }
}

// SAFETY: each core reads its own number in `CPUID`.
unsafe impl Chip for Rp2040 {
    type Dma = Channels;

    const TICKS_PER_SECOND: u32 = 1_000_000;

    #[inline(always)]
    fn core() -> usize {
        CPUID.read() as usize
    }

    fn now() -> u64 {
        // The registers that latch the high word have one latch for both cores.
        let mut high = TIMERAWH.read();
        loop {
            let low = TIMERAWL.read();
            if core::mem::replace(&mut high, TIMERAWH.read()) == high {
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
        BELL.write(Self::lines(core));
    }

    #[inline]
    fn take_ring(core: usize) -> bool {
        let ring = INTF.read() & Self::lines(core);
        if ring != 0 {
            INTF.at(CLEAR).write(ring);
        }
        ring != 0
    }

    fn set_alarm(core: usize, tick: Option<u64>) {
        ARMED.write(Self::lines(core));
        INTR.write(Self::lines(core));
        if let Some(tick) = tick {
            // It matches the low word alone, so one that is over 71 minutes off comes early.
            ALARM0.at(4 * alarm(core)).write(tick as u32);
        }
    }
}
