//! Three DMA channels: the kernel's two, and one that rings the doorbell when a bulk
//! transfer has ended. So no DMA interrupt is needed.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::Range;

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Transfer};

use super::chip::{CPUID, Facts, Rp, alarm};
use crate::{CORES, Register, barrier};

// SAFETY: a channel copies only what `start` is promised, or a constant to the doorbell.
const DMA: Register = unsafe { Register::new(0x5000_0000) };

const READ_ADDR: usize = 0;
const WRITE_ADDR: usize = 4;
const TRANS_COUNT: usize = 8;
const CTRL_TRIG: usize = 12;
/// The control register again, where a write starts nothing.
const AL1_CTRL: usize = 16;

const ENABLE: u32 = 1;
const WORD_ITEMS: u32 = 2 << 2;
const INCREMENT_READ: u32 = 1 << 4;
/// Writing them clears them.
const ERRORS: u32 = 1 << 29 | 1 << 30;

/// What the ringing channel writes. It is in RAM, since flash cannot be read while it is written.
#[unsafe(link_section = ".data.moc_arm::rp.rings")]
static RINGS: [u32; CORES] = [1 << alarm(0), 1 << alarm(1)];

/// One core's DMA channels.
#[derive(Debug)]
pub struct Channels<F> {
    /// The control channel, which the bulk channel and the ringing one follow.
    first: usize,
    get_above: usize,
    put_above: usize,
    bounce: UnsafeCell<[u32; 4]>,
    chip: PhantomData<F>,
}

#[inline(always)]
fn registers(number: usize) -> Register {
    DMA.at(0x40 * number)
}

impl<F: Facts> Channels<F> {
    const CHAN_ABORT: Register = DMA.at(F::DMA_CHAN_ABORT);

    const INCREMENT_BOTH: u32 = INCREMENT_READ | 1 << F::DMA_CTRL.incr_write;
    const UNPACED: u32 = 0x3f << F::DMA_CTRL.treq_sel;
    const NO_INTERRUPT: u32 = 1 << F::DMA_CTRL.irq_quiet;
    const BUSY: u32 = 1 << F::DMA_CTRL.busy;
    const ALWAYS: u32 = ENABLE | WORD_ITEMS | Self::UNPACED | Self::NO_INTERRUPT | ERRORS;

    /// Stops channel `first` and the two after it, and takes them for the calling core.
    ///
    /// # Panics
    ///
    /// If `first` is above 9 on the RP2040, or above 13 on the RP2350.
    ///
    /// # Safety
    ///
    /// Nothing else uses them from now on.
    pub unsafe fn claim(first: usize) -> Self {
        assert!(
            first <= F::DMA_CHANNELS - 3,
            "the chip has no three DMA channels from that one on"
        );
        Self::abort(first..first + 3);
        let (number, ringer) = (first + 2, registers(first + 2));
        ringer.at(READ_ADDR).write(&raw const RINGS[CPUID.read() as usize % CORES] as u32);
        ringer.at(WRITE_ADDR).write(Rp::<F>::BELL.address() as u32);
        ringer.at(TRANS_COUNT).write(1);
        ringer.at(AL1_CTRL).write(Self::ALWAYS | Self::chain_to(number));
        let bounce = UnsafeCell::new([0; 4]);
        // `moc run bench/pico-cycles` measures the thresholds, on the RP2040.
        Self { first, get_above: 128, put_above: 128, bounce, chip: PhantomData }
    }

    /// Uses DMA above these sizes in bytes, in place of 128.
    #[must_use]
    pub fn above(self, get: usize, put: usize) -> Self {
        Self { get_above: get, put_above: put, ..self }
    }

    #[inline(always)]
    fn number(&self, channel: Channel) -> usize {
        self.first + usize::from(channel == Channel::Bulk)
    }

    /// The field that names the channel to start next. A channel that names itself starts none.
    #[inline(always)]
    const fn chain_to(number: usize) -> u32 {
        (number as u32) << F::DMA_CTRL.chain_to
    }

    fn abort(numbers: Range<usize>) {
        // Else the abort may start a chained channel, or this one again (erratum RP2350-E5).
        for number in numbers.clone() {
            let control = registers(number).at(AL1_CTRL);
            let kept = control.read() & !(ENABLE | Self::chain_to(0xf) | ERRORS);
            control.write(kept | Self::chain_to(number));
        }
        let bits = (1 << numbers.end) - (1 << numbers.start);
        Self::CHAN_ABORT.write(bits);
        while Self::CHAN_ABORT.read() & bits != 0 {}
        // That register may read as done before the last writes are (erratum RP2040-E13).
        for number in numbers {
            while registers(number).at(AL1_CTRL).read() & Self::BUSY != 0 {}
        }
        barrier();
    }
}

// SAFETY: a channel copies the words that it is given, and is busy until its last write is done.
// SRAM has no cache, and the barriers order the engine with the CPU.
unsafe impl<F: Facts> Dma for Channels<F> {
    #[inline(always)]
    fn limits(&self) -> DmaLimits {
        let Self { get_above, put_above, .. } = *self;
        DmaLimits { align: 4, longest: F::SRAM.len(), get_above, put_above }
    }

    #[inline(always)]
    fn bounce(&self) -> *mut [u8] {
        self.bounce.get() as *mut [u8; 16]
    }

    #[inline(always)]
    fn reaches(&self, local: *const u8, _len: usize) -> bool {
        // Within SRAM there is no bus error, which would stop a channel without a ring.
        F::SRAM.contains(&(local as usize))
    }

    #[inline]
    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        let (mut from, mut to) = (transfer.remote as u32, transfer.local as u32);
        if transfer.direction == Direction::Put {
            (from, to) = (to, from);
        }
        let next = self.first + if channel == Channel::Bulk { 2 } else { 0 };
        let registers = registers(self.number(channel));
        registers.at(READ_ADDR).write(from);
        registers.at(WRITE_ADDR).write(to);
        registers.at(TRANS_COUNT).write(transfer.len as u32 / 4);
        barrier();
        registers.at(CTRL_TRIG).write(Self::ALWAYS | Self::INCREMENT_BOTH | Self::chain_to(next));
    }

    #[inline]
    unsafe fn poll(&self, channel: Channel) -> DmaState {
        let control = registers(self.number(channel)).at(AL1_CTRL).read();
        barrier();
        match (control & Self::BUSY, control & ERRORS) {
            (0, 0) => DmaState::Done,
            (_, 0) => DmaState::Busy,
            _ => {
                // An error halts the channel, which is not promised to clear `BUSY`.
                // SAFETY: the transfer is the caller's, who is told that it has failed.
                unsafe { self.stop(channel) };
                DmaState::Failed
            }
        }
    }

    unsafe fn stop(&self, channel: Channel) {
        let number = self.number(channel);
        Self::abort(number..number + 1);
    }
}
