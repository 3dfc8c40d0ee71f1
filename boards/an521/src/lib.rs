//! MOC on Arm's MPS2 board with the AN521 image: an SSE-200 subsystem with two Cortex-M33, both in
//! secure state. It serves the boards `an521` and `remoteproc`, and is empty on other targets.
//!
//! This crate is internal to MOC, and may change in any release.
#![doc(hidden)]
#![no_std]
#![cfg(all(target_os = "none", target_arch = "arm", target_has_atomic = "32"))]

#[allow(unsafe_code)]
mod chip;
#[allow(unsafe_code)]
mod pl081;
#[cfg(moc_board = "remoteproc")]
#[allow(unsafe_code)]
mod remoteproc;
#[allow(unsafe_code)]
pub mod uart;

pub use chip::An521;
pub use pl081::Pl081;

/// The board, for `moc-rt`.
pub type Board = moc_arm::Arm<An521>;
