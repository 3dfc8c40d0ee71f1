//! `cargo moc`: builds programs for a board, starts them as its ranks, and shows their logs.

use std::process::ExitCode;

use cargo_moc::{command, ending};

fn main() -> ExitCode {
    let command = command::parse();
    ending::after(|| command.execute())
}
