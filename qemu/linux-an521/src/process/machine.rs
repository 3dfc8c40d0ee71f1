//! The emulated chip, as the process sees it: it stops, loads and resets the firmware's core.

use std::fs::File;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::{env, io};

use moc_hal::CoreError;
use moc_linux::{Bell, Mapping};

use super::monitor::Monitor;
use crate::shared::{ENTRY, LOADED, PROGRAM, PROGRAM_MEMORY, STARTED, WINDOW};

/// In place of an entry, while a program is not whole.
const NO_PROGRAM: u32 = u32::MAX;

pub struct Machine {
    memory: File,
    /// Both ranks' windows.
    windows: Mapping,
    monitor: Monitor,
}

impl Machine {
    /// Gives it with the windows and the bell, from the descriptors in `MOC_MACHINE`.
    ///
    /// # Safety
    ///
    /// Called at most once for each boot.
    pub unsafe fn connect() -> io::Result<(Self, Mapping, Arc<Bell>)> {
        let parse = |text: String| {
            let numbers: Option<Vec<RawFd>> = text.split(',').map(|it| it.parse().ok()).collect();
            <[RawFd; 3]>::try_from(numbers?).ok()
        };
        let numbers = env::var("MOC_MACHINE").ok().and_then(parse);
        let numbers =
            numbers.ok_or_else(|| io::Error::other("it was started for another board"))?;
        // SAFETY: the tool has left these open for this use, and the caller takes them once.
        let [memory, line, monitor] = numbers.map(|number| unsafe { OwnedFd::from_raw_fd(number) });
        let (memory, line) = (File::from(memory), UnixStream::from(line));
        line.set_nonblocking(true)?;
        let map = || Mapping::new(&memory, 0, 2 * WINDOW, 0);
        let (windows, for_port, monitor) = (map()?, map()?, Monitor::new(monitor.into())?);
        Ok((Self { memory, windows, monitor }, for_port, Bell::new(line)?))
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), CoreError> {
        self.memory.write_all_at(bytes, offset as u64).map_err(|_| CoreError::Unwritable)
    }

    /// QEMU's DMA transfers take no time, so none is under way in a machine that has stopped.
    pub fn stop(&self) -> Result<(), CoreError> {
        self.monitor.stop().map_err(|_| CoreError::Unresponsive)?;
        // SAFETY: it is rank 1's window, and the core runs again only after a reset.
        unsafe { moc_hal::void_incarnation(self.windows.bytes().addr() + WINDOW) };
        Ok(())
    }

    /// `bytes` lie in the program memory.
    pub fn load(&self, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        let offset = address - PROGRAM_MEMORY.start;
        self.write(ENTRY, &NO_PROGRAM.to_le_bytes())?;
        self.write(PROGRAM + offset as usize, bytes)?;
        self.write(LOADED, &(offset + bytes.len() as u32).to_le_bytes())
    }

    pub fn start(&self, entry: Option<u32>) -> Result<(), CoreError> {
        let mut before = [0; 4];
        self.memory.read_exact_at(&mut before, ENTRY as u64).map_err(|_| CoreError::NoProgram)?;
        match entry {
            Some(entry) if PROGRAM_MEMORY.contains(&entry) && entry.is_multiple_of(128) => {
                self.write(ENTRY, &entry.to_le_bytes())?;
            }
            None if u32::from_le_bytes(before) != NO_PROGRAM => {}
            _ => return Err(CoreError::NoProgram),
        }
        self.write(STARTED, &1u32.to_le_bytes())?;
        self.monitor.reset().map_err(|_| CoreError::Unresponsive)
    }
}
