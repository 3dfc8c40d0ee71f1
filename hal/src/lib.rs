//! What the MOC kernel needs from a chip: memory, a doorbell, a clock and perhaps a DMA engine.
//!
//! For cores that share plain RAM, implement [`Doorbell`] and [`Clock`] and wrap them in
//! [`SharedRam`]. Chips with caches, local stores or DMA implement [`Hal`] themselves. Either way,
//! [`Wakers`] makes a doorbell interrupt serve both blocking calls and futures.
#![no_std]

#[allow(unsafe_code)]
#[doc(hidden)]
pub mod barrier;
mod clock;
#[allow(unsafe_code)]
mod copy;
#[allow(unsafe_code)]
mod cores;
#[allow(unsafe_code)]
mod dma;
mod doorbell;
mod event;
#[allow(unsafe_code)]
mod mask;
#[allow(unsafe_code)]
mod memory;
#[allow(unsafe_code)]
mod shared_ram;
#[allow(unsafe_code)]
mod wakers;

pub use barrier::Fence;
#[doc(hidden)]
pub use clock::duration_at;
pub use clock::{Clock, ClockDelay, Deadline};
#[doc(hidden)]
pub use copy::{copy_private, copy_to_words};
pub use cores::{CoreError, Cores, Program, Slot};
pub use dma::{Channel, Direction, Dma, DmaLimits, DmaState, NoDma, Transfer};
pub use doorbell::{Doorbell, Polled, RingHandler};
pub use event::{Counters, Event, Table, Wait};
pub use mask::Mask;
pub use memory::{Hal, Interrupts, Reach, Region, void_incarnation};
pub use shared_ram::SharedRam;
pub use wakers::Wakers;

/// The most ranks that one chip can have.
pub const MAX_RANKS: usize = 32;
