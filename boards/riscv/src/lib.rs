//! MOC's RISC-V boards, and the start-up, doorbells and timers that they share. It is empty on other
//! targets.
//!
//! ```no_run
//! # // Only `./moc test samples` compiles what is in the module.
//! # #![cfg_attr(target_os = "none", no_std, no_main)]
//! # fn main() {}
//! # #[cfg(target_os = "none")]
//! # mod firmware {
//! # #[panic_handler]
//! # fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
//! use moc_board::Board as _;
//! use moc_riscv::{clint, virt::Board};
//!
//! fn ring_the_next_hart() {
//!     clint::ring((Board::rank() + 1) % Board::ranks());
//! }
//! # }
//! ```
//!
//! This crate is internal to MOC, and may change in any release.
#![no_std]
#![cfg(all(target_os = "none", any(target_arch = "riscv32", target_arch = "riscv64")))]

#[allow(unsafe_code)]
mod board;
#[allow(unsafe_code)]
pub mod clint;
#[allow(unsafe_code)]
mod control;
#[allow(unsafe_code)]
pub mod hart;
#[allow(unsafe_code)]
mod image;
#[allow(unsafe_code)]
pub mod pmp;
#[cfg(target_arch = "riscv64")]
pub mod sifive_u;
#[allow(unsafe_code)]
mod trap;
#[cfg(target_arch = "riscv32")]
pub mod virt;

pub use board::{Chip, Riscv};
pub use image::own_memory;
