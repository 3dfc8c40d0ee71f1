//! Users' unit tests have to build on macOS and Windows. They are not run there.

use std::fs;
use std::path::Path;

use anyhow::Result;
use cargo_moc::cleanup::Scratch;
use cargo_moc::program::cargo_for_target;
use cargo_moc::setup;

use crate::commands::{build_folder, moc, succeed};

pub const TARGETS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

pub fn check(root: &Path) -> Result<()> {
    setup::ensure(&[], &TARGETS)?;
    let scratch = Scratch::new()?;
    let project = scratch.path().join("project");
    succeed(moc().arg("new").arg(&project))?;
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock"))?;
    for target in TARGETS {
        for (folder, packages) in
            [(root, &["-pmoc-host", "-pmoc-sim", "-pmoc-sim-tasks"][..]), (&project, &[])]
        {
            let mut cargo = cargo_for_target(target, "clippy", &[])?;
            cargo.current_dir(folder).env("CARGO_TARGET_DIR", build_folder(root)?);
            succeed(cargo.args(packages).args(["--quiet", "--all-targets", "--", "-Dwarnings"]))?;
        }
    }
    Ok(())
}
