//! From what the user names to one image for each rank. A new kind of program is a variant of
//! [`Program`] and a file here that makes a [`Compiled`].

mod build;
pub mod c;
mod find;
mod footprint;
mod link;
mod loadable;
mod rust;
mod settings;

use std::fs;
use std::path::Path;

use anyhow::Result;

pub use self::build::{Build, Compiled, Part, cargo_for, cargo_for_target};
pub use self::find::Program;
pub use self::footprint::Footprint;
pub use self::link::{Linked, link};
pub use self::rust::Package;
use self::settings::Settings;
use crate::board::{self, Board};

/// Gets what the board and the languages need, and compiles each part into `folder`.
pub fn compile(
    parts: &[Part<Program>],
    build: &Build,
    folder: &Path,
) -> Result<Vec<Part<Compiled>>> {
    let mut needs = Vec::new();
    for part in parts {
        match &part.program {
            Program::Rust(package) => drop(package.binary()?),
            Program::C(program) => needs.push(program.need(build)?),
        }
    }
    board::set_up(&[build.board], &needs)?;

    // C comes last, since its library is built to match a Rust program.
    let mut order: Vec<_> = by_side(parts, build.board).into_iter().enumerate().collect();
    order.sort_by_key(|(_, (_, part))| matches!(part.program, Program::C(_)));
    let (mut build, mut compiled) = (build.clone(), Vec::new());
    for (index, (board, Part { program, ranks })) in order {
        build.board = board;
        let folder = folder.join(index.to_string());
        fs::create_dir(&folder)?;
        build.is_loaded = index > 0 && build.board.is_one_process();
        let made = match program {
            Program::Rust(package) => package.compile(&build, &folder)?,
            Program::C(program) => program.compile(&build, &folder)?,
        };
        if matches!(program, Program::Rust(_)) && !needs.is_empty() && build.settings.is_empty() {
            build.settings = Settings::read(&made)?.for_c;
            build.settings.push(("MOC_BESIDE_RUST", 1));
        }
        compiled.push((index, Part { program: made, ranks }));
    }
    compiled.sort_by_key(|(index, _)| *index);
    Ok(compiled.into_iter().map(|(_, part)| part).collect())
}

/// Each part, with what it is built for. One that has both Linux's rank and others is built twice.
fn by_side<'a>(
    parts: &'a [Part<Program>],
    board: &'static dyn Board,
) -> Vec<(&'static dyn Board, Part<&'a Program>)> {
    let mut sides = Vec::new();
    for (index, &Part { ref program, ranks }) in parts.iter().enumerate() {
        match board.linux_side().filter(|_| index == 0) {
            Some(linux) => {
                sides.push((linux, Part { program, ranks: 1 }));
                sides.extend((ranks > 1).then(|| (board, Part { program, ranks: ranks - 1 })));
            }
            None => sides.push((board, Part { program, ranks })),
        }
    }
    sides
}
