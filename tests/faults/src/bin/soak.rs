//! What `moc soak` runs. Its arguments are the first seed, the count, 1 to show every call, and 1
//! to run only the services.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use moc_faults::soak::{self, Totals};

fn main() -> ExitCode {
    let numbers: Option<Vec<u64>> =
        std::env::args().skip(1).map(|word| word.parse().ok()).collect();
    let Some(&[from, count, verbose, services]) = numbers.as_deref() else {
        eprintln!("This is part of `./moc soak`: run that.");
        return ExitCode::from(2);
    };
    let mut totals = Totals::default();
    for seed in (0..count).map(|done| from.wrapping_add(done)) {
        let (result, option) = match services {
            0 => (soak::run(seed, verbose != 0), "--verbose"),
            _ => (soak::services::run(seed), "--services"),
        };
        match result {
            Ok(more) => totals += more,
            Err(failure) => {
                println!("{totals}\nseed {seed} failed: {failure}");
                println!("replay it with: ./moc soak --seeds 1 --from {seed} {option}");
                return ExitCode::FAILURE;
            }
        }
        if totals.seeds % 500 == 0 && io::stderr().is_terminal() {
            eprint!("{} of {count} seeds\r", totals.seeds);
        }
    }
    println!("{totals}");
    ExitCode::SUCCESS
}
