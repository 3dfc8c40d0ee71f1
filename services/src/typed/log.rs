//! The `defmt` frames of a core that has no probe, on their way through another.

use core::future::poll_fn;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::{Masked, declared};
use crate::code::Outcome;
use crate::error::Error;
use crate::format::{LONGEST_MESSAGE, Role};
use crate::node::{Node, Ready};
use crate::queue::{Queued, Turn};
use crate::raw;
use crate::room::Room;
use crate::wait::{block, once, polled};

/// Where a core's logger puts its frames. It may be kept in a static.
///
/// It keeps frames also before the reader has started. Each takes four bytes more than its length,
/// rounded up to a word.
#[derive(Clone, Copy)]
pub struct LogWriter(Masked<raw::LogWriter>);

/// Takes the frames of every rank that has a [`LogWriter`].
///
/// Each call gives one frame to a `sink`, with its rank and the count of frames that the rank has dropped
/// since the last. If there is only that count, the frame is empty. `moc_rt::print_log` is such a sink.
///
/// After this rank restarts, it may again get what it had read since the writer's last frame, and
/// the count of drops.
#[derive(Clone, Copy)]
pub struct LogReader(raw::LogReader);

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank's log, which keeps `bytes` of frames until they are read. That is rounded up to
    /// a power of two, from 64.
    pub fn log_writer(self, bytes: usize) -> Result<LogWriter, Error> {
        const { Self::assert_fits(Role::LogWriter, 1, 60, 0) };
        Ok(LogWriter(Masked(declared(raw::LogWriter::declare(self, bytes), raw::LogWriter::NAME)?)))
    }

    /// Declares this rank the reader of the others' logs.
    pub fn log_reader(self) -> Result<LogReader, Error> {
        const { Self::assert_fits(Role::LogReader, 1, 60, 0) };
        Ok(LogReader(declared(raw::LogReader::declare(self), raw::LogWriter::NAME)?))
    }
}

impl LogWriter {
    /// Adds `part` to a frame, and with `is_last` ends that. It never waits, and a handler may call it. A
    /// frame that finds no room, or has more than 1,024 bytes, is dropped whole and counted.
    ///
    /// The logger keeps other frames out until then, as `defmt` has it do.
    pub fn write(&self, part: &[u8], is_last: bool) {
        self.0.0.write(part, is_last);
    }

    /// Counts frames that the logger has dropped by itself.
    pub fn count_dropped(&self, frames: u32) {
        self.0.0.count_dropped(frames);
    }
}

impl LogReader {
    /// Gives `sink` the frame that `take` leaves.
    fn pass(
        sink: &mut dyn FnMut(Rank, &[u8], u32),
        take: &mut dyn FnMut(&mut Room<'_>, &mut u32) -> Outcome,
    ) -> Outcome {
        Room::lend(LONGEST_MESSAGE, |room| {
            let mut dropped = 0;
            let (frame, source) = room.fill(|room| take(room, &mut dropped))?;
            sink(source, frame, dropped);
            Ok(())
        })
    }

    /// Waits for a frame, and passes it on.
    pub fn forward(
        &self,
        deadline: Deadline,
        mut sink: impl FnMut(Rank, &[u8], u32),
    ) -> Result<(), Error> {
        Ok(Self::pass(&mut sink, &mut |room, dropped| {
            block(self.0.kernel(), &deadline, || self.0.take(room, dropped))
        })?)
    }

    /// Passes on each frame as it comes, for ever. If it is dropped, none is lost.
    pub async fn forward_async(&self, mut sink: impl FnMut(Rank, &[u8], u32)) -> ! {
        loop {
            let mut turn = Turn::new(self.0.kernel(), self.0.at);
            let passed = poll_fn(|task| {
                polled(Self::pass(&mut sink, &mut |room, dropped| {
                    turn.poll(task, Queued(|| self.0.take(room, dropped), || self.0.has_record()))
                }))
            });
            // Only a frame that a `select` has found can fail to come.
            let _ = passed.await;
        }
    }

    /// Passes on a frame, and says whether there was one.
    pub fn try_forward(&self, mut sink: impl FnMut(Rank, &[u8], u32)) -> bool {
        let passed = Self::pass(&mut sink, &mut |room, dropped| {
            once(self.0.kernel(), self.0.at, || self.0.take(room, dropped))
        });
        passed.is_ok()
    }
}

impl Ready for LogReader {
    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }
}
