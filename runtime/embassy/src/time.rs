//! `embassy-time` on the kernel's clock. The executor's sleep is its alarm.

use core::cell::{Cell, RefCell};
use core::task::Waker;

use critical_section::Mutex;
use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use embassy_time_queue_utils::Queue;
use moc_hal::{Clock, Deadline};

/// The board's clock, and its reading when Embassy's was 0.
#[derive(Clone, Copy)]
struct Base(&'static moc_rt::Hal, u64);

// SAFETY: only the clock is used, and every board's can be read from any thread or handler.
unsafe impl Send for Base {}

struct Time {
    base: Mutex<Cell<Option<Base>>>,
    timers: Mutex<RefCell<Queue>>,
}

time_driver_impl!(static TIME: Time = Time {
    base: Mutex::new(Cell::new(None)),
    timers: Mutex::new(RefCell::new(Queue::new())),
});

/// `ticks` at the rate `from`, counted at the rate `to`, after adding `round` to the fraction.
fn convert(ticks: u64, from: u64, to: u64, round: u64) -> u64 {
    (ticks / from).saturating_mul(to).saturating_add((ticks % from * to + round) / from)
}

fn base() -> Option<Base> {
    critical_section::with(|section| TIME.base.borrow(section).get())
}

impl Driver for Time {
    fn now(&self) -> u64 {
        base().map_or(0, |Base(clock, start)| {
            convert(clock.now().wrapping_sub(start), clock.ticks_per_second().into(), TICK_HZ, 0)
        })
    }

    /// Only a task has a waker that the queue takes, and the executor looks after each poll.
    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| {
            self.timers.borrow_ref_mut(section).schedule_wake(at, waker)
        });
    }
}

pub fn start(clock: &'static moc_rt::Hal) {
    critical_section::with(|section| TIME.base.borrow(section).set(Some(Base(clock, clock.now()))));
}

/// Wakes a task in about a millisecond. It is what `moc-rpmsg`'s `with_timer` takes.
///
/// # Panics
///
/// If the waker is not that of an Embassy task.
pub fn wake_soon(waker: &Waker) {
    TIME.schedule_wake(TIME.now() + TICK_HZ.div_ceil(1000), waker);
}

/// Wakes the tasks whose time has come, and says when the next one's does.
pub fn wake_due() -> Deadline {
    let now = TIME.now();
    let next =
        critical_section::with(|section| TIME.timers.borrow_ref_mut(section).next_expiration(now));
    let Some(Base(clock, start)) = base().filter(|_| next != u64::MAX) else {
        return Deadline::NEVER;
    };
    // A deadline half the clock's range ahead would count as past, so a far one comes early.
    let next = next.min(now.saturating_add(3600 * TICK_HZ));
    Deadline::at(start.wrapping_add(convert(
        next,
        TICK_HZ,
        clock.ticks_per_second().into(),
        TICK_HZ - 1,
    )))
}
