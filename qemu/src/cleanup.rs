//! Child processes and temporary folders that do not outlive the tool, even on a signal.

use std::fs::DirBuilder;
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{
    SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU,
};

use crate::{environment, os};

/// The signals from outside that end a process unless it handles them.
const ENDING: [i32; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

/// How a child is stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Target {
    /// A process, or the negative of one that leads a group.
    number: i32,
    signal: i32,
}

impl Target {
    fn stop(self) {
        os::signal(self.number, self.signal);
    }
}

struct Leftovers {
    processes: Vec<Target>,
    folders: Vec<PathBuf>,
}

static LEFTOVERS: Mutex<Leftovers> =
    Mutex::new(Leftovers { processes: Vec::new(), folders: Vec::new() });

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on a signal to end removes everything, and then ends the tool as it would have.
pub fn watch_signals() -> Result<()> {
    // A signal that the tool was started deaf to, as under `nohup`, stays ignored.
    let heard: Vec<_> = ENDING.into_iter().filter(|&signal| !os::is_ignored(signal)).collect();
    for &signal in &heard {
        signal_hook::flag::register(signal, Arc::clone(&SIGNALLED))?;
    }
    let mut signals = signal_hook::iterator::Signals::new(heard)?;
    thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // The lock is kept, so nothing new is started.
        let left = leftovers();
        left.processes.iter().for_each(|target| target.stop());
        left.processes.iter().for_each(|target| os::reap(target.number.abs()));
        for folder in &left.folders {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    Ok(())
}

/// Never returns after such a signal: what it did to the children is not an error to report.
pub fn yield_to_signal() {
    while SIGNALLED.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// A child process, which is killed when this is dropped or the thread that started it ends.
#[derive(Debug)]
pub struct Process {
    child: Child,
    target: Target,
}

impl Process {
    /// Starts a process that may use the terminal.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::start(command, 1, SIGKILL)
    }

    /// The same, for one that has its own cleaning up to do.
    pub fn spawn_tidy(command: &mut Command) -> Result<Self> {
        Self::start(command, 1, SIGTERM)
    }

    /// Starts a process, such as a build, whose own children are to end with it.
    pub fn spawn_group(command: &mut Command) -> Result<Self> {
        // The group may hold another run of this tool.
        Self::start(command.process_group(0).stdin(Stdio::null()), -1, SIGTERM)
    }

    fn start(command: &mut Command, sign: i32, signal: i32) -> Result<Self> {
        os::tie_to_this_thread(command);
        environment::apply(command);
        let mut left = leftovers();
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let target = Target { number: sign * child.id().cast_signed(), signal };
        left.processes.push(target);
        Ok(Self { child, target })
    }

    /// Its number.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output, if that was piped.
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    /// Its standard error, if that was piped.
    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr.take()
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        // Its number may be given out again once it is reaped, so it is forgotten in the same step.
        let mut left = leftovers();
        let status = self.child.try_wait()?;
        if status.is_some() {
            left.processes.retain(|&target| target != self.target);
        }
        Ok(status)
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            match self.status()? {
                Some(status) => return Ok(status),
                None => thread::sleep(Duration::from_millis(2)),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.status() {
            self.target.stop();
            let _ = self.wait();
        }
    }
}

/// Runs a command to its end, showing what it prints.
pub fn status(command: &mut Command) -> Result<ExitStatus> {
    Ok(Process::spawn_group(command)?.wait()?)
}

/// Runs a command to its end, collecting what it prints.
pub fn output(command: &mut Command) -> Result<Output> {
    fn read(pipe: Option<impl Read>) -> Vec<u8> {
        let mut bytes = Vec::new();
        // What came before an error is still worth showing.
        let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
        bytes
    }
    let mut process = Process::spawn_group(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let errors = process.take_stderr();
    let errors = thread::spawn(|| read(errors));
    let stdout = read(process.take_stdout());
    Ok(Output { status: process.wait()?, stdout, stderr: errors.join().unwrap_or_default() })
}

/// Runs a command that has to succeed, and gives its standard output.
pub fn text(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = output(command)?;
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display();
    let said = if stderr.is_empty() { &stdout } else { &stderr };
    ensure!(status.success(), "{program} failed:\n{}", String::from_utf8_lossy(said).trim_end());
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

/// While the result lives, libraries make their temporary files in a folder that a signal removes.
pub fn adopt_temporary_files() -> Result<Scratch> {
    static FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);
    // Libraries can be given a folder only once, so later calls make that one again.
    let mut known = FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(folder) = &*known {
        DirBuilder::new().mode(0o700).create(folder)?;
        leftovers().folders.push(folder.clone());
        return Ok(Scratch(folder.clone()));
    }
    let scratch = Scratch::new()?;
    let _ = tempfile::env::override_temp_dir(known.insert(scratch.0.clone()));
    Ok(scratch)
}

/// A private temporary folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes an empty one.
    pub fn new() -> Result<Self> {
        Self::within(&env::temp_dir())
    }

    /// Makes an empty one in `parent`.
    pub fn within(parent: &Path) -> Result<Self> {
        let mut left = leftovers();
        let folder = tempfile::Builder::new().prefix("moc-").tempdir_in(parent);
        let folder = std::path::absolute(folder.context("cannot make a temporary folder")?.keep())?;
        left.folders.push(folder.clone());
        Ok(Self(folder))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut left = leftovers();
        let _ = fs::remove_dir_all(&self.0);
        left.folders.retain(|folder| *folder != self.0);
    }
}
