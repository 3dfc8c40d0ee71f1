//! Sleep, wakers and start-up shared by MOC's dual-core Cortex-M boards. A board describes its
//! hardware as a `Chip`, and gets a [`Port`]. The crate is empty on other targets.
//!
//! All but [`Port`] is internal to MOC, and may change in any release.
#![no_std]
#![cfg(all(target_os = "none", target_arch = "arm"))]

#[cfg(feature = "runtime")]
#[allow(unsafe_code)]
mod board;
#[allow(unsafe_code)]
mod chip;
#[allow(unsafe_code)]
mod cpu;
#[cfg(feature = "runtime")]
#[allow(unsafe_code)]
mod fault;
#[allow(unsafe_code)]
mod port;
#[allow(unsafe_code)]
mod waiting;

#[cfg(feature = "runtime")]
#[doc(hidden)]
pub use board::{Arm, Startup};
#[doc(hidden)]
pub use chip::{CORES, Chip, Register};
#[doc(hidden)]
pub use cpu::barrier;
#[doc(hidden)]
pub use port::Layout;
pub use port::Port;
#[doc(hidden)]
pub use waiting::on_interrupt;
