//! Debian's kernel and shell for an emulated machine, which are kept in the cache.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::apt::{self, Apt};
use super::consent;
use super::unpack::extract;
use crate::cache;
use crate::cleanup::Scratch;
use crate::voice::{megabytes, with_progress};

/// A kernel, and the files of its first file system.
pub struct System {
    pub kernel: PathBuf,
    pub files: Vec<PathBuf>,
}

/// The making of a [`System`].
pub struct Draft<'a> {
    pub apt: Apt,
    /// The kernel's, such as `6.1.0-50-armmp`.
    pub release: String,
    architecture: &'a str,
    folder: &'a Path,
    scratch: Scratch,
}

impl System {
    /// The one that is kept for `architecture`. The first call has `make` get it, with the newest
    /// kernel of this `flavour`.
    pub fn get(
        architecture: &str,
        flavour: &str,
        make: impl FnOnce(&Draft<'_>) -> Result<()>,
    ) -> Result<Self> {
        let kept = cache::root()?.join(format!("debian-{architecture}"));
        let _turn = cache::take_turn()?;
        if !kept.is_dir() {
            cache::add(&kept, |folder| make(&Draft::new(architecture, flavour, folder)?))
                .with_context(|| format!("cannot get Debian's kernel for {architecture}"))?;
        }
        let files = fs::read_dir(kept.join("root"))?.flatten().map(|entry| entry.path()).collect();
        Ok(Self { kernel: kept.join("vmlinuz"), files })
    }
}

impl<'a> Draft<'a> {
    fn new(architecture: &'a str, flavour: &str, folder: &'a Path) -> Result<Self> {
        ensure!(apt::is_present(), "there is no apt-get");
        ensure!(consent::is_allowed(), "it has to be downloaded, and MOC_NO_INSTALL is set");
        let apt = Apt::update_with(architecture)?;
        let image =
            apt.dependency(&format!("linux-image-{flavour}:{architecture}"), "linux-image-")?;
        let release = image.trim_start_matches("linux-image-").to_owned();
        fs::create_dir(folder.join("root"))?;
        Ok(Self { apt, release, architecture, folder, scratch: Scratch::within(folder)? })
    }

    /// Gets the kernel, its `modules` and the shell. The result has all their packages' files, and
    /// those of `more`.
    pub fn unpack(&self, modules: &[&str], more: &[String]) -> Result<&Path> {
        let Self { release, architecture, .. } = self;
        let own = [format!("linux-image-{release}"), "busybox-static".into()];
        let packages = [&own.map(|name| format!("{name}:{architecture}")), more].concat();
        let files = self.scratch.path();
        let (names, download) = (packages.join(", "), megabytes(self.apt.sizes(&packages)?.0));
        let step = format!("keep some files of {names} in the cache ({download} to download)");
        ensure!(consent::ask(&[step])?, "it has not been downloaded");
        with_progress("downloading and unpacking", || extract(&self.apt, &packages, files))?;
        let find = |name: &str| {
            let mut all = WalkDir::new(files).into_iter().flatten();
            let found =
                all.find(|entry| entry.path().ends_with(name) && entry.file_type().is_file());
            found.with_context(|| format!("the packages have no {name}, as those of Debian 12 do"))
        };
        fs::rename(find(&format!("vmlinuz-{release}"))?.path(), self.folder.join("vmlinuz"))?;
        for name in modules.iter().map(|name| format!("{name}.ko")).chain(["bin/busybox".into()]) {
            self.keep(find(&name)?.path())?;
        }
        Ok(files)
    }

    /// Moves a file into the system's file system.
    pub fn keep(&self, file: &Path) -> Result<()> {
        let place = self.folder.join("root").join(file.file_name().unwrap_or_default());
        Ok(fs::rename(file, place)?)
    }
}
