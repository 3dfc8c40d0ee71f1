//! Where the ranks' words go.

use std::io::{self, Write};

use crate::stats::Stats;

/// Hears what the ranks say. By default it goes to the tool's own output.
pub trait Observer {
    /// One line of a rank's log.
    fn log(&mut self, rank: usize, line: &str) -> io::Result<()> {
        writeln!(io::stdout(), "[rank {rank}] {line}")
    }

    /// Whole lines of a rank's standard output, or at its end whatever is left.
    fn stdout(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    }

    /// The same for its standard error.
    fn stderr(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        io::stderr().write_all(bytes)
    }

    /// Each rank's counters, at the end of a job that asks for them.
    fn stats(&mut self, stats: &Stats) -> io::Result<()> {
        write!(io::stdout(), "\n{}\n{}{}", stats.traffic(), stats.high_water(), stats.services())
    }
}

/// The observer that only shows things.
pub struct Console;

impl Observer for Console {}
