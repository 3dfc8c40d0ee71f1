//! From what the user names to one image for each rank. A new kind of program is a variant of
//! [`Program`] and a file here that makes a [`Compiled`].

pub mod c;
mod link;
mod rust;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

pub use self::link::{image_name, link};
pub use self::rust::{Package, cargo_for};
use crate::run::Job;
use crate::sources;

/// Something that can be run.
#[derive(Debug)]
pub enum Program {
    /// A Cargo package that uses `moc-rt`.
    Rust(Package),
    /// C sources that use MPI, or what `moc cc` made of some.
    C(c::Program),
}

/// A program that is compiled for a board, but not yet for a rank.
#[derive(Debug)]
pub struct Compiled {
    /// What it is called in messages and in its own command line.
    pub name: String,
    /// The executable for a hosted board, or else a relocatable object.
    pub file: PathBuf,
    /// What else each rank's link is given: objects, libraries, and folders with linker scripts.
    pub linker_arguments: Vec<OsString>,
}

impl Program {
    /// The program that comes with MOC under this name, or else the one at this path.
    pub fn find(name: &Path) -> Result<Self> {
        let programs = sources::programs()?;
        let known = programs.iter().find(|(known, _)| name.as_os_str() == known.as_str());
        let path = known.map_or(name, |(_, package)| package);
        if path.is_dir() {
            Package::read(&path.join("Cargo.toml")).map(Self::Rust)
        } else if path.is_file() && path.ends_with("Cargo.toml") {
            Package::read(path).map(Self::Rust)
        } else if let Some(program) = c::Program::read(path)? {
            Ok(Self::C(program))
        } else if path.exists() {
            bail!("{} is not a Cargo package, a C file or a program from `moc cc`", path.display())
        } else if name.components().count() > 1 {
            bail!("there is no program at {}", name.display())
        } else {
            let names: Vec<_> = programs.iter().map(|(name, _)| name.as_str()).collect();
            bail!(
                "there is no program or folder called {name:?}; MOC comes with {}",
                names.join(", ")
            )
        }
    }

    /// The board that it asks for when the command line names none.
    pub fn default_board(&self) -> Result<Option<&str>> {
        if let Self::C(program) = self {
            return Ok(program.board());
        }
        self.setting("board", "a board's name", Value::as_str)
    }

    /// The number of ranks that it asks for when the command line names none.
    pub fn default_ranks(&self) -> Result<Option<usize>> {
        self.setting("ranks", "a number", |value| value.as_u64()?.try_into().ok())
    }

    fn setting<'a, T>(
        &'a self,
        key: &str,
        kind: &str,
        read: fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = match self {
            Self::Rust(package) => package.settings.get(key),
            Self::C(_) => None,
        };
        let wrong = || format!("`{key}` under [package.metadata.moc] is not {kind}");
        value.map(|value| read(value).with_context(wrong)).transpose()
    }

    /// Compiles it for the job's board, leaving the result in `folder`.
    pub fn compile(&self, job: &Job, folder: &Path) -> Result<Compiled> {
        match self {
            Self::Rust(package) => package.compile(job, folder),
            Self::C(program) => program.compile(job, folder),
        }
    }
}
