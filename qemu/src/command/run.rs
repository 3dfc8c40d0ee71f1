//! `moc run`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::board;
use crate::program::{self, Program};
use crate::run::{Console, Job};

#[derive(Debug, clap::Args)]
pub struct Run {
    /// The board [default: the package's own, or else host]
    #[arg(long, short)]
    board: Option<String>,

    /// How many ranks to run [default: the package's own, or else 2]
    #[arg(long, short = 'n')]
    ranks: Option<usize>,

    /// End the run if it lasts longer than this, building not included
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// The seed of a simulated board
    #[arg(long)]
    seed: Option<u64>,

    /// Write a timeline: JSON for Perfetto, or a drawing if the name ends in .svg
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Print each rank's traffic, and the most that each of its tables held
    #[arg(long)]
    stats: bool,

    /// Start the ranks stopped, and print how to attach a debugger
    #[arg(long)]
    gdb: bool,

    /// Halt or restart a rank of a simulated board at one of its steps, as in restart:1@500
    #[arg(long = "fault", value_name = "KIND:RANK@STEP")]
    faults: Vec<board::sim::Fault>,

    /// Options for the C compiler, split into words as a shell would
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    cflags: Vec<String>,

    /// An example's name, a Cargo package, a C file, or a program from `moc cc`
    #[arg(default_value = ".")]
    program: PathBuf,

    /// Further C files
    #[arg(value_name = "MORE.c")]
    more: Vec<PathBuf>,

    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("it is not a number of seconds above 0")
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let named = self.board.as_deref().map(board::find).transpose()?;
        let mut program = Program::find(&self.program)?;
        program::c::extend(&mut program, self.more, &self.cflags)?;
        let board =
            named.map_or_else(|| board::find(program.default_board()?.unwrap_or("host")), Ok)?;
        let ranks = self.ranks.map_or_else(|| program.default_ranks(), |ranks| Ok(Some(ranks)))?;
        let job = Job {
            arguments: self.arguments,
            timeout: self.timeout,
            seed: self.seed,
            trace: self.trace,
            stats: self.stats,
            gdb: self.gdb,
            faults: self.faults,
            ..Job::new(board, ranks.unwrap_or(2))
        };
        job.run(&program, &mut Console)
    }
}
