//! `moc-linux` under Debian's arm64 kernel, through a real UIO driver, beside firmware.

mod debian;
mod guest;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use cargo_moc::board;
use cargo_moc::cleanup::{self, Scratch};
use cargo_moc::program::{Package, Part, Program};
use cargo_moc::run::Job;
use cargo_moc::setup::{self, Need};

use self::guest::{Console, Guest};
use crate::commands::{build_folder, cargo_for_guest, succeed};

pub const TARGET: &str = "aarch64-unknown-linux-gnu";

const COMPILER: Need =
    Need::new(&["aarch64-linux-gnu-gcc"], &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])
        .passing(&["-E", "-include", "stdio.h", "-xc", "/dev/null"]);

pub const NEEDS: [Need; 6] = [
    Need::new(&["qemu-system-aarch64"], &["qemu-system-arm"]),
    board::guest::DTC,
    Need::new(&["cmake"], &["cmake"]),
    Need::new(&["make"], &["make"]),
    Need::new(&["xz"], &["xz-utils"]),
    COMPILER,
];

/// Far above what the run needs on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(900);

pub fn check(root: &Path) -> Result<()> {
    setup::ensure(&NEEDS, &[TARGET])?;
    let (system, package, scratch) = (debian::system()?, root.join("tests/linux"), Scratch::new()?);
    let mut files = vec![package.join("init"), in_rust(root)?, in_c(root, &package)?];
    files.extend(system.files);

    let (firmware, nodes) = (board::find("linux-an521")?, package.join("moc.dtsi"));
    let guest = Guest::new(firmware, system.kernel, &nodes, &files, scratch.path())?;
    let mut console = Console { guest: Box::leak(Box::new(guest)), has_passed: false };
    let job = Job { timeout: Some(TIMEOUT), ..Job::new(console.guest) };
    let program =
        Program::Rust(Package::read(&package.join("Cargo.toml"))?.with_binary("firmware"));
    job.run(&[Part { program, ranks: 2 }], &mut console)?;
    ensure!(console.has_passed, "Linux stopped before its program had passed");
    Ok(())
}

/// Builds the guest's program. No other step has this target, so its build is linted too.
fn in_rust(root: &Path) -> Result<PathBuf> {
    let cargo = |subcommand| cargo_for_guest(root, TARGET, COMPILER, subcommand);
    succeed(cargo("clippy")?.args(["--package=moc-linux", "--features=c", "--", "-Dwarnings"]))?;
    succeed(cargo("build")?.args(["--package=beside-linux", "--bin=guest"]))?;
    Ok(build_folder(root)?.join(TARGET).join("release/guest"))
}

fn in_c(root: &Path, package: &Path) -> Result<PathBuf> {
    let build = build_folder(root)?.join("cmake/linux");
    cleanup::text(Command::new("cmake").arg("-S").arg(package).arg("-B").arg(&build))?;
    cleanup::text(Command::new("cmake").arg("--build").arg(&build))?;
    Ok(build.join("in-c"))
}
