//! `moc build`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::project::Project;
use super::run::Named;
use crate::board::{Board, Ucx};
use crate::cleanup::Scratch;
use crate::output;
use crate::program::{self, Part, Program};
use crate::voice::say;

const EXECUTABLE: output::Kind = output::Kind { name: "an executable", starts: &[b"\x7fELF"] };

#[derive(Debug, clap::Args)]
pub struct Build {
    /// An example's name, a Cargo package or a C file
    #[arg(default_value = ".")]
    program: PathBuf,

    /// A bare-metal board, or ucx [default: the package's own]
    #[arg(long, short)]
    board: Option<String>,

    /// How many ranks to link for on bare metal [default: the package's own, or else 2]
    #[arg(long, short = 'n')]
    ranks: Option<usize>,

    #[arg(skip)]
    further: Vec<Named>,

    /// The folder for each image's ELF file, or for ucx the executable
    #[arg(long, short, value_name = "DIR|FILE")]
    out: PathBuf,

    /// The arguments that are linked into a bare-metal image
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

impl Build {
    /// With the programs that follow its colons.
    pub fn beside(self, further: Vec<Named>) -> Self {
        Self { further, ..self }
    }

    pub fn execute(self) -> Result<()> {
        let program = Program::find(&self.program)?;
        if self.board.as_deref().or(program.default_board()?) == Some(Ucx.name()) {
            return self.write_executable(program);
        }
        let project = Project::beside(&program, self.board.as_deref(), self.ranks, &self.further)?;
        ensure!(
            project.board.triple().is_some(),
            "only the tool can start the programs of {}: pick a bare-metal board or ucx with --board",
            project.board.name()
        );
        output::make_folder(&self.out)?;
        let scratch = Scratch::new()?;
        let linked = project.link(self.arguments, &scratch)?;
        let files: Vec<_> = linked
            .all()
            .map(|(rank, image, is_loaded)| {
                let ending = if is_loaded { "loadable.elf" } else { "elf" };
                (&image.file, self.out.join(format!("{}-{rank}.{ending}", image.name)))
            })
            .collect();
        for (_, path) in &files {
            output::check(path, &EXECUTABLE)?;
        }
        output::check_distinct(&files.iter().map(|(_, path)| path).collect::<Vec<_>>())?;
        for (made, path) in files {
            output::write(&path, |file| Ok(file.write_all(&fs::read(made)?)?))?;
            say(format_args!("wrote {}", path.display()));
        }
        Ok(())
    }

    fn write_executable(self, program: Program) -> Result<()> {
        ensure!(
            self.further.is_empty(),
            "an executable for ucx holds one program: build each by itself"
        );
        ensure!(
            self.ranks.is_none() && self.arguments.is_empty(),
            "an executable for ucx gets its ranks and its arguments when it is started"
        );
        let parts = [Part { program, ranks: 1 }];
        // An example's name is no file, though an earlier build may have left one of that name.
        if matches!(parts[0].program, Program::C(_)) {
            output::check_distinct(&[&self.program, &self.out])?;
        }
        output::check(&self.out, &EXECUTABLE)?;
        let scratch = Scratch::new()?;
        let built = program::compile(&parts, &program::Build::new(&Ucx), scratch.path())?;
        fs::copy(&built[0].program.file, &self.out)
            .map(drop)
            .with_context(|| format!("cannot write {}", self.out.display()))
    }
}
