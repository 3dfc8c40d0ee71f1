//! Linux on QEMU's `virt` machine, whose RAM ends with the memory that it shares with an AN521.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cleanup;
use crate::setup::Need;

pub const DTC: Need = Need::new(&["dtc"], &["device-tree-compiler"]);

/// The machine, run by `program` in `folder`. `shared` is QEMU's object for its last 16 MiB.
pub fn machine(program: &str, cpu: &str, folder: &Path, shared: &str) -> Command {
    let mut qemu = Command::new(program);
    qemu.current_dir(folder).args(["-nodefaults", "-display", "none", "-no-reboot"]);
    qemu.args(["-M", "virt", "-cpu", cpu, "-m", "272M"]);
    qemu.args(["-object", "memory-backend-ram,id=own,size=256M", "-numa", "node,memdev=own"]);
    qemu.args(["-object", &format!("{shared},id=shared,size=16M"), "-numa", "node,memdev=shared"]);
    qemu
}

/// Has the machine boot `kernel`, with what [`prepare`] has left in its folder.
pub fn boot(machine: &mut Command, kernel: &Path, options: &str) {
    machine.arg("-kernel").arg(kernel).args(["-initrd", "initrd", "-dtb", "linux.dtb"]);
    machine.args(["-append", &format!("{options} loglevel=1 panic=-1")]);
}

/// Runs the compiler of device trees in `folder`.
pub fn dtc(folder: &Path, words: &[&str]) -> Result<String> {
    cleanup::text(Command::new(DTC.name()).current_dir(folder).arg("-q").args(words))
}

/// Compiles the device `tree`, and makes a file system with `files` at its root, in `folder`. Of two
/// files with one name the later counts.
pub fn prepare(folder: &Path, tree: &str, files: &[PathBuf]) -> Result<()> {
    fs::write(folder.join("linux.dts"), tree)?;
    dtc(folder, &["-o", "linux.dtb", "linux.dts"])?;

    let mut entries = BTreeMap::new();
    for path in files {
        let name = path.file_name().filter(|_| path.is_file());
        let name = name.with_context(|| format!("{} is not a file", path.display()))?;
        let header = cpio::NewcBuilder::new(&name.to_string_lossy()).mode(0o100_755);
        entries.insert(name, (header, File::open(path)?));
    }
    cpio::write_cpio(entries.into_values(), File::create(folder.join("initrd"))?)?;
    Ok(())
}
