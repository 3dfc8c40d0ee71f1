//! The three ways to run a check, which is one try at a call: once, blocking, and as a future.

use core::future::poll_fn;
use core::task::{Context, Poll};

use moc_hal::{Deadline, Interrupts, MAX_RANKS};
use moc_kernel::{Config, Kernel};

use crate::code::{Code, MAY_PASS, Outcome, TRANSIENT};
use crate::entry::{Entry, PROMISE, SIGHTED};
use crate::error::Error;
use crate::format::entry::QUEUE;
use crate::places::WaitQueue;
use crate::words::{At, Own};

/// Unlike `dyn FnMut`, this links no second copy of a closure for `FnOnce`.
pub trait Check {
    fn check(&mut self) -> Outcome;
}

impl<F: FnMut() -> Outcome> Check for F {
    fn check(&mut self) -> Outcome {
        self()
    }
}

/// Where a future is in the queue of its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// It has not been polled.
    New,
    /// It needs none.
    None,
    /// It has just found the queue empty.
    Alone,
    First,
    Behind,
    /// It has found the queue full.
    Outside,
}

/// What a future keeps between its polls.
pub struct Waiter {
    pub at: At,
    pub place: Place,
    /// Its number in the queue, if it is first or behind.
    pub number: u8,
    pub is_listening: bool,
}

impl Waiter {
    pub fn new(at: At, place: Place) -> Self {
        Self { at, place, number: 0, is_listening: false }
    }

    /// One that waits in no queue.
    pub fn apart() -> Self {
        Self::new(At::NOWHERE, Place::None)
    }

    /// One poll of a future that repeats a check until it has a lasting result, and has had one check.
    /// It [`is_pending`] if the result does not last.
    pub fn poll(
        &mut self,
        kernel: &dyn Wait,
        task: &Context<'_>,
        check: &mut dyn Check,
    ) -> Outcome {
        if self.is_listening {
            let found = kernel.check_again(self, check);
            if lasts(found, false) {
                return found;
            }
        }
        kernel.listen(task, self, check)
    }

    /// The same for one that may have had none.
    pub fn check_and_poll(
        &mut self,
        kernel: &dyn Wait,
        task: &Context<'_>,
        check: &mut dyn Check,
    ) -> Outcome {
        let found = if self.is_listening { Err(Code::EMPTY) } else { check.check() };
        if lasts(found, false) { found } else { self.poll(kernel, task, check) }
    }

    /// It names the future to a port that traces.
    fn address(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }
}

/// A kernel with its configuration and HAL hidden, so that no handle is generic over them. Each
/// service extends this with its own checks, and only those that are declared get linked.
pub trait Wait {
    /// Repeats a check that has failed, until it has a lasting result.
    fn wait(&self, deadline: &Deadline, check: &mut dyn Check) -> Outcome;
    /// The start of a later poll. A task that is alone in its queue leaves that here.
    fn check_again(&self, waiter: &mut Waiter, check: &mut dyn Check) -> Outcome;
    /// The rest of a poll whose first check has failed. A task that is alone in its queue enters that here.
    fn listen(&self, task: &Context<'_>, waiter: &mut Waiter, check: &mut dyn Check) -> Outcome;
    /// Sees to each link that is not as it was, and says whether the end has to bind anew.
    fn refresh(&self, at: At) -> bool;
    /// Keeps the bits `kept` of a private word of an entry, adds `more` to them, and gives what it was.
    fn change(&self, at: At, offset: usize, kept: u32, more: u32) -> u32;
    /// See [`Entry::may_start`].
    fn may_start(&self, at: At) -> Outcome;
    /// Wakes this core's tasks.
    fn wake_tasks(&self);
}

impl dyn Wait + '_ {
    pub(crate) fn get(&self, at: At, offset: usize) -> u32 {
        self.add(at, offset, 0)
    }

    /// It gives what the word was, as does [`swap`](Self::swap).
    pub(crate) fn add(&self, at: At, offset: usize, more: u32) -> u32 {
        self.change(at, offset, u32::MAX, more)
    }

    pub(crate) fn swap(&self, at: At, offset: usize, word: u32) -> u32 {
        self.change(at, offset, 0, word)
    }

    /// For `select`: says whether a check has `found` something, and promises that to the next take.
    pub(crate) fn promise(&self, at: At, found: Outcome) -> bool {
        self.swap(at, PROMISE, if found.is_ok() { self.get(at, SIGHTED) } else { 0 });
        found.is_ok()
    }
}

/// Whether a check's result ends a wait. Without fresh links, even a lasting error may be stale.
fn lasts(found: Outcome, is_fresh: bool) -> bool {
    Code::bits(found) & u32::from(if is_fresh { TRANSIENT } else { MAY_PASS }) == 0
}

pub fn is_pending(found: Outcome) -> bool {
    !lasts(found, true)
}

/// See [`Wait::wait`].
#[inline(always)]
pub fn repeat<C: Config, H: Interrupts>(
    kernel: &Kernel<C, H>,
    deadline: &Deadline,
    mut check: impl FnMut() -> Outcome,
) -> Outcome {
    let mut found = Ok(());
    let is_ready = kernel.annex().wait(deadline, |is_fresh| {
        found = check();
        lasts(found, is_fresh)
    });
    if is_ready || found == Err(Code::ABSENT) { found } else { Err(Code::of(Error::TimedOut)) }
}

impl<C: Config, H: Interrupts> Wait for Kernel<C, H> {
    fn wait(&self, deadline: &Deadline, check: &mut dyn Check) -> Outcome {
        repeat(self, deadline, || check.check())
    }

    fn check_again(&self, waiter: &mut Waiter, check: &mut dyn Check) -> Outcome {
        let mut found = Ok(());
        let is_ready = self.annex().check_again(waiter.address(), || {
            found = check.check();
            lasts(found, false)
        });
        if is_ready && waiter.place == Place::First {
            let entry = Own::new(self.hal(), waiter.at);
            let queue = WaitQueue(entry.get(QUEUE));
            if queue.places() == WaitQueue::ALONE && queue.first() == waiter.number {
                entry.keep(QUEUE, queue.0.wrapping_add(WaitQueue::FIRST - WaitQueue::ALONE));
                waiter.place = Place::None;
            }
        }
        found
    }

    fn listen(&self, task: &Context<'_>, waiter: &mut Waiter, check: &mut dyn Check) -> Outcome {
        let (entry, mut found) = (Own::new(self.hal(), waiter.at), Ok(()));
        if waiter.place == Place::Alone {
            let queue = WaitQueue(entry.get(QUEUE));
            entry.keep(QUEUE, queue.0 & !WaitQueue::PASSED | WaitQueue::ALONE);
            (waiter.place, waiter.number) = (Place::First, queue.first());
        } else if waiter.place == Place::First
            && let Some(queue) = WaitQueue(entry.get(QUEUE)).polled()
        {
            entry.keep(QUEUE, queue.0);
        }
        waiter.is_listening = true;
        self.annex().listen(task, waiter.address(), || {
            found = check.check();
            lasts(found, true)
        });
        found
    }

    fn refresh(&self, at: At) -> bool {
        self.annex().refresh();
        !Entry::new(self, at).is_bound()
    }

    fn change(&self, at: At, offset: usize, kept: u32, more: u32) -> u32 {
        let entry = Own::new(self.hal(), at);
        self.hal().masked(|| {
            let old = entry.get(offset);
            let new = (old & kept).wrapping_add(more);
            if new != old {
                entry.keep(offset, new);
            }
            old
        })
    }

    fn may_start(&self, at: At) -> Outcome {
        Entry::new(self, at).may_start()
    }

    fn wake_tasks(&self) {
        self.hal().ring(self.hal().rank());
    }
}

/// Runs a check that does not wait. No wait has kept the links fresh, so a failure may be stale.
pub fn once(kernel: &dyn Wait, at: At, mut check: impl FnMut() -> Outcome) -> Outcome {
    match check() {
        Ok(()) => Ok(()),
        Err(code) => try_again(kernel, at, code, &mut { check }),
    }
}

/// The rest of that, after a check that has failed with `code`.
pub fn try_again(kernel: &dyn Wait, at: At, code: Code, check: &mut dyn Check) -> Outcome {
    let mut found = if code.may_pass() && kernel.refresh(at) { check.check() } else { Err(code) };
    // Each such result passes over one rank.
    for _ in 0..MAX_RANKS {
        if found != Err(Code::AGAIN) {
            break;
        }
        found = check.check();
    }
    found
}

/// Repeats a check until it has a lasting result.
pub fn block(
    kernel: &dyn Wait,
    deadline: &Deadline,
    mut check: impl FnMut() -> Outcome,
) -> Outcome {
    match check() {
        Err(code) if code.may_pass() => kernel.wait(deadline, &mut { check }),
        found => found,
    }
}

/// The same with a deadline, and one check without.
pub fn check_until(kernel: &dyn Wait, until: Option<&Deadline>, check: &mut dyn Check) -> Outcome {
    match (check.check(), until) {
        (Err(code), Some(deadline)) if code.may_pass() => kernel.wait(deadline, check),
        (found, _) => found,
    }
}

/// [`block`] as a future.
pub fn until(
    kernel: &dyn Wait,
    mut check: impl FnMut() -> Outcome,
) -> impl Future<Output = Outcome> {
    let mut waiter = Waiter::apart();
    poll_fn(move |task| match waiter.check_and_poll(kernel, task, &mut check) {
        found if is_pending(found) => Poll::Pending,
        found => Poll::Ready(found),
    })
}

/// What one poll has come to.
pub fn polled<T>(found: Result<T, Code>) -> Poll<Result<T, Error>> {
    polled_as(found)
}

/// The same with either kind of error. A future that keeps one across an `await` keeps the small one.
pub fn polled_as<T, E: From<Code>>(found: Result<T, Code>) -> Poll<Result<T, E>> {
    match found {
        Ok(found) => Poll::Ready(Ok(found)),
        Err(code) if code.is_transient() => Poll::Pending,
        Err(code) => Poll::Ready(Err(code.into())),
    }
}
