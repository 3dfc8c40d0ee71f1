//! The command line. A command is a file here, with a variant of [`Command`].

mod bench;
mod cc;
mod demo;
mod mpich_suite;
mod new;
mod pico;
mod run;
mod soak;
mod test;

use anyhow::Result;
use clap::Parser;

/// Builds MOC programs, runs them on a board, and shows what every rank says.
#[derive(Debug, Parser)]
#[command(name = "moc", bin_name = "moc", version)]
pub enum Command {
    /// Run a program as every rank of a board
    Run(run::Run),
    /// Find a picture's edges on four accelerator cores that have only DMA
    Demo(demo::Demo),
    /// Write a small project that is ready to run
    New(new::New),
    /// Count the instructions of a message, beside other stacks'
    Bench(bench::Bench),
    /// Measure the code and RAM of a minimal image and a full one
    Size(bench::Size),
    /// Make or emulate a flash image for the Raspberry Pi Pico
    #[command(subcommand)]
    Pico(pico::Pico),
    /// Compile and link C programs that use MPI, as mpicc does
    #[command(disable_help_flag = true)]
    Cc(cc::Cc),
    /// Run the tests of MPICH that MOC's C interface reaches
    MpichSuite(mpich_suite::Suite),
    /// Run MOC's own tests
    Test(test::Test),
    /// Run random workloads with random faults in the simulator, against a model
    Soak(soak::Soak),
}

impl Command {
    /// Does what was asked.
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Run(command) => command.execute(),
            Self::Demo(command) => command.execute(),
            Self::New(command) => command.execute(),
            Self::Bench(command) => command.execute(),
            Self::Size(command) => command.execute(),
            Self::Pico(command) => command.execute(),
            Self::Cc(command) => command.execute(),
            Self::MpichSuite(command) => command.execute(),
            Self::Test(command) => command.execute(),
            Self::Soak(command) => command.execute(),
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
