//! A timer interrupt made of a signal.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::linux::{self, NANOS_PER_SECOND};
use crate::mask::{self, masked};

/// Taken only under the mask, so the signal handler never finds it locked.
static TIMER: spin::Mutex<Option<Timer>> = spin::Mutex::new(None);

thread_local! {
    static IS_IN_HANDLER: AtomicBool = const { AtomicBool::new(false) };
}

#[derive(Clone, Copy)]
struct Timer {
    id: usize,
    period: u64,
    due: u64,
    handler: fn(),
    after: fn(),
}

/// C programs keep `SIGALRM` for themselves.
pub(crate) fn signal() -> libc::c_int {
    libc::SIGRTMIN()
}

/// Whether this code has interrupted its thread, which may be inside the allocator.
pub(crate) fn is_in_handler() -> bool {
    IS_IN_HANDLER.with(|flag| flag.load(SeqCst))
}

/// Runs the handler, under the mask.
fn tick() {
    let Some(timer) = *TIMER.lock() else { return };
    (timer.handler)();
    (timer.after)();
    let now = linux::now();
    if let Some(timer) = TIMER.lock().as_mut().filter(|timer| timer.due <= now) {
        // Missed ticks are dropped, so that a slow handler cannot starve the main code.
        let next = timer.due.saturating_add(timer.period);
        timer.due = if next > now { next } else { now.saturating_add(timer.period) };
        timer.arm();
    }
}

extern "C" fn on_signal(_: libc::c_int) {
    // SAFETY: `errno` is this thread's own, and the interrupted code gets its value back.
    let errno = unsafe { *libc::__errno_location() };
    mask::set_pending(true);
    IS_IN_HANDLER.with(|flag| flag.store(true, SeqCst));
    masked(|| ());
    IS_IN_HANDLER.with(|flag| flag.store(false, SeqCst));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec {
        tv_sec: (nanos / NANOS_PER_SECOND).try_into().unwrap_or(libc::time_t::MAX),
        tv_nsec: (nanos % NANOS_PER_SECOND) as _,
    }
}

impl Timer {
    fn arm(&self) {
        let (it_interval, it_value) = (timespec(0), timespec(self.due));
        let time = libc::itimerspec { it_interval, it_value };
        // SAFETY: the timer exists, and the call only reads `time`.
        unsafe {
            libc::timer_settime(self.id as _, libc::TIMER_ABSTIME, &time, std::ptr::null_mut())
        };
    }
}

/// Makes a timer that signals the calling thread.
fn create_timer() -> io::Result<usize> {
    // SAFETY: zeros are valid for these C structs, and the calls touch only what they are given.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(_) as usize;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal(), &action, std::ptr::null_mut());
        // A reboot from inside the handler leaves the signal blocked.
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, signal());
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());

        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = signal();
        event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_pid();
        let mut id = std::mem::zeroed();
        match libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id) {
            0 => Ok(id as usize),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Interrupts the calling thread with the handler and then `after`, once a period, or stops that.
pub(crate) fn set_timer(timer: Option<(Duration, fn())>, after: fn()) -> io::Result<()> {
    // Below this, taking the signal would leave the main code no time.
    const SHORTEST: u64 = 20_000;
    mask::on_interrupt(tick);
    masked(|| {
        let mut current = TIMER.lock();
        if let Some(old) = current.take() {
            // SAFETY: the timer exists. Ignoring the signal discards one that is on its way.
            unsafe {
                libc::timer_delete(old.id as _);
                libc::signal(signal(), libc::SIG_IGN);
            }
            mask::set_pending(false);
        }
        if let Some((period, handler)) = timer {
            let period = u64::try_from(period.as_nanos()).unwrap_or(u64::MAX).max(SHORTEST);
            let due = linux::now().saturating_add(period);
            current.insert(Timer { id: create_timer()?, period, due, handler, after }).arm();
        }
        Ok(())
    })
}
