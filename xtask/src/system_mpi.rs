//! The system's own MPI libraries, which MOC is compared with.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_moc::cleanup::{self, Scratch};
use cargo_moc::os;
use cargo_moc::setup::{self, Need};

/// Each run's limit in seconds, far above what it needs.
pub const TIMEOUT: &str = "120";

const FINDS_HEADER: &[&str] = &["-E", "-include", "mpi.h", "-xc", "/dev/null"];

const PRINTS_RANK: &str = r#"#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d\n", rank);
    return MPI_Finalize();
}
"#;

pub struct SystemMpi {
    name: &'static str,
    /// Its compiler. The launcher comes with that.
    pub need: Need,
    launcher: &'static str,
    /// Has the launcher use shared memory alone, pin nothing and keep the time limit.
    tune: fn(&mut Command),
    /// The same, but for TCP on the loopback alone.
    tune_for_tcp: fn(&mut Command),
}

pub const MPICH: SystemMpi = SystemMpi {
    name: "MPICH",
    need: Need::new(&["mpicc.mpich"], &["mpich", "libmpich-dev"])
        .passing(FINDS_HEADER)
        .claiming_defaults(),
    launcher: "mpiexec.mpich",
    tune: |command| {
        command.env("UCX_TLS", "sm,self").env("MPIEXEC_TIMEOUT", TIMEOUT);
    },
    tune_for_tcp: |command| {
        command.args(["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]);
        command.envs([("UCX_TLS", "tcp,self"), ("UCX_NET_DEVICES", "lo")]);
        command.env("MPIR_CVAR_NOLOCAL", "1").env("MPIEXEC_TIMEOUT", TIMEOUT);
    },
};

pub const OPEN_MPI: SystemMpi = SystemMpi {
    name: "Open MPI",
    need: Need::new(
        &["mpicc.openmpi"],
        &["openmpi-bin", "openmpi-common", "libopenmpi-dev", "libopenmpi3|libopenmpi40"],
    )
    .passing(FINDS_HEADER)
    .claiming_defaults(),
    launcher: "mpiexec.openmpi",
    tune: |command| tune_open_mpi(command, "self,vader"),
    tune_for_tcp: |command| {
        tune_open_mpi(command, "self,tcp");
        command.args(["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"]);
    },
};

/// It counts cores where the others count processors, and would yield when it waits.
fn tune_open_mpi(command: &mut Command, transports: &str) {
    command.args(["--timeout", TIMEOUT, "--bind-to", "none", "--use-hwthread-cpus"]);
    command.args(["--mca", "pml", "ob1", "--mca", "btl", transports]);
    command.args(os::is_root().then_some("--allow-run-as-root"));
}

impl SystemMpi {
    /// Gets it if it is missing, and makes sure that it works.
    pub fn prepare(&self) -> Result<()> {
        setup::ensure(&[self.need], &[])?;
        let scratch = Scratch::new()?;
        let (source, program) = (scratch.path().join("rank.c"), scratch.path().join("rank"));
        fs::write(&source, PRINTS_RANK)?;
        let tried = cleanup::text(self.compiler().arg(source).arg("-o").arg(&program))
            .and_then(|_| judge(&cleanup::text(&mut self.launcher(2, &program))?));
        tried.with_context(|| {
            format!("this system's {} is broken, so MOC cannot be compared with it", self.name)
        })
    }

    pub fn compiler(&self) -> Command {
        Command::new(self.need.name())
    }

    pub fn launcher(&self, ranks: usize, program: &Path) -> Command {
        self.tuned_launcher(self.tune, ranks, program)
    }

    pub fn launcher_by_tcp(&self, ranks: usize, program: &Path) -> Command {
        self.tuned_launcher(self.tune_for_tcp, ranks, program)
    }

    fn tuned_launcher(&self, tune: fn(&mut Command), ranks: usize, program: &Path) -> Command {
        let mut command = Command::new(self.launcher);
        tune(&mut command);
        command.args(["-n", &ranks.to_string()]).arg(program);
        command
    }
}

/// A launcher that does not go with its library starts two worlds of one, and says nothing.
fn judge(printed: &str) -> Result<()> {
    let mut ranks: Vec<_> = printed.split_whitespace().collect();
    ranks.sort_unstable();
    ensure!(ranks != ["0", "0"], "it starts every process as rank 0");
    ensure!(ranks == ["0", "1"], "two processes that print their ranks gave {printed:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_that_makes_everyone_rank_0_is_broken() {
        assert!(judge("1\n0\n").is_ok());
        assert_eq!(judge("0\n0\n").unwrap_err().to_string(), "it starts every process as rank 0");
    }
}
