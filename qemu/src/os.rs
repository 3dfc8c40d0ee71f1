//! The system calls that the standard library lacks.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::process::{self, Pid, Signal, WaitOptions};

/// A path at which other processes find this program while it runs.
pub fn this_program() -> PathBuf {
    // `current_exe` would name a deleted file once Cargo has built the tool again.
    format!("/proc/{}/exe", std::process::id()).into()
}

/// Has the system kill the command's process if the calling thread ends first, however it ends.
pub fn tie_to_this_thread(command: &mut Command) {
    let parent = process::getpid();
    // SAFETY: the closure makes only calls that are safe after a fork.
    unsafe {
        command.pre_exec(move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() == Some(parent) {
                Ok(())
            } else {
                Err(io::ErrorKind::Other.into())
            }
        });
    }
}

/// Leaves `fd` open in the command's process, and gives its number there.
pub fn pass(command: &mut Command, fd: BorrowedFd<'_>) -> io::Result<RawFd> {
    let fd = fd.try_clone_to_owned()?;
    let number = fd.as_raw_fd();
    // SAFETY: the closure owns the descriptor, and `fcntl` is safe after a fork.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&fd, FdFlags::empty())?)) };
    Ok(number)
}

/// An empty file in memory, which goes away with its last user.
pub fn memory_file(name: &CStr) -> io::Result<OwnedFd> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?)
}

/// Maps a file that other processes share, for good. Nobody may shorten it.
pub fn map_words(file: &File) -> io::Result<&'static [AtomicU32]> {
    let (len, access) = (file.metadata()?.len() as usize, ProtFlags::READ | ProtFlags::WRITE);
    // SAFETY: the system picks the place, which is aligned and is never unmapped. Any bits are a valid
    // atomic, and others may change one at any time.
    unsafe {
        let start = mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, 0)?;
        Ok(std::slice::from_raw_parts(start.cast(), len / 4))
    }
}

/// Signals a process, or with a negative number a process group. It may have ended already.
pub fn signal(number: i32, signal: i32) {
    let (Some(id), Some(signal)) = (Pid::from_raw(number.abs()), Signal::from_named_raw(signal))
    else {
        return;
    };
    let _ = if number < 0 {
        process::kill_process_group(id, signal)
    } else {
        process::kill_process(id, signal)
    };
}

/// Waits for a child to end, and removes it from the process table.
pub fn reap(number: i32) {
    if let Some(id) = Pid::from_raw(number) {
        let _ = process::waitpid(Some(id), WaitOptions::empty());
    }
}

/// Whether this process may install system packages without `sudo`.
pub fn is_root() -> bool {
    process::geteuid().is_root()
}

/// Waits at most `limit` for any of `fds`, and says of each whether a read would return at once.
pub fn readable(fds: &[BorrowedFd<'_>], limit: Duration) -> io::Result<Vec<bool>> {
    let mut entries: Vec<_> = fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let limit = Timespec::try_from(limit).ok();
    retry_on_intr(|| poll(&mut entries, limit.as_ref()))?;
    Ok(entries.iter().map(|entry| !entry.revents().is_empty()).collect())
}

/// Whether this process ignores `signal`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
