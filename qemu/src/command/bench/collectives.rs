//! What each collective costs as the ranks grow.

use std::path::Path;

use anyhow::Result;

use super::table::{cell, columns, row};
use super::{Figures, Heard, counted_job, package};
use crate::cleanup::Scratch;
use crate::program::Program;
use crate::setup;

const RANKS: [usize; 5] = [2, 4, 8, 16, 32];

/// The figures of each collective. They are named `COLLECTIVE_KIND_RANKS`.
const KINDS: [(&str, &str); 3] = [
    ("messages", "messages of the busiest rank; ranks:"),
    ("bytes", "bytes that the busiest rank sends:"),
    ("instructions", "instructions of a mean rank:"),
];

pub fn measure(root: &Path) -> Result<Figures> {
    let (job, scratch) = (|ranks| counted_job("virt-rv32", ranks), Scratch::new()?);
    setup::boards(&[job(1)?.board])?;
    let compiled =
        Program::Rust(package(root, "collectives")?).compile(&job(1)?, scratch.path())?;
    let mut heard = Heard::default();
    for ranks in RANKS {
        job(ranks)?.run_compiled(&compiled, &mut heard)?;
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
