//! QEMU's `sifive_u` machine. Hart 0 is the control core, and reaches all memory. Harts 1
//! to 4 are locked into local stores of 256 KiB, and reach the others only through the PDMA
//! engine.

#[allow(unsafe_code)]
mod hal;
#[allow(unsafe_code)]
mod pdma;

pub use hal::{Layout, SifiveU};
pub use pdma::Pdma;

/// The board, for `moc-rt`.
pub type Board = crate::Riscv<SifiveU>;
