//! What the two chips have in the same place, and what each has to say for itself.

use core::convert::Infallible;
use core::fmt::Debug;
use core::marker::PhantomData;
use core::ops::Range;

use crate::{CORES, Register};

/// A write this far beyond a peripheral's register sets just the bits that are written.
pub(crate) const SET: usize = 0x2000;
/// A write this far beyond a peripheral's register clears just the bits that are written.
pub const CLEAR: usize = 0x3000;

// SAFETY: nothing in the single-cycle I/O block touches memory.
pub(crate) const SIO: Register = unsafe { Register::new(0xd000_0000) };
pub(crate) const CPUID: Register = SIO;

/// The number of a core's alarm, of its bit in the timer's registers, and of its interrupt line.
pub(crate) const fn alarm(core: usize) -> usize {
    2 + core % CORES
}

/// Where one chip has its memory, its timer and the parts of its DMA engine.
///
/// # Safety
///
/// They are as in the chip's datasheet.
pub unsafe trait Facts: Debug + 'static {
    /// All of the main SRAM.
    const SRAM: Range<usize>;
    /// The address of the timer whose alarms raise interrupt lines 0 to 3. Any code can read these
    /// facts, and a `Register` would let it write anywhere.
    const TIMER: usize;
    /// The offset of the timer's `INTR`, which `INTE` and `INTF` follow.
    const TIMER_INTR: usize;
    /// How many DMA channels there are.
    const DMA_CHANNELS: usize;
    /// The offset of the DMA engine's `CHAN_ABORT`.
    const DMA_CHAN_ABORT: usize;
    /// The fields of a DMA channel's `CTRL`.
    const DMA_CTRL: ControlBits;
}

/// The lowest bit of each field of a DMA channel's `CTRL` whose place differs by chip.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "they have the datasheet's names")]
pub struct ControlBits {
    pub incr_write: u32,
    pub chain_to: u32,
    pub treq_sel: u32,
    pub irq_quiet: u32,
    pub busy: u32,
}

/// The chip that `F` describes. It has no values.
#[derive(Debug)]
pub struct Rp<F>(Infallible, PhantomData<F>);

impl<F: Facts> Rp<F> {
    // SAFETY: `Facts` promises a timer, and that touches no memory.
    pub(crate) const TIMER: Register = unsafe { Register::new(F::TIMER) };
    /// The timer's force register, which holds the rings that are yet to be taken.
    pub(crate) const INTF: Register = Self::TIMER.at(F::TIMER_INTR + 8);
    /// Writing the bit of a core's [`alarm`] here rings it.
    pub(crate) const BELL: Register = Self::INTF.at(SET);
}
