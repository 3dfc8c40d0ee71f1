//! The system calls that the standard library lacks.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// A path at which other processes find this program while it runs.
pub fn this_program() -> PathBuf {
    // `current_exe` would name a deleted file once Cargo has built the tool again.
    format!("/proc/{}/exe", std::process::id()).into()
}

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Has the system kill the command's process if the calling thread ends first, however it ends.
pub fn tie_to_this_thread(command: &mut Command) {
    let parent = std::process::id().cast_signed();
    // SAFETY: the closure makes only calls that are safe after a fork.
    unsafe {
        command.pre_exec(move || {
            check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong))?;
            if libc::getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
        });
    }
}

/// Leaves `fd` open in the command's process, and gives its number there.
pub fn pass(command: &mut Command, fd: BorrowedFd<'_>) -> io::Result<RawFd> {
    let fd = fd.try_clone_to_owned()?;
    let number = fd.as_raw_fd();
    // SAFETY: the closure owns the descriptor, and `fcntl` is safe after a fork.
    unsafe {
        command.pre_exec(move || check(libc::fcntl(fd.as_raw_fd(), libc::F_SETFD, 0)).map(drop))
    };
    Ok(number)
}

/// An empty file in memory, which goes away with its last user.
pub fn memory_file(name: &CStr) -> io::Result<OwnedFd> {
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    unsafe {
        Ok(OwnedFd::from_raw_fd(check(libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC))?))
    }
}

/// Maps a file that other processes share, for good. Nobody may shorten it.
pub fn map_words(file: &File) -> io::Result<&'static [AtomicU32]> {
    let (len, access) = (file.metadata()?.len() as usize, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the system picks the place, which is aligned and is never unmapped. Any bits are a valid
    // atomic, and others may change one at any time.
    unsafe {
        match libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_SHARED, file.as_raw_fd(), 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(std::slice::from_raw_parts(start.cast(), len / 4)),
        }
    }
}

/// Signals a process, or with a negative number a process group. It may have ended already.
pub fn signal(process: i32, signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(process, signal) };
}

/// Waits for a child to end, and removes it from the process table.
pub fn reap(process: i32) {
    // SAFETY: the call may be given no place for the status.
    unsafe { libc::waitpid(process, std::ptr::null_mut(), 0) };
}

/// Whether this process may install system packages without `sudo`.
pub fn is_root() -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::geteuid() == 0 }
}

/// Waits at most `limit` for any of `fds`, and says of each whether a read would return at once.
pub fn readable(fds: &[BorrowedFd<'_>], limit: Duration) -> io::Result<Vec<bool>> {
    let entry =
        |fd: &BorrowedFd<'_>| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let mut entries: Vec<_> = fds.iter().map(entry).collect();
    let millis = limit.as_millis().try_into().unwrap_or(libc::c_int::MAX);
    loop {
        // SAFETY: the call touches only the entries.
        match check(unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, millis) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => {
                return outcome.map(|_| entries.iter().map(|entry| entry.revents != 0).collect());
            }
        }
    }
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
