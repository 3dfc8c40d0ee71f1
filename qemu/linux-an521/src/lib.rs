//! Rank 0 as a Linux process, and rank 1 as firmware on the first Cortex-M33 of QEMU's AN521.
//!
//! They share a file that QEMU maps as RAM. A socket to UART 0 is the mailbox, and QEMU's monitor is
//! the core's reset line.
//!
//! ```no_run
//! # #[cfg(target_os = "linux")] {
//! use moc_board::Board as _;
//! use moc_linux_an521::Board;
//!
//! // Once its kernel has started, the process can hold the firmware's core in reset.
//! Board::stop_core(1).unwrap();
//! # }
//! ```
//!
//! This crate is internal to MOC, and may change in any release.
#![cfg_attr(not(target_os = "linux"), no_std)]
#![cfg(any(target_os = "linux", moc_board = "linux-an521"))]

#[cfg(target_os = "none")]
#[allow(unsafe_code)]
mod firmware;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod process;
mod shared;

#[cfg(target_os = "none")]
pub use firmware::Board;
#[cfg(target_os = "linux")]
pub use process::Board;
