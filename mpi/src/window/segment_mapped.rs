//! Memory that a window allocates, on Linux: a file in memory, which the machine's other ranks map.

use core::cell::Cell;
use core::ptr;
use std::format;
use std::os::fd::{AsRawFd, OwnedFd};

use moc_kernel::Rank;
use rustix::fs::{self, MemfdFlags, Mode, OFlags};
use rustix::io::{self, Errno};
use rustix::mm::{self, MapFlags, ProtFlags};

use super::reach::Reach;
use crate::error::{Class, Error, Result};
use crate::port::{Kernel, job};

/// What tells a peer where a segment is: its machine, process, descriptor and inode.
pub type Address = [u64; 4];

/// The bytes last until this is dropped.
pub struct Segment {
    mapping: Option<*mut [u8]>,
    /// Peers open it by way of `/proc`, so that no name is left behind if the run is killed.
    file: Cell<Option<OwnedFd>>,
}

fn map(file: &OwnedFd) -> io::Result<*mut [u8]> {
    let len = fs::fstat(file)?.st_size as usize;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the system picks an unused address.
    let start = unsafe { mm::mmap(ptr::null_mut(), len, access, MapFlags::SHARED, file, 0) }?;
    Ok(ptr::slice_from_raw_parts_mut(start.cast(), len))
}

impl Segment {
    pub fn new(kernel: &Kernel, len: usize) -> Result<(Self, Address)> {
        let make = || {
            let file = fs::memfd_create(c"moc-window", MemfdFlags::CLOEXEC)?;
            fs::ftruncate(&file, len as u64)?;
            let (machine, process) = (sharing_group(kernel), std::process::id());
            let number = file.as_raw_fd() as u64;
            let address = [machine.into(), process.into(), number, fs::fstat(&file)?.st_ino];
            Ok((Self { mapping: Some(map(&file)?), file: Some(file).into() }, address))
        };
        make().map_err(|_: Errno| Error::Call(Class::NoMem, "the window's memory cannot be mapped"))
    }

    /// The segment of another rank.
    pub fn open(kernel: &Kernel, _: Rank, [machine, process, number, inode]: Address) -> Self {
        let open = || {
            let (path, flags) = (format!("/proc/{process}/fd/{number}"), OFlags::RDWR);
            // In another namespace, that number is another process's.
            fs::stat(&path).ok().filter(|found| found.st_ino == inode)?;
            map(&fs::open(path, flags | OFlags::CLOEXEC, Mode::empty()).ok()?).ok()
        };
        let is_near = machine == u64::from(sharing_group(kernel));
        Self { mapping: is_near.then(open).flatten(), file: None.into() }
    }

    /// Every peer has opened it, or never will.
    pub fn seal(&self) {
        self.file.set(None);
    }

    pub fn start(&self) -> Reach {
        self.mapping.map_or(Reach::Orders, |mapping| Reach::Cpu(mapping.cast()))
    }

    /// The way to a peer's queues, with which it starts. On a network, only a message wakes a rank.
    pub fn queues(&self, _: &Kernel) -> Reach {
        if job::machine().is_some() { Reach::Orders } else { self.start() }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if let Some(mapping) = self.mapping {
            // SAFETY: the mapping is this segment's own, and its window has gone.
            let _ = unsafe { mm::munmap(mapping.cast(), mapping.len()) };
        }
    }
}

/// A number that is the same for the ranks that can load and store each other's segments.
pub fn sharing_group(_: &Kernel) -> u32 {
    job::machine().map_or(0, |(_, first_rank)| first_rank as u32)
}
