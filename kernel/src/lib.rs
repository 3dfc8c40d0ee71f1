//! Messages of any size between the cores of one chip, which may start in any order.
//!
//! Each core, or *rank*, starts a [`Kernel`] over its [`Hal`](moc_hal::Hal) and gets the *world*:
//! the [`Communicator`] of all ranks, whose methods send, receive and run collectives. Here two
//! threads of a PC stand in for the cores:
//!
//! ```
//! use moc_kernel::{Any, Deadline, Rank, Tag};
//!
//! moc_host::run_threads(2, |world| {
//!     if world.rank() == Rank::new(0) {
//!         world.send(Rank::new(1), Tag::new(7), &[1u32, 2, 3], Deadline::NEVER).unwrap();
//!     } else {
//!         let mut numbers = [0u32; 8];
//!         let status = world.receive(Any, Any, &mut numbers, Deadline::NEVER).unwrap();
//!         assert_eq!(numbers[..status.count::<u32>()], [1, 2, 3]);
//!     }
//! });
//! ```
//!
//! Nothing allocates, panics or uses a static. A [`Config`] sizes every table at compile time.
//! The manual's page for this crate is `docs/messages.md`.
#![cfg_attr(not(test), no_std)]

#[allow(unsafe_code)]
pub mod annex;
#[cfg_attr(test, allow(unsafe_code))]
mod arena;
#[allow(unsafe_code)]
mod buffer;
#[allow(unsafe_code)]
mod bus;
mod capacity;
#[allow(unsafe_code)]
mod chain;
#[allow(unsafe_code)]
mod collective;
mod comm;
mod config;
#[allow(unsafe_code)]
mod crash;
mod engine;
mod error;
#[allow(unsafe_code)]
mod kernel;
#[allow(unsafe_code)]
mod link;
#[allow(unsafe_code)]
pub mod list;
mod names;
pub mod op;
#[allow(unsafe_code)]
mod operation;
mod per_core;
#[allow(unsafe_code)]
pub mod raw;
#[allow(unsafe_code)]
mod recv;
#[allow(unsafe_code)]
mod remote;
#[allow(unsafe_code)]
mod send;
#[allow(unsafe_code)]
mod slab;
#[allow(unsafe_code)]
mod spill;
mod standing;
mod wire;

pub use moc_hal::{Deadline, Table};

pub use crate::buffer::{Data, DataMut};
pub use crate::capacity::{Capacity, Count};
pub use crate::collective::{InPlace, Input};
pub use crate::comm::{
    Communicator, Draft, InterruptSender, Outbox, Pending, Request, Scope, Stream, View,
};
#[doc(hidden)]
pub use crate::config::Settings;
pub use crate::config::{Config, Large, Packet, Small, Standard};
pub use crate::crash::{Cause, Registers};
pub use crate::engine::PeerState;
pub use crate::error::{Blame, Error, Failed, Fault, StartError};
pub use crate::kernel::Kernel;
pub use crate::names::{Any, Pattern, Rank, Status, Tag};
pub use crate::wire::{shared_bytes, window_bytes};
