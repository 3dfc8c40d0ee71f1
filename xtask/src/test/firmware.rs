//! The packages that build only for an Arm chip, and so are workspaces of their own.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::commands::{CMAKE, build_folder, cargo_in, moc, succeed};
use cargo_moc::program::cargo_for;
use cargo_moc::{board, setup, sources, toolchain};

const FREERTOS: &str = "examples/freertos";
const OWN_FIRMWARE: &str = "examples/own-firmware";
const PICO_AUDIO: &str = "examples/pico-audio";
const PICO_CYCLES: &str = "bench/pico-cycles";
const RTIC: &str = "examples/rtic";

/// In the profile that is run, so that build scripts and macros are compiled once.
const STRICT: [&str; 6] = ["--quiet", "--release", "--all-features", "--", "-D", "warnings"];

/// The two programs that use MOC as a library, after the conformance checks over their port.
pub fn run_own(root: &Path) -> Result<()> {
    let folder = root.join(OWN_FIRMWARE);
    let lines = fs::read_to_string(folder.join("src/port.rs"))?.lines().count();
    ensure!(lines < 50, "the example's port should have under 50 lines, not {lines}");
    let mut run = Command::new(folder.join("run"));
    succeed(run.envs(sources::build_settings(root)?).args(["--quiet", "--features=conformance"]))
}

/// MOC under RTIC and FreeRTOS, with the formatting and lints of their packages, and the FreeRTOS
/// port in varied configurations.
pub fn under_rtos(root: &Path) -> Result<()> {
    setup::ensure(&CMAKE, &[])?;
    for folder in [root.join(RTIC), root.join(FREERTOS).join("peer")] {
        succeed(cargo_in(&folder)?.args(["fmt", "--check"]))?;
        succeed(cargo_in(&folder)?.arg("clippy").args(STRICT))?;
    }
    succeed(Command::new(root.join(RTIC).join("run")).arg("--quiet"))?;
    succeed(&mut Command::new(root.join(FREERTOS).join("run")))?;
    // That has left a copy of FreeRTOS here, unless it was given one.
    let copy = build_folder(root)?.join("cmake/freertos/crates/freertos-next/FreeRTOS-Kernel");
    let kernel = env::var_os("FREERTOS").filter(|given| !given.is_empty()).unwrap_or(copy.into());
    succeed(Command::new(root.join("tests/freertos/run")).arg(kernel))
}

/// The Pico's two programs, and the formatting and lints of all three packages.
pub fn check_rest(root: &Path) -> Result<()> {
    let [own, audio, cycles] = [OWN_FIRMWARE, PICO_AUDIO, PICO_CYCLES].map(|name| root.join(name));
    for folder in [&own, &audio, &cycles] {
        succeed(cargo_in(folder)?.args(["fmt", "--check"]))?;
    }
    succeed(cargo_in(&own)?.arg("clippy").args(STRICT))?;

    // `cargo clippy` would compile all of `embassy-rp` once more, only to check this against it.
    let clippy = toolchain::get()?.sysroot.join("bin/clippy-driver");
    succeed(cargo_in(&audio)?.env("RUSTC_WORKSPACE_WRAPPER", clippy).arg("rustc").args(STRICT))?;
    // Its runner is `./moc`, which has to find the tool where that was built.
    let (mut run, apart) = (cargo_in(&audio)?, build_folder(root)?);
    run.env("CARGO_TARGET_DIR", apart.with_file_name("")).env_remove("CARGO_BUILD_BUILD_DIR");
    succeed(run.args(["run", "--quiet", "--release", "--target-dir"]).arg(apart))?;

    let mut clippy = cargo_for(board::find("rp2040")?, "clippy")?;
    succeed(clippy.current_dir(&cycles).args(STRICT))?;
    succeed(moc().args(["run", "--timeout=300"]).arg(cycles))
}
