//! The system calls that the standard library lacks.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs, io, mem, ptr, thread};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};
use rustix::thread::futex;
use rustix::time::{ClockId, Timespec, clock_gettime};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

fn timespec(time: Duration) -> Timespec {
    time.try_into().unwrap_or(Timespec { tv_sec: i64::MAX, tv_nsec: 0 })
}

/// The time since this machine started, which is the clock of `host` too.
pub(crate) fn now() -> Duration {
    let time = clock_gettime(ClockId::Monotonic);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Sleeps while `word` holds `value`. It may return early.
pub(crate) fn wait(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    let _ = futex::wait(word, futex::Flags::PRIVATE, value, limit.map(timespec).as_ref());
}

pub(crate) fn wake_all(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
}

/// Ends a thread's wait for a descriptor.
#[derive(Debug)]
pub(crate) struct Event(OwnedFd);

impl Event {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub(crate) fn raise(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// Waits until this is raised or `other` can be read. It says whether it was raised, and lowers it.
    pub(crate) fn wait(&self, other: Option<RawFd>, limit: Duration) -> bool {
        // SAFETY: `other` is the worker's, which outlasts the wait, and it is only polled.
        let other = other.filter(|&fd| fd >= 0).map(|fd| unsafe { BorrowedFd::borrow_raw(fd) });
        let own = self.0.as_fd();
        let mut entries =
            [own, other.unwrap_or(own)].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = poll(&mut entries[..1 + usize::from(other.is_some())], Some(&timespec(limit)));
        !entries[0].revents().is_empty() && rustix::io::read(own, &mut [0; 8]).is_ok()
    }
}

/// A standard stream, or the pipe that `moc log` has passed on.
fn inherited(descriptor: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: this process was started with it, and MOC never closes it.
    (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })
}

/// Writes to an inherited descriptor with no lock or buffer, as a signal handler must.
pub(crate) fn write(descriptor: RawFd, mut bytes: &[u8]) {
    let Some(file) = inherited(descriptor) else { return };
    while !bytes.is_empty() {
        let Ok(len) = retry_on_intr(|| rustix::io::write(file, bytes)) else { return };
        bytes = &bytes[len..];
    }
}

/// Waits until the reader of an inherited pipe has taken all that is in it, or for a second.
pub(crate) fn drain(pipe: RawFd) {
    let (Some(pipe), limit) = (inherited(pipe), now() + Duration::from_secs(1)) else { return };
    while ioctl_fionread(pipe).is_ok_and(|unread| unread > 0) && now() < limit {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Has the C library's `exit` call `handler` with the status.
pub(crate) fn at_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the handler is safe with any argument, and lasts as long as the process.
    unsafe { on_exit(handler, ptr::null_mut()) };
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Sets those of the variables that are unset. `setenv` may free the list under a thread that reads
/// it, so this puts a longer copy in its place.
pub(crate) fn default_environment(variables: Vec<(&str, String)>) {
    let unset = variables.into_iter().filter(|(name, _)| env::var_os(name).is_none());
    let added = unset.filter_map(|(name, value)| CString::new(format!("{name}={value}")).ok());
    let mut all = Vec::from_iter(added.map(CString::into_raw));
    // SAFETY: the list is null or ends in a null, and no thread may change it while others run. Both
    // lists stay valid for good, so a reader may find either.
    unsafe {
        let list = AtomicPtr::from_ptr(&raw mut environ);
        let mut entry = list.load(Ordering::Acquire);
        while !entry.is_null() && !(*entry).is_null() {
            all.push(*entry);
            entry = entry.add(1);
        }
        all.push(ptr::null_mut());
        list.store(all.leak().as_mut_ptr(), Ordering::Release);
    }
}

/// Runs `start` with signals held back. Its threads inherit that, so handlers never run on them.
pub(crate) fn without_signals<R>(start: impl FnOnce() -> R) -> R {
    // SAFETY: zeros are valid for the sets, and the calls touch only those.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        before
    };
    let result = start();
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

/// The descriptors that are open now, in order.
pub(crate) fn descriptors() -> Vec<RawFd> {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let mut listed: Vec<_> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    listed.sort_unstable();
    // The descriptor of the listing itself has gone by now.
    listed.retain(|it| fs::symlink_metadata(format!("/proc/self/fd/{it}")).is_ok());
    listed
}

/// Has an `exec` close every descriptor but the `kept` ones, which are in order. A signal handler may
/// call this.
pub(crate) fn close_on_exec(kept: &[RawFd]) {
    let mut first = 0;
    for end in kept.iter().copied().chain([RawFd::MAX]) {
        if first < end {
            let flags = libc::CLOSE_RANGE_CLOEXEC;
            // SAFETY: the call touches no memory, and closes nothing in this image.
            unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, flags) };
        }
        first = end.saturating_add(1);
    }
}
