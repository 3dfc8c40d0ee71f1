//! What each collective costs as the ranks grow.

use std::path::Path;

use anyhow::Result;

use super::figures::{Figures, Heard, counted_job, package};
use super::table::{cell, columns, row};
use cargo_moc::cleanup::Scratch;
use cargo_moc::program::{self, Build, Part, Program};

const RANKS: [usize; 5] = [2, 4, 8, 16, 32];

/// The figures of each collective. They are named `COLLECTIVE_KIND_RANKS`.
const KINDS: [(&str, &str); 3] = [
    ("messages", "messages of the busiest rank; ranks:"),
    ("bytes", "bytes that the busiest rank sends:"),
    ("instructions", "instructions of a mean rank:"),
];

pub fn measure(root: &Path) -> Result<Figures> {
    let (job, scratch) = (counted_job("virt-rv32")?, Scratch::new()?);
    let source = Part { program: Program::Rust(package(root, "collectives")?), ranks: 1 };
    let mut compiled = program::compile(&[source], &Build::new(job.board), scratch.path())?;
    let mut heard = Heard::default();
    for ranks in RANKS {
        compiled[0].ranks = ranks;
        job.run_compiled(&compiled, &mut heard)?;
    }
    heard.figures()
}

pub fn table(figures: &Figures) -> String {
    let mut rows = Vec::new();
    for (kind, title) in KINDS {
        rows.push(row(title, RANKS.map(|ranks| ranks.to_string())));
        let ending = format!("_{kind}_{}", RANKS[0]);
        for name in figures.keys().filter_map(|name| name.strip_suffix(&ending)) {
            rows.push(row(
                name,
                RANKS.map(|ranks| cell(figures, &format!("{name}_{kind}_{ranks}"))),
            ));
        }
        rows.push(Vec::new());
    }
    columns(&rows)
        + "A number in a name is the bytes of the whole vector; the others move 8 a rank.\n"
}
