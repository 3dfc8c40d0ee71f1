//! The steps that only run Cargo.

use std::path::Path;

use anyhow::Result;
use cargo_moc::program::cargo_for_target;
use cargo_moc::setup::targets;
use cargo_moc::sources;

use crate::commands::{cargo_in, succeed};

/// Unit, property and documentation tests.
pub fn unit(root: &Path) -> Result<()> {
    let mut cargo = cargo_in(root)?;
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    succeed(cargo.args(TOOL_PACKAGES.map(|name| format!("--exclude={name}"))))
}

/// Builds the documentation's samples in the crates that are empty on this machine.
pub fn samples(root: &Path) -> Result<()> {
    for (triple, packages) in [
        ("thumbv6m-none-eabi", &["-pmoc-rp2040"][..]),
        ("thumbv8m.main-none-eabi", &["-pmoc-arm", "-pmoc-rp2350"]),
        ("riscv32imac-unknown-none-elf", &["-pmoc-riscv"]),
    ] {
        let mut cargo = cargo_for_target(triple, "test", &[])?;
        cargo.current_dir(root).envs(sources::build_settings(root)?);
        cargo.envs(targets::flag(triple)?.map(|flag| ("CARGO_ENCODED_RUSTDOCFLAGS", flag)));
        succeed(cargo.args(["--quiet", "--doc"]).args(packages))?;
    }
    Ok(())
}

/// The smaller searches of short programs.
pub fn explore(root: &Path) -> Result<()> {
    search(root, &["one message", "two sends and a", "out of order", "drafts", "services:"])
}

/// The exhaustive searches whose names hold one of the `words`, or with no words all.
pub fn search(root: &Path, words: &[&str]) -> Result<()> {
    let mut cargo = cargo_in(root)?;
    cargo.args(["run", "--quiet", "--profile=soak", "--package=moc-faults"]);
    succeed(cargo.args(["--features=explore", "--bin=explore"]).args(words))
}

/// Tested apart, they keep the features that `./moc` built them with, and are not built again.
const TOOL_PACKAGES: [&str; 3] = ["cargo-moc", "moc-dev", "moc-pico-emulator"];

/// This tool's own tests, those of its command line among them.
pub fn tool(root: &Path) -> Result<()> {
    let mut cargo = cargo_in(root)?;
    cargo.args(["test", "--no-fail-fast"]);
    succeed(cargo.args(TOOL_PACKAGES.map(|name| format!("--package={name}"))))
}
