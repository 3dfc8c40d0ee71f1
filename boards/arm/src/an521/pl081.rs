//! One PL081 DMA controller, whose two channels are the kernel's two.
//!
//! The registers were checked against QEMU's model and Linux's definitions. QEMU's transfers take
//! no time, so the length above which DMA is used, 256 bytes, is a guess.

use core::cell::UnsafeCell;

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Transfer};

use super::An521;
use crate::{Chip, Register, barrier};

const CONTROLLERS: usize = 0x5011_0000;

const ERROR_CLEAR: usize = 0x10;
const RAW_ERRORS: usize = 0x18;
const ENABLED_CHANNELS: usize = 0x1c;
const CONFIGURATION: usize = 0x30;

const SOURCE: usize = 0;
const DESTINATION: usize = 4;
const NEXT_ITEM: usize = 8;
const CONTROL: usize = 12;
const CHANNEL_CONFIGURATION: usize = 16;

/// In both configuration registers. A channel's other bits, as zeros, ask for a copy from memory
/// to memory with no interrupt.
const ENABLE: u32 = 1;

const MOST_ITEMS: usize = 0xfff;
const BURSTS_OF_FOUR: u32 = 1 << 12 | 1 << 15;
const WORD_ITEMS: u32 = 2 << 18 | 2 << 21;
const INCREMENT_BOTH: u32 = 1 << 26 | 1 << 27;
const PRIVILEGED: u32 = 1 << 28;

/// The driver. It uses no interrupt: the core stays awake while a transfer runs.
#[derive(Debug)]
pub struct Pl081 {
    controller: Register,
    bounce: UnsafeCell<[u32; 4]>,
}

/// The hardware serves channel 0 first.
fn number(channel: Channel) -> usize {
    usize::from(channel == Channel::Bulk)
}

impl Pl081 {
    /// Stops controller `index` of the four, and takes it.
    ///
    /// # Safety
    ///
    /// Nothing else uses it from now on.
    pub(crate) unsafe fn claim(index: usize) -> Self {
        // SAFETY: the controller is ours, and copies only what `start` is promised.
        let controller = unsafe { Register::new(CONTROLLERS + 0x1000 * (index % 4)) };
        let dma = Self { controller, bounce: UnsafeCell::new([0; 4]) };
        controller.at(CONFIGURATION).write(ENABLE);
        // SAFETY: any transfer is of an earlier boot, and nobody waits for it.
        unsafe {
            dma.stop(Channel::Control);
            dma.stop(Channel::Bulk);
        }
        dma
    }

    fn registers(&self, channel: Channel) -> Register {
        self.controller.at(0x100 + 0x20 * number(channel))
    }

    /// Whether the bit of `channel` is set in the controller's register at `offset`.
    fn flags(&self, offset: usize, channel: Channel) -> bool {
        self.controller.at(offset).read() & 1 << number(channel) != 0
    }

    pub(crate) fn is_running(&self) -> bool {
        self.flags(ENABLED_CHANNELS, Channel::Bulk)
    }
}

// SAFETY: a channel copies the words that it is given, and shows as disabled only once its last
// write is done. There is no data cache, and the barriers order it with the CPU.
unsafe impl Dma for Pl081 {
    #[inline(always)]
    fn limits(&self) -> DmaLimits {
        // QEMU's engine takes no time, so these thresholds are cautious guesses.
        DmaLimits { align: 4, longest: 4 * MOST_ITEMS, get_above: 256, put_above: 256 }
    }

    #[inline(always)]
    fn bounce(&self) -> *mut [u8] {
        core::ptr::slice_from_raw_parts_mut(self.bounce.get().cast(), size_of_val(&self.bounce))
    }

    #[inline(always)]
    fn reaches(&self, _local: *const u8, _len: usize) -> bool {
        true
    }

    unsafe fn start(
        &self,
        channel: Channel,
        Transfer { direction, remote, local, len, .. }: Transfer,
    ) {
        let registers = self.registers(channel);
        let (far, near) =
            if direction == Direction::Get { (SOURCE, DESTINATION) } else { (DESTINATION, SOURCE) };
        self.controller.at(ERROR_CLEAR).write(1 << number(channel));
        registers.at(far).write(remote as u32);
        registers.at(near).write(local as u32);
        registers.at(NEXT_ITEM).write(0);
        let items = (len / 4) as u32;
        registers
            .at(CONTROL)
            .write(items | BURSTS_OF_FOUR | WORD_ITEMS | INCREMENT_BOTH | PRIVILEGED);
        barrier();
        registers.at(CHANNEL_CONFIGURATION).write(ENABLE);
        // Tasks that are already waiting have to start watching.
        if channel == Channel::Bulk && self.is_running() {
            An521::ring(An521::core());
        }
    }

    unsafe fn poll(&self, channel: Channel) -> DmaState {
        if self.flags(ENABLED_CHANNELS, channel) {
            return DmaState::Busy;
        }
        barrier();
        if self.flags(RAW_ERRORS, channel) { DmaState::Failed } else { DmaState::Done }
    }

    unsafe fn stop(&self, channel: Channel) {
        // The burst under way ends first.
        self.registers(channel).at(CHANNEL_CONFIGURATION).write(0);
        while self.flags(ENABLED_CHANNELS, channel) {}
        barrier();
    }
}
