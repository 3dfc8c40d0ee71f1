//! MOC's own test steps and benchmarks. The tool builds this, and hands it these commands.

mod bench;
mod commands;
mod soak;
mod system_mpi;
mod test;

use std::process::ExitCode;

use cargo_moc::ending;
use clap::Parser;

#[derive(Debug, Parser)]
#[command(name = "moc", bin_name = "moc")]
enum Command {
    /// Run MOC's own tests
    Test(test::Test),
    /// Count the instructions of a message, beside other stacks'
    Bench(bench::Bench),
    /// Measure the code and RAM of a minimal image and a full one
    Size(bench::Size),
    /// Run random workloads with random faults in the simulator, against a model
    Soak(soak::Soak),
}

fn main() -> ExitCode {
    let command = Command::parse();
    ending::after(|| match command {
        Command::Test(command) => command.execute(),
        Command::Bench(command) => command.execute(),
        Command::Size(command) => command.execute(),
        Command::Soak(command) => command.execute(),
    })
}
