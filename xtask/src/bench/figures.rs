//! Runs a benchmark under QEMU, and reads its counts.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use cargo_moc::board::{self, Options};
use cargo_moc::program::{Package, Part, Program};
use cargo_moc::run::{Job, Observer};

/// Measurements by name. All of them repeat exactly, and less is better.
pub type Figures = BTreeMap<String, u64>;

pub fn figures_of(board: &str, ranks: usize, package: Package) -> Result<Figures> {
    let mut heard = Heard::default();
    counted_job(board)?.run(&[Part { program: Program::Rust(package), ranks }], &mut heard)?;
    heard.figures()
}

pub fn counted_job(board: &str) -> Result<Job> {
    let timeout = Some(Duration::from_secs(300));
    let options = Options { counted: true, ..Options::default() };
    Ok(Job { options, timeout, ..Job::new(board::find(board)?) })
}

pub fn package(root: &Path, binary: &str) -> Result<Package> {
    Ok(Package::read(&root.join("bench/instructions/Cargo.toml"))?.with_binary(binary))
}

/// What a benchmark says: a name and a number on each line.
#[derive(Default)]
pub struct Heard {
    text: Vec<u8>,
}

impl Heard {
    pub fn figures(&self) -> Result<Figures> {
        let figure = |line: &str| {
            let parsed = line
                .split_once(' ')
                .and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
            parsed.with_context(|| format!("a benchmark said {line:?}, which is no figure"))
        };
        String::from_utf8_lossy(&self.text).lines().map(figure).collect()
    }
}

impl Observer for Heard {
    fn stdout(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        self.text.write_all(bytes)
    }
}
