//! The code and RAM of two images for rv32imac, built for size.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use serde_json::Value;

use super::Figures;
use super::table::{cell, columns};
use crate::program::cargo_for;
use crate::{board, cleanup, setup, sources};

pub fn measure(root: &Path) -> Result<Figures> {
    let board = board::find("virt-rv32")?;
    setup::boards(&[board])?;
    let mut cargo = cargo_for(board, "build")?;
    cargo.args(["--quiet", "--release", "--bins", "--message-format=json-render-diagnostics"]);
    let output = cleanup::output(
        cargo.current_dir(root.join("tests/size")).envs(sources::build_settings(root)?),
    )?;
    ensure!(
        output.status.success(),
        "the images do not build:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let mut figures = Figures::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let Some(path) = message["executable"].as_str() else { continue };
        let image = fs::read(path)?;
        let image = object::File::parse(&*image)?;
        let sections = |kinds: &[SectionKind]| -> u64 {
            let counted = |section: &object::Section<'_, '_>| {
                kinds.contains(&section.kind()) && section.name() != Ok(".eh_frame")
            };
            image.sections().filter(counted).map(|section| section.size()).sum()
        };
        let shared =
            image.symbol_by_name("SHARED").context("an image has no shared memory")?.size();
        let private = sections(&[SectionKind::Data, SectionKind::UninitializedData]) - shared;
        let code =
            sections(&[SectionKind::Text, SectionKind::ReadOnlyData, SectionKind::ReadOnlyString]);
        let (prefix, pair) = if message["target"]["name"] == "minimal" {
            ("min", "pair")
        } else {
            ("full", "full_pair")
        };
        figures.extend([
            (format!("{prefix}_code_bytes"), code),
            (format!("{prefix}_private_ram_bytes"), private),
            (format!("{prefix}_shared_ram_bytes"), shared),
            (format!("{pair}_ram_bytes"), shared + 2 * private),
        ]);
    }
    Ok(figures)
}

pub fn table(figures: &Figures) -> String {
    let row = |title: &str, prefix: &str, pair: &str| {
        let keys =
            ["code", "private_ram", "shared_ram"].map(|kind| format!("{prefix}_{kind}_bytes"));
        let cells =
            keys.into_iter().chain([format!("{pair}_ram_bytes")]).map(|key| cell(figures, &key));
        [title.to_owned()].into_iter().chain(cells).collect()
    };
    let text = |cells: [&str; 5]| cells.map(String::from).to_vec();
    columns(&[
        text(["bytes, rv32imac, two ranks", "code", "private RAM, each", "shared RAM", "all RAM"]),
        row("start, send, receive; Small", "min", "pair"),
        row("every kind of call; Standard", "full", "full_pair"),
        text(["RPMsg-Lite 5.4, measured once", "2258", "420", "2208", "3048"]),
        text(["OpenAMP 1.10, measured once", "5356", "620", "", ""]),
    ])
}
