//! A program that a command needs, and where it is found.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, iter};

use anyhow::Result;

use crate::{cache, cleanup, environment};

/// A program, perhaps with a library, and the Debian packages that have them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    /// What distributions call the program. Debian's name comes first.
    names: &'static [&'static str],
    /// Each is one package, or a choice such as `newer|older`.
    pub(super) packages: &'static [&'static str],
    /// Arguments with which the program succeeds only if the rest is there too.
    probe: &'static [&'static str],
    /// Whether installing it would make it the system's default for some command.
    pub(super) claims_defaults: bool,
}

/// Where a program is.
#[derive(Debug)]
pub enum Found {
    OnPath(PathBuf),
    InCache(PathBuf),
}

impl Need {
    pub const fn new(names: &'static [&'static str], packages: &'static [&'static str]) -> Self {
        Self { names, packages, probe: &[], claims_defaults: false }
    }

    /// The same, met only where the program succeeds with these arguments.
    pub const fn passing(self, probe: &'static [&'static str]) -> Self {
        Self { probe, ..self }
    }

    /// The same, for packages that register themselves as a default such as `mpicc`.
    pub const fn claiming_defaults(self) -> Self {
        Self { claims_defaults: true, ..self }
    }

    /// What it is called in messages.
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Its packages, as the oldest release calls them.
    pub(super) fn debian_names(&self) -> Vec<&'static str> {
        self.packages.iter().filter_map(|choices| choices.rsplit('|').next()).collect()
    }

    /// The folder of the cache into which its packages are unpacked.
    pub(super) fn home(&self) -> Result<PathBuf> {
        Ok(cache::root()?.join("packages").join(self.debian_names()[0]))
    }

    fn search(&self, folders: &OsString) -> Option<PathBuf> {
        let works = |program: &PathBuf| {
            self.probe.is_empty() || cleanup::text(Command::new(program).args(self.probe)).is_ok()
        };
        let named = |name| which::which_in(name, Some(folders), "/").ok();
        self.names.iter().filter_map(named).find(works)
    }

    /// Looks on the `PATH`, and then in the cache.
    pub fn find(&self) -> Option<Found> {
        let cached = || self.search(&self.home().ok()?.join("bin").into());
        let on_path = self.search(&environment::get("PATH"));
        on_path.map(Found::OnPath).or_else(|| cached().map(Found::InCache))
    }

    /// The program's path, or if it is missing its name.
    pub fn program(&self) -> PathBuf {
        match self.find() {
            Some(Found::OnPath(program) | Found::InCache(program)) => program,
            None => self.name().into(),
        }
    }

    /// Says whether it is there, and if so has child processes find it by name.
    pub(super) fn put_to_use(&self) -> bool {
        let found = self.find();
        if let Some(Found::InCache(program)) = &found {
            let others = environment::get("PATH");
            let folders = iter::once(program.with_file_name("")).chain(env::split_paths(&others));
            environment::set("PATH", env::join_paths(folders).unwrap_or(others.clone()));
        }
        found.is_some()
    }
}
