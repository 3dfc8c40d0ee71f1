//! The system calls behind shared memory, sleep and time.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicU32;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

const MEMBARRIER_GLOBAL_EXPEDITED: libc::c_int = 1 << 1;
const MEMBARRIER_REGISTER_GLOBAL_EXPEDITED: libc::c_int = 1 << 2;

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

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Asks that [`fence_everyone`] reach this process, and says whether the system allows both.
pub(crate) fn accept_fences() -> bool {
    membarrier(MEMBARRIER_REGISTER_GLOBAL_EXPEDITED) && fence_everyone()
}

/// Makes every running thread of the processes that accept it pass a full fence.
pub(crate) fn fence_everyone() -> bool {
    membarrier(MEMBARRIER_GLOBAL_EXPEDITED)
}
