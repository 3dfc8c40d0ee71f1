//! Rank 0 as a Linux process, beside rank 1 on QEMU's AN521.

use std::fs::File;
use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use anyhow::Result;

use super::an521::{An521, EMULATOR};
use super::api::{Board, Target};
use super::launch::{Launch, image_name};
use super::{host, qemu};
use crate::machine::Machine;
use crate::os;
use crate::setup::Need;

/// The board, as one of its ranks is built for it.
pub enum LinuxAn521 {
    Firmware,
    Process,
}

/// What Linux has of the firmware's machine.
pub struct Wires {
    /// The RAM at 0x8000_0000.
    pub memory: File,
    /// UART 0.
    pub bell: UnixStream,
    /// QEMU's machine protocol.
    pub monitor: UnixStream,
}

impl Wires {
    /// Starts rank 1, with more `options` for QEMU.
    pub fn start(launch: &Launch<'_>, options: &[&str], machine: &mut Machine) -> Result<Self> {
        let (memory, mut command) = (qemu::shared_ram()?, qemu::command(EMULATOR.name(), launch));
        let bell = qemu::an521_on(&mut command, &memory)?;
        let monitor = qemu::socket(&mut command, "monitor")?;
        // QEMU holds the other end too. If that closed with its process, the last ring could be dropped.
        os::pass(&mut command, bell.as_fd())?;
        command.args(["-mon", "monitor,mode=control"]);
        command.args(["-kernel", &image_name(1)]).args(options);
        machine.spawn(command.stdin(Stdio::null()).stdout(machine.reports()?))?;
        Ok(Self { memory, bell, monitor })
    }
}

impl Board for LinuxAn521 {
    fn name(&self) -> &'static str {
        "linux-an521"
    }

    fn ranks(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn target(&self) -> Target {
        match self {
            Self::Firmware => An521.target(),
            Self::Process => Target::Hosted,
        }
    }

    fn linux_side(&self) -> Option<&'static dyn Board> {
        Some(&Self::Process)
    }

    fn needs(&self) -> &[Need] {
        &[EMULATOR]
    }

    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        let Wires { memory, bell, monitor } = Wires::start(launch, &[], machine)?;
        // The process counts its boots in a file of its own.
        let own = os::memory_file(c"moc-boots")?;
        let mut command = host::process(0, own.as_fd(), launch, machine)?;
        let [memory, bell, monitor] =
            [memory.as_fd(), bell.as_fd(), monitor.as_fd()].map(|fd| os::pass(&mut command, fd));
        command.env("MOC_MACHINE", format!("{},{},{}", memory?, bell?, monitor?));
        machine.spawn_rank(0, &mut command).map(drop)
    }
}
