use core::task::Context;

use crate::code::{Code, Outcome};
use crate::format::entry::QUEUE;
use crate::places::WaitQueue;
use crate::wait::{Check, Place, Wait, Waiter, is_pending};
use crate::words::At;

/// How often a task lets those ahead of it have what is there. Any order of polls within a round of the
/// executor gives each a turn by then, so one that is still ahead is not being polled.
const MOST_PASSES: u8 = 2;

/// The checks of one kind of future.
pub trait Checks {
    /// Whether what one task takes is lost to the others, so that they need a queue.
    const COMPETES: bool;

    /// One try.
    fn act(&mut self) -> Outcome;

    /// Whether a try would succeed. Only a future that competes is asked.
    fn peek(&mut self) -> Outcome {
        Ok(())
    }

    /// The first try, unless other tasks go first.
    fn start(&mut self, kernel: &dyn Wait, at: At) -> Outcome {
        kernel.may_start(at)?;
        self.act()
    }
}

/// The checks of a future that needs no queue.
pub struct Apart<A>(pub A);

impl<A: FnMut() -> Outcome> Checks for Apart<A> {
    const COMPETES: bool = false;

    fn act(&mut self) -> Outcome {
        self.0()
    }
}

/// Those of one that does: its try, and whether that would succeed.
pub struct Queued<A, P>(pub A, pub P);

impl<A: FnMut() -> Outcome, P: FnMut() -> Outcome> Checks for Queued<A, P> {
    const COMPETES: bool = true;

    fn act(&mut self) -> Outcome {
        self.0()
    }

    fn peek(&mut self) -> Outcome {
        self.1()
    }
}

struct Act<L>(L);

impl<L: Checks> Check for Act<L> {
    fn check(&mut self) -> Outcome {
        self.0.act()
    }
}

/// A future's turn among the tasks that use an end.
pub struct Turn<'a> {
    kernel: &'a dyn Wait,
    waiter: Waiter,
    /// How often it has let those ahead have what is there, since the queue's `front` changed.
    passed: u8,
    front: u16,
}

impl<'a> Turn<'a> {
    pub fn new(kernel: &'a dyn Wait, at: At) -> Self {
        Self { kernel, waiter: Waiter::new(at, Place::New), passed: 0, front: 0 }
    }

    /// One poll of a future that repeats its try until that has a lasting result.
    #[inline(always)]
    pub fn poll<L: Checks>(&mut self, task: &Context<'_>, mut looks: L) -> Outcome {
        if self.waiter.place == Place::New {
            match looks.start(self.kernel, self.waiter.at) {
                Err(Code::BEHIND) => return self.poll_behind(task, looks),
                Err(code) if code.may_pass() => {}
                found => return found,
            }
            self.waiter.place = if L::COMPETES { Place::Alone } else { Place::None };
        } else if L::COMPETES && self.waiter.place != Place::First || !self.waiter.is_listening {
            return self.poll_behind(task, looks);
        }
        let found = self.waiter.poll(self.kernel, task, &mut Act(looks));
        if L::COMPETES && !is_pending(found) {
            self.leave();
        }
        found
    }

    /// The same for one that takes many tries, and holds its end once it `has_begun`. It then waits for
    /// nobody, though it may have overtaken a task that is still ahead in the queue.
    pub fn poll_until_begun<L: Checks>(
        &mut self,
        task: &Context<'_>,
        has_begun: bool,
        looks: L,
    ) -> Outcome {
        if has_begun {
            self.waiter.poll(self.kernel, task, &mut Act(looks))
        } else {
            self.poll(task, looks)
        }
    }

    /// For a future that never waits: whether it is to let the other tasks run first.
    pub fn yields(&mut self) -> bool {
        core::mem::replace(&mut self.waiter.place, Place::None) == Place::New
            && self.kernel.may_start(self.waiter.at).is_err()
    }

    #[cold]
    fn poll_behind<L: Checks>(&mut self, task: &Context<'_>, looks: L) -> Outcome {
        let is_first = matches!(self.waiter.place, Place::None | Place::First);
        let Some(acts) = (if is_first { Some(true) } else { self.move_up(L::COMPETES) }) else {
            task.waker().wake_by_ref();
            return Err(Code::EMPTY);
        };
        let (mut looks, mut passes) = (Act(looks), false);
        let found = match acts {
            true => self.waiter.check_and_poll(self.kernel, task, &mut looks),
            false => self.waiter.check_and_poll(self.kernel, task, &mut || {
                looks.0.peek()?;
                passes = true;
                Err(Code::EMPTY)
            }),
        };
        if !is_pending(found) {
            self.leave();
        } else if passes {
            self.kernel.change(self.waiter.at, QUEUE, !WaitQueue::PASSED, WaitQueue::PASSED);
            // The ring wakes those ahead too, whose own may yet be on its way.
            self.kernel.wake_tasks();
        }
        self.passed = if passes { self.passed + 1 } else { 0 };
        found
    }

    /// Joins the queue or sees how far that has moved. It says whether the task may try now, or gives
    /// nothing if it is to let the other tasks run first.
    fn move_up(&mut self, competes: bool) -> Option<bool> {
        let (queue, is_new) = (self.queue(), self.waiter.place == Place::New);
        if core::mem::replace(&mut self.front, queue.front()) != queue.front() {
            self.passed = 0;
        }
        if is_new {
            self.waiter.place = if competes { Place::Outside } else { Place::None };
        }
        if let Some(longer) = queue.joined().filter(|_| self.waiter.place == Place::Outside) {
            self.kernel.swap(self.waiter.at, QUEUE, longer.0);
            self.waiter.place = Place::Behind;
            self.waiter.number = queue.first().wrapping_add(queue.len() as u8);
        }
        // One that has been overtaken is before the start of the queue.
        if self.waiter.place == Place::Behind
            && self.waiter.number.wrapping_sub(queue.first()) as i8 <= 0
        {
            self.waiter.place = Place::First;
        }
        let acts =
            matches!(self.waiter.place, Place::None | Place::First) || self.passed == MOST_PASSES;
        (!is_new || !queue.is_time_to_yield()).then_some(acts)
    }

    fn queue(&self) -> WaitQueue {
        WaitQueue(self.kernel.get(self.waiter.at, QUEUE))
    }

    fn leave(&mut self) {
        if matches!(self.waiter.place, Place::First | Place::Behind | Place::Outside) {
            self.give_up_place();
        }
    }

    /// Takes this task out of the queue, and if it has let them pass long enough, all those ahead of it.
    #[cold]
    fn give_up_place(&mut self) {
        let (queue, overtakes) = (self.queue(), self.passed == MOST_PASSES);
        let place = match core::mem::replace(&mut self.waiter.place, Place::None) {
            Place::Outside if overtakes => queue.len().saturating_sub(1),
            Place::Outside => return,
            _ => self.waiter.number.wrapping_sub(queue.first()).into(),
        };
        if place >= queue.len() {
            return;
        }
        let rest = queue.without(place, overtakes);
        self.kernel.swap(self.waiter.at, QUEUE, rest.0);
        if rest.len() != 0 && rest.first() != queue.first() {
            self.kernel.wake_tasks();
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // A task that gives up has overtaken nobody.
        self.passed = 0;
        self.leave();
    }
}
