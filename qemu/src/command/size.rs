//! `moc size`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::dev::Words;
use super::project::Project;
use super::run::Named;
use crate::cleanup::Scratch;
use crate::columns;
use crate::program::{Footprint, Package, Program};

/// Each figure's heading, and its name in JSON.
const FIGURES: [(&str, &str); 5] = [
    ("flash", "flash_bytes"),
    ("of it MOC", "moc_flash_bytes"),
    ("RAM", "ram_bytes"),
    ("of it MOC", "moc_ram_bytes"),
    ("of that shared", "shared_ram_bytes"),
];

#[derive(Debug, clap::Args)]
#[command(after_help = "\
MOC's share is the symbols of its crates, the runtime's included, and the shared memory. Inlined code
counts for the function that it ends up in, and unnamed constants such as text count as the program's.
An image's flash leaves out the loadable images that it carries.

The shared memory has room for as many ranks as the configuration allows, whatever -n says: 3 for
Services<3>. A C program allows the most that the board can run, and so do the programs beside it.")]
pub struct Size {
    /// An example's name, a Cargo package or a C file [default: the current package, or else
    /// MOC's own measured images]
    project: Option<PathBuf>,

    /// A bare-metal board [default: the package's own]
    #[arg(long, short)]
    board: Option<String>,

    /// How many ranks to link for [default: the package's own, or else 2]
    #[arg(long, short = 'n')]
    ranks: Option<usize>,

    #[arg(skip)]
    further: Vec<Named>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Size {
    /// With the programs that follow its colons.
    pub fn beside(self, further: Vec<Named>) -> Self {
        Self { further, ..self }
    }

    pub fn execute(self) -> Result<()> {
        let is_named = self.project.is_some()
            || self.board.is_some()
            || self.ranks.is_some()
            || !self.further.is_empty();
        let here = Path::new("Cargo.toml");
        if !(is_named || here.exists() && Package::read(here)?.is_project()) {
            return Words::new(self.json.then_some("--json")).forward("size");
        }
        let program = Program::find(self.project.as_deref().unwrap_or(".".as_ref()))?;
        let project = Project::beside(&program, self.board.as_deref(), self.ranks, &self.further)?;
        let board = project.board;
        ensure!(
            board.triple().is_some(),
            "the programs of {} have no flash: pick a bare-metal board with --board",
            board.name()
        );
        let scratch = Scratch::new()?;
        let linked = project.link(Vec::new(), &scratch)?;
        let store: usize = linked.loadable.iter().map(|image| image.bytes.len()).sum();

        let (mut rows, mut objects) = (Vec::new(), Vec::new());
        // Linux's rank is a process.
        for (rank, image, is_loaded) in linked.all().skip(board.linux_side().iter().count()) {
            let Footprint { all, moc, window } = Footprint::read(image)?;
            // The loadable images have rows of their own.
            let flash = all.flash - if is_loaded { 0 } else { store as u64 };
            let figures = [flash, moc.flash, all.ram, moc.ram, window];
            let name = image.name.clone() + if is_loaded { " (loadable)" } else { "" };
            rows.push([&[rank.to_string(), name][..], &figures.map(|it| it.to_string())].concat());
            let mut object = json!({"rank": rank, "image": image.name, "loadable": is_loaded});
            FIGURES.iter().zip(figures).for_each(|((_, key), bytes)| object[key] = bytes.into());
            objects.push(object);
        }
        let headings = [&["rank", "image"][..], &FIGURES.map(|(heading, _)| heading)].concat();
        let text = match self.json {
            true => format!("{:#}\n", Value::from(objects)),
            false => format!(
                "bytes on {}, with no stack or heap\n{}",
                board.name(),
                columns::table(&headings, &[1], rows.into_iter())
            ),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}
