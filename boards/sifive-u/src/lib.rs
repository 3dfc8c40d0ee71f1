//! MOC on QEMU's `sifive_u` machine. Hart 0 is the control core, and reaches all memory. Harts 1
//! to 4 are locked into local stores of 256 KiB, and reach the others only through the PDMA
//! engine. The crate is empty on other targets.
//!
//! This crate is internal to MOC, and may change in any release.
#![doc(hidden)]
#![no_std]
#![cfg(all(target_os = "none", target_arch = "riscv64"))]

#[allow(unsafe_code)]
mod hal;
#[allow(unsafe_code)]
mod pdma;

pub use hal::{Layout, SifiveU};
pub use pdma::Pdma;

/// The board, for `moc-rt`.
pub type Board = moc_riscv::Riscv<SifiveU>;
