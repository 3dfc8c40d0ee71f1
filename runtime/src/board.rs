//! The board that the build script has picked. All that it has to provide is [`moc_board::Board`].

#[cfg(any(board = "an521", board = "remoteproc"))]
pub use moc_arm::an521::Board as Current;
use moc_board::Board;
use moc_board::report::{self, Kind};
#[cfg(board = "host")]
pub use moc_host::Board as Current;
#[cfg(board = "linux-an521")]
pub use moc_linux_an521::Board as Current;
#[cfg(board = "sifive-u")]
pub use moc_riscv::sifive_u::Board as Current;
#[cfg(board = "virt-rv32")]
pub use moc_riscv::virt::Board as Current;
#[cfg(board = "sim")]
pub use moc_sim::Board as Current;
#[cfg(board = "ucx")]
pub use moc_ucx::Board as Current;

#[cfg(board = "rp2040")]
pub type Current = moc_arm::Arm<moc_rp2040::Rp2040>;

#[cfg(board = "rp2350")]
pub type Current = moc_arm::Arm<moc_rp2350::Rp2350>;

/// Sends the tool a record from this rank.
pub(crate) fn tell(kind: Kind, payload: &[u8]) {
    report::encode(Current::rank(), kind, payload, Current::report);
}
