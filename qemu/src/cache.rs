//! The one folder in which the tool keeps what it fetches and builds for itself.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};

use crate::cleanup::Scratch;
use crate::voice::say;

/// Where it is. It may not exist yet.
pub fn root() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches.context("there is no home folder: set XDG_CACHE_HOME")?.join("moc"))
}

fn make(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// Waits for other runs that are setting up, and keeps them waiting until the result is dropped.
pub fn take_turn() -> Result<File> {
    let root = root()?;
    make(&root)?;
    let turn = File::open(root)?;
    if turn.try_lock().is_err() {
        say("waiting for another run to finish setting up");
        turn.lock()?;
    }
    Ok(turn)
}

/// Has `fill` write a new folder, which then appears at `place` all at once.
pub fn add(place: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let parent = place.parent().ok_or(io::Error::from(io::ErrorKind::InvalidInput))?;
    make(parent)?;
    let draft = Scratch::within(parent)?;
    let folder = draft.path().join("new");
    make(&folder)?;
    fill(&folder)?;
    // What is there is of no use, or it would not be made again.
    let _ = fs::rename(place, draft.path().join("old"));
    fs::rename(folder, place).with_context(|| format!("cannot make {}", place.display()))
}
