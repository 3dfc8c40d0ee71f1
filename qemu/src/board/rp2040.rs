//! The Raspberry Pi Pico, in an emulator that is part of this tool. Rank `n` runs on core `n`.

use std::ops::RangeInclusive;
use std::process::Command;

use anyhow::Result;

use super::an521::CORTEX_M_ROOTS;
use super::api::{Board, Target};
use super::launch::Launch;
use crate::machine::Machine;

pub struct Rp2040;

impl Board for Rp2040 {
    fn name(&self) -> &'static str {
        "rp2040"
    }

    fn ranks(&self) -> RangeInclusive<usize> {
        1..=2
    }

    fn target(&self) -> Target {
        Target::Bare { triple: "thumbv6m-none-eabi", roots: CORTEX_M_ROOTS }
    }

    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        // As a process it can be stopped like any other machine, whatever the cores are doing.
        let mut command = Command::new("/proc/self/exe");
        command.args(["pico", "emulate", "--stay", "--"]);
        command.args(launch.images.iter().map(|image| &image.file));
        command.current_dir(launch.folder).stdin(launch.input()?).stdout(machine.reports()?);
        machine.spawn(&mut command)
    }
}
