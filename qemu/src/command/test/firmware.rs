//! The packages that build only for an Arm chip, and so are workspaces of their own.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{cargo_in, moc, succeed};
use crate::program::cargo_for;
use crate::{board, sources};

const OWN_FIRMWARE: &str = "examples/own-firmware";
const PICO_AUDIO: &str = "examples/pico-audio";
const PICO_CYCLES: &str = "tests/pico-cycles";

/// The two programs that use MOC as a library, after the conformance checks over their port.
pub fn run_own(root: &Path) -> Result<()> {
    let folder = root.join(OWN_FIRMWARE);
    let lines = fs::read_to_string(folder.join("src/port.rs"))?.lines().count();
    ensure!(lines < 50, "the porting guide promises a port of under 50 lines, not {lines}");
    let mut run = Command::new(folder.join("run"));
    succeed(run.envs(sources::build_settings(root)?).args(["--quiet", "--features=conformance"]))
}

/// The Pico's two programs, and the formatting and lints of all three packages.
pub fn check_rest(root: &Path) -> Result<()> {
    for package in [OWN_FIRMWARE, PICO_AUDIO, PICO_CYCLES] {
        let folder = root.join(package);
        succeed(cargo_in(&folder)?.args(["fmt", "--check"]))?;
        let mut clippy = cargo_in(&folder)?;
        if package == PICO_CYCLES {
            clippy = cargo_for(board::find("rp2040")?, "clippy")?;
            clippy.current_dir(&folder).envs(sources::build_settings(root)?);
        } else {
            clippy.arg("clippy");
        }
        // In the profile that is run, so that build scripts and macros are compiled once.
        succeed(clippy.args(["--quiet", "--release", "--all-features", "--", "-D", "warnings"]))?;
    }
    succeed(cargo_in(&root.join(PICO_AUDIO))?.args(["run", "--quiet", "--release"]))?;
    succeed(moc().args(["run", "--timeout=300"]).arg(root.join(PICO_CYCLES)))
}
