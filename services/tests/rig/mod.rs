//! Two ranks that take turns on one thread, with no doorbell and a manual clock of 1 kHz.
#![allow(unsafe_code)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::slice_from_raw_parts_mut;

use embedded_hal::delay::DelayNs;
use moc_hal::{Clock, Mask, Polled, SharedRam};
use moc_kernel::{Communicator, Kernel, shared_bytes};
use moc_services::Services;

/// The true time in microseconds, which passes only in a delay or when a test says so.
#[derive(Clone, Copy)]
pub struct Time(pub &'static Cell<u64>);

impl Clock for Time {
    fn now(&self) -> u64 {
        self.0.get() / 1000
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

impl DelayNs for Time {
    fn delay_ns(&mut self, ns: u32) {
        self.0.set(self.0.get() + u64::from(ns).div_ceil(1000));
    }
}

// SAFETY: it stays on one thread, which has no interrupts.
unsafe impl Mask for Time {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

pub type World = Communicator<Services<2>, SharedRam<Polled<Time, Time>>>;

#[repr(align(64))]
struct Block(#[expect(dead_code, reason = "kernels use it")] [u8; BYTES]);

const BYTES: usize = shared_bytes::<Services<2>>(2);

/// What outlasts a boot.
#[derive(Clone, Copy)]
pub struct Chip {
    pub time: Time,
    block: *mut [u8],
}

impl Chip {
    pub fn new() -> Self {
        let block = Box::into_raw(Box::new(Block([0; BYTES])));
        let block = slice_from_raw_parts_mut(block.cast(), BYTES);
        Self { time: Time(Box::leak(Box::default())), block }
    }

    /// Starts `rank`, or restarts it. Its last boot is not to be used again.
    pub fn boot(self, rank: u8) -> World {
        let board = Polled::new(self.time, self.time, 1000);
        // SAFETY: the block is leaked, and only the newest kernel of each rank uses it.
        let port = unsafe { SharedRam::new(self.block, rank, 2, board) };
        Kernel::start(Box::leak(Box::new(MaybeUninit::uninit())), port).unwrap()
    }

    /// All of shared memory.
    pub fn words(self) -> Vec<u32> {
        // SAFETY: the block is aligned, and no kernel is running.
        unsafe { std::slice::from_raw_parts(self.block.cast(), BYTES / 4) }.to_vec()
    }

    pub fn set_words(self, words: impl Iterator<Item = u32>) {
        for (index, word) in words.take(BYTES / 4).enumerate() {
            // SAFETY: it is an aligned word of the block, and no kernel is running.
            unsafe { self.block.cast::<u32>().add(index).write(word) };
        }
    }

    pub fn linked(self) -> [World; 2] {
        let worlds = [0, 1].map(|rank| self.boot(rank));
        link(&worlds[0], &worlds[1]);
        worlds
    }
}

/// Gives both the turns that a handshake takes.
pub fn link(first: &World, second: &World) {
    [first, second].iter().cycle().take(8).for_each(|world| _ = world.kernel().progress());
}

/// Two linked ranks.
pub fn pair() -> (Time, [World; 2]) {
    let chip = Chip::new();
    (chip.time, chip.linked())
}
