//! Formatting, and lints for every board.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::commands::{build_folder, cargo_in, succeed};
use cargo_moc::program::cargo_for;
use cargo_moc::{board, sources};

/// It links the simulator into a C program, so it is a workspace of its own.
const SIMULATED_CHIP: &str = "tests/mpi/simulated";

const STRICT: [&str; 3] = ["--", "-D", "warnings"];

pub fn format(root: &Path) -> Result<()> {
    for folder in ["bench/instructions", "bench/size", SIMULATED_CHIP] {
        succeed(cargo_in(&root.join(folder))?.args(["fmt", "--check"]))?;
    }
    // What `moc new` writes belongs to no package here.
    let mut templates = Command::new("rustfmt");
    templates.current_dir(root.join("qemu/bundled")).args(["--check", "--edition=2024", "new.rs"]);
    succeed(
        templates
            .args(["lib", "supervisor", "worker", "faults"].map(|name| format!("cores/{name}.rs"))),
    )?;
    succeed(cargo_in(root)?.args(["fmt", "--all", "--check"]))
}

pub fn clippy(root: &Path) -> Result<()> {
    let all = ["--workspace", "--all-targets", "--features=moc-faults/explore"];
    succeed(cargo_in(root)?.args(["clippy", "--quiet"]).args(all).args(STRICT))?;
    let mut chip = cargo_in(&root.join(SIMULATED_CHIP))?;
    succeed(
        chip.envs([("CARGO_TARGET_DIR", build_folder(root)?)])
            .args(["clippy", "--quiet"])
            .args(STRICT),
    )?;
    // The C library as firmware links it, with no runtime.
    let library = ["clippy", "--quiet", "--package=moc-mpi", "--target=thumbv8m.main-none-eabi"];
    succeed(cargo_in(root)?.args(library).args(STRICT))?;
    // Its other binaries are for Linux, or for another board.
    let mut firmware = cargo_for(&board::Remoteproc, "clippy")?;
    firmware.current_dir(root).envs(sources::build_settings(root)?);
    succeed(
        firmware.args(["--quiet", super::rpmsg::PACKAGE, "--bin=rpmsg-firmware"]).args(STRICT),
    )?;
    // The programs bring in the runtime, the board and the kernel, which are linted with them.
    for board in board::ALL.iter().flat_map(|&board| [Some(board), board.linux_side()]).flatten() {
        let mut cargo = cargo_for(board, "clippy")?;
        cargo.current_dir(root).envs(sources::build_settings(root)?);
        cargo.args(["--quiet", "--features=moc-rt/trace", "--package=moc-rt", "--package=edges"]);
        cargo.args(["--lib", "--bin=edges"]).args(super::programs::for_board(board.name())?);
        if super::mpi::runs_on(board.name()) {
            cargo.args(["--package=moc-mpi", "--features=moc-mpi/rt"]);
        }
        succeed(cargo.args(STRICT))?;
    }
    Ok(())
}

/// The measured programs, in the profile that is run, so that their macros are compiled once.
pub fn benchmarks(root: &Path) -> Result<()> {
    for (folder, board, binaries) in crate::bench::PACKAGES {
        let mut cargo = cargo_for(board::find(board)?, "clippy")?;
        cargo.current_dir(root.join(folder)).envs(sources::build_settings(root)?);
        cargo.args(["--quiet", "--release"]);
        succeed(cargo.args(binaries.iter().map(|name| format!("--bin={name}"))).args(STRICT))?;
    }
    Ok(())
}
