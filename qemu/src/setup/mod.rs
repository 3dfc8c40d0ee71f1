//! Installs what this machine lacks, or says how to.

mod packages;
mod targets;
pub mod toolchain;

use std::env;
use std::path::Path;

use anyhow::{Result, bail};

use crate::board::{Board, Target};

/// A program or a file that a Debian package provides.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// The program's name, or the file's absolute path.
    pub what: &'static str,
    /// The first of these that the system offers is installed.
    packages: &'static [&'static str],
}

impl Need {
    /// A program on the `PATH`, or a file if `what` is an absolute path.
    pub const fn program(what: &'static str, packages: &'static [&'static str]) -> Self {
        Self { what, packages }
    }

    fn is_met(&self) -> bool {
        is_installed(self.what)
    }
}

fn is_installed(program: &str) -> bool {
    let folders = env::var_os("PATH").unwrap_or_default();
    let path = Path::new(program);
    if path.is_absolute() {
        path.exists()
    } else {
        env::split_paths(&folders).any(|folder| folder.join(path).is_file())
    }
}

/// Makes sure of the emulators and Rust targets of `boards`.
pub fn boards(boards: &[&dyn Board]) -> Result<()> {
    let needs: Vec<_> = boards.iter().flat_map(|board| board.needs()).copied().collect();
    let triple = |board: &&dyn Board| match board.target() {
        Target::Hosted => None,
        Target::Bare { triple, .. } => Some(triple),
    };
    ensure(&needs, &boards.iter().filter_map(triple).collect::<Vec<_>>())
}

/// Makes sure of programs and Rust targets. What cannot be installed is named in one error.
pub fn ensure(needs: &[Need], triples: &[&str]) -> Result<()> {
    let allowed = env::var_os("MOC_NO_INSTALL").is_none_or(|value| value.is_empty());
    let mut commands = Vec::from_iter(packages::install(needs, allowed)?);
    commands.extend(targets::install(triples, allowed)?);
    if !commands.is_empty() {
        bail!(
            "some things are missing that I could not install; run this, and try again:\n    {}",
            commands.join("\n    ")
        );
    }
    Ok(())
}
