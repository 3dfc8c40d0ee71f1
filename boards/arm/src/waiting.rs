//! Each core's sleep, wakers and periodic timer.
//!
//! The chip's interrupt lines are enabled only while something listens. Otherwise a ring stays
//! raised until the next sleep, so a blocking program never pays for a handler.

use core::cell::RefCell;
use core::task::Waker;

use moc_hal::Deadline;

use crate::cpu::{self, Masked};
use crate::{CORES, Chip};

/// A task beyond this many is woken at once, so it polls.
const WAKERS: usize = 16;

/// A handler, when it is due next, and its period.
#[derive(Clone, Copy)]
pub(crate) struct Periodic {
    pub handler: fn(),
    pub due: u64,
    pub period: u64,
}

struct Listeners {
    wakers: heapless::Vec<Waker, WAKERS>,
    periodic: Option<Periodic>,
    alarm_is_set: bool,
    /// A handler has run, so the kernel must look again before it sleeps.
    stirred: bool,
}

struct PerCore([RefCell<Listeners>; CORES]);

// SAFETY: `with` gives each core only its own, with its interrupts masked.
unsafe impl Sync for PerCore {}

static LISTENERS: PerCore = PerCore(
    [const {
        let wakers = heapless::Vec::new();
        RefCell::new(Listeners { wakers, periodic: None, alarm_is_set: false, stirred: false })
    }; CORES],
);

fn with<C: Chip, R>(change: impl FnOnce(&mut Listeners) -> R) -> R {
    let _masked = Masked::new();
    change(&mut LISTENERS.0[C::core() % CORES].borrow_mut())
}

impl Listeners {
    /// Sets the alarm and the lines for the listeners, and for a sleep with this deadline.
    fn tune<C: Chip>(&mut self, sleep: Option<Option<u64>>) {
        let (core, due) = (C::core(), self.periodic.map(|periodic| periodic.due));
        let alarm = match (sleep.flatten(), due) {
            (Some(deadline), Some(due)) => Some(deadline.min(due)),
            (deadline, due) => deadline.or(due),
        };
        if core::mem::replace(&mut self.alarm_is_set, alarm.is_some()) || alarm.is_some() {
            C::set_alarm(core, alarm);
        }
        // A line that is still raised stays pending.
        cpu::settle();
        cpu::UNPEND.write(C::lines(core));
        if alarm.is_some_and(|tick| tick <= C::now()) {
            cpu::PEND.write(C::lines(core));
        }
        let heard = sleep.is_some() || alarm.is_some() || !self.wakers.is_empty();
        if heard { cpu::ENABLE } else { cpu::DISABLE }.write(C::lines(core));
    }
}

/// Lowers the doorbell, and if it was raised wakes every waker.
fn answer<C: Chip>() {
    let wakers = with::<C, _>(|listeners| {
        let rung = C::take_ring(C::core());
        cpu::barrier();
        let wakers =
            (rung && !listeners.wakers.is_empty()).then(|| core::mem::take(&mut listeners.wakers));
        listeners.tune::<C>(None);
        wakers
    });
    if let Some(wakers) = wakers {
        wakers.into_iter().for_each(Waker::wake);
    }
}

pub(crate) fn sleep<C: Chip>(deadline: Deadline) {
    let alarm = (deadline != Deadline::NEVER).then(|| {
        let now = C::now();
        deadline.ticks_left(now).map_or(now, |left| now.saturating_add(left))
    });
    with::<C, _>(|listeners| {
        if !listeners.stirred {
            listeners.tune::<C>(Some(alarm));
            cpu::wait_for_interrupt();
            // Unless something else listens, the ring is answered below at less cost.
            if listeners.periodic.is_none() {
                cpu::DISABLE.write(C::lines(C::core()));
                cpu::settle();
            }
        }
    });
    answer::<C>();
    // The caller looks again after this, so it sees whatever a handler has done up to here.
    with::<C, _>(|listeners| listeners.stirred = false);
}

pub(crate) fn register_waker<C: Chip>(waker: &Waker) {
    // Cloning, dropping and waking run the executor's code, so they are done unmasked.
    let mut spare = Some(waker.clone());
    let is_kept = with::<C, _>(|Listeners { wakers, .. }| {
        cpu::ENABLE.write(C::lines(C::core()));
        if wakers.iter().any(|known| known.will_wake(waker)) {
            return true;
        }
        spare = spare.take().and_then(|clone| wakers.push(clone).err());
        spare.is_none()
    });
    if !is_kept {
        waker.wake_by_ref();
    }
}

#[cfg(feature = "runtime")]
pub(crate) fn set_periodic<C: Chip>(periodic: Option<Periodic>) {
    with::<C, _>(|listeners| {
        listeners.periodic = periodic;
        listeners.tune::<C>(None);
    });
}

/// Serves the calling core's doorbell and alarm. Call it from the handler of each of their lines.
pub fn on_interrupt<C: Chip>() {
    let periodic = with::<C, _>(|listeners| {
        listeners.stirred = true;
        listeners.periodic
    });
    if let Some(Periodic { handler, .. }) = periodic.filter(|periodic| periodic.due <= C::now()) {
        handler();
        with::<C, _>(|listeners| {
            let now = C::now();
            // The handler may have set another timer. Ticks that it outlasted are dropped.
            if let Some(Periodic { due, period, .. }) = &mut listeners.periodic
                && *due <= now
            {
                let from = if now - *due < *period { *due } else { now };
                *due = from.saturating_add(*period);
            }
        });
    }
    answer::<C>();
}
