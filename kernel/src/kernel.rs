//! One rank's kernel: its storage, the way in, and waiting.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use core::task::{Context, Poll};
use core::time::Duration;

use moc_hal::{Deadline, Event, Hal, Wait};

use crate::buffer::zero;
use crate::comm::{Communicator, Drain};
use crate::config::{self, Config};
use crate::engine::{Engine, Round};
use crate::error::{Error, StartError};

/// The state of one rank, for configuration `C` on the port `H`.
///
/// It is neither `Send` nor `Sync`: tasks that take turns on one core share it through `&self`,
/// and interrupt handlers use an [`InterruptSender`](crate::InterruptSender).
#[repr(C)]
pub struct Kernel<C: Config, H: Hal + 'static> {
    /// The engine is in use, so an interrupt handler must leave it alone.
    pub(crate) busy: AtomicBool,
    /// An interrupt handler has left messages in the outbox.
    pub(crate) outbox_waiting: AtomicBool,
    pub(crate) outbox: Cell<Option<&'static dyn Drain<C, H>>>,
    /// A bit for each open scope.
    pub(crate) scopes: Cell<u32>,
    hal: H,
    pub(crate) engine: UnsafeCell<Engine<C, H>>,
}

/// How a wait stands.
pub(crate) struct Pause {
    deadline: Deadline,
    /// How many rounds in a row have moved nothing.
    idle: u32,
    /// The doorbell was armed before the last round.
    is_armed: bool,
    has_looked: bool,
}

impl Pause {
    #[inline(always)]
    pub fn new(deadline: Deadline) -> Self {
        Self { deadline, idle: 0, is_armed: false, has_looked: false }
    }
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// Starts this rank in `storage`, and gives the communicator of all ranks.
    ///
    /// It waits for nobody, and shared memory may hold anything. A peer that starts later is
    /// greeted by this rank's next call that waits or makes [`progress`](Self::progress).
    pub fn start(
        storage: &'static mut MaybeUninit<Self>,
        hal: H,
    ) -> Result<Communicator<C, H>, StartError> {
        const { config::validate::<C>() };
        Engine::<C, H>::admit(&hal)?;
        let this = storage.as_mut_ptr();
        // SAFETY: the storage is ours for good. Zeros are valid for the flags, the other fields are
        // written here, and the HAL has been admitted.
        let kernel = unsafe {
            zero(this);
            (&raw mut (*this).outbox).write(Cell::new(None));
            (&raw mut (*this).hal).write(hal);
            Engine::start(UnsafeCell::raw_get(&raw const (*this).engine), &(*this).hal);
            &*this
        };
        Ok(Communicator::world(kernel))
    }

    /// The port.
    #[inline(always)]
    pub fn hal(&self) -> &H {
        &self.hal
    }

    /// The deadline that is `wait` from now.
    pub fn after(&self, wait: Duration) -> Deadline {
        self.hal.after(wait)
    }

    /// Does a bounded amount of pending work with every peer, without waiting, and says whether
    /// there was any. Call it now and then from a long computation if requests are under way.
    pub fn progress(&self) -> bool {
        self.with(|engine| engine.round(Round::Plain))
    }

    /// Waits until every staged or buffered message has been received. Call it before this rank
    /// stops or restarts. It fails if such a message may have been lost with its peer, unless that
    /// peer's restart has been acknowledged. What a failed collective sent counts as unreceived
    /// until its receiver calls [`recover`](Communicator::recover).
    ///
    /// A small message that has left in an envelope is not waited for. It outlasts this rank's stop,
    /// but not its restart.
    pub fn flush(&self, deadline: Deadline) -> Result<(), Error> {
        let waiting = || self.outbox_waiting.load(Ordering::Relaxed);
        if !self.wait(deadline, None, &mut || self.with(Engine::is_flushed) && !waiting()) {
            return Err(Error::TimedOut);
        }
        self.with(|engine| {
            let lost = core::mem::take(&mut engine.undelivered);
            let first = (0..engine.ranks()).find(|peer| lost >> peer & 1 != 0);
            first.map_or(Ok(()), |peer| Err(engine.links[peer].loss()))
        })
    }

    /// Runs `work` on the engine, then sends what interrupt handlers left meanwhile.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        let result = self.occupy(work);
        self.leave();
        result
    }

    /// Runs `work` on the engine. It must run no code of the user's.
    #[inline(always)]
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        let result = self.occupy(work);
        self.vacate();
        result
    }

    #[inline(always)]
    fn occupy<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        self.busy.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the kernel is not `Sync`, neither `work` nor the HAL calls back into it, and an
        // interrupt handler stays out while it is busy.
        work(unsafe { &mut *self.engine.get() })
    }

    #[inline(always)]
    fn vacate(&self) {
        compiler_fence(Ordering::SeqCst);
        self.busy.store(false, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
    }

    #[inline]
    fn leave(&self) {
        self.vacate();
        if self.outbox_waiting.load(Ordering::Relaxed) {
            self.drain_outbox();
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn drain_outbox(&self) {
        if let Some(outbox) = self.outbox.get() {
            outbox.drain(self);
        }
    }

    /// Makes progress, sleeping when there is none to make, until `ready` or the deadline.
    pub(crate) fn wait(
        &self,
        deadline: Deadline,
        why: Option<Wait>,
        ready: &mut dyn FnMut() -> bool,
    ) -> bool {
        let mut pause = Pause::new(deadline);
        while !ready() {
            if !self.pause(&mut pause, false, why) {
                return false;
            }
        }
        true
    }

    /// [`wait`](Self::wait) for a condition on the engine. `ready` sets its second argument if it
    /// has more to do at once.
    #[inline]
    pub(crate) fn wait_on(
        &self,
        deadline: Deadline,
        mut ready: impl FnMut(&mut Engine<C, H>, &mut bool) -> bool,
    ) {
        let mut pause = Pause::new(deadline);
        loop {
            let mut again = false;
            if self.with(|engine| ready(engine, &mut again)) || !self.pause(&mut pause, again, None)
            {
                return;
            }
        }
    }

    /// What a wait does between two looks at its condition: a round of progress, or a sleep if
    /// neither that nor the last look has `moved` anything. Says whether there is time for a look.
    #[inline]
    pub(crate) fn pause(&self, pause: &mut Pause, moved: bool, why: Option<Wait>) -> bool {
        // A deadline that has already passed still allows one round, and so does a sleep.
        if pause.has_looked && pause.deadline.has_passed(&self.hal) {
            return false;
        }
        if moved {
            pause.idle = 0;
        }
        if pause.is_armed && pause.idle != 0 {
            self.sleep(pause.deadline, why);
            // The caller's look comes first, since its own way to a message is the cheapest.
            *pause = Pause::new(pause.deadline);
            return true;
        }
        pause.is_armed = pause.idle != 0 && !self.hal.spin(pause.idle);
        if pause.is_armed {
            self.hal.arm();
        }
        let round = if pause.is_armed { Round::BeforeSleep } else { Round::Plain };
        let moved = self.with(|engine| {
            if H::TRACES {
                engine.awaited = None;
            }
            engine.round(round)
        });
        (pause.idle, pause.has_looked) = (if moved { 0 } else { pause.idle.wrapping_add(1) }, true);
        true
    }

    #[inline(always)]
    fn sleep(&self, deadline: Deadline, why: Option<Wait>) {
        if H::TRACES {
            self.with(|engine| {
                why.into_iter().for_each(|why| self.hal.trace(Event::Waiting(why)));
                engine.trace_waits();
                self.hal.trace(Event::Sleeping);
            });
        }
        self.hal.sleep(deadline);
        if H::TRACES {
            self.with(|_| self.hal.trace(Event::Woke));
        }
    }

    /// One poll of a future. `ready` sets its second argument if it has more to do at once.
    pub(crate) fn poll(
        &self,
        task: &Context<'_>,
        ready: &mut dyn FnMut(&mut Engine<C, H>, &mut bool) -> bool,
    ) -> Poll<()> {
        // From here on every ring wakes the task, so nothing after the look below is missed.
        self.hal.register_waker(task.waker());
        let mut again = self.with(|engine| engine.round(Round::Audit));
        if self.with(|engine| ready(engine, &mut again)) {
            return Poll::Ready(());
        }
        if again {
            task.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
