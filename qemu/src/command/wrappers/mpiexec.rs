//! `mpiexec`: the standard's command line, as a [`Job`].

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::board::Board;
use crate::command::seconds::seconds;
use crate::environment;
use crate::program::{Part, Program, c};
use crate::run::{Console, Job};

const HELP: &str = "\
Usage: mpiexec [OPTIONS] PROGRAM [ARGS] [: [-n RANKS] PROGRAM [ARGS]]...

  -n, -np RANKS       How many ranks run the program [default: 1]
  -usize CORES        How many cores there are in all, with those for MPI_Comm_spawn
  -universe CORES     The same
  -timeout SECONDS    End the run if it lasts longer than this
  -x NAME[=VALUE]     Set a variable for every rank
  -genv NAME VALUE    The same

These are accepted and ignored: -oversubscribe, -allow-run-as-root, -bind-to X and -map-by X.
Every option may have one dash or two.";

/// The options are those of other launchers, in which one dash starts a long name.
pub fn execute(board: &'static dyn Board, words: &[OsString]) -> Result<()> {
    let (mut job, mut parts, mut universe) = (Job::new(board), Vec::new(), None);
    job.options.may_hide_settings = true;
    for part in words.split(|word| word == ":") {
        let (mut words, mut ranks) = (part.iter(), 1);
        let program = loop {
            let word = words.next().context("mpiexec needs a program, and one after each colon")?;
            let Some(option) = word.to_str().filter(|word| word.starts_with('-')) else {
                break word;
            };
            let mut value = || {
                let value = words.next().map(OsString::as_os_str).and_then(OsStr::to_str);
                value.with_context(|| format!("{option} needs a value"))
            };
            match option.trim_start_matches('-') {
                "n" | "np" => ranks = count(option, value()?)?,
                "usize" | "universe" => universe = Some(count(option, value()?)?),
                "timeout" => {
                    job.timeout =
                        Some(seconds(value()?).map_err(|why| anyhow!("{option}: {why}"))?);
                }
                // Without a value it asks only that the variable be passed on, as all are.
                "x" => value()?
                    .split_once('=')
                    .map_or(Ok(()), |(name, text)| set(board, name, text))?,
                "genv" => set(board, value()?, value()?)?,
                "oversubscribe" | "allow-run-as-root" => {}
                "bind-to" | "map-by" => drop(value()?),
                "h" | "help" => return Ok(writeln!(io::stdout(), "{HELP}")?),
                "V" | "version" => {
                    let (version, board) = (env!("CARGO_PKG_VERSION"), board.name());
                    return Ok(writeln!(io::stdout(), "mpiexec (MOC) {version} for {board}")?);
                }
                _ => bail!("mpiexec has no option {option}; `mpiexec --help` lists those it has"),
            }
        };
        let program = Program::C(c::Program::command(program, words.as_slice())?);
        parts.push(Part { program, ranks });
    }
    if let Some(cores) = universe {
        job.options.set_universe(board, Part::total(&parts), cores)?;
    }
    job.run(&parts, &mut Console)
}

fn count(option: &str, text: &str) -> Result<usize> {
    let count = text.parse().ok().filter(|&count| count > 0);
    count.with_context(|| format!("{option} takes a number of ranks, not {text:?}"))
}

fn set(board: &dyn Board, name: &str, value: &str) -> Result<()> {
    ensure!(board.triple().is_none(), "cannot set {name}: {} has no environment", board.name());
    environment::set(name, value.into());
    Ok(())
}
