//! The three ways to run a look: once, blocking, and as a future.

use core::future::poll_fn;
use core::task::{Context, Poll};

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Kernel, Polls};

use crate::error::Error;
use crate::port::Own;

/// A kernel with its configuration and HAL hidden, so that no handle is generic over them. Each
/// service extends this with its own looks, and only those that are declared get linked.
pub trait Wait {
    /// See [`Annex::wait`](moc_kernel::Annex::wait).
    fn wait(&self, deadline: Deadline, is_ready: &mut dyn FnMut() -> bool);
    /// See [`Annex::poll`](moc_kernel::Annex::poll).
    fn poll(
        &self,
        task: &Context<'_>,
        polls: &mut Polls,
        is_ready: &mut dyn FnMut() -> bool,
    ) -> Poll<()>;
    /// Has the kernel see to each link that is not as it was, and says whether there was one.
    fn refresh(&self) -> bool;
    /// The same for one link. Calls that all end at once would otherwise never greet a new boot.
    fn tend(&self);
    /// Whether the deadline has passed.
    fn has_passed(&self, deadline: Deadline) -> bool;
}

impl<C: Config, H: Interrupts> Wait for Kernel<C, H> {
    fn wait(&self, deadline: Deadline, is_ready: &mut dyn FnMut() -> bool) {
        self.annex().wait(deadline, is_ready);
    }

    fn poll(
        &self,
        task: &Context<'_>,
        polls: &mut Polls,
        is_ready: &mut dyn FnMut() -> bool,
    ) -> Poll<()> {
        self.annex().poll(task, polls, is_ready)
    }

    fn refresh(&self) -> bool {
        Own::of(self).refresh()
    }

    fn tend(&self) {
        Own::of(self).tend();
    }

    fn has_passed(&self, deadline: Deadline) -> bool {
        deadline.has_passed(self.hal())
    }
}

/// Runs a look that does not wait. No wait has kept the links fresh, so a failure may be stale.
pub fn once<T>(kernel: &dyn Wait, mut look: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    use Error::{Absent, Empty, Failed, Mismatch, Restarted, Unknown};
    let mut is_fresh = false;
    loop {
        match look() {
            Err(Empty | Absent | Unknown | Mismatch { .. } | Restarted { .. } | Failed { .. })
                if !is_fresh && kernel.refresh() =>
            {
                is_fresh = true
            }
            found => {
                kernel.tend();
                return found;
            }
        }
    }
}

/// Repeats a look until it has a lasting result.
pub fn block<T>(
    kernel: &dyn Wait,
    deadline: Deadline,
    mut look: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    let (mut found, mut is_first) = (Err(Error::Empty), true);
    kernel.wait(deadline, &mut || lasts(kernel, &mut is_first, &mut found, look()));
    found.map_err(Error::at_deadline)
}

/// The same as a future.
pub fn until<T>(
    kernel: &dyn Wait,
    mut look: impl FnMut() -> Result<T, Error>,
) -> impl Future<Output = Result<T, Error>> {
    let (mut polls, mut is_first) = (Polls::default(), true);
    poll_fn(move |task| {
        let mut found = Err(Error::Empty);
        let is_ready = &mut || lasts(kernel, &mut is_first, &mut found, look());
        kernel.poll(task, &mut polls, is_ready).map(|()| found)
    })
}

#[inline]
fn lasts<T>(
    kernel: &dyn Wait,
    is_first: &mut bool,
    kept: &mut Result<T, Error>,
    found: Result<T, Error>,
) -> bool {
    let is_first = core::mem::take(is_first);
    *kept = found;
    if is_first && kept.is_ok() {
        kernel.tend();
    }
    kept.as_ref().err().is_none_or(|&error| is_final(kernel, is_first, error))
}

/// A first look that fails for good is made again if the links were stale: a program that only
/// ever fails would otherwise never see its peer come back.
#[cfg_attr(for_speed, inline(always))]
fn is_final(kernel: &dyn Wait, is_first: bool, error: Error) -> bool {
    use Error::{Failed, Mismatch, Unknown};
    match error {
        Unknown | Mismatch { .. } | Failed { .. } if is_first => !kernel.refresh(),
        error => !error.is_transient(),
    }
}

/// Gives the other tasks a turn before a failure. It may have come at once, and a loop that retries
/// would then starve the very task that mends the cause.
pub async fn fairly<T, E>(result: Result<T, E>) -> Result<T, E> {
    if result.is_err() {
        embassy_futures::yield_now().await;
    }
    result
}

/// What a look that does not wait has found, if anything.
pub fn found<T>(look: Result<T, Error>) -> Result<Option<T>, Error> {
    look.map(Some).or_else(|error| if error == Error::Empty { Ok(None) } else { Err(error) })
}
