//! `moc soak`.

use anyhow::Result;

use cargo_moc::cleanup::Process;
use cargo_moc::ending::Failure;
use cargo_moc::voice::say;
use cargo_moc::{sources, toolchain};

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
        let numbers = [self.from, self.seeds, self.verbose.into(), self.services.into()];
        cargo.args(numbers.map(|number| number.to_string()));
        say("building the soak if need be, then running it");
        if Process::spawn_group(&mut cargo)?.wait()?.success() {
            return Ok(());
        }
        Err(Failure { status: 1, sentence: "the soak failed".into() }.into())
    }
}
