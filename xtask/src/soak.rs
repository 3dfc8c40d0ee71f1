//! `moc soak`.

use anyhow::Result;

use cargo_moc::cleanup::Process;
use cargo_moc::ending::Failure;
use cargo_moc::voice::say;
use cargo_moc::{sources, toolchain};

/// The seeds of one process. A simulated reset runs no destructor, so a seed leaves about 90 KB behind.
const BATCH: u64 = 10_000;

#[derive(Debug, clap::Args)]
pub struct Soak {
    /// How many seeds to run
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,

    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,

    /// Run only the services, whose seeds have numbers of their own
    #[arg(long, conflicts_with = "verbose")]
    services: bool,

    /// Show each seed's chip, and every call with its result
    #[arg(long)]
    verbose: bool,
}

impl Soak {
    pub fn execute(self) -> Result<()> {
        say("building the soak if need be, then running it");
        (0..self.seeds).step_by(BATCH as usize).try_for_each(|done| {
            self.run_batch(self.from.wrapping_add(done), BATCH.min(self.seeds - done))
        })
    }

    fn run_batch(&self, from: u64, seeds: u64) -> Result<()> {
        let mut cargo = toolchain::cargo();
        cargo.current_dir(sources::checkout()?);
        cargo.args([
            "run",
            "--quiet",
            "--profile=soak",
            "--package=moc-faults",
            "--bin=soak",
            "--",
        ]);
        let numbers = [from, seeds, self.verbose.into(), self.services.into()];
        cargo.args(numbers.map(|number| number.to_string()));
        if Process::spawn_group(&mut cargo)?.wait()?.success() {
            return Ok(());
        }
        Err(Failure { status: 1, sentence: "the soak failed".into() }.into())
    }
}
