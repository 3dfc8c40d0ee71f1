//! A second QEMU that runs Linux as rank 0, wired to the firmware of `linux-an521`.

use std::fs;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use cargo_moc::board::{Board, Launch, Target, Wires, guest};
use cargo_moc::machine::Machine;
use cargo_moc::run::Observer;
use cargo_moc::{cleanup, os};

pub struct Guest {
    firmware: &'static dyn Board,
    /// It has the device tree and the first file system.
    folder: PathBuf,
    kernel: PathBuf,
    /// That of the firmware's machine.
    monitor: OnceLock<UnixStream>,
}

fn qemu(folder: &Path, shared: &str) -> Command {
    guest::machine("qemu-system-aarch64", "cortex-a53", folder, shared)
}

impl Guest {
    /// Makes a device tree with `nodes` added, and a file system of `files`, in `folder`.
    pub fn new(
        firmware: &'static dyn Board,
        kernel: PathBuf,
        nodes: &Path,
        files: &[PathBuf],
        folder: &Path,
    ) -> Result<Self> {
        cleanup::text(qemu(folder, "memory-backend-ram").args(["-M", "dumpdtb=virt.dtb"]))?;
        let tree = guest::dtc(folder, &["-Odts", "virt.dtb"])? + &fs::read_to_string(nodes)?;
        guest::prepare(folder, &tree, files)?;
        Ok(Self { firmware, folder: folder.to_owned(), kernel, monitor: OnceLock::new() })
    }
}

impl Board for Guest {
    fn name(&self) -> &'static str {
        self.firmware.name()
    }

    fn ranks(&self) -> RangeInclusive<usize> {
        self.firmware.ranks()
    }

    fn target(&self) -> Target {
        self.firmware.target()
    }

    /// The firmware's core is held until Linux waits for it.
    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        let Wires { memory, bell, monitor } = Wires::start(launch, &["-S"], machine)?;
        ensure!(self.monitor.set(monitor).is_ok(), "a guest is started once");
        // QEMU opens the file by this name, and has no use for its standard input.
        let mut qemu = qemu(&self.folder, "memory-backend-file,mem-path=/dev/stdin,share=on");
        let bell = os::pass(&mut qemu, bell.as_fd())?;
        qemu.args(["-chardev", &format!("socket,id=bell,fd={bell}"), "-serial", "chardev:bell"]);
        qemu.args([
            "-chardev",
            "file,id=out,path=/dev/stdout",
            "-device",
            "pci-serial,chardev=out",
        ]);
        guest::boot(qemu.stdin(Stdio::from(memory)), &self.kernel, "console=ttyS0");
        machine.spawn_rank(0, &mut qemu).map(drop)
    }
}

/// Shows the guest's console, and acts on two of its lines.
pub struct Console {
    pub guest: &'static Guest,
    pub has_passed: bool,
}

impl Observer for Console {
    fn stdout(&mut self, _: usize, bytes: &[u8]) -> io::Result<()> {
        for line in String::from_utf8_lossy(bytes).lines() {
            writeln!(io::stdout(), "[linux] {line}")?;
            match (line.strip_prefix("the guest ended with status "), self.guest.monitor.get()) {
                (Some("0"), _) => self.has_passed = true,
                // The firmware would wait for it until the time is up.
                (Some(_), Some(mut monitor)) => monitor.write_all(&commands("quit"))?,
                (None, Some(mut monitor)) if line == "waiting for the firmware" => {
                    monitor.write_all(&commands("cont"))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// What has the firmware's machine execute `command`.
fn commands(command: &str) -> Vec<u8> {
    let line = |name| format!("{}\n", serde_json::json!({ "execute": name }));
    ["qmp_capabilities", command].map(line).concat().into()
}
