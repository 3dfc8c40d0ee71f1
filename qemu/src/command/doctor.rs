//! `moc doctor`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use crate::program::c::Compiler;
use crate::setup::{Found, Need, targets};
use crate::voice::megabytes;
use crate::{board, cache, toolchain};

#[derive(Debug, clap::Args)]
pub struct Doctor {}

fn program(need: &Need) -> String {
    match need.find() {
        Some(Found::OnPath(path)) => format!("{}: {}", need.name(), path.display()),
        Some(Found::InCache(path)) => format!("{}: in the cache, {}", need.name(), path.display()),
        None => format!("{}: missing", need.name()),
    }
}

fn target(triple: &str) -> Result<String> {
    let rustlib = toolchain::get()?.rustlib();
    // Where rustup keeps a list, it cannot add or update a target whose files it does not know.
    let components = fs::read_to_string(rustlib.join("components"));
    let is_unlisted = components.is_ok_and(|list| list.lines().all(|line| !line.ends_with(triple)));
    let place = match targets::find(triple)? {
        Some(targets::Found::InToolchain) if is_unlisted => format!(
            "in the toolchain, unknown to rustup; if rustup reports a conflict, remove {}",
            rustlib.join(triple).display()
        ),
        Some(targets::Found::InToolchain) => "in the toolchain".to_owned(),
        Some(targets::Found::InCache(sysroot)) => format!("in the cache, {}", sysroot.display()),
        None => "missing".to_owned(),
    };
    Ok(format!("Rust target {triple}: {place}"))
}

fn bytes_in(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// A line for each thing that the cache holds.
fn contents(root: &Path) -> Vec<String> {
    let is_shelf = |path: &Path| path.ends_with("packages") || path.ends_with("sysroots");
    let entries = WalkDir::new(root).min_depth(1).max_depth(2).sort_by_file_name().into_iter();
    let paths = entries.flatten().map(walkdir::DirEntry::into_path);
    let held = paths.filter(|path| {
        path.parent().is_some_and(|up| is_shelf(up) || up == root && !is_shelf(path))
    });
    let line = |path: &Path| {
        format!(
            "{}: {}",
            path.strip_prefix(root).unwrap_or(path).display(),
            megabytes(bytes_in(path))
        )
    };
    held.map(|path| line(&path)).collect()
}

impl Doctor {
    pub fn execute(self) -> Result<()> {
        let (toolchain, mut out) = (toolchain::get()?, io::stdout());
        writeln!(out, "Rust {}: {}", toolchain.version.semver, toolchain.sysroot.display())?;
        let mut section = |title: &str, mut lines: Vec<String>, otherwise: &str| {
            lines.extend(lines.is_empty().then(|| otherwise.to_owned()));
            writeln!(out, "\n{title}\n    {}", lines.join("\n    "))
        };
        for &board in board::ALL {
            let mut lines = Vec::from_iter(board.triple().map(target).transpose()?);
            lines.extend(board.needs().iter().map(program));
            lines.extend(
                Compiler::need(board).ok().map(|need| format!("for C, {}", program(&need))),
            );
            section(board.name(), lines, "needs nothing more")?;
        }
        let root = cache::root()?;
        section(
            &format!("The cache, {}, may be deleted", root.display()),
            contents(&root),
            "it is empty",
        )?;
        Ok(writeln!(out, "\nA command gets what it lacks when it first needs it.")?)
    }
}
