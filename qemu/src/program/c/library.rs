//! The MPI library with a board's runtime, ready to link.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;

use super::compiler::Compiler;
use crate::program::build::{Build, Compiled, cargo_for};
use crate::{cargo, cleanup, sources};

/// The functions that `mpi/runtime` and the library stand in front of.
const WRAPPED: [&str; 11] = [
    "main",
    "abort",
    "__assert_func",
    "fflush",
    "fdopen",
    "fclose",
    "fseek",
    "fseeko",
    "ftell",
    "ftello",
    "mktemp",
];

pub struct Library {
    compiler: Compiler,
    object: PathBuf,
    /// What a bare-metal program is linked with.
    arguments: Vec<OsString>,
}

impl Library {
    /// Builds it, and keeps its files in `folder`.
    pub fn build(compiler: &Compiler, build: &Build, folder: &Path) -> Result<Self> {
        let object = std::path::absolute(folder.join("moc-mpi.o"))?;
        let mut arguments = build_object(compiler, build, &object)?;
        arguments.push(object.clone().into());
        if compiler.is_bare() {
            for name in ["start", "files", "turn"] {
                let (made, mut command) =
                    (folder.join(format!("moc-{name}.o")), compiler.command());
                let source = compiler.folder.join(format!("runtime/{name}.c"));
                command.args(["-Os", "-c"]).arg(source).arg("-o").arg(&made);
                ensure!(
                    cleanup::status(&mut command)?.success(),
                    "the C start-up code does not compile"
                );
                arguments.push(made.into());
            }
            arguments.extend(compiler.libraries(folder)?);
            arguments.extend(WRAPPED.map(|name| format!("--wrap={name}").into()));
            arguments.push("--defsym=MOC_WANTS_HEAP=1".into());
        } else {
            // Rust's own symbols would clash with those of any other Rust code in the program.
            let mut objcopy = Command::new("objcopy");
            cleanup::text(
                objcopy.arg("@exports.objcopy").arg(&object).current_dir(&compiler.folder),
            )?;
        }
        Ok(Self { compiler: compiler.clone(), object, arguments })
    }

    /// The compiler, about to make a program from `arguments`.
    pub fn link_command(&self, arguments: &[OsString]) -> Command {
        let mut command = self.compiler.command();
        if self.compiler.is_bare() {
            command.args(arguments);
        } else {
            // It comes first, so that `-shared` or `-pie` overrides it.
            command.arg("-no-pie").args(arguments).args(["-x", "none"]).arg(&self.object);
            // The library's references to these are weak, so that it also links with no wrapping.
            let wrapped = ["abort", "__assert_fail"];
            command.args(wrapped.map(|name| format!("-Wl,--wrap={name},--undefined={name}")));
        }
        command.args(self.compiler.link_options());
        command
    }

    /// The library as one relocatable object.
    pub fn object(&self) -> &Path {
        &self.object
    }

    /// The program that [`link_command`](Self::link_command) left in `file`.
    pub fn program(&self, name: String, file: &Path) -> Compiled {
        let (kernel, linker_arguments) = (self.object.clone(), self.arguments.clone());
        Compiled { name, file: file.to_owned(), kernel, linker_arguments, arguments: Vec::new() }
    }
}

/// Writes the library as one object, and gives the options that find its linker scripts.
fn build_object(compiler: &Compiler, build: &Build, object: &Path) -> Result<Vec<OsString>> {
    let (package, options, _) = sources::mpi()?;
    let mut cargo = cargo_for(build.board, "rustc")?;
    cargo.args(cargo::QUIET_RELEASE).args(build.listener());
    cargo.args(["--lib", "--crate-type=staticlib"]).args(options);
    cargo.current_dir(&package).envs(sources::build_settings(&package)?);
    let settings = build.settings.iter().map(|(name, value)| (*name, value.to_string()));
    let settings = settings.chain([("MOC_MPI_PRESET", compiler.preset.to_owned())]);
    let mut settings: BTreeMap<_, _> =
        settings.map(|(name, value)| (OsString::from(name), OsString::from(value))).collect();
    let is_setting = |name: &OsString| name.as_encoded_bytes().starts_with(b"MOC_MPI_");
    settings.extend(env::vars_os().filter(|(name, _)| is_setting(name)));
    cargo.envs(&settings);
    // The kernel chooses what to inline by the profile's level.
    cargo.envs(compiler.is_small().then_some(("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s")));
    // Cargo keeps a build for each list of options, so going back to earlier settings costs nothing.
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&settings);
    cargo.arg("--").arg(format!("-Cmetadata={digest:x}"));
    if build.board.triple().is_some_and(|triple| triple.starts_with("riscv")) {
        // The linker may then shorten a call to one instruction. Rust warns that the feature is unstable.
        cargo.args(["-Ctarget-feature=+relax", "-Awarnings"]);
    }

    // Every build for one target ends in the same file, so they take turns.
    let turn = File::open(package.join("Cargo.toml"))?;
    turn.lock()?;
    let built = cargo::build(&mut cargo, "the MPI library", build.board.name())?;
    let mut files = built.artifacts.iter().rev().flat_map(|artifact| &artifact.filenames);
    let archive = files.find(|file| file.extension() == Some("a"));
    let bytes = fs::read(archive.context("Cargo names no archive of the MPI library")?)?;

    // Link-time optimisation has made one member of all the Rust code. The others are Rust's own
    // copies of functions such as `memcpy` and `floor`, which would displace the C library's.
    let mut members = ArchiveFile::parse(&*bytes)?.members().flatten();
    let own = members.find(|member| member.name().starts_with(b"moc_mpi-"));
    fs::write(object, own.context("the MPI library's archive lacks its code")?.data(&*bytes)?)?;
    Ok(built
        .linked_paths
        .iter()
        .map(|path| OsString::from_iter(["-L".as_ref(), path.as_os_str()]))
        .collect())
}
