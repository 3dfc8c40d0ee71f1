//! What each rank has said so far.

use std::io::{self, Write};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use defmt_decoder::{DecodeError, StreamDecoder, Table};
use moc_board::report::{self, Kind, Record};

use super::observer::Observer;
use crate::ending::Failure;
use crate::machine::Source;
use crate::stats::Stats;
use crate::timeline::Recording;

/// Output with no line's end is passed on once there is this much of it.
const LONGEST_LINE: usize = 1 << 20;

const UNWRITABLE: &str = "cannot write the ranks' output";

/// How far a rank has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Running,
    Flushing,
    Ended,
}

struct Rank<'a> {
    stage: Stage,
    table: Option<&'a Table>,
    /// For what the rank logs itself, and for what another passes on for it.
    decoders: [Option<Box<dyn StreamDecoder + Send + Sync + 'a>>; 2],
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    cause: Vec<u8>,
    /// The status of a crash that no supervisor is known to hear of.
    crash: Option<u8>,
}

/// All the ranks of a run.
pub struct Ranks<'a> {
    ranks: Vec<Rank<'a>>,
    /// The strings of each loadable image, by its checksum.
    later: &'a [(u32, Option<Table>)],
    observer: &'a mut dyn Observer,
    /// The start of a record whose end has not come yet.
    partial: Vec<u8>,
    /// The start of a line from the machine itself.
    remarks: Vec<u8>,
    stats: Stats,
    recording: Recording,
    /// The first thing that went wrong.
    pub failure: Option<Failure>,
    /// Whether the run is to end without waiting for anyone.
    pub aborted: bool,
    /// Whether the failure is a crash.
    is_explained: bool,
}

impl<'a> Ranks<'a> {
    pub fn new(
        tables: &'a [Rc<Option<Table>>],
        later: &'a [(u32, Option<Table>)],
        observer: &'a mut dyn Observer,
    ) -> Self {
        let rank = |table: &'a Rc<Option<Table>>| Rank {
            stage: Stage::Running,
            table: Option::as_ref(table),
            decoders: [(); 2].map(|()| Option::as_ref(table).map(Table::new_stream_decoder)),
            stdout: Vec::new(),
            stderr: Vec::new(),
            cause: Vec::new(),
            crash: None,
        };
        let ranks = tables.iter().map(rank).collect();
        Self {
            ranks,
            later,
            observer,
            partial: Vec::new(),
            remarks: Vec::new(),
            stats: Stats::new(tables.len()),
            recording: Recording::new(tables.len()),
            failure: None,
            aborted: false,
            is_explained: false,
        }
    }

    /// What the ranks have counted and traced.
    pub fn into_observations(self) -> (Stats, Recording) {
        (self.stats, self.recording)
    }

    /// The ranks that are at `stage`.
    pub fn at(&self, stage: Stage) -> Vec<usize> {
        (0..self.ranks.len()).filter(|&rank| self.ranks[rank].stage == stage).collect()
    }

    /// Notes a rank's end, unless it has ended already.
    pub fn end(&mut self, rank: usize, status: u8) {
        if std::mem::replace(&mut self.ranks[rank].stage, Stage::Ended) != Stage::Ended
            && status != 0
        {
            let sentence = format!("rank {rank} exited with status {status}");
            self.failure.get_or_insert(Failure { status, sentence });
        }
    }

    /// Ends the run.
    pub fn abort(&mut self, status: u8, sentence: String) {
        self.failure.get_or_insert(Failure { status, sentence });
        self.aborted = true;
    }

    /// Takes in what came from a pipe.
    pub fn hear(&mut self, source: Source, bytes: &[u8]) -> Result<()> {
        let (rank, kind) = match source {
            Source::Stdout(rank) => (rank, Kind::Stdout),
            Source::Stderr(rank) => (rank, Kind::Stderr),
            Source::Reports => return self.hear_reports(bytes),
            Source::Machine => return Ok(self.hear_machine(bytes)?),
        };
        self.take(Record { rank, kind, payload: bytes }).context(UNWRITABLE)
    }

    fn hear_machine(&mut self, bytes: &[u8]) -> io::Result<()> {
        // QEMU warns of a machine's built-in network device, which is unplugged on purpose, and in a
        // counted run of a moment when every core sleeps.
        const HARMLESS: [&[u8]; 2] = [b"has no peer\n", b"and no active timers\n"];
        whole_lines(&mut self.remarks, bytes)
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| !HARMLESS.iter().any(|end| line.ends_with(end)))
            .try_for_each(|line| io::stderr().write_all(line))
    }

    fn hear_reports(&mut self, bytes: &[u8]) -> Result<()> {
        let garbled = || anyhow!("the machine wrote something that is not a rank's report");
        let mut all = std::mem::take(&mut self.partial);
        all.extend(bytes);
        let mut stream = &all[..];
        while let Some(record) = report::decode(&mut stream).map_err(|_| garbled())? {
            self.ranks.get(record.rank).ok_or_else(garbled)?;
            self.take(record).context(UNWRITABLE)?;
        }
        self.partial = stream.to_vec();
        Ok(())
    }

    fn take(&mut self, Record { rank, kind, payload }: Record<'_>) -> io::Result<()> {
        let state = &mut self.ranks[rank];
        let status = payload.first().copied().unwrap_or(1);
        match kind {
            Kind::Log | Kind::Forwarded => return self.take_log(rank, kind, payload),
            Kind::Dropped => {
                let count = payload.try_into().map_or(0, u32::from_le_bytes);
                return self.observer.log(rank, &format!("(log lines dropped: {count})"));
            }
            Kind::Crashed => state.crash = Some(status),
            Kind::Supervised => {
                (state.stage, state.crash) = (Stage::Ended, None);
                let cause = std::mem::take(&mut state.cause);
                return String::from_utf8_lossy(&cause)
                    .lines()
                    .try_for_each(|it| self.observer.log(rank, it));
            }
            Kind::Stdout => {
                return self.observer.stdout(rank, &whole_lines(&mut state.stdout, payload));
            }
            Kind::Stderr => {
                return self.observer.stderr(rank, &whole_lines(&mut state.stderr, payload));
            }
            Kind::Flushing => state.stage = Stage::Flushing,
            Kind::Flushed => state.stage = Stage::Running,
            Kind::Stopped => {
                state.stage = Stage::Ended;
                self.aborted |= state.crash.is_some();
            }
            Kind::Started => {
                // An image from elsewhere has strings that this run does not know.
                if let Ok(checksum) = payload.try_into().map(u32::from_le_bytes) {
                    let known = self.later.iter().find(|(known, _)| *known == checksum);
                    state.table = known.and_then(|(_, table)| table.as_ref());
                }
                state.stage = Stage::Running;
                state.decoders = [(); 2].map(|()| state.table.map(Table::new_stream_decoder));
            }
            Kind::Exit => self.end(rank, status),
            Kind::Cause => state.cause.extend(payload),
            Kind::Abort => {
                self.is_explained |= state.crash.take().is_some() && self.failure.is_none();
                let sentence = match String::from_utf8_lossy(&state.cause) {
                    cause if cause.is_empty() => {
                        format!("rank {rank} aborted the run with status {status}")
                    }
                    cause => format!("rank {rank} {cause}"),
                };
                self.abort(status, sentence);
            }
            Kind::Counted => self.stats.add(rank, payload),
            Kind::Declared => {
                self.stats.declare(rank, payload);
                self.recording.declare(rank, payload);
            }
            Kind::Trace => {
                self.stats.add(rank, payload);
                self.recording.add(rank, payload);
            }
        }
        Ok(())
    }

    fn take_log(&mut self, rank: usize, kind: Kind, bytes: &[u8]) -> io::Result<()> {
        let decoder = &mut self.ranks[rank].decoders[usize::from(kind == Kind::Forwarded)];
        let Some(decoder) = decoder else { return Ok(()) };
        decoder.received(bytes);
        loop {
            let frame = match decoder.decode() {
                Ok(frame) => frame,
                Err(DecodeError::UnexpectedEof) => return Ok(()),
                Err(DecodeError::Malformed) => {
                    return self.observer.log(rank, "(a damaged log line)");
                }
            };
            let level = frame.level().map(|level| format!("{:5} ", level.as_str().to_uppercase()));
            let text = level.unwrap_or_default() + &frame.display_message().to_string();
            text.split('\n').try_for_each(|line| self.observer.log(rank, line))?;
        }
    }

    /// Passes on the output that never got its line's end. A crash whose rank was still waiting for a
    /// supervisor is what went wrong first.
    pub fn finish(&mut self) -> io::Result<()> {
        for (rank, state) in self.ranks.iter().enumerate().rev() {
            if let Some(status) = state.crash.filter(|_| !self.is_explained) {
                let sentence = format!("rank {rank} {}", String::from_utf8_lossy(&state.cause));
                self.failure = Some(Failure { status, sentence });
            }
        }
        io::stderr().write_all(&self.remarks)?;
        self.ranks.iter().enumerate().try_for_each(|(rank, state)| {
            self.observer.stdout(rank, &state.stdout)?;
            self.observer.stderr(rank, &state.stderr)
        })
    }
}

/// Adds `bytes` to `held`, and takes out all whole lines.
fn whole_lines(held: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
    let line_end = bytes.iter().rposition(|&byte| byte == b'\n').map(|at| held.len() + at + 1);
    held.extend(bytes);
    let end = line_end.unwrap_or(if held.len() < LONGEST_LINE { 0 } else { held.len() });
    held.drain(..end).collect()
}
