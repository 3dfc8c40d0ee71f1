//! Links one image for each rank.
//!
//! The runtime puts a script `moc.x` on the linker's path. The script is given the symbols
//! `MOC_RANK`, `MOC_RANKS`, `MOC_WINDOW` and `MOC_LOADED`, and includes `launch.x` among its constants. For each
//! of its memories it defines three symbols, which decide whether the image fits:
//! `_moc_memory_start`, `_moc_memory_needed` and `_moc_memory_end`, and perhaps the same for `flash`.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{fs, iter, thread};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};

use super::build::{Compiled, Part};
use super::loadable::{self, Place};
use super::settings::Settings;
use crate::board::{Board, Image, Loadable, Options, STORE, image_name};
use crate::{cleanup, toolchain};

/// Brings in the MPI library's code for parked cores, which nothing else refers to.
const SPAWNING: [&str; 2] = ["--wrap=moc_rt_command_line", "--wrap=moc_rt_exit"];

/// A program, and which of those of `a : b` it is.
type Numbered<'a> = (usize, &'a Compiled);

/// What a run consists of.
pub struct Linked {
    /// One for each rank.
    pub images: Vec<Image>,
    pub loadable: Vec<Loadable>,
    /// The bytes of a window if the programs have to be told, or else 0.
    pub window: u32,
}

impl Linked {
    /// Every image, with its rank and whether it is a loadable one.
    pub fn all(&self) -> impl Iterator<Item = (usize, &Image, bool)> {
        let first = self.images.iter().enumerate().map(|(rank, image)| (rank, image, false));
        first.chain(self.loadable.iter().map(|later| (later.rank, &later.image, true)))
    }
}

/// Links a run's parts. New files are put in `folder`.
pub fn link(
    parts: &[Part<Compiled>],
    board: &dyn Board,
    options: &Options,
    folder: &Path,
) -> Result<Linked> {
    // A window's length places what follows it, so all get the longest that any needs.
    let mut window = 0;
    for part in parts.iter().filter(|_| parts.len() > 1 || options.loadable.is_some()) {
        match Settings::read(&part.program) {
            Err(_) if options.may_hide_settings => {}
            settings => window = window.max(settings?.window),
        }
    }
    let numbered = parts.iter().enumerate();
    let programs = numbered.flat_map(|(at, part)| iter::repeat_n((at, &part.program), part.ranks));
    let parked = parts.first().map(|part| &part.program).filter(|_| options.parked != 0);
    let spare = parked.into_iter().flat_map(|program| iter::repeat_n((0, program), options.parked));
    let programs: Vec<_> = programs.chain(spare).enumerate().collect();
    let (arguments, ranks) = (&options.arguments, programs.len());
    let store = options.loadable.as_ref().map(|_| Vec::new());
    let universe = parked.map(|program| (ranks - options.parked, &*program.name));
    let mut linker = Linker { board, arguments, folder, ranks, window, store, universe };

    let mut loadable = Vec::new();
    let later = parts.iter().filter(|part| part.ranks == 0).zip(options.loadable.iter().flatten());
    for (index, (part, &rank)) in later.enumerate() {
        let image = linker.link((0, &part.program), rank, Some(index))?;
        loadable.push(loadable::make(image, index, Place { board, rank, ranks, window })?);
    }
    if let Some(store) = &mut linker.store {
        store.extend(loadable.iter().flat_map(|loadable| &loadable.bytes));
        fs::write(folder.join(STORE), store)?;
    }

    let share = programs.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    let images: Result<_> = thread::scope(|scope| {
        let link_all = |programs: &[(usize, Numbered<'_>)]| -> Vec<_> {
            programs.iter().map(|&(rank, program)| linker.link(program, rank, None)).collect()
        };
        let workers: Vec<_> =
            programs.chunks(share).map(|share| scope.spawn(move || link_all(share))).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("linking does not panic"))
            .collect()
    });
    Ok(Linked { images: images?, loadable, window })
}

struct Linker<'a> {
    board: &'a dyn Board,
    arguments: &'a [String],
    folder: &'a Path,
    ranks: usize,
    window: u32,
    /// The loadable images that a program gets, in a run that may load any.
    store: Option<Vec<u8>>,
    /// In a run with parked cores, how many ranks come before them, and their program's name.
    universe: Option<(usize, &'a str)>,
}

impl Linker<'_> {
    /// `loaded` is the index of an image that rank 0 is to load.
    fn link(
        &self,
        (number, program): Numbered<'_>,
        rank: usize,
        loaded: Option<usize>,
    ) -> Result<Image> {
        let (name, board) = (program.name.clone(), self.board.name());
        let arguments = program.arguments.clone();
        if self.board.triple().is_none() || rank == 0 && self.board.linux_side().is_some() {
            return Ok(Image { name, arguments, file: program.file.clone(), number });
        }
        let file =
            self.folder.join(loaded.map_or(image_name(rank), |index| format!("image-{index}.elf")));
        let scripts = file.with_extension("");
        fs::create_dir_all(&scripts)?;
        fs::write(scripts.join("launch.x"), self.launch_script((number, program)))?;
        let mut linker = Command::new(toolchain::get()?.linker());
        linker
            .current_dir(scripts)
            .args(["-flavor", "gnu", "--gc-sections", "--threads=1", "--nmagic"])
            .arg(format!("--defsym=MOC_RANK={rank}"))
            .arg(format!("--defsym=MOC_RANKS={}", self.ranks))
            .arg(format!("--defsym=MOC_WINDOW={}", self.window))
            .arg(format!("--defsym=MOC_LOADED={}", u8::from(loaded.is_some())))
            .arg(&program.file)
            .args(&program.linker_arguments)
            .args(self.universe.iter().flat_map(|_| SPAWNING))
            .args(["-T", "moc.x", "-o"])
            .arg(&file);
        let linked = cleanup::text(&mut linker);
        // An image that is too large fails in many ways. Its symbols tell by how much.
        if linked.is_err() {
            cleanup::output(linker.arg("--noinhibit-exec"))?;
        }
        for (memory, needs, has) in fs::read(&file).map_or(Vec::new(), |image| memories(&image)) {
            ensure!(
                needs <= has,
                "{name} does not fit in the {memory} of rank {rank} on {board}: it needs {needs} KiB, and there are {has} KiB"
            );
        }
        linked.with_context(|| format!("{name} does not link for {board}"))?;
        Ok(Image { name, arguments, file, number })
    }

    /// The data that `moc_board::linked` reads. Arguments are written as numbers, so they stay text.
    fn launch_script(&self, (number, program): Numbered<'_>) -> String {
        let words = iter::once(program.name.as_bytes())
            .chain(program.arguments.iter().map(|word| word.as_encoded_bytes()))
            .chain(self.arguments.iter().map(String::as_bytes));
        let command_line: Vec<u8> =
            words.flat_map(|word| word.iter().copied().chain([0])).collect();
        let mut script = format!(
            ". = ALIGN(4);\n_moc_launch = .;\nLONG(MOC_RANK) LONG(MOC_RANKS) LONG({}) LONG(MOC_WINDOW) LONG({}) LONG({number})\n",
            command_line.len(),
            self.store.as_ref().map_or(0, |store| store.len() + 1)
        );
        for (symbol, bytes) in
            [("arguments", &command_line[..]), ("images", self.store.as_deref().unwrap_or(&[]))]
        {
            let _ = writeln!(script, "_moc_{symbol} = .;");
            for byte in bytes {
                let _ = writeln!(script, "BYTE({byte})");
            }
        }
        if let Some((world, name)) = self.universe {
            let _ =
                writeln!(script, ". = ALIGN(4);\n_moc_world = .;\nLONG({world})\n_moc_parked = .;");
            script.extend(name.bytes().chain([0]).map(|byte| format!("BYTE({byte})\n")));
        }
        script + ". = ALIGN(8);\n"
    }
}

/// Each memory's name, with the KiB that the image needs and the KiB that there are.
fn memories(image: &[u8]) -> Vec<(&'static str, u64, u64)> {
    let Ok(file) = object::File::parse(image) else { return Vec::new() };
    let addresses = if file.is_64() { u64::MAX } else { u32::MAX.into() };
    let measure = |memory| {
        let mark = |mark| Some(file.symbol_by_name(&format!("_moc_{memory}_{mark}"))?.address());
        let from_start = |to| Some(mark(to)?.wrapping_sub(mark("start")?) & addresses);
        Some((memory, from_start("needed")?.div_ceil(1024), from_start("end")? / 1024))
    };
    ["memory", "flash"].into_iter().filter_map(measure).collect()
}
