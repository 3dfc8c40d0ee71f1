//! Arm's MPS2 board with the AN521 image: an SSE-200 subsystem with two Cortex-M33, both in
//! secure state. It serves the boards `an521` and `remoteproc`.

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
pub type Board = crate::Arm<An521>;
