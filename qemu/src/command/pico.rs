//! `moc pico`.
//!
//! A UF2 file holds both ranks. For the Pico it has the boot stage for a W25Q flash. For the Pico 2
//! it has the `IMAGE_DEF` block that the boot ROM looks for, is unsigned, and is meant for a flash
//! with no partition table. If both emulated cores fall asleep for good, `emulate` succeeds when
//! the LED is on.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, process, thread};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use moc_pico_emulator::{Chip, Debugger, End, Flash};

use super::seconds::seconds;
use crate::cleanup::Scratch;
use crate::ending::Failure;
use crate::program::{self, Build, Part, Program};
use crate::voice::say;
use crate::{board, output};

const UF2: output::Kind = output::Kind { name: "a UF2 file", starts: &[b"UF2\n"] };

#[derive(Debug, clap::Subcommand)]
pub enum Pico {
    /// Write a program for both cores as a UF2 file, to copy to a Pico
    Uf2(Uf2),
    /// Run any flash image in the emulator, with semihosting for its console and its exit
    Emulate(Emulate),
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Model {
    /// The Pico
    Rp2040,
    /// The Pico 2
    Rp2350,
}

impl Model {
    fn chip(self) -> Chip {
        match self {
            Self::Rp2040 => Chip::Rp2040,
            Self::Rp2350 => Chip::Rp2350,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Uf2 {
    /// The board that the file is for [default: the package's own, or else rp2040]
    #[arg(long, short)]
    board: Option<Model>,

    /// The file to write [default: the program's name with .uf2]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// How many ranks to run [default: the package's own for that board, or else 2]
    #[arg(long, short = 'n')]
    ranks: Option<usize>,

    /// An example's name, or the path of a Cargo package
    #[arg(default_value = ".")]
    program: PathBuf,

    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct Emulate {
    /// The board to emulate
    #[arg(long, short, default_value = "rp2040")]
    board: Model,

    /// Serve no semihosting, as on a bare board
    #[arg(long)]
    no_debugger: bool,

    /// End the run if it lasts longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Wait to be stopped once the cores are asleep for good, as QEMU does
    #[arg(long, hide = true)]
    stay: bool,

    /// ELF or UF2 files, which together make the image
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

impl Pico {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Uf2(command) => command.execute(),
            Self::Emulate(command) => command.execute(),
        }
    }
}

fn flash(chip: Chip, files: &[PathBuf]) -> Result<Flash> {
    let mut flash = Flash::new(chip);
    for file in files {
        let mut load = || flash.load(&fs::read(file)?);
        load().with_context(|| format!("cannot load {}", file.display()))?;
    }
    Ok(flash)
}

impl Uf2 {
    fn execute(self) -> Result<()> {
        let program = Program::find(&self.program)?;
        let asked = program.default_board()?;
        let own = asked.and_then(|name| Model::from_str(name, false).ok());
        let chip = self.board.or(own).unwrap_or(Model::Rp2040).chip();
        let board = board::find(chip.board())?;
        let own_ranks = program.default_ranks()?.filter(|_| own.is_some());
        let mut parts = program.parts(self.ranks, own_ranks)?;
        board::check_ranks(board, Part::total(&parts))?;
        let loadable = program.add_images(board, &mut parts)?;
        self.out.as_deref().map(|out| output::check(out, &UF2)).transpose()?;
        let (built, linked) = (Scratch::new()?, Scratch::new()?);
        let compiled = program::compile(&parts, &Build::new(board), built.path())?;
        let options = board::Options { arguments: self.arguments, loadable, ..Default::default() };
        let images = program::link(&compiled, board, &options, linked.path())?.images;
        let files: Vec<_> = images.iter().map(|image| image.file.clone()).collect();
        let uf2 = flash(chip, &files)?.to_uf2();
        let out = self.out.unwrap_or_else(|| format!("{}.uf2", images[0].name).into());
        output::check(&out, &UF2)?;
        output::write(&out, |file| Ok(file.write_all(&uf2)?))?;
        say(format_args!(
            "wrote {}: copy it to a {} that was plugged in with BOOTSEL held",
            out.display(),
            chip.product()
        ));
        Ok(())
    }
}

impl Emulate {
    fn execute(self) -> Result<()> {
        let flash = flash(self.board.chip(), &self.files)?;
        if let Some(limit) = self.timeout {
            // The emulator has nothing to clean up, and may be waiting for input.
            thread::spawn(move || {
                thread::sleep(limit);
                say(format_args!("timed out after {} s", limit.as_secs_f64()));
                process::exit(124)
            });
        }
        let debugger = Debugger { input: &mut io::stdin(), output: &mut io::stdout() };
        match moc_pico_emulator::run(&flash, (!self.no_debugger).then_some(debugger))? {
            End::Exited(0) => {}
            End::Exited(status) => {
                bail!(Failure {
                    status,
                    sentence: format!("the image exited with status {status}")
                })
            }
            End::Asleep { .. } if self.stay => loop {
                thread::park();
            },
            End::Asleep { led } => {
                const ASLEEP: &str = "both cores are asleep for good";
                ensure!(led, "{ASLEEP}, and the LED is off");
                say(format_args!("{ASLEEP}, and the LED is on"));
            }
        }
        Ok(())
    }
}
