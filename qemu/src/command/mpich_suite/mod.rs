//! `moc mpich-suite`.

mod source;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::seconds::seconds;
use crate::board::{self, Board, Options};
use crate::cleanup::{self, Scratch};
use crate::ending::Failure;
use crate::program::c::{Compiler, Library};
use crate::program::{Build, Part};
use crate::run::{Job, Observer};

const TESTS: &str = include_str!("tests.txt");

const HELPERS: [&str; 10] = [
    "util/mtest.c",
    "util/mtest_common.c",
    "util/mtest_single.c",
    "util/dtypes.c",
    "dtpools/src/dtpools.c",
    "dtpools/src/dtpools_attr.c",
    "dtpools/src/dtpools_custom.c",
    "dtpools/src/dtpools_desc.c",
    "dtpools/src/dtpools_init_verify.c",
    "dtpools/src/dtpools_misc.c",
];

#[derive(Debug, clap::Args)]
pub struct Suite {
    /// The board
    #[arg(long, short, default_value = "host")]
    board: String,

    /// The time limit of each run
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "900")]
    timeout: Duration,

    /// Run only these tests or folders, such as coll/allred or datatype
    #[arg(value_name = "TEST")]
    only: Vec<String>,
}

impl Suite {
    pub fn execute(self) -> Result<()> {
        let board = board::find(&self.board)?;
        let all = TESTS.lines().filter(|line| !line.starts_with('#')).filter_map(Listed::parse);
        let is_in = |test: &str, chosen: &String| Path::new(test).starts_with(chosen);
        if let Some(unknown) =
            self.only.iter().find(|chosen| !all.clone().any(|it| is_in(it.test, chosen)))
        {
            bail!("the list has no test or folder called {unknown:?}");
        }
        let bench = Bench::prepare(board, self.timeout)?;
        let (mut passed, mut failed) = (0, 0);
        let mut unexplained = 0;
        for listed @ Listed { test, counts, .. } in all.filter(|it| {
            self.only.is_empty() || self.only.iter().any(|chosen| is_in(it.test, chosen))
        }) {
            let started = Instant::now();
            let outcome = bench.run(test, counts);
            cleanup::yield_to_signal();
            let time = started.elapsed().as_secs_f64();
            match &outcome {
                Ok(()) => writeln!(io::stdout(), "pass {test} ({time:.1} s)")?,
                Err(cause) => writeln!(
                    io::stdout(),
                    "FAIL {test} ({time:.1} s): {}",
                    summary(&format!("{cause:#}"))
                )?,
            }
            match outcome.is_err().then(|| listed.cause_on(board.name())) {
                Some(Some(cause)) => writeln!(io::stdout(), "     known: {cause}")?,
                Some(None) => unexplained += 1,
                None => {}
            }
            *if outcome.is_ok() { &mut passed } else { &mut failed } += 1;
        }
        writeln!(io::stdout(), "{passed} passed, {failed} failed")?;
        ensure!(unexplained == 0, "some of MPICH's tests failed on {}", board.name());
        Ok(())
    }
}

/// A line of the list.
#[derive(Clone, Copy)]
struct Listed {
    test: &'static str,
    counts: &'static str,
    /// Where it is known to fail, and why.
    failure: Option<(&'static str, &'static str)>,
}

impl Listed {
    fn parse(line: &'static str) -> Option<Self> {
        let mut words = line.splitn(3, ' ');
        let (test, counts) = (words.next()?, words.next()?);
        Some(Self { test, counts, failure: words.next().and_then(|rest| rest.split_once(": ")) })
    }

    fn cause_on(&self, board: &str) -> Option<&'static str> {
        self.failure.filter(|(place, _)| ["all", board].contains(place)).map(|(_, cause)| cause)
    }
}

/// The start of a text, on one line.
fn summary(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(300).collect()
}

/// What all tests are built with.
struct Bench {
    board: &'static dyn Board,
    timeout: Duration,
    suite: PathBuf,
    library: Library,
    options: Vec<OsString>,
    scratch: Scratch,
}

fn build(command: &mut Command) -> Result<()> {
    cleanup::text(command).map(drop).context("it does not build")
}

impl Bench {
    fn prepare(board: &'static dyn Board, timeout: Duration) -> Result<Self> {
        board::set_up(&[board], &[Compiler::need(board)?, source::XZ])?;
        let compiler = Compiler::new(board)?;
        let (suite, scratch) = (source::suite()?, Scratch::new()?);
        let library = Library::build(&compiler, &Build::new(board), scratch.path())?;
        let include = scratch.path().join("include");
        fs::create_dir(&include)?;
        fs::write(include.join("mpitestconf.h"), include_str!("mpitestconf.h"))?;
        fs::write(include.join("../dtpoolsconf.h"), "")?;
        let mut options: Vec<OsString> =
            ["-O1", "-w", "-ffunction-sections", "-fdata-sections"].map(Into::into).into();
        for folder in [include, suite.join("include"), suite.join("dtpools/include")] {
            options.extend(["-I".into(), folder.into()]);
        }
        let sources = HELPERS.map(|helper| suite.join(helper));
        build(
            compiler.command().current_dir(scratch.path()).args(&options).arg("-c").args(&sources),
        )
        .context("the suite's helpers")?;
        let objects = sources
            .iter()
            .filter_map(|source| Some(source.with_extension("o").file_name()?.to_owned()));
        build(
            Command::new("ar").current_dir(scratch.path()).args(["rcs", "helpers.a"]).args(objects),
        )?;
        Ok(Self { board, timeout, suite, library, options, scratch })
    }

    /// The words after the rank count, in each of the suite's own lines for `test` with `ranks`. Those
    /// that need gigabytes are left out.
    fn listings(&self, test: &str, ranks: &str) -> Vec<Vec<String>> {
        let (folder, name) = test.rsplit_once('/').unwrap_or_default();
        let lists = ["testlist", "testlist.in", "testlist.dtp"]
            .map(|list| fs::read_to_string(self.suite.join(folder).join(list)));
        let lines = lists.iter().flatten().flat_map(|list| list.lines());
        let lines = lines.filter(|line| !line.contains(" mem="));
        let mut listings: Vec<Vec<String>> = lines
            .filter_map(|line| {
                let mut words = line.split_whitespace();
                let counts = |word: &&str| {
                    ["arg=", "resultTest=", "timeLimit="].iter().any(|key| word.starts_with(key))
                };
                (words.next()? == name && words.next()? == ranks)
                    .then(|| words.filter(counts).map(Into::into).collect())
            })
            .collect();
        listings.sort();
        listings.dedup();
        if listings.is_empty() { vec![Vec::new()] } else { listings }
    }

    /// The definitions and the sources from which the suite's makefile builds `test`.
    fn recipe(&self, test: &str) -> Result<Vec<OsString>> {
        let (folder, name) = test.rsplit_once('/').unwrap_or_default();
        let folder = self.suite.join(folder);
        let makefile = fs::read_to_string(folder.join("Makefile.am"))?;
        let value = |suffix: &str| {
            makefile.lines().find_map(|line| {
                line.strip_prefix(name)?.strip_prefix(suffix)?.trim_start().strip_prefix('=')
            })
        };
        let own = format!("{name}.c");
        let sources = value("_SOURCES").unwrap_or(&own).split_whitespace();
        let flags = value("_CPPFLAGS").unwrap_or_default().split_whitespace();
        let definitions = flags.filter(|flag| flag.starts_with("-D")).map(Into::into);
        Ok(definitions.chain(sources.map(|source| folder.join(source).into())).collect())
    }

    fn run(&self, test: &str, counts: &str) -> Result<()> {
        let mut arguments = self.options.clone();
        arguments.extend(self.recipe(test)?);
        arguments.push(self.scratch.path().join("helpers.a").into());
        let file = self.scratch.path().join("test");
        build(self.library.link_command(&arguments).arg("-o").arg(&file))?;
        let program = self.library.program(test.into(), &file);
        for count in counts.split(',') {
            let (ranks, cores) = count.split_once('/').unwrap_or((count, count));
            board::check_ranks(self.board, ranks.parse()?)?;
            for words in self.listings(test, ranks) {
                let arguments = words.iter().filter_map(|word| word.strip_prefix("arg="));
                let (arguments, input) =
                    (arguments.map(Into::into).collect(), Some("/dev/null".into()));
                let mut options = Options { arguments, input, ..Options::default() };
                options.set_universe(self.board, ranks.parse()?, cores.parse()?)?;
                let value = |key| words.iter().find_map(|word| word.strip_prefix(key));
                let rule = value("resultTest=");
                // A test that must fail and has a limit of its own is a test of that limit.
                let limit = rule.and(value("timeLimit=")).and_then(|limit| seconds(limit).ok());
                let timeout = limit.or(Some(self.timeout));
                let job = Job { options, timeout, ..Job::new(self.board) };
                let parts = [Part { program: program.clone(), ranks: ranks.parse()? }];
                let mut heard = Heard::default();
                let outcome = job.run_compiled(&parts, &mut heard);
                heard
                    .judge(outcome, rule, limit.is_some())
                    .with_context(|| format!("with {ranks} ranks"))?;
            }
        }
        Ok(())
    }
}

/// All that a test's ranks print.
#[derive(Default)]
struct Heard(Vec<u8>);

impl Heard {
    /// A test with a `rule` must fail, and its status must reach the launcher's caller. Only one that
    /// raises a fatal error may print.
    fn judge(&self, outcome: Result<()>, rule: Option<&str>, overruns: bool) -> Result<()> {
        let text = String::from_utf8_lossy(&self.0);
        let is_exit = |error: &anyhow::Error| {
            error.downcast_ref::<Failure>().is_some_and(|failure| overruns || failure.status < 100)
        };
        let may_fail = rule.is_some_and(|rule| rule == "TestErrFatal" || text.is_empty());
        match outcome {
            Err(error) if may_fail && is_exit(&error) => Ok(()),
            Err(error) => bail!("{error:#}; it printed {:?}", summary(&text)),
            Ok(()) if rule.is_some() => bail!("its exit status was lost"),
            Ok(()) if matches!(text.trim(), "No Errors" | "No errors") => Ok(()),
            Ok(()) => bail!("it printed {:?}", summary(&text)),
        }
    }
}

impl Observer for Heard {
    fn stdout(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn stderr(&mut self, rank: usize, bytes: &[u8]) -> io::Result<()> {
        self.stdout(rank, bytes)
    }
}
