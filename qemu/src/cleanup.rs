//! Child processes and temporary folders that do not outlive the tool, even on a signal.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::os;

struct Leftovers {
    /// What to signal: a process, or the negative of one that leads a group.
    processes: Vec<i32>,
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
    let heard: Vec<_> =
        [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !os::is_ignored(signal)).collect();
    for &signal in &heard {
        signal_hook::flag::register(signal, Arc::clone(&SIGNALLED))?;
    }
    let mut signals = signal_hook::iterator::Signals::new(heard)?;
    thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // The lock is kept, so nothing new is started.
        let left = leftovers();
        left.processes.iter().for_each(|&process| os::signal(process, stopping_signal(process)));
        left.processes.iter().for_each(|&process| os::reap(process.abs()));
        for folder in &left.folders {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    Ok(())
}

/// A group may hold another run of this tool, which has its own cleaning up to do.
fn stopping_signal(process: i32) -> i32 {
    if process < 0 { SIGTERM } else { SIGKILL }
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
    target: i32,
}

impl Process {
    /// Starts a process that may use the terminal.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::start(command, 1)
    }

    /// Starts a process, such as a build, whose own children are to end with it.
    pub fn spawn_group(command: &mut Command) -> Result<Self> {
        Self::start(command.process_group(0).stdin(Stdio::null()), -1)
    }

    fn start(command: &mut Command, sign: i32) -> Result<Self> {
        os::tie_to_this_thread(command);
        let mut left = leftovers();
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let target = sign * child.id().cast_signed();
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
            os::signal(self.target, stopping_signal(self.target));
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

/// A private temporary folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes an empty one.
    pub fn new() -> Result<Self> {
        let mut left = leftovers();
        let folder = tempfile::Builder::new().prefix("moc-").tempdir();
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
