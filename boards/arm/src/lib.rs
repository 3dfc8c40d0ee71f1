//! Sleep, wakers and start-up shared by MOC's dual-core Cortex-M boards. A board describes its
//! hardware as a [`Chip`], and gets a [`Port`]. The crate is empty on other targets.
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
pub use board::{Arm, Startup};
pub use chip::{CORES, Chip, Register};
pub use cpu::barrier;
pub use port::{Layout, Port};
pub use waiting::on_interrupt;
