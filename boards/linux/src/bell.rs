//! One doorbell for blocking calls, futures and `poll` alike.
//!
//! Whoever takes a ring tells the others. A program with no futures has no thread.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use moc_board::tasks::Tasks;
use moc_hal::barrier;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, epoll, eventfd, poll};

/// The way to the other cores' doorbells. Its descriptor is readable once this rank's is rung.
pub trait Line: AsFd + Send + Sync + 'static {
    /// Rings another rank, without blocking.
    fn ring(&self, peer: usize);

    /// Lowers this rank's bell without blocking, and says whether it was raised. An error is final.
    fn take(&self) -> io::Result<bool>;
}

/// A descriptor that is readable from `raise` until `take`.
struct Flag(OwnedFd);

impl Flag {
    fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    fn raise(&self) {
        // It fails only if its count is full, and then it is raised.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    fn take(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; 8]).is_ok()
    }
}

/// A descriptor that is readable while either of two is.
fn either(descriptors: [BorrowedFd<'_>; 2]) -> io::Result<OwnedFd> {
    let set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    for descriptor in descriptors {
        epoll::add(&set, descriptor, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
    }
    Ok(set)
}

/// It may return early, as after a signal.
fn wait_for(descriptor: &OwnedFd, limit: Option<Duration>) {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    let _ = poll(&mut [PollFd::new(descriptor, PollFlags::IN)], limit.as_ref());
}

/// The tasks that wait for the next ring.
#[derive(Default)]
struct Wakers {
    waiting: Tasks,
    swept: Option<Instant>,
}

impl Wakers {
    /// While the peers are silent, tasks that have given up would pile up. So above this many, all
    /// are woken once a second, and only those that still wait come back.
    const MANY: usize = 1024;

    /// Gives those that have to be woken now.
    fn add(&mut self, waker: &Waker) -> Vec<Waker> {
        if self.waiting.contains(waker) {
            return Vec::new();
        }
        let is_due = |swept: Instant| swept.elapsed() > Duration::from_secs(1);
        let mut old = Vec::new();
        if self.waiting.len() >= Self::MANY && self.swept.is_none_or(is_due) {
            (old, self.swept) = (self.waiting.take(), Some(Instant::now()));
        }
        self.waiting.add(waker);
        old
    }
}

/// This rank's doorbell.
pub struct Bell {
    line: Box<dyn Line>,
    /// This rank has rung itself.
    own: Flag,
    /// The line, or `own`.
    rings: OwnedFd,
    /// The thread has taken a ring, which the kernel's thread has yet to hear of.
    relayed: Flag,
    /// `rings`, or `relayed`.
    all: OwnedFd,
    wakers: Mutex<Wakers>,
    /// Set once the thread that wakes them runs.
    thread: OnceLock<()>,
}

impl Bell {
    /// The bell at the end of `line`.
    pub fn new(line: impl Line) -> io::Result<Arc<Self>> {
        let (own, relayed) = (Flag::new()?, Flag::new()?);
        let rings = either([line.as_fd(), own.0.as_fd()])?;
        let all = either([rings.as_fd(), relayed.0.as_fd()])?;
        let (line, wakers, thread) = (Box::new(line), Mutex::default(), OnceLock::new());
        Ok(Arc::new(Self { line, own, rings, relayed, all, wakers, thread }))
    }

    /// Rings this rank. A signal's handler may call it.
    pub fn ring_own(&self) {
        self.own.raise();
    }

    pub(crate) fn ring_peer(&self, peer: usize) {
        barrier::complete();
        self.line.ring(peer);
    }

    fn wakers(&self) -> MutexGuard<'_, Wakers> {
        self.wakers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes any ring and wakes the wakers for it, and says whether there was one.
    fn answer(&self) -> bool {
        let from_peer = self.line.take().unwrap_or_else(|_| {
            // A device that has gone is readable for good. Waits now sleep until their deadlines.
            let _ = epoll::delete(&self.rings, self.line.as_fd());
            false
        });
        let is_rung = self.own.take() | from_peer;
        if is_rung {
            let wakers = self.wakers().waiting.take();
            wakers.into_iter().for_each(Waker::wake);
        }
        is_rung
    }

    /// Makes the descriptor unreadable until the next ring.
    pub(crate) fn clear(&self) {
        self.answer();
        if self.thread.get().is_some() {
            self.relayed.take();
        }
    }

    pub(crate) fn sleep(&self, limit: Option<Duration>) {
        wait_for(&self.all, limit);
        self.clear();
    }

    pub(crate) fn register(self: &Arc<Self>, waker: &Waker) {
        if self.thread.get().is_none() {
            let bell = Arc::clone(self);
            if thread::Builder::new()
                .name("moc-doorbell".into())
                .spawn(move || bell.serve())
                .is_err()
            {
                // The task polls until the system has a thread to spare.
                return waker.wake_by_ref();
            }
            let _ = self.thread.set(());
        }
        let swept = self.wakers().add(waker);
        swept.into_iter().for_each(Waker::wake);
    }

    /// Stands in for an interrupt handler, so that futures work under any executor.
    fn serve(&self) {
        loop {
            wait_for(&self.rings, None);
            if self.answer() {
                self.relayed.raise();
            }
        }
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.all.as_fd()
    }
}

impl fmt::Debug for Bell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bell").field("line", &self.line.as_fd()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::task::Wake;

    use super::*;

    struct Task;

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    #[test]
    fn a_pile_of_wakers_is_swept_but_those_that_come_back_are_left_to_sleep() {
        let tasks: Vec<Waker> = (0..=Wakers::MANY).map(|_| Arc::new(Task).into()).collect();
        let mut wakers = Wakers::default();
        let woken: usize = tasks.iter().map(|task| wakers.add(task).len()).sum();
        assert_eq!((woken, wakers.waiting.len()), (Wakers::MANY, 1));

        // However slowly this test runs, the next sweep is not due.
        wakers.swept = Some(Instant::now() + Duration::from_secs(3600));
        assert!(tasks.iter().all(|task| wakers.add(task).is_empty()));
        assert_eq!(wakers.waiting.len(), tasks.len());
    }
}
