//! What all QEMU machines are started with.

use std::os::unix::fs::symlink;
use std::process::{self, Command};

use anyhow::Result;

use super::gdb;
use super::launch::{CURRENT_FOLDER, Launch};
use crate::machine::Machine;

/// The emulator `program`, with no devices of its own choosing.
///
/// It runs in the images' folder and is given only their plain names, since QEMU would split a
/// path at its commas.
pub fn command(program: &str, launch: &Launch<'_>) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(launch.folder)
        .args(["-nodefaults", "-display", "none"])
        .args(if launch.options.counted {
            ["-icount", "shift=0,sleep=off"]
        } else {
            ["-accel", "tcg,thread=multi"]
        })
        .args(["-semihosting-config", "enable=on,target=native"]);
    command
}

/// Starts it. Ranks write their records to the semihosting console `:tt`, which is its output.
/// `clusters` has the first rank of each group of cores that a debugger sees as one process.
pub fn start(
    mut command: Command,
    clusters: &[usize],
    launch: &Launch<'_>,
    machine: &mut Machine,
) -> Result<()> {
    symlink(format!("/proc/{}/cwd", process::id()), launch.folder.join(CURRENT_FOLDER))?;
    if launch.options.gdb {
        gdb::invite_to_qemu(&mut command, clusters, launch)?;
    }
    machine.spawn(command.stdin(launch.input()?).stdout(machine.reports()?))
}
