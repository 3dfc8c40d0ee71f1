//! The examples for chips that the tool has no board for.

mod messaging_unit;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use cargo_moc::setup::{self, Need, conda, consent};
use cargo_moc::voice::with_progress;
use cargo_moc::{cache, cleanup, sources, toolchain};
use serde_json::Value;

use super::mpi::HARD_FLOAT;
use crate::commands::{cargo_in, succeed};

const CHIPS: &str = "examples/chips";
/// A chip's folder, and the feature that picks a core where its HAL needs one.
const BUILDS: [(&str, &str); 5] = [
    ("rt700", ""),
    ("nrf5340", "app"),
    ("nrf5340", "net"),
    ("stm32h755", "cm7"),
    ("stm32h755", "cm4"),
];
const RENODE: &str = "renode-cli=1.16.1";

/// Checks the RT700's doorbell against a model. Links and lints every image, with and without the
/// conformance checks.
pub fn link(root: &Path) -> Result<()> {
    messaging_unit::no_ring_is_lost_or_made_while_one_is_pending()?;
    setup::ensure(&[], &[HARD_FLOAT])?;
    let folder = root.join(CHIPS);
    succeed(cargo_in(&folder)?.args(["fmt", "--all", "--check"]))?;
    // With Clippy as the compiler, one build does both jobs, and each HAL is compiled once.
    let clippy = toolchain::get()?.sysroot.join("bin/clippy-driver");
    for (chip, core) in BUILDS {
        for features in ["", "conformance"].map(|checks| format!("--features={core} {checks}")) {
            let mut cargo = cargo_in(&folder.join(chip))?;
            cargo.env("RUSTC_WORKSPACE_WRAPPER", &clippy);
            cargo.args(["build", "--quiet", "--release", "--message-format=json", &features]);
            let built = cleanup::output(&mut cargo)?;
            let complaints = diagnostics(&built.stdout);
            ensure!(
                built.status.success() && complaints.is_empty(),
                "{chip} does not build cleanly with {features}\n{complaints}{}",
                String::from_utf8_lossy(&built.stderr)
            );
        }
    }
    Ok(())
}

/// The warnings and errors among Cargo's messages, as the compiler words them.
fn diagnostics(messages: &[u8]) -> String {
    let messages = serde_json::Deserializer::from_slice(messages).into_iter::<Value>().flatten();
    messages.filter_map(|line| Some(line["message"]["rendered"].as_str()?.to_owned())).collect()
}

/// The i.MX RT700's two images, with the conformance checks.
pub fn run_under_renode(root: &Path) -> Result<()> {
    get_renode()?;
    let mut run = Command::new(root.join(CHIPS).join("rt700/run"));
    succeed(run.envs(sources::build_settings(root)?).args(["--quiet", "--features=conformance"]))
}

/// Puts Renode where `rt700/run` looks for it, unless it is there or on the `PATH`.
fn get_renode() -> Result<()> {
    let home = cache::root()?.join("packages/renode-cli");
    // It looks on the `PATH`, and then in `home`.
    let is_there = || Need::new(&["renode"], &["renode-cli"]).find().is_some();
    if !is_there() && setup::is_allowed() {
        let _turn = cache::take_turn()?;
        let plan =
            format!("unpack {RENODE} from conda-forge (1 GB on disk) into {}", home.display());
        if !is_there() && consent::ask(&[plan])? {
            let fetch = || {
                cache::add(&home, |folder| {
                    // The installer refuses a folder that it has not made.
                    std::fs::remove_dir(folder)?;
                    conda::create(folder, &[RENODE])
                })
            };
            with_progress("downloading and unpacking Renode", fetch)?;
        }
    }
    ensure!(
        is_there(),
        "Renode is missing; put it on the PATH, or run this, and try again:\n    \
         micromamba create --channel conda-forge --prefix {} {RENODE}",
        home.display()
    );
    Ok(())
}
