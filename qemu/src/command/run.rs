//! `moc run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use clap::error::{ContextKind, ErrorKind};

use super::seconds::seconds;
use crate::board::{self, Board, Fault, Options, Remoteproc};
use crate::program::{Part, Program};
use crate::run::{Console, Job};

/// Run a program, or several side by side, on the ranks of a board
#[derive(Debug, Parser)]
#[command(name = "moc run", bin_name = "moc run", after_help = SEVERAL)]
pub struct Run {
    /// The board [default: the package's own, or else host]
    #[arg(long, short)]
    board: Option<String>,

    /// End the run if it lasts longer than this, building not included
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// How many cores there are in all. Those beyond the ranks are parked for MPI_Comm_spawn
    #[arg(long, value_name = "CORES")]
    universe: Option<usize>,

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

    /// Start a rank of the board ucx again if it is killed
    #[arg(long)]
    restart: bool,

    /// Halt or restart a rank of a simulated board at one of its steps, as in restart:1@500
    #[arg(long = "fault", value_name = "KIND:RANK@STEP")]
    faults: Vec<Fault>,

    /// Put a file at the root of Linux's file system on the board remoteproc, beside those of the
    /// package's folder `linux`
    #[arg(long = "linux-file", value_name = "FILE")]
    linux_files: Vec<PathBuf>,

    #[command(flatten)]
    first: Named,

    #[arg(skip)]
    further: Vec<Named>,

    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

const SEVERAL: &str = "\
Programs with a colon between them run side by side, each with its own -n, which is then 1 by
default. All other options go before the first colon, and every program gets the ARGS:
    moc run --board virt-rv32 app : -n 3 worker.c -- ARGS";

/// One program of the command line.
#[derive(Debug, Parser)]
#[command(name = "moc run", bin_name = "moc run ... :", about = None, after_help = SEVERAL)]
pub struct Named {
    /// How many ranks to run [default: the package's own, or else 2]
    #[arg(long, short = 'n')]
    ranks: Option<usize>,

    /// Options for the C compiler, split into words as a shell would
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    cflags: Vec<String>,

    /// An example's name, a Cargo package, a C or C++ file, or a program from `moc cc` [default: .]
    program: Option<PathBuf>,

    /// Further C files
    #[arg(value_name = "MORE.c")]
    more: Vec<PathBuf>,
}

impl Named {
    fn parse_further(words: Vec<OsString>) -> Self {
        Self::try_parse_from(words).unwrap_or_else(|error| {
            let (ErrorKind::UnknownArgument, Some(option)) =
                (error.kind(), error.get(ContextKind::InvalidArg))
            else {
                error.exit()
            };
            let sentence = format!(
                "after a colon come only -n, --cflags and a program: put {option} before the first\n"
            );
            clap::Error::raw(ErrorKind::UnknownArgument, sentence).exit()
        })
    }

    fn find(&self) -> Result<Program> {
        let mut program = Program::find(self.program.as_deref().unwrap_or(".".as_ref()))?;
        if let Program::C(c) = &mut program
            && c.extend(&self.more, &self.cflags)?
        {
            return Ok(program);
        }
        if let Some(extra) = self.more.first() {
            bail!(
                "only a C file can be followed by more files; to pass {} to the program, put `--` before it, and to run it too, ` : `",
                extra.display()
            );
        }
        ensure!(self.cflags.is_empty(), "--cflags is for C files");
        Ok(program)
    }
}

/// Reads a command's words but for the programs after its colons, and then those. It may explain and exit.
pub fn parse_parts<P: Parser>(words: &[OsString]) -> (P, Vec<Named>) {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let (own, arguments) = words.split_at(end);
    let command_line = |words: &[OsString]| [&["moc".into()], words].concat();
    let mut parts = own.split(|word| word == ":").map(command_line);
    let command = P::parse_from(parts.next().iter().flatten().chain(arguments));
    let further: Vec<_> = parts.map(Named::parse_further).collect();
    if further.iter().any(|named| named.program.is_none()) {
        refuse_lone_colon();
    }
    (command, further)
}

fn refuse_lone_colon() -> ! {
    let sentence = "a colon needs a program on each side\n";
    clap::Error::raw(ErrorKind::MissingRequiredArgument, sentence).exit()
}

/// The board, and what its ranks run. `ranks` are those of the `first` program.
pub fn parts(
    board: Option<&str>,
    first: &Program,
    ranks: Option<usize>,
    further: &[Named],
) -> Result<(&'static dyn Board, Vec<Part<Program>>)> {
    let named = board.map(board::find).transpose()?;
    let (mut parts, mut asked) = (Vec::new(), Vec::new());
    let others = further.iter().map(|named| (named.ranks, named.find()));
    for (ranks, program) in [(ranks, Ok(first.clone()))].into_iter().chain(others) {
        let program = program?;
        asked.extend(program.default_board()?.map(str::to_owned));
        if further.is_empty() {
            parts = program.parts(ranks, program.default_ranks()?)?;
        } else {
            // A package that is named beside others stands for its own binary.
            parts.push(Part { program, ranks: ranks.unwrap_or(1) });
        }
    }
    let is_idle = parts.len() > 1 && parts.iter().any(|part| part.ranks == 0);
    ensure!(!is_idle, "each program needs at least one rank");
    asked.dedup();
    let board = match (named, &asked[..]) {
        (Some(board), _) => board,
        (None, []) => board::find("host")?,
        (None, [only]) => board::find(only)?,
        (None, _) => {
            bail!("the programs ask for {}: pick one with --board", asked.join(" and "))
        }
    };
    Ok((board, parts))
}

impl Run {
    /// Reads the words after `run`, or explains them and exits.
    pub fn parse_parts(words: &[OsString]) -> Self {
        let (run, further) = parse_parts::<Self>(words);
        if !further.is_empty() && run.first.program.is_none() {
            refuse_lone_colon();
        }
        Self { further, ..run }
    }

    pub fn execute(self) -> Result<()> {
        let first = self.first.find()?;
        let (board, mut parts) =
            parts(self.board.as_deref(), &first, self.first.ranks, &self.further)?;
        let loadable = first.add_images(board, &mut parts)?;
        let Self { arguments, seed, faults, gdb, restart, timeout, stats, trace, .. } = self;
        let mut options =
            Options { arguments, seed, faults, gdb, restart, loadable, ..Options::default() };
        if board.name() == Remoteproc.name() {
            options.linux_files = [first.linux_files(), self.linux_files].concat();
        } else {
            ensure!(self.linux_files.is_empty(), "only remoteproc takes --linux-file");
        }
        if let Some(cores) = self.universe {
            let is_c = parts.iter().all(|part| matches!(part.program, Program::C(_)));
            ensure!(is_c, "--universe is for C programs");
            options.set_universe(board, Part::total(&parts), cores)?;
        }
        Job { board, options, timeout, stats, trace }.run(&parts, &mut Console)
    }
}
