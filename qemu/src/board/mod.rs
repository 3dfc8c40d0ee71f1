//! The boards: what each needs, and how it is started. To add one, write a file here and list it
//! in [`ALL`].

mod an521;
mod gdb;
mod host;
mod qemu;
mod riscv;
mod rp2040;
pub mod sim;

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use crate::run::{Launch, Machine};
use crate::setup::Need;

/// Every board.
pub const ALL: &[&dyn Board] =
    &[&host::Host, &sim::Sim, &riscv::VIRT_RV32, &riscv::SIFIVE_U, &an521::An521, &rp2040::Rp2040];

/// What a board's programs are compiled for.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// This machine: one executable serves every rank.
    Hosted,
    /// Bare metal: one relocatable object, linked for each rank by the board's `moc.x`.
    Bare {
        /// Rust's name for the target.
        triple: &'static str,
        /// The start-up symbols that only the linker script asks for.
        roots: &'static [&'static str],
    },
}

/// The tool's side of a board.
pub trait Board: Sync {
    /// What `--board` takes. Programs are compiled with `--cfg moc_board="NAME"`.
    fn name(&self) -> &'static str;

    /// How many ranks it can run.
    fn ranks(&self) -> RangeInclusive<usize>;

    /// What its programs are compiled for.
    fn target(&self) -> Target;

    /// What must be installed to run it, beside the Rust target.
    fn needs(&self) -> &[Need] {
        &[]
    }

    /// Whether `--seed` means anything to it.
    fn takes_seed(&self) -> bool {
        false
    }

    /// Whether it heeds `--gdb`. A board that is started by [`qemu::start`] does.
    fn has_debugger(&self) -> bool {
        false
    }

    /// Starts every rank, writing its records to [`Machine::reports`].
    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()>;
}

/// The board called `name`.
pub fn find(name: &str) -> Result<&'static dyn Board> {
    ALL.iter().copied().find(|board| board.name() == name).with_context(|| {
        let names: Vec<_> = ALL.iter().map(|board| board.name()).collect();
        format!("there is no board called {name:?}; the boards are {}", names.join(", "))
    })
}

/// Refuses a count that the board cannot run.
pub fn check_ranks(board: &dyn Board, ranks: usize) -> Result<()> {
    let (name, (least, most)) = (board.name(), board.ranks().into_inner());
    let range = if least == most { format!("{most}") } else { format!("{least} to {most}") };
    ensure!((least..=most).contains(&ranks), "{name} runs {range} ranks, not {ranks}");
    Ok(())
}
