use moc_hal::Mask;
use std::cell::Cell;

use moc_faults::{Task, run_tasks, ticks};
use moc_services::{Registers, Services, report_fault};

use crate::{LATE, chips};

sample!(crash_reports);

thread_local!(static RECORDED: Cell<u32> = const { Cell::new(0) });

/// The simulator stops a core at once.
struct NoDelay;

impl embedded_hal_async::delay::DelayNs for NoDelay {
    async fn delay_ns(&mut self, _: u32) {}
}

#[test]
fn a_crash_is_recorded_once_and_its_core_starts_again() {
    for (seed, chip) in chips::<Services<2>>() {
        let has_restarted = Cell::new(false);
        moc_faults::run(&chip, seed, |world: &moc_host::World<Services<2>>, me| {
            let core = *world.kernel().hal();
            if me == 0 {
                let record =
                    |crash: &Crash| RECORDED.set(RECORDED.get() + u32::from(crash.is_halted));
                let supervise = supervise(Node::new(world), core, NoDelay, record);
                let task: Task<'_> = Box::pin(async { supervise.await.unwrap() });
                run_tasks(core, vec![(task, usize::MAX)], ticks(world, 3 * LATE));
            } else if core.restarts() != 0 {
                has_restarted.set(true);
            } else {
                // SAFETY: it is this core's port, and its kernel is not used again.
                #[allow(unsafe_code)]
                core.masked(|| unsafe { report_fault(&core, "hard fault", Registers::default()) });
                core.pause(4 * LATE);
            }
        });
        assert_eq!((RECORDED.take(), has_restarted.get()), (1, true), "seed {seed}");
    }
}
