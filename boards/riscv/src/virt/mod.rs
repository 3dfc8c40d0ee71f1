//! QEMU's 32-bit RISC-V `virt` machine: up to 32 harts over coherent shared RAM, with no
//! DMA engine.

#[allow(unsafe_code)]
mod hal;
#[allow(unsafe_code)]
mod plic;

pub use hal::Virt;

/// The board, for `moc-rt`.
pub type Board = crate::Riscv<Virt>;
