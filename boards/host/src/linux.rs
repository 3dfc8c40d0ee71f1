//! Linux's calls for shared memory, sleep and time. They work between processes.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use moc_hal::{Direction, Transfer};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};
use rustix::thread::{
    CpuSet, MembarrierCommand, futex, membarrier, sched_getaffinity, sched_setaffinity,
};
use rustix::time::{ClockId, Timespec, clock_gettime};

pub(crate) const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The address of `len` fresh zeros that are aligned to a page and never freed.
pub(crate) fn zeros(len: usize) -> io::Result<usize> {
    map(None, len)
}

/// Maps `len` bytes for good: the start of `file`, or else fresh zeros.
pub(crate) fn map(file: Option<BorrowedFd<'_>>, len: usize) -> io::Result<usize> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let address = match file {
        Some(file) => {
            // This only ever lengthens the file, so no rank cuts off what another has mapped.
            fallocate(file, FallocateFlags::empty(), (len as u64).wrapping_sub(1), 1)?;
            // SAFETY: the system picks an unused address.
            unsafe { mmap(ptr::null_mut(), len, access, MapFlags::SHARED, file, 0) }
        }
        // SAFETY: the system picks an unused address.
        None => unsafe { mmap_anonymous(ptr::null_mut(), len, access, MapFlags::SHARED) },
    };
    Ok(address? as usize)
}

/// Nanoseconds on a clock that all processes share.
pub(crate) fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * NANOS_PER_SECOND + time.tv_nsec as u64
}

/// Sleeps while `word` holds `value`, for at most `nanos`. It may return early.
pub(crate) fn wait(word: &AtomicU32, value: u32, nanos: Option<u64>) {
    let limit = nanos.and_then(|nanos| Timespec::try_from(Duration::from_nanos(nanos)).ok());
    let _ = futex::wait(word, futex::Flags::empty(), value, limit.as_ref());
}

/// Wakes everything that waits on `word`, in any process.
pub(crate) fn wake_all(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

/// Asks that [`fence_everyone`] reach this process, and says whether the system allows both.
pub(crate) fn accept_fences() -> bool {
    membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok() && fence_everyone().is_ok()
}

/// Makes every running thread of the processes that accept it pass a full fence.
pub(crate) fn fence_everyone() -> io::Result<()> {
    Ok(membarrier(MembarrierCommand::GlobalExpedited)?)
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
        error if Errno::from_io_error(&error) == Some(Errno::SRCH) => {
            io::ErrorKind::NotFound.into()
        }
        error => error,
    })
}

/// The CPU that runs this thread.
pub(crate) fn cpu() -> Option<u32> {
    rustix::thread::sched_getcpu().try_into().ok()
}

/// Moves this thread from `cpu` to another of those that it may use, and leaves that choice as it was.
pub(crate) fn leave_cpu(cpu: u32) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let mut others = allowed;
    if (cpu as usize) < CpuSet::MAX_CPU {
        others.unset(cpu as usize);
    }
    if sched_setaffinity(None, &others).is_ok() {
        let _ = sched_setaffinity(None, &allowed);
    }
}
