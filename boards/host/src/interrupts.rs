//! A timer interrupt made of a signal, and a mask that costs no system call.

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use crate::system;

/// The thread that has masked interrupts, or 0. Other threads wait for it.
static HOLDER: AtomicUsize = AtomicUsize::new(0);

/// Taken only under the mask, so the signal handler never finds it locked.
static TIMER: spin::Mutex<Option<Timer>> = spin::Mutex::new(None);

thread_local! {
    /// The signal came while this thread held the mask.
    static PENDING: AtomicBool = const { AtomicBool::new(false) };
    static IDENTITY: Cell<u8> = const { Cell::new(0) };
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
fn signal() -> libc::c_int {
    libc::SIGRTMIN()
}

pub(crate) fn this_thread() -> usize {
    IDENTITY.with(|byte| byte.as_ptr() as usize)
}

pub(crate) fn mask() -> bool {
    let me = this_thread();
    loop {
        match HOLDER.compare_exchange(0, me, SeqCst, SeqCst) {
            Ok(_) => return true,
            Err(holder) if holder == me => return false,
            Err(_) => std::thread::yield_now(),
        }
    }
}

/// Only for the thread whose `mask` returned `true`.
pub(crate) fn unmask() {
    HOLDER.store(0, SeqCst);
    while PENDING.with(|pending| pending.swap(false, SeqCst)) {
        mask();
        tick();
        HOLDER.store(0, SeqCst);
    }
}

pub(crate) fn masked<R>(run: impl FnOnce() -> R) -> R {
    struct Unmask;
    impl Drop for Unmask {
        fn drop(&mut self) {
            unmask();
        }
    }
    let _unmask = mask().then(|| Unmask);
    run()
}

/// Runs the handler, under the mask.
fn tick() {
    let Some(timer) = *TIMER.lock() else { return };
    (timer.handler)();
    (timer.after)();
    let now = system::now();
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
    PENDING.with(|pending| pending.store(true, SeqCst));
    masked(|| ());
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

impl Timer {
    fn arm(&self) {
        let (it_interval, it_value) = (system::timespec(0), system::timespec(self.due));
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
        event.sigev_notify_thread_id = libc::gettid();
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
    masked(|| {
        let mut current = TIMER.lock();
        if let Some(old) = current.take() {
            // SAFETY: the timer exists. Ignoring the signal discards one that is on its way.
            unsafe {
                libc::timer_delete(old.id as _);
                libc::signal(signal(), libc::SIG_IGN);
            }
            PENDING.with(|pending| pending.store(false, SeqCst));
        }
        if let Some((period, handler)) = timer {
            let period = u64::try_from(period.as_nanos()).unwrap_or(u64::MAX).max(SHORTEST);
            let due = system::now().saturating_add(period);
            current.insert(Timer { id: create_timer()?, period, due, handler, after }).arm();
        }
        Ok(())
    })
}
