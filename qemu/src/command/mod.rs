//! The command line. A command is a file here, with a variant of [`Command`].

mod build;
mod cc;
mod demo;
mod dev;
mod doctor;
mod exec;
mod header;
mod image;
mod log;
mod mpich_suite;
mod new;
mod pico;
mod project;
mod run;
mod seconds;
mod size;
mod wrappers;

use anyhow::Result;
use clap::Parser;

use crate::board::Bridge;

/// Builds MOC programs, runs them on a board, and shows what every rank says.
#[derive(Debug, Parser)]
#[command(name = "moc", bin_name = "moc", version)]
pub enum Command {
    /// Run a program, or several side by side, on the ranks of a board
    Run(run::Run),
    /// Find a picture's edges on four accelerator cores that have only DMA
    Demo(demo::Demo),
    /// Write a small project that is ready to run
    New(new::New),
    /// Write the images that a package's rank 0 can load into its other cores
    Image(image::Images),
    /// Write a project's linked ELF files, or its executable for mpiexec or srun to start
    Build(build::Build),
    /// Write a C header from a crate's message types and endpoints
    Header(header::Header),
    /// Start an executable from `build` as one rank, and print its logs
    Log(log::Log),
    /// Say what this machine has, what it lacks, and what the cache holds
    Doctor(doctor::Doctor),
    /// Run any command with a board's emulator and Rust target at hand
    Exec(exec::Exec),
    /// Count the instructions of a message, beside other stacks'
    #[command(disable_help_flag = true)]
    Bench(dev::Words),
    /// Print the flash and RAM of a project's images, with MOC's share
    Size(size::Size),
    /// Make or emulate a flash image for the Raspberry Pi Pico
    #[command(subcommand)]
    Pico(pico::Pico),
    /// Compile and link C programs that use MPI, as mpicc does
    #[command(disable_help_flag = true)]
    Cc(cc::Cc),
    /// Write mpicc, mpicxx and mpiexec into a folder, for build systems that look for an MPI
    Wrappers(wrappers::Wrappers),
    /// What those scripts call
    #[command(hide = true)]
    Wrapped(wrappers::Wrapped),
    /// What the board remoteproc runs
    #[command(hide = true)]
    Bridge(Bridge),
    /// Run the tests of MPICH that MOC's C interface reaches
    MpichSuite(mpich_suite::Suite),
    /// Run MOC's own tests
    #[command(disable_help_flag = true)]
    Test(dev::Words),
    /// Run random workloads with random faults in the simulator, against a model
    #[command(disable_help_flag = true)]
    Soak(dev::Words),
}

impl Command {
    /// Does what was asked.
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Run(command) => command.execute(),
            Self::Demo(command) => command.execute(),
            Self::New(command) => command.execute(),
            Self::Image(command) => command.execute(),
            Self::Build(command) => command.execute(),
            Self::Header(command) => command.execute(),
            Self::Log(command) => command.execute(),
            Self::Bench(words) => words.forward("bench"),
            Self::Size(command) => command.execute(),
            Self::Doctor(command) => command.execute(),
            Self::Exec(command) => command.execute(),
            Self::Pico(command) => command.execute(),
            Self::Cc(command) => command.execute(),
            Self::Wrappers(command) => command.execute(),
            Self::Wrapped(command) => command.execute(),
            Self::Bridge(command) => command.execute(),
            Self::MpichSuite(command) => command.execute(),
            Self::Test(words) => words.forward("test"),
            Self::Soak(words) => words.forward("soak"),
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
    if words.get(1).is_some_and(|word| word == "run") {
        return Command::Run(run::Run::parse_parts(&words[2..]));
    }
    if words.get(1).is_some_and(|word| word == "size" || word == "build") {
        return match run::parse_parts(&words[1..]) {
            (Command::Size(size), further) => Command::Size(size.beside(further)),
            (Command::Build(build), further) => Command::Build(build.beside(further)),
            (command, _) => command,
        };
    }
    Command::parse_from(words)
}
