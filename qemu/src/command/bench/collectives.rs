//! What each collective costs as the ranks grow.

use std::path::Path;

use anyhow::{Context, Result};

use super::table::{cell, columns, row};
use super::{Figures, Heard, counted_job, program};
use crate::cleanup::Scratch;
use crate::run::Job;
use crate::setup;

const RANKS: [usize; 5] = [2, 4, 8, 16, 32];

/// Those with no length in their name move 8 bytes a rank.
const NAMES: [&str; 13] = [
    "barrier",
    "broadcast",
    "reduce",
    "all_reduce",
    "scan",
    "exclusive_scan",
    "reduce_scatter",
    "gather",
    "scatter",
    "all_gather",
    "all_to_all",
    "broadcast_65536",
    "all_reduce_65536",
];

const KINDS: [(&str, &str); 2] = [
    ("messages", "messages of the busiest rank; ranks:"),
    ("instructions", "instructions of a mean rank, waiting included:"),
];

pub fn measure(root: &Path) -> Result<Figures> {
    let (program, mut figures) = (program(root, "collectives")?, Figures::new());
    // Counting messages costs instructions, so each kind of figure has a build of its own.
    for (kind, _) in KINDS {
        let job = |ranks| {
            counted_job("virt-rv32", ranks).map(|job| Job { stats: kind == "messages", ..job })
        };
        setup::boards(&[job(1)?.board])?;
        let scratch = Scratch::new()?;
        let compiled = program.compile(&job(1)?, scratch.path())?;
        for ranks in RANKS {
            let cost = |name: &str, repeats: u64| -> Result<u64> {
                let mut heard = Heard::default();
                Job { arguments: vec![name.into(), repeats.to_string()], ..job(ranks)? }
                    .run_compiled(&compiled, &mut heard)?;
                let total = heard
                    .figures()?
                    .remove("instructions")
                    .context("the benchmark gave no count")?;
                Ok(if kind == "messages" { heard.busiest } else { total / ranks as u64 })
            };
            let overhead = cost(NAMES[0], 0)?;
            for name in NAMES {
                let repeats = if name.ends_with("65536") { 2 } else { 16 };
                figures.insert(
                    format!("{name}_{kind}_{ranks}"),
                    cost(name, repeats)?.saturating_sub(overhead) / repeats,
                );
            }
        }
    }
    Ok(figures)
}

pub fn table(figures: &Figures) -> String {
    let part = |(kind, title)| {
        let costs =
            |name| row(name, RANKS.map(|ranks| cell(figures, &format!("{name}_{kind}_{ranks}"))));
        [row(title, RANKS.map(|ranks| ranks.to_string()))]
            .into_iter()
            .chain(NAMES.map(costs))
            .chain([Vec::new()])
    };
    columns(&KINDS.into_iter().flat_map(part).collect::<Vec<_>>())
}
