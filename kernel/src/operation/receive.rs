//! A receive that its caller waits for.

use moc_hal::{Deadline, Hal};

use super::Operation;
use crate::config::Config;
use crate::error::{End, Error};
use crate::kernel::{Check, Kernel, Moment};
use crate::per_core::Progress;
use crate::recv::{Fillable, Miss, Receive, Target, Unposted};

/// A receive, wherever it lies. Holding one proves that it is this kernel's. The receive's proof does
/// not leave this file, so it reaches no other kernel.
pub(crate) struct Received<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    op: Fillable<'a, C>,
}

impl<'a, C: Config, H: Hal> Received<'a, C, H> {
    /// # Safety
    ///
    /// The receive is as a [`Fillable`] says, and no other kernel has it.
    pub(super) unsafe fn new(kernel: &'a Kernel<C, H>, op: &'a Receive<C>) -> Self {
        // SAFETY: the receive is pinned, its buffer is valid when used, and it goes only to this kernel.
        Self { kernel, op: unsafe { Fillable::new(op) } }
    }

    pub(super) fn op(&self) -> &'a Receive<C> {
        self.op.registered().get()
    }

    /// The turn of its own caller.
    ///
    /// # Safety
    ///
    /// It is unmatched.
    #[inline(always)]
    unsafe fn turn(&self) -> Progress {
        let Self { kernel, op } = *self;
        // SAFETY: it is unmatched.
        unsafe { kernel.receive_now(op) }
            .map_or_else(|miss| kernel.go_on(op, miss), |_| Progress::empty())
    }

    /// Starts a new one that nobody waits for yet. If its source is lost, it has ended.
    ///
    /// # Safety
    ///
    /// It has not been started.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn begin(&self) -> Result<(), Error> {
        let Self { kernel, op } = *self;
        // SAFETY: it is new.
        let new = unsafe { Unposted::new(op) };
        let is_behind = kernel.with(|engine| {
            let (receives, link) = engine.inbound(op.peer());
            receives.post_behind(link, new)
        });
        if is_behind {
            kernel.leave();
        } else {
            // SAFETY: it is still new, since it has not been posted.
            unsafe { self.first_turn() };
        }
        match op.ended() {
            Some(lost @ End::Lost(_)) => op.explain(lost),
            _ => Ok(()),
        }
    }

    /// # Safety
    ///
    /// It is unmatched.
    #[inline(always)]
    unsafe fn first_turn(&self) {
        let kernel = self.kernel;
        // SAFETY: it is unmatched.
        if unsafe { self.turn() } == Progress::MORE && H::SWITCHES_TASKS {
            // A task that sleeps has to carry it on, and no peer will ring for that.
            kernel.per_core().wake_tasks();
        }
    }

    /// Whether [`end`](Self::end) would give its natural end. It makes no progress.
    pub fn has_ended(&self) -> bool {
        self.favour();
        self.op.has_ended()
    }

    /// Ends it with no effect, unless it is matched.
    pub fn cancel(&self) {
        self.kernel.with(|engine| {
            if self.op.is_unmatched() {
                engine.give_up(self.op.registered());
                self.kernel.per_core().wake_tasks();
            }
        });
    }

    /// Has its message move before those of other tasks, and says whether it is on its way. The task
    /// that runs is the most urgent one.
    pub(super) fn favour(&self) -> bool {
        let Self { kernel, op } = *self;
        let is_moving = H::SWITCHES_TASKS && op.is_moving();
        if is_moving {
            kernel.with(|engine| engine.inbound(op.peer()).0.favour(op.registered()));
        }
        is_moving
    }

    /// Ends it, giving it up if it has not ended.
    pub fn end(&self) -> End {
        if self.op.is_whole() { End::Done } else { Self::fail(self.kernel, self.op) }
    }

    /// The same, for a call that returns how.
    pub fn finish(&self) -> Result<(), Error> {
        self.op.explain(self.end())
    }

    fn fail(kernel: &Kernel<C, H>, op: Fillable<'_, C>) -> End {
        op.ended().unwrap_or_else(|| {
            kernel.with(|engine| {
                engine.give_up(op.registered());
                let slow = op.ended().filter(|end| matches!(end, End::TooSlow));
                slow.unwrap_or_else(|| engine.silence(op.filter().named()))
            })
        })
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Received<'_, C, H> {
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    fn check(&self, moment: Moment) -> Check {
        let op = self.op;
        // A pass does all but write a future's buffer. Its own turn is only cheaper.
        let progress = if op.is_unmatched() && moment == Moment::Woken {
            // SAFETY: it has just been found to be unmatched.
            unsafe { self.turn() }
        } else if self.favour() && moment == Moment::Woken
            || op.is_moving() && op.target() == Target::Polled
        {
            self.kernel.go_on(op, Miss::Other)
        } else {
            Progress::empty()
        };
        Check::new(op.is_ready(), progress == Progress::MORE)
    }
}

/// A receive in its caller's memory. Holding one proves that it stays where it is once it has started,
/// and that its buffer is valid whenever this is used, and as its target says until this is dropped.
pub(crate) struct Receiving<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    op: Receive<C>,
}

impl<'a, C: Config, H: Hal> Receiving<'a, C, H> {
    /// The receive starts at its first check, or with [`start`](Self::start).
    ///
    /// # Safety
    ///
    /// The receive is new, and it and its buffer are as the type says. If [`reserve`](Self::reserve) is
    /// called, that comes first.
    pub unsafe fn new(kernel: &'a Kernel<C, H>, op: Receive<C>) -> Self {
        Self { kernel, op }
    }

    pub fn kernel(&self) -> &'a Kernel<C, H> {
        self.kernel
    }

    pub fn op(&self) -> &Receive<C> {
        &self.op
    }

    pub fn get(&self) -> Received<'_, C, H> {
        // SAFETY: that is what this type proves, and its drop ends the receive.
        unsafe { Received::new(self.kernel, &self.op) }
    }

    /// The early return of a receive, unless it is matched. One that misses goes on to
    /// [`start`](Self::start).
    #[inline(always)]
    pub fn receive_now(&self) -> Result<(), Miss> {
        if self.op.is_unmatched() {
            // SAFETY: it has just been found to be unmatched.
            unsafe { self.kernel.receive_now(self.get().op) }
        } else {
            Err(Miss::Other)
        }
    }

    /// Starts a receive that has just had this `miss`, and says whether it is ready.
    pub fn start(&self, miss: Miss) -> bool {
        self.kernel.go_on(self.get().op, miss);
        self.op.is_ready()
    }

    /// The same, and then waits until it is ready or the deadline passes.
    pub fn run(&self, miss: Miss, deadline: &Deadline) {
        if !self.start(miss) {
            self.get().block(*deadline);
        }
    }

    /// Starts a future's receive, but leaves taking its message to a later check.
    pub fn reserve(&self) {
        // SAFETY: the receive is new, since `new` asks that nothing starts it before this.
        let op = unsafe { Unposted::new(self.get().op) };
        self.kernel.with(|engine| engine.reserve(op));
    }

    /// Has a view fetch a part of its message: see [`Receives::aim`](crate::recv::Receives::aim).
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn aim(&self, part: Option<(u32, *mut u8, u32)>) {
        let (kernel, op) = (self.kernel, self.get().op.registered());
        // SAFETY: it is a view, and the part may be written until that is ready or is aimed again.
        kernel
            .with(|engine| unsafe { engine.inbound(op.peer()).0.aim(kernel.per_core(), op, part) });
    }

    /// Consumes the message of a view that has all that it asked for.
    pub fn consume_view(&self) {
        let op = self.get().op.registered();
        self.kernel.with(|engine| {
            let (receives, link) = engine.inbound(op.peer());
            receives.consume_view(link, op);
        });
    }
}

impl<C: Config, H: Hal> Drop for Receiving<'_, C, H> {
    fn drop(&mut self) {
        if !self.op.has_ended() {
            self.get().end();
        }
    }
}
