//! How the tool ends: its last sentence and its exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::{fmt, io};

use anyhow::Result;
use signal_hook::consts::SIGPIPE;

use crate::cleanup;
use crate::voice::say;

/// An error that picks the tool's exit status. Any other gives 1.
#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    /// It is empty if a child process has said it all.
    pub sentence: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)
    }
}

impl std::error::Error for Failure {}

/// Makes a child's status the tool's own.
pub fn pass_on(child: ExitStatus) -> Result<()> {
    match child.code().or(child.signal().map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => Err(Failure { status: code.unwrap_or(1) as u8, sentence: String::new() }.into()),
    }
}

/// The body of `main`.
pub fn after(command: impl FnOnce() -> Result<()>) -> ExitCode {
    let outcome = cleanup::watch_signals().and_then(|()| command());
    cleanup::yield_to_signal();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader that has seen enough, such as `head`, wants no complaint.
    let is_unread = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    if error.downcast_ref().is_some_and(is_unread) {
        return ExitCode::from(128 + SIGPIPE as u8);
    }
    let sentence = format!("{error:#}");
    if !sentence.is_empty() {
        say(sentence);
    }
    error.downcast_ref::<Failure>().map_or(ExitCode::FAILURE, |failure| failure.status.into())
}
