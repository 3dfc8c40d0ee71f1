//! MOC across machines: a Linux process for each rank, joined by the UCX library.
//!
//! The kernel waits on the spot for a read of a peer's window, and a network may never answer. So
//! each rank keeps a copy of what its peers show it of their windows, and every write travels, in
//! order, in an active message. UCX is loaded when a rank starts, so building needs none.
//!
//! This crate is internal to MOC, and may change in any release.
#![doc(hidden)]
#![cfg_attr(not(target_os = "linux"), no_std)]
#![cfg(target_os = "linux")]

mod batch;
mod bell;
#[allow(unsafe_code)]
mod board;
mod burst;
mod card;
mod console;
mod error;
#[allow(unsafe_code)]
mod fetch;
#[allow(unsafe_code)]
mod hal;
mod launcher;
#[allow(unsafe_code)]
mod loans;
mod lock;
mod memory;
mod network;
mod node;
#[allow(unsafe_code)]
mod os;
mod outbox;
mod peers;
mod record;
mod settings;
mod setup;
mod site;
#[allow(unsafe_code)]
mod transfers;
#[allow(unsafe_code)]
mod ucp;

pub use board::Board;
pub use hal::Ucx;
