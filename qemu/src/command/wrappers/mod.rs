//! `moc wrappers`, and the hidden command that its scripts call.

mod folder;
mod mpicc;
mod mpiexec;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use self::folder::{File, MEMBER};
use self::mpicc::{ARCHIVE, Mpicc};
use crate::board::{self, Board, Ucx};
use crate::cleanup::{self, Scratch};
use crate::output::shell_word;
use crate::program::Build;
use crate::program::c::{Compiler, Library};
use crate::voice::say;

/// Each script, and the command that it is.
const SCRIPTS: [(&str, &str); 5] = [
    ("mpicc", "mpicc"),
    ("mpicxx", "mpicxx"),
    ("mpic++", "mpicxx"),
    ("mpiexec", "mpiexec"),
    ("mpirun", "mpiexec"),
];

/// The names under which distributions give pkg-config their default MPI.
const PACKAGES: [&str; 3] = ["mpi.pc", "mpi-c.pc", "mpi-cxx.pc"];

#[derive(Debug, clap::Args)]
#[command(after_help = include_str!("help.txt"))]
pub struct Wrappers {
    /// The folder, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The board that they compile for and run on
    #[arg(long, short, default_value = "host")]
    board: String,
}

impl Wrappers {
    pub fn execute(self) -> Result<()> {
        let board = board::find(&self.board)?;
        ensure!(
            board.name() != Ucx.name(),
            "ucx has no wrappers, since its ranks are started by your own mpiexec: compile with `moc cc --board ucx`"
        );
        let folder: PathBuf = std::path::absolute(&self.folder)?.components().collect();
        let name = text(&folder)?;
        ensure!(
            !name.contains([':', '\n']),
            "PATH cannot hold {name:?}: pick a folder with no colon or line break in its path"
        );
        let compiler = Compiler::new(board)?;
        let names = SCRIPTS.map(|(script, _)| script).into_iter().chain(PACKAGES);
        folder::check(&folder, names.chain([ARCHIVE]))?;

        let mut files = Vec::new();
        if !compiler.is_bare() {
            files.push(File::data(ARCHIVE, archive(board, &compiler)?));
        }
        let (tool, name) = (shell_word(text(&env::current_exe()?)?), shell_word(name));
        files.extend(SCRIPTS.map(|(script, role)| {
            File::script(
                script,
                &format!("exec {tool} wrapped {role} {} {name} -- \"$@\"", board.name()),
            )
        }));
        let package = Mpicc { board, compiler, folder: &folder }.package();
        files.extend(PACKAGES.map(|file| File::text(file, &package)));
        folder::write(&folder, &files)?;

        say(format_args!(
            "wrote mpicc, mpicxx and mpiexec for {}. To use them:\n    export PATH={name}:\"$PATH\"",
            board.name()
        ));
        warn_of_neighbour(&folder);
        Ok(())
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}

/// The library, for the build systems that run the system's compiler themselves.
fn archive(board: &'static dyn Board, compiler: &Compiler) -> Result<Vec<u8>> {
    let scratch = Scratch::new()?;
    let library = Library::build(compiler, &Build::new(board), scratch.path())?;
    fs::rename(library.object(), scratch.path().join(MEMBER))?;
    // Only the tool's own links wrap the C library.
    let mut objcopy = Command::new("objcopy");
    objcopy.args(["--wildcard", "--localize-symbol=__wrap_*", MEMBER]);
    cleanup::text(objcopy.current_dir(scratch.path()))?;
    cleanup::text(Command::new("ar").args(["rcsD", ARCHIVE, MEMBER]).current_dir(scratch.path()))?;
    Ok(fs::read(scratch.path().join(ARCHIVE))?)
}

/// CMake takes the parent of `mpiexec`'s folder for a prefix, and looks there before `PATH`.
fn warn_of_neighbour(folder: &Path) {
    let own = fs::canonicalize(folder.join("mpicc")).ok();
    let places = ["bin/mpicc", "sbin/mpicc", "mpicc"].map(|place| folder.with_file_name(place));
    let first = places.iter().find(|place| place.is_file());
    if let Some(other) = first.filter(|place| fs::canonicalize(place).ok() != own) {
        say(format_args!(
            "CMake will prefer {}: for CMake, pick a folder that is called bin",
            other.display()
        ));
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Role {
    Mpicc,
    Mpicxx,
    Mpiexec,
}

#[derive(Debug, clap::Args)]
pub struct Wrapped {
    role: Role,
    board: String,
    folder: PathBuf,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

impl Wrapped {
    pub fn execute(self) -> Result<()> {
        let board = board::find(&self.board)?;
        let compiler = match self.role {
            Role::Mpicc => Compiler::new(board)?,
            Role::Mpicxx => Compiler::new(board)?.for_cxx()?,
            Role::Mpiexec => return mpiexec::execute(board, &self.arguments),
        };
        Mpicc { board, compiler, folder: &self.folder }.execute(self.arguments)
    }
}
