//! MOC on QEMU's 32-bit RISC-V `virt` machine: up to 32 harts over coherent shared RAM, with no
//! DMA engine. The crate is empty on other targets.
//!
//! This crate is internal to MOC, and may change in any release.
#![doc(hidden)]
#![no_std]
#![cfg(all(target_os = "none", target_arch = "riscv32"))]

#[allow(unsafe_code)]
mod hal;
#[allow(unsafe_code)]
mod plic;

pub use hal::Virt;

/// The board, for `moc-rt`.
pub type Board = moc_riscv::Riscv<Virt>;
