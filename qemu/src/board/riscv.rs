//! The RISC-V machines of QEMU. Rank `n` runs on hart `n`.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::api::{Board, Target};
use super::launch::{Launch, image_name};
use super::qemu;
use crate::machine::Machine;
use crate::setup::Need;

pub struct Riscv {
    name: &'static str,
    ranks: RangeInclusive<usize>,
    triple: &'static str,
    emulator: Need,
    machine: &'static str,
    /// Enough for the board's `board.x`. Pages that are never touched cost nothing.
    memory: &'static str,
    /// The first hart of each group that QEMU shows to a debugger as one process.
    clusters: &'static [usize],
    controls_cores: bool,
}

pub static VIRT_RV32: Riscv = Riscv {
    name: "virt-rv32",
    ranks: 1..=32,
    triple: "riscv32imac-unknown-none-elf",
    emulator: Need::new(&["qemu-system-riscv32"], PACKAGES),
    machine: "virt",
    memory: "1920M",
    clusters: &[0],
    controls_cores: true,
};

pub static SIFIVE_U: Riscv = Riscv {
    name: "sifive-u",
    ranks: 2..=5,
    triple: "riscv64imac-unknown-none-elf",
    emulator: Need::new(&["qemu-system-riscv64"], PACKAGES),
    machine: "sifive_u",
    memory: "272M",
    clusters: &[0, 1],
    controls_cores: false,
};

/// Debian 13 moved the RISC-V emulators to a package of their own.
const PACKAGES: &[&str] = &["qemu-system-riscv|qemu-system-misc"];

impl Board for Riscv {
    fn name(&self) -> &'static str {
        self.name
    }

    fn ranks(&self) -> RangeInclusive<usize> {
        self.ranks.clone()
    }

    fn target(&self) -> Target {
        Target::Bare { triple: self.triple, roots: &["_start"] }
    }

    fn needs(&self) -> &[Need] {
        std::slice::from_ref(&self.emulator)
    }

    fn controls_cores(&self) -> bool {
        self.controls_cores
    }

    fn has_debugger(&self) -> bool {
        true
    }

    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        let ranks = launch.images.len();
        let mut command = qemu::command(self.emulator.name(), launch);
        command.args(["-M", self.machine, "-m", self.memory, "-bios", "none"]);
        command.args(["-smp", &ranks.to_string()]);
        for rank in 0..ranks {
            command.args(["-device", &format!("loader,file={},cpu-num={rank}", image_name(rank))]);
        }
        qemu::start(command, self.clusters, launch, machine)
    }
}
