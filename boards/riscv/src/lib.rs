//! MOC's RISC-V boards, and the start-up, doorbells and timers that they share. It is empty on other
//! targets.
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
