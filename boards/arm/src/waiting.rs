//! A Cortex-M core's part in [`moc_board::waiting`].

use core::marker::PhantomData;

use moc_board::waiting::{self, Core, Listeners};
use moc_hal::Mask;

use crate::cpu::{self, Masked};
use crate::{CORES, Chip};

/// The calling core of chip `C`.
pub(crate) struct ThisCore<C>(PhantomData<C>);

#[derive(Clone, Copy)]
pub(crate) struct Primask(());

// SAFETY: the only ones are in `LISTENERS`, where each core gets at just its own.
unsafe impl Mask for Primask {
    #[inline(always)]
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let _masked = Masked::new();
        run()
    }
}

static LISTENERS: [Listeners<Primask>; CORES] = [const { Listeners::new(Primask(())) }; CORES];

impl<C: Chip> Core for ThisCore<C> {
    type Mask = Primask;

    fn listeners() -> &'static Listeners<Primask> {
        &LISTENERS[C::core() % CORES]
    }

    fn now() -> u64 {
        C::now()
    }

    fn take_ring() -> bool {
        let rung = C::take_ring(C::core());
        cpu::barrier();
        rung
    }

    fn set_alarm(tick: Option<u64>) {
        C::set_alarm(C::core(), tick);
    }

    fn listen(ring: bool, alarm: Option<u64>) {
        let lines = C::lines(C::core());
        // A line that is still raised stays pending.
        cpu::settle();
        cpu::unpend(lines);
        if alarm.is_some_and(|tick| tick <= C::now()) {
            cpu::pend(lines);
        }
        if ring || alarm.is_some() { cpu::enable(lines) } else { cpu::disable(lines) }
    }

    fn wait_for_interrupt() {
        cpu::wait_for_interrupt();
    }
}

/// Serves the calling core's doorbell and alarm. Call it from the handler of each of their lines.
pub fn on_interrupt<C: Chip>() {
    waiting::on_interrupt::<ThisCore<C>>();
}
