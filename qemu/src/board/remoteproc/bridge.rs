//! The process that stands in for the mailboxes, the reset line and the watchdog.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use moc_board::report::{self, Kind};

use super::console;
use super::firmware::{self, Firmware};
use super::linux::Linux;
use super::registers::{DETACH, RINGS, Registers, SHUTDOWN, WATCHDOG};
use crate::board::qemu;

/// The time between looks at the registers: while there are kicks, and after `LULL` without any.
const BUSY: Duration = Duration::from_micros(50);
const QUIET: Duration = Duration::from_millis(2);
const LULL: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
pub struct Bridge {
    /// The run's folder
    folder: PathBuf,
    kernel: PathBuf,
    /// The pipe for the ranks' records
    reports: PathBuf,
    ranks: usize,
}

struct Chip<'a> {
    run: &'a Bridge,
    memory: File,
    reports: File,
    registers: Registers,
    linux: Linux,
    firmware: Option<Firmware>,
}

impl Bridge {
    /// Runs until Linux's shell ends, and makes its status the run's.
    pub fn execute(self) -> Result<()> {
        let (memory, reports) = (qemu::shared_ram()?, File::create(&self.reports)?);
        let registers = Registers::new(&memory)?;
        let (linux, console) = Linux::boot(&self.folder, &self.kernel, &memory)?;
        let output = console::connect(console, registers)?;
        let mut chip = Chip { run: &self, memory, reports, registers, linux, firmware: None };
        let mut kicked = Instant::now();
        while !output.is_finished() {
            chip.control_core()?;
            if chip.pass_kicks() {
                kicked = Instant::now();
            }
            thread::sleep(if kicked.elapsed() < LULL { BUSY } else { QUIET });
        }
        output.join().map_err(|_| anyhow!("the console has failed"))??;
        chip.firmware = None;
        match registers.shell_status().context("Linux stopped before its shell had ended")? {
            0 => chip.tell(Kind::Exit, &[0]),
            status => {
                chip.tell(Kind::Cause, b"was stopped, since Linux's shell failed")?;
                chip.tell(Kind::Abort, &[status])
            }
        }
    }
}

impl Chip<'_> {
    /// Writes a record for every rank.
    fn tell(&self, kind: Kind, payload: &[u8]) -> Result<()> {
        let mut records = Vec::new();
        for rank in 0..self.run.ranks {
            report::encode(rank, kind, payload, |record| records.extend(record));
        }
        Ok((&self.reports).write_all(&records)?)
    }

    fn start_core(&mut self) -> Result<()> {
        self.firmware = None;
        self.tell(Kind::Started, &[])?;
        let Bridge { folder, ranks, .. } = self.run;
        self.firmware = Some(Firmware::start(folder, &self.memory, *ranks, &self.reports)?);
        Ok(())
    }

    fn control_core(&mut self) -> Result<()> {
        let registers = self.registers;
        // Read first, so that a stop before this start is seen too, and is not taken for a later one.
        let is_started = registers.take_start();
        // The driver waits for the answer, so the core has stopped before its memory is written.
        let is_waited_for = registers.is_sending(SHUTDOWN);
        if self.firmware.is_some() && registers.take_linuxs_kick(SHUTDOWN) {
            self.firmware = None;
        }
        if is_waited_for {
            self.linux.interrupt(SHUTDOWN.sent());
        }
        if registers.is_sending(DETACH) {
            self.linux.interrupt(DETACH.sent());
        }
        if is_started {
            self.start_core()?;
        }
        if registers.wants_boot_loader() {
            self.firmware = None;
            let table = firmware::load(&self.run.folder, &self.memory)?;
            self.start_core()?;
            registers.finish_boot_loader(table);
        }
        if self.firmware.as_mut().map(Firmware::has_reset).transpose()? == Some(true) {
            self.firmware = None;
            self.linux.interrupt(WATCHDOG);
        }
        Ok(())
    }

    /// Says whether there were any.
    fn pass_kicks(&mut self) -> bool {
        let mut is_busy = false;
        for ring in RINGS {
            if self.registers.take_linuxs_kick(ring) {
                self.firmware.iter().for_each(Firmware::kick);
            }
            for (is_due, interrupt) in [
                (self.registers.is_sending(ring), ring.sent()),
                (self.registers.take_firmwares_kick(ring), ring.received()),
            ] {
                if is_due {
                    self.linux.interrupt(interrupt);
                    is_busy = true;
                }
            }
        }
        is_busy
    }
}
