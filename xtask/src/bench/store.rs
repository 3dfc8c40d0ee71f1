//! What a small MPI program in C takes of an accelerator core's local store.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};

use super::figures::Figures;
use super::table::{cell, columns, row};
use crate::commands::{build_folder, moc, succeed};

/// Each row's title, its figure, and its sections.
const PARTS: [(&str, &str, &[&str]); 4] = [
    ("code", "c_store_code_bytes", &[".text"]),
    ("constants", "c_store_constant_bytes", &[".rodata"]),
    ("the window", "c_store_window_bytes", &[".moc.window"]),
    ("tables and other statics", "c_store_static_bytes", &[".data", ".bss"]),
];

/// All but the stack and the heap.
const TAKEN: &str = "c_store_taken_bytes";

/// Parts of the symbols of what the program has no use for.
const UNUSED: [&str; 5] =
    ["5inter6launch", "6Caller7combine", "moc_rt_read", "on_exits", "from_utf8"];

pub fn measure(root: &Path) -> Result<Figures> {
    let folder = build_folder(root)?.join("store");
    let mut build = moc();
    build.args(["build", "--board", "sifive-u", "-n", "5", "-o"]).arg(&folder);
    succeed(build.arg(root.join("bench/size/store.c")))?;
    let image = fs::read(folder.join("store-4.elf"))?;
    let image = object::File::parse(&*image)?;

    for name in image.symbols().filter_map(|symbol| symbol.name().ok()) {
        ensure!(!UNUSED.iter().any(|part| name.contains(part)), "store.c links {name}");
    }
    let mark = |name| image.symbol_by_name(name).map(|it| it.address()).context(name);
    let taken = mark("_moc_code_end")? - mark("_moc_memory_start")?;
    let parts = PARTS.map(|(_, key, sections)| {
        let sections = sections.iter().filter_map(|name| image.section_by_name(name));
        (key.to_owned(), sections.map(|section| section.size()).sum())
    });
    Ok(parts.into_iter().chain([(TAKEN.to_owned(), taken)]).collect())
}

pub fn table(figures: &Figures) -> String {
    let mut rows =
        vec![row("MPI_Sendrecv, MPI_Allreduce and printf on sifive-u", ["bytes".into()])];
    rows.extend(PARTS.map(|(title, key, _)| row(title, [cell(figures, key)])));
    rows.push(row("all, in whole pages", [cell(figures, TAKEN)]));
    columns(&rows)
}
