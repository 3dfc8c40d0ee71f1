//! `moc exec`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::cleanup::Process;
use crate::{board, ending};

#[derive(Debug, clap::Args)]
pub struct Exec {
    /// The board whose emulator and Rust target the command needs
    #[arg(long, short)]
    board: String,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

impl Exec {
    pub fn execute(self) -> Result<()> {
        board::set_up(&[board::find(&self.board)?], &[])?;
        let mut command = Command::new(&self.words[0]);
        ending::pass_on(Process::spawn_tidy(command.args(&self.words[1..]))?.wait()?)
    }
}
