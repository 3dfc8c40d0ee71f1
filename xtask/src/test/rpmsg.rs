//! `moc-rpmsg` against the drivers of Debian's armhf kernel, on the board `remoteproc`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use cargo_moc::cleanup::{Process, Scratch};
use cargo_moc::setup::{self, Need};

use crate::commands::{build_folder, cargo_for_guest, moc, succeed};

pub const TARGET: &str = "armv7-unknown-linux-gnueabihf";

pub const COMPILER: Need =
    Need::new(&["arm-linux-gnueabihf-gcc"], &["gcc-arm-linux-gnueabihf", "libc6-dev-armhf-cross"])
        .passing(&["-E", "-include", "stdio.h", "-xc", "/dev/null"]);

pub const PACKAGE: &str = "--package=beside-linux";

const PASSED: &str = "all checks passed";

pub fn check(root: &Path) -> Result<()> {
    setup::ensure(&[COMPILER], &[TARGET])?;
    let mut cargo = cargo_for_guest(root, TARGET, COMPILER, "build")?;
    succeed(cargo.args([PACKAGE, "--bin=rpmsg-checks"]))?;

    let scratch = Scratch::new()?;
    let commands = scratch.path().join("commands");
    fs::write(&commands, format!("rpmsg-checks && echo {PASSED}\n"))?;
    let mut run = moc();
    // Far above what the run needs on a busy machine.
    run.args(["run", "--timeout=900", "--linux-file"]);
    run.arg(build_folder(root)?.join(TARGET).join("release/rpmsg-checks"));
    run.arg(root.join("tests/linux")).stdin(File::open(commands)?).stdout(Stdio::piped());
    let (mut run, mut has_passed) = (Process::spawn_tidy(&mut run)?, false);
    for line in BufReader::new(run.take_stdout().context("it has no output")?).lines() {
        let line = line?;
        has_passed |= line == PASSED;
        println!("{line}");
    }
    ensure!(run.wait()?.success() && has_passed, "the checks on Linux did not pass");
    Ok(())
}
