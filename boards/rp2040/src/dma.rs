//! Three of the twelve DMA channels: the kernel's two, and one that rings the doorbell when a bulk
//! transfer has ended. So neither DMA interrupt is needed.

use core::cell::UnsafeCell;

use moc_arm::{CORES, Chip, Register, barrier};
use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Transfer};

use crate::Rp2040;
use crate::chip::{BELL, SRAM};

// SAFETY: a channel copies only what `start` is promised, or a constant to the doorbell.
const DMA: Register = unsafe { Register::new(0x5000_0000) };
const CHAN_ABORT: Register = DMA.at(0x444);
const CHANNELS: usize = 12;

const READ_ADDR: usize = 0;
const WRITE_ADDR: usize = 4;
const TRANS_COUNT: usize = 8;
const CTRL_TRIG: usize = 12;
/// The control register again, where a write starts nothing.
const AL1_CTRL: usize = 16;

const ENABLE: u32 = 1;
const WORD_ITEMS: u32 = 2 << 2;
const INCREMENT_BOTH: u32 = 1 << 4 | 1 << 5;
/// The place of the channel to start next. A channel that names itself starts none.
const CHAIN_TO: u32 = 11;
const UNPACED: u32 = 0x3f << 15;
const NO_INTERRUPT: u32 = 1 << 21;
const BUSY: u32 = 1 << 24;
/// Writing them clears them.
const ERRORS: u32 = 1 << 29 | 1 << 30;
const ALWAYS: u32 = ENABLE | WORD_ITEMS | UNPACED | NO_INTERRUPT | ERRORS;

/// What the ringing channel writes. It is in RAM, since flash cannot be read while it is written.
#[unsafe(link_section = ".data.moc_rp2040.rings")]
static RINGS: [u32; CORES] = [1 << 2, 1 << 3];

/// One core's DMA channels.
#[derive(Debug)]
pub struct Channels {
    /// The control channel, which the bulk channel and the ringing one follow.
    first: usize,
    get_above: usize,
    put_above: usize,
    bounce: UnsafeCell<[u32; 4]>,
}

#[inline(always)]
fn registers(number: usize) -> Register {
    DMA.at(0x40 * number)
}

fn abort(number: usize) {
    CHAN_ABORT.write(1 << number);
    // The abort register reads as done before the last writes are (erratum RP2040-E13).
    while registers(number).at(AL1_CTRL).read() & BUSY != 0 {}
    barrier();
}

impl Channels {
    /// Stops channel `first` and the two after it, and takes them for the calling core.
    ///
    /// # Panics
    ///
    /// If `first` is above 9.
    ///
    /// # Safety
    ///
    /// Nothing else uses them from now on.
    pub unsafe fn claim(first: usize) -> Self {
        assert!(first <= CHANNELS - 3, "the last DMA channel is 11");
        (first..first + 3).for_each(abort);
        let (number, ringer) = (first + 2, registers(first + 2));
        ringer.at(READ_ADDR).write(&raw const RINGS[Rp2040::core() % CORES] as u32);
        ringer.at(WRITE_ADDR).write(BELL.address() as u32);
        ringer.at(TRANS_COUNT).write(1);
        ringer.at(AL1_CTRL).write(ALWAYS | (number as u32) << CHAIN_TO);
        // `moc run tests/pico-cycles` measures the thresholds.
        Self { first, get_above: 128, put_above: 128, bounce: UnsafeCell::new([0; 4]) }
    }

    /// Uses DMA above these sizes in bytes, in place of the measured ones.
    #[must_use]
    pub fn above(self, get: usize, put: usize) -> Self {
        Self { get_above: get, put_above: put, ..self }
    }

    #[inline(always)]
    fn number(&self, channel: Channel) -> usize {
        self.first + usize::from(channel == Channel::Bulk)
    }
}

// SAFETY: a channel copies the words that it is given, and is busy until its last write is done.
// SRAM has no cache, and the barriers order the engine with the CPU.
unsafe impl Dma for Channels {
    #[inline(always)]
    fn limits(&self) -> DmaLimits {
        let Self { get_above, put_above, .. } = *self;
        DmaLimits { align: 4, longest: SRAM.len(), get_above, put_above }
    }

    #[inline(always)]
    fn bounce(&self) -> *mut [u8] {
        self.bounce.get() as *mut [u8; 16]
    }

    #[inline(always)]
    fn reaches(&self, local: *const u8, _len: usize) -> bool {
        // Within SRAM there is no bus error, which would stop a channel without a ring.
        SRAM.contains(&(local as usize))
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
        registers.at(CTRL_TRIG).write(ALWAYS | INCREMENT_BOTH | (next as u32) << CHAIN_TO);
    }

    #[inline]
    fn poll(&self, channel: Channel) -> DmaState {
        let control = registers(self.number(channel)).at(AL1_CTRL).read();
        barrier();
        match (control & BUSY, control & ERRORS) {
            (0, 0) => DmaState::Done,
            (_, 0) => DmaState::Busy,
            _ => {
                // An error halts the channel, which is not promised to clear `BUSY`.
                self.stop(channel);
                DmaState::Failed
            }
        }
    }

    fn stop(&self, channel: Channel) {
        abort(self.number(channel));
    }
}
