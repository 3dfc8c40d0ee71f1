//! The command line. A command is a file here, with a variant of [`Command`].

mod run;

use anyhow::Result;
use clap::Parser;

/// Builds MOC programs, runs them on a board, and shows what every rank says.
#[derive(Debug, Parser)]
#[command(name = "moc", bin_name = "moc", version)]
pub enum Command {
    /// Run a program as every rank of a board
    Run(run::Run),
}

impl Command {
    /// Does what was asked.
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Run(command) => command.execute(),
        }
    }
}

/// Reads the command line, or explains it and exits.
pub fn parse() -> Command {
    let mut words: Vec<_> = std::env::args_os().collect();
    // Cargo starts `cargo moc run` as `cargo-moc moc run`.
    if words.get(1).is_some_and(|word| word == "moc") {
        words.remove(1);
    }
    Command::parse_from(words)
}
