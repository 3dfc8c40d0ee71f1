//! Picks the board: by target, and by the tool's `--cfg moc_board="NAME"` where boards share one.
//! All that a board has to provide is [`moc_board::Board`].

#[cfg(all(target_os = "none", target_arch = "arm", target_has_atomic = "32"))]
pub use moc_an521::Board as Current;
#[cfg(all(target_os = "linux", not(moc_board = "sim")))]
pub use moc_host::Board as Current;
#[cfg(all(target_os = "none", target_arch = "arm", not(target_has_atomic = "32")))]
pub use moc_rp2040::Board as Current;
#[cfg(all(target_os = "none", target_arch = "riscv64"))]
pub use moc_sifive_u::Board as Current;
#[cfg(all(target_os = "linux", moc_board = "sim"))]
pub use moc_sim::Board as Current;
#[cfg(all(target_os = "none", target_arch = "riscv32"))]
pub use moc_virt_rv32::Board as Current;
