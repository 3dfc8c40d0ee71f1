//! A Linux process as one rank of MOC, beside firmware on the chip's other cores.
//!
//! A UIO device gives it the mailbox, the mailbox's interrupt and the shared memory, so it needs no
//! kernel module of its own. Describe the chip's [`Mailbox`], and call [`start`]. The crate is empty
//! on other systems.
//!
//! ```no_run
//! use moc_kernel::{Deadline, Rank, Standard, Tag};
//! use moc_linux::{Mailbox, Registers};
//!
//! /// Half of an Arm MHU for each direction.
//! struct Mhu;
//!
//! impl Mailbox for Mhu {
//!     fn ring(&self, registers: &Registers, _peer: usize) {
//!         registers.write(0x14, 1);
//!     }
//!
//!     fn clear(&self, registers: &Registers) {
//!         registers.write(0x08, 1);
//!     }
//! }
//!
//! let world = moc_linux::start::<Standard<2>>("moc", 0, 2, Mhu)?;
//! world.send(Rank::new(1), Tag::new(1), &[42u32], Deadline::NEVER)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The kernel stays on the thread that started it, and a `Masked` handle or an `InterruptSender`
//! panics on any other. Futures are polled only after a ring: the first that has to wait starts one
//! thread, which takes the interrupt and wakes them. No handler interrupts the kernel's thread, so
//! the services answer a peer that starts only during a call, or while a future is pending.
//!
//! UIO maps the memory uncached, and on Arm as a device, where an unaligned access faults. The
//! kernel touches it only by aligned 32-bit words, with barriers that reach cores outside Linux's
//! cluster. A process lends no memory, so large messages go in chunks, and the firmware must not
//! use `SharedRam::lending` either.
//!
//! Until a process that has ended is started again, the firmware sees its end only as missed
//! deadlines or heartbeats.
#![cfg_attr(not(target_os = "linux"), no_std)]
#![cfg(target_os = "linux")]

#[allow(unsafe_code)]
mod bell;
#[cfg(feature = "c")]
#[allow(unsafe_code)]
mod c;
#[allow(unsafe_code)]
mod mapping;
#[allow(unsafe_code)]
mod port;
mod socket;
#[allow(unsafe_code)]
mod start;
mod sysfs;
mod uio;

#[doc(hidden)]
pub use bell::{Bell, Line};
#[doc(hidden)]
pub use mapping::Mapping;
pub use mapping::Registers;
pub use port::Port;
pub use start::{World, start};
pub use uio::Mailbox;
