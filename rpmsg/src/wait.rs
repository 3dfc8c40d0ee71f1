//! The ways to repeat one try at a call: asleep, and as a future.

use core::cell::Cell;
use core::fmt;
use core::future::poll_fn;
use core::task::{Poll, Waker};

use moc_hal::{Clock, Deadline, Doorbell, Interrupts, Mask};

use crate::error::Error;

/// Futures on one link are ready at once only so often in a row. Then the other tasks get a turn.
const BURST: u8 = 32;

/// What waiting needs of a link.
pub trait Waitable {
    /// The port.
    type Hal: Interrupts;

    /// The port.
    fn hal(&self) -> &Self::Hal;

    /// What its futures share.
    fn waits(&self) -> &Waits;

    /// Whether a `lack` that a try has just found may pass with no kick.
    fn needs_timer(&self, lack: Error) -> bool;
}

/// What the futures of one link share. Its cells are used with interrupts masked.
#[derive(Default)]
pub struct Waits {
    pub(crate) timer: Option<fn(&Waker)>,
    burst: Cell<u8>,
    /// Each future that has found no room draws a ticket, which is not 0.
    last_ticket: Cell<u32>,
    /// The earliest that is known to wait, or 0. Its future may be gone.
    first_ticket: Cell<u32>,
}

// A derived one would read the cells with no mask.
impl fmt::Debug for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waits").finish_non_exhaustive()
    }
}

/// What a blocking call keeps between its tries.
pub(crate) struct Wait {
    deadline: Deadline,
    /// The tries since it last slept.
    round: u32,
}

impl Wait {
    #[inline(always)]
    pub fn new(deadline: Deadline) -> Self {
        Self { deadline, round: 0 }
    }

    /// Sleeps until `lack` may have passed.
    #[inline(never)]
    fn pause(&mut self, link: &impl Waitable, lack: Error) -> Result<(), Error> {
        let (needs_timer, hal, mut until) = (link.needs_timer(lack), link.hal(), self.deadline);
        if needs_timer | (until != Deadline::NEVER) {
            let (now, soon) = (hal.now(), u64::from(hal.ticks_per_second() / 1024 + 1));
            let left = until.ticks_left(now).unwrap_or(u64::MAX);
            if left == 0 {
                // Those two name the cause.
                return Err(if let Error::Down | Error::Unbound = lack {
                    lack
                } else {
                    Error::TimedOut
                });
            }
            if needs_timer && left > soon {
                until = Deadline::at(now.wrapping_add(soon));
            }
        }
        self.round = self.round.saturating_add(1);
        if !hal.spin(self.round) {
            self.round = 0;
            hal.sleep(until);
        }
        Ok(())
    }
}

/// Makes one attempt, or with a `wait` repeats it until it has a lasting result.
#[inline(always)]
pub(crate) fn repeat<T>(
    link: &impl Waitable,
    mut wait: Option<&mut Wait>,
    mut attempt: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    loop {
        if wait.is_some() {
            link.hal().arm();
        }
        match (attempt(), &mut wait) {
            (Err(lack), Some(wait)) if lack.may_pass() => wait.pause(link, lack)?,
            (result, _) => return result,
        }
    }
}

/// Repeats `attempt` until it has a lasting result.
#[inline(always)]
pub(crate) fn block<T>(
    link: &impl Waitable,
    deadline: Deadline,
    attempt: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    repeat(link, Some(&mut Wait::new(deadline)), attempt)
}

/// What a future keeps between its polls.
#[derive(Default)]
struct Waiter {
    ticket: u32,
    has_yielded: bool,
}

impl Waiter {
    /// Whether to let other tasks run before the next try. A sender does so for one that has waited longer.
    #[inline(always)]
    fn yields(&mut self, waits: &Waits, is_sender: bool) -> bool {
        let first = waits.first_ticket.get();
        let is_behind = is_sender && first != 0 && first != self.ticket;
        waits.burst.set(waits.burst.get().wrapping_add(1));
        self.has_yielded =
            !self.has_yielded && (is_behind || waits.burst.get().is_multiple_of(BURST));
        self.has_yielded
    }

    fn queue(&mut self, waits: &Waits) {
        if self.ticket == 0 {
            self.ticket = waits.last_ticket.get().wrapping_add(1).max(1);
            waits.last_ticket.set(self.ticket);
        }
        let first = waits.first_ticket.get();
        if first == 0 || (self.ticket.wrapping_sub(first) as i32) < 0 {
            waits.first_ticket.set(self.ticket);
        }
    }

    /// Has the task woken when `lack` may have passed, which a try has found since the task was registered.
    #[inline(never)]
    fn wait(&mut self, link: &impl Waitable, lack: Error, waker: &Waker) {
        if let Error::Full = lack {
            link.hal().masked(|| self.queue(link.waits()));
        }
        if link.needs_timer(lack) {
            link.waits().timer.unwrap_or(Waker::wake_by_ref)(waker);
        }
    }
}

/// [`block`] as a future. An attempt that fails has no effect, so neither has dropping this.
#[inline(always)]
pub(crate) fn future<const IS_SENDER: bool, T>(
    link: &impl Waitable,
    mut attempt: impl FnMut() -> Result<T, Error>,
) -> impl Future<Output = Result<T, Error>> {
    let mut waiter = Waiter::default();
    poll_fn(
        #[inline(always)]
        move |task| {
            let (hal, waits, mut is_listening) = (link.hal(), link.waits(), false);
            if hal.masked(|| waiter.yields(waits, IS_SENDER)) {
                task.waker().wake_by_ref();
                return Poll::Pending;
            }
            loop {
                match attempt() {
                    Err(lack) if lack.may_pass() && is_listening => {
                        waiter.wait(link, lack, task.waker());
                        return Poll::Pending;
                    }
                    Err(lack) if lack.may_pass() => hal.register_waker(task.waker()),
                    result => {
                        if IS_SENDER {
                            hal.masked(|| waits.first_ticket.set(0));
                        }
                        return Poll::Ready(result);
                    }
                }
                is_listening = true;
            }
        },
    )
}

/// The result of a `try_` call, for which finding nothing is no error.
#[inline(always)]
pub(crate) fn if_any<T>(found: Result<T, Error>) -> Result<Option<T>, Error> {
    match found {
        Err(lack) if lack.may_pass() => Ok(None),
        found => found.map(Some),
    }
}
