//! MOC's dual-core Cortex-M boards, and the sleep, wakers and start-up that they share. A board
//! describes its hardware as a [`Chip`], and gets a [`Port`]. The crate is empty on other targets.
//!
//! ```no_run
//! # // Only `./moc test samples` compiles what is in the module.
//! # #![cfg_attr(target_os = "none", no_std, no_main)]
//! # fn main() {}
//! # #[cfg(target_os = "none")]
//! # mod firmware {
//! # #[panic_handler]
//! # fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
//! use moc_arm::{Chip, Port};
//! use moc_hal::Doorbell;
//!
//! fn ring_the_other_core<C: Chip>(port: &Port<C>) {
//!     port.ring(1 - C::core());
//! }
//!
//! /// The handler of each line that a core's doorbell or alarm raises.
//! fn doorbell<C: Chip>() {
//!     moc_arm::on_interrupt::<C>();
//! }
//! # }
//! ```
//!
//! What `moc-rp2040` and `moc-rp2350` do not name is internal to MOC, and may change in any release.
#![no_std]
#![cfg(all(target_os = "none", target_arch = "arm"))]

#[cfg(all(feature = "an521", target_has_atomic = "32"))]
pub mod an521;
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
pub mod rp;
#[allow(unsafe_code)]
mod waiting;

#[cfg(feature = "runtime")]
pub use board::{Arm, Startup};
pub use chip::{CORES, Chip, Register};
pub use cpu::barrier;
pub use port::Layout;
pub use port::Port;
pub use waiting::on_interrupt;
