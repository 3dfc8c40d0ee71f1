//! Shared memory, sleep and time from the standard library alone. They work between threads.

use std::alloc::{self, Layout};
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use moc_hal::{MAX_RANKS, Transfer};

use crate::mailbox::{Mailbox, PAGE};

/// The address of `len` fresh zeros that are aligned to a page and never freed.
pub(crate) fn zeros(len: usize) -> io::Result<usize> {
    let layout = Layout::from_size_align(len.max(1), PAGE).map_err(io::Error::other)?;
    // SAFETY: the size is not zero.
    let base = unsafe { alloc::alloc_zeroed(layout) };
    if base.is_null() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(base as usize) }
}

/// Nanoseconds on a clock that all threads share.
pub(crate) fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// The standard library does not say which CPU runs a thread.
pub(crate) fn cpu() -> Option<u32> {
    None
}

pub(crate) fn leave_cpu(_: u32) {}

/// Locks the queue of those who wait on `word`. Words may share one, but no two mailboxes of a chip do.
fn queue(word: &AtomicU32) -> (MutexGuard<'static, ()>, &'static Condvar) {
    static QUEUES: [(Mutex<()>, Condvar); MAX_RANKS] =
        [const { (Mutex::new(()), Condvar::new()) }; MAX_RANKS];
    let (lock, waiters) = &QUEUES[word.as_ptr().addr() / size_of::<Mailbox>() % MAX_RANKS];
    (lock.lock().unwrap_or_else(PoisonError::into_inner), waiters)
}

/// Sleeps while `word` holds `value`, for at most `nanos`. It may return early.
pub(crate) fn wait(word: &AtomicU32, value: u32, nanos: Option<u64>) {
    // A waker takes the lock after its store, so it cannot come between this load and the sleep.
    let (locked, waiters) = queue(word);
    if word.load(Ordering::SeqCst) == value {
        match nanos {
            Some(nanos) => drop(waiters.wait_timeout(locked, Duration::from_nanos(nanos))),
            None => drop(waiters.wait(locked)),
        }
    }
}

/// Wakes every thread that waits on `word`.
pub(crate) fn wake_all(word: &AtomicU32) {
    let (locked, waiters) = queue(word);
    drop(locked);
    waiters.notify_all();
}

/// No thread can fence for another, so ringers fence for themselves.
pub(crate) fn accept_fences() -> bool {
    false
}

pub(crate) fn fence_everyone() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Refuses, so large messages go in chunks. A plain copy would fault on a buffer that its sender
/// has taken back and freed.
///
/// # Safety
///
/// It asks nothing, and is `unsafe` to match Linux's.
pub(crate) unsafe fn copy_with(_process: i32, _transfer: Transfer) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn no_wake_is_lost_between_threads_that_take_turns() {
        const TURNS: u32 = 2000;
        const VAIN_WAITS: Duration = Duration::from_secs(20);
        let turn = AtomicU32::new(0);
        let play = |first| {
            for mine in (first..TURNS).step_by(2) {
                let start = Instant::now();
                while turn.load(Ordering::SeqCst) != mine {
                    wait(&turn, mine - 1, Some(VAIN_WAITS.as_nanos() as u64));
                    assert!(start.elapsed() < VAIN_WAITS, "turn {mine} woke nobody");
                }
                turn.store(mine + 1, Ordering::SeqCst);
                wake_all(&turn);
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| play(1));
            play(0);
        });
    }

    #[test]
    fn a_wait_that_nobody_ends_sleeps_until_its_limit() {
        let word = AtomicU32::new(0);
        // Other tests may wake the same queue, which ends a wait early.
        let slept = |_| {
            let start = now();
            wait(&word, 0, Some(2_000_000));
            now() - start
        };
        assert!((0..10_000).map(slept).any(|nanos| nanos >= 2_000_000));
    }
}
