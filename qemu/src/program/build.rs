//! What a program is built for, and what comes of it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::board::Board;
use crate::setup::targets;
use crate::toolchain;

/// A program, and how many ranks run it. A run's parts take the ranks in order.
#[derive(Debug)]
pub struct Part<P> {
    pub program: P,
    pub ranks: usize,
}

impl<P> Part<P> {
    /// The ranks of all `parts`.
    pub fn total(parts: &[Self]) -> usize {
        parts.iter().fold(0, |sum, part| sum.saturating_add(part.ranks))
    }
}

/// How a program is to be compiled.
#[derive(Clone)]
pub struct Build {
    pub board: &'static dyn Board,
    pub stats: bool,
    pub trace: bool,
    pub debug: bool,
    /// Whether its message types are to leave their descriptions in it.
    pub describes: bool,
    /// Whether the process of another program loads it.
    pub is_loaded: bool,
    /// The C library's settings, where the environment has none.
    pub settings: Vec<(&'static str, u32)>,
}

impl Build {
    /// An ordinary release build.
    pub fn new(board: &'static dyn Board) -> Self {
        Self {
            board,
            stats: false,
            trace: false,
            debug: false,
            describes: false,
            is_loaded: false,
            settings: Vec::new(),
        }
    }

    /// The option that turns on the runtime's listener, if it is wanted.
    pub(super) fn listener(&self) -> Option<&'static str> {
        let stats = self.stats.then_some("--features=moc-rt/stats");
        self.trace.then_some("--features=moc-rt/trace").or(stats)
    }
}

/// A program that is compiled for a board, but not yet for a rank.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What it is called in messages and in its own command line.
    pub name: String,
    /// The executable for a hosted board, or else a relocatable object.
    pub file: PathBuf,
    /// The file that holds its kernel: that one, or a library.
    pub kernel: PathBuf,
    /// What else each rank's link is given: objects, libraries, and folders with linker scripts.
    pub linker_arguments: Vec<OsString>,
    /// Its own arguments, which come before those that every program of a run gets.
    pub arguments: Vec<OsString>,
}

/// `cargo SUBCOMMAND` for `triple`, with the user's flags for the compiler and then `own`.
pub fn cargo_for_target(triple: &str, subcommand: &str, own: &[String]) -> Result<Command> {
    let mut flags: Vec<String> = match env::var("CARGO_ENCODED_RUSTFLAGS") {
        Ok(flags) => flags.split_terminator('\x1f').map(Into::into).collect(),
        Err(_) => {
            env::var("RUSTFLAGS").unwrap_or_default().split_whitespace().map(Into::into).collect()
        }
    };
    flags.extend(targets::flag(triple)?.into_iter().chain(own.iter().cloned()));
    let mut cargo = toolchain::cargo();
    cargo.args([subcommand, "--target", triple]).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(cargo)
}

/// `cargo SUBCOMMAND` with the target and the flags that select `board`.
pub fn cargo_for(board: &dyn Board, subcommand: &str) -> Result<Command> {
    let flags = [
        format!("--cfg=moc_board={:?}", board.name()),
        // A manifest has no other way to ask whether any board is named.
        "--cfg=moc_board".into(),
        "--check-cfg=cfg(moc_board,values(any()))".into(),
    ];
    let triple = board.triple().unwrap_or(&toolchain::get()?.version.host);
    let mut cargo = cargo_for_target(triple, subcommand, &flags)?;
    if env::var_os("DEFMT_LOG").is_none() {
        cargo.env("DEFMT_LOG", "info");
    }
    Ok(cargo)
}
