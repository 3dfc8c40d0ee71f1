//! Waking another core, and sleeping until woken.

use core::cell::RefCell;
use core::task::Waker;

use embedded_hal::delay::DelayNs;

use crate::{Clock, Deadline, Mask};

/// A hint from one core to another that shared memory has changed.
///
/// Rings may merge, and a ring before the peer has started may be lost. The kernel waits by
/// repeating [`arm`](Self::arm), a look at shared memory, and [`sleep`](Self::sleep).
///
/// If the bell raises an interrupt, build on [`Wakers`](crate::Wakers), which shows a whole port.
pub trait Doorbell {
    /// Whether other tasks may use the kernel during [`sleep`](Self::sleep) and
    /// [`spin`](Self::spin), as under an RTOS. A long call then comes to one of those after each
    /// step, and the transfer that the running task waits for moves first.
    const SWITCHES_TASKS: bool = false;

    /// Wakes `peer`, which may be this core. It never blocks, and the ring must not overtake this
    /// core's earlier stores. [`SharedRam`](crate::SharedRam) sees to that for its port.
    fn ring(&self, peer: usize);

    /// Sleeps until the deadline, or until a ring that came after the last [`arm`](Self::arm) or
    /// the last sleep. It may return early. The loads that follow must not overtake the clearing
    /// of the bell, which `SharedRam` also sees to.
    fn sleep(&self, deadline: Deadline);

    /// Called before the last look ahead of a sleep. A bell that latches needs nothing here.
    #[inline]
    fn arm(&self) {}

    /// Whether `peer` may be asleep. A port may say no only if that core's look after its next
    /// [`arm`](Self::arm) sees this core's earlier stores. That spares a receive a full fence.
    #[inline(always)]
    fn may_sleep(&self, peer: usize) -> bool {
        let _ = peer;
        true
    }

    /// Whether to look again without sleeping, after `round` looks that found nothing. Round 0
    /// only offers other tasks a turn, and comes only with [`SWITCHES_TASKS`](Self::SWITCHES_TASKS).
    #[inline]
    fn spin(&self, round: u32) -> bool {
        let _ = round;
        false
    }

    /// Has the next ring wake `waker`, along with every other waker registered since the last
    /// ring, even if a [`sleep`](Self::sleep) takes that ring.
    /// [`Wakers`](crate::Wakers) does that.
    ///
    /// The default is for a board with no doorbell interrupt. It wakes `waker` at once, so **a
    /// waiting future keeps its executor busy**, and the core never sleeps.
    fn register_waker(&self, waker: &Waker) {
        waker.wake_by_ref();
    }

    /// Has the doorbell's interrupt call `handler` at every ring from now on, after it has cleared
    /// the bell. The services then answer a peer that starts, whatever this core's main code is doing.
    /// A new handler also runs once for the rings before it, and the interrupt stays enabled from then
    /// on. Forget the handler before another kernel starts as this rank.
    /// [`Wakers`](crate::Wakers) has a place for it.
    ///
    /// The handler may call the port's `ring`, clock, cache operations and DMA engine. It may
    /// interrupt the kernel, but must not run in parallel with it. So a port whose rings are taken
    /// by another thread keeps the default.
    ///
    /// The default is for a board with no doorbell interrupt, where such a peer waits for a call.
    #[inline(always)]
    fn on_ring(&self, handler: &'static dyn RingHandler) {
        let _ = handler;
    }
}

/// The part of the kernel that runs in the doorbell's interrupt. See [`Doorbell::on_ring`].
pub trait RingHandler: Sync {
    /// Looks at each link. It never waits, may interrupt any call, and uses the port's [`Mask`].
    fn rung(&self);
}

/// The doorbell of a board that has none: a waiting core looks again after a delay.
///
/// It has a [`Mask`], which the services and interrupt handlers need, if its clock `C` has one.
#[derive(Debug)]
pub struct Polled<C, D> {
    clock: C,
    delay: RefCell<D>,
    period_ns: u32,
}

impl<C: Clock, D: DelayNs> Polled<C, D> {
    /// Looks at shared memory every `period_ns` nanoseconds.
    pub const fn new(clock: C, delay: D, period_ns: u32) -> Self {
        Self { clock, delay: RefCell::new(delay), period_ns }
    }
}

impl<C, D: DelayNs> Doorbell for Polled<C, D> {
    fn ring(&self, _peer: usize) {}

    fn sleep(&self, _deadline: Deadline) {
        if let Ok(mut delay) = self.delay.try_borrow_mut() {
            delay.delay_ns(self.period_ns);
        }
    }
}

impl<C: Clock, D> Clock for Polled<C, D> {
    fn now(&self) -> u64 {
        self.clock.now()
    }

    fn ticks_per_second(&self) -> u32 {
        self.clock.ticks_per_second()
    }

    fn is_shared(&self) -> bool {
        self.clock.is_shared()
    }
}

// SAFETY: whatever can get at this value can get at its clock, whose mask therefore holds it off.
#[allow(unsafe_code)]
unsafe impl<C: Mask, D> Mask for Polled<C, D> {
    #[inline(always)]
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        self.clock.masked(run)
    }
}
