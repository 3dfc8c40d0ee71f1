//! Debian's armhf kernel beside QEMU's AN521, which it takes for the Cortex-M4 of an STM32MP1.
//!
//! Linux loads rank 0 and starts it. A process of this tool, the [`Bridge`], runs both machines and
//! stands in for the hardware between them.

mod bridge;
mod console;
mod firmware;
mod linux;
mod registers;

use std::fs;
use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::process::Command;

use anyhow::Result;

pub use self::bridge::Bridge;
use super::an521::{An521, EMULATOR};
use super::api::{Board, Target};
use super::guest;
use super::launch::Launch;
use crate::machine::Machine;
use crate::os;
use crate::setup::Need;
use crate::setup::debian::System;

/// In the order in which `init` loads them.
const MODULES: [&str; 8] = [
    "rpmsg_core",
    "rpmsg_ns",
    "virtio_rpmsg_bus",
    "rpmsg_char",
    "rpmsg_ctrl",
    "rpmsg_tty",
    "stm32-ipcc",
    "stm32_rproc",
];

pub struct Remoteproc;

impl Board for Remoteproc {
    fn name(&self) -> &'static str {
        "remoteproc"
    }

    fn ranks(&self) -> RangeInclusive<usize> {
        An521.ranks()
    }

    fn target(&self) -> Target {
        An521.target()
    }

    fn needs(&self) -> &[Need] {
        &[EMULATOR, guest::DTC]
    }

    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        let (folder, image) = (launch.folder, &launch.images[0]);
        firmware::check(image)?;
        let System { kernel, mut files } =
            System::get("armhf", "armmp", |draft| draft.unpack(&MODULES, &[]).map(drop))?;
        let init = include_str!("init").replace("MODULES", &MODULES.join(" "));
        for (name, text) in [("init", &*init), ("firmware", include_str!("firmware.sh"))] {
            files.push(folder.join(name));
            fs::write(folder.join(name), text)?;
        }
        files.push(image.file.clone());
        files.extend_from_slice(&launch.options.linux_files);
        guest::prepare(folder, include_str!("linux.dts"), &files)?;

        // As a process it can be stopped like any other machine, and its emulators end with it.
        let mut bridge = Command::new(os::this_program());
        let reports = os::pass(&mut bridge, machine.reports()?.as_fd())?;
        bridge.arg("bridge").arg(folder).arg(kernel).arg(format!("/dev/fd/{reports}"));
        machine.spawn(bridge.arg(launch.images.len().to_string()).stdin(launch.input()?))
    }
}
