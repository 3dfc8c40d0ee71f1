//! `moc test`. A step is a function, listed in [`STEPS`].

mod firmware;
mod image;
mod installed;
mod lints;
mod mpi;
mod programs;
mod schedule;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::Shared::{Builds, Sensor, Tool};
use crate::os::this_program as moc;
use crate::output::shell_word;
use crate::setup::toolchain;
use crate::{board, cleanup, say, setup, sources};

struct Step {
    name: &'static str,
    /// Whether it runs only with `--all`, or by name.
    thorough: bool,
    /// What no other step may use meanwhile.
    holds: &'static [Shared],
    /// It is given the root of the workspace.
    run: fn(&Path) -> Result<()>,
}

#[derive(PartialEq)]
enum Shared {
    /// The workspace's release builds, of which Cargo makes only one at a time.
    Builds,
    /// This tool's file in the build folder, which `./moc` and `cargo install` replace.
    Tool,
    /// The program `sensor`, which is built with and without the conformance checks.
    Sensor,
}

/// In the order in which they are started, which keeps two cores busy to the end.
const STEPS: &[Step] = &[
    Step { name: "format", thorough: true, holds: &[], run: lints::format },
    Step { name: "tool", thorough: false, holds: &[Builds, Tool], run: tool },
    Step { name: "unit", thorough: false, holds: &[], run: unit },
    Step { name: "clippy", thorough: true, holds: &[], run: lints::clippy },
    Step { name: "programs", thorough: false, holds: &[Builds], run: programs::run_all },
    Step { name: "c", thorough: false, holds: &[Builds], run: mpi::own },
    Step { name: "mpich", thorough: true, holds: &[Builds], run: mpi::beside_mpich },
    Step { name: "firmware", thorough: true, holds: &[Tool], run: firmware::check_rest },
    Step {
        name: "packaged",
        thorough: true,
        holds: &[Builds, Tool],
        run: installed::from_packages,
    },
    Step { name: "installed", thorough: true, holds: &[Builds, Tool], run: installed::from_git },
    Step { name: "figures", thorough: true, holds: &[], run: super::bench::check },
    Step { name: "explore", thorough: true, holds: &[], run: explore },
    Step { name: "cmake", thorough: true, holds: &[Sensor], run: mpi::without_tool },
    Step { name: "image", thorough: true, holds: &[], run: image::check },
    Step { name: "library", thorough: false, holds: &[Sensor], run: firmware::run_own },
];

/// These get on while another step installs the emulators and targets.
const NEED_NO_BOARD: [&str; 3] = ["format", "unit", "explore"];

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
        let is_chosen = |step: &&Step| {
            let by_default = self.steps.is_empty() && !step.thorough;
            self.all || by_default || self.steps.iter().any(|name| name == step.name)
        };
        let chosen: Vec<_> = STEPS.iter().filter(is_chosen).collect();
        if let [only] = chosen[..] {
            if !NEED_NO_BOARD.contains(&only.name) {
                setup::boards(board::ALL)?;
            }
            return (only.run)(&root).with_context(|| format!("step {} failed", only.name));
        }
        let failed = schedule::run(chosen)?;
        ensure!(failed.is_empty(), "these steps failed: {}", failed.join(", "));
        say("all steps passed");
        Ok(())
    }
}

/// Unit, property and documentation tests.
fn unit(root: &Path) -> Result<()> {
    let mut cargo = cargo_in(root)?;
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    succeed(cargo.args(TOOL_PACKAGES.map(|name| format!("--exclude={name}"))))
}

/// The exhaustive search of short programs.
fn explore(root: &Path) -> Result<()> {
    succeed(cargo_in(root)?.args(["run", "--quiet", "--profile=soak", "--package=moc-explore"]))
}

/// Tested apart, they keep the features that `./moc` built them with, and are not built again.
const TOOL_PACKAGES: [&str; 2] = ["cargo-moc", "moc-pico-emulator"];

/// This tool's own tests, those of its command line among them.
fn tool(root: &Path) -> Result<()> {
    let mut cargo = cargo_in(root)?;
    cargo.args(["test", "--no-fail-fast"]);
    succeed(cargo.args(TOOL_PACKAGES.map(|name| format!("--package={name}"))))
}

/// Cargo, at work on MOC's own sources.
fn cargo_in(root: &Path) -> Result<Command> {
    let mut cargo = toolchain::cargo();
    cargo.current_dir(root).envs(sources::build_settings(root)?);
    Ok(cargo)
}

/// Where that leaves what it builds.
fn build_folder(root: &Path) -> Result<PathBuf> {
    Ok(sources::build_settings(root)?.map_or(root.join("target"), |(_, folder)| folder))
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
