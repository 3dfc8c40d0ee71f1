//! The simulator: one process that runs every rank in lock-step.

use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::api::{Board, Target};
use super::launch::{Fault, Launch};
use crate::machine::Machine;
use crate::os;

pub struct Sim;

impl Board for Sim {
    fn name(&self) -> &'static str {
        "sim"
    }

    fn ranks(&self) -> RangeInclusive<usize> {
        1..=moc_hal::MAX_RANKS
    }

    fn target(&self) -> Target {
        Target::Hosted
    }

    fn is_one_process(&self) -> bool {
        true
    }

    fn takes_seed(&self) -> bool {
        true
    }

    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        let (options, ranks) = (launch.options, launch.images.len());
        let first = launch.images.first().context("there is no rank to run")?;
        let mut command = Command::new(&first.file);
        let reports = os::pass(&mut command, machine.reports()?.as_fd())?;
        let mut settings = format!("{ranks},{},{reports}", options.seed.unwrap_or(0));
        for Fault { kind, rank, step } in &options.faults {
            ensure!(*rank < ranks, "a run of {ranks} ranks has no rank {rank} to {kind}");
            settings += &format!(",{kind},{rank},{step}");
        }
        let images =
            launch.images.iter().chain(launch.loadable.iter().map(|loadable| &loadable.image));
        for (rank, image) in images.enumerate().filter(|(_, image)| *image != first) {
            command.env(format!("MOC_SIM_FILE_{rank}"), &image.file);
            command.env(format!("MOC_SIM_NAME_{rank}"), &image.name);
        }
        command.arg0(&first.name).args(&options.arguments).env("MOC_SIM", settings);
        command.envs(launch.environment());
        machine.spawn(command.stdin(launch.input()?))
    }
}
