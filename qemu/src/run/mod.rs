//! Runs a program: build, link, launch, and watch the ranks until they end.

mod machine;
mod ranks;
mod strings;
mod watch;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;

pub use self::machine::Machine;
use crate::board::{self, Board};
use crate::cleanup::Scratch;
use crate::program::{self, Compiled, Program};
use crate::stats::Stats;
use crate::{output, setup};

/// How a program is to be run.
pub struct Job {
    pub board: &'static dyn Board,
    pub ranks: usize,
    pub arguments: Vec<String>,
    /// Counted from the start of the ranks, so building is not included.
    pub timeout: Option<Duration>,
    /// For a board that [takes one](Board::takes_seed).
    pub seed: Option<u64>,
    /// For such a board, too.
    pub faults: Vec<board::sim::Fault>,
    /// A file for rank 0 to read in place of the tool's standard input.
    pub input: Option<PathBuf>,
    /// Whether to count what the kernel does, for [`Observer::stats`].
    pub stats: bool,
    /// Where to write a timeline, also of a run that fails.
    pub trace: Option<PathBuf>,
    /// Whether to wait for a debugger, on a board that [has one](Board::has_debugger).
    pub gdb: bool,
    /// Whether QEMU runs its cores in turn and counts their instructions exactly.
    pub counted: bool,
}

impl Job {
    /// A job with no arguments and no time limit.
    pub fn new(board: &'static dyn Board, ranks: usize) -> Self {
        Self {
            board,
            ranks,
            arguments: Vec::new(),
            timeout: None,
            seed: None,
            input: None,
            stats: false,
            trace: None,
            gdb: false,
            counted: false,
            faults: Vec::new(),
        }
    }

    /// Installs what the board lacks, builds the program and runs it. It succeeds if every rank does.
    pub fn run(&self, program: &Program, observer: &mut dyn Observer) -> Result<()> {
        board::check_ranks(self.board, self.ranks)?;
        let name = self.board.name();
        anyhow::ensure!(
            self.seed.is_none() || self.board.takes_seed(),
            "{name} has no use for a seed"
        );
        anyhow::ensure!(
            !self.gdb || self.board.has_debugger(),
            "{name} cannot wait for a debugger"
        );
        self.trace.as_deref().map(output::check).transpose()?;
        anyhow::ensure!(
            self.faults.is_empty() || self.board.takes_seed(),
            "only a simulated board takes --fault, and {name} is not one"
        );
        setup::boards(&[self.board])?;
        let scratch = Scratch::new()?;
        self.run_compiled(&program.compile(self, scratch.path())?, observer)
    }

    /// Runs a program that has been compiled for this board.
    pub fn run_compiled(&self, compiled: &Compiled, observer: &mut dyn Observer) -> Result<()> {
        let scratch = Scratch::new()?;
        let images = program::link(compiled, self, scratch.path())?;
        let tables = strings::read(&images)?;
        let mut ranks = ranks::Ranks::new(&tables, observer);
        let mut machine = Machine::new()?;
        let launch =
            Launch { job: self, name: &compiled.name, images: &images, folder: scratch.path() };
        self.board.start(&launch, &mut machine)?;
        let outcome = watch::watch(machine, &mut ranks, self.timeout);
        let (stats, recording) = ranks.into_observations();
        if let Some(path) = &self.trace {
            recording.write(path)?;
        }
        if self.stats {
            observer.stats(&stats)?;
        }
        outcome
    }
}

/// What a board starts.
pub struct Launch<'a> {
    pub job: &'a Job,
    /// The first word of the program's command line.
    pub name: &'a str,
    /// Each rank's image.
    pub images: &'a [PathBuf],
    /// A folder that lasts as long as the run. Bare-metal images are in it.
    pub folder: &'a Path,
}

impl Launch<'_> {
    /// Rank 0's standard input.
    pub fn input(&self) -> io::Result<Stdio> {
        self.job
            .input
            .as_ref()
            .map_or(Ok(Stdio::inherit()), |path| File::open(path).map(Into::into))
    }
}

/// Hears what the ranks say. By default it goes to the tool's own output.
pub trait Observer {
    /// One line of a rank's log.
    fn log(&mut self, rank: usize, line: &str) -> io::Result<()> {
        writeln!(io::stdout(), "[rank {rank}] {line}")
    }

    /// Whole lines of a rank's standard output, or at its end whatever is left.
    fn stdout(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    }

    /// The same for its standard error.
    fn stderr(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        io::stderr().write_all(bytes)
    }

    /// Each rank's counters, at the end of a job that asks for them.
    fn stats(&mut self, stats: &Stats) -> io::Result<()> {
        write!(io::stdout(), "\n{}\n{}", stats.traffic(), stats.high_water())
    }
}

/// The observer that only shows things.
pub struct Console;

impl Observer for Console {}
