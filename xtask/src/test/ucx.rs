//! The board `ucx`: under the tool, under two `mpiexec`s, and across network namespaces.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use cargo_moc::board::{self, Ucx};
use cargo_moc::cleanup::{self, Scratch};
use cargo_moc::os;
use cargo_moc::picture::Picture;
use cargo_moc::setup::Need;
use cargo_moc::voice::say;

use crate::commands::{moc, succeed};
use crate::system_mpi::{MPICH, OPEN_MPI};

pub const NEEDS: [Need; 3] = [MPICH.need, OPEN_MPI.need, Need::new(&["ip"], &["iproute2"])];

/// Each run's limit in seconds, far above what it needs.
const TIMEOUT: &str = "300";

const UNSHARE: [&str; 4] = ["--user", "--map-root-user", "--mount", "--net"];

/// MPICH's launcher, kept to this machine.
const HYDRA: &str = "mpiexec.mpich -launcher fork -hosts 127.0.0.1 -iface lo";

/// Between them they have futures, a handler that sends, supervision and spawn.
const EXAMPLES: [&str; 4] = ["-n3 async-tasks", "interrupt-send", "spawn", "motor"];

const SETTINGS: [&str; 10] = [
    "UCX_TCP_RX_SEG_SIZE=128k",
    "UCX_TCP_RX_SEG_SIZE=1m",
    "UCX_TCP_TX_SEG_SIZE=8k",
    "UCX_TCP_TX_SEG_SIZE=512k",
    "UCX_TCP_CONN_NB=n",
    "UCX_SYSV_ERROR_HANDLING=n",
    "UCX_DEBUG_SIGNO=SIGHUP",
    "UCX_ERROR_SIGNALS=SIGSEGV",
    "UCX_LOG_FILE=/dev/null",
    "UCX_WARN_UNUSED_ENV_VARS=y",
];

/// Programs for `mpiexec`, and the folders of their runs.
struct Rig<'a> {
    root: &'a Path,
    scratch: Scratch,
}

pub fn check(root: &Path) -> Result<()> {
    board::set_up(&[&Ucx], &NEEDS)?;
    let rig = Rig { root, scratch: Scratch::new()? };
    for program in ["conformance", "network", "edges"] {
        succeed(moc().args(["build", "--board=ucx", program, "--out"]).arg(rig.file(program)))?;
    }
    let job = root.join("tests/programs/src/bin/network/job.c");
    succeed(moc().args(["cc", "--board=ucx", "-o"]).args([rig.file("job"), job]))?;
    rig.under_the_tool()?;
    rig.under_launchers()?;
    rig.with_single_settings()?;
    rig.set_up_badly()?;
    match cleanup::text(rig.on_machines("plain", 2)?.arg("true")) {
        Ok(_) => rig.across_namespaces(),
        Err(why) => {
            say(format_args!("skipped the tests of a network: no namespaces can be made: {why:#}"));
            Ok(())
        }
    }
}

/// Runs a command that has to succeed, and gives what it printed.
fn passes(what: &str, command: &mut Command) -> Result<String> {
    let printed =
        cleanup::text(command).map_err(|error| error.context(format!("{what} failed")))?;
    say(format_args!("ok: {what}"));
    Ok(printed)
}

fn is_refused(cause: &str, command: &mut Command) -> Result<()> {
    let output = cleanup::output(command)?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(!output.status.success() && said.contains(cause), "{cause:?} is not in {said:?}");
    say(format_args!("ok: refused with \"{cause}\""));
    Ok(())
}

/// Runs `job.c`, whose ranks have to print these programs and machines, each with its lowest rank.
fn places(what: &str, command: &mut Command, expected: &[(usize, &str, usize)]) -> Result<()> {
    let printed = passes(what, command)?;
    // Whether a rank of several machines is exposed is up to the user.
    let is_spread = expected.iter().any(|&(.., first)| first != 0);
    let printed = if is_spread { printed.replace(", exposed", "") } else { printed };
    let mut lines = Vec::from_iter(printed.lines());
    lines.sort_unstable();
    let line = |(rank, (program, name, first))| {
        format!("{rank}: program {program} on {name} with {first}")
    };
    let expected = Vec::from_iter(expected.iter().copied().enumerate().map(line));
    ensure!(lines == expected, "{what} printed {lines:?}, not {expected:?}");
    Ok(())
}

fn host_name() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/hostname")?.trim().into())
}

fn tool(words: &str) -> Command {
    let mut command = moc();
    command.args(["run", "--board=ucx", "--timeout", TIMEOUT]).args(words.split(' '));
    command.env_remove("UCX_TLS");
    command
}

/// A command that is ended in time, and whose ranks find UCX and keep to the loopback.
fn limited(words: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", TIMEOUT]).args(words.split(' ')).stdin(Stdio::null());
    command.envs(Ucx::environment()).env("UCX_NET_DEVICES", "lo").env_remove("UCX_TLS");
    command
}

fn hydra(ranks: usize) -> Command {
    limited(&format!("{HYDRA} -n {ranks}"))
}

fn open_mpi(ranks: usize) -> Command {
    let mut command = limited("mpiexec.openmpi --oversubscribe --bind-to none");
    command.args(["--mca", "oob_tcp_if_include", "lo"]);
    command.args(os::is_root().then_some("--allow-run-as-root")).arg("-n").arg(ranks.to_string());
    command
}

impl Rig<'_> {
    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// An empty folder, in place of the last one.
    fn folder(&self) -> Result<PathBuf> {
        let folder = self.file("markers");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// Has the tool run some checks of the program `network`.
    fn network(&self, ranks: &str, checks: &str) -> Result<Command> {
        let mut command = tool(ranks);
        command.arg(self.file("network")).args(["--", checks]).arg(self.folder()?);
        Ok(command)
    }

    /// The launcher starts one rank, and is told of two more.
    fn two_programs(&self, name: &str, mut launcher: Command) -> Result<()> {
        let (job, host) = (&self.file("job"), &*host_name()?);
        launcher.arg(job).args([":", "-n", "2"]).arg(job);
        let expected = [0, 1, 1].map(|program| (program, host, 0));
        places(&format!("two programs in C under {name}"), &mut launcher, &expected)
    }

    fn under_the_tool(&self) -> Result<()> {
        let runs = ["-n4 conformance", "-n3 runtime", "runtime -- reboot", "-n3 restart"];
        for transport in ["sm", "tcp"] {
            let run = |words: &str, folder: Option<PathBuf>| {
                let what = format!("{words}, by {transport}");
                passes(&what, tool(words).args(folder).env("UCX_TLS", transport))
            };
            runs.into_iter().try_for_each(|words| run(words, None).map(drop))?;
            run("-n3 network -- promises", Some(self.folder()?))?;
            run("-n3 --restart network -- killed", Some(self.folder()?))?;
            let mut command = self.network("-n3", "stopped")?;
            passes(
                &format!("a stopped sender, by {transport}"),
                command.env("UCX_TLS", transport),
            )?;
        }
        passes(
            "handlers that have interrupted the allocator",
            &mut self.network("-n2", "handlers")?,
        )?;
        self.two_programs("the tool", tool("-n1"))?;
        for words in EXAMPLES {
            passes(words, tool(words).env("UCX_TLS", "tcp"))?;
        }
        let family = self.root.join("tests/mpi/spawn/family.c");
        passes("MPI_Comm_spawn", tool("-n2 --universe=5").arg(family))?;
        let sources = ["finalize.c", "main.c"].map(|name| self.root.join("tests/mpi").join(name));
        passes("freed receives in MPI_Finalize", tool("-n4").args(sources).env("UCX_TLS", "tcp"))?;
        for test in ["window_data.c", "window_locks.c", "window_objects.c"] {
            let sources = [test, "main.c"].map(|name| self.root.join("tests/mpi").join(name));
            passes(test, tool("-n3 --cflags=-DNETWORK").args(sources))?;
        }
        let sources = ["requests.c", "main.c"].map(|name| self.root.join("tests/mpi").join(name));
        succeed(moc().args(["cc", "--board=ucx", "-o"]).arg(self.file("in-c")).args(sources))?;
        passes("requests in C", tool("-n3").arg(self.file("in-c"))).map(drop)
    }

    fn under_launchers(&self) -> Result<()> {
        for (name, launcher) in [("MPICH", hydra as fn(_) -> _), ("Open MPI", open_mpi)] {
            let (name, mut command) = (format!("the mpiexec of {name}"), launcher(3));
            command.arg(moc().get_program()).arg("log").arg(self.file("conformance"));
            let printed = passes(&format!("conformance under {name}"), &mut command)?;
            ensure!(printed.contains("checks passed on 3 ranks"), "it printed {printed:?}");
            self.two_programs(&name, launcher(1))?;

            let what = format!("a plain exit under {name}");
            let printed = passes(&what, launcher(2).arg(self.file("network")).arg("exit"))?;
            ensure!(printed.trim() == "[5]", "it printed {printed:?}");
            for code in [0, 7] {
                let output =
                    cleanup::output(launcher(3).arg(self.file("job")).arg(code.to_string()))?;
                let [printed, said] =
                    [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
                let is_heard =
                    printed.contains("last words") && said.contains("MPI_Abort was called");
                ensure!(is_heard && output.status.code() == Some(code), "an abort gave {output:?}");
                say(format_args!("ok: an abort with {code} under {name}"));
            }
        }
        is_refused("cannot reboot", hydra(2).arg(self.file("network")).arg("reboot"))
    }

    /// Each variable that a rank has a default for is set alone, and for one rank alone.
    fn with_single_settings(&self) -> Result<()> {
        let (job, host) = (&self.file("job"), &*host_name()?);
        for setting in SETTINGS {
            let mut command = hydra(1);
            command.arg(job).args([":", "-n", "1", "env", setting]).arg(job).env("UCX_TLS", "tcp");
            places(setting, &mut command, &[(0, host, 0), (1, host, 0)])?;
        }
        Ok(())
    }

    fn set_up_badly(&self) -> Result<()> {
        let program = &self.file("conformance");
        let with = |name, value| {
            let mut command = hydra(2);
            command.arg(program).env(name, value);
            command
        };
        is_refused("cannot load UCX", &mut with("MOC_UCX_LIBRARY", "libucp.so.missing"))?;
        is_refused("finds no device", with("UCX_NET_DEVICES", "missing0").env("UCX_TLS", "tcp"))?;
        is_refused("not 1 to 1000000 seconds", &mut with("MOC_UCX_PATIENCE", "soon"))?;
        let second = [":", "-n", "1", "-env", "MOC_UCX_PATIENCE", "7"];
        is_refused("has MOC_UCX_PATIENCE=", hydra(1).arg(program).args(second).arg(program))?;
        let mut command = with("UCX_TCP_TX_SEG_SIZE", "64k");
        is_refused("is more than UCX_TCP_RX_SEG_SIZE", command.env("UCX_TCP_RX_SEG_SIZE", "8k"))?;
        is_refused("MOC runs at most 32", hydra(33).arg(program))?;
        is_refused("has no launcher", limited("env").arg(program))
    }

    /// Starts ranks of the program that is added, two in each of up to 4 namespaces.
    fn on_machines(&self, links: &str, ranks: usize) -> Result<Command> {
        let mut command = limited("unshare");
        command.args(UNSHARE).arg(self.root.join("tests/programs/src/bin/network/namespaces"));
        command.env("HUB", self.file("hub")).env("UCX_NET_DEVICES", "eth0");
        command.arg(links).arg(self.folder()?).args(HYDRA.split(' '));
        command.args(["-n", &ranks.to_string(), "--"]);
        Ok(command)
    }

    fn across_namespaces(&self) -> Result<()> {
        let (network, markers) = (&self.file("network"), &self.file("markers"));
        let hub = self.root.join("tests/programs/src/bin/network/hub.c");
        succeed(Command::new("cc").args(["-Wall", "-Werror", "-o"]).args([self.file("hub"), hub]))?;
        let mut command = self.on_machines("plain", 8)?;
        passes("conformance in 4 namespaces", command.arg(self.file("conformance")))?;
        let mut command = self.on_machines("slow", 8)?;
        passes("services on slow links", command.arg(network).arg("promises").arg(markers))?;
        let mut command = self.on_machines("cut", 8)?;
        command.env("MOC_UCX_PATIENCE", "8");
        passes("a partition", command.arg(network).arg("cut").arg(markers))?;
        self.the_demo_gives_the_same_pixels()?;
        self.with_no_devices_named()?;

        // Nothing else sends on the loopback of a new namespace.
        for (transports, expected) in [("all", 0..20), ("tcp", 100..150)] {
            let mut command = limited("unshare");
            let script = "mount -t sysfs sysfs /sys && ip link set lo up && exec \"$@\"";
            command.args(UNSHARE).args(["sh", "-c", script, "sh"]).args(HYDRA.split(' '));
            command.args(["-n", "2"]).arg(network).arg("packets").env("UCX_TLS", transports);
            let packets: u32 = cleanup::text(&mut command)?.trim().parse()?;
            let finding = format!("100 messages take {packets} packets with UCX_TLS={transports}");
            ensure!(expected.contains(&packets), "{finding}");
            say(format_args!("ok: {finding}"));
        }
        Ok(())
    }

    fn with_no_devices_named(&self) -> Result<()> {
        let job = |ranks| -> Result<Command> {
            let mut command = self.on_machines("plain", ranks)?;
            command.arg(self.file("job")).env_remove("UCX_NET_DEVICES");
            Ok(command)
        };
        places("one machine keeps to its loopback", &mut job(2)?, &[(0, "m0", 0); 2])?;
        let on = |[a, b]: [_; 2]| [(0, a, 0), (0, a, 0), (0, b, 2), (0, b, 2)];
        places("two machines", &mut job(4)?, &on(["m0", "m1"]))?;
        let host = &*host_name()?;
        places("two containers", job(4)?.env("SHARES_IPC", "1"), &on([host; 2]))
    }

    fn the_demo_gives_the_same_pixels(&self) -> Result<()> {
        let (picture, input, output) = (Picture::generated(), self.file("in"), self.file("out"));
        fs::write(&input, &picture.pixels)?;
        File::create(&output)?;
        // The launcher would drop input that comes faster than rank 0 reads it.
        let script = format!("exec \"$0\" {} {} <\"$1\" >>\"$2\"", picture.width, picture.height);
        let mut command = self.on_machines("slow", 8)?;
        command.args(["sh", "-c", &script]).arg(self.file("edges")).args([&input, &output]);
        passes("the demo's filter on slow links", &mut command)?;
        ensure!(fs::read(output)? == picture.edges().pixels, "the demo's pixels differ");
        Ok(())
    }
}
