//! A bare-metal core's sleep, wakers and periodic timer, for any architecture.
//!
//! The doorbell needs a handler only while a waker is registered, or once the services have set a
//! [`RingHandler`]. Otherwise a ring stays raised until the next sleep, so a blocking program never
//! pays for one.

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::task::Waker;
use core::time::Duration;

use moc_hal::{Deadline, Mask, RingHandler, Wakers};

/// The calling core's doorbell and alarm. The handler of each calls [`on_interrupt`].
///
/// All but `listeners` and `now` are called with interrupts masked.
pub trait Core {
    /// Masks its interrupts.
    type Mask: Mask + 'static;

    /// Its state, which no other core uses.
    fn listeners() -> &'static Listeners<Self::Mask>;

    /// The time in ticks.
    fn now() -> u64;

    /// Lowers the doorbell ahead of later loads, and says whether it was raised.
    fn take_ring() -> bool;

    /// Lowers the alarm, and has it raised at `tick`.
    fn set_alarm(tick: Option<u64>);

    /// Enables the doorbell's interrupt if `ring`, and the alarm's if one is set, even for a tick
    /// that has passed. Where they share a line, either enables both.
    fn listen(ring: bool, alarm: Option<u64>);

    /// Sleeps until an enabled interrupt is pending, although it is masked.
    fn wait_for_interrupt();
}

#[derive(Clone, Copy)]
struct Timer {
    handler: fn(),
    due: u64,
    period: u64,
}

/// What waits for one core's interrupts.
pub struct Listeners<M> {
    mask: M,
    wakers: Wakers<M>,
    /// The executor has work.
    is_woken: AtomicBool,
    state: State,
}

struct State {
    timer: Cell<Option<Timer>>,
    has_wakers: Cell<bool>,
    has_handler: Cell<bool>,
    alarm_is_set: Cell<bool>,
    /// The timer's handler has run, so the kernel must look again before it sleeps.
    has_ticked: Cell<bool>,
}

// SAFETY: `state` is used only within `mask.masked`, where no other code that can get at this
// value runs. The other fields are `Sync`.
unsafe impl<M: Mask + Sync> Sync for Listeners<M> {}

impl<M: Mask + Copy> Listeners<M> {
    /// Nothing waits yet.
    pub const fn new(mask: M) -> Self {
        let state = State {
            timer: Cell::new(None),
            has_wakers: Cell::new(false),
            has_handler: Cell::new(false),
            alarm_is_set: Cell::new(false),
            has_ticked: Cell::new(false),
        };
        Self { mask, wakers: Wakers::new(mask), is_woken: AtomicBool::new(false), state }
    }
}

impl<M: Mask> Listeners<M> {
    #[inline(always)]
    fn with<R>(&self, change: impl FnOnce(&State) -> R) -> R {
        self.mask.masked(|| change(&self.state))
    }
}

impl State {
    /// Sets the alarm and the interrupts for the listeners, and for a sleep that is about to begin.
    #[inline]
    fn tune<C: Core>(&self, is_sleep: bool, deadline: Option<u64>) {
        let alarm = match (deadline, self.timer.get().map(|timer| timer.due)) {
            (Some(deadline), Some(due)) => Some(deadline.min(due)),
            (deadline, due) => deadline.or(due),
        };
        if self.alarm_is_set.replace(alarm.is_some()) || alarm.is_some() {
            C::set_alarm(alarm);
        }
        C::listen(is_sleep || (self.has_wakers.get() | self.has_handler.get()), alarm);
    }

    /// Takes a ring if there is one, and then says whether there are wakers to wake.
    #[inline]
    fn answer<C: Core>(&self) -> Option<bool> {
        let had_wakers = C::take_ring().then(|| self.has_wakers.take());
        self.tune::<C>(false, None);
        had_wakers
    }
}

#[inline(always)]
fn alarm_for<C: Core>(deadline: Deadline) -> Option<u64> {
    (deadline != Deadline::NEVER).then(|| {
        let now = C::now();
        now.saturating_add(deadline.ticks_left(now).unwrap_or(0))
    })
}

/// See [`Doorbell::sleep`](moc_hal::Doorbell::sleep).
pub fn sleep<C: Core>(deadline: Deadline) {
    let alarm = alarm_for::<C>(deadline);
    let (listeners, mut had_wakers) = (C::listeners(), None);
    listeners.wakers.sleep(|| {
        listeners.with(|state| {
            if !state.has_ticked.get() {
                state.tune::<C>(true, alarm);
                C::wait_for_interrupt();
                // Answering here costs less than a handler.
                had_wakers = state.answer::<C>();
            }
        });
    });
    match had_wakers {
        Some(true) => listeners.wakers.wake(),
        // The caller may return with its message, and never see what else the ring was for.
        Some(false) => listeners.wakers.run_handler(),
        None => {}
    }
    // The caller looks again after this, so it sees whatever a handler has done up to here.
    listeners.with(|state| state.has_ticked.set(false));
}

/// See [`Doorbell::register_waker`](moc_hal::Doorbell::register_waker).
pub fn register_waker<C: Core>(waker: &Waker) {
    let listeners = C::listeners();
    listeners.wakers.register(waker);
    listeners.with(|state| {
        if !state.has_wakers.replace(true) {
            state.tune::<C>(false, None);
        }
    });
}

/// See [`Doorbell::on_ring`](moc_hal::Doorbell::on_ring). It lasts until the statics are initialised,
/// which every restart does with the doorbell's interrupt disabled.
pub fn on_ring<C: Core>(handler: &'static dyn RingHandler) {
    let listeners = C::listeners();
    listeners.wakers.on_ring(handler);
    listeners.with(|state| {
        if !state.has_handler.replace(true) {
            state.tune::<C>(false, None);
        }
    });
}

/// See [`Board::set_timer`](crate::Board::set_timer).
pub fn set_timer<C: Core>(timer: Option<(Duration, fn())>, ticks_per_second: u32) {
    let timer = timer.map(|(period, handler)| {
        let rate = u64::from(ticks_per_second);
        let fraction = (u64::from(period.subsec_nanos()) * rate).div_ceil(1_000_000_000);
        let period = period.as_secs().saturating_mul(rate).saturating_add(fraction).max(1);
        Timer { handler, due: C::now().saturating_add(period), period }
    });
    C::listeners().with(|state| {
        state.timer.set(timer);
        state.tune::<C>(false, None);
    });
}

/// Serves the calling core's doorbell and alarm.
pub fn on_interrupt<C: Core>() {
    let listeners = C::listeners();
    let timer = listeners.with(|state| state.timer.get());
    if let Some(Timer { handler, .. }) = timer.filter(|timer| timer.due <= C::now()) {
        handler();
        listeners.with(|state| {
            state.has_ticked.set(true);
            // The handler may have set another timer.
            state.timer.set(state.timer.get().map(|timer| timer.after(C::now())));
        });
    }
    if listeners.with(State::answer::<C>).is_some() {
        listeners.wakers.wake();
    }
}

impl Timer {
    /// Missed ticks are dropped, so that a slow handler cannot starve the main code.
    fn after(self, now: u64) -> Self {
        let Some(late) = now.checked_sub(self.due) else { return self };
        let from = if late < self.period { self.due } else { now };
        Self { due: from.saturating_add(self.period), ..self }
    }
}

/// See [`Board::idle`](crate::Board::idle).
pub fn idle<C: Core>(deadline: Deadline) {
    let (listeners @ Listeners { mask, is_woken, .. }, alarm) =
        (C::listeners(), alarm_for::<C>(deadline));
    listeners.with(|state| {
        if is_woken.load(Relaxed) {
            return;
        }
        // The handler that ends this sleep takes the alarm back.
        if alarm.is_some() {
            state.tune::<C>(false, alarm);
        }
        C::wait_for_interrupt();
    });
    // The handler has run by now, and the caller polls after this.
    mask.masked(|| is_woken.store(false, Relaxed));
}

/// See [`Board::wake`](crate::Board::wake).
pub fn wake<C: Core>() {
    C::listeners().is_woken.store(true, Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_keeps_its_phase_unless_it_has_missed_a_tick() {
        let timer = Timer { handler: || {}, due: 100, period: 10 };
        assert_eq!([99, 100, 109, 135].map(|now| timer.after(now).due), [100, 110, 110, 145]);
    }
}
