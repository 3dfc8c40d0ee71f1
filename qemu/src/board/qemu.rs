//! What all QEMU machines are started with.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, Command};

use anyhow::{Context, Result};

use super::gdb;
use super::launch::{CURRENT_FOLDER, Launch};
use crate::machine::Machine;
use crate::os;

/// The RAM that an AN521 has at 0x8000_0000.
const SHARED_MEGABYTES: u64 = 16;

/// The emulator `program`, with no devices of its own choosing.
///
/// It runs in the images' folder and is given only their plain names, since QEMU would split a
/// path at its commas.
pub fn command(program: &str, launch: &Launch<'_>) -> Command {
    in_folder(program, launch.folder, launch.options.counted)
}

/// The same, where there is no [`Launch`] at hand.
pub fn in_folder(program: &str, folder: &Path, is_counted: bool) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .args(["-nodefaults", "-display", "none"])
        .args(if is_counted {
            ["-icount", "shift=0,sleep=off"]
        } else {
            ["-accel", "tcg,thread=multi"]
        })
        .args(["-semihosting-config", "enable=on,target=native"]);
    command
}

/// Gives the emulator a character device called `name`. The result is its other end.
pub fn socket(command: &mut Command, name: &str) -> Result<UnixStream> {
    let (near, far) = UnixStream::pair()?;
    let far = os::pass(command, far.as_fd())?;
    command.args(["-chardev", &format!("socket,id={name},fd={far}")]);
    Ok(near)
}

/// A file for [`an521_on`].
pub fn shared_ram() -> Result<File> {
    let memory = os::memory_file(c"moc").context("cannot make the ranks' shared memory")?;
    let memory = File::from(memory);
    memory.set_len(SHARED_MEGABYTES << 20)?;
    Ok(memory)
}

/// Makes it an AN521 with `memory` at 0x8000_0000. The result leads to UART 0.
pub fn an521_on(command: &mut Command, memory: &File) -> Result<UnixStream> {
    let file = os::pass(command, memory.as_fd())?;
    command.args(["-M", "mps2-an521,memory-backend=shared", "-object"]).arg(format!(
        "memory-backend-file,id=shared,size={SHARED_MEGABYTES}M,mem-path=/dev/fd/{file},share=on"
    ));
    socket(command.args(["-serial", "chardev:bell"]), "bell")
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
