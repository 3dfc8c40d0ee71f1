//! Each board's C compiler.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::board::Board;
use crate::setup::{self, Need};
use crate::{cleanup, sources};

const HOST: [Need; 2] =
    [Need::program("cc", &["gcc"]), Need::program("/usr/include/stdio.h", &["libc6-dev"])];

const RISCV: [Need; 2] = [
    Need::program("riscv64-unknown-elf-gcc", &["gcc-riscv64-unknown-elf"]),
    Need::program(
        "/usr/lib/picolibc/riscv64-unknown-elf/lib/release",
        &["picolibc-riscv64-unknown-elf"],
    ),
];

#[derive(Clone)]
pub struct Compiler {
    pub(super) board: &'static dyn Board,
    /// The architecture and ABI of a bare-metal board.
    machine: Option<[&'static str; 2]>,
    /// The library's table sizes, unless the environment names others.
    pub(super) preset: &'static str,
    /// The folder of the crate `moc-mpi`.
    pub(super) folder: PathBuf,
}

impl Compiler {
    /// Installs the compiler and its C library if they are missing.
    pub fn new(board: &'static dyn Board) -> Result<Self> {
        let (machine, preset) = match board.name() {
            "host" => (None, "large"),
            "virt-rv32" => (Some(["rv32imac", "ilp32"]), "large"),
            "sifive-u" => (Some(["rv64imac", "lp64"]), "small"),
            other => bail!("C programs run on host, virt-rv32 and sifive-u, not on {other}"),
        };
        setup::ensure(if machine.is_some() { &RISCV } else { &HOST }, &[])?;
        Ok(Self { board, machine, preset, folder: sources::mpi()?.2 })
    }

    pub fn is_bare(&self) -> bool {
        self.machine.is_some()
    }

    /// The compiler, with the options for the board and for `mpi.h`.
    pub fn command(&self) -> Command {
        let mut command = Command::new(if self.is_bare() { RISCV[0].what } else { HOST[0].what });
        if let Some([architecture, abi]) = self.machine {
            command.args([format!("-march={architecture}"), format!("-mabi={abi}")]);
            command.args([
                "-mcmodel=medany",
                "--specs=picolibc.specs",
                "-ffunction-sections",
                "-fdata-sections",
            ]);
            // The start-up code has `clock_gettime`, which picolibc declares only if told so.
            command.args(["-D_POSIX_TIMERS=1", "-D_POSIX_MONOTONIC_CLOCK=1"]);
        }
        command.arg("-I").arg(self.folder.join("include"));
        command
    }

    /// The C library and the compiler's own, for a bare-metal link.
    pub(super) fn libraries(&self) -> Result<Vec<OsString>> {
        let Some([architecture, abi]) = self.machine else { return Ok(Vec::new()) };
        let output = cleanup::output(self.command().arg("-print-libgcc-file-name"))?;
        ensure!(output.status.success(), "{} does not run", RISCV[0].what);
        let libc = Path::new(RISCV[1].what).join(architecture).join(abi).join("libc.a");
        Ok(vec![libc.into(), String::from_utf8(output.stdout)?.trim_end().into()])
    }
}
