//! The simulator: one process that runs every rank in lock-step.

use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use super::{Board, Target};
use crate::os;
use crate::run::{Launch, Machine};

pub struct Sim;

/// What `--fault` takes: `halt:RANK@STEP` or `restart:RANK@STEP`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kind: &'static str,
    rank: usize,
    step: u64,
}

impl FromStr for Fault {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (kind, place) = text.split_once(':')?;
            let (rank, step) = place.split_once('@')?;
            let kind = ["halt", "restart"].into_iter().find(|known| *known == kind)?;
            Some(Self { kind, rank: rank.parse().ok()?, step: step.parse().ok()? })
        };
        parse().ok_or("it is neither halt:RANK@STEP nor restart:RANK@STEP")
    }
}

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

    fn takes_seed(&self) -> bool {
        true
    }

    fn start(&self, launch: &Launch<'_>, machine: &mut Machine) -> Result<()> {
        let job = launch.job;
        let mut command = Command::new(launch.images.first().context("there is no rank to run")?);
        let reports = os::pass(&mut command, machine.reports()?.as_fd())?;
        let mut settings = format!("{},{},{reports}", job.ranks, job.seed.unwrap_or(0));
        for Fault { kind, rank, step } in &job.faults {
            ensure!(*rank < job.ranks, "a run of {} ranks has no rank {rank} to {kind}", job.ranks);
            settings += &format!(",{kind},{rank},{step}");
        }
        command.arg0(launch.name).args(&job.arguments).env("MOC_SIM", settings);
        machine.spawn(command.stdin(launch.input()?))
    }
}
