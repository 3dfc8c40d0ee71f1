//! The MPI library with a board's runtime, ready to link.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use serde_json::Value;

use super::Compiler;
use crate::cleanup::{self, Process};
use crate::program::rust::{items, without_kind};
use crate::program::{Compiled, cargo_for};
use crate::run::Job;
use crate::{os, say, setup, sources};

/// A core that has only a local store gives its stack a third of what is left.
const HEAP: &str =
    "--defsym=_moc_heap_size=_moc_stack_size ? 0 : (_moc_memory_end - _moc_code_end) / 48 * 32";

pub struct Library {
    compiler: Compiler,
    /// What a program is linked with.
    arguments: Vec<OsString>,
}

impl Library {
    /// Builds it as `job` wants it, and keeps its files in `folder`.
    pub fn build(compiler: &Compiler, job: &Job, folder: &Path) -> Result<Self> {
        if let crate::board::Target::Bare { triple, .. } = compiler.board.target() {
            setup::ensure(&[], &[triple])?;
        }
        let object = folder.join("moc-mpi.o");
        let mut arguments = build_object(compiler, job, &object)?;
        arguments.push(object.into());
        if compiler.is_bare() {
            let (start, mut command) = (folder.join("moc-start.o"), compiler.command());
            command
                .args(["-O2", "-c"])
                .arg(compiler.folder.join("runtime/start.c"))
                .arg("-o")
                .arg(&start);
            ensure!(
                cleanup::status(&mut command)?.success(),
                "the C start-up code does not compile"
            );
            arguments.push(start.into());
            arguments.extend(compiler.libraries()?);
            // `exit` refers to this weakly, and 64-bit code cannot reach address 0.
            arguments.push("--undefined=__call_exitprocs".into());
            arguments.extend(["--wrap=main", "--wrap=fflush", HEAP].map(Into::into));
        }
        Ok(Self { compiler: compiler.clone(), arguments })
    }

    /// The compiler, about to make a program from `arguments`.
    pub fn link_command(&self, arguments: &[OsString]) -> Command {
        let mut command = self.compiler.command();
        command.args(arguments);
        if self.compiler.is_bare() {
            command.args(["-r", "-T/dev/null", "-Wl,--no-gc-sections"]);
        } else {
            command.args(["-x", "none"]).args(&self.arguments);
            command.args([
                "-no-pie",
                "-Wl,--gc-sections,-T,moc-hosted.x",
                "-pthread",
                "-lm",
                "-ldl",
            ]);
        }
        command
    }

    /// The program that [`link_command`](Self::link_command) left in `file`.
    pub fn program(&self, name: String, file: &Path) -> Compiled {
        Compiled { name, file: file.to_owned(), linker_arguments: self.arguments.clone() }
    }
}

/// Writes the library as one object, and gives the options that find its linker scripts.
fn build_object(compiler: &Compiler, job: &Job, object: &Path) -> Result<Vec<OsString>> {
    let (package, options, _) = sources::mpi()?;
    let mut cargo = cargo_for(compiler.board, "rustc")?;
    cargo.args(["--quiet", "--release", "--message-format=json-render-diagnostics"]);
    cargo.args(["--lib", "--crate-type=staticlib"]).args(options);
    cargo.args(job.trace.is_some().then_some("--features=moc-rt/trace"));
    cargo.args(job.stats.then_some("--features=moc-rt/stats"));
    cargo.current_dir(&package).envs(sources::build_settings(&package)?);
    if std::env::var_os("MOC_MPI_PRESET").is_none() {
        cargo.env("MOC_MPI_PRESET", compiler.preset);
    }
    cargo.arg("--").args((compiler.preset == "small").then_some("-Copt-level=s"));
    cargo.args((!compiler.is_bare()).then_some("-Crelocation-model=static"));

    // Every build for one target ends in the same file, so they take turns.
    let turn = File::open(package.join("Cargo.toml"))?;
    os::lock(&turn)?;
    let board = compiler.board.name();
    let mut process = Process::spawn_group(cargo.stdout(Stdio::piped()))?;
    let (mut archive, mut arguments, mut announced) = (None, Vec::new(), false);
    for line in BufReader::new(process.take_stdout().context("Cargo has no output")?).lines() {
        let Ok(message) = serde_json::from_str::<Value>(&line?) else { continue };
        if message["fresh"] == false && !std::mem::replace(&mut announced, true) {
            say(format_args!("building the MPI library for {board}"));
        }
        let texts = |key| items(&message[key]).filter_map(Value::as_str);
        archive =
            texts("filenames").find(|file| file.ends_with(".a")).map(PathBuf::from).or(archive);
        arguments
            .extend(texts("linked_paths").map(|path| format!("-L{}", without_kind(path)).into()));
    }
    let archive = archive.filter(|_| process.wait().is_ok_and(|status| status.success()));
    let bytes =
        fs::read(archive.with_context(|| format!("the MPI library does not build for {board}"))?)?;

    // Link-time optimisation has made one member of all the Rust code. The others are Rust's own
    // copies of functions such as `memcpy` and `floor`, which would displace the C library's.
    let mut members = ArchiveFile::parse(&*bytes)?.members().flatten();
    let own = members.find(|member| member.name().starts_with(b"moc_mpi-"));
    fs::write(object, own.context("the MPI library's archive lacks its code")?.data(&*bytes)?)?;
    Ok(arguments)
}
