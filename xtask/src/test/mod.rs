//! `moc test`. A step is a function, listed in [`STEPS`].

mod cargo_tests;
mod chips;
mod firmware;
mod image;
mod installed;
mod lints;
mod linux;
mod long;
mod mpi;
mod portable;
mod programs;
mod rpmsg;
mod schedule;
mod steps;
mod ucx;
mod wrappers;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use cargo_moc::board::{self, Board, Remoteproc, Ucx};
use cargo_moc::cleanup::Process;
use cargo_moc::program::c::Compiler;
use cargo_moc::voice::say;
use cargo_moc::{ending, setup, sources};

use self::steps::{NEED_NO_BOARD, STEPS, Step, When};
use crate::system_mpi::MPICH;

#[derive(Debug, clap::Args)]
pub struct Test {
    /// Also check formatting, lints and installation, as CI does
    #[arg(long)]
    all: bool,

    /// Run what takes hours instead: the whole search, the soak, the mutants and MPICH's suite
    #[arg(long)]
    long: bool,

    /// Run the one step in this process, which has been given its build folder
    #[arg(long, hide = true)]
    here: bool,

    /// Run only these
    #[arg(value_name = "STEP", value_parser = clap::builder::PossibleValuesParser::new(STEPS.iter().map(|step| step.name)))]
    steps: Vec<String>,
}

impl Test {
    pub fn execute(self) -> Result<()> {
        let root = sources::checkout()?;
        let is_chosen = |step: &&Step| {
            let is_implied = match step.when {
                When::Usual => self.all || self.steps.is_empty() && !self.long,
                When::All => self.all,
                When::Long => self.long,
                When::ByName => false,
            };
            is_implied || self.steps.iter().any(|name| name == step.name)
        };
        let chosen: Vec<_> = STEPS.iter().filter(is_chosen).collect();
        if let [only] = chosen[..] {
            if !self.here {
                return ending::pass_on(
                    Process::spawn_tidy(&mut schedule::command(only, &root)?)?.wait()?,
                );
            }
            if !NEED_NO_BOARD.contains(&only.name) {
                board::set_up(&common_boards(), &[])?;
            }
            return (only.run)(&root).with_context(|| format!("step {} failed", only.name));
        }
        // Steps that run side by side have no terminal to ask on.
        if io::stdin().is_terminal() {
            set_up(&chosen)?;
        }
        let failed = schedule::run(chosen, &root)?;
        ensure!(failed.is_empty(), "these steps failed: {}", failed.join(", "));
        say("all steps passed");
        Ok(())
    }
}

/// The boards that any step may run. Only their own steps need UCX and Linux.
fn common_boards() -> Vec<&'static dyn Board> {
    let special = [Ucx.name(), Remoteproc.name()];
    board::ALL.iter().copied().filter(|board| !special.contains(&board.name())).collect()
}

/// Gets all that `steps` will ask for.
fn set_up(steps: &[&Step]) -> Result<()> {
    let (mut needs, mut triples) = (Vec::new(), Vec::new());
    for step in steps.iter().filter(|step| !NEED_NO_BOARD.contains(&step.name)) {
        needs.extend(common_boards().into_iter().flat_map(Board::needs));
        triples.extend(board::ALL.iter().filter_map(|board| board.triple()));
        if ["tool", "c", "figures", "products", "mpich", "installed", "wrappers", "whole-suite"]
            .contains(&step.name)
        {
            needs.extend(board::ALL.iter().filter_map(|&board| Compiler::need(board).ok()));
        }
        match step.name {
            "mpich" => needs.push(MPICH.need),
            "cmake" => {
                needs.extend(crate::commands::CMAKE);
                triples.push(mpi::HARD_FLOAT);
            }
            "wrappers" => needs.extend(wrappers::NEEDS),
            "rtos" | "figures" => needs.extend(crate::commands::CMAKE),
            "chips" => triples.push(mpi::HARD_FLOAT),
            "image" => triples.push(linux::TARGET),
            "linux" => {
                needs.extend(linux::NEEDS);
                triples.push(linux::TARGET);
            }
            "rpmsg" => {
                needs.extend(Remoteproc.needs().iter().chain([&rpmsg::COMPILER]));
                triples.push(rpmsg::TARGET);
            }
            "ucx" => needs.extend(Ucx.needs().iter().chain(&ucx::NEEDS)),
            "portable" => triples.extend(portable::TARGETS),
            _ => {}
        }
    }
    setup::ensure(&needs, &triples)
}
