//! The ways to repeat one try at a call: asleep, and as a future.

use core::cell::Cell;
use core::future::poll_fn;
use core::task::{Context, Poll, Waker};

use moc_hal::{Clock, Deadline, Doorbell, Interrupts};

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
#[derive(Debug, Default)]
pub struct Waits {
    pub(crate) timer: Option<fn(&Waker)>,
    burst: Cell<u8>,
    /// Each future that has found no room draws a ticket, which is not 0.
    last_ticket: Cell<u32>,
    /// The earliest that is known to wait, or 0. Its future may be gone.
    first_ticket: Cell<u32>,
}

/// Repeats `attempt` until it has a lasting result.
#[inline(always)]
pub(crate) fn block(
    link: &impl Waitable,
    deadline: &Deadline,
    mut attempt: impl FnMut() -> Result<(), Error>,
) -> Result<(), Error> {
    let mut round = 1;
    loop {
        let spins = link.hal().spin(round);
        if !spins {
            link.hal().arm();
        }
        match attempt() {
            Err(lack) if lack.may_pass() => pause(link, deadline, lack, spins)?,
            result => return result,
        }
        round = if spins { round.saturating_add(1) } else { 1 };
    }
}

#[inline(never)]
fn pause(link: &impl Waitable, deadline: &Deadline, lack: Error, spins: bool) -> Result<(), Error> {
    let (hal, mut until) = (link.hal(), *deadline);
    let needs_timer = link.needs_timer(lack);
    if needs_timer || until != Deadline::NEVER {
        let now = hal.now();
        match until.ticks_left(now) {
            // Those two name the cause.
            Some(0) if matches!(lack, Error::Down | Error::Unbound) => return Err(lack),
            Some(0) => return Err(Error::TimedOut),
            left => {
                let soon = u64::from(hal.ticks_per_second() / 1024 + 1);
                if needs_timer && left.is_none_or(|left| left > soon) {
                    until = Deadline::at(now.wrapping_add(soon));
                }
            }
        }
    }
    if !spins {
        hal.sleep(until);
    }
    Ok(())
}

/// Has the task woken once `lack` may have passed.
pub(crate) fn wake_in_time(link: &impl Waitable, lack: Error, waker: &Waker) {
    if link.needs_timer(lack) {
        link.waits().timer.unwrap_or(Waker::wake_by_ref)(waker);
    }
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

    #[inline(always)]
    fn poll(
        &mut self,
        link: &impl Waitable,
        task: &Context<'_>,
        is_sender: bool,
        attempt: &mut impl FnMut() -> Result<(), Error>,
    ) -> Poll<Result<(), Error>> {
        let (hal, waits) = (link.hal(), link.waits());
        if hal.masked(|| self.yields(waits, is_sender)) {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        let mut is_listening = false;
        let lack = loop {
            match attempt() {
                Err(lack) if lack.may_pass() && is_listening => break lack,
                Err(lack) if lack.may_pass() => hal.register_waker(task.waker()),
                result => {
                    if is_sender {
                        hal.masked(|| waits.first_ticket.set(0));
                    }
                    return Poll::Ready(result);
                }
            }
            is_listening = true;
        };
        if lack == Error::Full {
            hal.masked(|| self.queue(waits));
        }
        wake_in_time(link, lack, task.waker());
        Poll::Pending
    }
}

/// [`block`] as a future. An attempt that fails has no effect, so neither has dropping this.
#[inline(always)]
pub(crate) fn future<T>(
    link: &impl Waitable,
    is_sender: bool,
    mut attempt: impl FnMut() -> Result<T, Error>,
) -> impl Future<Output = Result<T, Error>> {
    let mut waiter = Waiter::default();
    poll_fn(move |task| {
        let mut found = Err(Error::Empty);
        let polled = waiter.poll(link, task, is_sender, &mut || attempt().map(|it| found = Ok(it)));
        polled.map(|result| result.and(found))
    })
}

/// [`block`] for an attempt that gives something.
#[inline(always)]
pub(crate) fn block_for<T>(
    link: &impl Waitable,
    deadline: &Deadline,
    mut attempt: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    let mut found = Err(Error::Empty);
    block(link, deadline, || attempt().map(|it| found = Ok(it))).and(found)
}

/// The result of a `try_` call, for which finding nothing is no error.
#[inline(always)]
pub(crate) fn if_any<T>(found: Result<T, Error>) -> Result<Option<T>, Error> {
    match found {
        Err(lack) if lack.may_pass() => Ok(None),
        found => found.map(Some),
    }
}
