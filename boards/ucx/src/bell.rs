//! A rank's own doorbell, which rings for whatever lands.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use moc_board::tasks::Tasks;

use crate::lock::lock;
use crate::os;

#[derive(Debug, Default)]
pub(crate) struct Bell {
    rings: AtomicU32,
    /// A ring needs a system call only while this is set.
    is_awaited: AtomicBool,
    wakers: Mutex<Tasks>,
    /// Whether the wakers' thread could be started. A waker may wait for the mask, which the
    /// progress thread must never do.
    has_thread: OnceLock<bool>,
}

impl Bell {
    /// A signal handler may call this.
    pub(crate) fn ring(&self) {
        self.rings.fetch_add(1, SeqCst);
        if self.is_awaited.swap(false, SeqCst) {
            // Whoever set it may have read the new count, and not be asleep yet.
            self.rings.fetch_add(1, SeqCst);
            os::wake_all(&self.rings);
        }
    }

    pub(crate) fn rings(&self) -> u32 {
        self.rings.load(SeqCst)
    }

    /// Sleeps unless it has rung since [`rings`](Self::rings) gave `seen`.
    pub(crate) fn sleep(&self, seen: u32, limit: Option<Duration>) {
        self.is_awaited.store(true, SeqCst);
        os::wait(&self.rings, seen, limit);
    }

    pub(crate) fn register(&'static self, waker: &Waker) {
        let start = || {
            let (seen, thread) = (self.rings(), thread::Builder::new().name("doorbell".into()));
            os::without_signals(|| thread.spawn(move || self.wake_tasks(seen)).is_ok())
        };
        if !self.has_thread.get_or_init(start) {
            return waker.wake_by_ref();
        }
        let mut wakers = lock(&self.wakers);
        wakers.add(waker);
        self.is_awaited.store(true, SeqCst);
    }

    fn wake_tasks(&self, mut seen: u32) {
        loop {
            os::wait(&self.rings, seen, None);
            seen = self.rings();
            let wakers = lock(&self.wakers).take();
            wakers.into_iter().for_each(Waker::wake);
        }
    }
}
