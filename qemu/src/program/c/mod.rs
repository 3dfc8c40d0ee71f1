//! C programs that use MPI.
//!
//! For `host` the compiler makes an ordinary executable. For a bare-metal board it makes one
//! relocatable object of the program's own code, which is linked for each rank when it is run.

mod compiler;
mod library;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::{Architecture, Object, ObjectKind};

pub use self::compiler::Compiler;
pub use self::library::Library;
use super::Compiled;
use crate::cleanup;
use crate::run::Job;

#[derive(Debug)]
pub enum Program {
    Sources {
        files: Vec<PathBuf>,
        options: Vec<String>,
    },
    /// What `moc cc` made, and for which board.
    Made {
        file: PathBuf,
        board: &'static str,
    },
}

impl Program {
    /// The program at `path`, if that is a C file or was made from some.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if path.extension().is_some_and(|extension| extension == "c") {
            ensure!(path.is_file(), "there is no file {}", path.display());
            return Ok(Some(Self::Sources { files: vec![path.to_owned()], options: Vec::new() }));
        }
        let Some(bytes) = path.is_file().then(|| fs::read(path)).transpose()? else {
            return Ok(None);
        };
        let Ok(elf) = object::File::parse(&*bytes) else { return Ok(None) };
        let board = match (elf.kind(), elf.architecture()) {
            (ObjectKind::Relocatable, Architecture::Riscv32) => "virt-rv32",
            (ObjectKind::Relocatable, Architecture::Riscv64) => "sifive-u",
            (ObjectKind::Executable | ObjectKind::Dynamic, _)
                if elf.section_by_name(".interp").is_some()
                    || elf.section_by_name(".note.ABI-tag").is_some() =>
            {
                "host"
            }
            _ => return Ok(None),
        };
        Ok(Some(Self::Made { file: std::path::absolute(path)?, board }))
    }

    /// The board that it was made for.
    pub fn board(&self) -> Option<&'static str> {
        if let Self::Made { board, .. } = self { Some(board) } else { None }
    }

    pub(super) fn compile(&self, job: &Job, folder: &Path) -> Result<Compiled> {
        let stem =
            |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        match self {
            Self::Made { file, board } => {
                let (name, wanted) = (stem(file), job.board.name());
                ensure!(
                    *board == wanted,
                    "{name} was made for {board}: make it again with `moc cc --board {wanted}`"
                );
                ensure!(
                    job.trace.is_none() && !job.stats,
                    "--trace and --stats need the C files, not what `moc cc` made of them"
                );
                if wanted == "host" {
                    return Ok(Compiled { name, file: file.clone(), linker_arguments: Vec::new() });
                }
                Ok(Library::build(&Compiler::new(job.board)?, job, folder)?.program(name, file))
            }
            Self::Sources { files, options } => {
                let library = Library::build(&Compiler::new(job.board)?, job, folder)?;
                // A name that starts with a dash or an at sign is still a file.
                let named = |file: &PathBuf| match file.as_os_str().as_encoded_bytes() {
                    [b'-' | b'@', ..] => Path::new(".").join(file).into(),
                    _ => file.into(),
                };
                let level = if job.gdb { "-g" } else { "-O2" };
                let inputs = [level.into()].into_iter().chain(files.iter().map(named));
                let arguments: Vec<OsString> =
                    inputs.chain(options.iter().map(Into::into)).collect();
                let (name, file) = (stem(&files[0]), folder.join("program"));
                let mut command = library.link_command(&arguments);
                let built =
                    cleanup::status(command.arg("-o").arg(&file).stdout(std::io::stderr()))?
                        .success();
                ensure!(built, "{name} does not build for {}", job.board.name());
                Ok(library.program(name, &file))
            }
        }
    }
}

/// Adds the rest of `moc run`'s command line to a C program.
pub fn extend(program: &mut super::Program, more: Vec<PathBuf>, cflags: &[String]) -> Result<()> {
    let super::Program::C(Program::Sources { files, options }) = program else {
        if let Some(extra) = more.first() {
            bail!(
                "only a C file can be followed by more files; to pass {} to the program, put `--` before it",
                extra.display()
            );
        }
        ensure!(cflags.is_empty(), "--cflags is for C files");
        return Ok(());
    };
    if let Some(missing) = more.iter().find(|file| !file.is_file()) {
        bail!("there is no file {}; the program's arguments go after `--`", missing.display());
    }
    files.extend(more);
    for text in cflags {
        options.extend(shlex::split(text).context("--cflags has a quote that is never closed")?);
    }
    Ok(())
}
