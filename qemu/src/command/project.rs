//! What the commands share that link a project's images and do not run them.

use anyhow::Result;

use super::run::{self, Named};
use crate::board::{self, Board, Options};
use crate::cleanup::Scratch;
use crate::program::{self, Build, Linked, Part, Program};

pub struct Project {
    pub board: &'static dyn Board,
    pub parts: Vec<Part<Program>>,
    /// The rank of each loadable image, if it lists any.
    pub loadable: Option<Vec<usize>>,
}

impl Project {
    /// With the `board` and the `ranks` that were asked for, or else its own.
    pub fn new(program: &Program, board: Option<&str>, ranks: Option<usize>) -> Result<Self> {
        Self::beside(program, board, ranks, &[])
    }

    /// The same, with the `further` programs of `a : b`.
    pub fn beside(
        program: &Program,
        board: Option<&str>,
        ranks: Option<usize>,
        further: &[Named],
    ) -> Result<Self> {
        let (board, mut parts) = run::parts(board, program, ranks, further)?;
        board::check_ranks(board, Part::total(&parts))?;
        let loadable = program.add_images(board, &mut parts)?;
        Ok(Self { board, parts, loadable })
    }

    /// Builds and links it. The images last as long as `scratch`.
    pub fn link(self, arguments: Vec<String>, scratch: &Scratch) -> Result<Linked> {
        let folder = scratch.path();
        let compiled = program::compile(&self.parts, &Build::new(self.board), folder)?;
        let options = Options { arguments, loadable: self.loadable, ..Options::default() };
        program::link(&compiled, self.board, &options, folder)
    }
}
