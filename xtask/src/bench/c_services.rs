//! What the services cost through `moc.h`, over a `moc_hal`, at both levels of optimisation.

use std::path::Path;

use anyhow::Result;
use cargo_moc::program::c::{self, Compiler};
use cargo_moc::program::{Part, Program};
use cargo_moc::{board, setup};

use super::figures::{Figures, Heard, counted_job};
use super::ordinary::ORDERS;
use super::table::{cell, columns, row};
use crate::commands::{CMAKE, build_folder, cmake};

const BOARD: &str = "virt-rv32";
const LEVELS: [&str; 2] = ["s", "3"];

/// The jobs of `bench/instructions/c/side.c`.
const JOBS: [(&str, &str); 9] = [
    ("a channel, 8 B", "channel_8"),
    ("a call and its reply, 8 B each", "call_8"),
    ("a latest value, 4 B", "latest_4"),
    ("a frame, 1,920 B", "frame_1920"),
    ("a long channel, 24 B", "long_24"),
    ("40,000 B, in pieces of 1,024", "long_40000"),
    ("a long call of those, and its reply", "long_call_40000"),
    ("a stream that waits, 8 B", "stream_8"),
    ("a log record, 12 B", "log_12"),
];

pub fn measure(root: &Path) -> Result<Figures> {
    let (board, source) = (board::find(BOARD)?, root.join("bench/instructions/c"));
    let [generator, make, _] = CMAKE;
    setup::ensure(&[generator, make, Compiler::need(board)?], board.triple().as_slice())?;
    let compiler = Compiler::new(board)?;
    let flags = compiler.options().into_iter().filter_map(|option| option.into_string().ok());
    // CMake splits these at spaces, and adds the headers' folder itself.
    let flags = flags.filter(|flag| !flag.starts_with("-I")).collect::<Vec<_>>().join(" ");
    let mut figures = Figures::new();
    for level in LEVELS {
        let build = build_folder(root)?.join(format!("cmake/services-{level}"));
        let options = [
            &format!("-DCMAKE_C_COMPILER={}", compiler.program().display()),
            &format!("-DCMAKE_C_FLAGS={flags}"),
            &format!("-DMOC_OPT_LEVEL={level}"),
        ];
        cmake(&source, &build, &options.map(String::as_str))?;
        let files = vec![source.join("main.c"), build.join("rank0.o"), build.join("rank1.o")];
        let program = Program::C(c::Program::Sources { files, options: Vec::new() });
        let mut heard = Heard::default();
        counted_job(BOARD)?.run(&[Part { program, ranks: 1 }], &mut heard)?;
        let costs = heard.figures()?.into_iter();
        figures.extend(costs.map(|(name, cost)| (format!("c_{level}_{name}"), cost)));
    }
    Ok(figures)
}

pub fn table(figures: &Figures) -> String {
    let heading = "services through C, both ends; message there / receiver waiting";
    let mut rows = vec![row(heading, LEVELS.map(String::from))];
    rows.extend(JOBS.map(|(title, job)| {
        let both = |level| {
            let keys = ORDERS.iter().map(|order| format!("c_{level}_{job}_{order}"));
            let cells = keys.filter(|key| figures.contains_key(key)).map(|key| cell(figures, &key));
            cells.collect::<Vec<_>>().join(" / ")
        };
        row(title, LEVELS.map(both))
    }));
    columns(&rows)
}
