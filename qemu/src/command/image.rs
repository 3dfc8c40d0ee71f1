//! `moc image`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::project::Project;
use crate::cleanup::Scratch;
use crate::output;
use crate::program::Program;
use crate::voice::say;

const IMAGE: output::Kind = output::Kind { name: "a loadable image", starts: &[b"MOCI"] };

#[derive(Debug, clap::Args)]
pub struct Images {
    /// The board [default: the package's own, or else host]
    #[arg(long, short)]
    board: Option<String>,

    /// The folder to write to. Each file is called PROGRAM-RANK.moci
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,

    /// An example's name, or a Cargo package, that lists its `programs` and its `images`
    #[arg(default_value = ".")]
    program: PathBuf,

    /// The programs' arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

impl Images {
    pub fn execute(self) -> Result<()> {
        const LACKING: &str =
            "the package has to list its `programs` and its `images` under [package.metadata.moc]";
        let package = Program::find(&self.program)?;
        ensure!(package.listed()?.is_some(), LACKING);
        let project = Project::new(&package, self.board.as_deref(), None)?;
        let board = project.board;
        ensure!(
            !board.is_one_process(),
            "{} can load only the images of its own run",
            board.name()
        );
        ensure!(project.loadable.as_ref().is_some_and(|ranks| !ranks.is_empty()), LACKING);
        output::make_folder(&self.out)?;
        for image in project.link(self.arguments, &Scratch::new()?)?.loadable {
            let path = self.out.join(format!("{}-{}.moci", image.image.name, image.rank));
            output::check(&path, &IMAGE)?;
            output::write(&path, |file| Ok(file.write_all(&image.bytes)?))?;
            say(format_args!("wrote {} ({} bytes)", path.display(), image.bytes.len()));
        }
        Ok(())
    }
}
