//! Each board's C compiler.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::stdio;
use crate::board::Board;
use crate::setup::{self, Need};
use crate::{cleanup, sources};

const HOST: Need = Need::new(&["cc"], &["gcc", "libc6-dev"]).passing(&[
    "-E",
    "-include",
    "stdio.h",
    "-xc",
    "/dev/null",
]);

/// The C++ compiler of `host`.
pub const CXX: Need =
    Need::new(&["c++"], &["g++"]).passing(&["-E", "-include", "cstddef", "-xc++", "/dev/null"]);

const RISCV: Need = Need::new(
    &["riscv64-unknown-elf-gcc", "riscv64-elf-gcc", "riscv-none-elf-gcc"],
    &["gcc-riscv64-unknown-elf", "picolibc-riscv64-unknown-elf"],
)
.passing(WITH_PICOLIBC);

/// The compiler for Cortex-M.
pub const ARM: Need =
    Need::new(&["arm-none-eabi-gcc"], &["gcc-arm-none-eabi", "picolibc-arm-none-eabi"])
        .passing(WITH_PICOLIBC);

/// A cross compiler succeeds with these if it has its C library.
const WITH_PICOLIBC: &[&str] =
    &["--specs=picolibc.specs", "-E", "-include", "picolibc.h", "-xc", "/dev/null"];

/// The options for the core of a bare-metal board.
type Machine = [&'static str; 3];

#[derive(Clone)]
pub struct Compiler {
    program: PathBuf,
    machine: Option<Machine>,
    /// The library's table sizes, unless the environment names others.
    pub(super) preset: &'static str,
    /// The folder of the crate `moc-mpi`.
    pub(super) folder: PathBuf,
}

fn describe(board: &dyn Board) -> Result<(Need, Option<Machine>, &'static str)> {
    Ok(match board.name() {
        "host" | "ucx" => (HOST, None, "large"),
        "virt-rv32" => {
            (RISCV, Some(["-march=rv32imac", "-mabi=ilp32", "-mcmodel=medany"]), "large")
        }
        "sifive-u" => (RISCV, Some(["-march=rv64imac", "-mabi=lp64", "-mcmodel=medany"]), "small"),
        "an521" => (ARM, Some(["-mcpu=cortex-m33+nodsp", "-mthumb", "-mfloat-abi=soft"]), "small"),
        other => {
            bail!("C programs run on host, ucx, virt-rv32, sifive-u and an521, not on {other}")
        }
    })
}

impl Compiler {
    /// The compiler and the C library of `board`.
    pub fn need(board: &dyn Board) -> Result<Need> {
        Ok(describe(board)?.0)
    }

    /// Gets those, and the Rust target, if they are missing.
    pub fn new(board: &dyn Board) -> Result<Self> {
        let (need, machine, preset) = describe(board)?;
        setup::ensure(&[need], board.triple().as_slice())?;
        Ok(Self { program: need.program(), machine, preset, folder: sources::mpi()?.2 })
    }

    /// The same for C++, which it also gets if that is missing.
    pub fn for_cxx(self) -> Result<Self> {
        ensure!(!self.is_bare(), "C++ programs run only on host: bare metal has no C++ library");
        setup::ensure(&[CXX], &[])?;
        Ok(Self { program: CXX.program(), ..self })
    }

    pub fn is_bare(&self) -> bool {
        self.machine.is_some()
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The folder of `mpi.h`.
    pub fn headers(&self) -> PathBuf {
        self.folder.join("include")
    }

    /// The options for the board and for `mpi.h`.
    pub fn options(&self) -> Vec<OsString> {
        let mut options = Vec::new();
        if let Some(machine) = self.machine {
            let fixed = [
                "--specs=picolibc.specs",
                "-ffunction-sections",
                "-fdata-sections",
                // The start-up code has `clock_gettime`, which picolibc declares only if told so.
                "-D_POSIX_TIMERS=1",
                "-D_POSIX_MONOTONIC_CLOCK=1",
            ];
            options.extend(machine.into_iter().chain(fixed).map(OsString::from));
        }
        options.push(OsString::from_iter(["-I".as_ref(), self.headers().as_os_str()]));
        options
    }

    /// The options that end a link. On `host`, the library goes before them.
    pub fn link_options(&self) -> &'static [&'static str] {
        match self.is_bare() {
            true => &["-r", "-T/dev/null", "-Wl,--no-gc-sections"],
            false => &["-Wl,--gc-sections", "-pthread", "-lm", "-ldl"],
        }
    }

    /// The compiler, with its [`options`](Self::options).
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.options());
        command
    }

    /// Whether the board's cores have little memory.
    pub(super) fn is_small(&self) -> bool {
        self.preset == "small"
    }

    /// The C library, its semihosting calls and the compiler's library, for a bare-metal link. New
    /// files are put in `folder`.
    pub(super) fn libraries(&self, folder: &Path) -> Result<Vec<OsString>> {
        // Picolibc may come in a second build, for speed.
        let (fast, usual) =
            (self.link_folders(&["--picolibc-buildtype=release"])?, self.link_folders(&[])?);
        let find = |folders: &[PathBuf], name| {
            let mut files = folders.iter().chain(&usual).map(|folder| folder.join(name));
            let found = files.find(|file| file.is_file());
            found.with_context(|| format!("{} has no {name}", self.program.display()))
        };
        let mut libraries = match self.is_small() {
            true => stdio::extract(&find(&[], "libc.a")?, folder)?,
            false => Vec::new(),
        };
        for name in ["libc.a", "libsemihost.a", "libgcc.a"] {
            libraries.push(find(&fast, name)?.into());
        }
        Ok(libraries)
    }

    /// Where the compiler would have its linker look for libraries.
    fn link_folders(&self, options: &[&str]) -> Result<Vec<PathBuf>> {
        let plan =
            cleanup::output(self.command().args(options).args(["-###", "-xc", "/dev/null"]))?;
        let plan = String::from_utf8_lossy(&plan.stderr);
        let words = plan.lines().filter(|line| line.starts_with(' ')).filter_map(shlex::split);
        Ok(words
            .flatten()
            .filter_map(|word| Some(Path::new(word.strip_prefix("-L")?).into()))
            .collect())
    }
}
