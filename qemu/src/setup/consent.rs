//! Tells the user what set-up is about to do, and on a terminal asks.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::Result;

use crate::voice::say;

/// Whether the tool may fetch anything.
pub fn is_allowed() -> bool {
    env::var_os("MOC_NO_INSTALL").is_none_or(|value| value.is_empty())
}

/// Whether to go ahead with `steps`. The first answer stands for the rest of the run.
pub fn ask(steps: &[String]) -> Result<bool> {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    say(format_args!("to set up, I will\n    {}", steps.join("\n    ")));
    if ANSWER.get().is_some() || !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(*ANSWER.get_or_init(|| true));
    }
    write!(io::stderr(), "moc: go ahead? [Y/n] ")?;
    let mut line = String::new();
    let has_answered = io::stdin().read_line(&mut line)? > 0;
    let agrees = has_answered && matches!(&*line.trim().to_lowercase(), "" | "y" | "yes");
    Ok(*ANSWER.get_or_init(|| agrees))
}
