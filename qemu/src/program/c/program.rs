//! C or C++ sources, or what `moc cc` made of some.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::{Architecture, Object, ObjectKind};

use super::compiler::Compiler;
use super::foreign;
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
        /// The first word of its command line.
        name: String,
        arguments: Vec<OsString>,
    },
}

fn is_cxx(file: &Path) -> bool {
    file.extension().is_some_and(|end| ["cpp", "cc", "cxx", "C"].iter().any(|known| end == *known))
}

impl Program {
    /// The program at `path`, if that is a C file or was made from some.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if is_cxx(path) || path.extension().is_some_and(|extension| extension == "c") {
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
            (ObjectKind::Relocatable, Architecture::Arm) => "an521",
            (ObjectKind::Executable | ObjectKind::Dynamic, _)
                if elf.section_by_name(".interp").is_some()
                    || elf.section_by_name(".note.ABI-tag").is_some() =>
            {
                if elf.section_by_name(".moc.ucx").is_some() { "ucx" } else { "host" }
            }
            _ => return Ok(None),
        };
        let file = std::path::absolute(path)?;
        Ok(Some(Self::Made { file, board, name: stem(path), arguments: Vec::new() }))
    }

    /// What `mpiexec` starts for a command line: a file of the current folder or else of `PATH`.
    /// It may be a script, or a program such as `valgrind` that starts the real one.
    pub fn command(name: &OsStr, arguments: &[OsString]) -> Result<Self> {
        let (here, shown) = (Path::new(name), name.display());
        let made = Self::read(here).ok().flatten().and_then(|program| program.board());
        let (file, board) = match made {
            Some(board) => (std::path::absolute(here)?, board),
            None => {
                let found = which::which(Path::new(".").join(here)).or_else(|_| which::which(name));
                (found.ok().with_context(|| format!("there is no executable {shown}"))?, "host")
            }
        };
        Ok(Self::Made { file, board, name: shown.to_string(), arguments: arguments.to_vec() })
    }

    /// The board that it was made for.
    pub fn board(&self) -> Option<&'static str> {
        if let Self::Made { board, .. } = self { Some(board) } else { None }
    }

    /// What compiling it takes, if it can be done at all.
    pub(in crate::program) fn need(&self, build: &Build) -> Result<Need> {
        if let Self::Made { file, board, name, .. } = self {
            let wanted = build.board.name();
            ensure!(
                *board == wanted,
                "{name} was made for {board}: make it again with `moc cc --board {wanted}`"
            );
            ensure!(
                !build.trace && !build.stats,
                "--trace and --stats need the C files, not what `moc cc` made of them"
            );
            if *board == "host"
                && let Some(other) = foreign::mpi_in(file)
            {
                bail!(
                    "{name} is linked against another MPI ({other}), so each process would be rank 0: build it again with `moc cc`, or with the `mpicc` of `moc wrappers`"
                );
            }
        }
        Compiler::need(build.board)
    }

    pub(in crate::program) fn compile(&self, build: &Build, folder: &Path) -> Result<Compiled> {
        match self {
            Self::Made { file, board: "host" | "ucx", name, arguments } => Ok(Compiled {
                name: name.clone(),
                file: file.clone(),
                kernel: file.clone(),
                linker_arguments: Vec::new(),
                arguments: arguments.clone(),
            }),
            Self::Made { file, name, arguments, .. } => {
                let library = Library::build(&Compiler::new(build.board)?, build, folder)?;
                Ok(Compiled { arguments: arguments.clone(), ..library.program(name.clone(), file) })
            }
            Self::Sources { files, options } => {
                let mut compiler = Compiler::new(build.board)?;
                if files.iter().any(|file| is_cxx(file)) {
                    compiler = compiler.for_cxx()?;
                }
                let library = Library::build(&compiler, build, folder)?;
                // A name that starts with a dash or an at sign is still a file.
                let named = |file: &PathBuf| match file.as_os_str().as_encoded_bytes() {
                    [b'-' | b'@', ..] => Path::new(".").join(file).into(),
                    _ => file.into(),
                };
                let level = if build.debug { "-g" } else { "-O2" };
                // The C++ compiler would take a C file for C++.
                let input = |file: &PathBuf| match file.extension() == Some("c".as_ref()) {
                    true => vec!["-xc".into(), named(file), "-xnone".into()],
                    false => vec![named(file)],
                };
                let inputs = [level.into()].into_iter().chain(files.iter().flat_map(input));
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
