use core::task::Context;

use crate::code::{Code, Outcome};
use crate::format::entry::LINE;
use crate::places::Line;
use crate::wait::{Look, Place, Wait, Waiter, is_pending};
use crate::words::At;

/// How often a task lets those ahead of it have what is there. Any order of polls within a round of the
/// executor gives each a turn by then, so one that is still ahead is not being polled.
const PATIENCE: u8 = 2;

/// The looks of one kind of future.
pub trait Looks {
    /// Whether what one task takes is lost to the others, so that they need a line.
    const COMPETES: bool;

    /// One try.
    fn act(&mut self) -> Outcome;

    /// Whether a try would succeed. Only a future that competes is asked.
    fn peek(&mut self) -> Outcome {
        Ok(())
    }

    /// The first try, unless other tasks go first.
    #[inline(always)]
    fn start(&mut self, kernel: &dyn Wait, at: At) -> Outcome {
        kernel.may_start(at)?;
        self.act()
    }
}

/// The looks of a future that needs no line.
pub struct Apart<A>(pub A);

impl<A: FnMut() -> Outcome> Looks for Apart<A> {
    const COMPETES: bool = false;

    #[inline(always)]
    fn act(&mut self) -> Outcome {
        self.0()
    }
}

/// Those of one that does: its try, and whether that would succeed.
pub struct InLine<A, P>(pub A, pub P);

impl<A: FnMut() -> Outcome, P: FnMut() -> Outcome> Looks for InLine<A, P> {
    const COMPETES: bool = true;

    #[inline(always)]
    fn act(&mut self) -> Outcome {
        self.0()
    }

    fn peek(&mut self) -> Outcome {
        self.1()
    }
}

struct Act<L>(L);

impl<L: Looks> Look for Act<L> {
    fn look(&mut self) -> Outcome {
        self.0.act()
    }
}

/// A future's turn among the tasks that use an end.
pub struct Turn<'a> {
    kernel: &'a dyn Wait,
    waiter: Waiter,
    /// How often it has let those ahead have what is there, since the line's `front` changed.
    passed: u8,
    front: u16,
}

impl<'a> Turn<'a> {
    #[inline(always)]
    pub fn new(kernel: &'a dyn Wait, at: At) -> Self {
        Self { kernel, waiter: Waiter::new(at, Place::New), passed: 0, front: 0 }
    }

    /// One poll of a future that repeats its try until that has a lasting result.
    #[inline(always)]
    pub fn poll<L: Looks>(&mut self, task: &Context<'_>, mut looks: L) -> Outcome {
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
    /// nobody, though it may have overtaken a task that is still ahead in the line.
    #[inline(always)]
    pub fn poll_until_begun<L: Looks>(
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
    #[inline(always)]
    pub fn yields(&mut self) -> bool {
        core::mem::replace(&mut self.waiter.place, Place::None) == Place::New
            && self.kernel.may_start(self.waiter.at).is_err()
    }

    #[cold]
    #[inline(never)]
    fn poll_behind<L: Looks>(&mut self, task: &Context<'_>, looks: L) -> Outcome {
        let is_first = matches!(self.waiter.place, Place::None | Place::First);
        let Some(acts) = (if is_first { Some(true) } else { self.move_up(L::COMPETES) }) else {
            task.waker().wake_by_ref();
            return Err(Code::EMPTY);
        };
        let (mut looks, mut passes) = (Act(looks), false);
        let found = match acts {
            true => self.waiter.look_and_poll(self.kernel, task, &mut looks),
            false => self.waiter.look_and_poll(self.kernel, task, &mut || {
                looks.0.peek()?;
                passes = true;
                Err(Code::EMPTY)
            }),
        };
        if !is_pending(found) {
            self.leave();
        } else if passes {
            self.kernel.change(self.waiter.at, LINE, !Line::PASSED, Line::PASSED);
            // The ring wakes those ahead too, whose own may yet be on its way.
            self.kernel.wake_tasks();
        }
        self.passed = if passes { self.passed + 1 } else { 0 };
        found
    }

    /// Joins the line or sees how far that has moved. It says whether the task may try now, or gives
    /// nothing if it is to let the other tasks run first.
    fn move_up(&mut self, competes: bool) -> Option<bool> {
        let (line, is_new) = (self.line(), self.waiter.place == Place::New);
        if core::mem::replace(&mut self.front, line.front()) != line.front() {
            self.passed = 0;
        }
        if is_new {
            self.waiter.place = if competes { Place::Outside } else { Place::None };
        }
        if let Some(longer) = line.joined().filter(|_| self.waiter.place == Place::Outside) {
            self.kernel.swap(self.waiter.at, LINE, longer.0);
            self.waiter.place = Place::Behind;
            self.waiter.number = line.first().wrapping_add(line.len() as u8);
        }
        // One that has been overtaken is before the start of the line.
        if self.waiter.place == Place::Behind
            && self.waiter.number.wrapping_sub(line.first()) as i8 <= 0
        {
            self.waiter.place = Place::First;
        }
        let acts =
            matches!(self.waiter.place, Place::None | Place::First) || self.passed == PATIENCE;
        (!is_new || !line.is_time_to_yield()).then_some(acts)
    }

    #[inline(always)]
    fn line(&self) -> Line {
        Line(self.kernel.get(self.waiter.at, LINE))
    }

    #[inline(always)]
    fn leave(&mut self) {
        if matches!(self.waiter.place, Place::First | Place::Behind | Place::Outside) {
            self.give_up_place();
        }
    }

    /// Takes this task out of the line, and if its patience has run out, all those ahead of it.
    #[cold]
    #[inline(never)]
    fn give_up_place(&mut self) {
        let (line, overtakes) = (self.line(), self.passed == PATIENCE);
        let place = match core::mem::replace(&mut self.waiter.place, Place::None) {
            Place::Outside if overtakes => line.len().saturating_sub(1),
            Place::Outside => return,
            _ => self.waiter.number.wrapping_sub(line.first()).into(),
        };
        if place >= line.len() {
            return;
        }
        let rest = line.without(place, overtakes);
        self.kernel.swap(self.waiter.at, LINE, rest.0);
        if rest.len() != 0 && rest.first() != line.first() {
            self.kernel.wake_tasks();
        }
    }
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // A task that gives up has overtaken nobody.
        self.passed = 0;
        self.leave();
    }
}
