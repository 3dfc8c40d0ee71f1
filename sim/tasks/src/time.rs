//! `embassy-time` on the virtual clock, and a core's executor.

use std::cell::RefCell;
use std::pin::pin;
use std::task::Waker;

use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use embassy_time_queue_utils::queue_generic::ConstGenericQueue;
use moc_hal::{Clock, Deadline, Doorbell, Hal, MAX_RANKS};
use moc_sim::{Core, TICKS_PER_SECOND, Task};

/// A core has one task, and a few wakers if it makes its own.
type Timers = ConstGenericQueue<16>;

thread_local! {
    static TIMERS: RefCell<[Timers; MAX_RANKS]> = const { RefCell::new([const { Timers::new() }; MAX_RANKS]) };
}

struct Time;

time_driver_impl!(static TIME: Time = Time);

fn with_core<R>(work: impl FnOnce(&Core) -> R) -> R {
    Core::with_running(work).expect("embassy-time works only on a core of a `Rig` here")
}

impl Driver for Time {
    /// It counts from power-on. Reading it is a step, so that a loop which waits for it ends.
    fn now(&self) -> u64 {
        let ticks = with_core(|core| (core.now(), core.elapsed()).1);
        (u128::from(ticks) * u128::from(TICK_HZ) / u128::from(TICKS_PER_SECOND)) as u64
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        let rank = with_core(Hal::rank);
        TIMERS.with_borrow_mut(|timers| timers[rank].schedule_wake(at, waker));
    }
}

/// Runs `future` to its end, and polls it only when it has been woken.
pub fn block_on(core: Core, future: impl Future<Output = ()>) {
    // An earlier boot's wakers may point into its stack, so they are not dropped.
    TIMERS.with_borrow_mut(|timers| {
        std::mem::forget(std::mem::replace(&mut timers[core.rank()], Timers::new()))
    });
    let future = pin!(future);
    let mut task = Task::new(future);
    while task.poll().is_none_or(|polled| polled.is_pending()) {
        let now = TIME.now();
        let next = TIMERS.with_borrow_mut(|timers| timers[core.rank()].next_expiration(now));
        let due = (u128::from(next) * u128::from(TICKS_PER_SECOND)).div_ceil(TICK_HZ.into());
        let deadline = match i64::try_from(due).ok().filter(|_| next != u64::MAX) {
            Some(due) => {
                Deadline::at(core.now().wrapping_add((due as u64).saturating_sub(core.elapsed())))
            }
            None => Deadline::NEVER,
        };
        if !task.is_due() {
            core.sleep(deadline);
        }
    }
}
