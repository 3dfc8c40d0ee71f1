//! `cargo moc`: builds a program for a board, starts it as every rank, and shows their logs.

mod board;
mod cleanup;
mod command;
#[allow(unsafe_code)]
mod os;
mod output;
mod picture;
mod program;
mod run;
mod setup;
mod sources;
mod stats;
mod timeline;

use std::fmt;
use std::io::Write;
use std::process::ExitCode;

/// An error that picks the tool's exit status. Any other gives 1.
#[derive(Debug)]
struct Failure {
    status: u8,
    sentence: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)
    }
}

impl std::error::Error for Failure {}

/// Says something in the tool's own voice, which is always on standard error.
fn say(sentence: impl fmt::Display) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "moc: {sentence}");
}

fn main() -> ExitCode {
    let command = command::parse();
    let outcome = cleanup::watch_signals().and_then(|()| command.execute());
    cleanup::yield_to_signal();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader that has seen enough, such as `head`, wants no complaint.
    let is_unread = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
    if error.downcast_ref().is_some_and(is_unread) {
        return ExitCode::from(128 + libc::SIGPIPE as u8);
    }
    say(format_args!("{error:#}"));
    error.downcast_ref::<Failure>().map_or(ExitCode::FAILURE, |failure| failure.status.into())
}
