//! The flash that the C library takes of a few programs for a Cortex-M33, as CMake builds it for size.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_moc::setup;

use super::figures::Figures;
use super::table::{cell, columns, row};
use crate::commands::{CMAKE, build_folder, cmake};

const TARGET: &str = "thumbv8m.main-none-eabi";

/// The parts of `bench/size/c/image.c` that are given whole, and those that add to `basic`.
const WHOLE: [(&str, &str); 2] =
    [("moc_start alone", "start"), ("with channels and calls, both ends of each", "basic")];
const ADDED: [(&str, &str); 9] = [
    ("+ select", "select"),
    ("+ latest values", "values"),
    ("+ frames", "frames"),
    ("+ long channels", "long_channels"),
    ("+ long calls", "long_calls"),
    ("+ streams", "streams"),
    ("+ logs", "logs"),
    ("+ crash reports", "crashes"),
    ("+ MPI_Send and MPI_Recv", "mpi"),
];

/// What only MPI's calls may link, as it appears in a symbol.
const OF_MPI: [&str; 4] = ["moc_kernel4send", "moc_kernel4recv", "moc_mpi4comm", "4core3fmt"];

/// The sections that hold every text of one length.
const POOLS: [&str; 3] = [".rodata.cst8", ".rodata.cst16", ".rodata.cst32"];

/// The name and the bytes of each section of the library's that a linker's map has in flash.
fn sections(map: &str) -> Result<Vec<(&str, u64)>> {
    let (_, kept) = map.split_once("Linker script and memory map").context("it is no map")?;
    let words: Vec<_> = kept.split_whitespace().collect();
    let is_in_flash =
        |name: &str| [".text", ".rodata", ".data"].iter().any(|it| name.starts_with(it));
    let ours = words.windows(4).filter(|it| is_in_flash(it[0]) && it[3].ends_with("(moc_mpi.o)"));
    ours.map(|it| Ok((it[0], u64::from_str_radix(it[2].trim_start_matches("0x"), 16)?))).collect()
}

pub fn measure(root: &Path) -> Result<Figures> {
    setup::ensure(&CMAKE, &[TARGET])?;
    let build = build_folder(root)?.join("cmake/footprint");
    cmake(&root.join("bench/size/c"), &build, &[])?;
    let figure = |(_, part): (&str, &str)| {
        let map = fs::read_to_string(build.join(format!("{part}.map")))?;
        let sections = sections(&map)?;
        let has_mpi = sections.iter().any(|(name, _)| OF_MPI.iter().any(|it| name.contains(it)));
        ensure!(has_mpi == (part == "mpi"), "the C image {part} links MPI's code: {has_mpi}");
        let has_pool = sections.iter().any(|(name, _)| POOLS.contains(name));
        ensure!(has_mpi || !has_pool, "the C image {part} links a pool of unrelated constants");
        Ok((key(part), sections.iter().map(|section| section.1).sum()))
    };
    WHOLE.into_iter().chain(ADDED).map(figure).collect()
}

fn key(part: &str) -> String {
    format!("c_{part}_flash_bytes")
}

pub fn table(figures: &Figures) -> String {
    let added = |part| Some(figures.get(&key(part))?.saturating_sub(*figures.get(&key("basic"))?));
    let mut rows = vec![row("bytes of MOC in a C program, Cortex-M33, s", ["flash".to_owned()])];
    rows.extend(WHOLE.map(|(title, part)| row(title, [cell(figures, &key(part))])));
    rows.extend(ADDED.map(|(title, part)| row(title, added(part).map(|it| it.to_string()))));
    columns(&rows)
}
