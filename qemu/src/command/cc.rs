//! `moc cc`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::board;
use crate::cleanup::{self, Scratch};
use crate::ending::Failure;
use crate::program::c::{Compiler, Library};
use crate::program::{self, Build, Part};

/// Options with which the compiler stops before linking.
const NO_LINK: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

#[derive(Debug, clap::Args)]
pub struct Cc {
    /// `--board BOARD` if it is not host, and then the compiler's own arguments
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

impl Cc {
    /// Takes `--board` out. Every other word is the compiler's, `-b` and `--help` included.
    fn take_board(&mut self) -> Result<String> {
        let mut name = "host".into();
        while let Some(at) = self
            .arguments
            .iter()
            .position(|word| word == "--board" || word.to_string_lossy().starts_with("--board="))
        {
            let option = self.arguments.remove(at).to_string_lossy().into_owned();
            let next = || {
                (at < self.arguments.len())
                    .then(|| self.arguments.remove(at).to_string_lossy().into_owned())
            };
            name = option
                .strip_prefix("--board=")
                .map(Into::into)
                .or_else(next)
                .context("--board needs a board's name")?;
        }
        Ok(name)
    }

    fn links(&self) -> bool {
        let is_input = |word: &OsString| word == "-" || !word.as_encoded_bytes().starts_with(b"-");
        self.arguments.iter().any(is_input)
            && !self.arguments.iter().any(|word| NO_LINK.iter().any(|stop| word == stop))
    }

    fn output(&self) -> PathBuf {
        let named = self.arguments.iter().enumerate().rev().find_map(|(at, word)| {
            match word.to_str()?.strip_prefix("-o")? {
                "" => self.arguments.get(at + 1).cloned(),
                joined => Some(joined.into()),
            }
        });
        named.unwrap_or("a.out".into()).into()
    }

    pub fn execute(mut self) -> Result<()> {
        let board = board::find(&self.take_board()?)?;
        let (compiler, scratch) = (Compiler::new(board)?, Scratch::new()?);
        let library = self
            .links()
            .then(|| Library::build(&compiler, &Build::new(board), scratch.path()))
            .transpose()?;
        let status = match &library {
            Some(library) => cleanup::status(&mut library.link_command(&self.arguments))?,
            None => cleanup::status(compiler.command().args(&self.arguments))?,
        };
        if !status.success() {
            let status = status.code().map_or(1, |code| code as u8);
            return Err(Failure { status, sentence: "the C compiler failed".into() }.into());
        }
        // The real links come when it is run, but a missing function should show now.
        let output = std::path::absolute(self.output())?;
        if let Some(library) = library.filter(|_| compiler.is_bare() && output.is_file()) {
            let made = library.program(self.output().display().to_string(), &output);
            program::link(
                &[Part { program: made, ranks: *board.ranks().start() }],
                board,
                &board::Options::default(),
                scratch.path(),
            )
            .inspect_err(|_| drop(std::fs::remove_file(&output)))?;
        }
        Ok(())
    }
}
