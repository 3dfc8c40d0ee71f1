//! MOC on a PC. On Linux the tool runs a process for each rank. [`run_threads`] runs a thread for
//! each, for unit tests, also on macOS and Windows. The crate is empty on bare metal.
//!
//! ```
//! use moc_kernel::{Deadline, Rank, Tag};
//!
//! let values = moc_host::run_threads(2, |world| {
//!     let mut value = [0u32];
//!     if world.rank() == Rank::new(0) {
//!         world.send(Rank::new(1), Tag::new(0), &[42u32], Deadline::NEVER).unwrap();
//!     } else {
//!         world.receive(Rank::new(0), Tag::new(0), &mut value, Deadline::NEVER).unwrap();
//!     }
//!     value[0]
//! });
//! assert_eq!(values, [0, 42]);
//! ```
//!
//! The ranks' windows are shared memory. A large message is fetched from its sender's address space
//! with `process_vm_readv`, and goes in chunks where the system lacks or forbids that.
#![cfg_attr(target_os = "none", no_std)]
#![cfg(not(target_os = "none"))]

mod bell;
#[allow(unsafe_code)]
mod board;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod control;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod exec;
#[allow(unsafe_code)]
mod hal;
#[cfg(target_os = "linux")]
#[cfg_attr(test, allow(dead_code, reason = "unit tests run on `portable`"))]
#[allow(unsafe_code)]
mod linux;
mod mailbox;
mod mask;
#[cfg(any(test, not(target_os = "linux")))]
#[allow(unsafe_code)]
mod portable;
#[cfg_attr(not(target_os = "linux"), path = "no_process.rs")]
#[allow(unsafe_code)]
mod process;
#[allow(unsafe_code)]
mod reader;
mod system;
#[allow(unsafe_code)]
mod threaded;
#[allow(unsafe_code)]
mod threads;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod timer;

#[doc(hidden)]
pub use board::Board;
pub use hal::Host;
pub use reader::Reader;
#[doc(hidden)]
pub use threaded::share_rank;
pub use threads::{World, run_threads, run_threads_with};
