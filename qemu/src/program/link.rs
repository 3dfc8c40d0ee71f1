//! Links one image for each rank.
//!
//! A board's crate puts a script `moc.x` on the linker's path. The script is given the symbols
//! `MOC_RANK` and `MOC_RANKS`, and includes `launch.x` among its constants. If it defines
//! `_moc_memory_start`, `_moc_memory_needed` and `_moc_memory_end`, they decide whether the image
//! fits; otherwise its `MEMORY` regions do.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, iter, thread};

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSymbol};

use super::Compiled;
use crate::board::Target;
use crate::cleanup;
use crate::run::Job;
use crate::setup::toolchain;

/// The name of a rank's bare-metal image within its run's folder.
pub fn image_name(rank: usize) -> String {
    format!("rank-{rank}.elf")
}

/// Gives each rank's image, in order. New ones are put in `folder`.
pub fn link(compiled: &Compiled, job: &Job, folder: &Path) -> Result<Vec<PathBuf>> {
    if let Target::Hosted = job.board.target() {
        return Ok(vec![compiled.file.clone(); job.ranks]);
    }
    let words = iter::once(&compiled.name).chain(&job.arguments);
    let command_line: Vec<u8> = words.flat_map(|word| word.bytes().chain([0])).collect();
    fs::write(folder.join("launch.x"), launch_script(&command_line))?;
    let ranks: Vec<_> = (0..job.ranks).collect();
    let share = job.ranks.div_ceil(thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        let link_all = |ranks: &[usize]| -> Vec<_> {
            ranks.iter().map(|&rank| link_rank(compiled, job, folder, rank)).collect()
        };
        let workers: Vec<_> =
            ranks.chunks(share).map(|ranks| scope.spawn(move || link_all(ranks))).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("linking does not panic"))
            .collect()
    })
}

/// The data that `moc_board::linked` reads. Arguments are written as numbers, so they stay text.
fn launch_script(command_line: &[u8]) -> String {
    let mut script = format!(
        ". = ALIGN(4);\n_moc_launch = .;\nLONG(MOC_RANK) LONG(MOC_RANKS) LONG({})\n_moc_arguments = .;\n",
        command_line.len()
    );
    for byte in command_line {
        let _ = writeln!(script, "BYTE({byte})");
    }
    script + ". = ALIGN(8);\n"
}

fn link_rank(compiled: &Compiled, job: &Job, folder: &Path, rank: usize) -> Result<PathBuf> {
    let image = folder.join(image_name(rank));
    let mut linker = Command::new(toolchain::get()?.linker());
    linker
        .current_dir(folder)
        .args(["-flavor", "gnu", "--gc-sections", "--threads=1", "--nmagic"])
        .arg(format!("--defsym=MOC_RANK={rank}"))
        .arg(format!("--defsym=MOC_RANKS={}", job.ranks))
        .arg(&compiled.file)
        .args(&compiled.linker_arguments)
        .args(["-T", "moc.x", "-o"])
        .arg(&image);
    let output = cleanup::output(&mut linker)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let (name, board) = (&compiled.name, job.board.name());
    let misfit = format!("{name} does not fit in the memory of rank {rank} on {board}");
    if let Some((_, rest)) = complaint.rsplit_once("will not fit in ") {
        bail!("{misfit}: {}", rest.lines().next().unwrap_or_default());
    }
    let beyond_reach = ["out of range", "exceeds available address space"];
    ensure!(
        !beyond_reach.iter().any(|words| complaint.contains(words)),
        "{misfit}: it is larger than the address space"
    );
    ensure!(output.status.success(), "{name} does not link for {board}:\n{}", complaint.trim_end());
    if let Some([start, needed, end]) = memory_marks(&image)? {
        let (needs, has) = (needed.wrapping_sub(start).div_ceil(1024), (end - start) / 1024);
        ensure!(needs <= has, "{misfit}: it needs {needs} KiB, and there are {has} KiB");
    }
    Ok(image)
}

fn memory_marks(image: &Path) -> Result<Option<[u64; 3]>> {
    let bytes = fs::read(image)?;
    let file = object::File::parse(&*bytes).context("the linker's output is not an ELF file")?;
    let mark = |name| file.symbol_by_name(name).map(|symbol| symbol.address());
    let marks = || {
        Some([mark("_moc_memory_start")?, mark("_moc_memory_needed")?, mark("_moc_memory_end")?])
    };
    Ok(marks())
}
