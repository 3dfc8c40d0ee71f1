//! What every executor of a test is made of.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A future that is polled only when it has been woken, so that a lost wake-up shows.
///
/// ```
/// let mut task = moc_sim::Task::new(std::future::pending::<()>());
/// assert_eq!(task.run(), None);
/// assert!(!task.is_due() && !task.has_ended());
/// ```
pub struct Task<F> {
    future: Option<F>,
    woken: Arc<Woken>,
}

impl<F: Future + Unpin> Task<F> {
    /// A task that is due for its first poll.
    pub fn new(future: F) -> Self {
        Self { future: Some(future), woken: Arc::new(Woken(AtomicBool::new(true))) }
    }

    /// Whether it has been woken since its last poll, and has not ended.
    pub fn is_due(&self) -> bool {
        !self.has_ended() && self.woken.0.load(Relaxed)
    }

    /// Whether it has given its output. The future is dropped at that point.
    pub fn has_ended(&self) -> bool {
        self.future.is_none()
    }

    /// Polls it once, or gives `None` if it is not due.
    pub fn poll(&mut self) -> Option<Poll<F::Output>> {
        let future = self.future.as_mut().filter(|_| self.woken.0.swap(false, Relaxed))?;
        let waker = Waker::from(self.woken.clone());
        let polled = Pin::new(future).poll(&mut Context::from_waker(&waker));
        self.future.take_if(|_| polled.is_ready());
        Some(polled)
    }

    /// Polls it for as long as it is due, and gives its output if that ends it.
    pub fn run(&mut self) -> Option<F::Output> {
        loop {
            if let Poll::Ready(output) = self.poll()? {
                return Some(output);
            }
        }
    }
}
