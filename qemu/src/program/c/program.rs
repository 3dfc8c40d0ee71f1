//! C sources, or what `moc cc` made of some.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::{Architecture, Object, ObjectKind};

use super::compiler::Compiler;
use super::library::Library;
use crate::cleanup;
use crate::program::build::{Build, Compiled};
use crate::setup::Need;

#[derive(Clone, Debug)]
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

    /// What compiling it takes, if it can be done at all.
    pub(in crate::program) fn need(&self, build: &Build) -> Result<Need> {
        if let Self::Made { file, board } = self {
            let (name, wanted) = (stem(file), build.board.name());
            ensure!(
                *board == wanted,
                "{name} was made for {board}: make it again with `moc cc --board {wanted}`"
            );
            ensure!(
                !build.trace && !build.stats,
                "--trace and --stats need the C files, not what `moc cc` made of them"
            );
        }
        Compiler::need(build.board)
    }

    pub(in crate::program) fn compile(&self, build: &Build, folder: &Path) -> Result<Compiled> {
        let library = || Library::build(&Compiler::new(build.board)?, build, folder);
        match self {
            Self::Made { file, board: "host" } => {
                let (name, kernel) = (stem(file), file.clone());
                Ok(Compiled { name, file: file.clone(), kernel, linker_arguments: Vec::new() })
            }
            Self::Made { file, .. } => Ok(library()?.program(stem(file), file)),
            Self::Sources { files, options } => {
                let library = library()?;
                // A name that starts with a dash or an at sign is still a file.
                let named = |file: &PathBuf| match file.as_os_str().as_encoded_bytes() {
                    [b'-' | b'@', ..] => Path::new(".").join(file).into(),
                    _ => file.into(),
                };
                let level = if build.debug { "-g" } else { "-O2" };
                let inputs = [level.into()].into_iter().chain(files.iter().map(named));
                let arguments: Vec<OsString> =
                    inputs.chain(options.iter().map(Into::into)).collect();
                let (name, file) = (stem(&files[0]), folder.join("program"));
                let mut command = library.link_command(&arguments);
                let built =
                    cleanup::status(command.arg("-o").arg(&file).stdout(std::io::stderr()))?
                        .success();
                ensure!(built, "{name} does not build for {}", build.board.name());
                Ok(library.program(name, &file))
            }
        }
    }

    /// Adds further files, and options for the compiler. It says whether it has a use for them.
    pub fn extend(&mut self, more: &[PathBuf], cflags: &[String]) -> Result<bool> {
        let Self::Sources { files, options } = self else { return Ok(false) };
        for file in more {
            let name = file.display();
            ensure!(
                file.is_file(),
                "there is no file {name}; the program's arguments go after `--`"
            );
            files.push(file.clone());
        }
        for text in cflags {
            options
                .extend(shlex::split(text).context("--cflags has a quote that is never closed")?);
        }
        Ok(true)
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
