//! The steps that are one run of Cargo.

use std::path::Path;

use anyhow::Result;

use crate::commands::{cargo_in, succeed};

/// Unit, property and documentation tests.
pub fn unit(root: &Path) -> Result<()> {
    let mut cargo = cargo_in(root)?;
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    succeed(cargo.args(TOOL_PACKAGES.map(|name| format!("--exclude={name}"))))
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
