//! The two ways to wait: asleep in a call, and as a future.

use core::task::{Context, Poll};

use moc_hal::{Deadline, Event, Hal, Wait};

use super::Kernel;
use crate::buffer::reload;
use crate::config::Config;
use crate::engine::{Engine, Pass};
use crate::per_core::Progress;
use crate::slab::RankSet;

/// What a check of a wait's condition has found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Check {
    Pending,
    /// Not yet, but there is more to do without sleeping.
    Again,
    Ready,
}

impl Check {
    pub fn new(is_ready: bool, again: bool) -> Self {
        match (is_ready, again) {
            (true, _) => Self::Ready,
            (false, true) => Self::Again,
            (false, false) => Self::Pending,
        }
    }

    /// The check of two conditions that must both hold.
    pub fn and(self, other: Self) -> Self {
        Self::new(self == other && self == Self::Ready, self == Self::Again || other == Self::Again)
    }
}

/// When a wait looks at its condition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    /// Just after a pass over every peer.
    Served,
    /// Just after a sleep. The check's own way to its message is the cheapest, so it comes first.
    Woken,
}

/// How far a future has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Age {
    New,
    /// It has had its first check, as it started.
    Checked,
    Pending,
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// Makes progress, sleeping when there is none to make, until a check is ready or the deadline
    /// passes. The caller has had a first check. A deadline that has passed still allows one pass.
    pub(crate) fn wait(
        &self,
        deadline: &Deadline,
        why: Option<&Wait>,
        check: &mut dyn FnMut(Moment) -> Check,
    ) -> bool {
        self.wait_with(deadline, why, |pass| self.pass(pass), check)
    }

    /// Whether a blocking receive may [`doze`](Self::doze): no later one can be posted while it waits.
    pub(crate) const DOZES: bool = !H::SWITCHES_TASKS && C::BACKGROUND.is_none();

    /// Waits for a blocking receive that has found nothing, if the kernel has nothing else to do,
    /// and says whether it has slept. That receive is the last in order anyway, and so is not
    /// posted.
    pub(crate) fn doze(
        &self,
        deadline: &Deadline,
        why: impl FnOnce() -> Wait,
        is_idle: impl Fn(&mut Engine<C, H>, Pass) -> bool,
    ) -> bool {
        let (hal, mut idle) = (self.hal(), 0u32);
        loop {
            idle = idle.saturating_add(1);
            let spins = hal.spin(idle);
            if !spins {
                hal.arm();
            }
            let pass = if spins { Pass::Plain } else { Pass::Audit };
            let is_idle = self.enter_links(|engine| engine.is_hooked_up() && is_idle(engine, pass));
            if !is_idle
                || self.per_core.has_deferred_work.get()
                || self.is_announcement_due()
                || self.has_passed(deadline)
            {
                return false;
            }
            if !spins {
                self.sleep(*deadline, H::TRACES.then(why).as_ref());
                return true;
            }
        }
    }

    /// [`wait`](Self::wait) with any way to make a `pass`.
    #[inline(always)]
    pub(crate) fn wait_with(
        &self,
        deadline: &Deadline,
        why: Option<&Wait>,
        pass: impl Fn(Pass) -> Progress,
        mut check: impl FnMut(Moment) -> Check,
    ) -> bool {
        let (hal, mut idle) = (self.hal(), 1);
        loop {
            let spins = hal.spin(idle);
            if !spins {
                hal.arm();
            }
            let mut progress = pass(if spins { Pass::Plain } else { Pass::Audit });
            // A call that has what it waits for owes the background no more than an early return does.
            let may_be_ready = cfg!(for_speed) && C::BACKGROUND.is_some() && !progress.is_empty();
            if may_be_ready && check(Moment::Served) == Check::Ready {
                return self.returns(true);
            }
            if C::BACKGROUND.is_some_and(|work| work.advance()) {
                progress = Progress::MORE;
            }
            let found = check(Moment::Served);
            if found == Check::Ready || self.has_passed(deadline) {
                return self.returns(found == Check::Ready);
            }
            idle = if spins && progress.is_empty() { idle.saturating_add(1) } else { 1 };
            if !spins && found == Check::Pending && progress != Progress::MORE {
                self.sleep(*deadline, why);
                if check(Moment::Woken) == Check::Ready {
                    return self.returns(true);
                }
            }
        }
    }

    /// The deadline is loaded each time, so that it takes no registers for the whole of a wait.
    fn has_passed(&self, deadline: &Deadline) -> bool {
        reload(deadline).has_passed(self.hal())
    }

    /// Lets other tasks use the kernel, between two steps of a call that is not waiting.
    pub(crate) fn offer_turn(&self) {
        if H::SWITCHES_TASKS {
            self.hal().spin(0);
        }
    }

    pub(crate) fn returns(&self, is_ready: bool) -> bool {
        self.trace(Event::Returned { is_ready });
        is_ready
    }

    /// The HAL hears of events with the kernel busy, so that no handler's come between.
    pub(crate) fn trace(&self, event: Event) {
        if H::TRACES {
            self.with_links(|_| self.per_core.trace(|| event));
        }
    }

    pub(crate) fn pass(&self, pass: Pass) -> Progress {
        self.announce_if_due();
        let due = self.enter(|engine| engine.find_due(pass));
        let due = due.or(self.per_core.has_deferred_work.get().then_some(RankSet::EMPTY));
        due.map_or(Progress::empty(), |due| self.serve(due, pass))
    }

    fn serve(&self, due: RankSet, pass: Pass) -> Progress {
        // The caller may have what it waits for. If not, the rest is for its next pass.
        if self.receive_posted() {
            if Self::TAKES_RUNS {
                self.leave();
            }
            return Progress::MORE;
        }
        self.with_links(|engine| engine.serve(due, pass))
    }

    fn sleep(&self, deadline: Deadline, why: Option<&Wait>) {
        if H::TRACES {
            self.with_links(|engine| {
                why.into_iter().for_each(|why| self.per_core.trace(|| Event::Waiting(*why)));
                engine.trace_waits();
                self.per_core.trace(|| Event::Sleeping);
            });
        }
        self.hal().sleep(C::BACKGROUND.map_or(deadline, |work| work.alarm(deadline)));
        self.trace(Event::Woke);
    }

    /// [`wait`](Self::wait) for a plain condition, which may call the kernel.
    pub(crate) fn wait_until(
        &self,
        deadline: Deadline,
        why: Option<Wait>,
        is_ready: &mut dyn FnMut() -> bool,
    ) -> bool {
        is_ready() || self.wait(&deadline, why.as_ref(), &mut |_| Check::new(is_ready(), false))
    }

    /// The same for a call that is not a tagged one.
    pub(super) fn wait_for(
        &self,
        deadline: Deadline,
        why: Option<Wait>,
        is_ready: &mut dyn FnMut() -> bool,
    ) -> bool {
        self.announce_if_due();
        let pass = |pass| self.with_links(|engine| engine.tend_all(pass));
        is_ready()
            || self.wait_with(&deadline, why.as_ref(), pass, |_| Check::new(is_ready(), false))
    }

    /// One poll of a future.
    pub(crate) fn poll(
        &self,
        task: &Context<'_>,
        age: &mut Age,
        check: impl FnMut(Moment) -> Check,
    ) -> Poll<()> {
        self.poll_as(
            task,
            core::ptr::from_mut(age).addr(),
            core::mem::replace(age, Age::Pending),
            check,
        )
    }

    /// The same for a future that keeps its own age. The HAL knows it by the address `future`.
    pub(crate) fn poll_as(
        &self,
        task: &Context<'_>,
        future: usize,
        age: Age,
        mut check: impl FnMut(Moment) -> Check,
    ) -> Poll<()> {
        let pass = || self.pass(Pass::Audit);
        if age == Age::Pending {
            self.trace(Event::Polling { future });
        }
        let is_ready =
            (age != Age::Checked && check(Moment::Woken) == Check::Ready && self.returns(true))
                || self.listen(task, future, pass, check);
        if is_ready { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Has the task woken for whatever comes, and says whether a last check is ready.
    pub(crate) fn listen(
        &self,
        task: &Context<'_>,
        future: usize,
        pass: impl FnOnce() -> Progress,
        mut check: impl FnMut(Moment) -> Check,
    ) -> bool {
        self.trace(Event::Listening { future });
        // From here on every ring wakes the task, so nothing after the pass below is missed.
        self.hal().register_waker(task.waker());
        let progress = pass();
        match check(Moment::Served) {
            Check::Ready => return self.returns(true),
            Check::Pending if progress != Progress::MORE => {}
            _ => {
                self.trace(Event::Polling { future });
                task.waker().wake_by_ref();
            }
        }
        if H::TRACES {
            self.with_links(|engine| engine.trace_waits());
        }
        self.returns(false)
    }
}
