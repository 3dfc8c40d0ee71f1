//! What the MOC kernel needs from a chip: shared memory, a doorbell and a clock.
//!
//! If the cores share uncached or coherent RAM, a port has four methods: two of [`Doorbell`] and
//! two of [`Clock`]. [`SharedRam`] supplies the rest. Here two threads stand for the cores:
//!
//! ```
//! use std::sync::{Condvar, Mutex};
//! use std::time::{Duration, Instant};
//!
//! use moc_hal::{Clock, Deadline, Doorbell, SharedRam};
//! use moc_kernel::{Kernel, Rank, Small, Tag, shared_bytes};
//!
//! /// Stands for a mailbox with one bit for each core.
//! static BELLS: Mutex<[bool; 2]> = Mutex::new([false; 2]);
//! static INTERRUPT: Condvar = Condvar::new();
//!
//! struct Port { rank: usize, boot: Instant }
//!
//! impl Doorbell for Port {
//!     fn ring(&self, peer: usize) {
//!         BELLS.lock().unwrap()[peer] = true;
//!         INTERRUPT.notify_all();
//!     }
//!
//!     // A sleep may end early. This one ends at each tick, so the deadline needs no alarm.
//!     fn sleep(&self, _deadline: Deadline) {
//!         let (bells, tick) = (BELLS.lock().unwrap(), Duration::from_millis(1));
//!         let woken = INTERRUPT.wait_timeout_while(bells, tick, |bells| !bells[self.rank]);
//!         woken.unwrap().0[self.rank] = false;
//!     }
//! }
//!
//! impl Clock for Port {
//!     fn now(&self) -> u64 { self.boot.elapsed().as_millis() as u64 }
//!     fn ticks_per_second(&self) -> u32 { 1000 }
//! }
//!
//! #[repr(align(64))]
//! struct Block([u8; shared_bytes::<Small<2>>(2)]);
//! static mut SHARED: Block = Block([0; shared_bytes::<Small<2>>(2)]);
//!
//! fn start(rank: u8) -> moc_kernel::Communicator<Small<2>, SharedRam<Port>> {
//!     let port = Port { rank: rank.into(), boot: Instant::now() };
//!     // SAFETY: only the two kernels use the block, and each rank starts once.
//!     let hal = unsafe { SharedRam::new(&raw mut SHARED.0, rank, 2, port) };
//!     Kernel::start(Box::leak(Box::new_uninit()), hal).unwrap()
//! }
//!
//! std::thread::spawn(|| start(1).send(Rank::new(0), Tag::new(1), &[42u32], Deadline::NEVER));
//! let mut answer = [0u32];
//! start(0).receive(Rank::new(1), Tag::new(1), &mut answer, Deadline::NEVER).unwrap();
//! assert_eq!(answer, [42]);
//! ```
//!
//! Add the rest only when the firmware needs it:
//!
//! - [`Wakers`] lets futures sleep until the doorbell's interrupt.
//! - [`Interrupts`] lets the firmware use the services, and send from interrupt handlers.
//! - [`Hal`] takes the place of [`SharedRam`] on a chip with caches, local stores or [`Dma`].
//! - [`Cores`] lets one core stop, load and start another.
#![no_std]

#[allow(unsafe_code)]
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
mod mirror;
#[allow(unsafe_code)]
mod shared_ram;
#[allow(unsafe_code)]
mod wakers;

pub use barrier::Fence;
pub use clock::{Clock, ClockDelay, Deadline, duration_at};
pub use copy::{copy_private, copy_to_words};
pub use cores::{CoreError, Cores, Program, Slot};
pub use dma::{Channel, Direction, Dma, DmaLimits, DmaState, NoDma, Transfer};
pub use doorbell::{Doorbell, Polled, RingHandler};
pub use event::{Counters, Event, Table, Wait};
pub use mask::Mask;
pub use memory::{Hal, Interrupts, Reach, Region, void_incarnation};
pub use mirror::Mirror;
pub use shared_ram::{SharedRam, window_len};
pub use wakers::Wakers;

/// The most ranks that one chip can have.
pub const MAX_RANKS: usize = 32;
