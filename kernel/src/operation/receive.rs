//! A receive that its caller waits for.

use moc_hal::{Deadline, Hal};

use super::Operation;
use crate::config::Config;
use crate::error::{End, Error};
use crate::kernel::{Check, Kernel, Moment};
use crate::per_core::Progress;
use crate::recv::{Miss, Receive, Target};

/// A receive, wherever it lies. Holding one proves that it is this kernel's, that it stays where
/// it is until it has ended, and that its buffer is valid whenever this is used.
pub(crate) struct Received<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    op: &'a Receive<C>,
}

impl<'a, C: Config, H: Hal> Received<'a, C, H> {
    /// # Safety
    ///
    /// See the type's doc.
    #[inline(always)]
    pub(super) unsafe fn new(kernel: &'a Kernel<C, H>, op: &'a Receive<C>) -> Self {
        Self { kernel, op }
    }

    #[inline(always)]
    pub(super) fn op(&self) -> &'a Receive<C> {
        self.op
    }

    /// The turn of its own caller, while it is unmatched.
    #[inline(always)]
    pub fn turn(&self) -> Progress {
        let Self { kernel, op } = *self;
        // SAFETY: see the type's doc.
        unsafe {
            kernel.receive_now(op).map_or_else(
                #[inline(always)]
                |miss| kernel.go_on(op, miss),
                |_| Progress::empty(),
            )
        }
    }

    /// Starts a new one that nobody waits for yet. If its source is lost, it has ended.
    #[cfg_attr(for_speed, inline(always))]
    pub fn begin(&self) -> Result<(), Error> {
        let Self { kernel, op } = *self;
        let is_behind = kernel.with(
            #[inline(always)]
            |engine| {
                let (receives, link) = engine.inbound(op.peer());
                // SAFETY: see the type's doc.
                unsafe { receives.post_behind(link, op) }
            },
        );
        if is_behind {
            kernel.leave();
        } else if Kernel::<C, H>::TAKES_RUNS {
            Self::first_turn_apart(kernel, op);
        } else {
            self.first_turn();
        }
        match op.ended() {
            Some(lost @ End::Lost(_)) => op.explain(lost),
            _ => Ok(()),
        }
    }

    /// Inlined, it would cost each receive of a run its registers.
    #[inline(never)]
    fn first_turn_apart(kernel: &'a Kernel<C, H>, op: &'a Receive<C>) {
        Self { kernel, op }.first_turn();
    }

    #[inline(always)]
    fn first_turn(&self) {
        let kernel = self.kernel;
        if self.turn() == Progress::MORE && H::SWITCHES_TASKS {
            // A task that sleeps has to carry it on, and no peer will ring for that.
            kernel.per_core().wake_tasks();
        }
    }

    /// Whether [`end`](Self::end) would give its natural end. It makes no progress.
    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        self.favour();
        self.op.has_ended()
    }

    /// Ends it with no effect, unless it is matched.
    pub fn cancel(&self) {
        self.kernel.with(|engine| {
            if self.op.is_unmatched() {
                // SAFETY: see the type's doc.
                unsafe { engine.give_up(self.op) };
                self.kernel.per_core().wake_tasks();
            }
        });
    }

    /// Has its message move before those of other tasks, and says whether it is on its way. The task
    /// that runs is the most urgent one.
    #[inline(always)]
    pub(super) fn favour(&self) -> bool {
        let Self { kernel, op } = *self;
        let is_moving = H::SWITCHES_TASKS && op.is_moving();
        if is_moving {
            // SAFETY: see the type's doc.
            kernel.with(|engine| unsafe { engine.inbound(op.peer()).0.favour(op) });
        }
        is_moving
    }

    /// Ends it, giving it up if it has not ended.
    #[inline(always)]
    pub fn end(&self) -> End {
        if self.op.is_whole() { End::Done } else { Self::fail(self.kernel, self.op) }
    }

    /// The same, for a call that returns how.
    #[inline(always)]
    pub fn finish(&self) -> Result<(), Error> {
        self.op.explain(self.end())
    }

    #[cold]
    #[inline(never)]
    fn fail(kernel: &Kernel<C, H>, op: &Receive<C>) -> End {
        op.ended().unwrap_or_else(
            #[inline(always)]
            || {
                kernel.with(
                    #[inline(always)]
                    |engine| {
                        // SAFETY: see the type's doc.
                        unsafe { engine.give_up(op) };
                        let slow = op.ended().filter(|end| matches!(end, End::TooSlow));
                        slow.unwrap_or_else(|| engine.silence(op.filter().named()))
                    },
                )
            },
        )
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Received<'_, C, H> {
    #[inline(always)]
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    fn check(&self, moment: Moment) -> Check {
        // A pass does all but write a future's buffer. Its own turn is only cheaper.
        let progress = if self.op.is_unmatched() && moment == Moment::Woken {
            self.turn()
        } else if self.favour() && moment == Moment::Woken
            || self.op.is_moving() && self.op.target() == Target::Polled
        {
            // SAFETY: see the type's doc.
            unsafe { self.kernel.go_on(self.op, Miss::Other) }
        } else {
            Progress::empty()
        };
        Check::new(self.op.is_ready(), progress == Progress::MORE)
    }
}

/// A receive in its caller's memory.
pub(crate) struct Receiving<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    op: Receive<C>,
}

impl<'a, C: Config, H: Hal> Receiving<'a, C, H> {
    /// The receive starts at its first check, or with [`start`](Self::start).
    ///
    /// # Safety
    ///
    /// It is new, and its buffer is valid as its target says until this is dropped. This does not
    /// move between its first check and its drop.
    #[inline(always)]
    pub unsafe fn new(kernel: &'a Kernel<C, H>, op: Receive<C>) -> Self {
        Self { kernel, op }
    }

    #[inline(always)]
    pub fn kernel(&self) -> &'a Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    pub fn op(&self) -> &Receive<C> {
        &self.op
    }

    #[inline(always)]
    pub fn get(&self) -> Received<'_, C, H> {
        Received { kernel: self.kernel, op: &self.op }
    }

    /// The early return of a receive, unless it is matched. One that misses goes on to
    /// [`start`](Self::start).
    #[inline(always)]
    pub fn receive_now(&self) -> Result<(), Miss> {
        if self.op.is_unmatched() {
            // SAFETY: it is unmatched and this kernel's, and its buffer is valid in its caller's turn.
            unsafe { self.kernel.receive_now(&self.op) }
        } else {
            Err(Miss::Other)
        }
    }

    /// Starts a receive that has just had this `miss`, and says whether it is ready.
    #[inline(always)]
    pub fn start(&self, miss: Miss) -> bool {
        // SAFETY: what `new` was promised.
        unsafe { self.kernel.go_on(&self.op, miss) };
        self.op.is_ready()
    }

    /// The same, and then waits until it is ready or the deadline passes.
    #[inline(never)]
    pub fn run(&self, miss: Miss, deadline: &Deadline) {
        if !self.start(miss) {
            self.get().block(*deadline);
        }
    }

    /// Starts a future's receive, but leaves taking its message to a later check.
    #[cold]
    pub fn reserve(&self) {
        // SAFETY: `new` was promised a new receive that stays here until its drop gives it up.
        self.kernel.with(|engine| unsafe { engine.reserve(&self.op) });
    }
}

impl<C: Config, H: Hal> Drop for Receiving<'_, C, H> {
    fn drop(&mut self) {
        if !self.op.has_ended() {
            self.get().end();
        }
    }
}
