//! One channel of the FU540's platform DMA engine.
//!
//! The driver does not use the engine's interrupt, so a core stays awake while its transfer runs.

use core::arch::asm;
use core::cell::Cell;

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Transfer};

use crate::clint;

const CHANNELS: usize = 0x300_0000;
const CHANNEL_STRIDE: usize = 0x1000;

const NEXT_BYTES: usize = 0x08;
const NEXT_DESTINATION: usize = 0x10;
const NEXT_SOURCE: usize = 0x18;

const CLAIM: u32 = 1;
const RUN: u32 = 1 << 1;
const ERROR: u32 = 1 << 31;

/// The hardware channel of one accelerator core. It serves both of the kernel's channels in turn.
#[derive(Debug)]
pub struct Pdma {
    registers: usize,
    rank: usize,
    bounce: *mut [u8],
    /// The kernel's channel whose transfer the hardware ran last.
    last: Cell<Channel>,
    /// How the other one's last transfer ended.
    other: Cell<DmaState>,
}

fn registers(rank: usize) -> usize {
    CHANNELS + CHANNEL_STRIDE * ((rank - 1) % 4)
}

#[inline(always)]
fn control(registers: usize) -> u32 {
    // SAFETY: reading a channel's control register has no effect.
    unsafe { (registers as *const u32).read_volatile() }
}

/// A transfer that fails may leave `RUN` set, as it does in QEMU.
#[inline(always)]
fn state_of(control: u32) -> DmaState {
    match control & (RUN | ERROR) {
        0 => DmaState::Done,
        RUN => DmaState::Busy,
        _ => DmaState::Failed,
    }
}

/// Lets the transfer of accelerator `rank` end. The engine has no abort, but a transfer is short.
pub(crate) fn finish(rank: usize) {
    while state_of(control(registers(rank))) == DmaState::Busy {}
}

/// Claims a channel afresh, which clears its error and resets its configuration.
///
/// # Safety
///
/// The channel is the caller's, and its last transfer has ended.
#[inline(always)]
unsafe fn reset(registers: usize) {
    // A claim can be given up only once `RUN` is clear.
    for control in [CLAIM, 0, CLAIM] {
        // SAFETY: the caller owns the channel, whose last transfer has ended, and none of these
        // starts a transfer.
        unsafe { (registers as *mut u32).write_volatile(control) };
    }
}

impl Pdma {
    /// Claims the channel of accelerator `rank`.
    ///
    /// # Safety
    ///
    /// Nothing else uses that channel or `bounce`.
    pub(crate) unsafe fn claim(rank: usize, bounce: *mut [u8]) -> Self {
        let registers = registers(rank);
        finish(rank);
        // SAFETY: the channel is ours and idle.
        unsafe { reset(registers) };
        let (last, other) = (Cell::new(Channel::Control), Cell::new(DmaState::Done));
        Self { registers, rank, bounce, last, other }
    }

    #[inline(always)]
    pub(crate) fn is_running(&self) -> bool {
        state_of(control(self.registers)) == DmaState::Busy
    }

    #[inline(always)]
    fn state(&self) -> DmaState {
        let control = control(self.registers);
        // SAFETY: a fence only orders the accesses that follow after that read.
        unsafe { asm!("fence i, rw", options(nostack, preserves_flags)) };
        state_of(control)
    }

    #[inline(always)]
    fn wait(&self) -> DmaState {
        loop {
            match self.state() {
                DmaState::Busy => {}
                ended => return ended,
            }
        }
    }
}

// SAFETY: the engine copies just the bytes that it is given, and is coherent with the harts. The
// fences in `start` and `state` order it with them, and `claim` was promised the bounce buffer.
unsafe impl Dma for Pdma {
    #[inline(always)]
    fn limits(&self) -> DmaLimits {
        // These cores cannot copy from a peer by CPU, so there is no threshold to choose.
        DmaLimits { align: 1, longest: 256 * 1024, get_above: 0, put_above: 0 }
    }

    #[inline(always)]
    fn bounce(&self) -> *mut [u8] {
        self.bounce
    }

    #[inline(always)]
    fn reaches(&self, _local: *const u8, _len: usize) -> bool {
        true
    }

    #[inline]
    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        if self.last.replace(channel) != channel {
            self.other.set(self.wait());
        }
        let (to, from) = match transfer.direction {
            Direction::Get => (transfer.local as usize, transfer.remote),
            Direction::Put => (transfer.remote, transfer.local as usize),
        };
        // SAFETY: the channel is ours and idle, and the caller keeps both ends valid.
        unsafe {
            if control(self.registers) & ERROR != 0 {
                reset(self.registers);
            }
            ((self.registers + NEXT_BYTES) as *mut usize).write_volatile(transfer.len);
            ((self.registers + NEXT_DESTINATION) as *mut usize).write_volatile(to);
            ((self.registers + NEXT_SOURCE) as *mut usize).write_volatile(from);
            asm!("fence rw, o", options(nostack, preserves_flags));
            (self.registers as *mut u32).write_volatile(CLAIM | RUN);
        }
        // The engine's interrupt is not used: the core stays awake while it runs. This ring
        // tells the tasks that were already waiting.
        if channel == Channel::Bulk && self.is_running() {
            clint::ring(self.rank);
        }
    }

    #[inline]
    unsafe fn poll(&self, channel: Channel) -> DmaState {
        if self.last.get() == channel { self.state() } else { self.other.get() }
    }

    unsafe fn stop(&self, channel: Channel) {
        if self.last.get() == channel {
            self.wait();
        }
    }
}
