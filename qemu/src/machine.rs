//! The processes of one run, and the pipes that come from them.

use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::SIGKILL;

use crate::cleanup::Process;
use crate::os;

/// What a pipe carries.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Reports,
    Stdout(usize),
    Stderr(usize),
    /// The standard error of the process that runs all the ranks.
    Machine,
}

/// A process that has ended: one rank's, or with `None` the whole machine's.
pub(crate) struct Ended {
    pub rank: Option<usize>,
    pub status: ExitStatus,
}

/// Everything that a board has started. Dropping it stops all of that.
pub struct Machine {
    processes: Vec<(Option<usize>, Process)>,
    pipes: Vec<(Source, File)>,
    reports: PipeWriter,
    /// The ranks that are started again if they are killed, and how.
    restarts: Vec<(usize, Command)>,
}

impl Machine {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, reports) = io::pipe()?;
        let pipes = vec![(Source::Reports, OwnedFd::from(reader).into())];
        Ok(Self { processes: Vec::new(), pipes, reports, restarts: Vec::new() })
    }

    /// The pipe for all ranks' records. Writing to it fails once the run is over, which is how an
    /// emulator on a thread of the tool knows to stop.
    pub fn reports(&self) -> io::Result<PipeWriter> {
        self.reports.try_clone()
    }

    /// Starts a process that runs all the ranks. If it ends before they have, the run fails.
    pub fn spawn(&mut self, command: &mut Command) -> Result<()> {
        let mut process = Process::spawn(command.stderr(Stdio::piped()))?;
        let stderr = process.take_stderr().map(|pipe| OwnedFd::from(pipe).into());
        self.pipes.extend(stderr.map(|pipe| (Source::Machine, pipe)));
        self.processes.push((None, process));
        Ok(())
    }

    /// Starts a process that is one rank. Its output and its exit status count as the rank's.
    /// It gives the process's number.
    pub fn spawn_rank(&mut self, rank: usize, command: &mut Command) -> Result<u32> {
        let mut process = Process::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let stdout = process.take_stdout().map(|pipe| (Source::Stdout(rank), OwnedFd::from(pipe)));
        let stderr = process.take_stderr().map(|pipe| (Source::Stderr(rank), OwnedFd::from(pipe)));
        self.pipes.extend(stdout.into_iter().chain(stderr).map(|(source, fd)| (source, fd.into())));
        let id = process.id();
        self.processes.push((Some(rank), process));
        Ok(id)
    }

    /// Has `command` take the place of the rank's process whenever SIGKILL ends that. Another signal
    /// is a crash, which would only come again.
    pub(crate) fn restart_if_killed(&mut self, rank: usize, command: Command) {
        self.restarts.push((rank, command));
    }

    /// Says whether the process has been replaced.
    fn restart(&mut self, Ended { rank, status }: &Ended) -> Result<bool> {
        let place = self.restarts.iter().position(|(known, _)| Some(*known) == *rank);
        let Some(place) = place.filter(|_| status.signal() == Some(SIGKILL)) else {
            return Ok(false);
        };
        let (rank, mut command) = self.restarts.remove(place);
        crate::voice::say(format_args!("rank {rank} was killed, and starts again"));
        self.spawn_rank(rank, &mut command)?;
        self.restart_if_killed(rank, command);
        Ok(true)
    }

    /// The processes that have ended since the last call.
    pub(crate) fn reap(&mut self) -> Result<Vec<Ended>> {
        let mut ended = Vec::new();
        for index in (0..self.processes.len()).rev() {
            if let Some(status) = self.processes[index].1.status()? {
                let end = Ended { rank: self.processes.remove(index).0, status };
                if !self.restart(&end)? {
                    ended.push(end);
                }
            }
        }
        Ok(ended)
    }

    /// Kills every process. What they have written can still be read.
    pub(crate) fn stop(&mut self) {
        self.processes.clear();
    }

    /// Waits at most `limit`, and then passes on all that each pipe holds.
    pub(crate) fn read(
        &mut self,
        limit: Duration,
        mut take: impl FnMut(Source, &[u8]) -> Result<()>,
    ) -> Result<()> {
        // More than a pipe holds, so that one read empties it.
        let mut buffer = [0; 1 << 17];
        let fds: Vec<_> = self.pipes.iter().map(|(_, pipe)| pipe.as_fd()).collect();
        let ready = os::readable(&fds, limit)?;
        for index in (0..ready.len()).rev().filter(|&index| ready[index]) {
            let (source, pipe) = &mut self.pipes[index];
            match pipe.read(&mut buffer)? {
                0 => drop(self.pipes.remove(index)),
                len => take(*source, &buffer[..len])?,
            }
        }
        Ok(())
    }
}
