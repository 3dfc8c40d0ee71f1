//! The boards: what each needs, and how it is started. To add one, write a file here and list it
//! in [`ALL`].

mod an521;
mod api;
mod gdb;
pub mod guest;
mod host;
mod launch;
mod linux_an521;
mod pico;
mod qemu;
mod remoteproc;
mod riscv;
mod sim;
mod ucx;
mod universe;

use anyhow::{Context, Result};

pub use self::api::{Board, Target, check_ranks};
pub use self::launch::{Fault, Image, Launch, Loadable, Options, STORE, image_name};
pub use self::linux_an521::Wires;
pub use self::remoteproc::{Bridge, Remoteproc};
pub use self::ucx::Ucx;
use crate::setup::{self, Need};

/// Every board.
pub const ALL: &[&dyn Board] = &[
    &host::Host,
    &sim::Sim,
    &riscv::VIRT_RV32,
    &riscv::SIFIVE_U,
    &an521::An521,
    &pico::RP2040,
    &pico::RP2350,
    &linux_an521::LinuxAn521::Firmware,
    &Remoteproc,
    &Ucx,
];

/// The board called `name`.
pub fn find(name: &str) -> Result<&'static dyn Board> {
    ALL.iter().copied().find(|board| board.name() == name).with_context(|| {
        let names: Vec<_> = ALL.iter().map(|board| board.name()).collect();
        format!("there is no board called {name:?}; the boards are {}", names.join(", "))
    })
}

/// Makes sure of the emulators and Rust targets of `boards`, and of `more`.
pub fn set_up(boards: &[&dyn Board], more: &[Need]) -> Result<()> {
    let needs = boards.iter().flat_map(|board| board.needs()).chain(more);
    let triples: Vec<_> = boards.iter().filter_map(|board| board.triple()).collect();
    setup::ensure(&needs.copied().collect::<Vec<_>>(), &triples)
}
