//! `moc test`. A step is a function, listed in [`STEPS`].

mod firmware;
mod image;
mod installed;
mod lints;
mod mpi;
mod programs;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::os::this_program as moc;
use crate::output::shell_word;
use crate::setup::toolchain;
use crate::{board, cleanup, say, setup, sources};

struct Step {
    name: &'static str,
    /// Whether it runs only with `--all`, or by name.
    thorough: bool,
    /// It is given the root of the workspace.
    run: fn(&Path) -> Result<()>,
}

const STEPS: &[Step] = &[
    Step { name: "format", thorough: true, run: lints::format },
    Step { name: "clippy", thorough: true, run: lints::clippy },
    Step { name: "unit", thorough: false, run: unit },
    Step { name: "programs", thorough: false, run: programs::run_all },
    Step { name: "library", thorough: false, run: firmware::run_own },
    Step { name: "c", thorough: false, run: mpi::own },
    Step { name: "mpich", thorough: true, run: mpi::beside_mpich },
    Step { name: "cmake", thorough: true, run: mpi::without_tool },
    Step { name: "firmware", thorough: true, run: firmware::check_rest },
    Step { name: "figures", thorough: true, run: super::bench::check },
    Step { name: "image", thorough: true, run: image::check },
    Step { name: "packaged", thorough: true, run: installed::from_packages },
    Step { name: "installed", thorough: true, run: installed::from_git },
];

#[derive(Debug, clap::Args)]
pub struct Test {
    /// Also check formatting, lints and installation, as CI does
    #[arg(long)]
    all: bool,

    /// Run only these
    #[arg(value_name = "STEP", value_parser = clap::builder::PossibleValuesParser::new(STEPS.iter().map(|step| step.name)))]
    steps: Vec<String>,
}

impl Test {
    pub fn execute(self) -> Result<()> {
        let root = sources::checkout()?;
        setup::boards(board::ALL)?;
        let is_chosen = |step: &&Step| {
            let by_default = self.steps.is_empty() && !step.thorough;
            self.all || by_default || self.steps.iter().any(|name| name == step.name)
        };
        let mut failed = Vec::new();
        for step in STEPS.iter().filter(is_chosen) {
            say(format_args!("step {}", step.name));
            let started = Instant::now();
            match (step.run)(&root) {
                Ok(()) => say(format_args!(
                    "step {} passed in {} s",
                    step.name,
                    started.elapsed().as_secs()
                )),
                Err(error) => {
                    cleanup::yield_to_signal();
                    say(format_args!("step {} failed: {error:#}", step.name));
                    failed.push(step.name);
                }
            }
        }
        ensure!(failed.is_empty(), "these steps failed: {}", failed.join(", "));
        say("all steps passed");
        Ok(())
    }
}

/// Unit, property and documentation tests, and the tests of this tool's command line.
fn unit(root: &Path) -> Result<()> {
    succeed(cargo_in(root)?.args(["test", "--workspace", "--no-fail-fast"]))
}

/// Cargo, at work on MOC's own sources.
fn cargo_in(root: &Path) -> Result<Command> {
    let mut cargo = toolchain::cargo();
    cargo.current_dir(root).envs(sources::build_settings(root)?);
    Ok(cargo)
}

/// Runs a command, showing what it prints.
fn succeed(command: &mut Command) -> Result<()> {
    let succeeded = cleanup::status(command)?.success();
    let program = Path::new(command.get_program()).file_name().filter(|&name| name != "exe");
    let words = [program.unwrap_or("moc".as_ref())].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| shell_word(&word.to_string_lossy())).collect();
    ensure!(succeeded, "`{}` failed", words.join(" "));
    Ok(())
}
