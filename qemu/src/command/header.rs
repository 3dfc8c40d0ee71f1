//! `moc header`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cleanup::Scratch;
use crate::program::Program;
use crate::{board, header, output};

#[derive(Debug, clap::Args)]
#[command(after_help = include_str!("../header/help.txt"))]
pub struct Header {
    /// An example's name, or a Cargo package that depends on moc-services
    #[arg(default_value = ".")]
    package: PathBuf,

    /// The board that a program is built for [default: the package's own, or else host]
    #[arg(long, short)]
    board: Option<String>,

    /// What every type's and function's name starts with
    #[arg(long, value_parser = prefix)]
    prefix: Option<String>,

    /// Where to write the header [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn prefix(text: &str) -> Result<String, &'static str> {
    let is_name = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter == '_' || letter.is_ascii_alphanumeric());
    is_name.then(|| text.to_owned()).ok_or("it is not the start of a name in C")
}

impl Header {
    pub fn execute(self) -> Result<()> {
        let program = Program::find(&self.package)?;
        let Program::Rust(package) = &program else {
            bail!("{} is not a Cargo package", self.package.display())
        };
        let board =
            board::find(self.board.as_deref().or(program.default_board()?).unwrap_or("host"))?;
        self.out.iter().try_for_each(|path| output::check(path, &header::FILE))?;
        let scratch = Scratch::new()?;
        let (name, files) = package.describe(board, scratch.path())?;
        let text = header::make(name, self.prefix.as_deref().unwrap_or(""), &files)?;
        match self.out {
            Some(path) => output::write(&path, |file| Ok(file.write_all(text.as_bytes())?)),
            None => Ok(io::stdout().write_all(text.as_bytes())?),
        }
    }
}
