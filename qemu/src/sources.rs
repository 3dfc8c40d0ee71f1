//! Where MOC's own sources are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The folders whose packages can be run by name.
const PROGRAM_FOLDERS: [&str; 2] = ["examples", "tests"];

/// The workspace that this tool was built from, if it is still there.
pub fn checkout() -> Result<&'static Path> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    root.filter(|root| root.join("kernel/Cargo.toml").is_file())
        .context("this command needs a checkout of MOC: run `./moc` there")
}

/// The names of the programs that come with MOC, and their packages, in order.
pub fn programs() -> Vec<(String, PathBuf)> {
    let folders =
        checkout().into_iter().flat_map(|root| PROGRAM_FOLDERS.map(|name| root.join(name)));
    let mut programs: Vec<_> = folders
        .filter_map(|folder| folder.read_dir().ok())
        .flatten()
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|package| {
            package.join("Cargo.toml").is_file() && package.join("src/main.rs").is_file()
        })
        .filter_map(|package| Some((package.file_name()?.to_str()?.to_owned(), package)))
        .collect();
    programs.sort();
    programs
}
