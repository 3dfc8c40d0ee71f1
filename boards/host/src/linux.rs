//! Linux's calls for shared memory, sleep and time. They work between processes.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicU32;

use moc_hal::{Direction, Transfer};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

const MEMBARRIER_GLOBAL_EXPEDITED: libc::c_int = 1 << 1;
const MEMBARRIER_REGISTER_GLOBAL_EXPEDITED: libc::c_int = 1 << 2;

/// The address of `len` fresh zeros that are aligned to a page and never freed.
pub(crate) fn zeros(len: usize) -> io::Result<usize> {
    map(None, len)
}

/// Maps `len` bytes for good: the start of `file`, or else fresh zeros.
pub(crate) fn map(file: Option<RawFd>, len: usize) -> io::Result<usize> {
    let flags = libc::MAP_SHARED | if file.is_none() { libc::MAP_ANONYMOUS } else { 0 };
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the system picks an unused address. `fallocate` only ever lengthens the file, so
    // no rank cuts off what another has mapped.
    let address = unsafe {
        if file.is_some_and(|file| libc::fallocate(file, 0, len as libc::off_t - 1, 1) != 0) {
            return Err(io::Error::last_os_error());
        }
        libc::mmap(std::ptr::null_mut(), len, access, flags, file.unwrap_or(-1), 0)
    };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}

pub(crate) fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec {
        tv_sec: (nanos / NANOS_PER_SECOND).try_into().unwrap_or(libc::time_t::MAX),
        tv_nsec: (nanos % NANOS_PER_SECOND) as _,
    }
}

/// Nanoseconds on a clock that all processes share.
pub(crate) fn now() -> u64 {
    let mut time = timespec(0);
    // SAFETY: the call writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * NANOS_PER_SECOND + time.tv_nsec as u64
}

/// Sleeps while `word` holds `value`, for at most `nanos`. It may return early.
pub(crate) fn wait(word: &AtomicU32, value: u32, nanos: Option<u64>) {
    let limit = nanos.map(timespec);
    let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the call only reads `word` and `limit`.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value, limit) };
}

/// Wakes everything that waits on `word`, in any process.
pub(crate) fn wake_all(word: &AtomicU32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, libc::c_int::MAX) };
}

fn membarrier(command: libc::c_int) -> io::Result<()> {
    // SAFETY: the call touches no memory.
    match unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Asks that [`fence_everyone`] reach this process, and says whether the system allows both.
pub(crate) fn accept_fences() -> bool {
    membarrier(MEMBARRIER_REGISTER_GLOBAL_EXPEDITED).is_ok() && fence_everyone().is_ok()
}

/// Makes every running thread of the processes that accept it pass a full fence.
pub(crate) fn fence_everyone() -> io::Result<()> {
    membarrier(MEMBARRIER_GLOBAL_EXPEDITED)
}

/// Carries out `transfer` with `process`, and gives the count. A process that has ended is `NotFound`.
///
/// # Safety
///
/// The near end is valid, and the far end of a put is that process's to have written.
pub(crate) unsafe fn copy_with(process: i32, transfer: Transfer) -> io::Result<usize> {
    let local = libc::iovec { iov_base: transfer.local.cast(), iov_len: transfer.len };
    let remote = libc::iovec { iov_base: transfer.remote as *mut _, iov_len: transfer.len };
    let call = match transfer.direction {
        Direction::Get => libc::process_vm_readv,
        Direction::Put => libc::process_vm_writev,
    };
    // SAFETY: both ends are as the caller says, and the system checks that the far one is mapped.
    let copied = unsafe { call(process, &local, 1, &remote, 1, 0) };
    usize::try_from(copied).map_err(|_| match io::Error::last_os_error() {
        error if error.raw_os_error() == Some(libc::ESRCH) => io::ErrorKind::NotFound.into(),
        error => error,
    })
}

/// The CPU that runs this thread.
pub(crate) fn cpu() -> Option<u32> {
    rustix::thread::sched_getcpu().try_into().ok()
}

/// Moves this thread from `cpu` to another of those that it may use, and leaves that choice as it was.
pub(crate) fn leave_cpu(cpu: u32) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let mut others = allowed;
    if (cpu as usize) < CpuSet::MAX_CPU {
        others.unset(cpu as usize);
    }
    if sched_setaffinity(None, &others).is_ok() {
        let _ = sched_setaffinity(None, &allowed);
    }
}
